"""Tells whether a statement would give something else than the live object, if it ran now."""

import ast
from collections.abc import Collection, Iterable

from jodpy.ipython.cells import CellStatement, early_names, root_name
from jodpy.ipython.changes import Changes, Target
from jodpy.ipython.layers import cells_of, codes_run_by, functions_in, names_used
from jodpy.ipython.recompute import agrees
from jodpy.ipython.scope import LiveScope, NoSource
from jodpy.ipython.spelling import is_changeable
from jodpy.source.words import Definition


def drifted(
    scope: LiveScope, statement: CellStatement, node: ast.AST, names: Collection[str], made: object = None
) -> str:
    """A name that `node` read, among `names` or in the functions that it called, and that has changed since."""
    statement = scope.first_run(statement)
    changes, later = _changes(scope), scope.after(statement)
    makers = [scope.names.get(name) for name in _called(node).intersection(names)]
    codes = list(codes_run_by(makers, scope.names, made))
    indirect = {name for code in codes for name in names_used(code, "LOAD_GLOBAL")}
    assigned = {name for code in codes for name in names_used(code, "STORE_GLOBAL")}
    # What the result holds, and its makers did not look into, may change freely: the result sees the change.
    looked_at = {name for code in codes for name in names_used(code, "LOAD_DEREF")}
    held = {
        id(value)
        for function in functions_in(made)
        for name, value in cells_of(function).items()
        if name not in looked_at
    }
    for name in sorted({*names, *indirect}):
        value = scope.names.get(name)
        # A decorator that fills a registry does not depend on what else is in it.
        is_registry = name not in names and changes.first_to_change({id(value)}, [statement])
        is_code = callable(value) and not (isinstance(value, type) and name in indirect)  # a patch is stored with it
        is_safe = is_code or id(value) in held or is_registry or scope.is_imported(name)
        parts = set() if is_safe or _is_as_assigned(scope, name, statement) else changes.parts(value)
        if name in assigned or scope.rebound_since(statement, name) or changes.first_to_change({name, *parts}, later):
            return name
    return ""


def refuse_if_drifted(
    scope: LiveScope, name: str, statement: CellStatement, names: Collection[str], made: object
) -> None:
    if stale := drifted(scope, statement, statement.node, names, made):
        cause = f"was defined with an earlier {stale} than the session has now"
        raise NoSource(name, cause, _again(statement))


def refuse_if_used(scope: LiveScope, name: str, statement: CellStatement, state: Iterable[object]) -> None:
    """Refuse a word if something that its source would make afresh has changed: a closure's counter, say."""
    changes = _changes(scope)
    kept = set[Target]().union(*map(changes.parts, state))
    for read in scope.reach(statement.reads) - {name} if kept else ():  # these are stored as they are now
        kept -= set() if callable(value := scope.names.get(read)) else changes.parts(value)
    later = scope.after(scope.first_run(statement))
    if isinstance(statement.node, Definition):  # `f.limit = 3` is stored with it
        later = [other for other in later if not any(owner == name and key for owner, key in other.stores)]
    if user := changes.first_to_change(kept, later):
        raise NoSource(
            name,
            f"keeps values that its source does not show, and {user.cell.place} may have changed them",
            f"{_again(statement)} Then put it unused, or store it as typed with `%%jod`.",
        )


def _again(statement: CellStatement) -> str:
    return f"Run its definition ({statement.cell.place}) again, in a plain cell."


def _changes(scope: LiveScope) -> Changes:
    changes: Changes = scope.changes or Changes(scope)
    scope.changes = changes
    return changes


def _is_as_assigned(scope: LiveScope, name: str, statement: CellStatement) -> bool:
    """Whether a value is still the literal that it was when `statement` read it, whatever happened in between."""
    binders, changes, live = scope.binders(name), _changes(scope), scope.names.get(name)
    value = binders[-1].value_for(name) if binders else None
    if not value or any(is_changeable(scope.names.get(read)) for read in early_names(value)):
        return False
    between = scope.after(binders[-1])[: len(scope.after(binders[-1])) - len(scope.after(statement))]
    return bool(agrees(value, scope.names, live)) and not changes.first_to_change(changes.parts(live), between)


def _called(node: ast.AST) -> set[str]:
    calls = [inner for inner in ast.walk(node) if isinstance(inner, ast.Call)]
    return {root_name(call) for call in (*calls, *getattr(node, "decorator_list", ()))}
