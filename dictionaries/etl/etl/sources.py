"""Reads an input as pieces: lumps of rows that are cheap to cut and send, and that any worker can parse."""

import csv
import io
import json
import os
import pickle
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import chain, islice, repeat, starmap
from operator import itemgetter
from typing import Any, NamedTuple, Protocol

from utils.cutting import BLOCK_CHARS, cut_blocks
from utils.decoding import decoded, open_bytes
from utils.delimited import open_table, reading_errors
from utils.errors import UserError, file_errors
from utils.packages import needs_package
from utils.progress import progress
from utils.records import Block, Layout, numbered_rows, raw_rows, split_rows
from utils.secrets import redact_url

from etl.database import connect
from etl.load import read_table
from etl.locations import database_file, format_of, refuse_remote, split_table
from etl.values import BadRow, Row, parse_json

# The most rows in a piece that is not text.
PIECE_ROWS = 1000
# The most characters in a JSON list of rows, which is read whole.
MAX_JSON_CHARS = 100_000_000


class Reading(NamedTuple):
    """How a text file is written. What is None is found from the file."""

    encoding: str | None = None
    delimiter: str | None = None
    quoted: bool | None = None
    header_line: int | None = None


# The reading in which nothing is stated.
AS_FOUND = Reading()


class Piece(Protocol):
    """Some of an input's rows, not yet parsed."""

    @property
    def names(self) -> Sequence[str]:
        """The input's columns, if it states them."""

    def records(self) -> list[Any]:
        """Parse the rows afresh. A BadRow stands in for one that cannot be read."""

    def originals(self) -> list[tuple[int | None, Any]]:
        """Each row's line, if it has one, and the row as it was, for a report."""


class DelimitedPiece(NamedTuple):
    """A block of CSV or TSV."""

    names: Sequence[str]
    block: Block
    layout: Layout

    def records(self) -> list[Any]:
        with suppress(csv.Error, TypeError):  # `row_maker` takes only a row of the right width
            rows = list(starmap(row_maker(*self.names), split_rows(self.block.text, self.layout)))
            if all(map(str.strip, map(itemgetter(self.names[0]), rows))):  # so none is blank
                return rows
        return [self._record(fields) for _, fields in numbered_rows(self.block, self.layout)]

    def _record(self, fields: list[str] | UserError) -> Row | BadRow:
        return BadRow(fields.cause) if isinstance(fields, UserError) else row_maker(*self.names)(*fields)

    def originals(self) -> list[tuple[int | None, Any]]:
        raw = dict(raw_rows(self.block, self.layout))
        return [
            (line, raw[line] if isinstance(fields, UserError) else self._record(fields))
            for line, fields in numbered_rows(self.block, self.layout)
        ]


class JsonPiece(NamedTuple):
    """A block of JSON Lines."""

    block: Block
    names: Sequence[str] = ()

    def records(self) -> list[Any]:
        return [_json_row(text) for _, text in self._lines()]

    def _lines(self) -> list[tuple[int, str]]:
        lines = enumerate(io.StringIO(self.block.text, newline=None), self.block.line)
        return [(line, stripped) for line, text in lines if (stripped := text.strip("\ufeff \t\n"))]

    def originals(self) -> list[tuple[int | None, Any]]:
        return [(line, text if isinstance(row := _json_row(text), BadRow) else row) for line, text in self._lines()]


class PickledPiece(NamedTuple):
    """Records that were Python objects already."""

    pickles: list[bytes]
    names: Sequence[str] = ()

    def records(self) -> list[Any]:
        return list(map(pickle.loads, self.pickles))

    def originals(self) -> list[tuple[int | None, Any]]:
        return list(zip(repeat(None), self.records()))


class ArrowPiece(NamedTuple):
    """A batch of Parquet rows."""

    batch: Any

    @property
    def names(self) -> Sequence[str]:
        return distinct_names(self.batch.schema.names, "the Parquet file")

    def records(self) -> list[Any]:
        with arrow_errors("the Parquet file"):
            return list(self.batch.to_pylist())

    def originals(self) -> list[tuple[int | None, Any]]:
        return list(zip(repeat(None), self.records()))


def read_pieces(location: str, workers: int = 1, reading: Reading = AS_FOUND) -> Iterator[Piece]:
    """Cut a file or a `URL#TABLE` into pieces, at least one. A small input is cut finer, so that all workers share it.

    A file of no known format is read as delimited text.
    """
    refuse_remote(location)
    form = format_of(location)
    if form == "table":
        return _table_pieces(location)
    with file_errors(location):
        size = os.path.getsize(location)
    share = BLOCK_CHARS if workers == 1 or not size else min(size // (8 * workers) + 1, BLOCK_CHARS)
    if form == "parquet":
        return _parquet_pieces(location, workers)
    if form in ("json", "jsonl"):
        return _json_pieces(location, share, reading.encoding)
    return _delimited_pieces(location, share, reading)


def read_records(location: str, reading: Reading = AS_FOUND) -> Iterator[Row]:
    """Stream the rows of a file or a `URL#TABLE` as dicts, and stop at one that cannot be read."""
    for piece in read_pieces(location, 1, reading):
        for index, record in enumerate(piece.records()):
            if isinstance(record, BadRow):
                line, _ = piece.originals()[index]
                raise UserError(str(record), place=f"{location}, line {line}" if line else location)
            yield record


def record_pieces(records: Iterable[Any], names: Sequence[str] = (), size: int = 1) -> Iterator[Piece]:
    """Gather records into pieces that start at `size` and grow, so that a short or slow stream is shared out too."""
    pickles = map(pickle.dumps, records)  # at once, since the source may fill the same object again
    yield PickledPiece(list(islice(pickles, done := size)), names)
    with progress("read") as show:
        while lump := list(islice(pickles, size := min(size + size // 4 + 1, PIECE_ROWS))):
            show(done := done + len(lump))
            yield PickledPiece(lump, names)


@lru_cache(maxsize=8)
def row_maker(*names: str) -> Callable[..., Row]:
    """A function from values to a row with these columns, twice as fast as `dict(zip(names, values))`.

    It is compiled, as a named tuple's constructor is. The names are given to it as data, and never become code.

    >>> row_maker("id", "unit price")("007", "2.50")
    {'id': '007', 'unit price': '2.50'}
    """
    keys = {f"key{index}": name for index, name in enumerate(names)}
    pairs = ", ".join(f"{key}: _{key}" for key in keys)
    maker: Callable[..., Row] = eval(f"lambda {', '.join(f'_{key}' for key in keys)}: {{{pairs}}}", keys)
    return maker


def distinct_names(names: Sequence[str], place: str) -> Sequence[str]:
    """Refuse a repeated column name, since a dict would keep only one of its values."""
    for name, count in Counter(names).items():
        if count > 1:
            raise UserError(f"{count} columns are named {name!r}", "Give each column a name of its own.", place)
    return names


@contextmanager
def arrow_errors(place: str) -> Iterator[None]:
    """Name the Parquet file that pyarrow cannot read or write."""
    with needs_package("pyarrow"):
        import pyarrow
    try:
        yield
    except (pyarrow.ArrowException, OSError, OverflowError, ValueError) as error:
        raise UserError(str(error), place=place) from error


def _delimited_pieces(path: str, size: int, reading: Reading) -> Iterator[Piece]:
    """Cut delimited text into pieces of about `size` characters."""
    with open_table(path, *reading) as table:
        names = [name.strip() for name in table.header]
        while not names[-1]:  # a spreadsheet's padding; a value below it makes its row too wide
            names.pop()
        layout, blocks = table.layout._replace(width=len(distinct_names(names, path)), keeps_empty=True), table.blocks
        if size < BLOCK_CHARS:
            finer = (cut_blocks(io.StringIO(text, newline=""), layout, line, size) for text, line in blocks)
            blocks = chain(chain.from_iterable(finer), [Block("", 0)])
        for block in blocks:
            yield DelimitedPiece(names, block, layout)


def _json_pieces(path: str, size: int, encoding: str | None) -> Iterator[Piece]:
    """Cut JSON Lines, or a `.json` file's list, into pieces of about `size` characters."""
    with open_bytes(path) as binary, reading_errors(path), progress(path, unit="lines") as show:
        file = decoded(binary, encoding, path)
        start = file.read(1 << 12).lstrip("\ufeff \t\r\n")
        file.seek(0)
        if format_of(path) == "json" and start.startswith("["):
            if len(text := file.read(MAX_JSON_CHARS + 1)) > MAX_JSON_CHARS:
                raise UserError(f"a JSON list may have {MAX_JSON_CHARS:,} characters", "Save it as JSON Lines.", path)
            records = _json_list(text.removeprefix("\ufeff"), path)
            yield from record_pieces(records, size=min(size // 100 + 1, PIECE_ROWS))
            return
        yield JsonPiece(Block("", 1))  # so that an empty file has a piece too
        for block in cut_blocks(file, Layout(path, "\0", quoted=False), size=size):  # each line is one field
            show(block.line)
            yield JsonPiece(block)


def _json_row(text: str) -> Row | BadRow:
    """Parse one line of JSON Lines."""
    try:
        return _as_row(parse_json(text))
    except BadRow as error:
        return error
    except (ValueError, RecursionError) as error:
        return BadRow(f"this is not JSON: {getattr(error, 'msg', error)}")


def _as_row(value: object) -> Row | BadRow:
    """A parsed value if it is an object, or else a BadRow."""
    return value if isinstance(value, dict) else BadRow("this is not a JSON object")


def _json_list(text: str, path: str) -> list[Row | BadRow]:
    """Parse a JSON list of rows."""
    try:
        with suppress(BadRow):
            return list(map(_as_row, parse_json(text)))
        return list(map(_json_row, _json_items(text)))  # one by one, to find the rows that are bad
    except (ValueError, RecursionError) as error:
        raise UserError(f"this is not a JSON list: {error}", place=path) from None


def _json_items(text: str) -> Iterator[str]:
    """The text of each item of a JSON list.

    >>> list(_json_items(' [{"a": [1]} , 2]'))
    ['{"a": [1]}', '2']
    """
    decoder, gap, end = json.JSONDecoder(), re.compile(r"\s*[\[,]\s*"), 0
    for _ in decoder.decode(text):
        found = gap.match(text, end)
        assert found
        end = decoder.raw_decode(text, found.end())[1]
        yield text[found.end() : end]


def _parquet_pieces(path: str, workers: int) -> Iterator[Piece]:
    """Cut a Parquet file into pieces. The first is empty, and only names the columns."""
    with arrow_errors(path), open(path, "rb") as binary:
        import pyarrow.parquet

        file = pyarrow.parquet.ParquetFile(binary, buffer_size=1 << 20, pre_buffer=False)
        yield ArrowPiece(pyarrow.RecordBatch.from_pylist([], file.schema_arrow))
        share = PIECE_ROWS if workers == 1 else min(file.metadata.num_rows // (8 * workers) + 1, PIECE_ROWS)
        with progress(path, file.metadata.num_rows) as show:
            for number, batch in enumerate(file.iter_batches(share, use_threads=False)):
                show(number * share)
                yield ArrowPiece(batch)


def _table_pieces(location: str) -> Iterator[Piece]:
    """Stream a `URL#TABLE` as pieces."""
    url, table = split_table(location)
    if (file := database_file(url)) and not os.path.exists(os.path.expanduser(file)):  # connecting would make it
        raise UserError(f"there is no table {table}: the database does not exist", place=url)
    with connect(url) as db:
        if not db.columns(table):
            raise UserError(f"there is no table {table}", place=redact_url(url))
        with read_table(db, table) as (names, values):
            yield from record_pieces(starmap(row_maker(*names), values), names)
