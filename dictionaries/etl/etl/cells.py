"""Some rows on their way into a table, with the line of each."""

import re
import zlib
from collections.abc import Container, Sequence
from itertools import accumulate, chain
from operator import mul
from typing import Any, NamedTuple, Self

from utils.batches import RowBatch, batch_length, batch_values, packed, packed_if_regular
from utils.errors import UserError
from utils.records import MAX_COLUMNS, count_lines

from etl.pieces import DelimitedPiece, Piece
from etl.values import BadRow, as_text


class Reject(NamedTuple):
    """A bad row."""

    line: int
    column: str  # "" if the whole row is at fault
    reason: str
    remedy: str
    row: Any
    is_unclear: bool = False  # True if it has a value that may mean two things


class Cells(NamedTuple):
    """Some parsed rows, with their columns' names and their lines."""

    names: Sequence[str]
    rows: RowBatch
    places: Sequence[int] | int  # each row's line, or only the first's if no line lies between rows
    rejects: Sequence[Reject] = ()  # the rows that could not be parsed

    def columns(self, wanted: Container[str] | None = None) -> dict[str, Sequence[Any]]:
        """Give the values of each column, or of those wanted, by its name."""
        values, width = batch_values(self.rows), len(self.names)
        return {name: values[at::width] for at, name in enumerate(self.names) if wanted is None or name in wanted}

    def lists(self) -> list[Sequence[Any]]:
        """Give each row as a list of its values."""
        if isinstance(self.rows, str):
            return [row.split("\0") for row in self.rows.split("\1")[:-1]]
        return list(self.rows)

    def in_columns(self, names: Sequence[str]) -> RowBatch:
        """Give the rows with just these columns, in this order. One that they lack is None."""
        if list(names) == list(self.names):
            return self.rows
        return [list(map(dict(zip(self.names, row, strict=True)).get, names)) for row in self.lists()]

    def lines(self) -> Sequence[int]:
        """Give the line on which each row starts."""
        if not isinstance(self.places, int):
            return self.places
        heights = (1 + count_lines(row) for row in str(self.rows).split("\1")[:-2])
        return list(accumulate(heights, initial=self.places))[: batch_length(self.rows)]

    def without(self, lines: Container[int]) -> Self:
        """Leave out the rows that start on these lines."""
        kept = [(line, row) for line, row in zip(self.lines(), self.lists(), strict=True) if line not in lines]
        return self._replace(rows=compact([row for _, row in kept]), places=[line for line, _ in kept])


def compact(rows: Sequence[Sequence[Any]]) -> RowBatch:
    """Pack rows if they are all text, which makes them quicker to store and to load."""
    return (rows and packed(rows)) or rows


def cells_of(piece: Piece, first_row: int = 1) -> Cells:
    """Parse a piece. If it has no lines, its rows are numbered from `first_row`.

    >>> from etl.pieces import record_pieces
    >>> cells_of(next(record_pieces([{"a": 1}, {"b": 2}], size=2)))
    Cells(names=['a', 'b'], rows=[[1, None], [None, 2]], places=[1, 2], rejects=[])
    """
    if isinstance(piece, DelimitedPiece) and (text := packed_if_regular(piece.block.text, piece.layout)):
        return Cells(piece.names, text, piece.block.line)
    records = piece.records()
    numbered = list(zip(piece.lines() or range(first_row, first_row + len(records)), records, strict=True))
    good = [(line, record) for line, record in numbered if not isinstance(record, BadRow)]
    originals = piece.originals() if len(good) < len(records) else ()
    rejects = [
        Reject(line, "", str(record), record.remedy, original)
        for (line, record), original in zip(numbered, originals, strict=False)
        if isinstance(record, BadRow)
    ]
    names = list(dict.fromkeys(chain(piece.names, *(record for _, record in good))))
    if len(names) > MAX_COLUMNS or (good and not names):
        raise UserError(f"a table needs from 1 to {MAX_COLUMNS:,} columns, and the rows have {len(names):,}")
    rows = [list(map(record.get, names)) for _, record in good]
    return Cells(names, compact(rows), [line for line, _ in good], rejects)


def name_key(name: str) -> str:
    """Reduce a column's name to what must be alike for two names to match.

    >>> name_key("Unit Price") == name_key("unit_price")
    True
    """
    return re.sub(r"[\s_]+", "", name).casefold() or name


def row_hashes(names: Sequence[str], columns: Sequence[Sequence[Any]], is_text: bool) -> list[int]:
    r"""Hash each row so that its columns' order and its line ends make no difference.

    >>> row_hashes("ab", [["1", "2"], ["x", "y\r\n"]], True) == row_hashes("BA", [["x", "y\n"], [1, 2]], False)
    True
    """
    ordered = [
        column for _, column in sorted(zip(map(name_key, names), columns, strict=True), key=lambda pair: pair[0])
    ]
    texts = ordered if is_text else [list(map(as_text, column)) for column in ordered]
    text = "\1".join([*map("\0".join, zip(*texts, strict=True)), ""]).replace("\r", "")
    rows = text.encode(errors="replace").split(b"\1")[:-1]
    # The product has 64 bits, and unlike a CRC is not linear, so the sum changes when two rows swap a value.
    return list(map(mul, map(zlib.crc32, rows), map(zlib.adler32, rows)))
