"""`jod ls` and `jod hlpnl`."""

from typing import Annotated

import typer

import jodpy
from jodpy.cli import output
from jodpy.cli.options import AnyNames, Json

Everywhere = Annotated[bool, typer.Option("--all", help="Include every registered and shipped dictionary.")]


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
            show_default=False,
            help="function, class, noun, test, word, module, group or text.",
        ),
    ] = "",
    group: Annotated[str, typer.Option("--group", metavar="GROUP", show_default=False, help="Only its members.")] = "",
    ungrouped: Annotated[bool, typer.Option("--ungrouped", help="Only what is in no group.")] = False,
    shadowed: Annotated[bool, typer.Option("--shadowed", help="Only what a dictionary above it hides.")] = False,
    since: Annotated[
        str, typer.Option("--since", metavar="AGE|DATE", show_default=False, help="Changed since, such as 7d.")
    ] = "",
    before: Annotated[
        str, typer.Option("--before", metavar="AGE|DATE", show_default=False, help="Not changed since then.")
    ] = "",
    everywhere: Everywhere = False,
    json: Json = False,
) -> None:
    """List stored names.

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
    output.table(((row.name, row.kind, row.dictionary) for row in rows), ("name", "kind", "dictionary"))
    if not rows:
        is_filtered = any((patterns, kind, group, ungrouped, shadowed, since, before))
        output.note(
            "Nothing matches." if is_filtered else "Nothing is stored yet: try `jod put FILE`, or `jod ls --all`."
        )


def hlpnl(names: AnyNames = None, json: Json = False) -> None:
    """List words with their summaries.

    Example: `jod hlpnl utils.text`
    """
    rows = jodpy.hlpnl(*names or ())
    if json:
        return output.as_json(rows)
    output.table(((row.name, row.summary) for row in rows), ("name", "summary"))
