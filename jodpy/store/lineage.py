"""Follows one thing through the history, even a word or a method inside a module, and even after it was deleted."""

import os
import re
from collections.abc import Iterator

from jodpy.errors import BadSource
from jodpy.source.module import LOOSE, full_name
from jodpy.store import history, index
from jodpy.store.dictionary import Dictionary
from jodpy.store.entries import Entry
from jodpy.store.path import DictionaryPath, Found, ambiguous, is_ending, split_kind, split_revision


def find_ever(path: DictionaryPath, name: str, to_change: bool = False) -> Found:
    """What `name` stands for now or, failing that, what it once stood for in the first dictionary."""
    if os.path.isfile(name) and (found := path.stored_from(name)):
        return found
    bare, kinds = split_kind(name)
    holder = path.own_holder(bare, kinds)
    if split_revision(name)[1] is not None or holder is path.first or (holder and not to_change):
        return path.find(name, to_change=to_change)
    past = [Found(kind, past_name, path.first) for kind in kinds for past_name in _names_ever(path, kind, bare)]
    matches = [found for found in past if found.name == bare] or past
    if len(matches) > 1:
        raise ambiguous(bare, matches)
    return matches[0] if matches else path.find(name)


def _names_ever(path: DictionaryPath, kind: str, ending: str) -> list[str]:
    dictionary, last = path.first, ending.rpartition(".")[2]
    if dictionary not in path.dictionaries:
        return []
    if kind == "word":
        names = [full_name(module, last) for module in modules_ever_defining(dictionary, last)]
    else:
        names = [name for name in history.names_ever(dictionary, kind) if not name.startswith(LOOSE)]
    return [name for name in dict.fromkeys(names) if name == ending or is_ending(kind, name, ending)]


def modules_ever_defining(dictionary: Dictionary, name: str) -> list[str]:
    # Only an ASCII name is surely spelled the same in every encoding.
    modules = history.names_ever(dictionary, "module", holding=name if name.isascii() else "")
    return [
        module
        for module in modules
        if any(word_source(entry, name) for entry in dictionary.entries_where("kind = 'module' AND name = ?", module))
    ]


def homes_of(word: Found) -> list[str]:
    """The modules that have ever held a word. A loose word may have been stored together with others."""
    module, _, last = word.name.rpartition(".")
    return (
        [module]
        if module
        else [module for module in modules_ever_defining(word.dictionary, last) if module[0] == LOOSE]
    )


def word_source(module: Entry | None, name: str) -> str:
    """The source of a word in one version of its module; empty if it is not there."""
    source = _sources(module).get(full_name(module.name, name), "") if module else ""
    return module.source.text() if module and source and module.source.is_loose else source  # with its imports


def _sources(module: Entry | None) -> dict[str, str]:
    """By full name."""
    [rows] = index.tolerant_rows([module.source]) if module else [None]
    return {word[0]: word[-1] for word in rows.words} if rows else {}


def _method_homes(method: Found) -> list[str]:
    """The modules that may have held a method: any whose name starts its own, and those of a loose class."""
    packages = [name for name in history.names_ever(method.dictionary, "module") if method.name.startswith(f"{name}.")]
    return packages + homes_of(method._replace(name=method.name.partition(".")[0]))


def _method_source(module: Entry | None, name: str) -> str:
    """The source of a method, by its full name, in one version of its module; empty if it is not there."""
    if module is None:
        return ""
    try:
        methods = module.source.analyse().methods
    except BadSource:
        return ""
    named = (method for method in methods if full_name(module.name, method.name) == name)
    return next((method.source(module.source.text()) for method in named), "")


_HOMES = {"word": homes_of, "method": _method_homes}  # of the things that stand inside a module


def with_former_names(word: Found) -> list[Found]:
    """A word, and the words that it was before a rename or a move, unless their names are in use again."""
    names = [word]
    for found in names:
        for revision in [number for number, outcome in changes_to(found) if outcome == "added"]:
            formers = (found._replace(name=name) for name in _predecessors(found, revision))
            names += [former for former in formers if former not in names and not word.dictionary.word(former.name)]
    return names


def _predecessors(word: Found, revision: int) -> Iterator[str]:
    """The words that went as this one came, and that had its last name, or its source under another name."""
    before: dict[str, str] = {}
    after: dict[str, str] = {}
    for kind, module, _ in history.differences(word.dictionary, revision - 1, revision):
        if kind == "module":
            before |= _sources(history.entry_at(word.dictionary, kind, module, revision - 1))
            after |= _sources(history.entry_at(word.dictionary, kind, module, revision))
    new = word.name.rpartition(".")[2]
    for name in sorted(before.keys() - after.keys()):
        old = name.rpartition(".")[2]
        either = re.compile(rf"\b({re.escape(old)}|{re.escape(new)})\b")
        if old == new or either.sub("", before[name]) == either.sub("", after[word.name]):
            yield name


def state_at(found: Found, revision: int, homes: list[str] | None = None) -> Entry | str | None:
    """An entry, or the source of a word or a method, as it was after a revision. None if it was not there."""
    if found.kind not in _HOMES:
        return history.entry_at(found.dictionary, found.kind, found.name, revision)
    modules = homes or _HOMES[found.kind](found)
    entries = (history.entry_at(found.dictionary, "module", module, revision) for module in modules)
    if found.kind == "method":
        return next(filter(None, (_method_source(entry, found.name) for entry in entries)), None)
    return next(filter(None, (word_source(entry, found.name.rpartition(".")[2]) for entry in entries)), None)


def changes_to(found: Found) -> Iterator[tuple[int, str]]:
    """Each revision that changed a thing, oldest first, and whether it added, changed or deleted it."""
    kind, names = ("module", _HOMES[found.kind](found)) if found.kind in _HOMES else (found.kind, [found.name])
    before = None
    for revision in sorted({number for name in names for number in history.touching(found.dictionary, kind, name)}):
        if (state := state_at(found, revision, names)) != before:
            yield revision, "added" if before is None else "changed" if state else "deleted"
        before = state
