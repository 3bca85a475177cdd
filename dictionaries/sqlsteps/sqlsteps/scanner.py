"""Tells a statement's code from its comments and quoted text, by each engine's own rules."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from utils.errors import UserError

from sqlsteps.limits import MOST_REFERENCE_NESTING


def nested_braces(depth: int) -> str:
    """Make a pattern for text in which braces are balanced, to a depth."""
    return rf"(?:[^{{}}]++|\{{{nested_braces(depth - 1)}\}})*+" if depth else "[^{}]*+"


# What a reference may hold between its own braces.
INSIDE_REFERENCE = nested_braces(MOST_REFERENCE_NESTING - 1)
# A variable, a call or a template's use. Quotes, dashes and semicolons inside it are its own.
REFERENCE_PATTERN = rf"[$@]\{{(?=\s*+(?:\w++\s*+[:(}}]|\w*+\$\{{)){INSIDE_REFERENCE}\}}"


class Dialect(NamedTuple):
    """How an engine quotes and comments."""

    name_quote: str = '"'
    backslashes: bool = False  # whether one starts an escape inside quotes
    nested_comments: bool = True
    extras: frozenset[str] = frozenset({"dollar", "escaped"})  # the rarer kinds of piece that it has

    def has_escapes(self, quote: str) -> bool:
        """Tell whether a backslash starts an escape between these marks. In Spark's quoted names it does not."""
        return self.backslashes and not quote == self.name_quote == "`"

    def literal(self, text: str) -> str:
        """Write text as a string literal."""
        return "'" + escape_quoted(text, "'", self.backslashes) + "'"

    def quote(self, name: str) -> str:
        """Write a name so that it stays a name whatever it holds."""
        mark = self.name_quote
        return mark + escape_quoted(name, mark, self.has_escapes(mark)) + mark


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
    if backslashes:
        return text.replace("\\", "\\\\").replace(quote, f"\\{quote}").replace("\n", "\\n").replace("\r", "\\r")
    return text.replace(quote, quote * 2)


@cache
def piece_pattern(dialect: Dialect, references: bool) -> re.Pattern[str]:
    """Compile the pattern that finds the next piece that is not plain code."""
    reference = f"{REFERENCE_PATTERN}|" if references else ""

    def quoted(mark: str, backslashes: bool) -> str:
        escape = r"\\.|" if backslashes else ""
        return rf"{mark}(?:[^{mark}\\$@]++|{reference}{escape}[^{mark}]|{mark}{mark})*+{mark}?"

    extras = {
        "dollar": r"(?<![\w$])(?P<tag>\$(?:[^\W\d]\w*)?\$)(?:.*?(?P=tag)|.*)",
        "escaped": r"(?<!\w)[eE]" + quoted("'", True),
        "raw": r"""(?<!\w)[rR](?:'[^']*'|"[^"]*")""",
        "bracket": r"\[[^\]]*\]?",
        "hash": r"#(?!\{)[^\n]*",
    }
    kinds = {kind: extras[kind] for kind in sorted(dialect.extras)} | {
        "line": r"--[^\n]*",
        "block": r"/\*",
        "semicolon": ";",
        "quoted": "|".join(quoted(mark, dialect.has_escapes(mark)) for mark in "'\"`"),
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


def bare_code(sql: str, dialect: Dialect = STANDARD_SQL, with_names: bool = False) -> str:
    """Blank a statement's comments and quoted text, but perhaps not its quoted names. All else keeps its position.

    >>> bare_code("select 'a', " '"b" /* c */ d', with_names=True)
    'select    , "b"         d'
    """
    return "".join(
        text if kind in ("code", "semicolon") or (with_names and text[0] == dialect.name_quote) else " " * len(text)
        for kind, text in scan_sql(sql, dialect)
    )


def split_statements(sql: str, dialect: Dialect = STANDARD_SQL) -> list[str]:
    """Split SQL at its semicolons, leaving out what is only comments. A trigger or a routine stays whole.

    >>> split_statements("insert into t values (';'); delete from t; -- done")
    ["insert into t values (';')", 'delete from t']
    """
    statements, start, end, open_blocks = [], 0, -1, 0
    for code in bare_code(sql, dialect).split(";"):
        end += len(code) + 1
        if open_blocks or re.match(r"(?i)\s*create\s+(\w+\s+){0,2}(trigger|function|procedure)\b", code):
            marks = re.findall(r"(?<![\w.])(?:begin|case|end)\b", code.lower())
            open_blocks = max(open_blocks + len(marks) - 2 * marks.count("end"), 0)
        if not open_blocks or end == len(sql):
            statements.append(sql[start:end].strip())
            start = end + 1
    return [each for each in statements if not is_blank(each, dialect)]


def is_blank(sql: str, dialect: Dialect = STANDARD_SQL) -> bool:
    """Tell whether SQL is only comments and white space."""
    return all(kind == "comment" or text.isspace() for kind, text in scan_sql(sql, dialect))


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
    return re.findall(r"\w+", bare_code(sql, dialect).lower())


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
