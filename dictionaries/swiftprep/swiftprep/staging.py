"""Fills the staging tables from one zip."""

from collections.abc import Iterable
from pathlib import Path

from etl.database import Database, quote_table
from etl.load import load_table, prepare_table
from utils.errors import UserError
from utils.files import file_checksum
from utils.tables import open_tsv

from swiftprep.job import Job
from swiftprep.prepare import Member, clear_work, convert, unpack_members


def stage_zip(job: Job, archive: Path) -> int:
    """Make the staging tables hold the rows of one zip and no others, and give their number."""
    with job.stage("unpack", archive.name, file_checksum(archive)):
        members = unpack_members(job.settings, archive)
        unfilled = absent(job.settings.staging, [member.table for member in members])
        if needed := absent(unfilled, job.settings.optional):
            remedy = f'Get it again. If that is as it should be, add "{needed[0]}" to `optional`.'
            raise UserError(f"it has no file for {needed[0]}", remedy, archive.name)
    counts = convert_members(job, members)
    empty_tables(job.db, job.settings.staging)
    for member, count in zip(members, counts, strict=True):
        stage_member(job, member, count)
    clear_work(job.settings, archive)
    return sum(counts)


def convert_members(job: Job, members: list[Member]) -> list[int]:
    """Write each member's TAB file and count its rows. A second copy of a file would double them, so it is refused."""
    counts, firsts = [], dict[tuple[str, str], Member]()
    for member in members:
        with job.stage("convert", member.label, file_checksum(member.path)) as entry:
            entry.rows_written, entry.rows_skipped, header_line = convert(job.settings, member)
            entry.rows_read = entry.rows_written + entry.rows_skipped
            entry.detail = f"the header is on line {header_line}" if header_line > 1 else ""
            first = firsts.setdefault((member.table, entry.checksum), member)
            if entry.rows_written and first is not member:
                remedy = "Name one in `ignore`. If both count, give each a staging table of its own."
                raise UserError(f"it is a copy of {first.label}", remedy, member.label)
        counts.append(entry.rows_written)
    return counts


def empty_tables(db: Database, tables: Iterable[str]) -> None:
    """Delete every row of those of the tables that exist."""
    for table in tables:
        if db.columns(table):
            db.execute(f"DELETE FROM {quote_table(table)}")


def absent(names: Iterable[str], among: Iterable[str]) -> list[str]:
    """List the names that are not among some others, in any letter case.

    >>> absent(["UPC", "promo"], ["upc", "price"])
    ['promo']
    """
    known = {name.lower() for name in among}
    return [name for name in names if name.lower() not in known]


def stage_member(job: Job, member: Member, count: int) -> None:
    """Add a member's TAB file to its staging table, and check that all its rows arrived."""
    with job.stage("stage", member.label, file_checksum(member.clean)) as entry, open_tsv(member.clean) as clean:
        entry.rows_read, header = count, clean.header
        try:
            prepare_table(job.db, member.table, header, {})
        except UserError as error:
            error.place = f"{member.label}, {error.place}"
            raise
        lacking = [f"{member.table}.{column}" for column in absent(job.db.columns(member.table), header)]
        if needed := absent(lacking, job.settings.optional):
            remedy = "Get it again. To load it with those values empty, add the names to `optional`."
            raise UserError(f"it has no column for {', '.join(needed)}", remedy, member.label)
        entry.detail = f"left empty: {', '.join(lacking)}" if lacking else ""
        if job.settings.loader:
            entry.rows_written = load_outside(job, member, header)
        else:
            entry.rows_written = load_table(job.db, member.table, clean)
        if entry.rows_written != count:
            raise UserError(f"{member.table} took {entry.rows_written:,} of its {count:,} rows", place=member.label)


def load_outside(job: Job, member: Member, header: list[str]) -> int:
    """Have the outside loader load a member's TAB file, and count the rows that it added."""
    columns = list(job.db.columns(member.table))
    if [name.lower() for name in header] != [name.lower() for name in columns]:
        cause = f"its columns are not in the order of {member.table}, on which an outside loader relies"
        raise UserError(cause, f"They must be: {', '.join(columns)}.", member.label)
    counting, file = f"SELECT count(*) FROM {quote_table(member.table)}", str(member.clean.absolute())
    [(before,)] = job.db.query(counting)
    job.run_program([word.replace("{table}", member.table).replace("{file}", file) for word in job.settings.loader])
    [(after,)] = job.db.query(counting)
    return int(after - before)
