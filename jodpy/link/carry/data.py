"""Decides what each `__file__` in the user's code will mean, and which of the user's data travels."""

import ast
import posixpath
from collections.abc import Iterator, Sequence
from enum import Enum
from functools import cached_property
from typing import NamedTuple

from jodpy.errors import Refusal, first_few
from jodpy.link.carry.cargo import Cargo
from jodpy.link.carry.code import Code, reads_of
from jodpy.link.carry.doubts import Doubt, can_carry
from jodpy.link.carry.including import included_files
from jodpy.link.carry.metadata import own_metadata
from jodpy.link.carry.model import Carried
from jodpy.link.carry.operations import SEEKS_SETTINGS, WEB_FOLDERS, WEB_READERS
from jodpy.link.carry.paths import Mode, PathTracer, PathUse
from jodpy.link.carry.roots import File, Root
from jodpy.link.carry.trail import OF_THE_PROGRAM, Trail, matching
from jodpy.link.plan import Plan
from jodpy.program.graph import Statement, Symbol, Unit, Use
from jodpy.program.patterns import WILDCARD, Pattern
from jodpy.program.reflection import Kind, Reflection, reflections_in
from jodpy.program.syntax import text_of
from jodpy.store.modules import Module

_GIVES_A_FILE = ("inspect.getfile", "inspect.getsourcefile", "inspect.getabsfile", "__file__", "co_filename")
_GIVES_A_FOLDER = {
    "__path__": '[__import__("os").path.dirname({})]',
    "importlib.resources.files": '__import__("pathlib").Path({}).parent',
}


class Meaning(Enum):
    NAME = "only its name matters"
    SCRIPT = "the built file"
    UNPACKED = "the module's place among the carried files"
    IN_PLACE = "the module's own file, for code that runs here and now"
    UNKNOWN = "an error, in a module that may never be imported"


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
        self.code = Code(cargo.resolver, self.statements)
        self.tracer = PathTracer(self.code, self._is_offered, cargo.is_guessed)
        self._roots = roots
        self._written: dict[Root, set[str]] = {}
        self.file_uses: list[FileUse] = []
        self.files: dict[Root, dict[str, File]] = {}  # what travels for the sake of a `__file__` or an option
        self.metadata: list[Carried] = []
        self.refusals: list[Refusal] = []
        self.notes: dict[str, None] = {}

    @cached_property
    def included(self) -> dict[Root, list[File]]:
        modules = [statement.unit.module for statement in self.statements if self.cargo.is_own(statement.unit)]
        roots = dict.fromkeys(self.cargo.roots.of(module) for module in modules if module)
        return included_files(self.plan.recipe.include, list(roots))

    def decide(self, reflections: Sequence[Reflection]) -> None:
        for root, files in self.included.items():
            self.files[root] = {file.place: file for file in files}
        self.metadata = own_metadata(self.plan, self.cargo, [*self.cargo.own_units(), *self.loader.loaded])
        self._serve_libraries()
        trails = [trail for found in reflections for trail in self._trails(found)]
        for trail in trails:
            if not self.cargo.is_guessed(trail.found.statement.unit):
                self._written.setdefault(trail.root, set()).update(trail.written)
        for trail in trails:
            if (meaning := self._meaning(trail)) and trail.unit.module and trail.found.what not in OF_THE_PROGRAM:
                self.file_uses.append(
                    FileUse(trail.found.statement, trail.span, trail.unit.module, meaning, trail.form)
                )

    def _serve_libraries(self) -> None:
        """Some look for files beside the carried module that calls them."""
        for statement in self.cargo.statements:
            module = statement.unit.module
            for use in self.cargo.resolver.uses(statement):
                dotted = self.cargo.resolver.outside_name(use) if use.is_called else ""
                if module and dotted in SEEKS_SETTINGS:
                    self._redirect(use, dotted, module)
                elif module and dotted in WEB_FOLDERS:
                    self._take_web_folders(use, dotted, module)

    def _redirect(self, use: Use, dotted: str, module: Module) -> None:
        """Settings are beside the script, and not among the unpacked files."""
        top, _, name = dotted.partition(".")
        call = f"lambda *args, **options: __import__('{top}').{name}(*args, **options)"
        meaning = Meaning.IN_PLACE if self._is_in_place(module) else Meaning.SCRIPT
        span, form = (use.span[0], use.ref.spans[-1]), f'eval(compile("{call}", {{}}, "eval"))'
        self.file_uses.append(FileUse(use.statement, span, module, meaning, form))

    def _take_web_folders(self, use: Use, dotted: str, module: Module) -> None:
        calls = use.statement.syntax.path_to(use.ref.spans[0], use.ref.after)[:1]
        given = {
            word.arg: text_of(word.value) for call in calls if isinstance(call, ast.Call) for word in call.keywords
        }
        root, home = self.cargo.roots.of(module), posixpath.dirname(module.source.file)
        for folder in filter(None, (given.get(keyword, default) for keyword, default in WEB_FOLDERS[dotted])):
            files = root.files(posixpath.normpath(posixpath.join(home, folder))) if not posixpath.isabs(folder) else []
            self.files.setdefault(root, {}).update({file.place: file for file in files if not file.is_code})
        names = [name for method in WEB_READERS for name in self.code.first_arguments(method)]
        files = list(filter(None, (root.file(posixpath.normpath(posixpath.join(home, name))) for name in names)))
        self.files.setdefault(root, {}).update({file.place: file for file in files if not posixpath.isabs(file.place)})

    def _is_in_place(self, module: Module | None) -> bool:
        folder = self.cargo.roots.of(module).folder if module and self.plan.in_place else None
        return bool(folder and module and (folder / module.source.file).is_file())

    def _is_offered(self, symbol: Symbol) -> bool:
        """Whether it is a root, or reflection or a framework may find it in a carried module."""
        if symbol in self._roots or self.loader.package_of(symbol.unit) in self.cargo.offered:
            return True
        return any(found.may_reach(symbol.unit, symbol.name) for found in self._reflections)

    @cached_property
    def _reflections(self) -> list[Reflection]:
        return [found for statement in self.statements for found in reflections_in(self.cargo.resolver, statement)]

    # ---- the paths that the code makes ----

    def _trails(self, found: Reflection) -> Iterator[Trail]:
        use, entry = found.use, self.loader.entry
        if found.what in OF_THE_PROGRAM:
            if entry and self.cargo.is_own(entry) and not self.plan.in_place:
                yield self._trail(found, entry, _expression_of(found), is_folder=found.what == "sys.path[0]")
        elif found.kind is Kind.FILE and use and not use.symbol.is_defined:
            unit, name = use.symbol.unit, ".".join(use.ref.chain[: use.links])
            if self.cargo.is_installed(unit):
                self.cargo.add(Doubt(f"{unit.name} uses `__file__`", found.place, [unit]), self.cargo.resolver)
            elif unit.module and can_carry(unit):
                yield self._trail(found, unit, reads_of(found.statement.syntax.root, name))
        elif found.what in _GIVES_A_FOLDER and found.units:
            yield from self._package_folder(found, found.units[-1])
        elif found.kind in (Kind.LOCATION, Kind.FRAME) and not self.plan.in_place:
            for node in _file_expressions(found):
                yield from self._some_file(found, node)

    def _trail(self, found: Reflection, unit: Unit, starts: Sequence[ast.AST], is_folder: bool = False) -> Trail:
        assert unit.module
        file = unit.module.source.file
        uses = self.tracer.trace(found.statement, starts, posixpath.dirname(file) or "." if is_folder else file)
        span = found.span if found.kind is Kind.FILE else found.statement.syntax.span(starts[0])
        trail = Trail(found, span, unit, self.cargo.roots.of(unit.module), uses)
        return trail._replace(uses=[*uses, *filter(trail.exists, self._climbs(uses)), *self._named_files(trail)])

    def _named_files(self, trail: Trail) -> Iterator[PathUse]:
        """Code that makes the path of a stored data file may read it, even where the trace has lost that path."""
        used = {use.path for use in trail.paths}
        for path in self.tracer.paths_met():
            file = None if path in used or WILDCARD in path else trail.root.file(path)
            if file and file.stored and not file.is_code:
                yield PathUse(path, Mode.READ, trail.found.place)

    def _climbs(self, uses: Sequence[PathUse]) -> Iterator[PathUse]:
        """Where a path is not known to its end, any string that starts with `../` may be the rest."""
        for use in uses:
            if use.mode is Mode.ESCAPE or use.path.rpartition("/")[2] == WILDCARD:
                for text in sorted(text for text in self.code.climbing_paths if text.strip("./")):
                    path = posixpath.normpath(posixpath.join(use.path.rstrip(WILDCARD), text))
                    yield use._replace(path=path, mode=Mode.READ)

    def _package_folder(self, found: Reflection, unit: Unit) -> Iterator[Trail]:
        """A package's `__path__` or resources. All its data travels, so only a write needs an answer."""
        if unit.module and self.cargo.is_own(unit) and (starts := _expression_of(found)):
            trail = self._trail(found, unit, starts, is_folder=True)
            if written := [use for use in trail.uses if use.mode is Mode.WRITE]:
                yield trail._replace(uses=written, form=_GIVES_A_FOLDER[found.what])

    def _some_file(self, found: Reflection, node: ast.AST) -> Iterator[Trail]:
        """The file of a frame, a function or a module object, which may be that of any carried module.

        Each package's data travels. That leaves writes, and the files that lie outside the packages.
        """
        named = (unit for unit in self.cargo.own_units() if not self.cargo.is_guessed(unit))
        lone = (unit for unit in named if unit.module and "/" not in unit.module.source.file)
        for unit in dict.fromkeys([found.statement.unit, *lone]):
            trail = self._trail(found, unit, [node])
            if not (others := [use for use in trail.paths if use.path.rstrip(":*") != trail.file]):
                return
            self.cargo.with_data.update(self.cargo.packages)
            outside = [use for use in others if not trail.package_around(use) and trail.exists(use)]
            if uses := [use for use in others if use.mode is Mode.WRITE] or outside:
                yield trail._replace(uses=uses)
                return

    # ---- what they mean ----

    def _meaning(self, trail: Trail) -> Meaning | None:
        paths, is_entry = trail.paths, trail.unit.module is self.plan.main
        if self._is_in_place(trail.unit.module):
            return Meaning.IN_PLACE
        if not paths:
            return Meaning.NAME if trail.uses else Meaning.SCRIPT if is_entry else None
        if self._is_declared_beside(trail):
            self._note_files_left(trail)
            return Meaning.SCRIPT
        if is_entry and all(use.path == trail.file or use.mode is Mode.WRITE or not trail.exists(use) for use in paths):
            return Meaning.SCRIPT
        if not (doubtful := trail.inputs() if trail.found.what in OF_THE_PROGRAM else self._doubtful(trail)):
            return Meaning.UNPACKED
        if self.plan.in_place:
            return Meaning.SCRIPT
        question = trail.question(doubtful, self._written.get(trail.root, ()))
        if self.cargo.is_guessed(trail.found.statement.unit):
            name = trail.found.statement.unit.name
            self.notes[
                f"the job will stop at {trail.found.place} if it comes to run {name}; `--carry {name}` says why"
            ] = None
            return Meaning.UNKNOWN
        self.refusals.append(question)
        return Meaning.SCRIPT

    def _is_declared_beside(self, trail: Trail) -> bool:
        statement, beside = trail.found.statement, self.plan.recipe.beside
        is_named = any(
            unit.answers_to(given, or_below=True) for given in beside for unit in (trail.unit, statement.unit)
        )
        return is_named or statement.part.declared("beside") is not None

    def _note_files_left(self, trail: Trail) -> None:
        """What a module reads beside the script does not travel for it, whatever `--include` says."""
        read, name = trail.inputs(), trail.unit.name
        if mixed := [use for use in read if self._is_included(trail, use) and use.path != "."]:
            cause = f"`--include` names {trail.listed(mixed)}, but {name} will look beside the built file"
            remedy = "Leave that `--include` out, and put the files beside the built file."
            self.refusals.append(Refusal(cause, remedy, trail.found.place))
        elif read:
            self.notes[f"{name} reads {trail.listed(read)}; put a copy beside the built file"] = None

    def _is_included(self, trail: Trail, use: PathUse) -> bool:
        path = posixpath.dirname(use.path) or "." if use.path == trail.file else use.path
        return bool(matching(self.included.get(trail.root, ()), path))

    def _doubtful(self, trail: Trail) -> list[PathUse]:
        """The paths that may mean a place for settings or output. The files at the others travel."""
        written = self._written.get(trail.root, set()) | trail.written
        included = [use for use in trail.paths if self._is_included(trail, use)]
        taken = [use for use in trail.paths if self._take(trail, use)]

        def is_settled(use: PathUse) -> bool:
            if use.path in written:
                return False
            if use in included or (use in taken and not Pattern(tuple(written)).matches(use.path)):
                return True
            if trail.exists(use):
                return False
            # The sources find nothing there either, and the other paths show that this `__file__` means data.
            is_inside = bool(trail.package_around(use))
            if use.mode in (Mode.READ, Mode.LIST):
                return bool(included or taken) or (is_inside and use.path.endswith(".py"))
            return is_inside and bool(included or (taken and use.mode is Mode.ESCAPE and not use.is_sure))

        return [use for use in trail.paths if not is_settled(use)]

    def _take(self, trail: Trail, use: PathUse) -> bool:
        """Take along the stored files at a path, if that is all that it can stand for."""
        root, package, path = trail.root, trail.package_around(use), use.path
        if use.mode in (Mode.WRITE, Mode.EITHER):
            return False
        if package and use.mode is Mode.ESCAPE and (file := root.file(path)):
            # What is given a file may look beside it, and a shell script may look anywhere.
            path = package if file.read().startswith(b"#!") else posixpath.dirname(path)
        found = matching(root.files(package) if package else self._loose_files(trail, use), path)
        ignored, hidden = root.left_behind(package, path) if package else ([], [])
        sees_code = use.mode is not Mode.READ or WILDCARD not in path or not trail.holds_code(path)
        if ignored or not (found := [file for file in found if sees_code or not file.is_code]):
            return False
        is_own_folder = use.path != trail.file and trail.holds_code(use.path)
        if use.mode is Mode.ESCAPE and is_own_folder and all(file.is_code for file in found):
            return False  # with no data to find there, it is a place for output or the start of a search upwards
        if hidden := [place for place in hidden if place not in self.files.get(root, ())]:
            self.notes[f"{first_few(hidden)} is hidden, so it does not travel; `--include` takes it along"] = None
        if code := [file for file in found if file.is_code]:
            self._carry_code(trail, use, matching(code, use.path) if use.path.endswith(".py") else [])
        tests = self.cargo.unused_tests
        data = (
            file for file in found if not file.is_code and (path.startswith(tests) or not file.place.startswith(tests))
        )
        self.files.setdefault(root, {}).update({file.place: file for file in data})
        return True

    def _carry_code(self, trail: Trail, use: PathUse, named: Sequence[File]) -> None:
        """Carry the modules whose files a path names, or else the package that it looks into."""
        names = [file.stored.name for file in named if file.stored and file.stored.kind == "module"]
        units = [self.loader.unit(module) for module in map(self.loader.finder.own.module, names) if module]
        reason, source = f"{trail.unit.name} looks at its source files", trail.found.statement.unit
        self.cargo.add(Doubt(reason, use.place, units or [trail.unit], source, bool(units)), self.cargo.resolver)

    def _loose_files(self, trail: Trail, use: PathUse) -> list[File]:
        """Outside a package, what is known to belong to the job: another stored module, and the group's texts."""
        root, module = trail.root, trail.root.file(use.path)
        if module and module.stored and module.is_code and (use.path != trail.file or use.mode is Mode.READ):
            return [module]
        links = (found.dictionary.file_link("text", found.name) for found in self.plan.texts)
        texts = [root.at(link.path) for link in links if link and root.folder and link.path.is_file()]
        return [file for file in texts if use.mode is not Mode.ESCAPE or file.place == use.path]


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
