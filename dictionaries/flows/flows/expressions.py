"""Filtrex 2 expressions, which the `tests` mod asserts. Arithmetic is exact, so 0.1 + 0.2 == 0.3."""

import math
import operator
import random
import re
from collections.abc import Callable, Collection, Mapping
from fractions import Fraction
from functools import cache
from typing import Any

from utils.errors import UserError
from utils.packages import needs_package

from flows.outline import no_such
from flows.tags import step_into

# Filtrex's operators, from the loosest to the tightest.
FILTREX_GRAMMAR = r"""
?choice: either | either "?" choice ":" choice
?either: both | either "or" both
?both: member | both "and" member
?member: equal | member "in" equal | member "not" "in" equal -> stranger
?equal: order | equal EQUAL order -> compare
?order: sum | order ORDER sum -> compare
?sum: product | sum (PLUS | MINUS) product -> calculate
?product: power | product TIMES power -> calculate
?power: unary | power POWER unary -> calculate
?unary: "not" unary -> negation | MINUS unary -> minus | atom
?atom: "(" choice ")" | "(" choice ("," choice)+ ")" -> array | NUMBER -> number | STRING -> string
     | (NAME | QUOTED) -> name | (NAME | QUOTED) "of" atom -> part | NAME "(" items ")" -> call
items: (choice ("," choice)*)?
EQUAL: "==" | "!=" | "~="
ORDER: "<=" | ">=" | "<" | ">"
PLUS: "+"
MINUS: "-"
TIMES: "*" | "/" | "%"
POWER: "^"
NUMBER: /[0-9]+(\.[0-9]+)?/
NAME: /[a-zA-Z$_][.a-zA-Z0-9$_]*/
STRING: /"(\\.|[^"\\])*"/
QUOTED: /'(\\.|[^'\\])*'/
%ignore /\s+/
"""


def _power(base: Fraction, exponent: Fraction) -> Fraction | float:
    """A power, exact unless its exponent has a fraction or it would run to thousands of digits."""
    bits = (base.numerator.bit_length() + base.denominator.bit_length()) * abs(exponent)
    return base**exponent if exponent.denominator == 1 and bits < 10_000 else math.pow(base, exponent)


# What the operators and functions do with numbers.
FILTREX_OPERATIONS: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "%": lambda left, right: left - right * math.trunc(left / right),
    "^": _power,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "abs": abs,
    "ceil": math.ceil,
    "floor": math.floor,
    "log": math.log,
    "max": lambda *numbers: max(numbers),
    "min": lambda *numbers: min(numbers),
    "random": lambda: random.random(),
    "round": lambda number: math.floor(number + Fraction(1, 2)),
    "sqrt": math.sqrt,
}


@cache
def _filtrex_parser() -> Any:
    """The parser, built once."""
    import lark

    return lark.Lark(FILTREX_GRAMMAR, start="choice", parser="lalr", lexer="basic")


def parse_expression(text: str, names: Collection[str]) -> Any:
    """The tree of an expression that may use `names`."""
    with needs_package("lark"):
        import lark

    try:
        tree = _filtrex_parser().parse(text)
    except lark.UnexpectedInput as error:
        raise UserError(f"cannot read the assertion `{text}` at column {error.column}") from None
    functions = [name for name in FILTREX_OPERATIONS if name.isalpha()]
    for node_kind, kind, known in [("name", "name", names), ("call", "function", functions)]:
        for node in tree.find_data(node_kind):
            if (name := _token_text(node.children[0])) not in known:
                raise UserError(f"in the assertion `{text}`: {no_such(kind, name, known)}")
    return tree


def expression_holds(text: str, values: Mapping[str, object]) -> bool:
    """Whether an expression is true of the named values.

    >>> expression_holds('n > 9 and kind in ("csv", "tsv")', {"n": "12", "kind": "csv"})
    True
    """
    try:
        return bool(_evaluate(parse_expression(text, values), values))
    except ZeroDivisionError:
        raise UserError(f"the assertion `{text}` divides by zero") from None
    except (ArithmeticError, ValueError, TypeError, RecursionError, re.error) as error:
        raise UserError(f"cannot work out the assertion `{text}`: {error}") from None


def _token_text(token: str) -> str:
    """A name or a string without its quotes."""
    return re.sub(rf"\\([{token[0]}\\])", r"\1", token[1:-1]) if token[0] in "\"'" else str(token)


def _evaluate(node: Any, values: Mapping[str, object]) -> Any:
    """The value of a part of an expression."""

    def of(child: Any) -> Any:
        return _evaluate(child, values)

    match node.data, *node.children:
        case "number", token:
            return Fraction(token)
        case "string", token:
            return _token_text(token)
        case "name", token:
            return values[_token_text(token)]
        case "choice", condition, yes, no:
            return of(yes if of(condition) else no)
        case "either", left, right:
            return bool(of(left) or of(right))
        case "both", left, right:
            return bool(of(left) and of(right))
        case "negation", operand:
            return not of(operand)
        case "array", *items:
            return list(map(of, items))
        case "part", token, whole:
            return _part_of(of(whole), _token_text(token))
        case "member" | "stranger" as kind, left, right:
            return _is_subset(of(left), of(right)) == (kind == "member")
        case "compare", left, sign, right:
            return _compare(of(left), sign, of(right))
        case "minus", _, operand:
            return _calculate("-", 0, of(operand))
        case "call", function, items:
            return _calculate(function, *map(of, items.children))
    left, sign, right = node.children
    return _calculate(sign, of(left), of(right))


def _part_of(whole: object, name: str) -> Any:
    """What `name of whole` gives: a key, an item or the length."""
    if (part := step_into(whole, name)) is None and not (isinstance(whole, dict) and name in whole):
        raise ValueError(f"there is no {name} in that value")
    return part


def _is_subset(left: object, right: object) -> bool:
    """Whether all of `left` is in `right`. Either may be one value or a list."""
    wanted, allowed = (side if isinstance(side, list) else [side] for side in (left, right))
    return all(any(_is_equal(one, other) for other in allowed) for one in wanted)


def _as_number(value: object) -> Fraction | None:
    """The exact number that a value is or spells, or None."""
    if isinstance(value, int | Fraction):
        return Fraction(value)
    is_numeric = re.fullmatch(r"\s*[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,3})?\s*", str(value))
    return Fraction(str(value)) if is_numeric else None


def _calculate(sign: str, *operands: object) -> Any:
    """Apply an operator or a function. Only `+` and the orderings take other text."""
    numbers = [_as_number(operand) for operand in operands]
    if None not in numbers:
        return FILTREX_OPERATIONS[sign](*numbers)
    texts = [isinstance(operand, str) for operand in operands]
    if (sign == "+" and any(texts)) or (sign[0] in "<>" and all(texts)):
        return FILTREX_OPERATIONS[sign](*map(str, operands))
    raise ValueError(f"{operands[numbers.index(None)]!r} is not a number")


def _compare(left: object, sign: str, right: object) -> bool:
    """Apply a comparison."""
    if sign == "~=":
        return bool(re.search(str(right), str(left)))
    if sign[0] in "<>":
        return bool(_calculate(sign, left, right))
    return _is_equal(left, right) == (sign == "==")


def _is_equal(left: object, right: object) -> bool:
    """Two texts compare as text, and lists item by item. Numeric text equals its number."""
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(_is_equal, left, right))
    numbers = _as_number(left), _as_number(right)
    if None in numbers or (isinstance(left, str) and isinstance(right, str)):
        return left == right
    return numbers[0] == numbers[1]
