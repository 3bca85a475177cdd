"""Searches a report for totals, by their arithmetic and their shape.

Each layout has its own search, and `arithmetic_totals` tries them from the surest down. With `/` between rows:

- `closing_totals` finds `A,x,10 / A,y,3 / A,,13`: the rows with the last one's gap add up those above.
- `grand_total` finds `All,,13 / A,x,10 / A,y,3`: the first or last row adds up all the others.
- `carried_totals` finds `a,20 / ,20 / b,5 / ,25`: the last row adds up just the rows that lack its gap.
- `grouped_totals` finds `North,13 / Tea,10 / Jam,3`: the whole table falls into groups that add up.
- `total_among` finds `A,10 / World,13 / B,3`: a row anywhere adds up all the others.
"""

import math
import re
from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import lru_cache
from itertools import chain, takewhile
from typing import Any, NamedTuple

from etl.reports import PlacedRow, Report, RowPlace, placed_rows
from etl.shapes import (
    LABELLED,
    Shape,
    are_marked_apart,
    cell_class,
    first_value,
    has_label,
    have_labels,
    shape_of,
    starts_with_label,
    starts_with_summary,
    total_word,
)
from etl.sums import (
    ENOUGH_EVIDENCE,
    MAX_GROUP,
    MAX_LEVELS,
    NESTED_EVIDENCE,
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
    twin_evidence,
)
from etl.values import as_text

# How many of a source's last rows are looked at to tell what is usual.
SAMPLE_ROWS = 200
# How many columns of numbers are searched for sums.
SEARCHED_COLUMNS = 20
# How many of a source's last rows may give the shape of its totals.
CLOSING_ROWS = 10
# How many totals may stand within the rows that another adds up.
INNER_TOTALS = 50
# The least evidence with which one way to group a table competes with another that has enough.
GROUPS_EVIDENCE = 1
# Two ways to group a table are both likely, unless the evidence for one is greater by this.
RIVAL_MARGIN = 2


class Findings(NamedTuple):
    """The rows of a source that seem to be totals."""

    totals: Sequence[RowPlace] = ()
    is_sure: bool = True  # False if data may look like these totals
    are_unclear: bool = False  # True if other rows may be totals too, or in their place


def summing_rows(report: Report, shapes: set[Shape]) -> list[RowPlace]:
    """Find the rows of each of these shapes, if all of them add up the rows above, and one adds up several."""
    sums, found, proven = report.no_sums, {shape: list[RowPlace]() for shape in shapes}, set[Shape]()
    # A total's rows start at the top, after one of the last totals, or after the last one of some shape.
    recent, latest = deque[Sums](maxlen=INNER_TOTALS), dict[Shape, Sums]()
    for number, part in enumerate(report.spool.parts):
        rows, lines, done = (cells := part.cells()).lists(), cells.lines(), 0
        for index, shape in odd_rows(rows, report.usual, shapes):
            sums, done = sums.plus(rows[done:index]), index + 1
            starts = [report.no_sums, *recent, *latest.values()]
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
    """Yield the index and the shape of each row that has one of these shapes."""
    telling = {max(shape) for shape in shapes}  # a look at one column of each shape rules out most rows
    for index, row in enumerate(rows):
        is_odd = any(
            has_label(row) if column == LABELLED else cell_class(row[column]) != usual[column] for column in telling
        )
        if is_odd and (shape := shape_of(row, usual)) in shapes:
            yield index, shape


def sums_the_rest(report: Report, row: Sequence[Any]) -> bool:
    """Tell whether a row has the sum of all the others."""
    columns = list(report.no_sums.columns)
    if report.height > len(report.last):  # read a long table again only where the row outweighs the sample
        others = report.no_sums.plus([other for other in report.sample if other is not row]).columns
        columns = [at for at in columns if abs(column_sum([row[at]])) >= abs(others[at]) / 2 > 0]
    return report.sums_without(row, columns).are_in(row)


def closing_totals(report: Report) -> list[RowPlace]:
    """Find the totals and subtotals that are shaped like one of the source's last rows."""
    last = [(place, report.shape(row)) for place, row in report.last[1:][-CLOSING_ROWS:]]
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
    """Find each way in which a table consists of groups above or below their totals. Give those, and the evidence."""
    spool, (end, _) = report.spool, report.last[-1]
    part_rows = lru_cache(4)(lambda number: [placed for placed in placed_rows(spool, [number]) if placed[0] <= end])

    def in_order(step: int) -> Iterator[PlacedRow]:
        for number in range(len(spool.parts))[::step]:
            yield from part_rows(number)[::step]

    limits = list(report.number_limits().items())[:SEARCHED_COLUMNS]
    found = [dict(column_groupings(in_order, column, limit)) for column, limit in limits]
    weights = {places: [ways[places] for ways in found if places in ways] for places in chain.from_iterable(found)}
    # The columns that do not add up speak against it.
    return {places: sum(some) - 2 * math.log10(len(found) / len(some)) for places, some in weights.items()}


def column_groupings(
    in_order: Callable[[int], Iterator[PlacedRow]], column: int, limit: float
) -> Iterator[tuple[frozenset[RowPlace], float]]:
    """Yield the `groupings` of one column. `in_order(1)` gives the rows from the top down, and `in_order(-1)` up."""

    def values(step: int) -> Iterator[Any]:
        return (row[column] for _, row in in_order(step))

    def places_of(indexes: set[int], step: int) -> frozenset[RowPlace]:
        return frozenset(place for at, (place, _) in enumerate(in_order(step)) if at in indexes)

    for step in (1, -1):  # the direction in which each total follows its rows
        if starts_with_group(values(step), limit):
            levels = [group_heads(values(-step), depth) for depth in range(1, MAX_LEVELS + 1)]
            yield from ((places_of(set(heads), -step), weight) for heads, weight in levels if heads)
            is_even = any(weight >= ENOUGH_EVIDENCE for _, weight in levels)
            if not is_even and (nested := nested_totals(values(step))):
                yield places_of(set(nested), step), NESTED_EVIDENCE


def grouped_totals(report: Report) -> Findings:
    """Find the totals of a table that consists of groups. A label or a common mark may make up for small figures."""
    ways, is_labelled = groupings(report), starts_with_label(report.sample[-1])
    for places in ways:
        rows = ([row for place, row in report.last if (place in places) is wanted] for wanted in (True, False))
        ways[places] += ENOUGH_EVIDENCE * (is_labelled + are_marked_apart(*rows))
    # Several groups that make up the whole table are worth a question, however small their figures are.
    least = GROUPS_EVIDENCE if max(ways.values(), default=0) >= ENOUGH_EVIDENCE else 0
    found = [places for places in ways if ways[places] >= (least if len(places) > 1 else ENOUGH_EVIDENCE)]
    if not found:
        return Findings()
    best = max(found, key=ways.__getitem__)
    # A total of 0 is passed over in its own column, but another column may show it.
    figures = ((place, [row[at] for at in report.no_sums.columns]) for place, row in placed_rows(report.spool))
    with_zeros = {place for place, values in figures if not all(map(amount, map(as_text, values)))}
    totals = max((places for places in found if best <= places <= best | with_zeros), key=len)
    has_rival = any(
        ways[places] > ways[best] - RIVAL_MARGIN and not (places ^ totals) <= with_zeros for places in found
    )
    return Findings(sorted(totals), is_sure=ways[best] >= SURE_EVIDENCE, are_unclear=has_rival)


def carried_totals(report: Report) -> list[RowPlace]:
    """Find the rows in the last one's shape, such as sums carried to the next page, if it adds up just the others."""
    (end, total), alike, sums = report.last[-1], list[RowPlace](), report.no_sums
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
    others = report.sums_without(total, report.no_sums.columns)
    shares = ({at: whole / times for at, whole in others.columns.items()} for times in range(2, MAX_LEVELS + 1))
    may_be_average = others.rows <= MAX_LEVELS
    return not may_be_average and any(Sums(1, share).are_in(total) for share in shares)


def total_among(report: Report) -> list[RowPlace]:
    """Find a row anywhere in a table of one group that adds up all the others, as World does among the countries."""
    if not 3 < report.height <= MAX_GROUP:
        return []
    rows = list(placed_rows(report.spool))[: report.height]
    for at in list(report.number_limits())[: SEARCHED_COLUMNS if len(rows) <= SAMPLE_ROWS else 3]:
        values = [as_text(row[at]) for _, row in rows]
        largest = max(values, key=lambda value: abs(amount(value)))
        # Any row could be the one, so this takes long figures and more evidence than usual.
        is_telling = twin_evidence(largest) > SURE_EVIDENCE - 1 and is_sum(largest, column_sum(values) / 2, 0)
        if is_telling and evidence_of(values) > SURE_EVIDENCE + 1:
            return [rows[values.index(largest)][0]]
    return []


def is_summary(report: Report) -> bool:
    """Tell whether the last row is no data, whatever its sums: by its label, by its gaps, or as it is an average."""
    *others, row = report.sample
    label, shape, classes = first_value(row), report.shape(row), list(map(cell_class, row))
    if starts_with_label(row) or starts_with_summary(row) or (shape and total_word(label)):
        return True
    if len(others) < 2:
        return False
    has_own_gap = bool(shape) and not any(report.shape(other) & shape for other in others)
    if set(classes) == {"", "digits"}:
        return has_own_gap and len(shape) > 1 and 0 in shape
    return cell_class(label) == "words" and describes_rest(report, has_own_gap and classes.count("words") == 1)


def describes_rest(report: Report, stands_out: bool) -> bool:
    """Tell whether each figure of the last row is the mean of the others, and hardly by chance.

    If the row `stands_out`, less evidence is enough, and a figure may also be their count or median.
    """
    *others, row = report.sample
    figures = {at: as_text(value) for at, value in enumerate(row) if cell_class(value) == "digits"}
    if not figures or not (stands_out or 3 < report.height == len(report.last)):
        return False
    count, sums, evidence = report.height - 1, report.sums_without(row, figures).columns, 0.0
    for at, figure in figures.items():
        if stands_out and figure == str(count):
            evidence += 1
            continue
        values = sorted((amount(as_text(other[at])) for other in others), key=lambda value: (value.real, value.imag))
        median = (values[len(values) // 2] + values[(len(values) - 1) // 2]) / 2
        if not (is_rounded(figure, sums[at] / count) or (stands_out and is_rounded(figure, median))):
            return False
        spread = values[-1] - values[0]  # chance could have given any figure within it
        places = len(found[1]) if (found := re.search(r"[.,](\d\d?)$", figure)) else 0
        is_common = values.count(amount(figure)) > 1  # as the median of 40, 40 and 20 is
        evidence += 0 if is_common else math.log10(1 + abs(spread.real) * 10**places)
    return evidence >= (1 if stands_out else SURE_EVIDENCE)


def leave_no_doubt(report: Report, totals: Collection[RowPlace]) -> bool:
    """Tell whether rows that add up also have a label, a look of their own, or figures beyond chance."""
    placed = dict([report.first(), *report.last])
    found, data = ([row for place, row in placed.items() if (place in totals) is wanted] for wanted in (True, False))
    own, common = (set[int]().union(*map(report.shape, rows)) for rows in (found, data))
    if own and own <= common:  # rows of data have such gaps too
        return False
    if have_labels(found) or len(own - common) > 1 or are_marked_apart(found, data):
        return True
    summed = [at for at in report.number_limits() if any(cell_class(row[at]) == "digits" for row in found)]
    return min((evidence_of([row[at] for row in data]) for at in summed), default=0) > SURE_EVIDENCE


def arithmetic_totals(report: Report) -> Findings:
    """Find a table's totals by the surest search that finds any."""
    end, row = report.last[-1]
    summary = [end] if is_summary(report) else []
    if totals := closing_totals(report) or grand_total(report):
        return Findings(totals + summary, is_sure=leave_no_doubt(report, totals))
    if summary and (totals := carried_totals(report)):
        return Findings(totals + summary, is_sure=leave_no_doubt(report, [*totals, end]))
    if (found := grouped_totals(report)).totals:
        has_last_label = starts_with_label(row) or starts_with_summary(row)
        return found._replace(totals=[*found.totals, *summary], is_sure=found.is_sure or has_last_label)
    if summary:  # it does not add up, as when small figures are withheld
        is_sure = len(report.shape(row)) > 1 or (starts_with_summary(row) and describes_rest(report, stands_out=True))
        return Findings(summary, is_sure, are_unclear=is_multiple(report, row))
    return Findings(total_among(report), is_sure=False)
