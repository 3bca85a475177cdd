"""Writes batches to a file or a table, whole or not at all."""

import gzip
import os
import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple, cast

from utils.errors import UserError, file_errors
from utils.files import atomic_path
from utils.options import Reading
from utils.packages import built_in
from utils.secrets import redact_url

from etl.batches import Batch, Columns, batch_text, header_line, stored_columns
from etl.column_types import sql_type
from etl.database import Database, connect, database_file
from etl.file_loading import settle_report
from etl.formats.parquet import write_parquet
from etl.load import OldRows, check_old_rows, load_spool, row_cells, typed_columns
from etl.load_options import Loading, Typing
from etl.locations import FORMATS, format_of, is_gzipped, refuse_remote, split_table
from etl.padding import zeros_question
from etl.planning import Policy
from etl.row_options import RowOptions
from etl.spool import Intake, Spool, filled


def batch_form(target: str) -> str:
    """The form in which workers encode rows for a target."""
    form = format_of(target)
    if form not in (*FORMATS.values(), "table") or (form == "parquet" and is_gzipped(target)):
        remedy = f"End its name with one of {', '.join(FORMATS)} (text may add .gz), or give URL#TABLE."
        raise UserError("the output's format cannot be told from its name", remedy, redact_url(target))
    return "values" if form in ("parquet", "table") else form


@contextmanager
def open_holding_file(source: str, target: str, old_rows: OldRows) -> Iterator[IO[bytes]]:
    """Check that a target can be written, and give a nameless file where batches wait until all columns are known."""
    refuse_remote(target)
    batch_form(target)
    built_in(WRITERS, format_of(target), "WRITERS")
    folder = None
    if format_of(target) == "table":
        url, table = split_table(target)
        with _target_database(url, keep=False) as db:
            check_old_rows(db, table, old_rows)
    elif Path(target).is_dir() or target.endswith("/"):
        raise UserError("this is a folder", "Name the file to write.", target)
    elif os.path.exists(source) and os.path.exists(target) and os.path.samefile(source, target):
        raise UserError("the output would replace the input", "Name another file.", target)
    else:
        folder = next(parent for parent in Path(target).resolve().parents if parent.exists())  # /tmp may be memory
    with file_errors(redact_url(target)), tempfile.TemporaryFile(dir=folder) as file:
        yield file


def held_batches(file: IO[bytes]) -> Iterator[Batch]:
    """Read back the batches that were pickled into a file."""
    end = file.tell()
    file.seek(0)
    while file.tell() < end:
        yield pickle.load(file)


def write_text(file: IO[bytes], target: str, columns: Columns, batches: Iterable[Batch]) -> None:
    """Write batches as delimited text or JSON Lines, gzipped if the name says so."""
    form = format_of(target)
    with gzip.GzipFile("", "wb", 6, file, mtime=0) if is_gzipped(target) else nullcontext(file) as out:
        out.write(header_line(form, columns))
        out.writelines(batch_text(form, columns, batch) for batch in batches)


class Output(NamedTuple):
    """Where a run's rows go, and what is known of them."""

    target: str
    columns: Columns
    options: RowOptions
    delimiter: str = ""  # the input's, if it is delimited text
    is_report: bool = False  # True if the input may have had totals and headings
    input_names: Sequence[str] = ()


def to_file(write: Callable[..., None], output: Output, batches: Iterable[Batch]) -> int:
    """Write a file whole or not at all. No row is left out."""
    with atomic_path(output.target) as draft, file_errors(output.target), draft.open("wb") as file:
        write(file, output.target, output.columns, batches)
    return 0


@contextmanager
def _target_database(url: str, keep: bool) -> Iterator[Database]:
    """Connect to a target's database. A new file is a draft, which takes its name only if the block ends well."""
    if (name := database_file(url)) == "":
        raise UserError("a database in memory would be lost when the run ends", "Name its file after ///.", url)
    file = Path(os.path.realpath(name or ""))
    if name is None or os.path.exists(file) or not os.path.isdir(file.parent):
        with connect(url) as db:
            yield db
        return
    with file_errors(name), tempfile.TemporaryDirectory(prefix=".draft-", dir=file.parent) as folder:
        draft = Path(folder, file.name)
        with connect(f"{url.partition(':')[0]}:///{draft}") as db:
            yield db
        if keep:
            if file.exists():
                raise UserError("another program made this database during the load", "Run again.", name)
            draft.replace(file)


def to_table(output: Output, batches: Iterable[Batch]) -> int:
    """Load batches into a `URL#TABLE` in one transaction, and count the totals and headings that are left out."""
    (url, table), columns, options = split_table(output.target), output.columns, output.options
    tables = (stored_columns(columns, batch).values() for batch in batches)
    rows = (row for values in tables for row in zip(*values, strict=True))
    with _target_database(url, keep=True) as db, db.transaction():
        check_old_rows(db, table, old_rows := options.get("old_rows") or "refuse")
        types = {name: sql_type(kind, db.engine) for name, kind in columns.items() if kind != "null"}
        surveyed = None if old_rows == "append" or options.get("type") else typed_columns(db, table, {})
        spool = Spool(f"table {table}", Intake(surveyed), delimiter=output.delimiter)
        with filled(spool, row_cells(list(columns), rows) if columns else ()):
            if output.is_report and columns:
                # A schema, or a plug-in that names its own columns, shows that the header is one.
                is_unconfirmed = list(columns) == list(output.input_names) and not options.get("schema")
                reading = cast(Reading, {**options, "footer_lines": 0})  # the reader has left the notes out
                report: Typing = {"total_row": options.get("total_row"), "headings": options.get("headings")}
                settle_report(spool, reading, report, is_unconfirmed and not db.columns(table))
            stated = cast(Loading, {name: options.get(name) for name in ("dates", "decimal", "type")})
            policy = Policy("declared", types, review=zeros_question)
            load_spool(db, table, spool, policy, stated, replace=old_rows == "replace")
    return spool.skipped


# The writer of each format. `--define WRITERS=csv,table` builds a script with only those.
WRITERS: dict[str, Callable[[Output, Iterable[Batch]], int]] = {
    "csv": partial(to_file, write_text),
    "tsv": partial(to_file, write_text),
    "jsonl": partial(to_file, write_text),
    "parquet": partial(to_file, write_parquet),
    "table": to_table,
}


def write_batches(output: Output, batches: Iterable[Batch]) -> int:
    """Write a file or load a table, and count the totals and headings that are left out."""
    return built_in(WRITERS, format_of(output.target), "WRITERS")(output, batches)
