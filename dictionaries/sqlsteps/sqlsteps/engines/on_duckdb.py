"""Jobs on DuckDB."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Self

from etl.engines.base import QueryResult, Release, TableColumn, TableName
from etl.engines.on_duckdb import DuckDb
from etl.engines.transactional import fetched
from etl.queries import duckdb_cursor, parsed_row
from etl.sql import code_words, only_reads, quote_name
from utils.errors import UserError

from sqlsteps.engines.base import find_column, new_file_of
from sqlsteps.engines.duckdb_names import DuckDbViews
from sqlsteps.engines.transactional import TransactionalEngine, without_new_file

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


class DuckDbEngine(TransactionalEngine, DuckDbViews, DuckDb):
    """DuckDB, which has no partitions and no savepoints."""

    def __init__(self, connection: Any, release: Release = None) -> None:
        super().__init__(connection, release)
        self.dry_run_writes: list[str] = []
        self.sequences: dict[str, int] = {}  # the next value of each, when the dry run began
        self.macros: dict[str, bool] = {}  # those that the job has named, and whether they were made for it

    @classmethod
    def open_for_job(cls, url: str, config: Mapping[str, str], dry_run: bool) -> Self:
        engine = super().open_for_job(url, config, dry_run)
        name = os.path.basename(new_file_of(url)).partition(".")[0]  # the name that the file would give the database
        if dry_run and name not in ("", "memory", ":memory:", "main", "system", "temp"):
            engine.execute(f"attach ':memory:' as {quote_name(name)}; use {quote_name(name)}")
        return engine

    def send_exact(self, sql: str, limit: int | None) -> QueryResult:
        if not only_reads(sql):
            return self.send(sql, limit)
        with self._keeping_dry_run(), self.errors():
            cursor, parsers = duckdb_cursor(self, sql)
            names, rows = fetched(cursor, limit)
        return QueryResult(names, [parsed_row(row, parsers) for row in rows])

    def send(self, sql: str, limit: int | None = None) -> QueryResult:
        with self._keeping_dry_run():
            result = super().send(sql, limit)
        if self.discards_writes and not only_reads(sql):
            self.dry_run_writes.append(sql)
        return result

    @contextmanager
    def _keeping_dry_run(self) -> Iterator[None]:
        """An error may abort the dry run's transaction, so begin another and repeat its writes."""
        try:
            yield
        except UserError:
            for statement in ["rollback", "begin", *self.dry_run_writes] if self.discards_writes else []:
                self.execute(statement)
            raise

    def begin_dry_run(self) -> None:
        if self.borrowed_transaction:
            raise UserError("a dry run on DuckDB needs a transaction of its own", "Commit or roll back first.")
        self.dry_run_writes.clear()
        self.sequences = self._next_values()
        super().begin_dry_run()

    def end_dry_run(self) -> None:
        """A rollback leaves sequences advanced, so set them back, unless another connection may have drawn on them."""
        super().end_dry_run()
        before, self.sequences = self.sequences, {}
        if before and self.first_column("from duckdb_connection_count()") == [1]:
            for name, value in self._next_values().items():
                if before.get(name, value) != value:
                    self.send(f"select setval({self.dialect.literal(name)}, {before[name]}, false)")

    def _next_values(self) -> dict[str, int]:
        value = r"regexp_extract(sql, 'START (-?\d+) \D*$', 1)::bigint"
        found = self.send(f"select {value}, database_name, schema_name, sequence_name from duckdb_sequences()")
        return {".".join(map(quote_name, name)): value for value, *name in found.rows}

    def prepared(self, sql: str) -> str:
        for name in DUCKDB_MACROS:
            if name not in self.macros and name in sql.lower() and name in code_words(sql):
                known = self.send(f"select 1 from duckdb_functions() where function_name = '{name}'").rows
                if not known:
                    self.send(f"create temporary macro {name}{DUCKDB_MACROS[name]}")
                self.macros[name] = not known
        return self.unshadowed(without_new_file(sql) if self.discards_writes else sql)

    def create_function(self, statement: str) -> None:
        lasting = r"^(\s*create\s+(?:or\s+replace\s+)?)(?=(?:macro|function)\s+\w+\s*\()"
        self.run(re.sub(lasting, r"\1temporary ", statement, flags=re.IGNORECASE))

    def drop_scratch(self) -> None:
        super().drop_scratch()
        while self.macros:
            name, made = self.macros.popitem()
            if made:
                self.send(f"drop macro if exists temp.main.{name}")

    def create_table(self, table: TableName, columns: Sequence[TableColumn], partition: TableColumn | None) -> None:
        super().create_table(table, columns, partition)
        if any(column.type.startswith("DECIMAL") for column in columns):
            self.send(f"comment on table {self.table_sql(table)} is '{DUCKDB_WIDENS}'")

    def widened(self, table: TableName, columns: list[TableColumn], offered: list[TableColumn]) -> list[TableColumn]:
        """To DuckDB 0.5 is a DECIMAL(2,1), so a table that was made from it would round 0.25."""
        pairs = ((column, find_column(column.name, offered)) for column in columns)
        types = {column: wider_decimal(column.type, given.type) for column, given in pairs if given}
        wider = {column: kind for column, kind in types.items() if kind != column.type}
        if not wider or self.catalog_rows("comment", "duckdb_tables", table) != [(DUCKDB_WIDENS,)]:
            return columns
        for column, kind in wider.items():
            self.send(f"alter table {self.table_sql(table)} alter {self.dialect.quote(column.name)} type {kind}")
        return self.table_columns(table)

    def comments(self, table: TableName) -> dict[str, str]:
        return dict(self.catalog_rows("column_name, comment", "duckdb_columns", table, "and comment is not null"))

    def staged_columns(self, name: str, sql: str) -> list[TableColumn]:
        # The table itself has renamed any columns of one name, which would hide the clash.
        pairs = zip(self.send(f"describe {sql}").rows, self.send(f"describe {name}").rows, strict=True)
        return [TableColumn(asked[0], "VARCHAR" if kept[1] == '"NULL"' else kept[1]) for asked, kept in pairs]
