"""Jobs on PostgreSQL."""

import hashlib
import re
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from datetime import date, timedelta
from typing import Any

from etl.engines.base import QueryResult, Release, TableColumn, TableName, scratch_name
from etl.engines.on_postgresql import Postgresql
from etl.engines.transactional import fetched
from etl.queries import use_exact_loaders
from etl.sql import code_words, limited, scan_sql
from utils.errors import UserError

from sqlsteps.engines.base import TableWrite
from sqlsteps.engines.postgres_sequences import PostgresSequences
from sqlsteps.engines.transactional import TransactionalEngine

# The SQL functions that a job may use without defining them. `{crypto}` is the schema of pgcrypto.
POSTGRES_FUNCTIONS = {
    "trim_all": r"(value text) returns text as $$ select btrim($1, E' \007\b\033\f\n\r\t\013') $$ immutable",
    "split": "(value text, sep text) returns text[] as $$ select string_to_array($1, $2) $$ immutable",
    "from_unixtime": "(value float) returns timestamp as $$ select to_timestamp($1)::timestamp $$ stable",
    "date_format": "(value timestamp, format text) returns text as $$ select to_char($1, $2) $$ stable",
    "get_json_object": "(value text, path text) returns text"
    " as $$ select ($1::json #> (string_to_array($2, '.'))[2:])::text $$ immutable",
    "sha1": "(value text) returns text"
    " as $$ select encode({crypto}.digest(convert_to($1, 'UTF8'), 'sha1'), 'hex') $$ immutable",
}
# The types of whole numbers.
POSTGRES_INTEGERS = ("smallint", "integer", "bigint")
# The values that have none above them to end a range. Tables use them for "unknown" and "for ever".
POSTGRES_LAST_VALUES = {"smallint": "32767", "integer": str(2**31 - 1), "bigint": str(2**63 - 1), "date": "9999-12-31"}
# The types of text of any length.
POSTGRES_TEXTS = ("text", "character varying")


def next_partition_bound(value: str, column_type: str) -> str | None:
    """Give the least value above this one, for the types that have one.

    >>> next_partition_bound("2024-02-29", "date"), next_partition_bound("9", "integer")
    ('2024-03-01', '10')
    """
    if column_type in POSTGRES_INTEGERS:
        return str(int(value) + 1)
    if column_type == "date":
        with suppress(ValueError, OverflowError):
            return str(date.fromisoformat(value) + timedelta(days=1))
    return f"{value}\x01" if column_type in POSTGRES_TEXTS else None


def partition_table_name(table: str, value: str, unique: bool) -> str:
    """Name a partition `T__value`, with a digest if that is not enough to tell it from the others.

    >>> partition_table_name("sales", "2024-01-02", unique=False)
    'sales__2024_01_02'
    """
    name = f"{table}__{re.sub(r'[^a-z0-9]', '_', value.lower())}"
    if not unique and len(name.encode()) <= 63:
        return name
    digest = hashlib.sha256(f"{table}\0{value}".encode()).hexdigest()[:12]
    return f"{name.encode()[:50].decode(errors='ignore')}_{digest}"


class PostgresFunctions(TransactionalEngine, Postgresql):
    """Keeps a run's UDFs, and the SQL functions that are supplied to it, in a schema that is dropped afterwards."""

    def __init__(self, connection: Any, release: Release = None) -> None:
        super().__init__(connection, release)
        self.function_schema = scratch_name("functions")
        self.named_functions: set[str] = set()
        self.has_functions = False

    def prepared(self, sql: str) -> str:
        wanted = [name for name in POSTGRES_FUNCTIONS if name not in self.named_functions and name in sql.lower()]
        code = "".join(piece.text for piece in scan_sql(sql) if piece.kind in ("code", "dollar")) if wanted else ""
        for name in wanted:
            if re.search(rf"(?<![\w.]){name}\s*\(", code, re.IGNORECASE):
                self.named_functions.add(name)
                self._supply_function(name)
        if self.has_functions and "search_path" in code_words(sql):
            self.named_functions.clear()  # so that the next use puts their schema on the path again
        return sql

    def _supply_function(self, name: str) -> None:
        if self.has_functions:
            self._open_function_schema()
        if self.send(f"select 1 from pg_proc where proname = '{name}' and pg_function_is_visible(oid)").rows:
            return
        self._open_function_schema()
        definition = POSTGRES_FUNCTIONS[name]
        if "{crypto}" in definition:
            self.send(f"create extension if not exists pgcrypto with schema {self.function_schema}")
            [(schema,)] = self.send(
                "select extnamespace::regnamespace::text from pg_extension where extname = 'pgcrypto'"
            ).rows
            definition = definition.replace("{crypto}", schema)
        self.send(f"create function {self.function_schema}.{name}{definition} language sql strict")

    def _search_path(self) -> list[str]:
        path = self.send("show search_path").rows[0][0]
        return [name for name in path.split(", ") if name not in ("", '""', self.function_schema)]

    def _set_search_path(self, path: list[str]) -> None:
        self.send(f"select set_config('search_path', {self.dialect.literal(', '.join(path))}, false)")

    def _open_function_schema(self) -> None:
        """Make a schema for this run's functions. It is last on the path, so that no table is made in it."""
        self.send(f"create schema if not exists {self.function_schema}")
        self.has_functions = True
        self._set_search_path([*self._search_path(), self.function_schema])

    def create_function(self, statement: str) -> None:
        self._open_function_schema()
        statement, path = self.prepared(statement), self._search_path()
        with self.transaction():
            self._set_search_path([self.function_schema, *path])
            self.run(statement)
            self._set_search_path([*path, self.function_schema])
        where = f"pronamespace = '{self.function_schema}'::regnamespace and not pg_function_is_visible(oid)"
        for (name,) in self.send(f"select proname from pg_proc where {where}").rows:
            raise UserError(f"the database has a function {name} that would hide the UDF", "Rename or drop one.")

    def _drop_functions(self) -> None:
        self.has_functions, schema = False, self.function_schema
        self.named_functions.clear()
        self._set_search_path(self._search_path())
        # CASCADE would also drop a lasting view or index that the job has built on a function.
        if self.send(
            "select 1 from pg_depend d join pg_proc p on d.refclassid = 'pg_proc'::regclass and p.oid = d.refobjid,"
            f" pg_identify_object(d.classid, d.objid, 0) o where p.pronamespace = to_regnamespace('{schema}')"
            f" and d.deptype = 'n' and o.schema is distinct from '{schema}' and o.identity not like '%pg_temp%'"
            f" union all select 1 from pg_class where relnamespace = to_regnamespace('{schema}') and relkind <> 'c'"
        ).rows:
            print(f"warning: schema {schema} is kept, as the job has built on its functions", file=sys.stderr)
        else:
            self.send(f"drop schema if exists {schema} cascade")


class PostgresPartitions(TransactionalEngine, Postgresql):
    """Writes to PostgreSQL's own range and list partitions, making those that are missing."""

    def comments(self, table: TableName) -> dict[str, str]:
        found = self.send(
            "select attname, description from pg_description join pg_attribute on attrelid = objoid"
            f" where attnum = objsubid and classoid = 'pg_class'::regclass and objoid = {self.oid(table)}"
        )
        return dict(found.rows)

    def set_comment(self, table: TableName, column: str, comment: str) -> None:
        with self._tolerating("42501"):  # only the owner may comment, and others may still write
            super().set_comment(table, column, comment)

    @contextmanager
    def _tolerating(self, *states: str) -> Iterator[None]:
        try:
            with self.transaction():
                yield
        except UserError as error:
            if getattr(error.__cause__, "sqlstate", "") not in states:
                raise

    def table_clauses(self, partition: TableColumn | None) -> str:
        if partition is None:
            return ""
        ranged = partition.type in (*POSTGRES_INTEGERS, *POSTGRES_TEXTS, "date")
        return f"partition by {'range' if ranged else 'list'} ({self.dialect.quote(partition.name)})"

    def _partitioning(self, table: TableName) -> tuple[str, str]:
        """Give RANGE, LIST, HASH or nothing, and the key."""
        [(definition,)] = self.send(f"select pg_get_partkeydef({self.oid(table)})").rows
        strategy, _, key = (definition or "").partition(" ")
        return strategy, key[1:-1]

    def partition_keys(self, table: TableName) -> list[str]:
        strategy, key = self._partitioning(table)
        if strategy in ("", "HASH"):
            return super().partition_keys(table)
        found = re.fullmatch(r'(?:"((?:[^"]|"")+)"|(\w+))(?: COLLATE \S+)?', key)
        return [found[2] or found[1].replace('""', '"')] if found else [key]

    def partition_values(self, table: TableName, column: TableColumn) -> list[Any]:
        if self._partitioning(table)[0] in ("", "HASH"):
            return super().partition_values(table, column)
        known, values = [], []
        for child, value in self._children(table, column).items():
            if value is None:
                values += self.first_column(f"select distinct {self.dialect.quote(column.name)} from {child}")
            else:
                known.append(value)
        return values + self.typed_values(known, column)

    def _children(self, table: TableName, column: TableColumn) -> dict[str, str | None]:
        """Give a table's partitions, each with its value if it can hold only one."""
        bounds = "select oid::regclass::text, pg_get_expr(relpartbound, oid) from pg_class join pg_inherits"
        one = r"\(('(?:[^']|'')*'|-?\d+)\)"
        children: dict[str, str | None] = {}
        for child, bound in self.send(f"{bounds} on inhrelid = oid where inhparent = {self.oid(table)}").rows:
            found = re.fullmatch(rf"FOR VALUES (?:IN {one}|FROM {one} TO {one})", bound)
            texts = [re.sub(r"^'|'\Z", "", text).replace("''", "'") for text in found.groups() if text] if found else []
            single = len(texts) == 1 or (texts and texts[1] == next_partition_bound(texts[0], column.type))
            children[child] = texts[0] if single else None
        return children

    def write(self, write: TableWrite) -> None:
        if not write.append:  # two overwrites at once would each miss the other's rows; readers are not held up
            self.send(f"lock table {self.table_sql(write.table)} in share row exclusive mode")
        super().write(write)

    def insertion(self, write: TableWrite, option: str = "overriding system value") -> str:
        return super().insertion(write, option)

    def _written_values(self, write: TableWrite, column: TableColumn) -> list[str | None]:
        source = f" from {write.source}" if write.static is None else ""
        return self.first_column(f"select distinct cast({write.values[column]} as text){source}")

    def replaced_rows(self, write: TableWrite, partition: TableColumn) -> str:
        # As constants, so that the other partitions are not read.
        column, values = self.dialect.quote(partition.name), self._written_values(write, partition)
        listed = ", ".join(self.dialect.literal(value) for value in values if value is not None)
        return f"{column} in ({listed or 'null'})" + (f" or {column} is null" if None in values else "")

    def note_partition(self, write: TableWrite) -> None:
        if write.partition is None:
            return
        strategy, _ = self._partitioning(write.table)
        if strategy in ("", "HASH"):
            super().note_partition(write)
        elif write.keys == [write.partition.name]:
            known = set(self._children(write.table, write.partition).values()) - {None}
            for value in set(self._written_values(write, write.partition)) - known:
                if bounds := self._bounds(strategy, value, write.partition):
                    self._add_partition(write.table, "null" if value is None else value, bounds)

    def _bounds(self, strategy: str, value: str | None, column: TableColumn) -> str | None:
        """Write the clause for a partition that holds just one value, or None if a range of this type cannot."""
        if value is None:
            return "for values in (null)" if strategy == "LIST" else "default"
        if strategy == "LIST":
            return f"for values in ({self.dialect.literal(value)})"
        if value == POSTGRES_LAST_VALUES.get(column.type):
            return f"for values from ({self.dialect.literal(value)}) to (maxvalue)"
        above = next_partition_bound(value, column.type)
        return above and f"for values from ({self.dialect.literal(value)}) to ({self.dialect.literal(above)})"

    def _add_partition(self, table: TableName, value: str, bounds: str) -> None:
        child = table._replace(name=partition_table_name(table.name, value, unique=False))
        if self.send(f"select {self.oid(child)}").rows[0][0]:
            child = table._replace(name=partition_table_name(table.name, value, unique=True))
        # A partition may take this value already: one that overlaps, the default one, or the same one.
        with self._tolerating("42P17", "23514", "42P07"):
            self.send(f"create table {self.table_sql(child)} partition of {self.table_sql(table)} {bounds}")


class PostgresEngine(PostgresFunctions, PostgresPartitions, PostgresSequences):
    """Jobs on PostgreSQL, whose temp views hold on to their sources by themselves."""

    def __init__(self, connection: Any, release: Release = None) -> None:
        super().__init__(connection, release)
        self.all_views: list[str] = []  # with those whose names have been used again

    def send(self, sql: str, limit: int | None = None) -> QueryResult:
        with self._keeping_dry_run():
            return super().send(limited(sql, limit), limit)

    def send_exact(self, sql: str, limit: int | None) -> QueryResult:
        with self._keeping_dry_run(), self.errors():
            use_exact_loaders((cursor := self.cursor()).adapters)
            return fetched(cursor.execute(limited(sql, limit)), limit)

    def _keeping_dry_run(self) -> AbstractContextManager[None]:
        """An error would abort the dry run's transaction, but for a savepoint."""
        return self.inner_transaction() if self.discards_writes else nullcontext()

    def view_name(self, name: str) -> str:
        return self.bare_name(name)

    def make_view(self, name: str, sql: str, kind: str) -> None:
        quoted = self.dialect.quote(name)
        if name not in self.views:
            self.send(f"create temporary view {quoted} as {sql}")
            self.all_views.append(quoted)
            return
        new, old = scratch_name("view"), scratch_name("view")  # a view holds on to its sources when they are renamed
        with self.transaction():
            self.send(f"create temporary view {new} as {sql}")
            self.send(f"alter view if exists pg_temp.{quoted} rename to {old}")
            self.send(f"alter view pg_temp.{new} rename to {quoted}")
        self.all_views.append(old)

    def drop_scratch(self) -> None:
        if self.all_views:
            self.send(f"drop view if exists {', '.join(f'pg_temp.{name}' for name in self.all_views)} cascade")
            self.all_views.clear()
        if self.has_functions:
            self._drop_functions()

    def staged_columns(self, name: str, sql: str) -> list[TableColumn]:
        return self.table_columns(TableName("", "pg_temp", name))
