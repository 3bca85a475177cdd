"""Writes to a dictionary: one command, one transaction, one revision.

A row of the table `files` links an entry to a file. Three forms of its `kind` serve renames and undo:

| kind        | its path is                                  |
|-------------|----------------------------------------------|
| `module@12` | the file that it had before revision 12      |
| `module<12` | the name that it had before revision 12      |
| `module>`   | where its file has yet to move, after a rename |
"""

import json
import os
import re
import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

from jodpy.atomic import create_atomically
from jodpy.errors import JodError
from jodpy.store import database, index
from jodpy.store.dictionary import Dictionary, FileLink, digest
from jodpy.store.entries import Entry, require_storable

_QUICK_TO_CHECK = 2_000_000  # bytes, whose pages are checked in a few milliseconds
_NO_FILE = FileLink(Path(), "")


class Change:
    """The writes of one command. Its revision is made by the first write that changes something."""

    def __init__(self, dictionary: Dictionary, command: str) -> None:
        self.dictionary, self.command = dictionary, command
        self.connection = dictionary.connection
        self.revision: int | None = None
        self.undoes: int | None = None
        self._labels: dict[Path, str] = {}
        self._replaced: set[tuple[str, str]] = set()  # the entries that stood before this revision, and no longer do

    def put(self, entry: Entry, rows: index.Rows | None = None) -> bool:
        """Store `entry`, and say whether that changed anything. A module is analysed unless `rows` are given."""
        old = self.dictionary.entry(entry.kind, entry.name)
        if old == entry:
            return False
        if entry.kind == "module" and (old is None or old.source != entry.source):
            rows = rows or index.rows_of(entry.source)
            index.remove(self.connection, entry.name)
            index.insert(self.connection, rows)
        if old is None and (link := self._link_of(*entry[:2])) and link.sha != digest(entry.data):
            self.unlink_file(*entry[:2])  # the file belongs to a deleted namesake
        self._retire(entry.kind, entry.name)
        self.connection.execute(
            "INSERT INTO entries (kind, name, sha, props, since) VALUES (?, ?, ?, ?, ?)",
            [entry.kind, entry.name, *self.store_content(entry), self.revision],
        )
        return True

    def store_content(self, entry: Entry) -> tuple[str, str]:
        """Keep an entry's bytes, and return the `sha` and `props` of its row."""
        require_storable(entry.data, shown := f"{entry.kind} {entry.name}")  # or its dump could not be loaded
        if re.search("[\ud800-\udfff]", json.dumps(entry.props, ensure_ascii=False)):  # bytes that were not UTF-8
            raise JodError(f"the text for {shown} is not UTF-8", "Set your terminal to UTF-8.")
        sha = digest(entry.data)
        self.connection.execute("INSERT OR IGNORE INTO contents VALUES (?, ?)", [sha, entry.data])
        return sha, json.dumps(entry.props, sort_keys=True)

    def put_all(self, entries: Sequence[Entry]) -> None:
        """Store entries that were stored before, whether or not this Python can read them."""
        modules = [entry for entry in entries if entry.kind == "module"]
        for entry, rows in zip(modules, index.tolerant_rows([entry.source for entry in modules]), strict=True):
            self.put(entry, rows)
        for entry in entries:
            if entry.kind != "module":
                self.put(entry)

    def set_or_delete(self, entry: Entry) -> bool:
        """For documents and settings, which do not exist while they are empty."""
        return self.put(entry) if entry.data or entry.props else self.delete(entry.kind, entry.name)

    def delete(self, kind: str, name: str) -> bool:
        if not self.dictionary.has(kind, name):
            return False
        if kind == "module":
            index.remove(self.connection, name)
        self._retire(kind, name)
        if link := self._link_of(kind, name):
            self._keep_for_undo(kind, name, link)
        return True

    def move(self, old: Entry, new: Entry) -> None:
        """Replace a module or data file by one of another name. Its file moves with it, at the next sync."""
        link, target = self._link_of(*old[:2]), self.dictionary.target_of(*old[:2])
        self.delete(*old[:2])
        self.put_all([new])
        row = [f"{new.kind}<{self.revision}", new.name, old.name.encode()]
        self.connection.execute("INSERT OR REPLACE INTO files VALUES (?, ?, '', ?, '')", row)
        if link:
            root = old.root_above(target or link.path)
            self.unlink_file(*old[:2])
            self._relink(new.kind, new.name, link)
            if root and root / new.file != link.path:
                self._relink(f"{new.kind}>", new.name, FileLink(root / new.file, ""))

    def _retire(self, kind: str, name: str) -> None:
        if self.revision is None:
            time = datetime.now(UTC).isoformat(timespec="microseconds")  # which also tells two histories apart
            row = [time, self.command.encode(errors="replace").decode(), self.undoes]
            sql = "INSERT INTO revisions (time, command, undoes) VALUES (?, ?, ?)"
            self.revision = self.connection.execute(sql, row).lastrowid
        current = "kind = ? AND name = ? AND until IS NULL"
        self.connection.execute(f"DELETE FROM entries WHERE {current} AND since = ?", [kind, name, self.revision])
        ended = self.connection.execute(f"UPDATE entries SET until = ? WHERE {current}", [self.revision, kind, name])
        if ended.rowcount:
            self._replaced.add((kind, name))
        if kind == "module":
            self.dictionary.forget(name)

    def _link_of(self, kind: str, name: str) -> FileLink | None:
        return self.dictionary.file_link(kind, name) if self.dictionary.has_links else None

    def link_file(self, entry: Entry, path: Path) -> None:
        """Remember that `path` and `entry` agree now."""
        self._relink(entry.kind, entry.name, FileLink(path, digest(entry.data)))
        if self.dictionary.target_of(entry.kind, entry.name) == path:
            self._relink(f"{entry.kind}>", entry.name, _NO_FILE)

    def unlink_file(self, kind: str, name: str) -> None:
        self._relink(kind, name, _NO_FILE)
        self._relink(f"{kind}>", name, _NO_FILE)

    def restore_link(self, kind: str, name: str, revision: int) -> None:
        """Give an entry the file that it had before `revision`, or `sync` would write it over another's."""
        if former := self._link_of(f"{kind}@{revision}", name):
            self._relink(kind, name, former)

    def _relink(self, kind: str, name: str, new: FileLink) -> None:
        old = self.dictionary.file_link(kind, name) or _NO_FILE
        if old == new or not self.dictionary.has_links:
            return
        if old.path != new.path:
            self._keep_for_undo(kind, name, old)
        if old != _NO_FILE:
            row = [kind, name, self._seal(kind, name, old.path)]
            self.connection.execute("DELETE FROM files WHERE kind = ? AND name = ? AND seal = ?", row)
        if new != _NO_FILE:
            self._insert_link(kind, name, new)

    def _keep_for_undo(self, kind: str, name: str, link: FileLink) -> None:
        """A link that a revision replaces is kept under the kind `KIND@REVISION`."""
        if (kind, name) in self._replaced:
            self._insert_link(f"{kind}@{self.revision}", name, link)

    def _insert_link(self, kind: str, name: str, link: FileLink) -> None:
        row = [kind, name, self._seal(kind, name, link.path), bytes(link.path), link.sha]
        self.connection.execute(
            "INSERT OR REPLACE INTO files (kind, name, seal, path, sha) VALUES (?, ?, ?, ?, ?)", row
        )

    def root_label(self, folder: Path) -> str:
        """The name under which modules from this import root are stored. It holds no path, so it can be dumped."""
        if folder not in self._labels:
            labels = dict(self.connection.execute("SELECT folder, label FROM roots").fetchall())
            base = os.fsencode(folder.name).decode(errors="replace") or "root"
            candidates = (f"{base}-{number}" if number > 1 else base for number in count(1))
            label = labels.get(bytes(folder)) or next(
                candidate for candidate in candidates if candidate not in labels.values()
            )
            row = [label, self._seal("root", label, folder), bytes(folder)]
            self.connection.execute("INSERT OR IGNORE INTO roots (label, seal, folder) VALUES (?, ?, ?)", row)
            self._labels[folder] = label
        return self._labels[folder]

    def _seal(self, kind: str, name: str, path: Path) -> str:
        if self.dictionary.home:
            self.dictionary.home.make_key()
        return self.dictionary.seal(kind, name, bytes(path))


@contextmanager
def changing(dictionary: Dictionary, command: str) -> Iterator[Change]:
    """All that the block writes lands together, or not at all. A missing file is made."""
    require_writable(dictionary)
    dictionary.close()
    if not dictionary.file.exists():
        _create(dictionary.file)
    database.refuse_emptied(dictionary.file)
    with database.explaining(dictionary.file), closing(dictionary):
        dictionary.adopt(connection := database.connect(dictionary.file))
        database.begin_writing(connection)
        _upgrade(connection, dictionary)
        yield Change(dictionary, command)
        database.commit(connection)
        _mark_sound(dictionary)


def empty_database() -> sqlite3.Connection:
    """A dictionary with nothing in it, in memory."""
    from jodpy.store.schema import migrate  # late: sqlite-utils takes longer to import than most writes take

    migrate(connection := sqlite3.connect(":memory:", isolation_level=None))
    index.rebuild(connection, [])
    return connection


def _create(file: Path) -> None:
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with closing(empty_database()) as connection:
        create_atomically(file, connection.serialize(), 0o600)


def require_writable(dictionary: Dictionary) -> None:
    if not is_writable(dictionary):
        if dictionary.project:
            raise JodError(f"{dictionary.file.parent} or JOD_HOME cannot be written, so the project can only be read")
        marked = dictionary.read_only and not dictionary.shipped
        unlock = f", or allow writes with `jod dpset {dictionary.name} --writable`" if marked else ""
        raise JodError(
            f"dictionary {dictionary.name!r} is read-only", f"Put another first on the path with `-d NAME`{unlock}."
        )


def is_writable(dictionary: Dictionary) -> bool:
    file = dictionary.file
    # The journal is made beside the file, so its folder must be writable too.
    return not dictionary.read_only and (
        not file.exists() or all(os.access(place, os.W_OK) for place in (file, file.parent))
    )


def upgraded(connection: sqlite3.Connection, dictionary: Dictionary) -> sqlite3.Connection:
    """A reading connection with today's format and index. A read-only file is upgraded in memory."""
    if not is_writable(dictionary) or not database.format_of(connection, dictionary.file):
        with closing(connection):
            connection = database.in_memory(connection)
    else:
        connection.execute("ROLLBACK")
    database.begin_writing(connection)
    _upgrade(connection, dictionary)
    database.commit(connection)
    database.begin_reading(connection)
    return connection


def _upgrade(connection: sqlite3.Connection, dictionary: Dictionary) -> None:
    version = database.format_of(connection, dictionary.file)
    if not _is_known_sound(dictionary):
        database.check_pages(connection, dictionary.file)  # writing to a damaged file could lose what is left of it
    if version < database.FORMAT_VERSION:
        from jodpy.store.schema import migrate  # late: sqlite-utils takes longer to import than most writes take

        migrate(connection)
    if not index.is_current(connection):
        reader = Dictionary(dictionary.name, dictionary.file)
        reader.adopt(connection)
        index.rebuild(connection, [entry.source for entry in reader.entries("module")])


def _sound_mark(dictionary: Dictionary) -> tuple[Path, str] | None:
    """Where the home notes how a large file was left, and how it is now. Checking it would dwarf a small write."""
    stat = dictionary.file.stat()
    if dictionary.home is None or stat.st_size < _QUICK_TO_CHECK:
        return None
    note = f"{dictionary.name}-{zlib.crc32(bytes(dictionary.file)):08x}.sound"
    return dictionary.home.cache / note, f"{stat.st_ino} {stat.st_size} {stat.st_ctime_ns}"


def _mark_sound(dictionary: Dictionary) -> None:
    with suppress(OSError):  # without the mark, the next write only takes longer
        if mark := _sound_mark(dictionary):
            note, state = mark
            note.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            note.write_text(state)


def _is_known_sound(dictionary: Dictionary) -> bool:
    """Whether nothing has touched the file since this home last wrote it."""
    with suppress(OSError):
        if mark := _sound_mark(dictionary):
            note, state = mark
            return note.read_bytes() == state.encode()
    return False
