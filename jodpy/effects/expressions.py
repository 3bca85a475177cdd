"""Rehearses expressions: each gives the set of things that its value may be. evaluate.py adds the statements."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from jodpy.effects import libraries
from jodpy.effects.heap import Heap
from jodpy.effects.things import (
    CONSTANT,
    Call,
    Container,
    Foreign,
    Frame,
    Function,
    Generator,
    Instance,
    Library,
    Member,
    Values,
    containers,
    is_frame,
)
from jodpy.source import guards
from jodpy.source.text import by_node_type

if TYPE_CHECKING:
    from jodpy.effects.objects import Objects
    from jodpy.effects.rehearsal import Rehearsal

OPERATORS = {
    getattr(ast, kind): name
    for kind, name in (
        pair.split(":")
        for pair in """Add:add Sub:sub Mult:mul MatMult:matmul Div:truediv FloorDiv:floordiv Mod:mod Pow:pow
        LShift:lshift RShift:rshift BitOr:or BitXor:xor BitAnd:and Invert:invert Not:bool UAdd:pos USub:neg
        Eq:eq NotEq:ne Lt:lt LtE:le Gt:gt GtE:ge In:contains NotIn:contains Is:is IsNot:is""".split()
    )
}


class Expressions:
    def __init__(self, heap: Heap, objects: Objects, rehearsal: Rehearsal) -> None:
        self.heap, self.objects, self.rehearsal = heap, objects, rehearsal
        self._sure: ast.AST | None = None  # the top-level statement, whose own bindings replace earlier ones
        self._bare: ast.AST | None = None  # the expression that is the statement at hand
        handlers: dict[str, Callable[[Any, Frame], Any]] = {
            "Constant": lambda *_: {CONSTANT},
            "Name": self._name,
            "Attribute": self._attribute,
            "Subscript": self._subscript,
            "Call": self._call,
            "List Tuple Set Dict": self._display,
            "ListComp SetComp DictComp GeneratorExp": self._comprehension,
            "BoolOp IfExp": self._result,
            "Starred": self._starred,
            "BinOp": self._binary,
            "UnaryOp": self._unary,
            "Compare": self._compare,
            "FormattedValue": self._formatted,
            "JoinedStr": self._joined,
            "NamedExpr": self._walrus,
            "Lambda": self._function,
            "Yield YieldFrom": self._yield,
        }
        self._handlers = by_node_type(handlers)

    def _value(self, node: ast.AST | None, frame: Frame) -> Values:
        if node is None:
            return {CONSTANT}
        self.heap.step()
        if handler := self._handlers.get(type(node)):
            return handler(node, frame) or set()
        return set().union(*[self._value(child, frame) for child in ast.iter_child_nodes(node)])

    def _all(self, nodes: Sequence[ast.AST | None], frame: Frame) -> Values:
        # Data tables are mostly constants, which must not use up the budget.
        return set().union(*[self._value(node, frame) for node in nodes if not _is_flat(node)], [CONSTANT])

    @staticmethod
    def _at(node: ast.AST, frame: Frame, *positional: Values) -> Call:
        return Call(node, frame, list(positional), {}, set())

    # ---- names ----

    def _name(self, node: ast.Name, frame: Frame) -> Values:
        name, values = node.id, set[Any]()
        scope: Frame | None = frame
        while scope and name not in scope.globals:
            if name in scope.attrs and (scope is frame or not scope.is_class):
                values |= scope.attrs[name]
                if not scope.is_class:
                    return values
            scope = scope.parent
        return values or self.rehearsal.read(frame.statement.unit, name)

    def _bind(self, name: str, values: Values, frame: Frame, statement: ast.AST | None = None) -> None:
        unit = frame.statement.unit
        if frame.is_top:
            self.rehearsal.bind(unit, name, values, replace=statement is not None and statement is self._sure)
        elif name in frame.globals:
            self.rehearsal.rebind(unit, name, values)
        else:
            owner = frame
            if name in frame.nonlocals:
                while owner.parent and (owner is frame or name not in owner.attrs):
                    owner = owner.parent
                self.heap.touch(owner)
            if name in owner.unset:
                owner.unset.remove(name)
                self.heap.version += 1
            self.heap.add(owner.attrs.setdefault(name, set()), values)

    def _store(self, target: ast.AST, values: Values, frame: Frame, statement: ast.AST | None = None) -> None:
        at = self._at(target, frame)
        match target:
            case ast.Name():
                self._bind(target.id, values, frame, statement)
            case ast.Attribute():
                self.objects.set_attribute(self._changed(target.value, frame), target.attr, values, at)
            case ast.Subscript():
                owners = self._changed(target.value, frame)
                self.objects.set_item(owners, self._value(target.slice, frame), values, at)
            case ast.Starred():
                self._store(target.value, self.heap.container((target, frame), values), frame, statement)
            case ast.Tuple() | ast.List():
                items = self.objects.items(values, at)
                for each in target.elts:
                    self._store(each, items, frame, statement)

    def _changed(self, node: ast.expr, frame: Frame) -> Values:
        """The value of something that is about to change. If it is an unknown item, its container changes."""
        values = self._value(node, frame)
        if values <= {CONSTANT} and isinstance(node, ast.Subscript):
            for each in containers(self._changed(node.value, frame)):
                self.heap.touch(each)
        return values

    # ---- expressions ----

    def _attribute(self, node: ast.Attribute, frame: Frame) -> Values:
        return self.objects.attribute(self._value(node.value, frame), node.attr, self._at(node, frame))

    def _subscript(self, node: ast.Subscript, frame: Frame) -> Values:
        owners, key = self._value(node.value, frame), self._value(node.slice, frame)
        if guards.last_name(node.slice) == "__name__" and self.heap.library("sys.modules") in owners:
            return {self.heap.module(frame.statement.unit)}
        items = self.objects.items(owners, self._at(node, frame, key), by_key=True)
        if not isinstance(node.slice, ast.Slice):
            return items
        views = {
            each for each in owners if isinstance(each, Foreign) and each.label.startswith(("numpy.", "builtins.mem"))
        }
        return self.heap.container((node, frame), items - views) | views

    def _call(self, node: ast.Call, frame: Frame, discarded: bool = False) -> Values:
        if isinstance(func := node.func, ast.Attribute):
            owners = (self._changed if func.attr in libraries.CHANGERS else self._value)(func.value, frame)
            callees = self.objects.methods(owners, func.attr, self._at(func, frame))
        else:
            callees = self._value(func, frame)
        call = self._arguments(node, node.args, node.keywords, frame, discarded)
        return self.objects.call(callees, call._replace(bare=node is self._bare))

    def _arguments(
        self, node: ast.AST, given: list[ast.expr], keywords: list[ast.keyword], frame: Frame, discarded: bool = False
    ) -> Call:
        call = Call(node, frame, [], {}, set(), discarded)
        spreading = False
        for argument in given:
            spreading |= isinstance(argument, ast.Starred)
            values = self._value(argument, frame)
            if spreading:
                call.spread.update(values)
            else:
                call.positional.append(values)
        for keyword in keywords:
            values = self._value(keyword.value, frame)
            if keyword.arg:
                call.keywords[keyword.arg] = values
            else:
                call.spread.update(self.objects.items(values, self._at(keyword, frame)))
        return call

    def _starred(self, node: ast.Starred, frame: Frame) -> Values:
        return self.objects.items(self._value(node.value, frame), self._at(node, frame))

    def _display(self, node: ast.List | ast.Tuple | ast.Set | ast.Dict, frame: Frame) -> Values:
        if _is_flat(node):
            return {CONSTANT}
        if guards.is_literal(node):
            # One thing stands for a whole literal, with all that is nested in it.
            (thing,) = literal = self.heap.container((node, frame), {CONSTANT})
            nested = not all(map(_is_flat, node.values if isinstance(node, ast.Dict) else node.elts))
            return self.heap.container((node, frame), {thing}) if nested else literal
        if not isinstance(node, ast.Dict):
            items = self._all(node.elts, frame)
            self.objects.ask(items, ["__hash__"] if isinstance(node, ast.Set) else [], self._at(node, frame))
            return self.heap.container((node, frame), items)
        pairs = list(zip(node.keys, node.values, strict=True))
        merged = self.objects.items(self._all([value for key, value in pairs if not key], frame), self._at(node, frame))
        (made,) = values = self.heap.container(
            (node, frame), merged | self._all([value for key, value in pairs if key], frame)
        )
        self.heap.add(made.keys, self._all(node.keys, frame))
        return values

    def _comprehension(
        self, node: ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp, frame: Frame, discarded: bool = False
    ) -> Values:
        inner = self.heap.made((node, frame, Frame), lambda effects: Frame(effects, frame.statement, frame))
        lazy = isinstance(node, ast.GeneratorExp)
        made = self.heap.made((node, frame), Generator if lazy else Container)
        self.heap.run.repeats = True
        for position, generator in enumerate(node.generators):
            source = self._value(generator.iter, inner if position else frame)
            self._store(generator.target, self.objects.items(source, self._at(generator, inner)), inner)
            for test in generator.ifs:
                self._test(test, inner)
        for each in (node.key, node.value) if isinstance(node, ast.DictComp) else (node.elt,):
            self.heap.add(made.items, self._result(each, inner, discarded))
        return {made}

    def _walrus(self, node: ast.NamedExpr, frame: Frame) -> Values:
        values = self._value(node.value, frame)
        while frame.parent and not frame.function and not frame.is_class:
            frame = frame.parent  # out of the comprehensions
        self._bind(node.target.id, values, frame)
        return values

    def _operate(self, node: ast.AST, operator: ast.AST, left: Values, right: Values, frame: Frame) -> Values:
        name, special = OPERATORS[type(operator)], self.objects.special
        results = special(left, f"__{name}__", self._at(node, frame, right))
        reflected = "__contains__" if name == "contains" else f"__r{name}__"
        results |= special(right, reflected, self._at(node, frame, left))
        if name in ("lshift", "rshift"):
            # Libraries use these to wire objects together: `extract >> load`.
            for each in left | right:
                if _is_third_party(each):
                    self.heap.fill(each, left | right)
        if name == "contains":
            self.objects.items({each for each in right if isinstance(each, Generator)}, self._at(node, frame))
        if name == "mod":  # formatting may index a mapping
            self.objects.items(containers(right), self._at(node, frame), by_key=True)
        operands = left | right
        if holders := {each for each in operands if isinstance(each, Container | Foreign | Instance)}:
            results |= self.heap.container((node, frame), set().union(*(each.items | each.keys for each in holders)))
        kept = {
            each
            for each in operands
            if isinstance(each, Library | Member) or (isinstance(each, Foreign) and not is_frame(each))
        }
        return results | kept | {CONSTANT}

    def _binary(self, node: ast.BinOp, frame: Frame) -> Values:
        return self._operate(node, node.op, self._value(node.left, frame), self._value(node.right, frame), frame)

    def _unary(self, node: ast.UnaryOp, frame: Frame) -> Values:
        name = f"__{OPERATORS[type(node.op)]}__"
        return self.objects.special(self._value(node.operand, frame), name, self._at(node, frame)) | {CONSTANT}

    def _compare(self, node: ast.Compare, frame: Frame) -> Values:
        left = self._value(node.left, frame)
        for operator, other in zip(node.ops, node.comparators, strict=True):
            right = self._value(other, frame)
            self._operate(other, operator, left, right, frame)
            left = right
        return {CONSTANT}

    def _formatted(self, node: ast.FormattedValue, frame: Frame) -> None:
        values = self._value(node.value, frame)
        self.objects.ask(values, ("__format__", "__str__", "__repr__"), self._at(node, frame))
        self._value(node.format_spec, frame)

    def _joined(self, node: ast.JoinedStr, frame: Frame) -> Values:
        return self._all(node.values, frame)

    def _yield(self, node: ast.Yield | ast.YieldFrom, frame: Frame) -> Values:
        values = self._value(node.value, frame)
        frame.generator = self.heap.made((frame, Generator), Generator)
        items = self.objects.items(values, self._at(node, frame)) if isinstance(node, ast.YieldFrom) else values
        self.heap.add(frame.generator.items, items)
        return {CONSTANT}

    def _test(self, node: ast.expr, frame: Frame) -> Values:
        values = self._value(node, frame)
        self.objects.ask(values, ("__bool__", "__len__"), self._at(node, frame))
        return values

    def _result(self, node: ast.expr | None, frame: Frame, discarded: bool = False) -> Values:
        """The value of `node`. If that is thrown away, so is the result of a call that would give it."""
        match node:
            case ast.Call():
                return self._call(node, frame, discarded)
            case ast.Await():
                return self._result(node.value, frame, discarded)
            case ast.BoolOp(values=[*tests, last]):
                return set().union(*[self._test(each, frame) for each in tests], self._result(last, frame, discarded))
            case ast.IfExp():
                self._test(node.test, frame)
                return self._result(node.body, frame, discarded) | self._result(node.orelse, frame, discarded)
            case ast.ListComp():
                return self._comprehension(node, frame, discarded)
        return self._value(node, frame)

    def _function(self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda, frame: Frame) -> Values:
        function = self.heap.made((node, frame), lambda effects: Function(effects, node, frame))
        arguments = node.args
        ordered = [*arguments.posonlyargs, *arguments.args]
        defaults = (
            *zip(reversed(ordered), reversed(arguments.defaults), strict=False),
            *zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True),
        )
        for parameter, default in defaults:
            self.heap.add(function.defaults.setdefault(parameter.arg, set()), self._value(default, frame))
        return {function}


def _is_flat(node: ast.AST | None) -> bool:
    """A constant, or a tuple of them."""
    return isinstance(node, ast.Constant) or (isinstance(node, ast.Tuple) and all(map(_is_flat, node.elts)))


def _is_third_party(thing: object) -> bool:
    return isinstance(thing, Foreign) and not libraries.is_standard(thing.label)
