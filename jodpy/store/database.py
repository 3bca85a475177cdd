"""Opens dictionary files, and refuses those that are not ours to touch."""

import os
import re
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path, PurePath

from jodpy.errors import JodError

APPLICATION_ID = 0x4A4F4450  # "JODP"
FORMAT_VERSION = 1

# The rollback journal keeps a dictionary one file that a read-only share can serve. Its price
# is that readers and writers take turns, so they wait long enough never to be turned away.
_PATIENCE_SECONDS = 600
_TRY_SECONDS = 0.25  # SQLite does not hear Ctrl-C while it waits


class Damaged(JodError):
    """A file that cannot be read as a dictionary, because of what is in it."""


def connect(file: Path) -> sqlite3.Connection:
    """A connection with no transaction open. The file must exist."""
    return sqlite3.connect(address_of(file.absolute()), timeout=_TRY_SECONDS, isolation_level=None, uri=True)


def address_of(file: PurePath) -> str:
    r"""SQLite refuses a URI that names a host, so the server of `\\server\share` goes into the path."""
    path = re.sub(r"[%?#]", lambda found: f"%{ord(found[0]):02X}", file.as_posix())
    return f"file://{path if path.startswith('/') else f'/{path}'}?mode=rw"


@contextmanager
def opened(file: Path) -> Iterator[sqlite3.Connection]:
    """A connection for one block, whose database errors name the file."""
    with explaining(file), closing(connect(file)) as connection:
        yield connection


@contextmanager
def explaining(file: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise explain(error, file) from None


def patiently(connection: sqlite3.Connection, sql: str) -> None:
    """Run a statement that needs a lock, waiting for other processes to finish."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            connection.execute(sql).fetchall()
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
        except UnicodeDecodeError:  # SQLite's message quotes a damaged schema
            raise sqlite3.OperationalError("its schema is malformed") from None


def begin_reading(connection: sqlite3.Connection) -> None:
    connection.execute("BEGIN")
    patiently(connection, "SELECT 1 FROM sqlite_master LIMIT 1")


def begin_writing(connection: sqlite3.Connection) -> None:
    # Nothing reaches the file before the commit, so readers wait only for that.
    patiently(connection, "PRAGMA cache_spill = OFF")
    patiently(connection, "PRAGMA secure_delete = ON")
    patiently(connection, "BEGIN IMMEDIATE")


def commit(connection: sqlite3.Connection) -> None:
    patiently(connection, "COMMIT")


def in_memory(connection: sqlite3.Connection) -> sqlite3.Connection:
    """A copy of a database that can be changed without touching its file."""
    copy = sqlite3.connect(":memory:", isolation_level=None)
    connection.backup(copy)
    return copy


def create_private(file: Path) -> None:
    """Make sure that `file` exists. A new one is empty, and only its owner can read it."""
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not file.exists():
        os.close(os.open(file, os.O_CREAT | os.O_WRONLY, 0o600))


def refuse_emptied(file: Path) -> None:
    """A dictionary has its tables from the moment that its file exists, so an empty file has lost them."""
    if not file.stat().st_size:
        remedy = "Bring back a backup with `jod restore`, or delete the file to start with an empty dictionary."
        raise Damaged("is empty: it has lost all that it held", remedy, str(file))


def format_of(connection: sqlite3.Connection, file: Path) -> int:
    """The file's format version; 0 if it is still empty."""
    application, version, tables = connection.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if application != APPLICATION_ID and (application or tables):
        raise JodError("is a database, but not a jodpy dictionary", place=str(file))
    if application != APPLICATION_ID and file.stat().st_size == 1:  # which SQLite takes for an empty database
        raise Damaged("is not a jodpy dictionary", place=str(file))
    if version > FORMAT_VERSION:
        raise newer_format(version, FORMAT_VERSION, file)
    return int(version)


def newer_format(version: int, newest: int, file: Path | str) -> JodError:
    cause = f"has format {version}, and this jodpy reads formats up to {newest}"
    return JodError(cause, "Upgrade jodpy.", str(file))


def check_pages(connection: sqlite3.Connection, file: Path) -> None:
    if connection.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok":
        raise damaged(file)


def damaged(file: Path | str, detail: str = "") -> Damaged:
    remedy = "Bring back a backup with `jod restore`, or `jod load` a dump into a new dictionary."
    if Path(file).parent.name == ".jod":
        remedy = "It is a cache of the project's files. Delete the folder `.jod`, which loses only local history."
    return Damaged(f"is damaged: {detail}" if detail else "is damaged", remedy, str(file))


def explain(error: sqlite3.Error, file: Path | str) -> JodError:
    """What a database error means to the user."""
    code = getattr(error, "sqlite_errorname", "SQLITE_ERROR" if isinstance(error, sqlite3.OperationalError) else "")
    if code.startswith("SQLITE_NOTADB"):
        return Damaged("is not a jodpy dictionary", place=str(file))
    if code.startswith("SQLITE_CORRUPT"):
        return damaged(file)
    if code.startswith(("SQLITE_ERROR", "SQLITE_CONSTRAINT")):  # our statements suit every sound file
        return damaged(file, str(error)[:100])
    if code.startswith(("SQLITE_FULL", "SQLITE_IOERR_WRITE")):
        return JodError(f"cannot be written: {error}", "Nothing was changed. Is the disk full?", str(file))
    return JodError(f"{error}", "Nothing was changed.", str(file))
