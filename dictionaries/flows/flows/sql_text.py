"""Puts values into MySQL's SQL so that they stay data."""

import re
from collections.abc import Sequence

from utils.errors import UserError

from flows.tags import HOLE, Filled, with_holes

# A string, a quoted name, a comment (but not the kind that MySQL runs), or a tag that stands bare.
_SQL_TOKEN = r"""(?s)(['"])(?:\\.|(?!\1).)*\1?|`[^`]*`?|(?:#|--(?=\s))[^\n]*|/\*(?!M?!).*?(?:\*/|\Z)|\0"""


def mysql_text(pieces: Sequence[str | Filled]) -> str:
    """SQL with its tags filled. In quotes a value is escaped. A bare one must be names or numbers.

    A tag that is `raw`, or is the whole text, is pasted as it is.
    """
    marked, guarded = with_holes(pieces)
    if marked.strip() == HOLE:
        return guarded[0].text
    tags = iter(guarded)

    def fill(token: re.Match[str]) -> str:
        quote = token[0][0]
        if quote in "'\"":
            # A backslash before the tag is a character, and must not escape the value's first.
            return re.sub(r"(?s)(\\?)\0|\\.", lambda at: in_string(at, quote), token[0])
        if quote == "`":
            return re.sub(HOLE, lambda _: next(tags).text.rstrip("\r\n").replace("`", "``"), token[0])
        return _bare_sql(next(tags)) if quote == HOLE else re.sub(HOLE, lambda _: next(tags).text[:0], token[0])

    def in_string(found: re.Match[str], quote: str) -> str:
        if found[1] is None:
            return found[0]
        return found[1] * 2 + next(tags).text.replace("\\", "\\\\").replace(quote, quote * 2).replace("\r", "\\r")

    return re.sub(_SQL_TOKEN, fill, marked)


def _bare_sql(filled: Filled) -> str:
    """The value of a tag that no quotes protect."""
    value = filled.text.strip()
    if not re.fullmatch(r"(?:-?[\w.$:]|/\w|, ?(?=[-\w]))*", value):
        remedy = "Put the tag in 'quotes', or add `| raw` if you trust its value."
        raise UserError(f"{filled.tag.source} stands bare in SQL, and its value is not a name or a number", remedy)
    return value
