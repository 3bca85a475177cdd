"""Chooses an engine for a URL, a job's setting line or a caller's own connection."""

import os
import re
import sys
from collections.abc import Mapping
from typing import Any

from etl.engines.transactional import Database
from utils.errors import UserError
from utils.packages import built_in
from utils.secrets import redact_url

from sqlsteps.engines.base import Engine
from sqlsteps.engines.on_clickhouse import ClickHouseEngine
from sqlsteps.engines.on_duckdb import DuckDbEngine
from sqlsteps.engines.on_postgres import PostgresEngine
from sqlsteps.engines.on_spark import SparkEngine
from sqlsteps.engines.on_sqlite import SqliteEngine
from sqlsteps.parsing import SqlJob

# The URL that each backend's name stands for, where no setting is needed.
BACKEND_URLS = {"duckdb": "duckdb:///jod.duckdb", "sqlite": "sqlite:///jod.db", "spark": "spark://"}
# The environment variable that holds each server's URL.
URL_VARIABLES = {"postgres": "PG_URL", "clickhouse": "CLICKHOUSE_URL"}
# How the URL of a database starts.
ENGINE_URL = r"(duckdb|sqlite|chdb)://(/|$)|(postgres(ql)?(\+\w+)?|clickhouse(\+native|\+https?)?|spark)://"
# The engines. `jod mls --define ENGINES=duckdb` leaves the others out of a script.
ENGINES: dict[str, type[Engine]] = {
    "duckdb": DuckDbEngine,
    "sqlite": SqliteEngine,
    "postgres": PostgresEngine,
    "clickhouse": ClickHouseEngine,
    "spark": SparkEngine,
}


def engine_name(backend: str) -> str:
    """Name the engine of a URL, or of a backend's name in any of its spellings.

    >>> engine_name("postgresql://host"), engine_name("chdb:///here"), engine_name("Spark")
    ('postgres', 'clickhouse', 'spark')
    """
    name = backend.partition("://")[0].partition("+")[0].lower()
    return {"postgresql": "postgres", "chdb": "clickhouse"}.get(name, name)


def default_backend() -> str:
    """Name the backend of a job that names none: the server whose URL is in the environment, or else the first."""
    names = [name for name, variable in URL_VARIABLES.items() if name in ENGINES and os.environ.get(variable)]
    if len(names) > 1:
        remedy = "Add `-- backend: postgres` or `-- backend: clickhouse` to the job, or give --db."
        raise UserError("both PG_URL and CLICKHOUSE_URL are set, and the job names no backend", remedy)
    return next(iter(names or ENGINES))


def backend_url(backend: str) -> str:
    """Give the URL that a backend's name stands for, as in a `-- backend:` line. A URL stands for itself.

    >>> backend_url("duckdb"), backend_url("spark")
    ('duckdb:///jod.duckdb', 'spark://')
    """
    name = engine_name(backend) or default_backend()
    if name in ("bigquery", "maxcompute", "odps", "flink"):
        raise UserError(f"the {name} backend is not supported", "Give another database with --db.")
    if "://" in backend:
        return backend
    if name not in URL_VARIABLES:
        return BACKEND_URLS.get(name, backend)
    variable = URL_VARIABLES[name]
    if not os.environ.get(variable):
        raise UserError(f"the backend is {name}, but {variable} is not set", "Set it, or give a URL with --db.")
    if not backend:
        print(f"the job names no backend, so it runs on {name}, at {variable}", file=sys.stderr)
    return os.environ[variable]


def open_engine(url: str, config: Mapping[str, str] | None = None, dry_run: bool = False) -> Engine:
    """Connect to a URL. `config` is for Spark. A dry run uses memory in place of a file that is not there yet."""
    if not re.match(ENGINE_URL, url):
        embedded = "duckdb:///FILE, sqlite:///FILE, chdb:///FOLDER"
        remedy = f"Give {embedded}, postgresql://USER@HOST/NAME, clickhouse://USER@HOST or spark://."
        raise UserError("this is not a known backend or database URL", remedy, redact_url(url))
    return built_in(ENGINES, engine_name(url), "ENGINES").open_for_job(url, config or {}, dry_run)


def engine_on(connection: Any) -> Engine:
    """Use a caller's connection or SparkSession, which stays open."""
    if isinstance(connection, Engine):
        return connection
    if hasattr(connection, "driver_error"):  # an `etl` connection, perhaps of another script's copy of the class
        connection = connection.connection
    for kind in ENGINES.values():
        if engine := kind.adopt(connection):
            return engine
    remedy = "Give a URL, a SparkSession, or a connection to DuckDB, SQLite or PostgreSQL."
    raise UserError(f"a job cannot run on a {type(connection).__name__} here", remedy)


def job_engine(job: SqlJob, database: Any, dry_run: bool = False) -> Engine:
    """Open a job's database: the one that is given, or that its `-- backend:` line names, or else the default."""
    if database is None or isinstance(database, str):
        return open_engine(backend_url(database or job.backend), job.engine_config, dry_run)
    return engine_on(database)


def audit_database(url: str) -> Database:
    """Connect to the database of the audit table, through the engines that this script holds."""
    if engine_name(url) in ("clickhouse", "spark"):
        raise UserError("the audit table must be in DuckDB, SQLite or PostgreSQL")
    engine = open_engine(backend_url(url))
    assert isinstance(engine, Database)
    return engine
