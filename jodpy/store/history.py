"""A dictionary's past: its revisions, what each one changed, and how it stood after one."""

from datetime import UTC, datetime
from itertools import takewhile
from typing import NamedTuple

from jodpy.errors import JodError, UnknownName, first_few
from jodpy.store import database, index
from jodpy.store.changes import Change
from jodpy.store.dictionary import Dictionary
from jodpy.store.entries import Entry, as_shown
from jodpy.store.project.dictionary import UPDATE


class Revision(NamedTuple):
    number: int
    time: datetime
    command: str
    undoes: int | None


def revisions(dictionary: Dictionary) -> list[Revision]:
    """The newest first."""
    rows = dictionary.query("SELECT id, time, command, undoes FROM revisions ORDER BY id DESC")
    try:
        return [Revision(number, datetime.fromisoformat(time), *rest) for number, time, *rest in rows]
    except (TypeError, ValueError):
        raise database.damaged(dictionary.file, "the time of a revision cannot be read") from None


def latest(dictionary: Dictionary) -> int:
    return int(dictionary.query("SELECT coalesce(max(id), 0) FROM revisions")[0][0])


def time_of(dictionary: Dictionary, revision: int) -> str:
    """Empty if there is no such revision."""
    return "".join(time for (time,) in dictionary.query("SELECT time FROM revisions WHERE id = ?", revision))


def revision_before(dictionary: Dictionary, time: datetime) -> int:
    moment = time.astimezone(UTC).isoformat(timespec="microseconds")
    return int(dictionary.query("SELECT coalesce(max(id), 0) FROM revisions WHERE time < ?", moment)[0][0])


def require(dictionary: Dictionary, revision: int) -> None:
    if not 0 <= revision <= latest(dictionary):
        raise _no_revision(dictionary, revision)


def _no_revision(dictionary: Dictionary, revision: int) -> UnknownName:
    return UnknownName(f"dictionary {dictionary.name} has no revision {revision}", "`jod log` lists its revisions.")


class Difference(NamedTuple):
    kind: str
    name: str
    outcome: str  # added, changed or deleted


def differences(dictionary: Dictionary, old: int, new: int) -> list[Difference]:
    """The entries that are not the same after revision `new` as after revision `old`."""
    sql = """
        SELECT kind, name, since <= ?1, sha, props FROM entries
        WHERE (since > ?1 AND since <= ?2 AND coalesce(until > ?2, 1)) OR (until > ?1 AND until <= ?2 AND since <= ?1)
    """
    before, after = dict[tuple[str, str], object](), dict[tuple[str, str], object]()
    for kind, name, is_earlier, *content in dictionary.query(sql, *sorted((old, new))):
        (before if is_earlier == (old < new) else after)[kind, name] = content
    return [
        Difference(*key, "added" if key not in before else "changed" if key in after else "deleted")
        for key in sorted(before | after)
        if before.get(key) != after.get(key)
    ]


def entry_at(dictionary: Dictionary, kind: str, name: str, revision: int) -> Entry | None:
    condition = "kind = ?1 AND name = ?2 AND since <= ?3 AND coalesce(until > ?3, 1)"
    return next(iter(dictionary.entries_where(condition, kind, name, revision)), None)


def touching(dictionary: Dictionary, kind: str, name: str) -> set[int]:
    """The revisions that added, changed or deleted an entry."""
    rows = dictionary.query("SELECT since, until FROM entries WHERE kind = ? AND name = ?", kind, name)
    return {number for row in rows for number in row if number}


def revisions_since(dictionary: Dictionary, kind: str, name: str, sha: str, or_named: bool) -> frozenset[int]:
    """The revisions that changed an entry since it last had these bytes; with `or_named`, since it got its name."""
    rows = dictionary.query(
        "SELECT since, sha FROM entries WHERE kind = ? AND name = ? ORDER BY since DESC", kind, name
    )
    return frozenset(since for since, _ in takewhile(lambda row: or_named or row[1] != sha, rows))


def moves_in(dictionary: Dictionary, revision: int) -> dict[tuple[str, str], str]:
    """The former name of each entry that a revision renamed, by its kind and new name."""
    rows = dictionary.query("SELECT kind, name, path FROM files WHERE kind GLOB ?", f"*<{revision}")
    return {(kind.partition("<")[0], name): former.decode() for kind, name, former in rows}


def names_ever(dictionary: Dictionary, kind: str, holding: str = "") -> list[str]:
    """The names of past and present entries; with `holding`, only those whose bytes have ever held that text."""
    sql = (
        "SELECT DISTINCT name FROM entries JOIN contents USING (sha) WHERE kind = ?1 AND (?2 = x'' OR instr(data, ?2))"
    )
    return [name for (name,) in dictionary.query(f"{sql} ORDER BY name", kind, holding.encode(errors="replace"))]


class PastDictionary(Dictionary):
    """A dictionary as it stood after a revision: a copy in memory, with no links to files."""

    def __init__(self, dictionary: Dictionary, revision: int) -> None:
        require(dictionary, revision)
        super().__init__(dictionary.name, dictionary.file, read_only=True)
        self.project = dictionary.project
        self.keep_in_memory(connection := database.in_memory(dictionary.connection))
        connection.execute("DELETE FROM entries WHERE since > ?", [revision])
        connection.execute("UPDATE entries SET until = NULL WHERE until > ?", [revision])
        connection.execute("DELETE FROM revisions WHERE id > ?", [revision])
        changed = [
            difference.name
            for difference in differences(dictionary, revision, latest(dictionary))
            if difference.kind == "module"
        ]
        for name in changed:
            index.remove(connection, name)
        for rows in index.tolerant_rows([entry.source for name in changed if (entry := self.entry("module", name))]):
            index.insert(connection, rows)


def undo(change: Change, revision: int | None) -> None:
    """Take back a revision; by default the last one that still stands and is not itself an undo.

    In a project, the default passes over what was changed in the files, by an editor or by git.
    """
    dictionary = change.dictionary
    target = _last_standing(dictionary) if revision is None else _numbered(dictionary, revision)
    made = differences(dictionary, target.number - 1, target.number)
    later = {difference[:2] for difference in differences(dictionary, target.number, latest(dictionary))}
    if blocked := [" ".join(as_shown(*difference[:2])) for difference in made if difference[:2] in later]:
        # In a project, what stands after jodpy's last change came from an editor or from git.
        way = "Take it back with git" if dictionary.project and revision is None else "Undo the later revisions first"
        raise JodError(
            f"revision {target.number} cannot be undone alone: {first_few(blocked)} changed again since",
            f"{way}, or read the old text with `jod get NAME@{target.number - 1}`.",
        )
    if dictionary.project and target.number == 1:
        raise JodError("revision 1 only read the project's files", "To undo it would delete them all.")
    if not made:
        raise JodError(f"revision {target.number} left nothing to undo")
    change.command, change.undoes = f"undo {target.number}", target.number
    old = {difference[:2]: entry_at(dictionary, *difference[:2], target.number - 1) for difference in made}
    for (kind, name), former in moves_in(dictionary, target.number).items():
        now, before = dictionary.entry(kind, name), old.get((kind, former))
        if now and before and old.get((kind, name), now) is None and not dictionary.has(kind, former):
            change.move(now, before)
            del old[kind, name], old[kind, former]
    change.put_all([entry for entry in old.values() if entry])
    for key, entry in old.items():
        if entry:
            change.restore_link(*key, target.number)
        else:
            change.delete(*key)


def _numbered(dictionary: Dictionary, number: int) -> Revision:
    if found := next((revision for revision in revisions(dictionary) if revision.number == number), None):
        return found
    raise _no_revision(dictionary, number)


def _last_standing(dictionary: Dictionary) -> Revision:
    undone = set()
    for revision in revisions(dictionary):
        if revision.number in undone:
            continue
        if revision.undoes:
            undone.add(revision.undoes)
        elif revision.command != UPDATE and differences(
            dictionary, revision.number - 1, revision.number
        ):  # a purge empties some
            return revision
    raise JodError(f"there is nothing to undo in dictionary {dictionary.name}")
