"""The words that load zips."""

from datetime import date
from pathlib import Path
from typing import Literal

from etl.commands import CommandError
from etl.database import DatabaseError
from utils.dates import weekday
from utils.errors import UserError
from utils.files import newest_file

from swiftprep.collect import collect_zips
from swiftprep.job import Job, open_job, say, work_lock
from swiftprep.ledger import find_zip, read_queue, unloaded_zips, write_queue
from swiftprep.prepare import convert, unpack, unpack_members
from swiftprep.reporting import load_zip, reindex_tables, reload_all, set_up
from swiftprep.settings import SETTINGS_FILE, Settings, read_settings
from swiftprep.staging import stage_zip


def dailyswift(
    settings: Path | Settings = SETTINGS_FILE,
    mode: Literal["stage", "partial", "reindex", "full"] = "partial",
    forget: bool = False,
) -> None:
    """Fetch the newest zip, clean and stage its files, and fill the reporting tables.

    Whatever an earlier run left unfinished is done first.

    Args:
        settings: The file that describes the feed.
        mode: `stage` stops at the staging tables. `partial` adds the zip to the
            reporting tables, and on the set weekday reindexes them. `reindex` does so
            on any day. `full` fills them anew from every zip.
        forget: Let a full reload drop the rows of zips that are no longer in the inbox.
    """
    with open_job(settings) as job:
        set_up(job)
        if job.settings.source:
            collect_zips(job)
        newest = newest_file(job.settings.inbox, job.settings.pattern)
        if mode == "stage":
            say(f"{newest.name}: staged {stage_zip(job, newest):,} rows")
            return
        if mode == "full":
            reload_all(job, forget)
        else:
            write_queue(job.settings, [*read_queue(job.settings), newest])
            drain_queue(job)
        if mode != "partial" or weekday(date.today()) == job.settings.reindex_day.title():
            reindex_tables(job)
        if missed := [archive.name for archive in unloaded_zips(job.settings, job.db)]:
            say(f"warning: never loaded: {', '.join(missed)}; see `queue_zips`")


def drain_queue(job: Job) -> None:
    """Load the queued zips in order, stopping at a failure.

    A zip that is itself at fault leaves the queue, so that it does not hold up every later day. After any other
    failure it stays, and the next run tries it again.
    """
    queue = read_queue(job.settings)
    for place, archive in enumerate(queue, 1):
        try:
            if archive.exists():
                load_zip(job, archive)
            else:
                say(f"warning: {archive.name} was queued, but is gone")
        except UserError as error:
            if not isinstance(error, DatabaseError | CommandError):
                write_queue(job.settings, queue[place:])
            raise
        write_queue(job.settings, queue[place:])


def process_zip(name: str, settings: Path | Settings = SETTINGS_FILE) -> None:
    """Add one zip to the reporting tables, unless it is in them already."""
    with open_job(settings) as job:
        set_up(job)
        load_zip(job, find_zip(job.settings, name))


def unpack_zip(name: str, settings: Path | Settings = SETTINGS_FILE) -> str:
    """Only unpack a zip into the work folder, and list its files."""
    with work_lock(settings := read_settings(settings)):
        return "\n".join(map(str, unpack(settings, find_zip(settings, name))))


def convert_zip(name: str, settings: Path | Settings = SETTINGS_FILE) -> str:
    """Only turn a zip into clean TAB files, and list them with their numbers of rows."""
    with work_lock(settings := read_settings(settings)):
        members = unpack_members(settings, find_zip(settings, name))
        return "\n".join(f"{member.clean}\t{convert(settings, member).written}" for member in members)


def queue_zips(*names: str, settings: Path | Settings = SETTINGS_FILE) -> None:
    """Add zips to the queue: those named, or else all that were never loaded."""
    with open_job(settings) as job:
        archives = [find_zip(job.settings, name) for name in names] or unloaded_zips(job.settings, job.db)
        write_queue(job.settings, [*read_queue(job.settings), *archives])
        say(f"{len(read_queue(job.settings))} in the queue")


def process_queue(settings: Path | Settings = SETTINGS_FILE) -> None:
    """Add each queued zip to the reporting tables, in order."""
    with open_job(settings) as job:
        set_up(job)
        drain_queue(job)


def run_batch_step(name: str, settings: Path | Settings = SETTINGS_FILE) -> None:
    """Run one of the outside programs under [steps], with a time limit and a log."""
    with open_job(settings) as job:
        if name not in job.settings.steps:
            raise UserError(
                f"there is no step {name!r}", f"Under [steps] are: {', '.join(job.settings.steps) or 'none'}."
            )
        with job.stage("step", name):
            job.run_program(job.settings.steps[name])
        say(f"{name}: done; its output is in {job.settings.work / 'programs.log'}")
