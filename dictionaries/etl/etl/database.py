"""One way to connect to a database: DuckDB, SQLite or PostgreSQL, by URL."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, Self

from utils.errors import UserError
from utils.packages import built_in, needs_package
from utils.secrets import mask, redact_url, url_secrets

from etl.sql import SQLITE_SQL, quote_table, split_statements

# A PostgreSQL table's columns with their types. A domain stands for the type that it is made from.
POSTGRESQL_COLUMNS = """
WITH RECURSIVE typed(place, name, type, size) AS (
    SELECT attnum, attname, atttypid, atttypmod FROM pg_attribute
    WHERE attrelid = to_regclass(%s) AND attnum > 0 AND NOT attisdropped
    UNION ALL
    SELECT place, name, typbasetype, typtypmod FROM typed JOIN pg_type ON oid = type WHERE typtype = 'd'
)
SELECT name, format_type(type, size) FROM typed JOIN pg_type ON oid = type WHERE typtype <> 'd' ORDER BY place
"""
# A DuckDB table's columns. Asking for a missing table would spoil the transaction. The schema may name a database.
DUCKDB_COLUMNS = """
SELECT column_name, data_type FROM duckdb_columns() WHERE lower(table_name) = lower($1) AND CASE
    WHEN $2 = '' THEN database_name = current_database() AND schema_name = current_schema()
    ELSE lower($2) IN (
        lower(database_name || '.' || schema_name),
        lower(if(database_name = current_database(), schema_name, NULL)),
        lower(if(schema_name = 'main', database_name, NULL))
    )
END ORDER BY column_index
"""


class DatabaseError(UserError):
    """What a database said when it refused something. The driver's own error is its `__cause__`."""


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
        for statement in split_statements(sql, SQLITE_SQL) if self.engine == "sqlite" else [sql]:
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

    def quoted(self, table: str) -> str:
        """Quote a table's name for SQL. PostgreSQL takes SALES for sales, unless there is a table "SALES"."""
        if self.engine == "postgresql" and table != table.lower():
            [(exact,)] = self.query("SELECT to_regclass(%s)", [quote_table(table)])
            if not exact:
                table = ".".join(part.lower() if re.fullmatch(r"(?a)\w+", part) else part for part in table.split("."))
        return quote_table(table)

    def columns(self, table: str) -> dict[str, str]:
        """Give a table's columns with their types, in order. A table that does not exist has none."""
        schema, _, name = table.rpartition(".")
        if self.engine == "sqlite":
            return dict(self.query("SELECT name, type FROM pragma_table_info(?, ?)", [name, schema or None]))
        if self.engine == "postgresql":
            return dict(self.query(POSTGRESQL_COLUMNS, [self.quoted(table)]))
        return dict(self.query(DUCKDB_COLUMNS, [name, schema]))

    def has_rows(self, table: str) -> bool:
        """Tell whether a table exists and is not empty."""
        return bool(self.columns(table) and self.query(f"SELECT 1 FROM {self.quoted(table)} LIMIT 1"))


def database_engine(url: str) -> str | None:
    """Name the engine of a database's URL. Any other text has none.

    >>> database_engine("postgres://host/shop"), database_engine("sales.db")
    ('postgresql', None)
    """
    found = re.match(r"(duckdb|sqlite)://(?:/|$)|postgres(?:ql)?(?:\+\w+)?://", url)
    return found[1] or "postgresql" if found else None


def database_file(url: str) -> str | None:
    """Give the file of a SQLite or DuckDB URL, which is "" for a database in memory. A server has none.

    >>> database_file("sqlite:///shop.db"), database_file("duckdb://"), database_file("postgresql://host/shop")
    ('shop.db', '', None)
    """
    if not (found := re.fullmatch(r"(?:duckdb|sqlite)://(?:/(?::memory:|(.*)))?", url, re.DOTALL)):
        return None
    if "?" in url:
        raise UserError("this URL takes no options after `?`", "Give only the file's name.", redact_url(url))
    return found[1] or ""


@contextmanager
def connection_errors(url: str) -> Iterator[None]:
    """Name the database that cannot be opened, without its password."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        # A driver that misreads a password with @ or / in it quotes the pieces.
        secrets = [piece for secret in url_secrets(url) for piece in (secret, *re.split("[@/:?]", secret))]
        raise DatabaseError(f"cannot connect: {mask(str(error).strip(), secrets)}", place=redact_url(url)) from None


def connect_duckdb(url: str) -> Database:
    """Open a DuckDB file, making it if need be."""
    with needs_package("duckdb"):
        import duckdb
    with connection_errors(url):
        connection = duckdb.connect(database_file(url) or ":memory:")
    return Database("duckdb", connection, duckdb.Error)


def connect_sqlite(url: str) -> Database:
    """Open a SQLite file, making it if need be."""
    import sqlite3

    with connection_errors(url):
        connection = sqlite3.connect(database_file(url) or ":memory:", timeout=60, isolation_level=None)
        connection.execute("PRAGMA schema_version")  # a file of another kind is refused now
    connection.set_progress_handler(lambda: 0, 100_000)  # Ctrl-C is heard only while Python code runs
    return Database("sqlite", connection, sqlite3.Error)


def connect_postgresql(url: str) -> Database:
    """Connect to PostgreSQL. Its usual PGPASSWORD and ~/.pgpass keep the password out of the URL."""
    with needs_package("psycopg[binary]"):
        import psycopg
    with connection_errors(url):
        address = f"postgresql://{url.partition('://')[2]}"
        connection = psycopg.connect(address, autocommit=True, client_encoding="utf8", prepare_threshold=None)
    return Database("postgresql", connection, psycopg.Error)


# How to connect to each engine. `--define DATABASES=duckdb` builds a script with only that one.
DATABASES = {"duckdb": connect_duckdb, "sqlite": connect_sqlite, "postgresql": connect_postgresql}


def connect(url: str = "duckdb://") -> Database:
    """Open `duckdb:///FILE`, `sqlite:///FILE` or `postgresql://USER:PASSWORD@HOST:PORT/NAME`.

    Three slashes start a relative path and four an absolute one. With no file, the database is in memory.
    """
    if not (engine := database_engine(url)):
        remedy = "Give duckdb:///FILE, sqlite:///FILE or postgresql://USER@HOST/NAME."
        raise UserError("this is not a database URL", remedy, redact_url(url))
    return built_in(DATABASES, engine, "DATABASES")(url)
