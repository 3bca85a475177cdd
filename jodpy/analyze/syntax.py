"""The syntax tree of one stored statement, for the questions that the index does not answer."""

import ast
import warnings
from collections.abc import Iterator
from functools import cached_property

from jodpy.program.graph import Statement, Use
from jodpy.source.guards import last_name
from jodpy.source.text import Locator


def parse_statement(statement: Statement) -> ast.stmt:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(statement.code).body[0]


class Syntax:
    def __init__(self, statement: Statement) -> None:
        self.root = parse_statement(statement)
        self.locator = Locator(statement.code, statement.part.code)

    @cached_property
    def parents(self) -> dict[ast.AST, ast.AST]:
        """Every node but the root, with the node that holds it."""
        return {child: node for node in ast.walk(self.root) for child in ast.iter_child_nodes(node) if child._fields}

    @cached_property
    def _names(self) -> dict[tuple[int, int], ast.AST]:
        names = (node for node in self.parents if isinstance(node, ast.Name | ast.Attribute))
        return {self.span(node): node for node in names if not self.in_fstring(node)}

    def in_fstring(self, node: ast.AST) -> bool:
        return any(isinstance(each, ast.JoinedStr) for each in self.ancestors(node))

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parents:
            node = self.parents[node]
            yield node

    def statement_around(self, node: ast.AST) -> ast.stmt:
        return next(each for each in self.ancestors(node) if isinstance(each, ast.stmt))

    def span(self, node: ast.AST) -> tuple[int, int]:
        """Where a node stands in its module. Inside an f-string, Python 3.11 knows only where that stands."""
        node = [node, *(each for each in self.ancestors(node) if isinstance(each, ast.JoinedStr))][-1]
        return self.locator.start(node), self.locator.end(node)

    def node_of(self, use: Use) -> ast.AST | None:
        """None for a name inside a string, or in a `def` or `class` line."""
        return self._names.get(use.span)

    def call_around(self, node: ast.AST | None) -> ast.Call | None:
        """The call whose first argument is `node`."""
        parent = self.parents.get(node) if node else None
        return parent if isinstance(parent, ast.Call) and parent.args[:1] == [node] else None

    def called_with(self, node: ast.AST | None) -> str:
        """The last name of the function whose first argument is `node`, if there is one."""
        call = self.call_around(node)
        return last_name(call.func) if call else ""

    def strings(self) -> Iterator[tuple[ast.Constant, str]]:
        """Each string that the code can read, which leaves out docstrings."""
        for node, parent in self.parents.items():
            if isinstance(node, ast.Constant) and isinstance(node.value, str) and not isinstance(parent, ast.Expr):
                yield node, node.value


def text_of(node: ast.AST | None) -> str | None:
    """The value of a string literal."""
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None
