"""The functions that every job has, and the files that add more."""

import ast
import builtins
import importlib.util
import operator
import os
import re
import shutil
import sys
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from utils.errors import UserError, file_errors
from utils.files import atomic_path

from sqlsteps.context import raised_by
from sqlsteps.easy_names import EASY_SQL_NAMES, SuppliedImports
from sqlsteps.engines.base import Engine
from sqlsteps.modelling import ModelFunctions
from sqlsteps.parsing import MissingJobFile
from sqlsteps.partitions import PartitionFunctions
from sqlsteps.reports import StepReport

# The functions of `operator` that change nothing and call nothing.
PURE_OPERATORS = """add and_ concat contains countOf eq floordiv ge getitem gt index indexOf inv invert is_ is_not le
    length_hint lshift lt matmul mod mul ne neg not_ or_ pos rshift sub truediv truth xor""".split()
# The functions of Python's own that reach no file, module or attribute.
PURE_BUILTINS = """abs all any ascii bin bool bytes callable chr complex dict divmod enumerate float format frozenset
    hash hex int isinstance len list max min oct ord pow print range repr reversed round set slice sorted str sum tuple
    type zip""".split()
# The functions that only one engine has, so that the others can say so.
OTHER_ENGINES_FUNCTIONS = {
    "Spark": """repartition repartition_by_column coalesce set_shuffle_partitions unpersist write_csv rename_csv_output
        write_json_local update_json_local model_predict call_java""",
    "BigQuery": "bq_model_predict_with_local_spark",
    "Flink": "set_parallelism execute_streaming_inserts set_config exec_sql_in_source test_run_etl",
}


class CommonFunctions:
    """Functions on values, columns, tables and files."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def equal(self, left: object, right: object) -> bool:
        return left == right

    def equal_ignore_case(self, left: str | None, right: str | None) -> bool:
        return (left and left.lower()) == (right and right.lower())

    def is_greater_or_equal(self, left: Any, right: Any) -> bool:
        return bool(left >= right)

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


def standard_functions(engine: Engine) -> dict[str, Callable[..., Any]]:
    """Give the functions that a job on this engine starts with."""

    def refuse(name: str, needed: str, *_: object) -> None:
        raise UserError(f"{name} works only on {needed}, and this job runs on {engine.name}")

    found: dict[str, Callable[..., Any]] = {name: getattr(builtins, name) for name in PURE_BUILTINS}
    found |= {name: getattr(operator, name) for name in PURE_OPERATORS}
    for needed, names in OTHER_ENGINES_FUNCTIONS.items():
        found |= {name: partial(refuse, name, needed) for name in names.split()}
    for owner in (CommonFunctions(engine), PartitionFunctions(engine), ModelFunctions(engine), *engine.job_functions()):
        found |= {name: getattr(owner, name) for name in dir(owner) if not name.startswith("_")}
    return found


def module_functions(module: object, own_only: bool = False) -> dict[str, Callable[..., Any]]:
    """Give a module's callables, or those in its `__all__`. With `own_only`, leave out classes and libraries' own."""
    listed = getattr(module, "__all__", None)
    names = [name for name in dir(module) if not name.startswith("__")] if listed is None else listed
    found = {name: value for name in names if callable(value := getattr(module, name))}
    if own_only and listed is None:
        return {name: value for name, value in found.items() if not name.startswith("_") and is_users_function(value)}
    return found


def is_users_function(value: object) -> bool:
    """Tell a function that a user wrote from a class, or from a function that was imported from a library."""
    package = str(getattr(value, "__module__", "")).partition(".")[0]
    installed = "site-packages" in str(getattr(sys.modules.get(package), "__file__", ""))
    return not isinstance(value, type) and not installed and package not in sys.stdlib_module_names


def find_job_file(name: str | Path, *folders: Path) -> Path:
    """Find a file in the working directory, or else in one of some folders."""
    for path in (Path(name), *(folder / name for folder in folders)):
        if os.path.isfile(path):
            return path
    raise MissingJobFile(f"there is no file {name}", "It is looked for in the working directory, then beside the job.")


def load_python_file(path: Path) -> object:
    """Run a Python file as a module. It can import its neighbours."""
    # The name is in no one's way, and is not in sys.modules afterwards, so Spark sends the functions by value.
    spec = importlib.util.spec_from_file_location(f"jod_functions_{path.stem}", path)
    if spec is None:
        raise UserError("this is not a Python file", place=str(path))
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path += [folder for folder in (str(path.absolute().parent), os.getcwd()) if folder not in sys.path]
    vars(module)["__easy_sql__"] = EASY_SQL_NAMES
    try:
        with file_errors(path):
            source = path.read_bytes()
        with raised_by(str(path), str(path)):
            exec(compile(SuppliedImports().visit(ast.parse(source, path)), path, "exec"), vars(module))
    finally:
        del sys.modules[spec.name]
    return module


def job_module(name: str | Path, folder: Path, packed: Mapping[str, object]) -> object:
    """Give the module of a function file: the one that a script carries, or else the file's."""
    return packed[str(name)] if str(name) in packed else load_python_file(find_job_file(name, folder))
