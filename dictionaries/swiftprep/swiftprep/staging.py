"""Fills the staging tables from one delivery."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from etl.cells import Cells
from etl.database import Database
from etl.file_loading import save_rejects
from etl.load import load_spool
from etl.memory import LoadedFile, recall, remember
from etl.planning import Planner, Policy, stored_table
from etl.repeats import edge_hashes, repeats, with_samples
from etl.spool import Spool
from etl.sql import quote_name
from utils.batches import RowBatch
from utils.errors import UserError
from utils.files import file_checksum
from utils.progress import say

from swiftprep.job import Job
from swiftprep.members import (
    Member,
    clear_work,
    options_for,
    read_member,
    settings_as_remedies,
    unpack_members,
    write_clean,
)
from swiftprep.settings import Settings

# How a member's rows go into its staging table.
STAGING_POLICY = Policy(from_file=True, evolves=True)
# What `ingest` would remember of each member of a delivery, with its staging table as its `part`.
Samples = list[LoadedFile]


class Staged(NamedTuple):
    """What the staging tables were filled with."""

    rows: int
    contents: str  # identifies its rows, whatever their order and spelling in the files
    samples: Samples


def contents_of(spools: Iterable[tuple[Member, Spool]]) -> str:
    """Identify a delivery by the rows of its members."""
    return hashlib.sha256(ascii(sorted(spool.fingerprint() for _, spool in spools)).encode()).hexdigest()


def samples_of(settings: Settings, db: Database, spools: Mapping[Member, Spool]) -> Samples:
    """Sample the rows of each member. Beside others, a member of one row may be the same by chance."""
    samples = []
    for member, spool in spools.items():
        if spool.rows > (len(spools) > 1):
            table, options = stored_table(db, member.table), options_for(settings, member.table)
            columns = Planner(table, spool, STAGING_POLICY, options, recall(db, member.table)).columns()
            record = LoadedFile(member.label, "", member.table, "", "", spool.rows, "", "", edge_hashes(spool, columns))
            samples.append(with_samples(record, spool))
    return samples


def check_repeats(settings: Settings, name: str, samples: Samples, earlier: Mapping[str, Samples]) -> None:
    """Refuse a delivery that has rows of an earlier one, as it does if it was corrected or saved again."""
    for new in samples:
        if len(absent([name, new.part], settings.may_repeat)) < 2:
            continue
        for other, olds in reversed(list(earlier.items())):
            if any(old.part == new.part and repeats(new, old) for old in olds):
                remedy = (
                    "If it is a copy, take it out of the inbox and the source.\n"
                    f"If it is a correction, take {other} out instead, and give --mode full --forget.\n"
                    f'If its rows are all new, add "{name}" to `may_repeat`. '
                    f'If `update` never counts a row of {new.part} twice, add "{new.part}".'
                )
                raise UserError(f"it repeats rows of {other}", remedy, new.file)


def stage_zip(job: Job, delivery: Path) -> Staged:
    """Make the staging tables hold the rows of one delivery and no others."""
    with job.stage("unpack", delivery.name, file_checksum(delivery)):
        members = unpack_members(job.settings, delivery)
        unfilled = absent(job.settings.staging, [member.table for member in members])
        if members[0].path != delivery and (needed := absent(unfilled, job.settings.optional)):
            remedy = f'Get it again. If that is as it should be, add "{needed[0]}" to `optional`.'
            raise UserError(f"it has no file for {needed[0]}", remedy, delivery.name)
    with ExitStack() as stack:
        spools = read_members(job, members, stack)
        empty_tables(job.db, job.settings.staging)
        rows = sum(stage_member(job, *pair) for pair in spools.items())
        staged = Staged(rows, contents_of(spools.items()), samples_of(job.settings, job.db, spools))
    clear_work(job.settings, delivery)
    return staged


def read_members(job: Job, members: list[Member], stack: ExitStack) -> dict[Member, Spool]:
    """Read each member's rows, for as long as a stack lasts. A second copy of a file would double them."""
    spools, firsts, remarks = dict[Member, Spool](), dict[tuple[str, str], Member](), list[str]()

    def note(remark: str) -> None:
        remarks.append(remark)
        say(remark)

    for member in members:
        with job.stage("convert", member.label, file_checksum(member.path)) as entry:
            remarks.clear()
            spool = spools[member] = stack.enter_context(read_member(job.settings, member, note))
            entry.rows_written, entry.rows_skipped = spool.rows, spool.skipped
            entry.rows_read, entry.detail = spool.rows + spool.skipped, "\n".join(remarks[:100])
            first = firsts.setdefault((member.table, spool.fingerprint()), member)
            if spool.rows and first is not member:
                remedy = "Name one in `ignore`. If both count, give each a staging table of its own."
                raise UserError(f"it is a copy of {first.label}", remedy, member.label)
    return spools


def empty_tables(db: Database, tables: Iterable[str]) -> None:
    """Delete every row of those of the tables that exist."""
    for table in tables:
        if db.columns(table):
            db.execute(f"DELETE FROM {db.quoted(table)}")


def absent(names: Iterable[str], among: Iterable[str]) -> list[str]:
    """List the names that are not among some others, in any letter case.

    >>> absent(["UPC", "promo"], ["upc", "price"])
    ['promo']
    """
    known = {name.lower() for name in among}
    return [name for name in names if name.lower() not in known]


def stage_member(job: Job, member: Member, spool: Spool) -> int:
    """Add a member's rows to its staging table, and count them. A column that is new to it may be lacking later."""
    db, table, options = job.db, member.table, options_for(job.settings, member.table)
    with job.stage("stage", member.label, spool.fingerprint()) as entry:
        memory, before = recall(db, table), db.columns(table)
        divert = partial(write_for_loader, db, member) if job.settings.loader else None
        with db.transaction(), settings_as_remedies():
            loaded = load_spool(db, table, spool, STAGING_POLICY, options, memory, divert=divert)
            save_rejects(db, table, job.run_id, spool, loaded.rejects, say)
            for column in loaded.columns:
                column.fact.optional |= bool(before) and column.name not in before
            remember(db, table, memory)
        lacking = absent(before, [column.name for column in loaded.columns])
        entry.detail = f"left empty: {', '.join(lacking)}" if lacking else ""
        entry.rows_read, entry.rows_rejected = loaded.rows + len(loaded.rejects), len(loaded.rejects)
        entry.rows_written = run_loader(job, member) if divert else loaded.rows
        if entry.rows_written != loaded.rows:
            raise UserError(f"{table} took {entry.rows_written:,} of its {loaded.rows:,} rows", place=member.label)
    return loaded.rows


def write_for_loader(db: Database, member: Member, names: list[str], batches: Iterable[RowBatch]) -> int:
    """Write converted rows as a TAB file with the columns of the staging table, in its order."""
    wanted = list(db.columns(member.table))
    return write_clean(member, wanted, (Cells(names, batch, 0).in_columns(wanted) for batch in batches))


def run_loader(job: Job, member: Member) -> int:
    """Have the outside loader load a member's TAB file, and count the rows that it added."""
    counting, file = f"SELECT count(*) FROM {job.db.quoted(member.table)}", str(member.clean.absolute())
    [(before,)] = job.db.query(counting)
    job.run_program([word.replace("{table}", member.table).replace("{file}", file) for word in job.settings.loader])
    [(after,)] = job.db.query(counting)
    return int(after - before)


@contextmanager
def new_columns_on_trial(job: Job) -> Iterator[None]:
    """Drop the columns that a block adds to the staging tables if it fails, as they may be what the SQL cannot take."""
    before = {table: job.db.columns(table) for table in job.settings.staging}
    try:
        yield
    except UserError as error:
        for table, columns in before.items():
            for name in absent(job.db.columns(table), columns) if columns else ():
                job.db.execute(f"ALTER TABLE {job.db.quoted(table)} DROP COLUMN {quote_name(name)}")
                error.remedy = f"{error.remedy}\nIt has the new column {name!r}, which `update` may not expect.".strip()
        raise
