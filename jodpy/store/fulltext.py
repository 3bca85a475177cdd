"""Ranked full-text search. Its index is built in memory for each search: `put` pays nothing, and no trace is left."""

import re
import sqlite3
from collections.abc import Iterable
from contextlib import closing

from jodpy.errors import UsageError

_HUMPS = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")
_WEIGHTS = "10, 5, 2, 1"  # name, summary, document, code


def ranked(query: str, items: Iterable[tuple[str, str, str, str]]) -> list[int]:
    """The positions of the (name, summary, document, code) items that hold every term, best first.

    A term is a word, a "phrase", or a prefix*. Words match by their English stems.
    """
    terms = [
        f'"{" ".join(words)}"{"*" if term.endswith("*") else ""}'
        for term in re.findall(r'"[^"]*"|[^\s"]+', query)
        if (words := re.findall(r"[^\W_]+", term))
    ]
    if not terms:
        raise UsageError("there are no words to search for", "Without `--rank`, grep takes a regular expression.")
    rows = ((number, f"{name} {_HUMPS.sub(' ', name)}", *rest) for number, (name, *rest) in enumerate(items))
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute(
            "CREATE VIRTUAL TABLE items USING fts5(name, summary, document, code, content='', tokenize='porter')"
        )
        connection.executemany("INSERT INTO items (rowid, name, summary, document, code) VALUES (?, ?, ?, ?, ?)", rows)
        sql = f"SELECT rowid FROM items WHERE items MATCH ? ORDER BY bm25(items, {_WEIGHTS}), rowid"
        return [number for (number,) in connection.execute(sql, [" ".join(terms)])]
