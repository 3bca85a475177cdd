"""`ls` and `hlpnl`: what is stored, and its summaries."""

import re
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta
from fnmatch import fnmatchcase
from typing import NamedTuple

from jodpy.api.reading import describe, find_or_follow, members
from jodpy.errors import UsageError
from jodpy.program.methods import StoredMethod, method_of, methods_in, methods_of
from jodpy.source.module import LOOSE
from jodpy.store.dictionary import Dictionary, StoredWord
from jodpy.store.path import DictionaryPath, Found, split_revision

WORD_KINDS = ("function", "class", "noun", "test")
LISTED_KINDS = ("word", *WORD_KINDS, "method", "module", "group", "text")

_AGE = re.compile(r"(\d{1,5})\s*([mhdw])")
_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


class Listed(NamedTuple):
    name: str
    kind: str
    dictionary: str
    summary: str


def ls(
    *patterns: str,
    kind: str = "",
    group: str = "",
    ungrouped: bool = False,
    shadowed: bool = False,
    since: str = "",
    before: str = "",
    everywhere: bool = False,
) -> list[Listed]:
    """The stored words and texts, or the things of one `kind`, that match any pattern and all the other filters.

    Methods are listed for the kind `method`, or for a pattern that starts with their class, such as `Client.*`.
    `since` and `before` are about the last change, and take an age such as `7d`, or a date. Built-in
    dictionaries are listed only with a pattern or filter that may mean them, or if they were opened by
    name. `everywhere` lists them, and also the registered dictionaries that are not open.
    """
    if kind and kind not in LISTED_KINDS:
        raise UsageError(f"{kind!r} is not a kind", f"The kinds are {', '.join(LISTED_KINDS)}.")
    ages = [(_moment(text), wanted) for text, wanted in ((since, True), (before, False)) if text]
    with DictionaryPath() as path:
        for pattern in patterns:
            if split_revision(pattern)[1] is not None:
                path.search(pattern)  # takes the path back to that revision
        in_group = (
            {_listed(path, member)[:3] for member in members(path, path.find(group, ["group"]))} if group else None
        )
        with_shipped = bool(patterns or group or shadowed) and not (ages or ungrouped)
        dictionaries = in_scope(path, everywhere, with_shipped)
        grouped = (
            {name for dictionary in dictionaries for one in dictionary.groups() for name in one.words}
            if ungrouped
            else ()
        )
        found = []
        for dictionary in dictionaries:
            tests = [(_changed_since(dictionary, moment), wanted) for moment, wanted in ages]
            # Whoever looks for a shipped word is not looking for its tests.
            hidden = f"{dictionary.name}.tests." if dictionary.shipped and dictionary not in path.chosen else None
            found += [
                row
                for row in (
                    *_rows(path, dictionary, kind, shadowed),
                    *_methods(path, dictionary, kind, patterns, shadowed),
                )
                if (not patterns or any(matches(row.name, split_revision(pattern)[0]) for pattern in patterns))
                and not (hidden and row.name.startswith(hidden))
                and (in_group is None or row[:3] in in_group)
                and (f"text:{row.name}" if row.kind == "text" else row.name) not in grouped
                and all(has_changed(row) == wanted for has_changed, wanted in tests)
            ]
        return found


def in_scope(path: DictionaryPath, everywhere: bool, with_shipped: bool = False) -> list[Dictionary]:
    """The dictionaries that a listing or a search covers."""
    if everywhere:
        return [*path.dictionaries, *path.off_path()]
    return [
        dictionary
        for dictionary in path.dictionaries
        if with_shipped or not dictionary.shipped or dictionary in path.chosen
    ]


def _moment(text: str) -> datetime:
    try:
        if age := _AGE.fullmatch(text):
            return datetime.now().astimezone() - timedelta(**{_UNITS[age[2]]: int(age[1])})
        return datetime.fromisoformat(text).astimezone()
    except (ValueError, OverflowError):
        raise UsageError(
            f"{text!r} is not an age or a date", "Give one such as 30m, 12h, 7d, 4w or 2026-01-31."
        ) from None


def _changed_since(dictionary: Dictionary, moment: datetime) -> Callable[[Listed], bool]:
    """A word counts as changed only if its own source is, whatever became of the rest of its module."""
    from jodpy.store import history

    if dictionary.shipped:
        return lambda row: False
    then = history.revision_before(dictionary, moment)
    entries = {change[:2] for change in history.differences(dictionary, then, history.latest(dictionary))}
    old, new = history.PastDictionary(dictionary, then).word_sources(), dictionary.word_sources()

    def has_changed(row: Listed) -> bool:
        if row.kind == "method":
            method = method_of(Found(row.kind, row.name, dictionary))
            return method.source.rstrip() not in old.get(method.owner.full_name, "")
        return old.get(row.name) != new[row.name] if row.kind in WORD_KINDS else (row.kind, row.name) in entries

    return has_changed


def hlpnl(*names: str) -> list[Listed]:
    """The summary of each word that the names stand for: words, methods, modules, groups or patterns."""
    if not names:
        return ls()
    rows: list[Listed] = []
    for name in names:
        if _is_pattern(name):
            rows += ls(name)
        else:
            with DictionaryPath() as path:
                rows += _words_of(path, find_or_follow(path, name))
    return list(dict.fromkeys(rows))


def matches(name: str, pattern: str) -> bool:
    """A pattern fits any ending of a name. Without wildcards, it may be anywhere in the name."""
    if not _is_pattern(pattern):
        return pattern.lower() in name.lower()
    starts = [0, *(found.end() for found in re.finditer(r"[./]", name))]
    return any(fnmatchcase(name[start:], pattern) for start in starts)


def _is_pattern(name: str) -> bool:
    return any(wildcard in name for wildcard in "*?[")


def _rows(path: DictionaryPath, dictionary: Dictionary, kind: str, shadowed: bool) -> Iterator[Listed]:
    if kind in ("", "word", *WORD_KINDS):
        words = [word for word in dictionary.words() if kind in ("", "word", word.kind)]
        hidden = {module: path.hides(dictionary, "module", module) for module in {word.module for word in words}}
        yield from (_word_row(path, word) for word in words if hidden[word.module] == shadowed)
    if (kind := kind or "text") in ("module", "group", "text"):
        for name in dictionary.names(kind):
            if not name.startswith(LOOSE) and path.hides(dictionary, kind, name) == shadowed:
                yield _listed(path, Found(kind, name, dictionary))


def _methods(
    path: DictionaryPath, dictionary: Dictionary, kind: str, patterns: Sequence[str], shadowed: bool
) -> list[Listed]:
    if kind == "method":
        methods = methods_in(dictionary)
    else:
        pieces = {piece for pattern in patterns if not kind for piece in pattern.split(".")[:-1]}
        classes = [word for word in dictionary.words() if word.kind in ("class", "test")] if pieces else []
        named = (word for word in classes if any(fnmatchcase(word.name, piece) for piece in pieces))
        methods = [method for word in named for method in methods_of(word)]
    visible = (method for method in methods if path.hides(dictionary, "module", method.module.name) == shadowed)
    return [_method_row(path, method) for method in visible]


def _method_row(path: DictionaryPath, method: StoredMethod) -> Listed:
    summary = path.document(method.found).summary or method.method.summary
    return Listed(method.full_name, "method", method.found.dictionary.name, summary)


def _words_of(path: DictionaryPath, found: Found) -> list[Listed]:
    if found.kind == "module":
        return [_word_row(path, word) for word in found.dictionary.words_of(found.name)]
    return [_listed(path, member) for member in (members(path, found) if found.kind == "group" else [found])]


def _listed(path: DictionaryPath, found: Found) -> Listed:
    kind = found.word.kind if found.kind == "word" else found.kind
    return Listed(found.name, kind, found.dictionary.name, describe(path, found).summary)


def _word_row(path: DictionaryPath, word: StoredWord) -> Listed:
    summary = word.summary
    if word.dictionary is not path.dictionaries[0]:  # one above it may say otherwise
        summary = path.document(Found("word", word.full_name, word.dictionary)).summary or summary
    return Listed(word.full_name, word.kind, word.dictionary.name, summary)
