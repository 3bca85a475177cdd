"""Import cycles, and which of them stop a module from loading."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import NamedTuple, TypeVar

from jodpy.analyze.codebase import Codebase
from jodpy.analyze.effects import at_load_time
from jodpy.link.graph import Statement, Symbol, Unit, statement_of
from jodpy.source.model import OPTIONAL

T = TypeVar("T", bound=Hashable)


class Failure(NamedTuple):
    first: Unit  # the module whose import fails
    statement: Statement
    missing: str

    def __str__(self) -> str:
        return f"importing {self.first.name} fails, because {self.missing} is needed before it is defined"


def components(starts: Iterable[T], successors: Callable[[T], Iterable[T]]) -> list[list[T]]:
    """The strongly connected components of two or more nodes, by Tarjan's method without recursion."""
    low: dict[T, int] = {}
    done: set[T] = set()
    path: list[T] = []
    found = []
    for start in starts:
        stack: list[tuple[T, int, Iterator[T]]] = []
        entering: T | None = None if start in low else start
        while stack or entering is not None:
            if entering is not None:
                low[entering] = len(path)
                stack.append((entering, len(path), iter(successors(entering))))
                path.append(entering)
            node, position, pending = stack[-1]
            entering = next((each for each in pending if each not in low), None)
            if entering is None:
                stack.pop()
                low[node] = min([low[node], *(low[each] for each in successors(node) if each not in done)])
                if low[node] == position:
                    found.append(path[position:])
                    done.update(path[position:])
                    del path[position:]
    return [each for each in found if len(each) > 1]


def _running(unit: Unit) -> list[Statement]:
    return [each for each in unit.statements if each.part.kind != "main"]


def imported_by(unit: Unit) -> list[Unit]:
    """The modules that a unit names in its load-time imports, without the packages above them."""
    loads = (each.loads.get(found) for each in _running(unit) for found in each.part.imports)
    return list(dict.fromkeys(units[-1] for units in loads if units and units[-1] is not unit))


def import_cycles(units: Iterable[Unit]) -> list[list[Unit]]:
    return components(units, imported_by)


def failures(code: Codebase, units: Iterable[Unit]) -> list[Failure]:
    """For each module in a cycle with one of `units`, why it cannot be the first to be imported."""

    def loaded_by(unit: Unit) -> list[Unit]:
        loads = (each.loads.get(found, ()) for each in _running(unit) for found in each.part.imports)
        return [each for units in loads for each in units]

    cycles = components(units, loaded_by)
    return list(filter(None, (_Rehearsal(code, set(cycle), first).failure() for cycle in cycles for first in cycle)))


class _Rehearsal:
    """Follows one import through a cycle, as Python would."""

    def __init__(self, code: Codebase, cycle: set[Unit], first: Unit) -> None:
        self.code, self.cycle, self.first = code, cycle, first
        self.begun: set[Unit] = set()
        self.waiting: dict[Unit, int] = {}  # the statement at which each unfinished module stands

    def failure(self) -> Failure | None:
        return next(
            (each for unit in (*self.code.loader.packages_of(self.first), self.first) for each in self._run(unit)), None
        )

    def _run(self, unit: Unit) -> Iterator[Failure]:
        if unit in self.begun or unit not in self.cycle:
            return
        self.begun.add(unit)
        for statement in _running(unit):
            self.waiting[unit] = statement.number
            needed: list[Symbol] = []
            for found in statement.part.imports:
                loads = statement.loads.get(found, [])
                for each in loads:
                    yield from self._run(each)
                if (
                    found.name
                    and loads
                    and not found.flags & OPTIONAL
                    and not self.code.loader.child(loads[-1], found.name)
                ):
                    is_member = len(loads) == found.module.count(".") + 1 and loads[-1] in self.waiting
                    needed += [self.code.resolver.own_symbol(loads[-1], found.name)] if is_member else []
            if len(self.waiting) > 1 and statement.part.active:
                uses = filter(at_load_time, self.code.uses(statement))
                needed += [use.symbol for use in uses if use.links > 1 and not use.ref.flags & OPTIONAL]
            yield from (Failure(self.first, statement, each.full_name) for each in needed if self._is_early(each))
        self.waiting.pop(unit, None)

    def _is_early(self, symbol: Symbol) -> bool:
        numbers = [statement_of(each).number for each in symbol.binders]
        return symbol.unit in self.waiting and bool(numbers) and min(numbers) >= self.waiting[symbol.unit]
