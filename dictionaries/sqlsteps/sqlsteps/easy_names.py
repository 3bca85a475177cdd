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


def is_supplied(node: ast.ImportFrom) -> bool:
    """Tell whether an import asks Easy SQL only for what has a stand-in."""
    from_easy_sql = not node.level and str(node.module).startswith("easy_sql.")
    return from_easy_sql and all(alias.name in EASY_SQL_NAMES for alias in node.names)


class SuppliedImports(ast.NodeTransformer):
    """Makes a function file take Easy SQL's names from `__easy_sql__`. Other code sees the real package, or none."""

    def visit_ImportFrom(self, node: ast.ImportFrom) -> object:
        if not is_supplied(node):
            return node
        bindings = "; ".join(f"{name.asname or name.name} = __easy_sql__[{name.name!r}].value" for name in node.names)
        return ast.increment_lineno(ast.parse(bindings), node.lineno - 1).body


def with_supplied_imports(source: str) -> str:
    """Make Python source import the stand-ins in place of Easy SQL's names, for a script.

    >>> with_supplied_imports("from easy_sql.sql_processor import (\\n    Step,\\n)  # for types\\n")
    'from sqlsteps.reports import StepReport as Step  # for types\\n'
    """
    lines = re.split(b"(?<=\n)", source.encode())  # as the columns of a tree count bytes
    imports = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.ImportFrom)]
    for node in sorted(imports, key=lambda node: (node.lineno, node.col_offset), reverse=True):
        if is_supplied(node):
            first, last = node.lineno - 1, (node.end_lineno or node.lineno) - 1
            ours = "; ".join(map(stand_in_import, node.names)).encode()
            lines[first : last + 1] = [lines[first][: node.col_offset] + ours + lines[last][node.end_col_offset :]]
    return b"".join(lines).decode()


def stand_in_import(alias: ast.alias) -> str:
    """Write the import that takes the place of one of Easy SQL's names."""
    module, name, _ = EASY_SQL_NAMES[alias.name]
    return f"from {module} import {name} as {alias.asname or alias.name}"
