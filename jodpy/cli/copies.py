"""`jod backup`, `jod restore`, `jod dump` and `jod load`."""

from typing import Annotated

import typer

from jodpy.api import copies
from jodpy.cli import output
from jodpy.cli.options import (
    Force,
    Json,
    Replace,
)
from jodpy.cli.putting import show_stored

Folder = Annotated[str, typer.Argument(metavar="DIR", help="The dump's folder.")]


def backup(
    to: Annotated[
        str | None, typer.Argument(metavar="[FILE|DIR]", help="A new file, or a folder; by default, one in JOD_HOME.")
    ] = None,
    listing: Annotated[bool, typer.Option("--list", help="List the backups there, and make none.")] = False,
    json: Json = False,
) -> None:
    """Copy the dictionary with its history, and write the copy's SHA-256 beside it.

    Example: `jod backup /mnt/safe/`
    """
    if not listing:
        made = copies.backup(to)
        return output.as_json(made) if json else output.line(str(made.file))
    found = copies.list_backups(to)
    if json:
        return output.as_json(found)
    output.table(((f"{backup.size:,}", backup.file) for backup in found), ("bytes", "file"), "There are no backups.")


def restore(
    file: Annotated[
        str | None,
        typer.Argument(metavar="[FILE|DIR]", help="A backup, or a folder for its newest; by default, in JOD_HOME."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Do without the SHA-256 beside the backup.")] = False,
    json: Json = False,
) -> None:
    """Verify a backup and replace the dictionary with it. What it replaces is kept as another backup.

    Example: `jod restore /mnt/safe/`
    """
    done = copies.restore(file, force=force)
    if json:
        return output.as_json(done)
    output.line(f"{done.dictionary}: restored from {done.backup}")
    if done.kept:
        output.line(f"what it replaced is kept in {done.kept}")


def dump(folder: Folder, force: Force = False, json: Json = False) -> None:
    """Write all but the history as ordinary files, fit for git.

    Example: `jod dump dictionary/`
    """
    with output.progress("Writing") as progress:
        done = copies.dump(folder, force=force, progress=progress)
    if json:
        return output.as_json(done)
    output.notes(done.notes)
    counts = f"{len(done.written):,} written, {len(done.removed):,} removed"
    output.line(f"{done.folder}: {output.count(done.files, 'file')} ({counts})")


def load(
    folder: Folder,
    replace: Replace = False,
    keep_bad: Annotated[bool, typer.Option("--keep-bad", help="Store modules that this Python cannot parse.")] = False,
    json: Json = False,
) -> None:
    """Read a dump into the dictionary, as one revision.

    Example: `jod load dictionary/`
    """
    report = copies.load(folder, replace=replace, keep_bad=keep_bad)
    return output.as_json(report) if json else show_stored(report)
