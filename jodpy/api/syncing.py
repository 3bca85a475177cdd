"""`sync`: bring files and the first dictionary into step."""

from pathlib import Path
from typing import NamedTuple

from jodpy.errors import UnknownName, UsageError, did_you_mean, first_few
from jodpy.source.files import shown
from jodpy.store import syncing
from jodpy.store.dictionary import Dictionary
from jodpy.store.patches import unified
from jodpy.store.path import DictionaryPath, is_ending, is_made, split_kind
from jodpy.store.syncing import Step


class Synced(NamedTuple):
    action: str  # store, write, move, create, overwrite, conflict, held, bad, missing, prune or deleted
    kind: str
    name: str
    file: Path
    detail: str
    patch: str  # a unified diff, for a dry run or a conflict


class SyncReport(NamedTuple):
    dictionary: str
    revision: int | None
    steps: list[Synced]
    notes: list[str]

    @property
    def problems(self) -> list[Synced]:
        return [step for step in self.steps if step.action in ("conflict", "bad", "held")]


def sync(*names: str, dry_run: bool = False, keep: str = "", prune: bool = False) -> SyncReport:
    """Store the files that changed, and write back the modules and texts that changed.

    `names` are modules, texts, files or folders; by default, all. Where both sides changed, both
    are left as they are and the report has a problem, unless `keep` is `file` or `stored`.
    `prune` deletes the entries whose files are gone.
    """
    if keep not in ("", "file", "stored") or (keep and not names):
        raise UsageError("--keep takes `file` or `stored`, and names", "For example: `jod sync pkg.io --keep file`.")
    with DictionaryPath() as path:
        name = path.first.name
        if (not is_made(path.first) and not names) or path.project:
            return SyncReport(name, None, [], [])
        if dry_run:
            steps, notes = _steps(path.first, names, keep, prune)
            return SyncReport(name, None, _reported(steps, True), notes)
        with path.changing(" ".join(["sync", *names])) as change:
            steps, notes = _steps(path.first, names, keep, prune)
            more_steps, more_notes = syncing.apply(change, steps)
        return SyncReport(name, change.revision, _reported(steps + more_steps, False), notes + more_notes)


def _steps(dictionary: Dictionary, names: tuple[str, ...], keep: str, prune: bool) -> tuple[list[Step], list[str]]:
    """The steps for these names, and notes."""
    planned = syncing.plan(dictionary) if is_made(dictionary) else []
    chosen = {step.key for name in names for step in _named(planned, name)} or {step.key for step in planned}
    settled = [syncing.settled(step, keep, prune) if step.key in chosen else step for step in planned]
    steps = syncing.whole_changes(settled, chosen)
    if names:
        return steps, _notes_on_halves(settled, steps)
    if not (unlinked := syncing.linked_elsewhere(dictionary, steps)):
        return steps, []
    cause = "put from another JOD_HOME, or before the dictionary's file moved"
    return steps, [f"not compared with any file, since {cause}: {first_few(unlinked)}; `jod put` links them here"]


def _notes_on_halves(planned: list[Step], taken: list[Step]) -> list[str]:
    """To keep one file of a refactoring is right only if the user has merged its change into that file."""
    dropped = {revision for step in taken if step.action == "store" for revision in step.revisions}
    others = [shown(step.file) for step in planned if step.action in syncing.WRITES and step.revisions & dropped]
    if not others:
        return []
    return [
        f"the rest of the same change is in {first_few(others)}, which the next sync writes;"
        " if you did not merge the change into this file, give those `--keep file` too"
    ]


def _named(steps: list[Step], given: str) -> list[Step]:
    name, kinds = split_kind(given)
    of_kind, place = [step for step in steps if step.kind in kinds], Path(given).resolve()
    found = [step for step in of_kind if step.name == name or step.file.resolve().is_relative_to(place)]
    endings = [step for step in of_kind if is_ending(step.kind, step.name, name)]
    if not found and len(endings) != 1:
        close = f"It could be {' or '.join(step.name for step in endings)}. " if endings else ""
        raise UnknownName(
            f"{given!r} names no one module or text that has a file",
            f"{close or did_you_mean(name, [step.name for step in steps])}`jod put FILE` links a file.",
        )
    return found or endings


def _reported(steps: list[Step], with_patches: bool) -> list[Synced]:
    return [
        Synced(*step[:4], step.detail, _patch(step) if with_patches or step.action == "conflict" else "")
        for step in steps
        if step.action != "none"
    ]


def _patch(step: Step) -> str:
    stored, file = f"{step.name} (stored)", f"{shown(step.file)} (file)"
    if step.action in ("store", "conflict"):
        return unified(step.stored, step.on_disk, stored, file)
    return unified(step.on_disk, step.stored, file, stored) if step.action in syncing.WRITES else ""
