"""Finds methods by their names, such as `Client.fetch`."""

from typing import NamedTuple

from jodpy.errors import AmbiguousName
from jodpy.source.model import Method
from jodpy.source.module import full_name
from jodpy.store.dictionary import Dictionary, StoredWord
from jodpy.store.modules import Module
from jodpy.store.path import DictionaryPath, Found, ambiguous, split_kind, split_revision


class StoredMethod(NamedTuple):
    module: Module
    method: Method

    def __hash__(self) -> int:
        return hash((self.module, self.method.name))

    @property
    def full_name(self) -> str:
        return full_name(self.module.name, self.method.name)

    @property
    def found(self) -> Found:
        """Its label, `method:pkg.io.Client.fetch`, is what its document is stored under."""
        assert self.module.dictionary
        return Found("method", self.full_name, self.module.dictionary)

    @property
    def owner(self) -> StoredWord:
        """The word that holds it."""
        word = self.found.dictionary.word(full_name(self.module.name, self.method.name.partition(".")[0]))
        assert word
        return word

    @property
    def source(self) -> str:
        """As it stands in its class: indented, with its comments and decorators."""
        return self.method.source(self.module.text)


def methods_of(word: StoredWord) -> list[StoredMethod]:
    """The methods of a class and of the classes inside it, in the order of the text."""
    module = word.dictionary.module(word.module)
    return [StoredMethod(module, method) for method in module.methods_by_word.get(word.name, ())] if module else []


def methods_in(dictionary: Dictionary) -> list[StoredMethod]:
    modules = filter(None, map(dictionary.module, dictionary.names("module")))
    return [StoredMethod(module, method) for module in modules for method in module.methods]


def search_method(path: DictionaryPath, name: str) -> StoredMethod | None:
    """The method that `name` stands for. It starts with any name of its class, and may end with `@REVISION`."""
    bare, revision = split_kind(name, ["method"])[0], split_revision(name)[1]
    pieces = bare.split(".")
    for end in range(len(pieces) - 1, 0, -1):
        member = ".".join(pieces[end:])
        classes = classes_named(path, ".".join(pieces[:end]), revision)
        matches = [
            found for word in classes for found in methods_of(word) if found.method.name == f"{word.name}.{member}"
        ]
        if len(matches) > 1:
            raise ambiguous(bare, [found.found for found in matches])
        if matches:
            return matches[0]
    return None


def method_names(path: DictionaryPath, typed: str) -> list[str]:
    """The names that complete `Client.fe`, spelled with the class as it was typed."""
    owner = typed.rpartition(".")[0]
    words = classes_named(path, owner) if owner else []
    return [owner + found.method.name.removeprefix(word.name) for word in words for found in methods_of(word)]


def method_of(found: Found) -> StoredMethod:
    """The method that a `Found` of the kind `method` stands for."""
    pieces = found.name.split(".")
    words = filter(None, (found.dictionary.word(".".join(pieces[:end])) for end in range(len(pieces) - 1, 0, -1)))
    return next(method for word in words for method in methods_of(word) if method.full_name == found.name)


def classes_named(path: DictionaryPath, name: str, revision: int | None = None) -> list[StoredWord]:
    """Several classes of one name are no ambiguity, as long as only one has the method."""
    try:
        found = path.search(name if revision is None else f"{name}@{revision}", ["word"])
    except AmbiguousName:
        namesakes = (dictionary.words_ending(name) for dictionary in path.dictionaries)
        return [word for word in next(filter(None, namesakes), []) if not path.is_shadowed(word)]
    return [found.word] if found else []
