"""What an expression would give now, where that can be told without running anything of the user's.

Only literals, operators on plain values, and a fixed list of standard functions are evaluated.
"""

import ast
import builtins
import copy
import inspect
import logging
import operator
import os
import re
import sys
import textwrap
import threading
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from enum import Enum
from functools import partial
from pathlib import Path, PurePath
from types import BuiltinFunctionType, FunctionType, GenericAlias, MethodType, ModuleType, UnionType
from typing import Any

from jodpy.ipython.literals import CONTAINERS, is_scalar, is_standard_type, same
from jodpy.ipython.objects import containers_in

_PURE = (
    *(abs, len, max, min, round, sorted, sum, chr, ord, str.maketrans, dict.fromkeys, re.compile, re.escape),
    *(textwrap.dedent, Path.home, os.path.join, os.path.expanduser, os.getenv, os.environ.get, logging.getLogger),
    *(threading.Lock, threading.RLock),
)
_PATH_METHODS = ("resolve", "absolute", "expanduser", "joinpath", "with_name", "with_suffix", "as_posix")
_HOLDERS = (partial, defaultdict, staticmethod, classmethod, property)  # they keep a function, and do not call it
_TYPES = (type, GenericAlias, UnionType, re.RegexFlag)
_DISPLAYS = (ast.List, ast.Tuple, ast.Set, ast.Dict)
_OPERATIONS = (ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.JoinedStr, ast.Subscript, ast.Slice)


class Unknown(Exception):
    """The value cannot be told."""


def recompute(node: ast.expr, names: Mapping[str, Any]) -> Any:
    """Raises Unknown."""
    try:
        return _value(node, names)
    except Exception as error:
        raise Unknown from error


def agrees(node: ast.expr, names: Mapping[str, Any], live: object) -> bool | None:
    """Whether the expression gives `live`, and shares with it any list that it names. None if that cannot be told."""
    try:
        value, again = recompute(node, names), recompute(node, names)
    except Unknown:
        return None
    return same(value, live) and containers_in(value).keys() & containers_in(again) <= containers_in(live).keys()


def callee(node: ast.expr, names: Mapping[str, Any]) -> Any:
    """The live `retry` for `retry` and for `retry(3)`, or None."""
    with suppress(Unknown):
        return recompute(node.func if isinstance(node, ast.Call) else node, names)
    return None


def _value(node: ast.expr, names: Mapping[str, Any]) -> Any:
    match node:
        case ast.Constant(value):
            return value
        case ast.Name(name):
            return names[name] if name in names else getattr(builtins, name)
        case ast.Attribute(owner, attribute):
            return _attribute(_value(owner, names), attribute)
        case ast.Call():
            return _call(node, names)
        case ast.Subscript(owner, key) if (holder := _value(owner, names)) is os.environ or type(holder) in CONTAINERS:
            return operator.getitem(holder, _checked(_value(key, names)))
    operands: dict[str, Any] = {}
    if isinstance(node, ast.Lambda):  # making a function runs nothing but its defaults
        operation = ast.Lambda(_with_operands(node.args, names, operands), node.body)
    elif isinstance(node, _DISPLAYS + _OPERATIONS):
        operation = _with_operands(node, names, operands)
    else:
        raise Unknown
    code = compile(ast.fix_missing_locations(ast.Expression(operation)), "", "eval", dont_inherit=True)
    return eval(code, {"__builtins__": {}}, operands)


def _with_operands(node: Any, names: Mapping[str, Any], operands: dict[str, Any]) -> Any:
    """A copy of one operation, in which each operand is a name for its value."""
    holds_anything = isinstance(node, (*_DISPLAYS, ast.arguments)) and None not in getattr(node, "keys", ())

    def replaced(child: Any) -> Any:
        if isinstance(child, list):
            return [replaced(item) for item in child]
        if isinstance(child, ast.Starred | ast.FormattedValue | ast.JoinedStr):
            return _with_operands(child, names, operands)
        if not isinstance(child, ast.expr) or isinstance(child, ast.Constant):
            return child
        value = _value(child, names)
        operands[name := f"_{len(operands)}"] = value if holds_anything else _checked(value)
        return ast.Name(name, ast.Load())

    fresh = copy.copy(node)
    for key, child in ast.iter_fields(node):
        setattr(fresh, key, replaced(child))
    return fresh


def _attribute(owner: Any, attribute: str) -> Any:
    if issubclass(type(owner), ModuleType):
        return vars(owner)[attribute]
    if isinstance(owner, type) and issubclass(owner, Enum):
        return owner.__members__[attribute]
    if owner is os.environ or is_standard_type(owner) or is_scalar(owner):
        return getattr(owner, attribute)
    found = inspect.getattr_static(owner, attribute)
    is_own_function = inspect.isfunction(found) and (isinstance(owner, type) or inspect.isfunction(owner))
    if hasattr(type(found), "__get__") and not is_own_function:
        raise Unknown  # a property or a method, which getattr would run or bind
    return found


def _call(node: ast.Call, names: Mapping[str, Any]) -> Any:
    function = _value(node.func, names)
    arguments = _value(ast.List(node.args, ast.Load()), names)
    keywords = {keyword.arg or "": _value(keyword.value, names) for keyword in node.keywords}
    if not any(function is holder for holder in _HOLDERS):
        if not _is_pure(function):
            raise Unknown
        _checked([arguments, keywords])
    return function(*arguments, **keywords)


def _is_pure(function: Any) -> bool:
    if type(function) not in (BuiltinFunctionType, FunctionType, MethodType):
        return is_standard_type(function) or function is threading.Lock  # a class from Python 3.13
    owner = getattr(function, "__self__", None)
    is_of_path = isinstance(owner, PurePath) and is_scalar(owner) and function.__name__ in _PATH_METHODS
    parsers = [getattr(sys.modules.get("pandas"), name, None) for name in ("to_datetime", "to_timedelta")]
    return is_of_path or type(owner) in (str, bytes) or function in (*_PURE, *parsers)


def _checked(value: Any) -> Any:
    """Operators on what passes run only Python's own code. That takes in types, for `dict[str, int] | None`."""
    if type(value) in CONTAINERS:
        for item in value.items() if type(value) is dict else value:
            _checked(item)
    elif not (is_scalar(value) or isinstance(value, _TYPES) or type(value).__module__ == "typing"):
        raise Unknown
    return value
