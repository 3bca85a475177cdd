"""Puts values into MySQL's SQL and into ECL so that they stay data, and reads what MySQL's client prints."""

import re
from collections.abc import Sequence

from etl.sql import Dialect, escape_quoted, scan_sql
from utils.errors import UserError

from flows.tags import HOLE, Filled, with_holes

# What mysql prints for the characters that would break its rows.
CLIENT_ESCAPES = {"t": "\t", "n": "\n", "0": "\0", "\\": "\\"}
# HPCC's language, which quotes and comments much as SQL does, but has no doubled quote.
ECL = Dialect(backslashes=True, nested_comments=False, extras=frozenset(), line_comment="//")


def query_text(pieces: Sequence[str | Filled], dialect: Dialect) -> str:
    """A query with its tags filled. In quotes a value is escaped, and a bare one must be names or numbers.

    A tag that is `raw`, or is the whole text, is pasted as it is.
    """
    marked, guarded = with_holes(pieces)
    if marked.strip() == HOLE:
        return guarded[0].text
    if not guarded:
        return marked
    tags, out = iter(guarded), []
    for kind, text in scan_sql(marked, dialect):
        *parts, last = text.split(HOLE)
        for before, filled in zip(parts, tags, strict=False):
            if kind == "quoted":
                out += [before, _in_quotes(filled.text, text[0], before, dialect)]
            else:
                out += [before, "" if kind == "comment" else _bare_sql(filled)]
        out.append(last)
    return "".join(out)


def _in_quotes(value: str, quote: str, before: str, dialect: Dialect) -> str:
    """A value as it is written between quote marks, just after the author's text `before`."""
    if not dialect.has_escapes(quote):
        return escape_quoted(value.rstrip("\r\n") if quote == "`" else value, quote, backslashes=False)
    loose_backslash = "\\" * ((len(before) - len(before.rstrip("\\"))) % 2)  # it must not escape the value's start
    if dialect is ECL:
        return loose_backslash + escape_quoted(value, quote, backslashes=True)
    # A doubled quote is right in any sql_mode, so the server need not be asked for a value that has only those.
    return loose_backslash + value.replace(quote, quote * 2).replace("\\", "\\\\").replace("\r", "\\r")


def _bare_sql(filled: Filled) -> str:
    """The value of a tag that no quotes protect."""
    value = filled.text.strip()
    if not re.fullmatch(r"(?:-?[\w.$:]|/\w|, ?(?=[-\w]))*", value):
        remedy = "Put the tag in 'quotes', or add `| raw` if you trust its value."
        raise UserError(f"{filled.tag.source} stands bare in the query, and its value is no name or number", remedy)
    return value


def unescaped(printed: str) -> str:
    r"""The values in what mysql prints, without its escapes.

    >>> print(unescaped(r"C:\\new"))
    C:\new
    """
    return re.sub(r"\\([tn0\\])", lambda found: CLIENT_ESCAPES[found[1]], printed)
