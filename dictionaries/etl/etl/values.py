"""The kinds of Python values that rows hold, and how each is written as text and as JSON."""

import base64
import json
import math
import numbers
import re
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import cache, reduce
from pathlib import PurePath
from typing import Any
from uuid import UUID

from utils.floats import float_holds

# One record: values by column name.
Row = dict[str, Any]

# The most digits that Parquet and the databases hold in a decimal.
MAX_DIGITS = 38

# The types whose values hold no object of another class.
PLAIN_TYPES = {type(None), str, bool, int, float, Decimal, datetime, date, bytes}

# The kind of each Python type. The first match counts: a bool is an integer, and a datetime is a date.
_KINDS: list[tuple[type | tuple[type, ...], str]] = [
    ((str, UUID, PurePath, time, timedelta), "string"),
    (bool, "boolean"),
    (numbers.Integral, "integer"),
    (numbers.Real, "float"),
    (Decimal, "decimal"),
    (datetime, "timestamp"),
    (date, "date"),
    (bytes, "binary"),
    ((dict, list, tuple), "json"),
]
# The same for the commonest types, which need no search.
_EXACT_KINDS: dict[type, str] = {type(None): "null", str: "string", int: "integer", float: "float"}


class BadRow(ValueError):
    """A row that cannot be used. Its text is the reason."""

    def __init__(self, reason: str, remedy: str = "") -> None:
        super().__init__(reason)
        self.remedy = remedy


def shown(value: object) -> str:
    """A value as a message quotes it, cut short if it is long."""
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."


def is_missing_type(cls: type) -> bool:
    """Tell whether a type is that of None, or of pandas' NaT or NA."""
    return cls.__name__ in ("NoneType", "NaTType", "NAType")


def _kind_of_type(cls: type) -> str:
    """The kind of a Python type's values. It raises BadRow if they cannot be written."""
    if known := _EXACT_KINDS.get(cls):
        return known
    if is_missing_type(cls):
        return "null"
    for types, kind in _KINDS:
        if issubclass(cls, types):
            return kind
    remedy = "Make it text, a number, a date, a list or a dict" if cls is not bytearray else "Make it bytes"
    raise BadRow(f"a value of type {cls.__name__} cannot be written. {remedy}")


def column_kind(values: Sequence[Any]) -> str:
    """The narrowest type that holds all these values. Text is never taken for anything else.

    >>> column_kind([1, None, 2.5]), column_kind(["007"]), column_kind([Decimal("12.50")]), column_kind([None])
    ('float', 'string', 'decimal(4,2)', 'null')
    """
    kinds = {_kind_of_type(cls) for cls in set(map(type, values))}
    if kinds & {"decimal", "timestamp"} or ("integer" in kinds and not _fit_64_bits(values)):
        kinds = set(map(kind_of_value, values))
    return reduce(wider_kind, sorted(kinds), "null")


def _fit_64_bits(values: Sequence[Any]) -> bool:
    """Tell whether all the integers among some values fit a BIGINT."""
    return all(-(2**63) <= value < 2**63 for value in values if isinstance(value, int))


def kind_of_value(value: Any) -> str:
    """The narrowest type that holds a value."""
    kind = _kind_of_type(type(value))
    if kind == "timestamp" and getattr(value, "nanosecond", 0) > 0:  # too fine for a timestamp column
        return "string"
    if kind == "timestamp" and value.tzinfo:
        return "timestamptz"
    if kind == "decimal" or (kind == "integer" and not _fit_64_bits([value])):
        number = Decimal(value)
        exponent = number.as_tuple().exponent
        return decimal_kind(number.adjusted() + 1, max(-exponent, 0)) if isinstance(exponent, int) else "string"
    return kind


def decimal_kind(whole: int, places: int) -> str:
    """The decimal type with so many digits before and after the point, or `string` if that is too many."""
    digits = max(whole, 0) + places
    return f"decimal({max(digits, 1)},{places})" if digits <= MAX_DIGITS else "string"


def decimal_size(kind: str) -> tuple[int, int] | None:
    """The digits in all, and those after the point, of a decimal type. None for any other."""
    found = re.fullmatch(r"decimal\( *(\d\d?) *, *(\d\d?) *\)", kind)
    return (int(found[1]), int(found[2])) if found else None


@cache
def wider_kind(one: str, other: str) -> str:
    """The type that holds the values of two types. Where there is no other, that is `string`.

    >>> wider_kind("integer", "decimal(4,2)"), wider_kind("date", "integer")
    ('decimal(21,2)', 'string')
    """
    if one == other or "null" in (one, other):
        return other if one == "null" else one
    if {one, other} == {"integer", "float"}:
        return "float"
    sizes = [size for kind in (one, other) if (size := (19, 0) if kind == "integer" else decimal_size(kind))]
    if len(sizes) < 2:
        return "string"
    return decimal_kind(max(digits - places for digits, places in sizes), max(places for _, places in sizes))


def settled_kind(kind: str) -> str:
    """The type to declare for a column, which for a decimal has room to grow.

    >>> settled_kind("decimal(4,2)")
    'decimal(38,2)'
    """
    size = decimal_size(kind)
    return f"decimal({MAX_DIGITS},{size[1]})" if size else kind


def as_text(value: Any) -> str:
    """A value as delimited text holds it: ISO dates, `true` and `false`, JSON for lists, base64 for bytes.

    >>> [as_text(value) for value in (None, True, 2.5, Decimal("1E+3"), date(2024, 1, 2), ["é"])]
    ['', 'true', '2.5', '1000', '2024-01-02', '["é"]']
    """
    return _TEXTS[_kind_of_type(type(value))](value)


def _json_stand_in(value: object) -> object:
    """What is written for a value that JSON has no form for."""
    if isinstance(value, numbers.Real):  # such as NumPy's
        return int(value) if isinstance(value, numbers.Integral) else float(value)
    return None if is_missing_type(type(value)) else as_text(value)


# A value as JSON text. Decimals and dates become strings, so that no digit is lost.
as_json = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_json_stand_in).encode


def as_evidence(original: object) -> str:
    """A rejected record as JSON, or failing that as its repr."""
    try:
        return as_json(original)
    except (RecursionError, TypeError, ValueError):
        return as_json(repr(original))


def exact_json(value: Any) -> str:
    """A value as the text of a JSON column, in which a decimal stays a number.

    >>> exact_json({"n": [Decimal("12345678901234567.89"), "é"]})
    '{"n":[12345678901234567.89,"é"]}'
    """
    if isinstance(value, dict):
        keys = [as_json({key: 0})[1:-2] for key in value]
        return "{" + ",".join(map(str.__add__, keys, map(exact_json, value.values()))) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(exact_json, value)) + "]"
    return str(value) if isinstance(value, Decimal) and value.is_finite() else as_json(value)


def _json_number(text: str) -> float | Decimal:
    """A float, unless it would not give the same digits back.

    >>> _json_number("0.10000000000000001"), _json_number("99999999999999.99"), _json_number("1e400")
    (0.1, Decimal('99999999999999.99'), Decimal('1E+400'))
    """
    number = float(text)
    if (len(text) <= 16 and 1e-300 < abs(number) < 1e300) or repr(number) == text:
        return number
    if len(text.lower().partition("e")[2].lstrip("+-0")) > 3:  # written out in full, it could fill the memory
        raise BadRow(f"the number {shown(text)} has an exponent of over three digits")
    return number if float_holds(text) else Decimal(text)


def _json_object(pairs: list[tuple[str, Any]]) -> Row:
    """A JSON object as a dict. A repeated key is refused, since only its last value would be kept."""
    if len(row := dict(pairs)) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise BadRow(f"the key {shown(key)} is repeated in one object")
    return row


# What Python writes for the floats that JSON lacks. NaN stands for a missing value, and SQLite cannot hold it.
_JSON_CONSTANTS = {"NaN": None, "Infinity": math.inf, "-Infinity": -math.inf}
# Parses JSON without losing digits or values.
parse_json = json.JSONDecoder(
    parse_float=_json_number, parse_constant=_JSON_CONSTANTS.get, object_pairs_hook=_json_object
).decode

# How each kind is written as text.
_TEXTS: dict[str, Callable[[Any], str]] = {
    "null": lambda value: "",
    "string": lambda value: str.__str__(value) if isinstance(value, str) else str(value),
    "boolean": lambda value: "true" if value else "false",
    "integer": lambda value: str(int(value)),
    "float": lambda value: repr(float(value)),
    "decimal": lambda value: format(value, "f"),
    "timestamp": lambda value: value.isoformat(),
    "date": lambda value: value.isoformat(),
    "binary": lambda value: base64.b64encode(value).decode(),
    "json": exact_json,
}
