"""Follows one thing through the history, even a word inside a module, and even after it was deleted."""

from collections.abc import Iterator

from jodpy.source.module import LOOSE, full_name
from jodpy.store import history, index
from jodpy.store.dictionary import Dictionary
from jodpy.store.entries import Entry
from jodpy.store.path import DictionaryPath, Found, ambiguous, is_ending, split_kind, split_revision


def find_ever(path: DictionaryPath, name: str, to_change: bool = False) -> Found:
    """What `name` stands for now or, failing that, what it once stood for in the first dictionary."""
    bare, kinds = split_kind(name)
    holder = path.own_holder(bare, kinds)
    if split_revision(name)[1] is not None or holder is path.first or (holder and not to_change):
        return path.find(name, to_change=to_change)
    past = [Found(kind, each, path.first) for kind in kinds for each in _names_ever(path, kind, bare)]
    matches = [each for each in past if each.name == bare] or past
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
        names = [each for each in history.names_ever(dictionary, kind) if not each.startswith(LOOSE)]
    return [each for each in dict.fromkeys(names) if each == ending or is_ending(kind, each, ending)]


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
    return [module] if module else [each for each in modules_ever_defining(word.dictionary, last) if each[0] == LOOSE]


def word_source(module: Entry | None, name: str) -> str:
    """The source of a word in one version of its module; empty if it is not there."""
    if module is None:
        return ""
    [rows] = index.tolerant_rows([module.source])
    source = next((word[-1] for word in rows.words if word[2] == name), "")
    return module.source.text() if source and module.source.is_loose else source  # its imports are its own


def state_at(found: Found, revision: int, homes: list[str] | None = None) -> Entry | str | None:
    """An entry, or a word's source, as it was after a revision. None if it was not there."""
    if found.kind != "word":
        return history.entry_at(found.dictionary, found.kind, found.name, revision)
    entries = (history.entry_at(found.dictionary, "module", module, revision) for module in homes or homes_of(found))
    return next(filter(None, (word_source(entry, found.name.rpartition(".")[2]) for entry in entries)), None)


def changes_to(found: Found) -> Iterator[tuple[int, str]]:
    """Each revision that changed a thing, oldest first, and whether it added, changed or deleted it."""
    kind, names = ("module", homes_of(found)) if found.kind == "word" else (found.kind, [found.name])
    before = None
    for revision in sorted({each for name in names for each in history.touching(found.dictionary, kind, name)}):
        if (state := state_at(found, revision, names)) != before:
            yield revision, "added" if before is None else "changed" if state else "deleted"
        before = state
