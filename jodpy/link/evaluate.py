"""Rehearses syntax: one method for each kind of statement and expression that can matter."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from jodpy.link import libraries
from jodpy.link.heap import Heap
from jodpy.link.things import (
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
)
from jodpy.source import guards
from jodpy.source.text import by_node_type

if TYPE_CHECKING:
    from jodpy.link.objects import Objects
    from jodpy.link.rehearsal import Rehearsal

_OPERATORS = {
    getattr(ast, kind): name
    for kind, name in (
        pair.split(":")
        for pair in """Add:add Sub:sub Mult:mul MatMult:matmul Div:truediv FloorDiv:floordiv Mod:mod Pow:pow
        LShift:lshift RShift:rshift BitOr:or BitXor:xor BitAnd:and Invert:invert Not:bool UAdd:pos USub:neg
        Eq:eq NotEq:ne Lt:lt LtE:le Gt:gt GtE:ge In:contains NotIn:contains Is:is IsNot:is""".split()
    )
}


class Evaluator:
    def __init__(self, heap: Heap, objects: Objects, rehearsal: Rehearsal) -> None:
        self.heap, self.objects, self.rehearsal = heap, objects, rehearsal
        self._sure: ast.AST | None = None  # the top-level statement, whose own bindings replace earlier ones
        self._bare: ast.AST | None = None  # the expression that is the statement at hand
        self._tail_discarded: dict[Frame, bool] = {}
        handlers: dict[str, Callable[[Any, Frame], Any]] = {
            "Constant": lambda *_: {CONSTANT},
            "Name": self._name,
            "Attribute": self._attribute,
            "Subscript": self._subscript,
            "Call": self._call,
            "List Tuple Set Dict": self._display,
            "ListComp SetComp DictComp GeneratorExp": self._comprehension,
            "Starred": self._starred,
            "BinOp": self._binary,
            "UnaryOp": self._unary,
            "Compare": self._compare,
            "FormattedValue": self._formatted,
            "JoinedStr": self._joined,
            "NamedExpr": self._walrus,
            "Lambda": self._function,
            "Yield YieldFrom": self._yield,
            "Expr": self._expression,
            "Assign": self._assign,
            "AnnAssign": self._annotated,
            "AugAssign": self._augmented,
            "Delete": self._delete,
            "Return": self._return,
            "Raise": self._raise,
            "Assert": self._assert,
            "If": self._if,
            "For AsyncFor While": self._loop,
            "With AsyncWith": self._with,
            "ExceptHandler": self._handler,
            "Match": self._match,
            "Global Nonlocal": self._declare,
            "Import ImportFrom": self._import,
            "FunctionDef AsyncFunctionDef": self._def,
            "ClassDef": self._class,
            "TypeAlias": lambda *_: None,
        }
        self._handlers = by_node_type(handlers)

    def top_level(self, nodes: list[ast.stmt], frame: Frame) -> None:
        """Go over the statement until that shows nothing new, which is what follows loops and recursion."""
        run, outer, before = self.heap.run, self._sure, -1
        try:
            while not run.passes or (run.repeats and self.heap.version != before):
                self._sure = None if run.passes else nodes[0]
                run.passes, run.repeats, before = run.passes + 1, False, self.heap.version
                self._block(nodes, frame)
        finally:
            self._sure = outer

    def body(self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda, frame: Frame, discarded: bool) -> None:
        self._tail_discarded[frame] = discarded
        if isinstance(node, ast.Lambda):
            self._return(ast.Return(node.body), frame)
        else:
            self._block(node.body, frame)

    def _block(self, nodes: Sequence[ast.AST], frame: Frame) -> None:
        for node in nodes:
            self._value(node, frame)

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
            self.heap.add(owner.attrs.setdefault(name, set()), values)

    def _store(self, target: ast.AST, values: Values, frame: Frame, statement: ast.AST | None = None) -> None:
        at = self._at(target, frame)
        match target:
            case ast.Name():
                self._bind(target.id, values, frame, statement)
            case ast.Attribute():
                self.objects.set_attribute(self._value(target.value, frame), target.attr, values, at)
            case ast.Subscript():
                owners = self._value(target.value, frame)
                self.objects.set_item(owners, self._value(target.slice, frame), values, at)
            case ast.Starred():
                self._store(target.value, self.heap.container((target, frame), values), frame, statement)
            case ast.Tuple() | ast.List():
                items = self.objects.items(values, at)
                for each in target.elts:
                    self._store(each, items, frame, statement)

    def _declare(self, node: ast.Global | ast.Nonlocal, frame: Frame) -> None:
        (frame.globals if isinstance(node, ast.Global) else frame.nonlocals).update(node.names)

    def _import(self, node: ast.Import | ast.ImportFrom, frame: Frame) -> None:
        modules = [node.module or ""] if isinstance(node, ast.ImportFrom) else [alias.name for alias in node.names]
        if not all(map(libraries.always_imports, modules)):
            self.heap.event(libraries.UNKNOWN)
        if not frame.is_top:
            for name, values in self.rehearsal.late_import(frame, node):
                self._bind(name, values, frame)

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
            callees = self.objects.methods(self._value(func.value, frame), func.attr, self._at(func, frame))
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
            return self.heap.container((node, frame), self._all(node.elts, frame))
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
            self._block(generator.ifs, inner)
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
        name, special = _OPERATORS[type(operator)], self.objects.special
        results = special(left, f"__{name}__", self._at(node, frame, right))
        reflected = "__contains__" if name == "contains" else f"__r{name}__"
        results |= special(right, reflected, self._at(node, frame, left))
        if name in ("lshift", "rshift"):
            # Libraries use these to wire objects together: `extract >> load`.
            for each in left | right:
                if _is_third_party(each):
                    self.heap.fill(each, left | right)
        operands = left | right
        if containers := {each for each in operands if isinstance(each, Container | Foreign | Instance)}:
            results |= self.heap.container((node, frame), set().union(*(each.items | each.keys for each in containers)))
        kept = {
            each
            for each in operands
            if isinstance(each, Library | Member) or (isinstance(each, Foreign) and not _is_frame(each))
        }
        return results | kept | {CONSTANT}

    def _binary(self, node: ast.BinOp, frame: Frame) -> Values:
        return self._operate(node, node.op, self._value(node.left, frame), self._value(node.right, frame), frame)

    def _unary(self, node: ast.UnaryOp, frame: Frame) -> Values:
        name = f"__{_OPERATORS[type(node.op)]}__"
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
        for name in ("__format__", "__str__", "__repr__"):
            self.objects.special(values, name, self._at(node, frame))
        self._value(node.format_spec, frame)

    def _joined(self, node: ast.JoinedStr, frame: Frame) -> Values:
        return self._all(node.values, frame)

    def _yield(self, node: ast.Yield | ast.YieldFrom, frame: Frame) -> Values:
        values = self._value(node.value, frame)
        frame.generator = self.heap.made((frame, Generator), Generator)
        items = self.objects.items(values, self._at(node, frame)) if isinstance(node, ast.YieldFrom) else values
        self.heap.add(frame.generator.items, items)
        return {CONSTANT}

    # ---- statements ----

    def _expression(self, node: ast.Expr, frame: Frame) -> None:
        outer, self._bare = self._bare, node.value
        self._result(node.value, frame, discarded=True)
        self._bare = outer

    def _result(self, node: ast.expr | None, frame: Frame, discarded: bool) -> Values:
        """The value of `node`. If that is thrown away, so is the result of a call that would give it."""
        match node:
            case ast.Call():
                return self._call(node, frame, discarded)
            case ast.Await():
                return self._result(node.value, frame, discarded)
            case ast.BoolOp(values=[*tests, last]) if discarded:
                return self._all(tests, frame) | self._result(last, frame, discarded)
            case ast.IfExp() if discarded:
                self._value(node.test, frame)
                return self._result(node.body, frame, discarded) | self._result(node.orelse, frame, discarded)
            case ast.ListComp():
                return self._comprehension(node, frame, discarded)
        return self._value(node, frame)

    def _assign(self, node: ast.Assign, frame: Frame) -> None:
        unwanted = all(isinstance(each, ast.Name) and each.id == "_" for each in node.targets)
        values = self._result(node.value, frame, unwanted)
        for target in node.targets:
            self._store(target, values, frame, node)

    def _annotated(self, node: ast.AnnAssign, frame: Frame) -> None:
        if node.value:
            self._store(node.target, self._value(node.value, frame), frame, node)

    def _augmented(self, node: ast.AugAssign, frame: Frame) -> None:
        old, other = self._value(node.target, frame), self._value(node.value, frame)
        at = self._at(node, frame, other)
        values = self._operate(node, node.op, old, other, frame)
        values |= self.objects.special(old, f"__i{_OPERATORS[type(node.op)]}__", at)
        for each in old:
            if not isinstance(each, Foreign | Library) or libraries.role(each.label) != libraries.VALUE:
                self.heap.fill(each, self.objects.items(other, at))
        self._store(node.target, old | values, frame)

    def _delete(self, node: ast.Delete, frame: Frame) -> None:
        for target in node.targets:
            self._store(target, set(), frame)

    def _return(self, node: ast.Return, frame: Frame) -> None:
        frame.answers |= node.value is not None
        self.heap.add(frame.returns, self._result(node.value, frame, self._tail_discarded.get(frame, False)))

    def _raise(self, node: ast.Raise, frame: Frame) -> None:
        self.heap.run.effects.may_raise = True
        if frame.is_top:
            self.heap.event(libraries.RAISES)
        # What a function does on its way to an error is of no interest: the import would have failed.

    def _assert(self, node: ast.Assert, frame: Frame) -> None:
        self.heap.run.effects.may_raise = True
        self._value(node.test, frame)

    def _if(self, node: ast.If, frame: Frame) -> None:
        self._value(node.test, frame)
        only_as_main = guards.is_main_test(node.test) and not frame.statement.unit.is_entry
        if not guards.never_runs(node.test) and not only_as_main:
            self._block(node.body, frame)
        self._block(node.orelse, frame)

    def _loop(self, node: ast.For | ast.AsyncFor | ast.While, frame: Frame) -> None:
        self.heap.run.repeats = True
        if isinstance(node, ast.While):
            self._value(node.test, frame)
        else:
            self._store(node.target, self.objects.items(self._value(node.iter, frame), self._at(node, frame)), frame)
        self._block([*node.body, *node.orelse], frame)

    def _with(self, node: ast.With | ast.AsyncWith, frame: Frame) -> None:
        managers = []
        for item in node.items:
            values, at = self._value(item.context_expr, frame), self._at(item, frame)
            entered = values | self.objects.special(values, "__enter__", at)
            entered |= self.objects.items({each for each in values if isinstance(each, Generator)}, at)
            if item.optional_vars:
                self._store(item.optional_vars, entered, frame, node)
            managers.append((values, at))
        self._block(node.body, frame)
        for values, at in managers:
            self.objects.special(values, "__exit__", at._replace(spread={CONSTANT}))

    def _handler(self, node: ast.ExceptHandler, frame: Frame) -> None:
        if node.name:
            self._bind(node.name, {CONSTANT}, frame)
        self._block(node.body, frame)

    def _match(self, node: ast.Match, frame: Frame) -> None:
        subject, at = self._value(node.subject, frame), self._at(node, frame)
        for case in node.cases:
            for pattern in ast.walk(case.pattern):
                if name := getattr(pattern, "name", None) or getattr(pattern, "rest", None):
                    self._bind(
                        name,
                        subject | self.objects.items(subject, at) | self.objects.attribute(subject, "*", at),
                        frame,
                    )
            self._value(case.guard, frame)
            self._block(case.body, frame)

    # ---- definitions ----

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

    def _def(self, node: ast.FunctionDef | ast.AsyncFunctionDef, frame: Frame) -> None:
        decorators = [self._value(each, frame) for each in node.decorator_list]
        self._decorate(node, self._function(node, frame), decorators, frame)

    def _class(self, node: ast.ClassDef, frame: Frame) -> None:
        decorators = [self._value(each, frame) for each in node.decorator_list]
        call = self._arguments(node, node.bases, node.keywords, frame)
        body = self.heap.made(
            (node, frame, Frame), lambda effects: Frame(effects, frame.statement, None if frame.is_top else frame)
        )
        body.is_class = True
        self._block(node.body, body)
        made = self.objects.build_class(body, call.spread.union(*call.positional), call)
        self._decorate(node, made, decorators, frame)

    def _decorate(self, node: Any, values: Values, decorators: list[Values], frame: Frame) -> None:
        for written, callees in zip(reversed(node.decorator_list), reversed(decorators), strict=True):
            # The node is a fresh key, so that `@wrap(x)` and the call that applies it make different things.
            call = Call(_applied(written), frame, [values], {}, set(), decorates=True)
            values = self.objects.call(callees, call) or values
        self._bind(node.name, values, frame, node)


def _is_flat(node: ast.AST | None) -> bool:
    """A constant, or a tuple of them."""
    return isinstance(node, ast.Constant) or (isinstance(node, ast.Tuple) and all(map(_is_flat, node.elts)))


def _applied(decorator: ast.expr) -> ast.AST:
    applied: ast.AST = vars(decorator).setdefault("applied", ast.Pass())
    return applied


def _is_third_party(thing: object) -> bool:
    return isinstance(thing, Foreign) and not libraries.is_standard(thing.label)


def _is_frame(thing: Foreign) -> bool:
    return libraries.role(thing.label) == libraries.FRAME or thing.label.startswith(("pandas", "polars", "numpy"))
