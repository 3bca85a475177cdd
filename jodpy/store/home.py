"""JOD_HOME: the registry of dictionaries, each folder's path, and the scripts that were built."""

import os
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from jodpy.errors import UnknownName, did_you_mean
from jodpy.store import database
from jodpy.store.dictionary import Dictionary

DEFAULT = "mine"

_TABLES = (
    "dictionaries (name TEXT PRIMARY KEY, file TEXT NOT NULL, read_only INTEGER NOT NULL DEFAULT 0)",
    "paths (folder TEXT PRIMARY KEY, names TEXT NOT NULL)",
    "scripts (file BLOB PRIMARY KEY, names TEXT NOT NULL)",
)


class Home:
    def __init__(self) -> None:
        chosen = os.environ.get("JOD_HOME")
        if not chosen:
            from platformdirs import user_data_dir

            chosen = user_data_dir("jodpy", appauthor=False)
        self.folder = Path(chosen).expanduser().absolute()
        self.registry = self.folder / "registry.db"
        self.cache = self.folder / "cache"

    def dictionaries(self) -> dict[str, Dictionary]:
        """Every registered dictionary. The default one counts even before its file is made."""
        rows = self._read("SELECT name, file, read_only FROM dictionaries ORDER BY name")
        found = {DEFAULT: Dictionary(DEFAULT, self.folder / f"{DEFAULT}.jod")}
        return found | {name: Dictionary(name, self.folder / file, bool(locked)) for name, file, locked in rows}

    def dictionary(self, name: str) -> Dictionary:
        known = self.dictionaries()
        if name not in known:
            raise UnknownName(
                f"no dictionary is named {name!r}", f"{did_you_mean(name, known)}There are: {', '.join(known)}."
            )
        return known[name]

    def path_names(self, folder: Path) -> list[str]:
        """The dictionaries that were opened for `folder`, or for the nearest folder above it."""
        paths = dict(self._read("SELECT folder, names FROM paths"))
        chosen = next((paths[str(each)] for each in (folder, *folder.parents) if str(each) in paths), DEFAULT)
        return str(chosen).split(",")

    def scripts(self) -> dict[Path, list[str]]:
        """The scripts that were built, each with the dictionaries that were open."""
        rows = self._read("SELECT file, names FROM scripts ORDER BY file")
        return {Path(os.fsdecode(file)): names.split(",") for file, names in rows}

    def remember_script(self, file: Path, dictionaries: list[str]) -> None:
        if self.scripts().get(file) != dictionaries and os.access(self.folder, os.W_OK):
            self._write("INSERT OR REPLACE INTO scripts VALUES (?, ?)", [os.fsencode(file), ",".join(dictionaries)])

    def _read(self, sql: str) -> list[Any]:
        if not self.registry.exists():
            return []
        try:
            with closing(database.connect(self.registry)) as connection:
                made = connection.execute("SELECT 1 FROM sqlite_master").fetchone()
                return connection.execute(sql).fetchall() if made else []
        except sqlite3.Error as error:
            raise database.explain(error, self.registry) from None

    def _write(self, sql: str, arguments: Sequence[object]) -> None:
        database.create_private(self.registry)
        try:
            with closing(database.connect(self.registry)) as connection:
                connection.execute("BEGIN IMMEDIATE")
                for table in _TABLES:
                    connection.execute(f"CREATE TABLE IF NOT EXISTS {table}")
                connection.execute(sql, arguments)
                connection.execute("COMMIT")
        except sqlite3.Error as error:
            raise database.explain(error, self.registry) from None
