"""Tells what a float can hold."""

from array import array
from decimal import Decimal

# The size below which floats are a thousandth apart, or closer.
EXACT_ENOUGH = {"single": 2**14, "double": 2**43}


def float_holds(text: str, single: bool = False) -> bool:
    """Tell whether a number's nearest float, of 8 bytes or a `single` 4, gives all its digits back.

    >>> float_holds("0.1"), float_holds("9007199254740993"), float_holds("16777217", single=True), float_holds("1e400")
    (True, False, False, False)
    """
    nearest = array("f", [float(text)])[0] if single else float(text)
    if repr(nearest) == text:
        return True
    exact = Decimal(text)
    digits = len("".join(map(str, exact.as_tuple().digits)).rstrip("0"))
    return not exact.is_finite() or exact in (Decimal(repr(nearest)), Decimal(f"{nearest:.{digits}g}"))


def float_serves(text: str, single: bool = False) -> bool:
    """Tell whether a number may be stored as a float: it keeps all its digits, or changes by under a thousandth.

    >>> float_serves("-122.419416", single=True), float_serves("1234567.89", single=True), float_serves("1e-400")
    (True, False, False)
    """
    nearest = array("f", [float(text)])[0] if single else float(text)
    if 0 < abs(nearest) < EXACT_ENOUGH["single" if single else "double"]:
        return True
    return float_holds(text, single)
