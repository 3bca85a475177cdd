"""Jobs on Spark."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from typing import Any, Self
from urllib.parse import unquote

from etl.engines.base import QueryResult, Release, TableColumn, TableName, scratch_name
from etl.engines.on_spark import Spark, frame_rows, spark_errors
from etl.sql import bare_code, only_reads
from utils.errors import UserError
from utils.packages import missing_package

from sqlsteps.calls import comma_items
from sqlsteps.engines.base import Engine, StagedRows, TableWrite
from sqlsteps.engines.spark_functions import SparkFunctions

# The SQL functions that a job may use without defining them.
SPARK_SQL_FUNCTIONS: dict[str, Callable[[Any], Any]] = {
    "trim_all": lambda value: value and value.strip(),
    "remove_all_whitespaces": lambda value: value and "".join(value.split()),
}


class SparkEngine(Engine, Spark):
    """Spark, whose temp views can be cached or broadcast."""

    def __init__(self, connection: Any, release: Release = None) -> None:
        super().__init__(connection, release)
        self.spark = connection
        self.sources: dict[str, set[str]] = {}  # for each view, the words in it and in the views that it reads
        self.hidden: dict[str, Any] = {}  # the caller's own views whose names the job has taken
        self.cached: list[Any] = []
        self.named_functions: set[str] = set()

    @classmethod
    def open_for_job(cls, url: str, config: Mapping[str, str], dry_run: bool) -> Self:
        return cls.open(url, config)

    def frame(self, sql: str) -> Any:
        frame = super().frame(sql)
        if not only_reads(sql, self.dialect):
            with spark_errors():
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

    def send_exact(self, sql: str, limit: int | None) -> QueryResult:
        frame = self.frame(sql)
        # Python would get a timestamp in this machine's zone, and not the session's.
        types = [
            "string" if kind.startswith("interval") else f"{kind}_ntz" if kind == "timestamp" else ""
            for _, kind in frame.dtypes
        ]
        with spark_errors():
            exact = frame.toDF(*(f"c{at}" for at in range(len(types))))
            exact = exact.selectExpr(*(f"cast(c{at} as {kind})" if kind else f"c{at}" for at, kind in enumerate(types)))
        return QueryResult(frame.columns, frame_rows(exact, limit).rows)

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
            PipelineModel.load(model_path).transform(frame).select(*comma_items(kept_columns), id_column, "prediction")
        )

    def run_native(self, sql: str) -> Any:
        return self.spark.range(0).select() if self.skips(sql) else self.frame(self.prepared(sql))

    def prepared(self, sql: str) -> str:
        for name, function in SPARK_SQL_FUNCTIONS.items():
            if name not in self.named_functions and name in sql.lower():
                self.named_functions.add(name)
                if not self.spark.catalog.functionExists(name):
                    self.spark.udf.register(name, function)
        return sql

    def add_sql_function(self, name: str, function: Callable[..., Any]) -> None:
        with spark_errors():
            self.spark.udf.register(name, function)

    def job_functions(self) -> list[object]:
        return [SparkFunctions(self)]

    def make_view(self, name: str, sql: str, kind: str) -> None:
        frame, quoted = self.frame(sql), self.dialect.quote(name)
        with spark_errors():
            namesakes = f"show views like {self.dialect.literal(name)}"
            if name not in self.views and self.spark.sql(namesakes).where("isTemporary").count():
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

    def partition_keys(self, table: TableName) -> list[str]:
        names = [row[0] for row in self.described(table)]
        start = names.index("# Partition Information") + 2 if "# Partition Information" in names else len(names)
        return [name for name in "\n".join(names[start:]).split("\n\n")[0].split("\n") if name]

    def partition_values(self, table: TableName, column: TableColumn) -> list[Any]:
        paths = self.first_column(f"show partitions {self.table_sql(table)}")
        texts = {unquote(path.split("/")[0].partition("=")[2]) for path in paths} - {"__HIVE_DEFAULT_PARTITION__"}
        return [int(text) if column.type.endswith("int") else text for text in texts]

    def table_clauses(self, partition: TableColumn | None) -> str:
        by = f"partitioned by ({self.dialect.quote(partition.name)})" if partition else ""
        return f"using {self.spark.conf.get('spark.sql.sources.default')} {by}"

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
        values, fixed = dict(write.values), ""
        if write.partition and write.static is not None:
            del values[write.partition]
            fixed = f"partition ({self.dialect.quote(write.partition.name)} = {self.dialect.literal(write.static)})"
        mode = "dynamic" if write.keys and not fixed else "static"
        settings = {"spark.sql.sources.partitionOverwriteMode": mode, "hive.exec.dynamic.partition.mode": "nonstrict"}
        write, verb = write._replace(values=values), "into" if write.append else "overwrite"
        deletes_first = mode == "static" and not write.append  # any other write shows only once it is complete
        with self.settings(settings), self._kept(write) if deletes_first else nullcontext(write.select) as rows:
            self.send(f"insert {verb} table {self.table_sql(write.table)} {fixed} {rows}")

    @contextmanager
    def _kept(self, write: TableWrite) -> Iterator[str]:
        """Save a write's rows in a table for a block, and give their query. If the block fails, that table stays."""
        copy = self.table_sql(write.table._replace(name=scratch_name("stage")))
        named = ", ".join(f"{value} as c{at}" for at, value in enumerate(write.values.values(), 1))
        self.send(f"create table {copy} using parquet as select {named} from {write.source}")
        try:
            yield f"select * from {copy}"
        except UserError as error:
            remedy = f"{write.table} may have lost the rows that were being replaced. The new ones are in {copy}."
            raise UserError(error.cause, remedy) from error
        self.send(f"drop table {copy}")
