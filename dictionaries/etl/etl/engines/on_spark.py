"""Spark."""

import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path
from typing import Any, Self

from utils.errors import UserError, file_errors
from utils.packages import missing_package

from etl.engines.base import Connection, DatabaseError, QueryResult, TableColumn, TableName
from etl.sql import SPARK_SQL

# Its own spellings of the common types. An instant is a time in a zone.
SPARK_TYPES = {
    "text": "string",
    "bool": "boolean",
    "datetime": "timestamp",
    "instant": "timestamp",
    "decimal": "decimal(38, 9)",
}


@contextmanager
def spark_errors() -> Iterator[None]:
    """Turn Spark's errors into DatabaseError, without their query plans and Java stacks."""
    try:
        yield
    except Exception as error:
        if not any(kind.__name__ in ("PySparkException", "Py4JError") for kind in type(error).__mro__):
            raise
        text = str(getattr(error, "java_exception", None) or error)
        raise DatabaseError(re.split(r";\n|\n\s+at |\n+JVM stacktrace", text)[0].strip()) from error


def new_session_settings(master: str, folder: str, config: Mapping[str, str]) -> dict[str, str]:
    """Give a new session's settings. The master or the folder in a URL overrules those in a job's `config`.

    >>> new_session_settings("spark://test:7077", "", {"spark.master": "yarn"})["spark.master"]
    'spark://test:7077'
    """
    settings = {"spark.sql.catalogImplementation": "hive", "spark.ui.showConsoleProgress": "false", **config}
    if master or folder:
        settings["spark.master"] = master or "local[*]"
    if folder:
        path = Path(folder).absolute()
        settings["spark.sql.warehouse.dir"] = str(path / "warehouse")
        settings["spark.hadoop.javax.jdo.option.ConnectionURL"] = (
            f"jdbc:derby:;databaseName={path}/metastore;create=true"
        )
    return settings


def runs_locally(settings: Mapping[str, str]) -> bool:
    """Tell whether a new session is sure to use this machine only. spark-submit or Spark's files may name a cluster."""
    if "spark.master" in settings:
        return settings["spark.master"].startswith("local")
    return not {"PYSPARK_GATEWAY_PORT", "SPARK_HOME", "SPARK_CONF_DIR"} & os.environ.keys()


def start_spark(master: str, folder: str, config: Mapping[str, str]) -> tuple[Any, bool]:
    """Start a session or join the one that is running, and tell whether it is new."""
    try:
        from pyspark.logger import PySparkLogger
        from pyspark.sql import SparkSession
    except ImportError as error:
        raise missing_package(error, "pyspark", "Or run the job on another database, with --db.") from error
    if SparkSession.getActiveSession():
        if folder:
            raise UserError(f"a Spark session is running, so {folder} cannot be the warehouse", "Pass the session.")
        settings = {key: value for key, value in config.items() if key != "spark.master"}
        return SparkSession.Builder().config(map=settings).getOrCreate(), False
    if folder:
        with file_errors(folder):
            os.makedirs(folder, exist_ok=True)
    if runs_locally(settings := new_session_settings(master, folder, config)):
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")  # its web page shows the SQL to anyone who asks
    session = SparkSession.Builder().config(map=settings).getOrCreate()
    PySparkLogger.getLogger("SQLQueryContextLogger").disabled = True  # it repeats each error, with a Java stack
    return session, True


class Spark(Connection):
    """A SparkSession, whose tables have no transactions. `spark:///FOLDER` keeps a local warehouse in a folder."""

    engine = "spark"
    dialect = SPARK_SQL
    type_spellings = SPARK_TYPES
    array_type = "array<{}>"
    any_item = "exists({array}, {item} -> {condition})"

    @classmethod
    def open(cls, url: str, config: Mapping[str, str] | None = None) -> Self:
        rest = url.removeprefix("spark://")
        master, folder = ("", rest[1:]) if rest[:1] in ("", "/") else (url, "")
        with spark_errors():
            session, is_new = start_spark(master, folder, config or {})
        return cls(session, session.stop if is_new else lambda: None)

    @classmethod
    def adopt(cls, connection: Any) -> Self | None:
        return cls(connection, lambda: None) if hasattr(connection, "createDataFrame") else None

    @contextmanager
    def settings(self, values: Mapping[str, str]) -> Iterator[None]:
        """Change some of the session's settings for a block."""
        conf = self.connection.conf
        before = {key: conf.get(key, None) for key in values}
        try:
            for key, value in values.items():
                conf.set(key, value)
            yield
        finally:
            for key, value in before.items():
                conf.unset(key) if value is None else conf.set(key, value)

    def frame(self, sql: str) -> Any:
        """Run a statement, and give its DataFrame."""
        # Spark would expand a `${env:NAME}` that has come in a value.
        with spark_errors(), self.settings({"spark.sql.variable.substitute": "false"} if "${" in sql else {}):
            return self.connection.sql(sql)

    def send(self, sql: str, limit: int | None = None) -> QueryResult:
        return frame_rows(self.frame(sql), limit)

    def described(self, table: TableName) -> list[tuple[Any, ...]]:
        with spark_errors():
            exists = self.connection.catalog.tableExists(self.table_sql(table))
        return self.send(f"describe table {self.table_sql(table)}").rows if exists else []

    def table_columns(self, table: TableName) -> list[TableColumn]:
        rows = takewhile(lambda row: row[0] and not row[0].startswith("# "), self.described(table))
        return [TableColumn(name, type_name) for name, type_name, _ in rows]

    def standard_type(self, name: str) -> str:
        return {"string": "text", "timestamp_ntz": "timestamp"}.get(name, name)

    def converted(self, value: str, column: TableColumn, from_type: str = "") -> str:
        # Without ANSI mode a cast gives NULL for what does not fit, and a length is checked only after the deletion.
        sized = re.fullmatch(r"(?:var)?char\((\d+)\)", column.type)
        cast = f"try_cast({value} as {'string' if sized else column.type})"
        wrong = f"length(rtrim({cast})) > {sized[1]}" if sized else f"{value} is not null and {cast} is null"
        message = self.dialect.literal(f"a value does not fit column {column.name} {column.type}")
        return f"case when {wrong} then raise_error({message}) else {cast} end"


def frame_rows(frame: Any, limit: int | None) -> QueryResult:
    """Fetch a DataFrame's rows, or the first few."""
    with spark_errors():
        return QueryResult(frame.columns, list(map(tuple, frame.collect() if limit is None else frame.take(limit))))
