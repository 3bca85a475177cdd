"""Reaching definitions: which of the statements that bind a name can give the value that is read."""

from bisect import bisect_left, bisect_right

from jodpy.program import stdlib
from jodpy.program.graph import Binder, Binding, Outside, Statement, Symbol, Use, statement_of
from jodpy.program.resolve import Resolver
from jodpy.source.model import DELAYED, LATE, NESTED


class Binders:
    def __init__(self, resolver: Resolver) -> None:
        self.resolver = resolver
        self._finished: set[Symbol] = set()
        self._superseded: list[tuple[Binder, Statement, Symbol]] = []  # each with the statement that replaces it

    def needed(self, symbol: Symbol, use: Use | None) -> list[Binder]:
        """The binders that reach `use` if it runs on import, or else those of the final value."""
        if use and not use.ref.flags & LATE and use.statement.unit is symbol.unit and not symbol.home:
            own = symbol.binders[_position(symbol, use.statement.number) : _position(symbol, use.statement.number + 1)]
            later = self.needed(symbol, None) if use.ref.flags & DELAYED else []
            return self.before(use.statement, symbol) + own + later
        if symbol in self._finished:
            return []
        self._finished.add(symbol)
        if symbol.home or not symbol.binders:
            return [*symbol.binders, *symbol.late_binders]
        lasting = self._from_last_sure(symbol.binders, symbol)
        earlier = symbol.binders[: len(symbol.binders) - len(lasting)]
        self._superseded += [(binder, statement_of(lasting[0]), symbol) for binder in earlier]
        overloads = [binder for binder in earlier if binder.part.kind == "function" and binder.part.active]
        return overloads + lasting

    def before(self, statement: Statement, symbol: Symbol) -> list[Binder]:
        """The binders whose value `symbol` may have when `statement` starts."""
        return self._from_last_sure(symbol.binders[: _position(symbol, statement.number)], symbol)

    def seen_meanwhile(self, running: list[Statement]) -> list[tuple[Binder, Symbol]]:
        """The overwritten binders whose value a function may still read, as one of `running` runs before it goes."""
        times = sorted(statement.time for statement in running)
        return [
            (binder, symbol)
            for binder, successor, symbol in self._superseded
            if bisect_right(times, successor.time) > bisect_right(times, statement_of(binder).time)
        ]

    def surely_binds(self, binder: Binder, symbol: Symbol) -> bool:
        if not isinstance(binder, Binding) or binder.found.name != "*":
            return symbol.name in binder.part.sure
        if binder in self.resolver.doubtful or binder.found.flags & NESTED:
            return False
        target = self.resolver.target(binder)
        if isinstance(target, Outside):
            return stdlib.star_names(target.module) is not None
        return not isinstance(target, Symbol) or any(target.name in source.part.sure for source in target.binders)

    def _from_last_sure(self, binders: list[Binder], symbol: Symbol) -> list[Binder]:
        sure = next((statement_of(binder) for binder in reversed(binders) if self.surely_binds(binder, symbol)), None)
        return binders[_position(symbol, sure.number) if sure else 0 :]


def _position(symbol: Symbol, number: int) -> int:
    """How many of a global's binders come before the statement with this number."""
    return bisect_left(symbol.binders, number, key=lambda binder: statement_of(binder).number)
