"""Follows a function or a class that is handed on as a value, to the outside code that may get it."""

import ast
from collections.abc import Iterator

from jodpy.effects.table import table
from jodpy.program import stdlib
from jodpy.program.codebase import Codebase
from jodpy.program.definitions import escapes
from jodpy.program.graph import Statement, Symbol, Use
from jodpy.program.syntax import Def
from jodpy.program.traversal import closure

_Place = tuple[Statement, ast.AST]


def unknown_callees(code: Codebase, word: Symbol) -> Iterator[tuple[Statement, int, str]]:
    """Each place where it may be given to code that is not stored, standard or in the table, and that code's name."""
    for statement, node in closure(_reads_of(code, word), lambda place: _onward(code, *place)):
        given, call = _user_of(statement, node)
        if isinstance(call, ast.Call) and call.func is not given and (callee := _unknown(code, statement, call)):
            yield statement, statement.syntax.span(node)[0], callee


def is_held(code: Codebase, word: Symbol) -> bool:
    """Whether it may be kept in some object, and is not just an argument of known code."""
    users = (statement.syntax.parents.get(node) for statement, node in _reads_of(code, word))
    return not all(isinstance(user, ast.Call | ast.keyword) for user in users) or any(unknown_callees(code, word))


def _reads_of(code: Codebase, symbol: Symbol) -> Iterator[_Place]:
    uses = filter(escapes, code.uses_of(symbol))
    return ((use.statement, node) for use in uses for node in use.statement.syntax.path_to(*use.span)[:1])


def _onward(code: Codebase, statement: Statement, node: ast.AST) -> Iterator[_Place]:
    """The reads of the variable or the parameter that a value is put into."""
    given, user = _user_of(statement, node)
    match user:
        case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name), value=ast.expr()) if user.value is given:
            is_global = name in statement.part.binds
            symbol = code.resolver.own_symbol(statement.unit, name)
            yield from _reads_of(code, symbol) if is_global else _reads_of_local(statement, name)
        case ast.Call() if user.func is not given and (called := _called(code, statement, user)) and not called.rest:
            for function in code.definitions(called.symbol):
                yield from _reads_of_local(function, _parameter_for(function.syntax.root, user, given))


def _reads_of_local(statement: Statement, name: str) -> Iterator[_Place]:
    return ((statement, node) for node in statement.syntax.nodes(ast.Name) if node.id == name)


def _parameter_for(function: ast.stmt, call: ast.Call, given: ast.AST) -> str:
    if isinstance(given, ast.keyword) or not isinstance(function, Def):
        return getattr(given, "arg", None) or ""
    pairs = zip([*function.args.posonlyargs, *function.args.args], call.args, strict=False)
    return next((parameter.arg for parameter, argument in pairs if argument is given), "")


def _user_of(statement: Statement, node: ast.AST) -> tuple[ast.AST, ast.AST | None]:
    """An expression with the lists and the keyword around it, and the node that holds all that."""
    parents = statement.syntax.parents
    while isinstance(parents.get(node), ast.List | ast.Tuple | ast.Set | ast.Dict | ast.keyword):
        node = parents[node]
    return node, parents.get(node)


def _called(code: Codebase, statement: Statement, call: ast.Call) -> Use | None:
    end = statement.syntax.span(call.func)[1]
    return next((use for use in code.uses(statement) if use.ref.spans[-1] == end), None)


def _unknown(code: Codebase, statement: Statement, call: ast.Call) -> str:
    called = _called(code, statement, call)
    if called and (dotted := code.resolver.outside_name(called)):
        return "" if stdlib.is_standard(dotted) or table().is_inert(dotted) else dotted
    name = call.func.attr if isinstance(call.func, ast.Attribute) and (not called or called.rest) else ""
    if not name or any(table().methods(kind, name) for kind in table().kinds.values()):
        return ""
    is_stored = any(method.name.endswith(f".{name}") for module in code.modules(name) for method in module.methods)
    return "" if is_stored else f"the method {name}"
