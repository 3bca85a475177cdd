"""Containers that decorators and `__init_subclass__` fill as definitions run.

Their entries must not be written out: the stored definitions will make them again.
"""

import ast
import copy
from collections import deque
from typing import Any

from jodpy.ipython.cells import root_name
from jodpy.ipython.drafts import WordDraft
from jodpy.ipython.objects import layers, within
from jodpy.ipython.scope import LiveScope, NoSource
from jodpy.source.words import Definition

_ORDERLESS = ("get", "setdefault", "len", "sorted", "set")  # a dict's methods, and builtins
_LOOKUPS = (ast.Subscript, ast.Compare, ast.Assign, ast.AnnAssign)


def without_registered(draft: WordDraft, attribute: str, value: Any) -> Any:
    """The word's value, or that of its class's `attribute`, as it is before any definition registers itself."""
    if not isinstance(value, list | dict | set):
        return value
    scope, name, definitions = draft.scope, attribute or draft.name, draft.scope.may_register()
    filling = scope.history.changers(scope.history.contents(draft.name, attribute), definitions, by_unknown_code=False)
    if not (words := list(dict.fromkeys(definitions[statement] for statement in filling))):
        return value
    entries = value if isinstance(value, dict) else {item: item for item in value if isinstance(value, set)}
    members = {key: word for key, entry in entries.items() for word in words if _holds(entry, scope.names[word])}
    rest: Any = copy.copy(value)
    for key in members:
        rest.pop(key) if isinstance(rest, dict) else rest.remove(key)
    has_lists = any(isinstance(item, list | deque) for _, item in within(rest))
    if has_lists or (len(members) > 1 and isinstance(value, dict) and _order_shows(scope, name)):
        remedy = "Store it and its definitions as one module: put them in a cell under `%%jod --as NAME`."
        raise NoSource(name, "is filled by its definitions in an order that loose words do not keep", remedy)
    draft.registered += members.values()
    return rest if members else value


def _holds(entry: object, live: object) -> bool:
    """Whether a registry's entry is the definition, the function that it wraps or an instance, alone or in a record."""
    # A closure of another name is a wrapper, which other definitions may share.
    name = getattr(live, "__name__", "")
    own = {id(layer) for layer in layers(live) if not getattr(layer, "__closure__", None) or layer.__name__ == name}
    held = entry.values() if type(entry) is dict else entry if isinstance(entry, tuple) else [entry]
    return any(item is live or type(item) is live or own.intersection(map(id, layers(item))) for item in held)


def _order_shows(scope: LiveScope, name: str) -> bool:
    """Whether a definition does more with the dict than look things up."""
    definitions = [statement.node for statement in scope.statements if isinstance(statement.node, Definition)]
    for parent in (node for definition in definitions for node in ast.walk(definition)):
        operation = getattr(parent, "attr", root_name(parent) if isinstance(parent, ast.Call) else "")
        operands = (getattr(child, "id", getattr(child, "attr", "")) for child in ast.iter_child_nodes(parent))
        if name in operands and operation not in _ORDERLESS and not isinstance(parent, _LOOKUPS):
            return True
    return False
