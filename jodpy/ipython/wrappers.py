"""Looks through wrappers and containers at what is inside, without calling anything."""

import ast
import dataclasses
import dis
import gc
import inspect
import os
import sys
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

from jodpy.ipython.cells import codes_within
from jodpy.ipython.literals import MAX_ITEMS
from jodpy.ipython.recompute import Unknown, agrees, recompute

_MAX_LAYERS = 500
_STANDARD = (os.path.dirname(os.__file__), "<frozen")


def layers(value: object) -> Iterator[list[Any]]:
    """For each callable in `value`, the wrappers that lead to it, from `value` to itself. Shortest first."""
    chains, seen = [[value]], {id(value)}
    for chain in chains:
        yield chain
        for inner in _held(chain[-1]) if len(chains) < _MAX_LAYERS else ():
            if id(inner) not in seen:
                seen.add(id(inner))
                chains.append([*chain, inner])


def functions_in(value: object) -> list[FunctionType]:
    return [chain[-1] for chain in layers(value) if type(chain[-1]) is FunctionType]


def within(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """A value and those nested in it, each with the name or key that it stands under."""
    pending, seen = [(name, value)], set[int]()
    while pending and len(seen) < MAX_ITEMS:
        name, value = pending.pop()
        yield name, value
        if id(value) in seen or isinstance(value, str | int | float | type):
            continue
        seen.add(id(value))
        if isinstance(value, dict):
            pending += [(str(key), item) for key, item in value.items()]
        elif isinstance(value, list | tuple | set | frozenset | deque):
            pending += zip(getattr(value, "_fields", [name] * len(value)), value, strict=False)
        elif dataclasses.is_dataclass(value):
            pending += [(field.name, getattr(value, field.name, None)) for field in dataclasses.fields(value)]
        elif isinstance(value, SimpleNamespace) or not is_library(type(value)):
            pending += getattr(value, "__dict__", {}).items()


def is_library(thing: FunctionType | type) -> bool:
    """Whether a function or class is Python's or an installed package's."""
    if isinstance(thing, FunctionType):
        file = thing.__code__.co_filename
    elif (module := sys.modules.get(thing.__module__)) and getattr(module, "__spec__", None):
        file = getattr(module, "__file__", None) or "<frozen"
    else:
        return False
    return file.startswith(_STANDARD) or "site-packages" in file or "dist-packages" in file


def names_used(code: CodeType, operation: str, deep: bool = False) -> set[str]:
    """The names to which the code applies an instruction such as LOAD_GLOBAL. With `deep`, inner code too."""
    codes = [code, *codes_within(code)] if deep else [code]
    return {
        instruction.argval
        for inner in codes
        for instruction in dis.get_instructions(inner)
        if instruction.opname == operation
    }


def dispatches_of(value: object) -> dict[type, Any]:
    """The implementations that were registered with a `singledispatch` function."""
    attributes = vars(value) if type(value) is FunctionType else {}
    registry = attributes.get("registry", {}) if "dispatch" in attributes else {}
    return {kind: function for kind, function in registry.items() if kind is not object}


def is_wrapper(value: object) -> bool:
    return callable(value) or hasattr(type(value), "__get__")


def cells_of(function: FunctionType) -> dict[str, Any]:
    """What a closure has captured, by name."""
    pairs = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    return {name: held[0] for name, cell in pairs if (held := gc.get_referents(cell))}


def _held(value: Any) -> list[Any]:
    if issubclass(type(value), type | ModuleType) or not is_wrapper(value):
        return []
    if type(value) is FunctionType:
        inner = [vars(value).get("__wrapped__"), *cells_of(value).values(), *(value.__defaults__ or ())]
    else:
        parts = gc.get_referents(value)
        inner = [item for part in parts if part is not type(value) for item in _opened(part)]
    return [item for item in inner if is_wrapper(item)]


def _opened(part: Any) -> list[Any]:
    return list(part.values()) if type(part) is dict else list(part) if type(part) is tuple else [part]


def calls_in(expression: ast.expr) -> list[ast.Call]:
    """`retry(3)(f)` is two calls. The one nearest to the name comes first."""
    return [*calls_in(expression.func), expression] if isinstance(expression, ast.Call) else []


def maker_of(expression: ast.expr, names: Mapping[str, Any]) -> Any:
    """`retry` for `retry` and for `retry(3)(f)`, or None."""
    calls = calls_in(expression)
    try:
        return recompute(calls[0].func if calls else expression, names)
    except Unknown:
        return None


def made_by(layer: Any, maker: Any) -> bool:
    """Whether `layer` is what a call of `maker`, or of something that it names, returns."""
    makers = [maker]
    for current in makers:
        if current is type(layer):
            return True
        for function in functions_in(current) if len(makers) < _MAX_LAYERS else ():
            codes = [function.__code__, *codes_within(function.__code__)]
            if type(layer) is FunctionType and any(layer.__code__ is code for code in codes[1:]):
                return True
            named = (function.__globals__.get(name) for code in codes for name in code.co_names)
            makers += [callee for callee in named if callable(callee) and not any(callee is other for other in makers)]
    return False


def arguments_agree(expression: ast.expr, names: Mapping[str, Any], wrappers: Sequence[Any]) -> bool:
    """False if the wrappers that `retry(3)` made have captured something else than 3."""
    maker, calls = maker_of(expression, names), calls_in(expression)
    if type(maker) not in (FunctionType, MethodType) or not calls:
        return True
    try:
        given = inspect.signature(maker).bind(
            *calls[0].args, **{keyword.arg or "": keyword.value for keyword in calls[0].keywords}
        )
    except TypeError:
        return True  # it has a * or a **
    own = list(codes_within(maker.__code__))
    made = [wrapper for wrapper in wrappers if type(wrapper) is FunctionType and wrapper.__code__ in own]
    verdicts = [
        [
            agrees(node, names, cells[key])
            for key, node in given.arguments.items()
            if key in cells and _is_kept(maker, key, node)
        ]
        for cells in map(cells_of, made)
    ]
    return not verdicts or any(False not in verdict for verdict in verdicts)


def _is_kept(maker: FunctionType, parameter: str, node: object) -> bool:
    """Whether the closure holds the argument as it was given."""
    return isinstance(node, ast.expr) and parameter not in names_used(maker.__code__, "STORE_DEREF", deep=True)
