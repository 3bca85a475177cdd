"""What a move or a merge must know of the order in which things happen as modules load."""

from collections.abc import Collection, Iterable

from jodpy.analyze.codebase import Codebase
from jodpy.analyze.cycles import imported_by
from jodpy.analyze.effects import at_load_time, first_effect
from jodpy.link.graph import Statement, Symbol, Unit, Use
from jodpy.link.references import reads
from jodpy.refactor.draft import Draft
from jodpy.source.model import DELETE, LATE, STORE


def needed_to_run(code: Codebase, statement: Statement) -> list[Symbol]:
    """The definitions that a statement may read as its module loads, through the functions that it names."""
    uses = (use for use in code.uses(statement) if at_load_time(use) and reads(use))
    return code.reached(source for use in uses for source in code.sources(use.symbol))


def first_to_need(code: Codebase, statements: Iterable[Statement], symbols: Collection[Symbol]) -> Statement | None:
    return next((each for each in statements if any(one in symbols for one in needed_to_run(code, each))), None)


def rebindings(code: Codebase, symbol: Symbol) -> list[Use]:
    """Where a global gets a new value after its module has loaded. A copy made by an import would miss it."""
    stores = (use for use in code.uses_of(symbol) if use.ref.flags & (STORE | DELETE) and not use.rest)
    late = (use for use in stores if use.ref.flags & LATE or use.links > 1 or use.statement.part.kind == "main")
    return [use for use in late if use.symbol is symbol]


def loaded_with(code: Codebase, unit: Unit) -> list[Unit]:
    """A module, and the stored modules that its imports name in turn."""
    found = [unit]
    for each in found:
        found += [other for other in imported_by(each) if other not in found]
    return found


def doubt_new_imports(draft: Draft, home: Unit) -> None:
    """Doubt making modules import `home`, if that runs something which they did not run before."""
    code = draft.code
    effect = first_effect(code, home)
    for unit in list(draft.edits) if effect else ():
        if (
            effect
            and home not in (*loaded_with(code, unit), *code.loader.packages_of(unit))
            and _imports(draft, unit, home)
        ):
            draft.doubt(home, effect.part.code, f"this would now run when {unit.label} is loaded")


def _imports(draft: Draft, unit: Unit, home: Unit) -> bool:
    last = home.name.rpartition(".")[2]
    return any("import " in each.text and last in each.text for each in draft.edits[unit])
