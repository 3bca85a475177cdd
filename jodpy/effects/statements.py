"""Evaluates statements, definitions and calls of stored functions. Every branch is taken."""

import ast
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from jodpy.effects.abstract import (
    CONSTANT,
    ITEMS,
    OWNER,
    RETURNS,
    UNKNOWN,
    AbstractObject,
    Call,
    Class,
    Frame,
    Function,
    Known,
    Lazy,
    ModuleObject,
    Values,
)
from jodpy.effects.attributes import unmangled
from jodpy.effects.expressions import YIELDS, Expressions, at
from jodpy.effects.heap import copies
from jodpy.program.syntax import Def, FunctionNode
from jodpy.source import guards
from jodpy.source.text import by_node_type


class _Traits(NamedTuple):
    is_lazy: bool  # a generator or a coroutine, whose body does not run when it is called
    answers: bool  # it returns a value


class Statements(Expressions):
    def __init__(self) -> None:
        super().__init__()
        self._traits: dict[FunctionNode, _Traits] = {}
        handlers: dict[str, Callable[[Any, Frame], Any]] = {
            "Pass Break Continue": lambda *_: None,
            "Expr": self._expression,
            "Assign": self._assign,
            "AnnAssign": self._annotated,
            "AugAssign": self._augmented,
            "Delete": lambda node, frame: self.store(ast.Tuple(node.targets), set(), frame),
            "Return": lambda node, frame: self.add(frame, RETURNS, self.value(node.value, frame)),
            "Raise": self._raise,
            "Assert": self._assert,
            "If": self._if,
            "For AsyncFor While": self._loop,
            "With AsyncWith": self._with,
            "Try TryStar": self._try,
            "Match": self._match,
            "Global": lambda node, frame: frame.globals.update(map(unmangled, node.names)),
            "Nonlocal": lambda node, frame: frame.nonlocals.update(map(unmangled, node.names)),
            "Import ImportFrom": self.import_names,
            "FunctionDef AsyncFunctionDef": self._def,
            "ClassDef": self._class,
            "TypeAlias": lambda node, frame: self.bind(node.name.id, {UNKNOWN}, frame),
        }
        self.handlers |= by_node_type(handlers)

    def import_names(self, node: ast.Import | ast.ImportFrom, frame: Frame) -> None:
        raise NotImplementedError

    def block(self, nodes: Sequence[ast.AST], frame: Frame) -> None:
        for node in nodes:
            self.value(node, frame)

    # ---- simple statements ----

    def _expression(self, node: ast.Expr, frame: Frame) -> None:
        self.run.discarded.add(node.value)
        self.value(node.value, frame)

    def _assign(self, node: ast.Assign, frame: Frame) -> None:
        values = self.value(node.value, frame) or {CONSTANT}
        for target in node.targets:
            self.store(target, values, frame)

    def _annotated(self, node: ast.AnnAssign, frame: Frame) -> None:
        in_function = isinstance(frame.node, FunctionNode)
        if not in_function:
            self._annotations(node, frame)
        if node.value:
            self.store(node.target, self.value(node.value, frame) or {CONSTANT}, frame)
        elif in_function and isinstance(node.target, ast.Name):
            self.bind(node.target.id, set(), frame)

    def _annotations(self, node: ast.stmt, frame: Frame) -> None:
        module = frame.code.unit.module
        if module and not module.outline.lazy_annotations:
            for annotation in guards.annotations_of(node):
                self._annotation(annotation, frame)

    def _annotation(self, node: ast.AST, frame: Frame) -> None:
        """Outside types and plain classes are trusted to be subscripted and combined harmlessly."""
        named = self.values((name for name in ast.walk(node) if isinstance(name, ast.Name)), frame)
        if guards.holds([node], ast.Call | ast.NamedExpr) or not all(map(self._is_plain_type, named)):
            self.value(node, frame)

    def _is_plain_type(self, value: AbstractObject) -> bool:
        if isinstance(value, Class):
            return not (self.lookup(value, "__class_getitem__") or value.metaclasses() or value.field(ITEMS))
        return value.kind.plain if isinstance(value, Known) else not (value.maker or isinstance(value, ModuleObject))

    def _augmented(self, node: ast.AugAssign, frame: Frame) -> None:
        old, other, place = self.value(node.target, frame), self.value(node.value, frame), at(node, frame)
        values = self.operate(node.op, old, other, place)
        self.run.mutates = True
        is_number = isinstance(getattr(node.value, "value", None), int | float)
        is_arithmetic = is_number and not isinstance(node.op, ast.Mult)
        self.run.is_blind |= not is_arithmetic and CONSTANT in old and any(map(copies, old))  # a list in a frame's cell
        for changed in old - {CONSTANT}:
            if not (is_arithmetic and isinstance(changed, Known) and changed.kind.complete):  # no list takes a number
                items = self.iterate(other, place)
                pairs = self.iterate(items, place) if isinstance(node.op, ast.BitOr) else set()
                self.write(changed, ITEMS, items | pairs)
        self.store(node.target, old | values, frame)

    def _raise(self, node: ast.Raise, frame: Frame) -> None:
        self.run.effects.raises.add(guards.last_name(node.exc.func if isinstance(node.exc, ast.Call) else node.exc))
        self._raised([node.exc, node.cause], at(node, frame), frame)

    def _assert(self, node: ast.Assert, frame: Frame) -> None:
        self.run.effects.raises.add("AssertionError")
        self.test(node.test, frame)
        self._raised([node.msg], at(node, frame), frame)

    def _raised(self, nodes: list[ast.expr | None], place: Call, frame: Frame) -> None:
        values = self.values(nodes, frame)
        self.may_raise(values | self.call({found for found in values if isinstance(found, Class)}, place))

    # ---- compound statements ----

    def _caught(self, place: Call) -> Values:
        """An exception. One that outside code raises may hold anything that the code was given."""
        given = self.run.raised | self.run.effects.escapes
        return self.run.raised | {self.method(UNKNOWN, self.new(place.site, "record", given))}

    def _try(self, node: ast.Try | ast.TryStar, frame: Frame) -> None:
        self.block(node.body, frame)
        for handler in node.handlers:
            self.value(handler.type, frame)
            if handler.name:
                self.bind(handler.name, self._caught(at(handler, frame)), frame)
            self.block(handler.body, frame)
        self.block([*node.orelse, *node.finalbody], frame)

    def _if(self, node: ast.If, frame: Frame) -> None:
        self.test(node.test, frame)
        only_as_main = guards.is_main_test(node.test) and not frame.code.unit.is_entry
        if not guards.never_runs(node.test) and not only_as_main:
            self.block(node.body, frame)
        self.block(node.orelse, frame)

    def _loop(self, node: ast.For | ast.AsyncFor | ast.While, frame: Frame) -> None:
        if isinstance(node, ast.While):
            self.test(node.test, frame)
        else:
            items = self.loop_items(self.value(node.iter, frame), at(node, frame), isinstance(node, ast.AsyncFor))
            self.store(node.target, items, frame)
        self.block([*node.body, *node.orelse], frame)

    def _with(self, node: ast.With | ast.AsyncWith, frame: Frame) -> None:
        for item in node.items:
            managers, place = self.value(item.context_expr, frame), at(item, frame)
            entered = managers | self.special(managers, "__enter__", place.given(self.run.raised))
            entered |= self.iterate({found for found in managers if isinstance(found, Lazy)}, place)
            for manager in managers:
                if isinstance(node, ast.AsyncWith) or (self.is_opaque(manager) and not manager.field(ITEMS)):
                    entered |= self.unknown(place.given({manager}))
                elif isinstance(manager, Known) and not manager.kind.complete:
                    self.write(manager, ITEMS, ())  # it is closed, or committed
                    entered |= self.contents(manager)
            if item.optional_vars:
                self.store(item.optional_vars, entered, frame)
        self.block(node.body, frame)

    def _match(self, node: ast.Match, frame: Frame) -> None:
        """Patterns may read any part of the subject, and compare it with anything that they name."""
        place, patterns = at(node, frame), [inner for case in node.cases for inner in ast.walk(case.pattern)]
        named = self.values((inner for inner in patterns if isinstance(inner, ast.Name | ast.Attribute)), frame)
        parts = self.inspect(self.value(node.subject, frame), place, formats=True)
        self.call_outside("builtins.isinstance", place.given(parts, named))
        self.compare(named, place)
        for pattern in patterns:
            parts = parts.union(*(self.attribute(parts, name, place) for name in getattr(pattern, "kwd_attrs", ())))
            if name := getattr(pattern, "name", None) or getattr(pattern, "rest", None):
                self.bind(name, parts | self.container(place.site, parts), frame)
        for case in node.cases:
            if case.guard:
                self.test(case.guard, frame)
            self.block(case.body, frame)

    # ---- definitions ----

    def _def(self, node: Def, frame: Frame) -> None:
        self._annotations(node, frame)
        self._decorate(node, self.function(node, frame), frame)

    def _class(self, node: ast.ClassDef, frame: Frame) -> None:
        call = self.arguments(node, node.bases, node.keywords, frame)
        body = self.make((node, frame, Frame), lambda maker: Frame(maker, frame.code, node, frame))
        cls = self.make((node, frame, Class), Class)
        if not cls.fields:
            cls.surely_defined.update(_surely_bound(node))
        self.block(node.body, body)
        self.add(cls, OWNER, {body})
        for name, values in list(body.fields.items()):
            self.add(cls, name, () if name == OWNER else values)
        metaclasses = dict(call.keywords).get("metaclass", set()) | call.spread
        self._decorate(node, self.build_class(cls, metaclasses, call), frame)

    def _decorate(self, node: Def | ast.ClassDef, values: Values, frame: Frame) -> None:
        for written in reversed(node.decorator_list):
            values = self.call(self.value(written, frame), at((written, "@"), frame, values))
        self.bind(node.name, values, frame)

    # ---- calls of stored functions ----

    def call_function(self, function: Function, call: Call) -> Values:
        """Within one top-level statement, all calls of a function share a frame."""
        node, code = function.node, function.closure.code
        if node not in self._traits:
            self._traits[node] = _traits(node)
        frame = self.make(function, lambda maker: Frame(maker, code, node, function.closure))
        self._bind_arguments(function, frame, call)
        if not self._traits[node].is_lazy:
            return self._run_body(frame)

        def resume(_: Lazy) -> Values:
            self.may_raise(returned := self._run_body(frame))  # in a StopIteration
            return returned | frame.field(YIELDS)

        made = self.make((frame, Lazy), lambda maker: Lazy(maker, resume))
        self.add(made, OWNER, {frame})
        return {made}

    def _run_body(self, frame: Frame) -> Values:
        run, node = self.run, frame.node
        assert isinstance(node, FunctionNode)
        run.effects.ran.add(frame.code)
        outer, inner = run.effects, run.in_roots if run.in_body and frame.code in self.roots else run.effects
        circumstances = (run.current_pass, self.version, frozenset(run.answering), inner)
        if frame not in run.active and frame.last_run != circumstances:
            run.active.add(frame)
            depth = len(run.answering)
            if self._traits[node].answers:
                run.answering.append(frame.code)
            run.effects = inner
            self.block([ast.Return(node.body)] if isinstance(node, ast.Lambda) else node.body, frame)
            run.effects = outer
            del run.answering[depth:]
            run.active.remove(frame)
            frame.last_run = (run.current_pass, self.version, *circumstances[2:])
        return frame.field(RETURNS) | (set() if self._traits[node].answers else {CONSTANT})

    def _bind_arguments(self, function: Function, frame: Frame, call: Call) -> None:
        arguments = function.node.args
        ordered = [parameter.arg for parameter in (*arguments.posonlyargs, *arguments.args)]
        named = [parameter.arg for parameter in (*arguments.args, *arguments.kwonlyargs)]
        given = [*zip(ordered, call.positional, strict=False), *(pair for pair in call.keywords if pair[0] in named)]
        for name, values in given:
            self.add(frame, unmangled(name), values)
        for name in {*ordered[len(call.positional) :], *named} - set(ordered[: len(call.positional)]):
            default = set() if name in dict(given) else function.field(f"<={name}")
            self.add(frame, unmangled(name), default | call.spread)
        extras = (
            (arguments.vararg, call.positional[len(ordered) :]),
            (arguments.kwarg, [values for name, values in call.keywords if name not in named]),
        )
        for parameter, rest in extras:
            if parameter:
                packed = self.container((frame, parameter), {CONSTANT}.union(call.spread, *rest))
                self.add(frame, unmangled(parameter.arg), packed)


def _own_nodes(function: FunctionNode) -> Iterator[ast.AST]:
    """The nodes of a function's body, less the bodies of the functions in it."""
    pending: list[ast.AST] = [function.body] if isinstance(function, ast.Lambda) else list(function.body)
    while pending:
        yield (node := pending.pop())
        pending += [node.args] if isinstance(node, FunctionNode) else ast.iter_child_nodes(node)


def _traits(function: FunctionNode) -> _Traits:
    nodes = list(_own_nodes(function))
    is_lazy = isinstance(function, ast.AsyncFunctionDef) or any(
        isinstance(node, ast.Yield | ast.YieldFrom) for node in nodes
    )
    answers = isinstance(function, ast.Lambda) or any(isinstance(node, ast.Return) and node.value for node in nodes)
    return _Traits(is_lazy, answers)


def _surely_bound(cls: ast.ClassDef) -> set[str]:
    """The attributes that a class's body always leaves defined. Private names are spelled alike, so none counts."""
    names: set[str] = set()
    for node in cls.body:
        match node:
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.Assign([ast.Name(name)]):
                names.add(name)
            case _ if guards.holds([node], ast.Delete):
                return set()
    return {name for name in names if not name.startswith("__") or name.endswith("__")}
