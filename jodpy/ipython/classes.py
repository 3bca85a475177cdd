"""Compares a `class` statement with a live class, which keeps no record of where it was typed."""

import ast
import dataclasses
import inspect
from abc import ABCMeta
from collections import ChainMap
from collections.abc import Iterator, Mapping
from enum import EnumMeta
from types import FunctionType, MemberDescriptorType
from typing import Any, NamedTuple, is_typeddict

from jodpy.ipython.cells import CellStatement, defaults_of, global_statements
from jodpy.ipython.objects import functions_in
from jodpy.ipython.recompute import callee
from jodpy.program.syntax import Def


class EarlyValue(NamedTuple):
    """An expression that ran when its definition did, and the value that it left."""

    node: ast.expr
    value: object
    names: Mapping[str, Any]  # in which it was evaluated
    attribute: str = ""


def methods_of(live: type) -> list[FunctionType]:
    """The functions that were written in its body, properties and wrapped ones included."""
    found = (function for member in vars(live).values() for function in functions_in(member))
    return [function for function in found if function.__code__.co_qualname.startswith(f"{live.__qualname__}.")]


class LiveClass:
    def __init__(self, statement: CellStatement, live: type, names: Mapping[str, Any]) -> None:
        assert isinstance(statement.node, ast.ClassDef)
        self.statement, self.node, self.live, self.names = statement, statement.node, live, names
        body = (inner for member in self.node.body for inner in global_statements(member))
        members = [CellStatement(inner, statement.top, statement.cell) for inner in body]
        self._last_binders = {self._mangled(name): member.node for member in members for name in member.binds}

    def fits(self) -> bool:
        """Whether it has the statement's methods, fields and bases."""
        # A base may have been defined again, and those from `typing` leave no trace.
        bases = [callee(base, self.names) for base in self.node.bases if not isinstance(base, ast.Call)]
        named = {base.__name__ for base in bases if isinstance(base, type) and base.__module__ != "typing"}
        has_bases = is_typeddict(self.live) or named <= {base.__name__ for base in self.live.__bases__}
        methods = {self._mangled(member.name) for member in self.node.body if isinstance(member, Def)}
        fields = [member.target for member in self.node.body if isinstance(member, ast.AnnAssign)]
        return (
            has_bases
            and methods <= vars(self.live).keys()
            and all(self.statement.compiles_to(method.__code__) for method in methods_of(self.live))
            and {self._mangled(ast.unparse(field)) for field in fields} <= inspect.get_annotations(self.live).keys()
        )

    def is_plain(self) -> bool:
        """Whether its attributes are surely what its body gave, and not the work of a decorator or a metaclass."""
        return (
            type(self.live) in (type, ABCMeta)
            and not issubclass(self.live, tuple)
            and all(callee(decorator, self.names) is dataclasses.dataclass for decorator in self.node.decorator_list)
            and not any("__init_subclass__" in vars(base) for base in self.live.__mro__[1:-1])
        )

    def early_values(self) -> Iterator[EarlyValue]:
        """Its attributes, and the defaults of its methods."""
        methods = {method.__code__.co_firstlineno: method for method in methods_of(self.live)}
        attributes, seen = self._attributes(), dict[str, Any]()
        for member in self.node.body:
            visible = ChainMap(dict(seen), self.names)  # type: ignore[arg-type]
            match member:
                case ast.FunctionDef() | ast.AsyncFunctionDef():
                    method = methods.get([*member.decorator_list, member][0].lineno)
                    yield from (EarlyValue(*pair, visible) for pair in (defaults_of(member, method) if method else ()))
                case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                    if (key := self._mangled(name)) in attributes:
                        seen[name] = attributes[key]
                        if self._last_binders[key] is member and callee(value, self.names) is not dataclasses.field:
                            yield EarlyValue(value, seen[name], visible, name)

    def changed_attributes(self) -> list[str]:
        """The attributes of a plain class that were added or deleted, and the methods that were replaced."""
        own, written = vars(self.live), methods_of(self.live)
        unbound = [key for key in self._attributes() if key in own and key not in self._last_binders]
        changed = [key for key in unbound if not key.startswith(("__", "_abc_"))]
        for key, binder in self._last_binders.items():
            if isinstance(binder, Def) and not binder.decorator_list:
                if not set(functions_in(own.get(key))) & set(written):
                    changed.append(key)
            elif isinstance(binder, ast.Assign) and binder in self.node.body and key not in own:
                changed.append(key)
        return changed

    def _attributes(self) -> dict[str, Any]:
        """What the body gave for each name, where the class still shows it."""
        own = vars(self.live)
        if isinstance(self.live, EnumMeta):
            return {name: member.value for name, member in own["_member_map_"].items()}
        fields = own.get("__dataclass_fields__", {})
        defaults = {key: field.default for key, field in fields.items() if field.default is not dataclasses.MISSING}
        plain = {key: value for key, value in own.items() if not isinstance(value, MemberDescriptorType)}
        return {**defaults, **plain, **own.get("_field_defaults", {})}

    def _mangled(self, name: str) -> str:
        return f"_{self.node.name.lstrip('_')}{name}" if name.startswith("__") and not name.endswith("__") else name
