"""`jod del`."""

from typing import Annotated

import typer

import jodpy
from jodpy.cli import output
from jodpy.cli.options import (
    Json,
    Names,
)


def delete(
    names: Names,
    force: Annotated[bool, typer.Option("--force", help="Delete even what is in use.")] = False,
    purge: Annotated[bool, typer.Option("--purge", help="Erase it from the history too. There is no undo.")] = False,
    keep_current: Annotated[
        bool, typer.Option("--keep-current", help="With --purge, erase only the earlier versions.")
    ] = False,
    json: Json = False,
) -> None:
    """Delete words, modules, texts or groups. What is in use is refused.

    Example: `jod del old_clean group:scratch`
    """
    done = jodpy.delete(*names, force=force, purge=purge, keep_current=keep_current)
    if json:
        return output.as_json(done)
    output.notes(done.notes)
    verb = "purged the past of" if keep_current else "purged" if purge else "deleted"
    output.table((verb, *name.split(":", 1)) for name in done.names)
    output.note(
        "Files, dumps, scripts and backups that were made before still hold it."
        if purge
        else f"`jod undo` takes back revision {done.revision}."
    )
