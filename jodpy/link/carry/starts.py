"""Finds the expressions that give a module's file or folder, and traces each."""

import ast
import posixpath
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, product

from jodpy.link.bailouts import Bailout, is_waived
from jodpy.link.bailouts.names import module_names_in
from jodpy.link.carry.code import COMPUTED, Code, Site, whole
from jodpy.link.carry.operations import READING, WEB_ATTRIBUTES, WEB_FOLDERS, Mode
from jodpy.link.carry.packages import CarriedSet
from jodpy.link.carry.paths import Key, PathUse, follow
from jodpy.link.carry.roots import ANY_TEXT, SourceRoot, covers
from jodpy.link.carry.traces import OF_THE_PROGRAM, Trace
from jodpy.program import stdlib
from jodpy.program.graph import Statement, Unit
from jodpy.program.patterns import WILDCARD, known_modules
from jodpy.program.reflection import Kind, Reflection
from jodpy.program.reflective import IGNORES_MODULE_NAMES

_GIVES_A_FILE = ("inspect.getfile", "inspect.getsourcefile", "inspect.getabsfile")
_GIVES_A_PATH = ("importlib.resources.path", "importlib_resources.path", "pkg_resources.resource_filename")
_FOLDER_LISTS = ("__path__", "submodule_search_locations")
_DESCRIBE_FRAMES = ("inspect", "traceback", "tracemalloc", "warnings")  # in records that have a `filename`
_GIVE_NO_FILE = (Kind.FILE, Kind.DEFINITION)  # other than `__file__`, which is traced apart
_ONLY_PERHAPS = ("origin", "filename")  # other objects have such attributes too
_GIVES_ITS_FOLDER = ("dirname", "parent", "parents", "with_name", "with_suffix")
_FOLDER_OF = '__import__("os").path.dirname({})'
_GIVES_A_FOLDER = {
    "__path__": f"[{_FOLDER_OF}]",
    "importlib.resources.files": '__import__("pathlib").Path({}).parent',
}


def traces_of(code: Code, carried: CarriedSet, reflections: Sequence[Reflection]) -> list[Trace]:
    traces = [trace for found in reflections for trace in _of_module(code, carried, found)]
    traces += _of_any_module(code, carried, reflections)
    return [*traces, *_of_libraries(code, carried), *_of_file_names(code, carried)]


def _trace(
    code: Code, carried: CarriedSet, found: Reflection, unit: Unit, starts: Sequence[Site], below: str | None = None
) -> Trace:
    """From a module's file, or else from a path `below` its folder."""
    assert unit.module
    file = unit.module.source.file
    is_list = found.what in _FOLDER_LISTS or (
        found.what in OF_THE_PROGRAM and isinstance(starts[0].node, ast.Attribute)
    )
    path = file if below is None else posixpath.normpath(posixpath.join(posixpath.dirname(file), below))
    root, uses = carried.roots.of(unit.module), follow(code, starts, path, (0,) if is_list else ())
    imported = (use for use in uses if use.mode is Mode.IMPORT and _is_searched(code, carried, root, use.path))
    uses = [*(use for use in uses if use.mode is not Mode.IMPORT), *(use._replace(mode=Mode.LIST) for use in imported)]
    if is_list and found.what in OF_THE_PROGRAM and not any(map(code.attributes, _GIVES_ITS_FOLDER)):
        uses = [use for use in uses if use.mode is not Mode.ESCAPE]  # the arguments are handed on for the other items
    if code.attributes("filename"):  # which the error for a missing file has
        uses += [use._replace(mode=Mode.SEARCH) for use in uses if use.mode in READING and not root.found_at(use.path)]
    if found.kind is not Kind.FILE:  # no caller writes to such a path, so only the code's own writing can
        modes = [*([] if code.may_write else [Mode.ESCAPE]), *(READING if path == ANY_TEXT else ())]
        uses = [use._replace(mode=Mode.SEARCH) if use.mode in modes else use for use in uses]
    span = found.span if found.kind is Kind.FILE or not starts else starts[0].span
    trace = Trace(found, span, unit, root, code, uses)
    return trace._replace(uses=[use._replace(mode=Mode.ENTER) if _finds_folder(trace, use) else use for use in uses])


def _is_searched(code: Code, carried: CarriedSet, root: SourceRoot, path: str) -> bool:
    """Whether a place on the import path may supply more than the stored modules that the linker finds by name."""
    imports_by_name = carried.computed_import or any(
        found.kind is Kind.IMPORT and not (found.modules.is_exact and found.units) for found in code.reflections
    )
    return bool(path.strip("./") and (imports_by_name or root.file(path)))


def _finds_folder(trace: Trace, use: PathUse) -> bool:
    """Whether it only tests for a folder of the code's, or for one that the code writes into."""
    if use.mode is not Mode.FIND or "*" in use.path or not trace.root.folders(use.path):
        return False
    is_output = any(other.mode is Mode.WRITE and covers(use.path, other.path) for other in trace.uses)
    return is_output or trace.package_around(use.path) or trace.holds_code(use.path)


def _of_module(code: Code, carried: CarriedSet, found: Reflection) -> Iterator[Trace]:
    """`__file__`, and the other ways to the file or folder of a module that is known."""
    use, entry = found.use, carried.loader.entry
    if found.what in OF_THE_PROGRAM:
        if entry and carried.is_own(entry) and (starts := _expression_of(found)):
            trace = _trace(code, carried, found, entry, starts, "" if found.what == "sys.path[0]" else None)
            is_moved = any(code.outside(site) == "sys.path.insert" for site in code.attributes("insert"))
            is_folder = found.what == "sys.path[0]" and isinstance(starts[0].node, ast.Subscript) and not is_moved
            yield trace._replace(form=_FOLDER_OF if is_folder else "{}")
    elif found.what == "sys.path":
        yield from _of_import_path(code, carried, found)
    elif found.kind is Kind.FILE and use and not use.symbol.is_defined:
        unit, name = use.symbol.unit, ".".join(use.ref.chain[: use.links])
        if unit.module and unit.has_file and not carried.is_installed(unit):
            reads = whole(found.statement).reads(name)
            starts = [read for read in reads if read.span[0] <= found.span[0] < read.span[1]]
            yield _trace(code, carried, found, unit, starts or reads)._replace(starts=starts or reads)
    elif (found.what == "__path__" or found.kind is Kind.RESOURCES) and found.what not in WEB_FOLDERS:
        for start, (unit, below) in product(_expression_of(found), _folders_named(carried, found)):
            if found.what in _GIVES_A_FOLDER:
                form = _GIVES_A_FOLDER[found.what] if found.units[-1:] == [unit] and not below else ""
                yield _trace(code, carried, found, unit, [start], below)._replace(form=form)
                continue
            given = getattr(start.node, "args", ())[1:2]  # as in `get_data(package, name)`
            for path in (posixpath.join(below, name) for name in (code.texts(start.at(given[0])) if given else [""])):
                if found.what in _GIVES_A_PATH:
                    yield _trace(code, carried, found, unit, [start], path)._replace(form="")
                else:
                    modes = [Mode.READ, *[Mode.CLIMB] * (COMPUTED in path)] if given else [Mode.SEARCH]
                    yield _searching(code, carried, found, unit, [(path, mode) for mode in modes])


def _of_import_path(code: Code, carried: CarriedSet, found: Reflection) -> Iterator[Trace]:
    """One of the folders in `sys.path` is the import root, whose place the unpacked files take."""
    unit = found.statement.unit
    if not carried.is_own(unit):
        return
    for site in _expression_of(found):
        if getattr(getattr(site.parent.node, "func", None), "attr", "") == "join":  # as for a child's `PYTHONPATH`
            continue
        keys = (Key.RESULT, Key.ITEM) if getattr(site.node, "attr", "") == "copy" else (Key.ITEM,)
        uses = [use for use in follow(code, [site], ".", keys) if use.mode is not Mode.IMPORT]
        offers = [use._replace(mode=Mode.SEARCH) for use in uses if (use.path, use.mode) == (".", Mode.ESCAPE)]
        if unit.module and (made := [*offers, *(use for use in uses if use.path != ".")]):
            carried.add(Bailout(f"{unit.name} may look for files in `sys.path`", found.place, [unit]))
            root = carried.roots.of(unit.module)
            yield Trace(found._replace(kind=Kind.RESOURCES), found.span, unit, root, code, made, "")


def _searching(
    code: Code, carried: CarriedSet, found: Reflection, unit: Unit, paths: Iterable[tuple[str, Mode]]
) -> Trace:
    """For a library that makes these paths from the folder of a module."""
    assert unit.module
    home = posixpath.dirname(unit.module.source.file)
    globs = ((posixpath.join(home, path.replace(COMPUTED, ANY_TEXT)), mode) for path, mode in paths)
    uses = [PathUse(posixpath.normpath(glob), mode, found.place) for glob, mode in globs]
    return Trace(found, found.span, unit, carried.roots.of(unit.module), code, uses, "")


def _folders_named(carried: CarriedSet, found: Reflection) -> Iterator[tuple[Unit, str]]:
    """The user's packages that reflection names. A folder of data alone is given by its path from a module's folder."""
    own, folders = found.statement.unit, [(unit, "") for unit in found.units]
    is_complete = found.units and found.modules.is_exact
    if own.module and not is_complete:
        for name in found.modules.globs:
            known = known_modules(name)
            above = [unit for unit in (known and carried.loader.find_stored(own, known)) or () if unit.module]
            up = "../" * own.module.source.file.count("/") if not above else ""
            rest = "/".join(name.split(".")[len(above) :]).replace(WILDCARD, ANY_TEXT)
            folders.append((above[-1] if above else own, up + rest))
    yield from ((unit, below) for unit, below in folders if unit.module and carried.is_own(unit))


def _of_libraries(code: Code, carried: CarriedSet) -> Iterator[Trace]:
    """One that is given a module's name may read anything beside it, as a web application does its templates."""
    for statement in (statement for statement in carried.statements if carried.is_own(statement.unit)):
        unit, resolver = statement.unit, carried.resolver
        applications = [use for use in resolver.uses(statement) if resolver.outside_name(use) in WEB_FOLDERS]
        for use in (use for use in applications if not use.in_annotation):
            found = Reflection(Kind.RESOURCES, statement, use.span, resolver.outside_name(use), use)
            folders = [(name, Mode.SERVE) for name in _web_folders(code, found)]
            yield _searching(code, carried, found, unit, [*folders, *_web_resources(code), ("", Mode.SEARCH)])
            for name, below in WEB_ATTRIBUTES.items():
                for site in code.attributes(name):
                    found = Reflection(Kind.LOCATION, site.statement, site.span, name)
                    yield _trace(code, carried, found, unit, [site], below)._replace(form="")
        if not applications and any(bailout.reads_data for bailout in module_names_in(resolver, statement)):
            found = Reflection(Kind.RESOURCES, statement, whole(statement).span, "__name__")
            yield _searching(code, carried, found, unit, [("", Mode.SEARCH)])


def _of_file_names(code: Code, carried: CarriedSet) -> Iterator[Trace]:
    """An unknown library may look beside its caller for a file that it is given by name."""
    if not carried.may_read_any:
        return
    statements = (statement for statement in carried.statements if not is_waived(statement))
    strings = ((Site(statement, node), text) for statement in statements for node, text in statement.syntax.strings())
    for string, text in strings:
        if text.strip("./") and not posixpath.isabs(text) and "*" not in text and _goes_to_library(code, string):
            found = Reflection(Kind.RESOURCES, string.statement, string.span, repr(text))
            trace = _searching(code, carried, found, string.statement.unit, [(text, Mode.READ)])
            if any(not file.is_code for file in trace.files_at(trace.uses[0].path)):
                yield trace


def _goes_to_library(code: Code, argument: Site) -> bool:
    """Whether it is given to a function of an unknown library or of `doctest`, or to an inherited method."""
    match (argument.parent.parent if isinstance(argument.parent.node, ast.keyword) else argument.parent).node:
        case ast.Call(func=ast.Attribute(value=ast.Name("self"), attr=method)):
            return not code.defines_method(method)
        case ast.Call(func=callee) if top := code.outside(argument.at(callee)).partition(".")[0]:
            return top == "doctest" or not (stdlib.is_standard(top) or top in IGNORES_MODULE_NAMES)
    return False


def _web_folders(code: Code, found: Reflection) -> list[str]:
    keywords = [word for call in _expression_of(found) for word in getattr(call.node, "keywords", ())]
    given = {word.arg: code.texts(Site(found.statement, word.value)) for word in keywords}
    names = (name for keyword, default in WEB_FOLDERS[found.what] for name in given.get(keyword, [default]))
    return [name for name in names if name and COMPUTED not in name and not posixpath.isabs(name)]


def _web_resources(code: Code) -> list[tuple[str, Mode]]:
    """The files that a web application opens from its own folder."""
    calls = (site.parent for site in code.attributes("open_resource"))
    names = (call.at(given) for call in calls for given in getattr(call.node, "args", ())[:1])
    return [(text, Mode.READ) for name in names for text in code.texts(name)]


def _of_any_module(code: Code, carried: CarriedSet, reflections: Sequence[Reflection]) -> Iterator[Trace]:
    """The file or folder of a frame, a function or a module object, which may be that of any carried module."""
    statements = dict.fromkeys(found.statement for found in reflections if found.kind not in _GIVE_NO_FILE)
    sites = [pair for statement in statements for pair in _file_expressions(code, statement)]
    perhaps = []
    if any(found.what in ("__spec__", "importlib.util.find_spec") for found in reflections):
        perhaps += ["origin", "submodule_search_locations"]
    if any(found.kind is Kind.FRAME and found.what.startswith(_DESCRIBE_FRAMES) for found in reflections):
        perhaps.append("filename")
    for name in perhaps:  # if the user's own objects have that attribute, it counts only beside the reflection
        is_own = code.defines_attribute(name)
        sites += ((site, name) for site in code.attributes(name) if site.statement in statements or not is_own)
    # Code can get at a file's name in more ways than those, so all that it could read from there counts.
    frames = (found for found in reflections if found.kind in (Kind.FRAME, Kind.LOCATION) and found.what != "__path__")
    for found, unit in product(islice(frames, 1), carried.running):
        yield _searching(code, carried, found._replace(kind=Kind.FRAME), unit, [("", Mode.SEARCH)])
    for (site, what), unit in product(sites, carried.running):
        found = Reflection(Kind.FRAME, site.statement, site.span, what)
        trace = _trace(code, carried, found, unit, [site], "" if what in _FOLDER_LISTS else None)
        if trace.package or what not in _FOLDER_LISTS:
            yield trace._replace(form="") if what in (*_FOLDER_LISTS, *_ONLY_PERHAPS) else trace


def _file_expressions(code: Code, statement: Statement) -> Iterator[tuple[Site, str]]:
    """Those that give the name of some source file, in a statement that uses reflection."""
    has_frames = any(found.kind is Kind.FRAME for found in code.program.reflections(statement))
    for site in map(whole(statement).at, statement.syntax.parents):
        match site.node:
            case ast.Attribute(attr="__file__" | "__path__" | "co_filename" as name, ctx=ast.Load()):
                use = code.use_of(site)
                if not use or (use.rest and not code.outside(site)):
                    yield site, name
            case (
                ast.Subscript(slice=ast.Constant(value="__file__"), ctx=ast.Load())
                | ast.Call(args=[ast.Constant(value="__file__"), *_] | [_, ast.Constant(value="__file__"), *_])
            ):
                yield site, "__file__"
            case ast.Subscript(ast.Subscript(), ast.Constant(value=1)) if has_frames:
                yield site, "filename"
            case ast.Call(func=callee) if (dotted := code.outside(site.at(callee))) in _GIVES_A_FILE:
                yield site, dotted


def _expression_of(found: Reflection) -> list[Site]:
    """The attribute, or the call."""
    end = found.use.ref.after if found.use and found.use.is_called else found.span[1]
    return [Site(found.statement, node) for node in found.statement.syntax.path_to(found.span[0], end)[:1]]
