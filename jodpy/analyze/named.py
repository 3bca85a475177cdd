"""Turns the names that a user gave into the words, modules, groups and texts to look at."""

from collections.abc import Sequence
from typing import NamedTuple

from jodpy.errors import JodError
from jodpy.program.codebase import word_behind
from jodpy.program.methods import search_method
from jodpy.store.dictionary import Dictionary, StoredWord
from jodpy.store.entries import Group
from jodpy.store.notices import notify
from jodpy.store.path import HOW_TO_START, DictionaryPath, Found


class Named(NamedTuple):
    words: list[StoredWord]
    modules: list[Found]  # those that are meant whole, and not for some of their words
    groups: list[Found]
    texts: list[Found]

    def holders(self, path: DictionaryPath) -> list[Dictionary]:
        """The dictionaries in which to look for users and tests. Shipped code uses only shipped code."""
        any_shipped = any(thing.dictionary.shipped for things in self for thing in things)
        return [dictionary for dictionary in path.dictionaries if any_shipped or not dictionary.shipped]


def named_by(path: DictionaryPath, names: Sequence[str]) -> Named:
    """What `names` stand for; without any, all that the open dictionaries hold.

    A package stands for its modules, and a method for its class.
    """
    named = Named([], [], [], [])
    opened = [] if names else [dictionary for dictionary in path.chosen if dictionary in path.dictionaries]
    for number, dictionary in enumerate(opened):
        _add_dictionary(named, dictionary, {name for above in opened[:number] for name in above.names("module")})
    if not (names or path.project or any(named)):
        raise JodError(f"nothing is stored in dictionary {path.first.name}", HOW_TO_START)
    if not names and not path.first.shipped and path.is_beside_unstored_code():
        notify(f"dictionary {path.first.name} holds none of the Python files in this folder. {HOW_TO_START}")
    for name in path.with_folders(names):
        folders = (holder for holder in path.dictionaries if holder.may_hold(name) and holder.modules_in(name))
        if found := path.search(name):
            _add(path, named, found)
        elif holder := next(folders, None):
            _add(path, named, Found("module", name, holder))
        elif method := search_method(path, name):
            named.words.append(method.owner)
        else:
            named.words.append(word_behind(path, name))
    return named._replace(words=list({(word.full_name, word.dictionary): word for word in named.words}.values()))


def readable_groups(dictionary: Dictionary) -> list[Group]:
    """In a project, a group's file may not parse. That stops only what needs the group."""
    return [Group.from_entry(entry) for entry in dictionary.entries("group") if "fault" not in entry.props]


def runner_words(dictionary: Dictionary) -> list[str]:
    runners = dictionary.about().get("runners", {}).values()
    return [name for settings in runners for name in settings.values() if isinstance(name, str)]


def _add_dictionary(named: Named, dictionary: Dictionary, hidden: set[str]) -> None:
    named.words.extend(word for word in dictionary.words() if word.module not in hidden)
    named.modules.extend(Found("module", name, dictionary) for name in dictionary.names("module") if name not in hidden)
    named.groups.extend(Found("group", name, dictionary) for name in dictionary.names("group"))
    named.texts.extend(Found("text", name, dictionary) for name in dictionary.names("text"))


def _add(path: DictionaryPath, named: Named, found: Found) -> None:
    dictionary = found.dictionary
    if found.kind == "word":
        named.words.append(found.word)
    elif found.kind == "text":
        named.texts.append(found)
    elif found.kind == "module":
        for name in filter(dictionary.module, [found.name, *dictionary.modules_in(found.name)]):
            named.modules.append(found._replace(name=name))
            named.words.extend(dictionary.words_of(name))
    elif group := dictionary.group(found.name):
        named.groups.append(found)
        for name in [*group.words, *filter(None, [group.main])]:
            if member := path.search(name if ":" in name else f"word:{name}"):
                _add(path, named, member)
