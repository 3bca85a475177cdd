"""Takes a file as far as a spool that is ready to load, and accounts for what was loaded."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from utils.framing import Note
from utils.options import Reading, is_shared
from utils.parallel import workers_for
from utils.text import counted

from etl.audit import storable
from etl.cells import Reject
from etl.conversion import Conversion
from etl.database import Database
from etl.headings import opening_rows, settle_headings
from etl.load import at_place, load_rows
from etl.load_options import Loading, Typing
from etl.lookalikes import lookalike_question
from etl.memory import Memory
from etl.padding import zeros_question
from etl.pieces import Source
from etl.planning import Policy
from etl.record_keys import settle_keys
from etl.sources import source_pieces
from etl.spool import Intake, Spool, filled
from etl.totals import TotalsAnswer, settle_totals
from etl.values import as_evidence
from etl.word_headers import check_shared_header, check_word_header

# The table that holds the bad rows which --max-rejects has let pass.
REJECTS_TABLE = "etl_rejects"
# The formats in which people make reports, with totals and a header on every page.
REPORT_FORMATS = ("csv", "fixed", "workbook")
# About how many times larger gzipped text is when it is unpacked.
GZIP_RATIO = 8
# What each spelling is, in words.
SPELLING_NAMES = {"dmy": "day first", "mdy": "month first", "ymd": "year first", ",": "decimal comma"}


class FileOptions(Loading, Reading, total=False):
    """All the options for reading a file and loading it."""


@contextmanager
def spooled(
    source: Source, options: Typing, intake: Intake, makes_table: bool = False, memory: Memory | None = None
) -> Iterator[Spool]:
    """Read all of a source's rows, less any repeated headers and, if the options say so, its totals and headings.

    If it `makes_table`, there are no columns yet by which its header could be known. The table's `memory` tells what
    totals its earlier files had, and learns those of this one.
    """
    size = os.path.getsize(source.location) if source.format != "table" else 0
    workers = workers_for(size * (GZIP_RATIO if source.location.endswith(".gz") else 1))
    intake = intake._replace(nulls=frozenset(options.get("null") or ()) - {""})
    looks = memory.total_looks if memory else {}
    with (
        at_place(source.place),
        filled(Spool(source.place, intake, workers, source.note), source_pieces(source)) as spool,
    ):
        if source.format in REPORT_FORMATS:
            settle_report(spool, source.options, options, makes_table, looks)
        elif source.format != "table":
            settle_keys(spool)
        if source.format in ("json", "xml"):
            answer = TotalsAnswer(options.get("total_row"), is_shared(source.options, "total_row"), looks)
            settle_totals(spool, answer, has_footer=True)
        yield spool


def settle_report(
    spool: Spool, reading: Reading, options: Typing, makes_table: bool, total_looks: dict[str, list[str]] | None = None
) -> None:
    """Settle the rows of a report that are no data: refuse them, or leave them out if the options say so."""
    opening = opening_rows(spool)
    for number, part in enumerate(spool.parts):
        if part.headers:
            spool.leave_out(number, part.headers, "the header again")
    if makes_table and not any(map(reading.get, ("header_line", "header_rows", "columns"))):
        check_word_header(spool)
    if makes_table and is_shared(reading, "header_line") and not reading.get("columns"):
        check_shared_header(spool, reading.get("header_line") or 1)
    footer = reading.get("footer_lines")
    has_footer = bool(footer) or (footer == 0 and not is_shared(reading, "footer_lines"))
    answer = TotalsAnswer(
        options.get("total_row"), is_shared(reading, "total_row"), {} if total_looks is None else total_looks
    )
    settle_totals(spool, answer, has_footer)
    settle_headings(spool, options.get("headings"), opening, reading)


def typing_policy(source: Source) -> Policy:
    """Give the policy by which `ingest` loads a source. Parquet and databases have declared their types."""
    if source.format in ("parquet", "table"):
        return Policy("declared", from_file=True, evolves=True, review=zeros_question)
    return Policy("found", from_file=True, evolves=True, review=lookalike_question)


def spelling_in_words(conversion: Conversion) -> str:
    """Say how a column's values are spelled, if that is not the plain way.

    >>> from etl.column_types import type_of_kind
    >>> spelling_in_words(Conversion(type_of_kind("integer"), (",",), "€"))
    'decimal comma, in €'
    """
    spellings = [SPELLING_NAMES.get(key) for key in conversion.spellings] if len(conversion.spellings) == 1 else []
    return ", ".join(filter(None, [*spellings, conversion.unit and f"in {conversion.unit}"]))


def save_rejects(db: Database, table: str, run_id: str, spool: Spool, rejects: Sequence[Reject], note: Note) -> None:
    """Add a source's bad rows to the table of rejects, and show the first few."""
    if not rejects:
        return
    for reject in rejects[:5]:
        note(f"{spool.at(reject.line, reject.column)}: rejected: {reject.reason}")
    note(f"{spool.place}: {counted(len(rejects), 'rejected row')} went to the table {REJECTS_TABLE}")
    rows = [
        [table, run_id, spool.place, str(reject.line), reject.column, reject.reason, as_evidence(reject.row)]
        for reject in rejects
    ]
    names = ["table_name", "run_id", "file", "line", "column_name", "reason", "data"]
    load_rows(db, REJECTS_TABLE, names, (list(map(storable, row)) for row in rows), types={"line": "BIGINT"})
