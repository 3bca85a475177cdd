"""Reads from an .xls file what python-calamine does not tell: which numbers are shown with zeros in front."""

import io
import re
from pathlib import Path

from utils.errors import UserError
from utils.packages import needs_package

from etl.formats.workbook_xml import CellPlace


def padded_cells(path: str, sheet: str, place: str) -> dict[CellPlace, str]:
    """Give each whole number that has a format such as 00000, as it is shown."""
    with needs_package("xlrd"):
        import xlrd
    content = Path(path).read_bytes()
    if xlrd.inspect_format(content=content) != "xls":
        return {}
    try:
        book = xlrd.open_workbook(file_contents=content, formatting_info=True, on_demand=True, logfile=io.StringIO())
        codes = [getattr(book.format_map.get(style.format_key), "format_str", "") for style in book.xf_list]
        digits = {index: len(code) for index, code in enumerate(codes) if re.fullmatch("00+", code or "")}
        rows = list(book.sheet_by_name(sheet).get_rows()) if digits else []
    except Exception as error:  # xlrd has no one class for a damaged file
        raise UserError(f"the workbook's formats cannot be read: {error}", "Save it as .xlsx.", place) from None
    return {
        (row, column): f"{int(cell.value):0{digits[cell.xf_index]}}"
        for row, cells in enumerate(rows)
        for column, cell in enumerate(cells)
        if cell.xf_index in digits and isinstance(cell.value, float) and cell.value.is_integer() and cell.value >= 0
    }
