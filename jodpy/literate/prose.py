"""Markdown as HTML that is safe to show: raw HTML stays text, and nothing is fetched or read from disk."""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markupsafe import Markup, escape
from mdit_py_plugins.dollarmath import dollarmath_plugin

from jodpy.errors import JodError
from jodpy.literate.book import Heading
from jodpy.literate.docstrings import as_markdown
from jodpy.literate.listing import lexer_for, lines_of, rows_html, rows_of
from jodpy.literate.pictures import MAX_PIXELS, MEDIA_TYPES, draw_formula, image_url, is_image
from jodpy.source.secrets import MASK, masked

MAX_DOCUMENT = 500_000  # characters
MAX_PARAGRAPH = 10_000  # a longer one takes quadratic time to break into lines
_MAX_SUMMARY = 1000
_FENCE_COLUMNS = 86
_TABLE_COLUMNS = 76  # letters that surely fit across a page
_OUTSIDE = re.compile(r"(https?|mailto):", re.IGNORECASE)
_NOT_IN_DOCSTRINGS = "math_inline math_block link image reference escape entity smartquotes blockquote".split()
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
        self._parser.use(
            dollarmath_plugin, allow_labels=False, allow_space=False, allow_digits=False, double_inline=True
        )
        self._parser.core.ruler.before("inline", "limit", _limit_paragraphs)
        self._parser.inline.ruler.before("emphasis", "mask", _mask_as_text)
        self._parser.validateLink = lambda url: True  # type: ignore[method-assign]  # _link and _image decide, and report

    def summary(self, text: str, context: Context) -> Markup:
        """One line. It often comes from a docstring, where `__init__`, `a*b*c` and `$1` are not markup."""
        text = masked(text)
        text = text if len(text) <= _MAX_SUMMARY else f"{text[:_MAX_SUMMARY]}…"
        with self._parser.reset_rules():
            self._parser.disable(["math_inline", "link", "image", "smartquotes"])
            tokens = self._parser.parseInline(_ROLE.sub("`", text))
        _keep_literal(tokens)
        return self._render(tokens, context, ())

    def docstring(self, text: str, context: Context) -> Markup:
        """A docstring, in which only plain markup counts, so that all its text is shown."""
        with self._parser.reset_rules():
            self._parser.disable(_NOT_IN_DOCSTRINGS)
            tokens = self._parser.parse(_ROLE.sub("`", masked(as_markdown(text))), {"name": context.name})
        _keep_literal(tokens)
        _fit_tables(tokens)
        for token in tokens:
            token.tag = "h5" if token.type.startswith("heading_") else token.tag
        return self._render(tokens, context, ())

    def document(self, text: str, context: Context, level: int, renumber: bool = True) -> tuple[Markup, list[Heading]]:
        """A whole text and its highest headings, which get `level`. Unless `renumber`, those are the `#` ones."""
        if len(text) > MAX_DOCUMENT:
            raise JodError(f"its document has over {MAX_DOCUMENT:,} characters", "Shorten it.", context.name)
        tokens = self._parser.parse(masked(text), {"name": context.name})
        levels = [token.tag for token in tokens if token.type == "heading_open"]
        has_title = bool(tokens) and tokens[0].tag == "h1" and levels.count("h1") == 1
        if has_title and _plain(tokens[1]).casefold() in (context.name.casefold(), "overview"):
            del tokens[:3]  # the page says it already
        _fit_tables(tokens)
        headings = _place_headings(tokens, context.anchor, level, renumber)
        html = self._render(tokens, context, [heading.anchor for _, heading in headings])
        return html, [heading for tag, heading in headings if tag == f"h{level}"]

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
        for token in tokens:
            if token.type == "link_open":
                self._link(link := token, context, anchors)
            elif token.type == "link_close" and link:
                token.tag, link = link.tag, None
            elif token.type == "image":
                _replace(token, self._image(token, context))
            elif token.type.startswith("math_inline"):
                _replace(token, self._formula(token, context))
            elif token.type == "code_inline" and not link:
                anchor, text = context.find(re.sub(r"\(.*\)$", "", token.content)), breakable(token.content, 24)
                is_link = anchor and anchor != context.anchor
                html = '<a class="use name" href="#{0}">{1}</a>' if is_link else "<code>{1}</code>"
                _replace(token, Markup(html).format(anchor, text))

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
        if address.startswith(tuple(f"data:{media};" for media in MEDIA_TYPES.values())):
            return Markup('<img src="{}" alt="{}">').format(address, text)
        return self.image(unquote(address).removeprefix("text:").removeprefix("./"), text, context)

    def image(self, name: str, text: str, context: Context) -> Markup:
        """A stored image; or `text`, if there is none to show."""
        data = context.read(name) if is_image(name) else None
        if data is not None and (url := image_url(name, data)):
            return Markup('<img src="{}" alt="{}">').format(url, text)
        cause = "it is no PNG, JPEG, GIF, WebP or SVG that `jod put` has stored"
        cause = cause if data is None else f"it is damaged, or has over {MAX_PIXELS:,} pixels"
        self.notes.append(f"{context.name}: the image {name[:80]!r} is left out: {cause}")
        return Markup('<span class="refused">[image: {}]</span>').format(text or name[:80])

    def _formula(self, token: Token, context: Context) -> Markup:
        tex = token.content.strip()
        try:
            return draw_formula(tex, inline=token.type == "math_inline")
        except Exception as error:  # the two TeX libraries share no base class for bad input
            self.notes.append(
                f"{context.name}: the formula {tex[:80]!r} is shown as text: {str(error) or 'it is incomplete'}"
            )
            return Markup("<code>{}</code>").format(tex)


def _keep_literal(blocks: list[Token]) -> None:
    """`__init__` and `a*b*c` are not emphasis."""
    for block in blocks:
        literal: list[bool] = []
        for before, token in pairwise([Token("text", "", 0), *(block.children or ())]):
            if token.nesting > 0:
                literal.append(token.markup.startswith("_") or bool(re.search(r"[\w)\]]$", before.content)))
            if token.nesting and (literal[-1] if token.nesting > 0 else literal.pop()):
                _replace(token, token.markup)


def _limit_paragraphs(state: StateCore) -> None:
    for token in state.tokens:
        if token.type == "inline" and len(re.sub(r"\]\(data:[^)]*", "", token.content)) > MAX_PARAGRAPH:
            cause = f"its document has a paragraph of over {MAX_PARAGRAPH:,} characters"
            raise JodError(cause, "Split it, or fence it as code.", state.env["name"])


def _mask_as_text(state: StateInline, silent: bool) -> bool:
    """Markdown would take the stars of two masks for emphasis, and print neither."""
    if found := state.src.startswith(MASK, state.pos, state.posMax):
        state.pending += "" if silent else MASK
        state.pos += len(MASK)
    return found


def _fit_tables(tokens: list[Token]) -> None:
    """A table whose longest words cannot stand side by side would run off the page, so its columns get shares."""
    starts = [at for at, token in enumerate(tokens) if token.type == "table_open"]
    ends = [at for at, token in enumerate(tokens) if token.type == "table_close"]
    for start, end in zip(starts, ends, strict=True):
        heads = [token for token in tokens[start:end] if token.type == "th_open"]
        cells = [_plain(token) for token in tokens[start:end] if token.type == "inline"]
        columns = [cells[at :: len(heads)] for at in range(len(heads))]
        words = [max(map(len, " ".join(column).split()), default=0) for column in columns]
        if sum(words) + 3 * len(words) > _TABLE_COLUMNS:
            tokens[start].attrs["class"] = "wide crowded"
            lengths = [max(map(len, column)) for column in columns]
            shares = [min(word, 13) + min(length, 120) / 10 + 3 for word, length in zip(words, lengths, strict=True)]
            for head, share in zip(heads, shares, strict=True):
                head.attrJoin("style", f"; width: {share / sum(shares):.1%}")


def _place_headings(tokens: list[Token], prefix: str, level: int, renumber: bool) -> list[tuple[str, Heading]]:
    highest = (
        min((int(token.tag[1]) for token in tokens if token.type == "heading_open"), default=level) if renumber else 1
    )
    headings: dict[str, tuple[str, Heading]] = {}
    for position, token in enumerate(tokens):
        if token.type.startswith("heading_"):
            token.tag = f"h{min(6, int(token.tag[1]) - highest + level)}"
        if token.type == "heading_open":
            text = _plain(tokens[position + 1])
            anchor = f"{prefix}--{_slug(text)}"
            token.attrs["id"] = anchor = f"{anchor}-{position}" if anchor in headings else anchor
            headings[anchor] = token.tag, Heading(anchor, text)
    return list(headings.values())


def breakable(name: str, room: int) -> Markup:
    """A name that may be broken between its words, if it is longer than `room`."""
    words = re.split(r"(?<=[^_][._/])(?=[^_])|(?<=[a-z])(?=[A-Z])", name)
    parts = (Markup('<span class="part-of-name">{}</span>').format(word) for word in words)
    return Markup("<wbr>").join(parts) if len(name) > room and " " not in name else escape(name)


def anchor_text(name: str) -> str:
    """A name in the characters that are safe in an id, a URL and a PDF destination alike."""
    return re.sub(r"[^\w.-]", lambda found: f"-{ord(found[0]):x}-", name, flags=re.ASCII)


def _slug(heading: str) -> str:
    return anchor_text(re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-"))


def _plain(token: Token) -> str:
    return "".join(child.content for child in token.children or ())


def _replace(token: Token, html: str) -> None:
    """Have a token render as `html`, which is escaped unless it is Markup."""
    token.type, token.content, token.children = "html_inline", str(escape(html)), None
