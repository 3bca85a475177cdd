"""What a move or a merge must know of the order in which things happen as modules load."""

import re
from collections.abc import Callable, Collection, Iterable
from functools import partial

from jodpy.analyze.codebase import Codebase, is_star
from jodpy.analyze.cycles import loaded_by
from jodpy.analyze.effects import at_load_time, first_effect
from jodpy.link import libraries
from jodpy.link.graph import Statement, Symbol, Unit, Use, statement_of
from jodpy.link.references import reads
from jodpy.refactor.draft import Draft
from jodpy.source.model import DELETE, LATE, LAZY, READ, STORE, SUPPLIED, WEAK

_STOPS = re.compile(r"^(assert | {0,4}raise )", re.MULTILINE)


def needed_to_run(code: Codebase, statement: Statement) -> list[Symbol]:
    """The definitions that a statement may read as its module loads, through the functions that it names."""
    uses = (use for use in code.uses(statement) if at_load_time(use) and reads(use))
    return code.reached(source for use in uses for source in code.sources(use.symbol))


def first_to_need(code: Codebase, statements: Iterable[Statement], symbols: Collection[Symbol]) -> Statement | None:
    return next((each for each in statements if any(one in symbols for one in needed_to_run(code, each))), None)


def may_come_early(use: Use) -> bool:
    """Whether a global may be read when nothing but a star import, if that, has bound it."""
    symbol = use.symbol
    own = [each for each in symbol.binders if not is_star(each)]
    if not own or symbol.home or not use.ref.flags & READ or use.ref.flags & (SUPPLIED | LAZY | WEAK):
        return False
    sure = [each.number for each in map(statement_of, own) if symbol.name in each.part.sure or each.part.kind == "main"]
    if not sure:
        return symbol.name in libraries.BUILTINS
    return at_load_time(use) and use.statement.unit is symbol.unit and use.statement.number <= sure[0]


def rebindings(code: Codebase, symbol: Symbol) -> list[Use]:
    """Where a global gets a new value after its module has loaded. A copy made by an import would miss it."""
    stores = (use for use in code.uses_of(symbol) if use.ref.flags & (STORE | DELETE) and not use.rest)
    late = (use for use in stores if use.ref.flags & LATE or use.links > 1 or use.statement.part.kind == "main")
    return [use for use in late if use.symbol is symbol]


def closure(starts: Iterable[Unit], step: Callable[[Unit], list[Unit]]) -> list[Unit]:
    found = list(starts)
    for each in found:
        found += [other for other in dict.fromkeys(step(each)) if other not in found]
    return found


def guard_of(code: Codebase, unit: Unit) -> Statement | None:
    """A sign that a module does not load everywhere: it checks something and raises, or is imported under a test."""
    checks = (each for each in unit.statements if each.part.kind == "statement" and _STOPS.search(each.code))
    guarded = (
        statement
        for other in code.units(unit.name.rpartition(".")[2])
        for statement in other.statements
        if statement.part.kind == "statement"
        and any(unit in statement.loads[each][-1:] for each in statement.part.imports)
    )
    return next(checks, None) or next(guarded, None)


def newly_loaded(code: Codebase, importer: Unit, target: Unit) -> list[Unit]:
    """The modules that an import of `target` would run, and that `importer` does not surely run already."""
    sure = partial(loaded_by, surely=True)
    before = closure([importer, *code.loader.packages_of(importer)], sure)
    return [each for each in closure([target], sure) if each not in before] if importer.statements else []


def doubt_new_imports(draft: Draft) -> None:
    code = draft.code
    for importer, target in draft.imported:
        for unit in newly_loaded(code, importer, target):
            if guard := guard_of(code, unit):
                draft.doubt(
                    guard.unit,
                    guard.part.code,
                    f"{importer.label} would import {unit.name}, which may not load everywhere",
                )
            elif effect := first_effect(code, unit):
                reason = f"this would now run when {importer.label} is loaded; shared words belong in a plain module"
                draft.doubt(unit, effect.part.code, reason)
