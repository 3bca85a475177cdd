"""The words that load zips."""

from datetime import date
from typing import Literal

from utils.dates import weekday
from utils.errors import UserError, raise_all
from utils.progress import say

from swiftprep.collect import collect_zips
from swiftprep.job import Job, open_job, work_lock
from swiftprep.ledger import arrival_time, empty_inbox, find_zip, inbox_zips, read_queue, unloaded_zips, write_queue
from swiftprep.members import convert_member, unpack, unpack_members
from swiftprep.reloading import reload_all
from swiftprep.reporting import load_zip, reindex_tables, set_up
from swiftprep.settings import SETTINGS_FILE, SettingsOption, read_settings
from swiftprep.staging import stage_zip


def dailyswift(
    settings: SettingsOption = SETTINGS_FILE,
    mode: Literal["stage", "partial", "reindex", "full"] = "partial",
    forget: bool = False,
) -> None:
    """Fetch what is new, and add each zip or file that is not yet loaded to the reporting tables, oldest first.

    A bad one does not hold up the others, but fails every run until it is mended or taken away.

    Args:
        mode: `stage` stops at the staging tables. `partial` adds to the
            reporting tables, and on the set weekday reindexes them. `reindex` does so
            on any day. `full` fills them anew from every zip.
        forget: Let a full reload drop the rows of zips that are no longer in the inbox.
    """
    with open_job(settings) as job:
        set_up(job)
        if job.settings.source:
            collect_zips(job)
        if not (deliveries := inbox_zips(job.settings)):
            raise empty_inbox(job.settings)
        if mode == "stage":
            say(f"{deliveries[-1].name}: staged {stage_zip(job, deliveries[-1]).rows:,} rows")
            return
        if mode == "full":
            reload_all(job, forget)
            failures = []
        else:
            queue_missed(job)
            failures = drain_queue(job)
        if mode != "partial" or weekday(date.today()) == job.settings.reindex_day.title():
            reindex_tables(job)
        raise_all(failures)


def queue_missed(job: Job) -> None:
    """Queue all that was never loaded. What is queued already keeps its order, after the days that are older."""
    missed, queue = unloaded_zips(job.settings, job.db), read_queue(job.settings)
    times = [arrival_time(path) for path in queue if path.exists()]
    older = [path for path in missed if path not in queue and times and arrival_time(path) < min(times)]
    write_queue(job.settings, [*older, *queue, *missed] or inbox_zips(job.settings)[-1:])


def drain_queue(job: Job) -> list[UserError]:
    """Load the queued deliveries in order, and list the failures. A bad one does not hold up later days."""
    queue, failures = read_queue(job.settings), list[UserError]()
    for place, delivery in enumerate(queue, 1):
        try:
            if delivery.exists():
                load_zip(job, delivery)
            else:
                say(f"warning: {delivery.name} was queued, but is gone")
        except UserError as error:
            failures.append(error)
        write_queue(job.settings, queue[place:])
    return failures


def process_zip(name: str, settings: SettingsOption = SETTINGS_FILE) -> None:
    """Add one zip to the reporting tables, unless it is in them already."""
    with open_job(settings) as job:
        set_up(job)
        load_zip(job, find_zip(job.settings, name))


def unpack_zip(name: str, settings: SettingsOption = SETTINGS_FILE) -> str:
    """Only unpack a zip into the work folder, and list its files."""
    with work_lock(settings := read_settings(settings)):
        return "\n".join(map(str, unpack(settings, find_zip(settings, name)).values()))


def convert_zip(name: str, settings: SettingsOption = SETTINGS_FILE) -> str:
    """Only turn a zip into clean TAB files, and list them with their numbers of rows."""
    with work_lock(settings := read_settings(settings)):
        members = unpack_members(settings, find_zip(settings, name))
        return "\n".join(f"{member.clean}\t{convert_member(settings, member)}" for member in members)


def queue_zips(*names: str, settings: SettingsOption = SETTINGS_FILE) -> None:
    """Add zips to the queue: those named, or else all that were never loaded."""
    with open_job(settings) as job:
        archives = [find_zip(job.settings, name) for name in names] or unloaded_zips(job.settings, job.db)
        write_queue(job.settings, [*read_queue(job.settings), *archives])
        say(f"{len(read_queue(job.settings))} in the queue")


def process_queue(settings: SettingsOption = SETTINGS_FILE) -> None:
    """Add each queued zip to the reporting tables, in order."""
    with open_job(settings) as job:
        set_up(job)
        raise_all(drain_queue(job))


def run_batch_step(name: str, settings: SettingsOption = SETTINGS_FILE) -> None:
    """Run one of the outside programs under [steps], with a time limit and a log."""
    with open_job(settings) as job:
        if name not in job.settings.steps:
            raise UserError(
                f"there is no step {name!r}", f"Under [steps] are: {', '.join(job.settings.steps) or 'none'}."
            )
        with job.stage("step", name):
            job.run_program(job.settings.steps[name])
        say(f"{name}: done; its output is in {job.settings.work / 'programs.log'}")
