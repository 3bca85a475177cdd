"""Finds the row of totals that closes a report, which would double every sum if it were loaded."""

import io
import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Literal

from utils.delimited import Table
from utils.records import Block, Layout, is_blank, raw_rows

# The first filled field of a row of totals.
TOTAL_LABEL = re.compile(r"(?:grand |sub ?)?(?:totals?|summe|gesamt):?", re.IGNORECASE)


def without_total(
    table: Table, total_row: Literal["refuse", "drop", "keep"], on_drop: Callable[[], object] = lambda: None
) -> Table:
    """Give a table whose last row, if it looks like a total, is refused or dropped when it is reached."""

    def blocks() -> Iterator[Block]:
        held = next(table.blocks)
        for block in table.blocks:
            if re.search(rf"[^\s{re.escape(table.layout.delimiter)}]", block.text):  # it has a row
                yield held
                held = block
        if line := total_line(held, table.layout):
            if total_row == "refuse":
                remedy = 'Give --total-row "drop" or "keep".'
                raise table.layout.error(line, "the last row looks like a total, which would double every sum", remedy)
            held = held._replace(text="".join(islice(io.StringIO(held.text, newline=""), line - held.line)))
            on_drop()
        yield held

    return table if total_row == "keep" or len(table.header) == 1 else table._replace(blocks=blocks())


def total_line(block: Block, layout: Layout) -> int | None:
    r"""Give the line of a block's last row, if that is a row of totals.

    >>> total_line(Block("1,2\n,Total:,2\n\n", 5), Layout("")), total_line(Block("Total,2\n1,2\n", 5), Layout(""))
    (6, None)
    """
    filled = [(line, row) for line, row in raw_rows(block, layout) if not is_blank(row)]
    line, row = filled[-1] if filled else (0, [])
    label = next(filter(None, map(str.strip, row)), "")
    return line if TOTAL_LABEL.fullmatch(label) else None
