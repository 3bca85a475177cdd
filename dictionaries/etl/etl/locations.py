"""Tells what an input or output is from its name."""

import re
from pathlib import PurePath

from utils.errors import UserError
from utils.secrets import redact_url

# The format that each file ending stands for.
FORMATS = {".csv": "csv", ".tsv": "tsv", ".tab": "tsv", ".jsonl": "jsonl", ".ndjson": "jsonl", ".parquet": "parquet"}


def format_of(location: str) -> str:
    """One of `csv`, `tsv`, `jsonl`, `json`, `parquet` and `table`, or "" if the name does not say.

    >>> format_of("SALES.CSV.GZ"), format_of("sqlite:///shop.db#sales"), format_of("notes.txt")
    ('csv', 'table', '')
    """
    if re.match(r"(duckdb|sqlite|postgres[\w+]*)://", location):
        return "table"
    suffix = PurePath(location.lower().rstrip("/").removesuffix(".gz")).suffix
    return "json" if suffix == ".json" else FORMATS.get(suffix, "")


def is_gzipped(location: str) -> bool:
    """Tell whether an output's name asks for gzip."""
    return location.lower().rstrip("/").endswith(".gz")


def split_table(location: str) -> tuple[str, str]:
    """The database's URL and the table's name in `URL#TABLE`.

    >>> split_table("duckdb:///shop.duckdb#staging.sales")
    ('duckdb:///shop.duckdb', 'staging.sales')
    """
    url, _, table = location.rpartition("#")
    if not url or not table or "@" in table:  # that `#` was in a password
        raise UserError("no table is named", "Add it after #, as in sqlite:///shop.db#sales.", redact_url(location))
    return url, table


def database_file(url: str) -> str | None:
    """The file of a SQLite or DuckDB URL, which is "" for a database in memory. None for a server.

    >>> database_file("sqlite:///shop.db"), database_file("duckdb://"), database_file("postgresql://host/shop")
    ('shop.db', '', None)
    """
    found = re.fullmatch(r"(?:duckdb|sqlite)://(?:/(?::memory:|(.*)))?", url, re.DOTALL)
    return found[1] or "" if found else None


def refuse_remote(location: str) -> None:
    """Refuse a URL that is not a database's, which would otherwise be taken for a local path."""
    if "://" in location and format_of(location) != "table":
        remedy = "Give a file, or a table in DuckDB, SQLite or PostgreSQL. Storage URLs need --engine spark."
        raise UserError("this URL cannot be opened here", remedy, redact_url(location))
