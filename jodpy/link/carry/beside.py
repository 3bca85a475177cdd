"""What follows if a `__file__` means the built file: whether it may, which folders to make, and what to copy."""

import ast
import json
import posixpath
import shlex
from collections.abc import Iterator, Sequence

from jodpy.errors import first_few
from jodpy.link.carry.operations import Mode
from jodpy.link.carry.paths import PathUse, nouns_from
from jodpy.link.carry.roots import covers, may_overlap
from jodpy.link.carry.traces import OF_THE_PROGRAM, Trace

_NO_NOUN = "to choose the place, keep the folder in a top-level name and set that with `--define`"


def fits(trace: Trace, use: PathUse) -> bool:
    """Whether a use would find beside the built file all that it finds beside the sources."""
    is_own_file = use.path == trace.file
    match use.mode:
        case Mode.WRITE | Mode.ENTER:
            return True
        case Mode.CLIMB:  # unless the job reads its own output there
            is_output = any(other.mode is Mode.WRITE and may_overlap(other.path, use.path) for other in trace.uses)
            return is_output or all(trace.is_unlikely(use, file) for file in trace.may_read(use))
        case Mode.NAME:
            return is_own_file or not trace.holds_code(use.path)
        case Mode.SEARCH if not trace.files_at(use.path):
            return True
        case Mode.SEARCH | Mode.ESCAPE if trace.may_read(use):  # other code may make any path from it
            return False
    is_named = any(other.mode is Mode.NAME and other.path == trace.file for other in trace.uses)
    is_program = is_own_file and ((use.mode is Mode.FIND and not is_named) or trace.found.what in OF_THE_PROGRAM)
    return is_program or not trace.files_at(use.path)


def form(trace: Trace) -> str:
    """The module keeps the name of its file if the code may use that, and not the file."""
    name = posixpath.basename(trace.file)
    named = [use for use in trace.uses if posixpath.splitext(name)[0] in posixpath.basename(use.path)]
    is_used = any(use.path == trace.file and use.mode not in (Mode.NAME, Mode.CLIMB) for use in named)
    if not named or is_used or trace.found.what != "__file__":
        return trace.form
    literal = json.dumps(name).replace("{", "{{").replace("}", "}}")
    return f'str(__import__("pathlib").Path({{}}).with_name({literal}))'


def folders_to_make(trace: Trace) -> list[str]:
    """Less those that an earlier run may have made, so that running the job does not change its build."""
    uses = [use for use in trace.uses if use.mode not in (Mode.NAME, Mode.CLIMB)]
    folders = {folder: use.path for use in uses for folder in trace.output_folders(use)}
    may_make = trace.code.attributes("mkdir") or any(trace.code.sites(ast.Call, "makedirs"))
    made = [use.path for use in uses if use.mode in (Mode.WRITE, Mode.ESCAPE) and may_make]

    def is_wanted(folder: str) -> bool:
        marks = (file for file in trace.files_at(folder) if posixpath.dirname(file.place) == folder)  # as `.gitkeep`
        return any(file.is_empty for file in marks) or not any(covers(path, folder) for path in made)

    wanted = [folder for folder in sorted(folders) if is_wanted(folder)]
    places = trace.destinations() if wanted else {}
    steps = ((places[folders[folder]], posixpath.relpath(folder, folders[folder])) for folder in wanted)
    return [posixpath.normpath(posixpath.join(*pair)) for pair in steps]


def defines(trace: Trace) -> list[str]:
    """The options that set the nouns whose paths would lead out of the built file's folder."""
    here, there = (nouns_from(trace.code, trace.starts, file) for file in (trace.file, posixpath.basename(trace.file)))
    climbing = {noun: here[noun] for noun, (_, path) in there.items() if path.startswith("..") and noun in here}
    following = {read.statement for noun in climbing for read in trace.code.reads_of(noun)}
    first = ((noun, path) for noun, (statement, path) in climbing.items() if statement not in following)
    return [f"--define {shlex.quote(f'{noun.full_name}={trace.root.shown(path)}')}" for noun, path in first]


def answer(traces: Sequence[Trace], module: str) -> str:
    """How to have a module's paths lead to files that do not travel. It completes "Build with"."""
    option = f"`--beside {module}`"
    if not any(goal.startswith("..") for trace in traces for goal in trace.destinations().values()):
        return f"{option} to start that module's paths beside the built file"
    if options := " ".join(dict.fromkeys(option for trace in traces for option in defines(trace))):
        return f"`{options}` to say where that will be ({option} would climb out of the built file's folder)"
    return f"{option}, though the path then climbs out of the built file's folder ({_NO_NOUN})"


def notes(trace: Trace) -> Iterator[str]:
    """What the user who gave `--beside` has to see to."""
    name, outputs = trace.unit.name, [use.path for use in trace.uses if use.mode in (Mode.WRITE, Mode.EITHER)]
    goals = trace.destinations() if trace.inputs or outputs else {}
    if read := [path for path in trace.inputs if not goals[path].startswith("..")]:
        moved = [f"{trace.listed([path])} as {goals[path]}" for path in read if goals[path] != path]
        places = f" ({first_few(moved)})" if moved else ""
        yield f"{name} reads {trace.listed(read)}; put a copy beside the built file{places}"
    if outside := [path for path in dict.fromkeys([*trace.inputs, *outputs]) if goals[path].startswith("..")]:
        places = first_few([f"{trace.listed([path])} at {goals[path]}" for path in outside])
        options = " ".join(defines(trace))
        advice = f"to choose the place, give `{options}` instead of `--beside`" if options else _NO_NOUN
        cause = f"{name} climbs from its `__file__`, so the job will have {places}, outside the built file's folder"
        yield f"{cause}; {advice}"
    for use in trace.uses:
        if use.mode is Mode.ESCAPE and (left := [file.place for file in trace.may_read(use)]):
            yield f"{name} may read {trace.listed(left)}; copy what it needs beside the built file"
        if use.mode is Mode.NAME and not fits(trace, use):
            yield f"{use.place} will take a name from the folder of the built file"
