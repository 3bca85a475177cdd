"""Jobs on Spark."""

import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from etl.database import DatabaseError
from etl.sql import SPARK_SQL, bare_code, only_reads
from utils.errors import UserError, file_errors
from utils.packages import missing_package

from sqlsteps.calls import comma_list
from sqlsteps.engines.base import Engine, QueryResult, StagedRows, TableColumn, TableName, TableWrite, scratch_name
from sqlsteps.engines.spark_functions import SparkFunctions

# The SQL functions that a job may use without defining them.
SPARK_SQL_FUNCTIONS: dict[str, Callable[[Any], Any]] = {
    "trim_all": lambda value: value and value.strip(),
    "remove_all_whitespaces": lambda value: value and "".join(value.split()),
}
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


def open_spark(master: str, folder: str, config: Mapping[str, str]) -> "SparkEngine":
    """Start a session, or join the one that is running. A folder holds a local warehouse and its catalog."""
    try:
        from pyspark.logger import PySparkLogger
        from pyspark.sql import SparkSession
    except ImportError as error:
        raise missing_package(error, "pyspark", "Or run the job on another database, with --db.") from error
    running = SparkSession.getActiveSession()
    if running and folder:
        raise UserError(f"a Spark session is running, so {folder} cannot be the warehouse", "Pass the session.")
    if folder:
        with file_errors(folder):
            os.makedirs(folder, exist_ok=True)
    settings = (
        {key: config[key] for key in config if key != "spark.master"}
        if running
        else new_session_settings(master, folder, config)
    )
    if not running and runs_locally(settings):
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")  # its web page shows the SQL to anyone who asks
    with spark_errors():
        session = SparkSession.Builder().config(map=settings).getOrCreate()
    if not running:  # it would print each error a second time, with its SQL and a Java stack
        PySparkLogger.getLogger("SQLQueryContextLogger").disabled = True
    return SparkEngine(session, (lambda: None) if running else session.stop)


class SparkEngine(Engine):
    """A SparkSession, whose tables have no transactions."""

    name = "spark"
    dialect = SPARK_SQL
    text_type = "string"
    type_spellings = SPARK_TYPES
    array_type = "array<{}>"
    any_item = "exists({array}, {item} -> {condition})"

    def __init__(self, spark: Any, release: Callable[[], object]) -> None:
        super().__init__(release)
        self.spark = spark
        self.sources: dict[str, set[str]] = {}  # for each view, the words in it and in the views that it reads
        self.hidden: dict[str, Any] = {}  # the caller's own views whose names the job has taken
        self.cached: list[Any] = []
        self.named_functions: set[str] = set()

    @classmethod
    def open(cls, url: str, config: Mapping[str, str], dry_run: bool) -> Engine:
        rest = url.removeprefix("spark://")
        return open_spark("", rest[1:], config) if rest[:1] in ("", "/") else open_spark(url, "", config)

    @classmethod
    def adopt(cls, connection: Any) -> Engine | None:
        return cls(connection, lambda: None) if hasattr(connection, "createDataFrame") else None

    def frame(self, sql: str) -> Any:
        # Spark would expand a `${env:NAME}` that has come in a value.
        with spark_errors(), self._set({"spark.sql.variable.substitute": "false"} if "${" in sql else {}):
            frame = self.spark.sql(sql)
            if not only_reads(sql, self.dialect):
                self._refresh_readers(sql)
            return frame

    def _refresh_readers(self, sql: str) -> None:
        """Make views see a write, as each holds the list of its tables' files."""
        code = bare_code(sql, self.dialect, with_names=True)
        if re.match(r"\s*(describe|desc|show|cache|uncache|explain)\b", code, re.IGNORECASE):
            return
        target = r"\b(?:into|overwrite|update|delete\s+from|table)\s+(?:table\s+)?(?:\w+\.)*(\w+)"
        written = set(re.findall(target, code.lower().replace("`", "")))
        for view in (view for view, words in self.sources.items() if written & words):
            self.spark.catalog.refreshTable(self.dialect.quote(view))

    def send(self, sql: str, limit: int | None = None) -> QueryResult:
        frame = self.frame(sql)
        with spark_errors():
            found = frame.collect() if limit is None else frame.take(limit)
            return QueryResult(frame.columns, [tuple(row) for row in found])

    def exact_rows(self, sql: str, limit: int | None = None) -> QueryResult:
        if self.holds_back(sql):
            return QueryResult([], [])
        frame = self.frame(self.prepared(sql))
        # Python would get a timestamp in this machine's zone, and not the session's.
        types = [
            "string" if kind.startswith("interval") else f"{kind}_ntz" if kind == "timestamp" else ""
            for _, kind in frame.dtypes
        ]
        with spark_errors():
            exact = frame.toDF(*(f"c{at}" for at in range(len(types))))
            exact = exact.selectExpr(*(f"cast(c{at} as {kind})" if kind else f"c{at}" for at, kind in enumerate(types)))
            return QueryResult(frame.columns, list(map(tuple, exact.collect() if limit is None else exact.take(limit))))

    def predictions(self, model_path: str, frame: Any, id_column: str, kept_columns: str) -> Any:
        """Apply a saved Spark ML pipeline to a DataFrame, with its whole numbers as doubles."""
        try:
            from pyspark.ml import PipelineModel
        except ImportError as error:
            raise missing_package(error, "numpy") from error
        for name, kind in frame.dtypes:
            if kind.endswith("int"):
                frame = frame.withColumn(name, frame[name].cast("double"))
        return (
            PipelineModel.load(model_path).transform(frame).select(*comma_list(kept_columns), id_column, "prediction")
        )

    def run_native(self, sql: str) -> Any:
        return self.spark.range(0).select() if self.holds_back(sql) else self.frame(self.prepared(sql))

    def prepared(self, sql: str) -> str:
        for name, function in SPARK_SQL_FUNCTIONS.items():
            if name not in self.named_functions and name in sql.lower():
                self.named_functions.add(name)
                if not self.spark.catalog.functionExists(name):
                    self.spark.udf.register(name, function)
        return sql

    def add_sql_functions(self, functions: Mapping[str, Callable[..., Any]]) -> None:
        with spark_errors():
            for name, function in functions.items():
                self.spark.udf.register(name, function)

    def job_functions(self) -> list[object]:
        return [SparkFunctions(self)]

    def make_view(self, name: str, sql: str, kind: str) -> None:
        frame, quoted = self.frame(sql), self.dialect.quote(name)
        with spark_errors():
            if (
                name not in self.views
                and self.spark.sql(f"show views like {self.dialect.literal(name)}").where("isTemporary").count()
            ):
                self.hidden[name] = self.spark.table(quoted)
            (frame.hint("broadcast") if kind == "broadcast" else frame).createOrReplaceTempView(quoted)
            if kind == "cache":
                self.cached.append(self.spark.table(quoted).cache())
        words = set(re.findall(r"\w+", sql.lower()))
        self.sources[name] = words.union(*(self.sources.get(word, ()) for word in words))

    def drop_scratch(self) -> None:
        with spark_errors():
            while self.cached:
                self.cached.pop().unpersist()
            while self.sources:
                name, _ = self.sources.popitem()
                self.spark.catalog.dropTempView(name)
                if name in self.hidden:
                    self.hidden.pop(name).createOrReplaceTempView(self.dialect.quote(name))

    def _described(self, table: TableName) -> list[tuple[Any, ...]]:
        with spark_errors():
            exists = self.spark.catalog.tableExists(self.table_sql(table))
        return self.send(f"describe table {self.table_sql(table)}").rows if exists else []

    def columns(self, table: TableName) -> list[TableColumn]:
        found = []
        for name, type_name, _ in self._described(table):
            if not name or name.startswith("# "):
                break
            found.append(TableColumn(name, type_name))
        return found

    def partition_keys(self, table: TableName) -> list[str]:
        names = [row[0] for row in self._described(table)]
        start = names.index("# Partition Information") + 2 if "# Partition Information" in names else len(names)
        return [name for name in "\n".join(names[start:]).split("\n\n")[0].split("\n") if name]

    def partition_values(self, table: TableName, column: TableColumn) -> list[Any]:
        paths = self.first_column(f"show partitions {self.table_sql(table)}")
        texts = {unquote(path.split("/")[0].partition("=")[2]) for path in paths} - {"__HIVE_DEFAULT_PARTITION__"}
        return [int(text) if column.type.endswith("int") else text for text in texts]

    def table_clauses(self, partition: TableColumn | None) -> str:
        by = f"partitioned by ({self.dialect.quote(partition.name)})" if partition else ""
        return f"using {self.spark.conf.get('spark.sql.sources.default')} {by}"

    def converted(self, value: str, column: TableColumn, from_type: str = "") -> str:
        # Without ANSI mode a cast gives NULL for what does not fit, and a length is checked only after the deletion.
        sized = re.fullmatch(r"(?:var)?char\((\d+)\)", column.type)
        cast = f"try_cast({value} as {'string' if sized else column.type})"
        wrong = f"length(rtrim({cast})) > {sized[1]}" if sized else f"{value} is not null and {cast} is null"
        message = self.dialect.literal(f"a value does not fit column {column.name} {column.type}")
        return f"case when {wrong} then raise_error({message}) else {cast} end"

    @contextmanager
    def stage(self, sql: str) -> Iterator[StagedRows]:
        """The rows are cut off from their sources, as an overwrite deletes before it reads."""
        name = scratch_name("stage")
        with spark_errors():
            frame = self.frame(self.prepared(sql)).localCheckpoint()
            frame.createOrReplaceTempView(name)
        try:
            yield StagedRows(name, [TableColumn(n, "string" if kind == "void" else kind) for n, kind in frame.dtypes])
        finally:
            with suppress(Exception):
                self.spark.catalog.dropTempView(name)
                frame._jdf.logicalPlan().rdd().unpersist(False)

    def write(self, write: TableWrite) -> None:
        if write.partition and write.partition.name not in write.keys:
            raise UserError(f"{write.table} is not partitioned by {write.partition.name}")
        if any("raise_error(" in value for value in write.values.values()):
            with spark_errors():  # a value that does not fit must fail now, before anything is deleted
                self.frame(write.select).write.format("noop").mode("overwrite").save()
        values, fixed = dict(write.values), ""
        if write.partition and write.static is not None:
            del values[write.partition]
            fixed = f"partition ({self.dialect.quote(write.partition.name)} = {self.dialect.literal(write.static)})"
        mode = "dynamic" if write.keys and not fixed else "static"
        settings = {"spark.sql.sources.partitionOverwriteMode": mode, "hive.exec.dynamic.partition.mode": "nonstrict"}
        verb = "into" if write.append else "overwrite"
        with self._set(settings):
            self.send(
                f"insert {verb} table {self.table_sql(write.table)} {fixed} {write._replace(values=values).select}"
            )

    @contextmanager
    def _set(self, settings: dict[str, str]) -> Iterator[None]:
        before = {key: self.spark.conf.get(key, None) for key in settings}
        try:
            for key, value in settings.items():
                self.spark.conf.set(key, value)
            yield
        finally:
            for key, value in before.items():
                self.spark.conf.unset(key) if value is None else self.spark.conf.set(key, value)
