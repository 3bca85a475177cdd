"""Reads from an .xls file what python-calamine does not tell: zeros in front of numbers, and unsaved formulas."""

import io
import re
from typing import Any

from utils.errors import UserError
from utils.packages import needs_package

from etl.formats.workbook_xml import CellPlace, Details, padded_digits
from etl.pieces import Source


def xls_details(source: Source, sheet: str) -> Details:
    """Give the details of a sheet, unless its formulas may never have been worked out."""
    with needs_package("xlrd"):
        import xlrd
    try:
        book = xlrd.open_workbook(source.location, formatting_info=True, logfile=io.StringIO())
        xlrd.count_records(source.location, counts := io.StringIO())
    except Exception as error:  # xlrd has no one class for a damaged file
        raise UserError(f"the workbook cannot be read: {error}", "Save it as .xlsx.", source.place) from None
    if not source.options.get("trust_formulas"):
        check_formulas(book, sheet, sum(map(int, re.findall(r"(\d+) FORMULA", counts.getvalue()))), source.place)
    return Details(padded_cells(book, sheet), [])


def check_formulas(book: Any, sheet: str, formulas: int, place: str) -> None:
    """Refuse a sheet's zeros and empty texts if every formula of the workbook may be one, as programs save them.

    xlrd tells how many formulas there are, but not which cells have them.
    """
    import xlrd

    suspects = [
        (found.name, line)
        for found in book.sheets()
        for line, cells in enumerate(found.get_rows(), 1)
        for cell in cells
        if cell.ctype in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE, xlrd.XL_CELL_TEXT) and not cell.value
    ]
    if 0 < formulas <= len(suspects) and (lines := [line for name, line in suspects if name == sheet]):
        cause = "a cell that is 0 or empty may be a formula that was saved without its value"
        remedy = "Open it and save it as .xlsx. If its zeros and empty cells are right, give --trust-formulas."
        raise UserError(cause, remedy, f"{place}, sheet {sheet}, line {lines[0]}")


def padded_cells(book: Any, sheet: str) -> dict[CellPlace, str]:
    """Give each whole number that has a format such as 00000, with its zeros."""
    codes = [getattr(book.format_map.get(style.format_key), "format_str", "") for style in book.xf_list]
    digits = [padded_digits(code or "") for code in codes]
    return {
        (row, column): str(int(cell.value)).zfill(digits[cell.xf_index])
        for row, cells in enumerate(book.sheet_by_name(sheet).get_rows())
        for column, cell in enumerate(cells)
        if digits[cell.xf_index] and isinstance(cell.value, float) and cell.value.is_integer() and cell.value >= 0
    }
