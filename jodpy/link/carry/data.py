"""Decides what each `__file__` in the user's code will mean, and which of the user's data travels."""

import ast
import json
import os
import posixpath
import re
from collections.abc import Iterable, Sequence
from enum import Enum
from functools import cached_property
from typing import NamedTuple

from jodpy.errors import Refusal, first_few
from jodpy.link.carry.code import Code, Site
from jodpy.link.carry.doubts import Doubt
from jodpy.link.carry.including import included_files
from jodpy.link.carry.metadata import own_metadata
from jodpy.link.carry.model import Carried
from jodpy.link.carry.operations import SEEKS_SETTINGS, WEB_FOLDERS, WEB_READERS, Mode
from jodpy.link.carry.packages import CarriedSet
from jodpy.link.carry.paths import PathUse
from jodpy.link.carry.roots import ANY_TEXT, File, Root, covers, matching
from jodpy.link.carry.traces import LOST, OF_THE_PROGRAM, Trace, traces_of
from jodpy.link.plan import Plan
from jodpy.program.graph import Statement, Use
from jodpy.program.reflection import Kind, Reflection
from jodpy.program.traversal import closure
from jodpy.store.modules import Module

_READING = (Mode.READ, Mode.LIST, Mode.REACH)
_LARGEST_MANIFEST = 1 << 20
_MOST_GLOBS = 3  # in one answer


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
    def __init__(self, plan: Plan, carried: CarriedSet, statements: Sequence[Statement], roots: set[object]) -> None:
        """`statements` are the linked ones, as the resolver of `carried` has them."""
        self.plan, self.carried, self.loader = plan, carried, carried.loader
        self.statements = list(dict.fromkeys([*statements, *carried.statements]))
        self.code = Code(carried.resolver, self.statements, roots | carried.offered)
        self._outputs: dict[Root, list[PathUse]] = {}  # the paths at which the job may write
        self._unreached: dict[str, str] = {}  # what stays behind, each with where a path to it may be lost
        self.file_uses: list[FileUse] = []
        self.files: dict[Root, dict[str, File]] = {}  # what travels for the sake of a `__file__` or an option
        self.listed_roots: set[Root] = set()  # code may list these, and must not find libraries there
        self.metadata: list[Carried] = []
        self.refusals: list[Refusal] = []
        self.notes: dict[str, None] = {}

    @cached_property
    def included(self) -> dict[Root, list[File]]:
        modules = [statement.unit.module for statement in self.statements if self.carried.is_own(statement.unit)]
        roots = dict.fromkeys(self.carried.roots.of(module) for module in modules if module)
        return included_files(self.plan, list(roots))

    def decide(self, reflections: Sequence[Reflection]) -> None:
        for root, files in self.included.items():
            self._add(root, files)
        self.metadata = own_metadata(self.plan, self.carried, [*self.carried.own_units(), *self.loader.loaded])
        self._serve_libraries()
        for found in reflections:
            if found.kind is Kind.FILE and found.use and self.carried.is_installed(unit := found.use.symbol.unit):
                self.carried.add(Doubt(f"{unit.name} uses `__file__`", found.place, [unit]), self.carried.resolver)
        traces = traces_of(self.code, self.carried, reflections)
        for trace in (trace for trace in traces if not self.carried.is_guessed(trace.found.statement.unit)):
            outputs = (use for use in trace.paths if use.mode not in _READING)
            self._outputs.setdefault(trace.root, []).extend(
                use for use in outputs if use.mode is Mode.WRITE or not trace.exists(use)
            )
        for trace in filter(self._needs_meaning, traces):
            meaning = self._meaning(trace)
            if meaning and trace.form and trace.unit.module and trace.found.what not in OF_THE_PROGRAM:
                form = self._form_beside(trace) if meaning is Meaning.SCRIPT else trace.form
                self.file_uses.append(FileUse(trace.found.statement, trace.span, trace.unit.module, meaning, form))
        if left := list(self._unreached):
            advice = f"`--include` what a path from {self._unreached[left[0]]} may lead to"
            self.notes[f"the code names {first_few(left)}, which does not travel; {advice}"] = None

    def _add(self, root: Root, files: Iterable[File]) -> None:
        self.files.setdefault(root, {}).update({file.place: file for file in files})

    # ---- libraries that look for files beside the carried module that calls them ----

    def _serve_libraries(self) -> None:
        for statement in self.carried.statements:
            module = statement.unit.module
            for use in self.carried.resolver.uses(statement):
                dotted = self.carried.resolver.outside_name(use) if use.is_called else ""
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
        call = next(iter(use.statement.syntax.path_to(use.ref.spans[0], use.ref.after)), None)
        given = {word.arg: self.code.texts(Site(use.statement, word.value)) for word in getattr(call, "keywords", ())}
        names = [name for keyword, default in WEB_FOLDERS[dotted] for name in given.get(keyword, [default])]
        for site in self.code.sites(ast.Call):
            match site.node:
                case ast.Call(func=ast.Attribute(attr=reader) | ast.Name(reader), args=[first, *_]) if (
                    reader in WEB_READERS
                ):
                    names += self.code.texts(site.at(first))
        root, home = self.carried.roots.of(module), posixpath.dirname(module.source.file)
        for name in (name for name in names if name and "*" not in name and not posixpath.isabs(name)):
            place = posixpath.normpath(posixpath.join(home, name))
            self._add(root, filter(None, [root.file(place), *root.files(place)]))

    # ---- what each expression means ----

    def _is_in_place(self, module: Module | None) -> bool:
        folder = self.carried.roots.of(module).folder if module and self.plan.in_place else None
        return bool(folder and module and (folder / module.source.file).is_file())

    def _needs_meaning(self, trace: Trace) -> bool:
        """Reflection other than `__file__` leads to carried packages, and may stay as it is if their data serves it."""
        if trace.found.kind is Kind.FILE:
            return not (self.plan.in_place and trace.found.what in OF_THE_PROGRAM)
        uses = [use for use in trace.paths if not trace.is_own_file(use)]
        if uses and trace.found.kind is Kind.FRAME:
            self.carried.with_data.update(self.carried.packages)
        inside = [use for use in uses if trace.package_around(use)]
        outside = [use for use in uses if use not in inside and trace.exists(use) and not self._may_stay(trace, use)]
        outside = [use for use in outside if use.mode not in LOST or not trace.root.is_installable]
        is_written = any(use.mode is Mode.WRITE for use in uses)
        for use in (use for use in inside if use.path.startswith(self.carried.unused_tests)):
            self._take(trace, use)  # which the package's data would be without
        is_guess = trace.found.kind is Kind.FRAME and self.plan.in_place  # which would stand for the wrong file
        return not is_guess and (is_written or bool(outside) or any(self._left_behind(trace, use) for use in inside))

    def _meaning(self, trace: Trace) -> Meaning | None:
        paths, is_entry = trace.paths, trace.unit.module is self.plan.main
        if self._is_in_place(trace.unit.module):
            return Meaning.IN_PLACE
        if not paths:
            is_named = any(use.mode is Mode.NAME for use in trace.uses)
            return Meaning.NAME if is_named else Meaning.SCRIPT if is_entry else None
        if trace.form and self._is_declared_beside(trace):
            self._note_files_to_copy(trace)
            return Meaning.SCRIPT
        inputs = [use for use in paths if use.mode is not Mode.WRITE and trace.exists(use)]
        if not self._may_tell_file(trace):
            inputs = [use for use in inputs if use.mode in _READING or not trace.is_own_file(use)]
        if trace.found.what in OF_THE_PROGRAM:
            doubtful = [use for use in inputs if not trace.is_own_file(use) and not self._may_stay(trace, use)]
        elif is_entry and not inputs and not _names_its_folder(trace):
            return Meaning.SCRIPT
        else:
            doubtful = self._doubtful(trace)
        if not doubtful:
            searched = (use.path for use in paths if use.mode in (Mode.LIST, *LOST))
            self.listed_roots.update(trace.root for path in searched if path == "." or "*" in path.partition("/")[0])
            return Meaning.UNPACKED
        if self.carried.is_guessed(unit := trace.found.statement.unit) and not self.plan.in_place:
            advice = f"`--carry {unit.name}` says why"
            self.notes[f"the job will stop at {trace.found.place} if it comes to run {unit.name}; {advice}"] = None
            return Meaning.UNKNOWN
        self.refusals += [] if self.plan.in_place else [self._question(trace, doubtful)]
        return Meaning.SCRIPT

    def _may_tell_file(self, trace: Trace) -> bool:
        """Whether code could tell the built file from the module's own, were that path lost."""
        if not any(map(trace.is_own_file, trace.paths)):
            return False
        keeps_name = any(use.mode is Mode.NAME and trace.is_own_file(use) for use in trace.uses)
        sites = (site for site in self.code.sites(ast.Attribute) if site.node not in self.code.evaluated)
        takes_name = any(getattr(site.node, "attr", "") in ("stem", "basename") for site in sites)
        return self.code.may_climb or (takes_name and not keeps_name)

    def _form_beside(self, trace: Trace) -> str:
        """Beside the built file, a module keeps the name of its own file if the code uses that, and not the file."""
        names = [use for use in trace.uses if use.mode is Mode.NAME and "*" not in use.path]
        is_read = any(trace.is_own_file(use) and use.mode not in LOST for use in trace.paths)
        keeps_name = trace.found.what == "__file__" and not is_read
        for use in (use for use in names if trace.holds_code(use.path) and not (keeps_name and trace.is_own_file(use))):
            self.notes[f"{use.place} will take a name from the path of the built file"] = None
        if keeps_name and any(map(trace.is_own_file, names)):
            name = json.dumps(posixpath.basename(trace.file)).replace("{", "{{").replace("}", "}}")
            return f'str(__import__("pathlib").Path({{}}).with_name({name}))'
        return trace.form

    def _is_declared_beside(self, trace: Trace) -> bool:
        statement, beside = trace.found.statement, self.plan.recipe.beside
        units = (trace.unit, statement.unit)
        is_named = any(unit.answers_to(given, or_below=True) for given in beside for unit in units)
        return is_named or statement.part.declared("beside") is not None

    def _note_files_to_copy(self, trace: Trace) -> None:
        """What a module reads beside the script does not travel for it, whatever `--include` says."""
        read, name = _inputs(trace), trace.unit.name
        if mixed := [path for path in read if path != "." and matching(self.included.get(trace.root, ()), path)]:
            cause = f"`--include` names {trace.listed(mixed)}, but {name} will look beside the built file"
            remedy = "Leave that `--include` out, and put the files beside the built file."
            self.refusals.append(Refusal(cause, remedy, trace.found.place))
        elif read:
            self.notes[f"{name} reads {trace.listed(read)}; put a copy beside the built file"] = None

    # ---- which files travel ----

    def _doubtful(self, trace: Trace) -> list[PathUse]:
        """The paths that may mean a place for settings or output. The files at the others travel."""
        included = [use for use in trace.paths if self._is_included(trace, use)]
        taken = [use for use in trace.paths if self._take(trace, use)]

        def is_settled(use: PathUse) -> bool:
            if self._is_written(trace, use):
                return False
            if use in included:
                self._note_files_left(trace, use)
                return True
            if use in taken:
                return not self._may_be_written(trace, use) and not self._left_behind(trace, use)
            if trace.exists(use):
                return self._may_stay(trace, use, is_answered=bool(included))
            # The sources find nothing there either, and the other paths show that this `__file__` means data.
            is_inside = bool(trace.package_around(use))
            if use.mode in _READING and not self._may_be_written(trace, use):
                return bool(included) or (is_inside and (bool(taken) or use.path.endswith(".py")))
            return is_inside and bool(included) and use.mode not in _READING

        return [use for use in trace.paths if not is_settled(use)]

    def _is_included(self, trace: Trace, use: PathUse) -> bool:
        path = posixpath.dirname(use.path) or "." if use.path == trace.file else use.path
        return bool(matching(self.included.get(trace.root, ()), path))

    def _is_written(self, trace: Trace, use: PathUse) -> bool:
        outputs = self._outputs.get(trace.root, ())
        return use.mode is Mode.WRITE or any(other.mode is Mode.WRITE and other.path == use.path for other in outputs)

    def _may_be_written(self, trace: Trace, use: PathUse) -> bool:
        outputs = [other.path for other in self._outputs.get(trace.root, ()) if other not in trace.uses]
        is_listed = use.mode is Mode.LIST or "*" in use.path
        return any(covers(path, use.path) or (is_listed and covers(use.path, path)) for path in outputs)

    def _may_stay(self, trace: Trace, use: PathUse, is_answered: bool = False) -> bool:
        """Whether what a lost path only might reach can stay behind, as it does when the project is installed."""
        if may_stay := use.mode is Mode.REACH and (is_answered or trace.root.is_installable):
            self._unreached.setdefault(trace.shown(use.path), use.place)
        return may_stay

    def _left_behind(self, trace: Trace, use: PathUse) -> list[str]:
        """What the path may lead to inside its package, and does not travel."""
        package = trace.package_around(use)
        path = package if use.mode in LOST and self.code.may_climb else use.path
        left = matching(trace.root.left_behind(package), path) if package else []
        left = [file for file in left if not file.is_code or use.path.endswith(".py")]
        travelling = [file.place for file in self.included.get(trace.root, ())]
        return [file.place for file in left if not any(covers(file.place, place) for place in travelling)]

    def _note_files_left(self, trace: Trace, use: PathUse) -> None:
        """`--include` has answered for this path, though perhaps with only some of the files that it lists."""
        left = self._left_behind(trace, use)
        if use.mode is not Mode.REACH and not trace.holds_code(use.path):
            folder = use.path.partition("*")[0].rpartition("/")[0] if "*" in use.path else use.path
            hidden = [] if trace.holds_code(folder) else matching(trace.root.left_behind(folder), use.path)
            left += (file.place for file in (*trace.root.below(use.path), *hidden) if trace.root.file(file.place))
        if left := [place for place in left if place not in self.files[trace.root]]:
            self.notes[f"{use.place} may also read {trace.listed(left)}, which `--include` does not name"] = None

    def _take(self, trace: Trace, use: PathUse) -> bool:
        """Take along the stored files at a path. If it is lost in a package, all that package's data travels."""
        root, package, is_lost = trace.root, trace.package_around(use), use.mode in LOST
        if use.mode not in (*_READING, *LOST):
            return False
        found = matching(root.files(package) if package else self._loose_files(trace, use), use.path)
        if use.mode is Mode.READ and use.path.endswith(f"/{ANY_TEXT}") and trace.holds_code(use.path):
            sees_code = any(name.endswith(".py") for name in self.code.file_names)
            found = [file for file in found if sees_code or not file.is_code]
        is_folder = not any(file.place == use.path.rstrip("*") for file in found)
        if not found or (is_lost and is_folder and trace.holds_code(use.path) and all(file.is_code for file in found)):
            return False  # with no data to find there, it is a place for output or the start of a search upwards
        if code := [file for file in found if file.is_code]:
            self._carry_code(trace, use, code if use.path.endswith(".py") else [])
        tests = () if f"{use.path}/".startswith(self.carried.unused_tests) else self.carried.unused_tests
        data = [file for file in root.files(package) if not file.is_code] if package else []
        data = [file for file in data if not file.place.startswith(tests)]
        found = [file for file in found if use.mode is Mode.LIST or not file.place.startswith(tests)]
        self._add(root, [*found, *(data if is_lost else _named_by(found, data))])
        return True

    def _carry_code(self, trace: Trace, use: PathUse, named: Sequence[File]) -> None:
        """Carry the modules whose files a path names, or else the package that it looks into."""
        units = self.carried.units_of(named)
        reason, source = f"{trace.unit.name} looks at its source files", trace.found.statement.unit
        self.carried.add(Doubt(reason, use.place, units or [trace.unit], source, bool(units)), self.carried.resolver)

    def _loose_files(self, trace: Trace, use: PathUse) -> list[File]:
        """Outside a package, what is known to belong to the job: another stored module, and the group's texts."""
        root, module = trace.root, trace.root.file(use.path)
        if module and module.stored and module.is_code and (use.path != trace.file or use.mode is Mode.READ):
            return [module]
        links = (found.dictionary.file_link("text", found.name) for found in self.plan.texts)
        texts = [root.at(link.path) for link in links if link and root.folder and link.path.is_file()]
        return [file for file in texts if use.mode not in LOST or file.place == use.path]

    # ---- the question ----

    def _question(self, trace: Trace, doubtful: Sequence[PathUse]) -> Refusal:
        """One `__file__` means one folder, so a path that is written decides for all."""
        outputs = [use for use in doubtful if self._is_written(trace, use)]
        use = min(outputs or doubtful, key=lambda use: (use.mode is not Mode.WRITE, not trace.exists(use)))
        where = "" if use.place == trace.found.place else f" at {use.place}"
        what = "the folder of the code" if use.path == "." else trace.shown(use.path)
        cause = f"{what} {use.mode.value}{where} through `{trace.found.what}`, and the script will be somewhere else"
        if not outputs and (left := self._left_behind(trace, use)) and left != [use.path]:
            cause += f", without the hidden, git-ignored or empty {trace.listed(left)}"
        beside = f"`--beside {trace.unit.name}` to start that module's paths beside the built file"
        globs = _globs(trace, doubtful) or _globs(trace, trace.paths)
        if use.mode in _READING and not trace.holds_code(use.path):  # a folder's glob does not match hidden files
            left = [place for place in self._left_behind(trace, use) if "/." in place and trace.root.file(place)]
            globs = list(dict.fromkeys([*globs, *map(trace.shown, left)]))
        options = " ".join(f"--include {glob!r}" for glob in globs)
        if not trace.form:  # only the library knows this folder
            remedy = f"Build with `{options or '--include GLOB'}`."
            remedy = "Make that path from `__file__`, and build with `--beside`." if outputs else remedy
        elif outputs or trace.found.what in OF_THE_PROGRAM:
            copies = f" Then put a copy of {trace.listed(_inputs(trace))} there." if _inputs(trace) else ""
            remedy = f"Build with {beside}.{copies}"
        elif globs:
            remedy = f"Build with `{options}` to take {'them' if globs[1:] else 'it'} along, or with {beside}."
        elif any(map(trace.exists, doubtful)):
            remedy = f"Build with `--include GLOB` to take along the files that it needs, or with {beside}."
        else:
            remedy = f"Nothing is there for `--include` to take along. Build with {beside}."
        if not outputs and use.mode is Mode.REACH:
            remedy += " If the job does not need that, `--include` only what it does need."
        return Refusal(cause, remedy, trace.found.place)


def _named_by(read: Sequence[File], others: Sequence[File]) -> list[File]:
    """The data that some files name, as a manifest or YAML's `!include` does, and what that names in turn."""
    by_name: dict[bytes, list[File]] = {}
    for file in set(others).difference(read):
        by_name.setdefault(os.fsencode(posixpath.basename(file.place)), []).append(file)

    def named(file: File) -> list[File]:
        words = set(re.findall(rb"[\w.\x80-\xff-]+", file.read()[:_LARGEST_MANIFEST])) if by_name else set()
        return [other for word in words & by_name.keys() if b"." in word for other in by_name[word]]

    return sorted(closure((file for file in read if not file.is_code), named), key=lambda file: file.place)


def _names_its_folder(trace: Trace) -> bool:
    """Whether the code takes a name from a folder that holds it, which the built file's folder would not give."""
    names = (use for use in trace.uses if use.mode is Mode.NAME and "*" not in use.path)
    return any(trace.holds_code(use.path) and not trace.is_own_file(use) for use in names)


def _inputs(trace: Trace) -> list[str]:
    """The paths that are read, and at which there are files now."""
    return [use.path for use in trace.uses if use.mode in (Mode.READ, Mode.LIST) and trace.exists(use)]


def _globs(trace: Trace, uses: Iterable[PathUse]) -> list[str]:
    """A few that name the files at these paths, though not the code itself."""

    def any_of_its_kind(path: str) -> str:
        stem, ending = posixpath.splitext(path)
        return posixpath.join(posixpath.dirname(stem), f"*{ending}") if ending else path

    def top_folder(path: str) -> str:
        folder = posixpath.dirname(path)
        return top_folder(folder) if folder and not trace.holds_code(folder) else path

    def at_any_depth(path: str) -> str:
        folder, name = posixpath.split(trace.shown(path))
        shallow = trace.root.on_disk(path)
        is_deep = ANY_TEXT in path[:-1] and any(file.place not in shallow for file in trace.root.below(path))
        return posixpath.join(folder, ANY_TEXT if is_deep else "", name)

    paths = {use.path for use in uses if trace.root.exists(use.path) and not trace.holds_code(use.path)}
    paths = {path for path in paths if not any(path.startswith(f"{other}/") for other in paths)}
    for shorter in (any_of_its_kind, top_folder):
        paths = set(map(shorter, paths)) if len(paths) > _MOST_GLOBS else paths
    return list(dict.fromkeys(map(at_any_depth, sorted(paths))))
