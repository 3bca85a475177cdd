"""Jobs on SQLite, where a schema is an attached file: `dw` of `shop.db` is `shop.db.dw.schema`."""

import glob
import re
from collections.abc import Callable
from typing import Any

from etl.engines.base import QueryResult, Release, TableColumn, TableName, scratch_name
from etl.engines.on_sqlite import Sqlite
from etl.sql import code_words
from utils.errors import UserError

from sqlsteps.engines.base import TableWrite
from sqlsteps.engines.transactional import TransactionalEngine, without_new_file
from sqlsteps.engines.views import NamedViews


class SqliteEngine(TransactionalEngine, NamedViews, Sqlite):
    """SQLite, with CREATE SCHEMA and DROP SCHEMA supplied."""

    def __init__(self, connection: Any, release: Release = None) -> None:
        super().__init__(connection, release)
        self.file = self.attached_files()["main"]
        self.in_memory: list[str] = []  # the schemas that a dry run has made
        for path in sorted(glob.glob(f"{glob.escape(self.file)}.*.schema")) if self.file else []:
            self.create_schema(TableName("", path[len(self.file) + 1 :].removesuffix(".schema"), ""))

    def run(self, sql: str, limit: int | None = None) -> QueryResult:
        words = " ".join(code_words(sql, self.dialect))
        if found := re.fullmatch(r"create schema (?:if not exists )?(\w+)", words):
            self.create_schema(TableName("", found[1], ""))
        elif found := re.fullmatch(r"drop schema (if exists )?(\w+)( cascade)?", words):
            self._empty_schema(found[2], bool(found[1]), bool(found[3]))
        else:
            return super().run(sql, limit)
        return QueryResult([], [])

    def create_schema(self, table: TableName) -> None:
        name = table.schema.lower()
        if name in self.attached_files():
            return
        if not re.fullmatch(r"[\w-]+", name):
            raise UserError(f"`{name}` cannot name a SQLite schema", "Use letters, digits and _.")
        file = f"{self.file}.{name}.schema" if self.file and not self.discards_writes else ":memory:"
        self.send(f"attach {self.dialect.literal(file)} as {self.dialect.quote(name)}")
        if self.discards_writes:
            self.in_memory.append(name)

    def _empty_schema(self, name: str, if_exists: bool, cascade: bool) -> None:
        if name not in self.attached_files():
            if if_exists:
                return
            raise UserError(f"there is no schema {name}")
        query = "select type, name from {}.sqlite_schema where type in ('table', 'view') and name not like 'sqlite_%'"
        held = self.send(query.format(self.dialect.quote(name))).rows
        if held and not cascade:
            raise UserError(f"schema {name} is not empty", "Add CASCADE to drop what it holds.")
        with self.transaction():
            for kind, table in held:
                self.send(f"drop {kind} if exists {self.table_sql(TableName('', name, table))}")

    def prepared(self, sql: str) -> str:
        return without_new_file(sql) if self.discards_writes else sql

    def end_dry_run(self) -> None:
        super().end_dry_run()
        while self.in_memory:
            self.send(f"detach {self.dialect.quote(self.in_memory.pop())}")

    def add_sql_function(self, name: str, function: Callable[..., Any]) -> None:
        """SQLite has no CREATE FUNCTION, so the functions are called from SQL, as on Spark."""
        self.connection.create_function(name, -1, function)

    def create_view(self, name: str, sql: str) -> None:
        self.send(f"select * from (\n{sql}\n) limit 0")  # SQLite would accept a view that cannot be read
        super().create_view(name, sql)

    def lasting_table(self, name: str) -> str | None:
        tables = (TableName("", schema, name) for schema in self.attached_files() if schema != "temp")
        return next((self.table_sql(table) for table in tables if self.table_columns(table)), None)

    def in_full(self, table: TableName) -> TableName:
        return table._replace(schema=table.schema or "main")  # or a temp view could be taken for it

    def staged_columns(self, name: str, sql: str) -> list[TableColumn]:
        columns = self.table_columns(TableName("", "temp", name))
        # A second `a` has become `a:1`, which would hide the clash.
        return [
            TableColumn(re.sub(r":\d+$", "", column.name), column.type or self._type_of(name, column))
            for column in columns
        ]

    def _type_of(self, table: str, column: TableColumn) -> str:
        """Give the type that all of a computed column's values have, if there is one."""
        found = self.send(f"select distinct typeof({self.dialect.quote(column.name)}) from {table}").rows
        kinds = " ".join(kind for (kind,) in found if kind != "null")
        return {"integer": "INT", "real": "REAL", "text": "TEXT"}.get(kinds, "")

    def differs(self, left: str, right: str) -> str:
        return f"cast({left} as text) is not cast({right} as text)"

    def replaced_rows(self, write: TableWrite, partition: TableColumn) -> str:
        if partition.type:
            return super().replaced_rows(write, partition)
        # A column with no type may hold 7 where the job has '7'.
        column, value = self.dialect.quote(partition.name), write.values[partition]
        source = f" from {write.source}" if write.static is None else ""
        same_text = f"cast({column} as text) in (select cast({value} as text){source})"
        return f"{same_text} or {super().replaced_rows(write, partition)}"

    # SQLite has no comments on columns, but keeps those in the text of an index.

    def _noted_indexes(self, table: TableName) -> list[TableName]:
        names = [row[1] for row in self.pragma("index_list", table)]
        return [table._replace(name=name) for name in names if name.startswith("jod_partition_")]

    def comments(self, table: TableName) -> dict[str, str]:
        found = {}
        for index in self._noted_indexes(table):
            where = f"name = {self.dialect.literal(index.name)}"
            [(sql,)] = self.send(f"select sql from {self.dialect.quote(table.schema)}.sqlite_schema where {where}").rows
            found[self.pragma("index_info", index)[0][2]] = sql.split("\n-- ")[-1].partition("\n")[0]
        return found

    def set_comment(self, table: TableName, column: str, comment: str) -> None:
        for index in self._noted_indexes(table):
            self.send(f"drop index {self.table_sql(index)}")
        name, quote = self.table_sql(table._replace(name=scratch_name("partition"))), self.dialect.quote
        self.send(f"create index {name} on {quote(table.name)} (\n-- {comment}\n{quote(column)})")
