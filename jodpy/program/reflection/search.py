"""Goes through a statement's references and clues, and says which of them are reflection."""

import ast
from collections.abc import Iterator

from jodpy.program import reflective, stdlib
from jodpy.program.graph import Namespace, Statement, Unit, Use
from jodpy.program.patterns import ANY, NONE, Pattern
from jodpy.program.reflection import modules, names, queries
from jodpy.program.reflection.access import Access
from jodpy.program.reflection.reader import Reader, Reflection
from jodpy.program.reflective import Kind
from jodpy.program.resolve import Resolver
from jodpy.source.model import DELETE, EVALUATING_METHODS, IN_TEMPLATE, LAZY, LOCAL, READ, STORE, WEAK, Clue


def reflections_in(resolver: Resolver, statement: Statement, own: Unit | None = None) -> list[Reflection]:
    """In the order of the text. `own` is the module whose globals the statement sees, if that is not its unit."""
    reader = Reader(resolver, statement, own or statement.unit)
    reflections = list(_reflections(reader))
    if queries.queries_frames(resolver):
        reflections += names.tables(reader, reflections)
    return sorted(reflections, key=lambda found: found.span)


def _reflections(reader: Reader) -> Iterator[Reflection]:
    for use in reader.uses:
        yield from (found for found in _of_use(reader, use) if not _is_a_type(reader, use))
    for clue in reader.statement.detail.clues:
        if not any(start <= clue.start < end for start, end in reader.statement.omitted):
            yield from _of_clue(reader, clue)
    yield from _untracked_imports(reader)


def _is_a_type(reader: Reader, use: Use) -> bool:
    """As in `frame: inspect.FrameInfo`. A call in an annotation is code, which libraries such as Typer run."""
    start = use.span[0]
    if not (use.ref.flags & LAZY or use.in_annotation):
        return False
    calls = (other for other in reader.uses if other.is_called)
    return not use.ref.after and not any(call.ref.spans[-1] < start < call.ref.after for call in calls)


def _of_use(reader: Reader, use: Use) -> Iterator[Reflection]:
    symbol = use.symbol
    if use.ref.flags & IN_TEMPLATE and use.via:
        yield Reflection(Kind.SOURCE_TEXT, reader.statement, use.span, use.ref.chain[0], use)
    if isinstance(symbol, Namespace):
        if not use.rest or use.rest[0] in ("__dict__", "__class__"):
            yield from _module_object(reader, use, symbol.unit)
    elif symbol.name in stdlib.MODULE_PATHS or (symbol.name == "__annotations__" and not symbol.is_defined):
        yield from _of_module_attribute(reader, use)
    elif use.ref.flags & READ or len(use.ref.chain) > 1:
        if len(use.ref.chain) == use.links:
            for module in reader.resolver.possible_modules(symbol):
                yield from (found for found in _module_object(reader, use, module) if found.names != NONE)
        for dotted in reader.resolver.full_outside_names(use):
            yield from _of_outside_name(reader, use, dotted)


def _module_object(reader: Reader, use: Use, module: Unit) -> Iterator[Reflection]:
    found = Reflection(Kind.MODULE_OBJECT, reader.statement, use.span, module.name, use)
    access = reader.access.of_module(reader.statement.syntax.path_to(*use.span))
    yield reader.in_unit(found, module, access)
    if access.key and any(map(access.names.matches, module.children)):  # it may give a submodule
        yield found._replace(modules=ANY, names=ANY)


def _of_module_attribute(reader: Reader, use: Use) -> Iterator[Reflection]:
    name, unit = use.symbol.name, use.symbol.unit
    kind = {"__file__": Kind.FILE, "__annotations__": Kind.GLOBALS}.get(name, Kind.LOCATION)
    found = Reflection(kind, reader.statement, use.span, name, use)
    yield reader.in_unit(found, unit, Access(ANY if kind is Kind.GLOBALS else NONE))


def _of_outside_name(reader: Reader, use: Use, dotted: str) -> Iterator[Reflection]:
    listed, kind = reflective.listed_prefix(dotted)
    if dotted.startswith("builtins.") and use.rest and use.ref.flags & (STORE | DELETE):
        kind = Kind.BUILTINS
    library, method = dotted.partition(".")[0], dotted.rpartition(".")[2]
    if library in reflective.QUERIES_FRAMES and not use.rest and method in EVALUATING_METHODS:
        yield from names.query(
            reader, Reflection(Kind.CALLER_NAMES, reader.statement, (use.span[0], use.ref.after), method)
        )
    if dotted in ("sys.argv", "sys.argv.pop", "sys.path", "sys.path.copy"):
        yield from _main_file(reader, use, f"sys.{dotted.split('.')[1]}[0]")
    if kind is None and dotted not in ("sys", "builtins"):
        return
    found = Reflection(kind or Kind.MODULE_TABLE, reader.statement, (use.span[0], use.ref.spans[-1]), dotted, use)
    match kind:
        case None:
            yield from _of_library_object(reader, use, found)
        case Kind.GLOBALS:
            yield from names.namespace(reader, use, found)
        case Kind.EVAL:
            yield from names.evaluation(reader, use, found)
        case Kind.CALLER_NAMES:
            yield from names.caller_names(reader, use, found, listed)
        case Kind.IMPORT | Kind.RESOURCES:
            if not modules.names_are_clues(reader, use, dotted):
                yield modules.import_by_name(reader, use, found)
        case Kind.MODULE_TABLE:
            yield modules.module_table(reader, use, found)
        case Kind.MODULE_NAME:
            yield from modules.warning_filter(reader, use, found)
        case Kind.METADATA if dotted == "click.version_option":
            yield from _version_option(reader, use, found)
        case Kind.BUILTINS:
            name = "_" if dotted == "gettext.install" else dotted.rpartition(".")[2]
            yield found._replace(names=Pattern((name,)) if name == "_" or not listed else ANY, may_write=True)
        case _:
            yield found


def _main_file(reader: Reader, use: Use, what: str) -> Iterator[Reflection]:
    """The first item of `sys.argv` is the main module's file, and that of `sys.path` its folder."""
    match reader.statement.syntax.path_to(*use.ref.spans[-2:])[:2]:
        case (
            [_, ast.Subscript(slice=ast.Constant(value=0), ctx=ast.Load()) as node]
            | [_, ast.Call(func=ast.Attribute(attr="pop"), args=[ast.Constant(value=0)]) as node]
            | [node, ast.Assign(targets=[ast.Tuple() | ast.List()])]
        ):
            yield Reflection(Kind.FILE, reader.statement, reader.span(node), what)
        case [node, parent] if what == "sys.argv[0]" and _hands_on_list(reader, node, parent):
            yield Reflection(Kind.FILE, reader.statement, reader.span(node), what)
        case [ast.Name(ctx=ast.Load()) | ast.Attribute(ctx=ast.Load()) as node, _] if what == "sys.path[0]":
            yield Reflection(Kind.FILE, reader.statement, reader.span(node), "sys.path")  # it holds the import root


def _hands_on_list(reader: Reader, node: ast.AST, parent: ast.AST) -> bool:
    """Whether a list's first item may be read through another name, as after `main(argv)`."""
    match parent:
        case ast.Subscript(slice=ast.Slice(lower=lower)):
            return lower is None
        case ast.Call(func=callee):
            return callee is not node and reader.outside_name(callee) != "builtins.len"
    return isinstance(getattr(node, "ctx", None), ast.Load) and not isinstance(parent, ast.Subscript | ast.Compare)


def _version_option(reader: Reader, use: Use, found: Reflection) -> Iterator[Reflection]:
    """Unless it is given a version, click looks for the distribution of its caller's module."""
    call = reader.call(use)[0]
    if not (call and (call.args or any(keyword.arg == "version" for keyword in call.keywords))):
        yield from (found._replace(use=None), found._replace(kind=Kind.FRAME))


def _of_library_object(reader: Reader, use: Use, found: Reflection) -> Iterator[Reflection]:
    """`sys` or `builtins` as a value, as in `getattr(sys, "frozen", False)`."""
    path = reader.statement.syntax.path_to(*use.span)
    if any(isinstance(call, ast.Call) and reader.outside_name(call.func) == "builtins.dir" for call in path[1:2]):
        return  # it gives only names
    access = reader.access.of_module(path)
    if found.what == "builtins":
        if access.may_write:
            yield reader.reaching(found._replace(kind=Kind.BUILTINS), access)
        elif any(map(access.names.matches, ("eval", "exec", "globals"))):
            yield reader.in_unit(found._replace(kind=Kind.EVAL), reader.own, Access(ANY))
    elif access.names.matches("modules"):
        yield found._replace(modules=ANY, names=ANY, may_write=True)
    elif access.names.matches("_getframe"):
        yield found._replace(kind=Kind.FRAME, what="sys._getframe")


def _untracked_imports(reader: Reader) -> Iterator[Reflection]:
    """An import into a class, or into a local that is also assigned, gives a name that has no references."""
    for imported in reader.statement.imports:
        if imported.scope and not imported.flags & (LOCAL | WEAK):
            binding = reader.resolver.binding(reader.statement, imported)
            span, target = (imported.start, imported.end), reader.resolver.target(binding)
            if unit := target if isinstance(target, Unit) else None:
                found = Reflection(Kind.MODULE_OBJECT, reader.statement, span, unit.name)
                yield reader.in_unit(found, unit, Access(ANY, may_write=True))
            for dotted in filter(reflective.holds_reflection, reader.resolver.outside_names(binding.symbol)):
                kind = reflective.listed_prefix(dotted)[1] or Kind.MODULE_TABLE
                yield Reflection(kind, reader.statement, span, dotted, None, ANY, (), ANY, may_write=True)


def _is_key_of_display(path: list[ast.AST]) -> bool:
    """As in `{"__file__": name}`, which reads nothing."""
    return len(path) > 1 and isinstance(path[0], ast.Constant) and path[0] in getattr(path[1], "keys", ())


def _of_clue(reader: Reader, clue: Clue) -> Iterator[Reflection]:
    span = (clue.start, clue.end)
    if clue.kind == "string":
        yield from modules.dotted_name(reader, Reflection(Kind.DOTTED_NAME, reader.statement, span, clue.text))
    elif clue.kind == "variable":
        yield from names.variable(reader, Reflection(Kind.CALLER_NAMES, reader.statement, span, "query"), clue.text)
    elif clue.kind == "method":
        yield from names.query(reader, Reflection(Kind.CALLER_NAMES, reader.statement, span, clue.text))
    elif span not in reader.module_attributes:
        kind = reflective.ATTRIBUTE_KINDS[clue.text]
        if kind is Kind.LOCATION and _is_key_of_display(reader.statement.syntax.path_to(*span)):
            return
        found = Reflection(kind, reader.statement, span, clue.text, may_write=clue.kind == "store")
        if clue.text in ("__globals__", "f_globals", "f_locals"):
            path = reader.statement.syntax.path_to(*span)
            access = reader.access.of_dict(path if path and isinstance(path[0], ast.Attribute) else [])
            found = reader.reaching(found._replace(modules=ANY), access)
        yield found
