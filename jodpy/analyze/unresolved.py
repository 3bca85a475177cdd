"""Finds the names, imports and exports that nothing defines."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property

from jodpy.analyze.findings import Finding
from jodpy.errors import did_you_mean
from jodpy.program import stdlib
from jodpy.program.codebase import Codebase
from jodpy.program.graph import Binding, Missing, Namespace, Statement, Symbol, Unit, Use, statement_of
from jodpy.program.reflection import Kind, Reflection
from jodpy.source.model import GUARDED, LAZY, OPTIONAL, READ, STORE, SUPPLIED, WEAK
from jodpy.source.notebook import MAGIC

_PROVIDED = stdlib.BUILTINS | stdlib.MODULE_HOOKS | {"__class__", "__debug__", "reveal_type"}
_IN_NOTEBOOKS = {MAGIC, "display", "get_ipython", "In", "Out", "_", "__"}
_MAGIC_THAT_BINDS = re.compile(rf"{MAGIC}\(.%(?!(?:matplotlib|load_ext|autoreload|pip|conda|config|cd|timeit)\b)")
_MOST_HINTS = 25  # each compares a name with all those of its module


class Unresolved:
    """A finding is a fault only if it is sure to fail. It is not if reflection may supply the name."""

    def __init__(self, code: Codebase) -> None:
        self.code, self.resolver = code, code.resolver
        self._hints = 0

    def findings(self, statements: Sequence[Statement]) -> Iterator[Finding]:
        yield from self._names(list(self.code.uses_in(statements)))
        for statement in statements:
            imports = [finding for binding in self.code.bindings(statement) for finding in self._import(binding)]
            imports += self._suspect_imports(statement)
            yield from {finding.message: finding for finding in imports}.values()
            yield from self._exports(statement)

    def _names(self, uses: list[Use]) -> Iterator[Finding]:
        settled = {self._assigned(use) for use in uses if use.ref.flags & STORE}  # as by `settings.DEBUG = True`
        settled |= {use.symbol for use in uses if use.ref.flags & GUARDED}  # the code knows that it may be missing
        reported: set[tuple[Symbol, Unit]] = set()  # once for each module that uses it
        for use in uses:
            symbol = use.symbol
            if _is_undefined(use) and symbol not in settled and (symbol, use.statement.unit) not in reported:
                reported.add((symbol, use.statement.unit))
                what = f"{symbol.unit.label} has no {symbol.name}" if use.links > 1 else f"{symbol.name} is not defined"
                yield from self._missing(symbol, what, use.statement.place(use.span[0]), use.ref.flags)
            elif _comes_early(use):
                is_sure = not symbol.unit.is_notebook and not self._may_be_made(symbol)
                message = f"{symbol.name} is used before it is defined"
                yield Finding("unresolved", is_sure, [symbol.name], use.statement.place(use.span[0]), message)

    def _assigned(self, use: Use) -> Symbol | None:
        """The global that a store binds, if it does."""
        if isinstance(use.symbol, Namespace) and len(use.rest) == 1:
            return self.resolver.symbol(use.symbol.unit, use.rest[0])
        return None if use.rest else use.symbol

    def _import(self, binding: Binding) -> Iterator[Finding]:
        imported, target = binding.found, self.resolver.target(binding)
        if imported.flags & (OPTIONAL | GUARDED):
            return
        if isinstance(target, Missing):
            is_sure = not imported.flags & WEAK and not self._may_be_a_module(target.what)
            place = binding.statement.place(imported.start)
            yield Finding("unresolved", is_sure, [target.what], place, f"there is no stored module {target.what}")
        elif isinstance(target, Symbol) and _is_absent(target):
            what = f"{target.unit.label} has no {target.name}"
            yield from self._missing(target, what, binding.statement.place(imported.start), imported.flags)

    def _suspect_imports(self, statement: Statement) -> Iterator[Finding]:
        """Those that are taken for a library's, but could be of a stored module that no import root leads to."""
        finder, importer = self.code.loader.finder, statement.unit.module
        for found in statement.imports:
            if importer and not found.module.startswith(".") and (suspects := finder.suspects(importer, *found[:2])):
                message = ". ".join(finder.unresolved(importer, found.module, suspects))
                is_sure = not found.flags & WEAK
                yield Finding("unresolved", is_sure, [found.module], statement.place(found.start), message)

    def _exports(self, statement: Statement) -> Iterator[Finding]:
        unit = statement.unit
        if "__all__" in statement.part.binds and unit.module and "__getattr__" not in unit.sites:
            listed = [name for name in unit.module.outline.exports or () if name.isidentifier()]
            for member in (self.resolver.member(unit, name) for name in listed):
                if isinstance(member, Symbol) and not member.is_defined and member.name in statement.code:
                    what = f"`__all__` lists {member.name}, which is not defined"
                    yield from self._missing(member, what, statement.place())

    def _missing(self, symbol: Symbol, what: str, place: str, flags: int = 0) -> Iterator[Finding]:
        never_runs = flags & (LAZY | WEAK)
        if symbol.unit.is_unreadable or (never_runs and _is_for_checkers(symbol)):
            return
        self._hints += 1
        known = self.resolver.names_of(symbol.unit) if self._hints <= _MOST_HINTS else []
        hint = did_you_mean(symbol.name, known).strip()
        is_sure = not never_runs and not self._may_be_made(symbol)
        yield Finding("unresolved", is_sure, [symbol.name], place, f"{what}. {hint}" if hint else what)

    def _may_be_made(self, symbol: Symbol) -> bool:
        """Whether a module may get this global in a way that cannot be read."""
        unit = symbol.unit
        sources = (self.resolver.imported_module(statement, star) for statement, star in unit.stars)
        if any(isinstance(source, Unit) and source.is_unreadable for source in sources):
            return True
        if unit.is_package and unit in self._module_makers:
            return True
        if unit.is_notebook and _MAGIC_THAT_BINDS.search(unit.text):
            return True
        writers = (*self.code.reflections_into(unit), *self._new_builtins)
        return any(writer.may_write and writer.names.matches(symbol.name) for writer in writers)

    @cached_property
    def _new_builtins(self) -> list[Reflection]:
        statements = self.code.mentions(*self.code.spellings("builtins", "__builtins__", "install"))
        return [writer for writer in self.code.reflections_in(statements) if writer.kind is Kind.BUILTINS]

    def _may_be_a_module(self, name: str) -> bool:
        """Whether a package may have this module without a Python file: it is compiled, or made at run time."""
        top = name.partition(".")[0]
        is_made = any(top in unit.name.split(".") for unit in self._module_makers)
        return is_made or name.rpartition(".")[2].startswith("_")

    @cached_property
    def _module_makers(self) -> set[Unit]:
        statements = self.code.mentions("meta_path", "__path__", "modules")
        return {statement.unit for statement in statements if self._makes_modules(statement)}

    def _makes_modules(self, statement: Statement) -> bool:
        return "__path__" in (*statement.part.binds, *statement.part.changes) or any(
            lookup.what.startswith("sys.meta_path") or (lookup.kind is Kind.MODULE_TABLE and lookup.may_write)
            for lookup in self.code.reflections(statement)
        )


def _is_undefined(use: Use) -> bool:
    symbol = use.symbol
    if symbol.is_defined or use.ref.flags & (GUARDED | OPTIONAL) or not (use.ref.flags & READ or use.rest):
        return False
    in_session = symbol.name in _IN_NOTEBOOKS and symbol.unit.is_notebook
    return not in_session and symbol.name not in (_PROVIDED if use.links == 1 else stdlib.MODULE_HOOKS)


def _comes_early(use: Use) -> bool:
    """Whether a module reads one of its globals as it loads, above all that binds it."""
    symbol, statement = use.symbol, use.statement
    if not use.at_load_time or not use.ref.flags & READ or use.ref.flags & (GUARDED | OPTIONAL | SUPPLIED):
        return False
    is_own = use.links == 1 and symbol.unit is statement.unit and symbol.name not in _PROVIDED
    is_below = bool(symbol.binders) and statement_of(symbol.binders[0]).number > statement.number
    in_class = bool(use.ref.scope) and symbol.name in statement.detail.scopes[use.ref.scope].names
    return is_own and is_below and not symbol.late_binders and not in_class


def _is_absent(symbol: Symbol) -> bool:
    """Whether an import of this name would fail."""
    return not (symbol.is_defined or "__getattr__" in symbol.unit.sites or symbol.name in stdlib.MODULE_PATHS)


def _is_for_checkers(symbol: Symbol) -> bool:
    """Whether a name is defined under `if TYPE_CHECKING`, which binds nothing."""
    blocks = (statement for statement in symbol.unit.statements if statement.part.kind == "statement")
    refs = (ref for block in blocks for ref in block.detail.refs if ref.flags & WEAK and ref.flags & STORE)
    return any(list(ref.chain) == [symbol.name] for ref in refs)
