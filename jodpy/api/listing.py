"""`ls` and `hlpnl`: what is stored, and its summaries."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple

from jodpy.api.reading import describe, find_or_follow
from jodpy.errors import UsageError
from jodpy.source.module import LOOSE
from jodpy.store.dictionary import Dictionary, StoredWord
from jodpy.store.path import DictionaryPath, Found

WORD_KINDS = ("function", "class", "noun", "test")
LISTED_KINDS = (*WORD_KINDS, "module", "group")


class Listed(NamedTuple):
    name: str
    kind: str
    dictionary: str
    summary: str


def ls(*patterns: str, kind: str = "", everywhere: bool = False) -> list[Listed]:
    """The stored words, or the things of one `kind`, whose names match any of the patterns.

    Shipped dictionaries are listed only with a pattern, with `everywhere`, or if they were opened by name.
    """
    if kind and kind not in LISTED_KINDS:
        raise UsageError(f"{kind!r} is not a kind", f"The kinds are {', '.join(LISTED_KINDS)}.")
    with DictionaryPath() as path:
        named = {each.name for each in path.chosen}
        dictionaries = [each for each in path.dictionaries if patterns or everywhere or each.name in named]
        rows = (row for dictionary in dictionaries for row in _rows(path, dictionary, kind))
        return [row for row in rows if not patterns or any(matches(row.name, pattern) for pattern in patterns)]


def hlpnl(*names: str) -> list[Listed]:
    """The summary of each word that the names stand for: words, modules, groups or patterns."""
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
    pieces = name.split(".")
    return any(fnmatchcase(".".join(pieces[start:]), pattern) for start in range(len(pieces)))


def _is_pattern(name: str) -> bool:
    return any(each in name for each in "*?[")


def _rows(path: DictionaryPath, dictionary: Dictionary, kind: str) -> Iterator[Listed]:
    if kind and kind not in WORD_KINDS:
        names = (name for name in dictionary.names(kind) if not name.startswith(LOOSE))
        yield from (_listed(path, Found(kind, name, dictionary)) for name in names)
        return
    shadowed: dict[str, bool] = {}
    for word in dictionary.words():
        if word.module not in shadowed:
            shadowed[word.module] = path.is_shadowed(word)
        if kind in ("", word.kind) and not shadowed[word.module]:
            yield _word_row(word)


def _words_of(path: DictionaryPath, found: Found) -> list[Listed]:
    if found.kind == "module":
        return [_word_row(word) for word in found.dictionary.words_of(found.name)]
    if group := found.dictionary.group(found.name) if found.kind == "group" else None:
        return [_listed(path, find_or_follow(path, name if ":" in name else f"word:{name}")) for name in group.words]
    return [_listed(path, found)]


def _listed(path: DictionaryPath, found: Found) -> Listed:
    kind = found.word.kind if found.kind == "word" else found.kind
    return Listed(found.name, kind, found.dictionary.name, describe(path, found).summary)


def _word_row(word: StoredWord) -> Listed:
    return Listed(word.full_name, word.kind, word.dictionary.name, word.summary)
