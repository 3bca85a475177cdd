"""Runs a job's steps, one after another."""

import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from etl.audit import audited, new_run_id
from etl.engines.transactional import Database
from etl.sql import bare_code, has_no_code
from utils.errors import UserError
from utils.secrets import hide_secrets
from utils.text import counted

from sqlsteps.calls import BadReference
from sqlsteps.context import JobContext, call_function
from sqlsteps.engines.base import Engine
from sqlsteps.engines.opening import audit_database, job_engine
from sqlsteps.expansion import ReferenceFiller
from sqlsteps.given_variables import unread_variables
from sqlsteps.parsing import SqlJob, Step
from sqlsteps.references import halve_percents, without_semicolons
from sqlsteps.reports import StepReport, report_text

# Where a database's error quotes the statement: in DuckDB and PostgreSQL, in Spark, and in ClickHouse.
QUOTED_STATEMENT = re.compile(
    r"\n\n?LINE \d+: .*\n *\^+|\n\n?== SQL(?s:.*)|[.:]? In scope (?s:.*?)(?=\. \([A-Z_]+\)|\Z)"
)


class StepFailed(UserError):
    """A failure of a job, with its file, line and step."""


class JobParts(NamedTuple):
    """The code that a run can call. A job's script holds only the parts that its job uses."""

    steps: Mapping[str, Callable[["JobRun", StepReport], object]]  # what runs each kind of step
    run: type["JobRun"]  # `FunctionRun`, unless the job calls no function
    templates: Callable[..., Any] | None = None  # `TemplateFiller`, if it uses a template
    functions: Sequence[Callable[[Engine], object]] = ()  # classes whose public methods are built-in functions
    modules: Mapping[str, object] = {}  # modules to use in place of the function files of these names


class JobRun:
    """A job on a database, with its variables and a report of each step."""

    def __init__(self, engine: Engine, job: SqlJob, parts: JobParts, variables: Mapping[str, Any]) -> None:
        self.engine, self.job, self.parts = engine, job, parts
        self.context = JobContext()
        self.context.add_vars(variables)
        self.reports = [StepReport(step) for step in job.steps]
        self.extra_cols: dict[str, str] = {}  # SQL for the columns that are added to each output
        self.previews: dict[int, str] = {}  # in a dry run, the temp view that stands for each output step
        self.handled: list[StepFailed] = []
        self.audit: Database | None = None  # where each step is recorded
        self.run_id = ""

    def register_funcs_from_pyfile(self, file: Path | str) -> None:
        raise UserError("this script holds no functions, as its job calls none", "Leave out --functions.")

    def run(self, dry_run: bool = False, report: bool = True, show_sql: bool = False) -> list[StepReport]:
        """Run every step, and print a report to standard error. It has the SQL if all went well, or if `show_sql`."""
        if self.engine.discards_writes:
            raise UserError("this backend is in a dry run", "Close its debugger first.")
        try:
            self.start(dry_run)
            for step in self.job.steps:
                if report and sys.stderr.isatty():
                    print(f"running {step}", file=sys.stderr)
                self.run_step(step)
            self.finish()
            show_sql = True
        finally:
            if report and self.reports[0].started:
                print(self.report_text(show_sql), file=sys.stderr)
            self.stop()
        return self.reports

    def report_text(self, with_sql: bool = True) -> str:
        closing = "; a dry run, so nothing was kept" if self.engine.dry_run else ""
        text = f"{report_text(self.reports, with_sql)} on {self.engine.engine}{closing}"
        return hide_secrets(text, self.context.secrets)

    def start(self, dry_run: bool, disposable: bool = False) -> None:
        """Do what comes before step 1. A test's `disposable` database keeps its writes, and gets no `prepare-sql`."""
        self.engine.dry_run, self.engine.doubled_percents = dry_run, self.job.backend == "postgres"
        self.handled, self.run_id = [], new_run_id()
        self.reports = [StepReport(step) for step in self.job.steps]
        for warning in self.job.warnings:
            print(f"warning: {warning}", file=sys.stderr)
        self.context.vars |= {"__context__": self.context, "__config__": self.job, "__dry_run__": dry_run}
        if dry_run and not disposable:
            self.engine.begin_dry_run()
        for line in () if disposable else self.job.prepare:
            with self._failing(f"{line.place}: prepare-sql"):
                for statement in self.engine.statements(line.text):
                    self.engine.run_native(statement)

    def finish(self) -> None:
        """Fail if the job went on past an error, or would lose its last writes."""
        if self.engine.abandon_transaction():
            raise StepFailed("the job began a transaction and did not end it, so that was rolled back", "Add a COMMIT.")
        if self.handled:
            cause = f"{len(self.handled)} of the steps failed, and the exception handler let the job go on"
            raise StepFailed(cause, "\n".join(map(str, self.handled)))

    def stop(self) -> None:
        """Undo a dry run."""
        if self.engine.discards_writes:
            self.engine.clean()

    def run_step(self, step: Step) -> StepReport:
        """Run one step. If it fails, raise unless there is an exception handler."""
        report = self.reports[step.number - 1] = StepReport(step, "running", started=datetime.now())
        self.context.vars["__step__"] = report
        start, skipped_before = time.perf_counter(), self.engine.skipped_statements
        try:
            with (
                audited(self.audit, self.run_id, repr(step), step.header.file) as entry,
                self._failing(f"{step.header.place}: {step}", step),
            ):
                if self._is_skipped(step):
                    bare_code(step.body, self.engine.dialect)  # fails if a comment is left open over the next steps
                    report.status = entry.detail = "skipped"
                else:
                    self.parts.steps[step.kind](self, report)
                    report.status, entry.rows_written = "succeeded", report.rows_written
        except BaseException as error:
            report.status = "failed"
            if not isinstance(error, StepFailed) or not self._pass_to_handler(error):
                raise
        finally:
            report.seconds = time.perf_counter() - start
            if count := self.engine.skipped_statements - skipped_before:
                report.messages.append(f"{counted(count, 'statement')} left out of the dry run")
        return report

    @contextmanager
    def _failing(self, place: str, step: Step | None = None) -> Iterator[None]:
        """Turn an error into a StepFailed that has its place and no secret, and roll back what the job left open."""
        try:
            yield
        except UserError as error:
            with suppress(UserError):
                self.engine.abandon_transaction()
            whole = cause = f"{error.place}: {error.cause}" if error.place else error.cause
            if not (step and self._is_plain(step)):  # the quotation could show any value, or half a password
                cause = QUOTED_STATEMENT.sub("", cause)
            if step and isinstance(error, BadReference):
                cause += next((f", used at {line.place}" for line in step.lines if error.written in line.text), "")
            failure = StepFailed(*self.context.secrets.hidden([cause, error.remedy or self._hint(cause), place]))
            raise failure from (error.__cause__ if failure.cause == whole else None)  # which would show it all

    def _hint(self, cause: str) -> str:
        """Point to Spark, which is Easy SQL's default, if DuckDB cannot read a job that names no backend."""
        unreadable = re.match(r"Parser Error|Catalog Error: \w+ Function", cause)
        hint = "The job ran on DuckDB. If it is written for Spark, give --db spark or add `-- backend: spark`."
        return hint if unreadable and self.engine.engine == "duckdb" and not self.job.backend else ""

    def _is_plain(self, step: Step) -> bool:
        """Tell whether a step's SQL is as it is written, and holds no secret."""
        is_filled = step.call or re.search(r"[$@]\{", step.body)
        return not is_filled and self.context.secrets.hidden(step.body) == step.body

    def _pass_to_handler(self, error: StepFailed) -> bool:
        """Call the job's exception handler, and tell whether it has one."""
        handler = self.context.vars.get("__exception_handler__")
        if not handler or str(handler).upper() == "NULL":
            return False
        with self._failing(f"{error}\nThen the exception handler failed"):
            call_function("the handler", ReferenceFiller(self.context).call_written(str(handler)), [error])
        self.handled.append(error)
        return True

    def _is_skipped(self, step: Step) -> bool:
        if self.context.is_on("__skip_all__"):
            return True
        if step.kind in ("check", "log") and self.context.is_on(f"__no_{step.kind}__"):
            return True
        return step.condition is not None and not ReferenceFiller(self.context).call(step.condition)

    def expanded(self, body: str) -> str:
        """Fill the templates, then the variables, then the calls."""
        dialect, templates = self.engine.dialect, self.parts.templates
        sql = templates(self.context.templates, dialect).fill(body) if templates else body
        return ReferenceFiller(self.context, dialect).fill(halve_percents(sql) if self.engine.doubled_percents else sql)

    def query(self, report: StepReport) -> str:
        """Expand a step's body, which must be a query, and put it in the report."""
        report.select_sql = without_semicolons(self.expanded(report.step.body), self.engine.dialect)
        if has_no_code(report.select_sql, self.engine.dialect):
            raise UserError("the step has no query")
        return report.select_sql


def run_with_parts(
    parts: JobParts,
    job: SqlJob,
    db: Any,
    variables: Mapping[str, Any],
    functions: Iterable[Path | str] = (),
    dry_run: bool = False,
    report: bool = True,
    show_sql: bool = False,
    audit: str | None = None,
) -> list[StepReport]:
    """Run a job with only the kinds of step and the functions in `parts`. An Engine given as `db` stays open."""
    for warning in unread_variables(job, variables, [text for text in variables.values() if isinstance(text, str)]):
        print(f"warning: {warning}", file=sys.stderr)
    with ExitStack() as stack:
        engine = db if isinstance(db, Engine) else stack.enter_context(job_engine(job, db, dry_run))
        run = parts.run(engine, job, parts, variables)
        run.audit = stack.enter_context(audit_database(audit)) if audit and not dry_run else None
        for file in functions:
            run.register_funcs_from_pyfile(file)
        return run.run(dry_run, report, show_sql)
