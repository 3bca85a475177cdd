"""Changes the reporting tables, each time in one transaction with the ledger of loaded zips."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from etl.audit import utc_now
from etl.database import quote_name, quote_table
from etl.load import load_rows
from utils.errors import UserError

from swiftprep.job import Job, say
from swiftprep.ledger import LoadedZip, arrival_time, fingerprint, inbox_zips, loaded_twin, read_ledger
from swiftprep.staging import empty_tables, stage_zip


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
    job.run_sql("update", job.settings.update)
    load_rows(job.db, "loaded_zips", entry._fields, [entry])


def load_zip(job: Job, archive: Path) -> None:
    """Add one zip to the reporting tables, unless its contents are in them already."""
    with job.stage("check", archive.name) as entry:
        identity, arrived, ledger = fingerprint(job.settings, archive), arrival_time(archive), read_ledger(job.db)
        if twin := loaded_twin(job.settings, archive, identity, ledger):
            entry.detail = "already loaded" + ("" if twin.zip == archive.name else f", as {twin.zip}")
            say(f"{archive.name}: {entry.detail}")
            return
        if any(each.zip == archive.name for each in ledger):
            remedy = "If it is a correction, give --mode full. If it is new data, rename it or set `reused_names`."
            raise UserError("a different zip of this name is loaded", remedy, archive.name)
    count = stage_zip(job, archive)
    with job.stage("report", archive.name, identity, atomic=True) as entry:
        entry.rows_read = entry.rows_written = count
        apply_staged(job, archive.name, identity, arrived)
    say(f"{archive.name}: loaded {count:,} rows")


def zips_to_reload(job: Job, ledger: list[LoadedZip], forget: bool) -> dict[str, Path]:
    """Give the inbox's distinct zips by fingerprint, oldest first, refusing to lose the rows of a loaded zip."""
    in_order = sorted(inbox_zips(job.settings), key=lambda archive: arrival_time(archive, ledger))
    archives = {archive: fingerprint(job.settings, archive) for archive in in_order}
    present = {*archives.values(), *(archive.name for archive in archives)}
    gone = [each.zip for each in ledger if not present & {each.zip, each.fingerprint}]
    if gone and not forget:
        cause = f"a full reload would lose the rows of {', '.join(gone)}, no longer in the inbox"
        raise UserError(cause, "Put them back, or give --forget to go on without them.")
    if not archives:
        raise UserError(f"no file matches {job.settings.pattern}", place=str(job.settings.inbox))
    distinct: dict[str, Path] = {}
    for archive, identity in archives.items():
        if (first := distinct.setdefault(identity, archive)) != archive:
            say(f"{archive.name}: passed over, as it is the same as {first.name}")
    return distinct


@contextmanager
def holding_tables(job: Job) -> Iterator[dict[str, str]]:
    """Name a table to hold many zips' rows for each staging table. None exists before the block, or after it."""
    names = {table: f"swiftprep_held_{place}" for place, table in enumerate(job.settings.staging)}
    dropping = [f"DROP TABLE IF EXISTS {name}" for name in names.values()]
    job.run_sql("reload", dropping)
    try:
        yield names
    finally:
        job.run_sql("reload", dropping)


def hold_staged(job: Job, holding: dict[str, str], turn: int) -> None:
    """Copy the staged rows to the holding tables, marked with their zip's turn."""
    for table, held in holding.items():
        if job.db.columns(table):
            start = f"INSERT INTO {held}" if job.db.columns(held) else f"CREATE TABLE {held} AS"
            job.db.execute(f"{start} SELECT {turn} AS swiftprep_turn, * FROM {quote_table(table)}")


def restage_held(job: Job, holding: dict[str, str], turn: int) -> None:
    """Put one zip's rows back in the staging tables."""
    empty_tables(job.db, holding)
    for table, held in holding.items():
        if columns := ", ".join(map(quote_name, job.db.columns(table))):
            job.db.execute(
                f"INSERT INTO {quote_table(table)} SELECT {columns} FROM {held} WHERE swiftprep_turn = {turn}"
            )


def reload_all(job: Job, forget: bool = False) -> None:
    """Empty the reporting tables and fill them from every zip of the inbox, oldest first, in one transaction.

    All the zips are staged and held before it begins, because an outside loader cannot work within it.
    """
    with job.stage("check"):
        ledger = read_ledger(job.db)
        archives, count = zips_to_reload(job, ledger, forget), 0
    with holding_tables(job) as holding:
        for turn, archive in enumerate(archives.values()):
            count += stage_zip(job, archive)
            hold_staged(job, holding, turn)
        with job.stage("reload", atomic=True) as entry:
            entry.rows_read = entry.rows_written = count
            for table in job.settings.reporting:
                job.db.execute(f"DELETE FROM {quote_table(table)}")
            empty_tables(job.db, ["loaded_zips"])
            for turn, (identity, archive) in enumerate(archives.items()):
                restage_held(job, holding, turn)
                apply_staged(job, archive.name, identity, arrival_time(archive, ledger))
    say(f"reloaded {count:,} rows from {', '.join(archive.name for archive in archives.values())}")


def reindex_tables(job: Job) -> None:
    """Rebuild the reporting tables' indexes and statistics, or run the settings' own SQL for that."""
    verbs = {"duckdb": ["ANALYZE"], "sqlite": ["REINDEX", "ANALYZE"], "postgresql": ["REINDEX TABLE", "ANALYZE"]}
    usual = [f"{verb} {quote_table(table)}" for table in job.settings.reporting for verb in verbs[job.db.engine]]
    with job.stage("reindex"):
        job.run_sql("reindex", job.settings.reindex or usual)
    say("reindexed")
