"""Finds the formulas in an .xlsx file that were saved without their values, as programs write them."""

import re
import zipfile
from typing import Any

from utils.packages import needs_package

# The member that lists a workbook's sheets, and the one that says where each is.
WORKBOOK, RELATIONS = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"


def parsed(archive: zipfile.ZipFile, member: str) -> Any:
    """Parse a small member of a workbook."""
    from defusedxml import ElementTree

    return ElementTree.fromstring(archive.read(member))


def sheet_member(archive: zipfile.ZipFile, sheet: str) -> str:
    """Name the member that holds a sheet."""
    entry = next(entry for entry in parsed(archive, WORKBOOK).iterfind(".//{*}sheet") if entry.get("name") == sheet)
    wanted = next(value for key, value in entry.items() if key.endswith("}id"))
    target = next(link.get("Target") for link in parsed(archive, RELATIONS) if link.get("Id") == wanted)
    return "xl/" + re.sub("^/?xl/", "", target)


def saved_formulas(archive: zipfile.ZipFile, member: str) -> dict[tuple[int, int], str | None]:
    """Give the value that is saved with each formula of a sheet, by its row and column, counted from 0."""
    from defusedxml import ElementTree

    saved, row_number = {}, 0
    with archive.open(member) as file:
        for _, row in ElementTree.iterparse(file):
            if row.tag.rpartition("}")[2] != "row":
                continue
            row_number, column = int(row.get("r", row_number + 1)), 0
            for cell in row:
                column = column_number(cell.get("r", "")) or column + 1
                if cell.find("{*}f") is not None:
                    empty = "" if cell.get("t") in ("str", "inlineStr") else None  # text may well be empty
                    saved[row_number - 1, column - 1] = cell.findtext("{*}v") or empty
            row.clear()
    return saved


def column_number(reference: str) -> int:
    """Give the column of a cell's reference, counted from 1.

    >>> column_number("A7"), column_number("AB12"), column_number("")
    (1, 28, 0)
    """
    letters = reference.rstrip("0123456789").upper()
    return sum((ord(letter) - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))


def unsaved_formulas(path: str, sheet: str) -> list[tuple[int, int]]:
    """List the row and column of each formula that has no value, or only the 0 that stands in for one."""
    if not zipfile.is_zipfile(path):
        return []
    with zipfile.ZipFile(path) as archive, needs_package("defusedxml"):
        if WORKBOOK not in archive.namelist():
            return []
        if not re.search(rb"[<:]f[ >/]", archive.read(member := sheet_member(archive, sheet))):
            return []
        saved, settings = saved_formulas(archive, member), parsed(archive, WORKBOOK).find("{*}calcPr")
    is_stale = settings is not None and settings.get("fullCalcOnLoad") in ("1", "true")
    if is_stale and set(saved.values()) <= {"0", None}:
        return list(saved)
    return [place for place, value in saved.items() if value is None]
