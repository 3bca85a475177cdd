"""`jod edit`."""

import sys
from typing import Annotated

import typer

import jodpy
from jodpy.cli import output
from jodpy.cli.options import (
    Json,
    Name,
)
from jodpy.errors import JodError


def edit(
    name: Name,
    doc: Annotated[bool, typer.Option("--doc", help="Edit its document.")] = False,
    header: Annotated[bool, typer.Option("--header", help="Edit the header of the group of this name.")] = False,
    discard: Annotated[bool, typer.Option("--discard", help="Start afresh, and not from a kept draft.")] = False,
    json: Json = False,
) -> None:
    """Edit a word, a method, a module, a text, a document or a group's header in $EDITOR.

    Example: `jod edit clean`
    """
    named = f"group:{name.removeprefix('group:')}" if header else name
    result = jodpy.edit(named, doc=doc, retry=_ask_again, discard=discard)
    if json:
        return output.as_json(result)
    output.notes(result.notes)
    outcome = f"stored in {result.dictionary} (revision {result.revision})" if result.revision else "unchanged"
    output.line(f"{result.label}: {outcome}")


def _ask_again(error: JodError) -> bool:
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        return False
    output.error(str(error))
    return typer.confirm("Edit it again?", default=True, err=True)
