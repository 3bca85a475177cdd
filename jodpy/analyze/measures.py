"""Measures words: how branched they are, how connected, and whether they are documented and tested."""

import ast
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from jodpy.analyze.codebase import Codebase
from jodpy.analyze.syntax import parse_statement
from jodpy.analyze.tests import Tests, is_test_code
from jodpy.program.graph import Statement
from jodpy.store.dictionary import StoredWord

_BRANCHES = (ast.If, ast.IfExp, ast.For, ast.AsyncFor, ast.While, ast.ExceptHandler, ast.match_case)


class WordMeasures(NamedTuple):
    name: str
    kind: str
    lines: int
    complexity: int
    fan_in: int  # the measured words that name it
    fan_out: int  # the stored words that it names
    documented: bool
    tested: bool


class Measures(NamedTuple):
    """Tests and their fixtures count in `words` and `kinds` only."""

    words: int
    kinds: dict[str, int]
    source_lines: int
    mean_complexity: float  # of functions and classes
    max_complexity: int
    max_fan_in: int
    max_fan_out: int
    documented: float  # the share that has a summary
    tested: float  # the share that some test reaches
    per_word: list[WordMeasures]


def measure(code: Codebase, words: Sequence[StoredWord]) -> Measures:
    counted = [each for each in words if each.kind != "test" and not is_test_code(code.unit_of(each))]
    symbols = [code.symbol_of(each) for each in counted]
    named = {symbol: set(code.reached([symbol], depth=1)) - {symbol} for symbol in symbols}
    fan_in = Counter(each for needs in named.values() for each in needs)
    exercised = Tests(code).exercised
    rows = [
        WordMeasures(
            word.full_name,
            word.kind,
            sum(each.code.count("\n") + 1 for each in code.makers(symbol)),
            1 + sum(map(branches, code.makers(symbol))),
            fan_in[symbol],
            len(named[symbol]),
            bool(word.summary),
            symbol in exercised,
        )
        for word, symbol in zip(counted, symbols, strict=True)
    ]
    return Measures(
        len(words),
        dict(Counter(each.kind for each in words).most_common()),
        sum(each.lines for each in rows),
        _mean([each.complexity for each in rows if each.kind != "noun"], 1),
        max((each.complexity for each in rows), default=0),
        max((each.fan_in for each in rows), default=0),
        max((each.fan_out for each in rows), default=0),
        _mean([each.documented for each in rows], 3),
        _mean([each.tested for each in rows], 3),
        rows,
    )


def branches(statement: Statement) -> int:
    """The decisions in a statement, as McCabe's cyclomatic complexity counts them."""
    total = 0
    for node in ast.walk(parse_statement(statement)):
        if isinstance(node, ast.BoolOp):
            total += len(node.values) - 1
        elif isinstance(node, ast.comprehension):
            total += 1 + len(node.ifs)
        else:
            total += isinstance(node, _BRANCHES)
    return total


def _mean(values: Sequence[float], digits: int) -> float:
    return round(sum(values) / len(values), digits) if values else 0.0
