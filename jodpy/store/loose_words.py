"""Stores words by themselves, and fixes what their free names mean."""

from jodpy.errors import AmbiguousName, JodError
from jodpy.source import loose
from jodpy.source.module import LOOSE, Source
from jodpy.store import index
from jodpy.store.changes import Change
from jodpy.store.entries import Entry, module_entry
from jodpy.store.path import DictionaryPath
from jodpy.store.putting import Stored, outcome


def put_loose(path: DictionaryPath, change: Change, data: bytes, place: str) -> list[Stored]:
    """Store each word of `data` by itself."""
    dictionary = change.dictionary
    before: dict[str, Entry | None] = {}
    for source in loose.split(Source(LOOSE, place, data), place):
        rows = index.rows_of(source, place)
        _refuse_to_split(change, source.name, [word[2] for word in rows.words])
        old = before[source.name] = dictionary.entry("module", source.name)
        if not old or old.data != source.data:
            change.put(module_entry(source, links=old and old.props.get("links")), rows)
    for name in before:
        _link_free_names(path, change, name)
    # Words that were waiting for one of these now find it, and keep that meaning.
    defined = [word.name for name in before for word in dictionary.words_of(name)]
    for name in dictionary.loose_words_mentioning(defined):
        if name not in before:
            _link_free_names(path, change, name)
    return [
        Stored("word", word.name, outcome(old, old != dictionary.entry("module", name)), 1)
        for name, old in before.items()
        for word in dictionary.words_of(name)
    ]


def _refuse_to_split(change: Change, module: str, names: list[str]) -> None:
    """Names that one statement binds are stored together, and can be replaced only together."""
    dictionary = change.dictionary
    holders = {word.module for name in names if (word := dictionary.word(name))} | {module}
    for holder in sorted(holders):
        if others := [word.name for word in dictionary.words_of(holder) if word.name not in names]:
            raise JodError(
                f"{', '.join(names)} is stored in one statement with {', '.join(others)}, which would be lost",
                "Put them all again together, or delete the old words first.",
            )
        if holder != module:
            change.delete("module", holder)


def _link_free_names(path: DictionaryPath, change: Change, name: str) -> None:
    """Fix the meaning of each free name of a loose word that has none yet."""
    module = change.dictionary.module(name)
    assert module
    known, links = module.props.get("links", {}), {}
    details = [module.detail(number) for number in range(len(module.outline.parts))]
    for free in loose.free_names(module.outline, details):
        if free in known:
            links[free] = known[free]
        elif found := _meaning(path, free):
            links[free] = found
    change.put(module_entry(module.source, links=links))


def _meaning(path: DictionaryPath, name: str) -> str | None:
    if loose.is_builtin(name) or name.startswith("__"):
        return name if path.word(name) else None  # only a loose word hides a builtin
    try:
        found = path.search(name, ["word"])
    except AmbiguousName as error:
        raise AmbiguousName(error.cause, "Import the one that you mean, as in `from module import name`.") from None
    return found.name if found else None
