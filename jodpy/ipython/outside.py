"""The exact name of what a session's code calls outside itself, by which the table of outside calls knows it."""

import ast
import builtins
from collections.abc import Mapping
from types import ModuleType
from typing import Any

from jodpy.effects import outside_call
from jodpy.effects.table import table
from jodpy.ipython.imports import home_of, imported_as
from jodpy.ipython.layers import is_library
from jodpy.ipython.scope import LiveScope


def outside_name(scope: LiveScope, node: ast.expr, names: Mapping[str, Any]) -> str:
    """`numpy.sort` for `np.sort`, and `builtins.list.sort` for `rows.sort`. Nothing if it is the user's, or unknown."""
    match node:
        case ast.Name(name) if name not in names:
            return f"builtins.{name}" if hasattr(builtins, name) and not scope.binders(name) else ""
        case ast.Name(name):
            if isinstance(names[name], ModuleType):
                return str(names[name].__name__)
            return imported_as(scope, name) if scope.names.get(name) is names[name] else ""
        case ast.Attribute(ast.Call(function), method):
            kind = table().kinds.get(outside_call(maker := outside_name(scope, function, names)).gives)
            return _first_listed(
                [f"{owner}.{method}" for owner in kind.classes] if kind else [], maker and f"{maker}().{method}"
            )
        case ast.Attribute(owner, attribute) if dotted := outside_name(scope, owner, names):
            return f"{dotted}.{attribute}"
        case ast.Attribute(ast.Name(name), method) if name in names:
            return _inherited(scope, names[name], method)
    return ""


def _inherited(scope: LiveScope, value: object, method: str) -> str:
    """A method that an object has from a library's class."""
    kinds = type(value).__mro__
    definer = next((kind for kind in kinds if method in vars(kind)), None)
    if definer is None or not is_library(definer):
        return ""
    candidates = [f"{home_of(kind, scope) or kind.__module__}.{kind.__name__}.{method}" for kind in kinds]
    return _first_listed(candidates, candidates[kinds.index(definer)])


def _first_listed(candidates: list[str], otherwise: str) -> str:
    return next((dotted for dotted in candidates if outside_call(dotted).listed), otherwise)
