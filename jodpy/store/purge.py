"""Erases things from a dictionary and from all its history."""

import re
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from jodpy.errors import BadSource, JodError
from jodpy.source.cutting import without_words
from jodpy.store import database, history, index, lineage
from jodpy.store.changes import Change
from jodpy.store.entries import Entry, Group
from jodpy.store.path import Found


def erase(change: Change, things: list[Found]) -> list[str]:
    """Erase every version of these things, which are deleted already. Returns notes on what still holds their text."""
    traces: set[str] = set()
    words: dict[str, set[str]] = {}
    named = (lineage.with_former_names(thing) if thing.kind == "word" else [thing] for thing in things)
    mentioned: list[Found] = []
    for found in [found for names in named for found in names]:
        if found.kind == "word":
            for module in lineage.homes_of(found):
                words.setdefault(module, set()).add(found.name.rpartition(".")[2])
        else:
            mentioned += _erase_entry(change, found.kind, found.name, traces)
        mentioned.append(found)
    _erase_mentions(change, mentioned)
    for module, names in words.items():
        _erase_words(change, module, names, traces)
    change.connection.execute("DELETE FROM contents WHERE sha NOT IN (SELECT sha FROM entries)")
    return _leftovers(change, traces)


def erase_past(change: Change, things: list[Found]) -> list[str]:
    """Erase what these things were before, and keep what they are. Returns notes on what still holds that text."""
    traces: set[str] = set()
    dictionary = change.dictionary
    for found in things:
        if found.kind == "word":
            for word in lineage.with_former_names(found):
                for module in lineage.homes_of(word):
                    _erase_words(change, module, {word.name.rpartition(".")[2]}, traces, found.word.source)
        for kind, name in [("doc", found.label), *([found[:2]] if found.kind != "word" else [])]:
            now = dictionary.entry(kind, name)
            past = dictionary.entries_where("kind = ? AND name = ?", kind, name)
            traces.update(old.data.decode(errors="replace") for old in past if not now or old.data not in now.data)
            # The past becomes the present, and not a gap, so that no undo takes the thing for a new one.
            _rewrite(change, kind, [name], partial(_always, now))
    change.connection.execute("DELETE FROM contents WHERE sha NOT IN (SELECT sha FROM entries)")
    return _leftovers(change, traces)


def _always(replacement: Entry | None, _: Entry) -> Entry | None:
    return replacement


def compact(file: Path) -> None:
    """Rewrite the file, so that no free page or spare room in it keeps an old byte."""
    try:
        with database.opened(file) as connection:
            database.patiently(connection, "VACUUM")
    except JodError as error:
        remedy = "The purge itself is done. Finish it with SQLite's `VACUUM`."
        raise JodError(f"could not be compacted: {error.cause}", remedy, error.place) from None


def _erase_entry(change: Change, kind: str, name: str, traces: set[str]) -> list[Found]:
    """Returns the words that it ever held."""
    entries = change.dictionary.entries_where("kind = ? AND name = ?", kind, name)
    traces.update(entry.data.decode(errors="replace") for entry in entries)
    change.connection.execute("DELETE FROM entries WHERE kind = ? AND name = ?", [kind, name])
    change.connection.execute(
        "DELETE FROM files WHERE kind GLOB ? AND name = ?", [f"{kind}*", name]
    )  # former links too
    versions = index.tolerant_rows([entry.source for entry in entries if kind == "module"])
    return [Found("word", word, change.dictionary) for word in {word[0] for rows in versions for word in rows.words}]


def _erase_words(change: Change, module: str, names: set[str], traces: set[str], kept: str = "") -> None:
    """Cut words from each version of a module, except where their source is `kept`."""

    def without(entry: Entry) -> Entry | None:
        try:
            rows = index.rows_of(entry.source)
        except BadSource as error:
            cause = f"a past version of {module} cannot be read ({error.cause})"
            raise JodError(cause, f"Purge the whole module: `jod del --purge module:{module}`.") from None
        if not (sources := [word[-1] for word in rows.words if word[2] in names]) or sources == [kept]:
            return entry
        traces.update(source for source in sources if source.strip() not in kept)
        if entry.source.is_loose and all(word[2] in names for word in rows.words):
            return None
        return entry._replace(data=without_words(entry.source, names, all_comments=True).data)

    _rewrite(change, "module", [module], without)


def _erase_mentions(change: Change, things: list[Found]) -> None:
    """Erase the things' documents, their places in groups, and the commands in the log that name them."""
    documents = [[found.label] for found in things]
    change.connection.executemany("DELETE FROM entries WHERE kind = 'doc' AND name = ?", documents)
    methods = [[f"method:{found.name}."] for found in things if found.kind == "word"]
    change.connection.executemany("DELETE FROM entries WHERE kind = 'doc' AND instr(name, ?) = 1", methods)
    labels = {found.label for found in things} | {found.name for found in things if found.kind == "word"}
    groups = history.names_ever(change.dictionary, "group")
    _rewrite(change, "group", groups, lambda entry: Group.from_entry(entry).without(labels).entry())
    lasts = {found.name.rpartition("." if found.kind in ("word", "module") else "/")[2] for found in things}
    either = "|".join(re.escape(last).replace("_", "[^ ]") for last in lasts)  # `a_b` came from `a-b.py`
    spelled = re.compile(rf"(?<!\S)\S*(?<!\w)({either})(?!\w)\S*")
    for revision in history.revisions(change.dictionary):
        verb, space, rest = revision.command.partition(" ")
        if spelled.search(rest):
            command = verb + space + spelled.sub("(purged)", rest)
            change.connection.execute("UPDATE revisions SET command = ? WHERE id = ?", [command, revision.number])


def _rewrite(change: Change, kind: str, names: Iterable[str], edit: Callable[[Entry], Entry | None]) -> None:
    """Edit every version of entries in place. The current one of a module must come out the same, as it is indexed."""
    connection = change.connection
    for name in names:
        for (row,) in change.dictionary.query("SELECT id FROM entries WHERE kind = ? AND name = ?", kind, name):
            [old] = change.dictionary.entries_where("id = ?", row)
            if (new := edit(old)) is None:
                connection.execute("DELETE FROM entries WHERE id = ?", [row])
            elif new != old:
                sql = "UPDATE entries SET sha = ?, props = ? WHERE id = ?"
                connection.execute(sql, [*change.store_content(new), row])


def _leftovers(change: Change, traces: set[str]) -> list[str]:
    """Where the same text also is, as in a copy."""
    holders = {
        f"{kind}:{name}"
        for trace in traces
        if trace.strip()
        for kind in ("module", "text", "data", "doc")
        for name in history.names_ever(change.dictionary, kind, holding=trace.strip())
    }
    return [f"the same text is, or once was, in {holder}, which was not purged" for holder in sorted(holders)]
