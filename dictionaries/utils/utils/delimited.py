"""The one reader of delimited text. It streams, keeps values as typed, and refuses what it cannot read for sure."""

import gzip
import io
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from utils.decoding import ENCODING_REMEDY, decoded, open_bytes
from utils.errors import UserError
from utils.progress import progress
from utils.records import Block, Layout, count_lines, cut_blocks, is_blank, parse_block, raw_rows, read_lines

# The delimiters that are found without being named.
DELIMITERS = ",;\t|"


class Table(NamedTuple):
    """An open table. Read it once, either by `rows()` or by `blocks`, which `parse_block` turns into rows."""

    header: list[str]
    layout: Layout
    blocks: Iterator[Block]

    def rows(self) -> Iterator[list[str]]:
        return chain.from_iterable(parse_block(block, self.layout) for block in self.blocks)


@contextmanager
def open_table(
    path: Path | str, encoding: str | None = None, delimiter: str | None = None, quoted: bool | None = None
) -> Iterator[Table]:
    """Open delimited text, gzipped or not, finding its encoding, delimiter and header unless they are given.

    Title rows and blank rows are left out. Any other row is as wide as the header, or is an error that names its line.
    """
    place = str(path)
    with open_bytes(path) as binary, progress(Path(path).name, os.fstat(binary.fileno()).st_size) as show:
        with reading_errors(place):
            file = decoded(binary, encoding, place)
            layout, line = find_layout(file, place, delimiter, quoted)

        def blocks() -> Iterator[Block]:
            with reading_errors(place):
                for block in cut_blocks(file, layout, line):
                    show(os.lseek(binary.fileno(), 0, os.SEEK_CUR))
                    yield block

        rest = blocks()
        header, first = split_header(rest, layout)
        yield Table(header, layout._replace(width=len(header)), chain([first], rest))


@contextmanager
def reading_errors(place: str) -> Iterator[None]:
    """Name the file whose bytes cannot be decoded or decompressed."""
    try:
        yield
    except UnicodeDecodeError as error:
        near = error.object[max(error.start - 30, 0) : error.end + 10]
        raise UserError(f"this is not all {error.encoding}, near {near!r}", ENCODING_REMEDY, place) from None
    except UnicodeError as error:
        raise UserError(str(error), ENCODING_REMEDY, place) from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise UserError(f"the file is cut short or damaged: {error}", place=place) from None


def find_layout(file: io.TextIOWrapper, place: str, delimiter: str | None, quoted: bool | None) -> tuple[Layout, int]:
    """Find how a file is written, and leave it past any byte order mark and `sep=` line, at the line returned."""
    file.seek(0)
    sample = read_lines(file, 1 << 14)
    start = re.match(r'\ufeff*(?:"?sep=(.)"?[,; \t]*(?:\r\n?|\n))?', sample, re.IGNORECASE)
    assert start
    file.seek(0)
    file.read(start.end())
    delimiter = {"tab": "\t", "\\t": "\t"}.get(delimiter or "", delimiter) or start[1]
    sample = sample[start.end() :]
    delimiter = delimiter or sniff_delimiter(sample)
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise UserError(f"{delimiter!r} cannot be a delimiter", "Give --delimiter one character, or `tab`.")
    if quoted is None:
        quoted = delimiter != "\t" or not has_plain_quotes(sample)
    return Layout(place, delimiter, quoted), 2 if start[1] else 1


def sniff_delimiter(sample: str) -> str:
    """Find the delimiter of a table from its first lines. With none, it is a comma."""
    import clevercsv

    dialect = clevercsv.Sniffer().sniff(sample[: 1 << 15], delimiters=list(DELIMITERS))
    return (dialect and dialect.delimiter) or ","


def has_plain_quotes(sample: str) -> bool:
    r"""Tell whether a TAB file's quotes are ordinary characters: a field starts with one, yet goes on after its pair.

    >>> has_plain_quotes('1\t"Big" Sub\n'), has_plain_quotes('1\t"a ""Big"" Sub"\n')
    (True, False)
    """
    try:
        list(raw_rows(Block(sample, 1), Layout("", "\t")))
    except UserError as error:
        return "follows" in error.cause
    return False


def split_header(blocks: Iterator[Block], layout: Layout) -> tuple[list[str], Block]:
    """Take the header from the first block that holds anything, and give it with the rest of that block."""
    for block in blocks:
        rows: list[tuple[int, list[str]]] = []
        try:
            for row in islice(raw_rows(block, layout), 200):
                rows.append(row)
        except UserError:
            if all(is_blank(row) for _, row in rows):
                raise  # otherwise it is met again in its turn
        if all(is_blank(row) for _, row in rows):
            continue
        line, header = rows[header_index([row for _, row in rows])]
        lines = io.StringIO(block.text, newline="").readlines()
        after = line + 1 + sum(map(count_lines, header))
        return header, Block("".join(lines[after - block.line :]), after)
    raise UserError("the file is empty", "A table needs at least a header.", layout.place)


def header_index(rows: list[list[str]]) -> int:
    """Find the header among a file's first rows, below any titles.

    A title has only its first cell filled, or is narrower than the table and set off by a blank row.
    If such rows outnumber the others, they are the table.

    >>> header_index([["Sales", "", ""], [], ["id", "item", "price"], ["1", "Gum", "2"]])
    2
    """
    filled = [index for index, row in enumerate(rows) if not is_blank(row)]
    wide = [index for index in filled if not is_blank(rows[index][1:])]
    if len(filled) > 2 * len(wide):
        return filled[0]
    return wide[0]
