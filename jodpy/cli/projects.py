"""`jod init` and `jod build`."""

from pathlib import Path
from typing import Annotated

import typer

from jodpy.api import projects
from jodpy.cli import output
from jodpy.cli.options import Force, Json
from jodpy.errors import JodError, first_few
from jodpy.store.project import find_project


def init(
    folder: Annotated[Path, typer.Argument(metavar="[FOLDER]", help="By default, the current one.")] = Path(),
    json: Json = False,
) -> None:
    """Make a folder a project: its files are then the dictionary, with no `put` or `sync`.

    Example: `jod init`
    """
    made = projects.init(folder)
    if json:
        return output.as_json(made)
    output.line("added [tool.jod] to pyproject.toml" if made.is_new else "this folder is a project already")
    roots = f" (import roots: {first_few(made.roots, 6)})" if made.roots not in ([], ["."]) else ""
    output.line(f"project: {output.count(made.modules, 'module')}, {output.count(made.words, 'word')}{roots}")


def _complete_target(incomplete: str) -> list[str]:
    try:
        project = find_project(Path.cwd())
    except JodError:
        return []
    return [target.name for target in (project.targets if project else ()) if target.name.startswith(incomplete)]


def build(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NAME]...", autocompletion=_complete_target, help="Targets; by default, all."),
    ] = None,
    check: Annotated[bool, typer.Option("--check", help="Write nothing; fail if a file is not up to date.")] = False,
    force: Force = False,
    json: Json = False,
) -> None:
    """Build the scripts and documents in the project's `pyproject.toml` that are not up to date.

    Example: `jod build --check`
    """
    results = projects.build(*names or (), check=check, force=force)
    if json:
        output.as_json(results)
    else:
        output.notes(f"{result.name}: {note}" for result in results for note in result.notes)
        rows = [(one.state, one.name, one.file, "" if one.state == "failed" else one.detail) for one in results]
        output.table(rows, if_empty="The project has no targets. Add one with `jod mls NAME -o FILE --save TARGET`.")
    if failed := [result for result in results if result.state == "failed"]:
        names_of = {one.detail: [other.name for other in failed if other.detail == one.detail] for one in failed}
        raise JodError("\n".join(f"{', '.join(dict.fromkeys(names))}: {cause}" for cause, names in names_of.items()))
    if stale := [result.file for result in results if not result.is_good]:
        raise JodError(f"{first_few(stale)} {'are' if stale[1:] else 'is'} not up to date", "Run `jod build`.")
