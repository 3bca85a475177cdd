"""Edits text at stored positions, and remembers which source line each new line came from."""

import tokenize
from collections.abc import Iterable
from typing import NamedTuple

from jodpy.source.text import line_of, tokens_of


class Edit(NamedTuple):
    start: int
    end: int
    text: str


def splice(text: str, start: int, end: int, edits: Iterable[Edit]) -> str:
    pieces, at = [], start
    for edit in sorted(edits, key=lambda edit: edit[:2]):
        assert edit.start >= at, "edits overlap"
        pieces += [text[at : edit.start], edit.text]
        at = edit.end
    return "".join([*pieces, text[at:end]])


def source_lines(text: str, start: int, end: int, edits: Iterable[Edit]) -> list[int]:
    """For each line of the spliced text, the line of `text` that it came from."""
    line, at = line_of(text, start), start
    lines = [line]
    for edit in (*sorted(edits, key=lambda edit: edit[:2]), Edit(end, end, "")):
        kept = text.count("\n", at, edit.start)
        lines += range(line + 1, line + kept + 1)
        lines += [line + kept] * edit.text.count("\n")
        line += kept + text.count("\n", edit.start, edit.end)
        if not edit.text and text[edit.start - 1 : edit.start] == "\n":
            lines[-1] = line  # whole lines were removed
        at = edit.end
    return lines


def indented(code: str) -> str:
    """`code` one level deeper, with the inside of its strings untouched."""
    inside: set[int] = set()
    opened: list[int] = []
    for token in tokens_of(code):
        kind = tokenize.tok_name[token.type]
        if kind.endswith("STRING_START"):
            opened.append(token.start[0])
        elif kind == "STRING" or kind.endswith("STRING_END"):
            inside.update(range((token.start[0] if kind == "STRING" else opened.pop()) + 1, token.end[0] + 1))
    lines = enumerate(code.split("\n"), 1)
    return "\n".join(line if number in inside or not line else "    " + line.lstrip("\f") for number, line in lines)
