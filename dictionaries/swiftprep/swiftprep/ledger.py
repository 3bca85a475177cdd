"""Knows which zips are in the inbox, which are loaded and which wait in the queue."""

import hashlib
import json
import zipfile
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from etl.database import Database
from utils.errors import UserError
from utils.files import matching_files, read_text, write_atomically
from utils.zips import zip_errors

from swiftprep.prepare import is_data
from swiftprep.settings import Settings


class LoadedZip(NamedTuple):
    """A zip whose rows are in the reporting tables: one row of the table `loaded_zips`."""

    zip: str
    fingerprint: str
    run_id: str
    loaded: str
    arrived: str  # when a zip of this name was first written, which gives its turn in a full reload


def fingerprint(settings: Settings, archive: Path) -> str:
    """Identify a zip by the sizes and CRCs of its data files, so that no new name, folder or packing makes it new."""
    with zip_errors(str(archive)), zipfile.ZipFile(archive) as opened:
        files = [each for each in opened.infolist() if is_data(settings, each.filename.replace("\\", "/"))]
    return hashlib.sha256(json.dumps(sorted((each.file_size, each.CRC) for each in files)).encode()).hexdigest()


def read_ledger(db: Database) -> list[LoadedZip]:
    """List the loaded zips, in the order in which they were loaded."""
    if not db.columns("loaded_zips"):
        return []
    found = db.query(f"SELECT {', '.join(LoadedZip._fields)} FROM loaded_zips ORDER BY loaded")
    return [LoadedZip(*row) for row in found]


def loaded_twin(settings: Settings, archive: Path, identity: str, ledger: list[LoadedZip]) -> LoadedZip | None:
    """Find the loaded zip that has a zip's contents.

    Those still in the inbox are looked at again, as a fingerprint changes with the setting `ignore`.
    """

    def holds_it_now(loaded: LoadedZip) -> bool:
        with suppress(UserError):
            return loaded.zip != archive.name and fingerprint(settings, settings.inbox / loaded.zip) == identity
        return False

    recorded = next((each for each in ledger if each.fingerprint == identity), None)
    return recorded or next(filter(holds_it_now, ledger), None)


def arrival_time(archive: Path, ledger: Iterable[LoadedZip] = ()) -> str:
    """Tell when a zip was written, as text that sorts. A correction or a copy keeps the time that the ledger has."""
    first = next((each.arrived for each in ledger if each.zip == archive.name), None)
    return first or datetime.fromtimestamp(archive.stat().st_mtime, UTC).isoformat(timespec="microseconds")


def inbox_zips(settings: Settings) -> list[Path]:
    """List the zips of the inbox, oldest first."""
    return matching_files(settings.inbox, settings.pattern)


def unloaded_zips(settings: Settings, db: Database) -> list[Path]:
    """List the zips of the inbox whose contents are not in the reporting tables."""
    loaded = {each.fingerprint for each in read_ledger(db)}

    def is_loaded(archive: Path) -> bool:
        with suppress(UserError):
            return fingerprint(settings, archive) in loaded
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
