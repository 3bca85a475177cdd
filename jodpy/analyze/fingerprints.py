"""Says which words do the same thing: their code is alike, and so is all that it depends on."""

from collections.abc import Iterable

from jodpy.analyze.shapes import Shape, Shaper
from jodpy.program.codebase import Codebase
from jodpy.program.graph import Symbol
from jodpy.program.traversal import closure

Pair = tuple[Symbol, Symbol]


class Fingerprints:
    """The shapes of some definitions and of all that they need, and which of them are equivalent."""

    def __init__(self, code: Codebase, symbols: Iterable[Symbol]) -> None:
        self.shapes: dict[Symbol, Shape] = {}
        self.methods: dict[Symbol, dict[str, Shape]] = {}
        pending = list(symbols)
        for symbol in pending:
            if symbol not in self.shapes:
                shaper = Shaper(code, symbol)
                self.shapes[symbol], self.methods[symbol] = shaper.shape, shaper.methods
                pending += self.shapes[symbol].needs
        self.classes = self._refined()

    def _refined(self) -> dict[Symbol, int]:
        """Start from classes of equal code, and split each whose members need words of different classes.

        This is partition refinement, by which automata are minimized. It copes with recursion, and compares no pairs.
        """
        by_tokens: dict[tuple[str, ...], list[Symbol]] = {}
        users: dict[Symbol, list[Symbol]] = {}
        for symbol, shape in self.shapes.items():
            by_tokens.setdefault(shape.tokens, []).append(symbol)
            for needed in shape.needs:
                users.setdefault(needed, []).append(symbol)
        sizes = [len(members) for members in by_tokens.values()]
        classes = {symbol: number for number, members in enumerate(by_tokens.values()) for symbol in members}
        # By class, the members whose needs have changed class since they were last compared.
        unsure = {number: set(members) for number, members in enumerate(by_tokens.values())}
        while unsure:
            number, members = unsure.popitem()
            by_needs: dict[tuple[int, ...], list[Symbol]] = {}
            for symbol in members:
                by_needs.setdefault(tuple(classes[needed] for needed in self.shapes[symbol].needs), []).append(symbol)
            leaving = sorted(by_needs.values(), key=len)
            if len(members) == sizes[number]:
                leaving.pop()  # the largest part keeps the number
            for part in leaving:
                classes.update(dict.fromkeys(part, len(sizes)))
                sizes[number] -= len(part)
                sizes.append(len(part))
            for user in (user for part in leaving for symbol in part for user in users.get(symbol, ())):
                unsure.setdefault(classes[user], set()).add(user)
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
