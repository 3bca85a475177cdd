"""`jod sync`."""

from typing import Annotated

import typer

from jodpy.api import syncing
from jodpy.cli import output
from jodpy.cli.options import (
    DryRun,
    Json,
    stored_name,
)
from jodpy.errors import JodError
from jodpy.source.files import shown


def sync(
    names: Annotated[
        list[str] | None,
        stored_name("[NAME]...", "Modules, texts, files or folders; by default, all."),
    ] = None,
    dry_run: DryRun = False,
    keep: Annotated[
        str, typer.Option("--keep", metavar="file|stored", help="Let this side win, for the names given.")
    ] = "",
    prune: Annotated[bool, typer.Option("--prune", help="Delete the modules and texts whose files are gone.")] = False,
    json: Json = False,
) -> None:
    """Store the files that changed, write back what changed in the dictionary, and stop where both did.

    Example: `jod sync --dry-run`
    """
    report = syncing.sync(*names or (), dry_run=dry_run, keep=keep, prune=prune)
    if json:
        output.as_json(report)
    else:
        _show(report, dry_run)
    if problems := report.problems:
        causes = [_cause(step) for step in problems]
        remedy = (
            "Both sides were left as they are. Merge into the file, then `jod sync NAME --keep file`;"
            " or `--keep stored`, which saves the file as FILE.orig."
        )
        has_conflict = any(step.action == "conflict" for step in problems)
        raise JodError("\n".join(causes), remedy if has_conflict else "Mend or bring back that file, and sync again.")


def _cause(step: syncing.Synced) -> str:
    if step.action == "bad":
        return step.detail
    if step.detail:
        return f"{shown(step.file)} was not written: {step.detail}"
    return f"{shown(step.file)} and {step.kind} {step.name} both changed"


def _show(report: syncing.SyncReport, dry_run: bool) -> None:
    output.notes(report.notes)
    rows = (
        (step.action, step.name, shown(step.file), "" if step.action == "bad" else step.detail) for step in report.steps
    )
    output.table(rows)
    output.source("".join(step.patch for step in report.steps).encode(errors="replace"), "diff")
    if any(step.action == "missing" for step in report.steps):
        output.notes(["a missing file's code is still stored: `jod put` its new place, or `jod sync --prune`"])
    if not report.steps:
        output.line(f"{report.dictionary}: all {'linked ' if report.notes else ''}files are in step")
    elif dry_run:
        output.note("dry run: nothing was changed")
    elif report.revision:
        output.line(f"{report.dictionary}: revision {report.revision}")
