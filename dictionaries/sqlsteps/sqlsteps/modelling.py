"""The functions that take a table's rows out of the database, to profile them or to apply a model."""

from pathlib import Path
from typing import Any

from etl.engines.base import TableColumn
from utils.errors import UserError
from utils.files import write_atomically
from utils.packages import missing_package

from sqlsteps.calls import comma_items
from sqlsteps.engines.base import Engine
from sqlsteps.engines.opening import open_engine
from sqlsteps.literals import rows_query
from sqlsteps.outputs import OutputOptions, write_output


class ModelFunctions:
    """Functions that need ydata-profiling or a local Spark. In a dry run they do nothing."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def data_profiling_report(
        self,
        table: str,
        condition: str | None,
        folder: str,
        most_rows: str = "50000",
        correlations: str = "true",
        formats: str = "html",
    ) -> None:
        if not set(comma_items(formats)) <= {"html", "json"}:
            raise UserError(f"a profile is html or json, not {formats}")
        try:
            from pandas import DataFrame
            from ydata_profiling import ProfileReport  # type: ignore[import-not-found, unused-ignore]
        except ImportError as error:
            raise missing_package(error, "ydata-profiling") from error
        shuffle = "random()" if self._engine.engine in ("duckdb", "sqlite", "postgresql") else "rand()"
        query = f"select * from {table} where {condition or 'true'} order by {shuffle} limit {int(most_rows)}"
        names, sample = self._engine.run(query)
        if self._engine.dry_run or not sample:
            return
        frame = DataFrame.from_records(sample, columns=names, coerce_float=True)
        plain = correlations.lower() not in ("1", "true", "y", "yes")
        options: dict[str, Any] = {"correlations": None, "interactions": None} if plain else {}
        profile = ProfileReport(frame, title=f"Profile of {table}", progress_bar=False, **options)
        for kind in comma_items(formats):
            text = profile.to_html() if kind == "html" else profile.to_json()
            write_atomically(Path(folder, *table.split(".")).with_suffix(f".{kind}"), text)

    def model_predict_with_local_spark(
        self, model_path: str, source: str, target: str, features: str, id_column: str, kept_columns: str
    ) -> None:
        engine = self._engine
        names, values = engine.run(f"select {features} from {source}")
        if engine.dry_run:
            return
        if not values:
            raise UserError(f"{source} has no rows to predict for")
        local: Any = open_engine("spark://", {"spark.master": "local[*]"})
        try:
            frame = local.spark.createDataFrame(values, names)
            predicted = local.predictions(model_path, frame, id_column, kept_columns)
            columns, results = predicted.dtypes, predicted.collect()
        finally:
            local.close()
        query = rows_query(engine, [TableColumn(*column) for column in columns], results)
        write_output(engine, target, query, OutputOptions(create=True))
