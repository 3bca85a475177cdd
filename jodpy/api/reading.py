"""`get` and `doc`: stored source, and what was written about it."""

from typing import NamedTuple

from jodpy.errors import UnknownName
from jodpy.store.entries import Document
from jodpy.store.path import DictionaryPath, Found


class Described(NamedTuple):
    kind: str
    name: str
    summary: str
    document: str


def get(*names: str) -> str:
    """The source of words, modules and the words of groups, comments included."""
    with DictionaryPath() as path:
        sources = (source for name in names for source in _sources(path, find_or_follow(path, name)))
        return "\n\n".join(dict.fromkeys(sources))


def get_bytes(*names: str) -> bytes:
    """As `get`, but one module by itself comes byte for byte as it was put."""
    with DictionaryPath() as path:
        found = path.search(names[0]) if len(names) == 1 else None
        entry = found.dictionary.entry("module", found.name) if found and found.kind == "module" else None
        if entry and not entry.source.is_notebook:
            return entry.data
    return get(*names).encode()


def find_or_follow(path: DictionaryPath, name: str) -> Found:
    """What `name` stands for. A name that a module only imports leads to the word behind it."""
    if found := path.search(name):
        return found
    from jodpy.link.references import word_behind

    word = word_behind(path, name)
    return Found("word", word.full_name, word.dictionary)


def _sources(path: DictionaryPath, found: Found) -> list[str]:
    if found.kind == "word":
        return [found.word.source]
    if found.kind == "group":
        group = found.dictionary.group(found.name)
        assert group
        return [source for name in group.words for source in _sources(path, _member(path, found, name))]
    entry = found.dictionary.entry(found.kind, found.name)
    assert entry
    return [entry.data.decode(errors="replace") if found.kind == "text" else entry.source.text()]


def _member(path: DictionaryPath, group: Found, name: str) -> Found:
    try:
        return find_or_follow(path, name if ":" in name else f"word:{name}")
    except UnknownName:
        raise UnknownName(
            f"group {group.name} holds {name}, which is not stored",
            f"Store it again, or take it out with `jod grp {group.name} --remove {name}`.",
        ) from None


def doc(name: str, *, summary: str | None = None, text: str | None = None) -> Described:
    """The summary and Markdown document of a word, module or group. Sets those that are given.

    An empty summary brings back the default, from the docstring or comment.
    """
    with DictionaryPath() as path:
        if summary is None and text is None:
            return describe(path, find_or_follow(path, name))
        with path.changing(f"doc {name}") as change:
            found = path.find(name, to_change=True)
            old = path.document(found)
            new = Document(
                old.summary if summary is None else " ".join(summary.split()), old.text if text is None else text
            )
            if new == Document():
                change.delete("doc", f"{found.kind}:{found.name}")
            else:
                change.put(new.entry(found.kind, found.name))
            return describe(path, found)


def describe(path: DictionaryPath, found: Found) -> Described:
    document = path.document(found)
    return Described(found.kind, found.name, document.summary or _default_summary(found), document.text)


def _default_summary(found: Found) -> str:
    if found.kind == "word":
        return found.word.summary
    from jodpy.source.comments import summary

    module = found.dictionary.module(found.name) if found.kind == "module" else None
    return summary(module.outline.docstring or "") if module else ""
