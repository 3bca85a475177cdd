"""Converts a value for its column, exactly or not at all. A database is given only text that has one meaning.

A *moment* is a date, a time, or both.
"""

import base64
import math
import re
from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple

from utils.dates import moment_readings
from utils.floats import float_holds, float_serves
from utils.numerals import number_readings

from etl.column_types import ColumnType, type_of_column, type_of_kind
from etl.values import BadRow, as_text, exact_json, is_missing_type, parse_json, shown

# What a column of booleans takes, in any letter case.
TRUTHS = dict.fromkeys("true t yes y on 1".split(), True) | dict.fromkeys("false f no n off 0".split(), False)
# The families of types whose values have local spellings, each with the option that names those.
SPELLING_OPTIONS = {
    **dict.fromkeys(("integer", "decimal", "float"), "decimal"),
    **dict.fromkeys(("date", "timestamp", "timestamptz"), "dates"),
}
# What each of those options can say.
SPELLINGS = {"decimal": (".", ","), "dates": ("dmy", "mdy", "ymd")}
# From this year on, a year of two digits is asked about: 55 may be a birth in 1955 or a due date in 2055.
FAR_YEAR = 2040

# A date from 1927 on as a spreadsheet counts it, with the time as a fraction.
SERIAL = re.compile(r"[1-9]\d{4}(?:[.,]\d+)?")

# A length of time, which may be negative or over a day.
DURATION = re.compile(r"-?\d+:[0-5]\d(?::[0-5]\d(?:\.\d+)?)?")
# The mark of a credit or a debit after an amount. No currency's code ends so.
CREDIT_OR_DEBIT = re.compile("[CD][Rr]$")
# An infinite float, as programs write it.
INFINITY = re.compile(r"(?i)[-+]?inf(inity)?")

# What to do about a number whose currency or percent sign is not its column's.
UNIT_REMEDY = "Have it written as the others are, or load it into a column of its own."
# What to do about a duration in a column of times.
DURATION_REMEDY = "Give `--type COLUMN=text`. DuckDB and PostgreSQL can then cast the column to INTERVAL."


class Unclear(BadRow):
    """A value that may mean two things. No allowance of bad rows covers it, since its neighbours are in doubt too."""


class Conversion(NamedTuple):
    """How the values of one column are read and checked."""

    type: ColumnType
    spellings: tuple[str, ...] = ("plain",)  # those that the column may have
    unit: str | None = ""  # its currency or percent sign; None for any
    nulls: frozenset[str] = frozenset({""})  # the texts that stand for no value
    is_contradicted: bool = False  # True if the spelling is that of other files, and this one speaks against it
    last_year: int | None = 2068  # the latest that two digits can mean; None to ask about the far future
    negative: str | None = None  # whether CR or DR marks a negative amount; "" to ask; None if no option says
    is_stated: bool = False  # True if --type names its type, so that a number may be read as a date

    def __call__(self, value: Any) -> Any:
        """Give a value as its database should get it: mostly as text in the ISO or plain spelling."""
        is_text = isinstance(value, str)
        if is_missing_type(type(value)) or (is_text and self.is_null(value)):
            return None
        try:
            return CONVERSIONS[self.type.family](self, value)
        except Unclear:
            raise
        except (ArithmeticError, LookupError, RecursionError, TypeError, ValueError) as error:
            why = f": {error}" if isinstance(error, BadRow) else ""
            if self.type.engine:
                cause = f"{self.type.name} cannot hold {shown(value)}{why}"
            else:
                cause = f"{shown(value)} does not fit the type {self.type.name}{why}"
            raise BadRow(cause, getattr(error, "remedy", "")) from None

    def is_null(self, text: str) -> bool:
        """Tell whether a text stands for no value. In a column of text, blanks are a value."""
        return (text.strip() or (text if self.type.family == "string" else "")) in self.nulls

    def reading(self, value: Any, readings: dict[str, str], what: str) -> str:
        """Pick the one of a value's readings that the column's spelling allows."""
        allowed = {text for key, text in readings.items() if not key or key in self.spellings or type(value) is not str}
        if len(allowed) == 1:
            return allowed.pop()
        if not readings:
            raise BadRow(f"it is not {what}")
        option = SPELLING_OPTIONS.get(self.type.family, "dates")
        choices = " or ".join(f"`--{option} {key}` for {readings[key]}" for key in SPELLINGS[option] if key in readings)
        if allowed:
            raise Unclear(f"{shown(value)} can be read in more than one way", f"Give {choices}.")
        if self.is_contradicted:
            raise Unclear(f"{shown(value)} is not spelled as in other files", f"If this one differs, give {choices}.")
        raise BadRow("it is spelled in another way", f"If the whole column is, give {choices}.")


def to_string(conversion: Conversion, value: Any) -> str:
    """Convert to text, which a database would cut short if it ended in blanks."""
    if conversion.type.engine and isinstance(value, bytes):
        raise BadRow("it is binary", "Turn it into text first, as with bytes.hex().")
    text = str(value) if conversion.type.engine and isinstance(value, datetime) else as_text(value)
    if conversion.type.size and len(text) > conversion.type.size:
        raise BadRow("it is too long")
    return text


def to_number(conversion: Conversion, value: Any) -> str:
    """Convert to the plain spelling of a number, of any size."""
    if isinstance(value, bool) and conversion.type.engine == "sqlite":
        return str(int(value))
    readings, unit = number_readings(text := as_text(value).strip())
    if not readings and INFINITY.fullmatch(text):
        raise BadRow("it is infinite", "To keep it, give `--type COLUMN=float`.")
    if type(value) is not str and "." in readings:  # Python writes a point
        readings = {"": readings["."]}
    number = conversion.reading(value, readings, "a number")
    if conversion.unit not in (None, unit) and (unit or conversion.unit == "%"):
        raise BadRow(f"its unit is {unit or 'none'}, and the column's is {conversion.unit or 'none'}", UNIT_REMEDY)
    return signed_amount(text, number, conversion.negative) if CREDIT_OR_DEBIT.search(text) else number


def signed_amount(text: str, number: str, negative: str | None) -> str:
    """Give the number of an amount that is marked CR or DR its sign, which depends on whose books it is from.

    >>> signed_amount("20.00 DR", "20.00", "DR"), signed_amount("20.00 CR", "-20.00", "DR")
    ('-20.00', '20.00')
    """
    if not negative:
        remedy = "Give `--negative CR` or `--negative DR`. If the column is text, give `--type COLUMN=text`."
        raise Unclear(
            f"{shown(text)} is positive in some books and negative in others", "" if negative is None else remedy
        )
    return ("-" if text.upper().endswith(negative) else "") + number.lstrip("-")


def to_integer(conversion: Conversion, value: Any) -> str:
    """Convert to a whole number."""
    is_bare = type(value) is int and conversion.unit != "%"
    whole, _, fraction = (str(value) if is_bare else to_number(conversion, value)).partition(".")
    if fraction.strip("0"):
        raise BadRow("it is not a whole number")
    if int(whole) not in conversion.type.integers:
        raise BadRow("it is out of range")
    return str(int(whole))


def to_decimal(conversion: Conversion, value: Any) -> str:
    """Convert to a decimal number. In SQLite that is a float, unless the type's name has TEXT."""
    name, _, engine, size, places, integers = conversion.type
    whole, _, fraction = (number := to_number(conversion, value)).partition(".")
    dropped_digits = "" if places is None else (whole + fraction)[max(len(whole) + places, 0) :]
    if dropped_digits.strip("-0"):
        raise BadRow("it would be rounded")
    if size and len(whole.lstrip("-0")) > size - (places or 0):
        raise BadRow("it is out of range")
    is_float = engine == "sqlite" and "text" not in name.lower() and (fraction or int(whole) not in integers)
    if is_float and not float_holds(number):
        raise BadRow("it would be rounded")
    if places is None or places < 0 or is_float:
        return number
    return f"{Decimal(number):.{places}f}"


def to_float(conversion: Conversion, value: Any) -> str | float:
    """Convert to a float, unless more than far decimal places would change."""
    single = conversion.type.size == 4
    if isinstance(value, float) and conversion.unit != "%" and not (single and math.isfinite(value)):
        return float(value)
    if conversion.type.engine and isinstance(value, str) and (INFINITY.fullmatch(value) or value.lower() == "nan"):
        return float(value)
    if not float_serves(number := to_number(conversion, value), single):
        raise BadRow("it would be rounded")
    return float(number) if conversion.type.engine == "sqlite" else number


def to_boolean(conversion: Conversion, value: Any) -> str:
    """Convert one of the TRUTHS."""
    truth = TRUTHS[as_text(value).strip().lower()]
    return str(int(truth)) if conversion.type.engine == "sqlite" else str(truth).lower()


def to_moment(conversion: Conversion, value: Any) -> str:
    """Convert to a date, a time or both. Nothing is dropped, and no zone is assumed."""
    family, text = conversion.type.family, as_text(value).strip()
    is_serial = family in ("date", "timestamp") and SERIAL.fullmatch(text)
    if not conversion.is_stated and (is_serial or not isinstance(value, str | date | time)):
        raise BadRow("it is not a date", f"If it is a spreadsheet's count of days, give `--type COLUMN={family}`.")
    text = serial_moment(text) if is_serial else text
    if text in ("infinity", "-infinity") and conversion.type.engine in ("duckdb", "postgresql"):
        return text
    kind, readings = moment_readings(re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", text))
    if family == "time" and not readings and DURATION.fullmatch(text):
        raise BadRow("it is a duration, not a time of day", DURATION_REMEDY)
    moment = conversion.reading(text, readings, "a real time" if family == "time" else "a real date")
    if kind != "time" and moment[:4] not in text:  # the year has two digits
        moment = in_century(moment, conversion.last_year, text)
    return fitted_moment(moment, kind, conversion.type)


def fitted_moment(moment: str, kind: str, column: ColumnType) -> str:
    """Give an ISO date or time of some kind as a column holds it, unless a part of it would be lost."""
    if (kind == "time") != (column.family == "time"):
        raise BadRow("it has no date" if kind == "time" else "its date would be lost")
    if (kind == "timestamptz") != (column.family == "timestamptz"):
        raise BadRow("its zone would be lost" if kind == "timestamptz" else "it has no zone")
    if column.family == "date":
        if moment[10:] not in ("", " 00:00:00"):
            raise BadRow("its time would be lost")
        return moment[:10]
    if fraction_places(moment) > (column.places or 0):
        raise BadRow("its fraction of a second would be lost")
    if " 24:" in moment:
        moment = f"{date.fromisoformat(moment[:10]) + timedelta(days=1)} 00{moment[13:]}"
    if kind == "date":
        return f"{moment} 00:00:00"
    return in_utc(moment) if kind == "timestamptz" else moment


def serial_moment(serial: str) -> str:
    """Give the ISO timestamp, to the second, of a spreadsheet's count of days.

    >>> serial_moment("45355"), serial_moment("45355,39583")
    ('2024-03-04 00:00:00', '2024-03-04 09:30:00')
    """
    return str(datetime(1899, 12, 30) + timedelta(seconds=round(float(serial.replace(",", ".")) * 86400)))


def in_century(moment: str, last_year: int | None, text: str) -> str:
    """Settle the century of an ISO date whose text has only two digits of its year.

    >>> in_century("2055-04-15", 2030, "15/04/55"), in_century("1970-04-15", 2099, "15/04/70")
    ('1955-04-15', '2070-04-15')
    """
    year = int(moment[:4])
    if last_year is None:
        if year >= FAR_YEAR:
            remedy = f"Give the latest year that two digits can mean, such as `--last-year {date.today().year}`."
            raise Unclear(f"{shown(text)} may be in {year - 100} or in {year}", remedy)
        return moment
    return f"{date.fromisoformat(moment[:10]).replace(last_year - (last_year - year) % 100)}{moment[10:]}"


def fraction_places(moment: str) -> int:
    """Count the digits after the seconds of an ISO time.

    >>> fraction_places("09:30:00.25+02:00"), fraction_places("09:30:00")
    (2, 0)
    """
    return len(found[1]) if (found := re.search(r"\.(\d+)", moment)) else 0


def in_utc(moment: str) -> str:
    """Move an ISO timestamp to UTC, so that it sorts rightly as text, and keep all its digits.

    >>> in_utc("2024-01-02 00:30:00.123456789+02:00")
    '2024-01-01 22:30:00.123456789+00:00'
    """
    return f"{str(datetime.fromisoformat(moment).astimezone(UTC))[:19]}{moment[19:-6]}+00:00"


def to_binary(conversion: Conversion, value: Any) -> str | bytes:
    """Convert bytes. In a schema they may be base64 text. PostgreSQL and DuckDB each read them from their own text."""
    engine = conversion.type.engine
    if not isinstance(value, bytes):
        return value if engine else base64.b64decode(str.encode(value), validate=True)
    if engine == "duckdb" and not value:  # the loader takes empty text for NULL
        raise BadRow("empty bytes cannot be loaded into DuckDB", "Give None in their place.")
    texts = {"postgresql": f"\\x{value.hex()}", "duckdb": "\\x" + value.hex(" ").replace(" ", "\\x")}
    return texts.get(engine, bytes(value))


def to_json(conversion: Conversion, value: Any) -> str:
    """Convert to JSON text. Text must be that already."""
    if isinstance(value, str):
        parse_json(value)
        return value
    return exact_json(value)


def to_array(conversion: Conversion, value: Any) -> str:
    """Convert a list, or its JSON text, item by item. PostgreSQL's own {...} is left to it."""
    name, engine = conversion.type.name, conversion.type.engine
    if isinstance(value, str) and value.startswith("{"):
        return value
    if not isinstance(items := parse_json(value) if isinstance(value, str) else value, list | tuple):
        raise BadRow("it is not a list")
    inner = conversion._replace(type=type_of_column(name[: name.rindex("[")], engine), nulls=frozenset())
    texts = []
    for item in items:
        is_nested = isinstance(item, list) and engine == "postgresql" and inner.type.family != "json"
        text = to_array(conversion, item) if is_nested else inner(item)
        is_bare = is_nested or (isinstance(item, list | dict) and engine == "duckdb")
        texts.append(
            "NULL" if text is None else text if is_bare else '"' + re.sub(r'["\\]', r"\\\g<0>", str(text)) + '"'
        )
    return ("{%s}" if engine == "postgresql" else "[%s]") % ",".join(texts)


def to_other(conversion: Conversion, value: Any) -> Any:
    """Leave a value for the database to judge, as for a UUID or an interval. SQLite stores a number as it is."""
    is_native = isinstance(value, float | bytes) or (isinstance(value, int) and value in conversion.type.integers)
    return value if is_native and conversion.type.engine == "sqlite" else to_string(conversion, value)


# The conversion for each family of types.
CONVERSIONS: dict[str, Callable[[Conversion, Any], Any]] = {
    "string": to_string,
    "integer": to_integer,
    "decimal": to_decimal,
    "float": to_float,
    "boolean": to_boolean,
    **dict.fromkeys(("date", "time", "timestamp", "timestamptz"), to_moment),
    "binary": to_binary,
    "json": to_json,
    "array": to_array,
    "other": to_other,
}
# What makes a Python value of each conversion's result.
PYTHON_VALUES: dict[str, Callable[[Any], Any]] = {
    "integer": int,
    "decimal": Decimal,
    "float": float,
    "boolean": TRUTHS.__getitem__,
    "date": date.fromisoformat,
    "time": time.fromisoformat,
    "timestamp": datetime.fromisoformat,
    "timestamptz": datetime.fromisoformat,
    "json": parse_json,
}


@cache
def converter(kind: str, spellings: tuple[str, ...] = ("plain",)) -> Callable[[Any], Any]:
    """Make the function that gives a Python value of some kind, or raises BadRow if that would change its meaning.

    >>> converter("integer")("12"), converter("integer")(""), converter("decimal(6,2)", (",",))("1,5")
    (12, None, Decimal('1.50'))
    """
    return partial(
        python_value, Conversion(type_of_kind(kind), spellings, nulls=frozenset(() if kind == "string" else [""]))
    )


def python_value(conversion: Conversion, value: Any) -> Any:
    """Convert a value, and make a Python value of the result."""
    is_short_text = type(value) is str and len(value) < 40
    result = converted_text(conversion, value) if is_short_text else conversion(value)
    parse = PYTHON_VALUES.get(conversion.type.family)
    return parse(result) if parse and result is not None else result


@lru_cache(1 << 16)
def converted_text(conversion: Conversion, text: str) -> Any:
    """Convert a text, which is likely to come again."""
    return conversion(text)
