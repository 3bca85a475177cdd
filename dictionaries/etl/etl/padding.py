"""Notices numbers that share a column with padded codes, as when a spreadsheet has made 123 of 00123."""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from etl.survey import Forms

# Gives at most one row of a table, from the SQL of some values and of a condition.
Select = Callable[[str, str], list[tuple[Any, ...]]]

# How many of a file's codes are looked for among a table's integers.
SOUGHT_CODES = 1000


class LostZeros(NamedTuple):
    """A sign that some of a column's codes have lost their leading zeros."""

    cause: str
    is_likely: bool = True


def lost_zeros(select: Select, name: str, old_family: str, forms: Forms, first: Sequence[Any]) -> LostZeros | None:
    """Compare a file's column, by its `forms` and `first` values, with itself and with the table's column `name`."""
    codes = sorted({value for value in first if isinstance(value, str) and re.fullmatch(r"0[0-9]{1,17}", value)})
    whole = [form for form in forms if form.family == "number" and not (form.trait or form.sizes[0].places)]
    if codes and old_family == "integer":
        return among_integers(select, name, codes)
    if codes and any(form.native and form.sizes[0].whole < min(map(len, codes)) for form in whole):
        return shorter_than(codes[0])
    if not whole or old_family != "string":
        return None
    is_digits = f"ltrim({name}, '0123456789') = ''"
    [(code, width)] = select(f"min({name}), min(length({name}))", f"{name} LIKE '0_%' AND {is_digits}") or [(None, 0)]
    if code is None or all(form.sizes[0].whole >= width for form in whole):
        return None
    has_short_ones = select("1", f"length({name}) BETWEEN 1 AND {width - 1} AND {is_digits}")
    return shorter_than(code)._replace(is_likely=not has_short_ones)


def among_integers(select: Select, name: str, codes: Sequence[str]) -> LostZeros | None:
    """Look for signs that a table's integers were such codes. That is likely if one has the value of a code."""
    for (number,) in select(name, f"{name} IN ({', '.join(str(int(code)) for code in codes[:SOUGHT_CODES])})"):
        code = next(code for code in codes if int(code) == number)
        return LostZeros(f"it has {code!r}, and the table has {number}, which may have lost its leading zeros")
    for (number,) in select(name, f"{name} < {10 ** (min(map(len, codes)) - 1)}"):
        return LostZeros(f"it has {codes[0]!r}, so the table's {number} may have lost its leading zeros", False)
    return None


def shorter_than(code: str) -> LostZeros:
    """Describe numbers that have fewer digits than a column's codes."""
    return LostZeros(f"it has numbers that are shorter than codes such as {code!r}, and may have lost leading zeros")
