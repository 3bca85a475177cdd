"""Measures words and methods: how branched they are, how connected, and whether they are documented and tested."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from jodpy.analyze.tests import Tests, is_test_code
from jodpy.program.codebase import Codebase
from jodpy.program.graph import Symbol
from jodpy.program.methods import methods_of
from jodpy.store.dictionary import StoredWord


class WordMeasures(NamedTuple):
    name: str
    kind: str
    lines: int
    complexity: int
    fan_in: int | None  # the measured words that name it; None for a method, whose callers are not all known
    fan_out: int  # the stored words that it names
    documented: bool
    tested: bool  # of a method: whether its class is


class Measures(NamedTuple):
    """Tests and their fixtures count in `words` and `kinds` only. Methods count only in `per_method`."""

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
    per_method: list[WordMeasures]


def measure(code: Codebase, words: Sequence[StoredWord]) -> Measures:
    counted = {code.symbol_of(word): word for word in words if word.kind != "test"}
    counted = {symbol: word for symbol, word in counted.items() if not is_test_code(symbol.unit)}
    named = {symbol: set(code.reached([symbol], depth=1)) - {symbol} for symbol in counted}
    fan_in = Counter(needed for needs in named.values() for needed in needs)
    exercised = Tests(code).exercised
    rows, methods = list[WordMeasures](), list[WordMeasures]()
    for symbol, word in counted.items():
        lines = sum(maker.code.count("\n") + 1 for maker in code.makers(symbol))
        complexity = 1 + sum(maker.detail.branches for maker in code.makers(symbol))
        fans, is_tested = (fan_in[symbol], len(named[symbol])), symbol in exercised
        rows.append(WordMeasures(word.full_name, word.kind, lines, complexity, *fans, bool(word.summary), is_tested))
        methods += _of_methods(code, symbol, word, is_tested)
    return Measures(
        len(words),
        dict(Counter(word.kind for word in words).most_common()),
        sum(row.lines for row in rows),
        _mean([row.complexity for row in rows if row.kind != "noun"], 1),
        max((row.complexity for row in rows), default=0),
        max((row.fan_in or 0 for row in rows), default=0),
        max((row.fan_out for row in rows), default=0),
        _mean([row.documented for row in rows], 3),
        _mean([row.tested for row in rows], 3),
        rows,
        methods,
    )


def _of_methods(code: Codebase, symbol: Symbol, word: StoredWord, tested: bool) -> Iterator[WordMeasures]:
    methods = methods_of(word)
    uses = code.uses_in(code.makers(symbol) if methods else ())
    stored = [(use.span[0], source) for use in uses for source in code.sources(use.symbol) if source is not symbol]
    for found in methods:
        method = found.method
        named = {source for offset, source in stored for start, end in method.spans if start <= offset < end}
        lines = sum(found.module.text.count("\n", start, end) + 1 for start, end in method.spans)
        documented = bool(method.summary or code.path.document(found.found).summary)
        yield WordMeasures(found.full_name, "method", lines, 1 + method.branches, None, len(named), documented, tested)


def _mean(values: Sequence[float], digits: int) -> float:
    return round(sum(values) / len(values), digits) if values else 0.0
