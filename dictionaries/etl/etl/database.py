"""One way to connect to a database: DuckDB, SQLite or PostgreSQL, by URL."""

import re

from utils.errors import UserError
from utils.packages import built_in
from utils.secrets import redact_url

from etl.engines.base import DatabaseError as DatabaseError
from etl.engines.on_duckdb import DuckDb
from etl.engines.on_postgresql import Postgresql
from etl.engines.on_sqlite import Sqlite
from etl.engines.transactional import Database as Database
from etl.engines.transactional import database_file as database_file

# The engines that rows can be loaded into. `--define DATABASES=duckdb` builds a script with only that one.
DATABASES: dict[str, type[Database]] = {"duckdb": DuckDb, "sqlite": Sqlite, "postgresql": Postgresql}


def database_engine(url: str) -> str | None:
    """Name the engine of a database's URL. Any other text has none.

    >>> database_engine("postgres://host/shop"), database_engine("sales.db")
    ('postgresql', None)
    """
    found = re.match(r"(duckdb|sqlite)://(?:/|$)|postgres(?:ql)?(?:\+\w+)?://", url)
    return found[1] or "postgresql" if found else None


def connect(url: str = "duckdb://") -> Database:
    """Open `duckdb:///FILE`, `sqlite:///FILE` or `postgresql://USER:PASSWORD@HOST:PORT/NAME`.

    Three slashes start a relative path and four an absolute one. With no file, the database is in memory.
    """
    if not (engine := database_engine(url)):
        remedy = "Give duckdb:///FILE, sqlite:///FILE or postgresql://USER@HOST/NAME."
        raise UserError("this is not a database URL", remedy, redact_url(url))
    return built_in(DATABASES, engine, "DATABASES").open(url)
