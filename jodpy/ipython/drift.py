"""Tells whether a statement would give something else if it ran now, because what it read has changed since."""

import ast
import dis
from collections.abc import Collection, Iterable, Iterator
from types import CodeType, FunctionType, ModuleType

from jodpy.ipython.cells import Definition, Statement, root_name
from jodpy.ipython.layers import cells_of, functions_in
from jodpy.ipython.scope import NoSource, Scope

_MUTATORS = {
    *("append", "appendleft", "extend", "extendleft", "insert", "remove", "pop", "popitem", "popleft", "clear"),
    *("sort", "reverse", "rotate", "update", "setdefault", "add", "discard", "subtract", "move_to_end"),
    *("difference_update", "intersection_update", "symmetric_difference_update"),
}


def drifted(scope: Scope, statement: Statement, node: ast.AST, names: Collection[str], made: object = None) -> str:
    """A name that `node` read, among `names` or in the functions that it called, and that has changed since.

    What the result `made` still holds may change freely, since the result sees the change.
    """
    functions = _run_by(scope, _called(node).intersection(names))
    # A decorator that fills a registry does not depend on what else is in it.
    indirect = {name for each in functions for name in _globals_of(each.__code__)} - _changed_by(scope, functions)
    held = {id(value) for each in functions_in(made) for value in cells_of(each).values()}
    changed = {name for each in scope.after(statement) for name in _changed_in(scope, each)}
    for name in sorted({*names, *indirect}):
        if scope.rebound_since(statement, name) or (name in changed and id(scope.names.get(name)) not in held):
            return name
    return ""


def outdated(name: str, stale: str, statement: Statement) -> NoSource:
    cause = f"was defined with an earlier {stale} than the session has now"
    return NoSource(name, cause, f"Run its definition again ({statement.cell.place}).")


def _changed_in(scope: Scope, statement: Statement) -> set[str]:
    if isinstance(statement.node, Definition):
        return set()
    functions = _run_by(scope, _called(statement.node) & statement.reads)
    own = set() if hasattr(statement.node, "body") else _changed_in_place(scope, statement.node)
    return own | _changed_by(scope, functions)


def _changed_by(scope: Scope, functions: list[FunctionType]) -> set[str]:
    """The globals that the functions assign or change in place."""
    found: set[str] = set()
    for function in functions:
        found.update(_globals_of(function.__code__, "STORE_GLOBAL"))
        for binder in scope.binders(function.__code__.co_name)[-1:]:
            found |= _changed_in_place(scope, binder.node).intersection(_globals_of(function.__code__))
    return found


def _changed_in_place(scope: Scope, node: ast.AST) -> set[str]:
    found = set()
    for each in ast.walk(node):
        if isinstance(each, ast.Attribute | ast.Subscript):
            owner = scope.names.get(root_name(each))
            if isinstance(each.ctx, ast.Load):
                changes = getattr(each, "attr", "") in _MUTATORS and not isinstance(owner, ModuleType)
            else:  # a patch to a class or function is stored with it
                changes = isinstance(each, ast.Subscript) or not (callable(owner) or isinstance(owner, ModuleType))
            found |= {root_name(each)} if changes else set()
    return found


def _called(node: ast.AST) -> set[str]:
    calls = [each for each in ast.walk(node) if isinstance(each, ast.Call)]
    return {root_name(each) for each in (*calls, *getattr(node, "decorator_list", ()))}


def _run_by(scope: Scope, names: Iterable[str]) -> list[FunctionType]:
    """The session's functions of these names, and those that they name, to any depth."""
    pending, found = list(names), []
    for name in pending:
        for each in functions_in(scope.names.get(name)):
            if each.__globals__ is scope.names and each not in found:
                found.append(each)
                pending += _globals_of(each.__code__)
    return found


def _globals_of(code: CodeType, operation: str = "LOAD_GLOBAL") -> Iterator[str]:
    """Those that a call uses, but not those that its inner functions will."""
    yield from (each.argval for each in dis.get_instructions(code) if each.opname == operation)
    for inner in code.co_consts:
        if isinstance(inner, CodeType) and inner.co_name.endswith(("comp>", "genexpr>")):
            yield from _globals_of(inner, operation)
