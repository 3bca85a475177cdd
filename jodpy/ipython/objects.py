"""Looks through wrappers and containers at what is inside, without calling anything."""

import dataclasses
import dis
import gc
import os
import sys
from collections import deque
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

from jodpy.ipython.literals import MAX_ITEMS, is_changeable, is_data

_MAX_LAYERS = 500
_STANDARD = (os.path.dirname(os.__file__), "<frozen")


def layers(value: object) -> list[Any]:
    """`value`, and the callables that it wraps or holds, from the outside in."""
    found = [value]
    for layer in found:
        known = set(map(id, found))
        found += [inner for inner in _held(layer) if id(inner) not in known and len(found) < _MAX_LAYERS]
    return found


def functions_in(value: object) -> list[FunctionType]:
    return [layer for layer in layers(value) if type(layer) is FunctionType]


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
        elif isinstance(value, SimpleNamespace) or not is_library(type(value).__module__):
            pending += getattr(value, "__dict__", {}).items()


def containers_in(value: object) -> dict[int, object]:
    """By id, the data in a value that can be changed in place, so that a copy would not do for it."""
    items = (item for _, item in within(value))
    return {id(item): item for item in items if type(item) is object or (is_changeable(item) and is_data(item))}


def is_library(module: str) -> bool:
    """Whether a loaded module is Python's or an installed package's."""
    loaded = sys.modules.get(module)
    file = getattr(loaded, "__spec__", None) and (getattr(loaded, "__file__", None) or "<frozen")
    return bool(file and (file.startswith(_STANDARD) or "site-packages" in file or "dist-packages" in file))


def keeps_state(live: object) -> bool:
    """Whether the user's code in a callable holds something that calls can change. A library's caches do not count."""
    for layer in layers(live):
        if type(layer) is not FunctionType:
            owner = getattr(layer, "__self__", layer)
            if not isinstance(owner, type) and not is_library(type(owner).__module__):
                return True
        elif layer.__closure__ and not is_library(layer.__globals__.get("__name__", "")):
            has_data = any(is_changeable(held) and not callable(held) for held in captured_by(layer).values())
            is_counting = assigned_cells(layer.__code__).intersection(layer.__code__.co_freevars)
            if has_data or is_counting or vars(layer).keys() - {"__wrapped__"}:
                return True
    return False


def dispatches_of(value: object) -> dict[type, Any]:
    """The implementations that were registered with a `singledispatch` function."""
    attributes = vars(value) if type(value) is FunctionType else {}
    registry = attributes.get("registry", {}) if "dispatch" in attributes else {}
    return {kind: function for kind, function in registry.items() if kind is not object}


def captured_by(function: FunctionType) -> dict[str, Any]:
    pairs = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    return {name: held for name, cell in pairs for held in gc.get_referents(cell)}


def assigned_cells(*codes: CodeType) -> set[str]:
    """The variables of closures that this code assigns."""
    return {step.argval for code in codes for step in dis.get_instructions(code) if step.opname == "STORE_DEREF"}


def _held(value: Any) -> list[Any]:
    if issubclass(type(value), type | ModuleType) or not _may_wrap(value):
        return []
    if type(value) is FunctionType:
        inner = [vars(value).get("__wrapped__"), *captured_by(value).values(), *(value.__defaults__ or ())]
    else:
        parts = [part for part in gc.get_referents(value) if part is not type(value)]
        inner = parts + gc.get_referents(*(part for part in parts if type(part) in (dict, tuple)))
    return [item for item in inner if _may_wrap(item)]


def _may_wrap(value: object) -> bool:
    return callable(value) or hasattr(type(value), "__get__")
