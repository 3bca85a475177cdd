"""Questions about the expressions in all the code that may run: what they name, and which text they give."""

import ast
import posixpath
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, TypeVar

from jodpy.program.graph import Statement, Symbol, Use
from jodpy.program.patterns import filled_in
from jodpy.program.resolve import Resolver
from jodpy.program.syntax import text_of
from jodpy.source.guards import dotted_name
from jodpy.source.model import STORE
from jodpy.source.strings import templates

Place = tuple[Statement, ast.AST]
Node = TypeVar("Node", bound=ast.AST)

MARK = "\1"  # stands for one expression in a longer text
_CONSTANTS = {"os.pardir": "..", "os.path.pardir": "..", "os.sep": "/", "os.path.sep": "/", "os.curdir": "."}


class Code:
    def __init__(self, resolver: Resolver, statements: Sequence[Statement]) -> None:
        self.resolver, self.statements = resolver, statements

    def use_of(self, statement: Statement, node: ast.AST) -> Use | None:
        chain = dotted_name(node).split(".")
        return next((use for use in self.resolver.uses(statement) if list(use.ref.chain) == chain), None)

    def outside(self, statement: Statement, node: ast.AST) -> str:
        return self.resolver.outside_name(use) if (use := self.use_of(statement, node)) else ""

    def only_binder(self, use: Use | None) -> Statement | None:
        origin = self.resolver.origin(use.symbol) if use and not use.rest else None
        binders = [*origin.binders, *origin.late_binders] if isinstance(origin, Symbol) else []
        return binders[0] if len(binders) == 1 and isinstance(binders[0], Statement) else None

    def _uses_of(self, symbol: Symbol) -> Iterator[Use]:
        uses = (use for statement in self.statements for use in self.resolver.uses(statement))
        return (use for use in uses if self.resolver.origin(use.symbol) is symbol)

    def global_reads(self, symbol: Symbol) -> list[Place]:
        spellings = dict.fromkeys(
            (use.statement, ".".join(use.ref.chain[: use.links])) for use in self._uses_of(symbol)
        )
        return [(statement, read) for statement, name in spellings for read in reads_of(statement.syntax.root, name)]

    def attribute_reads(self, name: str) -> list[Place]:
        """On any object."""
        nodes = ((statement, node) for statement, node in self._nodes(name, ast.Attribute) if node.attr == name)
        return [(statement, node) for statement, node in nodes if isinstance(node.ctx, ast.Load)]

    def item_reads(self, key: str) -> list[Place]:
        nodes = ((statement, node) for statement, node in self._nodes(key, ast.Subscript) if text_of(node.slice) == key)
        return [(statement, node) for statement, node in nodes if isinstance(node.ctx, ast.Load)]

    def functions(self, name: str) -> list[tuple[Statement, ast.FunctionDef]]:
        """Methods too."""
        return [(home, node) for home, node in self._nodes(f"def {name}(", ast.FunctionDef) if node.name == name]

    def first_arguments(self, method: str) -> list[str]:
        """The strings that a method of this name is given."""
        calls = (call for _, call in self._nodes(method, ast.Call) if getattr(call.func, "attr", "") == method)
        return [text for call in calls for text in map(text_of, call.args[:1]) if text]

    @cached_property
    def climbing_paths(self) -> set[str]:
        """The strings that start with `../`."""
        texts = (text_of(node) or "" for _, node in self._nodes("../", ast.Constant))
        return {text for text in texts if text.startswith("../")}

    def _nodes(self, hint: str, kind: type[Node]) -> Iterator[tuple[Statement, Node]]:
        """Those of a kind. Only the statements whose text holds `hint` are parsed."""
        for statement in (statement for statement in self.statements if hint in statement.code):
            yield from ((statement, node) for node in statement.syntax.parents if isinstance(node, kind))

    # ---- text ----

    def joined(self, statement: Statement, path: str, pieces: Sequence[ast.expr]) -> list[str]:
        paths = [path]
        for piece in pieces:
            paths = [posixpath.join(start, text) for start in paths for text in self.texts(statement, piece)]
        return paths

    def texts(self, statement: Statement, node: ast.AST, marked: ast.AST | None = None) -> list[str]:
        """The globs for a string, parts of which may be constants. `MARK` stands for the `marked` expression."""

        def written_out(tree: Any) -> Any:
            if marked and tree is marked:
                return ast.Constant(MARK)
            if isinstance(tree, ast.Name | ast.Attribute) and (value := self._constant(statement, tree)):
                return value
            if isinstance(tree, ast.AST):
                return type(tree)(**{name: written_out(field) for name, field in ast.iter_fields(tree)})
            return list(map(written_out, tree)) if isinstance(tree, list) else tree

        return [filled_in(template, statement.unit) for template in templates(written_out(node))]

    def _constant(self, statement: Statement, node: ast.AST) -> ast.expr | None:
        use = self.use_of(statement, node)
        if use and (text := _CONSTANTS.get(self.resolver.outside_name(use))):
            return ast.Constant(text)
        binder = self.only_binder(use)
        return binder.assigned_value() if binder and self._assigned_attributes.isdisjoint(binder.part.binds) else None

    @cached_property
    def _assigned_attributes(self) -> set[str]:
        """Such as `NAME` for `settings.NAME = value`."""
        refs = (ref for statement in self.statements for ref in statement.detail.refs)
        return {ref.chain[-1] for ref in refs if ref.flags & STORE and ref.chain[1:]}


def reads_of(tree: ast.AST, dotted: str) -> list[ast.AST]:
    """The expressions that read a name such as `HERE` or `paths.HERE`, as the left side of `+=` does too."""
    nodes = list(ast.walk(tree))
    reads = [node for node in nodes if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load)]
    extended = [node.target for node in nodes if isinstance(node, ast.AugAssign)]
    return [node for node in (*reads, *extended) if dotted and dotted_name(node) == dotted]
