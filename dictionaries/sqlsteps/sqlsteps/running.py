"""Runs a job from Python."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from etl.database import Database
from utils.errors import UserError

from sqlsteps.backend import Backend
from sqlsteps.engines.opening import backend_url, engine_name, open_engine
from sqlsteps.given_variables import unread_variables
from sqlsteps.parsing import SqlJob, read_job
from sqlsteps.processor import ALL_PARTS
from sqlsteps.reports import StepReport
from sqlsteps.runs import JobParts, JobRun, job_backend


def run_sql_job(
    job: Path | str | SqlJob,
    db: Any = None,
    variables: Mapping[str, Any] | None = None,
    functions: Iterable[Path | str] = (),
    dry_run: bool = False,
    report: bool = True,
    show_sql: bool = False,
    audit: str | None = None,
) -> list[StepReport]:
    """Run a job's file, and give what happened in each step. A failure raises UserError.

    Args:
        job: the file, or a job that has been parsed.
        db: a URL, or the caller's connection, Backend or SparkSession. By default, what `-- backend:` says.
        variables: the values that the job starts with.
        functions: Python files whose functions the job may call.
        dry_run: write nothing that lasts.
        report: print a report of the steps to standard error.
        show_sql: put the expanded SQL in the report of a failed job too.
        audit: the URL of a database in whose audit table each step is recorded, unless this is a dry run.
    """
    parsed = job if isinstance(job, SqlJob) else read_job(job)
    with prepared_run(parsed, ALL_PARTS, db, variables or {}, functions, dry_run, audit) as run:
        return run.run(dry_run, report, show_sql)


@contextmanager
def prepared_run(
    job: SqlJob,
    parts: JobParts,
    db: Any,
    variables: Mapping[str, Any],
    functions: Iterable[Path | str],
    dry_run: bool,
    audit: str | None,
) -> Iterator[JobRun]:
    """Check a job's variables, load its function files, and open its databases for a block."""
    for warning in unread_variables(job, variables, [text for text in variables.values() if isinstance(text, str)]):
        print(f"warning: {warning}", file=sys.stderr)
    with ExitStack() as stack:
        backend = db if isinstance(db, Backend) else stack.enter_context(job_backend(job, db, dry_run))
        run = JobRun(backend, job, parts, variables)
        run.audit = stack.enter_context(audit_database(audit)) if audit and not dry_run else None
        for file in functions:
            run.own_functions |= run.file_functions(file)
        yield run


def audit_database(url: str) -> Database:
    """Connect to the database of the audit table, through the engines that this script holds."""
    if engine_name(url) in ("clickhouse", "spark"):
        raise UserError("the audit table must be in DuckDB, SQLite or PostgreSQL")
    engine = open_engine(backend_url(url))
    assert isinstance(engine, Database)
    return engine
