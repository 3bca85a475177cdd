"""Pickles, which name the module of each class and function in them."""

import ast
from collections.abc import Iterator
from functools import partial

from jodpy.link.bailouts import Bailout
from jodpy.link.bailouts.pickles import pickling_in
from jodpy.link.name.visible.kept import KeptCode
from jodpy.program.graph import Statement, Symbol, Unit
from jodpy.program.reflective import STORES_MODULE_NAMES


def stored_names(kept: KeptCode) -> Iterator[Bailout]:
    """A pickle may name any definition, whether or not kept code does."""
    users = {dotted: code for code in kept.uses for dotted in pickling_in(kept.resolver, code)}
    users |= {name: kept.attributes[name] for name in STORES_MODULE_NAMES & {*kept.attributes}}
    arrays = filter(partial(_may_dump_an_array, kept), kept.uses) if "numpy" in kept.exposure.libraries else ()
    if statement := next(iter(arrays), None):
        users["numpy.ndarray.dump"] = statement
    if kept.resolver.is_imported("pandas"):
        for use in kept.computed_attributes("to_pickle"):
            users.setdefault("to_pickle", use.statement)
    if dotted := min(users, default=""):
        units = [unit for unit in kept.selection.importing.live if _may_be_pickled(kept, unit)]
        yield Bailout(f"`{dotted}` goes by the module of its definitions", users[dotted].place(), units)


def _may_dump_an_array(kept: KeptCode, statement: Statement) -> bool:
    """Whether it takes `dump` or `dumps` from something that is no library."""
    nodes = statement.syntax.parents if ".dump" in statement.code else ()
    methods = sum(isinstance(node, ast.Attribute) and node.attr in ("dump", "dumps") for node in nodes)
    names = (kept.resolver.outside_name(use) for use in kept.uses[statement] if methods)
    return methods > sum(name.endswith((".dump", ".dumps")) for name in names)


def _may_be_pickled(kept: KeptCode, unit: Unit) -> bool:
    if not unit.is_entry:
        return kept.is_moved(unit) and any(map(partial(_may_define, kept), unit.statements))
    # A pickle finds the entry module's definitions in the script, if they are there under their own names.
    symbols = [kept.resolver.own_symbol(unit, name) for name in unit.sites if name != "*"]
    origins = [(symbol, kept.resolver.origin(symbol)) for symbol in symbols]
    defined = (symbol for symbol, origin in origins if isinstance(origin, Symbol) and _is_definition(kept, origin))
    return any(not kept.names.has(symbol) or kept.names.of(symbol) != symbol.name for symbol in defined)


def _is_definition(kept: KeptCode, symbol: Symbol) -> bool:
    return any(isinstance(binder, Statement) and _may_define(kept, binder) for binder in symbol.binders)


def _may_define(kept: KeptCode, statement: Statement) -> bool:
    """Whether it may bind a class or a function, in a module that may not be kept and so is not resolved."""
    is_plain = statement.part.active and not statement.detail.imports  # so resolving its names loads no module
    uses = kept.resolver.uses(statement) if is_plain else ()
    return bool(statement.detail.definitions) or any(map(kept.exposure.makes_a_type, uses))
