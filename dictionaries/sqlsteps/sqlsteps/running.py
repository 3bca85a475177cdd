"""Runs a job from Python."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from sqlsteps.backend import Backend
from sqlsteps.parsing import SqlJob, read_job
from sqlsteps.processor import ALL_PARTS
from sqlsteps.reports import StepReport
from sqlsteps.runs import run_with_parts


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
    job, db = job if isinstance(job, SqlJob) else read_job(job), db.engine if isinstance(db, Backend) else db
    return run_with_parts(ALL_PARTS, job, db, variables or {}, functions, dry_run, report, show_sql, audit)
