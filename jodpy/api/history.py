"""`log`, `diff` and `undo`."""

import re
from contextlib import suppress
from typing import NamedTuple

from jodpy.api.reading import find_or_follow, get
from jodpy.errors import UnknownName, UsageError
from jodpy.program.methods import search_method
from jodpy.store import history, lineage
from jodpy.store.dictionary import Dictionary
from jodpy.store.entries import Entry, as_shown
from jodpy.store.history import Difference
from jodpy.store.patches import unified
from jodpy.store.path import DictionaryPath, Found, is_made, split_revision

_REVISION = re.compile(r"@?(\d{1,18})")


class Logged(NamedTuple):
    dictionary: str
    revision: int
    time: str  # ISO 8601, in UTC
    command: str
    changes: list[Difference]


class Patch(NamedTuple):
    kind: str
    name: str
    text: str  # a unified diff


def log(name: str = "", *, limit: int | None = None) -> list[Logged]:
    """The first dictionary's revisions, newest first; or those that changed one thing or its document."""
    with DictionaryPath() as path:
        if not name:
            revisions = history.revisions(path.first)[:limit] if is_made(path.first) else []
            return [_logged_whole(path.first, revision) for revision in revisions]
        found = _find_ever(path, name)
        changes: dict[int, list[Difference]] = {}
        for thing in (found, Found("doc", found.label, found.dictionary)):
            for number, outcome in lineage.changes_to(thing):
                changes.setdefault(number, []).append(Difference(*as_shown(*thing[:2]), outcome))
        revisions = [revision for revision in history.revisions(found.dictionary) if revision.number in changes][:limit]
        return [_logged(found.dictionary, revision, changes[revision.number]) for revision in revisions]


def _find_ever(path: DictionaryPath, name: str) -> Found:
    """What a name stands for, or once stood for. That may be a method."""
    try:
        return lineage.find_ever(path, name)
    except UnknownName:
        if method := search_method(path, name):
            return method.found
        owner, _, member = name.removeprefix("method:").rpartition(".")
        with suppress(UnknownName):
            word = lineage.find_ever(path, f"word:{owner}")
            if any(lineage.changes_to(gone := Found("method", f"{word.name}.{member}", word.dictionary))):
                return gone
        raise


def _logged(dictionary: Dictionary, revision: history.Revision, changes: list[Difference]) -> Logged:
    return Logged(dictionary.name, revision.number, revision.time.isoformat(), revision.command, changes)


def _logged_whole(dictionary: Dictionary, revision: history.Revision) -> Logged:
    changes = history.differences(dictionary, revision.number - 1, revision.number)
    return _logged(dictionary, revision, [Difference(*as_shown(*change[:2]), change.outcome) for change in changes])


def undo(revision: int | None = None) -> Logged:
    """Take back the last change, or the revision given. That is a new revision, which is returned."""
    with DictionaryPath() as path, path.changing("undo") as change:
        history.undo(change, revision)
        return _logged_whole(path.first, history.revisions(path.first)[0])


def diff(old: str | int = "", new: str | int = "") -> list[Patch]:
    """What changed.

    With nothing, in the last revision; with a number, in that one; with two, between them. With a
    name, in its last change; with `NAME@REVISION`, since then; with two names, from one to the other.
    """
    given = [str(argument) for argument in (old, new) if argument != ""]
    numbers = [int(match[1]) for argument in given if (match := _REVISION.fullmatch(argument))]
    if len(numbers) == len(given):
        with DictionaryPath() as path:
            return _between(path.first, numbers) if numbers or is_made(path.first) else []
    if numbers:
        raise UsageError("diff takes names or revisions, not both", "Give a name its revision as `NAME@3`.")
    if len(given) == 2:
        return _compared(*given)
    name, revision = split_revision(given[0])
    with DictionaryPath() as path:
        found = _find_ever(path, name)
        if revision is None:
            revision = max(number for number, _ in lineage.changes_to(found)) - 1
        history.require(found.dictionary, revision)
        before, after = (lineage.state_at(found, number) for number in (revision, history.latest(found.dictionary)))
        return _patches(found.kind, found.name, before, after, f"{found.name}@{revision}", found.name)


def _between(dictionary: Dictionary, numbers: list[int]) -> list[Patch]:
    if not is_made(dictionary):
        raise UnknownName(f"dictionary {dictionary.name} has no revisions")
    for number in numbers:
        history.require(dictionary, number)
    new = numbers[-1] if numbers else history.latest(dictionary)
    old = numbers[0] if len(numbers) == 2 else new - 1
    patches = []
    for change in history.differences(dictionary, old, new):
        kind, name = as_shown(change.kind, change.name)
        before, after = (history.entry_at(dictionary, change.kind, change.name, number) for number in (old, new))
        patches += _patches(kind, name, before, after, f"{name}@{old}", f"{name}@{new}")
    return patches


def _compared(old: str, new: str) -> list[Patch]:
    states: list[Entry | str | None] = []
    for name in (old, new):
        with DictionaryPath() as path:
            found = find_or_follow(path, name)
            states.append(get(name) if found.kind in ("word", "method") else found.dictionary.entry(*found[:2]))
    return _patches(found.kind, found.name, states[0], states[1], old, new)


def _patches(
    kind: str, name: str, old: Entry | str | None, new: Entry | str | None, old_label: str, new_label: str
) -> list[Patch]:
    text = unified(old, new, old_label, new_label)
    return [Patch(kind, name, text)] if text else []
