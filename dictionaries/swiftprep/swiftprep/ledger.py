"""Knows which deliveries are in the inbox, which are loaded and which wait in the queue."""

import hashlib
import json
import zipfile
import zlib
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from functools import reduce
from pathlib import Path
from typing import NamedTuple

from etl.audit import AUDIT_TABLE
from etl.database import Database
from etl.load import load_rows
from etl.memory import LoadedFile
from utils.errors import UserError, file_errors
from utils.files import file_checksum, matching_files, read_text, write_atomically
from utils.zips import member_name, zip_errors

from swiftprep.members import clear_work, is_data, is_delivery, is_zip, read_member, unpack_members
from swiftprep.settings import Settings
from swiftprep.staging import Samples, contents_of, samples_of


class LoadedZip(NamedTuple):
    """A delivery whose rows are in the reporting tables: one row of the table `loaded_zips`."""

    zip: str
    fingerprint: str
    run_id: str
    loaded: str
    arrived: str  # when a file of this name was first written, which gives its turn in a full reload


def sizes_and_crcs(settings: Settings, delivery: Path) -> list[tuple[int, int]]:
    """List the size and the CRC of each data file of a delivery."""
    if not is_zip(delivery):
        with file_errors(delivery), delivery.open("rb") as file:
            crc = reduce(lambda crc, chunk: zlib.crc32(chunk, crc), iter(lambda: file.read(1 << 20), b""), 0)
            return [(file.tell(), crc)]
    with zip_errors(str(delivery)), zipfile.ZipFile(delivery) as opened:
        members = [member for member in opened.infolist() if is_data(settings, member_name(member))]
    return sorted((member.file_size, member.CRC) for member in members)


def fingerprint(settings: Settings, delivery: Path) -> str:
    """Identify a delivery quickly, by its files' bytes, so that no new name, folder or packing makes it new."""
    return hashlib.sha256(json.dumps(sizes_and_crcs(settings, delivery)).encode()).hexdigest()


def readable_fingerprint(settings: Settings, delivery: Path) -> str | None:
    """Give a delivery's fingerprint, unless it is gone or damaged."""
    with suppress(UserError):
        return fingerprint(settings, delivery)
    return None


def read_ledger(db: Database) -> list[LoadedZip]:
    """List the loaded deliveries, in the order in which they were loaded."""
    if not db.columns("loaded_zips"):
        return []
    found = db.query(f"SELECT {', '.join(LoadedZip._fields)} FROM loaded_zips ORDER BY loaded")
    return [LoadedZip(*row) for row in found]


def known_contents(db: Database) -> dict[str, str]:
    """Give what identifies the rows of each fingerprint that has been read, from the table `zip_contents`."""
    return dict(db.query("SELECT fingerprint, contents FROM zip_contents")) if db.columns("zip_contents") else {}


def loaded_samples(db: Database) -> dict[str, Samples]:
    """Give the samples of each loaded delivery's rows, by its name."""
    found = db.query("SELECT fingerprint, samples FROM zip_contents") if db.columns("zip_contents") else []
    samples = {identity: [LoadedFile(*fields) for fields in json.loads(text)] for identity, text in found}
    return {loaded.zip: samples.get(loaded.fingerprint, []) for loaded in read_ledger(db)}


def record_contents(db: Database, identity: str, contents: str, samples: Samples) -> None:
    """Remember the rows that a fingerprint stands for."""
    with db.transaction():
        if db.columns("zip_contents"):
            db.execute(f"DELETE FROM zip_contents WHERE fingerprint = {db.mark}", [identity])
        load_rows(
            db, "zip_contents", ["fingerprint", "contents", "samples"], [[identity, contents, json.dumps(samples)]]
        )


def read_old_contents(settings: Settings, db: Database) -> None:
    """Learn the rows of the loaded deliveries that the ledger knows only by their bytes, if they are still here."""
    known = known_contents(db)
    for loaded in read_ledger(db):
        delivery, contents, samples = settings.inbox / loaded.zip, "", Samples()
        if loaded.fingerprint not in known and readable_fingerprint(settings, delivery) == loaded.fingerprint:
            with suppress(UserError), ExitStack() as stack:
                members = unpack_members(settings, delivery)
                spools = [stack.enter_context(read_member(settings, member, note=len)) for member in members]
                contents = contents_of(zip(members, spools, strict=True))
                samples = samples_of(settings, db, dict(zip(members, spools, strict=True)))
            clear_work(settings, delivery)
            record_contents(db, loaded.fingerprint, contents, samples)


def loaded_fingerprints(settings: Settings, db: Database) -> dict[str, str]:
    """Give each fingerprint whose rows are in the reporting tables, with the name under which they were loaded."""
    ledger, contents = read_ledger(db), known_contents(db)
    names = {loaded.fingerprint: loaded.zip for loaded in ledger}
    for loaded in ledger:  # a zip's fingerprint changes with the setting `ignore`
        delivery = settings.inbox / loaded.zip
        now = readable_fingerprint(settings, delivery) if delivery.suffix.lower() == ".zip" else None
        if now and now not in names and is_as_loaded(db, loaded, delivery):
            names[now] = loaded.zip
    by_contents = {contents[identity]: name for identity, name in names.items() if contents.get(identity)}
    return {identity: by_contents[rows] for identity, rows in contents.items() if rows in by_contents} | names


def is_as_loaded(db: Database, loaded: LoadedZip, delivery: Path) -> bool:
    """Tell from the audit table whether a file still has the bytes that were loaded."""
    same = f"stage = 'unpack' AND run_id = {db.mark} AND checksum = {db.mark}"
    values = [loaded.run_id, file_checksum(delivery)]
    return bool(db.columns(AUDIT_TABLE) and db.query(f"SELECT 1 FROM {AUDIT_TABLE} WHERE {same}", values))


def arrival_time(delivery: Path, ledger: Iterable[LoadedZip] = ()) -> str:
    """Tell when a file was written, as text that sorts. A correction or a copy keeps the time that the ledger has."""
    first = next((loaded.arrived for loaded in ledger if loaded.zip == delivery.name), None)
    return first or datetime.fromtimestamp(delivery.stat().st_mtime, UTC).isoformat(timespec="microseconds")


def inbox_zips(settings: Settings) -> list[Path]:
    """List the deliveries of the inbox, oldest first. A file that someone has unpacked from a zip there is none."""
    found = [path for path in matching_files(settings.inbox) if is_delivery(settings, path.name)]
    plain = {path for path in found if path.suffix.lower() != ".zip"}
    packed = set[tuple[int, int]]()
    for archive in set(found) - plain if plain else ():
        with suppress(UserError):
            packed.update(sizes_and_crcs(settings, archive))
    sizes = {size for size, _ in packed}
    suspects = [path for path in plain if path.stat().st_size in sizes]
    copies = [path for path in suspects if packed.issuperset(sizes_and_crcs(settings, path))]
    return [path for path in found if path not in copies]


def empty_inbox(settings: Settings) -> UserError:
    """Make the error for an inbox that has no delivery."""
    patterns = settings.pattern or ", ".join(["*.zip", *settings.staging.values()])
    return UserError(f"no file matches {patterns}", place=str(settings.inbox))


def unloaded_zips(settings: Settings, db: Database) -> list[Path]:
    """List the deliveries of the inbox whose rows are not known to be in the reporting tables."""
    loaded = loaded_fingerprints(settings, db)
    return [delivery for delivery in inbox_zips(settings) if readable_fingerprint(settings, delivery) not in loaded]


def find_zip(settings: Settings, name: str) -> Path:
    """Find a delivery by its name in the inbox, or else by its path."""
    for path in (settings.inbox / name, Path(name)):
        if path.is_file():
            return path.absolute()
    raise UserError(f"there is no zip {name}", "See those in the inbox with `list_zips`.")


def read_queue(settings: Settings) -> list[Path]:
    """List the deliveries that wait to be loaded, in order."""
    file = settings.work / "queue.json"
    try:
        return [settings.inbox / name for name in json.loads(read_text(file))] if file.exists() else []
    except (ValueError, TypeError):
        raise UserError("the queue is damaged", "Delete it, and queue the zips again.", str(file)) from None


def write_queue(settings: Settings, deliveries: Iterable[Path]) -> None:
    """Replace the queue. A delivery stands in it once, and by name alone if it is in the inbox, which may move."""
    names = [path.name if path.parent == settings.inbox else str(path) for path in deliveries]
    write_atomically(settings.work / "queue.json", json.dumps(list(dict.fromkeys(names))))
