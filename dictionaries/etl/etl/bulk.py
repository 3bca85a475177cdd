"""Each engine's quickest way to take rows whose values are converted already."""

import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from utils.batches import RowBatch, batch_length, batch_values, packed
from utils.errors import UserError, file_errors

from etl.database import Database
from etl.sql import quote_name

# The columns of a load, each with whether empty text is NULL in it.
Targets = Mapping[str, bool]

# How many bytes of CSV one of DuckDB's threads is given at a time.
DUCKDB_FILE_BYTES = 16 << 20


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
    for batch in batches:
        values = batch_values(batch)
        # One statement for many rows takes much less time than one for each.
        for start in range(0, len(values), step):
            some = values[start : start + step]
            db.connection.execute(
                f"INSERT INTO {into} VALUES " + ", ".join([f"({marks})"] * (len(some) // width)), some
            )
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


def load_duckdb(db: Database, into: str, columns: Targets, batches: Iterable[RowBatch]) -> int:
    """Load batches of rows into DuckDB through files, which it reads side by side with no guessing."""
    with tempfile.TemporaryDirectory(prefix="etl-") as folder:
        count, size, longest, files = 0, 0, 1 << 20, dict[str, None]()
        for batch in batches:
            files[path := str(Path(folder, f"{size // DUCKDB_FILE_BYTES}.csv"))] = None
            with file_errors(path), open(path, "ab") as file:
                written = file.write(csv_bytes(batch))
            count, size, longest = count + batch_length(batch), size + written, max(longest, written)
        if not count:
            return 0
        fields = ", ".join(f"c{index}: 'VARCHAR'" for index in range(len(columns)))
        values = [f"NULLIF(c{index}, '')" if nulls else f"c{index}" for index, nulls in enumerate(columns.values())]
        [(loaded,)] = db.connection.execute(
            f"INSERT INTO {into} SELECT {', '.join(values)} FROM read_csv(?, columns={{{fields}}},"
            " auto_detect=false, header=false, delim=',', quote='\"', escape='\"', new_line='\\n',"
            f" allow_quoted_nulls=false, max_line_size={longest + 1}, buffer_size={4 * longest + 8}, parallel=false)",
            [list(files)],
        ).fetchall()
    if loaded != count:
        raise UserError(f"DuckDB took {loaded} of {count} rows")
    return count
