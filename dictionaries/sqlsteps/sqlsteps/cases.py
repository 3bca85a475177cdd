"""Reads and writes a job's test cases, as workbooks and as JSON."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import ZipFile

from etl.engines.base import TableColumn
from etl.engines.type_names import item_type
from utils.errors import UserError, file_errors
from utils.files import read_text
from utils.packages import needs_package

from sqlsteps.context import value_text
from sqlsteps.limits import MOST_CASE_BYTES, MOST_CASE_CELLS, Budget


class CaseTable(NamedTuple):
    """The rows that a case puts into a table, or expects in it. A name without a dot is a temp view's."""

    name: str
    columns: list[TableColumn]
    values: list[list[Any]]
    remarks: list[str]


@dataclass
class JobCase:
    """One test of a job."""

    name: str
    sql_file_path: str | None = None
    sql_file_content: str | None = None
    vars: dict[str, Any] = field(default_factory=dict)
    includes: dict[str, str] = field(default_factory=dict)
    func_file_paths: list[str] = field(default_factory=list)
    udf_file_paths: list[str] = field(default_factory=list)
    inputs: list[CaseTable] = field(default_factory=list)
    outputs: list[CaseTable] = field(default_factory=list)


class SheetRow(NamedTuple):
    """A row of a sheet, with its text trimmed and None for what is blank."""

    place: str
    cells: list[Any]

    def cell(self, index: int) -> Any:
        return self.cells[index] if index < len(self.cells) else None


def read_cases(path: Path | str) -> list[JobCase]:
    """Read the cases of an .xlsx or a .json file."""
    path = Path(path)
    if path.suffix.lower() not in (".xlsx", ".json"):
        raise UserError("a file of cases is .xlsx or .json", place=str(path))
    cases = list(json_cases(path) if path.suffix.lower() == ".json" else workbook_cases(path))
    if not cases:
        raise UserError("there is no case here", "A workbook's cases are on sheets named `Suit...`.", str(path))
    for case in cases:
        if not case.inputs or not case.outputs:
            raise UserError(f"case {case.name} needs at least one INPUT and one OUTPUT", place=str(path))
    return cases


def cell_text(value: object) -> str:
    """Write a cell as the text that it shows.

    >>> cell_text(7.0), cell_text(datetime(2024, 1, 2))
    ('7', '2024-01-02')
    """
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return str(int(value)) if isinstance(value, float) and value.is_integer() else value_text(value)


def typed_cell(value: Any, type_name: str) -> Any:
    """Give a cell's value as its column's type, or raise ValueError or ArithmeticError.

    >>> typed_cell("1 | 2", "array<int>"), typed_cell(45292, "date")
    ([1, 2], datetime.date(2024, 1, 1))
    """
    if value is None:
        return None
    if item := item_type(type_name):
        items = value if isinstance(value, list) else filter(None, map(str.strip, cell_text(value).split("|")))
        return [typed_cell(cell, item) for cell in items]
    kind = re.sub(r"^(nullable\(|lowcardinality\()+|[\d() ,]*$", "", type_name.lower())
    if re.fullmatch(r"(u|big|small|tiny|huge)?int(eger)?|long", kind):
        if (number := Decimal(cell_text(value))).adjusted() > 80 or number != int(number):
            raise ValueError(value)
        return int(number)
    if kind in ("decimal", "numeric", "double", "double precision", "float", "real"):
        return Decimal(cell_text(value))
    if kind in ("bool", "boolean"):
        return bool(["false", "true", "0", "1"].index(cell_text(value).lower()) % 2)
    if kind in ("date", "datetime", "timestamp"):
        days = isinstance(value, int | float)
        moment = datetime(1899, 12, 30) + timedelta(value) if days else datetime.fromisoformat(str(value))
        return moment.date() if kind == "date" else moment
    return cell_text(value)


def typed_row(values: Sequence[Any], columns: list[TableColumn], place: str) -> list[Any]:
    """Convert a row's cells, naming any that does not fit."""
    typed = []
    for value, column in zip(values, columns, strict=True):
        try:
            typed.append(typed_cell(value, column.type))
        except (ValueError, ArithmeticError):
            raise UserError(f"`{value}` does not fit {column.name}:{column.type}", place=place) from None
    return typed


def workbook_cases(path: Path) -> Iterator[JobCase]:
    """Read the cases on the sheets whose names start with `suit`."""
    for sheet in suit_sheets(path):
        blocks: list[list[SheetRow]] = []
        for row in sheet:
            if str(row.cell(0)).upper() == "CASE" or (blocks and row.cell(0) is not None):
                blocks.append([row])
            elif blocks:
                blocks[-1].append(row)
        yield from sheet_cases(blocks, str(path.with_suffix(".sql")))


def suit_sheets(path: Path) -> list[list[SheetRow]]:
    """Read the rows of each sheet whose name starts with `suit`."""
    with needs_package("openpyxl"):
        from openpyxl import load_workbook
    cells = Budget(MOST_CASE_CELLS, "cells in the sheets of cases, counting the blank ones before the last")

    def sheet_rows(sheet: Any) -> Iterator[SheetRow]:
        sheet.reset_dimensions()  # or one stray cell would make every row as wide as its own
        for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
            cells.spend(len(values) or 1, str(path))
            trimmed = [(value.strip() or None) if isinstance(value, str) else value for value in values]
            yield SheetRow(f"{path}, sheet {sheet.title}, row {number}", trimmed)

    with file_errors(path), path.open("rb") as file:
        try:
            unpacked = sum(member.file_size for member in ZipFile(file).infolist())
            Budget(MOST_CASE_BYTES, "bytes in the unpacked workbook").spend(unpacked, str(path))
            sheets = load_workbook(file, read_only=True, data_only=True).worksheets
            return [list(sheet_rows(sheet)) for sheet in sheets if sheet.title.strip().lower().startswith("suit")]
        except UserError:
            raise
        except Exception as error:
            raise UserError(f"this is not a workbook: {error}", place=str(path)) from None


def sheet_cases(blocks: list[list[SheetRow]], job: str) -> list[JobCase]:
    """Make cases of blocks of rows, each with a label in its first cell."""
    cases: list[JobCase] = []
    for head, *below in blocks:
        match label := str(head.cell(0)).upper():
            case "CASE":
                if head.cell(1) is None:
                    raise UserError("the case has no name in column B", place=head.place)
                cases.append(JobCase(cell_text(head.cell(1)), job))
            case "VARS":
                if not below:
                    raise UserError("VARS needs its values in the row below", place=head.place)
                pairs = ((name, below[0].cell(index)) for index, name in enumerate(head.cells) if index and name)
                cases[-1].vars |= {str(name): cell_text(v) if isinstance(v, date) else v for name, v in pairs}
            case "INCLUDES":
                for row in (listed for listed in (head, *below) if listed.cell(1)):
                    if row.cell(2) is None:
                        raise UserError("this include has no text in column C", place=row.place)
                    cases[-1].includes[str(row.cell(1))] = str(row.cell(2))
            case "FUNCS" | "UDFS":
                paths = cases[-1].func_file_paths if label == "FUNCS" else cases[-1].udf_file_paths
                paths += map(str, filter(None, head.cells[1:]))
            case "INPUT" | "OUTPUT":
                tables = cases[-1].inputs if label == "INPUT" else cases[-1].outputs
                tables.append(sheet_table(head, below, needs_remarks=label == "INPUT"))
            case _:
                remedy = "Column A holds CASE, VARS, INPUT, OUTPUT, INCLUDES, FUNCS or UDFS."
                raise UserError(f"unknown label {head.cell(0)}", remedy, head.place)
    return cases


def sheet_table(head: SheetRow, below: list[SheetRow], needs_remarks: bool) -> CaseTable:
    """Read an INPUT or an OUTPUT block."""
    titles = [str(title).partition(":") for title in takewhile(lambda cell: cell is not None, head.cells[2:])]
    if head.cell(1) is None or not any(colon for _, colon, _ in titles):
        remedy = "Put the table's name in column B, and `column:type` from C onwards."
        raise UserError("the table has no name, or no column with a type", remedy, head.place)
    columns = [TableColumn(name.strip(), type_name.strip() or "string") for name, _, type_name in titles]
    table = CaseTable(str(head.cell(1)), columns, [], [])
    for row in below:
        cells = [row.cell(index) for index in range(2, len(columns) + 2)]
        if row.cell(1) is None and all(cell is None for cell in cells):
            continue
        if row.cell(1) is None and needs_remarks:
            raise UserError("this row of input has no remark in column B", place=row.place)
        table.values.append(typed_row([None if cell == "null" else cell for cell in cells], columns, row.place))
        table.remarks.append("" if row.cell(1) is None else cell_text(row.cell(1)))
    return table


def json_cases(path: Path) -> list[JobCase]:
    """Read a JSON list of cases."""
    try:
        return [json_case(found, path) for found in json.loads(read_text(path, MOST_CASE_BYTES))]
    except KeyError as error:
        raise UserError(f"a case or one of its tables lacks {error}", place=str(path)) from None
    except (ValueError, TypeError, AttributeError, RecursionError, OverflowError) as error:
        raise UserError(f"this is not a JSON list of cases: {error}", place=str(path)) from None


def require_texts(values: Sequence[object]) -> None:
    """Raise TypeError unless each of some names, paths or pieces of SQL is text."""
    for value in values:
        if not isinstance(value, str):
            raise TypeError(f"{value!r} stands where text should")


def json_case(found: dict[str, Any], path: Path) -> JobCase:
    """Read one case of a JSON file. With no job named, it is the .sql file of the same name."""
    case = JobCase(found["name"], found.get("sql_file_path") or str(path.with_suffix(".sql")))
    case.sql_file_content = found.get("sql_file_content")
    case.vars, case.includes = dict(found.get("vars") or {}), dict(found.get("includes") or {})
    case.func_file_paths, case.udf_file_paths = found.get("func_file_paths") or [], found.get("udf_file_paths") or []
    paths = [case.sql_file_path, *case.func_file_paths, *case.udf_file_paths]
    require_texts([*paths, case.sql_file_content or "", *case.includes.values()])
    for key, tables in (("inputs", case.inputs), ("outputs", case.outputs)):
        tables += (json_table(table, f"{path}, case {case.name}") for table in found[key])
    return case


def json_table(found: dict[str, Any], place: str) -> CaseTable:
    """Read a table whose lists are JSON inside strings."""

    def inner(value: Any) -> Any:
        return json.loads(value, parse_float=Decimal, object_hook=mongo_value) if isinstance(value, str) else value

    columns = [TableColumn(*pair) for pair in zip(inner(found["columns"]), inner(found["column_types"]), strict=True)]
    require_texts([found["name"], *(part for column in columns for part in column)])
    values, place = list(map(inner, found["values"])), f"{place}, table {found['name']}"
    if any(len(row) != len(columns) for row in values):
        raise UserError(f"a row does not have {len(columns)} values", place=place)
    typed = [typed_row(row, columns, place) for row in values]
    return CaseTable(found["name"], columns, typed, found.get("value_descriptions") or [])


def mongo_value(found: dict[str, Any]) -> Any:
    """Read MongoDB's JSON for a date.

    >>> mongo_value({"$date": 86400000}) == mongo_value({"$date": "1970-01-02T00:00:00Z"})
    True
    """
    if "$date" not in found:
        return int(found["$numberLong"]) if "$numberLong" in found else found
    if isinstance(found["$date"], str):
        moment = datetime.fromisoformat(found["$date"])
        return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    return datetime(1970, 1, 1) + timedelta(milliseconds=int(found["$date"]))


def json_value(value: object) -> object:
    """Write a date or a decimal for JSON, as text if its usual form would lose something."""
    if isinstance(value, Decimal) and Decimal(str(float(value))) == value:
        return float(value)
    if isinstance(value, date):
        moment = datetime.fromisoformat(str(value))
        if not moment.tzinfo and not moment.microsecond % 1000:
            return {"$date": (moment - datetime(1970, 1, 1)) // timedelta(milliseconds=1)}
    return value_text(value)


def cases_json(cases: Sequence[JobCase]) -> str:
    """Write cases in the JSON layout."""

    def table(case_table: CaseTable) -> dict[str, object]:
        return {
            "name": case_table.name,
            "columns": json.dumps([column.name for column in case_table.columns], ensure_ascii=False),
            "column_types": json.dumps([column.type for column in case_table.columns]),
            "value_descriptions": case_table.remarks,
            "values": [json.dumps(row, default=json_value, ensure_ascii=False) for row in case_table.values],
        }

    found = [
        vars(case) | {"inputs": [*map(table, case.inputs)], "outputs": [*map(table, case.outputs)]} for case in cases
    ]
    return json.dumps(found, indent=2, ensure_ascii=False, default=value_text) + "\n"
