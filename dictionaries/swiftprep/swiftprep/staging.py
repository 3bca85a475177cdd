"""Fills the staging tables from one delivery."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from etl.cells import Cells
from etl.database import Database
from etl.file_loading import save_rejects
from etl.load import Loaded, load_spool
from etl.memory import recall, remember
from etl.padding import zeros_question
from etl.planning import Planner, Policy, stored_table
from etl.spool import Spool
from etl.sql import quote_name
from utils.batches import RowBatch
from utils.errors import UserError
from utils.files import file_checksum
from utils.packages import built_in
from utils.progress import say

from swiftprep.contents import Contents, contents_of, file_rows
from swiftprep.inbox import fingerprint
from swiftprep.job import Job, run_program
from swiftprep.members import (
    Member,
    clear_work,
    options_for,
    read_member,
    settings_as_remedies,
    unpack_members,
    write_clean,
)
from swiftprep.repeats import check_no_copies
from swiftprep.settings import Settings

# A staging table takes a file's new columns, and asks before it takes 123 where earlier files had 00123.
STAGING_POLICY = Policy(from_file=True, evolves=True, review=zeros_question)


def stage_delivery(job: Job, delivery: Path) -> tuple[int, Contents]:
    """Make the staging tables hold the rows of one delivery and no others. Give their count and their contents."""
    with job.audited("unpack", delivery.name, file_checksum(delivery)):
        members = unpack_members(job.settings, delivery)
        check_complete(job.settings, delivery, members)
    with ExitStack() as stack:
        spools = {member: read_and_audit(job, member, stack) for member in members}
        empty_tables(job.db, job.settings.staging)
        rows = sum(stage_member(job, member, spool) for member, spool in spools.items())
        with job.audited("compare", delivery.name):
            contents = delivery_contents(job, delivery, spools)
            check_no_copies(job, delivery.name, contents)
    clear_work(job.settings, delivery)
    return rows, contents


def check_complete(settings: Settings, delivery: Path, members: list[Member]) -> None:
    """Refuse a delivery that would leave a staging table empty, so that a join in `update` would lose rows."""
    if lacking := not_among(settings.staging, [*(member.table for member in members), *settings.optional]):
        remedy = f'Get it again. If `update` can do without that table, add "{lacking[0]}" to `optional`.'
        raise UserError(f"it has no file for {lacking[0]}", remedy, delivery.name)


def read_and_audit(job: Job, member: Member, stack: ExitStack) -> Spool:
    """Read a member's rows into a spool, which lasts until `stack` closes. Audit the lines that are left out."""
    notes = []

    def note(text: str) -> None:
        notes.append(text)
        say(text)

    with job.audited("convert", member.label, file_checksum(member.path)) as entry:
        makes_table = not job.db.columns(member.table)
        spool = stack.enter_context(read_member(job.settings, member, note, makes_table))
        entry.rows_written, entry.rows_skipped = spool.rows, spool.skipped
        entry.rows_read, entry.detail = spool.rows + spool.skipped, "\n".join(notes[:100])
    return spool


def stage_member(job: Job, member: Member, spool: Spool) -> int:
    """Add a member's rows to its staging table, and count them."""
    load = built_in(LOADERS, "outside" if job.settings.loader else "own", "LOADERS")
    with job.audited("stage", member.label) as entry:
        columns = job.db.columns(member.table)
        loaded = load(job, member, spool)
        if lacking := not_among(columns, [column.name for column in loaded.columns]):
            entry.detail = f"left empty: {', '.join(lacking)}"
        entry.rows_written, entry.rows_rejected = loaded.rows, len(loaded.rejects)
        entry.rows_read = loaded.rows + len(loaded.rejects)
    return loaded.rows


def load_member(
    job: Job, member: Member, spool: Spool, divert: Callable[[list[str], Iterable[RowBatch]], int] | None = None
) -> Loaded:
    """Convert a member's values, and load them into its staging table.

    With `divert`, the table is only made ready, and that function gets the rows. The table's *memory* holds how earlier
    files spelled their dates and numbers.
    """
    db, table = job.db, member.table
    memory, old_columns = recall(db, table), db.columns(table)
    with db.transaction(), settings_as_remedies(job.settings, member):
        loaded = load_spool(db, table, spool, STAGING_POLICY, options_for(job.settings, member), memory, divert=divert)
        save_rejects(db, table, job.run_id, spool, loaded.rejects, say)
        for column in loaded.columns:
            if old_columns and column.name not in old_columns:
                column.facts.optional = True  # earlier deliveries lack it, and a full reload reads them again
        remember(db, table, memory)
    return loaded


def load_by_program(job: Job, member: Member, spool: Spool) -> Loaded:
    """Write a member's converted rows as a TAB file, have the outside loader load that, and check that it did."""
    loaded = load_member(job, member, spool, partial(write_for_loader, job.db, member))
    before, file = job.db.row_count(member.table), str(member.clean.absolute())
    run_program(job, [word.replace("{table}", member.table).replace("{file}", file) for word in job.settings.loader])
    if (added := job.db.row_count(member.table) - before) != loaded.rows:
        raise UserError(f"{member.table} took {added:,} of its {loaded.rows:,} rows", place=member.label)
    return loaded


def write_for_loader(db: Database, member: Member, names: list[str], batches: Iterable[RowBatch]) -> int:
    """Write converted rows as a TAB file with the columns of the staging table, in its order."""
    wanted = list(db.columns(member.table))
    return write_clean(member, wanted, (Cells(names, batch, 0).in_columns(wanted) for batch in batches))


# The ways into a staging table. `--define LOADERS=own` builds a script without the setting `loader`.
LOADERS: dict[str, Callable[[Job, Member, Spool], Loaded]] = {"own": load_member, "outside": load_by_program}


def delivery_contents(job: Job, delivery: Path, spools: dict[Member, Spool]) -> Contents:
    """Summarize a delivery's rows, with their values read as the staging tables read them."""
    files, policy = [], STAGING_POLICY._replace(review=None)  # its questions have been asked
    for member, spool in spools.items():
        table, memory = stored_table(job.db, member.table), recall(job.db, member.table)
        columns = Planner(table, spool, policy, options_for(job.settings, member), memory).columns()
        files.append(file_rows(member, spool, columns))
    return contents_of(fingerprint(job.settings, delivery), files)


@contextmanager
def restoring_staging(job: Job) -> Iterator[None]:
    """If a block fails, drop the columns that it added to the staging tables, and forget the spellings that it saw.

    Otherwise a refused delivery would change how the next ones are read.
    """
    before = [(table, job.db.columns(table), recall(job.db, table)) for table in job.settings.staging]
    try:
        yield
    except UserError as error:
        for table, old_columns, memory in before:
            remember(job.db, table, memory)
            added = not_among(job.db.columns(table), old_columns) if old_columns else []
            for name in added:
                job.db.execute(f"ALTER TABLE {job.db.quoted(table)} DROP COLUMN {quote_name(name)}")
                error.remedy = f"{error.remedy}\nIt has the new column {name!r}, which `update` may not expect.".strip()
        raise


def empty_tables(db: Database, tables: Iterable[str]) -> None:
    """Delete every row of those of the tables that exist."""
    for table in tables:
        if db.columns(table):
            db.delete_rows(db.table_named(table))


def not_among(names: Iterable[str], others: Iterable[str]) -> list[str]:
    """List the names that are not among some others, in any letter case.

    >>> not_among(["UPC", "promo"], ["upc", "price"])
    ['promo']
    """
    known = {name.lower() for name in others}
    return [name for name in names if name.lower() not in known]
