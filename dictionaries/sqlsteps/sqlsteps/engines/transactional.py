"""What DuckDB, SQLite and PostgreSQL share: writes that are all or nothing, and dry runs that are rolled back."""

import os
import re
from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from typing import Any

from etl.database import Database
from etl.sql import bare_code, code_words
from utils.errors import UserError

from sqlsteps.engines.base import QueryResult, StagedRows, TableColumn, TableName, TableWrite, scratch_name
from sqlsteps.engines.notes import NotedPartitions

# Statements that would end a dry run's transaction, or cannot run inside one.
BEYOND_ROLLBACK = re.compile(
    r"(explain (analy[sz]e |format \w+ )*|prepare \w+ as |call )?"
    r"(begin|start|commit|end|abort|savepoint|release|rollback|prepare transaction|vacuum|checkpoint|force|export"
    r"|detach|discard|alter system|(create|drop) (database|tablespace|subscription)|force_checkpoint"
    r"|(set|pragma) (\w+ )?(profil\w+_output|log_query_path|journal_mode)"
    r"|(create (or replace )?|drop )persistent|(create|drop|reindex) .*\bconcurrently)\b"
)
# What writes where a rollback does not reach, wherever in a statement it stands.
OUTSIDE_WRITE = re.compile(
    r"(?is)(?:^|[();$]|\b(?:analy[sz]e|verbose|as|begin|then|else|loop)\b)\s*+copy\b(?!\s*[,)=]).*\bto\b"
    r"|\b(?:lo_export|setval|dblink_exec|postgres_execute|mysql_execute|enable_logging)\s*\("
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


def fetched(cursor: Any, limit: int | None) -> QueryResult:
    """Give the rows of a cursor's statement, or the first few."""
    if not cursor.description:
        return QueryResult([], [])
    names = [column[0] for column in cursor.description]
    return QueryResult(names, cursor.fetchall() if limit is None else cursor.fetchmany(limit))


def autocommitting(connection: Any, switch: str, value: object, in_transaction: bool) -> Callable[[], object]:
    """Make a connection commit each statement, unless it is in a transaction, and give what undoes that."""
    if in_transaction:
        return lambda: None
    restore = partial(setattr, connection, switch, getattr(connection, switch))
    setattr(connection, switch, value)
    return restore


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

    @abstractmethod
    def fetch(self, sql: str, limit: int | None, exact: bool) -> QueryResult:
        """Run a statement through the driver. `exact` is as in `exact_rows`."""

    def send(self, sql: str, limit: int | None = None, exact: bool = False) -> QueryResult:
        with self.database.errors():
            return self.fetch(sql, limit, exact)

    def exact_rows(self, sql: str, limit: int | None = None) -> QueryResult:
        return QueryResult([], []) if self.holds_back(sql) else self.send(self.prepared(sql), limit, exact=True)

    def outlasts_rehearsal(self, sql: str) -> bool:
        words = code_words(sql, self.dialect)
        code = sql if words[:1] == ["do"] else bare_code(sql, self.dialect)  # the body of DO is quoted
        return bool(BEYOND_ROLLBACK.match(" ".join(words)) or OUTSIDE_WRITE.search(code))

    def define_view(self, name: str, sql: str, kind: str = "temp") -> None:
        if self.rehearsing and self.outlasts_rehearsal(sql):
            raise UserError("a dry run cannot undo what this query writes", "Move that into an `action` step.")
        super().define_view(name, sql, kind)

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
