"""Jobs on BigQuery, whose temp views are in a dataset that jobs name as `${temp_db}`."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from etl.database import DatabaseError
from utils.errors import UserError

from sqlsteps.drivers import missing_package
from sqlsteps.engines.base import QueryResult, StagedRows, TableColumn, TableName, TableWrite, scratch_name
from sqlsteps.engines.notes import NotedPartitions
from sqlsteps.engines.views import NamedViews, ViewText
from sqlsteps.scanner import Dialect


@contextmanager
def bigquery_errors() -> Iterator[None]:
    """Turn the errors of Google's libraries into DatabaseError."""
    try:
        yield
    except Exception as error:
        if not type(error).__module__.startswith(("google", "requests")):
            raise
        reasons = [each.get("message") for each in getattr(error, "errors", None) or [] if isinstance(each, dict)]
        raise DatabaseError("\n".join(filter(None, reasons)) or str(error)) from error


def open_bigquery(url: str) -> "BigQueryEngine":
    """Connect to `bigquery://PROJECT?location=EU`, or with `endpoint=URL` to an emulator, without credentials."""
    try:
        from google.auth import credentials
        from google.cloud import bigquery
    except ImportError as error:
        raise missing_package(error, "google-cloud-bigquery") from error
    client_class: Any = bigquery.Client
    anonymous: Any = credentials.AnonymousCredentials
    parts = urlsplit(url)
    given = dict(parse_qsl(parts.query))
    options: dict[str, Any] = {"location": given.get("location"), **({"project": parts.netloc} if parts.netloc else {})}
    with bigquery_errors():
        if "endpoint" in given:
            client = client_class(
                credentials=anonymous(), client_options={"api_endpoint": given["endpoint"]}, **options
            )
        elif file := os.environ.get("BIGQUERY_CREDENTIAL_FILE"):
            if not os.path.isfile(file):
                raise UserError("BIGQUERY_CREDENTIAL_FILE does not name a file")
            client = client_class.from_service_account_json(file, **options)
        else:
            client = client_class(**options)
    return BigQueryEngine(client)


class BigQueryEngine(NotedPartitions, NamedViews):
    """BigQuery, through Google's client."""

    name = "bigquery"
    dialect = Dialect("`", backslashes=True, nested_comments=False, extras=frozenset({"raw", "triple", "hash"}))
    text_type = "STRING"

    def __init__(self, client: Any) -> None:
        super().__init__(client.close)
        self.client = client
        self.temp_db = self.variables["temp_db"] = scratch_name("temp")
        self.has_temp_db = False

    def send(self, sql: str, limit: int | None = None) -> QueryResult:
        with bigquery_errors():
            if self.temp_db in sql and not self.has_temp_db:
                self.client.create_dataset(self.temp_db)
                self.has_temp_db = True
            found = self.client.query(sql, job_retry=None).result(max_results=limit)
            return QueryResult([field.name for field in found.schema or []], [tuple(row) for row in found])

    def view_name(self, name: str) -> str:
        return name

    def view_sql(self, name: str) -> str:
        return self.table_sql(TableName("", self.temp_db, name))

    def create_view(self, name: str, sql: str) -> None:
        self.send(f"create view {self.view_sql(name)} as {sql}")

    def drop_view(self, name: str) -> None:
        self.send(f"drop view if exists {self.view_sql(name)}")

    def lasting_table(self, name: str) -> str | None:
        return None

    def pinned_sql(self, view: ViewText) -> str:
        sql = view.sql
        for name, meaning in view.pins.items():
            sql = re.sub(rf"`?{self.temp_db}`?\.`?{re.escape(name)}\b`?", meaning, sql)
        return sql

    def drop_scratch(self) -> None:
        self.view_texts.clear()
        if self.has_temp_db:
            self.has_temp_db = False
            with bigquery_errors():
                self.client.delete_dataset(self.temp_db, delete_contents=True, not_found_ok=True)

    def _facts(self, table: TableName) -> Any:
        try:
            with bigquery_errors():
                return self.client.get_table(str(table._replace(database=table.database or self.temp_db)))
        except DatabaseError as error:
            if getattr(error.__cause__, "code", None) != 404:
                raise
            return None

    def columns(self, table: TableName) -> list[TableColumn]:
        facts = self._facts(table)
        return [TableColumn(field.name, bigquery_type(field)) for field in facts.schema] if facts else []

    def comments(self, table: TableName) -> dict[str, str]:
        facts = self._facts(table)
        return {field.name: field.description or "" for field in facts.schema} if facts else {}

    def set_comment(self, table: TableName, column: str, comment: str) -> None:
        facts = self._facts(table)
        fields = [field.to_api_repr() for field in facts.schema]
        facts.schema = [field | {"description": comment} if field["name"] == column else field for field in fields]
        with bigquery_errors():
            self.client.update_table(facts, ["schema"])

    def partition_keys(self, table: TableName) -> list[str]:
        facts = self._facts(table)
        native = facts and (facts.time_partitioning or facts.range_partitioning)
        return [native.field or "_PARTITIONTIME"] if native else super().partition_keys(table)

    def create_schema(self, schema: TableName) -> None:
        with bigquery_errors():
            self.client.create_dataset(str(schema), exists_ok=True)

    def table_clauses(self, partition: TableColumn | None) -> str:
        return f"partition by {self.dialect.quote(partition.name)}" if partition and partition.type == "DATE" else ""

    @contextmanager
    def stage(self, sql: str) -> Iterator[StagedRows]:
        table = TableName("", self.temp_db, scratch_name("stage"))
        self.send(f"create table {self.table_sql(table)} as {sql}")
        with self.dropping(self.table_sql(table)):
            yield StagedRows(self.table_sql(table), self.columns(table))

    def write(self, write: TableWrite) -> None:
        statements = [*([] if write.append else [self.deletion(write)]), self.insertion(write)]
        self.send("; ".join(["begin transaction", *statements, "commit transaction"]))
        self.note_partition(write)


def bigquery_type(field: Any) -> str:
    """Spell a field's type as SQL does."""
    name = {"INTEGER": "INT64", "FLOAT": "FLOAT64", "BOOLEAN": "BOOL"}.get(field.field_type, field.field_type)
    if name in ("RECORD", "STRUCT"):
        name = f"STRUCT<{', '.join(f'`{each.name}` {bigquery_type(each)}' for each in field.fields)}>"
    return f"ARRAY<{name}>" if field.mode == "REPEATED" else str(name)
