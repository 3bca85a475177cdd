"""Converts a spool's rows as a plan says, and sets the bad ones aside."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple, TypeVar

from utils.batches import RowBatch
from utils.parallel import parallel_map
from utils.progress import progress

from etl.bulk_csv import CsvRows, CsvStyle
from etl.cells import Cells, Reject, compact
from etl.conversion import Conversion, Unclear, converted_text
from etl.inference import filled_forms, needs_no_conversion
from etl.planning import Column
from etl.spool import Part, Spool
from etl.survey import NULL_MARKERS
from etl.values import BadRow

# The form in which a part's converted rows are given.
Converted = TypeVar("Converted")


def column_is_ready(column: Column, part: Part) -> bool:
    """Tell whether a column of a part, if it is all text, can be loaded as it is."""
    conversion, forms = column.conversion, part.forms.get(column.source)
    if forms is None:
        return False
    if conversion.type.family in ("string", "other"):
        return not conversion.type.size and not any(conversion.nulls)
    return bool(forms) and needs_no_conversion(forms, conversion)


def is_all_ready(columns: Sequence[Column], part: Part) -> bool:
    """Tell whether a part has just these columns, and each needs no conversion."""
    has_these = list(part.forms) == [column.source for column in columns]
    return has_these and all(column_is_ready(column, part) for column in columns)


def lacks_only_nulls(column: Column, part: Part) -> bool:
    """Tell whether a column of a part, if it is all text, would be ready but for its blanks and markers such as NA."""
    forms, conversion = part.forms.get(column.source), column.conversion
    are_null = conversion.nulls >= {"", *NULL_MARKERS}
    return bool(forms and are_null and needs_no_conversion(filled_forms(forms), conversion))


def converted(conversion: Conversion, values: Sequence[Any]) -> list[Any]:
    """Convert a column's values, each distinct text once. A BadRow stands in for one that does not fit."""
    null = "" if "" in conversion.nulls else None  # as text, it keeps the rows quick to send

    def attempt(value: Any) -> Any:
        try:
            is_short_text = type(value) is str and len(value) < 40  # as later parts are likely to have too
            result = converted_text(conversion, value) if is_short_text else conversion(value)
            return null if result is None else result
        except BadRow as error:
            return error

    if set(map(type, values)) <= {str, int, type(None)}:
        return list(map({value: attempt(value) for value in set(values)}.__getitem__, values))
    return list(map(attempt, values))


def converted_columns(columns: Sequence[Column], part: Part, cells: Cells) -> tuple[list[Sequence[Any]], list[Reject]]:
    """Convert a part's cells column by column. A value that does not fit becomes None, and gives a Reject."""
    given, table, errors = cells.columns(), list[Sequence[Any]](), list[tuple[int, str, BadRow]]()
    for column in columns:
        values, is_text = given.get(column.source, [None] * part.rows), isinstance(cells.rows, str)
        if is_text and column_is_ready(column, part):
            results = values
        elif is_text and lacks_only_nulls(column, part):
            results = ["" if column.conversion.is_null(value) else value for value in values]
        else:
            results = converted(column.conversion, values)
            if not {BadRow, Unclear}.isdisjoint(map(type, results)):
                errors += ((at, column.source, error) for at, error in enumerate(results) if isinstance(error, BadRow))
                results = [None if isinstance(result, BadRow) else result for result in results]
        table.append(results)
    lines, rejects = cells.lines() if errors else [], []
    for at, name, error in errors:
        row = {other: values[at] for other, values in given.items()}
        rejects.append(Reject(lines[at], name, str(error), error.remedy, row, isinstance(error, Unclear)))
    return table, rejects


def convert_part(columns: Sequence[Column], with_lines: bool, part: Part) -> tuple[RowBatch, list[Reject]]:
    """Give a part's good rows, perhaps each with its line last, and its bad ones."""
    cells = part.cells()
    if isinstance(cells.rows, str) and is_all_ready(columns, part) and not with_lines:
        return cells.rows, list(cells.rejects)
    table, misfits = converted_columns(columns, part, cells)
    bad = dict[int, Reject]()
    for reject in sorted([*cells.rejects, *misfits], key=lambda reject: (reject.line, not reject.is_unclear)):
        bad.setdefault(reject.line, reject)  # a question comes before a misfit
    lines = cells.lines() if misfits or with_lines else []
    rows = list(zip(*table, *([list(map(str, lines))] if with_lines else []), strict=True))
    good = [row for line, row in zip(lines, rows, strict=True) if line not in bad] if misfits else rows
    return compact(good), list(bad.values())


def part_as_csv(
    columns: Sequence[Column], with_lines: bool, style: CsvStyle, part: Part
) -> tuple[CsvRows, list[Reject]]:
    """Give what `convert_part` does, as CSV. An unparsed part that needs no conversion is that already."""
    if part.unparsed and is_all_ready(columns, part):
        as_given = CsvRows(part.unparsed.text, part.rows)
        return as_given.numbered(part.unparsed.piece.block.line, style.delimiter) if with_lines else as_given, []
    rows, rejects = convert_part(columns, with_lines, part)
    return style.written(rows), rejects


class ConvertedRows(NamedTuple):
    """A spool's good rows, which are converted as they are read. Each bad one is then given to `on_reject`."""

    spool: Spool
    columns: Sequence[Column]
    on_reject: Callable[[Reject], object]
    with_lines: bool = False  # True if each row has its line last, in the column etl_line

    def empty_is_null(self) -> dict[str, bool]:
        """Name the rows' columns, each with whether empty text is NULL in it."""
        columns = {column.name: "" in column.conversion.nulls for column in self.columns}
        return columns | ({"etl_line": True} if self.with_lines else {})

    def batches(self) -> Generator[RowBatch, None, None]:
        """Yield the rows in batches."""
        return self.by_part(partial(convert_part, self.columns, self.with_lines))

    def as_csv(self, style: CsvStyle) -> Generator[CsvRows, None, None]:
        """Yield the rows as CSV, in a style that has the spool's `csv_delimiter`."""
        return self.by_part(partial(part_as_csv, self.columns, self.with_lines, style))

    def by_part(self, convert: Callable[[Part], tuple[Converted, list[Reject]]]) -> Generator[Converted, None, None]:
        """Convert each part in turn, in workers unless the rows need no change."""
        parts = self.spool.parts
        is_light = not self.with_lines and all(is_all_ready(self.columns, part) for part in parts)
        results = parallel_map(convert, parts, 1 if is_light else self.spool.workers)
        with closing(results), progress(f"converting {self.spool.place}", len(parts)) as show:
            for done, (rows, bad) in enumerate(results):
                show(done)
                for reject in bad:
                    self.on_reject(reject)
                yield rows
