"""Takes names out of an import statement or an `__all__`, through libcst, which keeps the layout of the rest."""

from collections.abc import Callable, Collection, Sequence
from typing import TypeVar

import libcst as cst

T = TypeVar("T", cst.ImportAlias, cst.BaseElement)


def import_without(statement: str, names: Collection[tuple[str, str | None]]) -> str:
    """The statement less these (name, alias) pairs; empty if no name is left."""
    module = cst.parse_module(statement)
    line = cst.ensure_type(module.body[0], cst.SimpleStatementLine)
    node = line.body[0]
    assert isinstance(node, cst.Import | cst.ImportFrom)
    if isinstance(node.names, cst.ImportStar):
        return statement
    kept = _without(node.names, lambda each: (each.evaluated_name, each.evaluated_alias) in names)
    return module.code_for_node(node.with_changes(names=kept)) if kept else ""


def display_without(display: str, names: Collection[str]) -> str:
    """A list or tuple less these strings."""
    node = cst.parse_expression(display)
    assert isinstance(node, cst.List | cst.Tuple)
    kept = _without(node.elements, lambda each: getattr(each.value, "evaluated_value", None) in names)
    return cst.Module([]).code_for_node(node.with_changes(elements=kept))


def _without(items: Sequence[T], goes: Callable[[T], bool]) -> list[T]:
    kept = [each for each in items if not goes(each)]
    if kept and kept[-1] is not items[-1]:
        kept[-1] = kept[-1].with_changes(comma=_closing_comma(kept[-1].comma, items[-1].comma))
    return kept


def _closing_comma(own: cst.Comma | cst.MaybeSentinel, last: cst.Comma | cst.MaybeSentinel) -> object:
    """What follows the new last item: the list's old ending, but the item's own comment."""
    after, ending = (getattr(each, "whitespace_after", None) for each in (own, last))
    if not isinstance(after, cst.ParenthesizedWhitespace):
        return last
    if isinstance(last, cst.Comma) and isinstance(ending, cst.ParenthesizedWhitespace):
        return last.with_changes(whitespace_after=ending.with_changes(first_line=after.first_line))
    return own if after.first_line.comment else last
