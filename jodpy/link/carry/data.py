"""Decides what each `__file__` in the user's code will mean, and which of the user's data travels."""

import ast
import glob
import os
import posixpath
from collections.abc import Iterator, Sequence
from enum import Enum
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from jodpy.errors import Refusal, UsageError, first_few
from jodpy.link.carry.cargo import Cargo
from jodpy.link.carry.doubts import Doubt, can_carry
from jodpy.link.carry.paths import Mode, PathTracer, PathUse, reads_of
from jodpy.link.carry.roots import File, Root
from jodpy.link.plan import Plan
from jodpy.program.graph import Statement, Symbol, Unit, Use
from jodpy.program.patterns import WILDCARD, Pattern
from jodpy.program.reflection import Kind, Reflection, reflections_in
from jodpy.source.files import shown
from jodpy.store.modules import Module

_GIVES_A_FILE = ("inspect.getfile", "inspect.getsourcefile", "inspect.getabsfile", "__file__", "co_filename")
_LOOKS_BESIDE_CALLER = ("dotenv.load_dotenv", "dotenv.find_dotenv", "dotenv.dotenv_values", "decouple.config")
_GIVES_A_FOLDER = {
    "__path__": '[__import__("os").path.dirname({})]',
    "importlib.resources.files": '__import__("pathlib").Path({}).parent',
}


class Meaning(Enum):
    NAME = "only its name matters"
    SCRIPT = "the built file"
    UNPACKED = "the module's place among the carried files"
    IN_PLACE = "the module's own file, for code that runs here and now"


class FileUse(NamedTuple):
    """An expression that gives a module's file."""

    statement: Statement
    span: tuple[int, int]
    module: Module
    meaning: Meaning
    form: str = "{}"  # makes the expression's value from the name of the file


class Data:
    def __init__(self, plan: Plan, cargo: Cargo, statements: Sequence[Statement], roots: set[object]) -> None:
        """`statements` are the linked ones, as the cargo's resolver has them."""
        self.plan, self.cargo, self.loader = plan, cargo, cargo.loader
        self.statements = list(dict.fromkeys([*statements, *cargo.statements]))
        self.tracer = PathTracer(cargo.resolver, self.statements, self._is_offered)
        self._roots = roots
        self.file_uses: list[FileUse] = []
        self.files: dict[Root, dict[str, File]] = {}  # what travels for the sake of a `__file__` or an option
        self.refusals: list[Refusal] = []
        self.notes: list[str] = []

    def decide(self, reflections: Sequence[Reflection]) -> None:
        for root, file in self.included:
            self.files.setdefault(root, {})[file.place] = file
        self._redirect_callers()
        for found in reflections:
            if found.kind is Kind.FILE and found.use and not found.use.symbol.is_defined:
                self._own_file(found, found.use)
            elif found.what in _GIVES_A_FOLDER and found.units:
                self._package_folder(found)
            elif found.kind in (Kind.LOCATION, Kind.FRAME) and not self.plan.in_place:
                for node in _file_expressions(found):
                    self._some_file(found, node)

    def _redirect_callers(self) -> None:
        """A library that looks for settings beside its caller's file must not look among the unpacked files."""
        for statement in self.cargo.statements:
            module = statement.unit.module
            for use in self.cargo.resolver.uses(statement):
                dotted = self.cargo.resolver.outside_name(use) if use.is_called else ""
                if module and dotted in _LOOKS_BESIDE_CALLER:
                    top, _, name = dotted.partition(".")
                    call = f"lambda *args, **options: __import__('{top}').{name}(*args, **options)"
                    meaning = Meaning.IN_PLACE if self._is_in_place(module) else Meaning.SCRIPT
                    span, form = (use.span[0], use.ref.spans[-1]), f'eval(compile("{call}", {{}}, "eval"))'
                    self.file_uses.append(FileUse(statement, span, module, meaning, form))

    def _is_in_place(self, module: Module) -> bool:
        folder = self.cargo.roots.of(module).folder
        return self.plan.in_place and folder is not None and (folder / module.source.file).is_file()

    def _is_offered(self, symbol: Symbol) -> bool:
        """Whether it is a root, or reflection or a framework may find it in a carried module."""
        if symbol in self._roots or self.loader.package_of(symbol.unit) in self.cargo.offered:
            return True
        return any(found.may_reach(symbol.unit, symbol.name) for found in self._reflections)

    @cached_property
    def _reflections(self) -> list[Reflection]:
        return [found for statement in self.statements for found in reflections_in(self.cargo.resolver, statement)]

    def _own_file(self, found: Reflection, use: Use) -> None:
        """A module's `__file__`."""
        unit = use.symbol.unit
        if self.cargo.is_installed(unit):
            self.cargo.add(Doubt(f"{unit.name} uses `__file__`", found.place, [unit]), self.cargo.resolver)
        elif unit.module and can_carry(unit):
            starts = reads_of(found.statement.syntax.root, ".".join(use.ref.chain[: use.links]))
            uses = self.tracer.trace(found.statement, starts, unit.module.source.file)
            if meaning := self._meaning(found, unit, uses):
                self.file_uses.append(FileUse(found.statement, found.span, unit.module, meaning))

    def _package_folder(self, found: Reflection) -> None:
        """A package's `__path__` or resources. All its data travels, so only a write needs an answer."""
        unit, statement = found.units[-1], found.statement
        if unit.module and self.cargo.is_own(unit) and (nodes := _expression_of(found)):
            uses = self.tracer.trace(statement, nodes, posixpath.dirname(unit.module.source.file))
            written = [use for use in uses if use.mode is Mode.WRITE]
            if written and (meaning := self._meaning(found, unit, written)):
                span, form = statement.syntax.span(nodes[0]), _GIVES_A_FOLDER[found.what]
                self.file_uses.append(FileUse(statement, span, unit.module, meaning, form))

    def _some_file(self, found: Reflection, node: ast.AST) -> None:
        """The file of a frame, a function or a module object: of any module, but most likely of this one."""
        unit, statement = found.statement.unit, found.statement
        others = (other for other in self.cargo.own_units() if other.module and other.module.source.is_package)
        for home in (unit, *others):
            assert home.module
            own, root = home.module.source.file, self.cargo.roots.of(home.module)
            uses = self.tracer.trace(statement, [node], own)
            if not (uses := [use for use in uses if use.path != own and use.mode is not Mode.NAME]):
                return
            self.cargo.with_data.update(self.cargo.packages)
            if all(self._travels(home, root, use) for use in uses):
                return
        assert unit.module
        uses = self.tracer.trace(statement, [node], unit.module.source.file)
        if meaning := self._meaning(found, unit, uses):
            self.file_uses.append(FileUse(statement, statement.syntax.span(node), unit.module, meaning))

    def _meaning(self, found: Reflection, unit: Unit, uses: list[PathUse]) -> Meaning | None:
        assert unit.module
        root, own = self.cargo.roots.of(unit.module), unit.module.source.file
        paths, is_entry = [use for use in uses if use.mode is not Mode.NAME], unit.module is self.plan.main
        if self._is_in_place(unit.module):
            return Meaning.IN_PLACE
        if uses and not paths and not is_entry:
            return Meaning.NAME
        if not paths:
            return Meaning.SCRIPT if is_entry else None
        if found.statement.part.declared("beside") is not None or self._is_beside(unit, found.statement.unit):
            self._note_files_left(found, unit, root, paths)
            return Meaning.SCRIPT
        if is_entry and all(self._is_for_script(root, own, use) for use in paths):
            return Meaning.SCRIPT
        doubtful = [use for use in paths if not self._travels(unit, root, use)]
        if doubtful and not self.plan.in_place:
            self.refusals.append(_question(found, unit, root, doubtful, paths))
        return Meaning.SCRIPT if doubtful else Meaning.UNPACKED

    def _note_files_left(self, found: Reflection, unit: Unit, root: Root, paths: list[PathUse]) -> None:
        """What a module reads beside the script does not travel for it, whatever `--include` says."""
        included = [file for home, file in self.included if home is root]
        read = _inputs(root, paths)
        if mixed := [use for use in read if _matching(included, use.path)]:
            cause = f"`--include` names {_listed(root, mixed)}, but {unit.name} will look beside the built file"
            remedy = "Leave that `--include` out, and put the files beside the built file."
            self.refusals.append(Refusal(cause, remedy, found.place))
        elif read:
            self.notes.append(f"{unit.name} reads {_listed(root, read)}; put a copy beside the built file")

    def _is_beside(self, *units: Unit) -> bool:
        return any(unit.answers_to(given, or_below=True) for given in self.plan.recipe.beside for unit in units)

    def _is_for_script(self, root: Root, own: str, use: PathUse) -> bool:
        """Whether a path in the entry module is the file itself, output, or a place at which nothing is now."""
        if use.path == own or use.mode is Mode.WRITE:
            return True
        return not (root.on_disk(use.path, hidden=True) if root.folder else _matching(root.stored(), use.path))

    def _travels(self, unit: Unit, root: Root, use: PathUse) -> bool:
        """Whether all that a path stands for can go with the script. If so, it does."""
        assert unit.module
        if use.mode is Mode.WRITE:
            return False
        if _matching([file for home, file in self.included if home is root], use.path):
            return True
        top, slash, _ = unit.module.source.file.partition("/")
        in_package = bool(slash) and f"{use.path}/".startswith(f"{top}/")
        found = _matching(root.files(top) if in_package else self._group_texts(root), use.path)
        reads_code = any(file.is_code for file in found) and (use.mode is Mode.LIST or WILDCARD not in use.path)
        data = [file for file in found if not file.is_code]
        if use.mode is Mode.ESCAPE or not (data or reads_code) or (in_package and root.ignored(top, use.path)):
            return False
        for file in found if reads_code else ():
            if file.is_code and file.stored and (module := self.loader.finder.own.module(file.stored.name)):
                doubt = Doubt(f"{unit.name} looks at its source files", use.place, [self.loader.unit(module)])
                self.cargo.add(doubt, self.cargo.resolver)
        self.files.setdefault(root, {}).update({file.place: file for file in data})
        return True

    def _group_texts(self, root: Root) -> list[File]:
        links = (found.dictionary.file_link("text", found.name) for found in self.plan.texts)
        return [root.at(link.path) for link in links if link and root.folder and link.path.is_file()]

    # ---- --include ----

    @cached_property
    def included(self) -> list[tuple[Root, File]]:
        modules = [statement.unit.module for statement in self.statements if self.cargo.is_own(statement.unit)]
        roots = list(dict.fromkeys(self.cargo.roots.of(module) for module in modules if module))
        included = []
        for pattern in self.plan.recipe.include:
            if not (found := list(_included_by(pattern, roots))):
                remedy = "Give a glob from the current folder, such as `--include 'sql/*.sql'`."
                raise UsageError(f"--include {pattern!r} matches no file", remedy)
            included += found
        return included


def _included_by(pattern: str, roots: list[Root]) -> Iterator[tuple[Root, File]]:
    """The files on disk, each with the root that is nearest to it. Failing those, the stored ones."""
    matches = [Path(os.path.abspath(match)) for match in sorted(glob.glob(pattern, recursive=True))]
    below = (sorted(glob.glob(f"{glob.escape(str(match))}/**", recursive=True)) for match in matches if match.is_dir())
    paths = [path for path in (*matches, *(Path(path) for paths in below for path in paths)) if path.is_file()]
    placed = [root for root in roots if root.folder] or [Root(None, Path.cwd())]
    for path in dict.fromkeys(path.parent.resolve() / path.name for path in paths if path.suffix != ".pyc"):
        root = min(placed, key=lambda root: root.at(path).place.split("/").count(".."))
        yield root, root.at(path)
    for root in () if paths else roots:
        yield from ((root, file) for file in root.stored() if fnmatchcase(file.place, pattern))


def _matching(files: Sequence[File], path: str) -> list[File]:
    """The files at a path, or in the folder there."""
    pattern = Pattern((path, posixpath.normpath(f"{path}/{WILDCARD}")))
    return [file for file in files if pattern.matches(file.place)]


def _file_expressions(found: Reflection) -> list[ast.AST]:
    """The expressions by which reflection gets the name of a source file."""
    if found.kind is Kind.FRAME:
        nodes = ast.walk(found.statement.syntax.root)
        return [node for node in nodes if isinstance(node, ast.Attribute) and node.attr == "filename"]
    return _expression_of(found) if found.what in _GIVES_A_FILE else []


def _expression_of(found: Reflection) -> list[ast.AST]:
    """The attribute, or the call."""
    end = found.use.ref.after if found.use and found.use.is_called else found.span[1]
    return found.statement.syntax.path_to(found.span[0], end)[:1]


def _question(found: Reflection, unit: Unit, root: Root, doubtful: list[PathUse], paths: list[PathUse]) -> Refusal:
    """One `__file__` means one folder, so a path that is written decides for all."""
    written = [use for use in doubtful if use.mode is Mode.WRITE]
    use = (written or doubtful)[0]
    where = "" if use.place == found.place else f" at {use.place}"
    cause = f"{_shown(root, use)} {use.mode.value}{where} through `{found.what}`, and the script will be somewhere else"
    beside = f"`--beside {unit.name}` to start that module's paths beside the built file"
    if written:
        copies = f" Then put a copy of {_listed(root, read)} there." if (read := _inputs(root, paths)) else ""
        return Refusal(cause, f"Build with {beside}.{copies}", found.place)
    includes = list(dict.fromkeys(f"--include {_shown(root, use)!r}" for use in doubtful))
    them = "them" if includes[1:] else "it"
    return Refusal(cause, f"Build with `{' '.join(includes)}` to take {them} along, or with {beside}.", found.place)


def _inputs(root: Root, paths: list[PathUse]) -> list[PathUse]:
    """The paths at which there are files now, and which nothing is seen to write."""
    written = {use.path for use in paths if use.mode is Mode.WRITE}
    reads = (use for use in paths if use.mode in (Mode.READ, Mode.LIST) and use.path not in written)
    return [use for use in reads if root.on_disk(use.path, hidden=True)]


def _listed(root: Root, uses: list[PathUse]) -> str:
    return first_few(list(dict.fromkeys(_shown(root, use) for use in uses)), 8)


def _shown(root: Root, use: PathUse) -> str:
    return shown(Path(os.path.normpath(root.folder / use.path))) if root.folder else use.path
