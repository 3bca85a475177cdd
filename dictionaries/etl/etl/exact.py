"""Refuses the values that a database would round or cut, unasked, to fit a column."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from functools import partial

from utils.batches import RowBatch, batch_values
from utils.errors import UserError
from utils.floats import float_holds, float_serves

from etl.database import Database

# What SQLite takes for a number, or nothing at all.
SQLITE_NUMBER = re.compile(r"(?ai)\s*[-+]?(?:(?P<whole>\d{1,19})|(?:\d++\.?\d*|\.\d+)(?:e[-+]?\d{1,9})?)\s*|-?inf|")


def extra_places(places: int, text: str) -> str:
    """Say so if a number has more decimal places than these. What is no number is left to the database.

    >>> extra_places(2, "1.005"), extra_places(2, "1.500"), extra_places(0, "15e-1")
    ('it would be rounded', '', 'it is not a whole number')
    """
    whole, _, fraction = text.partition(".")
    if len(fraction) <= places and (whole + fraction).isdigit():
        return ""
    try:
        _, digits, exponent = Decimal(text).as_tuple()
    except InvalidOperation:
        return ""
    if isinstance(exponent, int) and exponent + places < 0 and any(digits[exponent + places :]):
        return "it would be rounded" if places else "it is not a whole number"
    return ""


def lost_digits(single: bool, text: str, fits: Callable[[str, bool], bool] = float_serves) -> str:
    """Say so if a float would not do for a number. What is no number is left to the database."""
    if len(text) <= (6 if single else 15) and "e" not in text.lower():
        return ""
    with suppress(ValueError, InvalidOperation):
        return "" if fits(text, single) else "it would be rounded"
    return ""


def lost_cents(places: int, text: str) -> str:
    """Say so if an amount of money, perhaps with its sign and its groups of digits, would be rounded."""
    return extra_places(places, re.sub(r"[^\d.eE-]", "", text))


def sqlite_loss(takes_integers: bool, text: str) -> str:
    """Say what a column of numbers would do to a value in SQLite, where a decimal is a float and any text gets in.

    >>> sqlite_loss(True, "9007199254740993"), sqlite_loss(False, "9007199254740993"), sqlite_loss(True, "2,50")
    ('', 'it would be rounded', 'it is not a number, and would spoil every sum')
    """
    if not (found := SQLITE_NUMBER.fullmatch(text)):
        return "it is not a number, and would spoil every sum"
    if not takes_integers:
        return lost_digits(False, text)
    return "" if found["whole"] and -(2**63) <= int(text) < 2**63 else lost_digits(False, text, float_holds)


def first_loss(losses: Mapping[str, str], text: str) -> str:
    """Say which part of a date or time would be lost, given the pattern that finds each."""
    return next((f"its {part} would be lost" for part, pattern in losses.items() if re.search(pattern, text)), "")


def loss_finder(db: Database, sql_type: str) -> Callable[[str], str] | None:
    """The function that says what a value's text would lose in a column of this type, if it can lose anything."""
    kind = sql_type.lower()
    if db.engine == "sqlite":
        found = re.search(r"(real|floa|doub)|int(eger|\d)?\b|^dec|^num|money", kind)
        return partial(sqlite_loss, not found[1]) if found else None
    if re.fullmatch(r"u?(tiny|small|big|huge)?int(eger)?", kind):
        return partial(extra_places, 0)
    if found := re.fullmatch(r"(?:decimal|numeric)\(\d+, *(-?\d+)\)", kind):
        return partial(extra_places, int(found[1]))
    if kind in ("real", "float", "double", "double precision"):
        return partial(lost_digits, not kind.startswith("double"))
    if kind == "money":
        [(places,)] = db.query("SELECT scale(0::money::numeric)")
        return partial(lost_cents, places)
    return time_loss_finder(kind)


def time_loss_finder(kind: str) -> Callable[[str], str] | None:
    """The `loss_finder` of a type of dates or times.

    >>> time_loss_finder("date")("2024-01-02 09:30"), time_loss_finder("date")("2024-01-02 00:00:00")
    ('its time would be lost', '')
    """
    zone = {"zone": r"(?i):\d\d(\.\d*)? *([+-]\d|(?![ap]m\b|bc\b|ad\b)[a-z])"}
    if kind == "date":
        return partial(first_loss, {"time": r"(?i)([1-9]\d?:\d|:[0:.]*[1-9]|\dT0*[1-9])", **zone})
    if found := re.fullmatch(r"time(stamp)?(_[mn]?s)?(?:\((\d)\))?( with time zone)?(?: without time zone)?", kind):
        places = found[3] or {"_s": 0, "_ms": 3, "_ns": 9}.get(found[2], 6)
        losses = {"fraction of a second": rf":\d\d\.\d{{{places}}}0*[1-9]"}
        losses |= ({} if found[4] else zone) | ({} if found[1] else {"date": r"\d-\d+-\d"})
        return partial(first_loss, losses)
    return None


def exact_batches(
    db: Database, table: str, columns: Mapping[str, str], batches: Iterable[RowBatch]
) -> Iterator[RowBatch]:
    """Pass batches on, up to a value that its column, whose SQL type is given, would not hold as it is."""
    # They are found now, since the load that reads the batches takes up the connection.
    finders = [(index, name, find) for index, name in enumerate(columns) if (find := loss_finder(db, columns[name]))]

    def checked() -> Iterator[RowBatch]:
        done = 0
        for batch in batches:
            values = batch_values(batch)
            for index, name, find in finders:
                column = values[index :: len(columns)]
                texts = ["" if each is None or type(each) is bool else str(each) for each in column]
                if text := next(filter(find, dict.fromkeys(texts)), None):
                    cause = f"column {name!r} is {columns[name]}, and cannot hold {text[:60]!r}: {find(text)}"
                    place = f"table {table}, row {done + texts.index(text) + 1} of the load"
                    raise UserError(cause, "Convert the value first, or change the column's type.", place)
            done += len(values) // len(columns)
            yield batch

    return checked() if finders else iter(batches)
