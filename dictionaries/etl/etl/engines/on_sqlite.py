"""SQLite."""

from typing import Any, Self

from etl.engines.base import TableColumn, TableName
from etl.engines.transactional import Database, autocommitting, connection_errors, database_file
from etl.sql import SQLITE_SQL, split_statements


class Sqlite(Database):
    """A SQLite file, which is made if need be. A schema is another file that has been attached."""

    engine = "sqlite"
    dialect = SQLITE_SQL
    begin = "BEGIN IMMEDIATE"
    interrupted = "interrupted"
    type_spellings = dict.fromkeys(["string", "date", "timestamp", "datetime"], "TEXT")

    @classmethod
    def open(cls, url: str) -> Self:
        import sqlite3

        with connection_errors(url):
            connection = sqlite3.connect(database_file(url) or ":memory:", timeout=60, isolation_level=None)
            connection.execute("PRAGMA schema_version")  # a file of another kind is refused now
        connection.set_progress_handler(lambda: 0, 100_000)  # Ctrl-C is heard only while Python code runs
        return cls(connection)

    @classmethod
    def adopt(cls, connection: Any) -> Self | None:
        if not hasattr(connection, "set_authorizer"):
            return None
        return cls(connection, autocommitting(connection, "isolation_level", None, connection.in_transaction))

    def cursor(self) -> Any:
        cursor = self.connection.cursor()
        cursor.row_factory = None
        return cursor

    def in_transaction(self) -> bool:
        return bool(self.connection.in_transaction)

    def statements_to_send(self, sql: str) -> list[str]:
        return split_statements(sql, self.dialect)

    def attached_files(self) -> dict[str, str]:
        return {name.lower(): file for _, name, file in self.query("pragma database_list")}

    def pragma(self, pragma: str, table: TableName) -> list[tuple[Any, ...]]:
        """Ask about a table or an index. Nothing is known of one whose schema is missing."""
        if table.schema and table.schema.lower() not in {*self.attached_files(), "temp"}:
            return []
        return self.query(f"select * from pragma_{pragma}(?, ?)", [table.name, table.schema or None])

    def table_columns(self, table: TableName) -> list[TableColumn]:
        return [TableColumn(row[1], row[2]) for row in self.pragma("table_info", table)]

    def create_schema(self, table: TableName) -> None:
        """Only its user knows which file to attach."""

    def cascades(self, table: TableName) -> list[str]:
        if not self.first_column("pragma foreign_keys")[0]:
            return []
        schema, name = table.schema or "main", self.dialect.literal(table.name.lower())
        return self.first_column(
            f"select distinct t.name from {self.dialect.quote(schema)}.sqlite_schema as t,"
            f' pragma_foreign_key_list(t.name, {self.dialect.literal(schema)}) as k where lower(k."table") = {name}'
            f" and lower(t.name) <> {name} and k.on_delete in ('CASCADE', 'SET NULL', 'SET DEFAULT')"
        )

    def converted(self, value: str, column: TableColumn, from_type: str = "") -> str:
        # A cast would make 2024 of '2024-01-02'. A value with no affinity takes the column's, as when it is stored.
        if "INT" in column.type.upper():
            return f"(case when cast({value} as integer) = +{value} then cast({value} as integer) else {value} end)"
        return f"(+{value})"
