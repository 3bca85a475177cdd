"""Removes the imports that a move or a merge leaves unused."""

from collections.abc import Sequence

from jodpy.analyze.codebase import is_star, whole_words
from jodpy.program.graph import Binding, Statement, Symbol, Use
from jodpy.refactor.imports import Imports
from jodpy.refactor.loading import lasting_effect
from jodpy.source.model import ALIASED, CAUGHT, LOCAL, OPTIONAL


def prune(imports: Imports, retired: Sequence[Use]) -> None:
    """Drop the imports that only these occurrences, and the statements that were cut, had a use for."""
    code, cuts = imports.code, imports.draft.cuts
    gone = [*retired, *(use for statement in cuts for use in code.uses(statement) if not use.ref.flags & LOCAL)]
    refs = {id(use.ref) for use in gone}
    for symbol in dict.fromkeys(use.via[0] if use.via else use.symbol for use in gone):
        bindings = [each for each in symbol.binders if isinstance(each, Binding) and not is_star(each)]
        if len(bindings) < len(symbol.binders) or any(each.statement in cuts for each in bindings):
            continue
        left = (ref for each in _readers(imports, symbol) if each not in cuts for ref in each.detail.refs)
        if not bindings or any(ref.chain[0] == symbol.name and id(ref) not in refs for ref in left):
            continue
        if symbol.home or symbol.unit in code.snippets or not _is_offered(imports, symbol):
            for binding in bindings:
                if not _loads_for_effect(imports, binding):
                    imports.drop(binding)


def _readers(imports: Imports, symbol: Symbol) -> list[Statement]:
    """The statements that may read an imported name: its function's, or its module's and their doctests'."""
    code, unit = imports.code, symbol.unit
    if symbol.home:
        return [symbol.home[0]]
    doctests = [each for one in unit.statements if one not in imports.draft.cuts for each in code.doctests_in(one)]
    return [each for one in (unit, *doctests) for each in code.mentioning(one, symbol.name)]


def _loads_for_effect(imports: Imports, binding: Binding) -> bool:
    loads = binding.statement.loads.get(binding.found, ())
    return bool(
        loads and (binding.found.flags & (OPTIONAL | CAUGHT) or lasting_effect(imports.draft, binding, loads[-1]))
    )


def _is_offered(imports: Imports, symbol: Symbol) -> bool:
    """Whether other code may take an imported name from the module that imports it."""
    code, unit, name = imports.code, symbol.unit, symbol.name
    assert unit.module
    if unit.module.source.is_package or name in (unit.module.outline.exports or ()):
        return True
    if any(isinstance(each, Binding) and each.found.flags & ALIASED and each.name == name for each in symbol.binders):
        return True
    dotted = whole_words(f"{unit.name.rpartition('.')[2]}.{name}")
    for other in (each for each in code.units(name) if each is not unit):
        statements = code.mentioning(other, name)
        bindings = [
            *code.resolver.own_symbol(other, name).binders,
            *(each for one in statements for each in code.bindings(one)),
        ]
        if dotted.search(other.text) or any(
            isinstance(each, Binding) and code.resolver.target(each) is symbol for each in bindings
        ):
            return True
        if any(symbol is use.symbol or symbol in use.via for each in statements for use in code.uses(each)):
            return True
    return False
