"""Finds the rows of totals in a report, which would double every sum if they were loaded.

A total has another shape than the rows of data, such as a gap where they have an item, and one of its numbers is the
sum of the rows above it. A report that has subtotals ends in one, so only the shapes of its last rows are looked for.
Where totals have no shape of their own, or stand above their rows, all the table must fall into groups that add up.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from itertools import islice, product, takewhile
from typing import Any, Literal, NamedTuple

from utils.errors import UserError

from etl.shapes import (
    BALANCE_LABEL,
    Shape,
    cell_class,
    has_label,
    is_lone_text,
    is_summary,
    shape_of,
    starts_with_label,
    total_word,
    usual_classes,
)
from etl.spool import Spool, shown_row
from etl.sums import (
    ENOUGH_EVIDENCE,
    MAX_LEVELS,
    Sums,
    column_sum,
    group_evidence,
    group_heads,
    is_sum,
    nested_totals,
    starts_with_group,
)
from etl.values import as_text

# What to do with a row of totals.
TotalRow = Literal["refuse", "drop", "keep"]
# A row's part in the spool, and its line.
RowPlace = tuple[int, int]
# A row, after its place.
PlacedRow = tuple[RowPlace, Sequence[Any]]

# How many of a source's last rows are looked at to tell what is usual.
SAMPLE_ROWS = 200
# How many columns of numbers are searched for groups that add up.
SEARCHED_COLUMNS = 20


def placed_rows(spool: Spool, numbers: Sequence[int]) -> Iterator[PlacedRow]:
    """Yield the rows of some parts, each after its place."""
    for number in numbers:
        cells = spool.parts[number].cells()
        yield from (((number, line), row) for line, row in zip(cells.lines(), cells.lists(), strict=True))


def summing_rows(spool: Spool, usual: list[str], start: Sums, shapes: set[Shape]) -> list[RowPlace]:
    """Find the rows of each of these shapes, if all of them add up the rows above, and one adds up several."""
    sums, marks, found, proven = start, [start], {shape: list[RowPlace]() for shape in shapes}, set[Shape]()
    latest = dict[Shape, Sums]()  # an outer total's span may start very many subtotals back
    for number, part in enumerate(spool.parts):
        rows, lines, done = (cells := part.cells()).lists(), cells.lines(), 0
        for index, shape in odd_rows(rows, usual, shapes):
            sums, done = sums.plus(rows[done:index]), index + 1
            spans = [
                span for span in map(sums.since, [start, *latest.values(), *marks[-50:]]) if span.are_in(rows[index])
            ]
            if not spans:  # so rows of this shape are data
                return summing_rows(spool, usual, start, shapes - {shape}) if len(shapes) > 1 else []
            if starts_with_label(rows[index]) or any(is_convincing(span, shape, usual) for span in spans):
                proven.add(shape)
            found[shape].append((number, lines[index]))
            marks.append(sums)
            latest[shape] = sums
        sums = sums.plus(rows[done:])
    return sorted(place for shape in proven for place in found[shape])


def is_convincing(span: Sums, shape: Shape, usual: list[str]) -> bool:
    """Tell whether a row that adds up a span is more than chance. A small sum beside a missing number is not."""
    is_small = span.rows < 4 and all(abs(total.real) < 10 for total in span.columns.values())
    return span.rows > 1 and (not is_small or any(column <= 0 or usual[column] == "words" for column in shape))


def odd_rows(rows: Sequence[Sequence[Any]], usual: list[str], shapes: set[Shape]) -> Iterator[tuple[int, Shape]]:
    """Yield the index and the shape of each row that has one of these shapes. One column of each tells most apart."""
    telling = {max(shape) for shape in shapes}
    for index, row in enumerate(rows):
        is_odd = any(has_label(row) if column < 0 else cell_class(row[column]) != usual[column] for column in telling)
        if is_odd and (shape := shape_of(row, usual)) in shapes:
            yield index, shape


def sums_the_rest(spool: Spool, start: Sums, row: Sequence[Any], sample: Sequence[Sequence[Any]]) -> bool:
    """Tell whether a row has the sum of all the others. In a long source, it must first outweigh a sample of them."""
    if spool.rows > len(sample):
        some, own = start.plus([other for other in sample if other is not row]).columns, start.plus([row]).columns
        start = Sums(0, {index: 0j for index in some if abs(own[index]) >= abs(some[index]) / 2 > 0})
    return sum_of_all(spool, start).since(start.plus([row])).are_in(row)


def sum_of_all(spool: Spool, start: Sums) -> Sums:
    """Add all of a source's rows to some sums."""
    for part in spool.parts if start.columns else ():
        start = start.plus(part.cells().lists())
    return start


def no_sums(usual: list[str], sample: Sequence[Sequence[Any]]) -> Sums:
    """Start the sums of the columns that have numbers. One that counts 1, 2, 3 would add up by chance."""

    def is_counter(column: Sequence[Any]) -> bool:
        return list(map(as_text, column)) in (list(map(str, range(first, first + len(column)))) for first in (0, 1))

    columns = enumerate(zip(usual, zip(*sample, strict=True), strict=True))
    return Sums(0, {index: 0j for index, (kind, column) in columns if kind == "digits" and not is_counter(column)})


def closing_totals(spool: Spool, usual: list[str], start: Sums, last: list[PlacedRow]) -> list[RowPlace]:
    """Find the totals and subtotals that are shaped like one of the source's last rows."""
    closing = list(takewhile(lambda placed: shape_of(placed[1], usual), reversed(last)))
    labelled = [(place, row) for place, row in last if has_label(row)]
    if not (closing or labelled):
        return []
    totals = summing_rows(spool, usual, start, {shape_of(row, usual) for _, row in closing + labelled})
    shapes = {shape_of(row, usual) - {-1} for place, row in closing if place in totals} - {frozenset()}
    # A row in a total's shape just below it is an average or the like.
    return totals + [place for place, row in closing if shape_of(row, usual) - {-1} in shapes and place > min(totals)]


def grand_total(spool: Spool, usual: list[str], start: Sums, last: list[PlacedRow], count: int) -> list[RowPlace]:
    """Find a last or first row that adds up all the others, of which there are `count` with itself."""
    # With one column of names, a total has no shape of its own. A small sum of a few rows happens by chance.
    (place, row), sample = last[-1], [row for _, row in last]
    is_telling = count > 4 or (count > 2 and any(len(re.sub(r"\D", "", as_text(cell)).strip("0")) > 2 for cell in row))
    if is_telling and usual[0] == "words" and "words" not in usual[1:] and sums_the_rest(spool, start, row, sample):
        return [place]
    place, row = next(placed_rows(spool, range(len(spool.parts))))
    is_odd = (shape := shape_of(row, usual)) and (-1 in shape or count > 4)
    return [place] if is_odd and count > 2 and sums_the_rest(spool, start, row, sample) else []


def grouped_totals(spool: Spool, columns: Collection[int], end: RowPlace, evidence: int) -> list[RowPlace]:
    """Find the totals of a table, up to the row `end`, that consists of groups with their sums above or below them."""
    part_rows = lru_cache(4)(lambda number: [placed for placed in placed_rows(spool, [number]) if placed[0] <= end])

    def in_order(step: int) -> Iterator[PlacedRow]:
        for number in range(len(spool.parts))[::step]:
            yield from part_rows(number) if step > 0 else reversed(part_rows(number))

    def values(column: int, step: int) -> Iterator[Any]:
        return (row[column] for _, row in in_order(step))

    def totals_in(column: int) -> set[RowPlace]:
        for step in (1, -1):  # the direction in which each total follows its rows
            if not starts_with_group(values(column, step), limits[column]):
                continue
            pivots = (group_heads(values(column, -step), levels, evidence) for levels in range(MAX_LEVELS, 0, -1))
            heads = next(filter(None, pivots), [])
            if indexes := set(heads or nested_totals(values(column, step))):
                return {place for at, (place, _) in enumerate(in_order(-step if heads else step)) if at in indexes}
        return set()

    # Long numbers add up by chance least often. But a total of 0 shows only in another column.
    limits = number_limits(spool)
    searched = sorted(filter(limits.__getitem__, columns), key=limits.__getitem__, reverse=True)[:SEARCHED_COLUMNS]
    found = list(filter(None, map(totals_in, searched)))
    totals = max((places for places in found if places >= found[0]), key=len, default=set[RowPlace]())
    is_chance = len(totals) == len(found) == 1 and len(columns) > 3  # one value of very many adds up the rest
    return [] if is_chance else sorted(totals)


def number_limits(spool: Spool) -> list[int]:
    """Give for each column a power of ten above all its numbers, or 0 if it has none."""
    sizes = (
        [size for form in forms if form.family == "number" for size in form.sizes] for forms in spool.forms().values()
    )
    return [max((10**whole for _, whole, _ in column), default=0) for column in sizes]


def labelled_totals(spool: Spool, start: Sums, last: list[PlacedRow], known: Collection[RowPlace]) -> list[RowPlace]:
    """Find all rows with a total's label, if one of the last that is not `known` adds up the rows above or below it.

    The others need not add up, since a statistics office withholds some figures.
    """
    rows, labels = [row for _, row in last], set[tuple[int, str]]()
    marked = [-1, *(index for index, row in enumerate(rows) if any(map(total_word, row))), len(rows)]
    for before, index, after in zip(marked, marked[1:], marked[2:], strict=False):
        for group, column in product((rows[before + 1 : index], rows[index + 1 : after]), start.columns):
            values, row = [member[column] for member in group], rows[index]
            if last[index][0] not in known and group_evidence(values) and is_sum(row[column], column_sum(values), 2):
                labels |= {(at, word) for at, word in enumerate(map(total_word, row)) if word}
    everything = placed_rows(spool, range(len(spool.parts)) if labels else ())
    return [place for place, row in everything if any(total_word(row[at]) == label for at, label in labels)]


def carried_totals(spool: Spool, usual: list[str], start: Sums, total: PlacedRow) -> list[RowPlace]:
    """Find the rows in a total's shape, such as sums carried to the next page, if it adds up just the others."""
    shape, alike, sums = shape_of(total[1], usual) - {-1}, list[RowPlace](), start
    for place, row in placed_rows(spool, range(len(spool.parts)) if shape else ()):
        if shape_of(row, usual) >= shape:
            alike.append(place)
        else:
            sums = sums.plus([row])
    return [place for place in alike if place < total[0]] if sums.are_in(total[1]) else []


def is_multiple(spool: Spool, start: Sums, total: Sequence[Any]) -> bool:
    """Tell whether the other rows add up to several times a total, as they do with subtotals among them."""
    others = sum_of_all(spool, start).since(start.plus([total]))
    shares = ({at: whole / times for at, whole in others.columns.items()} for times in range(2, MAX_LEVELS + 1))
    is_average = others.rows <= MAX_LEVELS
    return not is_average and any(Sums(1, share).are_in(total) for share in shares)


def total_among(start: Sums, rows: list[PlacedRow]) -> list[RowPlace]:
    """Find a row anywhere that adds up all the others, as World does among countries in the order of their names."""
    for column, whole in start.plus([row for _, row in rows]).columns.items():
        values = [row[column] for _, row in rows]
        place, largest = max(rows, key=lambda placed: abs(column_sum([placed[1][column]])))
        if is_sum(largest[column], whole / 2, 1) and group_evidence(values) >= 2 * ENOUGH_EVIDENCE:
            return [place]
    return []


def balances(spool: Spool, start: Sums, last: list[PlacedRow]) -> list[RowPlace]:
    """Find a statement's opening and closing balance, if they stand in the column of its payments."""
    edges = [*islice(placed_rows(spool, range(len(spool.parts))), 1), *last[-3:]]
    labelled = [(place, row) for place, row in edges if any(BALANCE_LABEL.match(as_text(value)) for value in row)]
    amounts = [at for at, limit in enumerate(number_limits(spool) if labelled else ()) if limit and at in start.columns]
    return [place for place, row in labelled if amounts and all(cell_class(row[at]) for at in amounts)]


class Findings(NamedTuple):
    """The rows of a source that are no data."""

    totals: Sequence[RowPlace] = ()
    notes: Sequence[RowPlace] = ()  # from the bottom up
    is_sure: bool = True  # False if data may look like these totals
    are_partial: bool = False  # True if the other rows must have totals among them too


def stand_out(totals: Collection[RowPlace], last: list[PlacedRow], usual: list[str]) -> bool:
    """Tell whether supposed totals have a label, or a gap where no row of data has one."""
    own, others = set[int](), set[int]()
    for place, row in last:
        (own if place in totals else others).update(shape_of(row, usual))
    return not own or not own <= others


def ending_totals(spool: Spool, usual: list[str], start: Sums, last: list[PlacedRow], count: int) -> Findings:
    """Find the totals of a table that ends or starts with one, by the surest sign that they give."""
    (end, row), sample = last[-1], [values for _, values in last]
    totals = closing_totals(spool, usual, start, last[1:][-10:]) or grand_total(spool, usual, start, last, count)
    ends_in_summary = end not in totals and is_summary(sample, usual)
    if totals:
        return Findings([*totals, end] if ends_in_summary else totals, is_sure=stand_out(totals, last, usual))
    if ends_in_summary and (carried := carried_totals(spool, usual, start, last[-1])):
        return Findings([*carried, end])
    if totals := grouped_totals(spool, start.columns, end, ENOUGH_EVIDENCE * starts_with_label(row)):
        return Findings([*totals, end] if ends_in_summary else totals, is_sure=False)
    if ends_in_summary:  # it does not add up, as when small figures are withheld
        return Findings([end], is_sure=len(shape_of(row, usual)) > 1, are_partial=is_multiple(spool, start, row))
    return Findings()


def find_totals(spool: Spool) -> Findings:
    """Find a source's rows of totals, and the rows at its end that may be notes."""
    numbers = [number for number, part in enumerate(spool.parts) if part.rows]
    if len({tuple(spool.parts[number].forms) for number in numbers}) > 1:
        return Findings()  # records with keys of their own are no report
    ending = list(placed_rows(spool, numbers[-2:]))[-SAMPLE_ROWS:]
    notes = closing_notes(ending)
    if len(last := ending[: len(ending) - len(notes)]) < 2 or not last[0][1]:
        return Findings(notes=notes)
    usual = usual_classes(sample := [row for _, row in last])
    start, count = no_sums(usual, sample), spool.rows - len(notes)
    found = ending_totals(spool, usual, start, last, count)
    if labelled := labelled_totals(spool, start, last, found.totals):
        found = Findings([*found.totals, *labelled], is_sure=False)
    elif not found.totals and len(last) == count:
        found = Findings(total_among(start, last), is_sure=False)
    totals = sorted({*found.totals, *balances(spool, start, last)})
    below = [(place, row) for place, row in ending if totals and place > max(totals)]
    if below and not any(cell_class(value) == "digits" for _, row in below for value in row[1:]):
        notes = [place for place, _ in reversed(below)]
    return found._replace(totals=totals, notes=notes)


def closing_notes(last: list[PlacedRow]) -> list[RowPlace]:
    """Find, from the bottom up, the last rows that have only a first value, if one of them is a sentence."""
    lone = list(takewhile(lambda placed: not any(map(cell_class, placed[1][1:])), reversed(last)))
    table = last[: len(last) - len(lone)]
    is_unusual = table and all(any(map(cell_class, row[1:])) for _, row in table)
    is_text = any(is_lone_text(row) for _, row in lone) and all(cell_class(row[0]) != "digits" for _, row in lone)
    return [place for place, _ in lone] if is_unusual and is_text else []


def settle_totals(spool: Spool, total_row: TotalRow | None, has_footer: bool = False, recalled: bool = False) -> None:
    """Refuse a source that has rows of totals, or leave them out, with the notes below them.

    With no total above it, what looks like a note may be data. That is refused, unless its footer has been stated.
    A `total_row` that is only `recalled` from earlier files drops no row that may be data.
    """
    totals, notes, is_sure, are_partial = find_totals(spool)
    totals, notes = [] if total_row == "keep" else totals, [] if has_footer else notes
    if notes and not totals:
        if len(spool.parts[notes[0][0]].forms) < 3:
            return  # one missing value is nothing unusual
        remedy = f"If it is a note, give `--footer-lines {len(notes)}`. If it is data, give `--footer-lines 0`."
        raise UserError("this row has only some words in its first column", remedy, spool.at(notes[-1][1]))
    if totals and are_partial:
        cause = "the rows add up to a multiple of this total, so some of them are subtotals, and it is unclear which"
        remedy = "Ask for the file without subtotals. To load all its rows, give `--total-row keep`."
        raise UserError(cause, remedy, spool.at(totals[0][1]))
    if totals and (total_row != "drop" or (recalled and not is_sure)):
        row = next(row for place, row in placed_rows(spool, [totals[0][0]]) if place == totals[0])
        more = f", as do {len(totals) - 1:,} more rows" if len(totals) > 1 else ""
        remedy = "It would double every sum. Give `--total-row drop`, or `--total-row keep` if it is data."
        raise UserError(f"{shown_row(row)} looks like a total{more}", remedy, spool.at(totals[0][1]))
    for places, why in ((totals, "a total"), (notes, "below the table")):
        for number in sorted({number for number, _ in places}):
            spool.leave_out(number, {line for part, line in places if part == number}, why)
