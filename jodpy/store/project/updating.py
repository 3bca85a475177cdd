"""Brings a project's dictionary up to date with its files. Only what has changed is read."""

import json
import os
import time
import zlib
from collections.abc import Iterable
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any, NamedTuple

from jodpy.errors import BadSource, JodError
from jodpy.source import files
from jodpy.store import index
from jodpy.store.built import is_built
from jodpy.store.changes import Change
from jodpy.store.entries import Entry
from jodpy.store.notices import notify, progress_bar
from jodpy.store.project.dictionary import ProjectDictionary, stamp_of
from jodpy.store.project.naming import imports_in
from jodpy.store.project.settings import PYPROJECT

_TABLES = (
    "TABLE IF NOT EXISTS index_files (place BLOB PRIMARY KEY, stamp INTEGER, facts TEXT) WITHOUT ROWID",
    "TABLE IF NOT EXISTS index_places (kind TEXT, name TEXT, place TEXT, PRIMARY KEY (kind, name)) WITHOUT ROWID",
    "INDEX IF NOT EXISTS index_places_place ON index_places (place)",
)
_QUICK_TO_READ = 50  # modules
_LARGE_BYTES = 4 * 1024 * 1024  # a larger file is read only by a build that needs it


class Seen(NamedTuple):
    """A file or folder as it was when it was read."""

    stamp: int
    facts: Any  # all else that bears on which entries there are: a folder's listing, or a module's imports


def update(change: Change, dictionary: ProjectDictionary, rescan: bool = False) -> None:
    if not rescan and dictionary.journal.exists() and not dictionary.read_only:
        from jodpy.store.rewriting import recover

        recover(dictionary.journal)
    stale = [""] if rescan else list(dictionary.stale_places())
    for table in _TABLES:
        change.connection.execute(f"CREATE {table}")
    if stale and not _update_contents(change, dictionary, stale):
        from jodpy.store.project.scanning import Scan

        Scan(change, dictionary).run()


def _update_contents(change: Change, dictionary: ProjectDictionary, stale: list[str]) -> bool:
    """The quick way, for edits that leave the same entries under the same names. False if that is not so."""
    seen, edited = {}, []
    for place in stale:
        file = dictionary.project.folder / place
        known = dictionary.query("SELECT facts FROM index_files WHERE place = ?", os.fsencode(place))
        if not known or not file.exists() or place == PYPROJECT or (place.startswith("jod.d/") and file.is_file()):
            return False
        seen[place] = look_at(file)
        entries = [entry for key in dictionary.entries_from(file) if (entry := dictionary.entry(*key))]
        if seen[place].facts != json.loads(known[0][0]) or not (entries or file.is_dir()):
            return False
        try:
            edited += [(entry._replace(data=contents(entry.kind, file)), file) for entry in entries]
        except BadSource:
            return False
    store(change, edited)
    remember(change, seen)
    return True


def contents(kind: str, file: Path) -> bytes:
    """The bytes to store. A damaged notebook gets a stand-in, so that `check` and refactorings know of it."""
    if kind != "module" or file.suffix.lower() != ".ipynb":
        return files.stored_form(kind, file)
    from jodpy.source import notebook

    data = files.read_bytes(file)
    try:
        return notebook.strip(data, files.shown(file))
    except notebook.Damaged as fault:
        return notebook.stand_in(data, fault)


def look_at(path: Path) -> Seen:
    """Call this before reading the file, so that a change in between shows the next time."""
    try:
        stat = path.stat()
        facts = _facts(path, stat.st_size)
    except OSError:
        return Seen(0, None)
    # A second change within the same tick of the file system's clock would leave the same stamp.
    tick = 2_000_000_000 if stat.st_mtime_ns % 1_000_000_000 == 0 else 20_000_000
    return Seen(0 if abs(time.time_ns() - stat.st_ctime_ns) < tick else stamp_of(stat), facts)


def _facts(path: Path, size: int) -> Any:
    if path.is_dir():
        names = (name for name in os.listdir(path) if name == ".gitignore" or name[0] != ".")
        return zlib.crc32(os.fsencode("/".join(sorted(set(names) - {"__pycache__"}))))
    if path.suffix.lower() not in files.SUFFIXES:
        return "large" if size > _LARGE_BYTES else "file"
    with suppress(BadSource):
        if path.suffix.lower() == ".ipynb":
            return imports_in(files.SourceFile(path, path.parent).read().text().encode())
        return "built" if is_built(path) else imports_in(files.read_bytes(path))
    return []


def store(change: Change, read: Iterable[tuple[Entry, Path]]) -> None:
    """A module that does not parse is stored too, so that it stops only what needs it."""
    changed = [(entry, file) for entry, file in read if change.dictionary.entry(*entry[:2]) != entry]
    modules = sorted((pair for pair in changed if pair[0].kind == "module"), key=lambda pair: -len(pair[0].data))
    faults: list[JodError] = []
    analysed = index.analyse_all([(entry.source, files.shown(file)) for entry, file in modules])
    with progress_bar.get()("Reading") if len(modules) > _QUICK_TO_READ else nullcontext() as progress:
        for done, ((entry, _), rows) in enumerate(zip(modules, analysed, strict=True), 1):
            faults += [rows] if isinstance(rows, BadSource) else []
            change.put(entry, index.unreadable(entry.source, rows) if isinstance(rows, BadSource) else rows)
            if progress:
                progress(done, len(modules))
    change.put_all([entry for entry, _ in changed if entry.kind != "module"])
    report(faults, "what needs that file will be refused")


def remember(change: Change, seen: dict[str, Seen]) -> None:
    rows = [(os.fsencode(place), stamp, json.dumps(facts)) for place, (stamp, facts) in seen.items()]
    change.connection.executemany("INSERT OR REPLACE INTO index_files VALUES (?, ?, ?)", rows)


def report(faults: list[JodError], effect: str, most: int = 10) -> None:
    for fault in sorted(faults, key=lambda fault: fault.place)[:most]:
        notify(f"{fault.place}: {fault.cause}; {effect}")
    if faults[most:]:
        notify(f"likewise {len(faults) - most:,} more files; `exclude` in [tool.jod] leaves files out")
