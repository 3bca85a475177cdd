"""Tells what an input or output is from its name."""

import re
from pathlib import PurePath

from utils.errors import UserError
from utils.secrets import redact_url

# The format that each file ending stands for, among those that can be written.
FORMATS = {".csv": "csv", ".tsv": "tsv", ".tab": "tsv", ".jsonl": "jsonl", ".ndjson": "jsonl", ".parquet": "parquet"}
# The same for those that are only read. Many an .xls file is really text, so that ending says nothing.
INPUT_FORMATS = {".json": "json", ".xml": "xml", ".zip": "zip", ".xlsx": "workbook", ".ods": "workbook"}
# How an SQL query begins, and a table's name does not.
QUERY_START = r"(?i:[\s(]*(?:select|with|from|values)\b\s*[\s(*])"


def format_of(location: str) -> str:
    """Name the format that a location's name stands for: `table` for a database, or "" if it does not say.

    >>> format_of("SALES.CSV.GZ"), format_of("sqlite:///shop.db#sales"), format_of("notes.txt")
    ('csv', 'table', '')
    """
    if re.match(r"(duckdb|sqlite|postgres[\w+]*)://", location):
        return "table"
    return (FORMATS | INPUT_FORMATS).get(PurePath(location.lower().rstrip("/").removesuffix(".gz")).suffix, "")


def is_gzipped(location: str) -> bool:
    """Tell whether an output's name asks for gzip."""
    return location.lower().rstrip("/").endswith(".gz")


def is_fetchable(location: str) -> bool:
    """Tell whether a location is the URL of a file that can be downloaded."""
    return bool(re.match(r"(?i)(file|https?|ftps?|sftp)://", location))


def is_query(text: str) -> bool:
    """Tell whether what follows a database's URL is a query, rather than a table's name.

    >>> is_query("SELECT * FROM sales"), is_query("selection")
    (True, False)
    """
    return bool(re.match(QUERY_START, text))


def split_table(location: str) -> tuple[str, str]:
    """Split `URL#TABLE` or `URL#QUERY` in two.

    >>> split_table("duckdb:///shop.duckdb#staging.sales"), split_table("sqlite:///shop.db#select '#'")
    (('duckdb:///shop.duckdb', 'staging.sales'), ('sqlite:///shop.db', "select '#'"))
    """
    if query := re.search(f"#{QUERY_START}", location):
        return location[: query.start()], location[query.start() + 1 :]
    url, _, table = location.rpartition("#")
    if not url or not table or "@" in table:  # that `#` was in a password
        raise UserError("no table is named", "Add it after #, as in sqlite:///shop.db#sales.", redact_url(location))
    return url, table


def refuse_remote(location: str) -> None:
    """Refuse a URL that is not a database's, which would otherwise be taken for a local path."""
    if "://" in location and format_of(location) != "table":
        remedy = "Give a file, or a table in DuckDB, SQLite or PostgreSQL. Storage URLs need --engine spark."
        raise UserError("this URL cannot be opened here", remedy, redact_url(location))
