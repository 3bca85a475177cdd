"""Three ways to reach ClickHouse: in this process, over HTTP, and by its native protocol."""

import json
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from utils.errors import UserError
from utils.packages import missing_package
from utils.secrets import redact_url

from etl.engines.base import DatabaseError, QueryResult, scratch_name
from etl.sql import CLICKHOUSE_SQL

# What makes ClickHouse's JSON exact.
CLICKHOUSE_JSON_SETTINGS = {
    "output_format_json_quote_decimals": 1,
    "output_format_decimal_trailing_zeros": 1,
    "output_format_json_quote_denormals": 1,
}
# The first release with temporary views.
OLDEST_CLICKHOUSE = (25, 9)


class Link(NamedTuple):
    """A session: what runs a statement in it, and what ends it."""

    ask: Callable[[str], QueryResult]
    release: Callable[[], object]


def open_link(url: str) -> Link:
    """Reach ClickHouse in the way that a URL's scheme says."""
    if url.startswith("chdb:"):
        return open_chdb(url.removeprefix("chdb://")[1:])
    try:
        return open_clickhouse_native(url) if url.startswith("clickhouse+native:") else open_clickhouse_http(url)
    except ValueError:  # its text may quote a piece of the password
        raise UserError("this URL cannot be read", "Percent-encode its password.", redact_url(url)) from None


def clickhouse_value(value: Any, type_name: str) -> Any:
    """Turn a value of ClickHouse's JSON into the Python value of its type.

    >>> clickhouse_value(["1.50", None], "Array(Nullable(Decimal(9, 2)))")
    [Decimal('1.50'), None]
    """
    outer, _, inner = type_name.removesuffix(")").partition("(")
    if value is None:
        return None
    if outer in ("Nullable", "LowCardinality"):
        return clickhouse_value(value, inner)
    if outer == "Array":
        return [clickhouse_value(item, inner) for item in value]
    if outer == "DateTime64" and re.search(r"\.\d{6}0*[1-9]", value):
        return value  # Python has no room for nanoseconds
    readers: dict[str, Any] = {"Int": int, "UInt": int, "Float": float, "Decimal": Decimal}
    readers |= {"Date": date.fromisoformat, "DateTime": datetime.fromisoformat}
    reader = readers.get(outer.rstrip("0123456789"))
    return reader(value) if reader else value


def clickhouse_result(answer: bytes) -> QueryResult:
    """Read an answer in the JSONCompact format."""
    if not answer.strip():
        return QueryResult([], [])
    try:
        found = json.loads(answer)
        types = [column["type"] for column in found["meta"]]
    except (ValueError, KeyError, TypeError):
        raise DatabaseError("ClickHouse's answer cannot be read", "Leave out the FORMAT clause.") from None
    if "exception" in found:
        raise DatabaseError(found["exception"])
    values = [tuple(map(clickhouse_value, row, types)) for row in found["data"]]
    return QueryResult([column["name"] for column in found["meta"]], values)


def open_chdb(folder: str) -> Link:
    """Start ClickHouse in this process, on a folder or, with none, in memory."""
    try:
        from chdb.session import Session
    except ImportError as error:
        raise missing_package(error, "chdb") from error
    try:
        session = Session(folder or None)
    except Exception as error:
        raise DatabaseError(f"cannot open: {error}", place=folder) from error

    def ask(sql: str) -> QueryResult:
        try:
            answer = session.query(sql, "JSONCompact").bytes()
        except Exception as error:
            raise DatabaseError(str(error).strip()) from error
        return clickhouse_result(answer)

    ask("set " + ", ".join(f"{name} = {value}" for name, value in CLICKHOUSE_JSON_SETTINGS.items()))
    return Link(ask, session.close)


def server_link(ask: Callable[[str], QueryResult], release: Callable[[], object]) -> Link:
    """Make the link to a server, unless it is too old to finish a job."""
    [(version,)] = ask("select version()").rows
    if tuple(map(int, version.split(".")[:2])) < OLDEST_CLICKHOUSE:
        release()
        needed = ".".join(map(str, OLDEST_CLICKHOUSE))
        raise DatabaseError(f"ClickHouse {version} has no temporary views", f"Jobs need {needed} or later.")
    return Link(ask, release)


def open_clickhouse_http(url: str) -> Link:
    """Reach a server at `clickhouse://USER:PASSWORD@HOST:8123/DATABASE`. Parameters are passed on as settings."""
    from base64 import b64encode
    from http.client import HTTPException
    from urllib.error import HTTPError
    from urllib.request import Request, urlopen

    parts = urlsplit(url)
    settings: dict[str, Any] = {"session_id": scratch_name("session"), "session_timeout": 3600, "wait_end_of_query": 1}
    settings |= {"default_format": "JSONCompact", **CLICKHOUSE_JSON_SETTINGS, **dict(parse_qsl(parts.query))}
    secure = settings.pop("protocol", "") == "https" or parts.scheme.endswith("https")
    host = parts.netloc.rpartition("@")[2] + ("" if parts.port else ":8443" if secure else ":8123")
    address = f"{'https' if secure else 'http'}://{host}/"
    login = b64encode(unquote(f"{parts.username or 'default'}:{parts.password or ''}").encode()).decode()

    def ask(sql: str) -> QueryResult:
        request = Request(f"{address}?{urlencode(settings)}", sql.encode())
        request.add_unredirected_header("Authorization", f"Basic {login}")
        try:
            with urlopen(request) as response:
                return clickhouse_result(response.read())
        except HTTPError as error:
            text = error.read().decode(errors="replace").strip()
            with suppress(ValueError, KeyError, TypeError):
                text = json.loads(text)["exception"]
            raise DatabaseError(text or str(error)) from None
        except (OSError, HTTPException) as error:
            raise DatabaseError(f"cannot reach ClickHouse at {host}: {getattr(error, 'reason', error)}") from None

    database = settings.pop("database", unquote(parts.path[1:]))  # as a setting it would overrule the job's USE
    link = server_link(ask, lambda: None)
    settings["session_check"] = 1  # a new session would have no temp views, and read the tables that they hid
    if database:
        ask(f"use {CLICKHOUSE_SQL.quote(database)}")
    return link


def open_clickhouse_native(url: str) -> Link:
    """Reach a server at `clickhouse+native://USER:PASSWORD@HOST:9000/DATABASE`."""
    try:
        from clickhouse_driver import Client, errors
    except ImportError as error:
        raise missing_package(error, "clickhouse-driver") from error

    class SessionClient(Client):  # type: ignore[misc]
        """Keeps its session, and so the temp views, when the server refuses a statement."""

        ended = False

        def disconnect(self) -> None:
            if isinstance(sys.exception(), errors.ServerException):
                self.connection.is_query_executing = False
            else:
                self.ended = True
                super().disconnect()

    client = SessionClient.from_url(re.sub(r"^clickhouse\+native", "clickhouse", url))
    client.connection.disable_reconnect = True

    def ask(sql: str) -> QueryResult:
        if client.ended and not re.match("drop table if exists .*jod_stage_", sql):  # which is still due after Ctrl-C
            raise DatabaseError("the connection to ClickHouse has been lost, and the temp views with it")
        try:
            found, columns = client.execute(sql, with_column_types=True)
        except (errors.Error, OSError, EOFError) as error:
            raise DatabaseError(str(error).partition("Stack trace:")[0].strip()) from None
        return QueryResult([name for name, _ in columns], found)

    return server_link(ask, client.disconnect)
