"""What running a statement may have changed, told from its text and from the live objects that it can reach.

Changes are followed to objects, not to names, so that one made through an alias, a parameter or a closure counts.
"""

import ast
import random
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from types import CellType, FunctionType
from typing import Any

from jodpy.ipython.cells import Function, Statement, early_nodes, names_in, root_name
from jodpy.ipython.layers import cells_of, is_library, layers, maker_of, names_used, within
from jodpy.ipython.scope import Scope
from jodpy.ipython.spelling import is_changeable

Target = int | str  # the id of an object that is changed in place, or the name of a global that is assigned

CHANGING_METHODS = {
    *("append", "appendleft", "extend", "extendleft", "insert", "remove", "pop", "popitem", "popleft", "clear"),
    *("sort", "reverse", "rotate", "update", "setdefault", "add", "discard", "subtract", "move_to_end"),
    *("difference_update", "intersection_update", "symmetric_difference_update", "put", "write"),
}
# They change their first argument, and their result is used too.
_FUNCTIONS = ("heappop", "heappushpop", "heapreplace")
_SHOWING = ("print", "pprint", "display", "len", "list", "sorted", "sum", "type", "repr", "dumps")


class Changes:
    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self._targets: dict[Statement | FunctionType, set[Target]] = {}
        self._changed_names: dict[FunctionType, set[str]] = {}
        self._contents: dict[int, tuple[object, set[Target], list[FunctionType]]] = {}

    def first_to_change(self, targets: set[Target], statements: Iterable[Statement]) -> Statement | None:
        return next((each for each in statements if targets & self._of_statement(each)), None) if targets else None

    def parts(self, value: object) -> set[Target]:
        """The objects in a value that can change."""
        return self._inside(value)[0]

    def reached(self, values: list[object]) -> tuple[list[object], set[FunctionType]]:
        """The values with all that their functions name, to any depth; and those functions."""
        values, functions = list(values), set[FunctionType]()
        for value in values:
            for function in set(self._inside(value)[1]) - functions:
                functions.add(function)
                values += _names_of(function).values()
        return values, functions

    def _of_function(self, function: FunctionType) -> set[Target]:
        """What its own code may change, apart from its arguments."""
        if function not in self._targets:
            names, nodes = _names_of(function), self._nodes(function)
            found = self._in_place(self._changed_by(function), nodes, names)
            cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
            rebound = {name for each in nodes if isinstance(each, ast.Nonlocal) for name in each.names}
            found.update(id(cells[name]) for name in rebound & cells.keys())
            if function.__globals__ is self.scope.names:
                found.update(names_used(function.__code__, "STORE_GLOBAL"))
            self._targets[function] = found
        return self._targets[function]

    def _of_statement(self, statement: Statement) -> set[Target]:
        if statement not in self._targets:
            nodes, names = list(early_nodes(statement.node)), self.scope.names
            used = self._with_origins(statement.reads, statement)
            found = self._in_place(self._with_origins(self._changed(nodes, names), statement), nodes, names)
            values, functions = self.reached([names[each] for each in used if each in names])
            found.update(id(each) for value in values for each in self._with_changing_methods(value))
            self._targets[statement] = found.union(*map(self._of_function, functions))
        return self._targets[statement]

    def _with_origins(self, names: set[str], statement: Statement) -> set[str]:
        """A name that was deleted or assigned again no longer leads to its object, but what it was made from does."""
        found = list(names)
        for name in found:
            if self.scope.rebound_since(statement, name) or name in statement.binds:
                found += {each for binder in self.scope.binders(name) for each in binder.reads}.difference(found)
        return set(found)

    def _in_place(self, changed: set[str], nodes: Sequence[ast.AST], names: Mapping[str, Any]) -> set[Target]:
        read = {each.id for each in nodes if isinstance(each, ast.Name) and each.id in names}
        used_up = {name for name in read if isinstance(names[name], Iterator | random.Random)}
        return set().union(*(self.parts(names[name]) for name in changed | used_up if name in names))

    # ---- objects ----

    def _inside(self, value: object) -> tuple[set[Target], list[FunctionType]]:
        """Its changeable parts, and the user's functions that it holds or has as methods."""
        if id(value) not in self._contents:
            held = [each for _, each in within(value) if is_changeable(each)]
            parts: set[Target] = {
                id(each) for each in held if each is value or not isinstance(each, FunctionType | type)
            }
            functions = [one for each in held if callable(each) for one in _own_functions(each)]
            functions += [one for kind in set(map(type, held)) for one in _own_functions(kind)]
            self._contents[id(value)] = value, parts, functions  # keeping the value keeps its id unique
        return self._contents[id(value)][1:]

    def _with_changing_methods(self, value: object) -> Iterator[object]:
        """All that an object holds, if one of its methods changes `self`."""
        for *_, layer in layers(value):
            owner = getattr(layer, "__self__", layer) if type(layer).__name__ == "method" else layer
            methods = [each for each in _own_functions(type(owner)) if not each.__name__.endswith(("init__", "new__"))]
            if any(self._changed_by(each).intersection(each.__code__.co_varnames[:1]) for each in methods):
                yield from (each for _, each in within(owner) if is_changeable(each))

    # ---- text ----

    def _nodes(self, function: FunctionType) -> list[ast.AST]:
        code = function.__code__
        around = self.scope.source_of(code)
        found = [each for tree in around for each in ast.walk(tree) if isinstance(each, Function | ast.Lambda)]
        starts = {each: min(one.lineno for one in (each, *getattr(each, "decorator_list", ()))) for each in found}
        return [node for each in found if starts[each] == code.co_firstlineno for node in ast.walk(each)]

    def _changed_by(self, function: FunctionType) -> set[str]:
        if function not in self._changed_names:
            self._changed_names[function] = set()  # it may call itself
            self._changed_names[function] = self._changed(self._nodes(function), _names_of(function))
        return self._changed_names[function]

    def _changed(self, nodes: Sequence[ast.AST], names: Mapping[str, Any]) -> set[str]:
        """The names whose objects the code may change in place."""
        found = {_owner(each) for node in nodes for each in self._changed_in(node, names)}
        for node in reversed(nodes):  # a local that is changed may be a part of something else
            match node:
                case ast.Assign([ast.Name(name)], value) if name in found and name not in names:
                    found.add(_owner(value))
                case ast.For(target, values) | ast.comprehension(target, values) if found & names_in(target):
                    found |= names_in(values)
        return found

    def _changed_in(self, node: ast.AST, names: Mapping[str, Any]) -> Sequence[ast.expr]:
        match node:
            case ast.Attribute(ast.Name(name), ctx=ast.Store()) if callable(self.scope.names.get(name)):
                return []  # a patch to a class or function is stored with it
            case ast.Attribute(owner, ctx=ast.Store() | ast.Del()) | ast.Subscript(owner, ctx=ast.Store() | ast.Del()):
                return [owner]
            case ast.Attribute(owner, method) if method in CHANGING_METHODS:
                return [owner]
            case ast.AugAssign(ast.Name() as owner):
                return [owner]
            case ast.Expr(ast.Call(function, arguments)) if _last_name(function) not in _SHOWING:
                maker = maker_of(function, names)  # as in `random.shuffle(rows)`, whose result is not used
                return arguments[:1] if callable(maker) and not _own_functions(maker) else []
            case ast.Call(function, arguments, keywords):
                given = [*arguments, *(each.value for each in keywords)]
                # A function that is handed over, as to `map`, may be called with the other arguments.
                called = [name for name in (root_name(function), *map(_owner, given)) if name in names]
                callees = [each for name in called for each in self._inside(names[name])[1]]
                if _last_name(function) in _FUNCTIONS or any(map(self._changes_arguments, callees)):
                    return [each for one in given for each in ast.walk(one) if isinstance(each, ast.Name)]
        return []

    def _changes_arguments(self, function: FunctionType) -> bool:
        code = function.__code__
        parameters = set(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]) - {"self", "cls"}
        return bool(parameters & self._changed_by(function))


def state_of(live: object) -> Iterator[object]:
    """What a callable keeps between calls: its closures, its defaults and its wrappers' attributes."""
    for *_, layer in layers(live):
        if type(layer) is not FunctionType:
            yield from [] if isinstance(layer, type) else [getattr(layer, "__self__", layer)]
        elif not is_library(layer):
            cells: Sequence[CellType] = layer.__closure__ or ()
            yield from (*cells, *_defaults(layer).values(), *[layer] * bool(cells))
            yield from (each for each in cells_of(layer).values() if not callable(each))


def _own_functions(value: object) -> list[FunctionType]:
    """The user's functions in a callable, or the methods of the user's class."""
    kinds = [each for each in value.__mro__ if not is_library(each)] if isinstance(value, type) else []
    members = [value, *(each for kind in kinds for each in vars(kind).values())]
    found = (chain[-1] for each in members for chain in layers(each))
    return [each for each in found if type(each) is FunctionType and not is_library(each)]


def _names_of(function: FunctionType) -> Mapping[str, Any]:
    """The objects that a function can name, whatever it is given."""
    used = {name: function.__globals__.get(name) for name in names_used(function.__code__, "LOAD_GLOBAL", deep=True)}
    return ChainMap(_defaults(function), cells_of(function), {k: each for k, each in used.items() if each is not None})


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


def _last_name(node: ast.expr) -> str:
    return str(getattr(node, "attr", getattr(node, "id", "")))
