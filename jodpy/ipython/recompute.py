"""What an expression would give now, where that can be told without running anything of the user's.

Only literals, operators on plain values, and a fixed list of standard functions are evaluated.
"""

import ast
import builtins
import copy
import datetime
import inspect
import logging
import operator
import os
import re
import string
import textwrap
import threading
from abc import ABCMeta
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Mapping
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from functools import partial
from pathlib import Path, PurePath, PurePosixPath, PureWindowsPath
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

from jodpy.ipython.literals import ATOMS, same


class Unknown(Exception):
    """The value cannot be told."""


_PURE = (
    *(bool, bytes, complex, dict, float, frozenset, int, list, range, set, slice, str, tuple),
    *(abs, len, max, min, round, sorted, sum, chr, ord, str.maketrans, dict.fromkeys),
    *(datetime.date, datetime.datetime, datetime.time, datetime.timedelta, datetime.timezone, ZoneInfo),
    *(Decimal, Fraction, UUID, Counter, OrderedDict, deque, re.compile, re.escape, textwrap.dedent),
    *(Path, PurePath, PurePosixPath, PureWindowsPath, Path.home, os.path.join, os.path.expanduser),
    *(os.getenv, os.environ.get, logging.getLogger, operator.itemgetter, operator.attrgetter, string.Template),
    *(threading.Lock, threading.RLock),
)
_PATH_METHODS = ("resolve", "absolute", "expanduser", "joinpath", "with_name", "with_suffix", "as_posix")
_HOLDERS = (partial, defaultdict)  # they keep the function that they are given, and do not call it
_PLAIN = (*ATOMS, Decimal, Fraction, UUID, slice, re.RegexFlag, ZoneInfo, re.Pattern)
_PLAIN_FAMILIES = ("datetime", "pathlib", "typing")
_CONTAINERS = (list, tuple, set, frozenset, dict)
_DISPLAYS = (ast.List, ast.Tuple, ast.Set, ast.Dict)
_OPERATIONS = (ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.JoinedStr, ast.Subscript, ast.Slice)


def recompute(node: ast.expr, names: Mapping[str, Any]) -> Any:
    """Raises Unknown."""
    try:
        return _value(node, names)
    except Exception as error:
        raise Unknown from error


def agrees(node: ast.expr, names: Mapping[str, Any], live: object) -> bool | None:
    """Whether the expression gives `live`. None if that cannot be told."""
    try:
        return same(recompute(node, names), live)
    except Unknown:
        return None


def _value(node: ast.expr, names: Mapping[str, Any]) -> Any:
    match node:
        case ast.Constant(value):
            return value
        case ast.Name(name):
            return names[name] if name in names else getattr(builtins, name)
        case ast.Attribute(owner, attribute):
            return _attribute(_value(owner, names), attribute)
        case ast.Lambda():
            return _lambda(node, names)
        case ast.Call():
            return _call(node, names)
        case ast.Subscript(owner, key) if (holder := _value(owner, names)) is os.environ or type(holder) in _CONTAINERS:
            return operator.getitem(holder, _checked(_value(key, names)))
    if not isinstance(node, _DISPLAYS + _OPERATIONS):
        raise Unknown
    operands: dict[str, Any] = {}
    return _evaluated(_with_operands(node, names, operands), operands)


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


def _lambda(node: ast.Lambda, names: Mapping[str, Any]) -> Any:
    """Making a function runs nothing but its defaults."""
    operands: dict[str, Any] = {}
    fresh = copy.copy(node)
    fresh.args = _with_operands(node.args, names, operands)
    return _evaluated(fresh, operands)


def _evaluated(node: ast.expr, operands: dict[str, Any]) -> Any:
    code = compile(ast.fix_missing_locations(ast.Expression(node)), "", "eval", dont_inherit=True)
    return eval(code, {"__builtins__": {}}, operands)


def _attribute(owner: Any, attribute: str) -> Any:
    if issubclass(type(owner), ModuleType):
        return vars(owner)[attribute]
    if isinstance(owner, type) and issubclass(owner, Enum):
        return owner.__members__[attribute]
    if any(owner is plain for plain in (os.environ, Path, str, dict)) or type(owner) in _PLAIN or _is_path(owner):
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
        is_standard = type(function) in (type, ABCMeta, BuiltinFunctionType, FunctionType, MethodType)
        is_text_method = isinstance(function, BuiltinFunctionType) and type(function.__self__) in (str, bytes)
        is_path_method = type(function) is MethodType and _is_path(function.__self__)
        is_path_method = is_path_method and function.__name__ in _PATH_METHODS
        if not (is_text_method or is_path_method or (is_standard and function in _PURE)):
            raise Unknown
        _checked([arguments, keywords])
    return function(*arguments, **keywords)


def _is_path(value: object) -> bool:
    return isinstance(value, PurePath) and type(value).__module__.startswith("pathlib")


def _checked(value: Any) -> Any:
    if not _is_plain(value):
        raise Unknown
    return value


def _is_plain(value: Any) -> bool:
    """Whether operators on it run only Python's own code. That takes in types, for `dict[str, int] | None`."""
    kind = type(value)
    if kind in _CONTAINERS:
        return all(map(_is_plain, value.items() if kind is dict else value))
    if isinstance(value, type):
        return True
    family = kind.__module__.partition(".")[0]
    return kind in _PLAIN or family in _PLAIN_FAMILIES or kind.__name__ in ("GenericAlias", "UnionType")
