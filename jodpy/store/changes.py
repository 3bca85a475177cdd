"""Writes to a dictionary: one command, one transaction, one revision."""

import hashlib
import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from jodpy.errors import JodError
from jodpy.store import database, index
from jodpy.store.dictionary import Dictionary
from jodpy.store.entries import Entry

if TYPE_CHECKING:
    from sqlite_utils import Database


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


class Change:
    """The writes of one command. Its revision is made by the first write that changes something."""

    def __init__(self, dictionary: Dictionary, command: str) -> None:
        self.dictionary, self.command = dictionary, command
        self.connection = dictionary.connection
        self.revision: int | None = None

    @cached_property
    def _db(self) -> "Database":
        return _wrapped(self.connection)

    def put(self, entry: Entry, rows: index.Rows | None = None) -> bool:
        """Store `entry`, and say whether that changed anything. A module is analysed unless `rows` are given."""
        old = self.dictionary.entry(entry.kind, entry.name)
        if old == entry:
            return False
        if entry.kind == "module" and (old is None or old.source != entry.source):
            rows = rows or index.rows_of(entry.source)
            index.remove(self.connection, entry.name)
            index.insert(self.connection, rows)
        self._retire(entry.kind, entry.name)
        sha, props = digest(entry.data), json.dumps(entry.props, sort_keys=True)
        self._db.execute("INSERT OR IGNORE INTO contents VALUES (?, ?)", [sha, entry.data])
        self._db.execute(
            "INSERT INTO entries (kind, name, sha, props, since) VALUES (?, ?, ?, ?, ?)",
            [entry.kind, entry.name, sha, props, self.revision],
        )
        return True

    def delete(self, kind: str, name: str) -> bool:
        if not self.dictionary.has(kind, name):
            return False
        if kind == "module":
            index.remove(self.connection, name)
        self._retire(kind, name)
        return True

    def _retire(self, kind: str, name: str) -> None:
        if self.revision is None:
            time = datetime.now(UTC).isoformat(timespec="seconds")
            self.revision = self._db.table("revisions").insert({"time": time, "command": self.command}).last_pk
        current = "kind = ? AND name = ? AND until IS NULL"
        self._db.execute(f"DELETE FROM entries WHERE {current} AND since = ?", [kind, name, self.revision])
        self._db.execute(f"UPDATE entries SET until = ? WHERE {current}", [self.revision, kind, name])
        if kind == "module":
            self.dictionary.forget(name)

    def link_file(self, entry: Entry, path: Path) -> None:
        """Remember that `path` and `entry` agree now."""
        row = [entry.kind, entry.name, str(path), digest(entry.data)]
        if self.dictionary.file_link(entry.kind, entry.name) != (path, row[-1]):
            self.connection.execute("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?)", row)

    def root_label(self, folder: Path) -> str:
        """The name under which modules from this import root are stored. It holds no path, so it can be dumped."""
        labels = dict(self.connection.execute("SELECT folder, label FROM roots").fetchall())
        if str(folder) not in labels:
            label, taken = folder.name or "root", set(labels.values())
            candidates = (f"{label}-{number}" if number > 1 else label for number in range(1, len(taken) + 2))
            labels[str(folder)] = next(each for each in candidates if each not in taken)
            self._db.table("roots").insert({"label": labels[str(folder)], "folder": str(folder)})
        return str(labels[str(folder)])


@contextmanager
def changing(dictionary: Dictionary, command: str) -> Iterator[Change]:
    """All that the block writes lands together, or not at all. A missing file is made."""
    if not is_writable(dictionary):
        raise JodError(f"dictionary {dictionary.name!r} is read-only", "Put another first on the path: `-d NAME`.")
    dictionary.close()
    database.create_private(dictionary.file)
    try:
        dictionary.adopt(connection := database.connect(dictionary.file))
        connection.execute("BEGIN IMMEDIATE")
        _upgrade(connection, dictionary)
        yield Change(dictionary, command)
        connection.execute("COMMIT")
    except sqlite3.Error as error:
        raise database.explain(error, dictionary.file) from None
    finally:
        dictionary.close()


def is_writable(dictionary: Dictionary) -> bool:
    file = dictionary.file
    # The journal is made beside the file, so its folder must be writable too.
    return not dictionary.read_only and (
        not file.exists() or all(os.access(each, os.W_OK) for each in (file, file.parent))
    )


def upgraded(connection: sqlite3.Connection, dictionary: Dictionary) -> sqlite3.Connection:
    """A reading connection with today's format and index. A read-only file is upgraded in memory."""
    connection.execute("ROLLBACK")
    if not is_writable(dictionary):
        copy = sqlite3.connect(":memory:", isolation_level=None)
        connection.backup(copy)
        connection.close()
        connection = copy
    connection.execute("BEGIN IMMEDIATE")
    _upgrade(connection, dictionary)
    connection.execute("COMMIT")
    connection.execute("BEGIN")
    return connection


def _upgrade(connection: sqlite3.Connection, dictionary: Dictionary) -> None:
    if database.format_of(connection, dictionary.file) < database.FORMAT_VERSION:
        from jodpy.store.schema import migrations

        migrations.apply(_wrapped(connection))
    if not index.is_current(connection):
        reader = Dictionary(dictionary.name, dictionary.file)
        reader.adopt(connection)
        index.rebuild(connection, [entry.source for entry in reader.entries("module")])


def _wrapped(connection: sqlite3.Connection) -> "Database":
    from sqlite_utils import Database

    return Database(connection, recursive_triggers=False, execute_plugins=False)
