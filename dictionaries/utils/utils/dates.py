"""Reads dates and times as people write them."""

import re
from contextlib import suppress
from datetime import date, time

# The days of the week, in English whatever the locale.
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
# Each month's names in English, German, French, Spanish, Italian, Portuguese and Dutch.
MONTHS = (
    "january januar jänner janvier enero gennaio janeiro januari",
    "february februar février febrero febbraio fevereiro februari",
    "march märz mrz mars marzo março maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august août agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember décembre diciembre dicembre dezembro",
)
# A date, a time, or both. Which part of the date is the day is not yet known.
MOMENT = re.compile(
    r"(?:(?:(?i:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?P<first>[0-9]{1,4}|[^\W\d_]{3,10}+)(?:st|nd|rd|th)?(?P<gap>[-/. ]) ?"
    r"(?P<second>[0-9]{1,2}|[^\W\d_]{3,10}+)(?:st|nd|rd|th)?(?:(?P=gap)|[.,]? )(?P<third>[0-9]{1,4})"
    r"(?:(?:T|,? +)(?=[0-9])|(?=\s*$)))?"
    r"(?:(?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})(?::(?P<seconds>[0-9]{2})(?:[.,](?P<fraction>[0-9]{1,9}))?)?"
    r"(?:\s?(?P<half>[AaPp])\.?[Mm]\.?)?"
    r"(?P<zone> ?(?:Z|UTC|GMT|(?P<east>[-+][0-9]{2})(?::?(?P<east_minutes>[0-9]{2}))?))?)?"
)


def weekday(day: date) -> str:
    """Name a date's day of the week.

    >>> weekday(date(2021, 8, 10))
    'Tuesday'
    """
    return WEEKDAYS[day.weekday()]


def moment_readings(text: str) -> tuple[str, dict[str, str]]:
    """Tell whether a text is a `date`, `time`, `timestamp` or `timestamptz`, and give it in ISO spelling.

    There is a reading for each order of day, month and year that makes a real date. The key "" stands for any order,
    and "usual" for the one that is meant wherever dates are written so. Other text has the kind "".

    >>> moment_readings("15/04/2021 2:30 PM"), moment_readings("2021-02-30"), moment_readings("soon")
    (('timestamp', {'dmy': '2021-04-15 14:30:00'}), ('date', {}), ('', {}))
    >>> moment_readings("03.04.2021")
    ('date', {'dmy': '2021-04-03', 'mdy': '2021-03-04', 'usual': '2021-04-03'})
    """
    if not (found := MOMENT.fullmatch(text)):
        return "", {}
    clock = iso_time(found) if found["hour"] else ""
    if not found["first"]:
        return ("time", {"": clock}) if clock and not found["zone"] else ("", {})
    if (days := date_readings(*found.group("first", "second", "third", "gap"))) is None:
        return "", {}
    kind = "timestamptz" if found["zone"] else "timestamp" if found["hour"] else "date"
    return kind, {} if clock is None else {order: f"{day} {clock}".rstrip() for order, day in days.items()}


def date_readings(first: str, second: str, third: str, gap: str) -> dict[str, str] | None:
    """Give the real dates that three parts make, by their order. If they are not shaped like a date, give None."""
    parts, readings = (first, second, third), {}
    named = [index for index, part in enumerate(parts) if not part.isdigit()]
    if not named and (gap.isspace() or (gap == "." and len(first + second + third) < 6 and len(third) < 4)):
        return None  # a telephone or version number
    orders = [order for order in ("dmy", "mdy", "ymd") if has_order(parts, order)]
    for order in orders:
        day, month, year = (parts[order.index(letter)] for letter in "dmy")
        century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000
        with suppress(ValueError):
            readings[order] = date(century + int(year), month_number(month), int(day)).isoformat()
    if len(orders) == 1 and (named or orders == ["ymd"]) and 4 in map(len, parts):
        return {"": readings[orders[0]]} if readings else {}
    if "dmy" in readings and (named or (gap == "." and len(third) == 4)):
        readings["usual"] = readings["dmy"]
    return readings if orders else None


def has_order(parts: tuple[str, str, str], order: str) -> bool:
    """Tell whether three parts have the shapes of a day, a month and a year in this order.

    >>> has_order(("3", "Apr", "21"), "dmy"), has_order(("3", "Apr", "21"), "ymd")
    (True, False)
    """
    day, month, year = (parts[order.index(letter)] for letter in "dmy")
    is_month = len(month) <= 2 if month.isdigit() else month_number(month) > 0
    return (day + year).isdigit() and len(day) <= 2 and is_month and len(year) in (2, 4)


def month_number(month: str) -> int:
    """Give the number of a month from its digits, its name or the start of its name. Any other word has 0.

    >>> month_number("04"), month_number("Sept"), month_number("März"), month_number("jui")
    (4, 9, 3, 0)
    """
    if month.isdigit():
        return int(month)
    fitting = [number for number, names in enumerate(MONTHS, 1) if f" {month.lower()}" in f" {names}"]
    return fitting[0] if len(fitting) == 1 else 0


def iso_time(found: re.Match[str]) -> str | None:
    """Spell the time and zone of a MOMENT in the ISO way, or give None if there is no such time."""
    hour, minute, second = (int(part or 0) for part in found.group("hour", "minute", "seconds"))
    if half := found["half"]:
        hour = hour % 12 + (12 if half in "Pp" else 0) if 1 <= hour <= 12 else 99
    fraction = f".{found['fraction']}".rstrip("0").rstrip(".") if found["fraction"] else ""
    offset = f"{found['east'] or '+00'}:{found['east_minutes'] or '00'}" if found["zone"] else ""
    rest = f":{minute:02}:{second:02}{fraction}{offset}"
    ends_day = found["first"] and hour == 24 and not (minute or second or fraction)  # ISO 8601 allows this
    with suppress(ValueError):
        time.fromisoformat(f"{0 if ends_day else hour:02}{rest}")
        return f"{hour:02}{rest}" if hour < 24 or ends_day else None
    return None
