"""`jod put`."""

import sys
from collections import Counter
from typing import Annotated

import typer

from jodpy.api import putting
from jodpy.cli import output
from jodpy.cli.options import Json

_LISTED = 12


def put(
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help="Files and folders, or - for standard input.")],
    as_name: Annotated[
        str, typer.Option("--as", metavar="NAME", show_default=False, help="Store one file under this name.")
    ] = "",
    as_text: Annotated[
        bool,
        typer.Option("--text", help="Store as texts: Python files become macros, and folders give all their files."),
    ] = False,
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace what is stored, even if it changed there.")
    ] = False,
    skip_bad: Annotated[
        bool, typer.Option("--skip-bad", help="Store the other files if some cannot be stored.")
    ] = False,
    json: Json = False,
) -> None:
    """Store files, folders, packages, notebooks or loose words. Other files become texts.

    Example: `jod put src/ explore.ipynb`
    """
    if paths == ["-"]:
        report = putting.put(text=sys.stdin.buffer.read(), as_name=as_name, as_text=as_text, replace=replace)
    else:
        with output.progress("Reading") as progress:
            report = putting.put(
                *paths, as_name=as_name, as_text=as_text, replace=replace, skip_bad=skip_bad, progress=progress
            )
    return output.as_json(report) if json else show_stored(report)


def show_stored(report: putting.PutReport) -> None:
    for note in report.notes:
        output.note(note)
    changed = [each for each in report.stored if each.outcome != "unchanged"]
    if len(changed) <= _LISTED:
        output.table(
            (
                each.outcome,
                each.name,
                output.count(each.words, "word") if each.kind == "module" else "" if each.kind == "word" else each.kind,
            )
            for each in changed
        )
    counts = Counter((each.kind, each.outcome) for each in report.stored)
    totals = ", ".join(f"{output.count(number, kind)} {outcome}" for (kind, outcome), number in sorted(counts.items()))
    output.line(
        f"{report.dictionary}: {totals or 'nothing stored'}"
        + (f" (revision {report.revision})" if report.revision else "")
    )
