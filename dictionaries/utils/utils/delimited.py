"""The one reader of delimited text. It streams, keeps values as typed, and refuses what it cannot read for sure."""

import gzip
import io
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from utils.cutting import cut_blocks
from utils.decoding import ENCODING_REMEDY, decoded, open_bytes
from utils.errors import UserError
from utils.progress import progress
from utils.records import MAX_COLUMNS, TOO_WIDE, Block, Layout, count_lines, is_blank, parse_block, raw_rows
from utils.sniffing import (
    doubts_header,
    first_rows,
    has_plain_quotes,
    has_spaced_quotes,
    header_index,
    heads_groups,
    sniff_delimiter,
)


class Table(NamedTuple):
    """An open table. Read it once, either by `rows()` or by `blocks`, which `parse_block` turns into rows."""

    header: list[str]
    layout: Layout
    blocks: Iterator[Block]
    header_line: int
    size: int  # of the file, in bytes

    def rows(self) -> Iterator[list[str]]:
        return chain.from_iterable(parse_block(block, self.layout) for block in self.blocks)


@contextmanager
def open_table(
    path: Path | str,
    encoding: str | None = None,
    delimiter: str | None = None,
    quoted: bool | None = None,
    header_line: int | None = None,
) -> Iterator[Table]:
    """Open delimited text, gzipped or not, finding its encoding, delimiter and header unless they are given.

    Title rows and blank rows are left out. Any other row is as wide as the header, or is an error that names its line.
    """
    if header_line is not None and header_line < 1:
        raise UserError(f"{header_line} cannot be the header's line", "Lines are counted from 1.")
    place = str(path)
    with open_bytes(path) as binary, progress(Path(path).name, size := os.fstat(binary.fileno()).st_size) as show:
        with reading_errors(place):
            file = decoded(binary, encoding, place)
        with reading_errors(place, file):
            layout, line = find_layout(file, place, delimiter, quoted)

        def blocks() -> Iterator[Block]:
            with reading_errors(place, file):
                for block in cut_blocks(file, layout, line):
                    show(os.lseek(binary.fileno(), 0, os.SEEK_CUR))
                    yield block

        rest = blocks()
        header_line, header, first = split_header(rest, layout, header_line)
        yield Table(header, layout._replace(width=len(header)), chain([first], rest), header_line, size)


@contextmanager
def reading_errors(place: str, file: io.TextIOWrapper | None = None) -> Iterator[None]:
    """Name the file whose bytes cannot be decoded or decompressed and, given the `file` itself, the line."""
    try:
        yield
    except UnicodeDecodeError as error:
        near = error.object[max(error.start - 30, 0) : error.end + 10]
        place += f", line {line}" if file and (line := undecodable_line(file)) else ""
        raise UserError(
            f"this is not all {file.encoding if file else error.encoding}, near {near!r}", ENCODING_REMEDY, place
        ) from None
    except UnicodeError as error:
        raise UserError(str(error), ENCODING_REMEDY, place) from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise UserError(f"the file is cut short or damaged: {error}", place=place) from None


def undecodable_line(file: io.TextIOWrapper) -> int | None:
    """Read a file again to find the first line that is not in its encoding."""
    with suppress(UnicodeError, EOFError, OSError, zlib.error):
        file.seek(0)
        file.reconfigure(errors="surrogateescape")
        return next((number for number, line in enumerate(file, 1) if re.search("[\udc80-\udcff]", line)), None)
    return None


def find_layout(file: io.TextIOWrapper, place: str, delimiter: str | None, quoted: bool | None) -> tuple[Layout, int]:
    """Find how a file is written, and leave it past any byte order mark and `sep=` line, at the line returned."""
    file.seek(0)
    sample = file.read(1 << 14) + file.readline(1 << 20)
    start = re.match(r'\ufeff*(?:"?sep=(.)"?[,; \t]*(?:\r\n?|\n))?', sample, re.IGNORECASE)
    assert start
    file.seek(0)
    file.read(start.end())
    delimiter = {"tab": "\t", "\\t": "\t"}.get(delimiter or "", delimiter) or start[1]
    sample = sample[start.end() :]
    delimiter = delimiter or sniff_delimiter(sample)
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise UserError(f"{delimiter!r} cannot be a delimiter", "Give --delimiter one character, or `tab`.")
    if wary := quoted is None:
        quoted = delimiter != "\t" or not has_plain_quotes(sample)
    spaced = bool(quoted) and has_spaced_quotes(sample, delimiter)
    return Layout(place, delimiter, bool(quoted), spaced=spaced, wary=wary), 2 if start[1] else 1


def split_header(blocks: Iterator[Block], layout: Layout, header_line: int | None) -> tuple[int, list[str], Block]:
    """Read up to the header, and give its line, its names and the rest of its block."""
    for block in blocks:
        if header_line and header_line > block.line:
            block = lines_from(block, header_line)
        numbered = first_rows(block, layout)
        rows = [row for _, row in numbered]
        if all(map(is_blank, rows)):
            filled = next((line for line, row in raw_rows(block, layout) if not is_blank(row)), None)
            if filled is None:
                continue
            return split_header(iter([lines_from(block, filled)]), layout, header_line)
        index = [*map(is_blank, rows)].index(False) if header_line else header_index(rows)
        line, header = numbered[index]
        if len(header) > MAX_COLUMNS:
            raise layout.error(line, *TOO_WIDE)
        if not header_line and (doubts_header(rows, index) or heads_groups(rows[index:])):
            cause = "it is unclear whether this is the header, a title above it, or a row with too many fields"
            raise layout.error(line, cause, "Say which line is the header with --header-line.")
        return line, header, lines_from(block, line + 1 + sum(map(count_lines, header)))
    if header_line and header_line > 1:
        raise UserError(f"there is no row at or after line {header_line}", "Check --header-line.", layout.place)
    raise UserError("the file is empty", "A table needs at least a header.", layout.place)


def lines_from(block: Block, line: int) -> Block:
    """Drop what stands before a line of a block."""
    return Block("".join(io.StringIO(block.text, newline="").readlines()[line - block.line :]), line)
