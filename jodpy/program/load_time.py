"""Which globals are read while a module loads, and which get a new value after that."""

from collections.abc import Collection, Iterable, Iterator

from jodpy.program import stdlib
from jodpy.program.codebase import Codebase
from jodpy.program.graph import Binding, Statement, Symbol, Unit, Use, statement_of
from jodpy.program.program import is_star
from jodpy.source.model import DEFERRED, DELETE, LATE, LAZY, READ, STORE, SUPPLIED, WEAK, Import


def needed_to_run(code: Codebase, statement: Statement) -> list[Symbol]:
    """The definitions that a statement may read as its module loads, through the functions that it names.

    An annotation that Python 3.14 defers counts too, so that the code still runs on older versions.
    """
    early = (
        use
        for use in code.uses(statement)
        if use.at_load_time or (use.ref.flags & DEFERRED and not code.resolver.is_forward_reference(use))
    )
    return code.reached(source for use in early if use.reads for source in code.sources(use.symbol))


def first_to_need(code: Codebase, statements: Iterable[Statement], symbols: Collection[Symbol]) -> Statement | None:
    needing = (user for user in statements if any(symbol in symbols for symbol in needed_to_run(code, user)))
    return next(needing, None)


def runs_getattr(code: Codebase, statement: Statement, imported: Import) -> bool:
    """Whether an import asks a stored module's `__getattr__` for a name."""
    source = code.resolver.imported_module(statement, imported)
    if not (isinstance(source, Unit) and imported.name and "__getattr__" in source.sites):
        return False
    names = code.resolver.listed_exports(source) or [] if imported.name == "*" else [imported.name]
    members = (code.resolver.member(source, name) for name in names)
    return any(isinstance(member, Symbol) and not member.is_defined for member in members)


def may_be_unbound(code: Codebase, use: Use) -> bool:
    """Whether a global may be read while it is still a builtin, or what an earlier star import made it."""
    symbol, statement = use.symbol, use.statement
    binders = [binder for binder in symbol.binders if not is_star(binder)] or symbol.binders
    if not binders or symbol.home or not use.ref.flags & READ or use.ref.flags & (SUPPLIED | LAZY | WEAK):
        return False
    binding = map(statement_of, binders)
    sure = [
        setter.number for setter in binding if symbol.name in setter.part.sure or setter.part.kind in ("main", "import")
    ]
    if not sure:
        return symbol.name in stdlib.BUILTINS
    if statement.unit is not symbol.unit or use.at_load_time:
        return statement.unit is symbol.unit and statement.number <= sure[0]
    callers = (
        other for other in symbol.unit.statements if other.part.active and statement.number < other.number <= sure[0]
    )
    holders = [code.resolver.own_symbol(symbol.unit, name) for name in statement.part.binds]
    runs_itself = statement.part.active and statement.part.kind == "statement" and statement.number <= sure[0]
    return runs_itself or bool(first_to_need(code, callers, holders))


def rebindings(code: Codebase, symbol: Symbol) -> list[Use]:
    """Where a global gets a new value after its module has loaded. A copy made by an import would miss it."""
    stores = (use for use in code.uses_of(symbol) if use.ref.flags & (STORE | DELETE) and not use.rest)
    late = (use for use in stores if use.ref.flags & LATE or use.links > 1 or use.statement.part.kind == "main")
    return [use for use in late if use.symbol is symbol]


def early_readers(code: Codebase, symbol: Symbol, uses: Collection[Use]) -> Iterator[Statement]:
    """The statements that run one of `uses` before the global has its last value, which is what an import gives."""
    imports = (binder for binder in code.own_binders(symbol) if isinstance(binder, Binding) and binder.found.name)
    setters = [*code.makers(symbol), *map(statement_of, imports)]
    if len(setters) > 1:
        readers = {use.statement for use in uses if use.reads and use.statement.unit is symbol.unit}
        holders = [code.resolver.own_symbol(symbol.unit, name) for reader in readers for name in reader.part.binds]
        last = max(setter.number for setter in setters)
        for statement in (other for other in symbol.unit.statements if other.number < last):
            is_direct = any(use.statement is statement and use.at_load_time and use.reads for use in uses)
            if is_direct or (statement.part.active and first_to_need(code, [statement], holders)):
                yield statement
