"""Walks one statement and records every occurrence of a global name."""

from __future__ import annotations

import ast
import re
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from jodpy.source import fstrings, guards
from jodpy.source.findings import Findings, Seen
from jodpy.source.model import (
    ALIASED,
    ALONE,
    DELETE,
    DOTTED,
    GUARDED,
    LATE,
    LAZY,
    NESTED,
    OPTIONAL,
    QUOTED,
    READ,
    STORE,
    SUPPLIED,
    WEAK,
    Definition,
    Import,
)
from jodpy.source.scopes import CLASS, COMPREHENSION, FUNCTION, TYPE_PARAMETERS, Block
from jodpy.source.text import Locator, by_node_type, line_end, line_start

_NAME = r"[^\s\\(),:;\[\]{}#*=]+"
_GAP = r"(?:\s|\\\n|#[^\n]*\n)*"
_AFTER_DEF = re.compile(rf"(?:async{_GAP})?(?:def|class){_GAP}({_NAME})")
_AFTER_AS = re.compile(rf"(?:{_GAP}\))*{_GAP}as{_GAP}({_NAME})")
_LAST_NAME = re.compile(rf"({_NAME})$")
_AFTER_STARS = re.compile(rf"\*\*{_GAP}({_NAME}){_GAP},?{_GAP}}}$")
_NAMES = re.compile(_NAME)
_DEBUG_MARK = re.compile(r"(?:[\s)]|#.*\n)*(=)(?:\s|#.*\n)*")
_CLOSERS = re.compile(rf"(?:{_GAP}\))*")
_CONTEXT = {ast.Load: READ, ast.Store: STORE, ast.Del: DELETE}
_TRAITS = frozenset({"__subclasses__", "__globals__", "f_globals"})
_FRAME_READERS = frozenset(
    {"debug", "info", "warning", "error", "exception", "critical", "log", "currentframe", "_getframe", "stack"}
)
_REFLECTION = frozenset({"locals", "vars", "eval", "exec", "dir"})


class Context(NamedTuple):
    """What the walk needs to know of the whole module."""

    text: str
    locator: Locator
    package: str
    lazy_annotations: bool
    generics: frozenset[str]  # names whose subscripts are types, such as Optional and list


class NameWalker:
    """Use once: `walk` some statements, then read `found`."""

    def __init__(self, context: Context) -> None:
        self.context, self.text, self.locator = context, context.text, context.locator
        self.found = Findings()
        self.module = self.block = self.found.module
        self.flags = 0
        self.in_type = False
        self.name_readers = 0

    # ---- the walk ----

    def visit(self, node: Any) -> None:
        if visitor := _VISITORS.get(type(node)):
            visitor(self, node)
        else:
            self.visit_children(node)

    def visit_children(self, node: ast.AST) -> None:
        for field in node._fields:
            value = getattr(node, field, None)
            if isinstance(value, list):
                self.visit_all(value)
            elif isinstance(value, ast.AST) and value._fields:
                self.visit(value)

    def visit_all(self, nodes: Iterable[object]) -> None:
        for node in nodes:
            if isinstance(node, ast.AST):
                self.visit(node)

    def walk(self, body: list[ast.stmt], nested: bool = True) -> None:
        filled = not all(isinstance(node, ast.Import | ast.ImportFrom) for node in body)
        for node in body:
            if isinstance(node, ast.Import | ast.ImportFrom):
                self._import(node, nested, filled)
            else:
                self.visit(node)

    @contextmanager
    def _flagged(self, add: int, remove: int = 0) -> Iterator[None]:
        before, self.flags = self.flags, self.flags & ~remove | add
        yield
        self.flags = before

    @contextmanager
    def _entered(self, kind: int, class_name: str = "") -> Iterator[Block]:
        outer = self.block
        self.block = Block(kind, outer, len(self.found.blocks), class_name)
        self.found.blocks.append(self.block)
        yield self.block
        self.block = outer

    def _branch(self, body: list[ast.stmt], flags: int = 0) -> set[str]:
        with self._flagged(flags), self.block.branch() as sure:
            self.walk(body)
        return sure

    # ---- names ----

    def _note(self, name: str, where: list[Any] | tuple[int, int], flags: int, head_of: ast.AST | None = None) -> None:
        block = self.block
        name = block.mangle(name)
        flags |= self.flags
        was_bound = bool(block.loops) or block.holds(name)
        if name in block.sure:
            flags |= SUPPLIED
        if flags & (STORE | DELETE) and (isinstance(where, tuple) or len(where) == 1):
            block.bound.add(name)
            (block.sure.discard if flags & (DELETE | WEAK) else block.sure.add)(name)
        elif name in _REFLECTION:
            block.statement_scope().reflective = True
        self.found.seen.append(Seen(block, name, where, flags, self.locator, head_of, was_bound))

    def _bind_at(self, name: str, found: re.Match[str] | None) -> None:
        assert found, f"lost the place of {name}"
        self._note(name, found.span(1), STORE)

    def _chain(self, node: Any, head_of: ast.AST | None = None, extra: int = 0) -> None:
        flags, links = _CONTEXT[type(node.ctx)] | extra, []
        while type(node) is ast.Attribute:
            links.append(node)
            if node.attr in _TRAITS:
                self.found.traits.add(node.attr)
            self.name_readers += node.attr in _FRAME_READERS
            node = node.value
        if type(node) is ast.Name:
            self._note(node.id, [node, *reversed(links)], flags, head_of)
        else:
            self.visit(node)

    def _head(self, node: ast.expr, head_of: ast.AST) -> None:
        if isinstance(node, ast.Name | ast.Attribute):
            self._chain(node, head_of)
        else:
            self.visit(node)

    def _call(self, node: ast.Call) -> None:
        in_type, self.in_type = self.in_type, False
        self._head(node.func, node)
        self.visit_all(node.args)
        for keyword in node.keywords:
            if keyword.arg == "bound" and guards.last_name(node.func) == "TypeVar":
                self._type(keyword.value)
            else:
                self.visit(keyword.value)
        self.in_type = in_type

    def _compare(self, node: ast.Compare) -> None:
        sides = {guards.last_name(side) for side in (node.left, *node.comparators)}
        if "__module__" in sides and "__name__" in sides:
            self.found.traits.add("__module__")
        self.visit_children(node)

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
        if self.block is self.module and node.simple:
            closers = _CLOSERS.match(self.text, self.locator.end(node.annotation))
            assert closers
            end = closers.end() if node.value else self.locator.end(node)
            self.found.declarations.append(
                (self.locator.end(node.target) if node.value else self.locator.start(node), end)
            )

    def _walrus(self, node: ast.NamedExpr) -> None:
        self.visit(node.value)
        block, home = self.block, self.block.statement_scope()
        name = home.mangle(node.target.id)
        home.bound.add(name)
        self.found.seen.append(Seen(block, name, [node.target], STORE | self.flags, self.locator, None, True))

    # ---- definitions ----

    def _function(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
        self.visit_all([*node.decorator_list, *node.args.defaults, *node.args.kw_defaults])
        readers = self.name_readers
        with self._type_parameters(node):
            for annotation in (*(each.annotation for each in _parameters(node.args)), node.returns):
                if annotation:
                    self._annotation(annotation)
            with self._function_body(node.args):
                self.walk(node.body)
        self._define(node, sees_name=bool(node.decorator_list) or self.name_readers > readers)

    def _lambda(self, node: ast.Lambda) -> None:
        self.visit_all([*node.args.defaults, *node.args.kw_defaults])
        with self._function_body(node.args):
            self.visit(node.body)

    @contextmanager
    def _function_body(self, arguments: ast.arguments) -> Iterator[None]:
        in_type, self.in_type = self.in_type, False
        with self._flagged(LATE, remove=OPTIONAL), self._entered(FUNCTION) as block:
            block.bound.update(block.mangle(each.arg) for each in _parameters(arguments))
            yield
        self.in_type = in_type

    def _class(self, node: ast.ClassDef) -> None:
        self.name_readers += 1  # a nested class's repr holds the names around it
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
        self._define(node, sees_name=True)

    def _define(self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef, sees_name: bool) -> None:
        if self.block is self.module or node.name in self.block.globals:
            start = line_start(self.text, statement_start(node, self.text, self.locator))
            end = line_end(self.text, self.locator.end(node))
            self.found.definitions[len(self.found.seen)] = Definition(
                0, start, end, isinstance(node, ast.ClassDef), sees_name
            )
        self._bind_at(node.name, _AFTER_DEF.match(self.text, self.locator.start(node)))

    @contextmanager
    def _type_parameters(self, node: Any) -> Iterator[None]:
        if not (parameters := getattr(node, "type_params", None)):
            yield
            return
        with self._entered(TYPE_PARAMETERS) as block:
            block.bound.update(each.name for each in parameters)
            with self._flagged(LATE | LAZY):
                for each in parameters:
                    self.visit_children(each)
            yield

    def _type_alias(self, node: Any) -> None:
        with self._type_parameters(node), self._flagged(LATE | LAZY):
            self._type(node.value)
        self.visit(node.name)

    def _comprehension(self, node: ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp) -> None:
        self.visit(node.generators[0].iter)
        with self._entered(COMPREHENSION):
            for position, generator in enumerate(node.generators):
                self.visit_all([generator.iter if position else None, generator.target, *generator.ifs])
            self.visit_all([node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt])

    # ---- control flow ----

    def _if(self, node: ast.If) -> None:
        self.visit(node.test)
        if guards.never_runs(node.test):
            self._branch(node.body, WEAK)
            self.walk(node.orelse)
            return
        flags = self._guard(node.test)
        self.block.sure = self._branch(node.body, flags) & self._branch(node.orelse, flags)

    def _guard(self, test: ast.expr) -> int:
        # Most tests are ordinary, and their text says so faster than their tree.
        line = self.locator.lines[test.lineno - 1]
        suspect = test.lineno != test.end_lineno or _SUSPECT.search(line)
        return GUARDED if suspect and guards.tests_environment(test) else 0

    def _conditional(self, node: ast.IfExp) -> None:
        self.visit(node.test)
        with self._flagged(self._guard(node.test)):
            self.visit_all([node.body, node.orelse])

    def _loop(self, node: ast.For | ast.AsyncFor | ast.While) -> None:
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
        # The other branches of a load-time probe are written for the Python that takes them.
        fallback = GUARDED if flags and not self.flags & LATE else flags & GUARDED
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
        self.visit_all([node.type])
        if node.name:
            self._bind_at(node.name, _AFTER_AS.match(self.text, self.locator.end(node.type)))
        self.walk(node.body)
        self.block.sure.discard(node.name or "")

    def _case(self, node: ast.match_case) -> None:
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

    # ---- annotations and strings ----

    def _annotation(self, node: ast.expr) -> None:
        if not self.flags & WEAK:
            self.found.annotations.append((self.locator.start(node), self.locator.end(node)))
        with self._flagged(LAZY | LATE if self.context.lazy_annotations else 0):
            self._type(node)

    def _type(self, node: ast.expr, in_type: bool = True) -> None:
        before, self.in_type = self.in_type, in_type
        self.visit(node)
        self.in_type = before

    def _subscript(self, node: ast.Subscript) -> None:
        self._head(node.value, node)
        base = guards.last_name(node.value)
        if base == "Annotated" and isinstance(node.slice, ast.Tuple):
            for position, item in enumerate(node.slice.elts):
                self._type(item, position == 0)
        else:
            self._type(node.slice, base != "Literal" and (self.in_type or self._is_generic(node.value)))

    def _is_generic(self, node: ast.expr) -> bool:
        name = guards.dotted_name(node).partition(".")[0]
        return name in self.context.generics and self.block.owner(name) is None

    def _constant(self, node: ast.Constant) -> None:
        if self.in_type and isinstance(node.value, str):
            start, end = self.locator.start(node), self.locator.end(node)
            inner = self.text.find(node.value, start + 1, end)
            if inner >= 0:
                self._embedded(inner, inner + len(node.value), LAZY | LATE)

    def _embedded(self, start: int, end: int, flags: int) -> None:
        """Walk an expression that the parser saw only as part of a string."""
        source = f"({self.text[start:end]}\n)"
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(source, mode="eval")
        except (SyntaxError, ValueError):
            return  # prose in an annotation
        outer, self.locator = self.locator, Locator(source, start - 1)
        with self._flagged(flags | QUOTED):
            self.visit(tree.body)
        self.locator = outer

    def _fstring(self, node: ast.JoinedStr) -> None:
        in_type, self.in_type = self.in_type, False
        if sys.version_info >= (3, 12):
            with self._flagged(QUOTED):
                for field in node.values:
                    if isinstance(field, ast.FormattedValue):
                        self._debug_field(self.locator.start(field), self.locator.end(field.value))
                        self.visit_all([field.value, field.format_spec])
        else:
            for brace, end in fstrings.fields(self.text, self.locator.start(node), self.locator.end(node)):
                self._debug_field(brace, end)
                self._embedded(brace + 1, end, 0)
        self.in_type = in_type

    def _debug_field(self, brace: int, end: int) -> None:
        if mark := _DEBUG_MARK.match(self.text, end):
            self.found.debug_fields.append((brace, mark.start(1), mark.end()))


def statement_start(node: ast.stmt, text: str, locator: Locator) -> int:
    """Where a statement starts, which is at the `@` if it has decorators."""
    if not (decorators := getattr(node, "decorator_list", None)):
        return locator.start(node)
    line = decorators[0].lineno
    while not locator.lines[line - 1].lstrip().startswith("@"):
        line -= 1
    return text.index("@", locator.starts[line - 1])


def _parameters(arguments: ast.arguments) -> list[ast.arg]:
    every = (*arguments.posonlyargs, *arguments.args, arguments.vararg, *arguments.kwonlyargs, arguments.kwarg)
    return [each for each in every if each]


_SUSPECT = re.compile(r"version|platform|system|implementation|hasattr|globals|locals|dir|py|thon|win|os\.name", re.I)
_VISITORS: dict[type, Callable[[NameWalker, Any], None]] = by_node_type(
    {
        "Name Attribute": NameWalker._chain,
        "Call": NameWalker._call,
        "Compare": NameWalker._compare,
        "Constant": NameWalker._constant,
        "Subscript": NameWalker._subscript,
        "JoinedStr": NameWalker._fstring,
        "Global": NameWalker._global,
        "Nonlocal": NameWalker._nonlocal,
        "Assign": NameWalker._assign,
        "AugAssign": NameWalker._augmented,
        "AnnAssign": NameWalker._annotated,
        "NamedExpr": NameWalker._walrus,
        "FunctionDef AsyncFunctionDef": NameWalker._function,
        "Lambda": NameWalker._lambda,
        "ClassDef": NameWalker._class,
        "TypeAlias": NameWalker._type_alias,
        "ListComp SetComp DictComp GeneratorExp": NameWalker._comprehension,
        "If": NameWalker._if,
        "IfExp": NameWalker._conditional,
        "For AsyncFor While": NameWalker._loop,
        "With AsyncWith": NameWalker._with,
        "Try TryStar": NameWalker._try,
        "match_case": NameWalker._case,
        "MatchAs MatchStar": NameWalker._capture,
        "MatchMapping": NameWalker._mapping_pattern,
        "MatchValue": NameWalker._value_pattern,
    }
)
