"""Jobs on DuckDB."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from etl.database import Database, connect_duckdb
from etl.queries import duckdb_cursor, parsed_row
from etl.sql import code_words, only_reads, quote_name
from utils.errors import UserError

from sqlsteps.engines.base import Engine, QueryResult, TableColumn, TableName, find_column, new_file_of
from sqlsteps.engines.duckdb_names import DuckDbViews
from sqlsteps.engines.transactional import TransactionalEngine, fetched, without_new_file

# The SQL functions that jobs written for PostgreSQL or Spark expect, and that DuckDB lacks.
DUCKDB_MACROS = {
    "trim_all": r"(value) as regexp_replace(value, '^[\s\v\pZ]+|[\s\v\pZ]+$', '', 'g')",
    "remove_all_whitespaces": r"(value) as regexp_replace(value, '[\s\v\pZ]+', '', 'g')",
    "from_unixtime": "(value) as cast(to_timestamp(value) as timestamp)",
    # Only the patterns that mean the same in PostgreSQL and Spark, or that only PostgreSQL has.
    "date_format": r"""(value, format) as case
        when not regexp_full_match(format, '(YYYY|yyyy|MM|DD|dd|HH24|hh24|MI|mi|SS|ss|[^\pL%"''])*')
        then error('date_format on DuckDB knows only YYYY, MM, DD, HH24, MI and SS, not ' || format)
        else strftime(cast(value as timestamp), replace(replace(replace(replace(replace(replace(
            upper(format), 'YYYY', '%Y'), 'MM', '%m'), 'DD', '%d'), 'HH24', '%H'), 'MI', '%M'), 'SS', '%S')) end""",
    "get_json_object": "(value, path) as json_extract_string(value, path)",
}
# The comment of a table whose decimals have the sizes that a query happened to give them.
DUCKDB_WIDENS = "jod: its decimal columns widen to fit each output"
# Its own spellings of the common types. An instant is a time in a zone.
DUCKDB_TYPES = {
    "float": "double",
    "decimal": "decimal(38, 9)",
    "numeric": "decimal(38, 9)",
    "instant": "timestamptz",
}


def wider_decimal(kept: str, offered: str) -> str:
    """Give the decimal type that holds the values of two, as far as one can. Any other type is kept.

    >>> wider_decimal("DECIMAL(3,1)", "DECIMAL(3,2)"), wider_decimal("INTEGER", "DECIMAL(3,2)")
    ('DECIMAL(4,2)', 'INTEGER')
    """
    sizes = [re.fullmatch(r"DECIMAL\((\d+), ?(\d+)\)", name) for name in (kept, offered)]
    if not all(sizes):
        return kept
    places = max(int(size[2]) for size in sizes if size)
    whole = max(int(size[1]) - int(size[2]) for size in sizes if size)
    return f"DECIMAL({min(whole + places, 38)},{places})"


class DuckDbEngine(TransactionalEngine, DuckDbViews):
    """DuckDB, which has no partitions and no savepoints."""

    name = "duckdb"
    text_type = "VARCHAR"
    type_spellings = DUCKDB_TYPES
    any_item = "len(list_filter({array}, lambda {item}: {condition})) > 0"

    def __init__(self, database: Database, release: Callable[[], object]) -> None:
        self.rehearsed: list[str] = []
        self.macros: dict[str, bool] = {}  # those that the job has named, and whether they were made for it
        super().__init__(database, release)

    @classmethod
    def open(cls, url: str, config: Mapping[str, str], dry_run: bool) -> Engine:
        missing = new_file_of(url) if dry_run else ""
        database = connect_duckdb("duckdb://" if missing else url)
        name = os.path.basename(missing).partition(".")[0]  # the name that the file would give the database
        if name not in ("", "memory", ":memory:", "main", "system", "temp"):
            database.execute(f"attach ':memory:' as {quote_name(name)}; use {quote_name(name)}")
        return cls(database, database.close)

    @classmethod
    def adopt(cls, connection: Any) -> Engine | None:
        if not hasattr(connection, "fetchnumpy"):
            return None
        import duckdb

        return cls(Database("duckdb", connection, duckdb.Error), lambda: None)

    def fetch(self, sql: str, limit: int | None, exact: bool) -> QueryResult:
        if not (exact and only_reads(sql)):
            return fetched(self.database.connection.execute(sql), limit)  # a cursor would have other temp views
        try:
            self.database.connection.sql(sql)
        except self.database.driver_error:
            return self.fetch(sql, limit, exact=False)  # which fails with the line and column of the mistake
        cursor, parsers = duckdb_cursor(self.database, sql)
        names, rows = fetched(cursor, limit)
        return QueryResult(names, [parsed_row(row, parsers) for row in rows])

    def send(self, sql: str, limit: int | None = None, exact: bool = False) -> QueryResult:
        try:
            result = super().send(sql, limit, exact)
        except UserError:
            # The error may have spoilt the dry run's transaction, so make that again.
            for statement in ["rollback", "begin", *self.rehearsed] if self.rehearsing else []:
                super().send(statement)
            raise
        if self.rehearsing and not only_reads(sql):
            self.rehearsed.append(sql)
        return result

    def in_transaction(self) -> bool:
        try:
            first, second = (self.database.query("select txid_current()") for _ in range(2))
        except UserError:  # it has been spoilt
            return True
        return first == second

    def begin_rehearsal(self) -> None:
        if self.borrowed_transaction:
            raise UserError("a dry run on DuckDB needs a transaction of its own", "Commit or roll back first.")
        self.rehearsed.clear()
        super().begin_rehearsal()

    @contextmanager
    def inner_transaction(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            if not self.rehearsing:  # half a write must not be committed, so spoil the transaction around it
                with suppress(UserError):
                    self.send("select error('an output step failed')")
            raise

    def prepared(self, sql: str) -> str:
        for name in DUCKDB_MACROS:
            if name not in self.macros and name in sql.lower() and name in code_words(sql):
                known = self.send(f"select 1 from duckdb_functions() where function_name = '{name}'").rows
                if not known:
                    self.send(f"create temporary macro {name}{DUCKDB_MACROS[name]}")
                self.macros[name] = not known
        return self.unshadowed(without_new_file(sql) if self.rehearsing else sql)

    def create_function(self, statement: str) -> None:
        lasting = r"^(\s*create\s+(?:or\s+replace\s+)?)(?=(?:macro|function)\s+\w+\s*\()"
        self.run(re.sub(lasting, r"\1temporary ", statement, flags=re.IGNORECASE))

    def drop_scratch(self) -> None:
        super().drop_scratch()
        while self.macros:
            name, made = self.macros.popitem()
            if made:
                self.send(f"drop macro if exists temp.main.{name}")

    def table(self, written: str) -> TableName:
        # In full, since a temp view would hide `main.t`, and a file may have the name of a schema.
        table = super().table(written)
        if table.catalog:
            return table
        here, schema = self.send("select current_database(), current_schema()").rows[0]
        name = self.dialect.literal(table.database.lower())
        query = f"select lower(database_name) = {name} from duckdb_schemas() where lower(database_name) = {name}"
        query += f" or (database_name = current_database() and lower(schema_name) = {name})"
        if set(self.send(query).rows) == {(True,)}:  # it names an attached database, and no schema
            return TableName(table.database, "main", table.name)
        return TableName(here, table.database or schema, table.name)

    def create_table(self, table: TableName, columns: Sequence[TableColumn], partition: TableColumn | None) -> None:
        super().create_table(table, columns, partition)
        if any(column.type.startswith("DECIMAL") for column in columns):
            self.send(f"comment on table {self.table_sql(table)} is '{DUCKDB_WIDENS}'")

    def widened(self, table: TableName, columns: list[TableColumn], offered: list[TableColumn]) -> list[TableColumn]:
        """To DuckDB 0.5 is a DECIMAL(2,1), so a table that was made from it would round 0.25."""
        pairs = ((column, find_column(column.name, offered)) for column in columns)
        types = {column: wider_decimal(column.type, given.type) for column, given in pairs if given}
        wider = {column: kind for column, kind in types.items() if kind != column.type}
        marked = f"select 1 from duckdb_tables() where {self._naming(table)} and comment = '{DUCKDB_WIDENS}'"
        if not wider or not self.send(marked).rows:
            return columns
        for column, kind in wider.items():
            self.send(f"alter table {self.table_sql(table)} alter {self.dialect.quote(column.name)} type {kind}")
        return self.columns(table)

    def _naming(self, table: TableName) -> str:
        names = ", ".join(f"lower({self.dialect.literal(part)})" for part in table)
        return f"(lower(database_name), lower(schema_name), lower(table_name)) = ({names})"

    def _column_facts(self, table: TableName, facts: str) -> list[tuple[Any, ...]]:
        where = f"{self._naming(table)} and not is_generated"
        return self.send(f"select column_name, {facts} from duckdb_columns() where {where} order by column_index").rows

    def columns(self, table: TableName) -> list[TableColumn]:
        return [TableColumn(*row) for row in self._column_facts(table, "data_type")]

    def comments(self, table: TableName) -> dict[str, str]:
        return {name: comment for name, comment in self._column_facts(table, "comment") if comment}

    def staged_columns(self, name: str, sql: str) -> list[TableColumn]:
        # The table itself has renamed any columns of one name, which would hide the clash.
        pairs = zip(self.send(f"describe {sql}").rows, self.send(f"describe {name}").rows, strict=True)
        return [TableColumn(asked[0], self.text_type if kept[1] == '"NULL"' else kept[1]) for asked, kept in pairs]
