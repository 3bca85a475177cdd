"""Finds the table among rows that come already cut into cells, and reads fixed widths."""

import pickle
import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain, dropwhile, islice, pairwise, repeat
from typing import Any, cast

from utils.decoding import decoded, open_bytes, reading_errors
from utils.delimited import check_lines
from utils.errors import UserError
from utils.framing import HEAD_ROWS, NumberedRow, check_header, empty_file, find_footer, find_header, show_left_out
from utils.options import comma_list
from utils.progress import progress
from utils.records import MAX_ROW_CHARS, Layout, fitted, is_blank

from etl.formats.workbook_xml import UNSAVED
from etl.load_options import Typing
from etl.pieces import PIECE_ROWS, PickledPiece, Piece, Source, column_names, named_row
from etl.shapes import cell_class, first_value, total_word
from etl.values import BadRow, as_text

# A row's line, and its cells, which may be numbers and dates.
GridRow = tuple[int, list[Any]]

# What to say of a row that has a formula with no saved value.
UNSAVED_ERROR = (
    "a cell seems to be a formula that was saved without its value",
    "Open the workbook and save it again. To leave such cells empty, give `--null =`."
    " If this is a total, give `--total-row drop`, or --footer-lines if it has no such label.",
)


def as_texts(rows: Sequence[GridRow]) -> list[NumberedRow]:
    """Give rows as the text that they would be in a delimited file.

    >>> as_texts([(1, ["Tea", 2, None])])
    [(1, ['Tea', '2', ''])]
    """
    return [(line, list(map(as_text, cells))) for line, cells in rows]


def is_empty(row: GridRow) -> bool:
    """Tell whether a row has no value."""
    return all(cell is None or (isinstance(cell, str) and not cell.strip()) for cell in row[1])


def without_unsaved_totals(rows: Iterator[GridRow], source: Source) -> Iterator[GridRow]:
    """Leave out each row that has a total's label, and no figures but formulas whose values were not saved."""
    for line, cells in rows:
        if UNSAVED in cells and total_word(first_value(cells)) and "digits" not in map(cell_class, cells):
            show_left_out(as_texts([(line, cells)]), "a total", Layout(source.place), source.note)
        else:
            yield line, cells


def grid_pieces(rows: Iterator[GridRow], source: Source) -> Iterator[Piece]:
    """Find the table among some rows, as in delimited text, and cut it into pieces."""
    check_lines(options := source.options)
    layout, first_line = Layout(source.place), options.get("header_line") or 1

    def is_above(row: GridRow) -> bool:
        show_left_out(as_texts([row] if row[0] < first_line else []), "above the table", layout, source.note)
        return row[0] < first_line or is_empty(row)

    if cast(Typing, options).get("total_row") in ("drop", "force"):
        rows = without_unsaved_totals(rows, source)
    if not (head := list(islice(rows := dropwhile(is_above, rows), HEAD_ROWS))):
        raise empty_file(layout, options)
    header = find_header(as_texts(head), layout, options, source.note)
    held = head[header.rows_above_data :]
    sample = [texts for _, texts in as_texts(held)]
    if header.line and not options.get("header_line"):
        check_header(header.names, header.line, sample, layout)
    layout = layout._replace(width=len(names := column_names(header.names, sample)), pads=True)
    for row in rows:
        held.append(row)
        if len(held) >= 2 * PIECE_ROWS and not is_empty(row):  # the last rows wait, since they may be notes
            yield grid_piece(held[:PIECE_ROWS], names, layout)
            del held[:PIECE_ROWS]
    start = find_footer(as_texts(held), layout, options)
    show_left_out(as_texts(held[start:]), "below the table", layout, source.note)
    yield grid_piece(held[:start], names, layout)


def grid_piece(rows: list[GridRow], names: list[str], layout: Layout) -> Piece:
    """Make a piece of the rows that are not empty."""
    records, lines = [], []
    for line, cells in rows:
        if not is_empty((line, cells)):
            fits = is_blank(list(map(as_text, cells[len(names) :])))
            padded = list(islice(chain(cells, repeat(None)), len(names)))
            record = named_row(names, padded if fits else fitted(*as_texts([(line, cells)])[0], layout))
            records.append(BadRow(*UNSAVED_ERROR) if UNSAVED in cells else record)
            lines.append(line)
    return PickledPiece(list(map(pickle.dumps, records)), names, lines)


def fixed_width_pieces(source: Source) -> Iterator[Piece]:
    """Read text whose columns have the option `widths`. What stands past the last makes a bad row."""
    widths = comma_list(source.options.get("widths"))
    if not all(re.fullmatch("[1-9][0-9]{0,5}", width) for width in widths):
        raise UserError("--widths takes whole numbers above 0", "Write it like `--widths 10,8,12`.")
    edges = [*pairwise([0, *accumulate(map(int, widths)), MAX_ROW_CHARS])]
    with open_bytes(source.location) as binary, reading_errors(source.place):
        file = decoded(binary, source.options)

        def rows() -> Iterator[GridRow]:
            with reading_errors(source.place, file), progress(source.place, unit="lines") as show:
                for line, text in enumerate(iter(lambda: file.readline(MAX_ROW_CHARS), ""), 1):
                    show(line)
                    text = text.lstrip("\ufeff").removesuffix("\x1a")
                    *cells, rest = (text[start:end].strip() for start, end in edges)
                    yield line, [*cells, rest] if rest else cells

        yield from grid_pieces(rows(), source)
