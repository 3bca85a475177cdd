"""A use of reflection, and what is needed to read one from a statement."""

import ast
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from jodpy.program.graph import Statement, Symbol, Unit, Use
from jodpy.program.patterns import NONE, WILDCARD, Pattern
from jodpy.program.reflection.access import Access, AccessReader
from jodpy.program.reflective import Kind
from jodpy.program.resolve import Resolver
from jodpy.source.model import WEAK

Span = tuple[int, int]
Path = Sequence[ast.AST]  # an expression, then the nodes around it from the inside out


class Reflection(NamedTuple):
    kind: Kind
    statement: Statement
    span: Span
    what: str  # the outside name, the attribute or the string: "importlib.import_module", "__module__"
    use: Use | None = None  # None for an attribute, a method, a string or an import
    modules: Pattern = NONE  # the dotted names of the modules that it may reach, stored or not
    units: Sequence[Unit] = ()  # the stored ones among them, perhaps not loaded; none are listed for ANY
    names: Pattern = NONE  # the globals that it may reach in those modules
    may_write: bool = False
    key: Span | None = None  # of the expression that picks the global
    module_key: Span | None = None  # of the expression that picks the module

    @property
    def place(self) -> str:
        return self.statement.place(self.span[0])

    def may_reach(self, unit: Unit, name: str) -> bool:
        return (self.modules.is_any or unit in self.units) and self.names.matches(name)


class Reader:
    """One statement, with the means to read the syntax around its references."""

    def __init__(self, resolver: Resolver, statement: Statement, own: Unit) -> None:
        self.resolver, self.statement, self.own = resolver, statement, own
        self.uses = [use for use in resolver.uses(statement) if not use.ref.flags & WEAK]

    @cached_property
    def access(self) -> AccessReader:
        return AccessReader(self.statement, self.outside_name)

    @cached_property
    def uses_by_span(self) -> dict[Span, Use]:
        return {(use.ref.spans[-2], use.ref.spans[-1]): use for use in self.uses}

    def span(self, node: ast.AST) -> Span:
        locator = self.statement.syntax.locator
        return locator.start(node), locator.end(node)

    def outside_name(self, node: ast.AST) -> str:
        use = self.uses_by_span.get(self.span(node))
        return self.resolver.outside_name(use) if use else ""

    def call(self, use: Use) -> tuple[ast.Call | None, Path]:
        """The call that a reference heads, and the path from it."""
        path = self.statement.syntax.path_to(*use.ref.spans[-2:])[1:] if use.is_called else []
        return (path[0], path) if path and isinstance(path[0], ast.Call) else (None, [])

    def reaching(self, found: Reflection, access: Access) -> Reflection:
        key = self.span(access.key) if access.key else None
        return found._replace(names=access.names, may_write=access.may_write, key=key)

    def in_unit(self, found: Reflection, unit: Unit, access: Access) -> Reflection:
        return self.reaching(found._replace(modules=Pattern((unit.name,)), units=[unit]), access)

    def in_modules(self, found: Reflection, modules: Pattern, key: ast.AST | None = None) -> Reflection:
        is_own = isinstance(key, ast.Name) and key.id == "__name__"
        units = [self.own] if is_own else modules_matching(self.resolver, self.own, modules)
        return found._replace(modules=modules, units=units, module_key=self.span(key) if key else None)

    def is_definition(self, node: ast.AST) -> bool:
        """Whether an expression is a lambda or names a stored function or class, and so is no string."""
        if isinstance(node, ast.Lambda):
            return True
        use = self.uses_by_span.get(self.span(node))
        origin = self.resolver.origin(use.symbol) if use else None
        binders = origin.binders if isinstance(origin, Symbol) else []
        return bool(binders) and all(binder.part.kind in ("function", "class") for binder in binders)

    @cached_property
    def module_attributes(self) -> set[Span]:
        """The attributes of stored modules, for which their references already stand."""
        return {use.span for use in self.uses if use.links > 1}


def modules_matching(resolver: Resolver, importer: Unit, pattern: Pattern) -> list[Unit]:
    """The stored modules that `importer` would get by importing one of these names. None are listed for ANY."""
    names = [glob for glob in pattern.globs if WILDCARD not in glob]
    if not pattern.is_exact and not pattern.is_any:
        starts = tuple(glob.partition(WILDCARD)[0] for glob in pattern.globs)
        names += [name for name in resolver.importable_names if name.startswith(starts) and pattern.matches(name)]
    loader = resolver.loader
    found = ((name, loader.find(importer, name) or []) for name in names if name)
    matches = ((name, units[-1]) for name, units in found if len(units) > name.count("."))
    # jodpy's own modules are no match for a user's `f"{app}.base"`.
    tops = {glob.partition(".")[0] for glob in pattern.globs}
    side = loader.is_built_in(importer)
    meant = (unit for name, unit in matches if loader.is_built_in(unit) == side or name.partition(".")[0] in tops)
    return list(dict.fromkeys(meant))
