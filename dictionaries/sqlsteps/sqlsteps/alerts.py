"""The functions with which a job tells people of rows that break a rule, or of a failed step."""

import sys
from collections.abc import Callable

from sqlsteps.backend import Backend
from sqlsteps.context import JobContext, value_text
from sqlsteps.expansion import ReferenceFiller
from sqlsteps.reports import StepReport

# How many rows one alert describes.
MOST_ALERT_ROWS = 10


class Alerter:
    """Sends an alert through a job's own function `send_alert(message, users)`, or else to standard error."""

    _context: JobContext | None = None  # a subclass need not call __init__

    def __init__(self, context: JobContext | None = None) -> None:
        self._context = context

    def send_alert(self, msg: str, mentioned_users: str = "") -> None:
        context = self._context or JobContext()
        msg = context.secrets.hidden(msg)
        if "send_alert" in context.functions and not context.is_on("__dry_run__"):
            context.call("send_alert", [msg, mentioned_users])
        else:
            print(f"alert for {mentioned_users or 'anyone'}: {msg}", file=sys.stderr)


class AlertFunc:
    """The alert functions, under Easy SQL's names. An alert does not stop the job."""

    def __init__(self, backend: Backend, alerter: Alerter) -> None:
        self._backend, self._alerter = backend, alerter

    def alert(self, step: StepReport, context: JobContext, rule: str, condition: str, text: str, users: str) -> None:
        self.alert_with_backend(self._backend, step, context, rule, condition, text, users)

    def alert_with_backend(
        self, backend: Backend, step: StepReport, context: JobContext, rule: str, condition: str, text: str, users: str
    ) -> None:
        """Send `text` for the rows of the step's query that fail `condition`. In both, `{name}` is a column."""
        lines = []
        for row in backend.exec_sql(step.select_sql):
            values = row.as_dict()
            context.add_vars({name: None if value is None else value_text(value) for name, value in values.items()})
            if not ReferenceFiller(context).call_written(condition):
                lines.append(text.format(**values))
        if lines:
            step.collect_report(message=f"{rule}: {len(lines)} of the rows raised an alert")
            more = [f"and {len(lines) - MOST_ALERT_ROWS} more"] if len(lines) > MOST_ALERT_ROWS else []
            self._alerter.send_alert("\n".join(lines[:MOST_ALERT_ROWS] + more), users)

    def alert_exception_handler(self, rule: str, users: str) -> Callable[[Exception], None]:
        return lambda error: self._alerter.send_alert(f"{rule} failed: {error}", users)
