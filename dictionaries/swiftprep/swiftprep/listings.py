"""The words that look at the feed. Each yields lines of TAB-separated fields."""

from collections.abc import Iterator
from datetime import datetime

from etl.audit import audit_log
from etl.cells import name_key
from etl.database import connect
from utils.errors import UserError
from utils.text import one_line

from swiftprep.job import work_lock
from swiftprep.ledger import inbox_zips, read_ledger, read_queue, sizes_and_crcs, unloaded_zips
from swiftprep.members import clear_work, read_member, unpack_members
from swiftprep.settings import SETTINGS_FILE, Settings, SettingsOption, read_settings


def tabbed(*fields: object) -> str:
    """Write fields as one line of a listing."""
    return "\t".join(one_line(str(field)) for field in fields)


def list_zips(settings: SettingsOption = SETTINGS_FILE) -> Iterator[str]:
    """List the zips of the inbox, oldest first, with their bytes and times."""
    for archive in inbox_zips(read_settings(settings)):
        facts = archive.stat()
        yield tabbed(archive.name, facts.st_size, f"{datetime.fromtimestamp(facts.st_mtime):%Y-%m-%d %H:%M}")


def list_loaded(settings: SettingsOption = SETTINGS_FILE) -> Iterator[str]:
    """List the zips that are in the reporting tables, with when they were loaded and by which run."""
    with connect(read_settings(settings).database) as db:
        yield from (tabbed(loaded.zip, loaded.loaded[:19], loaded.run_id) for loaded in read_ledger(db))


def list_never_loaded(settings: SettingsOption = SETTINGS_FILE) -> Iterator[str]:
    """List the zips of the inbox that are not in the reporting tables."""
    with connect((settings := read_settings(settings)).database) as db:
        yield from (archive.name for archive in unloaded_zips(settings, db))


def queue_sizes(settings: SettingsOption = SETTINGS_FILE) -> Iterator[str]:
    """List the queued zips in order, with their bytes packed and unpacked."""
    for archive in read_queue(settings := read_settings(settings)):
        try:
            unpacked = sum(size for size, _ in sizes_and_crcs(settings, archive))
            yield tabbed(archive.name, archive.stat().st_size, unpacked)
        except UserError as error:
            yield tabbed(archive.name, error.cause)


def show_log(settings: SettingsOption = SETTINGS_FILE, last: int = 40) -> Iterator[str]:
    """List the latest stages: time, run, stage, outcome, rows in and out, file and detail.

    Args:
        last: How many to list; 0 for all.
    """
    with connect(read_settings(settings).database) as db:
        for entry in audit_log(db)[-last:]:
            counts = entry.rows_read, entry.rows_written
            yield tabbed(
                entry.started[:19], entry.run_id, entry.stage, entry.outcome, *counts, entry.file, entry.detail
            )


def feed_columns(settings: Settings) -> Iterator[tuple[str, str, str]]:
    """Yield each table and column that any zip of the inbox has, with the member in which it first appears.

    Zips that cannot be read are reported together, after all the others.
    """
    seen, faults = set[tuple[str, str]](), []
    with work_lock(settings):
        for archive in inbox_zips(settings):
            try:
                for member in unpack_members(settings, archive):
                    with read_member(settings, member, note=len) as spool:
                        fresh = [name for name in spool.forms() if (member.table, name.lower()) not in seen]
                    seen.update((member.table, name.lower()) for name in fresh)
                    yield from ((member.table, name, member.label) for name in fresh)
            except UserError as error:
                faults.append(f"{error.place}: {error.cause}")
            finally:
                clear_work(settings, archive)
    if faults:
        raise UserError("some zips could not be scanned", "\n".join(faults))


def scan_headers(settings: SettingsOption = SETTINGS_FILE) -> Iterator[str]:
    """Scan all zips for the full headers: each staging table's columns, and where each first appears."""
    yield from (tabbed(*found) for found in feed_columns(read_settings(settings)))


def missing_columns(settings: SettingsOption = SETTINGS_FILE) -> Iterator[str]:
    """List the columns that some zip has and its staging table lacks, and where each first appears."""
    with connect((settings := read_settings(settings)).database) as db:
        for table, column, label in feed_columns(settings):
            if name_key(column) not in map(name_key, db.columns(table)):
                yield tabbed(table, column, label)
