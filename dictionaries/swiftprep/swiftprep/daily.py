"""The commands that load deliveries. A "zip" in a command's name may be a plain file too."""

from datetime import date
from typing import Literal

from utils.dates import weekday
from utils.errors import UserError, raise_all
from utils.progress import say
from utils.text import counted

from swiftprep.collect import collect_deliveries
from swiftprep.inbox import find_delivery, inbox_deliveries, read_queue, write_queue
from swiftprep.job import Job, open_job, run_program, work_lock
from swiftprep.ledger import Ledger
from swiftprep.members import convert_member, unpack, unpack_members
from swiftprep.reloading import reload_all
from swiftprep.reporting import load_delivery, reindex_tables, set_up
from swiftprep.settings import SETTINGS_FILE, SettingsOption, read_settings
from swiftprep.staging import stage_delivery


def dailyswift(
    settings: SettingsOption = SETTINGS_FILE,
    mode: Literal["stage", "partial", "reindex", "full"] = "partial",
    forget: bool = False,
) -> None:
    """Fetch what is new, and load all that is not loaded yet, oldest first.

    A bad delivery does not hold up the others, but fails every run until it is mended or taken away.

    Args:
        mode: `stage` stops at the staging tables. `partial` adds to the
            reporting tables, and on the set weekday reindexes them. `reindex` does so
            on any day. `full` fills them anew from every zip.
        forget: Let a full reload drop the rows of zips that are no longer in the inbox.
    """
    with open_job(settings) as job:
        set_up(job)
        if job.settings.source:
            collect_deliveries(job)
        if not (deliveries := inbox_deliveries(job.settings)):
            patterns = job.settings.pattern or ", ".join(["*.zip", *job.settings.staging.values()])
            raise UserError(f"no file matches {patterns}", place=str(job.settings.inbox))
        if mode == "stage":
            rows, _ = stage_delivery(job, deliveries[-1])
            say(f"{deliveries[-1].name}: staged {counted(rows, 'row')}")
            return
        if mode == "full":
            reload_all(job, deliveries, forget)
            failures = []
        else:
            waiting = [*Ledger(job.settings, job.db).unloaded(), *read_queue(job.settings)]
            write_queue(job.settings, waiting or deliveries[-1:])  # with nothing to do, say that the newest is loaded
            failures = drain_queue(job)
        if mode != "partial" or weekday(date.today()) == job.settings.reindex_day.title():
            reindex_tables(job)
        raise_all(failures)


def drain_queue(job: Job) -> list[UserError]:
    """Load the queued deliveries in order, and list the failures. A bad one does not hold up later days."""
    queue, failures = read_queue(job.settings), list[UserError]()
    for done, delivery in enumerate(queue, 1):
        try:
            if delivery.exists():
                load_delivery(job, delivery)
            else:
                say(f"warning: {delivery.name} was queued, but is gone")
        except UserError as error:
            failures.append(error)
        write_queue(job.settings, queue[done:])
    return failures


def process_zip(name: str, settings: SettingsOption = SETTINGS_FILE) -> None:
    """Add one zip to the reporting tables, unless it is in them already."""
    with open_job(settings) as job:
        set_up(job)
        load_delivery(job, find_delivery(job.settings, name))


def unpack_zip(name: str, settings: SettingsOption = SETTINGS_FILE) -> str:
    """Only unpack a zip into the work folder, and list its files."""
    settings = read_settings(settings)
    with work_lock(settings):
        return "\n".join(map(str, unpack(settings, find_delivery(settings, name)).values()))


def convert_zip(name: str, settings: SettingsOption = SETTINGS_FILE) -> str:
    """Only turn a zip into clean TAB files, and list them with their numbers of rows."""
    settings = read_settings(settings)
    with work_lock(settings):
        members = unpack_members(settings, find_delivery(settings, name))
        return "\n".join(f"{member.clean}\t{convert_member(settings, member)}" for member in members)


def queue_zips(*names: str, settings: SettingsOption = SETTINGS_FILE) -> None:
    """Add zips to the queue: those named, or else all that were never loaded."""
    with open_job(settings) as job:
        named = [find_delivery(job.settings, name) for name in names]
        deliveries = named or Ledger(job.settings, job.db).unloaded()
        write_queue(job.settings, [*read_queue(job.settings), *deliveries])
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
            known = ", ".join(job.settings.steps) or "none"
            raise UserError(f"there is no step {name!r}", f"Under [steps] are: {known}.")
        with job.audited("step", name):
            run_program(job, job.settings.steps[name])
        say(f"{name}: done; its output is in {job.settings.work / 'programs.log'}")
