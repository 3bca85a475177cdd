"""Walks one statement and records every occurrence of a global name."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from jodpy.source import comments, guards
from jodpy.source.expressions import ExpressionWalker
from jodpy.source.findings import SeenMethod
from jodpy.source.model import (
    ALIASED,
    ALONE,
    CAUGHT,
    DOTTED,
    GUARDED,
    LATE,
    LAZY,
    NESTED,
    OPTIONAL,
    READ,
    STORE,
    WEAK,
    Definition,
    Import,
)
from jodpy.source.scopes import CLASS, FUNCTION, TYPE_PARAMETERS
from jodpy.source.text import Locator, by_node_type, line_end, line_start

_NAME = r"[^\s\\(),:;\[\]{}#*=]+"
_GAP = r"(?:\s|\\\n|#[^\n]*\n)*"
_AFTER_DEF = re.compile(rf"(?:async{_GAP})?(?:def|class){_GAP}({_NAME})")
_AFTER_AS = re.compile(rf"(?:{_GAP}\))*{_GAP}as{_GAP}({_NAME})")
_LAST_NAME = re.compile(rf"({_NAME})$")
_AFTER_STARS = re.compile(rf"\*\*{_GAP}({_NAME}){_GAP},?{_GAP}}}$")
_NAMES = re.compile(_NAME)
_DOTTED_NAMES = re.compile(r"[^\W\d][\w.]*")


class NameWalker(ExpressionWalker):
    """Use once: `walk` some statements, then read `found`."""

    def walk(self, body: list[ast.stmt], nested: bool = True) -> None:
        filled = not all(isinstance(node, ast.Import | ast.ImportFrom) for node in body)
        for node in body:
            if isinstance(node, ast.Import | ast.ImportFrom):
                self._import(node, nested, filled)
            else:
                self.visit(node)

    def type_comments(self, start: int, end: int) -> None:
        """Walk the `# type:` comments between two offsets. They may be prose, so their names may be missing."""
        for comment_start, comment_end in comments.type_comments(self.text, start, end):
            for found in _DOTTED_NAMES.finditer(self.text, comment_start, comment_end):
                self._embedded(*found.span(), WEAK | LAZY | LATE | OPTIONAL)

    def _branch(self, body: list[ast.stmt], flags: int = 0) -> set[str]:
        with self._flagged(flags), self.block.branch() as sure:
            self.walk(body)
        return sure

    # ---- names ----

    def _bind_at(self, name: str, found: re.Match[str] | None) -> None:
        assert found, f"lost the place of {name}"
        self._note(name, found.span(1), STORE)

    def _global(self, node: ast.Global) -> None:
        found = _NAMES.finditer(self.text, self.locator.start(node) + len("global"))
        for name, place in zip(node.names, found, strict=False):
            self.block.globals.add(self.block.mangle(name))
            self._note(name, place.span(), WEAK)

    def _nonlocal(self, node: ast.Nonlocal) -> None:
        self.block.nonlocals.update(map(self.block.mangle, node.names))

    def _import(self, node: ast.Import | ast.ImportFrom, nested: bool, filled: bool) -> None:
        start, end, block = self.locator.start(node), self.locator.end(node), self.block
        around = self.text[line_start(self.text, start) : start] + self.text[end : line_end(self.text, end)]
        flags = self.flags | (NESTED if nested else 0) | (ALONE if filled and not around.strip() else 0)
        for alias in node.names:
            if isinstance(node, ast.Import):
                module, name, bound = alias.name, "", alias.asname or alias.name.partition(".")[0]
            else:
                module, name, bound = self._absolute(node), alias.name, alias.asname or alias.name
            bound = block.mangle(bound)
            block.imported.add(bound)
            if not flags & WEAK:
                block.sure.add(bound)
            scope = 0 if bound in block.globals else block.number
            aliased = ALIASED if alias.asname else 0
            self.found.imports.append(Import(module, name, bound, start, end, flags | aliased, scope))

    def _absolute(self, node: ast.ImportFrom) -> str:
        if not node.level:
            return node.module or ""
        packages = self.context.package.split(".") if self.context.package else []
        if node.level > len(packages):
            return "." * node.level + (node.module or "")
        return ".".join(packages[: len(packages) - node.level + 1] + ([node.module] if node.module else []))

    # ---- assignments: the value is read before the target is bound ----

    def _assign(self, node: ast.Assign) -> None:
        self.visit(node.value)
        self.visit_all(node.targets)

    def _augmented(self, node: ast.AugAssign) -> None:
        self.visit(node.value)
        if isinstance(node.target, ast.Subscript):
            self.visit(node.target)
        else:
            self._chain(node.target, extra=READ)

    def _annotated(self, node: ast.AnnAssign) -> None:
        if node.value:
            (self._type if guards.last_name(node.annotation) == "TypeAlias" else self.visit)(node.value)
        # Without a value the name becomes local, but is not bound.
        with self._flagged(0 if node.value or not node.simple else WEAK):
            self.visit(node.target)
        with self._flagged(WEAK if self.block.kind == FUNCTION else 0):
            self._annotation(node.annotation)

    # ---- definitions ----

    def _function(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
        branches = self.found.branches
        self.visit_all([*node.decorator_list, *node.args.defaults, *node.args.kw_defaults])
        with self._type_parameters(node):
            for annotation in guards.annotations_of(node):
                self._annotation(annotation)
            with self._function_body(node.args):
                self.walk(node.body)
        self._define(node)
        if owner := self.block.class_path:
            self.found.methods.append(SeenMethod(f"{owner}.{node.name}", node, self.found.branches - branches))

    def _class(self, node: ast.ClassDef) -> None:
        self.visit_all(node.decorator_list)
        with self._type_parameters(node):
            self.visit_all([*node.bases, *node.keywords])
            with self._entered(CLASS, node.name) as block:
                block.bound.update(("__module__", "__qualname__"))
                block.sure.update(block.bound)
                if ast.get_docstring(node, clean=False) is not None:
                    block.bound.add("__doc__")
                    block.sure.add("__doc__")
                self.walk(node.body)
        self._define(node)

    def _define(self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> None:
        if self.block is self.module or node.name in self.block.globals:
            start = line_start(self.text, statement_start(node, self.text, self.locator))
            end = line_end(self.text, self.locator.end(node))
            self.found.definitions[len(self.found.seen)] = Definition(0, start, end, isinstance(node, ast.ClassDef))
        self._bind_at(node.name, _AFTER_DEF.match(self.text, self.locator.start(node)))

    @contextmanager
    def _type_parameters(self, node: Any) -> Iterator[None]:
        if not (declared := getattr(node, "type_params", None)):
            yield
            return
        with self._entered(TYPE_PARAMETERS) as block:
            block.bound.update(parameter.name for parameter in declared)
            with self._flagged(LATE | LAZY):
                for parameter in declared:
                    self.visit_children(parameter)
            yield

    def _type_alias(self, node: Any) -> None:
        with self._type_parameters(node), self._flagged(LATE | LAZY):
            self._type(node.value)
        self.visit(node.name)

    # ---- control flow ----

    def _if(self, node: ast.If) -> None:
        self.found.branches += 1
        self.visit(node.test)
        if guards.never_runs(node.test, self.context.defined):
            self._branch(node.body, WEAK)
            self.walk(node.orelse)
            return
        flags = self._guard(node.test)
        self.block.sure = self._branch(node.body, flags) & self._branch(node.orelse, flags)

    def _loop(self, node: ast.For | ast.AsyncFor | ast.While) -> None:
        self.found.branches += 1
        block = self.block
        if not isinstance(node, ast.While):
            self.visit(node.iter)
        block.loops += 1
        with block.branch():
            self.visit(node.test if isinstance(node, ast.While) else node.target)
            self.walk(node.body)
        block.loops -= 1
        self._branch(node.orelse)

    def _with(self, node: ast.With | ast.AsyncWith) -> None:
        self.visit_all(node.items)
        self._branch(node.body, guards.suppress_flags(node.items, not self.flags & LATE))

    def _try(self, node: ast.Try | ast.TryStar) -> None:
        flags = guards.handler_flags(node.handlers, not self.flags & LATE)
        if self.flags & LATE and not all(isinstance(inner, ast.Import | ast.ImportFrom) for inner in node.body):
            flags &= ~CAUGHT  # the handler is there for the function's work
        # The other branches of a load-time probe are written for the Python that takes them.
        fallback = GUARDED if flags & ~CAUGHT and not self.flags & LATE else flags & GUARDED
        with self.block.branch() as sure:
            with self._flagged(flags):
                self.walk(node.body)
            with self._flagged(fallback):
                self.walk(node.orelse)
        for handler in node.handlers:
            with self._flagged(fallback), self.block.branch() as handled:
                self._handler(handler)
            if not isinstance(handler.body[-1], ast.Raise):
                sure &= handled
        self.block.sure = sure
        self.walk(node.finalbody)

    def _handler(self, node: ast.ExceptHandler) -> None:
        self.found.branches += 1
        self.visit_all([node.type])
        if node.name:
            self._bind_at(node.name, _AFTER_AS.match(self.text, self.locator.end(node.type)))
        self.walk(node.body)
        self.block.sure.discard(node.name or "")

    def _case(self, node: ast.match_case) -> None:
        self.found.branches += 1
        with self.block.branch():
            self.visit_all([node.pattern, node.guard])
            self.walk(node.body)

    def _capture(self, node: ast.MatchAs | ast.MatchStar | ast.MatchMapping) -> None:
        self.visit_children(node)
        name, pattern = (node.rest, _AFTER_STARS) if isinstance(node, ast.MatchMapping) else (node.name, _LAST_NAME)
        if name:
            self._bind_at(name, pattern.search(self.text, self.locator.start(node), self.locator.end(node)))

    def _value_pattern(self, node: ast.MatchValue) -> None:
        with self._flagged(DOTTED):
            self.visit(node.value)

    def _mapping_pattern(self, node: ast.MatchMapping) -> None:
        with self._flagged(DOTTED):
            self.visit_all(node.keys)
        self._capture(ast.copy_location(ast.MatchMapping([], node.patterns, node.rest), node))


def statement_start(node: ast.stmt, text: str, locator: Locator) -> int:
    """Where a statement starts, which is at the `@` if it has decorators."""
    if not (decorators := getattr(node, "decorator_list", None)):
        return locator.start(node)
    line = decorators[0].lineno
    while not locator.lines[line - 1].lstrip().startswith("@"):
        line -= 1
    return text.index("@", locator.starts[line - 1])


NameWalker.visitors = ExpressionWalker.visitors | by_node_type(
    {
        "Global": NameWalker._global,
        "Nonlocal": NameWalker._nonlocal,
        "Assign": NameWalker._assign,
        "AugAssign": NameWalker._augmented,
        "AnnAssign": NameWalker._annotated,
        "FunctionDef AsyncFunctionDef": NameWalker._function,
        "ClassDef": NameWalker._class,
        "TypeAlias": NameWalker._type_alias,
        "If": NameWalker._if,
        "For AsyncFor While": NameWalker._loop,
        "With AsyncWith": NameWalker._with,
        "Try TryStar": NameWalker._try,
        "match_case": NameWalker._case,
        "MatchAs MatchStar": NameWalker._capture,
        "MatchMapping": NameWalker._mapping_pattern,
        "MatchValue": NameWalker._value_pattern,
    }
)
