"""Source text as numbered lines of styled runs, and those lines as HTML."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from html import escape
from itertools import groupby
from typing import Any, NamedTuple

from markupsafe import Markup
from pygments import token
from pygments.lexer import Lexer
from pygments.lexers import TextLexer, get_lexer_by_name, get_lexer_for_filename
from pygments.util import ClassNotFound

from jodpy.source.secrets import MASK, Secret

GUTTER = 6  # columns: the line number and the space after it
DEFINED = "defined"

_MASKED = "masked"
_HIDDEN = "hidden"
# Few colours on purpose: each span is a box to lay out, and a page of them reads worse too.
_STYLES = (
    (token.String.Doc, "doc"),
    (token.String, "string"),
    (token.Comment, "comment"),
    (token.Keyword, "keyword"),
    (token.Operator.Word, "keyword"),
    (token.Name.Tag, "keyword"),
)
_LINES_PER_BLOCK = 120  # WeasyPrint's time grows faster than the length of a block


class Run(NamedTuple):
    text: str
    style: str  # a CSS class, `#anchor` for a link, or nothing


class Line(NamedTuple):
    number: int  # in its file; 0 stands for lines that are left out
    runs: Sequence[Run]

    @property
    def width(self) -> int:
        return sum(_width(run.text) for run in self.runs)


class Mark(NamedTuple):
    """A style that the resolver, not the lexer, gives to `text[start:end]`."""

    start: int
    end: int
    style: str


@cache
def lexer_for(language: str = "", file: str = "") -> Lexer:
    try:
        if file.lower().endswith(".sql"):
            return get_lexer_by_name("sql")  # several dialects claim the ending
        return get_lexer_for_filename(file) if file else get_lexer_by_name(language)
    except ClassNotFound:
        return TextLexer()


def lines_of(
    text: str, start: int, end: int, lexer: Lexer, secrets: Iterable[Secret], marks: Iterable[Mark] = ()
) -> list[Line]:
    """The lines of `text[start:end]`. Secrets and marks count from the start of `text`."""
    code = text[start:end]
    styles = [""] * len(code)
    for offset, kind, value in lexer.get_tokens_unprocessed(code + "\n"):
        if style := _style(kind):
            _paint(styles, offset, offset + len(value), style)
    for mark in (*marks, *(Mark(each.start, each.end, _MASKED) for each in secrets)):
        _paint(styles, mark.start - start, mark.end - start, mark.style)
    lines, offset = [], 0
    for number, line in enumerate(code.split("\n"), text.count("\n", 0, start) + 1):
        lines.append(Line(number, _runs(line.rstrip(" \t"), styles[offset : offset + len(line)])))
        offset += len(line) + 1
    return lines


@cache
def _style(kind: Any) -> str:
    return next((style for parent, style in _STYLES if kind in parent), "")


def _paint(styles: list[str], start: int, end: int, style: str) -> None:
    start, end = max(start, 0), min(end, len(styles))
    if start < end:
        styles[start:end] = [style] * (end - start)


def _runs(line: str, styles: Sequence[str]) -> list[Run]:
    runs: list[Run] = []
    offset = 0
    for style, same in groupby(styles[: len(line)]):
        text = line[offset : (offset := offset + len(list(same)))]
        if len(runs) > 1 and runs[-1].text == " " and runs[-2].style == style == "keyword":
            runs[-2:] = [Run(f"{runs[-2].text} {text}", style)]
        else:
            runs.append(Run(MASK if style == _MASKED else text, style))
    return runs if line.isprintable() else list(_visible(runs))


def _visible(runs: Iterable[Run]) -> Iterator[Run]:
    """Tabs become spaces. Other characters that print nothing, or reorder what is printed, are spelled out."""
    column = 0
    for run in runs:
        for printable, characters in groupby(run.text, str.isprintable):
            for text in ["".join(characters)] if printable else characters:
                shown = text if printable else " " * (8 - column % 8) if text == "\t" else f"<U+{ord(text):04X}>"
                column += _width(shown)
                yield Run(shown, run.style if printable or text == "\t" else _HIDDEN)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(each) else 1 + (unicodedata.east_asian_width(each) in "WF") for each in text)


def listing(lines: Sequence[Line], columns: int = 0, numbered: bool = True) -> Markup:
    """`<pre>` blocks. With `columns`, longer lines are wrapped, and the gutter marks each continuation."""
    rows = []
    for line in lines:
        parts = wrapped(line, columns) if columns and line.width > columns else [line.runs]
        for position, runs in enumerate(parts):
            label = "→" if position else str(line.number or "⋮") if numbered else ""
            gutter = f"{label:>{GUTTER - 2}} ".ljust(GUTTER) if numbered else label and f"{label} "
            rows.append((f'<span class="number">{gutter}</span>' if gutter else "") + "".join(map(_html, runs)))
    size = -(-len(rows) // (len(rows) // _LINES_PER_BLOCK + 1)) if columns else len(rows)
    blocks = ["\n".join(rows[start : start + size]) for start in range(0, len(rows), size or 1)]
    # The parser drops one newline after <pre>, which must not be the listing's own.
    return Markup("".join(f"<pre>\n{block}\n</pre>" for block in blocks))


def _html(run: Run) -> str:
    text = escape(run.text, quote=False)
    if run.style.startswith("#"):
        return f'<a class="use" href="{run.style}">{text}</a>'
    return f'<span class="{run.style}">{text}</span>' if run.style else text


def wrapped(line: Line, columns: int) -> list[list[Run]]:
    """A long line in parts that fit. They break after a space or punctuation if possible, and hang under the first."""
    text = "".join(run.text for run in line.runs)
    styles = [run.style for run in line.runs for _ in run.text]
    indent = min(len(text) - len(text.lstrip(" ")) + 4, columns // 2)
    parts: list[list[Run]] = []
    start = 0
    while start < len(text):
        end = _break_after(text, start, columns - indent * bool(parts))
        cells = groupby(range(start, end), styles.__getitem__)
        runs = [Run("".join(text[each] for each in offsets), style) for style, offsets in cells]
        parts.append([Run(" " * indent, ""), *runs] if parts else runs)
        start = end
    return parts


def _break_after(text: str, start: int, room: int) -> int:
    end = min(start + room, len(text))
    while _width(text[start:end]) > room:
        end -= 1
    if end == len(text):
        return end
    for pattern in (r".*, ", r".* ", r".*\W"):
        if (found := re.match(pattern, text[start:end])) and found.end() > (end - start) * 2 // 3:
            return start + found.end()
    return end
