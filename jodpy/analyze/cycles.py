"""Import cycles, and which of them stop a module from loading."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import NamedTuple, TypeVar

from jodpy.analyze.codebase import Codebase
from jodpy.analyze.effects import at_load_time, is_called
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


def loaded_by(unit: Unit, surely: bool = False) -> list[Unit]:
    """All the modules that a unit's load-time imports run; if `surely`, not those under an `if` or a `try`."""
    statements = [each for each in _running(unit) if each.part.kind == "import" or not surely]
    loads = (each.loads.get(found, ()) for each in statements for found in each.part.imports)
    return [each for units in loads for each in units]


def failures(code: Codebase, units: Iterable[Unit], through_calls: bool = False) -> list[Failure]:
    """For each module in a cycle with one of `units`, why it cannot be the first to be imported.

    With `through_calls`, all the functions that a statement names are taken to run, which may be too much.
    """
    cycles = map(set, components(units, loaded_by))
    rehearsals = (_Rehearsal(code, each, first, through_calls) for each in cycles for first in sorted(each, key=repr))
    return [failure for each in rehearsals for failure in each.failures()]


class _Rehearsal:
    """Follows one import through a cycle, as Python would."""

    def __init__(self, code: Codebase, cycle: set[Unit], first: Unit, through_calls: bool) -> None:
        self.code, self.cycle, self.first, self.through_calls = code, cycle, first, through_calls
        self.begun: set[Unit] = set()
        self.waiting: dict[Unit, int] = {}  # the statement at which each unfinished module stands

    def failures(self) -> Iterator[Failure]:
        for unit in (*self.code.loader.packages_of(self.first), self.first):
            yield from self._run(unit)

    def _run(self, unit: Unit) -> Iterator[Failure]:
        if unit in self.begun or unit not in self.cycle:
            return
        self.begun.add(unit)
        for statement in _running(unit):
            self.waiting[unit] = statement.number
            for found in statement.part.imports:
                for each in statement.loads.get(found, ()):
                    yield from self._run(each)
            early = filter(self._is_early, self._needs(statement)) if len(self.waiting) > 1 else ()
            yield from (Failure(self.first, statement, each.full_name) for each in early)
        self.waiting.pop(unit, None)

    def _needs(self, statement: Statement) -> Iterator[Symbol]:
        """The other modules' globals that a statement cannot run without."""
        code = self.code
        for found in statement.part.imports:
            source = code.resolver.imported_module(statement, found)
            is_sure = found.name and not found.flags & OPTIONAL
            if is_sure and isinstance(source, Unit) and not code.loader.child(source, found.name):
                yield code.resolver.own_symbol(source, found.name)
        uses = [use for use in code.uses(statement) if at_load_time(use)] if statement.part.active else []
        yield from (use.symbol for use in uses if use.links > 1 and not use.ref.flags & OPTIONAL)
        called = [each for use in uses if self.through_calls and is_called(use) for each in code.sources(use.symbol)]
        for maker in (each for symbol in code.reached(called) for each in code.makers(symbol)):
            yield from (use.symbol for use in code.uses(maker) if use.symbol.unit is not statement.unit)

    def _is_early(self, symbol: Symbol) -> bool:
        numbers = [statement_of(each).number for each in symbol.binders]
        return symbol.unit in self.waiting and bool(numbers) and min(numbers) >= self.waiting[symbol.unit]
