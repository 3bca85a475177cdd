"""Reads delimited text as pieces."""

import io
import re
from collections.abc import Iterator
from itertools import chain, pairwise

from utils.cutting import BLOCK_CHARS, cut_blocks
from utils.delimited import Table, open_table
from utils.framing import check_header, is_prose
from utils.records import Block

from etl.pieces import DelimitedPiece, Piece, Source, column_names


def delimited_pieces(source: Source) -> Iterator[Piece]:
    """Cut delimited text into pieces, at least one."""
    with open_table(source.location, source.options, source.note, source.place) as table:
        if table.header_line and not source.options.get("header_line"):
            check_header(table.header, table.header_line, table.sample, table.layout)
        check_one_column(table, source)
        names, blocks = column_names(table.header, table.sample), table.blocks
        keeps_blank = source.for_typing and len(table.header) == 1
        layout = table.layout._replace(width=len(names), keeps_quoted_blank=True, keeps_blank=keeps_blank)
        if source.for_typing and len(names) > 1 and is_prose(table.header):
            layout = layout._replace(spaced=True)
        if (size := source.share(table.size)) < BLOCK_CHARS:
            finer = (cut_blocks(io.StringIO(text, newline=""), layout, line, size) for text, line in blocks)
            blocks = chain(chain.from_iterable(finer), [Block("", 0)])
        for block in without_last_blanks(blocks) if keeps_blank else blocks:
            yield DelimitedPiece(names, block, layout)


def without_last_blanks(blocks: Iterator[Block]) -> Iterator[Block]:
    r"""Drop the blank lines that end a file, which are no rows even in a table of one column.

    >>> list(without_last_blanks(iter([Block("4\n\n7\n\n", 2)])))
    [Block(text='4\n\n7', line=2)]
    """
    for block, following in pairwise(chain(blocks, [Block("", 0)])):
        yield block if following.line else block._replace(text=block.text.rstrip("\r\n"))


def check_one_column(table: Table, source: Source) -> None:
    """Refuse a table of one column whose lines are aligned by blanks, or would give numbers if cut at them."""
    lines = [row[0].strip() for row in [table.header, *table.sample] if len(row) == 1 and row[0].strip()]
    if source.options.get("delimiter") or len(table.header) > 1 or len(lines) < 3:
        return
    rows = list(map(str.split, lines))
    columns = list(zip(*rows[1:], strict=True)) if len(set(map(len, rows))) == 1 else []
    numeric = [all(re.fullmatch(r"-?[\d.]+", word) for word in words) for words in columns]
    if (len(numeric) > 1 and any(numeric)) or all("  " in line for line in lines):
        remedy = "If they are, give `--delimiter ' '` or --widths. If it is one column, give `--delimiter ,`."
        raise table.layout.error(table.header_line or 1, "the columns may be separated by blanks", remedy)
