"""Walks expressions, annotations and f-strings, and records the names in them. names.py adds the statements."""

from __future__ import annotations

import ast
import re
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, NamedTuple

from jodpy.source import fstrings, guards, strings
from jodpy.source.findings import Findings, Seen
from jodpy.source.model import (
    CAUGHT,
    DEFERRED,
    DELAYED,
    DELETE,
    EVALUATING_METHODS,
    GUARDED,
    IN_TEMPLATE,
    LATE,
    LAZY,
    OPTIONAL,
    PINNED,
    QUOTED,
    READ,
    REFLECTIVE_ATTRIBUTES,
    STORE,
    SUPPLIED,
    WEAK,
    Clue,
)
from jodpy.source.scopes import CLASS, COMPREHENSION, FUNCTION, Block
from jodpy.source.text import Locator, by_node_type

_DEBUG_MARK = re.compile(r"(?:[\s)]|#.*\n)*(=)(?:\s|#.*\n)*")
# A quick look at a test's text, for all that guards.tests_environment may find in its tree.
_SUSPECT = re.compile(r"version|platform|system|implementation|hasattr|globals|locals|dir|py|thon|win|os\.name", re.I)
_ATTRIBUTE = re.compile(r"\.(\w+)")
_WORD = re.compile(r"\w+")
_CONTEXT = {ast.Load: READ, ast.Store: STORE, ast.Del: DELETE}
_PLAIN_ANNOTATION = LAZY | LATE | DEFERRED if sys.version_info >= (3, 14) else 0
_READS_LOCALS = frozenset({"locals", "vars", "eval", "exec", "dir"})
# These builtins run a generator expression at once.
_EXHAUSTERS = frozenset("all any dict frozenset list max min next set sorted sum tuple".split())


class Context(NamedTuple):
    """What the walk needs to know of the whole module."""

    text: str
    locator: Locator
    package: str
    lazy_annotations: bool
    generics: frozenset[str]  # names whose subscripts are types, such as Optional and list
    defined: frozenset[str]  # by the module's top level, so that their spelling says nothing


class ExpressionWalker:
    visitors: ClassVar[dict[type, Callable[[Any, Any], None]]]

    def __init__(self, context: Context) -> None:
        self.context, self.text, self.locator = context, context.text, context.locator
        self.found = Findings()
        self.module = self.block = self.found.module
        self.flags = 0
        self.in_type = False

    # ---- the walk ----

    def visit(self, node: Any) -> None:
        if visitor := self.visitors.get(type(node)):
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
            if block.kind != FUNCTION:  # whose locals are no concern of the linker's
                (block.sure.discard if flags & (DELETE | WEAK) else block.sure.add)(name)
        elif name in _READS_LOCALS:
            block.statement_scope().reflective = True
        self.found.seen.append(Seen(block, name, where, flags, self.locator, head_of, was_bound))

    def _chain(self, node: Any, head_of: ast.AST | None = None, extra: int = 0) -> None:
        flags, links = _CONTEXT[type(node.ctx)] | extra, []
        while type(node) is ast.Attribute:
            links.append(node)
            if node.attr in REFLECTIVE_ATTRIBUTES:
                self._attribute_clue(node)
            node = node.value
        if type(node) is ast.Name:
            if node.id == "__module__" and self.block.kind == CLASS:  # the class's own attribute
                self._clue("attribute" if type(node.ctx) is ast.Load else "store", node.id, node)
            self._note(node.id, [node, *reversed(links)], flags, head_of)
        else:
            self.visit(node)

    def _clue(self, kind: str, text: str, node: ast.AST) -> None:
        if not self.flags & WEAK:
            self.found.clues.append(Clue(kind, text, self.locator.start(node), self.locator.end(node)))

    def _attribute_clue(self, node: ast.Attribute) -> None:
        if type(node.ctx) is ast.Load:
            self._clue("attribute", node.attr, node)
        elif node.attr == "__module__":  # pickle finds a definition by it
            self._clue("store", node.attr, node)

    def _head(self, node: ast.expr, head_of: ast.AST) -> None:
        if isinstance(node, ast.Name | ast.Attribute):
            self._chain(node, head_of)
        else:
            self.visit(node)

    def _call(self, node: ast.Call) -> None:
        in_type, self.in_type = self.in_type, False
        self._head(node.func, node)
        callee = guards.last_name(node.func)
        if callee in EVALUATING_METHODS and type(node.func) is ast.Attribute:
            self._clue("method", callee, node)
            for text in strings.templates(next(iter(node.args), None)):
                self.block.statement_scope().queried.update(_WORD.findall(text))
                self.block.statement_scope().reflective |= callee in ("query", "eval") and strings.UNKNOWN in text
        elif callee == "format":
            self._computed_string(node)
        for argument in node.args:
            if type(argument) is ast.GeneratorExp and self._exhausts(node.func):
                self._comprehension(argument, exhausted=True)
            elif callee == "cast" and argument is node.args[0] and self._is_generic(node.func):
                self._cast_type(argument)
            else:
                self.visit(argument)
        if callee in ("TypedDict", "NamedTuple") and len(node.args) == 2:
            for field in _quoted_fields(node.args[1]):
                self._type(field)
        for keyword in node.keywords:
            self._type(keyword.value, keyword.arg == "bound" and callee == "TypeVar")
        self.in_type = in_type

    def _exhausts(self, callee: ast.expr) -> bool:
        match callee:
            case ast.Name(id=name):
                return name in _EXHAUSTERS and name not in self.context.defined
            case ast.Attribute(value=ast.Constant(), attr="join"):
                return True
        return False

    def _cast_type(self, node: ast.expr) -> None:
        with self._flagged(WEAK if isinstance(node, ast.Constant) else 0):
            self._type(node)

    # ---- scopes and guards ----

    def _walrus(self, node: ast.NamedExpr) -> None:
        self.visit(node.value)
        block, home = self.block, self.block.statement_scope()
        name = home.mangle(node.target.id)
        home.bound.add(name)
        self.found.seen.append(Seen(block, name, [node.target], STORE | self.flags, self.locator, None, True))

    def _lambda(self, node: ast.Lambda) -> None:
        self.visit_all([*node.args.defaults, *node.args.kw_defaults])
        with self._function_body(node.args):
            self.visit(node.body)

    @contextmanager
    def _function_body(self, arguments: ast.arguments) -> Iterator[None]:
        in_type, self.in_type = self.in_type, False
        with self._flagged(LATE, remove=OPTIONAL | CAUGHT), self._entered(FUNCTION) as block:
            block.bound.update(block.mangle(parameter.arg) for parameter in guards.parameters(arguments))
            yield
        self.in_type = in_type

    def _comprehension(
        self, node: ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp, exhausted: bool = False
    ) -> None:
        self.visit(node.generators[0].iter)
        self.found.branches += sum(1 + len(generator.ifs) for generator in node.generators)
        delayed = isinstance(node, ast.GeneratorExp) and not exhausted
        with self._flagged(DELAYED if delayed else 0), self._entered(COMPREHENSION):
            for position, generator in enumerate(node.generators):
                self.visit_all([generator.iter if position else None, generator.target, *generator.ifs])
            self.visit_all([node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt])

    def _guard(self, test: ast.expr) -> int:
        line = self.locator.lines[test.lineno - 1]
        suspect = test.lineno != test.end_lineno or _SUSPECT.search(line)
        return GUARDED if suspect and guards.tests_environment(test) else 0

    def _boolean(self, node: ast.BoolOp) -> None:
        self.found.branches += len(node.values) - 1
        self.visit_all(node.values)

    def _conditional(self, node: ast.IfExp) -> None:
        self.found.branches += 1
        self.visit(node.test)
        with self._flagged(self._guard(node.test)):
            self.visit_all([node.body, node.orelse])

    # ---- annotations and strings ----

    def _annotation(self, node: ast.expr) -> None:
        if not self.flags & WEAK:
            self.found.annotations.append((self.locator.start(node), self.locator.end(node)))
        with self._flagged(LAZY | LATE if self.context.lazy_annotations else _PLAIN_ANNOTATION):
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
        name, _, attributes = guards.dotted_name(node).partition(".")
        return name in self.context.generics and "__" not in attributes and self.block.owner(name) is None

    def _constant(self, node: ast.Constant) -> None:
        if not isinstance(node.value, str):
            return
        if "@" in node.value:  # a variable in a pandas query, which may be run further down
            self.block.statement_scope().queried.update(_WORD.findall(node.value.partition("@")[2]))
            for name in strings.QUERY_VARIABLE.findall(node.value):
                self._clue("variable", name, node)
        if self.in_type:
            start, end = self.locator.start(node), self.locator.end(node)
            inner = self.text.find(node.value, start + 1, end)
            if inner >= 0:
                self._embedded(inner, inner + len(node.value), LAZY | LATE)
        elif node.value in REFLECTIVE_ATTRIBUTES:  # as in `getattr(function, "__module__")`
            self._clue("attribute", node.value, node)
        elif dotted := strings.dotted_name_in(node.value):
            self._clue("string", dotted, node)
        if ".__" in node.value and not self.in_type:  # as in `"{0.__module__}".format(cls)` or a template
            for name in sorted(REFLECTIVE_ATTRIBUTES.intersection(_ATTRIBUTE.findall(node.value))):
                self._clue("attribute", name, node)

    def _expression_statement(self, node: ast.Expr) -> None:
        if type(node.value) is not ast.Constant:  # a docstring is no clue
            self.visit(node.value)

    def _operation(self, node: ast.BinOp) -> None:
        first: ast.expr = node
        others = []
        while type(first) is ast.BinOp:
            others.append(first.right)
            first = first.left
        if strings.templates(first) != [strings.UNKNOWN]:
            self._computed_string(node)
        self.visit_all([first, *reversed(others)])

    def _computed_string(self, node: ast.expr) -> None:
        for dotted in filter(None, map(strings.dotted_name_in, strings.templates(node))):
            self._clue("string", dotted, node)

    def _embedded(self, start: int, end: int, flags: int) -> None:
        """Walk an expression that the parser saw only as part of a string."""
        source = f"({self.text[start:end]}\n)"
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(source, mode="eval")
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return  # prose in an annotation
        outer, self.locator = self.locator, Locator(source, start - 1)
        with self._flagged(flags | QUOTED, remove=DEFERRED if flags & LAZY else 0):
            self.visit(tree.body)
        self.locator = outer

    def _fstring(self, node: ast.JoinedStr) -> None:
        in_type, self.in_type = self.in_type, False
        self._computed_string(node)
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

    def _template(self, node: Any) -> None:
        in_type, self.in_type = self.in_type, False
        for field in node.values:
            if not isinstance(field, ast.Constant):
                with self._flagged(QUOTED | PINNED | IN_TEMPLATE):
                    self.visit(field.value)
                self.visit_all([field.format_spec])
        self.in_type = in_type

    def _debug_field(self, brace: int, end: int) -> None:
        if mark := _DEBUG_MARK.match(self.text, end):
            self.found.debug_fields.append((brace, mark.start(1), mark.end()))


def _quoted_fields(fields: ast.expr) -> list[ast.expr]:
    """The types that are written as strings among the fields that `TypedDict` or `NamedTuple` is called with."""
    pairs = [item.elts for item in getattr(fields, "elts", ()) if isinstance(item, ast.Tuple)]
    types = fields.values if isinstance(fields, ast.Dict) else [field for pair in pairs for field in pair[1:]]
    return [field for field in types if isinstance(field, ast.Constant)]


ExpressionWalker.visitors = by_node_type(
    {
        "Name Attribute": ExpressionWalker._chain,
        "Call": ExpressionWalker._call,
        "BinOp": ExpressionWalker._operation,
        "Expr": ExpressionWalker._expression_statement,
        "Constant": ExpressionWalker._constant,
        "Subscript": ExpressionWalker._subscript,
        "JoinedStr": ExpressionWalker._fstring,
        "TemplateStr": ExpressionWalker._template,
        "NamedExpr": ExpressionWalker._walrus,
        "Lambda": ExpressionWalker._lambda,
        "ListComp SetComp DictComp GeneratorExp": ExpressionWalker._comprehension,
        "BoolOp": ExpressionWalker._boolean,
        "IfExp": ExpressionWalker._conditional,
    }
)
