"""Finds the rows that divide a report into sections: headings, and the header of another table."""

from collections.abc import Iterator, Sequence
from itertools import chain, groupby, pairwise
from typing import Any, NamedTuple

from utils.errors import UserError
from utils.options import Reading, names_row, row_pattern
from utils.records import shown_row

from etl.cells import Cells, compact, name_key
from etl.shapes import cell_class, first_value
from etl.spool import Spool
from etl.survey import NULL_MARKERS
from etl.values import as_text

# How many of a source's first rows are looked at to tell whether it has sections.
SECTION_ROWS = 300


class ReportRow(NamedTuple):
    """A row, and what its look tells."""

    line: int
    values: Sequence[Any]
    classes: list[str]  # the `cell_class` of each value
    is_set_off: bool = False  # True if a blank line stands above it

    @property
    def lone_column(self) -> int | None:
        """The index of its only value, if it has just one."""
        filled = [index for index, kind in enumerate(self.classes) if kind]
        return filled[0] if len(filled) == 1 else None


def report_row(line: int, values: Sequence[Any]) -> ReportRow:
    """Sort a row's values."""
    return ReportRow(line, values, list(map(cell_class, values)))


def opening_rows(spool: Spool) -> list[ReportRow]:
    """Give a source's first rows. Call it before any is left out, since that would look like a blank line."""
    cells = spool.parts[0].cells()
    rows = list(map(report_row, cells.lines(), cells.lists()[:SECTION_ROWS]))
    set_off = {
        row.line
        for above, row in pairwise(rows)
        if row.line > above.line + 1 + "".join(map(as_text, above.values)).count("\n")
    }
    if cells.rejects or 2 * len(set_off) >= len(rows):  # then a gap between lines says nothing
        return rows
    return [row._replace(is_set_off=row.line in set_off) for row in rows]


def first_heading(rows: Sequence[ReportRow]) -> ReportRow | None:
    """Find the first of a table's headings, unless they may as well be rows of data that lack their other values."""
    lone, others = ([row for row in rows if (row.lone_column is None) is wanted] for wanted in (False, True))
    if not lone or not others or rows[-1] is lone[-1]:
        return None
    complete = [column for column in zip(*(row.classes for row in others), strict=True) if all(column)]
    longest_run = max(
        len(list(run)) for is_full, run in groupby(row.lone_column is None for row in rows) if not is_full
    )
    if len(complete) < 2 or longest_run > 2:
        return None
    first = next((row for row in lone if row is rows[0] or row.is_set_off), None)
    if first is None or (at := first.lone_column) is None:
        return None
    if not any(row.classes[at] == first.classes[at] for row in others):  # the column has no such values
        return first
    texts = [as_text(row.values[at]).casefold() for row in rows]
    is_unusual = first.is_set_off or (len(lone) > 1 and len(complete) > 2)
    return first if is_unusual and first.classes[at] == "words" and texts != sorted(texts) else None


def second_header(rows: Sequence[ReportRow]) -> ReportRow | None:
    """Find a row of words below a blank line, in a column where the rows above or below have digits."""
    for (above, row), below in zip(pairwise(rows), rows[2:], strict=False):
        kinds = enumerate(zip(row.classes, row.values, strict=True))
        words = [index for index, (kind, value) in kinds if kind == "words" and value not in NULL_MARKERS]
        is_header = len(words) > 1 and "digits" not in row.classes and (row.is_set_off or above.lone_column == 0)
        if is_header and any(below.classes[index] == "digits" for index in words):
            return row
    return None


def check_sections(spool: Spool, opening: Sequence[ReportRow]) -> None:
    """Refuse a source that has headings among its rows, or goes on with another table."""
    kept = set(spool.parts[0].cells().lines())
    rows = [row for row in opening if row.line in kept]
    if row := second_header(rows):
        remedy = (
            f"Load that one with `--header-line {row.line}`, or the first with --footer-lines."
            " If this row is data, give `--headings keep`."
        )
        raise UserError(
            f"{shown_row(row.values, spool.delimiter)} looks like the header of another table",
            remedy,
            spool.at(row.line),
        )
    if row := first_heading(rows):
        remedy = (
            "To give the rows their heading in a column, name one, as in `--headings section`."
            " Otherwise give `--headings drop`, or `--headings keep` if it is data."
        )
        if row is rows[0]:
            remedy += " If it is part of the header, give `--header-rows 2`."
        raise UserError(f"{shown_row(row.values, spool.delimiter)} looks like a heading", remedy, spool.at(row.line))


def with_column(cells: Cells, name: str, values: Sequence[str]) -> Cells:
    """Put values into a new column, or into the gaps of the column of that name."""
    names = list(map(name_key, cells.names))
    at = names.index(name_key(name)) if name_key(name) in names else len(names)
    rows = [
        [*row[:at], row[at] if at < len(row) and cell_class(row[at]) else value, *row[at + 1 :]]
        for row, value in zip(cells.lists(), values, strict=True)
    ]
    return Cells([*cells.names, name][: max(len(names), at + 1)], compact(rows), cells.lines(), cells.rejects)


def settle_headings(spool: Spool, headings: str | None, opening: Sequence[ReportRow], reading: Reading) -> None:
    """Refuse a source's headings, keep them as rows, drop them, or move them to the column that is named."""
    if headings == "keep" or len(spool.parts[0].forms) < 2:
        return
    if headings:
        has_sections = any(row.lone_column is not None for row in opening[:1]) or bool(first_heading(opening))
        move_headings(spool, headings, set(heading_lines(spool, has_sections, reading)))
    else:
        check_sections(spool, opening)


def heading_lines(spool: Spool, has_sections: bool, reading: Reading) -> Iterator[int]:
    """Yield the line of each row that has only one value, but ask about one that may be data with missing values."""
    cells = (part.cells() for part in spool.parts)
    rows = chain.from_iterable(map(report_row, some.lines(), some.lists()) for some in cells)
    kinds, items = set[str](), set[str]()  # the classes of the headings so far, and the data's first values
    for row, below in pairwise(chain(rows, [None])):
        assert row is not None
        at = row.lone_column
        if at is None or names_row(reading.get("is_data"), texts := [as_text(row.values[at]).strip()]):
            items.add(first_value(row.values))
            continue
        heads_nothing = below is None or (below.lone_column is not None and below.lone_column <= at)
        is_like_data = texts[0] in items or (bool(kinds) and row.classes[at] not in kinds)
        if (heads_nothing or is_like_data or not has_sections) and not names_row(reading.get("not_data"), texts):
            remedy = (
                f"If it is a heading, add `--not-data {row_pattern(texts)}`."
                f" If it is data, add `--is-data {row_pattern(texts)}`."
                " If this file has no headings, load it by itself, with `--headings keep`."
            )
            cause = f"{shown_row(row.values, spool.delimiter)} could be a heading, or a row with missing values"
            raise UserError(cause, remedy, spool.at(row.line))
        has_sections = True
        kinds.add(row.classes[at])
        yield row.line


def move_headings(spool: Spool, column: str, headings: set[int]) -> None:
    """Take out the headings on some lines, and put each in a column of the rows below, unless that is `drop`.

    Where that column has no headings, but a label on the first row of each group, the label is copied down.
    """
    current, label = dict[int, str](), ""  # the headings go by their column, since an inner one is indented
    for number, part in enumerate(spool.parts):
        cells, lines, values = part.cells(), set[int](), list[str]()
        named = [at for at, name in enumerate(cells.names) if name_key(name) == name_key(column)]
        for row in map(report_row, cells.lines(), cells.lists()):
            label = next((as_text(row.values[at]) for at in named if row.classes[at]), label)
            if row.line in headings and (at := row.lone_column) is not None:
                current = {outer: text for outer, text in current.items() if outer < at}
                current[at] = as_text(row.values[at]).strip()
                lines.add(row.line)
            values.append(" / ".join(current.values()) or label)
        spool.leave_out(number, lines, "a heading")
        if column != "drop":
            spool.rewrite(number, with_column(cells, column, values).without(lines))
