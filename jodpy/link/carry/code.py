"""Questions about the expressions in all the code that may run: what they name, and which text they give."""

import ast
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property, partial, reduce
from typing import Any, NamedTuple

from jodpy.effects.table import UNLISTED
from jodpy.effects.written import calls_written_in, class_members
from jodpy.link.carry.operations import PLAIN_DECORATORS
from jodpy.program.graph import Statement, Symbol, Use
from jodpy.program.patterns import filled_in
from jodpy.program.program import Program
from jodpy.program.reflection import Kind, Reflection
from jodpy.program.reflective import DATACLASS_MARKS, listed_prefix
from jodpy.program.resolve import Resolver
from jodpy.program.syntax import Def, FunctionNode
from jodpy.source.guards import dotted_name
from jodpy.source.model import LOCAL, STORE, WEAK
from jodpy.source.strings import UNKNOWN, templates

SCOPE = FunctionNode | ast.ClassDef

MARK = "\1"  # stands for one expression in a longer text
COMPUTED = "\2"  # stands for text that the code does not spell
_MOST_STEPS, _MOST_TEXTS = 5, 64  # in working out what a name holds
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

    @property
    def is_replaced(self) -> bool:
        """Whether it is a target whose old value is not read."""
        is_load = isinstance(getattr(self.node, "ctx", ast.Load()), ast.Load)
        return not is_load and not isinstance(self.parent.node, ast.AugAssign)

    @property
    def is_in_annotation(self) -> bool:
        around = [self.node, *self.statement.syntax.ancestors(self.node)]
        return any(getattr(node, field, None) in around for node in around for field in ("annotation", "returns"))

    @property
    def first_parameter(self) -> str:
        assert isinstance(self.node, Def)
        return next((parameter.arg for parameter in (*self.node.args.posonlyargs, *self.node.args.args)), "")

    @property
    def sees_locals(self) -> bool:
        """Whether code in it may read a local without naming it."""
        for node in ast.walk(self.node):
            match node:
                case (
                    ast.Name("locals" | "eval" | "exec") | ast.Call(ast.Name("vars"), []) | ast.Attribute(_, "f_locals")
                ):
                    return True
        return False

    @property
    def only_binding(self) -> "Site | None":
        """The parameter or target that gives this local name its value, if no other could."""
        name, scope = getattr(self.node, "id", None), self.enclosing(Def) or self.statement.syntax.root
        found = [self.at(node) for node in ast.walk(scope) if name and name in _names_bound(node)]
        if len(found) != 1 or found[0].enclosing(SCOPE) is not self.enclosing(Def):
            return None
        if isinstance(found[0].parent.node, ast.comprehension):
            return found[0] if found[0].parent.parent.node in self.statement.syntax.ancestors(self.node) else None
        return found[0] if self.enclosing(Def) else None

    def runs_before(self, target: "Site") -> bool:
        """Whether this read cannot see an assignment, as the second `path` in `path = path / "a"` cannot."""
        assignment, scope = target.parent, target.enclosing(SCOPE)
        is_repeated = target.enclosing(ast.For | ast.AsyncFor | ast.While)
        if is_repeated or not isinstance(assignment.node, ast.Assign | ast.AugAssign):
            return False
        outlives_call = scope and any(isinstance(node, ast.Global | ast.Nonlocal) for node in ast.walk(scope))
        is_in_order = self.statement.unit is target.statement.unit and self.enclosing(SCOPE | ast.GeneratorExp) is scope
        return is_in_order and not outlives_call and self.span[1] <= assignment.span[1]


def whole(statement: Statement) -> Site:
    return Site(statement, statement.syntax.root)


class Code:
    def __init__(self, resolver: Resolver, statements: Sequence[Statement], roots: Collection[object] = ()) -> None:
        self.resolver, self.statements, self.roots = resolver, statements, roots
        self.program = Program(resolver)
        self._reads: dict[Symbol, list[Site]] = {}
        self._attributes: dict[str, list[Site]] = {}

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

    def global_bound(self, site: Site) -> Symbol | None:
        """The global that a target or a definition binds."""
        if not isinstance(site.node, Def | ast.ClassDef):
            return use.symbol if (use := self.use_of(site)) else None
        return None if site.enclosing(SCOPE) else self.resolver.symbol(site.statement.unit, site.node.name)

    def reads_of(self, symbol: Symbol) -> list[Site]:
        """The expressions that read a global, under whatever name."""
        if symbol not in self._reads:
            names = dict.fromkeys((use.statement, ".".join(use.ref.chain[: use.links])) for use in self._uses[symbol])
            self._reads[symbol] = [read for statement, name in names for read in whole(statement).reads(name)]
        return self._reads[symbol]

    def is_exposed(self, symbol: Symbol) -> bool:
        """Whether code may read a global in some way that `reads_of` does not show."""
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

    def attributes(self, name: str) -> list[Site]:
        if name not in self._attributes:
            sites = self.sites(ast.Attribute, name)
            self._attributes[name] = [site for site in sites if getattr(site.node, "attr", "") == name]
        return self._attributes[name]

    def defines_attribute(self, name: str) -> bool:
        is_set = any(isinstance(getattr(site.node, "ctx", None), ast.Store) for site in self.attributes(name))
        return is_set or name in class_members(self.statements)

    def defines_method(self, name: str) -> bool:
        return name in self._assigned_attributes or name in self._function_names

    @cached_property
    def _function_names(self) -> set[str]:
        nodes = (node for statement in self.statements for node in statement.syntax.nodes(ast.stmt))
        return {node.name for node in nodes if isinstance(node, Def)}

    # ---- functions and classes ----

    def decorators(self, site: Site) -> set[str]:
        """Their outside names. That of any other is empty."""
        nodes = getattr(site.node, "decorator_list", ())
        return {self.outside(site.at(node.func if isinstance(node, ast.Call) else node)) for node in nodes}

    def is_plain_class(self, site: Site) -> bool:
        """Whether all the code that its instances run stands in its own body."""
        node, symbol = site.node, self.global_bound(site)
        if not (isinstance(node, ast.ClassDef) and symbol) or node.bases or node.keywords:
            return False
        is_inherited = any(isinstance(read.parent.node, ast.ClassDef) for read in self.reads_of(symbol))
        return not is_inherited and self.decorators(site) <= PLAIN_DECORATORS

    def class_of(self, site: Site) -> Site | None:
        """The plain class of `self`, or of what a call of that class gives."""
        home, method = None, site.at(site.enclosing(Def))
        if isinstance(site.node, ast.Call):
            home = self._definition(site.at(site.node.func))
        elif isinstance(site.node, ast.Name) and method.node and site.node.id == method.first_parameter:
            home = method.parent if self.decorators(method) <= PLAIN_DECORATORS else None
        return home if home and self.is_plain_class(home) else None

    def receiver(self, call: Site, argument: ast.AST) -> tuple[Site, str] | None:
        """The stored function or dataclass that surely gets an argument, with the name of that parameter or field."""
        assert isinstance(call.node, ast.Call)
        callee = call.at(call.node.func)
        found, skipped = self._definition(callee), 0
        if isinstance(callee.node, ast.Attribute) and (home := self.class_of(call.at(callee.node.value))):
            found, skipped = _method(home, callee.node.attr), 1
        elif found and isinstance(found.node, ast.ClassDef) and (method := _method(found, "__init__")):
            found, skipped = (method if self.is_plain_class(found) else None), 1
        if not found or not self.decorators(found) <= PLAIN_DECORATORS:
            return None
        if isinstance(found.node, Def):
            listed = found.node.args
            names = [parameter.arg for parameter in (*listed.posonlyargs, *listed.args)][skipped:]
            keywords = [parameter.arg for parameter in (*listed.args, *listed.kwonlyargs)]
        else:
            fields = (node.target for node in getattr(found.node, "body", ()) if isinstance(node, ast.AnnAssign))
            mentioned = set(map(self.resolver.outside_name, self.resolver.uses(found.statement)))
            keywords = [dotted_name(field) for field in fields] if mentioned.isdisjoint(DATACLASS_MARKS) else []
            names = [] if "dataclasses.field" in mentioned else keywords  # which may change their order
        if isinstance(argument, ast.keyword):
            return (found, argument.arg) if argument.arg in keywords else None
        before = call.node.args[: call.node.args.index(argument)]  # type: ignore[arg-type]
        is_sure = len(before) < len(names) and not any(isinstance(given, ast.Starred) for given in before)
        return (found, names[len(before)]) if is_sure else None

    def _definition(self, site: Site) -> Site | None:
        binder = self.only_binder(site)
        return whole(binder) if binder and isinstance(binder.syntax.root, Def | ast.ClassDef) else None

    # ---- text ----

    def texts(self, site: Site, marked: ast.AST | None = None, seen: Collection[Site] = ()) -> list[str]:
        """The strings that an expression may give, with `MARK` for `marked` and `COMPUTED` for what is unknown."""

        def written_out(tree: Any) -> Any:
            if marked and (tree is marked or (isinstance(tree, ast.FormattedValue) and tree.value is marked)):
                return ast.Constant(MARK)
            if isinstance(tree, ast.Name | ast.Attribute) and (texts := self._held(site.at(tree), [*seen, site])):
                return reduce(partial(ast.IfExp, tree), map(ast.Constant, texts))  # type: ignore[arg-type]
            if isinstance(tree, ast.AST):
                return type(tree)(**{name: written_out(field) for name, field in ast.iter_fields(tree)})
            return list(map(written_out, tree)) if isinstance(tree, list) else tree

        texts = (template.replace(UNKNOWN, COMPUTED) for template in templates(written_out(site.node)))
        return [filled_in(text, site.statement.unit) for text in dict.fromkeys(texts)]

    def _held(self, name: Site, seen: Collection[Site]) -> list[str]:
        """The strings that a name may hold. None are returned unless all its values are in sight."""
        if text := _CONSTANTS.get(self.outside(name)):
            return [text]
        values: Sequence[Site] = []
        match (binding := name.only_binding) and binding.parent.node:
            case ast.arguments() if binding:
                values = self._arguments_for(binding)
            case ast.Assign(targets=[_], value=value):
                values = [name.at(value)]
            case ast.For(iter=ast.Tuple(items) | ast.List(items)) | ast.comprehension(iter=ast.Tuple(items)):
                values = list(map(name.at, items))
            case ast.For(iter=items) | ast.comprehension(iter=items) if self._is_listing(name.at(items)):
                return ["*"]
            case None if (binder := self.only_binder(name)) and len(binder.part.binds) == 1:
                values = [Site(binder, assigned)] if (assigned := binder.assigned_value()) else []
        if len(seen) > _MOST_STEPS or len(values) > _MOST_TEXTS:
            return []
        texts = [text for value in values for text in self.texts(value, seen=seen)]
        return texts if len(texts) <= _MOST_TEXTS else []

    def _is_listing(self, site: Site) -> bool:
        if not isinstance(site.node, ast.Call) or not site.node.args:
            return False
        called = self.outside(site.at(site.node.func))
        return called == "os.listdir" or (called == "builtins.sorted" and self._is_listing(site.at(site.node.args[0])))

    def _arguments_for(self, parameter: Site) -> list[Site]:
        """What each call gives a parameter, if the function is only ever called by its name, and always with it."""
        symbol = self.global_bound(function := parameter.parent.parent)
        if not symbol or symbol in self.roots or self.is_exposed(symbol):
            return []
        values, wanted = [], (function, getattr(parameter.node, "arg", ""))
        for read in self.reads_of(symbol):
            call = read.parent.node
            given = [*call.args, *call.keywords] if isinstance(call, ast.Call) and call.func is read.node else []
            if not (found := [node for node in given if self.receiver(read.parent, node) == wanted]):
                return []
            values.append(read.at(found[0].value if isinstance(found[0], ast.keyword) else found[0]))
        return values

    # ---- the code as a whole ----

    @cached_property
    def _strings(self) -> frozenset[str]:
        return frozenset(text for statement in self.statements for _, text in statement.syntax.strings())

    @cached_property
    def file_names(self) -> frozenset[str]:
        """The names of files and folders in those of its strings that may be relative paths."""
        return frozenset(name for text in self._strings if not text.startswith("/") for name in text.split("/"))

    @cached_property
    def may_write(self) -> bool:
        """Whether any call may write a file, other than the reflection that finds a package's own files."""
        calls = (call for statement in self.statements for call in calls_written_in(self.resolver, statement))
        own = class_members(self.statements)
        writers = (call.name for call in calls if call.may_write and not (call.entry is UNLISTED and call.name in own))
        return any(not listed_prefix(name)[0] for name in writers)


def _method(home: Site, name: str) -> Site | None:
    found = [node for node in getattr(home.node, "body", ()) if isinstance(node, Def) and node.name == name]
    return home.at(found[0]) if len(found) == 1 else None


def _names_bound(node: ast.AST) -> list[object]:
    if isinstance(node, ast.Name):
        return [] if isinstance(node.ctx, ast.Load) else [node.id]
    fields = () if isinstance(node, ast.keyword) else ("arg", "name", "asname", "rest")
    return [*(getattr(node, field, None) for field in fields), *getattr(node, "names", ())]
