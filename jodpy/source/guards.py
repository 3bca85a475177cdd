"""Questions about syntax trees, above all of the tests and handlers that say when a block runs."""

import ast
import re
from collections.abc import Collection, Iterable
from types import UnionType

from jodpy.source.model import CAUGHT, GUARDED, OPTIONAL

_ENVIRONMENT = re.compile(
    r"_*(version_info|hexversion|version|platform|system|implementation|python_implementation"
    r"|hasattr|globals|locals|dir|(is_?)?(py(thon)?_?\d+k?|pypy|jython|windows|win|win32))",
    re.IGNORECASE,
)
_FAILED_IMPORT = {"ImportError", "ModuleNotFoundError", "AttributeError"}
_ANYTHING = {"Exception", "BaseException", ""}
_LITERAL = (ast.Constant, ast.List, ast.Tuple, ast.Set, ast.Dict, ast.UnaryOp, ast.unaryop, ast.Load)


def is_literal(node: ast.AST) -> bool:
    return all(isinstance(inner, _LITERAL) for inner in ast.walk(node))


def holds(trees: Iterable[ast.AST | None], kind: type | UnionType) -> bool:
    return any(isinstance(inner, kind) for tree in trees if tree for inner in ast.walk(tree))


def parameters(arguments: ast.arguments) -> list[ast.arg]:
    every = (*arguments.posonlyargs, *arguments.args, arguments.vararg, *arguments.kwonlyargs, arguments.kwarg)
    return [parameter for parameter in every if parameter]


def arguments_of(call: ast.Call) -> list[ast.expr]:
    return [*call.args, *(keyword.value for keyword in call.keywords)]


def annotations_of(node: ast.stmt) -> list[ast.expr]:
    """Those of a function's signature, or of an assignment."""
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        return list(filter(None, [*(parameter.annotation for parameter in parameters(node.args)), node.returns]))
    return [node.annotation] if isinstance(node, ast.AnnAssign) else []


def last_name(node: ast.AST | None) -> str:
    """`c` for `c` and for `a.b.c`; empty for any other expression."""
    if isinstance(node, ast.Name):
        return node.id
    return node.attr if isinstance(node, ast.Attribute) else ""


def dotted_name(node: ast.AST | None) -> str:
    """`a.b.c` for that expression; empty for any other."""
    if isinstance(node, ast.Attribute) and (owner := dotted_name(node.value)):
        return f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def is_main_test(test: ast.expr) -> bool:
    """Whether `test` can hold only in the module that was run."""
    match test:
        case ast.BoolOp(op=ast.And(), values=values):
            return any(map(is_main_test, values))
        case ast.Compare(left=ast.Name(id="__name__"), ops=[ast.Eq()], comparators=[other]):
            return _is_main_name(other)
        case ast.Compare(left=other, ops=[ast.Eq()], comparators=[ast.Name(id="__name__")]):
            return _is_main_name(other)
        case ast.Compare(
            left=ast.Name(id="__name__"),
            ops=[ast.In()],
            comparators=[ast.Tuple(elts=names) | ast.List(elts=names) | ast.Set(elts=names)],
        ):
            return all(map(_is_main_name, names))
    return False


def _is_main_name(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and node.value in ("__main__", "__mp_main__")


def never_runs(test: ast.expr, redefined: Collection[str] = ()) -> bool:
    """Whether `test` guards code that is there for type checkers alone."""
    if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And):
        return never_runs(test.values[0], redefined)
    is_flag = last_name(test) == "TYPE_CHECKING" and "TYPE_CHECKING" not in redefined
    return is_flag or (isinstance(test, ast.Constant) and not test.value)


def tests_environment(test: ast.expr) -> bool:
    """Whether `test` asks about the Python version, the platform or the names that exist."""
    return any(
        _ENVIRONMENT.fullmatch(last_name(node)) or dotted_name(node) == "os.name"
        for node in ast.walk(test)
        if isinstance(node, ast.Name | ast.Attribute)
    )


def handler_flags(handlers: list[ast.ExceptHandler], at_load_time: bool) -> int:
    """The failures that these handlers forgive in the `try` block."""
    caught: set[str] = set()
    for handler in handlers:
        kinds = handler.type.elts if isinstance(handler.type, ast.Tuple) else [handler.type]
        caught.update("" if kind is None else last_name(kind) or "?" for kind in kinds)
    return _forgiven(caught, at_load_time)


def suppress_flags(items: list[ast.withitem], at_load_time: bool) -> int:
    """The same for `with contextlib.suppress(...)`."""
    calls = [item.context_expr for item in items if isinstance(item.context_expr, ast.Call)]
    kinds = [kind for call in calls if last_name(call.func) == "suppress" for kind in call.args]
    return _forgiven({last_name(kind) or "?" for kind in kinds}, at_load_time)


def _forgiven(caught: set[str], at_load_time: bool) -> int:
    anything = bool(caught & _ANYTHING)
    # In a function, `except Exception` is there for other faults than a missing name.
    names = "NameError" in caught or (anything and at_load_time)
    optional, other = anything or caught & _FAILED_IMPORT, caught - _FAILED_IMPORT - {"NameError"}
    return (GUARDED if names else 0) | (OPTIONAL if optional else 0) | (CAUGHT if other else 0)
