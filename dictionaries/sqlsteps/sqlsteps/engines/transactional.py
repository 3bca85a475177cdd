"""What DuckDB, SQLite and PostgreSQL share: writes that are all or nothing, and dry runs that are rolled back."""

import os
import re
from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

from etl.database import Database
from utils.errors import UserError

from sqlsteps.engines.base import QueryResult, StagedRows, TableColumn, TableName, TableWrite, scratch_name
from sqlsteps.engines.notes import NotedPartitions
from sqlsteps.scanner import code_words

# Statements that would end a dry run's transaction, cannot run inside one, or write outside the database.
BEYOND_ROLLBACK = re.compile(
    r"(begin|start|commit|end|abort|savepoint|release|rollback|prepare transaction|vacuum|checkpoint|force|export"
    r"|detach|discard|alter system|(create|drop) (database|tablespace|subscription)"
    r"|(create (or replace )?|drop )persistent|copy .*\bto|(create|drop|reindex) .*\bconcurrently)\b"
)


def without_new_file(sql: str) -> str:
    """Make an ATTACH of a file that does not exist yet attach memory instead.

    >>> without_new_file("attach 'no/such.db' as other")
    "attach ':memory:' as other"
    """
    found = re.search(r"^[ \t]*attach\b[^']*'([^':]+)'\s*(as\b)?", sql, re.IGNORECASE | re.MULTILINE)
    if not found or os.path.exists(os.path.expanduser(found[1])):
        return sql
    alias = "as" if found[2] else f'as "{os.path.basename(found[1]).partition(".")[0]}" '
    return f"{sql[: found.start(1)]}:memory:' {alias}{sql[found.end() :]}"


class TransactionalEngine(NotedPartitions):
    """An engine on one of the `etl` dictionary's connections."""

    def __init__(self, database: Database, release: Callable[[], object]) -> None:
        super().__init__(release)
        self.database = database
        self.borrowed_transaction = self.in_transaction()  # the caller's, which is theirs to commit

    @abstractmethod
    def in_transaction(self) -> bool: ...

    @abstractmethod
    def staged_columns(self, name: str, sql: str) -> list[TableColumn]:
        """Give the columns of a query, whose rows are in a temp table of this name."""

    def cursor(self) -> Any:
        return self.database.connection.cursor()

    def send(self, sql: str, limit: int | None = None) -> QueryResult:
        with self.database.errors():
            cursor = self.cursor().execute(sql)
            if not cursor.description:
                return QueryResult([], [])
            names = [column[0] for column in cursor.description]
            return QueryResult(names, cursor.fetchall() if limit is None else cursor.fetchmany(limit))

    def outlasts_rehearsal(self, sql: str) -> bool:
        return bool(BEYOND_ROLLBACK.match(" ".join(code_words(sql, self.dialect))))

    def begin_rehearsal(self) -> None:
        self.send("savepoint jod_dry_run" if self.borrowed_transaction else "begin")
        self.rehearsing = True

    def end_rehearsal(self) -> None:
        if self.rehearsing:
            self.rehearsing = False
            self.views.clear()
            self.send("rollback to jod_dry_run" if self.borrowed_transaction else "rollback")

    def abandon_transaction(self) -> bool:
        begun = not self.rehearsing and not self.borrowed_transaction and self.in_transaction()
        if begun:
            self.send("rollback")
        return begun

    def transaction(self) -> AbstractContextManager[object]:
        return self.inner_transaction() if self.in_transaction() else self.database.transaction()

    @contextmanager
    def inner_transaction(self) -> Iterator[None]:
        """Make a block all or nothing inside a transaction that is open."""
        self.send(f"savepoint {(point := scratch_name('step'))}")
        try:
            yield
        except BaseException:
            with suppress(UserError):
                self.send(f"rollback to {point}")
            raise
        self.send(f"release {point}")

    @contextmanager
    def stage(self, sql: str) -> Iterator[StagedRows]:
        name, sql = scratch_name("stage"), self.prepared(sql)
        self.send(f"create temporary table {name} as {sql}")
        with self.dropping(name):
            yield StagedRows(name, self.staged_columns(name, sql))

    def write(self, write: TableWrite) -> None:
        if not write.append:
            if others := self.cascades(write.table):
                cause = f"deleting the rows of {write.table} would change {', '.join(others)}, through a foreign key"
                raise UserError(cause, "Append, or update the table in an `action` step.")
            self.send(self.deletion(write))
        self.note_partition(write)
        self.send(self.insertion(write))

    def cascades(self, table: TableName) -> list[str]:
        """Name the other tables whose rows would change if this one's were deleted."""
        return []
