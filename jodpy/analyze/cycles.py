"""Import cycles, and which of them stop a module from loading."""

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from jodpy.program.codebase import Codebase
from jodpy.program.graph import Statement, Symbol, Unit, statement_of
from jodpy.program.traversal import components
from jodpy.source.model import OPTIONAL


class Failure(NamedTuple):
    first: Unit  # the module whose import fails
    statement: Statement
    missing: str

    def __str__(self) -> str:
        return f"importing {self.first.name} fails, because {self.missing} is needed before it is defined"


class _Step(NamedTuple):
    """A statement that imports modules of its cycle, or needs their globals."""

    statement: Statement
    imports: list[Unit]
    needs: list[tuple[Symbol, int]]  # each with the number of the first statement that binds it


def imported_by(unit: Unit) -> list[Unit]:
    """The modules that a unit names in its load-time imports, without the packages above them."""
    loads = (
        (found, statement.loads.get(found, [])) for statement in _running(unit) for found in statement.part.imports
    )
    named = (units[-1] for found, units in loads if len(units) > found.module.count("."))
    return [module for module in dict.fromkeys(named) if module is not unit]


def loaded_by(unit: Unit, surely: bool = False) -> list[Unit]:
    """All the modules that a unit's load-time imports run; if `surely`, not those under an `if` or a `try`."""
    statements = [statement for statement in _running(unit) if statement.part.kind == "import" or not surely]
    loads = (statement.loads.get(found, ()) for statement in statements for found in statement.part.imports)
    return [loaded for units in loads for loaded in units]


def import_cycles(units: Iterable[Unit]) -> list[list[Unit]]:
    return components(units, imported_by)


def reported_cycles(units: list[Unit], failing: Collection[Unit]) -> list[list[Unit]]:
    """The cycles through `units`. One that passes through a package's `__init__` counts only if it fails."""
    broken = [cycle for cycle in components(units, loaded_by) if any(unit in failing for unit in cycle)]
    covered, asked = {unit for cycle in broken for unit in cycle}, set(units)
    fragile = [cycle for cycle in import_cycles(units) if cycle[0] not in covered]
    return [cycle for cycle in (*broken, *fragile) if asked.intersection(cycle)]


def failures(code: Codebase, units: Iterable[Unit], through_calls: bool = False) -> list[Failure]:
    """For each module in a cycle with one of `units`, why it cannot be the first to be imported.

    With `through_calls`, all the functions that a statement names are taken to run, which may be too much.
    """
    found: list[Failure] = []
    for cycle in components(units, loaded_by):
        members = set(cycle)
        steps = {unit: list(_steps(code, unit, members, through_calls)) for unit in cycle}
        if not any(step.needs for unit in cycle for step in steps[unit]):
            continue
        # Python imports a module's packages first, so the outermost one in the cycle is where the cycle is entered.
        by_entrance: dict[Unit, list[tuple[Statement, str]]] = {}
        for first in sorted(cycle, key=repr):
            entrance = next(unit for unit in (*code.loader.packages_of(first), first) if unit in members)
            if entrance not in by_entrance:
                by_entrance[entrance] = _needed_too_early(entrance, steps)
            found += [Failure(first, *missing) for missing in by_entrance[entrance]]
    return found


def _running(unit: Unit) -> list[Statement]:
    return [statement for statement in unit.statements if statement.part.kind != "main"]


def _steps(code: Codebase, unit: Unit, cycle: set[Unit], through_calls: bool) -> Iterator[_Step]:
    for statement in _running(unit):
        imports = [imported for imported in statement.imported if imported in cycle]
        symbols = (symbol for symbol in _needs(code, statement, through_calls) if symbol.unit in cycle)
        needs = [(symbol, statement_of(symbol.binders[0]).number) for symbol in symbols if symbol.binders]
        if imports or needs:
            yield _Step(statement, imports, needs)


def _needs(code: Codebase, statement: Statement, through_calls: bool) -> Iterator[Symbol]:
    """The other modules' globals that a statement cannot run without."""
    for found in statement.part.imports:
        source = code.resolver.imported_module(statement, found)
        is_sure = found.name and not found.flags & OPTIONAL
        if is_sure and isinstance(source, Unit) and not code.loader.child(source, found.name):
            yield code.resolver.own_symbol(source, found.name)
    uses = [use for use in code.uses(statement) if use.at_load_time] if statement.part.active else []
    yield from (use.symbol for use in uses if use.links > 1 and not use.ref.flags & OPTIONAL)
    called = [source for use in uses if through_calls and use.is_called for source in code.sources(use.symbol)]
    yield from (use.symbol for use in code.uses_within(called) if use.symbol.unit is not statement.unit)


def _needed_too_early(first: Unit, steps: dict[Unit, list[_Step]]) -> list[tuple[Statement, str]]:
    """Follows one import through a cycle, as Python would."""
    begun: set[Unit] = set()
    waiting: dict[Unit, int] = {}  # the number of the statement at which each unfinished module stands
    missing: list[tuple[Statement, str]] = []

    def run(unit: Unit) -> None:
        begun.add(unit)
        for statement, imports, needs in steps[unit]:
            waiting[unit] = statement.number
            for imported in imports:
                if imported not in begun:
                    run(imported)
            for symbol, bound_at in needs if len(waiting) > 1 else ():
                if symbol.unit in waiting and bound_at >= waiting[symbol.unit]:
                    missing.append((statement, symbol.full_name))
        waiting.pop(unit, None)

    run(first)
    return missing
