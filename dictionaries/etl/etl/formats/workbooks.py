"""Reads one sheet of a workbook."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, cast

from utils.decoding import open_bytes
from utils.errors import UserError
from utils.packages import needs_package
from utils.zips import check_unpacked_size

from etl.formats.grids import GridRow, grid_pieces, is_empty
from etl.formats.workbook_xls import xls_details
from etl.formats.workbook_xml import UNSAVED, Details, zipped_details
from etl.load_options import Typing
from etl.pieces import Piece, Source

# The most megabytes that a workbook may unpack to, since a sheet is held in memory.
MAX_WORKBOOK_MB = 1000


@contextmanager
def workbook_errors(place: str) -> Iterator[None]:
    """Name the workbook that cannot be read."""
    with needs_package("python-calamine"):
        import python_calamine
    try:
        yield
    except (python_calamine.CalamineError, zipfile.BadZipFile, SyntaxError) as error:  # the last is for bad XML
        remedy = "Open it and save it again, without a password."
        raise UserError(f"the workbook cannot be read: {error}", remedy, place) from None


def workbook_pieces(source: Source) -> Iterator[Piece]:
    """Read one sheet of an .xlsx, .xls or .ods file. A formula gives the value that was saved with it."""
    check_unpacked_size(source.location, MAX_WORKBOOK_MB, source.place)
    with workbook_errors(source.place), open_bytes(source.location) as file:
        import python_calamine

        name = chosen_sheet(book := python_calamine.CalamineWorkbook.from_filelike(file), source)
        is_zipped = zipfile.is_zipfile(source.location)
        corrected, merges = zipped_details(source.location, name) if is_zipped else xls_details(source, name)
        if "=" in (cast(Typing, source.options).get("null") or ()):
            corrected = {place: "" if text == UNSAVED else text for place, text in corrected.items()}
        try:
            sheet = book.get_sheet_by_name(name, load_merged_cells=True)
            merges = sheet.merged_cell_ranges or []
        except python_calamine.MergedCellsNotSupported:  # in .ods
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        rows = sheet_rows(sheet, Details(corrected, merges))
        yield from grid_pieces(rows, source._replace(place=f"{source.place}, sheet {name}"))


def sheet_rows(sheet: Any, details: Details) -> Iterator[GridRow]:
    """Give each row of a sheet, after its number, as a reader sees it."""
    rows, (top, left) = sheet.to_python(preserve_errors=True), sheet.start or (0, 0)
    for (row, column), text in details.corrected.items():
        if row >= top:
            set_cell(rows, row - top, max(column - left, 0), text)
    for (first, column), (last, _) in details.merges:
        spread_label(rows, first - top, last - top, column - left)
    return enumerate((list(map(cell_value, row)) for row in rows), top + 1)


def set_cell(rows: list[list[Any]], row: int, column: int, value: Any) -> None:
    """Set a cell, which may lie below or beside those that have values."""
    rows.extend([] for _ in range(row + 1 - len(rows)))
    rows[row].extend([""] * (column + 1 - len(rows[row])))
    rows[row][column] = value


def chosen_sheet(book: Any, source: Source) -> str:
    """Name the sheet that the options name, or the only one that has more than notes."""
    names, wanted = book.sheet_names, source.options.get("sheet")
    if wanted:
        found = [name for name in names if name == wanted] or [name for name in names if name.lower() == wanted.lower()]
    elif len(found := names) > 1:
        sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in names]
        names = [sheet.name for sheet in sheets if sheet.start]
        found = [sheet.name for sheet in sheets if sheet.start and not is_notes(sheet)] or names
    if len(found) != 1:
        cause = f"there is no sheet {wanted!r}" if wanted else f"it has {len(names)} sheets with cells"
        raise UserError(cause, f"Choose one with --sheet: {', '.join(names)}." if names else "", source.place)
    for name in names:
        if not wanted and name not in found:
            source.note(f"{source.place}: left out, a sheet of notes: {name}")
    return str(found[0])


def is_notes(sheet: Any) -> bool:
    """Tell whether a sheet has only one short column of text, with sentences."""
    if sheet.width > 1 or sheet.height > 100:
        return False
    texts = [text for (text,) in sheet.to_python() if text != ""]
    return set(map(type, texts)) == {str} and 2 * sum(len(text.split()) > 2 for text in texts) >= len(texts)


def spread_label(rows: list[list[Any]], first: int, last: int, column: int) -> None:
    """Put a merged label in each row that it spans. A merged amount stays in the first, to be counted once."""
    if not (0 <= first < len(rows) and 0 <= column < len(rows[first])):
        return
    if column == 0 or not isinstance(rows[first][column], int | float):
        for row in rows[first + 1 : last + 1]:
            if not is_empty((0, row)):  # or it is only the lower half of a tall row
                row[column] = rows[first][column]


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
