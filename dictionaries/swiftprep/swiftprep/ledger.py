"""Knows which zips are in the inbox, which are loaded and which wait in the queue."""

import hashlib
import json
import zipfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from etl.database import Database
from utils.errors import UserError
from utils.files import matching_files, write_atomically
from utils.zips import zip_errors

from swiftprep.settings import Settings, read_text


class LoadedZip(NamedTuple):
    """A zip whose rows are in the reporting tables: one row of the table `loaded_zips`."""

    zip: str
    fingerprint: str
    run_id: str
    loaded: str


def fingerprint(archive: Path) -> str:
    """Identify a zip by its members' names, sizes and CRCs, so that renaming or zipping it again changes nothing."""
    with zip_errors(str(archive)), zipfile.ZipFile(archive) as opened:
        members = sorted((each.filename, each.file_size, each.CRC) for each in opened.infolist() if not each.is_dir())
    return hashlib.sha256(json.dumps(members).encode()).hexdigest()


def read_ledger(db: Database) -> list[LoadedZip]:
    """List the loaded zips, in the order in which they were loaded."""
    if not db.columns("loaded_zips"):
        return []
    return [LoadedZip(*row) for row in db.query("SELECT zip, fingerprint, run_id, loaded FROM loaded_zips ORDER BY 4")]


def inbox_zips(settings: Settings) -> list[Path]:
    """List the zips of the inbox, oldest first."""
    return matching_files(settings.inbox, settings.pattern)


def unloaded_zips(settings: Settings, db: Database) -> list[Path]:
    """List the zips of the inbox whose contents are not in the reporting tables."""
    loaded = {each.fingerprint for each in read_ledger(db)}

    def is_loaded(archive: Path) -> bool:
        with suppress(UserError):
            return fingerprint(archive) in loaded
        return False

    return [archive for archive in inbox_zips(settings) if not is_loaded(archive)]


def find_zip(settings: Settings, name: str) -> Path:
    """Find a zip by its name in the inbox, or else by its path."""
    for path in (settings.inbox / name, Path(name)):
        if path.is_file():
            return path.absolute()
    raise UserError(f"there is no zip {name}", "See those in the inbox with `list_zips`.")


def read_queue(settings: Settings) -> list[Path]:
    """List the zips that wait to be loaded, in order."""
    file = settings.work / "queue.json"
    try:
        return [settings.inbox / name for name in json.loads(read_text(file))] if file.exists() else []
    except (ValueError, TypeError):
        raise UserError("the queue is damaged", "Delete it, and queue the zips again.", str(file)) from None


def write_queue(settings: Settings, archives: Iterable[Path]) -> None:
    """Replace the queue. A zip stands in it once, and by name alone if it is in the inbox, which may move."""
    names = [each.name if each.parent == settings.inbox else str(each) for each in archives]
    write_atomically(settings.work / "queue.json", json.dumps(list(dict.fromkeys(names))))
