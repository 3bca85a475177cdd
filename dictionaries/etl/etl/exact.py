"""Refuses the values that DuckDB and PostgreSQL would round or cut, unasked, to fit a column."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from decimal import Decimal, InvalidOperation
from functools import partial

from utils.batches import RowBatch, batch_values

from etl.database import DatabaseError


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


def first_loss(losses: Mapping[str, str], text: str) -> str:
    """Say which part of a date or time would be lost, given the pattern that finds each."""
    return next((f"its {part} would be lost" for part, pattern in losses.items() if re.search(pattern, text)), "")


def loss_finder(sql_type: str) -> Callable[[str], str] | None:
    """The function that says what a value's text would lose in a column of this type, if it can lose anything.

    >>> loss_finder("DATE")("2024-01-02 09:30"), loss_finder("DATE")("2024-01-02 00:00:00"), loss_finder("TEXT")
    ('its time would be lost', '', None)
    """
    kind = sql_type.lower()
    if re.fullmatch(r"u?(tiny|small|big|huge)?int(eger)?", kind):
        return partial(extra_places, 0)
    if found := re.fullmatch(r"(?:decimal|numeric)\(\d+, *(\d+)\)", kind):
        return partial(extra_places, int(found[1]))
    zone = {"zone": r"(?i):\d\d(\.\d*)? *([+-]\d|(?![ap]m\b|bc\b|ad\b)[a-z])"}
    if kind == "date":
        return partial(first_loss, {"time": r"(?i)([1-9]\d?:\d|:[0:.]*[1-9]|\dT0*[1-9])", **zone})
    if found := re.fullmatch(r"time(stamp)?(_[mn]?s)?(?:\((\d)\))?( with time zone)?(?: without time zone)?", kind):
        places = found[3] or {"_s": 0, "_ms": 3, "_ns": 9}.get(found[2], 6)
        losses = {"fraction of a second": rf":\d\d\.\d{{{places}}}0*[1-9]"}
        losses |= ({} if found[4] else zone) | ({} if found[1] else {"date": r"\d-\d+-\d"})
        return partial(first_loss, losses)
    return None


def exact_batches(table: str, columns: Mapping[str, str], batches: Iterable[RowBatch]) -> Iterator[RowBatch]:
    """Pass batches on, up to a value that its column, whose SQL type is given, would not hold as it is."""
    finders = [(index, name, find) for index, name in enumerate(columns) if (find := loss_finder(columns[name]))]
    done = 0
    for batch in batches:
        values = batch_values(batch) if finders else []
        for index, name, find in finders:
            texts = list(map(str, values[index :: len(columns)]))
            if text := next(filter(find, dict.fromkeys(texts)), None):
                cause = f"column {name!r} is {columns[name]}, and cannot hold {text[:60]!r}: {find(text)}"
                place = f"table {table}, row {done + texts.index(text) + 1} of the load"
                raise DatabaseError(cause, "Convert the value first, or change the column's type.", place)
        done += len(values) // len(columns)
        yield batch
