"""Jobs on ClickHouse: embedded through chdb, or on a server."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from etl.sql import CLICKHOUSE_SQL, scan_sql
from utils.errors import UserError

from sqlsteps.engines.base import (
    Engine,
    QueryResult,
    StagedRows,
    TableColumn,
    TableName,
    TableWrite,
    new_file_of,
    scratch_name,
    subquery,
)
from sqlsteps.engines.clickhouse_links import open_link
from sqlsteps.engines.notes import NotedPartitions
from sqlsteps.engines.views import NamedViews

# Without the first, NULL would become 0 or '' in a column that cannot hold it.
CLICKHOUSE_INSERT_SETTINGS = "settings insert_null_as_default = 0, max_partitions_per_insert_block = 0"
# Its own spellings of the common types. An instant is a time in a zone.
CLICKHOUSE_TYPES = {
    "string": "String",
    "timestamp": "DateTime64(6)",
    "instant": "DateTime64(6)",
    "float": "Float64",
    "decimal": "Decimal(38, 9)",
    "date": "Date32",
}


class ClickHouseEngine(NotedPartitions, NamedViews):
    """ClickHouse, which has no transactions, but swaps a whole partition at once."""

    name = "clickhouse"
    dialect = CLICKHOUSE_SQL
    text_type = "String"
    type_spellings = CLICKHOUSE_TYPES
    array_type = "Array({})"
    any_item = "arrayExists({item} -> ifNull({condition}, 0), {array})"

    def __init__(self, ask: Callable[[str], QueryResult], release: Callable[[], object]) -> None:
        super().__init__(release)
        self.ask = ask
        self.renamed: set[str] = set()  # the UDFs whose names ClickHouse has taken for functions of its own

    @classmethod
    def open(cls, url: str, config: Mapping[str, str], dry_run: bool) -> Engine:
        return cls(*open_link("chdb://" if dry_run and url.startswith("chdb:") and new_file_of(url) else url))

    def create_function(self, statement: str) -> None:
        found = re.match(
            r"(?is)\s*create\s+(?:or\s+replace\s+)?function\s+(?:if\s+not\s+exists\s+)?(\w+)(.*)", statement
        )
        if found and self.send(f"select 1 from system.functions where origin = 'System' and name = '{found[1]}'").rows:
            self.run(f"create or replace function jod_udf_{found[1]}{found[2]}")
            self.renamed.add(found[1])
        else:
            self.run(statement)

    def prepared(self, sql: str) -> str:
        if not self.renamed:
            return sql
        call = re.compile(rf"(?<![\w.])(?=(?:{'|'.join(self.renamed)})\s*\()")
        pieces = scan_sql(sql, self.dialect)
        return "".join(call.sub("jod_udf_", text) if kind == "code" else text for kind, text in pieces)

    def send(self, sql: str, limit: int | None = None) -> QueryResult:
        names, found = self.ask(self.limited(sql, limit))
        return QueryResult(names, found[:limit])

    def view_name(self, name: str) -> str:
        return name

    def drop_view(self, name: str) -> None:
        self.send(f"drop temporary view if exists {self.view_sql(name)}")

    def lasting_table(self, name: str) -> str | None:
        table = self.table(self.dialect.quote(name))
        return self.table_sql(table) if self.columns(table) else None

    def table(self, written: str) -> TableName:
        table = super().table(written)
        return table._replace(database=table.database or self.send("select currentDatabase()").rows[0][0])

    def _system(self, facts: str, source: str, table: TableName, rest: str = "") -> list[tuple[Any, ...]]:
        where = f"database = {self.dialect.literal(table.database)} and table = {self.dialect.literal(table.name)}"
        return self.send(f"select {facts} from system.{source} where {where} {rest}").rows

    def columns(self, table: TableName) -> list[TableColumn]:
        writable = "and default_kind in ('', 'DEFAULT') order by position"
        return [TableColumn(*row) for row in self._system("name, type", "columns", table, writable)]

    def comments(self, table: TableName) -> dict[str, str]:
        return dict(self._system("name, comment", "columns", table))

    def set_comment(self, table: TableName, column: str, comment: str) -> None:
        change = f"comment column {self.dialect.quote(column)} {self.dialect.literal(comment)}"
        self.send(f"alter table {self.table_sql(table)} {change}")

    def partition_keys(self, table: TableName) -> list[str]:
        keys = [row[0] for row in self._system("partition_key", "tables", table)]
        return [re.sub(r"^`([^`]*)`$", r"\1", key) for key in keys if key not in ("", "tuple()")]

    def create_schema(self, schema: TableName) -> None:
        self.send(f"create database if not exists {self.table_sql(schema)}")

    def table_clauses(self, partition: TableColumn | None) -> str:
        by = f"partition by {self.dialect.quote(partition.name)}" if partition else ""
        return f"engine = MergeTree {by} order by tuple() settings allow_nullable_key = 1"

    def converted(self, value: str, column: TableColumn, from_type: str = "") -> str:
        places = re.fullmatch(r"(?:Nullable\()?Decimal\(\d+, (\d+)\)+", column.type)
        if places and "Float" in from_type:  # a cast would make 1.14 of 1.15
            value = f"toString(round({value}, {places[1]}))"
        cast = (
            "accurateCast" if re.search(r"\bU?Int\d", column.type) else "cast"
        )  # which wraps a number that is too big
        return f"{cast}({value}, {self.dialect.literal(column.type)})"

    def differs(self, left: str, right: str) -> str:
        return f"ifNull({left} != {right}, 1)"

    @contextmanager
    def stage(self, sql: str) -> Iterator[StagedRows]:
        described = self.send(f"describe (\n{sql}\n)").rows
        columns = [TableColumn(row[0], re.sub(r"\bNothing\b", "String", row[1])) for row in described]
        listed = ", ".join(f"{self.dialect.quote(column.name)} {column.type}" for column in columns)
        name = scratch_name("stage")
        self.send(f"create temporary table {name} ({listed}) engine = Log")
        with self.dropping(name):
            self.send(f"insert into {name} select * from {subquery(sql)}")
            yield StagedRows(name, columns)

    def write(self, write: TableWrite) -> None:
        if write.partition and write.keys != [write.partition.name]:
            raise UserError(f"{write.table} is not partitioned by {write.partition.name} alone")
        target = self.table_sql(write.table)
        [(definition,)] = self._system("engine_full", "tables", write.table)
        swaps = re.match(r"\w*MergeTree\b.*? ((?:PARTITION BY|PRIMARY KEY|ORDER BY) .*)", definition, re.DOTALL)
        engine = f"MergeTree {swaps[1]}" if swaps else "Log"
        # A twin takes the rows first, so that a value which does not fit fails before the table is touched.
        twin = write.table._replace(name=scratch_name("stage"))
        self.send(f"create table {self.table_sql(twin)} as {target} engine = {engine}")
        with self.dropping(self.table_sql(twin)):
            self._insert(twin, write)
            if swaps and not write.append:
                self._swap_partitions(write, twin)
            else:
                if not write.append:
                    self.send(f"truncate table {target}")
                self._insert(write.table, write)
        if write.static is not None:
            self.note_partition(write)

    def _insert(self, table: TableName, write: TableWrite) -> None:
        self.send(f"{self.insertion(write._replace(table=table))} {CLICKHOUSE_INSERT_SETTINGS}")

    def _swap_partitions(self, write: TableWrite, twin: TableName) -> None:
        target, source = self.table_sql(write.table), self.table_sql(twin)
        filled = self.send(f"select distinct _partition_id from {source}").rows
        for (partition,) in filled:
            self.send(f"alter table {target} replace partition id {self.dialect.literal(partition)} from {source}")
        if not filled and not write.keys:
            self.send(f"truncate table {target}")
        elif not filled and write.partition and write.static is not None:
            where = f"{self.dialect.quote(write.partition.name)} = {write.values[write.partition]}"
            for (partition,) in self.send(f"select distinct _partition_id from {target} where {where}").rows:
                self.send(f"alter table {target} drop partition id {self.dialect.literal(partition)}")
