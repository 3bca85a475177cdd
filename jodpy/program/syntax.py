"""The syntax tree of one stored statement, for the questions that the index does not answer."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

from jodpy.source.guards import last_name, parameters
from jodpy.source.text import Locator

if TYPE_CHECKING:
    from jodpy.program.graph import Statement

N = TypeVar("N", bound=ast.AST)
Def = ast.FunctionDef | ast.AsyncFunctionDef
FunctionNode = Def | ast.Lambda

_BEFORE_ELSE = "if 0: pass\n"  # the `else` of a main block is a statement of its own
_WITHOUT_INSTANCE = {"classmethod", "staticmethod", "__new__", "__init_subclass__", "__class_getitem__"}


def parse_statement(statement: Statement) -> ast.stmt:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(_source(statement)).body[0]


def _source(statement: Statement) -> str:
    return _BEFORE_ELSE + statement.code if statement.part.kind == "else" else statement.code


class Syntax:
    def __init__(self, statement: Statement) -> None:
        self.root = parse_statement(statement)
        source = _source(statement)
        self.locator = Locator(source, statement.part.end - len(source))

    @cached_property
    def parents(self) -> dict[ast.AST, ast.AST]:
        """Every node but the root, with the node that holds it."""
        return {child: node for node in ast.walk(self.root) for child in ast.iter_child_nodes(node) if child._fields}

    def nodes(self, kind: type[N]) -> Iterator[N]:
        """The nodes of one class, the root included."""
        return (node for node in (self.root, *self.parents) if isinstance(node, kind))

    def path_to(self, start: int, end: int) -> list[ast.AST]:
        """The expression with this span, then the nodes around it from the inside out. Empty if there is none."""
        return self._descend(self.root, start, end)

    def _descend(self, node: ast.AST, start: int, end: int) -> list[ast.AST]:
        if hasattr(node, "lineno") and node is not self.root:
            first = next(iter(getattr(node, "decorator_list", ())), node)
            if (last := self.locator.end(node)) < end or start < (begin := self.locator.start(first)):
                return []
            if (begin, last) == (start, end) and isinstance(node, ast.expr):
                return [node]
        paths = (self._descend(child, start, end) for child in ast.iter_child_nodes(node))
        return next(([*path, node] for path in paths if path), [])

    def in_fstring(self, node: ast.AST) -> bool:
        return any(isinstance(outer, ast.JoinedStr) for outer in self.ancestors(node))

    def is_instance(self, node: ast.AST) -> bool:
        """Whether it names the first parameter of a plain method or a property around it."""
        methods = (
            outer
            for outer in self.ancestors(node)
            if isinstance(outer, Def) and isinstance(self.parents.get(outer), ast.ClassDef)
        )
        if not (isinstance(node, ast.Name) and (method := next(methods, None))):
            return False
        is_unbound = {method.name, *map(last_name, method.decorator_list)} & _WITHOUT_INSTANCE
        return not is_unbound and node.id in [first.arg for first in parameters(method.args)[:1]]

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parents:
            node = self.parents[node]
            yield node

    def span(self, node: ast.AST) -> tuple[int, int]:
        """Where a node stands in its module. Inside an f-string, Python 3.11 knows only where that stands."""
        node = [node, *(outer for outer in self.ancestors(node) if isinstance(outer, ast.JoinedStr))][-1]
        return self.locator.start(node), self.locator.end(node)

    def strings(self) -> Iterator[tuple[ast.Constant, str]]:
        """Each string that the code can read, which leaves out docstrings."""
        for node, parent in self.parents.items():
            if isinstance(node, ast.Constant) and isinstance(node.value, str) and not isinstance(parent, ast.Expr):
                yield node, node.value


def text_of(node: ast.AST | None) -> str | None:
    """The value of a string literal."""
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None
