"""Prints a book with WeasyPrint, laying out its body only once.

The body is set first. Its page numbers are then known, and go as plain text into the front
matter, the index and the margins, which are set apart and joined to it.
"""

import contextlib
import io
import logging
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from jodpy.errors import JodError
from jodpy.literate.book import Book, Section
from jodpy.literate.listing import Row, Run, Style, wrapped
from jodpy.literate.prose import anchor_text
from jodpy.literate.templates import Templates
from jodpy.literate.typewriter import ALPHABET, Link, Typewriter

PAPERS = ("a4", "letter")
MAX_LINES = 60_000

_NARROW, _WIDE = 88, 100  # columns of code
_LINES_PER_PAGE = 62
_MARGIN_ROWS, _MARGIN_COLUMNS = 72, 24  # Letter, the shorter paper, has room for 77 rows
_PANGO = {
    "darwin": "brew install pango",
    "win32": "pacman -S mingw-w64-ucrt-x86_64-pango (in MSYS2)",
}
_DEBIAN = "sudo apt install libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0 (Fedora: sudo dnf install pango)"
_UNDRAWN = "a stored image is left out of the PDF: it cannot be drawn, or needs a file or URL"

Progress = Callable[[int, int], None]


class Margin(NamedTuple):
    """The names that one page uses and another defines."""

    rows: Sequence[Row]
    more: int  # those for which there was no room


class Printed(NamedTuple):
    data: bytes
    pages: int
    notes: list[str]


def load_weasyprint() -> Any:
    try:
        # It prints advice on standard output, and warns where it has to subset fonts without HarfBuzz.
        with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
            import weasyprint
    except OSError:
        raise JodError(
            "PDF output needs the Pango library, which is not installed",
            f"Install it with: {_PANGO.get(sys.platform, _DEBIAN)}\nHTML output (`-o FILE.html`) works without it.",
        ) from None
    return weasyprint


def print_book(book: Book, templates: Templates, paper: str, progress: Progress | None) -> Printed:
    widths = [line.width for section in book.sections for line in section.lines]
    # Larger type, unless that would wrap more than one line in fifty.
    columns = _NARROW if sum(width > _NARROW for width in widths) * 50 <= len(widths) else _WIDE
    lines = sum(width // columns + 1 for width in widths) + 6 * len(book.sections)
    lines += sum(map(_prose_lines, [book.overview, *(section.document for section in book.sections)]))
    if lines > MAX_LINES:
        raise JodError(
            f"the PDF would have about {lines:,} lines, and the limit is {MAX_LINES:,}",
            "Name fewer words, or write HTML with `-o FILE.html`.",
        )
    watcher = _Watcher(progress, lines // _LINES_PER_PAGE + 1)
    with watcher.watching(), _reproducible():
        press = _Press(templates, book=book, paper=paper, columns=columns)
        body = press.set("body.html")
        defined, used = _definitions(body.pages), [_uses(page) for page in body.pages]
        _check_anchors(book, defined)
        sections = book.alphabetical
        margins = [_margin(sections, number, anchors, defined) for number, anchors in enumerate(used, 1)]
        _overlay(body.pages, press.set("margins.html", margins=margins).pages)
        defined["index"] = len(body.pages) + 1
        index = press.set("index.html", page_of=defined, pages_of=_index(used, defined))
        defined |= {anchor: len(body.pages) + page for anchor, page in _definitions(index.pages).items()}
        front = press.set("front.html", page_of=defined)
        pages = [*front.pages, *body.pages, *index.pages]
        watcher.follow_painting(pages)
        data = front.copy(pages).write_pdf(finisher=lambda _, pdf: _finish(pdf, len(front.pages)))
    return Printed(data, len(pages), watcher.notes())


def _prose_lines(html: str) -> int:
    """A table's cell costs about as much to set as four lines."""
    text = re.sub(r"<[^>]*>", "", html)
    return text.count("\n") + 3 * html.count("</td>") + len(text) // _WIDE


class _Press:
    """Sets templates with one style sheet and one set of fonts."""

    def __init__(self, templates: Templates, **values: object) -> None:
        self.weasyprint = load_weasyprint()
        self.templates, self.values = templates, {**values, "printed": True, "asset": self._asset}
        self.assets: dict[str, bytes] = {}
        self.fonts = self.weasyprint.text.fonts.FontConfiguration()
        self.fetcher = self.weasyprint.urls.URLFetcher(allowed_protocols={"data"})
        self._fetch_data, self.fetcher.fetch = self.fetcher.fetch, self._fetch
        css = templates.render("print.css", **self.values)
        self.style = self.weasyprint.CSS(string=css, font_config=self.fonts, url_fetcher=self.fetcher)
        self.typewriter = Typewriter(self._render("specimen.html", {}, alphabet=ALPHABET))

    def set(self, template: str, **values: object) -> Any:
        document = self._render(template, self.typewriter.blocks, typeset=self.typewriter.rows, **values)
        self.typewriter.add_links(document.pages)
        return document

    def _asset(self, name: str) -> str:
        """A short URL, since a font in a `data:` URL is slow to parse."""
        url = f"asset:{anchor_text(name)}"
        self.assets[url] = self.templates.read(name)
        return url

    def _fetch(self, url: str, headers: object = None) -> Any:
        if url in self.assets:
            return self.weasyprint.urls.URLFetcherResponse(url, self.assets[url])
        return self._fetch_data(url)

    def _render(self, template: str, images: dict[str, Any], **values: object) -> Any:
        html = self.templates.render(template, **self.values, **values)
        document = self.weasyprint.HTML(string=html, url_fetcher=self.fetcher)
        return document.render(stylesheets=[self.style], font_config=self.fonts, cache=images)


def _definitions(pages: Sequence[Any]) -> dict[str, int]:
    """The first page of each anchor."""
    return {anchor: number for number, page in reversed(list(enumerate(pages, 1))) for anchor in page.anchors}


def _check_anchors(book: Book, defined: dict[str, int]) -> None:
    if lost := [section.full_name for section in book.sections if section.anchor not in defined]:
        raise JodError(
            f"the templates give {lost[0]} no place in the PDF",
            'Each section needs a visible element with `id="{{ section.anchor }}"`.',
        )


def _uses(page: Any) -> set[str]:
    """What the code and prose on a page name. The lists under each section do not count."""
    links = (link for link in map(Link._make, page.links) if link.kind == "internal")
    return {link.anchor for link in links if {"use", "rows"}.intersection(link.box.element.get("class", "").split())}


def _margin(sections: Sequence[Section], number: int, used: set[str], defined: dict[str, int]) -> Margin:
    away = [section for section in sections if section.anchor in used and defined.get(section.anchor) != number]
    entries = [_margin_entry(section, defined[section.anchor]) for section in away]
    shown = [entry for entry, end in zip(entries, accumulate(map(len, entries)), strict=True) if end <= _MARGIN_ROWS]
    return Margin([row for entry in shown for row in entry], len(entries) - len(shown))


def _margin_entry(section: Section, page: int) -> list[Row]:
    """The name, and flush right its kind and page, which go below it if it is long."""
    kind = {"function": "fn", "library": "lib"}.get(section.kind, section.kind)
    home = [Run(f" {kind} ", Style("quiet")), Run(f"{page:>3}", Style("", section.anchor))]
    rows = wrapped([Run(section.label, Style("use", section.anchor))], _MARGIN_COLUMNS)
    gap = _MARGIN_COLUMNS - sum(len(run.text) for run in (*rows[-1], *home))
    if gap < 0:
        return [*rows, [Run(" " * (_MARGIN_COLUMNS - sum(len(run.text) for run in home))), *home]]
    return [*rows[:-1], [*rows[-1], Run(" " * gap), *home]]


def _index(used: Sequence[set[str]], defined: dict[str, int]) -> dict[str, list[int]]:
    pages = {anchor: {number} for anchor, number in defined.items()}
    for number, anchors in enumerate(used, 1):
        for anchor in anchors:
            pages.setdefault(anchor, set()).add(number)
    return {anchor: sorted(numbers) for anchor, numbers in pages.items()}


def _overlay(pages: Sequence[Any], margins: Sequence[Any]) -> None:
    """Have each page paint its margin too, and carry an anchor for the index to point at."""
    found = _definitions(margins)
    for number, page in enumerate(pages, 1):
        page.anchors[f"page-{number}"] = (0, 0, 0, 0)
        if f"margin-{number}" in found:
            margin = margins[found[f"margin-{number}"] - 1]
            page.links += margin.links
            page.paint = _in_turn(page.paint, margin.paint)


def _in_turn(*painters: Callable[..., None]) -> Callable[..., None]:
    def paint(*arguments: object) -> None:
        for painter in painters:
            painter(*arguments)

    return paint


def _finish(pdf: Any, front_pages: int) -> None:
    """Viewers then number the pages as they are printed, and open with the bookmarks showing."""
    import pydyf

    roman, arabic = pydyf.Dictionary({"S": "/r"}), pydyf.Dictionary({"S": "/D"})
    pdf.catalog["PageLabels"] = pydyf.Dictionary({"Nums": pydyf.Array([0, roman, front_pages, arabic])})
    pdf.catalog["PageMode"] = "/UseOutlines"


class _Watcher(logging.Handler):
    """WeasyPrint raises nothing when a glyph, an image or an anchor is missing: it logs. It logs its progress too."""

    def __init__(self, progress: Progress | None, pages: int) -> None:
        super().__init__()
        self.progress, self.expected = progress, pages
        self.laid_out = self.percent = 0
        self.messages: list[str] = []

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        logger = logging.getLogger("weasyprint")
        level, propagate = logger.level, logger.propagate
        logger.addHandler(self)
        logger.setLevel(logging.INFO)
        logger.propagate = False
        try:
            self._advance(3)
            yield
        finally:
            logger.removeHandler(self)
            logger.setLevel(level)
            logger.propagate = propagate

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            self.messages.append(record.getMessage())
        elif "Page %d" in record.msg:
            self.laid_out += 1
            self._advance(15 + min(60, 30 * self.laid_out // self.expected))
        else:
            self._advance(min(15, self.percent + 3))

    def follow_painting(self, pages: Sequence[Any]) -> None:
        for number, page in enumerate(pages, 1):
            page.paint = _in_turn(page.paint, lambda *_, done=number: self._advance(75 + 24 * done // len(pages)))

    def _advance(self, percent: int) -> None:
        if self.progress and percent > self.percent:
            self.percent = percent
            self.progress(percent, 100)

    def notes(self) -> list[str]:
        glyphs = sorted(
            {code for message in self.messages if ".notdef" in message for code in re.findall(r"U\+\w+", message)}
        )
        others = [message for message in self.messages if ".notdef" not in message and "HarfBuzz-Subset" not in message]
        others = [_UNDRAWN if message.startswith("Failed to load image at 'data:") else message for message in others]
        notes = [re.sub(r"data:[^\s'\"]{40,}", "(stored)", message)[:300] for message in others]
        more = f" and {len(glyphs) - 12} more" * (len(glyphs) > 12)
        missing = f"no font has {', '.join(glyphs[:12])}{more}; boxes are printed instead. Install one, such as Noto."
        return notes + [missing] * bool(glyphs)


@contextlib.contextmanager
def _reproducible() -> Iterator[None]:
    """fontTools stamps the time on every font that it saves, unless this variable is set."""
    before = os.environ.get("SOURCE_DATE_EPOCH")
    os.environ["SOURCE_DATE_EPOCH"] = "0"
    try:
        yield
    finally:
        del os.environ["SOURCE_DATE_EPOCH"]
        os.environ.update({} if before is None else {"SOURCE_DATE_EPOCH": before})
