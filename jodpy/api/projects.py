"""`init` and `build`: make a folder a project, and build its scripts and documents."""

import glob
import os
from contextlib import chdir
from pathlib import Path
from typing import Any, NamedTuple

from jodpy.errors import JodError, UnknownName, UsageError, did_you_mean
from jodpy.store.path import DictionaryPath, using
from jodpy.store.project.dictionary import root_of_label
from jodpy.store.project.settings import PROJECT, PYPROJECT, Project, Target, find_project, project_at


class Initialised(NamedTuple):
    folder: Path
    is_new: bool
    modules: int
    words: int
    roots: list[str]  # the import roots that its modules are named from


class TargetResult(NamedTuple):
    name: str
    kind: str  # script or document
    file: str  # below the project's folder
    state: str  # built or fresh; with `check`, also stale, missing or edited; failed
    detail: str
    notes: list[str]

    @property
    def is_good(self) -> bool:
        return self.state in ("built", "fresh")


def init(folder: str | os.PathLike[str] = ".") -> Initialised:
    """Make a folder a project, by adding `[tool.jod]` to its `pyproject.toml`, and read its files."""
    from jodpy.store.targets import add_table

    top = Path(folder).resolve()
    if top in (Path.home().resolve(), top.parent):
        raise JodError("would make a project of every file below it", "Run `jod init` in your code's folder.", str(top))
    if is_new := project_at(top) is None:
        top.mkdir(parents=True, exist_ok=True)
        add_table(top / PYPROJECT)
    with chdir(top), using(PROJECT), DictionaryPath() as path:
        modules = path.first.module_files()
        roots = sorted({root_of_label(label) for _, label, _ in modules})
        return Initialised(top, is_new, len(modules), path.first.count_words(), roots)


def build(*names: str, check: bool = False, force: bool = False) -> list[TargetResult]:
    """Build the project's scripts and documents that are not up to date; by default, all of them.

    One that fails does not stop the others. With `check` nothing is written. `force` replaces files
    that jodpy did not write, or that were edited.
    """
    project = _current_project()
    known = [target.name for target in project.targets]
    if unknown := [name for name in names if name not in known]:
        listed = f"It has {', '.join(dict.fromkeys(known))}." if known else _HOW_TO_ADD
        raise UnknownName(f"the project has no target {unknown[0]!r}", did_you_mean(unknown[0], known) + listed)
    with chdir(project.folder), using(PROJECT):
        return [_build(target, check, force) for target in project.targets if not names or target.name in names]


_HOW_TO_ADD = "Add one with `jod mls NAME -o FILE --save TARGET`."


def _build(target: Target, check: bool, force: bool) -> TargetResult:
    from jodpy.api.building import NotFresh

    options = dict(target.options)
    names = options.pop("names", ())
    result = TargetResult(target.name, target.kind.removesuffix("s"), options["out"], "fresh", "", [])
    try:
        make = _script if target.kind == "scripts" else _document
        is_written, notes = make(names, options, check, force)
    except NotFresh as error:
        return result._replace(state=error.state, detail=error.detail)
    except JodError as error:
        return result._replace(state="failed", detail=str(error))
    except OSError as error:
        return result._replace(state="failed", detail=f"{error.filename or options['out']}: {error.strerror}")
    return result._replace(state="built" if is_written else "fresh", notes=notes if is_written else [])


def _script(names: list[str], options: dict[str, Any], check: bool, force: bool) -> tuple[bool, list[str]]:
    from jodpy.api.building import mls

    built = mls(*names, **options, check=check, force=force)
    return built.changed, built.notes


def _document(names: list[str], options: dict[str, Any], check: bool, force: bool) -> tuple[bool, list[str]]:
    from jodpy.api.building import NotFresh
    from jodpy.api.literate import lit

    try:
        lit(*names, **options, check=True)
    except NotFresh:
        if check:
            raise
        return True, lit(*names, **options, force=force).notes
    return False, []


def require_savable(name: str, out: str | os.PathLike[str]) -> Project:
    """The project to which `--save` would add a target. Call it before the build, so that nothing is half done."""
    project = _current_project()
    if not name.strip() or not name.isprintable():
        raise UsageError(f"{name!r} cannot name a target", "Give a name such as `nightly`.")
    if not project.holds(Path(out)):
        raise JodError("is outside the project", "A saved target writes below the project's folder.", os.fspath(out))
    return project


def save_script(name: str, **options: Any) -> None:
    """Add `[tool.jod.scripts.NAME]` with these options of `mls`, or replace it."""
    save_target("scripts", name, {key: value for key, value in options.items() if value})


def save_target(kind: str, name: str, options: dict[str, Any]) -> None:
    """Paths are saved from the project's folder, wherever the command was run."""
    from jodpy.store import targets
    from jodpy.store.notices import notify

    project = require_savable(name, options["out"])

    def rebased(path: str | os.PathLike[str]) -> str:
        return Path(os.path.relpath(path, project.folder)).as_posix()

    saved: dict[str, Any] = {key: list(value) if isinstance(value, tuple) else value for key, value in options.items()}
    for key in saved.keys() & {"out", "templates", "built"}:
        saved[key] = rebased(saved[key])
    for key, exists in (("names", os.path.isfile), ("include", glob.glob)):
        if key in saved:
            saved[key] = [rebased(value) if exists(value) else value for value in saved[key]]
    if python := os.fspath(saved.pop("python", "")):
        if not os.path.exists(python):
            saved["python"] = python
        elif Path(os.path.abspath(python)).is_relative_to(project.folder):
            saved["python"] = rebased(python)
        else:
            notify(
                f"--python {python} is outside the project, so it is not saved; `jod build` uses the project's Python"
            )
    for old in (target for target in project.targets if target[:2] == (kind, name)):
        if lost := [f"{key} = {value!r}" for key, value in old.options.items() if saved.get(key) != value]:
            notify(f"this replaces the saved target {name}, which had {', '.join(lost)}")
    order = {"names": 0, "main": 1, "out": 2}
    targets.save_target(project.file, kind, name, dict(sorted(saved.items(), key=lambda item: order.get(item[0], 3))))


def _current_project() -> Project:
    if project := find_project(Path.cwd()):
        return project
    raise JodError("this folder is not in a project", "Run `jod init` in the top folder of your code.")
