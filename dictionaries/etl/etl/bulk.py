"""Each engine's quickest way to take rows."""

import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence

from utils.batches import RowBatch, batch_length, batch_values, packed
from utils.errors import UserError

from etl.database import Database, quote_name, quote_table


def is_text_type(sql_type: str) -> bool:
    """Tell whether a column of this SQL type holds text."""
    return not sql_type or bool(re.search("char|text|clob", sql_type, re.IGNORECASE))


def into(table: str, columns: Iterable[str]) -> str:
    """Name a table and its columns, as INSERT and COPY want them."""
    return f"{quote_table(table)} ({', '.join(map(quote_name, columns))})"


def csv_text(rows: RowBatch) -> str:
    r"""Write rows as CSV in which only NULL is not quoted.

    >>> csv_text([["007", "", None, 1.5]])
    '"007","",,"1.5"\n'
    """

    def field(value: object) -> str:
        if isinstance(value, bytes):
            raise UserError("binary values cannot be loaded", "Turn them into text first, as with bytes.hex().")
        return "" if value is None else '"' + str(value).replace('"', '""') + '"'

    if text := rows if isinstance(rows, str) else packed(rows):
        return '"' + text.replace('"', '""').replace("\0", '","').replace("\1", '"\n"')[:-1]
    return "".join([",".join(map(field, row)) + "\n" for row in rows])


def load_sqlite(db: Database, table: str, columns: Mapping[str, str], batches: Iterable[RowBatch]) -> Iterator[int]:
    """Insert batches of rows into SQLite, yielding the size of each."""
    marks = ", ".join("?" if is_text_type(kind) else "NULLIF(?, '')" for kind in columns.values())
    insert, width = f"INSERT INTO {into(table, columns)} VALUES ", len(columns)
    step = width * (500 // width + 1)
    for batch in batches:
        values = sqlite_values(batch)
        # One statement for many rows takes much less time than one for each.
        for start in range(0, len(values), step):
            some = values[start : start + step]
            db.connection.execute(insert + ", ".join([f"({marks})"] * (len(some) // width)), some)
        yield len(values) // width


def sqlite_values(batch: RowBatch) -> Sequence[object]:
    """List a batch's values, row after row, as SQLite can take them."""
    values = batch_values(batch)
    if isinstance(batch, str) or set(map(type, values)) <= {str, float, type(None)}:
        return values
    return list(map(sqlite_value, values))


def sqlite_value(value: object) -> object:
    """Turn what SQLite cannot take, such as a date, a decimal or a huge integer, into text."""
    fits = value is None or isinstance(value, float | bytes) or (isinstance(value, int) and value.bit_length() < 64)
    return value if fits else str(value)


def load_postgresql(db: Database, table: str, columns: Mapping[str, str], batches: Iterable[RowBatch]) -> Iterator[int]:
    """Send batches of rows to PostgreSQL by COPY, yielding the size of each."""
    typed = ", ".join(quote_name(name) for name, kind in columns.items() if not is_text_type(kind))
    options = f"FORMAT csv, FORCE_NULL ({typed})" if typed else "FORMAT csv"
    with db.connection.cursor().copy(f"COPY {into(table, columns)} FROM STDIN ({options})") as copy:
        for batch in batches:
            copy.write(csv_text(batch))
            yield batch_length(batch)


def load_duckdb(db: Database, table: str, columns: Mapping[str, str], batches: Iterable[RowBatch]) -> Iterator[int]:
    """Load batches of rows into DuckDB through a file that it reads with no guessing, yielding their number."""
    with tempfile.TemporaryFile() as spool:  # it has no name, so even a killed run leaves no data behind
        count, longest = 0, 1 << 20
        for batch in batches:
            count, longest = count + batch_length(batch), max(longest, spool.write(csv_text(batch).encode()))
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
    """Write the SQL that takes a text field into a column."""
    return field if is_text_type(sql_type) else f"NULLIF({field}, '')"
