"""What a move or a merge must know of the order in which things happen as modules load."""

import re
from collections.abc import Collection, Iterable, Iterator
from functools import partial

from jodpy.analyze.codebase import Codebase, is_star
from jodpy.analyze.cycles import loaded_by
from jodpy.analyze.effects import at_load_time, changers_of
from jodpy.analyze.graphs import closure
from jodpy.effects import libraries
from jodpy.program.graph import Binding, Statement, Symbol, Unit, Use, statement_of
from jodpy.program.references import reads
from jodpy.refactor.draft import Draft
from jodpy.source.model import DELETE, LATE, LAZY, READ, STORE, SUPPLIED, WEAK

_STOPS = re.compile(r"^(assert | {0,4}raise )", re.MULTILINE)
_SETS_UP = {"dotenv": "os", "site": "sys"}  # libraries whose set-up shows in another


def needed_to_run(code: Codebase, statement: Statement) -> list[Symbol]:
    """The definitions that a statement may read as its module loads, through the functions that it names."""
    return code.reached(source for use in _early(code, statement) for source in code.sources(use.symbol))


def first_to_need(code: Codebase, statements: Iterable[Statement], symbols: Collection[Symbol]) -> Statement | None:
    return next((each for each in statements if any(one in symbols for one in needed_to_run(code, each))), None)


def lasting_effect(draft: Draft, binding: Binding, source: Unit) -> Statement | None:
    """Why an import must still load `source`: it, or a module that only it loads, does set-up or changes others."""
    importer = binding.statement.unit
    above = (each for one in importer.statements if one.number < binding.statement.number for each in _sure_loads(one))
    packages = (*draft.code.loader.packages_of(importer), *draft.code.loader.packages_of(source))

    def sure(unit: Unit) -> list[Unit]:
        return [] if unit in (importer, source) else loaded_by(unit, surely=True)

    anyway = set(closure([importer, *packages, *above], sure)) - {source}
    only_so = closure([source], lambda each: (one for one in loaded_by(each) if one not in anyway))
    return next(filter(None, (draft.effects.first_effect(each, draft.cuts) for each in only_so)), None)


def _sure_loads(statement: Statement) -> list[Unit]:
    return statement.imported if statement.part.kind == "import" else []


def doubt_timing(draft: Draft, statement: Statement) -> None:
    """A statement that will run at another time must not compute from what other code changes or sets up."""
    code, effects = draft.code, draft.effects
    needed = needed_to_run(code, statement) if statement.part.kind == "statement" and _computes(code, statement) else []
    staying = [each for each in statement.unit.statements if each.part.active and each not in draft.cuts]
    for symbol in needed:
        others = (each for each in staying if each not in code.makers(symbol))
        if any(changers_of(code, symbol)) or any(effects.changes(each, symbol) for each in others):
            draft.doubt(statement.unit, statement.part.code, f"this may read {symbol.name} before or after it changes")
    doubt_set_up(draft, statement, imports=True)


def doubt_set_up(draft: Draft, statement: Statement, imports: bool) -> None:
    """`imports` says whether the imports that it needs would run elsewhere too."""
    for set_up in _set_up_for(draft, statement, imports):
        draft.doubt(set_up.unit, set_up.part.code, f"the code at {statement.place()} may need this to run first")


def _computes(code: Codebase, statement: Statement) -> bool:
    """Whether it does more as it loads than name things, as a table of functions does."""
    return any(use.ref.after or _is_noun(code, use) for use in _early(code, statement))


def _is_noun(code: Codebase, use: Use) -> bool:
    return any(each.part.kind == "statement" and each is not use.statement for each in code.definitions(use.symbol))


def _early(code: Codebase, statement: Statement) -> list[Use]:
    return [use for use in code.uses(statement) if at_load_time(use) and reads(use)]


def _set_up_for(draft: Draft, statement: Statement, imports: bool) -> Iterator[Statement]:
    """The statements above it that configure a library which it calls as it loads, or the path of its imports."""
    code = draft.code
    called = [use for use in _early(code, statement) if use.ref.after]
    called += code.uses_within([source for use in called for source in code.sources(use.symbol)])
    used = {code.resolver.outside_name(use).partition(".")[0] for use in called} - {"", "builtins", "logging"}
    heads = ((use.via or [use.symbol])[0] for use in code.uses(statement))
    bindings = (each for head in heads for each in head.binders if isinstance(each, Binding))
    if imports and not all(libraries.is_standard(each.found.module) for each in bindings):
        used.add("sys")
    for other in statement.unit.statements if used else ():
        if other.number < statement.number and other.part.kind == "statement" and draft.effects.reaches_out(other):
            acting = (use for use in code.uses(other) if use.ref.after or use.ref.flags & STORE)
            named = {name.partition(".")[0] for name in map(code.resolver.outside_name, acting) if name != "sys.exit"}
            if used.intersection(_SETS_UP.get(each, each) for each in named):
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
                reason = f"{importer.label} would import {unit.name}, which may not load everywhere"
                draft.doubt(guard.unit, guard.part.code, reason)
            elif effect := draft.effects.first_effect(unit):
                reason = f"this would now run when {importer.label} is loaded; shared words belong in a plain module"
                draft.doubt(unit, effect.part.code, reason)
