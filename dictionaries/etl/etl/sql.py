"""SQL as text: quoting, and telling code from comments and literals, by each database's own rules."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from utils.errors import UserError


def escape_quoted(text: str, quote: str, backslashes: bool) -> str:
    """Make text safe between two quote marks.

    >>> print(escape_quoted("O'Neill", "'", backslashes=False))
    O''Neill
    """
    if backslashes:
        return text.replace("\\", "\\\\").replace(quote, f"\\{quote}").replace("\n", "\\n").replace("\r", "\\r")
    return text.replace(quote, quote * 2)


class Dialect(NamedTuple):
    r"""How a database quotes and comments.

    >>> print(STANDARD_SQL.literal(r"C:\it's"), SPARK_SQL.literal(r"C:\it's"), SPARK_SQL.quote("a`b"))
    'C:\it''s' 'C:\\it\'s' `a``b`
    """

    name_quote: str = '"'
    backslashes: bool = False  # whether one starts an escape inside quotes
    nested_comments: bool = True
    extras: frozenset[str] = frozenset({"dollar", "escaped"})  # the rarer kinds of quoted text that it has
    line_comment: str = "--"  # a pattern for the start of one
    block_comment: str = r"/\*"

    def has_escapes(self, quote: str) -> bool:
        """Tell whether a backslash starts an escape between these marks. In backquoted names it may not."""
        return self.backslashes and not (quote == "`" and self.name_quote == "`")

    def literal(self, text: str) -> str:
        """Write text as a string literal."""
        return "'" + escape_quoted(text, "'", self.backslashes) + "'"

    def quote(self, name: str) -> str:
        """Write a name so that it stays a name whatever it holds."""
        mark = self.name_quote
        return mark + escape_quoted(name, mark, self.has_escapes(mark)) + mark


# PostgreSQL and DuckDB.
STANDARD_SQL = Dialect()
# SQLite, which also quotes names in [brackets].
SQLITE_SQL = Dialect(nested_comments=False, extras=frozenset({"bracket"}))
# ClickHouse, which has three kinds of line comment.
CLICKHOUSE_SQL = Dialect(backslashes=True, extras=frozenset({"dollar"}), line_comment=r"--|//|#(?!\{)")
# Spark, which has r'raw' literals.
SPARK_SQL = Dialect("`", backslashes=True, extras=frozenset({"raw"}))
# MySQL and MariaDB, which run what is in /*! ... */.
MYSQL_SQL = Dialect("`", True, False, frozenset(), r"#|--(?=\s)", r"/\*(?!M?!)")

# A BEGIN that opens a block of statements, as it is followed by one. Any other starts a transaction or is a name.
BLOCK_START = re.compile(
    r"(?<![\w.])(?<!update )(?<!into )begin (?=\w+ ?:|(?:atomic|declare|select|insert|update|delete|replace|with|values"
    r"|set|create|drop|alter|truncate|merge|call|execute|use|if|while|for|loop|repeat|case|begin|end|return)\b)"
)
# An END that closes such a block: it stands where a statement would, and names no other construct.
BLOCK_END = re.compile(r"(?:^|\bbegin (?:atomic )?)end\b(?! (?:if|while|for|loop|repeat|case)\b)")


def quote_name(name: str) -> str:
    """Quote a name for standard SQL, so that it stays a name whatever it holds.

    >>> print(quote_name('size "XL" shirts'))
    "size ""XL"" shirts"
    """
    return STANDARD_SQL.quote(name)


def quote_table(table: str) -> str:
    """Quote a table's name, with its schema if it has one.

    >>> print(quote_table("staging.item sales"))
    "staging"."item sales"
    """
    return ".".join(map(quote_name, table.split(".")))


class SqlPiece(NamedTuple):
    """A run of code, a comment, a semicolon, or one quoted text with its quotes."""

    kind: str
    text: str


@cache
def piece_pattern(dialect: Dialect, placeholder: str) -> re.Pattern[str]:
    """Compile the pattern that finds the next piece that is not plain code."""
    skipped = f"{placeholder}|" if placeholder else ""

    def quoted(mark: str, backslashes: bool) -> str:
        escape = r"\\.|" if backslashes else ""
        return rf"{mark}(?:[^{mark}\\$@]++|{skipped}{escape}[^{mark}]|{mark}{mark})*+{mark}?"

    extras = {
        "dollar": r"(?<![\w$])(?P<tag>\$(?:[^\W\d]\w*)?\$)(?:.*?(?P=tag)|.*)",
        "escaped": r"(?<!\w)[eE]" + quoted("'", True),
        "raw": r"""(?<!\w)[rR](?:'[^']*'|"[^"]*")""",
        "bracket": r"\[[^\]]*\]?",
    }
    kinds = {kind: extras[kind] for kind in sorted(dialect.extras)} | {
        "comment": rf"(?:{dialect.line_comment})[^\n]*",
        "block": dialect.block_comment,
        "semicolon": ";",
        "quoted": "|".join(quoted(mark, dialect.has_escapes(mark)) for mark in "'\"`"),
    }
    return re.compile(skipped + "|".join(f"(?P<{kind}>{pattern})" for kind, pattern in kinds.items()), re.DOTALL)


def scan_sql(sql: str, dialect: Dialect = STANDARD_SQL, placeholder: str = "") -> Iterator[SqlPiece]:
    """Cut SQL into pieces that add up to it.

    `placeholder` is a pattern for text that starts with $ or @ and is never cut, whatever it holds.

    >>> [piece.kind for piece in scan_sql("select '--;' -- why")]
    ['code', 'quoted', 'code', 'comment']
    """
    pattern, start, position = piece_pattern(dialect, placeholder), 0, 0
    while found := pattern.search(sql, position):
        kind, position = found.lastgroup, found.end()
        if kind is None:
            continue
        if kind == "block":
            kind, position = "comment", comment_end(sql, position, dialect.nested_comments)
        if start < found.start():
            yield SqlPiece("code", sql[start : found.start()])
        yield SqlPiece(kind, sql[found.start() : position])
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
    raise UserError("a /* comment is not closed", "Close it with */.")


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
    """Split SQL at the semicolons outside brackets and BEGIN ... END, leaving out what is only comments.

    >>> split_statements("insert into t values (';'); delete from t; -- done")
    ["insert into t values (';')", 'delete from t']
    >>> split_statements("create rule r as on insert to t do (select 1; select 2); begin; end")
    ['create rule r as on insert to t do (select 1; select 2)', 'begin', 'end']
    >>> len(split_statements("create trigger g after insert on t begin update t set end = 1; select 1; end; select 2"))
    2
    >>> len(split_statements("begin if true then begin select 1; end; end if; end; select 2", SPARK_SQL))
    2
    """
    statements, start, end, brackets, blocks = [], 0, -1, 0, 0
    for code in bare_code(sql, dialect).split(";"):
        end += len(code) + 1
        words = " ".join(code.lower().split())
        brackets = max(brackets + code.count("(") - code.count(")"), 0)
        blocks = max(blocks + len(BLOCK_START.findall(words)) - len(BLOCK_END.findall(words)), 0)
        if not (brackets or blocks) or end == len(sql):
            statements.append(sql[start:end].strip())
            start = end + 1
    return [statement for statement in statements if not has_no_code(statement, dialect)]


def has_no_code(sql: str, dialect: Dialect = STANDARD_SQL) -> bool:
    """Tell whether SQL is only comments and white space."""
    return all(kind == "comment" or text.isspace() for kind, text in scan_sql(sql, dialect))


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
    writes = re.search(r"\b(into|insert overwrite|delete from|update (\w+ ){0,6}set|as copy .*\bto)\b", " ".join(words))
    return bool(words) and words[0] in ("select", "with", "values", "from", "table") and not writes


def subquery(sql: str) -> str:
    """Write a query so that it can follow FROM, even if it ends in a comment."""
    return f"(\n{sql}\n) as jod_rows"


def limited(sql: str, limit: int | None, dialect: Dialect = STANDARD_SQL) -> str:
    """Add a limit to a query, for a driver that would fetch every row. Any other statement stays as it is.

    >>> limited("select 1", 5).endswith("limit 5"), limited("show tables", 5)
    (True, 'show tables')
    """
    return f"select * from {subquery(sql)} limit {limit}" if limit is not None and only_reads(sql, dialect) else sql
