"""The functions that every job has."""

import os
import re
import shutil
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

from utils.errors import UserError, file_errors
from utils.files import atomic_path

from sqlsteps.alerts import Alerter, AlertFunc
from sqlsteps.backend import Backend
from sqlsteps.context import JobContext
from sqlsteps.engines.base import Engine
from sqlsteps.operators import python_functions
from sqlsteps.reports import StepReport

# The functions that only one engine has, so that the others can say so.
OTHER_ENGINES_FUNCTIONS = {
    "Spark": """repartition repartition_by_column coalesce set_shuffle_partitions unpersist write_csv rename_csv_output
        write_json_local update_json_local model_predict call_java""",
    "BigQuery": "bq_model_predict_with_local_spark",
    "Flink": "set_parallelism execute_streaming_inserts set_config exec_sql_in_source test_run_etl",
}


class CommonFunctions:
    """Functions on columns, tables and files."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def _columns(self, table: str, *excluded: str) -> list[str]:
        names = self._engine.run(f"select * from {table} limit 0").names
        left_out = {name.lower() for name in excluded}
        return [name for name in names if name.lower() not in left_out]

    def _qualified(self, table: str, column: str) -> str:
        # After a dot even a keyword is a name, so only other spellings need quotes.
        plain = re.fullmatch(r"[^\W\d]\w*", column) and self._engine.bare_name(column) == column
        return f"{table.rpartition('.')[2]}.{column if plain else self._engine.dialect.quote(column)}"

    def all_cols_with_exclusion_expr(self, table: str, *excluded: str) -> str:
        return ", ".join(self._qualified(table, name) for name in self._columns(table, *excluded))

    all_cols_without_one_expr = all_cols_with_exclusion_expr

    def all_cols_prefixed_with_exclusion_expr(self, table: str, prefix: str, *excluded: str) -> str:
        quote, prefix = self._engine.dialect.quote, self._engine.bare_name(prefix)
        names = self._columns(table, *excluded)
        return ", ".join(f"{self._qualified(table, name)} as {quote(prefix + name)}" for name in names)

    def ensure_no_null_data_in_table(self, step: StepReport, table: str, condition: str | None = None) -> bool:
        return self._no_nulls(
            step, table, [self._engine.dialect.quote(name) for name in self._columns(table)], condition
        )

    def check_not_null_column_in_table(
        self, step: StepReport, table: str, column: str, condition: str | None = None
    ) -> bool:
        return self._no_nulls(step, table, [column], condition)

    def _no_nulls(self, step: StepReport, table: str, columns: list[str], condition: str | None) -> bool:
        counts = ", ".join(f"count(case when {column} is null then 1 end)" for column in columns)
        [found] = self._engine.run(f"select {counts} from {table} where {condition or 'true'}").rows
        for column, count in zip(columns, found, strict=True):
            if count:
                step.collect_report(message=f"{table} has {count} NULL{'s' * (count > 1)} in {column}")
        return not any(found)

    def move_file(self, source: str, target: str) -> None:
        if self._engine.dry_run:
            return
        with file_errors(source):
            if os.path.exists(target) and os.path.samefile(source, target):
                return
            os.stat(source)
            Path(target).parent.mkdir(parents=True, exist_ok=True)
            try:
                os.replace(source, target)
            except OSError:  # it is on another disk
                with atomic_path(target) as draft:
                    shutil.copyfile(source, draft)
                os.remove(source)

    def sleep(self, seconds: str) -> None:
        time.sleep(float(seconds))


def standard_functions(
    backend: Backend, context: JobContext, classes: Iterable[Callable[[Engine], object]]
) -> dict[str, Callable[..., Any]]:
    """Give the functions that a job on this database starts with. Each public method of the classes is one."""
    engine, found = backend.engine, python_functions()

    def refuse(name: str, needed: str, *_: object) -> None:
        raise UserError(f"{name} works only on {needed}, and this job runs on {engine.engine}")

    for needed, names in OTHER_ENGINES_FUNCTIONS.items():
        found |= {name: partial(refuse, name, needed) for name in names.split()}
    for owner in (*(make(engine) for make in classes), AlertFunc(backend, Alerter(context)), *engine.job_functions()):
        found |= {name: getattr(owner, name) for name in dir(owner) if not name.startswith("_")}
    return found
