"""Finds the fields of an f-string on Python 3.11, whose parser misplaces them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_STRING = r"""(?P<quote>'''|\"\"\"|'|")(?P<body>(?:\\.|[^\\])*?)(?P=quote)"""
_PIECE = re.compile(rf"#[^\n]*|(?P<prefix>[A-Za-z]*){_STRING}", re.DOTALL)
_LITERAL = re.compile(r"\\\\|\\N\{[^}]*\}|\{\{|\{")
_RAW_LITERAL = re.compile(r"\{\{|\{")
_CODE = re.compile(rf"{_STRING}|[=!<>]=|[][(){{}}!:=]", re.DOTALL)
_BRACE = re.compile(r"[{}]")


class Field(NamedTuple):
    brace: int
    end: int  # of the expression


def fields(text: str, start: int, end: int) -> Iterator[Field]:
    """The fields of the adjacent string literals between `start` and `end`."""
    for piece in _PIECE.finditer(text, start, end):
        prefix = (piece["prefix"] or "").lower()
        if "f" not in prefix:
            continue
        literal = _RAW_LITERAL if "r" in prefix else _LITERAL
        at, stop = piece.span("body")
        while found := literal.search(text, at, stop):
            at = found.end()
            if found[0] == "{":
                inner, at = _field(text, found.start())
                yield from inner


def _field(text: str, brace: int) -> tuple[list[Field], int]:
    """The field at `brace` with those in its format, and the offset past its closing brace."""
    at = _expression_end(text, brace + 1)
    found = [Field(brace, at)]
    while (mark := _BRACE.search(text, at)) and mark[0] == "{":
        inner, at = _field(text, mark.start())
        found += inner
    return found, mark.end() if mark else len(text)


def _expression_end(text: str, start: int) -> int:
    depth = 0
    for token in _CODE.finditer(text, start):
        if token[0] in ("(", "[", "{"):
            depth += 1
        elif depth == 0 and token[0] in ("!", ":", "=", "}"):
            return token.start()
        elif token[0] in (")", "]", "}"):
            depth -= 1
    return len(text)
