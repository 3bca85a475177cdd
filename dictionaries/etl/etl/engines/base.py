"""What every connection to a database can do, whether or not it has transactions."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple, Self

from utils.errors import UserError

from etl.sql import STANDARD_SQL

# What `close` calls in place of the driver's own `close`, as for a connection that the caller has only lent.
Release = Callable[[], object] | None


class DatabaseError(UserError):
    """What a database said when it refused something. The driver's own error is its `__cause__`."""


class TableName(NamedTuple):
    """A table's name in parts, without quotes. The first two may be empty."""

    catalog: str
    schema: str
    name: str

    @classmethod
    def of(cls, parts: Sequence[str]) -> Self:
        """Make a name of its last one, two or three parts."""
        return cls(*["", "", *parts][-3:])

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


def scratch_name(purpose: str) -> str:
    """Make a name that no table of the user's has."""
    return f"jod_{purpose}_{os.urandom(6).hex()}"


class Connection(ABC):
    """One session on a database. `connection` is the driver's own."""

    engine: str
    dialect = STANDARD_SQL
    type_spellings: Mapping[str, str] = {}  # the common types that it spells in its own way
    array_type = "{}[]"
    any_item = ""  # SQL that tells whether a {condition} holds for any {item} of an {array}

    def __init__(self, connection: Any, release: Release = None) -> None:
        self.connection, self.release = connection, release

    @classmethod
    @abstractmethod
    def open(cls, url: str) -> Self:
        """Connect to a URL."""

    @classmethod
    def adopt(cls, connection: Any) -> Self | None:
        """Use a caller's connection, which stays open, if it is of this kind."""
        return None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        (self.release or self.connection.close)()

    @abstractmethod
    def send(self, sql: str, limit: int | None = None) -> QueryResult:
        """Run one statement as it is, and give its rows, or the first few."""

    def first_column(self, sql: str) -> list[Any]:
        return [row[0] for row in self.send(sql).rows]

    def transaction(self) -> AbstractContextManager[None]:
        """Make a block all or nothing, where the engine can."""
        return nullcontext()

    def parse_table_name(self, written: str) -> TableName:
        """Read a table's name as SQL has it, with parts that may be quoted."""
        part = r'"(?:[^"]|"")+"|`[^`]+`|[\w$-]+'
        if not re.fullmatch(rf"({part})(\.({part})){{0,2}}", written):
            remedy = "Quote a part that has more than letters, digits and _."
            raise UserError(f"`{written}` is not a table's name", remedy)
        parts = [
            name[1:-1].replace('""', '"') if name[0] in '"`' else self.bare_name(name)
            for name in re.findall(part, written)
        ]
        return self.in_full(TableName.of(parts))

    def bare_name(self, name: str) -> str:
        """Give the name that the engine means by one without quotes."""
        return name

    def in_full(self, table: TableName) -> TableName:
        """Fill in the parts of a name that the catalog needs."""
        return table

    def table_sql(self, table: TableName) -> str:
        return ".".join(self.dialect.quote(part) for part in table if part)

    @abstractmethod
    def table_columns(self, table: TableName) -> list[TableColumn]:
        """Give the columns that can be written, in order. A missing table has none."""

    def create_schema(self, table: TableName) -> None:
        """Make a table's schema if that is missing."""
        self.send(f"create schema if not exists {self.table_sql(table._replace(name=''))}")

    def standard_type(self, name: str) -> str:
        """Name a standard SQL type of the same kind as one of the engine's."""
        return name

    def converted(self, value: str, column: TableColumn, from_type: str = "") -> str:
        """Write the conversion of a value to a column's type, which must fail if it is out of range."""
        return f"cast({value} as {column.cast or column.type})"
