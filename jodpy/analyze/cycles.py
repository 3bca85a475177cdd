"""Import cycles, and which of them stop a module from loading."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from jodpy.analyze.codebase import Codebase
from jodpy.analyze.effects import at_load_time, is_called
from jodpy.analyze.graphs import components
from jodpy.program.graph import Statement, Symbol, Unit, statement_of
from jodpy.source.model import OPTIONAL


class Failure(NamedTuple):
    first: Unit  # the module whose import fails
    statement: Statement
    missing: str

    def __str__(self) -> str:
        return f"importing {self.first.name} fails, because {self.missing} is needed before it is defined"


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
    found: list[Failure] = []
    for cycle in components(units, loaded_by):
        members = set(cycle)
        needs = {
            statement: [each for each in _needs(code, statement, through_calls) if each.unit in members]
            for unit in cycle
            for statement in _running(unit)
        }
        for first in sorted(cycle, key=repr) if any(needs.values()) else ():
            rehearsal = _Rehearsal(needs, members, first)
            for unit in (*code.loader.packages_of(first), first):
                rehearsal.run(unit)
            found += rehearsal.failures
    return found


def _needs(code: Codebase, statement: Statement, through_calls: bool) -> Iterator[Symbol]:
    """The other modules' globals that a statement cannot run without."""
    for found in statement.part.imports:
        source = code.resolver.imported_module(statement, found)
        is_sure = found.name and not found.flags & OPTIONAL
        if is_sure and isinstance(source, Unit) and not code.loader.child(source, found.name):
            yield code.resolver.own_symbol(source, found.name)
    uses = [use for use in code.uses(statement) if at_load_time(use)] if statement.part.active else []
    yield from (use.symbol for use in uses if use.links > 1 and not use.ref.flags & OPTIONAL)
    called = [each for use in uses if through_calls and is_called(use) for each in code.sources(use.symbol)]
    yield from (use.symbol for use in code.uses_within(called) if use.symbol.unit is not statement.unit)


class _Rehearsal:
    """Follows one import through a cycle, as Python would."""

    def __init__(self, needs: dict[Statement, list[Symbol]], cycle: set[Unit], first: Unit) -> None:
        self.needs, self.unloaded, self.first = needs, set(cycle), first
        self.waiting: dict[Unit, int] = {}  # the statement at which each unfinished module stands
        self.failures: list[Failure] = []

    def run(self, unit: Unit) -> None:
        if unit not in self.unloaded:
            return
        self.unloaded.remove(unit)
        for statement in _running(unit):
            self.waiting[unit] = statement.number
            for each in statement.imported:
                self.run(each)
            early = filter(self._is_early, self.needs[statement]) if len(self.waiting) > 1 else ()
            self.failures += [Failure(self.first, statement, each.full_name) for each in early]
        self.waiting.pop(unit, None)

    def _is_early(self, symbol: Symbol) -> bool:
        numbers = [statement_of(each).number for each in symbol.binders]
        return symbol.unit in self.waiting and bool(numbers) and min(numbers) >= self.waiting[symbol.unit]
