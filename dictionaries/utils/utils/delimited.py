"""The one reader of delimited text. It streams, keeps values as typed, and refuses what it cannot read for sure."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from utils.cutting import cut_blocks, requoted_blocks
from utils.decoding import decoded, first_bytes, kind_of_content, open_bytes, reading_errors
from utils.errors import UserError
from utils.framing import (
    HEAD_ROWS,
    Header,
    Note,
    NumberedRow,
    empty_file,
    find_footer,
    find_header,
    is_remark,
    is_ruler,
    show_left_out,
)
from utils.options import TextOptions
from utils.progress import progress, say
from utils.records import Block, Layout, count_lines, is_blank, parse_block, raw_rows
from utils.sniffing import has_plain_quotes, has_spaced_quotes, sniff_delimiter, sniff_quoting


class Table(NamedTuple):
    """An open table. Read it once, either by `rows()` or by `blocks`, which `parse_block` turns into rows."""

    header: list[str]
    layout: Layout
    blocks: Iterator[Block]
    header_line: int  # 0 if the names were given
    size: int  # of the file, in bytes
    sample: list[list[str]]  # the first rows, of any width

    def rows(self) -> Iterator[list[str]]:
        return chain.from_iterable(parse_block(block, self.layout) for block in self.blocks)


@contextmanager
def open_table(
    path: Path | str, options: TextOptions | None = None, note: Note = say, place: str = ""
) -> Iterator[Table]:
    """Open delimited text, gzipped or not, finding its delimiter, quoting and header unless `options` has them.

    Titles, comments and notes are left out, and each is given to `note`. Any other row that is not blank is as wide as
    the header, or is an error that names its line in `place`, by default the path.
    """
    options, place = options or {}, place or str(path)
    check_lines(options)
    with open_bytes(path) as binary, progress(Path(place).name, size := os.fstat(binary.fileno()).st_size) as show:
        with reading_errors(place):
            if (kind := kind_of_content(first_bytes(binary))) and not options.get("delimiter"):
                remedy = "`ingest` and `rows` read more kinds of file. If it is delimited text, give --delimiter."
                raise UserError(f"this is a {kind} file, not delimited text", remedy, place)
            file = decoded(binary, options)
        with reading_errors(place, file):
            layout, cut = find_layout(file, place, options)

        def blocks() -> Iterator[Block]:
            with reading_errors(place, file):
                for block in cut:
                    show(os.lseek(binary.fileno(), 0, os.SEEK_CUR))
                    yield block

        header, first, sample = split_header(rest := blocks(), layout, options, note)
        layout = layout._replace(width=len(header.names), pads=options.get("short_rows") == "pad")
        layout = layout._replace(is_strict=bool(header.names[-1].strip()) and may_shift(sample, layout.width))
        body = without_footer(chain([first], rest), layout, options, note)
        body = (without_remarks(block, layout, note) for block in body)
        yield Table(header.names, layout, body, header.line, size, sample)


def may_shift(rows: list[list[str]], width: int) -> bool:
    """Tell whether a row with an extra empty field may be one whose values a stray delimiter has moved along.

    >>> may_shift([["Ann", ""], ["Bob", "x"], ["Lee", "Kim", ""]], 2), may_shift([["Ann", "x"], ["Bob", "y", ""]], 2)
    (True, False)
    """
    fitting = [row for row in rows if len(row) == width and not is_blank(row)]
    return 2 * len(fitting) > len(list(filter(None, rows))) and any(not row[-1].strip() for row in fitting)


def check_lines(options: TextOptions) -> None:
    """Refuse numbers of lines that cannot be."""
    if (line := options.get("header_line")) is not None and line < 1:
        raise UserError(f"{line} cannot be the header's line", "Lines count from 1. With no header, give --columns.")
    if min(options.get("footer_lines") or 0, options.get("header_rows") or 0) < 0:
        raise UserError("--footer-lines and --header-rows cannot be negative")


def find_layout(file: io.TextIOWrapper, place: str, options: TextOptions) -> tuple[Layout, Iterator[Block]]:
    """Find how a file is written, and start to cut it into blocks, past any byte order mark and `sep=` line."""
    sample = file.read(1 << 14) + file.readline(1 << 20)
    start = re.match(r'\ufeff*(?:"?sep=(.)"?[,; \t]*(?:\r\n?|\n))?', sample, re.IGNORECASE)
    assert start
    file.seek(0)
    file.read(start.end())
    sample, line = sample[start.end() :], 2 if start[1] else 1
    unruled = re.sub(r"(?m)^[-+]{5,}\r?\n", "", sample)
    given, quoted = options.get("delimiter") or "", options.get("quoted")
    delimiter = {"tab": "\t", "\\t": "\t"}.get(given, given) or start[1] or sniff_delimiter(unruled)
    quote, escape = options.get("quote") or '"', options.get("escape") or ""
    if quoted is not False and not (options.get("quote") or escape):
        quote, escape = sniff_quoting(sample, delimiter)
    check_marks(delimiter, quote, escape)
    if quote != '"' or escape:
        return (layout := Layout(place, delimiter)), requoted_blocks(file, layout, line, quote, escape)
    is_quoted = (delimiter != "\t" or not has_plain_quotes(sample)) if quoted is None else quoted
    layout = Layout(place, delimiter, is_quoted, spaced=is_quoted and has_spaced_quotes(sample, delimiter))
    return layout, cut_blocks(file, layout._replace(checks_strays=quoted is None), line)


def check_marks(delimiter: str, quote: str, escape: str) -> None:
    """Refuse a delimiter, a quote and an escape that are not single characters, unlike each other and a line end."""
    marks = [delimiter, quote, *filter(None, [escape]), "\r", "\n"]
    if set(map(len, marks)) != {1} or len(set(marks)) < len(marks):
        remedy = "Give --delimiter, --quote and --escape one character each, and not the same. A TAB is `tab`."
        raise UserError(f"{delimiter!r} cannot be the delimiter, with the quote {quote!r}", remedy)


def first_rows(block: Block, layout: Layout) -> list[NumberedRow]:
    """List a block's first rows with their lines, as far as they can be read."""
    rows: list[NumberedRow] = []
    with suppress(UserError):  # it is met again, and reported, when the table is read
        rows.extend(islice(raw_rows(block, layout), HEAD_ROWS))
    return rows


def split_header(
    blocks: Iterator[Block], layout: Layout, options: TextOptions, note: Note
) -> tuple[Header, Block, list[list[str]]]:
    """Read up to the header. Give it, the rest of its block, and the first rows of that."""
    for block in blocks:
        above, block = split_block(block, options.get("header_line") or 0)
        show_lines(above, "above the table", layout, note)
        filled = next((line for line, row in raw_rows(block, layout) if not is_blank(row)), None)
        if filled is None:
            continue
        numbered = first_rows(block := split_block(block, filled)[1], layout)
        header = find_header(numbered, layout, options, note)
        sample = [row for _, row in numbered[header.rows_above_data :]]
        if header.rows_above_data:
            line, last = numbered[header.rows_above_data - 1]
            block = split_block(block, line + 1 + sum(map(count_lines, last)))[1]
        if header.line and not options.get("columns") and has_row_names(header.names, sample, block):
            header = header._replace(names=["", *header.names])
        return header, block, sample
    raise empty_file(layout, options)


def has_row_names(header: list[str], rows: list[list[str]], body: Block) -> bool:
    r"""Tell whether each row starts with a quoted name of its own, for which the header has no field, as R writes.

    >>> has_row_names(["qty"], [["a", "1"], ["b", "3"]], Block('"a",1\n"b",3\n', 2))
    True
    """
    names = {row[0] for row in rows if len(row) == len(header) + 1}
    all_quoted = all(re.search(rf'(?<![^\r\n])"{re.escape(name)}"', body.text) for name in islice(names, 20))
    return len(names) == len(list(filter(None, rows))) and all_quoted and any(row[-1].strip() for row in rows if row)


def split_block(block: Block, line: int) -> tuple[Block, Block]:
    r"""Cut a block before a line.

    >>> split_block(Block("a\nb\n", 5), 6)
    (Block(text='a\n', line=5), Block(text='b\n', line=6))
    """
    above = "".join(islice(io.StringIO(block.text, newline=""), max(line - block.line, 0)))
    return Block(above, block.line), Block(block.text[len(above) :], max(line, block.line))


def show_lines(block: Block, where: str, layout: Layout, note: Note) -> None:
    """Show the lines of a block that is left out, whatever its quotes are like."""
    show_left_out(list(raw_rows(block, layout._replace(quoted=False))), where, layout, note)


def without_footer(blocks: Iterator[Block], layout: Layout, options: TextOptions, note: Note) -> Iterator[Block]:
    """Pass blocks on, less the notes at the end."""
    held = [next(blocks)]  # the last block that has rows, and the short or blank ones after it
    for block in blocks:
        if len(block.text) > 1 << 16 and re.search(rf"[^\s{re.escape(layout.delimiter)}]", block.text):
            yield from held
            held = []
        held.append(block)
    last = Block("".join(block.text for block in held), held[0].line)
    numbered: list[NumberedRow] = []
    with suppress(UserError):  # bad quoting is reported when the rows are read
        is_counted = options.get("footer_lines") is not None
        numbered = list(raw_rows(last, layout._replace(quoted=False) if is_counted else layout))
    start = find_footer(numbered, layout, options)
    if start < len(numbered):
        last, footer = split_block(last, numbered[start][0])
        show_lines(footer, "below the table", layout, note)
    yield last


def without_remarks(block: Block, layout: Layout, note: Note) -> Block:
    """Blank out the comments and ruled lines among a block's rows. A line that has the delimiter may be data."""
    newline = "\n" if "\n" in block.text else "\r"
    if layout.width == 1 or not re.search(f"{newline}(?:# |[-=+: ]*----)", newline + block.text):
        return block
    lone = [(line, row) for line, row in raw_rows(block, layout) if len(row) == 1]
    remarks = [(line, row) for line, row in lone if is_remark(row) or is_ruler(row)]
    show_left_out(remarks, "a comment", layout, note)
    lines = io.StringIO(block.text, newline="").readlines()
    for line, _ in remarks:
        lines[line - block.line] = "\r\n"
    return Block("".join(lines), block.line)
