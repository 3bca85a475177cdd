"""Python's own functions, as a job has them. Their arguments are text, but 9 is less than 10 and `false` is false."""

import builtins
import operator
import re
from collections.abc import Callable
from decimal import Decimal, localcontext
from typing import Any

from utils.errors import UserError

from sqlsteps.context import NullText

# The functions of `builtins` and `operator` that work on numbers and truth values.
TYPED_FUNCTIONS = """abs add and_ bin bool chr divmod eq floordiv getitem hex index inv invert is_ is_not
    lshift mod mul ne neg not_ oct or_ pos pow range round rshift sub truediv truth xor""".split()
# Those that put their arguments in order.
ORDERING_FUNCTIONS = ["ge", "gt", "le", "lt", "max", "min"]
# Those that take their arguments as they are. None of these lists reaches a file, a module or an attribute.
TEXT_FUNCTIONS = """all any ascii bytes callable complex concat dict enumerate float format frozenset hash int
    isinstance len length_hint list matmul print repr reversed set slice sorted str sum tuple type zip ord""".split()
# How SQL and Python write the truth values.
TRUTH_VALUES = {"true": True, "false": False}


def typed_value(value: object) -> object:
    """Give the number or truth value that a text spells. Codes such as 007 and 1E5 stay text.

    >>> [typed_value(text) for text in ("9", "-2.50", "FALSE", "007", "1E5", "north")]
    [9, Decimal('-2.50'), False, '007', '1E5', 'north']
    """
    if isinstance(value, float):
        return Decimal(repr(value))
    if not isinstance(value, str) or isinstance(value, NullText):
        return None if isinstance(value, NullText) else value
    if re.fullmatch(r"[-+]?(0|[1-9][0-9]{0,999})", value):
        return int(value)
    if re.fullmatch(r"[-+]?(?=\.?[0-9])(0|[1-9][0-9]*)?(\.[0-9]+)?([eE][-+][0-9]{1,3})?", value):
        return Decimal(value)
    return TRUTH_VALUES.get(value.lower(), value)


def with_typed_arguments(function: Callable[..., Any]) -> Callable[..., Any]:
    """Make a function take numbers and truth values as such, unless one of its arguments is other text.

    >>> add = with_typed_arguments(operator.add)
    >>> add("0.1", "0.2"), add("day", "1")
    (Decimal('0.3'), 'day1')
    """

    def call(*arguments: object) -> Any:
        typed = [typed_value(argument) for argument in arguments]
        if not any(isinstance(value, str) for value in typed):
            with localcontext(prec=28 if function is operator.truediv else 200):  # only a quotient is ever rounded
                return function(*typed)
        if function is operator.add and all(map(is_numeral, arguments)):
            cause = f"add cannot tell whether to sum or to join {' and '.join(map(str, arguments))}"
            raise UserError(cause, "Write numbers without leading zeros, or join text with concat.")
        return function(*arguments)

    return call


def is_numeral(value: object) -> bool:
    """Tell whether a value is written as a number, perhaps with leading zeros.

    >>> is_numeral("08"), is_numeral(-2.5), is_numeral("2024-08")
    (True, True, False)
    """
    return bool(re.fullmatch(r"[-+]?[0-9]+(\.[0-9]+)?", str(value)))


def ordering(function: Callable[..., Any]) -> Callable[..., Any]:
    """Make a function such as `lt` or `max` order numerals by value and other text as text, but never a mixture.

    >>> ordering(operator.gt)("08", "7"), ordering(max)("08", "7"), ordering(min)("b", "007")
    (True, '08', '007')
    """

    def call(*arguments: object) -> Any:
        keys = typed = [typed_value(argument) for argument in arguments]
        if all(map(is_numeral, arguments)):
            keys = [Decimal(str(argument)) for argument in arguments]
        elif len({isinstance(value, str) for value in typed}) > 1:
            cause = f"{function.__name__} cannot compare text with a number or NULL: {', '.join(map(repr, arguments))}"
            raise UserError(cause, "Check the value, or compare them in SQL.")
        result = function(*keys)
        return typed[keys.index(result)] if function in (min, max) and len(keys) > 1 else result

    return call


def searching(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """Make a function such as `contains` find the text "2" in the list [1, 2], as `eq` takes them for equal.

    >>> searching(operator.contains)([1, 2], "2"), searching(operator.contains)("120", "2")
    (True, True)
    """

    def call(whole: object, item: object) -> Any:
        if not isinstance(whole, list):
            return function(whole, item)
        return function([typed_value(value if value is None else str(value)) for value in whole], typed_value(item))

    return call


def equal_ignore_case(left: str | None, right: str | None) -> bool:
    """Compare two texts in any letter case.

    >>> equal_ignore_case("Oslo", "OSLO"), equal_ignore_case("Oslo", None)
    (True, False)
    """
    return (left and left.lower()) == (right and right.lower())


def python_functions() -> dict[str, Callable[..., Any]]:
    """Give these functions by the names that a job calls them by.

    >>> python_functions()["is_greater_or_equal"]("9", "10"), python_functions()["bool"]("False")
    (False, False)
    """
    names = TYPED_FUNCTIONS + ORDERING_FUNCTIONS + TEXT_FUNCTIONS
    found = {name: getattr(builtins, name, None) or getattr(operator, name) for name in names}
    found |= {name: ordering(found[name]) for name in ORDERING_FUNCTIONS}
    found |= {name: with_typed_arguments(found[name]) for name in TYPED_FUNCTIONS}
    found |= {name: searching(getattr(operator, name)) for name in ("contains", "countOf", "indexOf")}
    return found | {"equal": found["eq"], "is_greater_or_equal": found["ge"], "equal_ignore_case": equal_ignore_case}
