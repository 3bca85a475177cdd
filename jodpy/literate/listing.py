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
from pygments.lexers import get_lexer_by_name, get_lexer_for_filename
from pygments.util import ClassNotFound

from jodpy.source.secrets import MASK, Secret

GUTTER = 6  # columns: the line number and the space after it

# Few colours on purpose, so that the links stand out.
_STYLES = (
    (token.String.Doc, "doc"),
    (token.String, "string"),
    (token.Comment, "comment"),
    (token.Keyword, "keyword"),
    (token.Operator.Word, "keyword"),
    (token.Name.Tag, "keyword"),
)


class Style(NamedTuple):
    name: str = ""  # a CSS class
    link: str = ""  # an anchor


_PLAIN, _NUMBER, _MASKED, _HIDDEN = map(Style, ("", "number", "masked", "hidden"))
_SIGNS = {"+": Style("added"), "-": Style("removed")}


class Run(NamedTuple):
    text: str
    style: Style = _PLAIN


Row = Sequence[Run]  # what is printed on one line of a page


class Line(NamedTuple):
    number: int  # in its file; 0 stands for lines that are left out
    runs: Sequence[Run]
    digest: int = 0  # of its text before masking; for comparing, and never shown
    sign: str = ""  # `+` or `-` in a comparison

    def __repr__(self) -> str:
        return repr((self.number, self.runs, self.sign))  # a book's is its content, which the digest is not

    @property
    def width(self) -> int:
        return sum(_width(run.text) for run in self.runs)


class Mark(NamedTuple):
    """A style that the resolver, not the lexer, gives to `text[start:end]`."""

    start: int
    end: int
    style: Style


@cache
def lexer_for(language: str = "", file: str = "") -> Lexer:
    if file.lower().endswith(".sql"):
        return lexer_for("sql")  # several dialects claim the ending
    try:
        return get_lexer_for_filename(file) if file else get_lexer_by_name(language)
    except ClassNotFound:
        return lexer_for("text")


def lines_of(
    text: str, start: int, end: int, lexer: Lexer, secrets: Iterable[Secret], marks: Iterable[Mark] = ()
) -> list[Line]:
    """The lines of `text[start:end]`. Secrets and marks count from the start of `text`."""
    code = text[start:end]
    styles = [_PLAIN] * len(code)
    for offset, kind, value in lexer.get_tokens_unprocessed(code + "\n"):
        if (style := _style(kind)).name:
            _paint(styles, offset, offset + len(value), style)
    for mark in (*marks, *(Mark(secret.start, secret.end, _MASKED) for secret in secrets)):
        _paint(styles, mark.start - start, mark.end - start, mark.style)
    lines, offset = [], 0
    for number, line in enumerate(code.split("\n"), text.count("\n", 0, start) + 1):
        lines.append(Line(number, _runs(line.rstrip(" \t"), styles[offset : offset + len(line)]), hash(line)))
        offset += len(line) + 1
    return lines


@cache
def _style(kind: Any) -> Style:
    return next((Style(name) for parent, name in _STYLES if kind in parent), _PLAIN)


def _paint(styles: list[Style], start: int, end: int, style: Style) -> None:
    start, end = max(start, 0), min(end, len(styles))
    if start < end:
        styles[start:end] = [style] * (end - start)


def _runs(line: str, styles: Sequence[Style]) -> list[Run]:
    runs: list[Run] = []
    offset = 0
    for style, same in groupby(styles[: len(line)]):
        text = line[offset : (offset := offset + len(list(same)))]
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
    return sum(
        0 if unicodedata.combining(letter) else 1 + (unicodedata.east_asian_width(letter) in "WF") for letter in text
    )


def rows_of(lines: Sequence[Line], columns: int = 0, numbered: bool = True) -> list[Row]:
    """The lines with their gutter. With `columns`, longer ones are wrapped, and an arrow marks each continuation."""
    rows: list[Row] = []
    for line in lines:
        first, *rest = wrapped(line.runs, columns) if columns and line.width > columns else [line.runs]
        rows.append([_gutter(line.number or "⋮", line.sign), *first] if numbered else first)
        rows += ([_gutter("→", line.sign) if numbered else Run("→", _NUMBER), *runs] for runs in rest)
    return rows


def _gutter(label: object, sign: str) -> Run:
    return Run(f"{label:>{GUTTER - 2}}{sign or ' '}".ljust(GUTTER), _SIGNS.get(sign, _NUMBER))


def rows_html(rows: Sequence[Row]) -> Markup:
    return Markup("\n".join("".join(map(_html, row)) for row in rows))


def _html(run: Run) -> str:
    text = escape(run.text, quote=False)
    name, link = run.style
    if link:
        return f'<a class="{name}" href="#{link}">{text}</a>'
    return f'<span class="{name}">{text}</span>' if name else text


def wrapped(row: Row, columns: int) -> list[Row]:
    """A long row in parts that fit. They break after a space or punctuation if possible, and hang under the first."""
    text = "".join(run.text for run in row)
    styles = [run.style for run in row for _ in run.text]
    indent = min(len(text) - len(text.lstrip(" ")) + 4, columns // 2)
    parts: list[Row] = []
    start = 0
    while start < len(text):
        end = _break_after(text, start, columns - indent * bool(parts))
        cells = groupby(range(start, end), styles.__getitem__)
        runs = [Run("".join(text[offset] for offset in offsets), style) for style, offsets in cells]
        parts.append([Run(" " * indent), *runs] if parts else runs)
        start = end
    return parts


def _break_after(text: str, start: int, room: int) -> int:
    end = min(start + room, len(text))
    while _width(text[start:end]) > room:
        end -= 1
    if end == len(text):
        return end
    for pattern in (r".*, ", r".* ", r".*[\W_]"):
        if (found := re.match(pattern, text[start:end])) and found.end() > (end - start) * 2 // 3:
            return start + found.end()
    return end
