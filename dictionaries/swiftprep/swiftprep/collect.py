"""Fills the inbox from the feed's source."""

from pathlib import Path, PurePosixPath
from typing import NamedTuple
from urllib.parse import quote, unquote

from etl.database import Database
from etl.fetch import Access, fetch, source_versions, split_source
from etl.load import load_rows
from utils.errors import file_errors
from utils.files import file_checksum
from utils.progress import say

from swiftprep.contents import digest_of
from swiftprep.inbox import fingerprint_if_readable, inbox_deliveries, is_delivery
from swiftprep.job import Job
from swiftprep.ledger import read_ledger
from swiftprep.members import name_as_sent
from swiftprep.settings import Settings


class Offer(NamedTuple):
    """A file at the source."""

    url: str
    version: str = ""  # changes with its size or its time, if the source tells those

    @property
    def key(self) -> str:
        """Its name as the URL spells it, which any database can hold."""
        return self.url.rpartition("/")[2]


def collect_deliveries(job: Job) -> None:
    """Fetch each file of the source that is not loaded yet, or has changed since it was last fetched."""
    settings = job.settings
    access = Access(key=settings.ssh_key or None, known_hosts=settings.known_hosts or None)
    loaded, fetched = {entry.zip for entry in read_ledger(job.db)}, fetched_versions(job.db)
    with job.audited("list"):
        offers = offered_deliveries(settings, access)
    last = max(offers, default="")  # it is always fetched, for a source that tells no versions
    for name, offer in offers.items():
        if name not in loaded or name == last or fetched.get(offer.key, offer.version) != offer.version:
            with job.audited("fetch", name) as entry:
                arrival = fetch(offer.url, settings.inbox / ".arriving" / name, access)
                entry.checksum = file_checksum(arrival)
                move_to_inbox(settings, arrival, entry.checksum)
    versions = [(offer.key, offer.version) for offer in offers.values() if offer.version]
    load_rows(job.db, "zip_versions", ["name", "version"], versions, replace=True)


def fetched_versions(db: Database) -> dict[str, str]:
    """Give the version that each file had at the source when it was last looked at."""
    return dict(db.query("SELECT name, version FROM zip_versions")) if db.columns("zip_versions") else {}


def offered_deliveries(settings: Settings, access: Access) -> dict[str, Offer]:
    """List the deliveries that the source offers, in order of name."""
    url = split_source(settings.source)
    name = PurePosixPath(unquote(url.path)).name
    is_one_file = name.lower().endswith(".zip") or ("." in name and is_delivery(settings, name))
    if is_one_file or url.scheme.startswith("http"):  # HTTP has no folders to list
        return {name if is_delivery(settings, name) else "feed.zip": Offer(settings.source)}
    folder = url.geturl().rstrip("/")
    return {
        name: Offer(f"{folder}/{quote(name, errors='surrogateescape')}", version)
        for name, version in sorted(source_versions(settings.source, access).items())
        if is_delivery(settings, name) and "/" not in name
    }


def move_to_inbox(settings: Settings, arrival: Path, checksum: str) -> None:
    """Move a fetched file to the inbox, unless it is there already. An older version is kept aside."""
    target = versioned_path(settings, arrival, checksum) if settings.reused_names else settings.inbox / arrival.name
    old_checksum = file_checksum(target) if target.exists() else None
    with file_errors(target):
        if old_checksum == checksum:
            arrival.unlink()
            return
        if old_checksum:
            (settings.inbox / "replaced").mkdir(exist_ok=True)
            target.replace(settings.inbox / "replaced" / f"{old_checksum[:12]}-{target.name}")
        arrival.replace(target)
    say(f"{target.name}: fetched")


def versioned_path(settings: Settings, arrival: Path, checksum: str) -> Path:
    """Name a file from a source that reuses names: as its latest version if it is unchanged, and else anew."""
    mark = fingerprint_if_readable(settings, arrival) or checksum
    versions = [path for path in inbox_deliveries(settings) if name_as_sent(settings, path.name) == arrival.name]
    while True:
        path = settings.inbox / f"{arrival.stem}-{mark[:12]}{arrival.suffix}"
        if path not in versions[:-1]:
            return path
        mark = digest_of(mark)  # an earlier version has come back, which is a delivery of its own
