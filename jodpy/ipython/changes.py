"""What running a statement may have changed, told from its text and from the live objects that it can reach.

Changes are followed to objects, not to names, so that one made through an alias, a parameter or a closure counts.
"""

import ast
import random
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import Enum
from functools import cache
from types import FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from jodpy.effects import mutating_methods, outside_call
from jodpy.effects.table import table
from jodpy.ipython.cells import CellStatement, Function, early_names, early_nodes, names_in, root_name
from jodpy.ipython.layers import cells_of, is_library, layers, names_used, within
from jodpy.ipython.outside import outside_name
from jodpy.ipython.scope import LiveScope
from jodpy.ipython.spelling import is_changeable

Target = int | str  # the id of an object that is changed in place, or the name of a global that is assigned

_SET_ATTRIBUTES = ("builtins.setattr", "builtins.delattr", "builtins.object.__setattr__")


class _Contents(NamedTuple):
    value: object  # keeping it keeps its id unique
    parts: set[Target]  # the objects in it that can change
    functions: set[FunctionType]  # the user's, that it holds or has as methods
    used_up: set[Target]  # iterators, which change as they are read


class Changes:
    def __init__(self, scope: LiveScope) -> None:
        self.scope = scope
        self._contents: dict[int, _Contents] = {}
        self._changed_names: dict[FunctionType, set[str]] = {}
        self._names_of, self._nodes_of = cache(_names_of), cache(self._find_nodes)
        self._of_statement, self._of_function = cache(self._changed_by_statement), cache(self._changed_by_function)

    def first_to_change(self, targets: set[Target], statements: Iterable[CellStatement]) -> CellStatement | None:
        return (
            next((statement for statement in statements if targets & self._of_statement(statement)), None)
            if targets
            else None
        )

    def parts(self, value: object) -> set[Target]:
        """The objects in a value that can change."""
        return self._inside(value).parts

    def reached(self, values: list[object]) -> tuple[list[object], set[FunctionType]]:
        """The values with all that their functions name, to any depth; and those functions."""
        values, functions = list(values), set[FunctionType]()
        for value in values:
            for function in self._inside(value).functions - functions:
                functions.add(function)
                values += self._names_of(function).values()
        return values, functions

    # ---- what code changes ----

    def _changed_by_statement(self, statement: CellStatement) -> set[Target]:
        nodes, names = list(early_nodes(statement.node)), self.scope.names
        changed = self._changed(nodes, names)
        changed |= {name for name in self._with_origins(changed, statement) if not callable(names.get(name))}
        found = self._targets(changed, nodes, names)
        used = self._with_origins(statement.reads, statement)
        values, functions = self.reached([names[name] for name in used if name in names])
        for value in values:
            found |= self._inside(value).used_up | self._changed_by_methods(value)
        return found.union(*map(self._of_function, functions))

    def _changed_by_function(self, function: FunctionType) -> set[Target]:
        """What its own code may change, apart from its arguments."""
        nodes = self._nodes_of(function)
        found = self._targets(self._names_changed_by(function), nodes, self._names_of(function))
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        rebound = {name for node in nodes if isinstance(node, ast.Nonlocal) for name in node.names}
        found.update(id(cells[name]) for name in rebound & cells.keys())
        if function.__globals__ is self.scope.names:
            found.update(names_used(function.__code__, "STORE_GLOBAL"))
        return found

    def _changed_by_methods(self, value: object) -> set[Target]:
        """If a method changes `self`: all that the object holds, and what that method names in its class."""
        found: set[Target] = set()
        for owner in (_unbound(chain[-1]) for chain in layers(value) if type(chain[-1]) is not FunctionType):
            kind = owner if isinstance(owner, type) else type(owner)
            for method in self._inside(kind).functions:
                code = method.__code__
                if self._names_changed_by(method).intersection(code.co_varnames[:1]):
                    shared = [vars(base).get(name) for base in kind.__mro__ for name in code.co_names]
                    own = [owner] if owner is not kind and not code.co_name.endswith("init__") else []
                    found = found.union(*map(self.parts, shared + own))
        return found

    def _targets(self, changed: set[str], nodes: Sequence[ast.AST], names: Mapping[str, Any]) -> set[Target]:
        found: set[Target] = {id(names[name]) for node in nodes if (name := self._patched(node)) in names}
        return found.union(*(self.parts(names[name]) for name in changed if name in names))

    def _with_origins(self, names: set[str], statement: CellStatement) -> set[str]:
        """A name that was deleted or assigned again no longer leads to its object, but what it was made from does."""
        found = list(names)
        for name in found:
            if self.scope.rebound_since(statement, name) or name in statement.binds:
                for binder in self.scope.binders(name):
                    found += early_names(binder.node, getattr(binder.node, "body", ())).difference(found)
        return set(found)

    def _inside(self, value: object) -> _Contents:
        if id(value) not in self._contents:
            held = [item for one in _with_members(value) for _, item in within(one) if is_changeable(item)]
            parts = [item for item in held if not isinstance(item, FunctionType | type | Enum)] + _with_members(value)
            callables = [*filter(callable, held), *set(map(type, held))]
            self._contents[id(value)] = _Contents(
                value,
                {id(part) for part in parts if is_changeable(part)},
                {function for holder in callables for function in _own_functions(holder)},
                {id(item) for item in held if isinstance(item, Iterator | random.Random)},
            )
        return self._contents[id(value)]

    # ---- what text says ----

    def _find_nodes(self, function: FunctionType) -> list[ast.AST]:
        code = function.__code__
        around = self.scope.source_of(code)
        found = [node for tree in around for node in ast.walk(tree) if isinstance(node, Function | ast.Lambda)]
        starts = {node: min(one.lineno for one in (node, *getattr(node, "decorator_list", ()))) for node in found}
        return [
            node for definition in found if starts[definition] == code.co_firstlineno for node in ast.walk(definition)
        ]

    def _names_changed_by(self, function: FunctionType) -> set[str]:
        if function not in self._changed_names:
            self._changed_names[function] = set()  # it may call itself
            self._changed_names[function] = self._changed(self._nodes_of(function), self._names_of(function))
        return self._changed_names[function]

    def _changed(self, nodes: Sequence[ast.AST], names: Mapping[str, Any]) -> set[str]:
        """The names whose objects the code may change in place, at any depth."""
        found = {name for node in nodes if not self._patched(node) for name in self._changed_in(node, names)} - {""}
        for node in reversed(nodes):  # a local that is changed may be a part of something else
            match node:
                case ast.Assign([ast.Name(name)], value) if name in found and name not in names:
                    found.add(_owner(value))
                case ast.For(target, values) | ast.comprehension(target, values) if found & names_in(target):
                    found |= names_in(values)
        return found

    def _patched(self, node: ast.AST) -> str:
        """`C` for `C.x = 1`, which changes a class or function but nothing in it."""
        match node:
            case ast.Attribute(ast.Name(name), ctx=ast.Store() | ast.Del()) if callable(self.scope.names.get(name)):
                return name
        return ""

    def _changed_in(self, node: ast.AST, names: Mapping[str, Any]) -> set[str]:
        match node:
            case ast.Attribute(owner, ctx=ast.Store() | ast.Del()) | ast.Subscript(owner, ctx=ast.Store() | ast.Del()):
                return {_owner(owner)}
            case ast.Attribute(owner, method) if method in mutating_methods():  # also where it is only handed over
                return {_owner(owner)}
            case ast.AugAssign(ast.Name(name)):
                return {name}
            case ast.Call(function, arguments, keywords):
                given = [*arguments, *(keyword.value for keyword in keywords)]
                # A function that is handed over, as to `map`, may be called with the other arguments.
                called = [names[name] for name in (root_name(function), *map(_owner, given)) if name in names]
                if any(self._changes_arguments(one) for callee in called for one in self._inside(callee).functions):
                    return set().union(*map(names_in, given))
                return set(map(_owner, self._changed_outside(node, names)))
        return set()

    def _changed_outside(self, call: ast.Call, names: Mapping[str, Any]) -> list[ast.expr]:
        """The arguments that a library's function may change. One that is not listed may change them all."""
        if not (dotted := outside_name(self.scope, call.func, names)):
            return []
        known, given = outside_call(dotted), list(call.args)
        if isinstance(call.func, ast.Attribute) and not isinstance(names.get(root_name(call.func)), ModuleType | type):
            given.insert(0, call.func.value)
        if not known.listed:
            only_looks = dotted in table().modelled and dotted not in _SET_ATTRIBUTES
            return [] if only_looks else [*given, *(keyword.value for keyword in call.keywords)]
        flagged = [keyword.value for keyword in call.keywords if keyword.arg in known.unless]
        return [*given[: known.changes or bool(flagged)], *given[known.positional or len(given) :], *flagged]

    def _changes_arguments(self, function: FunctionType) -> bool:
        code = function.__code__
        parameters = set(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]) - {"self", "cls"}
        return bool(parameters & self._names_changed_by(function))


def state_of(live: object) -> Iterator[object]:
    """What a callable keeps between calls: its closures, its defaults and its wrappers' attributes."""
    for *_, layer in layers(live):
        if type(layer) is not FunctionType:
            yield from [] if isinstance(layer, type) else [_unbound(layer)]
        elif not is_library(layer):
            cells = layer.__closure__ or ()
            yield from (*cells, *[layer] * bool(cells))
            yield from (held for held in (*cells_of(layer).values(), *_defaults(layer).values()) if not callable(held))


def _unbound(value: object) -> object:
    """The object behind a method."""
    return value.__self__ if type(value) is MethodType else value


def is_inner_class(value: object, outer: type) -> bool:
    return isinstance(value, type) and value.__qualname__.startswith(f"{outer.__qualname__}.")


def _with_members(value: object) -> list[object]:
    """A value; and for the user's class, its data attributes and its inner classes with theirs."""
    found = [value]
    for kind in (held for held in found if isinstance(held, type) and not is_library(held)):
        members = [member for name, member in vars(kind).items() if not name.startswith(("__", "_abc_"))]
        found += [member for member in members if not callable(member) or is_inner_class(member, kind)]
    return found


def _own_functions(value: object) -> list[FunctionType]:
    """The user's functions in a callable, or the methods of the user's class."""
    kinds = [base for base in value.__mro__ if not is_library(base)] if isinstance(value, type) else []
    members = [value, *(member for kind in kinds for member in vars(kind).values())]
    found = (chain[-1] for member in members for chain in layers(member))
    return [function for function in found if type(function) is FunctionType and not is_library(function)]


def _names_of(function: FunctionType) -> Mapping[str, Any]:
    """The objects that a function can name, whatever it is given."""
    used = names_used(function.__code__, "LOAD_GLOBAL", deep=True) & function.__globals__.keys()
    return dict(ChainMap(_defaults(function), cells_of(function), {name: function.__globals__[name] for name in used}))


def _defaults(function: FunctionType) -> dict[str, Any]:
    positional = function.__code__.co_varnames[: function.__code__.co_argcount]
    pairs = zip(reversed(positional), reversed(function.__defaults__ or ()), strict=False)
    return dict(pairs) | (function.__kwdefaults__ or {})


def _owner(node: ast.expr) -> str:
    """`a` for `a.b[c]` and `a.get(c)`. Nothing for `a(c)` and `a.copy()`, which give something new."""
    match node:
        case ast.Name(name):
            return name
        case ast.Attribute(inner) | ast.Subscript(inner) | ast.Starred(inner):
            return _owner(inner)
        case ast.Call(ast.Attribute(inner, method)) if method != "copy":
            return _owner(inner)
    return ""
