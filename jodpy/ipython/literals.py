"""Writes live values as source. `repr` will not do: it cuts long patterns off, and `nan` is no literal."""

import dataclasses
import datetime
import math
import re
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from functools import partial
from keyword import iskeyword
from operator import attrgetter, itemgetter
from pathlib import Path, PurePath
from string import Template
from struct import Struct
from threading import Lock, RLock
from types import BuiltinMethodType, CodeType, FunctionType, MethodDescriptorType, SimpleNamespace
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

MAX_ITEMS = 100_000
MAX_DEPTH = 50
_WIDTH = 100
_NUMPY_SCALAR = re.compile(r"(float|u?int)(8|16|32|64)|bool_?")

CONTAINERS = (list, tuple, set, frozenset, dict)
_ATOMS = (type(None), bool, int, float, complex, str, bytes, range, type(...))
_LOCKS = (type(Lock()), type(RLock()))  # one is as good as another
_CHANGEABLE = (list, dict, set, bytearray, deque, SimpleNamespace)
_DESCRIPTORS = (staticmethod, classmethod, property)
_OTHERS = (datetime.datetime, datetime.time, ZoneInfo, re.Pattern)  # written out by rules of their own
# Values that are compared but never written out, since `Timestamp("today")` must not become a fixed day.
_TIMES = {"pandas": ("Timestamp", "Timedelta", "Period", "DateOffset"), "numpy": ("datetime64", "timedelta64")}


class Unwritable(Exception):
    """Its argument finishes the sentence `X is ...` or `X holds ...`."""

    def __init__(self, what: str, is_inner: bool = False) -> None:
        super().__init__(f"{'holds' if is_inner else 'is'} {what}")


class LiteralWriter:
    """Writes one value. `name_for` gives the expression for an object that has a name, or nothing."""

    def __init__(self, name_for: Callable[[object], str], allow_repeats: bool = False) -> None:
        self.name_for, self.allow_repeats = name_for, allow_repeats
        self.changeable: set[int] = set()  # the ids of the containers that were written out
        self._items = 0

    def write(self, value: Any, depth: int = 0) -> str:
        self._items += 1 + (len(value) // 100 if type(value) in (str, bytes) else 0)
        if self._items > MAX_ITEMS or depth > MAX_DEPTH:
            raise Unwritable(f"more than {MAX_ITEMS:,} items or {MAX_DEPTH} levels, which is data, not source", True)
        if type(value) in _ATOMS:
            return _atom(value)
        if name := self.name_for(value):
            return name
        if isinstance(value, _CHANGEABLE) or type(value) is object:
            if id(value) in self.changeable and not self.allow_repeats:
                raise Unwritable(f"one {type(value).__name__} in two places, which a literal cannot show", True)
            self.changeable.add(id(value))
        if text := self._container(value, depth + 1) or self._constructed(value, depth + 1):
            return text
        raise Unwritable(f"{described(value)}, which has no source form", depth > 0)

    def _container(self, value: Any, depth: int) -> str:
        kind = type(value)
        if kind is dict:
            pairs = [f"{self.write(key, depth)}: {self.write(item, depth)}" for key, item in value.items()]
            return _listed("{", pairs, "}")
        if kind not in (list, tuple, set, frozenset):
            return ""
        items = [self.write(item, depth) for item in value]
        if kind is list:
            return _listed("[", items, "]")
        if kind is tuple:
            return f"({items[0]},)" if len(items) == 1 else _listed("(", items, ")")
        members = _listed("{", sorted(items), "}") if items else ""
        return members if members and kind is set else f"{kind.__name__}({members})"

    def _constructed(self, value: Any, depth: int) -> str:
        if isinstance(value, Enum) and type(value).__members__.get(value.name) is value and value.name.isidentifier():
            return f"{self.write(type(value), depth)}.{value.name}"
        if type(value) is MethodDescriptorType:  # str.strip
            return f"{self.write(value.__objclass__, depth)}.{value.__name__}"
        if isinstance(value, BuiltinMethodType) and type(value.__self__) in (str, bytes, re.Pattern):  # ", ".join
            return f"{self.write(value.__self__, depth)}.{value.__name__}"
        if not (call := _constructor_call(value)):
            return ""
        maker, arguments, keywords = call
        items = [self._argument(argument, value, depth) for argument in arguments]
        items += [f"{key}={self.write(argument, depth)}" for key, argument in keywords.items()]
        return _listed(f"{self.write(maker, depth)}(", items, ")")

    def _argument(self, argument: object, value: object, depth: int) -> str:
        # A copy made only to be written must not be remembered: its id will be used again.
        is_copy = isinstance(value, _CHANGEABLE) and type(argument) in (list, dict)
        return self._container(argument, depth) if is_copy else self.write(argument, depth)


def same(one: object, other: object) -> bool:
    """Whether two values would be written alike: `1` is not `True`, and `nan` is `nan`."""
    return one is other or (fingerprint(one) or "one") == (fingerprint(other) or "other")


def fingerprint(value: object) -> str:
    """A text that changes when the value does, as far as can be seen. Empty if the value is too big."""

    def name_for(part: Any) -> str:
        if type(part).__module__ in ("typing", "types") and hasattr(part, "__args__"):
            return f"{part!r} {[id(argument) for argument in part.__args__ if isinstance(argument, type)]}"
        if _is_time_type(type(part)):
            return f"<{part!r} {[getattr(part, field, None) for field in ('unit', 'fold', 'dtype')]}>"
        if type(part) in _LOCKS:
            return f"<{type(part).__name__}>"
        if type(part) is FunctionType and part.__name__ == "<lambda>" and not part.__closure__:
            return f"<lambda {_instructions(part.__code__)} {fingerprint([part.__defaults__, part.__kwdefaults__])}>"
        return "" if is_data(part) and type(part) is not object else f"<{id(part)}>"

    try:
        return LiteralWriter(name_for, allow_repeats=True).write(value)
    except Unwritable:
        return ""


def _instructions(code: CodeType) -> list[object]:
    constants = [_instructions(constant) if isinstance(constant, CodeType) else constant for constant in code.co_consts]
    shape = [code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount, code.co_flags & 0xFF]
    return [code.co_code, code.co_names, code.co_varnames, constants, shape]


def is_data(value: object) -> bool:
    """Whether the value is written out, rather than named. What it holds may yet be unwritable."""
    return type(value) in (*_ATOMS, *CONTAINERS) or _is_time_type(type(value)) or _constructor_call(value) is not None


def _is_time_type(kind: object) -> bool:
    return isinstance(kind, type) and kind.__name__ in _TIMES.get(str(kind.__module__).partition(".")[0], ())


def is_standard_type(kind: object) -> bool:
    """Whether it is one of Python's own types whose values are written out, or a time type of pandas or NumPy."""
    is_path = isinstance(kind, type) and issubclass(kind, PurePath) and kind.__module__.startswith("pathlib")
    is_known = any(kind is known for known in (*_ATOMS, *CONTAINERS, *_ARGUMENTS, *_OTHERS))
    return is_path or is_known or _is_time_type(kind)


def is_scalar(value: object) -> bool:
    """Whether it is a standard value that holds no other objects, such as a number, a date or a path."""
    return is_standard_type(type(value)) and not isinstance(value, (*CONTAINERS, *_CHANGEABLE, *_DESCRIPTORS))


def is_changeable(value: object) -> bool:
    """Whether it matters that two names stand for this one object and not for equal ones."""
    return isinstance(value, _CHANGEABLE) or not is_data(value) or dataclasses.is_dataclass(value)


def described(value: object) -> str:
    kind = type(value)
    package = kind.__module__.partition(".")[0].lstrip("_")
    name = kind.__name__ if package in ("builtins", "main__") else f"{package}.{kind.__name__}"
    return f"{'an' if name[0] in 'aeiouAEIOU' else 'a'} {name}"


def _atom(value: Any) -> str:
    if type(value) is float and not math.isfinite(value):
        return f'float("{value}")'
    if type(value) is complex:
        return f"complex({_atom(value.real)}, {_atom(value.imag)})"
    if type(value) is int and value.bit_length() > 10_000:
        return hex(value)  # Python refuses so many decimal digits
    text = "..." if value is ... else repr(value)
    plain = type(value) in (str, bytes) and text.endswith("'") and '"' not in text and "\\'" not in text
    return text.replace("'", '"') if plain else text


def _listed(opening: str, items: Iterable[str], closing: str) -> str:
    items = list(items)
    line = ", ".join(items)
    if len(opening) + len(line) <= _WIDTH and "\n" not in line:
        return f"{opening}{line}{closing}"
    lines = "".join("\n    " + item.replace("\n", "\n    ") + "," for item in items)
    return f"{opening}{lines}\n{closing}"


_Call = tuple[object, list[Any], dict[str, Any]]
_AS_PICKLED = (slice, Decimal, Fraction, datetime.timedelta, datetime.timezone, itemgetter, attrgetter)

# The arguments with which each type makes an equal value.
_ARGUMENTS: dict[type, Callable[[Any], list[Any]]] = {
    **dict.fromkeys(_AS_PICKLED, lambda value: list(value.__reduce__()[1])),
    object: lambda value: [],
    bytearray: lambda value: [bytes(value)],
    UUID: lambda value: [str(value)],
    datetime.date: lambda value: [value.year, value.month, value.day],
    Struct: lambda value: [value.format],
    Template: lambda value: [value.template],
    OrderedDict: lambda value: [dict(value.items())],
    Counter: lambda value: [dict(value)],
    defaultdict: lambda value: [value.default_factory, dict(value)],
    deque: lambda value: [list(value), value.maxlen],
    staticmethod: lambda value: [value.__func__],
    classmethod: lambda value: [value.__func__],
    property: lambda value: [value.fget, value.fset, value.fdel],
}


def _constructor_call(value: Any) -> _Call | None:
    kind = type(value)
    if kind in _ARGUMENTS:
        return kind, _ARGUMENTS[kind](value), {}
    if kind in (datetime.datetime, datetime.time):
        fields = "year month day hour minute second microsecond".split()[0 if kind is datetime.datetime else 3 :]
        extras = {key: item for key in ("tzinfo", "fold") if (item := getattr(value, key))}
        return kind, [getattr(value, field) for field in fields], extras
    if issubclass(kind, PurePath) and is_standard_type(kind):
        return Path if issubclass(kind, Path) else kind, [str(value)], {}
    if kind is ZoneInfo and value.key:
        return kind, [value.key], {}
    if kind is re.Pattern:
        flags = value.flags & ~re.UNICODE.value
        return re.compile, [value.pattern, flags] if flags else [value.pattern], {}
    if kind.__module__ == "numpy" and _NUMPY_SCALAR.fullmatch(kind.__name__):
        return kind, [value.item()], {}
    if kind is SimpleNamespace and all(name.isidentifier() and not iskeyword(name) for name in vars(value)):
        return kind, [], vars(value)
    if kind is partial and not vars(value):
        return kind, [value.func, *value.args], value.keywords
    return _record_call(value)


def _record_call(value: Any) -> _Call | None:
    """For named tuples and dataclasses whose fields are all that there is to them."""
    kind = type(value)
    if issubclass(kind, tuple) and "_fields" in vars(kind):
        return kind, [], dict(zip(vars(kind)["_fields"], value, strict=True))
    if "__dataclass_fields__" not in vars(kind) or hasattr(kind, "__post_init__"):
        return None
    fields = {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    code = getattr(kind.__init__, "__code__", None)
    is_generated = code and code.co_filename == "<string>"
    takes = set(code.co_varnames[1 : code.co_argcount + code.co_kwonlyargcount]) if code and is_generated else None
    return (kind, [], fields) if takes == set(fields) >= set(getattr(value, "__dict__", ())) else None
