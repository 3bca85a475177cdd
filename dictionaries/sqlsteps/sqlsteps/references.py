"""Scans a job's SQL, in which variables, calls and uses of templates are kept whole."""

from collections.abc import Iterator

from etl.sql import STANDARD_SQL, Dialect, SqlPiece, scan_sql

from sqlsteps.limits import MOST_REFERENCE_NESTING


def nested_braces(depth: int) -> str:
    """Make a pattern for text in which braces are balanced, to a depth."""
    return rf"(?:[^{{}}]++|\{{{nested_braces(depth - 1)}\}})*+" if depth else "[^{}]*+"


# What a reference may hold between its own braces.
INSIDE_REFERENCE = nested_braces(MOST_REFERENCE_NESTING - 1)
# A variable, a call or a template's use. Quotes, dashes and semicolons inside it are its own.
REFERENCE_PATTERN = rf"[$@]\{{(?=\s*+(?:\w++\s*+[:(}}]|\w*+\$\{{)){INSIDE_REFERENCE}\}}"


def scan_job_sql(sql: str, dialect: Dialect = STANDARD_SQL) -> Iterator[SqlPiece]:
    """Cut SQL into pieces, never inside a `${..}` or `@{..}`.

    >>> [piece.text for piece in scan_job_sql("select ${a:--};")]
    ['select ${a:--}', ';']
    """
    return scan_sql(sql, dialect, REFERENCE_PATTERN)


def without_semicolons(sql: str, dialect: Dialect = STANDARD_SQL) -> str:
    """Delete the semicolons that are outside quotes and comments.

    >>> without_semicolons("select ';';")
    "select ';'"
    """
    return "".join(piece.text for piece in scan_sql(sql, dialect) if piece.kind != "semicolon").strip()


def halve_percents(sql: str, dialect: Dialect = STANDARD_SQL) -> str:
    """Turn `%%` into `%` in each statement that has every `%` doubled, comments aside.

    >>> halve_percents("select 7 %% 4; select '%%', 7 % 4")
    "select 7 % 4; select '%%', 7 % 4"
    """
    statements: list[list[SqlPiece]] = [[]]
    for piece in scan_job_sql(sql, dialect):
        statements[-1].append(piece)
        if piece.kind == "semicolon":
            statements.append([])
    texts = []
    for pieces in statements:
        text = "".join(piece.text for piece in pieces)
        lone = any("%" in piece.text.replace("%%", "") for piece in pieces if piece.kind != "comment")
        texts.append(text if lone else text.replace("%%", "%"))
    return "".join(texts)
