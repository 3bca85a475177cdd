"""Backups: whole copies of a dictionary, history included, each with its SHA-256 beside it."""

import hashlib
import os
import re
import sqlite3
from datetime import UTC, datetime
from pathlib import Path

from jodpy.atomic import write_atomically
from jodpy.errors import NO_SUCH_FILE, JodError
from jodpy.store import database
from jodpy.store.changes import require_writable
from jodpy.store.dictionary import Dictionary, digest
from jodpy.store.soundness import verify

REPLACED = "-replaced"
MAX_BYTES = 2_000_000_000  # a copy passes through memory, in one piece that SQLite limits


def checksum_file(backup: Path) -> Path:
    return backup.with_name(f"{backup.name}.sha256")


def new_name(folder: Path, dictionary: str, mark: str = "") -> Path:
    return folder / f"{dictionary}-{datetime.now(UTC):%Y%m%dT%H%M%S.%f}Z{mark}.jod"


def backups_in(folder: Path, dictionary: str) -> list[Path]:
    """The newest first."""
    pattern = re.compile(rf"{re.escape(dictionary)}-\d{{8}}T[\d.]+Z({REPLACED})?\.jod")
    return sorted((file for file in folder.glob("*.jod") if pattern.fullmatch(file.name)), reverse=True)


def back_up(dictionary: Dictionary, target: Path) -> None:
    """Copy one revision of a dictionary that others may be using."""
    _require_small(dictionary.file)
    verify(connection := dictionary.connection, dictionary.file)
    data = connection.serialize()
    dictionary.close()
    _save(data, target)


def restore(dictionary: Dictionary, backup: Path, keep: Path, unchecked: bool) -> Path | None:
    """Make the dictionary what the backup holds. Returns `keep`, if there was anything to keep there."""
    require_writable(dictionary)
    if not backup.is_file():
        raise JodError(NO_SUCH_FILE, "`jod backup --list` lists the backups.", str(backup))
    if dictionary.file.exists() and backup.samefile(dictionary.file):
        raise JodError("is the dictionary itself, not a backup", place=str(backup))
    for file in (backup, dictionary.file):
        _require_small(file)
    if not unchecked:
        _check_sum(backup)
    with database.opened(backup) as source:
        database.begin_reading(source)
        verify(source, backup)
        database.create_private(dictionary.file)
        try:
            return _overwrite(dictionary.file, source, keep)
        except database.Damaged:
            # SQLite will not write to such a file, and nobody else can be using it.
            _save(dictionary.file.read_bytes(), keep)
            write_atomically(dictionary.file, source.serialize())
            return keep


def _require_small(file: Path) -> None:
    if file.exists() and file.stat().st_size > MAX_BYTES:
        raise JodError("is larger than 2 GB", "Copy the file itself, while no jod command runs.", str(file))


def _overwrite(file: Path, source: sqlite3.Connection, keep: Path) -> Path | None:
    with database.opened(file) as live:
        database.patiently(live, "BEGIN EXCLUSIVE")
        # The lock now outlasts the commit, so that no write can land between keeping and replacing.
        live.execute("PRAGMA locking_mode = EXCLUSIVE")
        has_content = database.format_of(live, file)
        if has_content:
            database.check_pages(live, file)
            _save(live.serialize(), keep)
        database.commit(live)
        source.backup(live)
    return keep if has_content else None


def _save(data: bytes, target: Path) -> None:
    sha = digest(data)
    target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    # The checksum goes first: a backup that exists has one.
    write_atomically(checksum_file(target), f"{sha}  ".encode() + os.fsencode(target.name) + b"\n", 0o600)
    try:
        write_atomically(target, data, 0o600)
    except BaseException:
        checksum_file(target).unlink()
        raise


def _check_sum(backup: Path) -> None:
    with backup.open("rb") as file:
        sha = hashlib.file_digest(file, "sha256").hexdigest()
    beside = checksum_file(backup)
    if not beside.is_file():
        raise JodError(f"has no {beside.name} beside it", "Restore it unchecked with `--force`.", str(backup))
    if beside.read_text(encoding="utf-8-sig", errors="replace")[:64].lower() != sha:
        raise JodError("does not match its SHA-256", "Nothing was changed. Restore another backup.", str(backup))
