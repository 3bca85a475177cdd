"""One way to bulk-load a table, all or nothing, and one way to read it back."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, Literal

from utils.batches import RowBatch, block_batch
from utils.delimited import Table, open_table
from utils.errors import UserError
from utils.tables import map_blocks
from utils.text import one_line
from utils.totals import without_total

from etl.bulk import load_duckdb, load_postgresql, load_sqlite
from etl.database import Database, connect, quote_name, quote_table
from etl.exact import exact_batches

# What to do with the rows that a table has already.
OldRows = Literal["refuse", "append", "replace"]


def load_rows(
    db: Database,
    table: str,
    columns: Sequence[str],
    rows: Iterable[Sequence[object]],
    *,
    types: Mapping[str, str] | None = None,
    replace: bool = False,
) -> int:
    """Add rows to a table in one transaction, and give their number. With `replace`, its old rows go.

    A missing table is made, with the SQL `types` given and text otherwise, so that 007 stays 007. Columns match by
    name. None is NULL, and so is empty text in a column that is not text.
    """
    return load_batches(db, table, columns, batches_of(rows, len(columns)), types or {}, replace)


def load_table(db: Database, table: str, source: Table, *, replace: bool = False) -> int:
    """Like `load_rows`, for an open table of delimited text, which other cores parse while this one loads."""
    with closing(map_blocks(partial(block_batch, source.layout), source)) as batches:
        return load_batches(db, table, column_names(source.header), filter(None, batches), {}, replace)


def load_batches(
    db: Database,
    table: str,
    columns: Sequence[str],
    batches: Iterable[RowBatch],
    types: Mapping[str, str],
    replace: bool,
) -> int:
    """Prepare a table and load batches into it, in one transaction."""
    with db.transaction(), db.errors(f"table {table}"):
        target = prepare_table(db, table, columns, types)
        if replace:
            db.execute(f"DELETE FROM {quote_table(table)}")
        loader = {"duckdb": load_duckdb, "sqlite": load_sqlite, "postgresql": load_postgresql}[db.engine]
        return sum(loader(db, table, target, exact_batches(db, table, target, batches)))


def loadcsv(
    file: Path,
    table: str,
    db: str = "duckdb:///etl.duckdb",
    old_rows: Literal["refuse", "append", "replace"] = "refuse",
    total_row: Literal["refuse", "drop", "keep"] = "refuse",
    encoding: str | None = None,
    delimiter: str | None = None,
    quoted: bool | None = None,
    header_line: int | None = None,
) -> str:
    """Load delimited text into a table, all or nothing, with its values as typed.

    Args:
        file: The file to read, gzipped or not.
        table: The table to load. If it is missing, it is made with columns of text.
        db: The database's URL: duckdb:///FILE, sqlite:///FILE or postgresql://USER@HOST/NAME.
        old_rows: What to do if the table has rows.
        total_row: What to do if the last row looks like a total.
        encoding: The file's encoding, if it is not Unicode or Windows-1252.
        delimiter: Its delimiter, if it is not found from among comma, semicolon, TAB and bar.
        quoted: Whether double quotes enclose fields, or are ordinary characters.
        header_line: The line of its header, if that is not found.
    """
    with (
        open_table(file, encoding, delimiter, quoted, header_line) as source,
        connect(db) as database,
        database.transaction(),
    ):
        check_old_rows(database, table, old_rows)
        source = without_total(source._replace(layout=source.layout._replace(keeps_empty=True)), total_row)
        count = load_table(database, table, source, replace=old_rows == "replace")
    return f"{table}: {count:,} rows loaded"


def check_old_rows(db: Database, table: str, old_rows: OldRows) -> None:
    """Refuse a table that has rows, unless the user has said what to do with them."""
    if old_rows == "refuse" and db.columns(table) and db.query(f"SELECT 1 FROM {quote_table(table)} LIMIT 1"):
        raise UserError(f"table {table} has rows already", "Give `--old-rows append` or `--old-rows replace`.")


def column_names(header: list[str]) -> list[str]:
    """Tidy a header, naming an unnamed column by its position.

    >>> column_names(["", " Unit  price"])
    ['column_1', 'Unit price']
    """
    return [one_line(name) or f"column_{place}" for place, name in enumerate(header, 1)]


def batches_of(rows: Iterable[Sequence[object]], width: int) -> Iterator[list[Sequence[object]]]:
    """Group rows into short lists, refusing a row of the wrong width."""
    source = iter(rows)
    while batch := list(islice(source, 2000 // width + 1)):
        if wrong := set(map(len, batch)) - {width}:
            raise UserError(f"a row has {wrong.pop()} values for {width} columns")
        yield batch


def prepare_table(db: Database, table: str, columns: Sequence[str], types: Mapping[str, str]) -> dict[str, str]:
    """Make a table if it is missing, and give its own name and type for each of `columns`."""
    check_names(db, table, columns)
    if not (existing := db.columns(table)):
        if "." in table and db.engine != "sqlite":
            db.execute(f"CREATE SCHEMA IF NOT EXISTS {quote_table(table.rpartition('.')[0])}")
        definitions = ", ".join(f"{quote_name(name)} {types.get(name, 'TEXT')}" for name in columns)
        db.execute(f"CREATE TABLE {quote_table(table)} ({definitions})")
        existing = db.columns(table)
    spelling = {name.lower(): name for name in existing}
    names = [name if name in existing else spelling.get(name.lower(), name) for name in columns]
    if missing := [name for name in names if name not in existing]:
        cause = f"it has no column {', '.join(map(repr, missing))}"
        raise UserError(cause, "Add what is missing with ALTER TABLE, then load again.", f"table {table}")
    return {name: existing[name] for name in names}


def check_names(db: Database, table: str, columns: Sequence[str]) -> None:
    """Refuse names that a database would confuse or cut short."""
    place = f"table {table}"
    if not columns or not all(columns):
        raise UserError("every column needs a name", place=place)
    if repeated := [name for name, count in Counter(map(str.lower, columns)).items() if count > 1]:
        raise UserError(f"two columns are named {repeated[0]!r}", place=place)
    if db.engine == "postgresql" and (long := [n for n in (*table.split("."), *columns) if len(n.encode()) > 63]):
        raise UserError(f"{long[0]!r} is longer than the 63 bytes that PostgreSQL allows", place=place)


@contextmanager
def read_table(db: Database, table: str) -> Iterator[tuple[list[str], Iterator[tuple[Any, ...]]]]:
    """Give a table's column names and a stream of its rows. To load while reading, use another connection."""
    if not (columns := list(db.columns(table))):
        raise UserError(f"there is no table {table}")
    # A named cursor keeps PostgreSQL's rows on the server until they are asked for.
    cursor = db.connection.cursor("read_table", withhold=True) if db.engine == "postgresql" else db.connection.cursor()

    def rows() -> Iterator[tuple[Any, ...]]:
        with db.errors(f"table {table}"):
            cursor.execute(f"SELECT * FROM {quote_table(table)}")
            while batch := cursor.fetchmany(2000):
                yield from batch

    try:
        yield columns, rows()
    finally:
        cursor.close()
