"""Evaluates expressions. Each gives the set of abstract objects that its value may be."""

import ast
from collections.abc import Callable, Iterable
from typing import Any

from jodpy.effects.abstract import (
    CONSTANT,
    ITEMS,
    OWNER,
    UNKNOWN,
    Call,
    Frame,
    Function,
    Instance,
    Known,
    Lazy,
    Named,
    Unknown,
    Values,
)
from jodpy.effects.attributes import unmangled
from jodpy.effects.intrinsics import Intrinsics
from jodpy.program.syntax import FunctionNode
from jodpy.source import guards
from jodpy.source.text import by_node_type

YIELDS = "<yields>"

_Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp


class Expressions(Intrinsics):
    def __init__(self) -> None:
        super().__init__()
        handlers: dict[str, Callable[[Any, Frame], Any]] = {
            "Constant": lambda *_: {CONSTANT},
            "Name": self._name,
            "Attribute": lambda node, frame: self.attribute(self.value(node.value, frame), node.attr, at(node, frame)),
            "Subscript": self._subscript,
            "Slice JoinedStr": lambda node, frame: self.values(ast.iter_child_nodes(node), frame),
            "Call": self._call,
            "List Tuple Set": self._sequence,
            "Dict": self._dict,
            "ListComp SetComp DictComp GeneratorExp": self._comprehension,
            "BoolOp": lambda node, frame: set().union(*[self.test(value, frame) for value in node.values]),
            "IfExp": self._conditional,
            "Starred": lambda node, frame: self.iterate(self.value(node.value, frame), at(node, frame)),
            "BinOp": self._binary,
            "UnaryOp": self._unary,
            "Compare": self._compare,
            "FormattedValue": self._formatted,
            "NamedExpr": self._walrus,
            "Lambda": self.function,
            "Yield YieldFrom": self._yield,
        }
        self.handlers = by_node_type(handlers)

    def read_global(self, frame: Frame, name: str, is_fallback: bool) -> Values:
        raise NotImplementedError

    def bind_global(self, frame: Frame, name: str, values: Values) -> None:
        raise NotImplementedError

    def value(self, node: ast.AST | None, frame: Frame) -> Values:
        if node is None:
            return {CONSTANT}
        self.step()
        if handler := self.handlers.get(type(node)):
            return handler(node, frame) or set()
        parts = self.values(ast.iter_child_nodes(node), frame)  # of syntax that has no rule here
        return self.unknown(at(node, frame, parts))

    def values(self, nodes: Iterable[ast.AST | None], frame: Frame) -> Values:
        # Tables of data are mostly constants, which must not use up the steps.
        return {CONSTANT}.union(*[self.value(node, frame) for node in nodes if not _is_flat(node)])

    def test(self, node: ast.expr, frame: Frame) -> Values:
        values = self.value(node, frame)
        self.special(values, "__bool__", at(node, frame))
        return values

    # ---- names ----

    def _name(self, node: ast.Name, frame: Frame) -> Values:
        name, values = unmangled(node.id), set[Any]()
        for scope in frame.enclosing():
            if name in scope.globals:
                break
            if name in scope.fields:
                values |= scope.fields[name] if scope is frame else self.read(scope, name)
                if not isinstance(scope.node, ast.ClassDef) and not name.startswith("__"):  # those are spelled alike
                    return values
        return values | self.read_global(frame, node.id, is_fallback=bool(values))

    def bind(self, name: str, values: Values, frame: Frame) -> None:
        local = unmangled(name)
        if frame.node is None or local in frame.globals:
            self.bind_global(frame, name, values)
        elif local in frame.nonlocals:
            for owner in [scope for scope in frame.enclosing() if local in scope.fields][:1]:
                self.write(owner, local, values)
        else:
            self.version += local not in frame.fields
            self.add(frame, local, values)

    def store(self, target: ast.AST, values: Values, frame: Frame) -> None:
        """Assign to a target, or delete it if there are no values."""
        place = at(target, frame)
        match target:
            case ast.Name():
                self.bind(target.id, values, frame)
            case ast.Attribute():
                self.set_attribute(self._owners(target, f".{target.attr}", frame), target.attr, values, place)
            case ast.Subscript():
                keys = self.value(target.slice, frame)
                self.compare(keys, place)
                items = self.iterate(values, place) if isinstance(target.slice, ast.Slice) else set()
                if any(isinstance(key, Unknown) for key in keys):  # it may be a slice
                    items = items.union(*map(self.contents, values))
                self.set_item(self._owners(target, "", frame), keys, values | items, place)
            case ast.Starred():
                self.store(target.value, self.container(place.site, values), frame)
            case ast.Tuple() | ast.List():
                items = self.iterate(values, place) | {CONSTANT} if values else values
                for element in target.elts:
                    self.store(element, items, frame)

    def _owners(self, target: ast.Attribute | ast.Subscript, suffix: str, frame: Frame) -> Values:
        owners = self.value(target.value, frame)
        if names := [owner.dotted + suffix for owner in owners if isinstance(owner, Named)]:
            self.run.effects.sites[target] = min(names)
        return owners

    def _walrus(self, node: ast.NamedExpr, frame: Frame) -> Values:
        values = self.value(node.value, frame)
        scopes = (scope for scope in frame.enclosing() if not isinstance(scope.node, _Comprehension))
        self.bind(node.target.id, values, next(scopes, None) or Frame(None, frame.code, None, None))
        return values

    # ---- calls and subscripts ----

    def _call(self, node: ast.Call, frame: Frame) -> Values:
        callees = self.value(node.func, frame) or {UNKNOWN}
        return self.call(callees, self.arguments(node, node.args, node.keywords, frame)._replace(node=node))

    def arguments(self, node: ast.AST, given: list[ast.expr], keywords: list[ast.keyword], frame: Frame) -> Call:
        plain = next((index for index, value in enumerate(given) if isinstance(value, ast.Starred)), len(given))
        positional = tuple(self.value(value, frame) for value in given[:plain])
        spread = self.values(given[plain:], frame) if given[plain:] else set()
        for keyword in keywords:
            if not keyword.arg:
                spread |= self._mapping_items(keyword.value, frame)
        named = tuple((keyword.arg, self.value(keyword.value, frame)) for keyword in keywords if keyword.arg)
        return Call((node, frame), positional, named, spread, None, frame)

    def _mapping_items(self, node: ast.expr, frame: Frame) -> Values:
        """What `**node` gives."""
        return self.iterate(self.value(node, frame), at((node, "**"), frame)) | {CONSTANT}

    def _subscript(self, node: ast.Subscript, frame: Frame) -> Values:
        owners, keys, place = self.value(node.value, frame), self.value(node.slice, frame), at(node, frame)
        self.compare(keys, place)
        if not isinstance(node.slice, ast.Slice):
            return self.item(owners, keys, place)
        lists = {owner for owner in owners if isinstance(owner, Known) and owner.kind.complete}
        others = self.item(owners - lists, keys, place)
        copied = {owner for owner in owners if isinstance(owner, Instance)} | lists
        return others | (self.container(place.site, set().union(*map(self.contents, copied))) if copied else set())

    # ---- displays ----

    def _literal(self, node: ast.expr, elements: Iterable[ast.expr | None], frame: Frame) -> Values | None:
        """One object stands for a whole literal, with all that is nested in it."""
        if all(map(_is_flat, elements)):
            return {CONSTANT} if isinstance(node, ast.Tuple) else self.container((node, frame), {CONSTANT})
        return self.data((node, frame)) - {CONSTANT} if guards.is_literal(node) else None

    def _sequence(self, node: ast.List | ast.Tuple | ast.Set, frame: Frame) -> Values:
        if literal := self._literal(node, node.elts, frame):
            return literal
        items = self.values(node.elts, frame)
        self.compare(items if isinstance(node, ast.Set) else set(), at(node, frame))
        return self.container((node, frame), items)

    def _dict(self, node: ast.Dict, frame: Frame) -> Values:
        if literal := self._literal(node, [*node.keys, *node.values], frame):
            return literal
        items = self.values(node.keys, frame)
        self.compare(items, at(node, frame))
        for key, value in zip(node.keys, node.values, strict=True):
            items |= self.values([value], frame) if key else self._mapping_items(value, frame)
        return self.container((node, frame), items)

    def _comprehension(self, node: _Comprehension, frame: Frame) -> Values:
        inner = self.make((node, frame, Frame), lambda maker: Frame(maker, frame.code, node, frame))
        self.add(inner, ITEMS, self.value(node.generators[0].iter, frame))  # this alone is evaluated at once

        def produce(_: object) -> Values:
            for position, generator in enumerate(node.generators):
                source = self.value(generator.iter, inner) if position else set(inner.field(ITEMS))
                self.store(generator.target, self.loop_items(source, at(generator, inner), generator.is_async), inner)
                for test in generator.ifs:
                    self.test(test, inner)
            items = self.values((node.key, node.value) if isinstance(node, ast.DictComp) else [node.elt], inner)
            self.compare(items if isinstance(node, ast.SetComp | ast.DictComp) else set(), at(node, inner))
            return items

        if not isinstance(node, ast.GeneratorExp):
            return self.container((node, frame), produce(None))
        made = self.make((node, frame), lambda maker: Lazy(maker, produce))
        self.add(made, OWNER, {inner})
        return {made}

    def loop_items(self, source: Values, place: Call, is_async: int) -> Values:
        return (self.unknown(place.given(source)) if is_async else self.iterate(source, place)) | {CONSTANT}

    # ---- operators ----

    def operate(self, operator: ast.AST, left: Values, right: Values, place: Call) -> Values:
        operands, is_comparison = left | right, isinstance(operator, ast.cmpop)
        results = self.special(left, "", place.given(right)) | self.special(right, "", place.given(left))
        if isinstance(operator, ast.Mod) and CONSTANT in left:
            self.inspect(right, place, formats=True)
        self.compare(operands, place)
        items = self.iterate({found for found in operands if isinstance(found, Lazy)}, place)
        items = items.union(*(self.contents(found) for found in operands if isinstance(found, Known | Instance)))
        for operand in operands:
            if isinstance(operand, Known) and not (operand.kind.complete and is_comparison):
                self.run.effects.outside_names.add(operand.kind.classes[0])
                self.inspect(set() if operand.kind.complete else operands, place)
                results.add(made := self.copy(operand, place))
                self.add(made, ITEMS, items if made.maker else ())
            elif isinstance(operand, Unknown) and isinstance(operator, ast.LShift | ast.RShift):
                self.run.effects.exposes.add(operand)  # as in `extract >> load`
            elif isinstance(operand, Lazy) or (isinstance(operand, Instance) and self.inherited_kinds(operand.cls)):
                results |= self.container(place.site, items)
            elif isinstance(operand, Named):
                results.add(operand)
        return results | {CONSTANT}

    def _binary(self, node: ast.BinOp, frame: Frame) -> Values:
        return self.operate(node.op, self.value(node.left, frame), self.value(node.right, frame), at(node, frame))

    def _unary(self, node: ast.UnaryOp, frame: Frame) -> Values:
        if isinstance(node.op, ast.Not):
            self.test(node.operand, frame)
            return {CONSTANT}
        return self.operate(node.op, self.value(node.operand, frame), set(), at(node, frame))

    def _compare(self, node: ast.Compare, frame: Frame) -> Values:
        left, results = self.value(node.left, frame), {CONSTANT}
        for operator, other in zip(node.ops, node.comparators, strict=True):
            right, place = self.value(other, frame), at((other, "compare"), frame)
            if isinstance(operator, ast.In | ast.NotIn):
                self.special(right, "__contains__", place.given(left))
                searched = {found for found in right if not isinstance(found, Named)}
                self.compare(left | right | self.iterate(searched, place), place)
            elif not isinstance(operator, ast.Is | ast.IsNot):
                results |= self.operate(operator, left, right, place)
            left = right
        return results

    def _conditional(self, node: ast.IfExp, frame: Frame) -> Values:
        self.test(node.test, frame)
        return self.value(node.body, frame) | self.value(node.orelse, frame)

    def _formatted(self, node: ast.FormattedValue, frame: Frame) -> None:
        self.inspect(self.value(node.value, frame), at(node, frame))
        self.value(node.format_spec, frame)

    # ---- functions and generators ----

    def function(self, node: FunctionNode, frame: Frame) -> Values:
        made = self.make((node, frame), lambda maker: Function(maker, node, frame))
        ordered = [*node.args.posonlyargs, *node.args.args]
        defaults = (
            *zip(reversed(ordered), reversed(node.args.defaults), strict=False),
            *zip(node.args.kwonlyargs, node.args.kw_defaults, strict=True),
        )
        for parameter, default in defaults:
            self.add(made, f"<={parameter.arg}", self.value(default, frame))
        return {made}

    def _yield(self, node: ast.Yield | ast.YieldFrom, frame: Frame) -> Values:
        values = self.value(node.value, frame)
        if isinstance(node, ast.YieldFrom):
            values = self.iterate(values, at(node, frame))
        self.add(frame, YIELDS, values)
        return self.read(frame, YIELDS) | {CONSTANT}  # only unknown code sends a value, and then the frame has escaped


def at(node: object, frame: Frame, *positional: Values) -> Call:
    """The place of an operation, with any arguments."""
    return Call((node, frame), positional, frame=frame)


def _is_flat(node: ast.AST | None) -> bool:
    """A constant, or a tuple of them."""
    return isinstance(node, ast.Constant) or (isinstance(node, ast.Tuple) and all(map(_is_flat, node.elts)))
