"""Markdown as HTML that is safe to show: raw HTML stays text, and nothing is fetched or read from disk."""

import base64
import io
import re
from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup, escape
from mdit_py_plugins.dollarmath import dollarmath_plugin

from jodpy.literate.book import Heading
from jodpy.literate.listing import lexer_for, lines_of, rows_html, rows_of
from jodpy.source.secrets import masked

MEDIA_TYPES = {
    ".gif": "image/gif",
    ".jpeg": "image/jpeg",
    ".jpg": "image/jpeg",
    ".png": "image/png",
    ".svg": "image/svg+xml",
    ".webp": "image/webp",
}
_MAX_FORMULA = 2000
_FENCE_COLUMNS = 86
_OUTSIDE = re.compile(r"(https?|mailto):", re.IGNORECASE)
_ROLE = re.compile(r"(?::\w+)?:\w+:`~?")  # Sphinx's, in docstrings


class Context(NamedTuple):
    """Where a piece of Markdown stands."""

    name: str  # for messages
    anchor: str  # of its own section or part
    find: Callable[[str], str]  # the anchor of the section that a name stands for, or nothing
    read: Callable[[str], bytes | None]  # a stored text


class Prose:
    def __init__(self, notes: list[str], wrap: bool) -> None:
        self.notes, self.wrap = notes, wrap
        self._parser = MarkdownIt("js-default", {"html": False, "typographer": True}).disable("replacements")
        self._parser.use(dollarmath_plugin, allow_labels=False, allow_space=False, allow_digits=False)
        self._parser.validateLink = lambda url: True  # type: ignore[method-assign]  # _link and _image decide, and report

    def summary(self, text: str, context: Context) -> Markup:
        """One line. It often comes from a docstring, where `__init__`, `a*b*c` and `$1` are not markup."""
        with self._parser.reset_rules():
            self._parser.disable(["math_inline", "link", "image"])
            tokens = self._parser.parseInline(_ROLE.sub("`", masked(text)))
        literal: list[bool] = []
        for before, each in pairwise([Token("text", "", 0), *(tokens[0].children or ())]):
            if each.nesting > 0:
                literal.append(each.markup.startswith("_") or bool(re.search(r"[\w)\]]$", before.content)))
            if each.nesting and (literal[-1] if each.nesting > 0 else literal.pop()):
                _replace(each, each.markup)
        return self._render(tokens, context, ())

    def document(self, text: str, context: Context, level: int) -> tuple[Markup, list[Heading]]:
        """A whole text, whose highest headings get `level`; and those headings."""
        tokens = self._parser.parse(masked(text))
        levels = [each.tag for each in tokens if each.type == "heading_open"]
        if tokens and tokens[0].tag == "h1" and levels.count("h1") == 1:
            title = _plain(tokens[1]).casefold()
            tokens = (
                tokens[3:] if title in (context.name.casefold(), "overview") else tokens
            )  # the page says it already
        headings = _place_headings(tokens, context.anchor, level)
        html = self._render(tokens, context, [each.anchor for _, each in headings])
        return html, [each for tag, each in headings if tag == f"h{level}"]

    def _render(self, tokens: list[Token], context: Context, anchors: Sequence[str]) -> Markup:
        for block in tokens:
            if block.type in ("fence", "code_block"):
                code, lexer = block.content.rstrip("\n"), lexer_for("".join(block.info.split()[:1]))
                rows = rows_of(lines_of(code, 0, len(code), lexer, ()), _FENCE_COLUMNS * self.wrap, numbered=False)
                _replace(block, Markup('<pre class="example">{}</pre>').format(rows_html(rows)))
            elif block.type == "math_block":
                _replace(block, Markup('<p class="display">{}</p>').format(self._formula(block, context)))
            self._inline(block.children or [], context, anchors)
        return Markup(self._parser.renderer.render(tokens, self._parser.options, {}))

    def _inline(self, tokens: list[Token], context: Context, anchors: Sequence[str]) -> None:
        link: Token | None = None
        for each in tokens:
            if each.type == "link_open":
                self._link(link := each, context, anchors)
            elif each.type == "link_close" and link:
                each.tag, link = link.tag, None
            elif each.type == "image":
                _replace(each, self._image(each, context))
            elif each.type == "math_inline":
                _replace(each, self._formula(each, context))
            elif each.type == "code_inline" and not link:
                anchor = context.find(re.sub(r"\(.*\)$", "", each.content))
                if anchor and anchor != context.anchor:
                    _replace(each, Markup('<a class="use name" href="#{}">{}</a>').format(anchor, each.content))

    def _link(self, token: Token, context: Context, anchors: Sequence[str]) -> None:
        address = str(token.attrs["href"])
        name = unquote(address).removeprefix("#")
        if _OUTSIDE.match(address):
            token.attrs["rel"] = "noreferrer"
        elif (heading := f"{context.anchor}--{_slug(name)}") in anchors:
            token.attrs["href"] = f"#{heading}"
        elif anchor := context.find(name):
            token.attrs |= {"href": f"#{anchor}", "class": "use"}
        else:
            self.notes.append(f"{context.name}: the link to {name[:80]!r} leads nowhere in this document")
            token.tag, token.attrs = "span", {}

    def _image(self, token: Token, context: Context) -> Markup:
        address, text = str(token.attrs["src"]), _plain(token)
        if address.startswith(tuple(f"data:{each};" for each in MEDIA_TYPES.values())):
            return Markup('<img src="{}" alt="{}">').format(address, text)
        return self.image(unquote(address).removeprefix("text:").removeprefix("./"), text, context)

    def image(self, name: str, text: str, context: Context) -> Markup:
        """A stored image; or `text`, if there is none to show."""
        data = context.read(name) if is_image(name) else None
        if data is not None and _is_readable(name, data):
            return Markup('<img src="{}" alt="{}">').format(data_url(name, data), text)
        cause = "it is no PNG, JPEG, GIF, WebP or SVG that `jod put` has stored" if data is None else "it is damaged"
        self.notes.append(f"{context.name}: the image {name[:80]!r} is left out: {cause}")
        return Markup('<span class="refused">[image: {}]</span>').format(text or name[:80])

    def _formula(self, token: Token, context: Context) -> Markup:
        tex = token.content.strip()
        try:
            return _draw_formula(tex, inline=token.type == "math_inline")
        except Exception as error:  # the two TeX libraries share no base class for bad input
            self.notes.append(
                f"{context.name}: the formula {tex[:80]!r} is shown as text: {str(error) or 'it is incomplete'}"
            )
            return Markup("<code>{}</code>").format(tex)


def is_image(name: str) -> bool:
    return PurePosixPath(name).suffix.lower() in MEDIA_TYPES


def _is_readable(name: str, data: bytes) -> bool:
    from xml.etree import ElementTree

    from PIL import Image

    try:
        if name.lower().endswith(".svg"):
            ElementTree.fromstring(data)
        else:
            Image.open(io.BytesIO(data)).load()
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
        return False
    return True


def data_url(name: str, data: bytes) -> str:
    suffix = PurePosixPath(name).suffix.lower()
    kind = MEDIA_TYPES.get(suffix) or f"font/{suffix[1:]}"
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"


def _draw_formula(tex: str, inline: bool) -> Markup:
    from ziamath.zmath import Latex

    if len(tex) > _MAX_FORMULA or re.search(r"\\((re)?new(command|environment)|def|let)\b", tex):
        raise ValueError(f"it defines a macro, or is over {_MAX_FORMULA} characters")
    size, margin = 24, 1
    formula = Latex(tex, size=size, inline=inline, margin=margin)
    svg = formula.svgxml()
    _, top, width, height = (float(each) / size for each in svg.attrib["viewBox"].split())
    style = f"width: {width:.3f}em; vertical-align: {-(top + height):.3f}em"
    source = data_url("formula.svg", formula.svg().encode())
    return Markup('<img class="formula" src="{}" alt="{}" style="{}">').format(source, tex, style)


def _place_headings(tokens: list[Token], prefix: str, level: int) -> list[tuple[str, Heading]]:
    highest = min((int(each.tag[1]) for each in tokens if each.type == "heading_open"), default=level)
    headings: dict[str, tuple[str, Heading]] = {}
    for position, each in enumerate(tokens):
        if each.type.startswith("heading_"):
            each.tag = f"h{min(6, int(each.tag[1]) - highest + level)}"
        if each.type == "heading_open":
            text = _plain(tokens[position + 1])
            anchor = f"{prefix}--{_slug(text)}"
            each.attrs["id"] = anchor = f"{anchor}-{position}" if anchor in headings else anchor
            headings[anchor] = each.tag, Heading(anchor, text)
    return list(headings.values())


def anchor_text(name: str) -> str:
    """A name in the characters that are safe in an id, a URL and a PDF destination alike."""
    return re.sub(r"[^\w.-]", lambda found: f"-{ord(found[0]):x}-", name, flags=re.ASCII)


def _slug(heading: str) -> str:
    return anchor_text(re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-"))


def _plain(token: Token) -> str:
    return "".join(each.content for each in token.children or ())


def _replace(token: Token, html: str) -> None:
    """Have a token render as `html`, which is escaped unless it is Markup."""
    token.type, token.content, token.children = "html_inline", str(escape(html)), None
