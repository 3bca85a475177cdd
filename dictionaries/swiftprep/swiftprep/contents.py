"""Sums up a delivery's rows as hashes, by which they are recognised if they come again.

A delivery's *fingerprint* comes from its bytes, and needs no unpacking. Its *digest* comes from its rows, and stays the
same when they are reordered or saved in another format.
"""

import hashlib
import re
import zlib
from array import array
from base64 import b64decode, b64encode
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from etl.cells import name_key
from etl.conversion import Conversion
from etl.planning import Column
from etl.spool import Part, Spool
from etl.values import BadRow, as_text
from utils.dates import moment_readings
from utils.numerals import number_readings
from utils.parallel import parallel_map

from swiftprep.members import Member

# How many rows at each end of a file are also remembered value by value.
EDGE_ROWS = 25


class FileRows(NamedTuple):
    """What is remembered of the rows of one file."""

    file: str
    table: str  # the staging table that it filled
    size: int  # in rows
    digest: str  # of all its rows, in any order
    is_dated: bool  # whether a column holds dates
    hashes: str  # of its rows as they are spelled, in order; see `pack_hashes`
    edges: dict[str, list[int]]  # for each column, a `value_hash` for each of the first and last rows


class Contents(NamedTuple):
    """What is remembered of a delivery: one row of the table `zip_contents`."""

    fingerprint: str
    digest: str  # of all its rows; "" if they could not be read
    files: list[FileRows]


def contents_of(fingerprint: str, files: list[FileRows]) -> Contents:
    """Sum up a delivery. Its files' names and order make no difference."""
    return Contents(fingerprint, digest_of(sorted(file.digest for file in files)), files)


def digest_of(value: object) -> str:
    """Hash a text, or a list of texts and numbers."""
    return hashlib.sha256(ascii(value).encode()).hexdigest()


def file_rows(member: Member, spool: Spool, columns: Sequence[Column]) -> FileRows:
    """Sum up a file's rows. `columns` say how their values are read."""
    names = sorted(spool.forms(), key=name_key)
    hashes = array("Q", b"".join(parallel_map(partial(hash_rows, names), spool.parts, spool.workers)))
    digest = digest_of([list(map(name_key, names)), sum(hashes)])
    edges = edge_values(spool, columns)
    is_dated = any(map(are_dates, edges.values()))
    edge_hashes = {name: list(map(value_hash, values)) for name, values in edges.items()}
    return FileRows(member.label, member.table, spool.rows, digest, is_dated, pack_hashes(hashes), edge_hashes)


def hash_rows(names: Sequence[str], part: Part) -> bytes:
    """Give eight bytes for each row of a part, from its values in these columns."""
    cells = part.cells()
    found = cells.columns()
    columns = [found.get(name, [""] * part.rows) for name in names]
    texts = columns if isinstance(cells.rows, str) else [list(map(as_text, column)) for column in columns]
    rows = ("\0".join(row).encode(errors="replace") for row in zip(*texts, strict=True))
    return b"".join([hashlib.blake2b(row, digest_size=8).digest() for row in rows])


def pack_hashes(hashes: Sequence[int]) -> str:
    """Write hashes as text that any database can hold.

    >>> list(unpack_hashes(pack_hashes([7, 2**63])))
    [7, 9223372036854775808]
    """
    return b64encode(array("Q", hashes)).decode()


def unpack_hashes(text: str) -> Sequence[int]:
    """Read what `pack_hashes` wrote."""
    return array("Q", b64decode(text))


def edge_values(spool: Spool, columns: Sequence[Column]) -> Mapping[str, list[str]]:
    """Give each column's values in a file's first and last good rows, each spelled in one standard way."""
    parts = [part for part in spool.parts if part.rows]
    del parts[1:-2]  # two are kept at the end, as the last may be short
    rows = [(cells.names, row) for cells in map(Part.cells, parts) for row in cells.lists()]
    del rows[EDGE_ROWS:-EDGE_ROWS]
    good = []
    for names, row in rows:
        values = dict(zip(names, row, strict=True))
        with suppress(BadRow):
            good.append([standard_text(column.conversion, values.get(column.source)) for column in columns])
    return {column.name: [row[index] for row in good] for index, column in enumerate(columns)}


def standard_text(conversion: Conversion, value: Any) -> str:
    """Write a value as its column reads it."""
    text = as_text(conversion(value)).strip()
    return respelled(text) if conversion.type.family == "string" else text


def respelled(text: str) -> str:
    """Spell a date or a number from a column of text in one way. Day and month are sorted, as either may be first.

    >>> respelled("4/3/2021") == respelled("2021-04-03"), respelled("1.200,50"), respelled("Tea")
    (True, '1200.50', 'Tea')
    """
    kind, moments = moment_readings(text)
    if kind != "time" and (moment := min(moments.values(), default="")):
        year, month, day, clock = moment[:4], moment[5:7], moment[8:10], moment[10:]
        return "-".join([year, *sorted([month, day])]) + clock
    readings = number_readings(text)[0]
    return readings.get(".") or min(readings.values(), default=text)


def are_dates(texts: Sequence[str]) -> bool:
    """Tell whether all of some standard texts, blanks aside, are dates or timestamps.

    >>> are_dates(["2021-04-03", ""]), are_dates(["2021"]), are_dates([""])
    (True, False, False)
    """
    return any(texts) and all(re.match(r"\d{4}-\d\d-\d\d\b", text) for text in texts if text)


def value_hash(text: str) -> int:
    """Hash a standard text, less the zeros that a spreadsheet adds or drops.

    >>> value_hash("007.50") == value_hash("7.5"), value_hash("70") == value_hash("7")
    (True, False)
    """
    text = text.removesuffix(" 00:00:00").lstrip("0")
    return zlib.crc32(re.sub(r"(\.\d*[1-9])0+$|\.0+$", r"\1", text).encode(errors="replace"))
