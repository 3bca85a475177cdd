"""`jod put`."""

from collections import Counter
from typing import Annotated

import typer

from jodpy.api import putting
from jodpy.cli import output
from jodpy.cli.options import Json, Replace, read_bytes
from jodpy.store.putting import Stored

_LISTED = 12


def put(
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help="Files and folders, or - for standard input.")],
    as_name: Annotated[str, typer.Option("--as", metavar="NAME", help="Store one file under this name.")] = "",
    as_text: Annotated[
        bool,
        typer.Option("--text", help="Store as texts: Python files become macros, and folders give all their files."),
    ] = False,
    replace: Replace = False,
    skip_bad: Annotated[
        bool, typer.Option("--skip-bad", help="Store the other files if some cannot be stored.")
    ] = False,
    root: Annotated[
        list[str] | None,
        typer.Option(
            "--root", metavar="FOLDER", help="An import root: name the files below it from there. Repeatable."
        ),
    ] = None,
    json: Json = False,
) -> None:
    """Store files, folders, packages, notebooks or loose words. Other files become texts.

    Example: `jod put src/ explore.ipynb`
    """
    if paths == ["-"]:
        report = putting.put(text=read_bytes("-"), as_name=as_name, as_text=as_text, replace=replace)
    else:
        with output.progress("Reading") as progress:
            report = putting.put(
                *paths,
                as_name=as_name,
                as_text=as_text,
                replace=replace,
                skip_bad=skip_bad,
                root=root or (),
                progress=progress,
            )
    return output.as_json(report) if json else show_stored(report)


def show_stored(report: putting.PutReport) -> None:
    output.notes(report.notes)
    changed = [stored for stored in report.stored if stored.outcome != "unchanged"]
    if len(changed) > _LISTED:
        changed = [stored for stored in changed if stored.kind != "data file"]
    if len(changed) <= _LISTED:
        output.table((stored.outcome, stored.name, _remark(stored)) for stored in changed)
    counts = Counter((stored.outcome, stored.kind) for stored in report.stored)
    totals = ", ".join(f"{output.count(number, kind)} {outcome}" for (outcome, kind), number in sorted(counts.items()))
    output.line(
        f"{report.dictionary}: {totals or 'nothing stored'}"
        + (f" (revision {report.revision})" if report.revision else "")
    )


def _remark(stored: Stored) -> str:
    return {"module": output.count(stored.words, "word"), "word": ""}.get(stored.kind, stored.kind)
