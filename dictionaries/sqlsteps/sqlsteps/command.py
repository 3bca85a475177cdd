"""The command line that `jod run job.sql` and a job's script share."""

import re
import shlex
import sys
from pathlib import Path
from typing import Annotated, TypedDict, Unpack
from urllib.parse import unquote_plus

from utils.errors import UserError

from sqlsteps.calls import comma_items
from sqlsteps.parsing import SqlJob, read_job
from sqlsteps.processor import ALL_PARTS
from sqlsteps.runs import JobParts, run_with_parts


class JobOptions(TypedDict, total=False):
    """The options of a job.

    Attributes:
        db: the database (default: `-- backend:`, PG_URL or CLICKHOUSE_URL, else jod.duckdb)
        var: set a variable
        vars: set URL-encoded variables, as in a=1,b=x%2Cy
        functions: a Python file of functions for the job
        python_path: a folder that function files import from
        audit: record each step in the etl_audit table of this database
        dry_run: write nothing that lasts
        show_sql: show the expanded SQL even if the job fails
        quiet: print no report
        print_command: print the command that submits the job to Spark
    """

    db: Annotated[str, "URL"]
    var: dict[str, str]
    vars: Annotated[list[str], "-v", "LIST"]
    functions: Annotated[list[str], "FILE"]
    python_path: Annotated[list[str], "DIR"]
    audit: Annotated[str, "URL"]
    dry_run: bool
    show_sql: bool
    quiet: Annotated[bool, "-q"]
    print_command: Annotated[bool, "-p"]


class BadVariable(UserError):
    """A variable on the command line cannot be read."""

    exit_code = 2


def option_variables(options: JobOptions) -> dict[str, str]:
    """Give the variables that -v and --var set.

    >>> option_variables({"vars": ["a=x+y,b=1%2C2"], "var": {"c": "+"}})
    {'a': 'x y', 'b': '1,2', 'c': '+'}
    """
    items = (re.sub(r"=\s+", "=", item, count=1) for text in options.get("vars", []) for item in comma_items(text))
    pairs = [unquote_plus(item, errors="surrogateescape").partition("=") for item in items]
    pairs += [(name, "=", value) for name, value in options.get("var", {}).items()]
    for name, equals, value in pairs:
        if not equals or not re.fullmatch(r"\w+", name.strip()):
            raise BadVariable("a variable cannot be read", "Write NAME=VALUE, with letters, digits and _ in the name.")
        if re.search("[\udc80-\udcff]", value):
            raise BadVariable(f"the value of {name} is not UTF-8 text")
    return {name.strip(): value for name, _, value in pairs}


def spark_command(job: SqlJob, script: str, options: JobOptions) -> str:
    """Write the shell command that submits a job's script to Spark."""
    words = shlex.split(job.config.get("easy_sql.spark_submit", "spark-submit"))
    words += [word for key, value in job.engine_config.items() for word in ("--conf", f"{key}={value}")]
    words += [script, "--db", "spark", *(f"--var={name}={value}" for name, value in option_variables(options).items())]
    words += [f"--functions={file}" for file in options.get("functions", [])]
    words += [f"--python-path={folder}" for folder in options.get("python_path", [])]
    words += [f"--audit={options['audit']}"] if "audit" in options else []
    return shlex.join(words + ["--dry-run"] * options.get("dry_run", False))


def job_main(job: SqlJob, parts: JobParts, options: JobOptions) -> None:
    """Run a job as its command line says."""
    if options.get("print_command"):
        return print(spark_command(job, sys.argv[0], options))
    sys.path[:0] = options.get("python_path", [])
    dry_run, quiet, show_sql = (bool(options.get(name)) for name in ("dry_run", "quiet", "show_sql"))
    db, variables, files = options.get("db"), option_variables(options), options.get("functions", [])
    try:
        run_with_parts(parts, job, db, variables, files, dry_run, not quiet, show_sql, options.get("audit"))
    except KeyboardInterrupt:
        print("error: interrupted; the steps that had finished stay done", file=sys.stderr)
        sys.exit(130)


def sqljob(job: Path, **options: Unpack[JobOptions]) -> None:
    """Run an SQL step job.

    Args:
        job: the job's file
    """
    if options.get("print_command"):
        script = f"{job.stem}_job.py"
        print(shlex.join(["jod", "mls", str(job), "-o", script]), "&&", spark_command(read_job(job), script, options))
    else:
        job_main(read_job(job), ALL_PARTS, options)
