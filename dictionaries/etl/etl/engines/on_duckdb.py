"""DuckDB."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, Self

from utils.packages import needs_package

from etl.engines.base import DatabaseError, TableColumn, TableName
from etl.engines.transactional import Database, connection_errors, database_file

# Its own spellings of the common types. An instant is a time in a zone.
DUCKDB_TYPES = {
    "string": "VARCHAR",
    "float": "double",
    "decimal": "decimal(38, 9)",
    "numeric": "decimal(38, 9)",
    "instant": "timestamptz",
}


class DuckDb(Database):
    """A DuckDB file, which is made if need be."""

    engine = "duckdb"
    interrupted = "Query interrupted"
    type_spellings = DUCKDB_TYPES
    any_item = "len(list_filter({array}, lambda {item}: {condition})) > 0"

    @classmethod
    def open(cls, url: str) -> Self:
        with needs_package("duckdb"):
            import duckdb
        with connection_errors(url):
            connection = duckdb.connect(database_file(url) or ":memory:")
        return cls(connection)

    @classmethod
    def adopt(cls, connection: Any) -> Self | None:
        return cls(connection, lambda: None) if hasattr(connection, "fetchnumpy") else None

    @property
    def driver_error(self) -> type[Exception]:
        import duckdb

        return duckdb.Error

    def cursor(self) -> Any:
        return self.connection  # one of its cursors would be another session

    def in_transaction(self) -> bool:
        try:
            first, second = (self.query("select txid_current()") for _ in range(2))
        except DatabaseError:  # an error has aborted it
            return True
        return first == second

    @contextmanager
    def inner_transaction(self) -> Iterator[None]:
        """DuckDB has no savepoints, so a failure aborts the outer transaction. Half a block is never committed."""
        try:
            yield
        except BaseException:
            with suppress(DatabaseError):
                self.send("select error('a part of the transaction failed')")
            raise

    def in_full(self, table: TableName) -> TableName:
        """The first of two parts may be a schema or an attached database."""
        if table.catalog:
            return table
        first = f"lower({self.dialect.literal(table.schema)})"
        [(catalog, schema, is_catalog)] = self.query(
            f"select current_database(), current_schema(), bool_and(lower(database_name) = {first})"
            f" from duckdb_schemas() where lower(database_name) = {first}"
            f" or (database_name = current_database() and lower(schema_name) = {first})"
        )
        if is_catalog:
            return TableName(table.schema, "main", table.name)
        return TableName(catalog, table.schema or schema, table.name)

    def catalog_rows(self, facts: str, source: str, table: TableName, rest: str = "") -> list[tuple[Any, ...]]:
        """Look a table up in the catalog. Asking a missing table itself would abort the transaction."""
        names = ", ".join(f"lower({self.dialect.literal(part)})" for part in self.in_full(table))
        where = f"(lower(database_name), lower(schema_name), lower(table_name)) = ({names})"
        return self.query(f"select {facts} from {source}() where {where} {rest}")

    def table_columns(self, table: TableName) -> list[TableColumn]:
        rest = "and not is_generated order by column_index"
        return [TableColumn(*row) for row in self.catalog_rows("column_name, data_type", "duckdb_columns", table, rest)]
