"""The functions that jobs have only on Spark."""

import json
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any

from utils.errors import UserError
from utils.files import write_atomically

from sqlsteps.calls import comma_items
from sqlsteps.context import JobContext, value_text

if TYPE_CHECKING:
    from sqlsteps.engines.on_spark import SparkEngine


class SparkFunctions:
    """Functions on a SparkSession. In a dry run, those that write files do nothing."""

    def __init__(self, engine: "SparkEngine") -> None:
        self._engine, self._spark = engine, engine.spark

    def repartition(self, table: str, count: str) -> None:
        self._engine.define_view(table, f"select /*+ repartition({int(count)}) */ * from {table}")

    def repartition_by_column(self, table: str, column: str) -> None:
        self._engine.define_view(table, f"select /*+ repartition({column}) */ * from {table}")

    def coalesce(self, table: str, count: str) -> None:
        self._engine.define_view(table, f"select /*+ coalesce({int(count)}) */ * from {table}")

    def set_shuffle_partitions(self, count: str) -> None:
        self._spark.conf.set("spark.sql.adaptive.enabled", "false")
        self._spark.conf.set("spark.sql.shuffle.partitions", int(count))

    def unpersist(self, table: str) -> None:
        self._spark.catalog.uncacheTable(table)

    def write_csv(self, table: str, folder: str) -> None:
        if not self._engine.dry_run:
            self._spark.table(table).repartition(1).write.mode("overwrite").csv(folder, header=True)

    def rename_csv_output(self, folder: str, file: str) -> None:
        if self._engine.dry_run:
            return
        hadoop_path = self._spark._jvm.org.apache.hadoop.fs.Path
        system = hadoop_path(folder).getFileSystem(self._spark._jsc.hadoopConfiguration())
        found = [status.getPath() for status in system.listStatus(hadoop_path(folder))]
        found = [path for path in found if path.getName().endswith(".csv")]
        if len(found) != 1:
            raise UserError(f"{folder} holds {len(found)} CSV files, not one")
        system.mkdirs(system.makeQualified(hadoop_path(file)).getParent())
        system.delete(hadoop_path(file), False)
        if not system.rename(found[0], hadoop_path(file)):
            raise UserError(f"cannot move the CSV file of {folder} to {file}")

    def write_json_local(self, table: str, file: str) -> None:
        self._write_json(file, [row.asDict(recursive=True) for row in self._spark.table(table).collect()])

    def update_json_local(self, context: JobContext, names: str, list_names: str, attribute: str, file: str) -> None:
        data = json.loads(Path(file).read_bytes()) if Path(file).exists() else {}
        inner = reduce(lambda outer, key: outer.setdefault(key, {}), filter(None, attribute.split(".")), data)
        inner |= {name: context.vars.get(name.lower()) for name in comma_items(names)}
        inner |= {name: context.list_vars.get(name.lower()) for name in comma_items(list_names)}
        self._write_json(file, data)

    def _write_json(self, file: str, data: object) -> None:
        if not self._engine.dry_run:
            write_atomically(file, json.dumps(data, ensure_ascii=False, indent=4, default=value_text))

    def model_predict(self, model_path: str, table: str, features: str, id_column: str, kept_columns: str) -> None:
        frame = self._engine.frame(f"select {features} from {table}")
        self._engine.predictions(model_path, frame, id_column, kept_columns).createOrReplaceTempView(table)

    def call_java(self, java_class: str, method: str, *arguments: object) -> Any:
        function = reduce(getattr, [*java_class.split("."), method], self._spark._jvm)
        return function(self._spark._jsparkSession, *arguments)
