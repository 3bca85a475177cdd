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

from jodpy.ipython.cells import Function, Statement, defaults_of
from jodpy.ipython.layers import functions_in, maker_of
from jodpy.ipython.recompute import Unknown, agrees, recompute


class Early(NamedTuple):
    """An expression that ran when its definition did, and the value that it left."""

    node: ast.expr
    value: object
    names: Mapping[str, Any]  # in which it was evaluated
    attribute: str = ""


def methods_of(live: type) -> list[FunctionType]:
    """Those that were written in its body, properties and wrapped ones included."""
    found = (function for each in vars(live).values() for function in functions_in(each))
    return [each for each in found if each.__code__.co_qualname.startswith(f"{live.__qualname__}.")]


def could_make(statement: Statement, live: type, names: dict[str, Any]) -> bool:
    node = statement.node
    if not isinstance(node, ast.ClassDef) or node.name != live.__qualname__:
        return False
    methods = {_mangled(each.name, node) for each in node.body if isinstance(each, Function)}
    return (
        methods <= set(vars(live))
        and all(statement.compiles_to(each.__code__) for each in methods_of(live))
        and set(_annotated(node)) <= set(inspect.get_annotations(live))
        and _bases_fit(node, live, names)
        and _dataclass_fits(node, live, names)
    )


def differences(node: ast.ClassDef, live: type, names: dict[str, Any]) -> int:
    """How far a statement that could have made the class is from it."""
    annotations, typed = inspect.get_annotations(live), _annotated(node)
    verdicts = [agrees(each.node, each.names, each.value) for each in early_values(node, live, names)]
    verdicts += [
        annotations[key] == ast.unparse(each) or agrees(each, names, annotations[key]) for key, each in typed.items()
    ]
    verdicts += [list(typed) == list(annotations), len(node.bases) == len(set(live.__bases__) - {object})]
    verdicts += [inspect.cleandoc(vars(live).get("__doc__") or "") == (ast.get_docstring(node) or "")]
    missing = {each for each in _bound(node) if not hasattr(live, each) and each not in annotations}
    return verdicts.count(False) + len(missing) + len(_added_attributes(node, live))


def early_values(node: ast.ClassDef, live: type, names: dict[str, Any]) -> Iterator[Early]:
    """Its attributes, and its methods' defaults."""
    methods = {each.__code__.co_firstlineno: each for each in methods_of(live)}
    seen: dict[str, Any] = {}
    for each in node.body:
        visible = ChainMap(dict(seen), names)
        match each:
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                method = methods.get(min(one.lineno for one in (each, *each.decorator_list)))
                yield from (Early(*pair, visible) for pair in (defaults_of(each, method) if method else ()))
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                for found in _attribute(live, _mangled(name, node)):
                    seen[name] = found
                    is_field = isinstance(value, ast.Call) and maker_of(value, names) is dataclasses.field
                    if _is_last_binder(each, name, node) and not is_field:
                        yield Early(value, found, visible, name)


def is_plain(node: ast.ClassDef, live: type, names: dict[str, Any]) -> bool:
    """Whether its attributes are surely what its body gave, and not the work of a decorator or a metaclass."""
    return (
        type(live) in (type, ABCMeta)
        and not issubclass(live, tuple)
        and all(maker_of(each, names) is dataclasses.dataclass for each in node.decorator_list)
        and not any("__init_subclass__" in vars(each) for each in live.__mro__[1:-1])
    )


def _added_attributes(node: ast.ClassDef, live: type) -> list[str]:
    """Those that its body does not bind."""
    own = {key: each for key, each in vars(live).items() if not isinstance(each, MemberDescriptorType)}
    return [key for key in own if key not in _bound(node) and not key.startswith(("__", "_abc_"))]


def changed_attributes(node: ast.stmt, live: type) -> list[str]:
    """Those of a plain class that were added or deleted, and the methods that were replaced."""
    assert isinstance(node, ast.ClassDef)
    own, written = vars(live), methods_of(live)
    methods = [
        _mangled(each.name, node) for each in node.body if isinstance(each, Function) and not each.decorator_list
    ]
    replaced = [key for key in methods if not any(each in written for each in functions_in(own[key]))]
    assigned = {_mangled(name, node) for each in node.body if isinstance(each, ast.Assign) for name in _targets(each)}
    is_deleting = any(isinstance(each, ast.Delete) for each in node.body)
    return [*_added_attributes(node, live), *replaced, *([] if is_deleting else sorted(assigned - own.keys()))]


def _targets(node: ast.Assign) -> list[str]:
    return [each.id for each in node.targets if isinstance(each, ast.Name)]


def _attribute(live: type, name: str) -> list[object]:
    """What the body gave for `name`, if the class still shows it."""
    if isinstance(live, EnumMeta):
        members: Mapping[str, Any] = live.__members__
        return [members[name].value] if name in members else []
    fields = vars(live).get("__dataclass_fields__", {})
    defaults = {key: each.default for key, each in fields.items() if each.default is not dataclasses.MISSING}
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
    for each in pending:
        if isinstance(each, Function | ast.ClassDef):
            found.add(each.name)
        elif isinstance(each, ast.alias):
            found.add(each.asname or each.name.partition(".")[0])
        elif isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store):
            found.add(each.id)
        else:
            pending += ast.iter_child_nodes(each)
    return {_mangled(each, node) for each in found}


def _annotated(node: ast.ClassDef) -> dict[str, ast.expr]:
    fields = [each for each in node.body if isinstance(each, ast.AnnAssign)]
    return {_mangled(each.target.id, node): each.annotation for each in fields if isinstance(each.target, ast.Name)}


def _mangled(name: str, node: ast.ClassDef) -> str:
    return f"_{node.name.lstrip('_')}{name}" if name.startswith("__") and not name.endswith("__") else name


def _bases_fit(node: ast.ClassDef, live: type, names: dict[str, Any]) -> bool:
    """By name, since a base may have been defined again."""
    inherited = [each.__name__ for each in live.__bases__ if each.__module__ != "typing" and each is not object]
    if not node.bases:
        return not inherited
    try:
        bases = [recompute(each, names) for each in node.bases]
    except Unknown:
        return True
    typed = [each.__name__ for each in bases if isinstance(each, type) and each.__module__ != "typing"]
    return hasattr(live, "__required_keys__") or set(typed) <= {*inherited, "object"}  # a TypedDict drops its bases


def _dataclass_fits(node: ast.ClassDef, live: type, names: dict[str, Any]) -> bool:
    typed = [each for each in node.decorator_list if maker_of(each, names) is dataclasses.dataclass]
    parameters = vars(live).get("__dataclass_params__")
    if not typed or parameters is None:
        return not typed and (parameters is None or bool(node.decorator_list or node.bases))
    given = {each.arg: each.value for each in getattr(typed[0], "keywords", ())}
    usual = {"eq": True, "order": False, "frozen": False, "unsafe_hash": False}
    wanted = {key: given.get(key, ast.Constant(value)) for key, value in usual.items()}
    return None in given or all(
        agrees(each, names, getattr(parameters, key)) is not False for key, each in wanted.items()
    )
