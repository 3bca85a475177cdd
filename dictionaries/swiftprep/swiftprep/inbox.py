"""Finds the deliveries in the inbox, and keeps the queue of those that wait to be loaded."""

import hashlib
import json
import zipfile
import zlib
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from utils.errors import UserError, file_errors
from utils.files import matching_files, name_matches, read_text, write_atomically
from utils.zips import member_name, zip_errors

from swiftprep.members import is_data, is_zip, name_as_sent
from swiftprep.settings import Settings


def inbox_deliveries(settings: Settings) -> list[Path]:
    """List the deliveries in the inbox, oldest first."""
    found = [path for path in matching_files(settings.inbox) if is_delivery(settings, path.name)]
    copies = unpacked_by_hand(settings, found)
    return [path for path in found if path not in copies]


def is_delivery(settings: Settings, name: str) -> bool:
    """Tell whether a file in the inbox or at the source belongs to the feed.

    >>> [is_delivery(Settings({"stage": "sales*.csv"}), name) for name in ("a.zip", "sales 1.csv", "notes.txt")]
    [True, True, False]
    """
    if settings.pattern:
        return name_matches(name_as_sent(settings, name), settings.pattern)
    if name_matches(name, "*.zip"):
        return True
    has_table = bool(settings.tables_for(name_as_sent(settings, name)))
    return has_table and is_data(settings, name) and not name.endswith((".part", ".tmp"))


def unpacked_by_hand(settings: Settings, files: list[Path]) -> list[Path]:
    """List the plain files that one of the zips holds too. Someone has unpacked them, so they are not deliveries."""
    plain = {path for path in files if path.suffix.lower() != ".zip"}
    if not plain:
        return []
    packed = set[tuple[int, int]]()
    for archive in set(files) - plain:
        with suppress(UserError):  # a damaged zip is reported when it is loaded
            packed.update(sizes_and_crcs(settings, archive))
    sizes = {size for size, _ in packed}
    return [
        path for path in plain if path.stat().st_size in sizes and packed.issuperset(sizes_and_crcs(settings, path))
    ]


def find_delivery(settings: Settings, name: str) -> Path:
    """Find a delivery by its name in the inbox, or else by its path."""
    for path in (settings.inbox / name, Path(name)):
        if path.is_file():
            return path.absolute()
    raise UserError(f"there is no zip {name}", "See those in the inbox with `list_zips`.")


def written_time(delivery: Path) -> str:
    """Tell when a file was last written, as text that sorts."""
    return datetime.fromtimestamp(delivery.stat().st_mtime, UTC).isoformat(timespec="microseconds")


def fingerprint(settings: Settings, delivery: Path) -> str:
    """Identify a delivery quickly, by its files' bytes. A new name, folder or packing does not change this."""
    # The same bytes are another delivery as refunds.csv than as sales.csv.
    tables = [] if is_zip(delivery) else settings.tables_for(name_as_sent(settings, delivery.name))
    return hashlib.sha256(json.dumps([*sizes_and_crcs(settings, delivery), *tables]).encode()).hexdigest()


def fingerprint_if_readable(settings: Settings, delivery: Path) -> str:
    """Give a delivery's fingerprint, or "" if it is gone or damaged."""
    with suppress(UserError):
        return fingerprint(settings, delivery)
    return ""


def sizes_and_crcs(settings: Settings, delivery: Path) -> list[tuple[int, int]]:
    """List the size and the CRC of each data file of a delivery. A zip's directory has them ready."""
    if is_zip(delivery):
        with zip_errors(str(delivery)), zipfile.ZipFile(delivery) as archive:
            members = [member for member in archive.infolist() if is_data(settings, member_name(member))]
        return sorted((member.file_size, member.CRC) for member in members)
    crc = 0
    with file_errors(delivery), delivery.open("rb") as file:
        while chunk := file.read(1 << 20):
            crc = zlib.crc32(chunk, crc)
        return [(file.tell(), crc)]


def read_queue(settings: Settings) -> list[Path]:
    """List the deliveries that wait to be loaded, in order."""
    file = settings.work / "queue.json"
    try:
        return [settings.inbox / name for name in json.loads(read_text(file))] if file.exists() else []
    except (ValueError, TypeError):
        raise UserError("the queue is damaged", "Delete it, and queue the zips again.", str(file)) from None


def write_queue(settings: Settings, deliveries: Iterable[Path]) -> None:
    """Replace the queue, listing each delivery once. Those in the inbox go by name, so that the inbox may be moved."""
    names = [path.name if path.parent == settings.inbox else str(path) for path in deliveries]
    write_atomically(settings.work / "queue.json", json.dumps(list(dict.fromkeys(names))))
