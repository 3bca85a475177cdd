"""`jod ls` and `jod hlpnl`."""

from typing import Annotated

import typer

import jodpy
from jodpy.cli import output
from jodpy.cli.options import AnyNames, Json


def ls(
    patterns: Annotated[
        list[str] | None,
        typer.Argument(metavar="[PATTERN]...", help="Text in the name, or a pattern such as 'read_*'."),
    ] = None,
    kind: Annotated[
        str,
        typer.Option(
            "--kind", metavar="KIND", show_default=False, help="function, class, noun, test, module or group."
        ),
    ] = "",
    everywhere: Annotated[bool, typer.Option("--all", help="Include the shipped dictionaries.")] = False,
    json: Json = False,
) -> None:
    """List stored names.

    Example: `jod ls 'read_*' --kind function`
    """
    rows = jodpy.ls(*patterns or (), kind=kind, everywhere=everywhere)
    if json:
        return output.as_json(rows)
    output.table(((row.name, row.kind, row.dictionary) for row in rows), ("name", "kind", "dictionary"))
    if not rows:
        output.note(
            "Nothing matches." if patterns or kind else "Nothing is stored yet: try `jod put FILE`, or `jod ls --all`."
        )


def hlpnl(names: AnyNames = None, json: Json = False) -> None:
    """List words with their summaries.

    Example: `jod hlpnl utils.text`
    """
    rows = jodpy.hlpnl(*names or ())
    if json:
        return output.as_json(rows)
    output.table(((row.name, row.summary) for row in rows), ("name", "summary"))
