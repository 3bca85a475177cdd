"""The arithmetic by which totals are known, done on texts whose decimal mark is not yet settled."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import lru_cache
from itertools import accumulate
from typing import Any, NamedTuple

from utils.numerals import number_readings

from etl.values import as_text

# How many rows a group may have before it must be smaller than its total, as it need not be if signs are mixed.
LONG_GROUP = 200
# The most rows in a group, so that one large first number does not make a huge file be read again.
MAX_GROUP = 10_000
# The least `evidence_of` a total that is worth a question: chance gives it in one table of a hundred.
ENOUGH_EVIDENCE = 2
# The least that leaves no doubt.
SURE_EVIDENCE = 4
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


def is_sum(value: Any, total: complex, rows: int) -> bool:
    """Tell whether a value is a column's sum, but for the rounding of the numbers that were added.

    >>> is_sum("37", 37 + 37j, 3), is_sum("100.01", 100, 3), is_sum("38", 37 + 37j, 3), is_sum("0", 0, 3)
    (True, True, False, False)
    """
    for mark, found in zip(".,", (total.real, total.imag), strict=True):
        readings, _ = number_readings(as_text(value).strip())
        if stated := float(number := readings.get("") or readings.get(mark) or "0"):
            places = len(number.partition(".")[2])
            slack = min(rows**0.5 * 10.0**-places, abs(stated) / 1000) if places or rows > 3 else 0
            if abs(stated - found) <= slack + abs(stated) * 1e-12:
                return True
    return False


def is_rounded(text: str, number: complex) -> bool:
    """Tell whether a text is an `amount`, to its last digit.

    >>> is_rounded("3,33", 10j / 3), is_rounded("3.34", 10 / 3)
    (True, False)
    """
    readings, _ = number_readings(text.strip())
    pairs = zip([readings.get("") or readings.get(mark) for mark in ".,"], (number.real, number.imag), strict=True)
    return any(text and abs(float(text) - found) <= 0.51 * 0.1 ** len(text.partition(".")[2]) for text, found in pairs)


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
        """Tell whether a row has some of these sums. Among very many numbers, one may agree by chance."""
        stated = {index: total for index, total in self.columns.items() if amount(as_text(row[index]))}
        return 10 * sum(is_sum(row[index], total, self.rows) for index, total in stated.items()) > len(stated)


def evidence_of(members: Sequence[Any]) -> float:
    """Weigh how unlikely it is that a number adds up these by chance: 1 for one time in ten, 2 in a hundred.

    >>> [round(evidence_of(group), 1) for group in (["2", "5"], ["200", "500"], ["120.50", "57.25"], ["7", "0"])]
    [1.0, 1.0, 4.4, 0]
    """
    sizes = [abs(size.real) for size in map(amount, map(as_text, members)) if size]
    if len(sizes) < 2 or math.isinf(largest := max(sizes)):
        return 0
    unit = min(int(Decimal(repr(size)).normalize().as_tuple().exponent) for size in sizes)
    return math.log10(largest) - unit + math.lgamma(len(sizes) + 1) / math.log(10)


def is_near(stated: complex, total: complex) -> bool:
    """Tell quickly whether an `amount` may be a sum, with either decimal mark."""
    gap = stated - total
    return 500 * abs(gap.real) < abs(stated.real) or 500 * abs(gap.imag) < abs(stated.imag)


def starts_with_group(values: Iterable[Any], limit: float) -> bool:
    """Tell whether a value, under a limit, may add up all those before it, or all but the first. Few columns have one.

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
        return len(self.members) > (MAX_GROUP if 0 < abs(self.total) < 2 * abs(amount(self.head)) else LONG_GROUP)


def group_heads(values: Iterable[Any], levels: int) -> tuple[list[int], float]:
    """Find the totals in a column that consists wholly of groups, so many levels deep, each below its sum.

    One more value at the end may add up the groups. Give the `evidence_of` all these sums too.

    >>> group_heads(["7", "2", "5", "15", "15", "22"], 1)[0], group_heads(["7", "2", "4"], 1)
    ([0, 3, 5], ([], 0))
    >>> group_heads(["1990", "1575", "1200", "375", "415", "415"], 2)[0]
    [0, 1, 4]
    """
    heads, outermost, unclosed, evidence, echoes = list[int](), list[str](), list[OpenGroup](), 0.0, 0.0
    for index, text in enumerate(map(as_text, values)):
        if len(unclosed) == levels:
            while unclosed and unclosed[-1].is_closed_by(text):
                text, weight = unclosed[-1].head, evidence_of(unclosed.pop().members)
                evidence, echoes = evidence + weight, echoes + (0 if weight else evidence_of([text, text]) / 2)
            if not unclosed:
                outermost.append(text)
            elif unclosed[-1].is_too_long():
                return [], 0
        elif amount(text):
            heads.append(index)
            unclosed.append(OpenGroup(text))
            if len(heads) > LONG_GROUP and evidence < len(heads) // 10:
                return [], 0  # the column only repeats its values
        elif not heads or index > heads[-1] + MAX_GROUP:  # any other zero ends the group before it
            return [], 0
    if len(unclosed) == 1 and not unclosed[0].members and is_sum(unclosed[0].head, column_sum(outermost), len(heads)):
        unclosed, evidence = [], evidence + evidence_of(outermost)
    # Data often has a value twice, so a group of one row counts for less, and only beside larger ones.
    return (heads, evidence + echoes) if evidence and not unclosed else ([], 0)


def summed_run(text: str, above: Sequence[str]) -> Sequence[str]:
    """Give the fewest of the last values above a text that add up to it, if any do.

    >>> summed_run("12", ["9", "5", "7"]), summed_run("7", ["5", "7"])
    (['5', '7'], [])
    """
    stated = amount(text)
    for count, total in enumerate(accumulate(map(amount, reversed(above))), 1):
        # Equal neighbours are a group of one only if that is unlikely to be chance.
        if is_near(stated, total) and is_sum(text, total, count) and (count > 1 or evidence_of([text, text]) > 2.3):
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
                evidence += min(evidence_of(members), evidence_of([text, text])) if len(members) > 1 else 0
                del unsummed[-len(members) :], is_leaf[-len(members) :]
            unsummed.append(text)
            is_leaf.append(not members)
        if len(unsummed) > LONG_GROUP // 2 or (index > 2 * LONG_GROUP and evidence < index // 100):
            return []
    is_whole = len(totals) > 1 and sum(is_leaf) <= len(totals) // 2
    return totals if is_whole and evidence >= max(6, ENOUGH_EVIDENCE * len(totals)) else []
