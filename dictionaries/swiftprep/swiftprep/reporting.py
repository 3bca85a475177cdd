"""Changes the reporting tables, each time in one transaction with the ledger of loaded zips."""

from pathlib import Path

from etl.audit import AuditEntry, utc_now
from etl.load import load_rows
from utils.errors import UserError
from utils.progress import say

from swiftprep.job import Job
from swiftprep.ledger import (
    LoadedZip,
    arrival_time,
    fingerprint,
    loaded_fingerprints,
    loaded_samples,
    read_ledger,
    read_old_contents,
    record_contents,
)
from swiftprep.staging import check_repeats, new_columns_on_trial, stage_zip


def set_up(job: Job) -> None:
    """Run the SQL that makes missing tables."""
    with job.stage("setup", atomic=True):
        job.run_sql("setup", job.settings.setup)


def apply_staged(job: Job, name: str, identity: str, arrived: str) -> None:
    """Run the SQL that adds the staged rows to the reporting tables, and enter their zip in the ledger."""
    if not any(map(str.strip, job.settings.update)):
        raise UserError("the settings have no `update` SQL", "Add it, or give --mode stage.")
    entry = LoadedZip(name, identity, job.run_id, utc_now(), arrived)
    load_rows(job.db, "current_zip", entry._fields, [entry], replace=True)
    try:
        job.run_sql("update", job.settings.update)
    except UserError as error:
        error.place = f"{name}: {error.place}"
        raise
    load_rows(job.db, "loaded_zips", entry._fields, [entry])


def load_zip(job: Job, delivery: Path) -> None:
    """Add one delivery to the reporting tables, unless its rows are in them already."""
    name = delivery.name
    with job.stage("check", name) as entry:
        if says_if_loaded(job, entry, identity := fingerprint(job.settings, delivery)):
            return
        read_old_contents(job.settings, job.db)
    with new_columns_on_trial(job):
        staged = stage_zip(job, delivery)
        record_contents(job.db, identity, staged.contents, staged.samples)
        with job.stage("report", name, identity, atomic=True) as entry:
            if says_if_loaded(job, entry, identity):  # it has the rows of another, in other bytes
                return
            ledger, arrived = read_ledger(job.db), arrival_time(delivery)
            if any(loaded.zip == name for loaded in ledger):
                remedy = "If it is a correction, give --mode full. If it is new data, rename it or set `reused_names`."
                raise UserError("a different file of this name is loaded", remedy, name)
            check_repeats(job.settings, name, staged.samples, loaded_samples(job.db))
            entry.rows_read = entry.rows_written = staged.rows
            apply_staged(job, name, identity, arrived)
    say(f"{name}: loaded {staged.rows:,} rows")
    if later := [loaded.zip for loaded in ledger if loaded.arrived > arrived]:
        say(f"note: {name} is older than {later[-1]}. If `update` replaces rows, put them in order with --mode full.")


def says_if_loaded(job: Job, entry: AuditEntry, identity: str) -> bool:
    """Tell whether a fingerprint's rows are loaded. If so, say that, also in the stage's audit entry."""
    if twin := loaded_fingerprints(job.settings, job.db).get(identity):
        entry.detail = "already loaded" + ("" if twin == entry.file else f", as {twin}")
        say(f"{entry.file}: {entry.detail}")
    return bool(twin)


def reindex_tables(job: Job) -> None:
    """Rebuild the reporting tables' indexes and statistics, or run the settings' own SQL for that."""
    verbs = {"duckdb": ["ANALYZE"], "sqlite": ["REINDEX", "ANALYZE"], "postgresql": ["REINDEX TABLE", "ANALYZE"]}
    usual = [f"{verb} {job.db.quoted(table)}" for table in job.settings.reporting for verb in verbs[job.db.engine]]
    with job.stage("reindex"):
        job.run_sql("reindex", job.settings.reindex or usual)
    say("reindexed")
