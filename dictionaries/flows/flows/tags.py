"""Tags: `{{ vars.name }}` and its paths, filters and lists."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

from utils.errors import UserError

from flows.queries import QUOTED_TEXT, compiled_query
from flows.values import text_of

MAX_TAG_TEXTS = 1_000_000  # The most texts that the lists in one field may multiply to.
MAX_TAGS = 2_000  # The most tags in one text.
MAX_TAG_LENGTH = 2_000  # The most characters in one tag.
HOLE = "\0"  # Marks a tag's place in a command or SQL, neither of which can hold this character.

_FILTER = rf"\|\s*(?:(raw)|default\(\s*({QUOTED_TEXT}|[-\w.]+)\s*\))\s*\Z"  # The last filter of a tag.
_STEP = r"""\.([\w-]+)|\[(-?\d+)\]|\['([^'\\]*)'\]|\["([^"\\]*)"\]"""  # A step of a path to one key or item.


class Tag(NamedTuple):
    """One tag. Its path is `steps`, each to one key or item, and then any `query` that needs JSONPath in full."""

    source: str
    steps: tuple[str, ...]
    query: str = ""
    raw: bool = False
    default: str | None = None

    def name_in(self, root: str) -> str | None:
        """The var or environment variable that the tag reads, if `root` is its root."""
        return self.steps[1] if len(self.steps) > 1 and self.steps[0] == root else None


class Filled(NamedTuple):
    """A tag with one of its texts."""

    tag: Tag
    text: str


@lru_cache(maxsize=4096)
def split_tags(text: str) -> tuple[str | Tag, ...]:
    """Cut a text into its literal pieces and its tags.

    >>> [getattr(piece, "steps", piece) for piece in split_tags("a{{ $.vars.b[0] }}{{! note }}")]
    ['a', ('vars', 'b', '0')]
    """
    pieces: list[str | Tag] = []
    at = 0
    if text.count("{{") > MAX_TAGS:
        raise UserError(f"one text has more than {MAX_TAGS:,} tags")
    while (start := text.find("{{", at)) >= 0:
        end = text.find("}}", start + 2)
        if end < 0:
            raise UserError(f"the tag that starts {text[start : start + 30]!r} is not closed with }}}}")
        if quoted := re.compile(rf"(?:[^{{}}\"'!]|{QUOTED_TEXT})*+(?=\}}\}})").match(text, start + 2):
            end = quoted.end()  # braces in a string do not close the tag
        inside = text[start + 2 : end].strip()
        pieces.append(text[at:start])
        at = end + 2
        if not inside.startswith("!"):  # which marks a comment
            pieces.append(_parse_tag(text[start:at], inside))
    return tuple(piece for piece in [*pieces, text[at:]] if piece)


def lone_tag(text: str) -> Tag | None:
    """The tag that is all of a text, if one is."""
    pieces = split_tags(text)
    return pieces[0] if len(pieces) == 1 and isinstance(pieces[0], Tag) else None


def _parse_tag(source: str, path: str) -> str | Tag:
    """A tag, or the text that it quotes."""
    if len(source) > MAX_TAG_LENGTH:
        raise UserError(f"the tag that starts {source[:30]!r} has more than {MAX_TAG_LENGTH:,} characters")
    raw, default = False, None
    while "|" in path and (found := re.search(_FILTER, path)):
        raw, path = raw or bool(found[1]), path[: found.start()].rstrip()
        default = _unquoted(found[2]) if found[2] else default
    if re.fullmatch(QUOTED_TEXT, path):
        return _unquoted(path)
    if "|" in re.sub(rf"{QUOTED_TEXT}|\|\|", "", path):
        raise UserError(f'{source} has an unknown filter. There are `raw` and `default("text")`.')
    path = path[1:] if path.startswith("$") else f".{path}"
    steps = []
    while found := re.match(_STEP, path):
        steps.append(found[found.lastindex or 0])
        path = path[found.end() :]
    if not steps and not source.lstrip("{ ").startswith("$"):
        raise UserError(f'{source} is not a path. Write {{{{ "{{{{" }}}} for two braces that start no tag.')
    if steps and steps[0] not in ("vars", "env", "etl"):
        steps.insert(0, "vars")
    if path:
        compiled_query(path, source)
    return Tag(source, tuple(steps), path, raw, default)


def _unquoted(text: str) -> str:
    """The text of a string in a tag."""
    return re.sub(r"""\\(["'\\])""", r"\1", text[1:-1]) if text[0] in "\"'" else text


def tag_value(tag: Tag, context: dict[str, Any]) -> Any:
    """What a tag finds: None for nothing, and a list for the matches of a query."""
    value: Any = context
    for step in tag.steps:
        value = step_into(value, step)
    if tag.query:
        query = re.sub(r"(?<!\.)\.length$", "", tag.query)
        matches = compiled_query(query, tag.source).finditer(value) if isinstance(value, dict | list) else ()
        if len(found := [match.obj for match in islice(matches, MAX_TAG_TEXTS + 1)]) > MAX_TAG_TEXTS:
            raise UserError(f"{tag.source} has more than {MAX_TAG_TEXTS:,} matches")
        found = found if query == tag.query else [step_into(match, "length") for match in found]
        value = found[0] if len(found) == 1 and isinstance(found[0], list) else found
    return tag.default if tag.default is not None and value in (None, []) else value


def is_missing(tag: Tag, context: dict[str, Any]) -> bool:
    """Whether a tag names a key or item that is not there, or searches plain text. A null is there.

    >>> [is_missing(lone_tag(tag), {"vars": {"a": None, "b": "text"}}) for tag in ("{{a}}", "{{c}}", "{{b.id}}")]
    [False, True, True]
    """
    value: Any = context
    for step in tag.steps:
        if value is None:
            return False
        if (value := step_into(value, step, missing=...)) is ...:
            return True
    return bool(tag.query) and not isinstance(value, dict | list | None)


def step_into(value: Any, step: str, missing: object = None) -> Any:
    """A key, an item or the length of a value, or else `missing`."""
    if isinstance(value, dict):
        return value.get(step, missing)
    if isinstance(value, list | str) and step == "length":
        return len(value)
    if isinstance(value, list) and re.fullmatch(r"-?\d{1,18}", step) and -len(value) <= int(step) < len(value):
        return value[int(step)]
    return missing


class Fillings:
    """Each way to fill the tags. A list as long as the texts so far pairs with them, and any other multiplies.

    >>> lists = {"n": [1, 2], "s": ["p", "q", "r"]}
    >>> ways = Fillings(split_tags("{{n}}{{s}}"), lambda tag: lists[tag.steps[1]])
    >>> [joined(ways.row(index)) for index in range(ways.count)]
    ['1p', '2p', '1q', '2q', '1r', '2r']
    """

    def __init__(self, pieces: Sequence[str | Tag], find: Callable[[Tag], Any]) -> None:
        self.count = 1
        # Each piece's options, and the number of rows for which it keeps to one of them.
        self.columns: list[tuple[Sequence[str | Filled], int]] = []
        for piece in pieces:
            options = [piece] if isinstance(piece, str) else _tag_texts(piece, find(piece))
            pairs = len(options) == self.count
            self.columns.append((options, 1 if pairs else self.count))
            self.count *= 1 if pairs else len(options)
            if self.count > MAX_TAG_TEXTS:
                raise UserError(f"its lists multiply to more than {MAX_TAG_TEXTS:,} texts")

    def row(self, index: int) -> list[str | Filled]:
        return [options[index // stay % len(options)] for options, stay in self.columns]

    def size(self) -> int:
        """About how many characters the rows hold in all, counting one for an empty piece."""
        return sum((len(joined(options)) // len(options) + 1) * self.count for options, _ in self.columns if options)


def _tag_texts(tag: Tag, value: Any) -> Sequence[str | Filled]:
    """A tag's one text, or those of its list."""
    return [Filled(tag, text_of(item)) for item in (value if isinstance(value, list) else [value])]


def path_parts(pieces: Sequence[str | Tag]) -> Iterator[tuple[Tag, bool]]:
    """The tags that stand for whole parts of a path, each with whether it is the first part.

    >>> [(tag.source, is_first) for tag, is_first in path_parts(split_tags('rm "{{a}}"/* x/{{b}} y/{{c}}.csv {{d}}'))]
    [('{{a}}', True), ('{{b}}', False)]
    """
    texts = [piece if isinstance(piece, str) else "x" for piece in ["", *pieces, ""]]
    for before, piece, after in zip(texts, pieces, texts[2:], strict=False):
        left, right = before.rstrip("\"'")[-1:], after.lstrip("\"'")[:1]
        if isinstance(piece, Tag) and left in " \t\n=<>/" and right in " \t\n;*/" and "/" in (left, right):
            yield piece, left != "/"


def required_text(text: str, variables: dict[str, Any]) -> str:
    """A text outside the entries, whose tags must each find one value in `variables` or the environment."""

    def find(tag: Tag) -> str:
        if (value := tag_value(tag, {"vars": variables, "env": dict(os.environ)})) is None:
            raise UserError(f"{tag.source} is not set")
        return text_of(value)

    return joined(Fillings(split_tags(text), find).row(0))


def with_holes(pieces: Sequence[str | Filled]) -> tuple[str, list[Filled]]:
    """The text with `raw` tags pasted and a HOLE for each other tag, and those other tags."""
    if HOLE in joined(pieces):
        raise UserError("a command cannot carry a NUL character")
    guarded = {at: piece for at, piece in enumerate(pieces) if isinstance(piece, Filled) and not piece.tag.raw}
    return joined([HOLE if at in guarded else piece for at, piece in enumerate(pieces)]), list(guarded.values())


def joined(pieces: Sequence[str | Filled], trim: bool = False) -> str:
    """The text of filled pieces. With `trim`, as in a path, values lose their final newlines."""
    return "".join(
        piece if isinstance(piece, str) else piece.text.rstrip("\r\n") if trim else piece.text for piece in pieces
    )
