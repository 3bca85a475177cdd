"""Changes the reporting tables, each time in one transaction with the ledger."""

from contextlib import ExitStack
from pathlib import Path

from etl.audit import AuditEntry, utc_now
from etl.load import load_rows
from utils.errors import UserError
from utils.progress import say
from utils.text import counted

from swiftprep.inbox import fingerprint_if_readable, inbox_deliveries, written_time
from swiftprep.job import Job
from swiftprep.ledger import Ledger, LoadedZip, read_history, read_ledger, record_contents
from swiftprep.members import clear_work, is_zip, read_member, unpack_members
from swiftprep.repeats import check_repeats
from swiftprep.staging import delivery_contents, restoring_staging, stage_delivery


def set_up(job: Job) -> None:
    """Run the SQL that makes missing tables."""
    with job.audited("setup", atomic=True):
        job.run_sql("setup", job.settings.setup)


def load_delivery(job: Job, delivery: Path) -> None:
    """Add one delivery to the reporting tables, unless its rows are in them already."""
    name, arrived, ledger = delivery.name, written_time(delivery), read_ledger(job.db)
    with job.audited("check", name) as entry:
        if is_loaded(job, delivery, entry):  # known by its bytes
            return
        learn_old_contents(job)
    with restoring_staging(job):
        rows, contents = stage_delivery(job, delivery)
        record_contents(job.db, contents)
        with job.audited("report", name, contents.fingerprint, atomic=True) as entry:
            if is_loaded(job, delivery, entry):  # known by its rows, now that they are read
                return
            if any(loaded.zip == name for loaded in ledger):
                remedy = "If it is a correction, give --mode full. If it is new data, rename it or set `reused_names`."
                raise UserError("a different file of this name is loaded", remedy, name)
            check_repeats(job, name, contents, read_history(job.db))
            apply_staged(job, name, contents.fingerprint, arrived)
            entry.rows_read = entry.rows_written = rows
    say(f"{name}: loaded {counted(rows, 'row')}")
    if later := [loaded.zip for loaded in ledger if loaded.arrived > arrived]:
        say(f"note: {name} is older than {later[-1]}. If `update` replaces rows, put them in order with --mode full.")


def is_loaded(job: Job, delivery: Path, entry: AuditEntry) -> bool:
    """Tell whether a delivery is loaded already. If it is, say so, also in the audit entry."""
    if original := Ledger(job.settings, job.db).loaded_as(delivery):
        entry.detail = "already loaded" + ("" if original == delivery.name else f", as {original}")
        say(f"{delivery.name}: {entry.detail}")
    return bool(original)


def apply_staged(job: Job, name: str, fingerprint: str, arrived: str) -> None:
    """Run the SQL that adds the staged rows to the reporting tables, and enter their delivery in the ledger."""
    if not any(map(str.strip, job.settings.update)):
        raise UserError("the settings have no `update` SQL", "Add it, or give --mode stage.")
    entry = LoadedZip(name, fingerprint, job.run_id, utc_now(), arrived)
    load_rows(job.db, "current_zip", entry._fields, [entry], replace=True)
    try:
        job.run_sql("update", job.settings.update)
    except UserError as error:
        error.place = f"{name}: {error.place}"
        raise
    load_rows(job.db, "loaded_zips", entry._fields, [entry])


def learn_old_contents(job: Job) -> None:
    """Summarize the zips that jodpy 0.2 loaded, if they are still in the inbox. It recorded only their fingerprints."""
    settings, known = job.settings, read_history(job.db)
    unknown = {loaded.fingerprint for loaded in read_ledger(job.db) if loaded.zip not in known}
    for delivery in filter(is_zip, inbox_deliveries(settings) if unknown else ()):
        if fingerprint_if_readable(settings, delivery) not in unknown:
            continue
        try:
            with ExitStack() as stack:
                members = unpack_members(settings, delivery)
                spools = {member: stack.enter_context(read_member(settings, member)) for member in members}
                record_contents(job.db, delivery_contents(job, delivery, spools))
        except UserError as error:
            say(f"warning: rows that repeat those of {delivery.name} cannot be noticed, until it can be read: {error}")
        clear_work(settings, delivery)


def reindex_tables(job: Job) -> None:
    """Rebuild the reporting tables' indexes and statistics, or run the settings' own SQL for that."""
    verbs = {"duckdb": ["ANALYZE"], "sqlite": ["REINDEX", "ANALYZE"], "postgresql": ["REINDEX TABLE", "ANALYZE"]}
    usual = [f"{verb} {job.db.quoted(table)}" for table in job.settings.reporting for verb in verbs[job.db.engine]]
    with job.audited("reindex"):
        job.run_sql("reindex", job.settings.reindex or usual)
    say("reindexed")
