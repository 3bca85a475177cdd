"""Says where a statement uses reflection, of which kind, and which modules and names that may reach.

The index gives the places: references, whose names are resolved here through any alias, and clues. Only a statement
that has such a place is parsed, to read the arguments. What cannot be read is taken to reach everything.
"""

import ast
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from jodpy.program import evaluated, reflective, stdlib
from jodpy.program.access import Access, AccessReader
from jodpy.program.graph import Namespace, Statement, Symbol, Unit, Use, statement_of
from jodpy.program.patterns import ANY, NONE, WILDCARD, Pattern, filled_in
from jodpy.program.reflective import Kind
from jodpy.program.resolve import Resolver
from jodpy.program.syntax import text_of
from jodpy.source.model import DELETE, EVALUATING_METHODS, IN_TEMPLATE, LATE, LAZY, LOCAL, READ, STORE, WEAK, Clue
from jodpy.source.strings import dotted_name_in, templates

__all__ = ["Kind", "Reflection", "modules_matching", "reflections_in"]

Span = tuple[int, int]
Path = Sequence[ast.AST]  # an expression, then the nodes around it from the inside out

_GIVES_A_MODULE = ("importlib.import_module", "builtins.__import__", "importlib.__import__", "pytest.importorskip")
_TAKES_A_MODULE_NAME = ("importlib.util.find_spec", "runpy.run_module", "importlib.reload")
_TAKES_A_DOTTED_NAME = ("pkgutil.resolve_name", "pydoc.locate", "unittest.mock.patch", "mock.patch")
_LOOKS_FURTHER = {"eval", "exec", "globals", "locals", "vars", "dir", "__import__", "import"}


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


def reflections_in(resolver: Resolver, statement: Statement, own: Unit | None = None) -> list[Reflection]:
    """In the order of the text. `own` is the module whose globals the statement sees, if that is not its unit."""
    return sorted(_Reader(resolver, statement, own or statement.unit).reflections(), key=lambda found: found.span)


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
    is_shipped = loader.is_shipped(importer)
    meant = (unit for name, unit in matches if loader.is_shipped(unit) == is_shipped or name.partition(".")[0] in tops)
    return list(dict.fromkeys(meant))


class _Reader:
    def __init__(self, resolver: Resolver, statement: Statement, own: Unit) -> None:
        self.resolver, self.statement, self.own = resolver, statement, own
        self.uses = [use for use in resolver.uses(statement) if not use.ref.flags & WEAK]

    def reflections(self) -> Iterator[Reflection]:
        for use in self.uses:
            yield from (found for found in self._of_use(use) if not self._is_a_type(use))
        for clue in self.statement.detail.clues:
            if not any(start <= clue.start < end for start, end in self.statement.omitted):
                yield from self._of_clue(clue)
        yield from self._untracked_imports()
        yield from self._tables() if evaluated.queries_frames(self.resolver) else ()

    # ---- syntax ----

    @cached_property
    def access(self) -> AccessReader:
        return AccessReader(self.statement, self._outside_name)

    @cached_property
    def _uses_by_span(self) -> dict[Span, Use]:
        return {(use.ref.spans[-2], use.ref.spans[-1]): use for use in self.uses}

    def _span(self, node: ast.AST) -> Span:
        locator = self.statement.syntax.locator
        return locator.start(node), locator.end(node)

    def _outside_name(self, node: ast.AST) -> str:
        use = self._uses_by_span.get(self._span(node))
        return self.resolver.outside_name(use) if use else ""

    def _is_a_type(self, use: Use) -> bool:
        """As in `frame: inspect.FrameInfo`. A call in an annotation is code, which libraries such as Typer run."""
        start = use.span[0]
        if not (use.ref.flags & LAZY or use.in_annotation):
            return False
        calls = (other for other in self.uses if other.is_called)
        return not use.ref.after and not any(call.ref.spans[-1] < start < call.ref.after for call in calls)

    def _call(self, use: Use) -> tuple[ast.Call | None, Path]:
        """The call that a reference heads, and the path from it."""
        path = self.statement.syntax.path_to(*use.ref.spans[-2:])[1:] if use.is_called else []
        return (path[0], path) if path and isinstance(path[0], ast.Call) else (None, [])

    def _reaching(self, found: Reflection, access: Access) -> Reflection:
        key = self._span(access.key) if access.key else None
        return found._replace(names=access.names, may_write=access.may_write, key=key)

    def _in_unit(self, found: Reflection, unit: Unit, access: Access) -> Reflection:
        return self._reaching(found._replace(modules=Pattern((unit.name,)), units=[unit]), access)

    def _in_modules(self, found: Reflection, modules: Pattern, key: ast.AST | None = None) -> Reflection:
        is_own = isinstance(key, ast.Name) and key.id == "__name__"
        units = [self.own] if is_own else modules_matching(self.resolver, self.own, modules)
        return found._replace(modules=modules, units=units, module_key=self._span(key) if key else None)

    # ---- references ----

    def _of_use(self, use: Use) -> Iterator[Reflection]:
        symbol = use.symbol
        if use.ref.flags & IN_TEMPLATE and use.via:
            yield Reflection(Kind.SOURCE_TEXT, self.statement, use.span, use.ref.chain[0], use)
        if isinstance(symbol, Namespace):
            if not use.rest or use.rest[0] in ("__dict__", "__class__"):
                yield from self._module_object(use, symbol.unit)
        elif symbol.name in stdlib.MODULE_PATHS or (symbol.name == "__annotations__" and not symbol.is_defined):
            yield from self._of_module_attribute(use)
        elif use.ref.flags & READ or len(use.ref.chain) > 1:
            for module in self.resolver.possible_modules(symbol) if len(use.ref.chain) == use.links else ():
                yield from (found for found in self._module_object(use, module) if found.names != NONE)
            for dotted in self.resolver.full_outside_names(use):
                yield from self._of_outside_name(use, dotted)

    def _module_object(self, use: Use, module: Unit) -> Iterator[Reflection]:
        found = Reflection(Kind.MODULE_OBJECT, self.statement, use.span, module.name, use)
        access = self.access.of_module(self.statement.syntax.path_to(*use.span))
        yield self._in_unit(found, module, access)
        if access.key and any(map(access.names.matches, module.children)):  # it may give a submodule
            yield found._replace(modules=ANY, names=ANY)

    def _of_module_attribute(self, use: Use) -> Iterator[Reflection]:
        name, unit = use.symbol.name, use.symbol.unit
        kind = {"__file__": Kind.FILE, "__annotations__": Kind.GLOBALS}.get(name, Kind.LOCATION)
        found = Reflection(kind, self.statement, use.span, name, use)
        yield self._in_unit(found, unit, Access(ANY if kind is Kind.GLOBALS else NONE))

    def _of_outside_name(self, use: Use, dotted: str) -> Iterator[Reflection]:
        listed, kind = reflective.listed_prefix(dotted)
        if dotted.startswith("builtins.") and use.rest and use.ref.flags & (STORE | DELETE):
            kind = Kind.BUILTINS
        library, method = dotted.partition(".")[0], dotted.rpartition(".")[2]
        if library in reflective.QUERIES_FRAMES and not use.rest and method in EVALUATING_METHODS:
            yield from self._query(Reflection(Kind.CALLER_NAMES, self.statement, (use.span[0], use.ref.after), method))
        if dotted in ("sys.argv", "sys.argv.pop", "sys.path"):
            yield from self._main_file(use, f"{dotted.removesuffix('.pop')}[0]")
        if kind is None and dotted not in ("sys", "builtins"):
            return
        found = Reflection(kind or Kind.MODULE_TABLE, self.statement, (use.span[0], use.ref.spans[-1]), dotted, use)
        match kind:
            case None:
                yield from self._of_library_object(use, found)
            case Kind.GLOBALS:
                yield from self._globals(use, found)
            case Kind.EVAL:
                yield from self._evaluation(use, found)
            case Kind.CALLER_NAMES:
                yield from self._caller_names(use, found, listed)
            case Kind.IMPORT | Kind.RESOURCES:
                yield from [] if self._names_are_clues(use, dotted) else [self._import(use, found)]
            case Kind.MODULE_TABLE:
                yield self._module_table(use, found)
            case Kind.MODULE_NAME:
                yield from self._warning_filter(use, found)
            case Kind.METADATA if dotted == "click.version_option":
                yield from self._version_option(use, found)
            case Kind.BUILTINS:
                name = "_" if dotted == "gettext.install" else dotted.rpartition(".")[2]
                yield found._replace(names=Pattern((name,)) if name == "_" or not listed else ANY, may_write=True)
            case _:
                yield found

    def _main_file(self, use: Use, what: str) -> Iterator[Reflection]:
        """The first item of `sys.argv` is the main module's file, and that of `sys.path` its folder."""
        match self.statement.syntax.path_to(*use.ref.spans[-2:])[:2]:
            case (
                [_, ast.Subscript(slice=ast.Constant(value=0), ctx=ast.Load()) as node]
                | [_, ast.Call(func=ast.Attribute(attr="pop"), args=[ast.Constant(value=0)]) as node]
                | [node, ast.Assign(targets=[ast.Tuple() | ast.List()])]
            ):
                yield Reflection(Kind.FILE, self.statement, self._span(node), what)

    def _version_option(self, use: Use, found: Reflection) -> Iterator[Reflection]:
        """Unless it is given a version, click looks for the distribution of its caller's module."""
        call = self._call(use)[0]
        if not (call and (call.args or any(keyword.arg == "version" for keyword in call.keywords))):
            yield from (found._replace(use=None), found._replace(kind=Kind.FRAME))

    def _of_library_object(self, use: Use, found: Reflection) -> Iterator[Reflection]:
        """`sys` or `builtins` as a value, as in `getattr(sys, "frozen", False)`."""
        access = self.access.of_module(self.statement.syntax.path_to(*use.span))
        if found.what == "builtins":
            if access.may_write:
                yield self._reaching(found._replace(kind=Kind.BUILTINS), access)
            elif any(map(access.names.matches, ("eval", "exec", "globals"))):
                yield self._in_unit(found._replace(kind=Kind.EVAL), self.own, Access(ANY))
        elif access.names.matches("modules"):
            yield found._replace(modules=ANY, names=ANY, may_write=True)
        elif access.names.matches("_getframe"):
            yield found._replace(kind=Kind.FRAME, what="sys._getframe")

    def _globals(self, use: Use, found: Reflection) -> Iterator[Reflection]:
        ref = use.ref
        if found.what != "builtins.globals":
            at_top_level = not ref.flags & LATE and not self.statement.detail.scopes[ref.scope].is_class
            sees_scope = not use.arguments() if use.is_called else found.what == "builtins.locals"
            if not (at_top_level and sees_scope):
                return
        access = Access(ANY) if found.what == "builtins.dir" else self.access.of_dict(self._call(use)[1])
        if access.names != NONE:
            yield self._in_unit(found, self.own, access)

    def _evaluation(self, use: Use, found: Reflection) -> Iterator[Reflection]:
        call, is_exec = self._call(use)[0], found.what == "builtins.exec"
        code, *namespaces = call.args if call and call.args else [None]
        names = evaluated.identifiers(templates(code))
        if not evaluated.is_written_out(code) or any(map(names.matches, _LOOKS_FURTHER)):
            if is_exec or names.matches("__import__"):
                yield found._replace(kind=Kind.IMPORT, modules=ANY, names=ANY)
            names = ANY
        if namespaces and not isinstance(namespaces[0], ast.Constant | ast.Starred):
            yield found  # whatever gives the namespace is reflection of its own
        else:
            binds_globals = is_exec and (not use.ref.flags & LATE or names.matches("global"))
            yield self._in_unit(found, self.own, Access(names, binds_globals))

    def _caller_names(self, use: Use, found: Reflection, listed: str) -> Iterator[Reflection]:
        call = self._call(use)[0]
        arguments = _arguments(call) if call else []
        if listed in reflective.EVALUATES_TYPES:
            types = arguments if listed == "pydantic.TypeAdapter" else arguments[1:]  # the first is a name
            inner = [] if listed.startswith("typing.") else types  # the index has the references in typing's strings
            texts = filter(None, (text_of(node) for argument in inner for node in ast.walk(argument)))
            access = Access(evaluated.identifiers(list(texts)) if all(map(self._is_written_type, types)) else ANY)
        elif listed in reflective.TAKES_ALL_GLOBALS or not call:
            access = Access(ANY, reflective.TAKES_ALL_GLOBALS.get(listed, False))
        elif listed in reflective.SEARCHES_GLOBALS:
            access = Access(NONE if call.args and not isinstance(call.args[0], ast.Constant) else ANY)
        else:
            code = [argument for argument in arguments[:1] if not self._is_definition(argument)]
            is_whole = all(map(evaluated.is_written_out, code))
            access = Access(
                evaluated.identifiers([text for node in arguments for text in templates(node)]) if is_whole else ANY
            )
        if access.names != NONE:
            reads_main = listed.partition(".")[0] in ("unittest", "doctest", "timeit", "cProfile", "profile", "pdb")
            main = self.resolver.loader.entry if reads_main else None
            for unit in dict.fromkeys([self.own, main or self.own]):
                yield self._in_unit(found, unit, access)

    def _is_written_type(self, node: ast.AST) -> bool:
        """Whether an expression holds no variable, which might be the name of a type as a string."""
        if isinstance(node, ast.Name | ast.Attribute):
            return bool(self._outside_name(node)) or self._is_definition(node)
        return all(map(self._is_written_type, ast.iter_child_nodes(node)))

    def _is_definition(self, node: ast.AST) -> bool:
        """Whether an expression is a lambda or names a stored function or class, and so is no string."""
        if isinstance(node, ast.Lambda):
            return True
        use = self._uses_by_span.get(self._span(node))
        origin = self.resolver.origin(use.symbol) if use else None
        binders = origin.binders if isinstance(origin, Symbol) else []
        return bool(binders) and all(binder.part.kind in ("function", "class") for binder in binders)

    def _names_are_clues(self, use: Use, called: str) -> bool:
        """Whether all that a call may import is written out in dotted strings, which are reflection of their own."""
        call = self._call(use)[0] if called in (*_TAKES_A_DOTTED_NAME, "logging.config.dictConfig") else None
        if not (call and call.args):
            return False
        if called in _TAKES_A_DOTTED_NAME:
            return all(map(dotted_name_in, templates(call.args[0])))
        given = self._uses_by_span.get(self._span(call.args[0]))
        origin = self.resolver.origin(given.symbol) if given and not given.rest else None
        binders = origin.binders if isinstance(origin, Symbol) else []
        values = [statement_of(binder).assigned_value() for binder in binders] or call.args[:1]
        return all(isinstance(value, ast.Dict) and _names_classes_plainly(value) for value in values)

    def _import(self, use: Use, found: Reflection) -> Reflection:
        call, path = self._call(use)
        takes_name = found.kind is Kind.RESOURCES or found.what in (*_GIVES_A_MODULE, *_TAKES_A_MODULE_NAME)
        if not (call and call.args and takes_name):
            is_own = call and found.kind is Kind.RESOURCES and not call.keywords
            return self._in_unit(found, self.own, Access(NONE)) if is_own else found._replace(modules=ANY, names=ANY)
        key = call.args[0]
        given = self._uses_by_span.get(self._span(key))
        if given and isinstance(given.symbol, Namespace) and not given.rest:
            return self._in_unit(found, given.symbol.unit, Access(NONE))
        if found.kind is Kind.RESOURCES and given and (name := self._constant_text(given)):
            return self._in_modules(found, Pattern((name,)))
        found = self._in_modules(found, self._absolute(call, found.what), key)
        if found.what not in _GIVES_A_MODULE:
            return found
        access = self.access.of_module(path)
        if reflective.may_reflect(found.modules, access.names):  # as in `__import__("sys").modules`
            return found._replace(modules=ANY, names=ANY, may_write=True)
        if found.what.endswith("__import__") and access.names != NONE:  # it may give the top package instead
            packages = [package for unit in found.units for package in self.resolver.loader.packages_of(unit)]
            found = found._replace(units=list(dict.fromkeys([*packages, *found.units])))
            access = access._replace(names=ANY) if packages else access
        return self._reaching(found, access)

    def _constant_text(self, use: Use) -> str | None:
        """The value of a noun that one statement binds to a string."""
        origin = self.resolver.origin(use.symbol)
        if use.rest or not isinstance(origin, Symbol) or len(origin.binders) != 1 or origin.late_binders:
            return None
        return text_of(statement_of(origin.binders[0]).assigned_value())

    def _absolute(self, call: ast.Call, called: str) -> Pattern:
        """The modules that a call may name, where a relative name starts from its `package` argument."""
        keywords = {keyword.arg: keyword.value for keyword in call.keywords}
        level = keywords.get("level", next(iter(call.args[4:]), ast.Constant(0)))
        if called.endswith("__import__") and not (isinstance(level, ast.Constant) and level.value == 0):
            return ANY
        anchor = keywords.get("package", next(iter(call.args[1:]), None))
        globs = []
        for name in Pattern.given_by(call.args[0], self.own).globs:
            below = name.lstrip(".")
            packages = Pattern.given_by(anchor, self.own).globs if below != name else [""]
            above = (package.rsplit(".", max(len(name) - len(below) - 1, 0))[0] for package in packages)
            globs += [f"{package}.{below}".strip(".") for package in above]
        return Pattern.of(globs)

    def _module_table(self, use: Use, found: Reflection) -> Reflection:
        anything = found._replace(modules=ANY, names=ANY, may_write=True)
        if found.what.startswith("__main__."):
            return anything._replace(names=Pattern((found.what.split(".")[1],)), may_write=bool(use.ref.flags & STORE))
        path = self.statement.syntax.path_to(*use.ref.spans[-2:])
        match found.what, path[1:]:
            case "sys.modules", [ast.Subscript(slice=key, ctx=context), *_]:
                is_read = isinstance(context, ast.Load)
                access = self.access.of_module(path[1:]) if is_read else Access(ANY, may_write=True)
            case "sys.modules", [ast.Compare(left=key, ops=[ast.In() | ast.NotIn()]), *_] if key is not path[0]:
                access = Access(NONE)
            case "sys.modules.get", [ast.Call(args=[key, *_]), *_]:
                access = self.access.of_module(path[1:])
            case "sys.modules.pop" | "sys.modules.setdefault", [ast.Call(args=[key, *_]), *_]:
                access = Access(ANY, may_write=True)
            case "inspect.getmodule", [ast.Call(), *_]:
                return self._reaching(anything, self.access.of_module(path[1:]))
            case _:
                return anything
        return self._reaching(self._in_modules(found, Pattern.given_by(key, self.own), key), access)

    def _warning_filter(self, use: Use, found: Reflection) -> Iterator[Reflection]:
        call = self._call(use)[0]
        if not call:
            return
        if "module" in map(text_of, call.args[:1]):  # the action that shows a warning once for each module
            yield found
        named = [keyword.value for keyword in call.keywords if keyword.arg == "module"]
        for key in [*call.args[3:4], *named] if found.what == "warnings.filterwarnings" else ():
            # The filter is a regular expression, of which only the literal start is read.
            texts = (text.lstrip("^").replace("\\.", ".") for text in Pattern.given_by(key, self.own).globs)
            starts = ("" if "|" in text else re.split(r"[^\w.]", text)[0].rstrip(".") for text in texts)
            yield self._in_modules(found, Pattern.of(start + WILDCARD for start in starts), key)

    def _untracked_imports(self) -> Iterator[Reflection]:
        """An import into a class, or into a local that is also assigned, gives a name that has no references."""
        for imported in self.statement.imports:
            if imported.scope and not imported.flags & (LOCAL | WEAK):
                binding = self.resolver.binding(self.statement, imported)
                span, target = (imported.start, imported.end), self.resolver.target(binding)
                if unit := target if isinstance(target, Unit) else None:
                    found = Reflection(Kind.MODULE_OBJECT, self.statement, span, unit.name)
                    yield self._in_unit(found, unit, Access(ANY, may_write=True))
                for dotted in filter(reflective.holds_reflection, self.resolver.outside_names(binding.symbol)):
                    kind = reflective.listed_prefix(dotted)[1] or Kind.MODULE_TABLE
                    yield Reflection(kind, self.statement, span, dotted, None, ANY, (), ANY, may_write=True)

    # ---- clues ----

    def _of_clue(self, clue: Clue) -> Iterator[Reflection]:
        span = (clue.start, clue.end)
        if clue.kind == "string":
            yield from self._dotted_name(Reflection(Kind.DOTTED_NAME, self.statement, span, clue.text))
        elif clue.kind == "variable":
            if self.resolver.is_imported("pandas") and self.resolver.symbol(self.own, clue.text).is_defined:
                found = Reflection(Kind.CALLER_NAMES, self.statement, span, "query")
                yield self._in_unit(found, self.own, Access(Pattern((clue.text,))))
        elif clue.kind == "method":
            yield from self._query(Reflection(Kind.CALLER_NAMES, self.statement, span, clue.text))
        elif span not in self._module_attributes:
            kind = reflective.ATTRIBUTE_KINDS[clue.text]
            found = Reflection(kind, self.statement, span, clue.text, may_write=clue.kind == "store")
            if clue.text in ("__globals__", "f_globals", "f_locals"):
                path = self.statement.syntax.path_to(*span)
                access = self.access.of_dict(path if path and isinstance(path[0], ast.Attribute) else [])
                found = self._reaching(found._replace(modules=ANY), access)
            yield found

    @cached_property
    def _module_attributes(self) -> set[Span]:
        """The attributes of stored modules, for which their references already stand."""
        return {use.span for use in self.uses if use.links > 1}

    def _dotted_name(self, found: Reflection) -> Iterator[Reflection]:
        dotted = filled_in(found.what, self.own).replace(":", ".")
        pieces = dotted.split(".")
        known = next((number for number, piece in enumerate(pieces) if WILDCARD in piece), len(pieces))
        found = found._replace(what=dotted, module_key=found.span)
        if not (units := self._packages_named(pieces[:known])) or self._names_a_logger(found.span):
            return
        unit, rest = units[-1], pieces[len(units) :]
        if not rest:
            yield self._in_unit(found, unit, Access(ANY))
        elif len(units) == known:
            yield self._in_unit(found, unit, Access(Pattern.of(rest[:1])))
            if (below := self._in_modules(found, Pattern((".".join(pieces[: known + 1]),)))).units:
                yield below._replace(names=Pattern.of(rest[1:2] or [WILDCARD]), module_key=found.span)
        elif rest[0] in stdlib.BUILTINS or rest[0] in unit.sites or unit.stars or "__getattr__" in unit.sites:
            yield self._in_unit(found, unit, Access(Pattern((rest[0],))))._replace(key=found.span)

    def _packages_named(self, pieces: list[str]) -> list[Unit]:
        """The stored packages and the module that a dotted name starts with."""
        if pieces[:1] == ["__main__"]:
            return [self.resolver.loader.entry or self.own]
        find = self.resolver.loader.find
        if not pieces or not find(self.own, *pieces[:2]):
            return []
        return find(self.own, ".".join(pieces)) or find(self.own, ".".join(pieces[:2])) or []

    def _names_a_logger(self, span: Span) -> bool:
        getters = (use for use in self.uses if use.ref.spans[-1] < span[0] < use.ref.after)
        return any(self.resolver.outside_name(use) == "logging.getLogger" for use in getters)

    def _tables(self) -> Iterator[Reflection]:
        if (names := evaluated.frames_in_sql(self.resolver, self.own, self.statement)) != NONE:
            found = Reflection(Kind.CALLER_NAMES, self.statement, (self.statement.part.code,) * 2, "sql")
            yield self._in_unit(found, self.own, Access(names))

    def _query(self, found: Reflection) -> Iterator[Reflection]:
        """A call such as `frame.query(text)`, whose span `found` has."""
        if not evaluated.may_evaluate(self.resolver, found.what):
            return
        call = next(iter(self.statement.syntax.path_to(*found.span)), None)
        arguments = _arguments(call) if isinstance(call, ast.Call) else [None]
        if arguments and not (arguments[0] and self._is_definition(arguments[0])):
            names = evaluated.names_in_query(self.resolver, self.own, found.what, arguments[0])
            yield from [self._in_unit(found, self.own, Access(names))] if names != NONE else []


def _names_classes_plainly(settings: ast.Dict) -> bool:
    """Whether logging's settings take nothing in by `**`, and compute the name of no class."""
    tables = (node for node in ast.walk(settings) if isinstance(node, ast.Dict))
    pairs = [pair for table in tables for pair in zip(table.keys, table.values, strict=True)]
    classes = (value for key, value in pairs if text_of(key) in ("class", "()"))
    is_plain = all(isinstance(value, ast.Constant | ast.Name | ast.Attribute | ast.Lambda) for value in classes)
    return is_plain and all(key for key, _ in pairs)


def _arguments(call: ast.Call) -> Sequence[ast.expr]:
    return [*call.args, *(keyword.value for keyword in call.keywords)]
