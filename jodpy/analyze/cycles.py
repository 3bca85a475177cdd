"""Import cycles, and which of them stop a module from loading."""

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from jodpy.program.codebase import Codebase
from jodpy.program.graph import Statement, Symbol, Unit, statement_of
from jodpy.program.load_order import LoadOrder, Run
from jodpy.program.traversal import components
from jodpy.source.model import OPTIONAL


class Failure(NamedTuple):
    first: Unit  # the module whose import fails
    statement: Statement
    missing: str

    def __str__(self) -> str:
        return f"importing {self.first.name} fails, because {self.missing} is needed before it is defined"


def named_imports(unit: Unit) -> list[Unit]:
    """The modules that a unit names in its load-time imports, without the packages above them."""
    loads = ((found, user.loads.get(found, [])) for user in _running(unit) for found in user.part.imports)
    named = (units[-1] for imported, units in loads if len(units) > imported.module.count("."))
    return [module for module in dict.fromkeys(named) if module is not unit]


def _all_imports(unit: Unit) -> list[Unit]:
    """All the modules that a unit's load-time imports run."""
    return [loaded for statement in _running(unit) for loaded in statement.imported]


def import_cycles(units: Iterable[Unit]) -> list[list[Unit]]:
    return components(units, named_imports)


def reported_cycles(units: list[Unit], failing: Collection[Unit]) -> list[list[Unit]]:
    """The cycles through `units`. One that passes through a package's `__init__` counts only if it fails."""
    broken = [cycle for cycle in components(units, _all_imports) if any(unit in failing for unit in cycle)]
    covered, asked = {unit for cycle in broken for unit in cycle}, set(units)
    fragile = [cycle for cycle in import_cycles(units) if cycle[0] not in covered]
    return [cycle for cycle in (*broken, *fragile) if asked.intersection(cycle)]


def failures(code: Codebase, units: Iterable[Unit], through_calls: bool = False) -> list[Failure]:
    """For each module in a cycle with one of `units`, why it cannot be the first to be imported.

    With `through_calls`, all the functions that a statement names are taken to run, which may be too much.
    """
    found, order = [], LoadOrder(code)
    for cycle in components(units, _all_imports):
        members, statements = set(cycle), (statement for unit in cycle for statement in _running(unit))
        needs = [(user, symbol) for user in statements for symbol in _needs(code, user, through_calls)]
        needs = [(user, symbol) for user, symbol in needs if symbol.unit in members and symbol.binders]
        # Python imports a module's packages first, so the outermost one in the cycle is where the cycle is entered.
        entrances = {unit: next(filter(members.__contains__, code.loader.packages_of(unit)), unit) for unit in cycle}
        missing = {first: list(_too_early(order.run(first), needs)) for first in set(entrances.values()) if needs}
        found += [Failure(unit, *need) for unit in sorted(cycle, key=repr) for need in missing.get(entrances[unit], ())]
    return found


def _too_early(run: Run, needs: list[tuple[Statement, Symbol]]) -> Iterator[tuple[Statement, str]]:
    """The globals that are read when their module has begun to load, but has not yet bound them."""
    for user, symbol in sorted(needs, key=lambda need: run.get(need[0], 0)):
        if run.get(symbol.unit, len(run)) < run.get(user, 0) <= run.get(statement_of(symbol.binders[0]), 0):
            yield user, symbol.full_name


def _running(unit: Unit) -> list[Statement]:
    return [statement for statement in unit.statements if statement.part.kind != "main"]


def _needs(code: Codebase, statement: Statement, through_calls: bool) -> Iterator[Symbol]:
    """The other modules' globals that a statement cannot run without."""
    for imported in statement.part.imports:
        source = code.resolver.imported_module(statement, imported)
        is_sure = imported.name and not imported.flags & OPTIONAL
        if is_sure and isinstance(source, Unit) and not code.loader.child(source, imported.name):
            yield code.resolver.own_symbol(source, imported.name)
    uses = [use for use in code.uses(statement) if use.at_load_time] if statement.part.active else []
    yield from (use.symbol for use in uses if use.links > 1 and not use.ref.flags & OPTIONAL)
    called = [source for use in uses if through_calls and use.is_called for source in code.sources(use.symbol)]
    yield from (use.symbol for use in code.uses_within(called) if use.symbol.unit is not statement.unit)
