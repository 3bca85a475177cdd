"""Reads from a workbook's XML what python-calamine does not tell: unsaved formulas, zeros in front, merges in .ods."""

import re
import zipfile
from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

from utils.packages import needs_package

# A cell's row and column, counted from 0.
CellPlace = tuple[int, int]

# The member of an .xlsx file that lists its sheets.
WORKBOOK = "xl/workbook.xml"
# What stands in the cell of a formula that has no saved value.
UNSAVED = "=\u2026"


class Details(NamedTuple):
    """What python-calamine does not tell of a sheet."""

    corrected: dict[CellPlace, str]  # the cells whose saved value misleads: UNSAVED, or a code with its zeros
    merges: list[tuple[CellPlace, CellPlace]]  # the first and last place of each


def closed_tags(archive: zipfile.ZipFile, member: str, *tags: str) -> Iterator[Any]:
    """Yield the elements of a member that have one of these names, in any namespace, and then free them."""
    with needs_package("defusedxml"):
        from defusedxml import ElementTree
    with archive.open(member) as file:
        for _, element in ElementTree.iterparse(file):
            if element.tag.rpartition("}")[2] in tags:
                yield element
                element.clear()


def attribute(element: Any, name: str, default: str = "") -> str:
    """Give an element's attribute, in any namespace."""
    return next((value for key, value in element.items() if key.rpartition("}")[2] == name), default)


def sheet_member(archive: zipfile.ZipFile, sheet: str) -> str:
    """Name the member of an .xlsx file that holds a sheet."""
    ids = {entry.get("name"): attribute(entry, "id") for entry in closed_tags(archive, WORKBOOK, "sheet")}
    links = closed_tags(archive, "xl/_rels/workbook.xml.rels", "Relationship")
    targets = {link.get("Id"): link.get("Target") for link in links}
    return "xl/" + re.sub("^/?xl/", "", targets[ids[sheet]])


def padded_digits(number_format: str) -> int:
    r"""Count the digits that a format fills up with zeros, as for a postcode. Other formats give 0.

    >>> padded_digits("00000"), padded_digits(r"000\-00\-0000"), padded_digits("0.00")
    (5, 9, 0)
    """
    return number_format.count("0") if re.fullmatch(r"0[-0\\]*0", number_format) else 0


def padded_styles(archive: zipfile.ZipFile) -> dict[str, int]:
    """Give the `padded_digits` of each style that has any, by the style's number."""
    if (member := "xl/styles.xml") not in archive.namelist():
        return {}
    codes = {entry.get("numFmtId"): entry.get("formatCode", "") for entry in closed_tags(archive, member, "numFmt")}
    used = [style.get("numFmtId") for styles in closed_tags(archive, member, "cellXfs") for style in styles]
    return {str(number): digits for number, key in enumerate(used) if (digits := padded_digits(codes.get(key, "")))}


def column_number(reference: str) -> int:
    """Give the column of a cell's reference, counted from 1.

    >>> column_number("A7"), column_number("AB12"), column_number("")
    (1, 28, 0)
    """
    letters = reference.rstrip("0123456789").upper()
    return sum((ord(letter) - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))


def placed_cells(archive: zipfile.ZipFile, member: str) -> Iterator[tuple[CellPlace, Any]]:
    """Yield each cell of an .xlsx sheet, after its place."""
    row_number = 0
    for row in closed_tags(archive, member, "row"):
        row_number, column = int(row.get("r", row_number + 1)), 0
        for cell in row:
            column = column_number(cell.get("r", "")) or column + 1
            yield (row_number - 1, column - 1), cell


def corrected_cells(archive: zipfile.ZipFile, sheet: str) -> dict[CellPlace, str]:
    """Give the cells of an .xlsx sheet whose saved value misleads.

    A program that writes formulas saves no value with them, or a 0, and asks for them to be worked out on opening.
    """
    member, padded = sheet_member(archive, sheet), padded_styles(archive)
    if not padded and not re.search(rb"[<:]f[ >/]", archive.read(member)):
        return {}
    corrected, formulas = {}, {}
    for place, cell in placed_cells(archive, member):
        saved, kind = cell.findtext("{*}v") or "", cell.get("t", "n")
        if cell.find("{*}f") is not None:
            formulas[place] = saved
            if not saved and kind not in ("str", "inlineStr"):  # text may well be empty
                corrected[place] = UNSAVED
        if kind == "n" and saved.isdigit() and cell.get("s") in padded:
            corrected[place] = saved.zfill(padded[cell.get("s")])
    is_stale = any(entry.get("fullCalcOnLoad") in ("1", "true") for entry in closed_tags(archive, WORKBOOK, "calcPr"))
    if is_stale and set(formulas.values()) <= {"0", ""}:
        corrected |= dict.fromkeys(formulas, UNSAVED)
    return corrected


def ods_details(archive: zipfile.ZipFile, sheet: str) -> Details:
    """Give the `corrected_cells` of an .ods sheet, and its cells that span several rows.

    A spreadsheet saves what each cell shows, so a formula that shows nothing has never been worked out.
    """
    (corrected, merges), top = Details({}, []), 0
    for element in closed_tags(archive, "content.xml", "table-row", "table"):
        if element.tag.endswith("}table"):
            if attribute(element, "name") == sheet:
                break
            (corrected, merges), top = Details({}, []), 0
            continue
        left, height = 0, int(attribute(element, "number-rows-repeated", "1"))
        for cell in element:
            width, shown = int(attribute(cell, "number-columns-repeated", "1")), cell.findtext("{*}p")
            is_unsaved = attribute(cell, "formula") and shown is None and attribute(cell, "value", "0") == "0"
            if is_unsaved or (re.fullmatch(r"0\d+", shown or "") and shown.lstrip("0") == attribute(cell, "value")):
                places = product(range(top, top + height), range(left, left + width))
                corrected |= dict.fromkeys(places, shown or UNSAVED)
            if (spanned := int(attribute(cell, "number-rows-spanned", "1"))) > 1:
                merges.append(((top, left), (top + spanned - 1, left)))
            left += width
        top += height
    return Details(corrected, merges)


def zipped_details(path: str, sheet: str) -> Details:
    """Give the details of a sheet in an .xlsx or .ods file."""
    with zipfile.ZipFile(path) as archive:
        if WORKBOOK in archive.namelist():
            return Details(corrected_cells(archive, sheet), [])
        has_any = re.search(rb"number-rows-spanned|:formula=|>0\d+<", archive.read("content.xml"))
        return ods_details(archive, sheet) if has_any else Details({}, [])
