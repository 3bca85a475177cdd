"""Summarizes a delivery's rows, so that they are recognised if they come again.

The staging tables are emptied for each delivery, and the reporting tables may hold only totals. Neither can tell which
rows have come before, so a hash of every value is kept.
"""

import gzip
import hashlib
from array import array
from base64 import b64decode, b64encode
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from etl.planning import Column
from etl.spool import Spool

from swiftprep.hashing import hash_columns, views_of
from swiftprep.members import Member


class FileRows(NamedTuple):
    """What is remembered of the rows of one file."""

    file: str
    table: str  # the staging table that it filled
    size: int  # in rows
    digest: str  # of its rows as they are written, in any order
    dates: dict[str, list[str]]  # the least and the greatest in each column of dates
    hashes: dict[str, str]  # of each column's values, gzipped and in base64

    def values(self, column: str) -> Sequence[int]:
        """Give a hash for each value of a column."""
        return array("q", gzip.decompress(b64decode(self.hashes[column])))

    def rows(self, columns: Iterable[str]) -> Sequence[int]:
        """Give a hash for each row, from its values in these columns."""
        return array("q", map(hash, zip(*map(self.values, sorted(columns)), strict=True)))


class Contents(NamedTuple):
    """What is remembered of a delivery."""

    fingerprint: str  # of its bytes, which needs no unpacking
    digest: str  # of its rows, in any order and format
    files: list[FileRows]


def file_rows(member: Member, spool: Spool, columns: Sequence[Column]) -> FileRows:
    """Summarize a file's rows. `columns` say how their values are read."""
    views = list(views_of(spool, columns))
    hashed = list(zip(views, hash_columns(spool, views), strict=True))
    spans = {view.column.name: values.span for view, values in hashed if values.span}
    stamps = export_stamps(spans) if spool.rows > 1 else []
    hashed = [(view, values) for view, values in hashed if view.column.name not in stamps]
    dates = {view.name: values.span for view, values in hashed if values.span}
    hashes = {view.name: b64encode(values.hashes).decode() for view, values in hashed}
    return FileRows(member.label, member.table, spool.rows, spool.fingerprint(), dates, hashes)


def export_stamps(spans: dict[str, list[str]]) -> list[str]:
    """Name the columns that say when the file was exported, which changes if it is sent again.

    Such a column has one timestamp in every row, and the rows have other dates of their own.

    >>> export_stamps({"day": ["2021-04-01", "2021-04-01"], "made": ["2021-04-02 10:30:00"] * 2})
    ['made']
    """
    stamps = [name for name, (least, greatest) in spans.items() if least == greatest and ":" in least]
    return stamps if len(stamps) < len(spans) else []


def contents_of(fingerprint: str, files: list[FileRows]) -> Contents:
    """Summarize a delivery. Its files' names and order make no difference."""
    return Contents(fingerprint, digest_of(sorted((file.table, file.digest) for file in files)), files)


def digest_of(value: object) -> str:
    """Hash a text, or a list of texts."""
    return hashlib.sha256(ascii(value).encode()).hexdigest()
