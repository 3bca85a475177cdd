"""Rehearses statements: one method for each kind that can matter."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from jodpy.effects import libraries
from jodpy.effects.expressions import OPERATORS, Expressions
from jodpy.effects.heap import Heap
from jodpy.effects.things import (
    ANY,
    CONSTANT,
    Call,
    Foreign,
    Frame,
    Generator,
    Library,
    Values,
)
from jodpy.source import guards
from jodpy.source.text import by_node_type

if TYPE_CHECKING:
    from jodpy.effects.objects import Objects
    from jodpy.effects.rehearsal import Rehearsal


class Evaluator(Expressions):
    def __init__(self, heap: Heap, objects: Objects, rehearsal: Rehearsal) -> None:
        super().__init__(heap, objects, rehearsal)
        self._tail_discarded: dict[Frame, bool] = {}
        handlers: dict[str, Callable[[Any, Frame], Any]] = {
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
            "Try TryStar": self._try,
            "Match": self._match,
            "Global Nonlocal": self._declare,
            "Import ImportFrom": self._import,
            "FunctionDef AsyncFunctionDef": self._def,
            "ClassDef": self._class,
            "TypeAlias": lambda *_: None,
        }
        self._handlers |= by_node_type(handlers)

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
            taken = _sure_branch(node, frame.unset) if frame.unset and isinstance(node, ast.If) else None
            if taken is None:
                self._value(node, frame)
                continue
            self._block(taken, frame)
            if taken and isinstance(taken[-1], ast.Return):
                break

    # ---- statements ----

    def _declare(self, node: ast.Global | ast.Nonlocal, frame: Frame) -> None:
        (frame.globals if isinstance(node, ast.Global) else frame.nonlocals).update(node.names)

    def _import(self, node: ast.Import | ast.ImportFrom, frame: Frame) -> None:
        modules = [node.module or ""] if isinstance(node, ast.ImportFrom) else [alias.name for alias in node.names]
        if not all(map(libraries.always_imports, modules)):
            self.heap.event(libraries.UNKNOWN)
            self.heap.run.effects.raises.add("ImportError")
        if not frame.is_top:
            for name, values in self.rehearsal.late_import(frame, node):
                self._bind(name, values, frame)

    def _expression(self, node: ast.Expr, frame: Frame) -> None:
        outer, self._bare = self._bare, node.value
        self._result(node.value, frame, discarded=True)
        self._bare = outer

    def _assign(self, node: ast.Assign, frame: Frame) -> None:
        unwanted = all(isinstance(each, ast.Name) and each.id == "_" for each in node.targets)
        values = self._result(node.value, frame, unwanted)
        for target in node.targets:
            self._store(target, values, frame, node)

    def _annotated(self, node: ast.AnnAssign, frame: Frame) -> None:
        if not frame.function:
            self._annotations(node, frame)
        if node.value:
            self._store(node.target, self._value(node.value, frame), frame, node)

    def _annotations(self, node: ast.stmt, frame: Frame) -> None:
        module = frame.statement.unit.module
        if module and not module.outline.lazy_annotations:
            self._all([each for each in guards.annotations_of(node) if guards.holds([each], ast.Call)], frame)

    def _augmented(self, node: ast.AugAssign, frame: Frame) -> None:
        old, other = self._value(node.target, frame), self._value(node.value, frame)
        at = self._at(node, frame, other)
        values = self._operate(node, node.op, old, other, frame)
        values |= self.objects.special(old, f"__i{OPERATORS[type(node.op)]}__", at)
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
        run = self.heap.run
        run.effects.raises.add(guards.last_name(node.exc.func if isinstance(node.exc, ast.Call) else node.exc))
        if frame.is_top:
            self.heap.event(libraries.RAISES)
        if run.catching:  # otherwise the import would have failed, and what made the error is of no interest
            self.heap.add(run.raised, self._value(node.exc, frame))

    def _try(self, node: ast.Try | ast.TryStar, frame: Frame) -> None:
        run = self.heap.run
        run.catching += bool(node.handlers)
        self._block(node.body, frame)
        run.catching -= bool(node.handlers)
        for handler in node.handlers:
            if handler.name:
                self._bind(handler.name, run.raised | {CONSTANT}, frame)
            self._block(handler.body, frame)
        self._block([*node.orelse, *node.finalbody], frame)

    def _assert(self, node: ast.Assert, frame: Frame) -> None:
        self.heap.run.effects.raises.add("AssertionError")
        self._test(node.test, frame)

    def _if(self, node: ast.If, frame: Frame) -> None:
        self._test(node.test, frame)
        only_as_main = guards.is_main_test(node.test) and not frame.statement.unit.is_entry
        if not guards.never_runs(node.test) and not only_as_main:
            self._block(node.body, frame)
        self._block(node.orelse, frame)

    def _loop(self, node: ast.For | ast.AsyncFor | ast.While, frame: Frame) -> None:
        self.heap.run.repeats = True
        if isinstance(node, ast.While):
            self._test(node.test, frame)
        else:
            self._store(node.target, self.objects.items(self._value(node.iter, frame), self._at(node, frame)), frame)
        self._block([*node.body, *node.orelse], frame)

    def _with(self, node: ast.With | ast.AsyncWith, frame: Frame) -> None:
        managers, prefix = [], "__a" if isinstance(node, ast.AsyncWith) else "__"
        for item in node.items:
            values, at = self._value(item.context_expr, frame), self._at(item, frame)
            entered = values | self.objects.special(values, f"{prefix}enter__", at)
            entered |= self.objects.items({each for each in values if isinstance(each, Generator)}, at)
            if item.optional_vars:
                self._store(item.optional_vars, entered, frame, node)
            managers.append((values, at))
        self._block(node.body, frame)
        for values, at in managers:
            self.objects.special(values, f"{prefix}exit__", at._replace(spread={CONSTANT}))

    def _match(self, node: ast.Match, frame: Frame) -> None:
        subject, at = self._value(node.subject, frame), self._at(node, frame)
        for case in node.cases:
            for pattern in ast.walk(case.pattern):
                if name := getattr(pattern, "name", None) or getattr(pattern, "rest", None):
                    inside = self.objects.items(subject, at) | self.objects.attribute(subject, ANY, at)
                    self._bind(name, subject | inside, frame)
            self._value(case.guard, frame)
            self._block(case.body, frame)

    # ---- definitions ----

    def _def(self, node: ast.FunctionDef | ast.AsyncFunctionDef, frame: Frame) -> None:
        decorators = [self._value(each, frame) for each in node.decorator_list]
        self._annotations(node, frame)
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


def _sure_branch(node: ast.If, unset: set[str]) -> list[ast.stmt] | None:
    """The branch that is taken, if the test only asks whether one of the `unset` parameters was given."""
    match node.test:
        case ast.Compare(ast.Name(name), [ast.Is()], [ast.Constant(None)]) | ast.UnaryOp(ast.Not(), ast.Name(name)):
            return node.body if name in unset else None
        case (
            ast.Compare(ast.Name(name), [ast.IsNot()], [ast.Constant(None)])
            | ast.Call(ast.Name("callable"), [ast.Name(name)])
            | ast.Name(name)
        ):
            return node.orelse if name in unset else None
    return None


def _applied(decorator: ast.expr) -> ast.AST:
    applied: ast.AST = vars(decorator).setdefault("applied", ast.Pass())
    return applied
