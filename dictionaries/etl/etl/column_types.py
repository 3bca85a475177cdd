"""What a column can hold, from its SQL type or from its kind, and the SQL type that holds each kind."""

import re
from typing import NamedTuple

from utils.errors import UserError

from etl.values import MAX_DIGITS, decimal_size

# The kinds of column, decimals aside, as a schema file and --type name them.
KINDS = ("string", "integer", "float", "boolean", "date", "time", "timestamp", "timestamptz", "binary", "json")
# The bits of each integer type.
INTEGER_BITS = {"tinyint": 8, "smallint": 16, "int": 32, "integer": 32, "bigint": 64, "hugeint": 128}
# The most digits that SQLite holds exactly in a column of fractions, since those are floats.
FLOAT_DIGITS = 15


class ColumnType(NamedTuple):
    """The values that a column holds without changing them."""

    name: str  # for messages
    family: str  # one of KINDS, `decimal`, `array`, or `other` if the database is left to judge
    engine: str = ""
    size: int = 0  # a decimal's digits, a float's bytes or a text's length; 0 for no limit
    places: int | None = None  # of a decimal, or of a second
    integers: range = range(-(2**63), 2**63)


def type_of_kind(kind: str) -> ColumnType:
    """Describe a kind of column.

    >>> type_of_kind("decimal(9,2)")[1:5]
    ('decimal', '', 9, 2)
    """
    if (size := decimal_size(kind)) and size[1] <= size[0] and 1 <= size[0] <= MAX_DIGITS:
        return ColumnType(kind, "decimal", "", *size)
    if kind not in KINDS:
        raise UserError(f"{kind!r} is not a type", f"Use {', '.join(KINDS)} or decimal(DIGITS,PLACES).")
    return ColumnType(kind, kind, places=6)


def type_of_column(name: str, engine: str) -> ColumnType:
    """Describe a table's column, given its SQL type.

    >>> type_of_column("timestamp(0) with time zone", "postgresql")[1:5]
    ('timestamptz', 'postgresql', 0, 0)
    """
    bare = " ".join(re.sub(r"\(.*\)", "", sql := name.lower()).split())
    numbers = [int(number) for number in re.findall(r"(?<=[(,]) *(-?\d+)", sql)]
    column = ColumnType(name, family_of(bare, engine), engine)
    if column.family == "integer" and engine != "sqlite":
        half = 2 ** (INTEGER_BITS[bare.removeprefix("u")] - 1)
        return column._replace(integers=range(2 * half) if bare.startswith("u") else range(-half, half))
    if column.family == "decimal" and (numbers or bare == "money"):
        size, places, *_ = [*numbers, 0] if numbers else (19, 2)
        return column._replace(size=size, places=places)
    if column.family == "float":
        return column._replace(size=4 if bare in ("real", "float") and engine != "sqlite" else 8)
    if column.family.startswith("time"):
        usual = 9 if engine == "sqlite" else {"s": 0, "ms": 3, "ns": 9}.get(bare.partition("_")[2], 6)
        return column._replace(places=numbers[0] if numbers else usual)
    return column._replace(size=numbers[0]) if column.family == "string" and numbers and engine != "sqlite" else column


def family_of(sql_type: str, engine: str) -> str:
    """Sort an SQL type, in lower case and without its sizes. SQLite takes any name, so a part of it counts there.

    >>> family_of("decimal_text", "sqlite"), family_of("interval", "duckdb"), family_of("integer[]", "duckdb")
    ('decimal', 'other', 'array')
    """
    families = {
        "array": r".*\]",
        "decimal": r"dec|decimal(_text)?|num(eric|ber)?|(small)?money",
        "integer": r".*int(eger|\d)?\b.*" if engine == "sqlite" else r"u?(tiny|small|big|huge)?int(eger)?",
        "string": r"[\w ]*(char|text|clob)[\w ]*",
        "float": r"real|float\d?|double( precision)?",
        "boolean": r"bool(ean)?",
        "date": r"date",
        "time": r"time(_ns| without time zone)?",
        "timestamp": r"datetime|timestamp(_[mn]?s| without time zone)?",
        "timestamptz": r"timestamp(tz| with time zone)",
        "binary": r"blob|bytea",
        "json": r"jsonb?|json_text",
    }
    found = [family for family, pattern in families.items() if re.fullmatch(pattern, sql_type)]
    return "json" if "json" in found else next(iter(found), "other")


def sql_type(kind: str, engine: str) -> str:
    """Name the SQL type that holds a kind of value exactly. SQLite stores any type whose name has TEXT as text.

    >>> sql_type("decimal(38,2)", "duckdb"), sql_type("decimal(38,2)", "sqlite"), sql_type("null", "sqlite")
    ('DECIMAL(38,2)', 'DECIMAL_TEXT(38,2)', 'TEXT')
    """
    if engine == "sqlite" and (kind == "json" or ((size := decimal_size(kind)) and size[0] > FLOAT_DIGITS)):
        return re.sub(r"^\w+", r"\g<0>_TEXT", kind.upper())
    names = {"null": "TEXT", "string": "TEXT", "integer": "BIGINT", "float": "DOUBLE PRECISION"}
    return (names | {"binary": "BYTEA" if engine == "postgresql" else "BLOB"}).get(kind, kind.upper())
