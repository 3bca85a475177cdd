"""The commands that look at the feed. Each yields lines of TAB-separated fields."""

from collections.abc import Iterator
from datetime import datetime

from etl.audit import audit_log
from etl.cells import name_key
from etl.database import connect
from utils.errors import UserError
from utils.text import one_line

from swiftprep.inbox import inbox_deliveries, read_queue, sizes_and_crcs
from swiftprep.job import work_lock
from swiftprep.ledger import Ledger, read_ledger
from swiftprep.members import clear_work, read_member, unpack_members
from swiftprep.settings import SETTINGS_FILE, Settings, SettingsOption, read_settings


def tabbed(*fields: object) -> str:
    """Write fields as one line of a listing."""
    return "\t".join(one_line(str(field)) for field in fields)


def list_zips(settings: SettingsOption = SETTINGS_FILE) -> Iterator[str]:
    """List the zips of the inbox, oldest first, with their bytes and times."""
    for delivery in inbox_deliveries(read_settings(settings)):
        status = delivery.stat()
        yield tabbed(delivery.name, status.st_size, f"{datetime.fromtimestamp(status.st_mtime):%Y-%m-%d %H:%M}")


def list_loaded(settings: SettingsOption = SETTINGS_FILE) -> Iterator[str]:
    """List the zips that are in the reporting tables, with when they were loaded and by which run."""
    with connect(read_settings(settings).database) as db:
        yield from (tabbed(loaded.zip, loaded.loaded[:19], loaded.run_id) for loaded in read_ledger(db))


def list_never_loaded(settings: SettingsOption = SETTINGS_FILE) -> Iterator[str]:
    """List the zips of the inbox that are not in the reporting tables."""
    settings = read_settings(settings)
    with connect(settings.database) as db:
        yield from (delivery.name for delivery in Ledger(settings, db).unloaded())


def queue_sizes(settings: SettingsOption = SETTINGS_FILE) -> Iterator[str]:
    """List the queued zips in order, with their bytes packed and unpacked."""
    settings = read_settings(settings)
    for delivery in read_queue(settings):
        try:
            unpacked = sum(size for size, _ in sizes_and_crcs(settings, delivery))
            yield tabbed(delivery.name, delivery.stat().st_size, unpacked)
        except UserError as error:
            yield tabbed(delivery.name, error.cause)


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
    seen, failures = set[tuple[str, str]](), []
    with work_lock(settings):
        for delivery in inbox_deliveries(settings):
            try:
                for member in unpack_members(settings, delivery):
                    with read_member(settings, member) as spool:
                        unseen = [name for name in spool.forms() if (member.table, name.lower()) not in seen]
                    seen.update((member.table, name.lower()) for name in unseen)
                    yield from ((member.table, name, member.label) for name in unseen)
            except UserError as error:
                failures.append(f"{error.place}: {error.cause}")
            finally:
                clear_work(settings, delivery)
    if failures:
        raise UserError("some zips could not be scanned", "\n".join(failures))


def scan_headers(settings: SettingsOption = SETTINGS_FILE) -> Iterator[str]:
    """List every column that any zip has, by staging table, and where it first appears."""
    yield from (tabbed(*found) for found in feed_columns(read_settings(settings)))


def missing_columns(settings: SettingsOption = SETTINGS_FILE) -> Iterator[str]:
    """List the columns that some zip has and its staging table lacks, and where each first appears."""
    settings = read_settings(settings)
    with connect(settings.database) as db:
        for table, column, label in feed_columns(settings):
            if name_key(column) not in map(name_key, db.columns(table)):
                yield tabbed(table, column, label)
