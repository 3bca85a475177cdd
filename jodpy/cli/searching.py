"""`jod grep`."""

from typing import Annotated

import typer

import jodpy
from jodpy.cli import output
from jodpy.cli.options import (
    Everywhere,
    Json,
    Limit,
    split_names,
)


def grep(
    pattern: Annotated[str, typer.Argument(metavar="PATTERN", help="A regular expression; with --rank, words.")],
    within: Annotated[
        list[str] | None, typer.Option("--in", metavar="A,B", help="Search only these: code, summary, document.")
    ] = None,
    ignore_case: Annotated[bool, typer.Option("-i", "--ignore-case", help="Ignore case.")] = False,
    fixed: Annotated[bool, typer.Option("-F", "--fixed", help="Take the pattern as plain text.")] = False,
    rank: Annotated[bool, typer.Option("--rank", help="Full-text search, with the best match first.")] = False,
    limit: Limit = None,
    everywhere: Everywhere = False,
    json: Json = False,
) -> None:
    """Search code, texts, summaries and documents. The exit status is 1 if nothing matches.

    Example: `jod grep --rank "parse dates"`
    """
    hits = jodpy.grep(
        pattern,
        within=split_names(within),
        ignore_case=ignore_case,
        fixed=fixed,
        rank=rank,
        limit=limit,
        everywhere=everywhere,
    )
    if json:
        output.as_json(hits)
    elif rank:
        output.table(((hit.name, hit.kind, hit.text) for hit in hits), ("name", "kind", "summary"))
    else:
        for hit in hits:
            place = {"code": f"{hit.line}", "document": f"document:{hit.line}"}.get(hit.field, hit.field)
            output.line(f"{hit.name}:{place}: {hit.text.strip()}")
    if not hits:
        output.note("Nothing matches." + ("" if everywhere else " `--all` searches every dictionary."))
        raise typer.Exit(1)
