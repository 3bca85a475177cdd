"""Reads the formats whose rows come already cut into cells: workbooks and fixed widths."""

import pickle
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from itertools import accumulate, chain, dropwhile, islice, pairwise, repeat
from typing import Any, cast

from utils.decoding import decoded, open_bytes, reading_errors
from utils.delimited import check_lines
from utils.errors import UserError
from utils.framing import HEAD_ROWS, NumberedRow, check_header, empty_file, find_footer, find_header, show_left_out
from utils.options import comma_list
from utils.packages import needs_package
from utils.progress import progress
from utils.records import MAX_ROW_CHARS, Layout, fitted, is_blank
from utils.zips import check_unpacked_size

from etl.formats.formulas import unsaved_formulas
from etl.load_options import Typing
from etl.pieces import PIECE_ROWS, PickledPiece, Piece, Source, column_names, named_row
from etl.values import BadRow, as_text

# A row's line, and its cells, which may be numbers and dates.
Cells = tuple[int, list[Any]]

# The most megabytes that a workbook may unpack to, since a sheet is held in memory.
MAX_WORKBOOK_MB = 1000
# What stands in the cell of a formula that has no saved value.
UNSAVED = "=\u2026"
# What to say of a row that has one.
UNSAVED_ERROR = (
    "a formula was saved without its value",
    "Open the workbook and save it again. To leave such cells empty, give `--null =`.",
)


def as_texts(rows: Sequence[Cells]) -> list[NumberedRow]:
    """Give rows as the text that they would be in a delimited file.

    >>> as_texts([(1, ["Tea", 2, None])])
    [(1, ['Tea', '2', ''])]
    """
    return [(line, list(map(as_text, cells))) for line, cells in rows]


def is_empty(row: Cells) -> bool:
    """Tell whether a row has no value."""
    return all(cell is None or (isinstance(cell, str) and not cell.strip()) for cell in row[1])


def grid_pieces(rows: Iterator[Cells], source: Source) -> Iterator[Piece]:
    """Find the table among some rows, as in delimited text, and cut it into pieces."""
    check_lines(options := source.options)
    layout, first_line = Layout(source.place), options.get("header_line") or 1

    def is_above(row: Cells) -> bool:
        show_left_out(as_texts([row] if row[0] < first_line else []), "above the table", layout, source.note)
        return row[0] < first_line or is_empty(row)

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


def grid_piece(rows: list[Cells], names: list[str], layout: Layout) -> Piece:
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

        def rows() -> Iterator[Cells]:
            with reading_errors(source.place, file), progress(source.place, unit="lines") as show:
                for line, text in enumerate(iter(lambda: file.readline(MAX_ROW_CHARS), ""), 1):
                    show(line)
                    text = text.lstrip("\ufeff").removesuffix("\x1a")
                    *cells, rest = (text[start:end].strip() for start, end in edges)
                    yield line, [*cells, rest] if rest else cells

        yield from grid_pieces(rows(), source)


@contextmanager
def workbook_errors(place: str) -> Iterator[None]:
    """Name the workbook that cannot be read."""
    with needs_package("python-calamine"):
        import python_calamine
    try:
        yield
    except python_calamine.CalamineError as error:
        remedy = "Open it and save it again, without a password."
        raise UserError(f"the workbook cannot be read: {error}", remedy, place) from None


def workbook_pieces(source: Source) -> Iterator[Piece]:
    """Read one sheet of an .xlsx, .xlsb, .xls or .ods file. A formula gives the value that was saved with it."""
    check_unpacked_size(source.location, MAX_WORKBOOK_MB, source.place)
    with workbook_errors(source.place), open_bytes(source.location) as file:
        import python_calamine

        name = chosen_sheet(book := python_calamine.CalamineWorkbook.from_filelike(file), source)
        try:
            merged = (sheet := book.get_sheet_by_name(name, load_merged_cells=True)).merged_cell_ranges
        except python_calamine.MergedCellsNotSupported:  # in .ods
            sheet, merged = book.get_sheet_by_name(name, load_merged_cells=False), []
        rows, (top, left) = unmerged_rows(sheet, merged), sheet.start or (0, 0)
        stand_in = "" if "=" in (cast(Typing, source.options).get("null") or ()) else UNSAVED
        for row, column in unsaved_formulas(source.location, name):
            if row >= top and column >= left:
                set_cell(rows, row - top, column - left, stand_in)
        numbered = enumerate((list(map(cell_value, row)) for row in rows), top + 1)
        yield from grid_pieces(numbered, source._replace(place=f"{source.place}, sheet {sheet.name}"))


def set_cell(rows: list[list[Any]], row: int, column: int, value: Any) -> None:
    """Set a cell, which may lie below or beside those that have values."""
    rows.extend([] for _ in range(row + 1 - len(rows)))
    rows[row].extend([""] * (column + 1 - len(rows[row])))
    rows[row][column] = value


def chosen_sheet(book: Any, source: Source) -> str:
    """Name the sheet that the options name, or the only one that has cells."""
    names, wanted = book.sheet_names, source.options.get("sheet")
    if wanted:
        found = [name for name in names if name == wanted] or [name for name in names if name.lower() == wanted.lower()]
    else:
        found = names = [
            name for name in names if len(names) == 1 or book.get_sheet_by_name(name, load_merged_cells=False).start
        ]
    if len(found) == 1:
        return str(found[0])
    cause = f"there is no sheet {wanted!r}" if wanted else f"it has {len(names)} sheets with cells"
    raise UserError(cause, f"Choose one with --sheet: {', '.join(names)}." if names else "", source.place)


def unmerged_rows(sheet: Any, merged: Sequence[Any]) -> list[list[Any]]:
    """Give a sheet's rows, with a merged label in each row that it spans. A merged amount stays in the first."""
    rows: list[list[Any]] = sheet.to_python(preserve_errors=True)
    for (top, left), (bottom, _) in merged if rows else ():
        top, bottom, left = top - sheet.start[0], bottom - sheet.start[0], left - sheet.start[1]
        if not (0 <= top < len(rows) and 0 <= left < len(rows[top])):
            continue
        is_label = left == 0 or not isinstance(rows[top][left], int | float)
        for row in rows[top + 1 : bottom + 1] if is_label else ():
            if not is_empty((0, row)):  # or it is only the lower half of a tall row
                row[left] = rows[top][left]
    return rows


def cell_value(cell: Any) -> Any:
    """Give what a cell shows: a whole number as such, a sum without its float's noise, and an error as its text.

    >>> cell_value(2.0), cell_value(0.1 + 0.2), cell_value(1 / 3), cell_value(timedelta(hours=25))
    (2, 0.3, 0.3333333333333333, '25:00:00')
    """
    if isinstance(cell, float):
        cell = short if (short := float(f"{cell:.15g}")) == float(f"{cell:.12g}") and not cell.is_integer() else cell
        return int(cell) if cell.is_integer() and abs(cell) < 2**53 else cell
    if isinstance(cell, timedelta):
        hours, rest = divmod(abs(cell), timedelta(hours=1))
        return f"{'-' * (cell < timedelta(0))}{hours:02}{str(rest)[1:]}"
    return getattr(cell, "value", cell)
