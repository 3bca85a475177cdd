"""Chooses an engine for a URL, a job's setting line or a caller's own connection."""

import os
import re
import sys
from collections.abc import Mapping
from typing import Any

from utils.errors import UserError
from utils.packages import built_in
from utils.secrets import redact_url

from sqlsteps.engines.base import Engine
from sqlsteps.engines.on_clickhouse import ClickHouseEngine
from sqlsteps.engines.on_duckdb import DuckDbEngine
from sqlsteps.engines.on_postgres import PostgresEngine
from sqlsteps.engines.on_spark import SparkEngine
from sqlsteps.engines.on_sqlite import SqliteEngine

# The URL that each backend's name stands for, where no setting is needed.
BACKEND_URLS = {"duckdb": "duckdb:///jod.duckdb", "sqlite": "sqlite:///jod.db", "spark": "spark://"}
# The environment variable that holds each server's URL.
URL_VARIABLES = {"postgres": "PG_URL", "clickhouse": "CLICKHOUSE_URL"}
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
    if not re.match(
        r"(duckdb|sqlite|chdb)://(/|$)|(postgres(ql)?(\+\w+)?|clickhouse(\+native|\+https?)?|spark)://", url
    ):
        raise UserError(
            "this is not a known backend or database URL",
            "Give duckdb:///FILE, sqlite:///FILE, postgresql://USER@HOST/NAME, chdb:///FOLDER, clickhouse://USER@HOST"
            " or spark://.",
            redact_url(url),
        )
    return built_in(ENGINES, engine_name(url), "ENGINES").open_for_job(url, config or {}, dry_run)


def engine_on(connection: Any) -> Engine:
    """Use a caller's connection or SparkSession, which stays open."""
    if hasattr(connection, "driver_error"):  # an `etl` connection, perhaps of another script's copy of the class
        connection = connection.connection
    for kind in ENGINES.values():
        if engine := kind.adopt(connection):
            return engine
    remedy = "Give a URL, a SparkSession, or a connection to DuckDB, SQLite or PostgreSQL."
    raise UserError(f"a job cannot run on a {type(connection).__name__} here", remedy)
