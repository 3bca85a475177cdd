"""The arithmetic by which totals are known, done on texts whose decimal mark is not yet settled."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from utils.numerals import number_readings

from etl.values import as_text

# How many rows a group may have before it must be smaller than its total, as it need not be if signs are mixed.
LONG_GROUP = 200
# The most rows in a group, so that one large first number does not make a huge file be read again.
MAX_GROUP = 10_000
# The least `group_evidence` that is more than chance: one figure of four digits, say, or a sum of five rows.
ENOUGH_EVIDENCE = 3


@lru_cache(1 << 16)
def amount(text: str) -> complex:
    """Read a number in both ways at once: with a decimal point as the real part, and a comma as the imaginary.

    >>> amount("1.000"), amount("2,5"), amount("Tea")
    ((1+1000j), 2.5j, 0j)
    """
    if text.isascii() and text.isdigit():
        return float(text) * (1 + 1j)
    readings, _ = number_readings(text.strip())
    return complex(*(float(readings.get("") or readings.get(mark) or 0) for mark in ".,"))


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
        return any(is_sum(row[index], total, self.rows) for index, total in self.columns.items())


def group_evidence(members: Sequence[Any]) -> int:
    """Weigh how unlikely it is that a number adds up these by chance, roughly in digits.

    >>> group_evidence(["2", "5"]), group_evidence(["120.50", "57.25"]), group_evidence(["120.50", "0"])
    (0, 3, 0)
    """
    digits = [len(re.sub(r"\D", "", text).strip("0")) for text in map(as_text, members) if amount(text)]
    return max(digits) - 1 + len(digits) - 2 if len(digits) > 1 else 0


def group_heads(values: Iterable[Any]) -> list[int]:
    """Find the totals in a column that consists wholly of groups, each of which starts with its sum.

    One more value at the end may add up the groups. If the column is anything else, there are none.

    >>> group_heads(["177.75", "120.50", "57.25", "15", "10", "5", "192.75"]), group_heads(["3", "1", "2"])
    ([0, 3, 6], [])
    """
    heads, members, evidence = list[int](), list[Any](), 0
    head, stated, total, grand_total = None, 0j, 0j, 0j
    for index, text in enumerate(map(as_text, values)):
        if head is None:
            if not (stated := amount(text)) or (len(heads) > LONG_GROUP and evidence < len(heads) // 10):
                return []  # the latter is a column that only repeats its values
            head, members, total = text, [], 0j
            heads.append(index)
            continue
        members.append(text)
        total += amount(text)
        is_near = min(abs(total.real - stated.real), abs(total.imag - stated.imag)) <= abs(stated) / 500
        if is_near and is_sum(head, total, len(members)):
            head, grand_total, evidence = None, grand_total + total, evidence + group_evidence(members)
        elif len(members) > (MAX_GROUP if 0 < abs(total) < 2 * abs(stated) else LONG_GROUP):
            return []
    is_whole = head is None or (not members and is_sum(head, grand_total, len(heads)))
    return heads if is_whole and evidence >= ENOUGH_EVIDENCE else []
