"""ClickHouse: embedded through chdb, or on a server."""

import re
from typing import Any, Self

from etl.engines.base import Connection, QueryResult, TableColumn, TableName
from etl.engines.clickhouse_links import open_link
from etl.sql import CLICKHOUSE_SQL, limited

# Its own spellings of the common types. An instant is a time in a zone.
CLICKHOUSE_TYPES = {
    "string": "String",
    "timestamp": "DateTime64(6)",
    "instant": "DateTime64(6)",
    "float": "Float64",
    "decimal": "Decimal(38, 9)",
    "date": "Date32",
}
# The standard type of the same kind as each of its own.
CLICKHOUSE_KINDS = {r"U?Int\d+": "bigint", "Float32": "real", "Float64": "double", "String": "text", "Date.*": "date"}


class ClickHouse(Connection):
    """ClickHouse, which has no transactions. Its `connection` is the function that runs a statement."""

    engine = "clickhouse"
    dialect = CLICKHOUSE_SQL
    type_spellings = CLICKHOUSE_TYPES
    array_type = "Array({})"
    any_item = "arrayExists({item} -> ifNull({condition}, 0), {array})"

    @classmethod
    def open(cls, url: str) -> Self:
        return cls(*open_link(url))

    def send(self, sql: str, limit: int | None = None) -> QueryResult:
        names, rows = self.connection(limited(sql, limit, self.dialect))
        return QueryResult(names, rows[:limit])

    def in_full(self, table: TableName) -> TableName:
        return table._replace(schema=table.schema or self.first_column("select currentDatabase()")[0])

    def catalog_rows(self, facts: str, source: str, table: TableName, rest: str = "") -> list[tuple[Any, ...]]:
        """Look a table up in one of the system's tables."""
        where = f"database = {self.dialect.literal(table.schema)} and table = {self.dialect.literal(table.name)}"
        return self.send(f"select {facts} from system.{source} where {where} {rest}").rows

    def table_columns(self, table: TableName) -> list[TableColumn]:
        writable = "and default_kind in ('', 'DEFAULT') order by position"
        return [TableColumn(*row) for row in self.catalog_rows("name, type", "columns", table, writable)]

    def create_schema(self, table: TableName) -> None:
        self.send(f"create database if not exists {self.table_sql(table._replace(name=''))}")

    def standard_type(self, name: str) -> str:
        while wrapped := re.fullmatch(r"(?:LowCardinality|Nullable)\((.*)\)", name):
            name = wrapped[1]
        return next((kind for pattern, kind in CLICKHOUSE_KINDS.items() if re.fullmatch(pattern, name)), name)

    def converted(self, value: str, column: TableColumn, from_type: str = "") -> str:
        places = re.fullmatch(r"(?:Nullable\()?Decimal\(\d+, (\d+)\)+", column.type)
        if places and "Float" in from_type:  # a cast would make 1.14 of 1.15
            value = f"toString(round({value}, {places[1]}))"
        # A plain cast wraps a whole number that is too big.
        cast = "accurateCast" if re.search(r"\bU?Int\d", column.type) else "cast"
        return f"{cast}({value}, {self.dialect.literal(column.type)})"
