"""Fills the reporting tables anew from every delivery.

That is one transaction, within which an outside loader cannot work. So each delivery is staged first, and its rows are
copied to a holding table. The transaction then puts them back in the staging tables, one delivery at a time.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from etl.sql import quote_name
from utils.errors import UserError
from utils.files import read_text
from utils.progress import say
from utils.text import counted

from swiftprep.contents import Contents
from swiftprep.inbox import fingerprint, written_time
from swiftprep.job import Job
from swiftprep.ledger import original_of, read_history, read_ledger, record_contents
from swiftprep.repeats import check_repeats
from swiftprep.reporting import apply_staged
from swiftprep.settings import names_sql_file
from swiftprep.staging import empty_tables, not_among, restoring_staging, stage_delivery


def reload_all(job: Job, deliveries: list[Path], forget: bool) -> None:
    """Empty the reporting tables, and fill them from the deliveries, oldest first."""
    with job.audited("check"):
        check_none_gone(job, deliveries, forget)
        check_no_cascades(job)
    # A loaded delivery keeps its turn, even if its file has been corrected or copied since.
    arrived = {path.name: written_time(path) for path in deliveries}
    arrived |= {loaded.zip: loaded.arrived for loaded in read_ledger(job.db)}
    with restoring_staging(job), holding_tables(job) as holding:
        rows, held = hold_all(job, sorted(deliveries, key=lambda path: arrived[path.name]), holding)
        with job.audited("reload", atomic=True) as entry, checking_unlisted_tables(job):
            entry.rows_read = entry.rows_written = rows
            for table in job.settings.reporting:
                job.db.execute(f"DELETE FROM {job.db.quoted(table)}")
            empty_tables(job.db, ["loaded_zips"])
            for turn, (name, contents) in enumerate(held.items()):
                restage_held(job, holding, turn)
                apply_staged(job, name, contents.fingerprint, arrived[name])
    say(f"reloaded {counted(rows, 'row')} from {', '.join(held)}")


def check_none_gone(job: Job, deliveries: list[Path], forget: bool) -> None:
    """Refuse to lose the rows of a loaded delivery that is no longer in the inbox, unless told to `forget` it."""
    present = {path.name for path in deliveries} | {fingerprint(job.settings, path) for path in deliveries}
    gone = [loaded.zip for loaded in read_ledger(job.db) if present.isdisjoint([loaded.zip, loaded.fingerprint])]
    if not gone:
        return
    for name, contents in read_history(job.db).items():
        tables = [file.table for file in contents.files]
        is_foreign = not_among(tables, job.settings.staging) == tables
        # Another feed would load all of its deliveries again, if they left the ledger.
        if name in gone and is_foreign and any(map(job.db.columns, tables)):
            remedy = f"Give each feed a database of its own. If no feed uses {tables[0]} now, drop that table."
            raise UserError(f"{name} was loaded into this database by another feed", remedy)
    if not forget:
        cause = f"a full reload would lose the rows of {', '.join(gone)}, no longer in the inbox"
        raise UserError(cause, "Put them back, or give --forget to go on without them.")


def check_no_cascades(job: Job) -> None:
    """Refuse to empty a reporting table if a foreign key would carry that into a table which is not filled again."""
    refilled = {job.db.table_named(table).name.lower() for table in job.settings.reporting}
    for table in filter(job.db.columns, job.settings.reporting):
        for other in job.db.cascades(job.db.table_named(table)):
            if other.rpartition(".")[2].strip('"').lower() not in refilled:
                cause = f"emptying {table} would change {other}, through a foreign key"
                raise UserError(cause, f"If `update` fills {other} too, list it in `reporting`.")


@contextmanager
def checking_unlisted_tables(job: Job) -> Iterator[None]:
    """Refuse a reload that adds rows to a table outside `reporting`. That was not emptied, so they count twice."""
    sql = "\n".join(read_text(text) if names_sql_file(text) else text for text in job.settings.update)
    written = re.findall(r"(?i)(?:\binto\s+|target\s*=\s*output\.)([\w.]+)", sql.replace('"', ""))
    listed = [job.db.table_named(table).name for table in (*job.settings.reporting, *job.settings.staging)]
    unlisted = [table for table in written if not_among([job.db.table_named(table).name], listed)]
    before = {table: count for table in unlisted if (count := job.db.row_count(table))}
    yield
    for table, count in before.items():
        if job.db.row_count(table) > count:
            cause = f"a full reload would add rows to {table}, which it does not empty first"
            raise UserError(cause, f"List {table} in `reporting`.")


@contextmanager
def holding_tables(job: Job) -> Iterator[dict[str, str]]:
    """Name a holding table for each staging table. None exists before the block, or after it."""
    names = {table: f"swiftprep_held_{number}" for number, table in enumerate(job.settings.staging)}
    dropping = [f"DROP TABLE IF EXISTS {name}" for name in names.values()]
    job.run_sql("reload", dropping)
    try:
        yield names
    finally:
        job.run_sql("reload", dropping)


def hold_all(job: Job, deliveries: list[Path], holding: dict[str, str]) -> tuple[int, dict[str, Contents]]:
    """Stage and hold each delivery that is not a copy of an earlier one. Give the count of rows, and what is held."""
    total, held = 0, dict[str, Contents]()
    for delivery in deliveries:
        rows, contents = stage_delivery(job, delivery)
        outline = record_contents(job.db, contents)
        twins = [name for name, earlier in held.items() if earlier.digest == contents.digest]
        # As in a daily run, a copy is doubted only if it is the newest delivery.
        follows = next(reversed(held), "") if delivery == deliveries[-1] else ""
        if original := original_of(job.settings, delivery.name, twins, follows):
            say(f"{delivery.name}: passed over, as it is the same as {original}")
            continue
        check_repeats(job, delivery.name, contents, held)
        hold_staged(job, holding, turn=len(held))
        total, held[delivery.name] = total + rows, outline
    return total, held


def hold_staged(job: Job, holding: dict[str, str], turn: int) -> None:
    """Copy the staged rows to the holding tables, marked with their delivery's turn."""
    for table, held in holding.items():
        if not (columns := job.db.columns(table)):
            continue
        rows = f"SELECT {turn} AS swiftprep_turn, * FROM {job.db.quoted(table)}"
        if held_columns := job.db.columns(held):
            for name in not_among(columns, held_columns):
                job.db.execute(f"ALTER TABLE {held} ADD COLUMN {quote_name(name)} {columns[name]}")
            job.db.execute(f"INSERT INTO {held} {rows}")
        else:
            job.db.execute(f"CREATE TABLE {held} AS {rows}")


def restage_held(job: Job, holding: dict[str, str], turn: int) -> None:
    """Put one delivery's rows back in the staging tables."""
    empty_tables(job.db, holding)
    for table, held in holding.items():
        if columns := ", ".join(map(quote_name, job.db.columns(table))):
            job.db.execute(
                f"INSERT INTO {job.db.quoted(table)} SELECT {columns} FROM {held} WHERE swiftprep_turn = {turn}"
            )
