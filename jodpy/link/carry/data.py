"""Decides what each `__file__` in the user's code will mean, and which of the user's data travels.

It means the built file if nothing that the code may read would be missing there. It means the module's place among
the unpacked files if all that the code may read travels, and nothing may be written. Otherwise the build asks.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from enum import Enum
from typing import NamedTuple

from jodpy.errors import Refusal, first_few
from jodpy.link.bailouts import Bailout
from jodpy.link.carry import beside
from jodpy.link.carry.asking import Question, refusals_for
from jodpy.link.carry.code import Code
from jodpy.link.carry.including import included_files
from jodpy.link.carry.metadata import own_metadata
from jodpy.link.carry.model import Carried
from jodpy.link.carry.operations import OPEN_ENDED, READING, SEEKS_SETTINGS, Mode
from jodpy.link.carry.packages import CarriedSet
from jodpy.link.carry.paths import PathUse
from jodpy.link.carry.roots import File, SourceRoot, may_overlap, paperwork_around
from jodpy.link.carry.starts import traces_of
from jodpy.link.carry.traces import OF_THE_PROGRAM, Trace
from jodpy.link.plan import Plan
from jodpy.program.graph import Statement
from jodpy.program.reflection import Kind, Reflection
from jodpy.store.modules import Module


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
    def __init__(self, plan: Plan, carried: CarriedSet, statements: Sequence[Statement], roots: set[object]) -> None:
        """`statements` are the linked ones, as the resolver of `carried` has them."""
        self.plan, self.carried = plan, carried
        self.code = Code(carried.resolver, list(dict.fromkeys([*statements, *carried.statements])), roots)
        self.file_uses: list[FileUse] = []
        self.files: dict[SourceRoot, dict[str, File]] = defaultdict(dict)  # what travels for a `__file__` or an option
        self.sources_read: dict[tuple[SourceRoot, str], str] = {}  # the modules whose text is read, and where
        self.sources_in_reach: dict[tuple[SourceRoot, str], str] = {}  # those that a computed name may lead to
        self.climbs: dict[SourceRoot, int] = {}  # if code may list or leave a root: how many folders above it matter
        self.folders_beside: dict[str, None] = {}  # the job writes into these, which exist beside its sources
        self.metadata: list[Carried] = []
        self.refusals: list[Refusal] = []
        self.notes: dict[str, None] = {}
        self._included: dict[SourceRoot, set[str]] = defaultdict(set)  # the places of the files that `--include` names
        self._outputs: list[tuple[SourceRoot, PathUse]] = []  # the paths beside the built file that the job may write
        self._unlikely: dict[str, str] = {}  # what stays behind unasked, each with a place that could read it

    def decide(self, reflections: Sequence[Reflection]) -> None:
        self.metadata = own_metadata(self.plan, self.carried, [*self.carried.own_units(), *self.carried.loader.loaded])
        self._redirect_settings()
        for found in reflections:
            if found.kind is Kind.FILE and found.use and self.carried.is_installed(unit := found.use.symbol.unit):
                self.carried.add(Bailout(f"{unit.name} uses `__file__`", found.place, [unit]))
        traces = traces_of(self.code, self.carried, reflections)
        self._include(traces)
        unpacked = [trace for trace in traces if trace.found.kind is not Kind.FILE or not self._stays_out(trace)]
        for trace in (trace for trace in unpacked if all(use.mode is not Mode.WRITE for use in trace.uses)):
            for use in trace.uses:
                self._take(trace, use)
        questions = [question for trace in unpacked if (question := self._unpack(trace))]
        if not self.plan.in_place:
            self.refusals += refusals_for(questions, self.carried)
        self._note_unlikely()

    def _include(self, traces: Sequence[Trace]) -> None:
        """A file goes with each import root whose code may read it, or else with the nearest."""
        if not self.plan.recipe.include:
            return
        modules = (found.unit.module for found in self.code.statements if self.carried.is_own(found.unit))
        roots = dict.fromkeys(self.carried.roots.of(module) for module in modules if module)
        read = {(trace.root, file.place) for trace in traces for use in trace.uses for file in trace.may_read(use)}
        for views in included_files(self.plan, list(roots)):
            for root in [root for root, file in views.items() if (root, file.place) in read] or list(views)[:1]:
                self._add(root, [views[root]])
            for root, file in views.items():
                self._included[root].add(file.place)

    def _add(self, root: SourceRoot, files: Iterable[File]) -> None:
        self.files[root].update({file.place: file for file in files})

    def _mean(self, trace: Trace, meaning: Meaning, form: str = "") -> None:
        if trace.form and trace.unit.module and not (trace.found.what in OF_THE_PROGRAM and trace.form == "{}"):
            use = FileUse(trace.found.statement, trace.span, trace.unit.module, meaning, form or trace.form)
            self.file_uses.append(use)

    def _redirect_settings(self) -> None:
        """A library that looks for settings beside its caller must find those beside the script."""
        for statement in self.carried.statements:
            for use in self.carried.resolver.uses(statement):
                dotted = self.carried.resolver.outside_name(use) if use.is_called else ""
                if (module := statement.unit.module) and dotted in SEEKS_SETTINGS:
                    top, _, name = dotted.partition(".")
                    call = f"lambda *args, **options: __import__('{top}').{name}(*args, **options)"
                    meaning = Meaning.IN_PLACE if self._is_in_place(module) else Meaning.SCRIPT
                    span, form = (use.span[0], use.ref.spans[-1]), f'eval(compile("{call}", {{}}, "eval"))'
                    self.file_uses.append(FileUse(statement, span, module, meaning, form))

    def _is_in_place(self, module: Module | None) -> bool:
        folder = self.carried.roots.of(module).folder if module and self.plan.in_place else None
        return bool(folder and module and (folder / module.source.file).is_file())

    # ---- paths that do not lead among the unpacked files ----

    def _stays_out(self, trace: Trace) -> bool:
        """Give it any other meaning that it can have."""
        is_entry = trace.unit.module is self.plan.main and trace.found.kind is Kind.FILE
        if trace.can_move and self._is_in_place(trace.unit.module):
            self._mean(trace, Meaning.IN_PLACE)
        elif all(use.mode is Mode.NAME and use.path.strip("./") for use in trace.uses):
            if trace.uses or is_entry:
                self._mean(trace, Meaning.NAME if trace.uses else Meaning.SCRIPT)
        elif trace.form and self._is_declared_beside(trace):
            self._note_files_to_copy(trace)
            self._start_beside(trace)
        elif is_entry and all(beside.fits(trace, use) for use in trace.uses):
            for use in (use for use in trace.uses if use.mode is Mode.CLIMB):
                self._likely(trace, use, trace.may_read(use))
            self._start_beside(trace)
        else:
            return False
        return True

    def _is_declared_beside(self, trace: Trace) -> bool:
        statement, names = trace.found.statement, self.plan.recipe.beside
        units = (trace.unit, statement.unit)
        is_named = any(unit.answers_to(given, or_below=True) for given in names for unit in units)
        return is_named or statement.part.declared("beside") is not None

    def _start_beside(self, trace: Trace) -> None:
        self._mean(trace, Meaning.SCRIPT, beside.form(trace))
        self._outputs += ((trace.root, use) for use in trace.uses if use.mode in (Mode.WRITE, Mode.EITHER, Mode.ESCAPE))
        if not self.plan.in_place:
            self.folders_beside |= dict.fromkeys(beside.folders_to_make(trace))
        if trace.found.what == "sys.path[0]" and trace.form != "{}":  # there the unpacked files come first
            unit = trace.found.statement.unit
            self.carried.add(Bailout(f"{unit.name} uses `sys.path[0]`", trace.found.place, [unit]))

    def _note_files_to_copy(self, trace: Trace) -> None:
        """What a module reads beside the script does not travel for it, whatever `--include` says."""
        read, name = trace.inputs, trace.unit.name
        if mixed := [path for path in read if not trace.holds_code(path) and self._is_included(trace, path)]:
            cause = f"`--include` names {trace.listed(mixed)}, but {name} will look beside the built file"
            remedy = "Leave that `--include` out, and put the files beside the built file."
            self.refusals.append(Refusal(cause, remedy, trace.found.place))
        self.notes |= dict.fromkeys(beside.notes(trace))

    # ---- which files travel ----

    def without_credentials(self, root: SourceRoot, files: Sequence[File]) -> list[File]:
        """Data that no code is seen to read must not stop the build."""
        from jodpy.source.secrets import secrets_in_file

        unread = [file for file in files if file.place not in self.files[root]]
        if left := [file.place for file in unread if secrets_in_file(file.place, file.read())]:
            self.notes[f"{first_few(left)} may hold a credential, so it travels only with `--include`"] = None
        return [file for file in files if file.place not in left]

    def _take(self, trace: Trace, use: PathUse) -> None:
        root = trace.root
        self._add(root, trace.folders_for(use))
        if use.mode in READING or (use.mode in OPEN_ENDED and not trace.is_around_code(use.path)):
            self._take_at(trace, use)
        if use.mode in OPEN_ENDED and trace.package:
            reached, own = {file.place for file in trace.may_read(use)}, root.contents(trace.package)
            code = [file for file in own if file.is_code and (use.mode is Mode.ESCAPE or file.place in reached)]
            data = [file for file in root.data(trace.package) if file.place in reached or file.is_folder]
            self._add(root, [*code, *self.without_credentials(root, data)])
            if code:
                self._carry_code(trace, use, [])

    def _take_at(self, trace: Trace, use: PathUse) -> None:
        root = trace.root
        own = [*(root.contents(trace.package) if trace.package else ()), *self._loose_files(trace, use)]
        places = {file.place for file in own} | self.files[root].keys()
        found = [file for file in root.found_at(use.path) if file.place in places]
        self._add(root, map(_with_outputs, found))
        if code := [file for file in found if file.is_code]:
            readers = self.sources_in_reach if trace.is_around_code(use.path) and "*" in use.path else self.sources_read
            readers |= {(root, file.place): use.place for file in code if use.mode is Mode.READ}
            is_named = use.path.endswith(".py")
            self._carry_code(trace, use, [file for file in code if is_named or not trace.package_around(file.place)])

    def _carry_code(self, trace: Trace, use: PathUse, named: Sequence[File]) -> None:
        """Carry the modules whose files a path names, or else the package that it looks into."""
        units, source = self.carried.units_of(named), trace.found.statement.unit
        self.carried.is_shared |= use.mode is Mode.ESCAPE
        reason = f"a path in {trace.unit.name} may lead to its source files"
        self.carried.add(Bailout(reason, use.place, units or [trace.unit], source, bool(units)))

    def _loose_files(self, trace: Trace, use: PathUse) -> list[File]:
        """Outside the package, what is known to belong to the job: a stored module, templates and the group's texts."""
        root, module = trace.root, trace.root.file(use.path)
        if use.mode is Mode.SERVE:
            return root.contents(use.path)
        if module and module.stored and module.is_code:
            return [module]
        links = (found.dictionary.file_link("text", found.name) for found in self.plan.texts)
        return [root.at(link.path) for link in links if link and root.folder and link.path.is_file()]

    # ---- whether that is enough ----

    def _unpack(self, trace: Trace) -> Question | None:
        """Let it mean the unpacked file, unless that leaves a doubt."""
        missing = {use: self._missing(trace, use) for use in trace.uses}
        doubtful = {use: files for use, files in missing.items() if not self._is_settled(trace, use, files)}
        written = [use for use in doubtful if self._is_written(trace, use)]
        is_file, paths = trace.found.kind is Kind.FILE, [*(use.path for use in trace.uses), *self.files[trace.root]]
        if doubtful and not is_file and self._stays_out(trace):  # other reflection is replaced only if it must be
            return None
        if is_file and written:  # which runs only if it is run in place, and its sources are gone
            self._mean(trace, Meaning.SCRIPT)
        elif is_file or (trace.can_move and any(path.startswith("..") for path in paths)):
            self._mean(trace, Meaning.UNPACKED)
            self._note_climbs(trace)
        for use in (use for use in missing if use not in doubtful and missing[use]):
            left = trace.listed(file.place for file in missing[use])
            self.notes[f"{use.place} may also read {left}, which `--include` does not name"] = None
        return Question(trace, doubtful, written) if doubtful else None

    def _note_climbs(self, trace: Trace) -> None:
        for use in (use for use in trace.uses if re.match(r"\.\.?(/|$)|[^/]*\*", use.path)):
            is_named = use.mode is Mode.NAME and trace.holds_code(use.path)
            self.climbs[trace.root] = max(self.climbs.get(trace.root, 0), use.path.split("/").count("..") + is_named)

    def _missing(self, trace: Trace, use: PathUse) -> list[File]:
        """The files that it may read, and that do not travel, less those that are only worth a note."""
        found = [file for file in trace.may_read(use) if file.place not in self.files[trace.root]]
        whole = (package.name.replace(".", "/") for package in self.carried.with_data if found)
        travelling = {file.place for folder in whole for file in trace.root.data(folder)}
        if found and use.mode in OPEN_ENDED:
            travelling |= {unit.module.source.file for unit in self.carried.own_units() if unit.module}
        return self._likely(trace, use, [file for file in found if file.place not in travelling])

    def _likely(self, trace: Trace, use: PathUse, files: Sequence[File]) -> list[File]:
        """Sets the others aside for a note."""
        unlikely = {file.place for file in files if trace.is_unlikely(use, file)}
        self._unlikely |= {trace.root.shown(paperwork_around(place)): use.place for place in unlikely}
        return [file for file in files if file.place not in unlikely]

    def _note_unlikely(self) -> None:
        left = sorted(self._unlikely, key=lambda path: (path.startswith("."), path))
        if left and not self.plan.in_place:
            advice = f"if {self._unlikely[left[0]]} reads there, build with `--include`"
            self.notes[f"left behind, because no code names them: {first_few(left, 8)}; {advice}"] = None

    def _is_settled(self, trace: Trace, use: PathUse, missing: Sequence[File]) -> bool:
        if trace.found.what in OF_THE_PROGRAM:
            return beside.fits(trace, use)
        if use.mode in (Mode.NAME, Mode.ENTER):
            return True
        if self._is_written(trace, use) or (use.path.startswith("..") and missing and not trace.can_move):
            return False
        is_output = any(root is trace.root and may_overlap(output.path, use.path) for root, output in self._outputs)
        if use.mode in (Mode.CLIMB, Mode.SEARCH):
            return bool(self._included[trace.root]) or not (missing or (is_output and use.mode is Mode.SEARCH))
        if use.mode in (Mode.ESCAPE, Mode.EITHER):
            return self._is_included(trace, trace.answered_by(use))
        if is_output:
            return not missing and self._is_included(trace, trace.answered_by(use))
        if missing:  # `--include` need not name hidden files, nor all that lies around the code
            is_open = trace.is_around_code(use.path)
            return self._is_included(trace, use.path) and (is_open or all(file.is_hidden for file in missing))
        # If the sources find nothing there, it may be a place for settings, unless the other paths show that it is not.
        has_data = trace.package_around(use.path) and trace.inputs
        is_meant = trace.found.kind is not Kind.FILE or has_data or self._included[trace.root]
        return bool(trace.files_at(use.path) or is_meant)

    def _is_included(self, trace: Trace, path: str) -> bool:
        included = self._included[trace.root]
        return bool(included and path) and (path == "." or any(file.place in included for file in trace.files_at(path)))

    def _is_written(self, trace: Trace, use: PathUse) -> bool:
        """Or if its time is read, since no unpacked file could serve either."""
        written = (output.path for root, output in self._outputs if root is trace.root and output.mode is Mode.WRITE)
        folder = posixpath.dirname(use.path)
        same = (path for path in written if posixpath.dirname(path) == folder and may_overlap(path, use.path))
        return use.mode in (Mode.WRITE, Mode.TIME) or (use.mode in READING and any(same))


def _with_outputs(file: File) -> File:
    """The stored form of a notebook has none."""
    return File(file.place, file.path) if file.place.endswith(".ipynb") and file.path and file.path.is_file() else file
