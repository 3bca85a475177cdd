"""Containers that decorators and `__init_subclass__` fill as definitions run.

Their entries must not be written out: the stored definitions will make them again.
"""

import ast
import copy
from collections import deque
from typing import Any

from jodpy.ipython.cells import root_name
from jodpy.ipython.drafts import WordDraft
from jodpy.ipython.scope import LiveScope, NoSource
from jodpy.ipython.wrappers import layers, within
from jodpy.source.words import Definition

_ORDERLESS = ("get", "setdefault", "len", "sorted", "set")


def without_registered(draft: WordDraft, attribute: str, value: Any) -> Any:
    """The word's value, or that of its class's `attribute`, as it is before any definition registers itself."""
    if not isinstance(value, list | dict | set):
        return value
    scope, name = draft.scope, attribute or draft.name
    definitions = {statement: word for word, statement in scope.may_register.items()}
    filling = scope.history.changers(scope.history.contents(draft.name, attribute), definitions, by_unknown_code=False)
    if not (touching := [definitions[statement] for statement in filling]):
        return value
    if isinstance(value, list):
        raise _ordered(name)
    rest, members = copy.copy(value), []
    for key in value:
        entry = value[key] if isinstance(value, dict) else key
        if found := [word for word in touching if _holds(entry, scope.names[word])]:
            members += found
            rest.pop(key) if isinstance(rest, dict) else rest.remove(key)
    has_lists = any(isinstance(item, list | deque) for _, item in within(rest))
    if has_lists or (len(members) > 1 and isinstance(value, dict) and _order_shows(scope, name)):
        raise _ordered(name)
    draft.registered += members
    return rest if members else value


def _ordered(name: str) -> NoSource:
    remedy = "Store it and its definitions as one module: put them in a cell under `%%jod --as NAME`."
    return NoSource(name, "is filled by its definitions in an order that loose words do not keep", remedy)


def _holds(entry: object, live: object) -> bool:
    """Whether a registry's entry is the definition, the function that it wraps or an instance, alone or in a record."""
    name = getattr(live, "__name__", "")
    inside = (chain[-1] for chain in layers(live))
    # A closure of another name is a wrapper, which other definitions may share.
    own = {
        id(layer)
        for layer in inside
        if layer is live or not getattr(layer, "__closure__", None) or layer.__name__ == name
    }
    held = entry.values() if type(entry) is dict else entry if isinstance(entry, tuple) else [entry]
    return any(type(item) is live or any(id(chain[-1]) in own for chain in layers(item)) for item in held)


def _order_shows(scope: LiveScope, name: str) -> bool:
    """Whether a definition does more with the dict than look things up."""
    definitions = [statement.node for statement in scope.statements if isinstance(statement.node, Definition)]
    for parent in (node for definition in definitions for node in ast.walk(definition)):
        is_harmless = isinstance(parent, ast.Subscript | ast.Compare | ast.Assign | ast.AnnAssign) or (
            getattr(parent, "attr", root_name(parent) if isinstance(parent, ast.Call) else "") in _ORDERLESS
        )
        children = ast.iter_child_nodes(parent)
        if not is_harmless and any(
            name in (getattr(child, "id", ""), getattr(child, "attr", "")) for child in children
        ):
            return True
    return False
