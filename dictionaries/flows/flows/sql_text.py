"""Puts values into MySQL's SQL so that they stay data, and reads what its client prints."""

import re
from collections.abc import Sequence

from etl.sql import MYSQL_SQL, scan_sql
from utils.errors import UserError

from flows.tags import HOLE, Filled, with_holes

# What mysql prints for the characters that would break its rows.
CLIENT_ESCAPES = {"t": "\t", "n": "\n", "0": "\0", "\\": "\\"}


def mysql_text(pieces: Sequence[str | Filled], backslashes: bool = True) -> str:
    """SQL with its tags filled. In quotes a value is escaped. A bare one must be names or numbers.

    A tag that is `raw`, or is the whole text, is pasted as it is. `backslashes` says whether the server takes one
    for the start of an escape.
    """
    marked, guarded = with_holes(pieces)
    if marked.strip() == HOLE:
        return guarded[0].text
    if not guarded:
        return marked
    tags, out = iter(guarded), []
    for kind, text in scan_sql(marked, MYSQL_SQL._replace(backslashes=backslashes)):
        *parts, last = text.split(HOLE)
        for before, filled in zip(parts, tags, strict=False):
            if kind == "quoted":
                out += [before, _in_quotes(filled.text, text[0], before, backslashes)]
            else:
                out += [before, "" if kind == "comment" else _bare_sql(filled)]
        out.append(last)
    return "".join(out)


def _in_quotes(value: str, quote: str, before: str, backslashes: bool) -> str:
    """A value as it is written between quote marks, just after the author's text `before`."""
    value = value.replace(quote, quote * 2)
    if quote == "`":
        return value.rstrip("\r\n")
    if not backslashes:
        return value
    loose_backslash = (len(before) - len(before.rstrip("\\"))) % 2  # it must not escape the value's first character
    return "\\" * loose_backslash + value.replace("\\", "\\\\").replace("\r", "\\r")


def _bare_sql(filled: Filled) -> str:
    """The value of a tag that no quotes protect."""
    value = filled.text.strip()
    if not re.fullmatch(r"(?:-?[\w.$:]|/\w|, ?(?=[-\w]))*", value):
        remedy = "Put the tag in 'quotes', or add `| raw` if you trust its value."
        raise UserError(f"{filled.tag.source} stands bare in SQL, and its value is not a name or a number", remedy)
    return value


def unescaped(printed: str) -> str:
    r"""The values in what mysql prints, without its escapes.

    >>> print(unescaped(r"C:\\new"))
    C:\new
    """
    return re.sub(r"\\([tn0\\])", lambda found: CLIENT_ESCAPES[found[1]], printed)
