"""Finds the statements that may change something which kept code can reach."""

from collections import defaultdict
from collections.abc import Iterable

from jodpy.effects.heap import Heap
from jodpy.effects.things import Effects, Thing, reachable
from jodpy.program.graph import Node, Statement, Symbol

_SUBCLASSES = "__subclasses__"


class Changers:
    """Matches what statements change with what matters, in whichever order the two become known."""

    def __init__(self, heap: Heap) -> None:
        self._heap = heap
        # A key is a thing, a symbol, a library's name, or a class paired with _SUBCLASSES.
        self._statements: dict[object, list[Statement]] = defaultdict(list)
        self._matters: dict[object, Node] = {}  # with the node through which it does
        self._found: list[tuple[Statement, Node]] = []
        self._holders: list[tuple[Symbol, Node]] = []
        self._explored = 0  # how many of the holders
        self._reached: set[Thing] = set()
        self._version = 0

    def add(self, statement: Statement, effects: Effects, libraries: Iterable[str]) -> None:
        bases = [(each, _SUBCLASSES) for each in effects.subclassed]
        for key in (*effects.touched, *effects.rebinds, *sorted(libraries), *bases):
            self._statements[key].append(statement)
            if key in self._matters:
                self._found.append((statement, self._matters[key]))

    def watch(self, key: object, by: Node) -> None:
        """Changes to a symbol's binding or to a library's state matter."""
        if key not in self._matters:
            self._matters[key] = by
            self._found += [(each, by) for each in self._statements.get(key, ())]

    def matters(self, key: object) -> bool:
        return key in self._matters

    def watch_value(self, symbol: Symbol, by: Node) -> None:
        """Changes to all that can be reached from a symbol's value matter."""
        self._holders.append((symbol, by))

    @property
    def lists_subclasses(self) -> bool:
        return _SUBCLASSES in self._matters

    def watch_subclasses(self, by: Node) -> None:
        """Kept code lists subclasses, so deriving from a class changes it."""
        if not self.lists_subclasses:
            self.watch(_SUBCLASSES, by)
            self._version = -1

    def take(self) -> list[tuple[Statement, Node]]:
        """The statements found since the last call, each with the node that it may change."""
        heap = self._heap
        if heap.version != self._version:
            self._version, self._reached, self._explored = heap.version, set(), 0
        for symbol, by in self._holders[self._explored :]:
            for thing in reachable([*heap.ever.get(symbol, ()), heap.module(symbol.unit)], self._reached):
                self.watch(thing, by)
                if self.lists_subclasses:
                    self.watch((thing, _SUBCLASSES), by)
        self._explored = len(self._holders)
        found, self._found = self._found, []
        return sorted(found, key=lambda pair: pair[0].time)
