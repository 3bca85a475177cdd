"""The record, in the database, of which deliveries are loaded and what rows they had.

The table `loaded_zips` has an entry for each loaded delivery. `zip_contents` summarizes each one that has been read.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from etl.audit import AUDIT_TABLE
from etl.database import Database
from utils.files import file_checksum

from swiftprep.contents import Contents, FileRows
from swiftprep.inbox import fingerprint_if_readable, inbox_deliveries, written_time
from swiftprep.settings import Settings


class LoadedZip(NamedTuple):
    """A delivery whose rows are in the reporting tables: one row of the table `loaded_zips`."""

    zip: str
    fingerprint: str
    run_id: str
    loaded: str
    arrived: str  # when its name first came, which gives its turn in a full reload


def read_ledger(db: Database) -> list[LoadedZip]:
    """List the loaded deliveries, in the order in which they were loaded."""
    if not db.columns("loaded_zips"):
        return []
    found = db.query(f"SELECT {', '.join(LoadedZip._fields)} FROM loaded_zips ORDER BY loaded")
    return [LoadedZip(*row) for row in found]


class Ledger:
    """Tells which deliveries are loaded, under any name."""

    def __init__(self, settings: Settings, db: Database) -> None:
        self.settings, self.db, self.entries = settings, db, read_ledger(db)
        has_contents = db.columns("zip_contents")
        self.digests = dict(db.query("SELECT fingerprint, digest FROM zip_contents") if has_contents else ())

    def loaded_as(self, delivery: Path) -> str:
        """Give the name under which a delivery's rows are loaded, or "" if they are not known to be."""
        if not (self.entries and (fingerprint := fingerprint_if_readable(self.settings, delivery))):
            return ""
        digest = self.digests.get(fingerprint) or fingerprint
        twins = [old.zip for old in self.entries if digest in (old.fingerprint, self.digests.get(old.fingerprint))]
        twins = twins or [old.zip for old in self.entries if self.now_matches(old, delivery, fingerprint)]
        newest = max(self.entries, key=lambda entry: entry.arrived)
        follows = newest.zip if written_time(delivery) > newest.arrived else ""
        return original_of(self.settings, delivery.name, twins, follows)

    def now_matches(self, old: LoadedZip, delivery: Path, fingerprint: str) -> bool:
        """Tell whether a loaded file has this fingerprint now only because `ignore` or the like has changed."""
        path = self.settings.inbox / old.zip
        is_worth_reading = path == delivery or path.suffix.lower() == ".zip"
        if not is_worth_reading or fingerprint_if_readable(self.settings, path) != fingerprint:
            return False
        query = f"SELECT checksum FROM {AUDIT_TABLE} WHERE stage = 'unpack' AND run_id = {self.db.mark}"
        return bool(self.db.columns(AUDIT_TABLE)) and (file_checksum(path),) in self.db.query(query, [old.run_id])

    def unloaded(self) -> list[Path]:
        """List the deliveries in the inbox whose rows are not known to be loaded."""
        return [path for path in inbox_deliveries(self.settings) if not self.loaded_as(path)]


def original_of(settings: Settings, name: str, twins: Sequence[str], follows: str) -> str:
    """Name the loaded delivery that a new one only copies, or give "" if the new one may have to be loaded.

    Args:
        name: The new delivery's name.
        twins: The loaded deliveries that have the same rows.
        follows: The newest loaded delivery, if this one is newer still.

    >>> stock = Settings({"stock": "*"}, may_repeat=["stock"])
    >>> original_of(stock, "tue", ["mon"], follows="mon")
    'mon'
    >>> original_of(stock, "wed", ["mon"], follows="tue")
    ''
    """
    if name in twins:
        return name
    # Where each delivery replaces the one before, Monday's rows on Wednesday may undo Tuesday's.
    may_undo = all(map(settings.allows_repeats, settings.staging)) and follows not in ("", *twins)
    return "" if not twins or may_undo or settings.allows_repeats(name) else twins[-1]


def record_contents(db: Database, contents: Contents) -> Contents:
    """Remember the rows that a fingerprint stands for. Give the contents less their hashes, as the history has them."""
    outline = [file._replace(hashes={}) for file in contents.files]
    values = [contents.fingerprint, contents.digest, json.dumps(outline), json.dumps(contents.files)]
    with db.transaction():
        db.execute("CREATE TABLE IF NOT EXISTS zip_contents (fingerprint TEXT, digest TEXT, outline TEXT, files TEXT)")
        db.execute(f"DELETE FROM zip_contents WHERE fingerprint = {db.mark}", [contents.fingerprint])
        db.execute(f"INSERT INTO zip_contents VALUES ({', '.join([db.mark] * len(values))})", values)
    return contents._replace(files=outline)


def read_history(db: Database) -> dict[str, Contents]:
    """Give the contents of each loaded delivery by its name, oldest first. Their hashes are left to `read_files`."""
    if not (db.columns("loaded_zips") and db.columns("zip_contents")):
        return {}
    joined = "loaded_zips JOIN zip_contents USING (fingerprint)"
    found = db.query(f"SELECT zip, fingerprint, digest, outline FROM {joined} ORDER BY loaded")
    return {name: Contents(fingerprint, digest, parse_files(files)) for name, fingerprint, digest, files in found}


def read_files(db: Database, fingerprint: str) -> list[FileRows]:
    """Give all that is remembered of one delivery's files."""
    [(files,)] = db.query(f"SELECT files FROM zip_contents WHERE fingerprint = {db.mark}", [fingerprint])
    return parse_files(files)


def parse_files(text: str) -> list[FileRows]:
    """Read the JSON that `record_contents` wrote."""
    return [FileRows(*fields) for fields in json.loads(text)]
