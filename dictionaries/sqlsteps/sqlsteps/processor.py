"""Runs a job's steps, one after another."""

import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

from etl.audit import audited, new_run_id
from etl.database import Database
from etl.sql import is_blank, split_statements
from utils.errors import UserError
from utils.secrets import hide_secrets

from sqlsteps.backend import Backend, ResultTable
from sqlsteps.calls import BadReference
from sqlsteps.context import RUNNER_VARIABLES, JobContext, call_function, shown_value, value_text
from sqlsteps.engines.base import QueryResult
from sqlsteps.engines.opening import backend_url, open_engine
from sqlsteps.expansion import ReferenceFiller
from sqlsteps.function_files import job_module, module_functions
from sqlsteps.functions import standard_functions
from sqlsteps.outputs import output_options, output_table, verify_output, with_columns, write_output
from sqlsteps.parsing import SqlJob, Step, parse_job
from sqlsteps.references import halve_percents, without_semicolons
from sqlsteps.reports import StepReport, report_text
from sqlsteps.templates import TemplateFiller, template_text

# Where a database's error quotes the statement: in DuckDB and PostgreSQL, in Spark, and in ClickHouse.
QUOTED_STATEMENT = re.compile(
    r"\n\n?LINE \d+: .*\n *\^+|\n\n?== SQL(?s:.*)|[.:]? In scope (?s:.*?)(?=\. \([A-Z_]+\)|\Z)"
)


class StepFailed(UserError):
    """A failure of a job, with its file, line and step."""


def same_value(actual: object, expected: object) -> bool:
    """Compare as Python does, but take a float to mean the decimal that it is written as.

    >>> same_value(Decimal("0.10"), 0.1), same_value(2, 2.0), same_value(1, "1"), same_value(None, None)
    (True, True, False, True)
    """
    if {type(actual), type(expected)} == {Decimal, float}:
        return Decimal(str(actual)) == Decimal(str(expected))
    return actual == expected


def check_rows(result: QueryResult) -> None:
    """Fail unless there are rows, and each has equal `actual` and `expected`."""
    names = [name.lower() for name in result.names]
    if names.count("actual") != 1 or names.count("expected") != 1:
        raise UserError("a check needs one column named actual and one named expected")
    if not result.rows:
        raise UserError("the check failed: its query gave no row")
    actual, expected = names.index("actual"), names.index("expected")
    wrong = [row for row in result.rows if not same_value(row[actual], row[expected])]
    if wrong:
        shown = [shown_value(value) for value in wrong[0]]
        count = f" in {len(wrong)} of {len(result.rows)} rows, first" if len(result.rows) > 1 else ""
        raise UserError(f"the check failed{count}: actual is {shown[actual]}, expected is {shown[expected]}")


class SqlProcessor:
    """A job, ready to run on a Backend, a URL, a connection or a SparkSession.

    A Backend is the caller's to `clean`. With anything else, `run` cleans up.

    >>> job = SqlProcessor("sqlite://", "-- target=variables\\nselect ${n} + 1 as m", variables={"n": 1})
    >>> job.run(report=False)
    [step 1 (variables): succeeded]
    >>> job.variables["m"]
    '2'
    """

    def __init__(
        self,
        backend: Any,
        sql: str | SqlJob,
        extra_cols: Mapping[str, str] | Iterable[Any] | None = None,
        variables: Mapping[str, Any] | None = None,
        templates: Mapping[str, str] | None = None,
        includes: Mapping[str, str] | None = None,
        base_dir: Path | str | None = None,
    ) -> None:
        self.job = parse_job(sql, folder=Path(base_dir or ""), includes=includes) if isinstance(sql, str) else sql
        self.owns_backend = not isinstance(backend, Backend)
        self.backend = job_backend(self.job, backend) if self.owns_backend else backend
        self.engine, self.context = self.backend.engine, JobContext()
        pairs: Iterable[Any] = extra_cols.items() if isinstance(extra_cols, Mapping) else extra_cols or ()
        self.extra_cols = dict((pair.name, pair.value) if hasattr(pair, "value") else pair for pair in pairs)
        self.context.add_vars(variables or {})
        self.context.functions = standard_functions(self.backend, self.context)
        for name, text in (templates or {}).items():
            self.context.templates[name.lower()] = template_text(text, self.engine.dialect)
        self.reports = [StepReport(step) for step in self.job.steps]
        self.packed_modules: Mapping[str, object] = {}  # the function files that a script carries
        self.previews: dict[int, str] = {}  # in a dry run, the temp view that stands for each output step
        self.handled: list[StepFailed] = []
        self.dry_run = False
        self.audit: Database | None = None  # where each step is recorded
        self.run_id = ""
        self._udfs: dict[str, Callable[..., Any]] = {}
        self._own_functions: dict[str, Callable[..., Any]] = {}

    @property
    def variables(self) -> dict[str, Any]:
        return {name: value for name, value in self.context.vars.items() if name not in RUNNER_VARIABLES}

    @property
    def templates(self) -> dict[str, str]:
        return self.context.templates

    def add_vars(self, values: Mapping[str, Any]) -> None:
        self.context.add_vars(values)

    def set_vars(self, values: Mapping[str, Any]) -> None:
        self.context.set_vars(values)

    def register_funcs(self, functions: Mapping[str, Callable[..., Any]]) -> None:
        self._own_functions |= functions

    def register_funcs_from_pyfile(self, file: Path | str) -> None:
        self.register_funcs(module_functions(self._module(file)))

    def register_udfs(self, functions: Mapping[str, Callable[..., Any]]) -> None:
        self._udfs |= functions

    def register_udfs_from_pyfile(self, file: Path | str) -> None:
        self.register_udfs(module_functions(self._module(file), own_only=True))

    def _module(self, file: Path | str) -> object:
        return job_module(file, self.job.folder, self.packed_modules)

    def run(self, dry_run: bool = False, report: bool = True, show_sql: bool = False) -> list[StepReport]:
        """Run every step, and print a report to standard error. It has the SQL if all went well, or if `show_sql`."""
        if self.engine.rehearsing:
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
        closing = "; a dry run, so nothing was kept" if self.dry_run else ""
        return hide_secrets(
            f"{report_text(self.reports, with_sql)} on {self.engine.name}{closing}", self.context.secrets
        )

    def start(self, dry_run: bool, disposable: bool = False) -> None:
        """Do what comes before step 1. A test's `disposable` database needs no shielding and no `prepare-sql`."""
        self.dry_run = self.engine.dry_run = dry_run
        self.backend.doubled_percents = self.job.backend == "postgres"
        self.handled, self.run_id = [], new_run_id()
        self.reports = [StepReport(step) for step in self.job.steps]
        for warning in self.job.warnings:
            print(f"warning: {warning}", file=sys.stderr)
        self.context.vars |= {"__context__": self.context, "__backend__": self.backend}
        self.context.vars |= {"__config__": self.job, "__dry_run__": dry_run}
        for file in self.job.listed("func_file_path"):
            self.context.functions |= module_functions(self._module(file))
        self.context.functions |= self._own_functions
        if not disposable:
            self._prepare_database()
        with self._failing("UDFs"):
            self._install_udfs()

    def _prepare_database(self) -> None:
        if self.dry_run:
            self.engine.begin_rehearsal()
        for line in self.job.prepare:
            with self._failing(f"{line.place}: prepare-sql"):
                self.backend.exec_native_sql(line.text)

    def _install_udfs(self) -> None:
        udfs: dict[str, Callable[..., Any]] = {}
        for file in self.job.listed("udf_file_path"):
            udfs |= module_functions(self._module(file), own_only=True)
        for name, function in (udfs | self._udfs).items():
            call_function(name, self.engine.add_sql_functions, [{name: function}])
        for initializer in self.job.listed("scala_udf_initializer") if self.backend.is_spark_backend else []:
            self.context.call("call_java", [initializer, "initUdfs"])

    def finish(self) -> None:
        """Fail if the job went on past an error, or would lose its last writes."""
        if self.engine.abandon_transaction():
            raise StepFailed("the job began a transaction and did not end it, so that was rolled back", "Add a COMMIT.")
        if self.handled:
            cause = f"{len(self.handled)} of the steps failed, and the exception handler let the job go on"
            raise StepFailed(cause, "\n".join(map(str, self.handled)))

    def stop(self) -> None:
        """Undo a dry run, and clean up unless that is the caller's to do."""
        if self.owns_backend:
            self.backend.clean()
        elif self.engine.rehearsing:
            self.engine.clean()

    def run_step(self, step: Step) -> StepReport:
        """Run one step. If it fails, raise unless there is an exception handler."""
        report = self.reports[step.number - 1] = StepReport(step, "running", started=datetime.now())
        self.context.vars["__step__"] = report
        start, held_back = time.perf_counter(), self.engine.held_back
        try:
            with (
                audited(self.audit, self.run_id, repr(step), step.header.file) as entry,
                self._failing(f"{step.header.place}: {step}", step),
            ):
                report.status = "skipped" if self._is_skipped(step) else self._perform(step, report)
                entry.rows_written, entry.detail = report.rows_written, "skipped" * (report.status == "skipped")
        except BaseException as error:
            report.status = "failed"
            if not isinstance(error, StepFailed) or not self._handle(error):
                raise
        finally:
            report.seconds = time.perf_counter() - start
            if count := self.engine.held_back - held_back:
                report.messages.append(f"{count} statement{'s' * (count > 1)} left out of the dry run")
        return report

    @contextmanager
    def _failing(self, place: str, step: Step | None = None) -> Iterator[None]:
        """Give an error its place, and take the secrets out of it."""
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
        return hint if unreadable and self.engine.name == "duckdb" and not self.job.backend else ""

    def _is_plain(self, step: Step) -> bool:
        """Tell whether a step's SQL is as it is written, and holds no secret."""
        return (
            not (step.call or re.search(r"[$@]\{", step.body)) and self.context.secrets.hidden(step.body) == step.body
        )

    def _handle(self, error: StepFailed) -> bool:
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
        dialect = self.engine.dialect
        sql = TemplateFiller(self.context.templates, dialect).fill(body)
        return ReferenceFiller(self.context, dialect).fill(
            halve_percents(sql) if self.backend.doubled_percents else sql
        )

    def _perform(self, step: Step, report: StepReport) -> str:
        dialect = self.engine.dialect
        if step.kind == "template":
            self.context.templates[step.name.lower()] = template_text(step.body, dialect)
            return "succeeded"
        sql = self.expanded(step.body)
        report.select_sql = sql if step.kind == "action" else without_semicolons(sql, dialect)
        if step.call:
            if not ReferenceFiller(self.context).call(step.call) and step.kind == "check":
                raise UserError("; ".join([f"the check failed: {step.call.function} is false", *report.messages]))
        elif step.kind == "action":
            for statement in split_statements(sql, dialect):
                self.engine.run(statement)
        elif is_blank(report.select_sql, dialect):
            raise UserError("the step has no query")
        else:
            self._use_query(step, report, report.select_sql)
        return "succeeded"

    def _use_query(self, step: Step, report: StepReport, sql: str) -> None:
        match step.kind:
            case "variables":
                names, found = self.engine.exact_rows(sql, 1)
                for row in found:
                    texts = (None if value is None else value_text(value) for value in row)
                    self.context.add_vars(dict(zip(names, texts, strict=True)))
            case "list_variables":
                names, found = self.engine.exact_rows(sql)
                self.context.add_list_vars({name: [row[at] for row in found] for at, name in enumerate(names)})
            case "temp" | "cache" | "broadcast":
                uncached = step.kind == "cache" and self.context.is_on("__no_cache__")
                self.engine.define_view(step.name, sql, "temp" if uncached else step.kind)
            case "log":
                print(
                    f"{step.name or 'log'}:\n{ResultTable(self.engine, self.engine.exact_rows(sql, 21)).text()}\n",
                    flush=True,
                )
            case "check":
                check_rows(self.engine.exact_rows(sql))
            case "output":
                report.messages.append(self._output(step, report, with_columns(self.engine, sql, self.extra_cols)))

    def _output(self, step: Step, report: StepReport, sql: str) -> str:
        options = output_options(self.context)
        if not self.dry_run:
            count = report.rows_written = write_output(self.engine, step.name, sql, options)
            return f"{count:,} row{'s' * (count != 1)} {'appended' if options.append else 'written'}"
        view = re.sub(r"\W", "_", f"{output_table(self.engine, step.name).name[:40]}_output_{step.number}")
        if options.partition and options.static is not None:
            sql = with_columns(self.engine, sql, {options.partition: self.engine.dialect.literal(options.static)})
        self.engine.define_view(view, sql)
        self.previews[step.number] = view
        types = self.context.is_on("__dry_run_verify_output_schema_type__")
        if types or self.context.is_on("__dry_run_verify_output_schema__"):
            verify_output(self.engine, step.name, sql, options, types)
        return f"not written; its rows are in the temp view {view}"


def job_backend(job: SqlJob, database: Any, dry_run: bool = False) -> Backend:
    """Open a job's database: the one that is given, or that its `-- backend:` line names, or else the default."""
    if database is None or isinstance(database, str):
        database = open_engine(backend_url(database or job.backend), job.engine_config, dry_run)
    return Backend(database)
