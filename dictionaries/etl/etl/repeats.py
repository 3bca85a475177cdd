"""Notices that a file repeats rows that are loaded already, which would double them."""

import json
import re
import zlib
from collections.abc import Sequence
from contextlib import suppress
from difflib import SequenceMatcher
from typing import Any

from utils.dates import moment_readings
from utils.numerals import number_readings

from etl.conversion import Conversion
from etl.memory import LoadedFile
from etl.planning import Column
from etl.spool import SAMPLE_HASHES, SHARED_RUN, Spool
from etl.values import BadRow, as_text

# How many rows at each end of a file are remembered by their values.
EDGE_ROWS = 25


def with_samples(file: LoadedFile, spool: Spool) -> LoadedFile:
    """Add to a file's record what identifies its rows as they are spelled."""
    sample, runs = " ".join(map(str, spool.sample())), " ".join(spool.runs())
    return file._replace(fingerprint=spool.fingerprint(), sample=sample, runs=runs)


def shared_rows(old: list[int], new: list[int]) -> tuple[int, int]:
    """Count the rows of one file's sample that another file has too, and those for which its sample can tell.

    Where a file repeats its own rows, as a log of few values does, sharing them means nothing.

    >>> shared_rows([1, 2, 3], [2, 3, 4]), shared_rows([1, 1, 2], [1, 2])
    ((2, 3), (0, 0))
    """
    comparable = [row for row in old if len(new) < SAMPLE_HASHES or row <= new[-1]]
    return (len(set(comparable) & set(new)), len(comparable)) if len(set(old)) >= 0.9 * len(old) else (0, 0)


def overlaps(new: LoadedFile, old: LoadedFile) -> bool:
    """Tell whether a file has most rows of an earlier one, or a run of them anywhere."""
    shared, comparable = shared_rows(list(map(int, old.sample.split())), list(map(int, new.sample.split())))
    if 2 * shared >= comparable and shared >= (1 if (old.file, old.part) == (new.file, new.part) else 3):
        return True
    return shared > 0 and not set(old.runs.split()).isdisjoint(new.runs.split())


def respelled(text: str) -> str:
    """Spell a date or a number in a column of text in one way. Day and month are sorted, as either may be first.

    >>> respelled("4/3/2021") == respelled("2021-04-03"), respelled("1.200,50"), respelled("Tea")
    (True, '1200.50', 'Tea')
    """
    kind, moments = moment_readings(text)
    if kind != "time" and (moment := min(moments.values(), default="")):
        return "-".join([moment[:4], *sorted([moment[5:7], moment[8:10]])]) + moment[10:]
    readings = number_readings(text)[0]
    return readings.get(".") or min(readings.values(), default=text)


def value_hash(conversion: Conversion, value: Any) -> int:
    """Hash what a value means, leaving aside the blanks and zeros that a spreadsheet adds or drops."""
    text = as_text(conversion(value)).strip()
    text = (respelled(text) if conversion.type.family == "string" else text).removesuffix(" 00:00:00").lstrip("0")
    return zlib.crc32(re.sub(r"(\.\d*[1-9])0+$|\.0+$", r"\1", text).encode(errors="replace"))


def edge_hashes(spool: Spool, columns: Sequence[Column]) -> str:
    """Give, as JSON, the hashes of each column's values in a source's first and last good rows."""
    parts, names = [part for part in spool.parts if part.rows], [column.source for column in columns]
    rows = [row for part in parts[:1] + parts[1:][-2:] for row in part.cells().ends(EDGE_ROWS, names)]
    del rows[EDGE_ROWS:-EDGE_ROWS]
    hashes = []
    for row in rows:
        with suppress(BadRow):
            hashes.append([value_hash(column.conversion, row[column.source]) for column in columns])
    by_name = {column.name: [row[index] for row in hashes] for index, column in enumerate(columns)}
    return json.dumps(by_name, separators=(",", ":"))


def share_edges(old: dict[str, list[int]], new: dict[str, list[int]]) -> bool:
    """Tell whether two files have the same rows at their ends, in the columns that both have.

    >>> share_edges({"a": [1, 2, 3, 4]}, {"a": [1, 2, 3], "b": [7, 7, 7]}), share_edges({"a": [1, 1]}, {"a": [1]})
    (True, False)
    """
    names = [name for name in new if name in old]
    before, now = (list(zip(*(edges[name] for name in names), strict=True)) for edges in (old, new))
    if old.keys() == new.keys() and 0 < len(now) < 2 * EDGE_ROWS and sorted(before) == sorted(now):
        return True  # these are all of their rows
    shared, fewest = len(set(before) & set(now)), min(len(before), len(now))
    if shared < 2 or any(len(set(rows)) < 0.9 * len(rows) for rows in (before, now)):
        return False
    is_most = shared == fewest or (shared >= 3 and 2 * shared >= max(len(before), len(now)))
    return is_most or SequenceMatcher(None, before, now).find_longest_match().size >= SHARED_RUN


def repeats(new: LoadedFile, old: LoadedFile) -> bool:
    """Tell whether a file has rows of an earlier one, by any of the signs."""
    is_twin = new.row_count > 0 and new.fingerprint == old.fingerprint
    return is_twin or overlaps(new, old) or share_edges(json.loads(old.edges), json.loads(new.edges))
