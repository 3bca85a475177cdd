"""What happened in each step, and how that and a step's rows are shown."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from etl.engines.base import QueryResult

from sqlsteps.context import value_text
from sqlsteps.parsing import Step


@dataclass
class StepReport:
    """One step of one run. Functions get it as `${__step__}`."""

    step: Step
    status: str = "not run"  # or running, succeeded, skipped or failed
    select_sql: str = ""  # the body, expanded
    started: datetime | None = None
    seconds: float = 0.0
    messages: list[str] = field(default_factory=list)
    rows_written: int = 0

    def collect_report(self, status: object = None, message: object = None) -> None:
        """Add a message to the report. The status is the runner's to set."""
        if message:
            self.messages.append(str(message))

    def __repr__(self) -> str:
        return f"{self.step}: {self.status}"


def report_text(reports: Sequence[StepReport], with_sql: bool) -> str:
    """Lay out a run: a line for each step, with its messages and perhaps its SQL below."""
    lines, width = [], len(str(len(reports)))
    for report in reports:
        header = report.step.header.text.partition("=")[2].strip()
        timing = f"{report.started:%H:%M:%S} {report.seconds:7.2f}s" if report.started else ""
        lines.append(f"{report.step.number:>{width}}  {report.status:9}  {timing:17}  {header}")
        margin = " " * (width + 4)
        if with_sql and report.select_sql:
            lines.append(textwrap.indent(report.select_sql, f"{margin}| ", lambda _: True))
        lines += [textwrap.indent(message, margin) for message in report.messages]
    statuses = [report.status for report in reports]
    counts = ", ".join(f"{statuses.count(status)} {status}" for status in dict.fromkeys(statuses))
    return "\n".join([*lines, f"{counts} in {sum(report.seconds for report in reports):.2f}s"])


def rows_text(names: Sequence[str], values: Sequence[Sequence[object]]) -> str:
    """Lay rows out in columns.

    >>> print(rows_text(["city", "n"], [("Oslo", None)]))
    city | n
    -----+-----
    Oslo | NULL
    """
    cells = [list(names), *(["NULL" if value is None else value_text(value) for value in row] for row in values)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = [" | ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
    return "\n".join([lines[0], "-+-".join("-" * width for width in widths), *lines[1:]])


def result_text(result: QueryResult, most: int) -> str:
    """Lay out the first rows of a result, and say if it has none or more."""
    names, rows = result
    note = "(no rows)" if not rows else f"(the first {most} rows)" if len(rows) > most else ""
    return "\n".join(filter(None, [rows_text(names, rows[:most]) if names else "", note]))
