"""Source bytes to text, and positions within that text."""

import ast
import io
import re
import sys
import tokenize
import warnings
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.util import decode_source
from itertools import accumulate
from typing import Any, TypeVar

from jodpy.errors import BadSource

T = TypeVar("T")

MAX_SOURCE_BYTES = 64 * 1024 * 1024  # of anything stored
MAX_CODE_LENGTH = 16 * 1024 * 1024  # of Python, whose syntax tree takes a hundred times as much memory
_SPLIT = "Split the deepest expression, or the longest chain of `elif` or of imports."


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
    if len(text) > MAX_CODE_LENGTH:
        raise BadSource(f"holds more than {MAX_CODE_LENGTH >> 20} MB of code", "Keep data out of dictionaries.", place)
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text)
            compile(tree, place, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    except (SyntaxError, ValueError) as error:
        if conflict := re.search(r"(?m)^<{7} ", text):
            remedy = "Settle it, and run the command again."
            raise BadSource("has a merge conflict", remedy, f"{place}:{line_of(text, conflict.start())}") from None
        line = getattr(error, "lineno", None) or line_of(text, max(text.find("\0"), 0))
        version = f"{sys.version_info.major}.{sys.version_info.minor}"
        raise BadSource(
            f"{getattr(error, 'msg', error)}",
            f"Mend it, or run jod under a newer Python if this syntax is newer than {version}.",
            f"{place}:{line}",
        ) from None
    except RecursionError:
        raise BadSource("is nested too deeply for Python", _SPLIT, place) from None
    except MemoryError:  # which is also what the parser says when its stack is full
        raise BadSource("is nested too deeply for Python, or too large for the memory", _SPLIT, place) from None
    return tree


@contextmanager
def deep_recursion(place: str = "") -> Iterator[None]:
    """Room to walk code that is nested 1,000 deep, such as a chain of `elif`. What needs more room is refused."""
    before = sys.getrecursionlimit()
    sys.setrecursionlimit(max(before, 12_000))
    try:
        yield
    except RecursionError:
        raise BadSource("the code is nested too deeply to follow", _SPLIT, place) from None
    finally:
        sys.setrecursionlimit(before)


def by_node_type(handlers: Mapping[str, T]) -> dict[type, T]:
    """Handlers by class, from handlers by the names of classes. Those that this Python lacks are left out."""
    return {
        getattr(ast, kind): handler
        for kinds, handler in handlers.items()
        for kind in kinds.split()
        if hasattr(ast, kind)
    }


def tokens_of(code: str) -> Iterator[tokenize.TokenInfo]:
    """The tokens of some statements, read in brackets, where the tokenizer cannot object to their indentation."""
    return tokenize.generate_tokens(io.StringIO(f"({code}\n)").readline)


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
        self._extra_bytes: dict[int, list[int]] = {}  # by line: the columns of the bytes that start no character

    def offset(self, line: int, column: int) -> int:
        text = self.lines[line - 1]
        if not text.isascii():
            if line not in self._extra_bytes:
                self._extra_bytes[line] = [found.start() for found in re.finditer(rb"[\x80-\xbf]", text.encode())]
            column -= bisect_left(self._extra_bytes[line], column)
        return self.starts[line - 1] + column

    def start(self, node: Any) -> int:
        return self.offset(node.lineno, node.col_offset)

    def end(self, node: Any) -> int:
        return self.offset(node.end_lineno, node.end_col_offset)
