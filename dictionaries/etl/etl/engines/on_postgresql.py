"""PostgreSQL, through psycopg."""

import re
from typing import Any, Self

from utils.packages import needs_package

from etl.engines.base import TableColumn, TableName
from etl.engines.transactional import Database, autocommitting, connection_errors

# The columns of the table {oid}, as TableColumn has them. A domain stands for the type that it is made from.
POSTGRESQL_COLUMNS = """
with recursive typed(place, name, type, size) as (
    select attnum, attname, atttypid, atttypmod from pg_attribute
    where attrelid = {oid} and attnum > 0 and not attisdropped and attgenerated = ''
    union all
    select place, name, typbasetype, typtypmod from typed join pg_type on oid = type where typtype = 'd'
)
select name, format_type(type, size), case when typcategory = 'S' then 'text' when typcategory = 'V' then 'varbit'
    when typname in ('_varchar', '_bpchar') then 'text[]' else '' end
from typed join pg_type on oid = type where typtype <> 'd' order by place
"""
# Its own spellings of the common types. An instant is a time in a zone.
POSTGRESQL_TYPES = {
    "string": "text",
    "double": "double precision",
    "tinyint": "smallint",
    "datetime": "timestamp",
    "instant": "timestamptz",
}


class Postgresql(Database):
    """A PostgreSQL database. Its usual PGPASSWORD and ~/.pgpass keep the password out of the URL."""

    engine = "postgresql"
    mark = "%s"
    type_spellings = POSTGRESQL_TYPES
    any_item = "exists (select 1 from unnest({array}) as {item} where {condition})"

    @classmethod
    def open(cls, url: str) -> Self:
        with needs_package("psycopg[binary]"):
            import psycopg
        with connection_errors(url):
            address = f"postgresql://{url.partition('://')[2]}"
            connection = psycopg.connect(address, autocommit=True, client_encoding="utf8", prepare_threshold=None)
        return cls(connection)

    @classmethod
    def adopt(cls, connection: Any) -> Self | None:
        if not hasattr(connection, "pgconn"):
            return None
        is_busy = connection.info.transaction_status.name != "IDLE"
        return cls(connection, autocommitting(connection, "autocommit", True, is_busy))

    def cursor(self) -> Any:
        return self.connection.cursor(row_factory=lambda _: tuple)

    def in_transaction(self) -> bool:
        return self.connection.info.transaction_status.name in ("INTRANS", "INERROR")

    def bare_name(self, name: str) -> str:
        return re.sub("[A-Z]+", lambda found: found[0].lower(), name)

    def oid(self, table: TableName) -> str:
        """Write the SQL for a table's number in the catalog, which is NULL if it is missing."""
        return f"to_regclass({self.dialect.literal(self.table_sql(table))})"

    def table_named(self, table: str) -> TableName:
        """SALES means sales, unless there is a table "SALES"."""
        exact = super().table_named(table)
        if table == table.lower() or self.first_column(f"select {self.oid(exact)}")[0]:
            return exact
        return TableName(*(part.lower() if re.fullmatch(r"(?a)\w+", part) else part for part in exact))

    def table_columns(self, table: TableName) -> list[TableColumn]:
        return [TableColumn(*row) for row in self.send(POSTGRESQL_COLUMNS.format(oid=self.oid(table))).rows]

    def create_schema(self, table: TableName) -> None:
        # IF NOT EXISTS would still need the right to create schemas.
        if not self.query("select 1 from pg_namespace where nspname = %s", [table.schema]):
            super().create_schema(table._replace(catalog=""))

    def cascades(self, table: TableName) -> list[str]:
        where = f"confrelid = {self.oid(table)} and conrelid <> confrelid and confdeltype in ('c', 'n', 'd')"
        return self.first_column(f"select distinct conrelid::regclass::text from pg_constraint where {where}")
