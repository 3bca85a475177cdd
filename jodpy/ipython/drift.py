"""Tells whether a statement that ran earlier would make the same thing now.

It would if nothing that it read has changed since, and nothing that it made has. The effects analysis answers both.
"""

import ast
from collections.abc import Collection
from types import FunctionType

from jodpy.ipython.cells import CellStatement, codes_within, early_names, root_name
from jodpy.ipython.literals import is_changeable, is_data, is_scalar
from jodpy.ipython.objects import assigned_cells, captured_by, functions_in, keeps_state
from jodpy.ipython.recompute import agrees, callee
from jodpy.ipython.scope import LiveScope, NoSource
from jodpy.source.words import Definition


def changed_input(scope: LiveScope, statement: CellStatement, names: Collection[str]) -> str:
    """One of `names`, or a global that a function among them read, that may have changed since the statement ran."""
    statement, history = scope.first_run(statement), scope.history
    indirect = {symbol.name for symbol in history.effects(statement).reads} & scope.reach(names)
    for name in sorted({*names, *indirect} - statement.binds):
        if _was_rebound(scope, statement, name) or _was_changed(scope, statement, name, name in names):
            return name
    return ""


def refuse_if_input_changed(scope: LiveScope, name: str, statement: CellStatement, names: Collection[str]) -> None:
    if changed := changed_input(scope, statement, names):
        raise NoSource(name, f"was defined with an earlier {changed} than the session has now", run_again(statement))


def refuse_if_used(
    scope: LiveScope, name: str, statement: CellStatement, has_state: bool, stored: Collection[str] = ()
) -> None:
    """Refuse a word that has gathered state since its definition ran, such as a closure's counter.

    The `stored` attributes are stored as they are now. With `__dict__` among them, so is which attributes it has.
    """
    history, later = scope.history, scope.since(scope.first_run(statement))
    hidden = history.made_by(scope.binders(name), history.contents(name))
    for attribute in stored:
        hidden -= history.values(name) if attribute == "__dict__" else history.contents(name, attribute)
    patches = {(name, attribute) for attribute in stored}
    users = history.changers(hidden, (other for other in later if not other.stores & patches), has_state)
    for user in (*users, *(other for other in later if history.rebinds(other, name))):
        cause = f"keeps values that its source does not show, and {user.cell.place} may have changed them"
        raise NoSource(name, cause, f"{run_again(statement)} Then put it unused, or store it as typed with `%%jod`.")


def has_literals_of(call: ast.expr, scope: LiveScope, live: object) -> bool:
    """False if the closure that `retry(3)` made holds something else than 3, as after an edit to its file."""
    maker = callee(call, scope.names)
    if not isinstance(call, ast.Call) or type(maker) is not FunctionType:
        return True
    code, inner = maker.__code__, list(codes_within(maker.__code__))
    given = dict(zip(code.co_varnames[: code.co_argcount], call.args, strict=False))
    given |= {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg}
    kept = {key for key in given.keys() - assigned_cells(code, *inner) if not early_names(given[key])}
    closures = [captured_by(function) for function in functions_in(live) if function.__code__ in inner]
    scalars = [{key: held[key] for key in kept & held.keys() if is_scalar(held[key])} for held in closures]
    return not scalars or any(all(agrees(given[key], {}, held[key]) is not False for key in held) for held in scalars)


def changers(scope: LiveScope, name: str, statements: list[CellStatement]) -> list[CellStatement]:
    """Those that may change the value of `name` in place."""
    value, objects = scope.names.get(name), scope.history.contents(name)
    # Nearly every use of a connection or a frame is unknown code, so `x = frame.f()` is taken to leave it alone.
    unsafe = [other for other in statements if is_data(value) or not (other.binds or callable(value))]
    return [*scope.history.changers(objects, statements, False), *scope.history.changers(objects, unsafe, True)]


def run_again(statement: CellStatement) -> str:
    return f"Run its definition ({statement.cell.place}) again, in a plain cell."


def _was_rebound(scope: LiveScope, statement: CellStatement, name: str) -> bool:
    if scope.rebound_since(statement, name):
        return True
    if any(scope.history.rebinds(other, name) for other in (statement, *scope.since(statement))):
        return True
    earlier, later = scope.binders_around(statement, name)
    if not later or scope.is_imported(name):
        return False
    # The same text was run again. That is harmless if it gave an equal value, whose identity does not matter.
    first, value = earlier[-1], scope.names[name]
    is_equal = not keeps_state(value) if isinstance(first.node, Definition) else _is_as_assigned(scope, first, name)
    has_identity = is_changeable(value) and not callable(value)
    return not is_equal or has_identity or bool(changed_input(scope, first, first.reads))


def _was_changed(scope: LiveScope, statement: CellStatement, name: str, is_named: bool) -> bool:
    if scope.is_imported(name):
        return False  # settings.py looks for changes to libraries
    changes_it = bool(scope.history.changers(scope.history.contents(name), [statement], False))
    if isinstance(statement.node, Definition):
        # A base class or a decorator is stored as it is now, and a registry's other entries do not matter.
        is_applied = name in map(root_name, (*statement.decorators, *getattr(statement.node, "bases", ())))
        if (is_applied and callable(scope.names.get(name))) or (changes_it and (is_applied or not is_named)):
            return False
    since, value = scope.since(statement), scope.names.get(name)
    is_lent = is_data(value) and is_changeable(value) and scope.history.may_change_later(name, since)
    if changes_it or not (is_lent or changers(scope, name, since)):
        return changes_it
    # It may have been changed, but a literal shows whether it was.
    earlier, _ = scope.binders_around(statement, name)
    if not earlier or not _is_as_assigned(scope, earlier[-1], name):
        return True
    between = scope.after(earlier[-1])
    return bool(changers(scope, name, between[: between.index(statement)]))


def _is_as_assigned(scope: LiveScope, binder: CellStatement, name: str) -> bool:
    value = binder.value_for(name)
    if not value or any(isinstance(scope.names.get(read), list | dict | set) for read in early_names(value)):
        return False
    return bool(agrees(value, scope.names, scope.names.get(name)))
