"""One way to connect to a database: DuckDB, SQLite or PostgreSQL, by URL."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, Self

from utils.errors import UserError
from utils.packages import needs_package
from utils.secrets import mask, redact_url, url_secrets


class DatabaseError(UserError):
    """What a database said when it refused something. The driver's own error is its `__cause__`."""


def quote_name(name: str) -> str:
    """Quote a name for SQL, so that it stays a name whatever it holds.

    >>> print(quote_name('size "XL"'))
    "size ""XL""\"
    """
    return '"' + name.replace('"', '""') + '"'


def quote_table(table: str) -> str:
    """Quote a table's name, with its schema if it has one.

    >>> print(quote_table("staging.item sales"))
    "staging"."item sales"
    """
    return ".".join(map(quote_name, table.split(".")))


def sqlite_statements(sql: str) -> Iterator[str]:
    """Cut a script where SQLite says that a statement ends. Its own `executescript` would commit first.

    >>> list(sqlite_statements("SELECT ';'; SELECT 2"))
    ["SELECT ';';", ' SELECT 2']
    """
    import sqlite3

    start = 0
    for semicolon in re.finditer(";", sql):
        if sqlite3.complete_statement(statement := sql[start : semicolon.end()]):
            yield statement
            start = semicolon.end()
    yield sql[start:]


class Database:
    """A driver's connection, in autocommit mode, behind the few calls that all engines share."""

    def __init__(self, engine: str, connection: Any, driver_error: type[Exception]) -> None:
        self.engine = engine  # "duckdb", "sqlite" or "postgresql"
        self.connection, self.driver_error = connection, driver_error
        self.mark = "%s" if engine == "postgresql" else "?"  # stands for a parameter
        self.in_transaction = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.connection.close()

    @contextmanager
    def errors(self, place: str = "") -> Iterator[None]:
        """Turn the driver's errors into DatabaseError, and its report of Ctrl-C into KeyboardInterrupt."""
        try:
            yield
        except (self.driver_error, RuntimeError) as error:
            if str(error) == {"sqlite": "interrupted", "duckdb": "Query interrupted"}.get(self.engine):
                self.connection.interrupt()  # or DuckDB's other threads work on
                raise KeyboardInterrupt from None
            if not isinstance(error, self.driver_error):
                raise
            raise DatabaseError(str(error).strip(), place=place) from error

    def execute(self, sql: str, parameters: Sequence[object] = ()) -> Any:
        """Run one statement and give its cursor. Without parameters, `%` and `?` are sent as they are."""
        with self.errors():
            return self.connection.execute(sql, parameters) if parameters else self.connection.execute(sql)

    def query(self, sql: str, parameters: Sequence[object] = ()) -> list[tuple[Any, ...]]:
        """Run one statement and give all its rows."""
        with self.errors():
            return list(self.execute(sql, parameters).fetchall())

    def run_script(self, sql: str) -> None:
        """Run statements that are separated by semicolons."""
        for statement in sqlite_statements(sql) if self.engine == "sqlite" else [sql]:
            self.execute(statement)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Make a block all or nothing. Inside another such block, it is part of that one."""
        if self.in_transaction:
            yield
            return
        self.execute("BEGIN IMMEDIATE" if self.engine == "sqlite" else "BEGIN")
        self.in_transaction = True
        try:
            yield
            self.execute("SELECT 1")  # fails if an error was swallowed, after which COMMIT would silently roll back
            self.execute("COMMIT")
        except BaseException:
            with suppress(DatabaseError):
                self.execute("ROLLBACK")
            raise
        finally:
            self.in_transaction = False

    def columns(self, table: str) -> dict[str, str]:
        """Give a table's columns with their types, in order. A table that does not exist has none."""
        schema, _, name = table.rpartition(".")
        if self.engine == "sqlite":
            found = self.query("SELECT name, type FROM pragma_table_info(?, ?)", [name, schema or None])
        elif self.engine == "postgresql":
            found = self.query(
                "SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute"
                " WHERE attrelid = to_regclass(%s) AND attnum > 0 AND NOT attisdropped ORDER BY attnum",
                [quote_table(table)],
            )
        else:
            # Asking for a missing table would spoil the transaction. As in DuckDB, the schema may name a database.
            found = self.query(
                "SELECT column_name, data_type FROM duckdb_columns() WHERE lower(table_name) = lower($1) AND CASE"
                " WHEN $2 = '' THEN database_name = current_database() AND schema_name = current_schema()"
                " ELSE lower($2) IN (lower(database_name || '.' || schema_name),"
                " lower(if(database_name = current_database(), schema_name, NULL)),"
                " lower(if(schema_name = 'main', database_name, NULL))) END ORDER BY column_index",
                [name, schema],
            )
        return {row[0]: row[1] for row in found}


def connect(url: str = "duckdb://") -> Database:
    """Open `duckdb:///FILE`, `sqlite:///FILE` or `postgresql://USER:PASSWORD@HOST:PORT/NAME`.

    Three slashes start a relative path and four an absolute one. With no file, the database is in memory.
    """
    found = re.fullmatch(r"(duckdb|sqlite)://(?:/(.*))?|postgres(?:ql)?(?:\+\w+)?://(.*)", url, re.DOTALL)
    if not found:
        remedy = "Give duckdb:///FILE, sqlite:///FILE or postgresql://USER@HOST/NAME."
        raise UserError("this is not a database URL", remedy, redact_url(url))
    try:
        if found[1] is None:
            return connect_postgresql(f"postgresql://{found[3]}")
        return (connect_duckdb if found[1] == "duckdb" else connect_sqlite)(found[2] or ":memory:")
    except UserError:
        raise
    except Exception as error:
        # A driver that misreads a password with @ or / in it quotes the pieces.
        secrets = [piece for each in url_secrets(url) for piece in (each, *re.split("[@/:?]", each))]
        raise DatabaseError(f"cannot connect: {mask(str(error).strip(), secrets)}", place=redact_url(url)) from None


def connect_duckdb(file: str) -> Database:
    """Open a DuckDB file, making it if need be."""
    with needs_package("duckdb"):
        import duckdb
    return Database("duckdb", duckdb.connect(file), duckdb.Error)


def connect_sqlite(file: str) -> Database:
    """Open a SQLite file, making it if need be."""
    import sqlite3

    connection = sqlite3.connect(file, timeout=60, isolation_level=None)
    connection.execute("PRAGMA schema_version")  # a file of another kind is refused now
    connection.set_progress_handler(lambda: 0, 100_000)  # Ctrl-C is heard only while Python code runs
    return Database("sqlite", connection, sqlite3.Error)


def connect_postgresql(url: str) -> Database:
    """Connect to PostgreSQL. Its usual PGPASSWORD and ~/.pgpass keep the password out of the URL."""
    with needs_package("psycopg[binary]"):
        import psycopg
    connection = psycopg.connect(url, autocommit=True, client_encoding="utf8", prepare_threshold=None)
    return Database("postgresql", connection, psycopg.Error)
