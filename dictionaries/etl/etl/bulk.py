"""Each engine's quickest way to take rows whose values are converted already."""

import tempfile
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

from utils.batches import RowBatch, batch_length, batch_values, packed
from utils.errors import UserError, file_errors

from etl.database import Database
from etl.sql import quote_name

# The columns of a load, each with whether empty text is NULL in it.
Targets = Mapping[str, bool]

# What stands for each character that may not be in a field of DuckDB's input. The escape itself comes first.
DUCKDB_ESCAPES = {"\2": "\2e", "\n": "\2n", "\r": "\2r", "\x1f": "\2s", "\0": "\2z", "\1": "\2o"}


def csv_bytes(rows: RowBatch) -> bytes:
    r"""Write rows as CSV in which only NULL is not quoted.

    >>> csv_bytes([["007", "", None, 1.5]])
    b'"007","",,"1.5"\n'
    """

    def field(value: object) -> str:
        return "" if value is None else '"' + str(value).replace('"', '""') + '"'

    if text := rows if isinstance(rows, str) else packed(rows):
        return b'"' + text.encode().replace(b'"', b'""').replace(b"\0", b'","').replace(b"\1", b'"\n"')[:-1]
    return "".join([",".join(map(field, row)) + "\n" for row in rows]).encode()


def bulk_load(db: Database, quoted_table: str, columns: Targets, batches: Iterable[RowBatch]) -> int:
    """Add batches of rows to a table, and give their number."""
    into = f"{quoted_table} ({', '.join(map(quote_name, columns))})"
    loader = {"duckdb": load_duckdb, "sqlite": load_sqlite, "postgresql": load_postgresql}[db.engine]
    return loader(db, into, columns, filter(None, batches))


def load_sqlite(db: Database, into: str, columns: Targets, batches: Iterable[RowBatch]) -> int:
    """Insert batches of rows into SQLite."""
    marks = ", ".join("NULLIF(?, '')" if empty_is_null else "?" for empty_is_null in columns.values())
    count, width = 0, len(columns)
    step = width * (500 // width + 1)
    insert = cache(lambda size: f"INSERT INTO {into} VALUES " + ", ".join([f"({marks})"] * (size // width)))
    for batch in batches:
        values = batch_values(batch)
        # One statement for many rows takes much less time than one for each.
        for start in range(0, len(values), step):
            some = values[start : start + step]
            db.connection.execute(insert(len(some)), some)
        count += len(values) // width
    return count


def load_postgresql(db: Database, into: str, columns: Targets, batches: Iterable[RowBatch]) -> int:
    """Send batches of rows to PostgreSQL by COPY."""
    nullable = ", ".join(quote_name(name) for name, empty_is_null in columns.items() if empty_is_null)
    count, options = 0, f"FORMAT csv, FORCE_NULL ({nullable})" if nullable else "FORMAT csv"
    with db.connection.cursor().copy(f"COPY {into} FROM STDIN ({options})") as copy:
        for batch in batches:
            copy.write(csv_bytes(batch))
            count += batch_length(batch)
    return count


def duckdb_lines(rows: RowBatch) -> bytes:
    r"""Write each row as one line with no quotes, which DuckDB can read on all cores. A lone escape is NULL.

    >>> duckdb_lines([["a\nb", ""]]), duckdb_lines([["\1", None]])
    (b'a\x02nb\x1f\x1f\n', b'\x02o\x1f\x02\x1f\n')
    """
    if text := rows if isinstance(rows, str) else packed(rows):
        content = text.encode()
        for character in "\2\n\r\x1f":
            content = content.replace(character.encode(), DUCKDB_ESCAPES[character].encode())
        return content.replace(b"\0", b"\x1f").replace(b"\1", b"\x1f\n")  # so that no line is blank
    escapes = str.maketrans(DUCKDB_ESCAPES)
    fields = (["\2" if value is None else str(value).translate(escapes) for value in row] for row in rows)
    return "".join(["\x1f".join([*row, "\n"]) for row in fields]).encode()


def duckdb_value(field: str, empty_is_null: bool) -> str:
    """Write the SQL that gives a field of `duckdb_lines` its value back."""
    restored = field
    for character, escape in reversed(DUCKDB_ESCAPES.items()):
        restored = f"replace({restored}, chr(2) || '{escape[1]}', chr({ord(character)}))"
    plain = f"NULLIF({field}, '')" if empty_is_null else field
    return f"CASE WHEN contains({field}, chr(2)) THEN {restored} ELSE {plain} END"


def load_duckdb(db: Database, into: str, columns: Targets, batches: Iterable[RowBatch]) -> int:
    """Load batches of rows into DuckDB through a file, which it reads with no guessing."""
    with tempfile.TemporaryDirectory(prefix="etl-") as folder:
        count, longest = 0, 1 << 20
        with file_errors(path := Path(folder, "rows.txt")), path.open("wb") as file:
            file.write(b"skipped, or a byte order mark in the first value would be lost\n")
            for batch in batches:
                count, longest = count + batch_length(batch), max(longest, file.write(duckdb_lines(batch)))
        if not count:
            return 0
        fields = ", ".join(f"c{index}: 'VARCHAR'" for index in range(len(columns) + 1))
        values = [duckdb_value(f"c{index}", nulls) for index, nulls in enumerate(columns.values())]
        [(loaded,)] = db.connection.execute(
            f"INSERT INTO {into} SELECT {', '.join(values)} FROM read_csv(?, columns={{{fields}}}, auto_detect=false,"
            " header=false, skip=1, delim=chr(31), quote='', escape='', new_line='\\n', nullstr=chr(2),"
            f" max_line_size={longest + 1}, buffer_size={max(4 * longest + 8, 16 << 20)})",
            [str(path)],
        ).fetchall()
    if loaded != count:
        raise UserError(f"DuckDB took {loaded} of {count} rows")
    return count
