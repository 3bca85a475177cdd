"""Says which words do the same thing: their code is alike, and so is all that it depends on."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from functools import cache, partial
from itertools import count

from jodpy.analyze.shapes import Shaper
from jodpy.program.codebase import Codebase
from jodpy.program.graph import Symbol
from jodpy.program.traversal import closure

Pair = tuple[Symbol, Symbol]


class Fingerprints:
    """The shapes of some definitions and of all that they need, and which of them are equivalent."""

    def __init__(self, code: Codebase, symbols: Iterable[Symbol]) -> None:
        shaper = cache(partial(Shaper, code))
        needed = closure(symbols, lambda symbol: shaper(symbol).shape.needs)
        self.shapes = {symbol: shaper(symbol).shape for symbol in needed}
        self.methods = {symbol: shaper(symbol).methods for symbol in needed}
        self.classes = self._refined()

    def _refined(self) -> dict[Symbol, int]:
        """Start from classes of equal code, and split each whose members need words of different classes.

        This is Moore's partition refinement. It copes with recursion, and compares no pairs.
        """
        numbers: defaultdict[Hashable, int] = defaultdict(count().__next__)
        classes = {symbol: numbers[shape.tokens] for symbol, shape in self.shapes.items()}
        unsettled, sizes = list(classes), Counter(classes.values())
        while unsettled := [symbol for symbol in unsettled if sizes[classes[symbol]] > 1]:
            before = len({classes[symbol] for symbol in unsettled})
            keys = {word: tuple(classes[used] for used in (word, *self.shapes[word].needs)) for word in unsettled}
            classes.update((symbol, numbers[key]) for symbol, key in keys.items())
            if len(sizes := Counter(classes[symbol] for symbol in unsettled)) == before:
                break
        return classes

    def same(self, one: Symbol, other: Symbol) -> bool:
        return self.classes[one] == self.classes[other]

    def differences(self, one: Symbol, other: Symbol) -> list[Pair]:
        """The pairs whose own code differs: these two, or the words that they need in the same places."""
        return [pair for pair in self.counterparts(one, other) if not self._read_alike(*pair)]

    def counterparts(self, one: Symbol, other: Symbol) -> list[Pair]:
        """These two, and as far as the code reads alike, the distinct words that they need in the same places."""

        def needed(pair: Pair) -> Iterable[Pair]:
            needs = zip(*(self.shapes[symbol].needs for symbol in pair), strict=True) if self._read_alike(*pair) else ()
            return ((left, right) for left, right in needs if left is not right)

        return closure([(one, other)], needed)

    def _read_alike(self, one: Symbol, other: Symbol) -> bool:
        return self.shapes[one].tokens == self.shapes[other].tokens
