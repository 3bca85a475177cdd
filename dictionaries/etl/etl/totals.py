"""Finds the rows of totals in a report, which would double every sum if they were loaded.

Each layout has its own search, and `ending_totals` tries them from the surest down:

    closing_totals    A,x,10 / A,y,3 / A,,13     the last row has a gap, and all rows with that gap add up those above
    grand_total       All,,13 / A,x,10 / A,y,3   the first or last row adds up all the others
    carried_totals    a,20 / ,20 / b,5 / ,25     the last row adds up just the rows that lack its gap
    grouped_totals    North,13 / Tea,10 / Jam,3  the whole table falls into groups that add up
    total_among       A,10 / World,13 / B,3      a row anywhere adds up all the others

Labels find what does not add up: see `is_summary`, `labelled_totals` and `balances`.
"""

import math
import re
from collections import deque
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from itertools import chain, product, takewhile
from typing import Any, Literal, NamedTuple

from utils.errors import UserError

from etl.reports import PlacedRow, Report, RowPlace, placed_rows
from etl.shapes import (
    BALANCE_LABEL,
    LABELLED,
    SUMMARY_LABEL,
    Shape,
    cell_class,
    first_value,
    has_label,
    look_apart,
    shape_of,
    starts_with_label,
    total_word,
)
from etl.spool import Spool, shown_row
from etl.sums import (
    ENOUGH_EVIDENCE,
    MAX_GROUP,
    MAX_LEVELS,
    SURE_EVIDENCE,
    Sums,
    amount,
    column_sum,
    evidence_of,
    group_heads,
    is_rounded,
    is_sum,
    nested_totals,
    starts_with_group,
)
from etl.values import as_text

# What to do with a row of totals.
TotalRow = Literal["refuse", "drop", "keep"]

# How many of a source's last rows are looked at to tell what is usual.
SAMPLE_ROWS = 200
# How many columns of numbers are searched for groups that add up.
SEARCHED_COLUMNS = 20


class Findings(NamedTuple):
    """The rows of a source that are no data."""

    totals: Sequence[RowPlace] = ()
    notes: Sequence[RowPlace] = ()  # from the bottom up
    is_sure: bool = True  # False if data may look like these totals
    are_unclear: bool = False  # True if other rows may be totals too, or in their place


def summing_rows(report: Report, shapes: set[Shape]) -> list[RowPlace]:
    """Find the rows of each of these shapes, if all of them add up the rows above, and one adds up several."""
    sums, found, proven = report.zero, {shape: list[RowPlace]() for shape in shapes}, set[Shape]()
    # A total's rows start at the top, after one of the last totals, or after the last one of some shape.
    recent, latest = deque[Sums](maxlen=50), dict[Shape, Sums]()
    for number, part in enumerate(report.spool.parts):
        rows, lines, done = (cells := part.cells()).lists(), cells.lines(), 0
        for index, shape in odd_rows(rows, report.usual, shapes):
            sums, done = sums.plus(rows[done:index]), index + 1
            starts = [report.zero, *recent, *latest.values()]
            if not (spans := [span for span in map(sums.since, starts) if span.are_in(rows[index])]):
                return summing_rows(report, shapes - {shape}) if len(shapes) > 1 else []  # this shape is data
            if starts_with_label(rows[index]) or any(is_convincing(span, shape, report.usual) for span in spans):
                proven.add(shape)
            found[shape].append((number, lines[index]))
            recent.append(sums)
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
        is_odd = any(
            has_label(row) if column == LABELLED else cell_class(row[column]) != usual[column] for column in telling
        )
        if is_odd and (shape := shape_of(row, usual)) in shapes:
            yield index, shape


def sums_the_rest(report: Report, row: Sequence[Any]) -> bool:
    """Tell whether a row has the sum of all the others. In a long source, it must first outweigh a sample of them."""
    columns = list(report.zero.columns)
    if report.height > len(report.last):
        others = report.zero.plus([other for other in report.sample if other is not row]).columns
        columns = [at for at in columns if abs(column_sum([row[at]])) >= abs(others[at]) / 2 > 0]
    return report.sums_without(row, columns).are_in(row)


def closing_totals(report: Report) -> list[RowPlace]:
    """Find the totals and subtotals that are shaped like one of the source's last rows."""
    last = [(place, report.shape(row)) for place, row in report.last[1:][-10:]]
    closing = list(takewhile(lambda placed: placed[1], reversed(last)))
    shapes = {shape for place, shape in last if LABELLED in shape or (place, shape) in closing}
    totals = summing_rows(report, shapes) if shapes else []
    gaps = {shape - {LABELLED} for place, shape in closing if place in totals} - {frozenset()}
    # A row in a total's shape just below it is an average or the like.
    return totals + [place for place, shape in closing if shape - {LABELLED} in gaps and place > min(totals)]


def grand_total(report: Report) -> list[RowPlace]:
    """Find a last or first row that adds up all the others, and has a shape of its own or is the last of a list."""
    if report.height < 3:
        return []
    # With one column of names, a total has no shape of its own. A small sum of a few rows happens by chance.
    place, row = report.last[-1]
    is_list = report.usual[0] == "words" and "words" not in report.usual[1:]
    if is_list and report.height > 4 and sums_the_rest(report, row):
        return [place]
    place, row = report.first()
    is_odd = (shape := report.shape(row)) and (LABELLED in shape or report.height > 4)
    return [place] if is_odd and sums_the_rest(report, row) else []


def groupings(report: Report) -> dict[frozenset[RowPlace], float]:
    """Find each way in which a table consists of groups above or below their sums. Give the sums, and the evidence."""
    spool, (end, _), limits = report.spool, report.last[-1], report.number_limits()
    part_rows = lru_cache(4)(lambda number: [placed for placed in placed_rows(spool, [number]) if placed[0] <= end])

    def in_order(step: int) -> Iterator[PlacedRow]:
        for number in range(len(spool.parts))[::step]:
            yield from part_rows(number) if step > 0 else reversed(part_rows(number))

    def values(column: int, step: int) -> Iterator[Any]:
        return (row[column] for _, row in in_order(step))

    def places_of(indexes: set[int], step: int) -> frozenset[RowPlace]:
        return frozenset(place for at, (place, _) in enumerate(in_order(step)) if at in indexes)

    def ways_in(column: int) -> Iterator[tuple[frozenset[RowPlace], float]]:
        for step in (1, -1):  # the direction in which each total follows its rows
            if starts_with_group(values(column, step), limits[column]):
                levels = [group_heads(values(column, -step), depth) for depth in range(1, MAX_LEVELS + 1)]
                yield from ((places_of(set(heads), -step), weight) for heads, weight in levels if heads)
                is_even = any(weight >= ENOUGH_EVIDENCE for _, weight in levels)
                if not is_even and (nested := nested_totals(values(column, step))):
                    yield places_of(set(nested), step), SURE_EVIDENCE + ENOUGH_EVIDENCE

    found = [dict(ways_in(column)) for column in list(limits)[:SEARCHED_COLUMNS]]
    weights = {places: [ways[places] for ways in found if places in ways] for places in chain.from_iterable(found)}
    # The columns that do not add up speak against it.
    return {places: sum(some) - 2 * math.log10(len(found) / len(some)) for places, some in weights.items()}


def grouped_totals(report: Report) -> Findings:
    """Find the totals of a table that consists of groups. Their look may make up for small figures."""
    ways, is_labelled = groupings(report), starts_with_label(report.sample[-1])
    for places in ways:
        rows = ([row for place, row in report.last if (place in places) is wanted] for wanted in (True, False))
        ways[places] += ENOUGH_EVIDENCE * (is_labelled + look_apart(*rows))
    if not (found := [places for places, weight in ways.items() if weight >= ENOUGH_EVIDENCE]):
        return Findings()
    best = max(found, key=ways.__getitem__)
    figures = ((place, [row[at] for at in report.zero.columns]) for place, row in placed_rows(report.spool))
    gaps = {place for place, values in figures if not all(map(amount, map(as_text, values)))}
    totals = max((places for places in found if best <= places <= best | gaps), key=len)  # another column shows a 0 sum
    has_rival = any(ways[places] > ways[best] - 1 and not (places ^ totals) <= gaps for places in found)
    return Findings(sorted(totals), is_sure=ways[best] >= SURE_EVIDENCE, are_unclear=has_rival)


def labelled_totals(report: Report, known: Collection[RowPlace]) -> list[RowPlace]:
    """Find all rows with a total's label, if one of the last that is not `known` adds up the rows above or below it.

    The others need not add up, since a statistics office withholds some figures.
    """

    def labels_of(row: Sequence[Any]) -> set[tuple[int, str, Shape | None]]:
        # A label that is only part of a name, as in Total Wine, counts only in rows of one shape.
        words = enumerate(map(total_word, row))
        return {(at, word, report.shape(row) if "*" in word else None) for at, word in words if word}

    rows, labels = report.sample, set[tuple[int, str, Shape | None]]()
    marked = [-1, *(index for index, row in enumerate(rows) if labels_of(row)), len(rows)]
    for before, index, after in zip(marked, marked[1:], marked[2:], strict=False):
        for group, at in product((rows[before + 1 : index], rows[index + 1 : after]), report.zero.columns):
            values, (place, row) = [member[at] for member in group], report.last[index]
            if place not in known and evidence_of(values) and is_sum(row[at], column_sum(values), 2):
                labels |= labels_of(row)
    return [place for place, row in placed_rows(report.spool) if labels & labels_of(row)] if labels else []


def carried_totals(report: Report) -> list[RowPlace]:
    """Find the rows in the last one's shape, such as sums carried to the next page, if it adds up just the others."""
    (end, total), alike, sums = report.last[-1], list[RowPlace](), report.zero
    if not (shape := report.shape(total) - {LABELLED}):
        return []
    for place, row in placed_rows(report.spool):
        if report.shape(row) >= shape:
            alike.append(place)
        else:
            sums = sums.plus([row])
    return [place for place in alike if place < end] if sums.are_in(total) else []


def is_multiple(report: Report, total: Sequence[Any]) -> bool:
    """Tell whether the other rows add up to several times a total, as they do with subtotals among them."""
    others = report.sums_without(total, report.zero.columns)
    shares = ({at: whole / times for at, whole in others.columns.items()} for times in range(2, MAX_LEVELS + 1))
    may_be_average = others.rows <= MAX_LEVELS
    return not may_be_average and any(Sums(1, share).are_in(total) for share in shares)


def total_among(report: Report) -> list[RowPlace]:
    """Find a row anywhere in a table of one group that adds up all the others, as World does among the countries."""
    rows = list(placed_rows(report.spool))[: report.height] if report.height <= MAX_GROUP else []
    for at in list(report.number_limits())[: SEARCHED_COLUMNS if len(rows) <= SAMPLE_ROWS else 3] if rows else ():
        values = [as_text(row[at]) for _, row in rows]
        largest = max(values, key=lambda value: abs(amount(value)))
        is_telling = evidence_of([largest, largest]) > SURE_EVIDENCE - 1 and len(rows) > 3
        if is_telling and is_sum(largest, column_sum(values) / 2, 0) and evidence_of(values) > SURE_EVIDENCE + 1:
            return [rows[values.index(largest)][0]]
    return []


def is_summary(report: Report) -> bool:
    """Tell whether the last row is no data: by its label, as it alone has only numbers, or as it describes the rest."""
    *others, row = report.sample
    label, shape = first_value(row), report.shape(row)
    if starts_with_label(row) or (shape and (total_word(label) or SUMMARY_LABEL.fullmatch(label))):
        return True
    is_alone = bool(shape) and not any(report.shape(other) & shape for other in others)
    if set(map(cell_class, row)) == {"", "digits"}:
        return is_alone and len(shape) > 1 and 0 in shape and len(others) > 1
    is_odd = is_alone and list(map(cell_class, row)).count("words") == 1  # with more than a label, it only has a gap
    return cell_class(label) == "words" and len(others) > 1 and describes_rest(report, is_odd)


def describes_rest(report: Report, is_odd: bool) -> bool:
    """Tell whether each figure of the last row is the count, mean or median of the others, and hardly by chance."""
    *others, row = report.sample
    figures = {at: as_text(value) for at, value in enumerate(row) if cell_class(value) == "digits"}
    if not figures or not (is_odd or report.height == len(report.last)):
        return False
    count, sums, evidence = report.height - 1, report.sums_without(row, figures).columns, 0.0
    for at, figure in figures.items():
        if is_odd and figure == str(count):
            evidence += 1
            continue
        values = sorted((amount(as_text(other[at])) for other in others), key=lambda value: (value.real, value.imag))
        median = (values[len(values) // 2] + values[(len(values) - 1) // 2]) / 2
        if not (is_rounded(figure, sums[at] / count) or (is_odd and is_rounded(figure, median))):
            return False
        spread = values[-1] - values[0]  # chance could have given any figure within it
        places = len(found[1]) if (found := re.search(r"[.,](\d\d?)$", figure)) else 0
        is_common = values.count(amount(figure)) > 1  # as the median of 40, 40 and 20 is
        evidence += 0 if is_common else math.log10(1 + abs(spread.real) * 10**places)
    return evidence >= (1 if is_odd else SURE_EVIDENCE) and (is_odd or count > 2)


def balances(report: Report) -> list[RowPlace]:
    """Find a statement's opening and closing balance, if they stand in the column of its payments."""
    edges = [report.first(), *report.last[-3:]]
    labelled = [(place, row) for place, row in edges if any(BALANCE_LABEL.match(as_text(value)) for value in row)]
    amounts = report.number_limits() if labelled else {}
    return [place for place, row in labelled if amounts and all(cell_class(row[at]) for at in amounts)]


def stand_out(report: Report, totals: Collection[RowPlace]) -> bool:
    """Tell whether supposed totals have a label, a gap where no row of data has one, or figures beyond chance."""
    own, others = set[int](), set[int]()
    for place, row in [report.first(), *report.last]:
        (own if place in totals else others).update(report.shape(row))
    if not own:
        return any(evidence_of([row[at] for row in report.sample]) > SURE_EVIDENCE for at in report.zero.columns)
    return not own <= others


def ending_totals(report: Report) -> Findings:
    """Find the totals of a table that ends or starts with one, by the surest sign that they give."""
    end, row = report.last[-1]
    summary = [end] if is_summary(report) else []
    if totals := closing_totals(report) or grand_total(report):
        return Findings(totals + summary, is_sure=stand_out(report, totals))
    if summary and (totals := carried_totals(report)):
        return Findings(totals + summary)
    if (found := grouped_totals(report)).totals:
        return found._replace(totals=[*found.totals, *summary], is_sure=found.is_sure or bool(summary))
    if summary:  # it does not add up, as when small figures are withheld
        return Findings(summary, is_sure=len(report.shape(row)) > 1, are_unclear=is_multiple(report, row))
    return Findings(total_among(report), is_sure=False)


def find_totals(spool: Spool) -> Findings:
    """Find a source's rows of totals, and the rows at its end that may be notes."""
    numbers = [number for number, part in enumerate(spool.parts) if part.rows]
    if len({tuple(spool.parts[number].forms) for number in numbers}) > 1:
        return Findings()  # records with keys of their own are no report
    ending = list(placed_rows(spool, numbers[-2:]))[-SAMPLE_ROWS:]
    notes = closing_notes(ending)
    if len(last := ending[: len(ending) - len(notes)]) < 2 or not last[0][1]:
        return Findings(notes=notes)
    found = ending_totals(report := Report.of(spool, spool.rows - len(notes), last))
    if labelled := labelled_totals(report, found.totals):
        found = Findings([*found.totals, *labelled], is_sure=False)
    totals = sorted({*found.totals, *balances(report)})
    below = [(place, row) for place, row in ending if totals and place > max(totals)]
    figures = [value for _, row in below for at, value in enumerate(row) if at or at in report.zero.columns]
    if below and "digits" not in map(cell_class, figures):
        notes = [place for place, _ in reversed(below)]
    return found._replace(totals=totals, notes=notes)


def closing_notes(last: list[PlacedRow]) -> list[RowPlace]:
    """Find, from the bottom up, the last rows that have only a first value, if one is a sentence or a mark like EOF."""
    lone = list(takewhile(lambda placed: not any(map(cell_class, placed[1][1:])), reversed(last)))
    table = last[: len(last) - len(lone)]
    is_unusual = table and all(any(map(cell_class, row[1:])) for _, row in table)
    texts = [as_text(row[0]).strip() for _, row in lone]
    has_capitals = any(as_text(row[0]).isupper() for _, row in table)
    is_note = any(" " in text or (text.isupper() and not has_capitals) for text in texts)
    return [place for place, _ in lone] if is_unusual and is_note and "digits" not in map(cell_class, texts) else []


def settle_totals(spool: Spool, total_row: TotalRow | None, has_footer: bool, is_shared: bool) -> None:
    """Refuse a source that has rows of totals, or leave them out, with the notes below them.

    With no total above it, what looks like a note may be data. That is refused, unless its footer has been stated.
    A `total_row` that `is_shared` with other files drops no row that may be data.
    """
    totals, notes, is_sure, are_unclear = find_totals(spool)
    if totals and total_row == "keep" and is_shared:
        spool.note(f"{spool.at(totals[0][1])}: loaded by `--total-row keep`, though it looks like a total")
    totals, notes = [] if total_row == "keep" else totals, [] if has_footer else notes
    if notes and not totals:
        row = dict(placed_rows(spool, [notes[0][0]]))[notes[0]]
        if len(row) < 3 and not SUMMARY_LABEL.fullmatch(first_value(row)):
            return  # one missing value is nothing unusual
        remedy = f"If it is a note, give `--footer-lines {len(notes)}`. If it is data, give `--footer-lines 0`."
        raise UserError("this row has only some words in its first column", remedy, spool.at(notes[-1][1]))
    if totals and are_unclear:
        cause = "this looks like a total, with subtotals among the other rows, and it is unclear which"
        remedy = "Ask for the file without subtotals. If all its rows are data, give `--total-row keep`."
        raise UserError(cause, remedy, spool.at(totals[0][1]))
    if totals and (total_row != "drop" or (is_shared and not is_sure)):
        row = dict(placed_rows(spool, [totals[0][0]]))[totals[0]]
        more = f", as do {len(totals) - 1:,} more rows" if len(totals) > 1 else ""
        remedy = "It would double every sum. Give `--total-row drop`, or `--total-row keep` if it is data."
        remedy += " Data can look like this, so give that with this file alone." * (is_shared and not is_sure)
        raise UserError(f"{shown_row(row)} looks like a total{more}", remedy, spool.at(totals[0][1]))
    for places, why in ((totals, "a total"), (notes, "below the table")):
        for number in sorted({number for number, _ in places}):
            spool.leave_out(number, {line for part, line in places if part == number}, why)
