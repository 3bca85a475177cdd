"""Reads JSON Lines, and the list of records in a JSON document."""

import io
import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from utils.cutting import cut_blocks
from utils.decoding import decoded, open_bytes, reading_errors
from utils.errors import UserError
from utils.progress import progress
from utils.records import MAX_ROW_CHARS, Block, Layout

from etl.formats.json_shapes import named_rows, wrapped_records
from etl.pieces import PIECE_ROWS, Piece, Source, record_pieces
from etl.values import BadRow, Row, parse_json

# The most characters in a JSON document, which is read whole.
MAX_JSON_CHARS = 100_000_000


class JsonPiece(NamedTuple):
    """A block of JSON Lines."""

    block: Block
    names: tuple[str, ...] = ()

    def records(self) -> list[Any]:
        return [json_row(text) for _, text in self._texts()]

    def originals(self) -> list[Any]:
        return [text if isinstance(row := json_row(text), BadRow) else row for _, text in self._texts()]

    def lines(self) -> list[int]:
        return [line for line, _ in self._texts()]

    def _texts(self) -> list[tuple[int, str]]:
        lines = enumerate(io.StringIO(self.block.text, newline=None), self.block.line)
        return [(line, stripped) for line, text in lines if (stripped := text.strip("\ufeff \t\n"))]


def json_pieces(source: Source) -> Iterator[Piece]:
    """Cut JSON Lines or a JSON document into pieces, at least one."""
    size = source.share(os.path.getsize(source.location))
    with open_bytes(source.location) as binary, reading_errors(source.place):
        file = decoded(binary, source.options)
        with reading_errors(source.place, file):
            if not has_json_lines(file, source.format == "jsonl"):
                yield from record_pieces(document_records(file, source), size=min(size // 100 + 1, PIECE_ROWS))
                return
            yield JsonPiece(Block("", 1))
            with progress(source.place, unit="lines") as show:
                for block in cut_blocks(file, Layout(source.place, "\0", quoted=False), size=size):  # a field a line
                    show(block.line)
                    yield JsonPiece(block)


def has_json_lines(file: io.TextIOWrapper, is_named_so: bool) -> bool:
    """Tell whether a file has an object on each line, and is no one document. Go back to its start."""
    texts = (text for line in iter(lambda: file.readline(MAX_ROW_CHARS), "") if (text := line.strip("\ufeff \t\r\n")))
    first, second = next(texts, ""), next(texts, "")
    file.seek(0)
    if is_named_so:
        return not (first == "[" or (first.startswith("[{") and not second.startswith(("[", "{"))))
    return first.startswith("{") and first.endswith("}") and bool(second)


def json_row(text: str) -> Row | BadRow:
    """Parse one line of JSON Lines.

    >>> json_row('{"a": 1}'), json_row("[1]")
    ({'a': 1}, BadRow('this is not a JSON object'))
    """
    try:
        return as_row(parse_json(text))
    except BadRow as error:
        return error
    except (ValueError, RecursionError) as error:
        return BadRow(f"this is not JSON: {getattr(error, 'msg', error)}")


def as_row(value: object) -> Row | BadRow:
    """Give a parsed value if it is an object, or else a BadRow."""
    return value if isinstance(value, dict | BadRow) else BadRow("this is not a JSON object")


def document_records(file: io.TextIOWrapper, source: Source) -> list[Row | BadRow]:
    """Parse a JSON document, and give its records."""
    if len(text := file.read(MAX_JSON_CHARS + 1).removeprefix("\ufeff")) > MAX_JSON_CHARS:
        raise UserError(f"a JSON file may have {MAX_JSON_CHARS:,} characters", "Save it as JSON Lines.", source.place)
    if not text.strip():
        raise UserError("the file is empty", "With no records, it would hold [].", source.place)
    try:
        if not text.lstrip().startswith("["):
            return list(map(as_row, wrapped_records(parse_json(text), source)))
        with suppress(BadRow):
            return list(map(as_row, named_rows(parse_json(text), source)))
        return list(map(json_row, json_items(text)))  # one by one, to find the rows that are bad
    except (ValueError, RecursionError) as error:
        raise UserError(f"this is not a JSON list or object: {error}", place=source.place) from None


def json_items(text: str) -> Iterator[str]:
    """Yield the text of each item of a JSON list.

    >>> list(json_items(' [{"a": [1]} , 2]'))
    ['{"a": [1]}', '2']
    """
    decoder, gap, end = json.JSONDecoder(), re.compile(r"\s*[\[,]\s*"), 0
    for _ in decoder.decode(text):
        found = gap.match(text, end)
        assert found
        end = decoder.raw_decode(text, found.end())[1]
        yield text[found.end() : end]
