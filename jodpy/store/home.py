"""JOD_HOME: the registry of dictionaries, each folder's path, and the scripts and dumps that were written."""

import json
import os
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from jodpy.errors import JodError, UnknownName, did_you_mean
from jodpy.store import database
from jodpy.store.dictionary import Dictionary

DEFAULT = "mine"

_TABLES = (
    "dictionaries (name TEXT PRIMARY KEY, file BLOB NOT NULL, read_only INTEGER NOT NULL DEFAULT 0)",
    "paths (folder BLOB PRIMARY KEY, names TEXT NOT NULL)",
    "scripts (file BLOB PRIMARY KEY, names TEXT NOT NULL)",
    "dumps (dictionary TEXT, folder BLOB, record TEXT NOT NULL, PRIMARY KEY (dictionary, folder))",
    "secrets (name TEXT PRIMARY KEY, value BLOB NOT NULL)",
)


class Origin(NamedTuple):
    """What a script's header leaves out of its command, since it differs from machine to machine."""

    python: str = ""
    folder: str = ""  # where the command was run


class DumpRecord(NamedTuple):
    """What a dump's folder and a dictionary held when they last agreed."""

    files: Mapping[str, str] = {}  # hashes, by place
    entries: Mapping[str, str] = {}  # fingerprints, by `kind:name`
    revision: int = 0
    time: str = ""  # of that revision


class Home:
    def __init__(self) -> None:
        chosen = os.environ.get("JOD_HOME")
        if not chosen:
            from platformdirs import user_data_dir

            chosen = user_data_dir("jodpy", appauthor=False)
        self.folder = Path(chosen).expanduser().absolute()
        self.registry = self.folder / "registry.db"
        self.cache = self.folder / "cache"
        self.backups = self.folder / "backups"
        self._key = b""

    # ---- dictionaries and paths ----

    def dictionaries(self) -> dict[str, Dictionary]:
        """Every registered dictionary. The default one counts even before its file is made."""
        with self._rows("SELECT CAST(name AS TEXT), file, read_only FROM dictionaries ORDER BY name") as rows:
            return {
                name: Dictionary(name, self.folder / os.fsdecode(file), bool(locked), self)
                for name, file, locked in [(DEFAULT, f"{DEFAULT}.jod", False), *rows]
            }

    def dictionary(self, name: str) -> Dictionary:
        known = self.dictionaries()
        if name not in known:
            raise UnknownName(
                f"no dictionary is named {name!r}",
                f"{did_you_mean(name, known)}There are: {', '.join(known)}. `jod newd` makes another.",
            )
        return known[name]

    def register(self, name: str, file: Path, read_only: bool = False) -> None:
        # A file in the home is recorded by its place there, so that the home can move.
        place = file.relative_to(self.folder) if file.is_relative_to(self.folder) else file
        self._write("INSERT OR REPLACE INTO dictionaries VALUES (?, ?, ?)", [name, os.fsencode(place), read_only])

    def unregister(self, name: str) -> None:
        """Forget a dictionary, and close it in every folder. Its file stays."""
        with self._writing() as connection:
            connection.execute("DELETE FROM dictionaries WHERE name = ?", [name])
            connection.execute("DELETE FROM dumps WHERE dictionary = ?", [name])
            connection.execute(
                "UPDATE paths SET names = trim(replace(',' || names || ',', ?, ','), ',')", [f",{name},"]
            )
            connection.execute("DELETE FROM paths WHERE names = ''")

    def path_names(self, folder: Path) -> list[str]:
        """The dictionaries that were opened for `folder`, or for the nearest folder above it."""
        with self._rows("SELECT folder, names FROM paths") as rows:
            paths: dict[bytes, list[str]] = {place: names.split(",") for place, names in rows}
        folders = (os.fsencode(place) for place in (folder, *folder.parents))
        return next((paths[place] for place in folders if place in paths), [DEFAULT])

    def set_path(self, folder: Path, names: Sequence[str]) -> None:
        """With no names, the folder follows those above it again."""
        if names:
            self._write("INSERT OR REPLACE INTO paths VALUES (?, ?)", [os.fsencode(folder), ",".join(names)])
        else:
            self._write("DELETE FROM paths WHERE folder = ?", [os.fsencode(folder)])

    # ---- seals ----

    def seal(self, dictionary: Path, kind: str, name: str, path: bytes) -> str:
        """What proves that this home linked an entry to a file; empty if it never linked any.

        `sync` reads and writes linked files, and dictionaries are copied and shared. So a link
        counts only for the home that made it, and only while the dictionary stays where it was.
        """
        import hashlib

        place = dictionary.name if dictionary.parent == self.folder else dictionary.resolve()
        message = b"\0".join([os.fsencode(place), f"{kind}:{name}".encode(), os.fsencode(path)])
        return hashlib.blake2b(message, digest_size=16, key=self._key).hexdigest() if self._has_key() else ""

    def make_key(self) -> None:
        if not self._has_key():
            self._write("INSERT OR IGNORE INTO secrets VALUES ('seal', ?)", [os.urandom(32)])

    def token(self) -> str:
        """A name that only this home knows, for its files in projects. Empty if the home cannot be written."""
        sql = "SELECT lower(hex(value)) FROM secrets WHERE name = 'token'"
        with self._rows(sql) as rows:
            if rows:
                return str(rows[0][0])
        with suppress(OSError, JodError):
            self._write("INSERT OR IGNORE INTO secrets VALUES ('token', ?)", [os.urandom(8)])
        with self._rows(sql) as rows:
            return "".join(token for (token,) in rows)

    def _has_key(self) -> bool:
        if not self._key:
            with self._rows("SELECT value FROM secrets WHERE name = 'seal'") as rows:
                self._key = b"".join(key for (key,) in rows)[:64]
        return bool(self._key)

    # ---- what was written ----

    def dump_record(self, dictionary: str, folder: Path) -> DumpRecord:
        sql = "SELECT record FROM dumps WHERE dictionary = ? AND folder = ?"
        with self._rows(sql, dictionary, os.fsencode(folder.resolve())) as rows:
            return DumpRecord(**json.loads(rows[0][0])) if rows else DumpRecord()

    def remember_dump(self, dictionary: str, folder: Path, record: DumpRecord) -> None:
        if not self.folder.exists() or os.access(self.folder, os.W_OK):
            row = [dictionary, os.fsencode(folder.resolve()), json.dumps(record._asdict())]
            self._write("INSERT OR REPLACE INTO dumps VALUES (?, ?, ?)", row)

    def scripts(self) -> dict[Path, list[str]]:
        """The scripts that were built, each with the dictionaries that were open."""
        with self._rows("SELECT file, names FROM scripts ORDER BY file") as rows:
            return {Path(os.fsdecode(file)): names.partition("\n")[0].split(",") for file, names in rows}

    def origin_of(self, script: Path) -> Origin:
        with self._rows("SELECT names FROM scripts WHERE file = ?", os.fsencode(script)) as rows:
            return Origin(*rows[0][0].split("\n", 2)[1:]) if rows else Origin()

    def remember_script(self, file: Path, dictionaries: list[str], origin: Origin) -> None:
        origin = Origin(*(text if text.isprintable() else "" for text in origin))  # the row is lines of UTF-8
        is_new = (self.scripts().get(file), self.origin_of(file)) != (dictionaries, origin)
        if is_new and os.access(self.folder, os.W_OK):
            row = [os.fsencode(file), "\n".join([",".join(dictionaries), *origin])]
            self._write("INSERT OR REPLACE INTO scripts VALUES (?, ?)", row)

    @contextmanager
    def _rows(self, sql: str, *arguments: object) -> Iterator[list[Any]]:
        """The rows for a block that interprets them. Where it cannot, the registry is damaged."""
        with self._naming_damage():
            rows = []
            if self.registry.exists():
                with database.opened(self.registry) as connection:
                    database.begin_reading(connection)
                    if connection.execute("SELECT 1 FROM sqlite_master").fetchone():
                        rows = connection.execute(sql, arguments).fetchall()
            yield rows

    @contextmanager
    def _naming_damage(self) -> Iterator[None]:
        try:
            yield
        except (database.Damaged, TypeError, ValueError, AttributeError):
            remedy = (
                "It holds no code. Move it away, `jod regd` your other dictionaries, and `jod put` your files again."
            )
            raise JodError("is damaged", remedy, str(self.registry)) from None

    def _write(self, sql: str, arguments: Sequence[object]) -> None:
        with self._writing() as connection:
            connection.execute(sql, arguments)

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        database.create_private(self.registry)
        with self._naming_damage(), database.opened(self.registry) as connection:
            database.begin_writing(connection)
            for table in _TABLES:
                connection.execute(f"CREATE TABLE IF NOT EXISTS {table}")
            yield connection
            database.commit(connection)
