"""What a job needs of a database beyond a connection: temp views, dry runs, partitions and SQL functions."""

import os
import re
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, NamedTuple, Self

from etl.engines.base import Connection, QueryResult, Release, TableColumn, TableName
from etl.sql import code_words, only_reads, split_statements
from utils.errors import UserError

from sqlsteps.references import halve_percents


class StagedRows(NamedTuple):
    """A query's rows, computed and kept in the database."""

    table: str  # as SQL
    columns: list[TableColumn]


class TableWrite(NamedTuple):
    """Staged rows, and how they go into a table."""

    table: TableName
    source: str  # the staged rows, as SQL
    values: dict[TableColumn, str]  # for each of the table's columns, its value as SQL on the source
    append: bool
    keys: list[str]  # what the table is partitioned by: columns or expressions
    partition: TableColumn | None  # the column by which rows are replaced
    static: str | None  # its one value

    @property
    def select(self) -> str:
        return f"select {', '.join(self.values.values())} from {self.source}"


def find_column(name: str, columns: Sequence[TableColumn]) -> TableColumn | None:
    """Find a column by its exact name, or else in any case.

    >>> find_column("ID", [TableColumn("id", "int")]).name
    'id'
    """
    found = [column for column in columns if column.name == name]
    found = found or [column for column in columns if column.name.lower() == name.lower()]
    if len(found) > 1:
        raise UserError(f"the query has {len(found)} columns named {name}", "Select only one of them.")
    return found[0] if found else None


def new_file_of(url: str) -> str:
    """Give the path in the URL of an embedded database if there is nothing at it yet, or else nothing.

    >>> new_file_of("duckdb:///no/such.db"), new_file_of("duckdb://"), new_file_of("postgresql:///shop")
    ('no/such.db', '', '')
    """
    found = re.fullmatch(r"(?:duckdb|sqlite|chdb):///([^?]*)", url)
    return found[1] if found and not os.path.exists(found[1]) else ""


class Engine(Connection):
    """A connection that runs a job. Each subclass also extends the `etl` dictionary's class for its database."""

    def __init__(self, connection: Any, release: Release = None) -> None:
        super().__init__(connection, release)
        self.views: list[str] = []
        self.dry_run = False  # outputs and built-in functions write nothing
        self.discards_writes = False  # the job's own SQL is rolled back or skipped too, as it is not in a test
        self.skipped_statements = 0
        self.doubled_percents = False  # the job may write each % as %%

    @classmethod
    def open_for_job(cls, url: str, config: Mapping[str, str], dry_run: bool) -> Self:
        """Connect to a URL. `config` is for Spark. A dry run uses memory in place of a file that is not there."""
        return cls.open(url.partition("/")[0] + "//" if dry_run and new_file_of(url) else url)

    @abstractmethod
    def make_view(self, name: str, sql: str, kind: str) -> None:
        """Make or replace a temp view. Views that read the name, this one too, go on reading what it meant."""

    @abstractmethod
    def drop_scratch(self) -> None:
        """Drop the temp views, and all else that was made for this run only."""

    @abstractmethod
    def stage(self, sql: str) -> AbstractContextManager[StagedRows]:
        """Compute a query's rows, and keep them for a block."""

    @abstractmethod
    def write(self, write: TableWrite) -> None:
        """Put staged rows into a table."""

    @abstractmethod
    def partition_keys(self, table: TableName) -> list[str]:
        """Give what a table is partitioned by."""

    @abstractmethod
    def partition_values(self, table: TableName, column: TableColumn) -> list[Any]:
        """Give the values of a table's partitions, empty ones included, in any order."""

    def statements(self, sql: str) -> list[str]:
        return split_statements(halve_percents(sql) if self.doubled_percents else sql, self.dialect)

    def run(self, sql: str, limit: int | None = None) -> QueryResult:
        """Run one of the job's statements, unless a dry run must skip it."""
        return QueryResult([], []) if self.skips(sql) else self.send(self.prepared(sql), limit)

    def exact_rows(self, sql: str, limit: int | None = None) -> QueryResult:
        """Like `run`, but a value that Python's types would change comes as the database's text."""
        return QueryResult([], []) if self.skips(sql) else self.send_exact(self.prepared(sql), limit)

    def send_exact(self, sql: str, limit: int | None) -> QueryResult:
        return self.send(sql, limit)

    def run_native(self, sql: str) -> Any:
        """Run a statement, and give the engine's own kind of result if it has one."""
        return self.run(sql)

    def prepared(self, sql: str) -> str:
        """Make ready what a statement needs, such as the SQL functions that it names, and give what to send."""
        return sql

    def skips(self, sql: str) -> bool:
        """Tell whether a dry run must leave a statement out, and count it if so."""
        skipped = self.discards_writes and self.survives_dry_run(sql)
        self.skipped_statements += skipped
        return skipped

    def survives_dry_run(self, sql: str) -> bool:
        """Tell whether a statement could leave a change behind after a dry run."""
        harmless = r"(show|desc|describe|explain|exists|set|use|cache|uncache|refresh|create (or replace )?temp\w*)\b"
        return not only_reads(sql, self.dialect) and not re.match(harmless, " ".join(code_words(sql, self.dialect)))

    def begin_dry_run(self) -> None:
        self.discards_writes = True

    def end_dry_run(self) -> None:
        self.discards_writes = False

    def abandon_transaction(self) -> bool:
        """Roll back a transaction that the job began and has not ended, and tell whether there was one."""
        return False

    def define_view(self, name: str, sql: str, kind: str = "temp") -> None:
        name = self.view_name(name)
        self.make_view(name, self.prepared(sql), kind)
        if name not in self.views:
            self.views.append(name)

    def view_name(self, name: str) -> str:
        return name.lower()

    def view_sql(self, name: str) -> str:
        """Write a temp view's name for a query."""
        return self.dialect.quote(self.view_name(name))

    def clean(self) -> None:
        """Leave the session as it was found, but for what the job was meant to write."""
        self.abandon_transaction()
        self.end_dry_run()
        self.drop_scratch()
        self.views.clear()

    def close(self) -> None:
        try:
            with suppress(UserError):  # a lost connection takes its temp views with it, and has been reported
                self.clean()
        finally:
            super().close()

    def add_sql_function(self, name: str, function: Callable[..., Any]) -> None:
        """Take a function of a UDF file, which gives the SQL that creates a database function."""
        for statement in [made] if isinstance(made := function(), str) else made:
            self.create_function(statement)

    def create_function(self, statement: str) -> None:
        self.run(statement)

    def job_functions(self) -> list[object]:
        """Give objects whose public methods are functions that only this engine has."""
        return []

    def create_table(self, table: TableName, columns: Sequence[TableColumn], partition: TableColumn | None) -> None:
        """Make a table, and its schema if that is missing."""
        self.create_schema(table)
        listed = ", ".join(f"{self.dialect.quote(column.name)} {column.type}" for column in columns)
        self.send(f"create table {self.table_sql(table)} ({listed}) {self.table_clauses(partition)}")

    def table_clauses(self, partition: TableColumn | None) -> str:
        return ""

    def widened(self, table: TableName, columns: list[TableColumn], offered: list[TableColumn]) -> list[TableColumn]:
        """Make room for a query's values, where the table's types were only those of an earlier query."""
        return columns

    def differs(self, left: str, right: str) -> str:
        return f"{left} is distinct from {right}"

    @contextmanager
    def dropping(self, table: str) -> Iterator[None]:
        """Drop a work table after a block, without hiding the block's own error."""
        try:
            yield
        except BaseException:
            with suppress(UserError):
                self.send(f"drop table if exists {table}")
            raise
        self.send(f"drop table if exists {table}")
