"""Tells whether a `class` statement made a live class. A class keeps no record of where it was typed."""

import ast
import dataclasses
import inspect
from abc import ABCMeta
from collections import ChainMap
from collections.abc import Iterator, Mapping
from enum import EnumMeta
from types import FunctionType, MemberDescriptorType
from typing import Any, NamedTuple

from jodpy.ipython.cells import CellStatement, FunctionNode, defaults_of
from jodpy.ipython.recompute import Unknown, agrees, recompute
from jodpy.ipython.wrappers import functions_in, maker_of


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


def could_make(statement: CellStatement, live: type, names: dict[str, Any]) -> bool:
    node = statement.node
    if not isinstance(node, ast.ClassDef) or node.name != live.__qualname__:
        return False
    methods = {_mangled(member.name, node) for member in node.body if isinstance(member, FunctionNode)}
    return (
        methods <= set(vars(live))
        and all(statement.compiles_to(method.__code__) for method in methods_of(live))
        and set(_annotated(node)) <= set(inspect.get_annotations(live))
        and _bases_fit(node, live, names)
        and _dataclass_fits(node, live, names)
    )


def differences(node: ast.ClassDef, live: type, names: dict[str, Any]) -> int:
    """In how many ways the class differs from what this statement would make."""
    annotations, typed = inspect.get_annotations(live), _annotated(node)
    verdicts = [agrees(early.node, early.names, early.value) for early in early_values(node, live, names)]
    verdicts += [
        annotations[key] == ast.unparse(written) or agrees(written, names, annotations[key])
        for key, written in typed.items()
    ]
    verdicts += [list(typed) == list(annotations), len(node.bases) == len(set(live.__bases__) - {object})]
    verdicts += [inspect.cleandoc(vars(live).get("__doc__") or "") == (ast.get_docstring(node) or "")]
    missing = {name for name in _bound(node) if not hasattr(live, name) and name not in annotations}
    return verdicts.count(False) + len(missing) + len(_added_attributes(node, live))


def early_values(node: ast.ClassDef, live: type, names: dict[str, Any]) -> Iterator[EarlyValue]:
    """The attributes of a class, and the defaults of its methods."""
    methods = {method.__code__.co_firstlineno: method for method in methods_of(live)}
    seen: dict[str, Any] = {}
    for member in node.body:
        visible = ChainMap(dict(seen), names)
        match member:
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                method = methods.get([*member.decorator_list, member][0].lineno)
                yield from (EarlyValue(*pair, visible) for pair in (defaults_of(member, method) if method else ()))
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                for found in _attribute(live, _mangled(name, node)):
                    seen[name] = found
                    is_field = isinstance(value, ast.Call) and maker_of(value, names) is dataclasses.field
                    if _is_last_binder(member, name, node) and not is_field:
                        yield EarlyValue(value, found, visible, name)


def is_plain(node: ast.ClassDef, live: type, names: dict[str, Any]) -> bool:
    """Whether its attributes are surely what its body gave, and not the work of a decorator or a metaclass."""
    return (
        type(live) in (type, ABCMeta)
        and not issubclass(live, tuple)
        and all(maker_of(decorator, names) is dataclasses.dataclass for decorator in node.decorator_list)
        and not any("__init_subclass__" in vars(base) for base in live.__mro__[1:-1])
    )


def _added_attributes(node: ast.ClassDef, live: type) -> list[str]:
    """The attributes that its body does not bind."""
    own = {key: member for key, member in vars(live).items() if not isinstance(member, MemberDescriptorType)}
    return [key for key in own if key not in _bound(node) and not key.startswith(("__", "_abc_"))]


def changed_attributes(node: ast.stmt, live: type) -> list[str]:
    """The attributes of a plain class that were added or deleted, and the methods that were replaced."""
    assert isinstance(node, ast.ClassDef)
    own, written = vars(live), methods_of(live)
    methods = [
        _mangled(member.name, node)
        for member in node.body
        if isinstance(member, FunctionNode) and not member.decorator_list
    ]
    replaced = [key for key in methods if not any(function in written for function in functions_in(own[key]))]
    assigned = {
        _mangled(name, node) for member in node.body if isinstance(member, ast.Assign) for name in _targets(member)
    }
    is_deleting = any(isinstance(member, ast.Delete) for member in node.body)
    return [*_added_attributes(node, live), *replaced, *([] if is_deleting else sorted(assigned - own.keys()))]


def _targets(node: ast.Assign) -> list[str]:
    return [target.id for target in node.targets if isinstance(target, ast.Name)]


def _attribute(live: type, name: str) -> list[object]:
    """What the body gave for `name`, if the class still shows it."""
    if isinstance(live, EnumMeta):
        members: Mapping[str, Any] = live.__members__
        return [members[name].value] if name in members else []
    fields = vars(live).get("__dataclass_fields__", {})
    defaults = {key: field.default for key, field in fields.items() if field.default is not dataclasses.MISSING}
    for holder in (vars(live).get("_field_defaults", {}), vars(live), defaults):
        if name in holder and not isinstance(holder[name], MemberDescriptorType):
            return [holder[name]]
    return []


def _is_last_binder(statement: ast.stmt, name: str, node: ast.ClassDef) -> bool:
    later = ast.ClassDef(node.name, [], [], node.body[node.body.index(statement) + 1 :], [])
    return _mangled(name, node) not in _bound(later)


def _bound(node: ast.ClassDef) -> set[str]:
    found: set[str] = set()
    pending: list[ast.AST] = list(node.body)
    for inner in pending:
        if isinstance(inner, FunctionNode | ast.ClassDef):
            found.add(inner.name)
        elif isinstance(inner, ast.alias):
            found.add(inner.asname or inner.name.partition(".")[0])
        elif isinstance(inner, ast.Name) and isinstance(inner.ctx, ast.Store):
            found.add(inner.id)
        else:
            pending += ast.iter_child_nodes(inner)
    return {_mangled(name, node) for name in found}


def _annotated(node: ast.ClassDef) -> dict[str, ast.expr]:
    fields = [member for member in node.body if isinstance(member, ast.AnnAssign)]
    return {_mangled(field.target.id, node): field.annotation for field in fields if isinstance(field.target, ast.Name)}


def _mangled(name: str, node: ast.ClassDef) -> str:
    return f"_{node.name.lstrip('_')}{name}" if name.startswith("__") and not name.endswith("__") else name


def _bases_fit(node: ast.ClassDef, live: type, names: dict[str, Any]) -> bool:
    """Whether the statement names the live bases. They are compared by name, since one may have been defined again."""
    inherited = [base.__name__ for base in live.__bases__ if base.__module__ != "typing" and base is not object]
    if not node.bases:
        return not inherited
    try:
        bases = [recompute(base, names) for base in node.bases]
    except Unknown:
        return True
    typed = [base.__name__ for base in bases if isinstance(base, type) and base.__module__ != "typing"]
    return hasattr(live, "__required_keys__") or set(typed) <= {*inherited, "object"}  # a TypedDict drops its bases


def _dataclass_fits(node: ast.ClassDef, live: type, names: dict[str, Any]) -> bool:
    typed = [decorator for decorator in node.decorator_list if maker_of(decorator, names) is dataclasses.dataclass]
    parameters = vars(live).get("__dataclass_params__")
    if not typed or parameters is None:
        return not typed and (parameters is None or bool(node.decorator_list or node.bases))
    given = {keyword.arg: keyword.value for keyword in getattr(typed[0], "keywords", ())}
    usual = {"eq": True, "order": False, "frozen": False, "unsafe_hash": False}
    wanted = {key: given.get(key, ast.Constant(value)) for key, value in usual.items()}
    return None in given or all(
        agrees(written, names, getattr(parameters, key)) is not False for key, written in wanted.items()
    )
