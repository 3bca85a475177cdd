"""Sorts a column's values by how they are written, so that its type can be chosen from a few counts."""

import math
import re
from collections import Counter
from collections.abc import Collection, Sequence
from datetime import time
from decimal import Decimal
from functools import lru_cache
from itertools import filterfalse
from typing import Any, Literal, NamedTuple

from utils.dates import MOMENT, moment_readings
from utils.numerals import NUMERAL, number_readings, number_size

from etl.conversion import fraction_places
from etl.values import as_text, kind_of_value

# What stands for a missing number, date or boolean. In a column of text these are values.
NULL_MARKERS = frozenset(r"NA N/A n/a #N/A NULL null Null None NaN nan NaT \N - -- . .. ... :".split()) | {
    *"\u2013\u2014\u2026"
}
# Whatever may be more than text. It spares the rest a closer look.
MAYBE_TYPED = re.compile(
    rf"\s*(?:{NUMERAL.pattern}|(?i:true|false)|{'|'.join(map(re.escape, sorted(NULL_MARKERS)))}"
    rf"|{MOMENT.pattern})\s*"
)
# A real date. Of the centuries, only 2000 has its leap day here.
ISO_DATE = (
    r"(?:[1-9][0-9]{3}-(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1[0-9]|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)"
    r"|(?:[1-9][0-9](?:0[48]|[2468][048]|[13579][26])|2000)-02-29)"
)
# A real time, in whole seconds.
ISO_TIME = r"(?:[01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]"
# A real distance from UTC.
ISO_ZONE = r"(?:Z|[-+](?:0[0-9]|1[0-4]):[0-5][0-9])"
# A timestamp, whose groups are its fraction of a second and its zone.
ISO_TIMESTAMP = rf"{ISO_DATE}[ T]{ISO_TIME}(?:\.([0-9]{{1,6}}))?({ISO_ZONE})?"
# Values that every database reads as we do.
STANDARD_VALUE = re.compile(
    rf"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?|true|false|{ISO_DATE}|{ISO_TIME}(?:\.[0-9]{{1,6}})?|{ISO_TIMESTAMP}"
)
# Turns every digit into 9, so that values of one shape are equal.
NINES = bytes.maketrans(b"012345678", b"999999999")
# Where a column is sampled. Steps of the golden ratio spread evenly, and cannot fall in step with repeating rows.
SAMPLE_POINTS = [step * (math.sqrt(5) - 1) / 2 % 1 for step in range(32)]
# What sets a value apart from others of its family.
#   code   it is text that looks like a number, as 007 does
#   weak   it may be text, as 12E3 may, and counts as typed only beside values that surely are
#   power  it has an exponent, and may be too large or small for a decimal
#   float  it is a Python float, and so inexact
Trait = Literal["", "code", "weak", "power", "float"]


class Size(NamedTuple):
    """One way to read a value, and the digits that it then has before and after the point."""

    spelling: str = ""  # "" for any
    whole: int = 0
    places: int = 0


class Form(NamedTuple):
    """How a value is written: all that matters about it when its column's type is chosen."""

    family: str  # `blank`, `marker`, `number`, or a kind of column
    sizes: tuple[Size, ...] = ()  # for each spelling that fits
    unit: str = ""
    standard: bool = False  # True if it needs no conversion
    trait: Trait = ""
    native: bool = False  # True if it is a Python value, and not text


# How many of a column's values have each form.
Forms = Counter[Form]
# The form of a missing value.
BLANK = Form("blank", standard=True)
# The form of one of the NULL_MARKERS.
MARKER = Form("marker")
# The form of a value that is only text.
TEXT = Form("string")


@lru_cache(1 << 16)
def text_form(given: str) -> Form:
    """Find the form of a text.

    >>> list(map(tuple, text_form("1.000").sizes))
    [('.', 1, 3), (',', 4, 0), ('plain', 1, 3)]
    >>> text_form("01234").trait, text_form("N/A").family, text_form("15/04/2021").sizes[0].spelling
    ('code', 'marker', 'dmy')
    """
    text, standard = given.strip(), bool(STANDARD_VALUE.fullmatch(given))
    if not text or text in NULL_MARKERS:
        return MARKER if text else BLANK._replace(standard=not given)
    if text.lower() in ("true", "false"):
        return Form("boolean", (Size(),), standard=standard)
    readings, unit = number_readings(text)
    if readings:
        sizes = tuple(Size(key, *number_size(number)) for key, number in readings.items())
        return Form("number", sizes, unit, standard, number_trait(text))
    kind, readings = moment_readings(text)
    sizes = tuple(Size(key, 0, fraction_places(text if standard else moment)) for key, moment in readings.items())
    return Form(kind, sizes, "", standard, "weak" if re.fullmatch(r"\d:\d\d", text) else "") if kind else TEXT


def number_trait(text: str) -> Trait:
    """Tell whether a number's text may be something else: a postcode, a telephone number, an IP address, or 12E3.

    >>> [number_trait(text) for text in ("007", "+4930123456", "12E3", "1.5e-7", "0.5")]
    ['code', 'code', 'weak', 'power', '']
    """
    if re.fullmatch(r"0\d+|\+[\d ]{7,}", text):
        return "code"
    if re.fullmatch(r"\d+[eE]\d+|\d+ ?[CD][Rr]|\d{1,3}(\.(1\d\d|2[0-4]\d|25[0-5])){3}", text):
        return "weak"
    return "power" if re.search(r"\d[eE][-+\d]", text) else ""


def native_form(value: Any) -> Form:
    """Find the form of a value that has a Python type, and so no local spelling."""
    kind = "time" if isinstance(value, time) else kind_of_value(value).partition("(")[0]
    if kind in ("null", "string", "binary", "json"):
        return BLANK if kind == "null" else Form(kind, (Size(),), native=True)
    if kind == "float" and not math.isfinite(value):
        return Form("number", (Size(whole=999),), trait="float", native=True)
    form = text_form(as_text(value))
    sizes = tuple(size._replace(spelling="") for size in form.sizes[:1])
    return Form(form.family, sizes, trait="float" if kind == "float" else "", native=True)


def native_forms(values: list[Any]) -> Forms:
    """Count Python values by their forms, looking at each distinct one once."""
    forms, kinds = Forms(), set(map(type, values)) - {type(None)}
    if len(kinds) > 1 or kinds & {list, dict, tuple, Decimal}:  # equal values would hide their differences
        return Counter(map(native_form, values))
    for value, count in Counter(values).items():
        forms[native_form(10 ** len(str(abs(value))) // 10 if type(value) is int else value)] += count
    return forms


def survey_column(values: Sequence[Any], nulls: Collection[str] = ()) -> Forms:
    """Count a column's values by their forms. The user's own `nulls` count as blank.

    >>> [(form.family, count) for form, count in survey_column(["1", "2", "", "x"]).items()]
    [('number', 2), ('blank', 1), ('string', 1)]
    """
    if not nulls and is_plainly_text(sample_of(values)):
        return Counter({TEXT: len(values)})
    return count_forms(values, nulls)


def count_forms(values: Sequence[Any], nulls: Collection[str] = ()) -> Forms:
    """Survey a column by looking at every value."""
    try:
        joined = "\0".join(values)
    except TypeError:
        natives = native_forms([value for value in values if not isinstance(value, str)])
        return natives + count_forms([value for value in values if isinstance(value, str)], nulls)
    if nulls and len(kept := [value for value in values if value.strip() not in nulls]) < len(values):
        return survey_column(kept) + Counter({BLANK._replace(standard=False): len(values) - len(kept)})
    if quick := quick_forms(values, joined):
        return quick
    counts, forms = Counter(values), Forms()
    for text in filter(MAYBE_TYPED.fullmatch, counts):
        forms[text_form(text)] += counts[text]
    return forms + Counter({TEXT: len(values) - forms.total()})


def quick_forms(values: Sequence[str], joined: str) -> Forms | None:
    """Survey texts, which are also given joined by NUL, at one stroke if all are plain numbers or ISO dates."""
    first = text_form(next(filter(None, values), ""))
    if first.family == "number" and first.trait != "weak":
        return forms if (forms := number_forms(joined)) and forms.total() == len(values) else None
    return iso_forms(values, joined) if first.standard and first.family.startswith(("date", "time")) else None


def sample_of(values: Sequence[Any]) -> list[Any]:
    """Pick values from all over a long column. A short one is quick to survey whole, and gives none."""
    return [values[int(point * len(values))] for point in SAMPLE_POINTS] if len(values) >= 1000 else []


def is_plainly_text(sample: Sequence[Any]) -> bool:
    """Tell whether most of a column's sample is text, which is then far more than a few misfits.

    >>> is_plainly_text(["Tea"] * 4 + ["1"]), is_plainly_text(["Tea", None]), is_plainly_text([])
    (True, False, False)
    """
    texts = filterfalse(MAYBE_TYPED.fullmatch, [value for value in sample if isinstance(value, str)])
    return 4 * len(list(texts)) > 3 * len(sample)


def number_forms(joined: str) -> Forms | None:
    """Quickly survey texts, joined by NUL, if all are bare numbers. Of their digits, only a leading zero matters."""
    content = f"\0{joined}".encode(errors="replace")
    if content.translate(None, b"0123456789.,-\0"):
        return None
    # Each leading zero becomes z, and each other digit 9, so that only a few distinct shapes are left to look at.
    shapes = content.replace(b"\x000", b"\0z").replace(b"-0", b"-z").translate(NINES)
    first, total, forms = shapes[1:100].partition(b"\0")[0], shapes.count(0), Forms()
    counts = {first: total} if shapes == (b"\0" + first) * total else Counter(shapes.split(b"\0")[1:])
    for shape, count in counts.items():
        forms[text_form(shape.decode().replace("z", "0"))] += count
    return forms if {form.family for form in forms} <= {"number", "blank"} else None


def iso_forms(values: Sequence[str], joined: str) -> Forms | None:
    """Quickly survey texts, joined by NUL, if all are blank or have the shape of the first, which is ISO."""
    shape, blanks = shape_pattern(first := next(filter(None, values))), values.count("")
    if not shape or joined.count("\0") >= len(values) or not re.fullmatch(rf"(?:(?:{shape})?\0)*", f"{joined}\0"):
        return None
    return +Counter({text_form(first): len(values) - blanks, BLANK: blanks})


def shape_pattern(value: str) -> str | None:
    """Give a pattern for values that have the same form as a blank, a plain number, or an ISO date or time.

    >>> shape_pattern("12.50"), shape_pattern("007"), shape_pattern(""), shape_pattern("Tea")
    ('-?[1-9][0-9]{1}+[.][0-9]{2}+', '0[0-9]{2}+', '', None)
    """
    if number := re.fullmatch(r"-?(0|[1-9][0-9]*)(?:\.([0-9]+))?", value):
        whole = "0" if number[1] == "0" else f"[1-9][0-9]{{{len(number[1]) - 1}}}+"
        return f"-?{whole}{fraction_pattern(number[2])}"
    if re.fullmatch("0[0-9]+", value):
        return f"0[0-9]{{{len(value) - 1}}}+"
    if stamp := re.fullmatch(ISO_TIMESTAMP, value):
        return f"{ISO_DATE}[ T]{ISO_TIME}{fraction_pattern(stamp[1])}{ISO_ZONE if stamp[2] else ''}"
    if clock := re.fullmatch(rf"{ISO_TIME}(?:\.([0-9]{{1,6}}))?", value):
        return ISO_TIME + fraction_pattern(clock[1])
    if re.fullmatch(ISO_DATE, value):
        return ISO_DATE
    return None if value else ""


def fraction_pattern(digits: str | None) -> str:
    """Give a pattern for a point and as many digits, if there are any."""
    return f"[.][0-9]{{{len(digits)}}}+" if digits else ""
