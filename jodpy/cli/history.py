"""`jod log`, `jod diff` and `jod undo`."""

from datetime import datetime
from typing import Annotated

import typer

from jodpy.api import history
from jodpy.cli import output
from jodpy.cli.options import (
    Json,
    Limit,
    stored_name,
)
from jodpy.errors import first_few


def log(
    name: Annotated[str, stored_name("[NAME]", "A word, module, text or group, even a deleted one.")] = "",
    limit: Limit = None,
    json: Json = False,
) -> None:
    """List the revisions, newest first, or those that changed one thing.

    Example: `jod log clean`
    """
    rows = history.log(name, limit=limit)
    if json:
        return output.as_json(rows)
    cells = ((row.revision, _local(row.time), row.command, _changes(row)) for row in rows)
    output.table(cells, ("revision", "time", "command", "changes"), "There are no revisions.")


def _local(time: str) -> str:
    return f"{datetime.fromisoformat(time).astimezone():%Y-%m-%d %H:%M}"


def _changes(row: history.Logged) -> str:
    return first_few([f"{change.outcome} {change.kind} {change.name}" for change in row.changes])


def diff(
    old: Annotated[str, stored_name("[OLD]", "A revision, NAME or NAME@REVISION; by default, the last revision.")] = "",
    new: Annotated[str, stored_name("[NEW]", "Another revision or name, to compare it with.")] = "",
    json: Json = False,
) -> None:
    """Show what a revision changed, how a thing changed, or how two of either differ.

    Example: `jod diff clean@3`
    """
    patches = history.diff(old, new)
    if json:
        return output.as_json(patches)
    output.source("".join(patch.text for patch in patches).encode(errors="replace"), "diff")


def undo(
    revision: Annotated[
        int | None, typer.Argument(metavar="[REVISION]", help="By default, the last that is not yet undone.")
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
