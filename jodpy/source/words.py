"""Gathers a module's parts into words."""

import ast
import re
from collections.abc import Sequence

from jodpy.source import comments
from jodpy.source.model import Part, Word
from jodpy.source.text import line_end

_TEST_NAME = re.compile(r"test(_|$)|Test[A-Z_]")
_MODULE_HOOKS = ("__all__", "__getattr__", "__dir__", "__path__", "__doc__", "__name__")


def find_words(text: str, nodes: Sequence[ast.stmt], parts: Sequence[Part], holds_tests: bool) -> list[Word]:
    makers: dict[str, list[int]] = {}
    for number, part in enumerate(parts):
        if part.kind == "main":
            continue
        for name in part.binds:
            if isinstance(nodes[number], ast.Delete):
                makers.pop(name, None)
            elif name not in _MODULE_HOOKS and not _is_exception_name(name, nodes[number]):
                makers.setdefault(name, []).append(number)
        for name in part.changes:
            if name in makers and number != makers[name][-1]:
                makers[name].append(number)
    words = []
    for name, numbers in makers.items():
        binders = [number for number in numbers if name in parts[number].binds]
        definition = _last_definition(name, [nodes[number] for number in binders])
        kind = _kind(name, definition, holds_tests)
        docstring = ast.get_docstring(definition) if definition else None
        first = parts[binders[0]]
        beside = text[first.code : min(first.end, line_end(text, first.code))]
        summary = comments.summary(docstring or "") or comments.comment_summary(
            text[first.start : first.code], _trailing_comment(beside, nodes[binders[0]])
        )
        words.append(Word(name, kind, first.line, summary, numbers))
    return words


Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


def _last_definition(name: str, nodes: list[ast.stmt]) -> Definition | None:
    """The `def` or `class` that gives `name` its value, looking into `if` and `try`."""
    for node in reversed(nodes):
        if isinstance(node, Definition):
            if node.name == name:
                return node
            continue
        handlers = [inner for handler in getattr(node, "handlers", ()) for inner in handler.body]
        if found := _last_definition(name, [*handlers, *getattr(node, "orelse", ()), *getattr(node, "body", ())]):
            return found
    return None


def _kind(name: str, definition: Definition | None, holds_tests: bool) -> str:
    if definition is None:
        return "noun"
    if _TEST_NAME.match(name) and (holds_tests or any(isinstance(inner, ast.Assert) for inner in ast.walk(definition))):
        return "test"
    return "class" if isinstance(definition, ast.ClassDef) else "function"


def _is_exception_name(name: str, node: ast.stmt) -> bool:
    return any(handler.name == name for handler in getattr(node, "handlers", ()))


def _trailing_comment(line: str, node: ast.stmt) -> str:
    if node.lineno != node.end_lineno or node.end_col_offset is None:
        return ""
    return line.encode()[node.end_col_offset - node.col_offset :].decode(errors="ignore")
