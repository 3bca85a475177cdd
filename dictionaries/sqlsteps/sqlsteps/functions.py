"""Gives a job its functions, and holds those that work on columns, tables and files."""

import os
import re
import shutil
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from utils.errors import UserError, file_errors
from utils.files import atomic_path
from utils.text import counted

from sqlsteps.alerts import Alerter, AlertFunc
from sqlsteps.backend import Backend
from sqlsteps.context import call_function
from sqlsteps.engines.base import Engine
from sqlsteps.function_files import load_python_file, module_functions
from sqlsteps.operators import python_functions
from sqlsteps.parsing import SqlJob, find_job_file
from sqlsteps.reports import StepReport
from sqlsteps.runs import JobParts, JobRun

# Functions by the names that a job calls them by.
Functions = dict[str, Callable[..., Any]]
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
        return self._no_nulls(step, table, [*map(self._engine.dialect.quote, self._columns(table))], condition)

    def check_not_null_column_in_table(
        self, step: StepReport, table: str, column: str, condition: str | None = None
    ) -> bool:
        return self._no_nulls(step, table, [column], condition)

    def _no_nulls(self, step: StepReport, table: str, columns: list[str], condition: str | None) -> bool:
        counts = ", ".join(f"count(case when {column} is null then 1 end)" for column in columns)
        [found] = self._engine.run(f"select {counts} from {table} where {condition or 'true'}").rows
        for column, count in zip(columns, found, strict=True):
            if count:
                step.collect_report(message=f"{table} has {counted(count, 'NULL')} in {column}")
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


class FunctionRun(JobRun):
    """The run of a job that can call functions: the built-in ones, those of its files, and UDFs."""

    def __init__(self, engine: Engine, job: SqlJob, parts: JobParts, variables: Mapping[str, Any]) -> None:
        super().__init__(engine, job, parts, variables)
        self.backend = Backend(engine)
        self.own_functions: Functions = {}  # which override those of the job's function files
        self.own_udfs: Functions = {}
        functions = self.context.functions = python_functions()
        for needed, names in OTHER_ENGINES_FUNCTIONS.items():
            functions |= {name: partial(self._refuse, name, needed) for name in names.split()}
        owners = [*(make(engine) for make in parts.functions), AlertFunc(self.backend, Alerter(self.context))]
        for owner in [*owners, *engine.job_functions()]:
            functions |= {name: getattr(owner, name) for name in dir(owner) if not name.startswith("_")}

    def _refuse(self, name: str, needed: str, *_: object) -> None:
        raise UserError(f"{name} works only on {needed}, and this job runs on {self.engine.engine}")

    def file_functions(self, file: Path | str, own_only: bool = False) -> Functions:
        module = self.parts.modules.get(str(file)) or load_python_file(find_job_file(file, self.job.folder))
        return module_functions(module, own_only)

    def register_funcs_from_pyfile(self, file: Path | str) -> None:
        self.own_functions |= self.file_functions(file)

    def start(self, dry_run: bool, disposable: bool = False) -> None:
        self.context.vars["__backend__"] = self.backend
        for file in self.job.listed("func_file_path"):
            self.context.functions |= self.file_functions(file)
        self.context.functions |= self.own_functions
        super().start(dry_run, disposable)
        with self._failing("UDFs"):
            udfs: Functions = {}
            for file in self.job.listed("udf_file_path"):
                udfs |= self.file_functions(file, own_only=True)
            for name, function in (udfs | self.own_udfs).items():
                call_function(name, self.engine.add_sql_function, [name, function])
            for initializer in self.job.listed("scala_udf_initializer") if self.backend.is_spark_backend else []:
                self.context.call("call_java", [initializer, "initUdfs"])
