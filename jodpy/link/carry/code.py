"""Questions about the expressions in all the code that may run: what they name, and which text they give."""

import ast
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from jodpy.link.carry.operations import CLIMBS, JOINING_FUNCTIONS, JOINING_METHODS
from jodpy.link.carry.roots import ANY_TEXT
from jodpy.program.graph import Statement, Symbol, Use
from jodpy.program.patterns import filled_in
from jodpy.program.program import Program
from jodpy.program.reflection import Kind, Reflection
from jodpy.program.resolve import Resolver
from jodpy.program.syntax import text_of
from jodpy.source.guards import dotted_name
from jodpy.source.model import LOCAL, STORE, WEAK
from jodpy.source.strings import UNKNOWN, templates

Function = ast.FunctionDef | ast.AsyncFunctionDef

MARK = "\1"  # stands for one expression in a longer text
_CONSTANTS = {"os.pardir": "..", "os.path.pardir": "..", "os.sep": "/", "os.path.sep": "/", "os.curdir": "."}


class Site(NamedTuple):
    """A node in the syntax tree of a statement."""

    statement: Statement
    node: ast.AST

    def at(self, node: ast.AST) -> "Site":
        return Site(self.statement, node)

    @property
    def parent(self) -> "Site":
        return self.at(self.statement.syntax.parents.get(self.node, self.node))

    @property
    def span(self) -> tuple[int, int]:
        return self.statement.syntax.span(self.node)

    def enclosing(self, kind: Any) -> Any:
        """The innermost node of this kind around it, if any."""
        return next((outer for outer in self.statement.syntax.ancestors(self.node) if isinstance(outer, kind)), None)

    def reads(self, dotted: str) -> list["Site"]:
        """The expressions in it that read a name such as `HERE` or `paths.HERE`, as the left side of `+=` does too."""
        nodes = list(ast.walk(self.node))
        loads = [node for node in nodes if isinstance(getattr(node, "ctx", None), ast.Load)]
        extended = [node.target for node in nodes if isinstance(node, ast.AugAssign)]
        return [self.at(node) for node in (*loads, *extended) if dotted and dotted_name(node) == dotted]


def whole(statement: Statement) -> Site:
    return Site(statement, statement.syntax.root)


class Code:
    def __init__(self, resolver: Resolver, statements: Sequence[Statement], offered: Collection[object]) -> None:
        """`offered` are the symbols and the packages whose names outside code may use."""
        self.resolver, self.statements, self._offered = resolver, statements, offered
        self.program = Program(resolver)
        self._reads: dict[Symbol, list[Site]] = {}
        self.evaluated: set[ast.AST] = set()  # the expressions whose every path the tracer knows

    # ---- names ----

    def use_of(self, site: Site) -> Use | None:
        """None for a local, or for an expression that is no dotted name."""
        chain, statement = dotted_name(site.node).split("."), site.statement
        uses = [use for use in self.resolver.uses(statement) if list(use.ref.chain) == chain]
        if not uses or not statement.syntax.in_fstring(site.node):
            return next((use for use in uses if use.ref.spans[-1] == site.span[1]), None)
        is_hidden = any(chain[0] in scope.names for scope in statement.detail.scopes[1:])
        return uses[0] if uses[0].ref.flags & LOCAL or not is_hidden else None

    def outside(self, site: Site) -> str:
        return self.resolver.outside_name(use) if (use := self.use_of(site)) else ""

    def only_binder(self, site: Site) -> Statement | None:
        """The statement that gives a global its value, if nothing else can."""
        use = self.use_of(site)
        sources = self.program.sources(use.symbol) if use and not use.rest else []
        if len(sources) != 1 or len(sources[0].binders) != 1 or sources[0].late_binders:
            return None
        symbol, binder = sources[0], sources[0].binders[0]
        is_set = any(found.may_write and found.may_reach(symbol.unit, symbol.name) for found in self.reflections)
        is_fixed = not is_set and symbol.name not in self._assigned_attributes
        return binder if is_fixed and isinstance(binder, Statement) else None

    def reads_of(self, symbol: Symbol) -> list[Site]:
        """The expressions that read a global, under whatever name."""
        if symbol not in self._reads:
            names = dict.fromkeys((use.statement, ".".join(use.ref.chain[: use.links])) for use in self._uses[symbol])
            self._reads[symbol] = [read for statement, name in names for read in whole(statement).reads(name)]
        return self._reads[symbol]

    def is_exposed(self, symbol: Symbol) -> bool:
        """Whether code may read a global in some way that `reads_of` does not show."""
        if symbol in self._offered or self.resolver.loader.package_of(symbol.unit) in self._offered:
            return True
        names = (symbol, *(use.symbol for use in self._uses[symbol]))
        # A method such as `query` or `sql` looks among the globals only for tables and values to compare.
        lookups = (found for found in self.reflections if found.use or found.kind is not Kind.CALLER_NAMES)
        reached = (found.may_reach(name.unit, name.name) for found in lookups for name in names)
        return symbol in self._read_indirectly or any(reached)

    @cached_property
    def reflections(self) -> list[Reflection]:
        return [found for statement in self.statements for found in self.program.reflections(statement)]

    @cached_property
    def _uses(self) -> dict[Symbol, list[Use]]:
        uses = defaultdict(list)
        for use in (use for statement in self.statements for use in self.resolver.uses(statement)):
            for symbol in self.program.chain(use.symbol):
                uses[symbol].append(use)
        return uses

    @cached_property
    def _read_indirectly(self) -> set[Symbol]:
        """Through a name that is a module only at times, or an import whose name has no references."""
        program, symbols = self.program, list[Symbol]()
        for statement in self.statements:
            symbols += (member for use in program.uses(statement) for member in program.possible_members(use))
            untracked = (found for found in statement.imports if found.scope and not found.flags & (LOCAL | WEAK))
            symbols += (self.resolver.binding(statement, found).symbol for found in untracked)
        return {source for symbol in symbols for source in program.chain(symbol)}

    @cached_property
    def _assigned_attributes(self) -> set[str]:
        """Such as `NAME` for `settings.NAME = value`."""
        refs = (ref for statement in self.statements for ref in statement.detail.refs)
        return {ref.chain[-1] for ref in refs if ref.flags & STORE and ref.chain[1:]}

    def sites(self, kind: Any, hint: str = "") -> Iterator[Site]:
        """The nodes of a kind. Only the statements whose text holds `hint` are parsed."""
        for statement in (statement for statement in self.statements if hint in statement.code):
            yield from (Site(statement, node) for node in statement.syntax.parents if isinstance(node, kind))

    def defines_method(self, name: str) -> bool:
        return any(getattr(site.node, "name", "") == name for site in self.sites(Function, name))

    # ---- text ----

    def texts(self, site: Site, marked: ast.AST | None = None) -> list[str]:
        """The strings that an expression may give. `MARK` stands for `marked`, and `ANY_TEXT` for what is unknown."""

        def written_out(tree: Any) -> Any:
            if marked and (tree is marked or (isinstance(tree, ast.FormattedValue) and tree.value is marked)):
                return ast.Constant(MARK)
            if isinstance(tree, ast.Name | ast.Attribute) and (value := self._constant(site.at(tree))):
                return value
            if isinstance(tree, ast.AST):
                return type(tree)(**{name: written_out(field) for name, field in ast.iter_fields(tree)})
            return list(map(written_out, tree)) if isinstance(tree, list) else tree

        texts = (template.replace(UNKNOWN, ANY_TEXT) for template in templates(written_out(site.node)))
        return [filled_in(text, site.statement.unit) for text in texts]

    def _constant(self, site: Site) -> ast.expr | None:
        if text := _CONSTANTS.get(self.outside(site)):
            return ast.Constant(text)
        binder = self.only_binder(site)
        return binder.assigned_value() if binder and len(binder.part.binds) == 1 else None

    # ---- what may become of a path that the tracer has lost; ask only when all are traced ----

    @cached_property
    def has_climbing_text(self) -> bool:
        strings = (site for site in self.sites(ast.Constant, "..") if site.node not in self.evaluated)
        return any(".." in (text_of(site.node) or "").split("/") for site in strings)

    @cached_property
    def may_climb(self) -> bool:
        """Whether any code leads from some path to the folder above it."""
        others = (site for site in self.sites(ast.Attribute | ast.Name) if site.node not in self.evaluated)
        return self.has_climbing_text or any(map(self._climbs, others))

    def _climbs(self, site: Site) -> bool:
        match site.node, site.parent.node:
            case ast.Attribute(attr="split"), ast.Call(args=[separator, *_]) if "/" in self.texts(site.at(separator)):
                return True
        return getattr(site.node, "attr", "") in CLIMBS or self.outside(site) in CLIMBS

    @cached_property
    def strings(self) -> set[str]:
        return {text for statement in self.statements for _, text in statement.syntax.strings()}

    @cached_property
    def file_names(self) -> set[str]:
        """The pieces of all text that is joined to a path or looks like one. They may hold wildcards."""
        texts = [text for text in self.strings if "/" in text or "." in text]
        for site in self.sites(ast.BinOp | ast.Call):
            match site.node:
                case ast.BinOp(op=ast.Div(), right=piece):
                    texts += self.texts(site.at(piece))
                case ast.Call(func=callee, args=pieces) if getattr(callee, "attr", "") in JOINING_METHODS or (
                    pieces[1:] and self.outside(site.at(callee)) in JOINING_FUNCTIONS
                ):
                    texts += (text for piece in pieces for text in self.texts(site.at(piece)))
        return {piece for text in texts for piece in text.split("/") if piece.strip(".*") and "\n" not in piece}
