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


class JobLogger:
    """Stands for a logger that writes information, and all that is graver, to standard error."""

    def __getattr__(self, name: str) -> Any:
        import logging

        logger = logging.getLogger("sqlsteps")
        if not logger.handlers:
            logger.addHandler(logging.StreamHandler())
            logger.setLevel(logging.INFO)
            logger.propagate = False
        return getattr(logger, name)


# What a function file gets as Easy SQL's `logger`.
JOB_LOGGER = JobLogger()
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
    "logger": StandIn("sqlsteps.easy_names", "JOB_LOGGER", JOB_LOGGER),
}


def with_supplied_imports(source: str, file: str, in_script: bool) -> str:
    """Make Python source take the stand-ins in place of Easy SQL's names, with each line where it was.

    A script imports them. Otherwise they come from `__easy_sql__`, so that other code sees the real package, or none.

    >>> with_supplied_imports("from easy_sql.sql_processor import (\\n    Step)  # for types\\n", "f.py", True)
    'from sqlsteps.reports import StepReport as Step  # for types\\n\\n'
    """
    form = "from {0.module} import {0.name} as {2}" if in_script else "{2} = __easy_sql__[{1!r}].value"
    lines = re.split(b"(?<=\n)", source.encode())  # as the columns of a tree count bytes
    imports = [node for node in ast.walk(ast.parse(source, file)) if isinstance(node, ast.ImportFrom)]
    for node in sorted(imports, key=lambda node: (node.lineno, node.col_offset), reverse=True):
        from_easy_sql = not node.level and str(node.module).startswith("easy_sql.")
        if from_easy_sql and all(alias.name in EASY_SQL_NAMES for alias in node.names):
            first, last = node.lineno - 1, (node.end_lineno or node.lineno) - 1
            ours = (form.format(EASY_SQL_NAMES[one.name], one.name, one.asname or one.name) for one in node.names)
            line = lines[first][: node.col_offset] + "; ".join(ours).encode() + lines[last][node.end_col_offset :]
            lines[first : last + 1] = [line, *[b"\n"] * (last - first)]
    return b"".join(lines).decode()
