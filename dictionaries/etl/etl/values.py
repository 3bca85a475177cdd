"""The types of values in rows: what a column holds, and conversions that lose nothing or fail."""

import base64
import json
import numbers
import re
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import UTC, date, datetime, time, timedelta
from decimal import Context, Decimal, Inexact, InvalidOperation
from functools import cache, partial, reduce
from pathlib import PurePath
from typing import Any
from uuid import UUID

from utils.errors import UserError
from utils.floats import float_holds, float_serves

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
        return _decimal_kind(number.adjusted() + 1, max(-exponent, 0)) if isinstance(exponent, int) else "string"
    return kind


def _decimal_kind(whole: int, places: int) -> str:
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
    return _decimal_kind(max(digits - places for digits, places in sizes), max(places for _, places in sizes))


def settled_kind(kind: str) -> str:
    """The type to declare for a column: text if no value was seen, and a decimal with room to grow.

    >>> settled_kind("null"), settled_kind("decimal(4,2)")
    ('string', 'decimal(38,2)')
    """
    size = decimal_size(kind)
    return f"decimal({MAX_DIGITS},{size[1]})" if size else "string" if kind == "null" else kind


def as_text(value: Any) -> str:
    """A value as delimited text holds it: ISO dates, `true` and `false`, JSON for lists, base64 for bytes.

    >>> [as_text(each) for each in (None, True, 2.5, Decimal("1E+3"), date(2024, 1, 2), ["é"])]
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


# Parses JSON without losing digits or values.
parse_json = json.JSONDecoder(parse_float=_json_number, object_pairs_hook=_json_object).decode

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
    "json": as_json,
}


@cache
def converter(kind: str) -> Callable[[Any], Any]:
    """The function that gives a value this type, or raises BadRow if that would change its meaning.

    >>> converter("integer")("12"), converter("integer")(""), converter("decimal(6,2)")("1.5")
    (12, None, Decimal('1.50'))
    """
    size = decimal_size(kind)
    if size and size[1] <= size[0] and 1 <= size[0] <= MAX_DIGITS:
        return partial(_convert, kind, partial(_to_decimal, *size))
    if kind not in _CONVERSIONS:
        raise UserError(f"{kind!r} is not a type", f"Use {', '.join(_CONVERSIONS)} or decimal(DIGITS,PLACES).")
    return partial(_convert, kind, _CONVERSIONS[kind])


def _convert(kind: str, conversion: Callable[[Any], Any], value: Any) -> Any:
    """Apply a conversion. A missing value becomes None, as does empty text unless the type is `string`."""
    if is_missing_type(type(value)) or (value == "" and kind != "string"):
        return None
    try:
        return conversion(value)
    except (ArithmeticError, LookupError, TypeError, ValueError):
        raise BadRow(f"{shown(value)} does not fit the type {kind}") from None


def _number(value: Any) -> Decimal:
    """A number, or the text of one, as a finite Decimal."""
    number = value if isinstance(value, Decimal) else Decimal(as_text(value))
    if not number.is_finite() or (isinstance(value, str) and "_" in value):
        raise ValueError(value)
    return number


def _to_decimal(digits: int, places: int, value: Any) -> Decimal:
    """Convert to a decimal of this size, without rounding."""
    return _number(value).quantize(Decimal(f"1e-{places}"), context=Context(digits, traps=[Inexact, InvalidOperation]))


def _to_integer(value: Any) -> int:
    """Convert to a 64-bit integer, without rounding."""
    number = value if type(value) is int else int(_to_decimal(19, 0, value))
    if not -(2**63) <= number < 2**63:
        raise OverflowError(value)
    return number


def _to_float(value: Any) -> float:
    """Convert to a float, unless more than far decimal places would change."""
    if isinstance(value, float):
        return float(value)
    if not float_serves(text := str(_number(value))):
        raise OverflowError(value)
    return float(text)


def _to_boolean(value: Any) -> bool:
    """Convert true, false, 1 or 0, in any letter case."""
    return {"true": True, "1": True, "false": False, "0": False}[as_text(value).strip().lower()]


def _to_date(value: Any) -> date:
    """Convert to a date. A time of day is refused, not dropped."""
    return date.fromisoformat(_iso_text(value))


def _to_timestamp(zoned: bool, value: Any) -> datetime:
    """Convert to a timestamp with a zone, in UTC, or to one without. A zone is never assumed or dropped."""
    moment = datetime.fromisoformat(text := _iso_text(value))
    if bool(moment.tzinfo) != zoned or re.search(r"[.,]\d{6}0*[1-9]", text):  # it drops what follows microseconds
        raise ValueError(value)
    return moment.astimezone(UTC) if zoned else moment


def _iso_text(value: Any) -> str:
    """A date or a timestamp as ISO text. Text is only trimmed."""
    return value.isoformat() if isinstance(value, date) else str.strip(value)


def _to_binary(value: Any) -> bytes:
    """Convert bytes, or base64 text."""
    return bytes(value) if isinstance(value, bytes) else base64.b64decode(str.encode(value), validate=True)


def _to_json(value: Any) -> Any:
    """Convert to plain lists and dicts. Text is parsed as JSON."""
    return json.loads(as_json(parse_json(value) if isinstance(value, str) else value))


# The conversion to each type that a schema can name, decimals aside.
_CONVERSIONS: dict[str, Callable[[Any], Any]] = {
    "string": as_text,
    "integer": _to_integer,
    "float": _to_float,
    "boolean": _to_boolean,
    "date": _to_date,
    "timestamp": partial(_to_timestamp, False),
    "timestamptz": partial(_to_timestamp, True),
    "binary": _to_binary,
    "json": _to_json,
}
