"""What DuckDB, SQLite and PostgreSQL share: a driver of Python's standard kind, and transactions."""

import re
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from typing import Any

from utils.errors import UserError
from utils.secrets import mask, redact_url, url_secrets

from etl.engines.base import Connection, DatabaseError, QueryResult, TableName, scratch_name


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


def autocommitting(connection: Any, attribute: str, value: object, in_transaction: bool) -> Callable[[], object]:
    """Make a connection commit each statement, unless it is in a transaction, and give what undoes that."""
    if in_transaction:
        return lambda: None
    restore = partial(setattr, connection, attribute, getattr(connection, attribute))
    setattr(connection, attribute, value)
    return restore


def fetched(cursor: Any, limit: int | None) -> QueryResult:
    """Give the rows of a cursor's statement, or the first few."""
    if not cursor.description:
        return QueryResult([], [])
    names = [column[0] for column in cursor.description]
    return QueryResult(names, cursor.fetchall() if limit is None else cursor.fetchmany(limit))


class Database(Connection):
    """A connection to "duckdb", "sqlite" or "postgresql", which commits each statement outside a transaction.

    It adds what loads need: `execute` and `query`, which take parameters, and `columns`, `quoted` and `has_rows`, which
    take a table's name as a user types it in an option.
    """

    mark = "?"  # stands for a parameter
    begin = "BEGIN"
    interrupted = ""  # what the driver's error says after Ctrl-C

    @property
    def driver_error(self) -> type[Exception]:
        error: type[Exception] = self.connection.Error
        return error

    @abstractmethod
    def cursor(self) -> Any:
        """Give what runs a statement in this session, and gives its rows as tuples."""

    @abstractmethod
    def in_transaction(self) -> bool: ...

    @contextmanager
    def errors(self, place: str = "") -> Iterator[None]:
        """Turn the driver's errors into DatabaseError, and its report of Ctrl-C into KeyboardInterrupt."""
        try:
            yield
        except (self.driver_error, RuntimeError) as error:
            if self.interrupted and str(error) == self.interrupted:
                self.connection.interrupt()  # or DuckDB's other threads work on
                raise KeyboardInterrupt from None
            if not isinstance(error, self.driver_error):
                raise
            raise DatabaseError(str(error).strip(), place=place) from error

    def execute(self, sql: str, parameters: Sequence[object] = ()) -> Any:
        """Run one statement and give its cursor. Without parameters, `%` and `?` are sent as they are."""
        with self.errors():
            return self.cursor().execute(sql, parameters) if parameters else self.cursor().execute(sql)

    def query(self, sql: str, parameters: Sequence[object] = ()) -> list[tuple[Any, ...]]:
        """Run one statement and give all its rows."""
        with self.errors():
            return list(self.execute(sql, parameters).fetchall())

    def send(self, sql: str, limit: int | None = None) -> QueryResult:
        with self.errors():
            return fetched(self.execute(sql), limit)

    def run_script(self, sql: str) -> None:
        """Run statements that are separated by semicolons."""
        for statement in self.statements_to_send(sql):
            self.execute(statement)

    def statements_to_send(self, sql: str) -> list[str]:
        """Cut SQL as the driver needs. Most take several statements at once."""
        return [sql]

    def transaction(self) -> AbstractContextManager[None]:
        """Make a block all or nothing. Inside a transaction, it is kept only if that one is."""
        return self.inner_transaction() if self.in_transaction() else self.outer_transaction()

    @contextmanager
    def outer_transaction(self) -> Iterator[None]:
        self.execute(self.begin)
        try:
            yield
            self.execute("SELECT 1")  # fails if an error was swallowed, after which COMMIT would silently roll back
            self.execute("COMMIT")
        except BaseException:
            with suppress(DatabaseError):
                self.execute("ROLLBACK")
            raise

    @contextmanager
    def inner_transaction(self) -> Iterator[None]:
        self.execute(f"SAVEPOINT {(point := scratch_name('point'))}")
        try:
            yield
        except BaseException:
            with suppress(DatabaseError):
                self.execute(f"ROLLBACK TO {point}")
            raise
        self.execute(f"RELEASE {point}")

    def table_named(self, table: str) -> TableName:
        """Read a table's name as a user types it in an option: with no quotes, and a dot after its schema."""
        return TableName.of(table.rsplit(".", 2))

    def quoted(self, table: str) -> str:
        """Quote such a name for SQL."""
        return self.table_sql(self.table_named(table))

    def columns(self, table: str) -> dict[str, str]:
        """Give the columns that can be written with their types, in order. A missing table has none."""
        return {column.name: column.type for column in self.table_columns(self.table_named(table))}

    def row_count(self, table: str) -> int:
        """Count a table's rows. A missing table has none."""
        return self.query(f"SELECT count(*) FROM {self.quoted(table)}")[0][0] if self.columns(table) else 0

    def has_rows(self, table: str) -> bool:
        """Tell whether a table exists and is not empty."""
        return bool(self.columns(table) and self.query(f"SELECT 1 FROM {self.quoted(table)} LIMIT 1"))

    def delete_rows(self, table: TableName, condition: str = "true") -> None:
        """Delete the rows that a load replaces, unless a foreign key would carry that into another table."""
        if others := self.cascades(table):
            cause = f"deleting the rows of {table} would change {', '.join(others)}, through a foreign key"
            raise UserError(cause, "Append the rows, or update the table with SQL of your own.")
        self.send(f"delete from {self.table_sql(table)} where {condition}")

    def cascades(self, table: TableName) -> list[str]:
        """Name the other tables whose rows would change if this one's were deleted."""
        return []
