"""Finds copied words by hashing, so that the work grows with the number of words and not of pairs."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from heapq import nsmallest
from itertools import combinations
from typing import NamedTuple
from zlib import crc32

from jodpy.analyze.codebase import Codebase
from jodpy.analyze.fingerprints import PADDING, Fingerprints
from jodpy.program.graph import Symbol
from jodpy.store.dictionary import StoredWord

# Below these sizes, words of different names are alike by chance. In one module, like words are mostly meant as a set.
_SMALLEST_COPY, _SMALLEST_EDITED_COPY, _SMALLEST_IN_ONE_MODULE = 20, 38, 120
_TYPE_VARIABLES = {".TypeVar", ".ParamSpec", ".TypeVarTuple"}  # each module is meant to have its own
# The share of their runs of tokens that two words have in common, if one is an edited copy of the other.
_ALIKE, _ALIKE_IF_NAMESAKES = 0.7, 0.45
_COMPARED = 8  # the most words of a bucket that a newcomer is compared with


class Duplicate(NamedTuple):
    kind: str  # identical, renamed or drifted
    words: list[str]
    differences: list[str]  # of drifted words with equal code: the words that they need, and that differ


def duplicates(code: Codebase, words: Iterable[StoredWord]) -> list[Duplicate]:
    kinds = {code.symbol_of(word): word.kind for word in words if not word.name.startswith("__")}
    prints = Fingerprints(code, kinds)
    compared = [
        each for each in kinds if kinds[each] != "noun" or _TYPE_VARIABLES.isdisjoint(prints.shapes[each].tokens)
    ]
    classes = [
        copies
        for equal in _buckets(compared, prints.classes.__getitem__)
        for copies in _buckets(equal, lambda each: _is_small(prints, each) and each.name)
    ]
    found = [Duplicate(_kind(prints, each), _names(each), []) for each in classes if len(each) > 1]
    # Words that one `if` or `try` defines have the same statement, and count once.
    by_statement = {code.makers(each[0])[0]: each for each in classes if kinds[each[0]] in ("function", "class")}
    members = {each[0]: each for each in by_statement.values()}
    for family in _families(prints, list(members)):
        pairs = (pair for other in family[1:_COMPARED] for pair in prints.differences(family[0], other))
        needed = dict.fromkeys(each for pair in pairs for each in pair if each not in family)
        found.append(Duplicate("drifted", _names(each for one in family for each in members[one]), _names(needed)))
    return found


def _is_small(prints: Fingerprints, symbol: Symbol) -> bool:
    return prints.shapes[symbol].size < _SMALLEST_COPY


def _kind(prints: Fingerprints, copies: list[Symbol]) -> str:
    return "identical" if len({prints.shapes[each].spellings for each in copies}) == 1 else "renamed"


def _names(symbols: Iterable[Symbol]) -> list[str]:
    return sorted(each.full_name for each in symbols)


def _buckets(symbols: Iterable[Symbol], key: Callable[[Symbol], Hashable]) -> list[list[Symbol]]:
    buckets: dict[Hashable, list[Symbol]] = {}
    for symbol in symbols:
        buckets.setdefault(key(symbol), []).append(symbol)
    return list(buckets.values())


def _families(prints: Fingerprints, symbols: list[Symbol]) -> list[list[Symbol]]:
    """Words that differ but are alike. Each joins the first like word that shares a bucket with it."""
    runs = {symbol: _runs(prints.shapes[symbol].tokens) for symbol in symbols}
    buckets: dict[Hashable, list[Symbol]] = {}
    families: dict[Symbol, list[Symbol]] = {}
    for symbol in symbols:
        keys = list(_keys(prints, symbol, runs[symbol]))
        is_large = prints.shapes[symbol].size >= _SMALLEST_IN_ONE_MODULE
        met = (each for key in keys for each in buckets.get(key, ())[:_COMPARED])
        near = dict.fromkeys(each for each in met if is_large or each.unit is not symbol.unit)
        first = next((each for each in near if _are_alike(runs[each], runs[symbol], each.name == symbol.name)), symbol)
        families.setdefault(first, []).append(symbol)
        for key in keys if first is symbol else ():
            buckets.setdefault(key, []).append(symbol)
    return [each for each in families.values() if len(each) > 1]


def _keys(prints: Fingerprints, symbol: Symbol, runs: frozenset[int]) -> Iterator[Hashable]:
    tokens = prints.shapes[symbol].tokens
    if symbol.name != "main":
        yield symbol.name
    if not _is_small(prints, symbol):
        yield tokens
    if prints.shapes[symbol].size >= _SMALLEST_EDITED_COPY:
        yield from combinations(nsmallest(4, runs), 2)  # a MinHash sketch: like sets share their least members


def _runs(tokens: tuple[str, ...]) -> frozenset[int]:
    """A hash of each three tokens in a row. Numbers of names are left out, since one new name shifts them all."""
    plain = [each[0] if each[0] in "#@" else each for each in tokens if each not in PADDING]
    return frozenset(crc32(" ".join(run).encode()) for run in zip(plain, plain[1:], plain[2:], strict=False))


def _are_alike(one: frozenset[int], other: frozenset[int], are_namesakes: bool) -> bool:
    shared = len(one & other)
    return shared >= (_ALIKE_IF_NAMESAKES if are_namesakes else _ALIKE) * (len(one) + len(other) - shared)
