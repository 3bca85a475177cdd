"""What function files import from `easy_sql`, mostly for their annotations, so that it need not be installed."""

import ast
import re
from typing import Any, NamedTuple

from utils.errors import UserError

from sqlsteps.alerts import Alerter, AlertFunc
from sqlsteps.backend import Backend, RdbBackend, ResultRow, ResultTable, SparkBackend
from sqlsteps.context import JobContext
from sqlsteps.reports import StepReport


class StandIn(NamedTuple):
    """What takes the place of one of Easy SQL's names, and where a script imports it from."""

    module: str
    name: str
    value: object
    is_factory: bool = False  # the value is called on import, so that a job which never imports it sets nothing up


def job_logger() -> Any:
    """Give what a function file gets as Easy SQL's `logger`, which writes to standard error."""
    import logging

    logger = logging.getLogger("sqlsteps")
    if not logger.handlers:
        logger.addHandler(logging.StreamHandler())
        logger.setLevel(logging.INFO)
        logger.propagate = False
    return logger


# The stand-in for each of Easy SQL's names.
# jod: uses
EASY_SQL_NAMES = {
    "Alerter": StandIn("sqlsteps.alerts", "Alerter", Alerter),
    "AlertFunc": StandIn("sqlsteps.alerts", "AlertFunc", AlertFunc),
    "Backend": StandIn("sqlsteps.backend", "Backend", Backend),
    "RdbBackend": StandIn("sqlsteps.backend", "RdbBackend", RdbBackend),
    "SparkBackend": StandIn("sqlsteps.backend", "SparkBackend", SparkBackend),
    "Table": StandIn("sqlsteps.backend", "ResultTable", ResultTable),
    "Row": StandIn("sqlsteps.backend", "ResultRow", ResultRow),
    "Step": StandIn("sqlsteps.reports", "StepReport", StepReport),
    "ProcessorContext": StandIn("sqlsteps.context", "JobContext", JobContext),
    "VarsContext": StandIn("sqlsteps.context", "JobContext", JobContext),
    "SqlProcessorException": StandIn("utils.errors", "UserError", UserError),
    "logger": StandIn("sqlsteps.easy_names", "job_logger", job_logger, is_factory=True),
}


def supplied_import(name: str, alias: str, in_script: bool) -> str:
    """Write one line that binds `alias` to the stand-in for one of Easy SQL's names.

    >>> supplied_import("logger", "log", in_script=False)
    "log = __easy_sql__['logger'].value; log = log()"
    """
    module, word, _, is_factory = EASY_SQL_NAMES[name]
    line = f"from {module} import {word} as {alias}" if in_script else f"{alias} = __easy_sql__[{name!r}].value"
    return f"{line}; {alias} = {alias}()" if is_factory else line


def with_supplied_imports(source: str, file: str, in_script: bool) -> str:
    """Make Python source take the stand-ins in place of Easy SQL's names, with each line where it was.

    A script imports them. Otherwise they come from `__easy_sql__`, so that other code sees the real package, or none.

    >>> with_supplied_imports("from easy_sql.sql_processor import (\\n    Step)  # for types\\n", "f.py", True)
    'from sqlsteps.reports import StepReport as Step  # for types\\n\\n'
    """
    lines = re.split(b"(?<=\n)", source.encode())  # as the columns of a tree count bytes
    imports = [node for node in ast.walk(ast.parse(source, file)) if isinstance(node, ast.ImportFrom)]
    for node in sorted(imports, key=lambda node: (node.lineno, node.col_offset), reverse=True):
        from_easy_sql = not node.level and str(node.module).startswith("easy_sql.")
        if from_easy_sql and all(alias.name in EASY_SQL_NAMES for alias in node.names):
            first, last = node.lineno - 1, (node.end_lineno or node.lineno) - 1
            ours = (supplied_import(one.name, one.asname or one.name, in_script) for one in node.names)
            line = lines[first][: node.col_offset] + "; ".join(ours).encode() + lines[last][node.end_col_offset :]
            lines[first : last + 1] = [line, *[b"\n"] * (last - first)]
    return b"".join(lines).decode()
