"""`jod log`, `jod diff` and `jod undo`."""

from datetime import datetime
from typing import Annotated

import typer

from jodpy.api import history
from jodpy.cli import output
from jodpy.cli.options import Json, complete_name

_CHANGES_SHOWN = 3

Side = Annotated[
    str, typer.Argument(metavar="[REVISION|NAME[@REVISION]]", autocompletion=complete_name, show_default=False)
]


def log(
    name: Annotated[str, typer.Argument(metavar="[NAME]", autocompletion=complete_name, show_default=False)] = "",
    limit: Annotated[int | None, typer.Option("-n", "--limit", metavar="N", min=0, help="Only the newest N.")] = None,
    json: Json = False,
) -> None:
    """List the revisions, or those that changed one thing, even a deleted one.

    Example: `jod log clean`
    """
    rows = history.log(name, limit=limit)
    if json:
        return output.as_json(rows)
    cells = ((row.revision, _local(row.time), row.command, _changes(row)) for row in rows)
    output.table(cells, ("revision", "time", "command", "changes"))


def _local(time: str) -> str:
    return f"{datetime.fromisoformat(time).astimezone():%Y-%m-%d %H:%M}"


def _changes(row: history.Logged) -> str:
    shown = ", ".join(f"{each.outcome} {each.kind} {each.name}" for each in row.changes[:_CHANGES_SHOWN])
    return shown + (f" and {len(row.changes) - _CHANGES_SHOWN:,} more" if len(row.changes) > _CHANGES_SHOWN else "")


def diff(old: Side = "", new: Side = "", json: Json = False) -> None:
    """Show what a revision changed, by default the last; or how a thing changed; or how two differ.

    Example: `jod diff clean@3`
    """
    patches = history.diff(old, new)
    if json:
        return output.as_json(patches)
    output.source("".join(each.text for each in patches).encode(errors="replace"), "diff")


def undo(
    revision: Annotated[
        int | None, typer.Argument(metavar="[REVISION]", min=1, max=10**18, help="By default, the last that stands.")
    ] = None,
    json: Json = False,
) -> None:
    """Take back the last change. Repeat it to go further back; undo an undo by its number.

    Example: `jod undo`
    """
    done = history.undo(revision)
    if json:
        return output.as_json(done)
    output.line(f"{done.dictionary}: {done.command}: {_changes(done)} (revision {done.revision})")
