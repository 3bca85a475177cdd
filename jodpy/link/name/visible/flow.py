"""Follows the user's classes and functions, and the objects of unknown libraries, through all the kept code.

The analysis is flow-insensitive and field-based. Each local variable is a place of its own. All the globals and
attributes of one name share a place, and so do the arguments and the results of all functions of one name.

Aliases are not followed. So once a class is put into an instance, every instance counts as holding one. Once it is put
into a container that may have another name, so does every container.
"""

import ast
from collections import defaultdict
from collections.abc import Hashable, Iterable
from functools import reduce
from itertools import product
from operator import or_

from jodpy.effects.table import mutating_methods
from jodpy.program.graph import Statement
from jodpy.program.reflective import (
    GIVES_CLASSES,
    IGNORES_CLASSES,
    ITERATES,
    MAKES_A_CONTAINER,
    MAKES_A_TYPE,
    MAKES_TEXT,
    TAKES_A_CLASS,
    TAKES_ITEMS,
)
from jodpy.program.syntax import Def, FunctionNode, text_of
from jodpy.program.traversal import closure
from jodpy.source.guards import arguments_of, holds, last_name

# What a value may be. Plain integers, because enum.Flag is slow.
CLASS, HOLDS_CLASS = 1, 2  # a class whose module changes in the script
FOREIGN, HOLDS_FOREIGN = 4, 8  # something from an unknown library
OWN = 16  # a stored class, function or instance, or something that holds one
MODULE_NAME = 32  # a string with the name of a stored module, or something that holds one
IN_OBJECTS, _IN_CONTAINERS = "<in objects>", "<in containers>"
_SET_BY_NAME, _ALL_FIELDS = "<setattr>", "<all fields>"
CALLBACK, _CONSTRUCTOR = "<callback>", "__init__"  # the names of all functions that are values, and of all classes
_MAKES_A_TYPE = {dotted.rpartition(".")[2] for dotted in MAKES_A_TYPE}
_NEW = ast.List | ast.Set | ast.Dict | ast.ListComp | ast.SetComp | ast.DictComp | ast.Constant
_ANY_CLASS = CLASS | HOLDS_CLASS


def holder_of(value: int) -> int:
    return value & ~(CLASS | FOREIGN) | (value & (CLASS | FOREIGN)) << 1


def item_of(value: int) -> int:
    """What iterating or indexing gives. For a class, such as an enum, that is an instance."""
    return value & ~CLASS | (value & (HOLDS_CLASS | HOLDS_FOREIGN)) >> 1


def _is_generic_class(node: ast.AST) -> bool:
    return isinstance(node, ast.ClassDef) and bool(getattr(node, "type_params", ()) or holds(node.bases, ast.Subscript))


def _metaclasses(classes: list[ast.ClassDef]) -> set[str]:
    """The names of those that derive from `type` or are given as one, and of their bases."""
    given = [last_name(keyword.value) for node in classes for keyword in node.keywords if keyword.arg == "metaclass"]
    given += (node.name for node in classes if {"type", "ABCMeta"} & {*map(last_name, node.bases)})
    return {
        *closure(given, lambda name: (last_name(base) for node in classes if node.name == name for base in node.bases))
    }


class Flow:
    def __init__(self, statements: list[Statement], moved: set[Statement], handed_on: set[Statement]) -> None:
        """The classes in `moved` change their module. The functions in `handed_on` may be called under any name."""
        self.statements = [StatementFlow(self, code, code in moved, code in handed_on) for code in statements]
        self.nodes = [node for statement in self.statements for node in statement.nodes]
        self.aliases = {found.alias: found.name for code in statements for found in code.imports if found.name}
        self.classes = {node.name for node in self.nodes if isinstance(node, ast.ClassDef)}
        self.subclasses = {node.name for node in self.nodes if isinstance(node, ast.ClassDef) and node.bases}
        self.functions = {self.name_of(node) for node in self.nodes if isinstance(node, FunctionNode)}
        self.metaclasses = _metaclasses([node for node in self.nodes if isinstance(node, ast.ClassDef)])
        self.ignoring = IGNORES_CLASSES - self.functions
        self.has_generics = "__class_getitem__" in self.functions or any(map(_is_generic_class, self.nodes))
        targets = [(statement, node) for statement in self.statements for node in statement.targets]
        parameters = {node.arg for node in self.nodes if isinstance(node, ast.arg)}
        self.variables = parameters.union(last_name(node) for _, node in targets)
        self.fields = {last_name(node) for statement, node in targets if statement.is_field(node)} | self.functions
        self.aliased = parameters.union(last_name(node) for statement, node in targets if not statement.new_value(node))
        self.dicts = self.variables - parameters
        self.dicts -= {
            last_name(node) for statement, node in targets if not isinstance(statement.new_value(node), ast.Dict)
        }
        self.of_instances = {last_name(node) for statement, node in targets if statement.is_of_instance(node)}
        self._values: dict[Hashable, int] = {}
        self._readers: dict[Hashable, set[StatementFlow]] = defaultdict(set)
        self._pending = set(self.statements)
        self._reader: StatementFlow | None = None

    def __getitem__(self, place: Hashable) -> int:
        """What a place may hold. The statement that asks is read again whenever that grows."""
        if self._reader:
            self._readers[place].add(self._reader)
        return self._values.get(place, 0)

    def store(self, place: Hashable, value: int) -> None:
        if value & ~(known := self._values.get(place, 0)):
            self._values[place] = known | value
            self._pending.update(self._readers.get(place, ()))

    def solve(self) -> None:
        while self._pending:
            self._reader = self._pending.pop()
            self._reader.store_all()
        self._reader = None

    def name_of(self, function: ast.AST) -> str:
        name = function.name if isinstance(function, Def) else last_name(function)
        return self.aliases.get(name, name) or CALLBACK


class StatementFlow:
    def __init__(self, flow: Flow, code: Statement, is_moved: bool, is_handed_on: bool) -> None:
        self._flow, self.code, self._is_moved, self._is_handed_on = flow, code, is_moved, is_handed_on
        self._parents, self._globals = code.syntax.parents, {ref.chain[0] for ref in code.detail.refs}
        self.nodes = [code.syntax.root, *self._parents]
        self.targets = [node for node in self.nodes if isinstance(getattr(node, "ctx", None), ast.Store)]

    def place(self, node: ast.AST) -> str:
        """The line of a node, as messages name it."""
        node = node.context_expr if isinstance(node, ast.withitem) else node
        return self.code.place(None if node is self.nodes[0] else self.code.syntax.span(node)[0])

    def is_field(self, target: ast.AST) -> bool:
        """Whether it can be read as an attribute, of an object or of a module."""
        return not isinstance(self._variable(target), tuple) or bool(self._class_around(self._parents[target]))

    def is_of_instance(self, target: ast.AST) -> bool:
        """Whether an instance's text may show it: as its attribute, as a field, or as an enum's value."""
        match self._parents[target], self._class_around(self._parents[target]):
            case ast.AnnAssign(annotation=kind), ast.ClassDef():
                return last_name(getattr(kind, "value", kind)) != "ClassVar"
            case _, ast.ClassDef(bases=bases):
                return bool(bases) and not self.new_value(target)
        return isinstance(target, ast.Attribute)

    def new_value(self, target: ast.AST) -> ast.expr | None:
        """What it is assigned, if that is a container that has no other name."""
        match self._parents[target]:
            case ast.Assign([_], value) | ast.AnnAssign(value=ast.expr() as value):
                if isinstance(value, _NEW) or last_name(getattr(value, "func", None)) in MAKES_A_CONTAINER:
                    return value
        return None

    # ---- what an expression may give ----

    def value(self, node: ast.AST | None) -> int:
        flow = self._flow
        match node:
            case ast.Constant(str(text)):
                return flow[MODULE_NAME, text]
            case ast.JoinedStr() | ast.FormattedValue():
                return self.any_of(ast.iter_child_nodes(node)) & MODULE_NAME
            case ast.Name(name):
                return flow[self._variable(node)] | flow[flow.aliases.get(name)]
            case ast.Attribute(attr=name) if name in GIVES_CLASSES:
                return OWN | (CLASS if name == "__class__" else HOLDS_CLASS)
            case ast.Attribute(attr="__name__" | "__qualname__" | "__doc__"):
                return 0
            case ast.Attribute(owner, name):
                member, held = OWN if last_name(owner) in flow.subclasses else 0, self.value(owner)  # of an enum
                is_stored = name in flow.fields or name in flow.classes
                unlisted = 0 if is_stored else item_of(held & HOLDS_CLASS | flow[IN_OBJECTS] | flow[_IN_CONTAINERS])
                return flow[name] | flow[_SET_BY_NAME] | member | unlisted | held & FOREIGN
            case ast.Subscript(ast.Call(callee), ast.Constant(1 | 2)) if flow.name_of(callee) == "exc_info":
                return OWN  # only the first item is a class
            case ast.Subscript(ast.Name() | ast.Attribute() as owner, key) if self.is_generic(owner):
                return holder_of(self.any_of([owner, key])) | item_of(self.value(owner))
            case ast.Subscript(owner) | ast.Starred(owner):
                return item_of(self.value(owner))
            case ast.Call():
                return self._result(node)
            case ast.Lambda():
                return OWN
            case ast.IfExp(_, first, second):
                return self.any_of([first, second])
            case ast.BoolOp() | ast.BinOp() | ast.UnaryOp() | ast.NamedExpr() | ast.Await():
                return self.any_of(ast.iter_child_nodes(node))
            case ast.List() | ast.Tuple() | ast.Set() | ast.Dict():
                return holder_of(self.any_of(ast.iter_child_nodes(node))) | flow[_IN_CONTAINERS]
            case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
                return holder_of(self.any_of(ast.iter_child_nodes(node))) | flow[_IN_CONTAINERS]
        return 0

    def is_generic(self, node: ast.expr) -> bool:
        """Whether subscripting it may make a type, as in `list[Row]`. That of a stored enum does not."""
        flow, name = self._flow, self._flow.name_of(node)
        if name in flow.classes:
            return flow.has_generics
        return name != CALLBACK and name not in flow.variables and name not in GIVES_CLASSES

    def any_of(self, nodes: Iterable[ast.AST | None]) -> int:
        return reduce(or_, map(self.value, nodes), 0)

    def _result(self, call: ast.Call) -> int:
        """Outside code may give an item of its receiver or first argument, or anything with an argument in it."""
        flow, name = self._flow, self._flow.name_of(call.func)
        if self._gives_classes(call.func) or name in GIVES_CLASSES:
            return OWN | (CLASS if name == "type" else HOLDS_CLASS)
        if name not in flow.ignoring and any(map(self._gives_classes, arguments_of(call))):
            return OWN | CLASS | HOLDS_CLASS
        if name == "cast" and name in flow.ignoring:
            return self.any_of(call.args[1:]) | self.value(call.func) & FOREIGN
        if name in _MAKES_A_TYPE:
            return OWN | (CLASS if self._is_moved else 0)
        if isinstance(call.func, ast.Attribute):  # `value(call.func)` would evaluate the receiver again
            receiver = self.value(call.func.value)
            callee = flow[name] | receiver & FOREIGN
        else:
            receiver, callee = 0, self.value(call.func)
        result = reduce(or_, (flow[called, "result"] for called in self._names_called(call, callee)))
        if name in flow.classes or callee & CLASS:
            return OWN | callee & FOREIGN
        if name in flow.functions and not hasattr(dict, name):  # though it may still be a container's method
            return result | callee & FOREIGN | item_of(receiver & HOLDS_CLASS)
        if name in IGNORES_CLASSES or name in MAKES_TEXT:
            return result | callee & FOREIGN | (receiver | self.any_of(arguments_of(call))) & MODULE_NAME
        options = [keyword.value for keyword in call.keywords if keyword.arg != "key"]  # which only orders
        for callback in filter(self._is_function, [*call.args, *options]):
            result |= holder_of(flow[flow.name_of(callback), "result"])
        read = self._iterated if name in ITERATES else self.value
        first, others = reduce(or_, map(read, call.args[:1]), 0), self.any_of([*call.args[1:], *options])
        held = others if name in TAKES_ITEMS else others | first & CLASS
        result |= flow[_ALL_FIELDS] if name in ("getattr", "attrgetter", "getattr_static") else 0
        return result | callee & FOREIGN | item_of(receiver | first | flow[_IN_CONTAINERS]) | holder_of(held)

    def _is_function(self, node: ast.expr) -> bool:
        return isinstance(node, ast.Lambda) or last_name(node) in self._flow.functions

    def _iterated(self, node: ast.expr) -> int:
        """A loop over a dict gets only its keys."""
        name, value = last_name(node), self.value(node)
        if name not in self._flow.dicts:
            return value
        return value & ~_ANY_CLASS | self._flow[name, "keys"] | self._flow[_IN_CONTAINERS]

    def _gives_classes(self, argument: ast.expr) -> bool:
        """As in `map(type, rows)` and `getattr(row, "__class__")`."""
        is_type = isinstance(argument, ast.Name) and self._variable(argument) == "type"
        return is_type or text_of(argument) in GIVES_CLASSES

    def _names_called(self, call: ast.Call, callee: int) -> list[str]:
        name = self._flow.name_of(call.func)
        if name in self._flow.classes or callee & CLASS:
            return [name, _CONSTRUCTOR]
        is_variable = (
            name == CALLBACK or name not in self._flow.functions or isinstance(self._variable(call.func), tuple)
        )
        return [name, CALLBACK, _CONSTRUCTOR] if callee & OWN and is_variable else [name]

    def _variable(self, node: ast.AST) -> Hashable:
        name = last_name(node)
        return (self.code, name) if isinstance(node, ast.Name) and name not in self._globals else name

    # ---- what the statement stores ----

    def store_all(self) -> None:
        for node in self.nodes:
            match node:
                case ast.Assign(targets, value):
                    for target in targets:
                        self._assign(target, self.value(value))
                case ast.AnnAssign(target) | ast.AugAssign(target) | ast.NamedExpr(target):
                    self._assign(target, self.value(node.value))
                case ast.For(target, items) | ast.AsyncFor(target, items) | ast.comprehension(target, items):
                    self._loop(target, items)
                case ast.withitem(manager, ast.expr() as target):
                    self._assign(target, item_of(self.value(manager)) | self._flow["__enter__", "result"])
                case ast.ExceptHandler(name=str(name)):
                    self._bind(name, OWN)
                case ast.Match(subject, cases):
                    patterns = (part for case in cases for part in ast.walk(case.pattern))
                    for name in filter(None, (getattr(part, "name", "") for part in patterns)):
                        self._bind(name, self.value(subject) | item_of(self.value(subject) | self._flow[_ALL_FIELDS]))
                case ast.Return(result) | ast.Yield(result) | ast.YieldFrom(result) | ast.Lambda(body=result):
                    self._give_back(node, self.value(result))
                case ast.Call():
                    self._give_arguments(node)
                case ast.ClassDef():
                    self._define_class(node)
                case ast.Subscript(slice=key):
                    for method in ("__getitem__", "__setitem__", "__missing__"):
                        self._flow.store((method, 0), self.value(key))
                case ast.Dict():
                    self._note_keys(node)
            if isinstance(node, FunctionNode):
                self._define_function(node)

    def _note_keys(self, display: ast.Dict) -> None:
        """Under the name that it is assigned to. With `**` in it, any of its items may be a key."""
        owner, keys = self._parents[display], self.any_of(display.keys) if all(display.keys) else self.value(display)
        for target in getattr(owner, "targets", [getattr(owner, "target", None)]):
            self._flow.store((last_name(target), "keys"), holder_of(keys))

    def _loop(self, target: ast.expr, items: ast.expr) -> None:
        match target, items:
            case ast.Tuple([key, value]), ast.Call(ast.Attribute(mapping, "items")) if (
                last_name(mapping) in self._flow.dicts
            ):
                self._assign(key, item_of(self._iterated(mapping)))
                self._assign(value, item_of(self.value(mapping)))
            case _:
                self._assign(target, item_of(self._iterated(items)))

    def _bind(self, name: str, value: int) -> None:
        self._flow.store(self._variable(ast.Name(name)), value)

    def _assign(self, target: ast.AST, value: int) -> None:
        match target:
            case ast.Subscript(owner, key):
                self._put_into(owner, value | self.value(key), self.value(key))
            case ast.Tuple(parts) | ast.List(parts):
                for part in parts:
                    self._assign(part.value if isinstance(part, ast.Starred) else part, item_of(value))
            case ast.Name(name) if self._class_around(self._parents[target]):
                self._set_field(name, value)
                self._bind(name, value)
            case ast.Name(name):
                self._bind(name, value)
            case ast.Attribute(attr=name):
                self._set_field(name, value)

    def _set_field(self, name: str, value: int) -> None:
        self._flow.store(name, value)
        self._flow.store(_ALL_FIELDS, value & _ANY_CLASS)
        if name in self._flow.of_instances or name == _SET_BY_NAME:
            self._flow.store(IN_OBJECTS, holder_of(value) & HOLDS_CLASS)

    def _put_into(self, container: ast.expr, value: int, key: int) -> None:
        flow, name = self._flow, last_name(container)
        flow.store((name, "keys"), holder_of(key))
        if isinstance(container, ast.Name):
            self._bind(name, holder_of(value))
        else:
            self._assign(container, holder_of(value))
        if name not in flow.variables or name in flow.aliased:
            flow.store(_IN_CONTAINERS, holder_of(value) & HOLDS_CLASS)
            flow.store(IN_OBJECTS, holder_of(value) & HOLDS_CLASS)

    def _give_arguments(self, call: ast.Call) -> None:
        flow, given = self._flow, self.any_of(arguments_of(call))
        if not given or flow.name_of(call.func) in flow.ignoring:
            return
        spread = self.any_of(node for node in call.args if isinstance(node, ast.Starred))
        spread |= item_of(self.any_of(keyword.value for keyword in call.keywords if not keyword.arg))
        for name in self._names_called(call, self.value(call.func)):
            flow.store((name, "all"), given)
            flow.store((name, "spread"), spread)
            for position, argument in enumerate(call.args):
                flow.store((name, position), self.value(argument))
            for keyword in call.keywords:
                flow.store((name, f"{keyword.arg}="), self.value(keyword.value))
        for argument in arguments_of(call):  # it may call one with the items of another, as `map` does
            if self._is_function(argument):
                others = self.any_of(other for other in arguments_of(call) if other is not argument)
                whole = 0 if flow.name_of(call.func) in TAKES_ITEMS else others  # or with all of it, as `partial` does
                flow.store((flow.name_of(argument), "spread"), item_of(others) | whole)
        self._keep_arguments(call, given)

    def _keep_arguments(self, call: ast.Call, given: int) -> None:
        """Where a call leaves what it is given."""
        name = self._flow.name_of(call.func)
        if isinstance(call.func, ast.Attribute) and name in mutating_methods():
            self._put_into(call.func.value, given, self.any_of(call.args[:1]))
        elif name in ("setattr", "__setattr__"):
            self._set_field(_SET_BY_NAME, self.any_of(call.args[-1:]))
        elif name == "register":  # of `singledispatch`
            self._flow.store("registry", holder_of(given))
        elif _CONSTRUCTOR in self._names_called(call, self.value(call.func)):
            self._flow.store(IN_OBJECTS, holder_of(given) & HOLDS_CLASS)
            self._flow.store(_ALL_FIELDS, given & _ANY_CLASS)

    def _given(self, names: list[str], position: int | None, parameter: str) -> int:
        keys = (position, f"{parameter}=", "spread")
        return reduce(or_, (self._flow[name, key] for name in names for key in keys))

    def _define(self, node: ast.ClassDef | Def, value: int) -> None:
        self._bind(node.name, value)
        if self._class_around(node):
            self._flow.store(node.name, value)
        for decorator in node.decorator_list:
            self._flow.store((self._flow.name_of(decorator), 0), value)

    def _define_class(self, node: ast.ClassDef) -> None:
        self._define(node, OWN | (CLASS if self._is_moved else 0))
        fields = (last_name(part.target) for part in node.body if isinstance(part, ast.AnnAssign))
        for position, field in enumerate(fields):
            self._flow.store(field, self._given([node.name], position, field))
            self._flow.store(field, self._given([_CONSTRUCTOR], None, field))
            self._flow.store(field, self._flow[_CONSTRUCTOR, "all"] & _ANY_CLASS)  # a subclass's has other positions
        for name, keyword in product([_CONSTRUCTOR, "__init_subclass__"], node.keywords):
            self._flow.store((name, f"{keyword.arg}="), self.value(keyword.value))

    # ---- functions ----

    def _class_around(self, node: ast.AST) -> ast.ClassDef | None:
        return parent if isinstance(parent := self._parents.get(node), ast.ClassDef) else None

    def _names_of(self, function: FunctionNode) -> list[str]:
        """The names by which it may be called."""
        name = self._flow.name_of(function)
        if self._class_around(function):
            return [{"__new__": _CONSTRUCTOR, "__call__": CALLBACK}.get(name, name)]
        return [name, CALLBACK] if function in self._parents or self._is_handed_on else [name]

    def _give_back(self, node: ast.AST, value: int) -> None:
        around = (node, *self.code.syntax.ancestors(node)) if value else ()
        if function := next((outer for outer in around if isinstance(outer, FunctionNode)), None):
            for name in self._names_of(function):
                self._flow.store((name, "result"), holder_of(value) if isinstance(node, ast.Yield) else value)

    def _define_function(self, function: FunctionNode) -> None:
        flow, signature, names = self._flow, function.args, self._names_of(function)
        decorators = {*map(last_name, getattr(function, "decorator_list", ()))}
        if not isinstance(function, ast.Lambda):
            is_property = decorators & {"property", "cached_property", "setter"}
            self._define(function, flow[function.name, "result"] if is_property else OWN)
        is_bound = bool(self._class_around(function)) and "staticmethod" not in decorators
        ordered, class_at = [*signature.posonlyargs, *signature.args], self._class_parameter(function, decorators)
        defaults = [*[None] * (len(ordered) - len(signature.defaults)), *signature.defaults, *signature.kw_defaults]
        for position, (parameter, default) in enumerate(zip([*ordered, *signature.kwonlyargs], defaults, strict=True)):
            given = OWN if position < is_bound else self._given(names, position - is_bound, parameter.arg)
            flow.store((self.code, parameter.arg), CLASS | OWN if position == class_at else given | self.value(default))
        flow.store(("signature", "result"), holder_of(self.any_of(defaults)))
        given = reduce(or_, (flow[name, "all"] for name in names))
        given |= CLASS | OWN if class_at is not None and class_at >= len(ordered) else 0
        for rest in filter(None, [signature.vararg, signature.kwarg]):
            flow.store((self.code, rest.arg), holder_of(given))

    def _class_parameter(self, function: FunctionNode, decorators: set[str]) -> int | None:
        """The position at which Python gives a method a class."""
        owner = self._class_around(function)
        is_of_class = "classmethod" in decorators or (owner and owner.name in self._flow.metaclasses)
        return 0 if is_of_class else TAKES_A_CLASS.get(self._flow.name_of(function))
