"""`jod rename`, `jod move` and `jod merge`."""

from typing import TYPE_CHECKING, Annotated

import typer

import jodpy
from jodpy.cli import output
from jodpy.cli.options import (
    DryRun,
    Json,
    stored_name,
)

if TYPE_CHECKING:
    from jodpy.refactor.commit import Refactored

Anyway = Annotated[bool, typer.Option("--force", help="Go ahead in spite of the places that may break.")]


def rename(
    old: Annotated[str, stored_name("OLD", "The word, or `module:NAME`.")],
    new: Annotated[str, typer.Argument(metavar="NEW", help="Its new name.")],
    dry_run: DryRun = False,
    force: Anyway = False,
    json: Json = False,
) -> None:
    """Rename a word or a module, with every reference following.

    Example: `jod rename helpers.clean clean_row --dry-run`
    """
    _report(jodpy.rename(old, new, dry_run=dry_run, force=force), dry_run, json)


def move(
    words: Annotated[list[str], stored_name("WORD...", "The words.")],
    module: Annotated[str, stored_name("MODULE", "Their new module. It is made if it is new.")],
    dry_run: DryRun = False,
    force: Anyway = False,
    json: Json = False,
) -> None:
    """Move words to another module, and mend the imports on both sides.

    Example: `jod move daily.parse_amount helpers.money`
    """
    _report(jodpy.move(*words, module, dry_run=dry_run, force=force), dry_run, json)


def merge(
    keep: Annotated[str, stored_name("KEEP", "The word that stays.")],
    others: Annotated[list[str], stored_name("OTHER...", "Its copies.")],
    dry_run: DryRun = False,
    force: Anyway = False,
    json: Json = False,
) -> None:
    """Send the callers of copied words to one of them, and delete the copies.

    Example: `jod merge helpers.clean daily.clean weekly.tidy`
    """
    _report(jodpy.merge(keep, *others, dry_run=dry_run, force=force), dry_run, json)


def _report(result: "Refactored", dry_run: bool, json: bool) -> None:
    if json:
        return output.as_json(result)
    if dry_run:
        output.source(result.diff.encode(errors="backslashreplace"), "diff")
    for risk in result.doubts:
        output.note(f"warning: {risk}")
    output.notes(result.notes)
    counts = ((len(result.modules), "module"), (len(result.groups), "group"))
    changed = " and ".join(output.count(number, what) for number, what in counts if number)
    if dry_run:
        output.note(f"dry run: {changed} would change")
    else:
        output.line(f"{result.summary}: {changed} changed (revision {result.revision})")
