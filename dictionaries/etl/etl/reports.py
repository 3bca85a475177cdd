"""A source's rows as the search for totals sees them: what is usual in them, and what they add up to."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Self

from etl.shapes import Shape, shape_of, starts_with_label, usual_classes
from etl.spool import Spool
from etl.sums import Sums
from etl.values import as_text

# A row's part in the spool, and its line.
RowPlace = tuple[int, int]
# A row, after its place.
PlacedRow = tuple[RowPlace, Sequence[Any]]


def placed_rows(spool: Spool, numbers: Iterable[int] | None = None) -> Iterator[PlacedRow]:
    """Yield the rows of some parts, or of all, each after its place."""
    for number in range(len(spool.parts)) if numbers is None else numbers:
        cells = spool.parts[number].cells()
        yield from (((number, line), row) for line, row in zip(cells.lines(), cells.lists(), strict=True))


def is_counter(values: Sequence[Any]) -> bool:
    """Tell whether a column counts its rows, and so would add up by chance.

    >>> is_counter([1, 2, 3]), is_counter([1, 2, 4])
    (True, False)
    """
    return list(map(as_text, values)) in (list(map(str, range(first, first + len(values)))) for first in (0, 1))


class Report(NamedTuple):
    """A source's table, without the notes below it."""

    spool: Spool
    height: int  # how many rows it has
    last: list[PlacedRow]  # a sample from its end, which is all of a short one
    usual: list[str]  # the `cell_class` of each column
    no_sums: Sums  # of no rows yet, in the columns that have digits

    @classmethod
    def of(cls, spool: Spool, height: int, last: list[PlacedRow]) -> Self:
        """Find what is usual in a table, given its height and its last rows."""
        usual = usual_classes(rows := [row for _, row in last])
        columns = enumerate(zip(usual, zip(*rows, strict=True), strict=True))
        has_total = starts_with_label(rows[-1])  # then 1, 2 and 3 are no count
        sums = {at: 0j for at, (kind, values) in columns if kind == "digits" and (has_total or not is_counter(values))}
        return cls(spool, height, last, usual, Sums(0, sums))

    @property
    def sample(self) -> list[Sequence[Any]]:
        """The last rows, without their places."""
        return [row for _, row in self.last]

    def shape(self, row: Sequence[Any]) -> Shape:
        """Find the columns in which a row is unlike the usual one."""
        return shape_of(row, self.usual)

    def first(self) -> PlacedRow:
        """Give the table's first row."""
        return next(placed_rows(self.spool))

    def sums_without(self, row: Sequence[Any], columns: Iterable[int]) -> Sums:
        """Add up some columns of all the rows but one."""
        sums = zero = Sums(0, dict.fromkeys(columns, 0j))
        if zero.columns:
            for part in self.spool.parts:
                sums = sums.plus(part.cells().lists())
        return sums.since(zero.plus([row]))

    def number_limits(self) -> dict[int, int]:
        """Give each column of numbers a power of ten above them all. The longest come first, as they tell most."""
        limits, columns = dict[int, int](), list(self.spool.forms().values())
        for at in self.no_sums.columns:
            if digits := [size.whole for form in columns[at] if form.family == "number" for size in form.sizes]:
                limits[at] = 10 ** max(digits)
        return dict(sorted(limits.items(), key=lambda limit: -limit[1]))
