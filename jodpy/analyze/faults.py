"""Finds what cannot work: names that nothing defines, groups that hold what is gone, and imports that fail."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from jodpy.analyze import cycles
from jodpy.analyze.codebase import Codebase
from jodpy.analyze.reflection import lookups_into
from jodpy.errors import JodError, did_you_mean
from jodpy.link import libraries
from jodpy.link.graph import Missing, Statement, Symbol, Unit, Use
from jodpy.link.plan import find_wanted
from jodpy.source.model import GUARDED, LAZY, OPTIONAL, READ, STORE, WEAK
from jodpy.source.notebook import MAGIC
from jodpy.store.path import DictionaryPath, Found

_PROVIDED = libraries.BUILTINS | libraries.MODULE_HOOKS | {"__class__", "__debug__", "reveal_type"}
_IN_NOTEBOOKS = {MAGIC, "display", "get_ipython", "In", "Out", "_", "__"}


class Finding(NamedTuple):
    kind: str
    is_fault: bool  # otherwise it is advice
    names: list[str]  # of the words, modules or groups that it is about
    place: str
    message: str


def unresolved(code: Codebase, statements: Sequence[Statement]) -> Iterator[Finding]:
    uses = [use for statement in statements for use in code.uses(statement)]
    told = {use.symbol for use in uses if use.ref.flags & STORE and not use.rest}  # such as `settings.DEBUG = True`
    for use in uses:
        if use.symbol not in told and _is_undefined(use):
            told.add(use.symbol)
            name, unit = use.symbol.name, use.symbol.unit
            what = f"{name} is not defined" if use.links == 1 else f"{unit.label} has no {name}"
            is_sure = not use.ref.flags & (LAZY | WEAK) and not _makes_names(code, unit)
            yield _unresolved(code, use.statement, use.span[0], use.symbol, what, is_sure)
    for statement in statements:
        yield from _bad_imports(code, statement)
        yield from _bad_exports(code, statement)


def _is_undefined(use: Use) -> bool:
    symbol, module = use.symbol, use.symbol.unit.module
    if symbol.is_defined or use.ref.flags & (GUARDED | OPTIONAL) or not (use.ref.flags & READ or use.rest):
        return False
    in_session = bool(module and module.source.is_notebook and symbol.name in _IN_NOTEBOOKS)
    return not in_session and symbol.name not in (_PROVIDED if use.links == 1 else libraries.MODULE_HOOKS)


def _makes_names(code: Codebase, unit: Unit) -> bool:
    """Whether a module may make globals in ways that cannot be read."""
    reflects = any(not each.is_guess for each in lookups_into(code, unit))
    return reflects or MAGIC in unit.text or "global_enum" in unit.text


def _unresolved(code: Codebase, statement: Statement, offset: int, symbol: Symbol, what: str, is_sure: bool) -> Finding:
    hint = did_you_mean(symbol.name, code.resolver.names_of(symbol.unit)).strip()
    return Finding("unresolved", is_sure, [symbol.name], statement.place(offset), f"{what}. {hint}" if hint else what)


def _bad_imports(code: Codebase, statement: Statement) -> Iterator[Finding]:
    for binding in code.bindings(statement):
        found, target = binding.found, code.resolver.target(binding)
        if found.flags & (OPTIONAL | GUARDED):
            continue
        if isinstance(target, Missing):
            message = f"there is no stored module {target.what}"
            yield Finding("unresolved", not found.flags & WEAK, [target.what], statement.place(found.start), message)
        elif (
            isinstance(target, Symbol)
            and not target.is_defined
            and not {"__getattr__", target.name} & {*target.unit.sites, *libraries.MODULE_PATHS}
        ):
            is_sure = not found.flags & WEAK and not _makes_names(code, target.unit)
            yield _unresolved(
                code, statement, found.start, target, f"{target.unit.label} has no {target.name}", is_sure
            )


def _bad_exports(code: Codebase, statement: Statement) -> Iterator[Finding]:
    unit = statement.unit
    if "__all__" in statement.part.binds and unit.module and "__getattr__" not in unit.sites:
        for name in unit.module.outline.exports or ():
            member = code.resolver.member(unit, name) if name.isidentifier() and name in statement.code else None
            if isinstance(member, Symbol) and not member.is_defined:
                what = f"`__all__` lists {name}, which is not defined"
                yield _unresolved(code, statement, statement.part.code, member, what, not _makes_names(code, unit))


def broken_group(path: DictionaryPath, found: Found) -> Iterator[Finding]:
    group = found.dictionary.group(found.name)
    assert group
    wanted = dict.fromkeys([*group.words, *group.interface, *filter(None, [group.main])])
    for name in (each for each in wanted if not _is_stored(path, each)):
        message = f"{name.rpartition(':')[2]} is not stored" + (", and is its entry point" * (name == group.main))
        yield Finding("group", True, [group.name], f"group {group.name}", message)


def _is_stored(path: DictionaryPath, name: str) -> bool:
    kind, _, bare = name.rpartition(":")
    if kind in ("text", "module"):
        return any(each.has(kind, bare) for each in path.dictionaries)
    try:
        return bool(path.word(bare)) or find_wanted(path, bare).full_name == bare
    except JodError:
        return False


def import_cycles(code: Codebase, units: Sequence[Unit]) -> Iterator[Finding]:
    """A cycle is a fault if importing one of its modules fails, and otherwise only fragile."""
    asked = set(units)
    failures = cycles.failures(code, units)
    for cycle in cycles.import_cycles(units):
        if asked.intersection(cycle):
            names = sorted(each.name for each in cycle)
            failure = next((each for each in failures if each.statement.unit in cycle), None)
            message = f"{', '.join(names)} import each other" + (f"; {failure}" if failure else "")
            yield Finding("cycle", bool(failure), names, failure.statement.place() if failure else "", message)
