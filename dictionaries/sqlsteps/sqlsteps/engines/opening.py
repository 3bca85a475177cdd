"""Chooses an engine for a URL, a job's setting line or a caller's own connection."""

import os
import re
import sys
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from etl.database import Database, connect
from utils.errors import UserError
from utils.packages import missing_package
from utils.secrets import redact_url

from sqlsteps.engines.base import Engine
from sqlsteps.engines.clickhouse_links import open_chdb, open_clickhouse_http, open_clickhouse_native
from sqlsteps.engines.on_duckdb import DuckDbEngine
from sqlsteps.engines.on_postgres import PostgresEngine
from sqlsteps.engines.on_spark import SparkEngine, open_spark
from sqlsteps.engines.on_sqlite import SqliteEngine

# The URL that each backend's name stands for, where no setting is needed.
BACKEND_URLS = {"duckdb": "duckdb:///jod.duckdb", "sqlite": "sqlite:///jod.db", "spark": "spark://"}
# The environment variable that holds each server's URL.
URL_VARIABLES = {"postgres": "PG_URL", "clickhouse": "CLICKHOUSE_URL"}
# The engine for each kind of `etl` connection.
ETL_ENGINES: dict[str, Callable[..., Engine]] = {
    "duckdb": DuckDbEngine,
    "sqlite": SqliteEngine,
    "postgresql": PostgresEngine,
}


def default_backend() -> str:
    """Name the backend of a job that names none: the server whose URL is in the environment, or else DuckDB."""
    names = [name for name, variable in URL_VARIABLES.items() if os.environ.get(variable)]
    if len(names) > 1:
        remedy = "Add `-- backend: postgres` or `-- backend: clickhouse` to the job, or give --db."
        raise UserError("both PG_URL and CLICKHOUSE_URL are set, and the job names no backend", remedy)
    return names[0] if names else "duckdb"


def backend_url(backend: str) -> str:
    """Give the URL that a backend's name stands for, as in a `-- backend:` line. A URL stands for itself.

    >>> backend_url("duckdb"), backend_url("spark")
    ('duckdb:///jod.duckdb', 'spark://')
    """
    name = backend.partition("://")[0].lower().replace("postgresql", "postgres") or default_backend()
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
    scheme, found, rest = url.partition("://")
    path = rest[1:] if rest.startswith("/") else ""
    if dry_run and scheme in ("duckdb", "sqlite", "chdb") and path and not os.path.exists(path):
        return stand_in_engine(scheme, path)
    if found and re.fullmatch(r"duckdb|sqlite|postgres(ql)?(\+\w+)?", scheme):
        database = connect(url)
        return ETL_ENGINES[database.engine](database, database.close)
    if found and scheme == "chdb" and (path or not rest):
        return open_chdb(path)
    if found and scheme == "spark":
        return open_spark(url if rest and not path else "", path, config or {})
    try:
        if found and re.fullmatch(r"clickhouse(\+native|\+https?)?", scheme):
            return open_clickhouse_native(url) if scheme.endswith("native") else open_clickhouse_http(url)
    except ValueError:  # its text may quote a piece of the password
        raise UserError("this URL cannot be read", "Percent-encode its password.", redact_url(url)) from None
    raise UserError(
        "this is not a known backend or database URL",
        "Give duckdb:///FILE, sqlite:///FILE, postgresql://USER@HOST/NAME, chdb:///FOLDER, clickhouse://USER@HOST"
        " or spark://.",
        redact_url(url),
    )


def stand_in_engine(scheme: str, path: str) -> Engine:
    """Open a database in memory, in place of a file. DuckDB's has the name that the file would give it."""
    engine, name = open_engine(f"{scheme}://"), os.path.basename(path).partition(".")[0]
    if scheme == "duckdb" and name not in ("", "memory", ":memory:", "main", "system", "temp"):
        engine.send(f"attach ':memory:' as {engine.dialect.quote(name)}")
        engine.send(f"use {engine.dialect.quote(name)}")
    return engine


def engine_on(connection: Any) -> Engine:
    """Use a caller's connection or SparkSession, which stays open."""
    if hasattr(connection, "driver_error"):  # an `etl` connection, perhaps of another script's copy of the class
        connection = connection.connection
    drivers = {each.__module__.partition(".")[0].lstrip("_") for each in type(connection).__mro__}
    if "pyspark" in drivers:
        return SparkEngine(connection, lambda: None)
    if "duckdb" in drivers:
        try:
            import duckdb
        except ImportError as error:
            raise missing_package(error, "duckdb") from error
        return DuckDbEngine(Database("duckdb", connection, duckdb.Error), lambda: None)
    if "sqlite3" in drivers:
        restore = autocommitting(connection, "isolation_level", None, connection.in_transaction)
        return SqliteEngine(Database("sqlite", connection, connection.Error), restore)
    if "psycopg" in drivers:
        restore = autocommitting(connection, "autocommit", True, connection.info.transaction_status.name != "IDLE")
        return PostgresEngine(Database("postgresql", connection, connection.Error), restore)
    remedy = "Give a URL, a SparkSession, or a connection of duckdb, sqlite3 or psycopg 3."
    raise UserError(f"a job cannot run on a {type(connection).__module__}.{type(connection).__name__}", remedy)


def autocommitting(connection: Any, switch: str, value: object, in_transaction: bool) -> Any:
    """Make a connection commit each statement, unless it is in a transaction, and give what undoes that."""
    if in_transaction:
        return lambda: None
    restore = partial(setattr, connection, switch, getattr(connection, switch))
    setattr(connection, switch, value)
    return restore
