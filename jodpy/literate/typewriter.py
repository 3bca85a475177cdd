"""Sets fixed-width text straight into the PDF.

WeasyPrint lays out and shapes every coloured token by itself, which is most of the cost of a
listing. Fixed-width text needs neither: a few rows go to WeasyPrint as one image of known size,
which paints itself as real text. Fonts, sizes and colours are read from a specimen that the
style sheet has styled, and rows that the specimen does not cover are left to WeasyPrint.

This uses WeasyPrint's boxes and streams, which is why its version is pinned.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from markupsafe import Markup

from jodpy.literate.listing import Row, rows_html

ALPHABET = "".join(map(chr, range(32, 127))) + "·…→⋮"

_KNOWN = frozenset(ALPHABET)
_TOGETHER = 4  # no page starts or ends with fewer rows of a listing
_MIDDLE = 4  # rows in each of its other blocks


class Link(NamedTuple):
    """As in WeasyPrint's `Page.links`."""

    kind: str
    anchor: str
    rectangle: tuple[float, float, float, float]
    box: Any


class Face:
    """How one style of the specimen came out."""

    def __init__(self, line: Any, text: Any) -> None:
        self.colour, self.height = text.style["color"], line.height
        self.advance = text.width / len(ALPHABET)
        self.baseline = text.position_y + text.baseline - line.position_y
        self._layout = text.pango_layout  # owns what `_run` points at
        self._layout.reactivate(text.style)
        self._run = self._layout.get_first_line()[0].runs[0].data
        glyphs = self._run.glyphs.glyphs[0 : self._run.glyphs.num_glyphs]
        self.is_usable = len(glyphs) == len(ALPHABET) and len({glyph.geometry.width for glyph in glyphs}) == 1
        self._glyphs = dict(zip(ALPHABET, (glyph.glyph for glyph in glyphs), strict=False))
        self._codes = {ord(letter): f"{glyph:04x}" for letter, glyph in self._glyphs.items()}
        self._font: tuple[str, float] | None = None

    def show(self, stream: Any, text: str) -> None:
        if self._font is None:
            font, size = stream.add_font(self._run.item.analysis.font)
            for letter, glyph in self._glyphs.items():
                font.to_unicode.setdefault(glyph, letter)
                font.widths.setdefault(glyph, round(1000 * self.advance / size))
            self._font = font.hash, size
        stream.set_font_size(*self._font)
        stream.set_color(self.colour)
        stream.show_text(f"<{text.translate(self._codes)}>")


class Block:
    """Some rows, with the methods that WeasyPrint expects of an image."""

    def __init__(self, rows: Sequence[Row], faces: dict[str, Face]) -> None:
        self.rows, self.faces, self.plain = rows, faces, faces[""]

    def get_intrinsic_size(self, resolution: float, font_size: float) -> tuple[float, float, None]:
        return 1.0, len(self.rows) * self.plain.height, None

    def draw(self, stream: Any, width: float, height: float, style: Any) -> None:
        stream.begin_text()
        for number, row in enumerate(self.rows):
            stream.set_text_matrix(1, 0, 0, -1, 0, number * self.plain.height + self.plain.baseline)
            for run in row:
                self.faces[run.style.name].show(stream, run.text)
        stream.end_text()

    def links(self, box: Any) -> Iterator[Link]:
        for number, row in enumerate(self.rows):
            x, y = box.content_box_x(), box.content_box_y() + number * self.plain.height
            for run in row:
                end = x + len(run.text) * self.faces[run.style.name].advance
                if run.style.link:
                    yield Link("internal", run.style.link, (x, y, end, y + self.plain.height), box.copy())
                x = end


class Typewriter:
    def __init__(self, specimen: Any) -> None:
        """`specimen` is a rendered document, in which each `data-face="PLACE STYLE"` holds the alphabet."""
        self.blocks: dict[str, Any] = {}  # by URL: WeasyPrint's cache of images
        self._faces: dict[str, dict[str, Face]] = {}
        for line in (box for page in specimen.pages for box in _boxes(page) if type(box).__name__ == "LineBox"):
            for text in (box for box in line.descendants() if getattr(box, "text", "") == ALPHABET):
                place, _, style = text.element.get("data-face").partition(" ")
                if (face := Face(line, text)).is_usable:
                    self._faces.setdefault(place, {})[style] = face

    def rows(self, rows: Sequence[Row], place: str = "code") -> Markup:
        """The content of a `<pre>`, in blocks between which a page may break."""
        breaks = range(_TOGETHER, len(rows) - _TOGETHER + 1, _MIDDLE)
        return Markup().join(self._block(rows[start:end], place) for start, end in pairwise([0, *breaks, len(rows)]))

    def _block(self, rows: Sequence[Row], place: str) -> Markup:
        faces = self._faces.get(place, {})
        if "" in faces and all(run.style.name in faces and _KNOWN.issuperset(run.text) for row in rows for run in row):
            url = f"rows:{len(self.blocks)}"
            self.blocks[url] = Block(rows, faces)
            return Markup(f'<img class="rows" src="{url}">')
        return Markup('<span class="rows">{}\n</span>').format(rows_html(rows))

    def add_links(self, pages: Sequence[Any]) -> None:
        for page in pages:
            for box in _boxes(page):
                if isinstance(block := getattr(box, "replacement", None), Block):
                    page.links += block.links(box)


def _boxes(page: Any) -> Iterator[Any]:
    yield from page._page_box.descendants(placeholders=True)
