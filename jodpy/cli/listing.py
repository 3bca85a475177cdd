"""`jod ls` and `jod hlpnl`."""

from typing import Annotated

import typer

import jodpy
from jodpy.cli import output
from jodpy.cli.options import (
    Everywhere,
    Json,
    stored_name,
)

_NOTHING_STORED = "Nothing is stored yet: run `jod init` in your code's folder, or `jod put FILE`."


def ls(
    patterns: Annotated[
        list[str] | None,
        typer.Argument(metavar="[PATTERN]...", help="Text in the name, or a pattern such as 'read_*'."),
    ] = None,
    kind: Annotated[
        str,
        typer.Option(
            "--kind",
            metavar="KIND",
            help="Only one kind: function, class, noun, test, word, method, module, group or text.",
        ),
    ] = "",
    group: Annotated[str, typer.Option("--group", metavar="GROUP", help="Only its members.")] = "",
    ungrouped: Annotated[bool, typer.Option("--ungrouped", help="Only what is in no group.")] = False,
    shadowed: Annotated[bool, typer.Option("--shadowed", help="Only what a dictionary above it hides.")] = False,
    since: Annotated[
        str,
        typer.Option(
            "--since", metavar="AGE|DATE", help="Only what changed since then: 30m, 12h, 7d, 4w or 2026-01-31."
        ),
    ] = "",
    before: Annotated[
        str, typer.Option("--before", metavar="AGE|DATE", help="Only what has not changed since then.")
    ] = "",
    everywhere: Everywhere = False,
    json: Json = False,
) -> None:
    """List stored words and texts, or things of another kind.

    Example: `jod ls 'read_*' --kind function`
    """
    rows = jodpy.ls(
        *patterns or (),
        kind=kind,
        group=group,
        ungrouped=ungrouped,
        shadowed=shadowed,
        since=since,
        before=before,
        everywhere=everywhere,
    )
    if json:
        return output.as_json(rows)
    is_filtered = any((patterns, kind, group, ungrouped, shadowed, since, before))
    cells = ((row.name, row.kind, row.dictionary) for row in rows)
    output.table(cells, ("name", "kind", "dictionary"), "Nothing matches." if is_filtered else _NOTHING_STORED)


def hlpnl(
    names: Annotated[list[str] | None, stored_name("[NAME]...", "Words, methods, modules, groups or patterns.")] = None,
    json: Json = False,
) -> None:
    """List words with their summaries.

    Example: `jod hlpnl utils.text`
    """
    rows = jodpy.hlpnl(*names or ())
    if json:
        return output.as_json(rows)
    output.table(
        ((row.name, row.summary) for row in rows), ("name", "summary"), "Nothing matches." if names else _NOTHING_STORED
    )
