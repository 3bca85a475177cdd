"""Opens dictionary files, and refuses those that are not ours to touch."""

import os
import sqlite3
from pathlib import Path

from jodpy.errors import JodError

APPLICATION_ID = 0x4A4F4450  # "JODP"
FORMAT_VERSION = 1

# The rollback journal keeps a dictionary one file that a read-only share can serve. Its price
# is that readers and writers take turns, so they wait long enough never to be turned away.
_PATIENCE_SECONDS = 600


def connect(file: Path) -> sqlite3.Connection:
    """A connection with no transaction open. The file must exist."""
    return sqlite3.connect(f"{file.absolute().as_uri()}?mode=rw", _PATIENCE_SECONDS, isolation_level=None, uri=True)


def create_private(file: Path) -> None:
    """Make sure that `file` exists. A new one is empty, and only its owner can read it."""
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not file.exists():
        os.close(os.open(file, os.O_CREAT | os.O_WRONLY, 0o600))


def format_of(connection: sqlite3.Connection, file: Path) -> int:
    """The file's format version; 0 if it is still empty."""
    application, version, tables = connection.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if application != APPLICATION_ID and (application or tables):
        raise JodError("is a database, but not a jodpy dictionary", place=str(file))
    if version > FORMAT_VERSION:
        raise JodError(
            f"has format {version}, and this jodpy reads formats up to {FORMAT_VERSION}", "Upgrade jodpy.", str(file)
        )
    return int(version)


def explain(error: sqlite3.Error, file: Path | str) -> JodError:
    """What a database error means to the user."""
    code = getattr(error, "sqlite_errorname", "")
    if code.startswith("SQLITE_NOTADB"):
        return JodError("is not a jodpy dictionary", place=str(file))
    if code.startswith("SQLITE_CORRUPT"):
        return JodError("is damaged", "Bring back a backup with `jod restore`, or a dump with `jod load`.", str(file))
    return JodError(f"{error}", "Nothing was changed.", str(file))
