"""Finds the statements that may change what is live. An object is live if the statement that makes it is kept."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from itertools import islice

from jodpy.effects import Analysis
from jodpy.effects.abstract import OUTSIDE_CLASS, AbstractObject, ModuleObject, Values
from jodpy.program.graph import Node, Statement, Symbol
from jodpy.program.reflection import reflections_in

SUBCLASSES = "__subclasses__"


class Changers:
    """Matches what statements change with what is kept, in whichever order the two become known."""

    def __init__(self, analysis: Analysis, kept: Mapping[Node, object]) -> None:
        self._analysis, self._kept = analysis, kept
        self.lists_subclasses = False  # kept code uses `__subclasses__`, so it can tell when a class is derived
        self._waiting: dict[Node, list[tuple[Statement, str]]] = defaultdict(list)  # by the node that they change
        self._found: list[tuple[Statement, Node, str]] = []
        self._explored = 0  # how many kept nodes were looked up in `_waiting`
        self._subclasses: list[tuple[Statement, AbstractObject]] = []  # not yet watched, each with a base
        self._listers: dict[bool, Statement] = {}  # code that lists subclasses; True for those of outside bases

    def add(self, statement: Statement, touched: Values) -> None:
        """Note what a statement changes. It also counts as changing the `touched` objects, which it reads or holds."""
        effects = self._analysis.of(statement)
        for changed in effects.rebinds:
            self._watch(changed, statement, "may be changed by")
        for found in effects.changes | touched:
            how = "may be changed by" if found in effects.changes else "may be changed or held by"
            self._watch(found.maker, statement, how)
        self._subclasses += [(statement, base) for base in effects.subclassed]

    def _watch(self, node: Node | None, statement: Statement, how: str) -> None:
        if node and node in self._kept:
            self._found.append((statement, node, how))
        elif node:
            self._waiting[node].append((statement, how))

    def holder(self, changed: AbstractObject | Symbol) -> Node | None:
        """The kept node through which an object or a global is live."""
        if isinstance(changed, ModuleObject):
            return next((symbol for symbol in changed.unit.symbols.values() if symbol in self._kept), None)
        node = changed if isinstance(changed, Symbol) else changed.maker
        return self._by_name(node) if node and node in self._kept else None

    def _by_name(self, node: Node) -> Node:
        if not isinstance(node, Statement):
            return node
        symbols = (self._analysis.resolver.own_symbol(node.unit, name) for name in node.part.binds)
        return next((symbol for symbol in symbols if symbol in self._kept), node)

    def take(self) -> list[tuple[Statement, Node, str]]:
        """The statements found since the last call, each with a kept node that it may change, and how."""
        for node in islice(self._kept, self._explored, None):
            self._found += [(statement, node, how) for statement, how in self._waiting.pop(node, ())]
        self._explored = len(self._kept)
        found, self._found = sorted(self._found, key=lambda match: (match[0].time, match[2], repr(match[1]))), []
        return [(statement, self._by_name(node), how) for statement, node, how in found]

    # ---- a class knows its subclasses ----

    @property
    def lists_outside_subclasses(self) -> bool:
        return True in self._listers

    def note_listing(self, by: Statement) -> None:
        """Note a kept statement that uses `__subclasses__`."""
        resolver, self.lists_subclasses = self._analysis.resolver, True
        named = [use for use in resolver.uses(by) if use.rest[:1] == [SUBCLASSES]]
        binders = [binder for use in named for binder in getattr(resolver.origin(use.symbol), "binders", ()) or [None]]
        listings = sum(found.what == SUBCLASSES for found in reflections_in(resolver, by))
        self._listers.setdefault(False, by)
        if not (0 < len(named) == listings and all(binder and binder.part.kind == "class" for binder in binders)):
            self._listers.setdefault(True, by)

    def watch_subclasses(self, may_be_listed: Callable[[Statement], bool]) -> None:
        """Deriving from a class changes it, if kept code lists subclasses or if other code may list this class's."""
        pairs, self._subclasses = self._subclasses, []
        for statement, base in pairs:
            lister = self._listers.get(base is OUTSIDE_CLASS)
            if lister or (base.maker and may_be_listed(base.maker)):
                self._watch(base.maker or lister, statement, "may show the subclass")
            else:
                self._subclasses.append((statement, base))
