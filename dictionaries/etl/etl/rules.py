"""Rules for rows and values, which combine and say why they fail."""

import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from types import UnionType
from typing import Any, TypeVar

from etl.conversion import converter
from etl.values import BadRow, is_missing_type, shown

# What `Rule.check` takes and returns.
Checked = TypeVar("Checked")


@dataclass(frozen=True)
class Rule:
    """A test of a row or a value. Call it for True or False."""

    wants: str  # completes "it must be ..."
    test: Callable[[Any], object]
    explain: Callable[[Any], str] | None = None

    def __call__(self, value: Any) -> bool:
        return bool(self.test(value))

    def __bool__(self) -> bool:
        # `one and other` would quietly drop a rule, and `if rule` would pass every value.
        raise TypeError("a rule is neither true nor false. Call it on a value, or combine it with all_of or any_of")

    def reason(self, value: Any) -> str:
        """Why a value that fails does so."""
        if self.explain:
            return self.explain(value)
        return f"{'the row' if isinstance(value, Mapping) else shown(value)} must be {self.wants}"

    def check(self, value: Checked) -> Checked:
        """Return the value if it passes, or else raise BadRow with the reason."""
        if not self.test(value):
            raise BadRow(self.reason(value))
        return value


def as_rule(short: object) -> Rule:
    """The rule for a type, compiled pattern, function, collection of values, dict of columns or single value.

    >>> as_rule({"qty": range(1, 10), "unit": {"kg", "g"}}).reason({"qty": 12, "unit": "kg"})
    'qty: 12 must be in range(1, 10)'
    """
    match short:
        case Rule():
            return short
        case type():
            return of_type(short)
        case UnionType():
            return of_type(*short.__args__)
        case re.Pattern():
            return matches(short)
        case range():
            return Rule(f"in {short}", partial(_in_range, short))
        case dict():
            return all_of(*(column(name, rule) for name, rule in short.items()))
        case set() | frozenset():
            return among(*sorted(short, key=repr))
        case list() | tuple():
            return among(*short)
    return satisfies(short) if callable(short) else among(short)


def among(*values: object) -> Rule:
    """The value equals one of these.

    >>> among("kg", "g").reason("lb")
    "'lb' must be 'kg' or 'g'"
    """
    if any(callable(value) or isinstance(value, re.Pattern | range) for value in values):
        raise TypeError("a list of values holds a rule, which no value equals. Give rules one by one, as any_of(a, b)")
    return Rule(" or ".join(map(shown, values)), partial(operator.contains, values))


def of_type(*types: type) -> Rule:
    """The value has one of these Python types. True and False do not count as integers.

    >>> of_type(int)(3), of_type(int)("3"), of_type(int)(True)
    (True, False, False)
    """
    return Rule(f"of type {' or '.join(cls.__name__ for cls in types)}", partial(_has_type, types))


def reads_as(kind: str) -> Rule:
    """The value, which may be text, fits a schema's type such as `integer` or `date`.

    >>> reads_as("date")("2024-02-29"), reads_as("date")("2023-02-29")
    (True, False)
    """
    return Rule(f"readable as {kind}", partial(_converts, converter(kind)))


def between(low: Any = None, high: Any = None) -> Rule:
    """The value lies in a range, ends included. None leaves an end open, and text is read as a number if they are.

    >>> between(1, 10)("9"), between(1, 10)("11"), between(low=0.1)("0.1"), between(low=0)("n/a")
    (True, False, True, False)
    """
    ends = [f"{words} {end}" for words, end in (("at least", low), ("at most", high)) if end is not None]
    return Rule(" and ".join(ends), partial(_lies_between, _exact(low), _exact(high)))


def matches(pattern: str | re.Pattern[str]) -> Rule:
    """The whole of the text matches a regular expression.

    >>> matches("[0-9]{5}")("83702"), matches("[0-9]{5}")("83702-1")
    (True, False)
    """
    compiled = re.compile(pattern)
    return Rule(f"text that matches {compiled.pattern}", partial(_matches_whole, compiled))


def satisfies(predicate: Callable[[Any], object], wants: str = "") -> Rule:
    """A function accepts the value. `wants` completes "it must be ..." in the reason."""
    return Rule(wants or f"accepted by {getattr(predicate, '__name__', predicate)}", predicate)


def present() -> Rule:
    """The value is neither None nor blank text."""
    return Rule("present", _is_present)


def column(name: str, *rules: object) -> Rule:
    """The row's value in this column passes every rule. A column that the row lacks holds None.

    >>> column("qty", present()).reason({})
    'qty: None must be present'
    """
    rule = all_of(*rules)
    return Rule(f"{name} {rule.wants}", partial(_test_column, name, rule), partial(_explain_column, name, rule))


def all_of(*rules: object) -> Rule:
    """Every rule passes. They are tried in order, and the first to fail gives the reason.

    >>> all_of(int, between(0, 5)).reason(7)
    '7 must be at least 0 and at most 5'
    """
    parts = tuple(map(as_rule, rules))
    if len(parts) == 1:
        return parts[0]
    return Rule(_listed("all", parts), partial(_all_pass, parts), partial(_first_reason, parts))


def any_of(*rules: object) -> Rule:
    """At least one rule passes.

    >>> any_of("", reads_as("integer")).reason("x")
    "'x' must be any of (''; readable as integer)"
    """
    parts = tuple(map(as_rule, rules))
    return Rule(_listed("any", parts), partial(_any_passes, parts))


def one_of(*rules: object) -> Rule:
    """Exactly one rule passes.

    >>> paid_one_way = one_of(column("card", present()), column("cash", present()))
    >>> paid_one_way({"card": "1"}), paid_one_way({"card": "1", "cash": "2"})
    (True, False)
    """
    parts = tuple(map(as_rule, rules))
    return Rule(_listed("exactly one", parts), partial(_so_many_pass, 1, parts))


def none_of(*rules: object) -> Rule:
    """No rule passes.

    >>> none_of("NULL", matches(" *"))("Ann")
    True
    """
    parts = tuple(map(as_rule, rules))
    return Rule(_listed("none", parts), partial(_so_many_pass, 0, parts))


# The tests are named functions, since a rule must pickle to reach a worker.


def _listed(how_many: str, rules: tuple[Rule, ...]) -> str:
    """Word what a combination of rules wants."""
    return f"{how_many} of ({'; '.join(rule.wants for rule in rules)})"


def _all_pass(rules: tuple[Rule, ...], value: object) -> bool:
    """The test of `all_of`."""
    return all(rule.test(value) for rule in rules)


def _any_passes(rules: tuple[Rule, ...], value: object) -> bool:
    """The test of `any_of`."""
    return any(rule.test(value) for rule in rules)


def _so_many_pass(count: int, rules: tuple[Rule, ...], value: object) -> bool:
    """The test of `one_of` and `none_of`."""
    return sum(rule(value) for rule in rules) == count


def _first_reason(rules: tuple[Rule, ...], value: object) -> str:
    """The reason of the first rule that fails."""
    return next(rule.reason(value) for rule in rules if not rule(value))


def _test_column(name: str, rule: Rule, row: Mapping[str, object]) -> bool:
    """The test of `column`."""
    return rule(row.get(name))


def _explain_column(name: str, rule: Rule, row: Mapping[str, object]) -> str:
    """A rule's reason, under its column's name."""
    return f"{name}: {rule.reason(row.get(name))}"


def _has_type(types: tuple[type, ...], value: object) -> bool:
    """The test of `of_type`."""
    return bool in types if isinstance(value, bool) else isinstance(value, types)


def _converts(convert: Callable[[Any], object], value: object) -> bool:
    """The test of `reads_as`."""
    try:
        return convert(value) is not None
    except BadRow:
        return False


def _in_range(numbers: range, value: object) -> bool:
    """Tell whether a value, which may be text, is a whole number in a range."""
    try:
        number = converter("integer")(value)
    except BadRow:
        return False
    return number is not None and number in numbers


def _exact(value: Any) -> Any:
    """A float as the decimal that it was written as, so that 0.1 equals "0.1"."""
    return Decimal(str(value)) if isinstance(value, float) else value


def _lies_between(low: Any, high: Any, value: Any) -> bool:
    """The test of `between`."""
    end = high if low is None else low
    try:
        if isinstance(value, str) and not isinstance(end, str):
            value = Decimal(value) if isinstance(end, int | Decimal) else end.fromisoformat(value)
        return bool((low is None or low <= _exact(value)) and (high is None or _exact(value) <= high))
    except (ArithmeticError, TypeError, ValueError):
        return False


def _matches_whole(pattern: re.Pattern[str], value: object) -> bool:
    """The test of `matches`."""
    return isinstance(value, str) and pattern.fullmatch(value) is not None


def _is_present(value: object) -> bool:
    """The test of `present`."""
    return bool(value.strip()) if isinstance(value, str) else not is_missing_type(type(value))
