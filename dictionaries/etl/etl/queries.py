"""Streams the rows of a query, with no value changed on its way into Python."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from datetime import date, datetime
from functools import partial
from itertools import chain
from typing import Any

from utils.errors import UserError

from etl.database import Database
from etl.sql import only_reads, quote_name, split_statements
from etl.values import parse_json

# A query's column names, and its rows.
Result = tuple[list[str], Iterator[tuple[Any, ...]]]
# What reads the text of some columns, by their positions.
Parsers = dict[int, Callable[[str], object]]

# How many rows are fetched at a time.
FETCHED_ROWS = 2000
# DuckDB's types that its driver would round, or change when infinite, with what reads their text back.
DUCKDB_TEXT_TYPES: dict[str, Callable[[str], object]] = {
    "DATE": date.fromisoformat,
    "TIMESTAMP": datetime.fromisoformat,
    "TIMESTAMP_S": datetime.fromisoformat,
    "TIMESTAMP_MS": datetime.fromisoformat,
    "TIMESTAMP WITH TIME ZONE": datetime.fromisoformat,
    "TIMESTAMP_NS": str,
    "TIME_NS": str,
    "INTERVAL": str,
}


@contextmanager
def read_query(db: Database, sql: str, place: str = "the query") -> Iterator[Result]:
    """Give a query's column names and a stream of its rows. To load while reading, use another connection.

    What no Python type holds, such as an interval, nanoseconds or an infinite date, comes as the database's text.
    """
    with db.errors(place):
        start = {"duckdb": duckdb_cursor, "postgresql": postgresql_cursor}.get(db.engine)
        cursor, parsers = start(db, sql) if start else (db.execute(sql), {})
        if not cursor.description:
            raise UserError("it gives no rows", "Give a query, such as SELECT.", place)

    def rows() -> Iterator[tuple[Any, ...]]:
        with db.errors(place):
            for row in chain.from_iterable(iter(partial(cursor.fetchmany, FETCHED_ROWS), [])):
                yield parsed_row(row, parsers) if parsers else row

    with nullcontext() if db.engine == "duckdb" else closing(cursor):  # there it is the connection itself
        yield [column[0] for column in cursor.description], rows()


def read_table(db: Database, table: str) -> AbstractContextManager[Result]:
    """Like `read_query`, for a whole table."""
    if not db.columns(table):
        raise UserError(f"there is no table {table}")
    return read_query(db, f"SELECT * FROM {db.quoted(table)}", f"table {table}")


def parsed_row(row: tuple[Any, ...], parsers: Parsers) -> tuple[Any, ...]:
    """Parse some of a row's values, by their positions. One that cannot be parsed stays text.

    >>> parsed_row(("2024-01-02", "infinity"), dict.fromkeys([0, 1], date.fromisoformat))
    (datetime.date(2024, 1, 2), 'infinity')
    """
    values = list(row)
    for index, parse in parsers.items():
        with suppress(TypeError, ValueError):
            values[index] = None if values[index] is None else parse(values[index])
    return tuple(values)


def duckdb_cursor(db: Database, sql: str) -> tuple[Any, Parsers]:
    """Start a query in DuckDB, asking for text where the driver is not exact. Give it, and those columns' parsers."""
    if len(statements := split_statements(sql)) != 1 or not only_reads(statements[0]):
        return db.connection.execute(sql), {}
    try:  # the driver's `sql` would also give the types, but it starts the query, and so draws on its sequences
        columns = db.connection.execute(f"DESCRIBE {statements[0]}").fetchall()
    except db.driver_error:
        return db.connection.execute(sql), {}  # which fails with the line and column of the mistake
    parsers, selected = {}, []
    for index, (name, kind, *_) in enumerate(columns):
        holds_text_type = "INTERVAL" in kind or "_NS" in kind  # in a list or a struct
        if parser := DUCKDB_TEXT_TYPES.get(kind, str if holds_text_type else None):
            parsers[index] = parser
        selected.append(f"#{index + 1}{'::VARCHAR' if parser else ''} AS {quote_name(name)}")
    exact = f"SELECT {', '.join(selected)} FROM ({statements[0]}\n)"
    return db.connection.execute(exact if parsers else sql), parsers


def postgresql_cursor(db: Database, sql: str) -> tuple[Any, Parsers]:
    """Start a query in PostgreSQL. Give it, and the parsers of its JSON columns."""
    cursor = db.connection.cursor(f"read_{os.urandom(4).hex()}", withhold=True)  # a named one leaves rows on the server
    use_exact_loaders(cursor.adapters)
    oids = {cursor.adapters.types[name].oid for name in ("json", "jsonb")}
    columns = enumerate(cursor.execute(sql).description or ())
    return cursor, {index: nested_json for index, column in columns if column.type_code in oids}


def use_exact_loaders(adapters: Any) -> None:
    """Make psycopg give intervals and JSON as text, since it takes a month for 30 days and rounds long numbers."""
    for name in ("interval", "json", "jsonb"):
        adapters.register_loader(name, adapters.get_loader(adapters.types["text"].oid, 0))


def nested_json(text: str) -> object:
    """Parse a JSON object or list. Any other value stays JSON text, in which "12" and 12 differ.

    >>> nested_json("[1]"), nested_json('"12"')
    ([1], '"12"')
    """
    return parse_json(text) if text.lstrip().startswith(("{", "[")) else text
