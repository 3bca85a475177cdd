"""Writes batches to a file or a table, whole or not at all."""

import gzip
import os
import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any

from utils.errors import UserError, file_errors
from utils.files import atomic_path
from utils.packages import needs_package
from utils.secrets import redact_url

from etl.batches import Batch, Columns, batch_text, by_column, header_line, stored_columns
from etl.database import Database, connect
from etl.load import OldRows, check_old_rows, load_rows
from etl.locations import FORMATS, database_file, format_of, is_gzipped, refuse_remote, split_table
from etl.sources import arrow_errors
from etl.values import decimal_size

# How much data a Parquet row group gathers.
ROW_GROUP_BYTES = 32 << 20


def batch_form(target: str) -> str:
    """The form in which workers encode rows for a target."""
    form = format_of(target)
    if form in ("", "json") or (form == "parquet" and is_gzipped(target)):
        remedy = f"End its name with one of {', '.join(FORMATS)} (text may add .gz), or give URL#TABLE."
        raise UserError("the output's format cannot be told from its name", remedy, redact_url(target))
    return "values" if form in ("parquet", "table") else form


@contextmanager
def open_spool(source: str, target: str, old_rows: OldRows) -> Iterator[IO[bytes]]:
    """Check that a target can be written, and give a nameless file where batches wait until all columns are known."""
    refuse_remote(target)
    batch_form(target)
    if format_of(target) == "parquet":
        arrow_layout({})  # so that a missing pyarrow is named before the work, not after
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
        folder = next(each for each in Path(target).resolve().parents if each.exists())  # /tmp may be memory
    with file_errors(redact_url(target)), tempfile.TemporaryFile(dir=folder) as spool:
        yield spool


def unspool(spool: IO[bytes]) -> Iterator[Batch]:
    """Read back the batches that were pickled into a file."""
    end = spool.tell()
    spool.seek(0)
    while spool.tell() < end:
        yield pickle.load(spool)


def write_batches(target: str, columns: Columns, batches: Iterable[Batch], old_rows: OldRows) -> None:
    """Write a file or load a table."""
    form = format_of(target)
    if form == "table":
        return _load_table(target, columns, batches, old_rows)
    with atomic_path(target) as draft, file_errors(target), draft.open("wb") as file:
        if form == "parquet":
            return _write_parquet(file, target, columns, batches)
        with gzip.GzipFile("", "wb", 6, file, mtime=0) if is_gzipped(target) else nullcontext(file) as out:
            out.write(header_line(form, columns))
            out.writelines(batch_text(form, columns, batch) for batch in batches)


def arrow_layout(columns: Columns) -> Any:
    """The Arrow schema for these columns."""
    with needs_package("pyarrow"):
        import pyarrow

    def arrow_type(kind: str) -> Any:
        if size := decimal_size(kind):
            return pyarrow.decimal128(*size)
        if kind.startswith("timestamp"):
            return pyarrow.timestamp("us", "UTC" if kind == "timestamptz" else None)
        aliases = {"integer": "int64", "float": "float64", "date": "date32", "json": "string"}
        return pyarrow.type_for_alias(aliases.get(kind, kind))

    return pyarrow.schema({name: arrow_type(kind) for name, kind in columns.items()})


def arrow_batch(columns: Columns, batch: Batch) -> Any:
    """A batch of values as an Arrow record batch."""
    import pyarrow

    return pyarrow.RecordBatch.from_pydict(stored_columns(columns, batch), arrow_layout(columns))


def _write_parquet(file: IO[bytes], target: str, columns: Columns, batches: Iterable[Batch]) -> None:
    """Write batches as Parquet, gathered into row groups."""
    with arrow_errors(target):
        import pyarrow.parquet

        with pyarrow.parquet.ParquetWriter(file, arrow_layout(columns)) as writer:
            group, size = [], 0
            for batch in batches:
                group.append(arrow_batch(columns, batch))
                if (size := size + group[-1].nbytes) >= ROW_GROUP_BYTES:
                    writer.write_table(pyarrow.Table.from_batches(group))
                    group, size = [], 0
            if group:
                writer.write_table(pyarrow.Table.from_batches(group))


def sql_type(kind: str, engine: str) -> str:
    """The SQL type that holds a kind of value exactly.

    >>> sql_type("decimal(38,2)", "duckdb"), sql_type("decimal(38,2)", "sqlite")
    ('DECIMAL(38,2)', 'TEXT')
    """
    types = {"string": "TEXT", "integer": "BIGINT", "float": "DOUBLE PRECISION", "boolean": "BOOLEAN"}
    if kind == "binary":
        return "BYTEA" if engine == "postgresql" else "BLOB"
    return types.get(kind, "TEXT" if engine == "sqlite" else kind.upper())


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


def blob_text(value: bytes, engine: str) -> str:
    r"""Bytes as the text that PostgreSQL or DuckDB reads into a binary column.

    >>> print(blob_text(b"a\0", "postgresql"), blob_text(b"a\0", "duckdb"))
    \x6100 \x61\x00
    """
    if engine == "postgresql":
        return f"\\x{value.hex()}"
    if not value:  # the loader takes empty text for NULL
        raise UserError("empty bytes cannot be loaded into DuckDB", "Give None in their place.")
    return "\\x" + value.hex(" ").replace(" ", "\\x")


def _fitter(name: str, kind: str, column_type: str, engine: str) -> Callable[[Any], Any] | None:
    """What a column's values need on their way into an SQL type: bytes are sent as text, to a binary column only."""
    if engine == "sqlite" or kind != "binary":
        return None
    if column_type not in ("blob", "bytea"):
        raise UserError(f"column {name!r} is {column_type}, and cannot hold {kind}", "Convert it in the transform.")
    return lambda value: None if value is None else blob_text(value, engine)


def _table_rows(db: Database, table: str, columns: Columns, batches: Iterable[Batch]) -> Iterator[tuple[Any, ...]]:
    """The batches' rows, fitted to a table's columns. Call it before the load, which takes up the connection."""
    existing = {name.lower(): kind for name, kind in db.columns(table).items()}
    fitters = {
        name: _fitter(name, kind, existing.get(name.lower(), sql_type(kind, db.engine)).lower(), db.engine)
        for name, kind in columns.items()
    }

    def fitted(name: str, values: Sequence[Any]) -> Sequence[Any]:
        return list(map(fit, values)) if (fit := fitters[name]) else values

    tables = (by_column(stored_columns(columns, batch), fitted) for batch in batches)
    return (row for each in tables for row in zip(*each.values(), strict=True))


def _load_table(target: str, columns: Columns, batches: Iterable[Batch], old_rows: OldRows) -> None:
    """Load batches into a `URL#TABLE` in one transaction."""
    url, table = split_table(target)
    with _target_database(url, keep=True) as db, db.transaction():
        check_old_rows(db, table, old_rows)
        types = {name: sql_type(kind, db.engine) for name, kind in columns.items()}
        values = _table_rows(db, table, columns, batches)
        if names := list(columns or db.columns(table)):  # an empty JSON Lines file names no columns
            load_rows(db, table, names, values, types=types, replace=old_rows == "replace")
