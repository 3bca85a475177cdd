"""Runs a job from Python or from the command line."""

import argparse
import re
import shlex
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from urllib.parse import unquote_plus

from etl.database import Database
from utils.errors import UserError

from sqlsteps.backend import Backend
from sqlsteps.calls import comma_list
from sqlsteps.engines.opening import backend_url, engine_name, open_engine
from sqlsteps.given_variables import unread_variables
from sqlsteps.parsing import SqlJob, read_job
from sqlsteps.processor import SqlProcessor, job_backend
from sqlsteps.reports import StepReport


def run_sql_job(
    job: Path | str | SqlJob,
    db: Any = None,
    variables: Mapping[str, Any] | None = None,
    functions: Iterable[Path | str] = (),
    dry_run: bool = False,
    report: bool = True,
    show_sql: bool = False,
    modules: Mapping[str, object] | None = None,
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
        modules: modules to use in place of the function files of these names.
        audit: the URL of a database in whose audit table each step is recorded, unless this is a dry run.
    """
    parsed = job if isinstance(job, SqlJob) else read_job(job)
    texts = [value for value in (variables or {}).values() if isinstance(value, str)]
    for warning in unread_variables(parsed, variables or {}, texts):
        print(f"warning: {warning}", file=sys.stderr)
    with ExitStack() as stack:
        backend = db if isinstance(db, Backend) else stack.enter_context(job_backend(parsed, db, dry_run))
        processor = SqlProcessor(backend, parsed, variables=variables)
        processor.packed_modules = modules or {}
        processor.audit = stack.enter_context(audit_database(audit)) if audit and not dry_run else None
        for file in functions:
            processor.register_funcs_from_pyfile(file)
        return processor.run(dry_run, report, show_sql)


def audit_database(url: str) -> Database:
    """Connect to the database of the audit table, through the engines that this script holds."""
    if engine_name(url) in ("clickhouse", "spark"):
        raise UserError("the audit table must be in DuckDB, SQLite or PostgreSQL")
    engine: Any = open_engine(backend_url(url))
    database: Database = engine.database
    return database


def variable_option(text: str) -> list[tuple[str, str]]:
    """Read `name=value`, taking the value as it is."""
    name, equals, value = text.partition("=")
    if not equals or not re.fullmatch(r"\w+", name.strip()):
        raise argparse.ArgumentTypeError("write NAME=VALUE, with letters, digits and _ in the name")
    if re.search("[\udc80-\udcff]", value):
        raise argparse.ArgumentTypeError(f"the value of {name} is not UTF-8 text")
    return [(name.strip(), value)]


def encoded_variables_option(text: str) -> list[tuple[str, str]]:
    """Read Easy SQL's list of URL-encoded values.

    >>> encoded_variables_option("a=x+y,b=1%2C2")
    [('a', 'x y'), ('b', '1,2')]
    """
    items = (re.sub(r"=\s+", "=", item, count=1) for item in comma_list(text))
    return [pair for item in items for pair in variable_option(unquote_plus(item, errors="surrogateescape"))]


def job_options(description: str, program: str | None = None) -> argparse.ArgumentParser:
    """Make the parser of the options that `jod run job.sql` and a job's script share."""
    parser = argparse.ArgumentParser(program, description=description, allow_abbrev=False)
    add = parser.add_argument
    add("--db", metavar="URL", help="the database (default: `-- backend:`, PG_URL or CLICKHOUSE_URL, else jod.duckdb)")
    variables: dict[str, Any] = {"dest": "variables", "action": "extend", "default": []}
    add("--var", metavar="NAME=VALUE", type=variable_option, help="set a variable", **variables)
    add("-v", "--vars", metavar="A=1,B=2", type=encoded_variables_option, help="set URL-encoded variables", **variables)
    add("--functions", metavar="FILE", action="append", default=[], help="a Python file of functions for the job")
    add("--python-path", metavar="DIR", action="append", default=[], help="a folder that function files import from")
    add("--audit", metavar="URL", help="record each step in the etl_audit table of this database")
    add("--dry-run", action="store_true", help="write nothing that lasts")
    add("--show-sql", action="store_true", help="show the expanded SQL even if the job fails")
    add("-q", "--quiet", action="store_true", help="print no report")
    add("-p", "--print-command", action="store_true", help="print the command that submits the job to Spark")
    return parser


def spark_command(job: SqlJob, script: str, options: argparse.Namespace) -> str:
    """Write the shell command that submits a job's script to Spark."""
    words = shlex.split(job.config.get("easy_sql.spark_submit", "spark-submit"))
    words += [word for key, value in job.engine_config.items() for word in ("--conf", f"{key}={value}")]
    words += [script, "--db", "spark", *(f"--var={name}={value}" for name, value in options.variables)]
    words += [f"--functions={file}" for file in options.functions]
    words += [f"--python-path={folder}" for folder in options.python_path]
    words += [f"--audit={options.audit}"] if options.audit else []
    return shlex.join(words + ["--dry-run"] * options.dry_run)


def run_with_options(job: SqlJob, options: argparse.Namespace, modules: Mapping[str, object] | None = None) -> None:
    """Run a job as its command line says."""
    sys.path[:0] = options.python_path
    settings = {name: getattr(options, name) for name in ("db", "functions", "dry_run", "show_sql", "audit")}
    try:
        run_sql_job(job, variables=dict(options.variables), report=not options.quiet, modules=modules, **settings)
    except KeyboardInterrupt:
        print("error: interrupted; the steps that had finished stay done", file=sys.stderr)
        sys.exit(130)


def sqljob(argv: Sequence[str]) -> None:
    """Run an SQL step job from the command line, as `jod run job.sql` does."""
    parser = job_options("Run an SQL step job.", "jod run")
    parser.add_argument("job", type=Path, help="the job's file")
    options = parser.parse_args(argv)
    job = read_job(options.job)
    if options.print_command:
        script = f"{options.job.stem}_job.py"
        print(shlex.join(["jod", "mls", str(options.job), "-o", script]), "&&", spark_command(job, script, options))
    else:
        run_with_options(job, options)


def run_packed_job(job: SqlJob, modules: Mapping[str, object], description: str) -> None:
    """Be the command line of a script that carries a job and its function files."""
    options = job_options(description).parse_args()
    if options.print_command:
        print(spark_command(job, sys.argv[0], options))
    else:
        run_with_options(job, options, modules)
