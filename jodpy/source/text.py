"""Source bytes to text, and positions within that text."""

import ast
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.util import decode_source
from itertools import accumulate
from typing import Any, TypeVar

from jodpy.errors import BadSource

T = TypeVar("T")

MAX_SOURCE_BYTES = 64 * 1024 * 1024


def decode(data: bytes, place: str) -> str:
    """The text that Python would read from these bytes."""
    try:
        return decode_source(data)
    except (UnicodeError, SyntaxError, LookupError) as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise BadSource(
            "is not UTF-8 text, and has no coding line that fits it",
            "Save it as UTF-8, or start it with a line such as `# coding: cp1252`.",
            f"{place}:{line}",
        ) from None


def parse(text: str, place: str) -> ast.Module:
    """Parse `text`, and refuse all that the compiler would, such as a stray `return`."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text)
            compile(tree, place, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    except (SyntaxError, ValueError) as error:
        line = getattr(error, "lineno", None) or line_of(text, max(text.find("\0"), 0))
        version = f"{sys.version_info.major}.{sys.version_info.minor}"
        raise BadSource(
            f"{getattr(error, 'msg', error)}",
            f"Mend it, or run jod under a newer Python if this syntax is newer than {version}.",
            f"{place}:{line}",
        ) from None
    except (RecursionError, MemoryError):
        raise BadSource("is nested too deeply for Python", "Split the deepest expression.", place) from None
    return tree


@contextmanager
def deep_recursion() -> Iterator[None]:
    """Room to walk the longest `elif` or operator chain that Python's compiler accepts."""
    before = sys.getrecursionlimit()
    sys.setrecursionlimit(max(before, 12_000))
    try:
        yield
    finally:
        sys.setrecursionlimit(before)


def by_node_type(handlers: Mapping[str, T]) -> dict[type, T]:
    """Handlers by class, from handlers by the names of classes. Those that this Python lacks are left out."""
    return {
        getattr(ast, kind): each for kinds, each in handlers.items() for kind in kinds.split() if hasattr(ast, kind)
    }


def line_of(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def line_start(text: str, offset: int) -> int:
    return text.rfind("\n", 0, offset) + 1


def line_end(text: str, offset: int) -> int:
    end = text.find("\n", offset)
    return len(text) if end < 0 else end


class Locator:
    """Turns the line and UTF-8 column of a node parsed from `text` into a character offset."""

    def __init__(self, text: str, base: int = 0) -> None:
        self.lines = text.split("\n")
        self.starts = list(accumulate((len(line) + 1 for line in self.lines), initial=base))

    def offset(self, line: int, column: int) -> int:
        text = self.lines[line - 1]
        if not text.isascii():
            column = len(text.encode()[:column].decode())
        return self.starts[line - 1] + column

    def start(self, node: Any) -> int:
        return self.offset(node.lineno, node.col_offset)

    def end(self, node: Any) -> int:
        return self.offset(node.end_lineno, node.end_col_offset)
