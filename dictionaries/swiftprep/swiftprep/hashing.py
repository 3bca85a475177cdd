"""Hashes a file's values so that their spelling makes no difference, as it may change when the file is saved again.

`ingest` needs no hashes, because its table keeps every row for the database to compare.
"""

import gzip
import hashlib
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import chain
from typing import NamedTuple

from etl.converting import converted_columns
from etl.inference import column_group, spelling_counts
from etl.planning import Column
from etl.spool import Part, Spool
from etl.survey import ISO_DATE, ISO_TIME, NULL_MARKERS
from utils.dates import moment_readings
from utils.numerals import number_readings
from utils.parallel import parallel_map

# No number or date has so many characters.
LONG_TEXT = 50
# A date or time as a typed column has it already.
STANDARD_MOMENT = re.compile(f"{ISO_DATE}(?: {ISO_TIME})?|{ISO_TIME}")


def standard_text(text: str) -> str:
    """Spell a date or a number in one way, less the zeros that a spreadsheet adds or drops.

    The smaller of day and month is put first, so that 3/4 and 4/3 match whichever way each file writes dates.

    >>> [standard_text(text) for text in ("4/3/2021", "2021-04-03 00:00", "1.200,50", "007", "N/A", "Tea")]
    ['2021-03-04', '2021-03-04', '1200.5', '7', '', 'tea']
    """
    if text.isdigit():
        return text.lstrip("0") or "0"
    if text in NULL_MARKERS:
        return ""
    if numbers := number_readings(text)[0]:
        return re.sub(r"^0+(?=\d)|\.0+$|(\.\d*[1-9])0+$", r"\1", numbers.get(".") or min(numbers.values()))
    if found := re.fullmatch(r"(\d{4})-(\d\d)-(\d\d)(.*)", moment := iso_moment(text)):
        year, month, day, clock = found.groups()
        return "-".join([year, *sorted([month, day])]) + clock
    return moment or text.casefold()


def iso_moment(text: str) -> str:
    """Write a date or a time in the ISO way, taking the day to be first if it may be. Other text gives ""."""
    if STANDARD_MOMENT.fullmatch(text):
        return text.removesuffix(" 00:00:00")
    readings = moment_readings(text)[1]
    return (readings.get("dmy") or min(readings.values(), default="")).removesuffix(" 00:00:00")


class View(NamedTuple):
    """A column, with the way in which its values are spelled before they are hashed.

    A column of dates has two views. Two files are compared in the views that both have.
    """

    name: str
    column: Column
    spelled: Callable[[str], str] = standard_text
    is_dates: bool = False


def views_of(spool: Spool, columns: Sequence[Column]) -> Iterator[View]:
    """Choose how to read each of a file's columns. An empty one is left out, as a corrected file may fill it."""
    forms = spool.forms()
    for column in columns:
        if (group := column_group(forms[column.source])) != "null":
            yield View(column.name, column, is_dates=group == "moment")
        if group == "moment":
            # Between files that write their dates alike, this tells 3 April from 4 March.
            is_local = column.conversion.type.family == "string" and spelling_counts(forms[column.source], group)[1]
            yield View(f"{column.name}, {'local' if is_local else 'ISO'}", column, iso_moment, is_dates=True)


class Hashed(NamedTuple):
    """Some values of one column."""

    hashes: bytes  # eight bytes for each, gzipped
    span: list[str]  # the least and the greatest, if they are dates


def hash_columns(spool: Spool, views: Sequence[View]) -> list[Hashed]:
    """Hash all of a file's values by each view. The gzipped pieces of a column are joined, and read as one."""
    parts = parallel_map(partial(hash_part, views), spool.parts, spool.workers)
    columns = (zip(*pieces, strict=True) for pieces in zip(*parts, strict=True))
    return [Hashed(b"".join(hashes), span_of(chain(*spans))) for hashes, spans in columns]


def hash_part(views: Sequence[View], part: Part) -> list[Hashed]:
    """Hash the values in one part of a file, as their staging table would hold them."""
    table, _ = converted_columns([view.column for view in views], part, part.cells())
    hashed = []
    for view, column in zip(views, table, strict=True):
        texts, spelled = list(map(str, column)), view.spelled
        hashes = {
            text: short_hash(spelled, text) if len(text) < LONG_TEXT else text_hash(text.casefold())
            for text in set(texts)
        }
        span = span_of(map(spelled, hashes) if view.is_dates else ())
        hashed.append(Hashed(gzip.compress(b"".join(map(hashes.__getitem__, texts)), compresslevel=1), span))
    return hashed


def span_of(texts: Iterable[str]) -> list[str]:
    """Give the least and the greatest of some texts, if there are any."""
    ordered = sorted(texts)
    return ordered[:1] + ordered[-1:]


@lru_cache(1 << 18)
def short_hash(spelled: Callable[[str], str], text: str) -> bytes:
    """Hash a text that may be a number or a date, and is likely to come again."""
    return text_hash(spelled(text))


def text_hash(text: str) -> bytes:
    """Give eight bytes that stand for a text."""
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest()
