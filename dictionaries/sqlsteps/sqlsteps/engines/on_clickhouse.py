"""Jobs on ClickHouse: embedded through chdb, or on a server."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from etl.engines.base import Release, TableColumn, TableName, scratch_name
from etl.engines.on_clickhouse import ClickHouse
from etl.sql import scan_sql, subquery
from utils.errors import UserError

from sqlsteps.engines.base import StagedRows, TableWrite
from sqlsteps.engines.notes import NotedPartitions
from sqlsteps.engines.views import NamedViews

# Without the first, NULL would become 0 or '' in a column that cannot hold it.
CLICKHOUSE_INSERT_SETTINGS = "settings insert_null_as_default = 0, max_partitions_per_insert_block = 0"
# The engines besides MergeTree whose tables hold their own rows, so that a twin can take their place.
SELF_CONTAINED_ENGINE = r"(Log|TinyLog|StripeLog|Memory|Set|Join)\b"


class ClickHouseEngine(NotedPartitions, NamedViews, ClickHouse):
    """ClickHouse, which has no transactions, but swaps a whole partition at once."""

    def __init__(self, connection: Any, release: Release = None) -> None:
        super().__init__(connection, release)
        self.renamed: set[str] = set()  # the UDFs whose names ClickHouse has taken for functions of its own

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

    def view_name(self, name: str) -> str:
        return name

    def drop_view(self, name: str) -> None:
        self.send(f"drop temporary view if exists {self.view_sql(name)}")

    def lasting_table(self, name: str) -> str | None:
        table = self.parse_table_name(self.dialect.quote(name))
        return self.table_sql(table) if self.table_columns(table) else None

    def comments(self, table: TableName) -> dict[str, str]:
        return dict(self.catalog_rows("name, comment", "columns", table))

    def set_comment(self, table: TableName, column: str, comment: str) -> None:
        change = f"comment column {self.dialect.quote(column)} {self.dialect.literal(comment)}"
        self.send(f"alter table {self.table_sql(table)} {change}")

    def partition_keys(self, table: TableName) -> list[str]:
        keys = [row[0] for row in self.catalog_rows("partition_key", "tables", table)]
        return [re.sub(r"^`([^`]*)`$", r"\1", key) for key in keys if key not in ("", "tuple()")]

    def table_clauses(self, partition: TableColumn | None) -> str:
        by = f"partition by {self.dialect.quote(partition.name)}" if partition else ""
        return f"engine = MergeTree {by} order by tuple() settings allow_nullable_key = 1"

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
        [(definition, readers)] = self.catalog_rows("engine_full, dependencies_table", "tables", write.table)
        if readers and not write.append:
            cause = f"replacing rows of {write.table} would leave the materialized view {readers[0]} out of step"
            raise UserError(cause, "Append, or change both in an `action` step.")
        merges = re.match(r"\w*MergeTree\b.*? ((?:PARTITION BY|PRIMARY KEY|ORDER BY) .*)", definition, re.DOTALL)
        if not (write.append or merges or re.match(SELF_CONTAINED_ENGINE, definition)):
            cause = f"{write.table} is a {definition.partition('(')[0]} table, whose rows cannot be replaced safely"
            raise UserError(cause, "Empty it in an `action` step, and then append.")
        engine = f"MergeTree {merges[1]}" if merges else "Log" if write.append else definition
        # A twin takes the rows first, so that a value which does not fit fails before the table is touched.
        twin = write.table._replace(name=scratch_name("stage"))
        self.send(f"create table {self.table_sql(twin)} as {target} engine = {engine}")
        with self.dropping(self.table_sql(twin)):
            self._insert(twin, write)
            if write.append:
                self._insert(write.table, write)
            elif merges:
                self._swap_partitions(write, twin)
            else:
                self.send(f"exchange tables {target} and {self.table_sql(twin)}")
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
