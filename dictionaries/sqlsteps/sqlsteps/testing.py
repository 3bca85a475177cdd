"""Runs a job's test cases, each in a database of its own."""

import sys
import tempfile
import textwrap
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from decimal import Decimal
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from etl.engines.base import QueryResult, scratch_name
from etl.engines.on_postgresql import Postgresql
from utils.errors import UserError
from utils.files import write_atomically

from sqlsteps.backend import Backend
from sqlsteps.cases import CaseTable, JobCase, cases_json, read_cases
from sqlsteps.context import shown_value
from sqlsteps.engines.base import Engine
from sqlsteps.engines.opening import backend_url, default_backend, engine_name, open_engine
from sqlsteps.literals import rows_query
from sqlsteps.outputs import OutputOptions, write_output
from sqlsteps.parsing import SqlJob, find_job_file, parse_job, read_job
from sqlsteps.processor import SqlProcessor
from sqlsteps.reports import rows_text

# The setting that makes Spark refuse a value that does not fit. It is on from Spark 4.
SPARK_ANSI = "spark.sql.ansi.enabled"


@contextmanager
def scratch_backend(database: str, job: SqlJob) -> Iterator[Backend]:
    """Open a new, empty database of the kind that a URL or a backend's name gives, and drop it afterwards."""
    kind = engine_name(database)
    if kind == "postgres":
        with scratch_postgres(backend_url(database)) as url, Backend(url) as backend:
            yield backend
        return
    with tempfile.TemporaryDirectory(prefix="jod-test-") as folder:
        # A job names its ClickHouse databases itself, so on a server it would reach the real ones.
        urls = {"duckdb": "duckdb://", "sqlite": "sqlite://", "spark": f"spark:///{folder}"}
        urls["clickhouse"] = f"chdb:///{folder}"
        if kind not in urls:
            raise UserError(f"cases cannot be run on {kind}", "Give duckdb, sqlite, postgres, clickhouse or spark.")
        small = {"spark.sql.shuffle.partitions": "2", "spark.sql.catalogImplementation": "in-memory"}
        semantics = {key: value for key, value in job.engine_config.items() if is_sql_setting(key)}
        with Backend(open_engine(urls[kind], semantics | small)) as backend:
            yield backend


def is_sql_setting(key: str) -> bool:
    """Tell whether a Spark setting bears on what queries mean, and not on where data is."""
    return key.startswith(("spark.sql.ansi", "spark.sql.session", "spark.sql.legacy", "spark.sql.caseSensitive"))


@contextmanager
def scratch_postgres(url: str) -> Iterator[str]:
    """Make a database with a random name on a server, give its URL, and drop only that."""
    name = scratch_name("test")
    with Postgresql.open(url) as server:
        server.execute(f"create database {name} template template0")
        try:
            parts = urlsplit(url)
            query = urlencode([pair for pair in parse_qsl(parts.query) if pair[0] != "dbname"]).replace("+", "%20")
            yield f"{parts.scheme}://{parts.netloc}/{name}?{query}"
        finally:
            server.execute(f"drop database {name} with (force)")


def case_job(case: JobCase, folder: Path) -> SqlJob:
    """Read the job that a case tests."""
    if case.sql_file_content:
        return parse_job(case.sql_file_content, case.sql_file_path or "<job>", folder, case.includes)
    path = Path(case.sql_file_path or "")
    beside = folder / path.name
    return read_job(beside if not path.exists() and beside.is_file() else find_job_file(path, folder), case.includes)


def run_case(case: JobCase, database: str = "", folder: Path = Path()) -> list[str]:
    """Dry-run a case's job on its inputs, and describe each output that is not as expected."""
    job = case_job(case, folder)
    database = database or job.backend or default_backend()
    if engine_name(database) != "spark" or SPARK_ANSI in job.config:
        return case_differences(case, job, database, folder)
    try:
        differences = case_differences(case, job, database, folder)
    except UserError as error:
        differences = [str(error)]
    with suppress(UserError):  # Easy SQL's cases were written for Spark 3, where ANSI mode is off
        lenient = job._replace(config={**job.config, SPARK_ANSI: "false"})
        if differences and not case_differences(case, lenient, database, folder):
            remedy = f"For the job to run so too, add `-- config: {SPARK_ANSI}=false`."
            print(f"warning: case {case.name} passes only with Spark's ANSI mode off. {remedy}", file=sys.stderr)
            return []
    return differences


def case_differences(case: JobCase, job: SqlJob, database: str, folder: Path) -> list[str]:
    """Run a case once, in a new database."""
    with scratch_backend(database, job) as backend:
        engine = backend.engine
        for table in case.inputs:
            load_input(engine, table)
        processor = SqlProcessor(backend, job, variables=case.vars)
        for file in case.func_file_paths:
            processor.register_funcs_from_pyfile(find_job_file(file, folder, job.folder))
        for file in case.udf_file_paths:
            processor.register_udfs_from_pyfile(find_job_file(file, folder, job.folder))
        written = run_for_outputs(processor)
        found = (table_difference(engine, table, actual_rows(engine, table, written)) for table in case.outputs)
        return list(filter(None, found))


def load_input(engine: Engine, table: CaseTable) -> None:
    """Make an input's table or temp view."""
    query = rows_query(engine, table.columns, table.values)
    if "." in table.name:
        write_output(engine, table.name, query, OutputOptions(append=True, create=True))
    else:
        engine.define_view(table.name, query)


def run_for_outputs(processor: SqlProcessor) -> list[tuple[str, QueryResult]]:
    """Run a job, and give the rows of each output step as they were at that step."""
    engine, written = processor.engine, []
    processor.start(dry_run=True, disposable=True)
    for step in processor.job.steps:
        processor.run_step(step)
        if view := processor.previews.get(step.number):
            written.append((step.name, engine.run(f"select * from {engine.view_sql(view)}")))
    processor.finish()
    return written


def actual_rows(engine: Engine, table: CaseTable, written: list[tuple[str, QueryResult]]) -> QueryResult:
    """Give the rows that an OUTPUT block is about."""
    if "." not in table.name:
        return engine.run(f"select * from {engine.view_sql(table.name)}")
    found = [result for name, result in written if name.lower() == table.name.lower()]
    if len(found) != 1:
        outputs = ", ".join(name for name, _ in written) or "none"
        raise UserError(f"the job wrote {table.name} {len(found)} times, not once", f"Its outputs were: {outputs}.")
    return found[0]


def comparable(value: Any) -> Any:
    """Give what a value is compared by: a number's decimal, and an array's items in any order."""
    if isinstance(value, list | tuple):
        return frozenset(Counter(map(comparable, value)).items())
    if isinstance(value, float | Decimal):
        return Decimal(str(value)) if value == value else ("NaN",)
    return repr(value) if isinstance(value, dict | bytearray) else value


def surplus(these: list[tuple[Any, ...]], those: list[tuple[Any, ...]]) -> list[tuple[Any, ...]]:
    """Give the rows of one list that the other lacks, counting repeats.

    >>> surplus([(1,), (1,), (2.0,)], [(1,), (2,)])
    [(1,)]
    """
    left, found = Counter(tuple(map(comparable, row)) for row in those), []
    for row in these:
        left[key := tuple(map(comparable, row))] -= 1
        if left[key] < 0:
            found.append(row)
    return sorted(found, key=repr)


def table_difference(engine: Engine, table: CaseTable, actual: QueryResult) -> str:
    """Describe how a table's listed columns differ from the expected rows, if they do."""
    names, has = [column.name for column in table.columns], [name.lower() for name in actual.names]
    if lacking := [name for name in names if name.lower() not in has]:
        return f"{table.name} has no column {', '.join(lacking)}; it has {', '.join(actual.names)}"
    got = [tuple(row[has.index(name.lower())] for name in names) for row in actual.rows]
    expected = engine.run(rows_query(engine, table.columns, table.values)).rows
    missing, extra = surplus(expected, got), surplus(got, expected)
    if not missing and not extra:
        return ""
    marked = [
        [mark, *(None if value is None else shown_value(value) for value in row)]
        for mark, found in (("-", missing), ("+", extra))
        for row in found[:20]
    ]
    counts = f"{len(missing)} missing (-), {len(extra)} unexpected (+), {len(got) - len(extra)} as expected"
    return f"rows of {table.name}: {counts}\n{rows_text(['', *names], marked)}"


def case_results(file: Path | str, database: str = "") -> Iterator[tuple[str, str]]:
    """Run a file's cases, and give each one's name and what is wrong, which is empty if it passes."""
    for case in read_cases(file):
        try:
            yield case.name, "\n".join(run_case(case, database, Path(file).parent))
        except UserError as error:
            yield case.name, str(error)


def check_case_file(file: str, db: str = "") -> None:
    """Run the cases of an .xlsx or .json file, and raise if any fails. This is what `jod test` calls."""
    failures = [
        f"case {name} failed\n{textwrap.indent(wrong, '  ')}" for name, wrong in case_results(file, db) if wrong
    ]
    if failures:
        raise UserError("\n".join(failures), place=Path(file).name)


def sqltest(files: list[Path], db: str = "", convert_json: bool = False) -> None:
    """Run the test cases of SQL jobs, or convert workbooks of them to JSON.

    Args:
        files: .xlsx or .json files of cases.
        db: a backend's name or URL, if not the job's own.
        convert_json: write a.json for a.xlsx, and run nothing.
    """
    if convert_json:
        for file in files:
            write_atomically(target := file.with_suffix(".json"), cases_json(read_cases(file)))
            print(target)
        return
    counts = Counter[bool]()
    for file in files:
        for name, wrong in case_results(file, db):
            heading = f"{'FAILED' if wrong else 'passed'}  {file}: {name}"
            print(f"{heading}\n{textwrap.indent(wrong, '  ')}".strip(), flush=True)
            counts[not wrong] += 1
    if counts[False]:
        raise UserError(f"{counts[False]} failed, {counts[True]} passed")
    print(f"{counts[True]} passed")
