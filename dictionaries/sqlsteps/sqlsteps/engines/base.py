"""The interface between a job and a database."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import Any, NamedTuple

from etl.sql import STANDARD_SQL, code_words, only_reads
from utils.errors import UserError


class TableName(NamedTuple):
    """A table's name in parts, without quotes. The first two may be empty."""

    catalog: str
    database: str
    name: str

    def __str__(self) -> str:
        return ".".join(filter(None, self))


class TableColumn(NamedTuple):
    """A column, with its type as the engine spells it."""

    name: str
    type: str
    cast: str = ""  # the type to convert values to, where a cast to `type` would cut them short


class QueryResult(NamedTuple):
    """The names of a statement's columns, and its rows."""

    names: list[str]
    rows: list[tuple[Any, ...]]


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


def scratch_name(purpose: str) -> str:
    """Make a name that no table of the user's has."""
    return f"jod_{purpose}_{os.urandom(6).hex()}"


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
    """Give the path in `SCHEME:///PATH` if there is nothing at it yet, or else nothing.

    >>> new_file_of("duckdb:///no/such.db"), new_file_of("duckdb://")
    ('no/such.db', '')
    """
    path = url.partition(":///")[2]
    return "" if os.path.exists(path) or "?" in path else path


def subquery(sql: str) -> str:
    """Write a query so that it can follow FROM, even if it ends in a comment."""
    return f"(\n{sql}\n) as jod_rows"


class Engine(ABC):
    """One session on a database. Subclasses supply what their SQL does differently."""

    name: str
    dialect = STANDARD_SQL
    text_type = "text"
    type_spellings: Mapping[str, str] = {}  # the common types that it spells in its own way
    array_type = "{}[]"
    any_item = ""  # SQL that tells whether a {condition} holds for any {item} of an {array}
    converts_values = True  # whether a column's type can round or cut what is stored in it

    def __init__(self, release: Callable[[], object]) -> None:
        self.release = release  # closes the connection, or gives it back to its owner as it was
        self.views: list[str] = []
        self.dry_run = False
        self.rehearsing = False  # whether a dry run is shielding the database, as a test's need not
        self.held_back = 0  # how many statements a dry run has not sent

    @classmethod
    @abstractmethod
    def open(cls, url: str, config: Mapping[str, str], dry_run: bool) -> "Engine":
        """Connect to a URL. `config` is for Spark. A dry run uses memory in place of a file that is not there."""

    @classmethod
    def adopt(cls, connection: Any) -> "Engine | None":
        """Use a caller's connection, which stays open, if it is of this kind."""
        return None

    @abstractmethod
    def send(self, sql: str, limit: int | None = None) -> QueryResult:
        """Run one statement as it is, and give its rows, or the first few."""

    @abstractmethod
    def make_view(self, name: str, sql: str, kind: str) -> None:
        """Make or replace a temp view. Views that read the name, this one too, go on reading what it meant."""

    @abstractmethod
    def drop_scratch(self) -> None:
        """Drop the temp views, and all else that was made for this run only."""

    @abstractmethod
    def columns(self, table: TableName) -> list[TableColumn]:
        """Give the columns that can be written, in order. A missing table has none."""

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

    def run(self, sql: str, limit: int | None = None) -> QueryResult:
        """Run one of the job's statements, unless a dry run must hold it back."""
        if self.holds_back(sql):
            return QueryResult([], [])
        return self.send(self.prepared(sql), limit)

    def exact_rows(self, sql: str, limit: int | None = None) -> QueryResult:
        """Run one of the job's queries. A value that Python's types would change comes as the database's text."""
        return self.run(sql, limit)

    def first_column(self, sql: str) -> list[Any]:
        return [row[0] for row in self.send(sql).rows]

    def run_native(self, sql: str) -> Any:
        """Run a statement, and give the engine's own kind of result if it has one."""
        return self.run(sql)

    def prepared(self, sql: str) -> str:
        """Make ready what a statement needs, such as the SQL functions that it names, and give what to send."""
        return sql

    def holds_back(self, sql: str) -> bool:
        held = self.rehearsing and self.outlasts_rehearsal(sql)
        self.held_back += held
        return held

    def outlasts_rehearsal(self, sql: str) -> bool:
        """Tell whether a statement could leave a change behind after a dry run."""
        harmless = r"(show|desc|describe|explain|exists|set|use|cache|uncache|refresh|create (or replace )?temp\w*)\b"
        return not only_reads(sql, self.dialect) and not re.match(harmless, " ".join(code_words(sql, self.dialect)))

    def begin_rehearsal(self) -> None:
        self.rehearsing = True

    def end_rehearsal(self) -> None:
        self.rehearsing = False

    def transaction(self) -> AbstractContextManager[object]:
        """Make a block all or nothing, where the engine can."""
        return nullcontext()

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
        self.end_rehearsal()
        self.drop_scratch()
        self.views.clear()

    def close(self) -> None:
        try:
            with suppress(UserError):  # a lost connection takes its temp views with it, and has been reported
                self.clean()
        finally:
            self.release()

    def add_sql_functions(self, functions: Mapping[str, Callable[..., Any]]) -> None:
        """Take the functions of a UDF file, each of which gives the SQL that creates a database function."""
        for make in functions.values():
            made = make()
            for statement in [made] if isinstance(made, str) else made:
                self.create_function(statement)

    def create_function(self, statement: str) -> None:
        self.run(statement)

    def job_functions(self) -> list[object]:
        """Give objects whose public methods are functions that only this engine has."""
        return []

    def table(self, written: str) -> TableName:
        """Read a table's name, whose parts may be quoted."""
        part = r'"(?:[^"]|"")+"|`[^`]+`|[\w$-]+'
        if not re.fullmatch(rf"({part})(\.({part})){{0,2}}", written):
            raise UserError(
                f"`{written}` is not a table's name", "Quote a part that has more than letters, digits and _."
            )
        parts = [
            name[1:-1].replace('""', '"') if name[0] in '"`' else self.bare_name(name)
            for name in re.findall(part, written)
        ]
        return TableName(*[""] * (3 - len(parts)), *parts)

    def bare_name(self, name: str) -> str:
        """Give the name that the engine means by one without quotes."""
        return name

    def table_sql(self, table: TableName) -> str:
        return ".".join(self.dialect.quote(part) for part in table if part)

    def create_table(self, table: TableName, columns: Sequence[TableColumn], partition: TableColumn | None) -> None:
        """Make a table, and its schema if that is missing."""
        self.create_schema(table._replace(name=""))
        listed = ", ".join(f"{self.dialect.quote(column.name)} {column.type}" for column in columns)
        self.send(f"create table {self.table_sql(table)} ({listed}) {self.table_clauses(partition)}")

    def create_schema(self, schema: TableName) -> None:
        self.send(f"create schema if not exists {self.table_sql(schema)}")

    def table_clauses(self, partition: TableColumn | None) -> str:
        return ""

    def widened(self, table: TableName, columns: list[TableColumn], offered: list[TableColumn]) -> list[TableColumn]:
        """Make room for a query's values, where the table's types were only those of an earlier query."""
        return columns

    def converted(self, value: str, column: TableColumn, from_type: str = "") -> str:
        """Write the conversion of a value to a column's type, which must fail if it is out of range."""
        return f"cast({value} as {column.cast or column.type})"

    def differs(self, left: str, right: str) -> str:
        return f"{left} is distinct from {right}"

    def limited(self, sql: str, limit: int | None) -> str:
        """Add a limit to a query, for drivers that would fetch every row."""
        if limit is None or not only_reads(sql, self.dialect):
            return sql
        return f"select * from {subquery(sql)} limit {limit}"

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
