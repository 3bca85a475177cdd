"""Jobs on SQLite, where a schema is an attached file: `dw` of `shop.db` is `shop.db.dw.schema`."""

import glob
import re
from collections.abc import Callable, Mapping
from typing import Any

from etl.database import Database, connect_sqlite
from etl.sql import SQLITE_SQL, code_words
from utils.errors import UserError

from sqlsteps.engines.base import Engine, QueryResult, TableColumn, TableName, TableWrite, new_file_of, scratch_name
from sqlsteps.engines.transactional import TransactionalEngine, autocommitting, fetched, without_new_file
from sqlsteps.engines.views import NamedViews


class SqliteEngine(TransactionalEngine, NamedViews):
    """SQLite, with CREATE SCHEMA and DROP SCHEMA supplied."""

    name = "sqlite"
    dialect = SQLITE_SQL
    text_type = "TEXT"
    type_spellings = dict.fromkeys(["string", "date", "timestamp", "datetime"], "text")
    converts_values = False

    def __init__(self, database: Database, release: Callable[[], object]) -> None:
        super().__init__(database, release)
        self.file = self._attached()["main"]
        self.in_memory: list[str] = []  # the schemas that a dry run has made
        for path in sorted(glob.glob(f"{glob.escape(self.file)}.*.schema")) if self.file else []:
            self.create_schema(TableName("", path[len(self.file) + 1 :].removesuffix(".schema"), ""))

    @classmethod
    def open(cls, url: str, config: Mapping[str, str], dry_run: bool) -> Engine:
        database = connect_sqlite("sqlite://" if dry_run and new_file_of(url) else url)
        return cls(database, database.close)

    @classmethod
    def adopt(cls, connection: Any) -> Engine | None:
        if not hasattr(connection, "set_authorizer"):
            return None
        restore = autocommitting(connection, "isolation_level", None, connection.in_transaction)
        return cls(Database("sqlite", connection, connection.Error), restore)

    def fetch(self, sql: str, limit: int | None, exact: bool) -> QueryResult:
        cursor = self.database.connection.cursor()
        cursor.row_factory = None
        return fetched(cursor.execute(sql), limit)

    def in_transaction(self) -> bool:
        return bool(self.database.connection.in_transaction)

    def _attached(self) -> dict[str, str]:
        return {name.lower(): file for _, name, file in self.send("pragma database_list").rows}

    def run(self, sql: str, limit: int | None = None) -> QueryResult:
        words = " ".join(code_words(sql, self.dialect))
        if found := re.fullmatch(r"create schema (?:if not exists )?(\w+)", words):
            self.create_schema(TableName("", found[1], ""))
        elif found := re.fullmatch(r"drop schema (if exists )?(\w+)( cascade)?", words):
            self._empty_schema(found[2], bool(found[1]), bool(found[3]))
        else:
            return super().run(sql, limit)
        return QueryResult([], [])

    def create_schema(self, schema: TableName) -> None:
        name = schema.database.lower()
        if name in self._attached():
            return
        if not re.fullmatch(r"[\w-]+", name):
            raise UserError(f"`{name}` cannot name a SQLite schema", "Use letters, digits and _.")
        file = f"{self.file}.{name}.schema" if self.file and not self.rehearsing else ":memory:"
        self.send(f"attach {self.dialect.literal(file)} as {self.dialect.quote(name)}")
        if self.rehearsing:
            self.in_memory.append(name)

    def _empty_schema(self, name: str, if_exists: bool, cascade: bool) -> None:
        if name not in self._attached():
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
        return without_new_file(sql) if self.rehearsing else sql

    def end_rehearsal(self) -> None:
        super().end_rehearsal()
        while self.in_memory:
            self.send(f"detach {self.dialect.quote(self.in_memory.pop())}")

    def add_sql_functions(self, functions: Mapping[str, Callable[..., Any]]) -> None:
        """SQLite has no CREATE FUNCTION, so the functions are called from SQL, as on Spark."""
        for name, function in functions.items():
            self.database.connection.create_function(name, -1, function)

    def create_view(self, name: str, sql: str) -> None:
        self.send(f"select * from (\n{sql}\n) limit 0")  # SQLite would accept a view that cannot be read
        super().create_view(name, sql)

    def lasting_table(self, name: str) -> str | None:
        tables = (TableName("", schema, name) for schema in self._attached() if schema != "temp")
        return next((self.table_sql(table) for table in tables if self.columns(table)), None)

    def table(self, written: str) -> TableName:
        table = super().table(written)
        return table._replace(database=table.database or "main")

    def _pragma(self, pragma: str, table: TableName) -> list[tuple[Any, ...]]:
        if table.database.lower() not in {*self._attached(), "temp"}:
            return []
        return self.send(f"pragma {self.dialect.quote(table.database)}.{pragma}({self.dialect.quote(table.name)})").rows

    def columns(self, table: TableName) -> list[TableColumn]:
        return [TableColumn(row[1], row[2]) for row in self._pragma("table_info", table)]

    def staged_columns(self, name: str, sql: str) -> list[TableColumn]:
        columns = self.columns(TableName("", "temp", name))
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

    def converted(self, value: str, column: TableColumn, from_type: str = "") -> str:
        # A cast would make 2024 of '2024-01-02'. A value with no affinity takes the column's, as when it is stored.
        if "INT" in column.type.upper():
            return f"(case when cast({value} as integer) = +{value} then cast({value} as integer) else {value} end)"
        return f"(+{value})"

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

    def cascades(self, table: TableName) -> list[str]:
        if not self.send("pragma foreign_keys").rows[0][0]:
            return []
        schema, name = self.dialect.literal(table.database), self.dialect.literal(table.name.lower())
        return self.first_column(
            f"select distinct t.name from {self.dialect.quote(table.database)}.sqlite_schema as t,"
            f' pragma_foreign_key_list(t.name, {schema}) as k where lower(k."table") = {name}'
            f" and lower(t.name) <> {name} and k.on_delete in ('CASCADE', 'SET NULL', 'SET DEFAULT')"
        )

    # SQLite has no comments on columns, but keeps those in the text of an index.

    def _noted_indexes(self, table: TableName) -> list[TableName]:
        names = [row[1] for row in self._pragma("index_list", table)]
        return [table._replace(name=name) for name in names if name.startswith("jod_partition_")]

    def comments(self, table: TableName) -> dict[str, str]:
        found = {}
        for index in self._noted_indexes(table):
            where = f"name = {self.dialect.literal(index.name)}"
            [(sql,)] = self.send(
                f"select sql from {self.dialect.quote(table.database)}.sqlite_schema where {where}"
            ).rows
            found[self._pragma("index_info", index)[0][2]] = sql.split("\n-- ")[-1].partition("\n")[0]
        return found

    def set_comment(self, table: TableName, column: str, comment: str) -> None:
        for index in self._noted_indexes(table):
            self.send(f"drop index {self.table_sql(index)}")
        name, quote = self.table_sql(table._replace(name=scratch_name("partition"))), self.dialect.quote
        self.send(f"create index {name} on {quote(table.name)} (\n-- {comment}\n{quote(column)})")
