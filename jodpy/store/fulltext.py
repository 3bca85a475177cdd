"""Ranked full-text search. Its index is built in memory for each search: `put` pays nothing, and no trace is left."""

import re
from collections.abc import Iterable
from contextlib import closing

from jodpy.errors import UsageError

_HUMPS = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")
_WEIGHTS = {"name": 10, "summary": 5, "document": 2, "code": 1}


def ranked(query: str, items: Iterable[tuple[str, str, str, str]]) -> list[int]:
    """The positions of the (name, summary, document, code) items that hold every term, best first.

    A term is a word, a "phrase", or a prefix*. Words match by their English stems.
    """
    from sqlite_utils import Database  # late, since a plain grep has no need of it

    terms = [
        f'"{" ".join(words)}"{"*" if term.endswith("*") else ""}'
        for term in re.findall(r'"[^"]*"|[^\s"]+', query)
        if (words := re.findall(r"[^\W_]+", term))
    ]
    if not terms:
        raise UsageError("there are no words to search for", "Without `--rank`, grep takes a regular expression.")
    rows = ((number, f"{name} {_HUMPS.sub(' ', name)}", *rest) for number, (name, *rest) in enumerate(items))
    with closing(Database(memory=True, execute_plugins=False)) as database:
        table = database.table("items").create({"number": int, **dict.fromkeys(_WEIGHTS, str)}, pk="number")
        table.insert_all(dict(zip(["number", *_WEIGHTS], row, strict=True)) for row in rows)
        table.enable_fts(list(_WEIGHTS), tokenize="porter")
        ranking = f"bm25({', '.join(map(str, _WEIGHTS.values()))})"
        database.table("items_fts").insert({"items_fts": "rank", "rank": ranking})
        return [row["number"] for row in table.search(" ".join(terms), columns=["number"])]
