"""Whole checks of a dictionary. They are too slow for every read, so they precede a copy or follow a failure."""

import sqlite3
from contextlib import closing
from pathlib import Path

from jodpy.errors import NO_SUCH_FILE, JodError
from jodpy.store import database, index, layout
from jodpy.store.dictionary import Dictionary, digest

_TABLES = ("revisions", "contents", "entries", "files", "roots")
_MAY_BE_NULL = ("until", "undoes")
_WITHOUT_CHECKSUM = (
    "SELECT name, last, extends, imports FROM index_modules",
    "SELECT module, number FROM index_parts",
    "SELECT module FROM index_methods",
    "SELECT * FROM index_words",
    "SELECT * FROM index_refs",
    "SELECT * FROM index_names",
    "SELECT * FROM index_secrets",
)


def check_file(file: Path) -> None:
    """Refuse a file that is not a whole dictionary of a known format."""
    if not file.is_file():
        raise JodError(NO_SUCH_FILE, place=str(file))
    with database.opened(file) as connection:
        database.begin_reading(connection)
        verify(connection, file)


def verify(connection: sqlite3.Connection, file: Path) -> None:
    """Check every page of a dictionary, and all that it has ever stored."""
    with database.explaining(file):
        if not database.format_of(connection, file):
            raise database.Damaged("is empty, not a jodpy dictionary", place=str(file))
        database.check_pages(connection, file)
        if table := next((table for table in _TABLES if _has_wrong_types(connection, table)), None):
            raise database.damaged(file, f"its table {table} is not as it was written")
        contents = connection.execute("SELECT sha, data FROM contents")
        lost = connection.execute("SELECT 1 FROM entries WHERE sha NOT IN (SELECT sha FROM contents)").fetchone()
        if lost or any(digest(data) != sha for sha, data in contents):
            raise database.damaged(file, "stored text does not match its checksum")


def _has_wrong_types(connection: sqlite3.Connection, table: str) -> bool:
    tests = (
        f"""typeof("{name}") NOT IN ('{kind.lower()}', '{"null" if name in _MAY_BE_NULL else ""}')"""
        for name, kind in connection.execute("SELECT name, type FROM pragma_table_info(?)", [table]).fetchall()
    )
    return bool(connection.execute(f"SELECT 1 FROM {table} WHERE {' OR '.join(tests) or 1}").fetchone())


def diagnose(dictionary: Dictionary) -> None:
    """After a failure that looks like a bug: raise Damaged if the dictionary, or its index, is to blame."""
    connection, file = dictionary.connection, dictionary.file
    verify(connection, file)
    with database.explaining(file), closing(sqlite3.connect(":memory:")) as fresh:
        if connection.execute("PRAGMA integrity_check(1)").fetchone()[0] != "ok":
            raise database.damaged(file)
        if entry := next((entry for entry in dictionary.entries_where("1") if not layout.is_well_formed(entry)), None):
            raise database.damaged(file, f"{entry.kind} {entry.name} is not as it was stored")
        index.rebuild(fresh, [entry.source for entry in dictionary.entries("module")])
        if any(set(connection.execute(sql)) != set(fresh.execute(sql)) for sql in _WITHOUT_CHECKSUM):
            raise database.damaged(file, "its index is not as it was written")
