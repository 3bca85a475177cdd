"""What DuckDB, SQLite and PostgreSQL share: writes that are all or nothing, and dry runs that are rolled back."""

import os
import re
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from etl.engines.base import Release, TableColumn, scratch_name
from etl.engines.transactional import Database
from etl.sql import bare_code, code_words
from utils.errors import UserError

from sqlsteps.engines.base import StagedRows, TableWrite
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


class TransactionalEngine(NotedPartitions, Database):
    """An engine on a database that has transactions."""

    def __init__(self, connection: Any, release: Release = None) -> None:
        super().__init__(connection, release)
        self.borrowed_transaction = self.in_transaction()  # the caller's, which is theirs to commit

    @abstractmethod
    def staged_columns(self, name: str, sql: str) -> list[TableColumn]:
        """Give the columns of a query, whose rows are in a temp table of this name."""

    def survives_dry_run(self, sql: str) -> bool:
        words = code_words(sql, self.dialect)
        code = sql if words[:1] == ["do"] else bare_code(sql, self.dialect)  # the body of DO is quoted
        return bool(BEYOND_ROLLBACK.match(" ".join(words)) or OUTSIDE_WRITE.search(code))

    def define_view(self, name: str, sql: str, kind: str = "temp") -> None:
        if self.discards_writes and self.survives_dry_run(sql):
            raise UserError("a dry run cannot undo what this query writes", "Move that into an `action` step.")
        super().define_view(name, sql, kind)

    def begin_dry_run(self) -> None:
        self.send("savepoint jod_dry_run" if self.borrowed_transaction else "begin")
        self.discards_writes = True

    def end_dry_run(self) -> None:
        if self.discards_writes:
            self.discards_writes = False
            self.views.clear()
            self.send("rollback to jod_dry_run" if self.borrowed_transaction else "rollback")

    def abandon_transaction(self) -> bool:
        begun = not self.discards_writes and not self.borrowed_transaction and self.in_transaction()
        if begun:
            self.send("rollback")
        return begun

    @contextmanager
    def stage(self, sql: str) -> Iterator[StagedRows]:
        name, sql = scratch_name("stage"), self.prepared(sql)
        self.send(f"create temporary table {name} as {sql}")
        with self.dropping(name):
            yield StagedRows(name, self.staged_columns(name, sql))

    def write(self, write: TableWrite) -> None:
        if not write.append:
            if write.keys and write.partition is None:
                remedy = "Name the column to replace rows by, with __partition__COLUMN."
                raise UserError(f"{write.table} is partitioned by {', '.join(write.keys)}", remedy)
            self.delete_rows(write.table, self.replaced_rows(write, write.partition) if write.partition else "true")
        self.note_partition(write)
        self.send(self.insertion(write))

    def replaced_rows(self, write: TableWrite, partition: TableColumn) -> str:
        """Write the condition for the rows that an overwrite replaces."""
        column, value = self.dialect.quote(partition.name), write.values[partition]
        if write.static is not None:
            return f"{column} = {value}"
        has_null = f"exists (select 1 from {write.source} where {value} is null)"
        return f"{column} in (select {value} from {write.source}) or ({column} is null and {has_null})"
