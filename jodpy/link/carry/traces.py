"""The expressions that give a module's file, and the paths that the code makes from each."""

import ast
import os
import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import NamedTuple

from jodpy.errors import first_few
from jodpy.link.carry.code import Code, Site, whole
from jodpy.link.carry.doubts import can_carry
from jodpy.link.carry.operations import WEB_FOLDERS, Mode
from jodpy.link.carry.packages import CarriedSet
from jodpy.link.carry.paths import PathTracer, PathUse
from jodpy.link.carry.roots import ANY_TEXT, Root, covers
from jodpy.link.forms.requirements import folders_above
from jodpy.program.graph import Statement, Unit
from jodpy.program.reflection import Kind, Reflection
from jodpy.source.files import shown

OF_THE_PROGRAM = ("sys.argv[0]", "sys.path[0]")  # they can only mean the built file, and its folder
LOST = (Mode.ESCAPE, Mode.EXPOSE)
_GIVES_A_FILE = ("inspect.getfile", "inspect.getsourcefile", "inspect.getabsfile")
_GIVES_A_FOLDER = {
    "__path__": '[__import__("os").path.dirname({})]',
    "importlib.resources.files": '__import__("pathlib").Path({}).parent',
}


class Trace(NamedTuple):
    found: Reflection
    span: tuple[int, int]  # of the expression that gives the file
    unit: Unit  # whose file it is
    root: Root
    uses: Sequence[PathUse]
    form: str = "{}"  # makes the expression's value from the name of the file; empty if it cannot be replaced

    @property
    def file(self) -> str:
        assert self.unit.module
        return self.unit.module.source.file

    @property
    def paths(self) -> list[PathUse]:
        """The uses that may touch a file. What an offered folder above the packages may reach is among the others."""
        touching = (use for use in self.uses if use.mode is not Mode.NAME)
        return [use for use in touching if use.mode is not Mode.EXPOSE or use.path.strip("./")]

    def package_around(self, use: PathUse) -> str:
        """The folder of the module's top-level package, if the path stays inside it."""
        top, slash, _ = self.file.partition("/")
        return top if slash and covers(top, use.path) else ""

    def exists(self, use: PathUse) -> bool:
        return self.root.exists(use.path)

    def is_own_file(self, use: PathUse) -> bool:
        return use.path.rstrip("*") == self.file

    def holds_code(self, path: str) -> bool:
        return not path.strip("./*") or covers(path.rstrip("/*"), self.file)

    def shown(self, path: str) -> str:
        glob = path.replace(ANY_TEXT, "*")
        return shown(Path(os.path.normpath(self.root.folder / glob))) if self.root.folder else glob

    def listed(self, paths: Iterable[str]) -> str:
        return first_few(list(dict.fromkeys(map(self.shown, paths))), 8)


def traces_of(code: Code, carried: CarriedSet, reflections: Sequence[Reflection]) -> list[Trace]:
    traces = [trace for found in reflections for trace in _of_module(code, carried, found)]
    others = {found.statement: found for found in reflections if found.kind is not Kind.FILE}
    traces += (trace for found in others.values() for trace in _of_any_module(code, carried, found))
    traces += _of_web_applications(code, carried)
    traces = [trace._replace(uses=[_widened(trace.root, use) for use in trace.uses]) for trace in traces]
    return [trace._replace(uses=[*trace.uses, *_within_reach(code, trace)]) for trace in traces]


def _trace(
    code: Code, carried: CarriedSet, found: Reflection, unit: Unit, starts: Sequence[Site], below: str | None = None
) -> Trace:
    """From a module's file, or else from a path `below` its folder."""
    assert unit.module
    root, file = carried.roots.of(unit.module), unit.module.source.file
    is_list = found.what == "__path__" or (found.what in OF_THE_PROGRAM and isinstance(starts[0].node, ast.Attribute))
    path = file if below is None else posixpath.join(posixpath.dirname(file), below)
    uses = PathTracer(code, root.folder, file).trace(starts, path, (0,) if is_list else ())
    return Trace(found, found.span if found.kind is Kind.FILE else starts[0].span, unit, root, uses)


def _of_module(code: Code, carried: CarriedSet, found: Reflection) -> Iterator[Trace]:
    """`__file__`, and the other ways to the file or folder of a module that is known."""
    use, entry = found.use, carried.loader.entry
    if found.what in OF_THE_PROGRAM:
        if entry and carried.is_own(entry) and (starts := _expression_of(found)):
            yield _trace(code, carried, found, entry, starts, "" if found.what == "sys.path[0]" else None)
    elif found.kind is Kind.FILE and use and not use.symbol.is_defined:
        unit, name = use.symbol.unit, ".".join(use.ref.chain[: use.links])
        if unit.module and can_carry(unit) and not carried.is_installed(unit):
            yield _trace(code, carried, found, unit, whole(found.statement).reads(name))
    elif found.what == "__path__" or found.kind is Kind.RESOURCES:
        for start, (unit, below) in product(_expression_of(found), _folders_named(carried, found)):
            if found.what in _GIVES_A_FOLDER:
                form = _GIVES_A_FOLDER[found.what] if found.units else ""
                yield _trace(code, carried, found, unit, [start], below)._replace(form=form)
            elif isinstance(start.node, ast.Call) and start.node.args[1:]:  # as in `get_data(package, name)`
                trace = _trace(code, carried, found, unit, [start], below)
                folder = posixpath.join(posixpath.dirname(trace.file), below)
                paths = (posixpath.join(folder, name) for name in code.texts(start.at(start.node.args[1])))
                uses = [PathUse(posixpath.normpath(path), Mode.READ, found.place) for path in paths]
                yield trace._replace(uses=uses, form="")


def _folders_named(carried: CarriedSet, found: Reflection) -> Iterator[tuple[Unit, str]]:
    """The user's packages that reflection names. A folder of data alone is given by its path from a module's folder."""
    own, folders = found.statement.unit, [(unit, "") for unit in found.units[-1:]]
    for name in found.modules.globs if found.modules.is_exact and not folders and own.module else ():
        above = [unit for unit in carried.loader.find_stored(own, name) or () if unit.module]
        up = "../" * own.module.source.file.count("/") if own.module and not above else ""
        folders.append((above[-1] if above else own, up + "/".join(name.split(".")[len(above) :])))
    yield from ((unit, below) for unit, below in folders if unit.module and carried.is_own(unit))


def _of_web_applications(code: Code, carried: CarriedSet) -> Iterator[Trace]:
    """Their `root_path` is the folder of the module that made them."""
    makers = [site.statement.unit for site in code.sites(ast.Call, "__name__") if _makes_application(code, site)]
    for site in code.sites(ast.Attribute, "root_path") if makers else ():
        for unit in dict.fromkeys(makers) if getattr(site.node, "attr", "") == "root_path" else ():
            found = Reflection(Kind.LOCATION, site.statement, site.span, "root_path")
            if unit.module and carried.is_own(unit):
                yield _trace(code, carried, found, unit, [site], "")._replace(form="")


def _makes_application(code: Code, call: Site) -> bool:
    return isinstance(call.node, ast.Call) and code.outside(call.at(call.node.func)) in WEB_FOLDERS


def _of_any_module(code: Code, carried: CarriedSet, found: Reflection) -> Iterator[Trace]:
    """The file of a frame, a function or a module object, which may be that of any carried module."""
    units = [unit for unit in carried.own_units() if not carried.is_guessed(unit) and unit.module]
    lone = [unit for unit in units if unit.module and "/" not in unit.module.source.file]
    by_depth = {unit.module.source.file.count("/"): unit for unit in units if unit.module}  # they climb alike
    for site, what in _file_expressions(code, found.statement) if units else ():
        others = by_depth.values() if what in _GIVES_A_FILE else ()
        for unit in filter(carried.is_own, dict.fromkeys([found.statement.unit, *found.units, *lone, *others])):
            if unit.module:
                yield _trace(code, carried, found._replace(what=what, kind=Kind.FRAME, span=site.span), unit, [site])


def _file_expressions(code: Code, statement: Statement) -> Iterator[tuple[Site, str]]:
    """Those that give the name of some source file, in a statement that uses reflection."""
    has_frames = any(found.kind is Kind.FRAME for found in code.program.reflections(statement))
    for site in map(whole(statement).at, statement.syntax.parents):
        match site.node:
            case ast.Attribute(attr="__file__" | "co_filename" | "origin" as name, ctx=ast.Load()):
                use = code.use_of(site)
                if not use or (use.rest and not code.outside(site)):
                    yield site, name
            case (
                ast.Subscript(slice=ast.Constant(value="__file__"), ctx=ast.Load())
                | ast.Call(args=[ast.Constant(value="__file__"), *_] | [_, ast.Constant(value="__file__"), *_])
            ):
                yield site, "__file__"
            case ast.Attribute(attr="filename") | ast.Subscript(ast.Subscript(), ast.Constant(value=1)) if has_frames:
                yield site, "filename"
            case ast.Call(func=callee) if (dotted := code.outside(site.at(callee))) in _GIVES_A_FILE:
                yield site, dotted


def _expression_of(found: Reflection) -> list[Site]:
    """The attribute, or the call."""
    end = found.use.ref.after if found.use and found.use.is_called else found.span[1]
    return [Site(found.statement, node) for node in found.statement.syntax.path_to(found.span[0], end)[:1]]


def _widened(root: Root, use: PathUse) -> PathUse:
    """That nothing is at a path proves little if it is lost, or if it may be a pattern, a URL or part of a command."""
    start, *odd = re.split(r"[^\w./*-]", use.path, maxsplit=1)
    if use.mode in (Mode.NAME, Mode.WRITE) or not (odd or use.mode in LOST) or root.exists(use.path):
        return use
    ending = posixpath.splitext(use.path)[1] if not posixpath.basename(start) else ""
    wider = start.rstrip("*") + ANY_TEXT + (ending if ending[1:].isalnum() else "")
    places = [*root.on_disk(wider), *(file.place for file in root.below(wider))]
    has_data = any(not place.endswith((".py", "__pycache__")) for place in places)
    return use._replace(path=wider) if has_data else use


def _within_reach(code: Code, trace: Trace) -> Iterator[PathUse]:
    """If a path is not known to its end, and code climbs: what any of the code's strings names in the folders above."""
    root, starts = trace.root, {}
    for use in trace.uses:
        is_only_a_start = not use.path.strip("./") or (trace.is_own_file(use) and trace.found.what == "__file__")
        is_lost = use.mode in LOST and (is_only_a_start or code.may_climb)
        if is_lost or (ANY_TEXT in use.path and use.mode is not Mode.NAME and code.has_climbing_text):
            starts.update(dict.fromkeys(map(Path.as_posix, Path(use.path).parents), use))
            starts[use.path if use.mode is Mode.EXPOSE else "."] = use
    if starts and root.folder:
        for levels, _ in enumerate(folders_above(root.folder, None)):
            starts.setdefault(posixpath.normpath("../" * levels), next(iter(starts.values())))
    for folder, use in starts.items():
        stored = ("/".join(file.place.split("/")[: folder.count("/") + 1 + (folder != ".")]) for file in root.stored())
        for place in sorted({*root.on_disk(f"{folder}/*"), *(place for place in stored if covers(folder, place))}):
            is_new = not trace.holds_code(place) and not any(other.path == place for other in trace.uses)
            if is_new and _is_named(code, trace, place):
                yield PathUse(place, Mode.REACH, use.place)


def _is_named(code: Code, trace: Trace, place: str) -> bool:
    """A plain word could be any key or label, so it names a folder only if another string names something in that."""
    name = posixpath.basename(place)
    if name in code.strings and not code.strings.isdisjoint(map(posixpath.basename, trace.root.on_disk(f"{place}/*"))):
        return True
    is_sibling = posixpath.splitext(place)[0] == posixpath.splitext(trace.file)[0]  # as `job.sql` is of `job.py`
    return is_sibling or (name != ".git" and any(covers(glob, name) for glob in code.file_names))
