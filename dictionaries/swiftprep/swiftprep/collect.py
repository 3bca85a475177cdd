"""Fills the inbox from the feed's source."""

from pathlib import Path, PurePosixPath
from urllib.parse import quote, unquote

from etl.fetch import Access, fetch, list_source, split_source
from utils.errors import file_errors
from utils.files import file_checksum
from utils.progress import say

from swiftprep.job import Job
from swiftprep.ledger import read_ledger, read_queue, readable_fingerprint, write_queue
from swiftprep.members import is_delivery
from swiftprep.settings import Settings


def offered_zips(settings: Settings, access: Access) -> dict[str, str]:
    """Give the URL of each zip that the source offers, in order of name."""
    url = split_source(settings.source)
    last = PurePosixPath(unquote(url.path)).name
    if url.scheme.startswith("http") or last.lower().endswith(".zip") or ("." in last and is_delivery(settings, last)):
        return {last if is_delivery(settings, last) else "feed.zip": settings.source}
    names = [name for name in list_source(settings.source, access) if is_delivery(settings, name)]
    folder = url.geturl().rstrip("/")
    return {name: f"{folder}/{quote(name, errors='surrogateescape')}" for name in names if "/" not in name}


def collect_zips(job: Job) -> None:
    """Fetch and queue each zip of the source that is not loaded yet, and its last, which may have been sent again."""
    settings = job.settings
    access = Access(key=settings.ssh_key or None, known_hosts=settings.known_hosts or None)
    loaded = {loaded.zip for loaded in read_ledger(job.db)}
    with job.stage("list"):
        offered = offered_zips(settings, access)
    last = max(offered, default=None)
    for name, url in offered.items():
        if name not in loaded or name == last:
            with job.stage("fetch", name) as entry:
                arrival = fetch(url, settings.inbox / ".arriving" / name, access)
                entry.checksum = file_checksum(arrival)
                admit(settings, arrival, entry.checksum)


def admit(settings: Settings, arrival: Path, checksum: str) -> None:
    """Queue a fetched zip and move it to the inbox, unless it is there already. An older version is kept aside."""
    name = arrival.name
    if settings.reused_names:
        name = f"{arrival.stem}-{(readable_fingerprint(settings, arrival) or checksum)[:12]}{arrival.suffix}"
    target = settings.inbox / name
    old = file_checksum(target) if target.exists() else None
    with file_errors(target):
        if old == checksum:
            arrival.unlink()
            return
        # It is queued first, so that a run which is killed here does not leave it unloaded for ever.
        write_queue(settings, [*read_queue(settings), target])
        if old:
            (settings.inbox / "replaced").mkdir(exist_ok=True)
            target.replace(settings.inbox / "replaced" / f"{old[:12]}-{name}")
        arrival.replace(target)
    say(f"{name}: fetched")
