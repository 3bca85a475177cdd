"""Tells a statement's code from its comments and quoted text, by each engine's own rules."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from utils.errors import UserError


def nested_braces(depth: int) -> str:
    """Make a pattern for text in which braces are balanced, to a depth."""
    return rf"(?:[^{{}}]++|\{{{nested_braces(depth - 1)}\}})*+" if depth else "[^{}]*+"


# A variable, a call or a template's use. Quotes, dashes and semicolons inside it are its own.
REFERENCE_PATTERN = rf"[$@]\{{(?=\s*(?:\w+\s*[:(}}]|\w*\$\{{)){nested_braces(6)}\}}"


class Dialect(NamedTuple):
    """How an engine quotes and comments."""

    name_quote: str = '"'
    backslashes: bool = False  # whether one starts an escape inside quotes
    nested_comments: bool = True
    extras: frozenset[str] = frozenset({"dollar", "escaped"})  # the rarer kinds of piece that it has

    def literal(self, text: str) -> str:
        """Write text as a string literal."""
        return f"'{escape_quoted(text, chr(39), self.backslashes)}'"

    def quote(self, name: str) -> str:
        """Write a name so that it stays a name whatever it holds."""
        return self.name_quote + escape_quoted(name, self.name_quote, self.backslashes) + self.name_quote


# The quoting of PostgreSQL and DuckDB.
STANDARD_SQL = Dialect()


class SqlPiece(NamedTuple):
    """A run of code, a comment, a semicolon, or one quoted text with its quotes."""

    kind: str
    text: str


def escape_quoted(text: str, quote: str, backslashes: bool) -> str:
    """Make text safe between two quote marks.

    >>> print(escape_quoted("O'Neill", "'", backslashes=False))
    O''Neill
    """
    if backslashes and quote != "`":
        return text.replace("\\", "\\\\").replace(quote, f"\\{quote}").replace("\n", "\\n").replace("\r", "\\r")
    return text.replace(quote, quote * 2)


@cache
def piece_pattern(dialect: Dialect, references: bool) -> re.Pattern[str]:
    """Compile the pattern that finds the next piece that is not plain code."""
    reference = f"{REFERENCE_PATTERN}|" if references else ""

    def quoted(mark: str, backslashes: bool) -> str:
        escape = r"\\.|" if backslashes else ""
        return f"{mark}(?:{reference}{escape}[^{mark}]|{mark}{mark})*+{mark}?"

    extras = {
        "dollar": r"(?<![\w$])(?P<tag>\$(?:[^\W\d]\w*)?\$)(?:.*?(?P=tag)|.*)",
        "escaped": r"(?<!\w)[eE]" + quoted("'", True),
        "raw": r"""(?<!\w)[rR](?:'[^']*'|"[^"]*")""",
        "bracket": r"\[[^\]]*\]",
        "hash": r"#(?!\{)[^\n]*",
    }
    kinds = {kind: extras[kind] for kind in sorted(dialect.extras)} | {
        "line": r"--[^\n]*",
        "block": r"/\*",
        "semicolon": ";",
        "quoted": "|".join([quoted("'", dialect.backslashes), quoted('"', dialect.backslashes), quoted("`", False)]),
    }
    return re.compile(reference + "|".join(f"(?P<{kind}>{pattern})" for kind, pattern in kinds.items()), re.DOTALL)


def scan_sql(sql: str, dialect: Dialect = STANDARD_SQL, references: bool = False) -> Iterator[SqlPiece]:
    """Cut SQL into pieces that add up to it. With `references`, each `${..}` and `@{..}` is kept whole.

    >>> [piece.kind for piece in scan_sql("select '--;' -- why")]
    ['code', 'quoted', 'code', 'comment']
    """
    pattern, start, position = piece_pattern(dialect, references), 0, 0
    while found := pattern.search(sql, position):
        kind, position = found.lastgroup, found.end()
        if kind is None:
            continue
        if kind == "block":
            position = comment_end(sql, position, dialect.nested_comments)
        if start < found.start():
            yield SqlPiece("code", sql[start : found.start()])
        yield SqlPiece("comment" if kind in ("line", "block", "hash") else kind, sql[found.start() : position])
        start = position
    if start < len(sql):
        yield SqlPiece("code", sql[start:])


def comment_end(sql: str, start: int, nested: bool) -> int:
    """Find the end of the block comment whose text starts at a position."""
    depth = 1
    for mark in re.compile(r"\*/|/\*" if nested else r"\*/").finditer(sql, start):
        depth += 1 if mark[0] == "/*" else -1
        if not depth:
            return mark.end()
    raise UserError("a /* comment is not closed", "Close it before the next step's header.")


def split_statements(sql: str, dialect: Dialect = STANDARD_SQL, references: bool = False) -> list[str]:
    """Split SQL at its semicolons, leaving out what is only comments. A trigger or a routine stays whole.

    >>> split_statements("insert into t values (';'); delete from t; -- done")
    ["insert into t values (';')", 'delete from t']
    """
    statements: list[str] = []
    pieces: list[SqlPiece] = []
    for piece in [*scan_sql(sql, dialect, references), None]:
        if piece and (piece.kind != "semicolon" or in_open_block(pieces)):
            pieces.append(piece)
            continue
        if any(each.kind != "comment" and each.text.strip() for each in pieces):
            statements.append("".join(each.text for each in pieces).strip())
        pieces = []
    return statements


def in_open_block(pieces: list[SqlPiece]) -> bool:
    """Tell whether a statement so far ends inside the BEGIN .. END of a trigger or a routine."""
    code = " ".join(piece.text for piece in pieces if piece.kind == "code").lower()
    if not re.match(r"\s*create\s+(\w+\s+){0,2}(trigger|function|procedure)\b", code):
        return False
    return len(re.findall(r"\b(?:begin|case)\b", code)) > len(re.findall(r"\bend\b", code))


def without_semicolons(sql: str, dialect: Dialect = STANDARD_SQL) -> str:
    """Delete the semicolons that are outside quotes and comments.

    >>> without_semicolons("select ';';")
    "select ';'"
    """
    return "".join(piece.text for piece in scan_sql(sql, dialect) if piece.kind != "semicolon").strip()


def code_words(sql: str, dialect: Dialect = STANDARD_SQL) -> list[str]:
    """List the keywords and bare names of a statement, in lower case.

    >>> code_words("/* a */ SELECT 'b' FROM dw.t")
    ['select', 'from', 'dw', 't']
    """
    code = " ".join(piece.text for piece in scan_sql(sql, dialect) if piece.kind == "code")
    return re.findall(r"\w+", code.lower())


def only_reads(sql: str, dialect: Dialect = STANDARD_SQL) -> bool:
    """Tell whether a statement is a query that could stand inside another.

    >>> only_reads("select t.update from t"), only_reads("with t as (select 1) insert into u from t")
    (True, False)
    """
    words = code_words(sql, dialect)
    writes = re.search(r"\b(into|insert overwrite|delete from|update (\w+ ){0,6}set)\b", " ".join(words))
    return bool(words) and words[0] in ("select", "with", "values", "from", "table") and not writes


def halve_percents(sql: str, dialect: Dialect = STANDARD_SQL) -> str:
    """Turn `%%` into `%` in each statement that has every `%` doubled, comments aside.

    >>> halve_percents("select 7 %% 4; select '%%', 7 % 4")
    "select 7 % 4; select '%%', 7 % 4"
    """
    statements: list[list[SqlPiece]] = [[]]
    for piece in scan_sql(sql, dialect, references=True):
        statements[-1].append(piece)
        if piece.kind == "semicolon":
            statements.append([])
    texts = []
    for pieces in statements:
        text = "".join(piece.text for piece in pieces)
        lone = any("%" in piece.text.replace("%%", "") for piece in pieces if piece.kind != "comment")
        texts.append(text if lone else text.replace("%%", "%"))
    return "".join(texts)
