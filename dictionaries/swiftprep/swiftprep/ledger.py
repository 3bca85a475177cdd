"""The record, in the database, of which deliveries are loaded and what rows they had.

The table `loaded_zips` has an entry for each loaded delivery. `zip_contents` sums up each one that has been read.
"""

import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from etl.audit import AUDIT_TABLE
from etl.database import Database
from utils.files import file_checksum

from swiftprep.contents import Contents, FileRows
from swiftprep.inbox import fingerprint_if_readable, inbox_deliveries, written_time
from swiftprep.repeats import History, thinned
from swiftprep.settings import Settings


class LoadedZip(NamedTuple):
    """A delivery whose rows are in the reporting tables: one row of the table `loaded_zips`."""

    zip: str
    fingerprint: str
    run_id: str
    loaded: str
    arrived: str  # when a file of this name was first written, which gives its turn in a full reload


def read_ledger(db: Database) -> list[LoadedZip]:
    """List the loaded deliveries, in the order in which they were loaded."""
    if not db.columns("loaded_zips"):
        return []
    found = db.query(f"SELECT {', '.join(LoadedZip._fields)} FROM loaded_zips ORDER BY loaded")
    return [LoadedZip(*row) for row in found]


class Ledger:
    """Tells which deliveries are loaded, under any name."""

    def __init__(self, settings: Settings, db: Database) -> None:
        self.settings, self.entries, self.digests = settings, read_ledger(db), read_digests(db)
        self.names_by_rows = defaultdict[str, list[str]](list)
        for entry in self.entries:
            for fingerprint in {entry.fingerprint, present_fingerprint(settings, db, entry)}:
                self.names_by_rows[self.digests.get(fingerprint) or fingerprint].append(entry.zip)

    def loaded_as(self, delivery: Path, fingerprint: str) -> str:
        """Give the name under which a delivery's rows are loaded, or "" if they are not."""
        twins = self.names_by_rows.get(self.digests.get(fingerprint) or fingerprint)
        if not twins:
            return ""
        newest = max(self.entries, key=lambda entry: entry.arrived)
        follows = newest.zip if written_time(delivery) > newest.arrived else ""
        return original_of(self.settings, delivery.name, twins, follows)

    def unloaded(self) -> list[Path]:
        """List the deliveries in the inbox whose rows are not known to be loaded."""
        found = inbox_deliveries(self.settings)
        return [path for path in found if not self.loaded_as(path, fingerprint_if_readable(self.settings, path))]


def original_of(settings: Settings, name: str, twins: Sequence[str], follows: str) -> str:
    """Name the loaded delivery of which a new one is a mere copy, or give "" if it may not be one.

    Args:
        name: The new delivery's.
        twins: The loaded deliveries that have the same rows.
        follows: The newest loaded delivery, if this one is newer still.

    >>> stock = Settings({"stock": "*"}, may_repeat=["stock"])
    >>> original_of(stock, "tue", ["mon"], follows="mon"), original_of(stock, "wed", ["mon"], follows="tue")
    ('mon', '')
    """
    if name in twins:
        return name
    # Where each delivery replaces the one before, Monday's rows on Wednesday may undo Tuesday's.
    may_undo = all(map(settings.allows_repeats, settings.staging)) and follows not in ("", *twins)
    return "" if not twins or may_undo or settings.allows_repeats(name) else twins[-1]


def present_fingerprint(settings: Settings, db: Database, entry: LoadedZip) -> str:
    """Give the fingerprint that a loaded zip has now. It changes with the setting `ignore`, though the zip does not."""
    delivery = settings.inbox / entry.zip
    fingerprint = fingerprint_if_readable(settings, delivery) if delivery.suffix.lower() == ".zip" else ""
    if fingerprint in ("", entry.fingerprint) or not db.columns(AUDIT_TABLE):
        return entry.fingerprint
    unpacking = f"SELECT 1 FROM {AUDIT_TABLE} WHERE stage = 'unpack' AND run_id = {db.mark} AND checksum = {db.mark}"
    has_same_bytes = db.query(unpacking, [entry.run_id, file_checksum(delivery)])
    return fingerprint if has_same_bytes else entry.fingerprint


def read_digests(db: Database) -> dict[str, str]:
    """Give the digest of the rows of each delivery that has been read, by its fingerprint."""
    return dict(db.query("SELECT fingerprint, digest FROM zip_contents")) if db.columns("zip_contents") else {}


def read_history(db: Database) -> dict[str, Contents]:
    """Give the contents of each loaded delivery, by its name."""
    if not (db.columns("loaded_zips") and db.columns("zip_contents")):
        return {}
    found = db.query(
        "SELECT zip, fingerprint, digest, files FROM loaded_zips JOIN zip_contents USING (fingerprint) ORDER BY loaded"
    )
    return {
        name: Contents(fingerprint, digest, [FileRows(*fields) for fields in json.loads(files)])
        for name, fingerprint, digest, files in found
    }


def record_contents(db: Database, contents: Contents) -> None:
    """Remember the rows that a fingerprint stands for."""
    with db.transaction():
        db.execute("CREATE TABLE IF NOT EXISTS zip_contents (fingerprint TEXT, digest TEXT, files TEXT)")
        db.execute(f"DELETE FROM zip_contents WHERE fingerprint = {db.mark}", [contents.fingerprint])
        values = [contents.fingerprint, contents.digest, json.dumps(contents.files)]
        db.execute(f"INSERT INTO zip_contents VALUES ({db.mark}, {db.mark}, {db.mark})", values)


def trim_history(db: Database, history: History) -> dict[str, Contents]:
    """Keep only a sample of the older deliveries' rows, so that each load takes about as long as the last."""
    changed = thinned(history)
    for contents in changed.values():
        record_contents(db, contents)
    return {**history, **changed}
