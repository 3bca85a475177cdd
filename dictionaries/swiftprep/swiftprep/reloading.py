"""Fills the reporting tables anew from every delivery."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from etl.sql import quote_name
from utils.errors import UserError
from utils.progress import say

from swiftprep.job import Job
from swiftprep.ledger import (
    LoadedZip,
    arrival_time,
    empty_inbox,
    fingerprint,
    inbox_zips,
    read_ledger,
    record_contents,
)
from swiftprep.reporting import apply_staged
from swiftprep.staging import Samples, absent, check_repeats, empty_tables, new_columns_on_trial, stage_zip


def zips_to_reload(job: Job, ledger: list[LoadedZip], forget: bool) -> dict[str, Path]:
    """Give the inbox's distinct zips by fingerprint, oldest first, refusing to lose the rows of a loaded zip."""
    in_order = sorted(inbox_zips(job.settings), key=lambda delivery: arrival_time(delivery, ledger))
    deliveries = {delivery: fingerprint(job.settings, delivery) for delivery in in_order}
    present = {*deliveries.values(), *(delivery.name for delivery in deliveries)}
    gone = [loaded.zip for loaded in ledger if not present & {loaded.zip, loaded.fingerprint}]
    if gone and not forget:
        cause = f"a full reload would lose the rows of {', '.join(gone)}, no longer in the inbox"
        raise UserError(cause, "Put them back, or give --forget to go on without them.")
    if not deliveries:
        raise empty_inbox(job.settings)
    distinct: dict[str, Path] = {}
    for delivery, identity in deliveries.items():
        if (first := distinct.setdefault(identity, delivery)) != delivery:
            say(f"{delivery.name}: passed over, as it is the same as {first.name}")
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
        if columns := job.db.columns(table):
            known = job.db.columns(held)
            for name in absent(columns, known) if known else ():
                job.db.execute(f"ALTER TABLE {held} ADD COLUMN {quote_name(name)} {columns[name]}")
            start = f"INSERT INTO {held}" if known else f"CREATE TABLE {held} AS"
            job.db.execute(f"{start} SELECT {turn} AS swiftprep_turn, * FROM {job.db.quoted(table)}")


def restage_held(job: Job, holding: dict[str, str], turn: int) -> None:
    """Put one zip's rows back in the staging tables."""
    empty_tables(job.db, holding)
    for table, held in holding.items():
        if columns := ", ".join(map(quote_name, job.db.columns(table))):
            job.db.execute(
                f"INSERT INTO {job.db.quoted(table)} SELECT {columns} FROM {held} WHERE swiftprep_turn = {turn}"
            )


def hold_all(job: Job, deliveries: dict[str, Path], holding: dict[str, str]) -> tuple[dict[str, Path], int]:
    """Stage and hold each delivery that has not the rows of an earlier one. Give those, and their number of rows."""
    held, firsts, samples, count = dict[str, Path](), dict[str, Path](), dict[str, Samples](), 0
    for identity, delivery in deliveries.items():
        staged = stage_zip(job, delivery)
        record_contents(job.db, identity, staged.contents, staged.samples)
        if (first := firsts.setdefault(staged.contents, delivery)) != delivery:
            say(f"{delivery.name}: passed over, as it is the same as {first.name}")
            continue
        check_repeats(job.settings, delivery.name, staged.samples, samples)
        samples[delivery.name] = staged.samples
        hold_staged(job, holding, len(held))
        held[identity], count = delivery, count + staged.rows
    return held, count


def reload_all(job: Job, forget: bool = False) -> None:
    """Empty the reporting tables and fill them from every zip of the inbox, oldest first, in one transaction.

    All the zips are staged and held before it begins, because an outside loader cannot work within it.
    """
    with job.stage("check"):
        ledger = read_ledger(job.db)
        deliveries = zips_to_reload(job, ledger, forget)
    with new_columns_on_trial(job), holding_tables(job) as holding:
        deliveries, count = hold_all(job, deliveries, holding)
        with job.stage("reload", atomic=True) as entry:
            entry.rows_read = entry.rows_written = count
            for table in job.settings.reporting:
                job.db.execute(f"DELETE FROM {job.db.quoted(table)}")
            empty_tables(job.db, ["loaded_zips"])
            for turn, (identity, delivery) in enumerate(deliveries.items()):
                restage_held(job, holding, turn)
                apply_staged(job, delivery.name, identity, arrival_time(delivery, ledger))
    say(f"reloaded {count:,} rows from {', '.join(delivery.name for delivery in deliveries.values())}")
