"""Pieces: lumps of an input's rows that are cheap to cut and send, and that any worker can parse."""

import csv
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import count, islice, starmap
from operator import itemgetter
from typing import Any, NamedTuple, Protocol

from utils.cutting import BLOCK_CHARS
from utils.errors import UserError
from utils.framing import Note
from utils.options import Reading
from utils.progress import progress, say
from utils.records import Block, Layout, numbered_rows, raw_rows, split_rows
from utils.text import one_line

from etl.values import BadRow, Row

# The most rows in a piece that is not text.
PIECE_ROWS = 1000


class Source(NamedTuple):
    """One file on this machine, or one table or query, and how to read it."""

    location: str
    place: str  # its name in messages
    format: str  # a key of READERS
    options: Reading
    note: Note = say
    workers: int = 1
    for_typing: bool = False  # True if a blank line can be a missing value, and blanks after delimiters are dropped

    def share(self, total: int, most: int = BLOCK_CHARS) -> int:
        """Choose a piece's size. A small input is cut finer, so that all workers share it."""
        return most if self.workers == 1 or not total else min(total // (8 * self.workers) + 1, most)


class Piece(Protocol):
    """Some of an input's rows, not yet parsed."""

    @property
    def names(self) -> Sequence[str]:
        """The input's columns, if it states them."""

    def records(self) -> list[Any]:
        """Parse the rows afresh. A BadRow stands in for one that cannot be read."""

    def originals(self) -> list[Any]:
        """Give each row as it was, for a report."""

    def lines(self) -> list[int] | None:
        """Give each row's line, if the input has lines."""


class DelimitedPiece(NamedTuple):
    """A block of delimited text."""

    names: Sequence[str]
    block: Block
    layout: Layout

    def records(self) -> list[Any]:
        with suppress(csv.Error, TypeError):  # `row_maker` takes only a row of the right width
            rows = list(starmap(row_maker(*self.names), split_rows(self.block.text, self.layout)))
            if all(map(str.strip, map(itemgetter(self.names[0]), rows))):  # so none is blank
                return rows
        return [named_row(self.names, fields) for _, fields in numbered_rows(self.block, self.layout)]

    def originals(self) -> list[Any]:
        raw = dict(raw_rows(self.block, self.layout))
        pairs = zip(self.lines(), self.records(), strict=True)
        return [raw[line] if isinstance(record, BadRow) else record for line, record in pairs]

    def lines(self) -> list[int]:
        return [line for line, _ in numbered_rows(self.block, self.layout)]


class PickledPiece(NamedTuple):
    """Records that were Python objects already."""

    pickles: list[bytes]
    names: Sequence[str] = ()
    line_numbers: list[int] | None = None

    def records(self) -> list[Any]:
        return list(map(pickle.loads, self.pickles))

    def originals(self) -> list[Any]:
        return [str(record) if isinstance(record, BadRow) else record for record in self.records()]

    def lines(self) -> list[int] | None:
        return self.line_numbers


def named_row(names: Sequence[str], fields: Sequence[Any] | UserError) -> Row | BadRow:
    """Give a row's fields under their names, or the error that was found in their place as a BadRow."""
    return BadRow(fields.cause, fields.remedy) if isinstance(fields, UserError) else row_maker(*names)(*fields)


def record_pieces(records: Iterable[Any], names: Sequence[str] = (), size: int = 1) -> Iterator[Piece]:
    """Gather records into pieces that start at `size` and grow, so that a short or slow stream is shared out too.

    >>> [piece.records() for piece in record_pieces("abcd")]
    [['a'], ['b', 'c'], ['d']]
    """
    pickles = map(pickle.dumps, records)  # at once, since the source may fill the same object again
    yield PickledPiece(list(islice(pickles, done := size)), names)
    with progress("read") as show:
        while lump := list(islice(pickles, size := min(size + size // 4 + 1, PIECE_ROWS))):
            show(done := done + len(lump))
            yield PickledPiece(lump, names)


@lru_cache(maxsize=8)
def row_maker(*names: str) -> Callable[..., Row]:
    """Make a function from values to a row with these columns, twice as fast as `dict(zip(names, values))`.

    It is compiled, as a named tuple's constructor is. The names are given to it as data, and never become code.

    >>> row_maker("id", "unit price")("007", "2.50")
    {'id': '007', 'unit price': '2.50'}
    """
    keys = {f"key{index}": name for index, name in enumerate(names)}
    pairs = ", ".join(f"{key}: _{key}" for key in keys)
    code = f"lambda {', '.join(f'_{key}' for key in keys)}: {{{pairs}}}"
    maker: Callable[..., Row] = eval(code, keys)  # jod: uses
    return maker


def distinct_names(names: Iterable[str]) -> list[str]:
    """Number the names that are repeated, in any letter case, and name an unnamed column by its position.

    >>> distinct_names(["", "amount", "Amount", "amount_2"])
    ['column_1', 'amount', 'Amount_3', 'amount_2']
    """
    given = [name or f"column_{place}" for place, name in enumerate(names, 1)]
    reserved, distinct = set(map(str.lower, given)), dict[str, str]()
    for name in given:
        if name.lower() in distinct:
            name = next(f"{name}_{number}" for number in count(2) if f"{name}_{number}".lower() not in reserved)
        reserved.add(name.lower())
        distinct[name.lower()] = name
    return list(distinct.values())


def column_names(header: list[str], sample: Sequence[Sequence[str]] = ()) -> list[str]:
    """Tidy a header. Unnamed columns at its end are a spreadsheet's padding, unless all the first rows fill them.

    >>> column_names([" Unit  price", "", ""], [["2.50", "net", ""]])
    ['Unit price', 'column_2']
    """
    names, rows = list(map(one_line, header)), [row for row in sample if "".join(row).strip()]
    while len(names) > 1 and not names[-1]:
        if rows and all("".join(row[len(names) - 1 : len(names)]).strip() for row in rows):
            break
        names.pop()
    return distinct_names(names)
