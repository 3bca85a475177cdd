"""Tells whether a statement would give something else than the live object, if it ran now."""

import ast
from collections.abc import Collection, Iterable, Iterator
from types import FunctionType

from jodpy.effects.abstract import Wrapper
from jodpy.ipython.cells import CellStatement, codes_within, early_names
from jodpy.ipython.literals import is_changeable
from jodpy.ipython.recompute import agrees
from jodpy.ipython.scope import LiveScope, NoSource
from jodpy.ipython.wrappers import cells_of, is_library, layers, names_used
from jodpy.source.words import Definition


def drifted(scope: LiveScope, statement: CellStatement, names: Collection[str], made: object = None) -> str:
    """One of `names`, or a global that a function among them read, that has changed since the statement ran."""
    statement, history = scope.first_run(statement), scope.history
    read = {symbol.name for symbol in history.effects(statement).reads} - (statement.binds & statement.reads)
    indirect = read & {reached for name in names for reached in scope.reach([name]) - {name}}
    later, kept = [*scope.after(statement), *history.afterwards], _only_kept(scope, statement, made) - indirect
    for name in sorted({*names, *indirect}):
        if scope.rebound_since(statement, name) or any(history.rebinds(ran, name) for ran in (statement, *later)):
            return name
        value, objects = scope.names.get(name), history.contents(name)
        is_code = callable(value) and not (isinstance(value, type) and name in indirect)  # a patch is stored with it
        if is_code or name in kept or scope.is_imported(name):
            continue
        if history.changers(objects, [statement], by_unknown_code=False):
            if isinstance(statement.node, Definition) and name not in names:
                continue  # a decorator that fills a registry does not depend on what else is in it
            return name
        if history.changers(objects, later) and not _is_as_assigned(scope, name, statement):
            return name
    return ""


def refuse_if_drifted(
    scope: LiveScope, name: str, statement: CellStatement, names: Collection[str], made: object
) -> None:
    if stale := drifted(scope, statement, names, made):
        raise NoSource(name, f"was defined with an earlier {stale} than the session has now", _again(statement))


def refuse_if_used(
    scope: LiveScope, name: str, statement: CellStatement, state: Iterable[object], stored: Iterable[str] = ()
) -> None:
    """Refuse a word if something that its source would make afresh has changed: a closure's counter, say.

    `state` is what the live word holds of that kind. `stored` are the attributes that are stored as they are now,
    where "" stands for which attributes it has.
    """
    history = scope.history
    hidden = history.made_by(scope.binders(name), history.contents(name))
    for attribute in stored:
        hidden -= history.contents(name, attribute) if attribute else history.values(name)
    hidden -= {found for found in hidden if isinstance(found, Wrapper) and found.role == "cache"}
    later = [*scope.after(scope.first_run(statement)), *history.afterwards]
    if isinstance(statement.node, Definition):  # `f.limit = 3` is stored with it
        later = [other for other in later if not any(owner == name and key for owner, key in other.stores)]
    for user in history.changers(hidden, later, by_unknown_code=any(map(is_changeable, state))):
        raise NoSource(
            name,
            f"keeps values that its source does not show, and {user.cell.place} may have changed them",
            f"{_again(statement)} Then put it unused, or store it as typed with `%%jod`.",
        )


def state_of(live: object) -> Iterator[object]:
    """What the user's code in a callable keeps between calls. A library's own caches do not count."""
    for *_, layer in layers(live):
        if type(layer) is not FunctionType:
            owner = getattr(layer, "__self__", layer)
            yield from [] if isinstance(owner, type) or is_library(type(owner)) else [owner]
        elif not is_library(layer):
            yield from (held for held in cells_of(layer).values() if not callable(held))
            is_counting = names_used(layer.__code__, "STORE_DEREF").intersection(layer.__code__.co_freevars)
            yield from [layer] if is_counting or (layer.__closure__ and vars(layer).keys() - {"__wrapped__"}) else []


def _again(statement: CellStatement) -> str:
    return f"Run its definition ({statement.cell.place}) again, in a plain cell."


def _only_kept(scope: LiveScope, statement: CellStatement, made: object) -> set[str]:
    """The arguments that a factory only put into the closure that it made. That sees any change to them."""
    match statement.node:
        case ast.Assign(value=ast.Call(ast.Name(called), arguments)) if type(made) is FunctionType:
            factory = scope.names.get(called)
        case _:
            return set()
    if type(factory) is not FunctionType or made.__code__ not in codes_within(factory.__code__):
        return set()
    ran = {factory.__code__, *codes_within(factory.__code__)} - {made.__code__, *codes_within(made.__code__)}
    unread = cells_of(made).keys() - {name for code in ran for name in names_used(code, "LOAD_DEREF")}
    given = zip(factory.__code__.co_varnames[: factory.__code__.co_argcount], arguments, strict=False)
    kept = [node for parameter, node in given if parameter in unread and isinstance(node, ast.Name)]
    return {node.id for node in kept} - early_names(statement.node, kept)


def _is_as_assigned(scope: LiveScope, name: str, statement: CellStatement) -> bool:
    """Whether a value is still the literal that it was when `statement` read it, whatever happened since."""
    binders = scope.binders(name)
    value = binders[-1].value_for(name) if binders else None
    if not value or any(is_changeable(scope.names.get(read)) for read in early_names(value)):
        return False
    between = scope.after(binders[-1])[: len(scope.after(binders[-1])) - len(scope.after(statement))]
    is_same = bool(agrees(value, scope.names, scope.names.get(name)))
    return is_same and not scope.history.changers(scope.history.contents(name), between)
