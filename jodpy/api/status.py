"""`status`: which built scripts are stale or were edited."""

import glob
import os
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import NamedTuple

from jodpy.api import projects
from jodpy.api.building import absolute_python, build
from jodpy.errors import FileEdited, JodError
from jodpy.link.forms.output import Output
from jodpy.link.forms.staleness import BuiltFile, compare
from jodpy.link.recipe import Recipe
from jodpy.source.files import shown
from jodpy.store.home import Home
from jodpy.store.path import DictionaryPath, using
from jodpy.store.project.settings import PROJECT, Project, find_project


class ScriptStatus(NamedTuple):
    file: str
    state: str  # fresh, stale, edited, broken, or missing if it is a project's target
    detail: str  # the words that changed, or why it cannot be built


def status(*files: str | os.PathLike[str], stored: bool = False, python: str = "") -> list[ScriptStatus]:
    """Compare built files with what their commands would build now.

    By default these are the project's, or outside a project all that were built here.
    """
    project = find_project(Path.cwd())
    targets = {} if project is None else _script_targets(project)
    known: dict[Path, list[str]] = {Path(file): [] for file in files} or {
        file: [PROJECT] for file in targets
    } | _remembered(project)
    statuses = []
    for file, dictionaries in known.items():
        target = targets.get(file.resolve())
        if target and not file.exists():
            statuses.append(ScriptStatus(_name(file, project), "missing", "`jod build` builds it"))
        elif target and not python and not stored:
            (result,) = [result for result in projects.build(target, check=True) if result.kind == "script"]
            state = "broken" if result.state == "failed" else result.state
            statuses.append(ScriptStatus(_name(file, project), state, _first_line(result.detail)))
        else:
            with using(*dictionaries):
                statuses.append(_status(file, stored, python, project))
    return statuses


def _name(file: Path, project: Project | None) -> str:
    is_in_project = project and file.resolve().is_relative_to(project.folder)
    return os.path.relpath(file) if is_in_project else shown(file.absolute())


def _script_targets(project: Project) -> dict[Path, str]:
    scripts = (target for target in project.targets if target.kind == "scripts")
    return {(project.folder / target.options["out"]).resolve(): target.name for target in scripts}


def _remembered(project: Project | None) -> dict[Path, list[str]]:
    """The files that were built from this project, or else outside any, with the dictionaries that were open."""
    home, found = Home(), {}
    for file, dictionaries in home.scripts().items():
        from_project = dictionaries[0] == PROJECT and (project is not None or PROJECT not in home.dictionaries())
        is_wanted = from_project and file.is_relative_to(project.folder) if project else not from_project
        if is_wanted and file.is_file() and BuiltFile.read(file).recipe:
            found[file] = dictionaries
    return found


def _status(file: Path, stored: bool, python: str, project: Project | None) -> ScriptStatus:
    old, name = BuiltFile.read(file), _name(file, project)
    if old.recipe is None:
        raise JodError("is not a script that jodpy built", place=str(file))
    if not old.is_unedited:
        return ScriptStatus(name, *compare(old, old))
    file = file.absolute()
    try:
        with as_built(file, old.recipe, python) as recipe, DictionaryPath() as path:
            script = build(path, recipe, stored)
            new = BuiltFile(Output(script, file).files)
    except FileEdited as error:
        return ScriptStatus(name, "stale", f"{error.place} was edited, and waits for `jod sync`")
    except JodError as error:
        return ScriptStatus(name, "broken", _first_line(str(error)))
    state, detail = compare(old, new)
    return ScriptStatus(name, state, detail or "; ".join(script.gone))


@contextmanager
def as_built(file: Path, recipe: Recipe, python: str) -> Iterator[Recipe]:
    """Enters the folder in which the recipe from a file's header was run, and adds the environment that it used."""
    project, origin = find_project(Path.cwd()), Home().origin_of(file.resolve())
    recipe = recipe._replace(python=absolute_python(python) or origin.python)
    with chdir(project.folder if project else _start_of(recipe, file, origin.folder)):
        yield recipe


def _start_of(recipe: Recipe, file: Path, built_in: str) -> Path:
    """The folder that a command's file names start from: where it was run, the current one, or one above the file."""
    patterns = [*map(glob.escape, [*recipe.names, recipe.main]), *recipe.include]
    counts = {
        folder: sum(
            any(glob.iglob(pattern, root_dir=folder)) for pattern in patterns if "." in pattern or "*" in pattern
        )
        for folder in (Path(built_in).absolute(), Path.cwd(), *file.parents)
    }
    return max(counts, key=counts.__getitem__) if any(counts.values()) else Path.cwd()


def _first_line(message: str) -> str:
    return message.replace(":\n  ", ": ").partition("\n")[0]
