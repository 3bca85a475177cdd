"""Unified diffs of entries, for people to read."""

import difflib
import re
from collections.abc import Iterable
from itertools import pairwise

from jodpy.errors import BadSource
from jodpy.store import layout
from jodpy.store.dictionary import digest
from jodpy.store.entries import Entry

_MOST_WORK = 20_000_000  # changed places times lines, which is what difflib's time grows with


def unified(old: Entry | str | None, new: Entry | str | None, old_label: str, new_label: str) -> str:
    """The difference between two entries or texts. Empty if there is none."""
    before, after = (re.findall(r".*\n|.+", _readable(state)) for state in (old, new))
    lines = _hunks(before, after)
    text = "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)
    are_namesakes = not (isinstance(old, Entry) and isinstance(new, Entry)) or old.name == new.name
    if not text and old != new and are_namesakes:
        is_notebook = isinstance(new, Entry) and new.kind == "module" and new.source.is_notebook
        rest = "Markdown, tags or origin" if is_notebook else "line endings, encoding or origin"
        text = f"(only its {rest} differ)\n" if old and new else "(it is empty)\n"
    return text and f"--- {old_label}\n+++ {new_label}\n{text}"


def _hunks(before: list[str], after: list[str]) -> Iterable[str]:
    places = len(set(pairwise(before)) - set(pairwise(after)))
    if places * len(after) <= _MOST_WORK:
        return list(difflib.unified_diff(before, after))[2:]
    return [f"@@ -1,{len(before)} +1,{len(after)} @@\n", *(f"-{x}" for x in before), *(f"+{x}" for x in after)]


def _readable(state: Entry | str | None) -> str:
    if not isinstance(state, Entry):
        return state or ""
    try:
        return state.source.text() if state.kind == "module" else layout.content_of(state).decode()
    except (UnicodeDecodeError, BadSource):
        return f"({len(state.data):,} bytes that are not text, SHA-256 {digest(state.data)[:12]})\n"
