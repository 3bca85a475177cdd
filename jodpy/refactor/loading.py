"""What a move or a merge must know of the order in which things happen as modules load."""

import re
from collections.abc import Collection, Iterable, Iterator
from functools import partial

from jodpy.analyze.codebase import Codebase, is_star
from jodpy.analyze.cycles import loaded_by
from jodpy.analyze.effects import at_load_time, changers_of, effect_of, first_effect
from jodpy.analyze.graphs import closure
from jodpy.link import libraries
from jodpy.link.graph import Binding, Statement, Symbol, Unit, Use, statement_of
from jodpy.link.references import reads
from jodpy.refactor.draft import Draft
from jodpy.refactor.state import state_in
from jodpy.source.model import DELETE, LATE, LAZY, READ, STORE, SUPPLIED, WEAK

_STOPS = re.compile(r"^(assert | {0,4}raise )", re.MULTILINE)
_SETS_UP = {"dotenv": "os", "site": "sys"}  # libraries whose set-up shows in another


def needed_to_run(code: Codebase, statement: Statement) -> list[Symbol]:
    """The definitions that a statement may read as its module loads, through the functions that it names."""
    return code.reached(source for use in _early(code, statement) for source in code.sources(use.symbol))


def first_to_need(code: Codebase, statements: Iterable[Statement], symbols: Collection[Symbol]) -> Statement | None:
    return next((each for each in statements if any(one in symbols for one in needed_to_run(code, each))), None)


def lasting_effect(draft: Draft, unit: Unit) -> Statement | None:
    """Why a module must still be imported: it does set-up, or it fills or changes a word that leaves it."""
    code = draft.code
    gone = {
        code.resolver.own_symbol(unit, name) for each in draft.cuts if each.unit is unit for name in each.part.binds
    }
    staying = (each for each in unit.statements if each not in draft.cuts and each.part.kind != "main") if gone else ()
    acting = (
        each for each in staying if effect_of(code, each) or (each.part.kind == "statement" and not each.part.binds)
    )
    return first_effect(code, unit, draft.cuts) or first_to_need(code, acting, gone)


def doubt_timing(draft: Draft, statement: Statement) -> None:
    """A statement that will run at another time must not compute from what other code changes or sets up."""
    code = draft.code
    needed = needed_to_run(code, statement) if statement.part.kind == "statement" and _computes(code, statement) else []
    for symbol in needed:
        others = (
            each for each in statement.unit.statements if each not in draft.cuts and each.part.kind == "statement"
        )
        is_shared = next(state_in(code, symbol), None) and first_to_need(code, others, [symbol])
        if is_shared or any(changers_of(code, symbol)):
            draft.doubt(statement.unit, statement.part.code, f"this may read {symbol.name} before or after it changes")
    doubt_set_up(draft, statement, imports=True)


def doubt_set_up(draft: Draft, statement: Statement, imports: bool) -> None:
    """`imports` says whether the imports that it needs would run elsewhere too."""
    for set_up in _set_up_for(draft.code, statement, imports):
        draft.doubt(set_up.unit, set_up.part.code, f"the code at {statement.place()} may need this to run first")


def _computes(code: Codebase, statement: Statement) -> bool:
    """Whether it does more as it loads than name things, as a table of functions does."""
    return any(use.ref.after or _is_noun(code, use) for use in _early(code, statement))


def _is_noun(code: Codebase, use: Use) -> bool:
    return any(each.part.kind == "statement" and each is not use.statement for each in code.definitions(use.symbol))


def _early(code: Codebase, statement: Statement) -> list[Use]:
    return [use for use in code.uses(statement) if at_load_time(use) and reads(use)]


def _set_up_for(code: Codebase, statement: Statement, imports: bool) -> Iterator[Statement]:
    """The statements above it that configure a library which it calls as it loads, or the path of its imports."""
    called = [use for use in _early(code, statement) if use.ref.after]
    called += code.uses_within([source for use in called for source in code.sources(use.symbol)])
    used = {code.resolver.outside_name(use).partition(".")[0] for use in called} - {"", "builtins", "logging"}
    heads = ((use.via or [use.symbol])[0] for use in code.uses(statement))
    bindings = (each for head in heads for each in head.binders if isinstance(each, Binding))
    if imports and not all(libraries.is_standard(each.found.module) for each in bindings):
        used.add("sys")
    for other in statement.unit.statements if used else ():
        if other.number < statement.number and other.part.kind == "statement" and (use := effect_of(code, other, True)):
            library = code.resolver.outside_name(use).partition(".")[0]
            if _SETS_UP.get(library, library) in used and code.resolver.outside_name(use) != "sys.exit":
                yield other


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
    before = set(closure([importer, *code.loader.packages_of(importer)], sure))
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
