"""One way to bulk-load a table, all or nothing, and one way to read it back."""

import re
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any

from utils.delimited import open_table
from utils.errors import UserError
from utils.records import packed
from utils.text import one_line

from etl.database import Database, connect, quote_name, quote_table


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
    with db.transaction(), db.errors(f"table {table}"):
        target = prepare_table(db, table, columns, types or {})
        if replace:
            db.execute(f"DELETE FROM {quote_table(table)}")
        loader = {"duckdb": load_duckdb, "sqlite": load_sqlite, "postgresql": load_postgresql}[db.engine]
        return sum(loader(db, table, target, batches_of(rows, len(columns))))


def loadcsv(
    file: Path,
    table: str,
    db: str = "duckdb:///etl.duckdb",
    replace: bool = False,
    encoding: str | None = None,
    delimiter: str | None = None,
    quoted: bool | None = None,
    header_line: int | None = None,
) -> str:
    """Load delimited text into a table, all or nothing, with its values as typed.

    Args:
        file: The file to read, gzipped or not.
        table: The table to add to. If it is missing, it is made with columns of text.
        db: The database's URL: duckdb:///FILE, sqlite:///FILE or postgresql://USER@HOST/NAME.
        replace: Delete the table's old rows.
        encoding: The file's encoding, if it is not Unicode or Windows-1252.
        delimiter: Its delimiter, if it is not found from among comma, semicolon, TAB and bar.
        quoted: Whether double quotes enclose fields, or are ordinary characters.
        header_line: The line of its header, if that is not found.
    """
    with open_table(file, encoding, delimiter, quoted, header_line) as source, connect(db) as database:
        count = load_rows(database, table, column_names(source.header), source.rows(), replace=replace)
    return f"{table}: {count:,} rows loaded"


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


def is_text_type(sql_type: str) -> bool:
    """Tell whether a column of this SQL type holds text."""
    return not sql_type or bool(re.search("char|text|clob", sql_type, re.IGNORECASE))


def into(table: str, columns: Iterable[str]) -> str:
    """Name a table and its columns, as INSERT and COPY want them."""
    return f"{quote_table(table)} ({', '.join(map(quote_name, columns))})"


def csv_text(rows: Sequence[Sequence[object]]) -> str:
    r"""Write rows as CSV in which only NULL is not quoted.

    >>> csv_text([["007", "", None, 1.5]])
    '"007","",,"1.5"\n'
    """

    def field(value: object) -> str:
        if isinstance(value, bytes):
            raise UserError("binary values cannot be loaded", "Turn them into text first, as with bytes.hex().")
        return "" if value is None else '"' + str(value).replace('"', '""') + '"'

    if text := packed(rows):
        return '"' + text.replace('"', '""').replace("\0", '","').replace("\1", '"\n"')[:-1]
    return "".join([",".join(map(field, row)) + "\n" for row in rows])


def load_sqlite(
    db: Database, table: str, columns: Mapping[str, str], batches: Iterable[list[Sequence[object]]]
) -> Iterator[int]:
    """Insert batches of rows into SQLite, yielding the size of each."""
    marks = ", ".join("?" if is_text_type(kind) else "NULLIF(?, '')" for kind in columns.values())
    for batch in batches:
        values = list(chain.from_iterable(batch))
        if not set(map(type, values)) <= {str, float, type(None)}:
            values = list(map(sqlite_value, values))
        # One statement for many rows takes much less time than one for each.
        db.connection.execute(
            f"INSERT INTO {into(table, columns)} VALUES {', '.join([f'({marks})'] * len(batch))}", values
        )
        yield len(batch)


def sqlite_value(value: object) -> object:
    """Turn what SQLite cannot take, such as a date, a decimal or a huge integer, into text."""
    fits = value is None or isinstance(value, float | bytes) or (isinstance(value, int) and value.bit_length() < 64)
    return value if fits else str(value)


def load_postgresql(
    db: Database, table: str, columns: Mapping[str, str], batches: Iterable[list[Sequence[object]]]
) -> Iterator[int]:
    """Send batches of rows to PostgreSQL by COPY, yielding the size of each."""
    typed = ", ".join(quote_name(name) for name, kind in columns.items() if not is_text_type(kind))
    options = f"FORMAT csv, FORCE_NULL ({typed})" if typed else "FORMAT csv"
    with db.connection.cursor().copy(f"COPY {into(table, columns)} FROM STDIN ({options})") as copy:
        for batch in batches:
            copy.write(csv_text(batch))
            yield len(batch)


def load_duckdb(
    db: Database, table: str, columns: Mapping[str, str], batches: Iterable[list[Sequence[object]]]
) -> Iterator[int]:
    """Load batches of rows into DuckDB through a file that it reads with no guessing, yielding their number."""
    with tempfile.TemporaryFile() as spool:  # it has no name, so even a killed run leaves no data behind
        count, longest = 0, 1 << 20
        for batch in batches:
            count, longest = count + len(batch), max(longest, spool.write(csv_text(batch).encode()))
        spool.seek(0)
        if not count:
            return
        fields = ", ".join(f"c{index}: 'VARCHAR'" for index in range(len(columns)))
        values = ", ".join(duckdb_value(f"c{index}", kind) for index, kind in enumerate(columns.values()))
        [(loaded,)] = db.connection.execute(
            f"INSERT INTO {into(table, columns)} SELECT {values} FROM read_csv(?, columns={{{fields}}},"
            " auto_detect=false, header=false, delim=',', quote='\"', escape='\"', new_line='\\n',"
            f" allow_quoted_nulls=false, max_line_size={longest + 1}, buffer_size={4 * longest + 8}, parallel=false)",
            [f"/dev/fd/{spool.fileno()}"],
        ).fetchall()
    if loaded != count:
        raise UserError(f"DuckDB took {loaded} of {count} rows", place=f"table {table}")
    yield count


def duckdb_value(field: str, sql_type: str) -> str:
    """Write the SQL that takes a text field into a column. Left alone, DuckDB would round 1.5 to fit an integer."""
    if is_text_type(sql_type):
        return field
    if sql_type.endswith(("INT", "INTEGER")):
        refusal = f"error({field} || ' is not a whole number')"
        return f"CASE WHEN TRY_CAST({field} AS DOUBLE) % 1 <> 0 THEN {refusal} ELSE NULLIF({field}, '') END"
    return f"NULLIF({field}, '')"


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
