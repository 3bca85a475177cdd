"""Finds copied words and methods by hashing, so that the work grows with their number and not with that of pairs."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from functools import cache, cached_property
from heapq import nsmallest
from itertools import combinations
from typing import NamedTuple, TypeVar
from zlib import crc32

from jodpy.analyze.fingerprints import Fingerprints
from jodpy.analyze.shapes import LOCAL_MARK, PADDING, WORD_MARK, Shape
from jodpy.program.codebase import Codebase
from jodpy.program.graph import Symbol
from jodpy.source.module import full_name
from jodpy.store.dictionary import StoredWord

# Sizes in tokens. Below the first two, code of different names is alike by chance. The third is for functions of one
# module, and for methods anywhere: small ones are mostly alike on purpose, since they implement one interface.
_SMALLEST_COPY, _SMALLEST_EDITED_COPY, _SMALLEST_IN_A_SET = 20, 38, 120
_TYPE_VARIABLES = {".TypeVar", ".ParamSpec", ".TypeVarTuple"}  # each module is meant to have its own
# The share of their runs of tokens that two words have in common, if one is an edited copy of the other.
_ALIKE, _ALIKE_IF_NAMESAKES = 0.7, 0.45
_COMPARED = 8  # the most members of a bucket that a newcomer is compared with

_T = TypeVar("_T")


class Duplicate(NamedTuple):
    kind: str  # identical, renamed or drifted
    words: list[str]
    differences: list[str]  # of drifted words with equal code: the words that they need, and that differ


class _Piece:
    """A word, or with `method` one of its methods."""

    def __init__(self, symbol: Symbol, shape: Shape, method: str = "") -> None:
        self.symbol, self.shape, self.method, self.size = symbol, shape, method, shape.size
        self.name = method.rpartition(".")[2] or symbol.name
        self.full_name = full_name(symbol.unit.name, method or symbol.name)

    @cached_property
    def runs(self) -> frozenset[int]:
        """A hash of each three tokens in a row."""
        codes = list(filter(None, map(_code, self.shape.tokens)))
        return frozenset(map(hash, zip(codes, codes[1:], codes[2:], strict=False)))


@cache
def _code(token: str) -> int:
    """A number that is the same in every process. It ignores which variable or word a token stands for."""
    plain = token[0] if token[0] in (LOCAL_MARK, WORD_MARK) else token
    return 0 if token in PADDING else crc32(plain.encode(errors="replace"))


def duplicates(code: Codebase, words: Iterable[StoredWord]) -> list[Duplicate]:
    kinds = {code.symbol_of(word): word.kind for word in words}
    fingerprints = Fingerprints(code, kinds)
    classes, shapes = fingerprints.classes, fingerprints.shapes
    compared = (word for word in kinds if kinds[word] != "noun" or _TYPE_VARIABLES.isdisjoint(shapes[word].tokens))
    pieces = [_Piece(symbol, shapes[symbol]) for symbol in compared]
    equal = _buckets(pieces, lambda piece: (classes[piece.symbol], piece.size < _SMALLEST_COPY and piece.name))
    # Small functions of different names are copies too, once two of one name show that they were copied.
    copied = {classes[first.symbol] for first, *rest in equal if rest and kinds[first.symbol] == "function"}
    joined = _buckets(equal, lambda copies: same if (same := classes[copies[0].symbol]) in copied else copies[0])
    equal = [[piece for copies in buckets for piece in copies] for buckets in joined]
    # Words that one `if` or `try` defines have the same statement, and count once.
    defined = {code.makers(first.symbol)[0]: [first, *rest] for first, *rest in equal if kinds[first.symbol] != "noun"}
    found = [*_copies(equal), *_drifted(fingerprints, defined.values())]
    found += _of_methods(fingerprints, pieces, found)
    return sorted(found, key=lambda duplicate: (duplicate.kind == "drifted", duplicate.kind, duplicate.words))


def _of_methods(fingerprints: Fingerprints, words: list[_Piece], of_words: list[Duplicate]) -> list[Duplicate]:
    """The copied methods, unless their classes are reported together."""

    def meaning(piece: _Piece) -> Hashable:
        classes, (tokens, _, needs) = fingerprints.classes, piece.shape
        return tuple(classes[needs[int(token[1:])]] if token[0] == WORD_MARK else token for token in tokens)

    shapes = fingerprints.methods
    methods = (_Piece(word.symbol, shape, name) for word in words for name, shape in shapes[word.symbol].items())
    large = {piece.full_name: piece for piece in methods if piece.size >= _SMALLEST_EDITED_COPY}
    equal = _buckets(large.values(), meaning)
    reports = {name: number for number, report in enumerate(of_words) for name in report.words}

    def is_new(duplicate: Duplicate) -> bool:
        owners = [large[name].symbol for name in duplicate.words]
        numbers = {reports.get(owner.full_name) for owner in owners}
        return len(numbers) > 1 or None in numbers or len(set(owners)) < len(owners)

    return list(filter(is_new, [*_copies(equal), *_drifted(fingerprints, equal)]))


def _copies(equal: Iterable[list[_Piece]]) -> Iterator[Duplicate]:
    for copies in equal:
        if len(copies) > 1:
            is_identical = len({(piece.name, piece.shape.spellings) for piece in copies}) == 1
            yield Duplicate("identical" if is_identical else "renamed", _names(copies), [])


def _drifted(fingerprints: Fingerprints, equal: Iterable[list[_Piece]]) -> Iterator[Duplicate]:
    copies_of = {copies[0]: copies for copies in equal}
    for first, *others in _families({first: {copy.name for copy in copies} for first, copies in copies_of.items()}):
        compared = [] if first.method else others[: _COMPARED - 1]
        pairs = (pair for other in compared for pair in fingerprints.differences(first.symbol, other.symbol))
        needed = {symbol for pair in pairs for symbol in pair} - {piece.symbol for piece in (first, *others)}
        members = (copy for piece in (first, *others) for copy in copies_of[piece])
        yield Duplicate("drifted", _names(members), _names(needed))


def _names(things: Iterable[_Piece | Symbol]) -> list[str]:
    return sorted(thing.full_name for thing in things)


def _buckets(pieces: Iterable[_T], key: Callable[[_T], Hashable]) -> list[list[_T]]:
    buckets: dict[Hashable, list[_T]] = {}
    for piece in pieces:
        buckets.setdefault(key(piece), []).append(piece)
    return list(buckets.values())


def _families(names: Mapping[_Piece, set[str]]) -> list[list[_Piece]]:
    """Pieces that differ but are alike. Each joins the first like piece that shares a bucket with it.

    A piece stands for its exact copies, and goes by all their `names`.
    """
    buckets: dict[Hashable, list[_Piece]] = {}
    families: dict[_Piece, list[_Piece]] = {}
    for piece, own in names.items():
        keys, is_large = list(_keys(piece, own)), piece.size >= _SMALLEST_IN_A_SET
        met = (other for key in keys for other in buckets.get(key, ())[:_COMPARED])
        near = dict.fromkeys(other for other in met if is_large or other.symbol.unit is not piece.symbol.unit)
        first = next((other for other in near if _are_alike(other, piece, bool(own & names[other]))), piece)
        families.setdefault(first, []).append(piece)
        if first is piece:
            for key in keys:
                buckets.setdefault(key, []).append(piece)
    return [family for family in families.values() if len(family) > 1]


def _keys(piece: _Piece, names: set[str]) -> Iterator[Hashable]:
    if piece.method and piece.size < _SMALLEST_IN_A_SET:
        return
    yield from sorted(names - {"main"})
    if piece.size >= _SMALLEST_COPY:
        yield piece.shape.tokens
    if piece.size >= _SMALLEST_EDITED_COPY:
        yield from combinations(nsmallest(4, piece.runs), 2)  # a MinHash sketch: like sets share their least members


def _are_alike(one: _Piece, other: _Piece, share_a_name: bool) -> bool:
    shared = len(one.runs & other.runs)
    least = _ALIKE_IF_NAMESAKES if share_a_name and not one.method else _ALIKE
    return shared >= least * (len(one.runs) + len(other.runs) - shared)
