"""Words the question that a build asks about a `__file__`, with the options that would answer it."""

import glob
import posixpath
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from jodpy.errors import Refusal, first_few
from jodpy.link.carry.beside import answer
from jodpy.link.carry.operations import OPEN_ENDED, READING, Mode
from jodpy.link.carry.packages import CarriedSet
from jodpy.link.carry.paths import PathUse
from jodpy.link.carry.roots import File, covers
from jodpy.link.carry.traces import OF_THE_PROGRAM, Trace
from jodpy.program.graph import Unit
from jodpy.program.reflection import Kind

_MOST_GLOBS = 3  # in one answer, if fewer can name the same files


class Question(NamedTuple):
    trace: Trace
    doubtful: Mapping[PathUse, Sequence[File]]  # each with the files that it may read, and that do not travel
    written: Sequence[PathUse]


def refusals_for(questions: Sequence[Question], carried: CarriedSet) -> list[Refusal]:
    """One for each module, and one for all the modules that only an import by a computed name leads to."""
    by_module: dict[Unit, list[Question]] = {}
    for question in questions:
        by_module.setdefault(question.trace.found.statement.unit, []).append(question)
    refusals = [_refusal(asked) for unit, asked in by_module.items() if not carried.is_guessed(unit)]
    guessed = [_refusal(asked) for unit, asked in by_module.items() if carried.is_guessed(unit)]
    if guessed and carried.computed_import:
        places = first_few([refusal.place for refusal in guessed[1:]])
        others = f" There are such questions at {places} too." if places else ""
        narrow = f"name those that it does import with `--declare '{carried.computed_import} uses MODULE...'`"
        remedy = f"{guessed[0].remedy}{others}\nIf the job never imports that module, {narrow}."
        guessed = [Refusal(guessed[0].cause, remedy, guessed[0].place)]
    return [*refusals, *guessed]


def _refusal(questions: Sequence[Question]) -> Refusal:
    """`--beside` holds for a whole module, so a path that is written decides for all."""
    trace, doubtful, written = min(questions, key=lambda question: not question.written)
    use = min(written or doubtful, key=lambda use: (use.mode is not Mode.WRITE, not doubtful[use]))
    where = "" if use.place == trace.found.place else f" at {use.place}"
    is_any_module = trace.found.kind is Kind.FRAME and trace.holds_code(use.path)
    what = "the folder of the code" if use.path == "." or is_any_module else trace.listed([use.path])
    cause = f"{what} {use.mode.value}{where} through `{trace.found.what}`, and the script will be somewhere else"
    left = [file.place for file in doubtful[use]]
    if not written and left and left != [use.path]:
        cause += f", without {trace.listed(left)}"
    is_input = use.mode in READING and bool(left) and not trace.is_around_code(use.path)
    return Refusal(cause, _remedy(questions, trace, is_input), trace.found.place)


def _remedy(questions: Sequence[Question], trace: Trace, is_input: bool) -> str:
    unit = trace.found.statement.unit if trace.found.kind is Kind.FRAME else trace.unit
    beside = answer([question.trace for question in questions], unit.name)
    answers = [_places(question) for question in questions]
    if not all(answers):
        inputs = [path for question in questions for path in question.trace.inputs]
        copies = f" Then put a copy of {trace.listed(inputs)} there." if inputs else ""
        waiver = f"If it is no path to your code, say so with `--declare '{trace.found.place} uses'`."
        return f"Build with {beside}.{copies}" if trace.form else f"Make that path from `__file__`. {waiver}"
    places = {place for places in answers for place in places}
    options = _options(trace, places)
    if is_input:
        remedy = f"Build with `{options}` to take {'them' if options.count('--include') > 1 else 'it'} along"
        remedy += f", or with {beside}." if trace.form else "."
    else:
        remedy = f"If the job only reads there, build with `{options}`."
        remedy += f" Otherwise use {beside}." if trace.form else ""
    missing = (files for question in questions for files in question.doubtful.values())
    outside = {file for files in missing for file in files if not trace.package_around(file.place)}
    others = {
        glob.escape(file.place) for file in trace.root.unignored(outside) if trace.can_move or file.place[:3] != "../"
    }
    if others := {place for place in others if not any(covers(given, place) for given in places)}:
        remedy += f"\nWith `--include`, also name those of these that the job needs: `{_options(trace, others)}`."
    return remedy


def _places(question: Question) -> list[str]:
    """The globs for `--include` that settle all its doubts. None if there are no such."""
    trace, places = question.trace, list[str]()
    asker = trace.found.statement.unit.module
    for use, missing in question.doubtful.items():
        scope = trace.answered_by(use)
        is_out_of_reach = trace.found.what in OF_THE_PROGRAM or (use.path.startswith("..") and not trace.can_move)
        if question.written or is_out_of_reach or not (scope and trace.files_at(scope)):
            return []
        scope = use.path if scope == "." and not trace.holds_code(use.path) and trace.files_at(use.path) else scope
        if trace.is_around_code(scope):  # any file there is an answer
            listed = [] if use.mode in OPEN_ENDED else trace.root.unignored(missing)
            data = [file.place for file in listed if not file.is_code]
            own = asker.source.file if asker and covers(scope, asker.source.file) else trace.file
            places += map(glob.escape, data or [own])
        else:
            found = trace.files_at(scope)
            visible = [glob.escape(file.place) for file in found if not file.is_hidden]
            places += (glob.escape(file.place) for file in found if file.is_hidden)
            places += map(_any_of_its_kind, visible) if "*" in scope else [glob.escape(scope)][: len(visible)]
    return places


def _options(trace: Trace, globs: set[str]) -> str:
    """As few as name those files. No wildcard matches a hidden file, so those keep their names."""
    hidden = {pattern for pattern in globs if File(pattern, None).is_hidden}
    globs = globs - hidden
    for shorter in (_any_of_its_kind, lambda place: _top_folder(trace, place)):
        globs = set(map(shorter, globs)) if len(globs) > _MOST_GLOBS else globs
    return " ".join(f"--include {trace.root.shown(pattern)!r}" for pattern in sorted(globs | hidden))


def _any_of_its_kind(place: str) -> str:
    stem, ending = posixpath.splitext(place)
    return posixpath.join(posixpath.dirname(stem), f"*{ending}") if ending else place


def _top_folder(trace: Trace, place: str) -> str:
    folder = posixpath.dirname(place)
    return _top_folder(trace, folder) if folder and not trace.holds_code(folder) else place
