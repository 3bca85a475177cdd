"""Each engine's quickest way to take converted rows."""

from contextlib import closing
from functools import cache

from utils.batches import batch_length, batch_values
from utils.errors import UserError

from etl.bulk_csv import CsvStyle, csv_bytes
from etl.converting import ConvertedRows
from etl.database import Database
from etl.sql import quote_name

# About how many values one INSERT gives SQLite. That takes less time than a statement for each row.
PARAMETERS_PER_INSERT = 500


def bulk_load(db: Database, quoted_table: str, rows: ConvertedRows) -> int:
    """Add rows to a table, and give their number."""
    into = f"{quoted_table} ({', '.join(map(quote_name, rows.empty_is_null()))})"
    return {"duckdb": load_duckdb, "sqlite": load_sqlite, "postgresql": load_postgresql}[db.engine](db, into, rows)


def load_sqlite(db: Database, into: str, rows: ConvertedRows) -> int:
    """Insert rows into SQLite."""
    marks = ["NULLIF(?, '')" if is_null else "?" for is_null in rows.empty_is_null().values()]
    count, width = 0, len(marks)
    step = width * (PARAMETERS_PER_INSERT // width + 1)
    insert = cache(lambda size: f"INSERT INTO {into} VALUES " + ", ".join([f"({', '.join(marks)})"] * (size // width)))
    with closing(rows.batches()) as batches:
        for values in map(batch_values, filter(None, batches)):
            for start in range(0, len(values), step):
                some = values[start : start + step]
                db.connection.execute(insert(len(some)), some)
            count += len(values) // width
    return count


def load_postgresql(db: Database, into: str, rows: ConvertedRows) -> int:
    """Send rows to PostgreSQL by COPY."""
    nullable = ", ".join(quote_name(name) for name, is_null in rows.empty_is_null().items() if is_null)
    count, options = 0, f"FORMAT csv, FORCE_NULL ({nullable})" if nullable else "FORMAT csv"
    with closing(rows.batches()) as batches, db.connection.cursor().copy(f"COPY {into} FROM STDIN ({options})") as copy:
        for batch in filter(None, batches):
            copy.write(csv_bytes(batch))
            count += batch_length(batch)
    return count


def load_duckdb(db: Database, into: str, rows: ConvertedRows) -> int:
    """Load rows into DuckDB through files of CSV."""
    style = CsvStyle(rows.spool.csv_delimiter, list(rows.empty_is_null().values()))
    with closing(rows.as_csv(style)) as batches, style.query(batches) as query:
        [(loaded,)] = db.query(f"INSERT INTO {into} {query.sql}", query.parameters) if query.rows else [(0,)]
    if loaded != query.rows:
        raise UserError(f"DuckDB took {loaded} of {query.rows} rows")
    return query.rows
