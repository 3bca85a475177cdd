"""What function files import from `easy_sql`, mostly for their annotations, so that it need not be installed."""

import ast
import logging
import re
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

from utils.errors import UserError

from sqlsteps.backend import Backend, RdbBackend, ResultRow, ResultTable, SparkBackend
from sqlsteps.context import JobContext
from sqlsteps.reports import StepReport


def stderr_logger(name: str) -> logging.Logger:
    """Give a logger that writes information, and all that is graver, to standard error."""
    logger = logging.getLogger(name)
    if not logger.handlers:
        logger.addHandler(logging.StreamHandler())
        logger.setLevel(logging.INFO)
        logger.propagate = False
    return logger


# What a function file gets as Easy SQL's `logger`.
JOB_LOGGER = stderr_logger("sqlsteps")
# For each of Easy SQL's names, the module and the name that a script imports in its place, and what that is.
EASY_SQL_NAMES: dict[str, tuple[str, str, object]] = {
    "Backend": ("sqlsteps.backend", "Backend", Backend),
    "RdbBackend": ("sqlsteps.backend", "RdbBackend", RdbBackend),
    "SparkBackend": ("sqlsteps.backend", "SparkBackend", SparkBackend),
    "Table": ("sqlsteps.backend", "ResultTable", ResultTable),
    "Row": ("sqlsteps.backend", "ResultRow", ResultRow),
    "Step": ("sqlsteps.reports", "StepReport", StepReport),
    "ProcessorContext": ("sqlsteps.context", "JobContext", JobContext),
    "VarsContext": ("sqlsteps.context", "JobContext", JobContext),
    "SqlProcessorException": ("utils.errors", "UserError", UserError),
    "logger": ("sqlsteps.easy_names", "JOB_LOGGER", JOB_LOGGER),
}


def is_supplied(module: str, names: Sequence[str]) -> bool:
    """Tell whether `from MODULE import NAMES` asks Easy SQL only for what has a stand-in.

    >>> is_supplied("easy_sql.logger", ["logger"]), is_supplied("easy_sql.logger", ["logger", "log_time"])
    (True, False)
    """
    return module.startswith("easy_sql.") and bool(names) and all(name in EASY_SQL_NAMES for name in names)


def import_for_job(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
    """Be `__import__` for a function file. Other code in the process still sees the real package, or none."""
    if not level and is_supplied(name, fromlist):
        return SimpleNamespace(**{each: EASY_SQL_NAMES[each][2] for each in fromlist})
    return __import__(name, globals, locals, fromlist, level)


def with_supplied_imports(source: str) -> str:
    """Make Python source import the stand-ins in place of Easy SQL's names, for a script.

    >>> with_supplied_imports("from easy_sql.sql_processor import (\\n    Step,\\n)  # for types\\n")
    'from sqlsteps.reports import StepReport as Step  # for types\\n'
    """
    lines = re.split(b"(?<=\n)", source.encode())  # as the columns of a tree count bytes
    imports = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.ImportFrom) and not node.level]
    for node in sorted(imports, key=lambda node: (node.lineno, node.col_offset), reverse=True):
        if is_supplied(node.module or "", [alias.name for alias in node.names]):
            first, last = node.lineno - 1, (node.end_lineno or node.lineno) - 1
            ours = "; ".join(map(stand_in_import, node.names)).encode()
            lines[first : last + 1] = [lines[first][: node.col_offset] + ours + lines[last][node.end_col_offset :]]
    return b"".join(lines).decode()


def stand_in_import(alias: ast.alias) -> str:
    """Write the import that takes the place of one of Easy SQL's names."""
    module, name, _ = EASY_SQL_NAMES[alias.name]
    return f"from {module} import {name} as {alias.asname or alias.name}"
