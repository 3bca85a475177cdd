"""The arithmetic by which totals are known, done on texts whose decimal mark is not yet settled.

Data sometimes adds up by chance, so each sum is weighed by its *evidence*: 2 if chance would give it in one table of a
hundred, 3 in a thousand, and so on. The evidence of several sums adds up.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import lru_cache
from itertools import accumulate
from typing import Any, NamedTuple

from utils.numerals import number_readings

from etl.values import as_text

# A longer group must stay below twice its total. A shorter one need not, as its signs may be mixed.
LONG_GROUP = 200
# The most rows in a group, so that one large first number does not make a huge file be read again.
MAX_GROUP = 10_000
# The least evidence that is worth a question.
ENOUGH_EVIDENCE = 2
# The least evidence that leaves no doubt.
SURE_EVIDENCE = 4
# Two equal numbers in a row are a group and its total only with more evidence than this: from 101 on.
TWIN_EVIDENCE = 2.3
# The least evidence for groups of uneven depth, which can be cut in many ways.
NESTED_EVIDENCE = 6
# The share of a total by which its parts may miss it, since they are rounded.
ROUNDING = 0.001
# The most levels of totals in a pivot table, with its grand total.
MAX_LEVELS = 5


@lru_cache(1 << 16)
def amount(text: str) -> complex:
    """Read a number in both ways at once: with a decimal point as the real part, and a comma as the imaginary.

    One sum of such numbers then adds up both readings. If there is only one, it serves for both, as 0 would leave the
    number out of a sum.

    >>> amount("1.000"), amount("2,5"), amount("Tea")
    ((1+1000j), (2.5+2.5j), 0j)
    """
    if text.isascii() and text.isdigit():
        return float(text) * (1 + 1j)
    readings, _ = number_readings(text.strip())
    return complex(*(float(readings.get(mark) or next(iter(readings.values()), 0)) for mark in ".,"))


def column_sum(values: Sequence[Any]) -> complex:
    """Add up the `amount` of each value."""
    return sum(map(amount, values if set(map(type, values)) <= {str} else map(as_text, values)))


def paired_readings(value: Any, total: complex) -> Iterator[tuple[float, float, float]]:
    """Yield for each decimal mark a value's number, what its last digit is worth, and an `amount` read alike."""
    readings, _ = number_readings(as_text(value).strip())
    for mark, found in ((".", total.real), (",", total.imag)):
        if number := readings.get("") or readings.get(mark):
            yield float(number), 0.1 ** len(number.partition(".")[2]), found


def is_sum(value: Any, total: complex, rows: int) -> bool:
    """Tell whether a value is the sum of so many rows, but for the rounding of the numbers that were added.

    >>> is_sum("37", 37 + 37j, 3), is_sum("100.01", 100, 3), is_sum("38", 37 + 37j, 3), is_sum("0", 0, 3)
    (True, True, False, False)
    """
    for stated, last_digit, found in paired_readings(value, total):
        are_rounded = last_digit < 1 or rows > 3  # a few whole numbers are taken to be exact
        slack = min(rows**0.5 * last_digit, abs(stated) * ROUNDING) if are_rounded else 0
        if stated and abs(stated - found) <= slack + abs(stated) * 1e-12:
            return True
    return False


def is_rounded(text: str, number: complex) -> bool:
    """Tell whether a text is an `amount`, to its last digit.

    >>> is_rounded("3,33", 10j / 3), is_rounded("3.34", 10 / 3)
    (True, False)
    """
    return any(abs(stated - found) <= 0.51 * last_digit for stated, last_digit, found in paired_readings(text, number))


class Sums(NamedTuple):
    """The sum of each column that has numbers, over some rows."""

    rows: int
    columns: dict[int, complex]

    def plus(self, rows: Sequence[Sequence[Any]]) -> "Sums":
        added = {index: total + column_sum([row[index] for row in rows]) for index, total in self.columns.items()}
        return Sums(self.rows + len(rows), added)

    def since(self, earlier: "Sums") -> "Sums":
        columns = {index: total - earlier.columns[index] for index, total in self.columns.items()}
        return Sums(self.rows - earlier.rows, columns)

    def are_in(self, row: Sequence[Any]) -> bool:
        """Tell whether over a tenth of a row's figures are these sums. Fewer may agree by chance."""
        stated = {index: total for index, total in self.columns.items() if amount(as_text(row[index]))}
        return 10 * sum(is_sum(row[index], total, self.rows) for index, total in stated.items()) > len(stated)


def evidence_of(members: Sequence[Any]) -> float:
    """Weigh how unlikely it is that a number adds up these by chance.

    It grows with the digits of the largest, and with their count, since many numbers seldom stay below another.

    >>> [round(evidence_of(group), 1) for group in (["2", "5"], ["200", "500"], ["120.50", "57.25"], ["7", "0"])]
    [1.0, 1.0, 4.4, 0]
    """
    sizes = [abs(size.real) for size in map(amount, map(as_text, members)) if size]
    if len(sizes) < 2 or math.isinf(largest := max(sizes)):
        return 0
    unit = min(int(Decimal(repr(size)).normalize().as_tuple().exponent) for size in sizes)
    return math.log10(largest) - unit + math.lgamma(len(sizes) + 1) / math.log(10)


def twin_evidence(value: Any) -> float:
    """Weigh how unlikely it is that another number equals this one by chance."""
    return evidence_of([value, value])


def is_near(stated: complex, total: complex) -> bool:
    """Tell quickly whether an `amount` may be a sum, with either decimal mark."""
    gap = stated - total
    return abs(gap.real) < 2 * ROUNDING * abs(stated.real) or abs(gap.imag) < 2 * ROUNDING * abs(stated.imag)


def starts_with_group(values: Iterable[Any], limit: float) -> bool:
    """Tell whether a value may add up all those before it, or all but the first. Few columns have one.

    This is a quick test, which gives up once the sum is over the `limit` of the column's values.

    >>> starts_with_group(["5", "7", "12"], 100), starts_with_group(["5", "7", "13"], 100)
    (True, False)
    """
    first, rest = 0j, 0j
    for index, stated in enumerate(map(amount, map(as_text, values))):
        if is_near(stated, first + rest) or is_near(stated, rest):
            return True
        first, rest = (first, rest + stated) if index else (stated, rest)
        size = min(filter(None, (abs(rest.real), abs(rest.imag))), default=0)
        if size > limit or index > (MAX_GROUP if size else LONG_GROUP):
            break
    return False


@dataclass
class OpenGroup:
    """A supposed total, and the values that have come since."""

    head: str
    members: list[str] = field(default_factory=list)
    total: complex = 0j

    def is_closed_by(self, member: str) -> bool:
        """Add a value, and tell whether the values now add up to the head."""
        self.members.append(member)
        self.total += amount(member)
        return is_near(amount(self.head), self.total) and is_sum(self.head, self.total, len(self.members))

    def is_too_long(self) -> bool:
        """Tell whether there is no more hope that the values will add up to the head."""
        return len(self.members) > (MAX_GROUP if 0 < abs(self.total) < 2 * abs(amount(self.head)) else LONG_GROUP)


def group_heads(values: Iterable[Any], levels: int) -> tuple[list[int], float]:
    """Find the totals in a column that consists wholly of groups, so many levels deep, each below its sum.

    One more value at the end may add up the groups. Give the `evidence_of` all these sums too.

    >>> group_heads(["7", "2", "5", "15", "15", "22"], 1)[0], group_heads(["7", "2", "4"], 1)
    ([0, 3, 5], ([], 0))
    >>> group_heads(["1990", "1575", "1200", "375", "415", "415"], 2)[0]
    [0, 1, 4]
    """
    heads, outermost, unclosed = list[int](), list[str](), list[OpenGroup]()
    evidence = of_twins = 0.0  # from the groups of several rows, and from those of one
    for index, text in enumerate(map(as_text, values)):
        if len(unclosed) == levels:  # so this is a row of data, and may close its group and those around that
            while unclosed and unclosed[-1].is_closed_by(text):
                group = unclosed.pop()
                text, weight = group.head, evidence_of(group.members)
                evidence += weight
                of_twins += 0 if weight else twin_evidence(text) / 2  # data often has a value twice
            if not unclosed:
                outermost.append(text)
            elif unclosed[-1].is_too_long():
                return [], 0
        elif amount(text):
            heads.append(index)
            unclosed.append(OpenGroup(text))
            if len(heads) > LONG_GROUP and evidence < len(heads) // 10:
                return [], 0  # the column only repeats its values
        elif not heads or index > heads[-1] + MAX_GROUP:  # a zero may end a group, but cannot start one
            return [], 0
    if len(unclosed) == 1 and not unclosed[0].members and is_sum(unclosed[0].head, column_sum(outermost), len(heads)):
        unclosed, evidence = [], evidence + evidence_of(outermost)  # the last value is the grand total
    return (heads, evidence + of_twins) if evidence and not unclosed else ([], 0)


def summed_run(text: str, above: Sequence[str]) -> Sequence[str]:
    """Give the fewest of the last values above a text that add up to it, if any do.

    >>> summed_run("12", ["9", "5", "7"]), summed_run("7", ["5", "7"])
    (['5', '7'], [])
    """
    stated = amount(text)
    for count, total in enumerate(accumulate(map(amount, reversed(above))), 1):
        if is_near(stated, total) and is_sum(text, total, count) and (count > 1 or twin_evidence(text) > TWIN_EVIDENCE):
            return above[-count:]
    return []


def nested_totals(values: Iterable[Any]) -> list[int]:
    """Find the totals in a column whose groups, each above its sum, differ in depth, as a balance sheet's do.

    >>> nested_totals(["1201", "375", "1576", "415", "1991", "4408", "1203", "5611", "7602"])
    [2, 4, 7, 8]
    """
    totals, unsummed, is_leaf, evidence = list[int](), list[str](), list[bool](), 0.0
    for index, text in enumerate(map(as_text, values)):
        if amount(text):
            if members := summed_run(text, unsummed):
                totals.append(index)
                evidence += min(evidence_of(members), twin_evidence(text)) if len(members) > 1 else 0
                del unsummed[-len(members) :], is_leaf[-len(members) :]
            unsummed.append(text)
            is_leaf.append(not members)
        if len(unsummed) > LONG_GROUP // 2 or (index > 2 * LONG_GROUP and evidence < index // 100):
            return []  # most rows fall into no group, so the rest need not be read
    is_whole = len(totals) > 1 and sum(is_leaf) <= len(totals) // 2  # few rows of data stand outside all groups
    return totals if is_whole and evidence >= max(NESTED_EVIDENCE, ENOUGH_EVIDENCE * len(totals)) else []
