"""`get` and `doc`: stored source, and what was written about it."""

from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from jodpy.errors import AmbiguousName, UnknownName
from jodpy.source.module import LOOSE
from jodpy.store.path import DictionaryPath, Found

if TYPE_CHECKING:
    from jodpy.program.methods import StoredMethod


class Described(NamedTuple):
    kind: str
    name: str
    summary: str
    document: str


def get(*names: str) -> str:
    """The source of words, methods, modules, texts and the members of groups, comments included."""
    sources: dict[tuple[str, str], None] = {}
    for name in names:
        with DictionaryPath() as path:  # one each, since each name may have its own revision
            sources.update(dict.fromkeys(_sources(path, find_or_follow(path, name))))
    return "\n\n".join(source for _, source in sources)


def get_bytes(*names: str) -> bytes:
    """As `get`, but one module or text by itself comes byte for byte as it was put."""
    if len(names) != 1:
        return get(*names).encode()
    with DictionaryPath() as path:
        found = find_or_follow(path, names[0])
        entry = found.dictionary.entry(found.kind, found.name) if found.kind in ("module", "text") else None
        if entry and not (found.kind == "module" and entry.source.is_notebook):
            return entry.data
        return "\n\n".join(source for _, source in dict.fromkeys(_sources(path, found))).encode()


def find_or_follow(path: DictionaryPath, name: str) -> Found:
    """What `name` stands for. A name that a module only imports leads to the word behind it."""
    if found := path.search(name):
        return found
    from jodpy.program.methods import search_method

    if method := search_method(path, name):
        return method.found
    from jodpy.program.codebase import word_behind

    word = word_behind(path, name)
    return Found("word", word.full_name, word.dictionary)


def _sources(path: DictionaryPath, found: Found) -> list[tuple[str, str]]:
    """(module, source) for each thing, so that a statement which makes two words can be shown once."""
    if found.kind == "method":
        return [(found.name, _method(found).source)]
    if found.kind == "word":
        word = found.word
        if not word.module.startswith(LOOSE):
            return [(word.module, word.source)]
        found = Found("module", word.module, word.dictionary)  # with its imports, so that it can be put again
    if found.kind == "group":
        return [source for member in members(path, found) for source in _sources(path, member)]
    entry = found.dictionary.entry(found.kind, found.name)
    assert entry
    return [(found.name, entry.data.decode(errors="replace") if found.kind == "text" else entry.source.text())]


def _method(found: Found) -> "StoredMethod":
    from jodpy.program.methods import method_of

    return method_of(found)


def members(path: DictionaryPath, found: Found) -> list[Found]:
    group = found.dictionary.group(found.name)
    assert group
    return [_member(path, found, name) for name in group.words]


def _member(path: DictionaryPath, group: Found, name: str) -> Found:
    """Members are full names, so one that is gone must not be taken for the ending of another."""
    kind, _, exact = name.partition(":") if ":" in name else ("word", "", name)
    if (own := group.dictionary.word(name) if group.dictionary.shipped else None) and not path.is_shadowed(own):
        return Found("word", name, group.dictionary)
    with suppress(UnknownName, AmbiguousName):
        found = path.search(exact, [kind])
        if found and found.name == exact:
            return found
        if kind == "word" and path.holder(name.rpartition(".")[0]):
            return find_or_follow(path, f"word:{name}")
    raise UnknownName(
        f"group {group.name} holds {name}, which is not stored",
        f"Store it again, or take it out with `jod grp {group.name} --remove {name}`.",
    )


def doc(name: str, *, summary: str | None = None, text: str | None = None) -> Described:
    """The summary and Markdown document of a word, method, module, text or group. Sets those that are given.

    An empty summary brings back the default, from the docstring or comment.
    """
    with DictionaryPath() as path:
        if summary is None and text is None:
            return describe(path, find_or_follow(path, name))
        with path.changing(f"doc {name}") as change:
            found = path.search(name, to_change=True) or find_or_follow(path, name)
            change.set_or_delete(path.document(found).updated(summary, text).entry(found.kind, found.name))
            return describe(path, found)


def describe(path: DictionaryPath, found: Found) -> Described:
    document = path.document(found)
    return Described(found.kind, found.name, document.summary or _default_summary(found), document.text)


def _default_summary(found: Found) -> str:
    if found.kind == "word":
        return found.word.summary
    if found.kind == "method":
        return _method(found).method.summary
    from jodpy.source.comments import summary

    module = found.dictionary.module(found.name) if found.kind == "module" else None
    return summary(module.outline.docstring or "") if module else ""
