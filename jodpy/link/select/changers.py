"""Finds the statements that may change a live object: one that kept code can reach."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import islice

from jodpy.effects import Analysis
from jodpy.effects.abstract import OUTSIDE_CLASS, Values, reachable
from jodpy.program.graph import Node, Statement, Symbol
from jodpy.program.reflection import reflections_in

_SUBCLASSES = "__subclasses__"


class Changers:
    """Matches what statements change with what is live, in whichever order the two become known."""

    def __init__(self, analysis: Analysis, kept: Mapping[Node, object]) -> None:
        self._analysis, self._kept = analysis, kept
        # A key is an abstract object, a symbol, or a class paired with _SUBCLASSES.
        self._changers: dict[object, list[Statement]] = defaultdict(list)
        self.live: dict[object, Node] = {}  # with the kept node that reaches it
        self._found: list[tuple[Statement, Node]] = []
        self._explored = 0  # how many of the kept nodes
        self._reached: Values = set()
        self._version = 0

    def add(self, statement: Statement) -> None:
        effects = self._analysis.of(statement)
        for key in (*effects.changes, *effects.rebinds, *((base, _SUBCLASSES) for base in effects.subclassed)):
            self._changers[key].append(statement)
            if key in self.live:
                self._found.append((statement, self.live[key]))

    def _watch(self, key: object, by: Node) -> None:
        if key not in self.live:
            self.live[key] = by
            self._found += [(statement, by) for statement in self._changers.get(key, ())]

    @property
    def lists_subclasses(self) -> bool:
        return _SUBCLASSES in self.live

    def watch_subclasses(self, by: Statement) -> None:
        """Kept code lists subclasses, so deriving from a class changes it."""
        if not self._lists_only_stored_classes(by):
            self._watch((OUTSIDE_CLASS, _SUBCLASSES), by)
        if not self.lists_subclasses:
            self._watch(_SUBCLASSES, by)
            self._version = -1

    def _lists_only_stored_classes(self, statement: Statement) -> bool:
        resolver = self._analysis.resolver
        named = [use for use in resolver.uses(statement) if use.rest[:1] == [_SUBCLASSES]]
        binders = [binder for use in named for binder in getattr(resolver.origin(use.symbol), "binders", [None])]
        listings = sum(found.what == _SUBCLASSES for found in reflections_in(resolver, statement))
        return len(named) == listings and all(binder and binder.part.kind == "class" for binder in binders)

    def take(self) -> list[tuple[Statement, Node]]:
        """The statements found since the last call, each with a kept node that it may change."""
        if self._analysis.version != self._version:
            self._version, self._reached, self._explored = self._analysis.version, set(), 0
        for node in islice(self._kept, self._explored, None):
            for found in reachable(self._held_by(node), self._reached):
                self._watch(found, node)
                if self.lists_subclasses:
                    self._watch((found, _SUBCLASSES), node)
        self._explored = len(self._kept)
        changers, self._found = self._found, []
        return sorted(changers, key=lambda pair: pair[0].time)

    def _held_by(self, node: Node) -> Values:
        if isinstance(node, Symbol):
            self._watch(node, node)
            return self._analysis.ever.get(node, set()) | {self._analysis.module(node.unit)}
        if not isinstance(node, Statement) or not (escapes := self._analysis.of(node).escapes):
            return set()
        # A library may go on using what a kept statement gave it, for as long as something holds that.
        symbols = (self._analysis.resolver.own_symbol(node.unit, name) for name in node.part.binds)
        return escapes.union(*(self._analysis.ever.get(symbol, ()) for symbol in symbols))
