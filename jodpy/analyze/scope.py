"""Turns the names that a user gave into the words, modules and groups to look at."""

from collections.abc import Sequence
from typing import NamedTuple

from jodpy.program.references import word_behind
from jodpy.store.dictionary import Dictionary, StoredWord
from jodpy.store.path import DictionaryPath, Found


class Scope(NamedTuple):
    words: list[StoredWord]
    modules: list[Found]  # those that are meant whole, and not for some of their words
    groups: list[Found]
    texts: list[Found]

    def holders(self, path: DictionaryPath) -> list[Dictionary]:
        """The dictionaries in which to look for users and tests. Shipped code uses only shipped code."""
        any_shipped = any(each.dictionary.shipped for part in self for each in part)
        return [each for each in path.dictionaries if any_shipped or not each.shipped]


def scope_of(path: DictionaryPath, names: Sequence[str]) -> Scope:
    """What `names` stand for; without any, all that the open dictionaries hold. A package stands for its modules."""
    scope = Scope([], [], [], [])
    for dictionary in [] if names else [each for each in path.chosen if each in path.dictionaries]:
        _add_dictionary(path, scope, dictionary)
    for name in names:
        found = path.search(name)
        folder = [each for each in path.dictionaries if each.may_hold(name) and each.modules_in(name)][:1]
        if found:
            _add(path, scope, found)
        elif folder:
            _add(path, scope, Found("module", name, folder[0]))
        else:
            scope.words.append(word_behind(path, name))
    return scope._replace(words=list({(each.full_name, each.dictionary): each for each in scope.words}.values()))


def _add_dictionary(path: DictionaryPath, scope: Scope, dictionary: Dictionary) -> None:
    hidden = {
        name
        for above in path.chosen[: path.chosen.index(dictionary)]
        if above in path.dictionaries
        for name in above.names("module")
    }
    scope.words.extend(each for each in dictionary.words() if each.module not in hidden)
    scope.modules.extend(Found("module", name, dictionary) for name in dictionary.names("module") if name not in hidden)
    scope.groups.extend(Found("group", name, dictionary) for name in dictionary.names("group"))
    scope.texts.extend(Found("text", name, dictionary) for name in dictionary.names("text"))


def _add(path: DictionaryPath, scope: Scope, found: Found) -> None:
    dictionary = found.dictionary
    if found.kind == "word":
        scope.words.append(found.word)
    elif found.kind == "text":
        scope.texts.append(found)
    elif found.kind == "module":
        for name in filter(dictionary.module, [found.name, *dictionary.modules_in(found.name)]):
            scope.modules.append(found._replace(name=name))
            scope.words.extend(dictionary.words_of(name))
    elif group := dictionary.group(found.name):
        scope.groups.append(found)
        for name in [*group.words, *filter(None, [group.main])]:
            if member := path.search(name if ":" in name else f"word:{name}"):
                _add(path, scope, member)
