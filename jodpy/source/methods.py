"""Gathers the functions in the bodies of a module's classes into methods."""

import ast
import re
from collections.abc import Sequence

from jodpy.source import comments
from jodpy.source.findings import SeenMethod
from jodpy.source.model import Method, Word
from jodpy.source.names import statement_start
from jodpy.source.text import Locator, line_end, line_start


def find_methods(
    text: str, locator: Locator, words: Sequence[Word], seen_by_part: Sequence[Sequence[SeenMethod]]
) -> list[Method]:
    parts_of = {word.name: word.parts for word in words}
    methods: dict[str, Method] = {}
    for number, seen_in_part in enumerate(seen_by_part):
        for name, node, branches in seen_in_part:
            if number not in parts_of.get(name.partition(".")[0], ()):
                continue  # its class is deleted, or stands in the main block
            code = line_start(text, statement_start(node, text, locator))
            start, end = _comments_start(text, code), _comments_end(text, code, line_end(text, locator.end(node)))
            docstring = ast.get_docstring(node, clean=False)
            summary = comments.summary(docstring) if docstring else ""
            summary = summary or (comments.comment_summary(text[start:code], "") if start < code else "")
            line = min(first.lineno for first in (node, *node.decorator_list[:1]))
            earlier = methods.get(name, Method(name, number, line, summary, [], 0))
            methods[name] = earlier._replace(
                summary=earlier.summary or summary,
                spans=[*earlier.spans, (start, end)],
                branches=earlier.branches + branches,
            )
    return list(methods.values())


def _indentation(text: str, start: int) -> str:
    line = text[start : line_end(text, start)]
    return line[: len(line) - len(line.lstrip())]


def _comments_start(text: str, code: int) -> int:
    """The start of the comment lines that touch a definition from above."""
    start, comment = code, _indentation(text, code) + "#"
    while start and text.startswith(comment, above := line_start(text, start - 1)):
        if text[above : start - 1].rstrip().endswith(('"""', "'''")):
            break  # the last line of a string
        start = above
    return start


def _comments_end(text: str, code: int, end: int) -> int:
    """The end of the comment lines that close a definition's body."""
    closing = re.compile(rf"(?:\n(?:[ \t]*\n)*{_indentation(text, code)}[ \t]+#[^\n]*)*").match(text, end)
    return closing.end() if closing else end
