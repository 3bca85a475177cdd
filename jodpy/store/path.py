"""The path: the open dictionaries in order, and how a name finds its thing among them."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from jodpy.errors import AmbiguousName, UnknownName, did_you_mean
from jodpy.source.module import LOOSE
from jodpy.store.dictionary import Dictionary, StoredWord
from jodpy.store.entries import Document
from jodpy.store.home import DEFAULT, Home
from jodpy.store.modules import Module
from jodpy.store.shipped import shipped_dictionaries

if TYPE_CHECKING:
    from jodpy.store.changes import Change

KINDS = ("group", "module", "word", "text")

_chosen: ContextVar[str] = ContextVar("dictionaries", default="")


@contextmanager
def using(*dictionaries: str) -> Iterator[None]:
    """Within the block, open these dictionaries in place of the usual path, as `-d` does."""
    token = _chosen.set(",".join(dictionaries) or _chosen.get())
    try:
        yield
    finally:
        _chosen.reset(token)


class Found(NamedTuple):
    kind: str  # one of KINDS
    name: str  # in full
    dictionary: Dictionary

    @property
    def word(self) -> StoredWord:
        word = self.dictionary.word(self.name)
        assert word, f"{self.name} is a {self.kind}"
        return word


class DictionaryPath:
    """Use as a context manager: while it is open, writers wait."""

    def __init__(self, dictionaries: Sequence[Dictionary] | None = None) -> None:
        self.home = Home()
        shipped = shipped_dictionaries(self.home.cache)
        if dictionaries is None:
            listed = _chosen.get() or os.environ.get("JOD_PATH", "")
            names = [name.strip() for name in listed.split(",") if name.strip()] or self.home.path_names(Path.cwd())
            by_name = {each.name: each for each in shipped}
            dictionaries = [by_name.get(name) or self.home.dictionary(name) for name in dict.fromkeys(names)]
        self.first = dictionaries[0]
        self.chosen = list(dictionaries)
        self._all = [*(each for each in dictionaries if not each.shipped), *shipped]
        self.dictionaries = self._existing()

    def _existing(self) -> list[Dictionary]:
        # The default dictionary is made by the first write, so that reading leaves no trace.
        return [each for each in self._all if each.name != DEFAULT or each.file.exists()]

    def __enter__(self) -> "DictionaryPath":
        return self

    def __exit__(self, *_: object) -> None:
        for dictionary in self._all:
            dictionary.close()

    @contextmanager
    def changing(self, command: str) -> Iterator["Change"]:
        """Write to the first dictionary. Reads through this path see the changes."""
        from jodpy.store.changes import changing

        with changing(self.first, command) as change:
            self.dictionaries = self._existing()
            yield change

    # ---- modules and words, with shadowing ----

    def holder(self, module: str) -> Dictionary | None:
        """The first dictionary with a module of this name."""
        return next((each for each in self.dictionaries if each.may_hold(module) and each.has("module", module)), None)

    def module(self, name: str) -> Module | None:
        holder = self.holder(name)
        return holder.module(name) if holder else None

    def is_shadowed(self, word: StoredWord) -> bool:
        above = self.dictionaries[: self.dictionaries.index(word.dictionary)]
        if word.dictionary.shipped:
            modules = [each.entry("module", word.module) for each in above if not each.shipped]
            return any(entry and entry.props.get("copy") for entry in modules)
        return any(each.has("module", word.module) for each in above)

    def word(self, full_name: str) -> StoredWord | None:
        words = (each.word(full_name) for each in self.dictionaries if each.may_hold(full_name))
        return next((word for word in words if word and not self.is_shadowed(word)), None)

    def document(self, found: Found) -> Document:
        """What was written about a thing. A dictionary above its own may say it differently."""
        above = self.dictionaries[: self.dictionaries.index(found.dictionary) + 1]
        documents = (
            each.document(found.kind, found.name) for each in above if each is found.dictionary or not each.shipped
        )
        return next((each for each in documents if any(each)), Document())

    # ---- names ----

    def find(self, name: str, kinds: Sequence[str] = KINDS, to_change: bool = False) -> Found:
        found = self.search(name, kinds, to_change)
        if found is None:
            raise self.unknown(name, kinds)
        return found

    def search(self, name: str, kinds: Sequence[str] = KINDS, to_change: bool = False) -> Found | None:
        """What `name` stands for. A command that changes things gets no help from the order of KINDS."""
        name, kinds = split_kind(name, kinds)
        for exact in (True, False):
            for dictionary in self.dictionaries:
                by_kind = (self._matches(dictionary, kind, name, exact) for kind in kinds)
                if to_change:
                    matches = [match for each in by_kind for match in each]
                else:
                    matches = next(filter(None, by_kind), [])
                if len(matches) > 1:
                    raise _ambiguous(name, matches)
                if matches:
                    return matches[0]
        return None

    def _matches(self, dictionary: Dictionary, kind: str, name: str, exact: bool) -> list[Found]:
        if exact and not dictionary.may_hold(name):
            return []
        if kind == "word":
            words = filter(None, [dictionary.word(name)]) if exact else dictionary.words_ending(name)
            names = [word.full_name for word in words if not self.is_shadowed(word)]
        elif exact:
            names = [name] if not name.startswith(LOOSE) and dictionary.has(kind, name) else []
        else:
            names = dictionary.modules_ending(name) if kind == "module" else []
        return [Found(kind, each, dictionary) for each in names]

    def known_names(self, kinds: Sequence[str] = KINDS) -> list[str]:
        names: list[str] = []
        for dictionary in self.dictionaries:
            for kind in kinds:
                names += [word.full_name for word in dictionary.words()] if kind == "word" else dictionary.names(kind)
        return [name for name in dict.fromkeys(names) if not name.startswith(LOOSE)]

    def unknown(self, name: str, kinds: Sequence[str] = KINDS) -> UnknownName:
        name, kinds = split_kind(name, kinds)
        what = " or ".join(filter(None, [", ".join(kinds[:-1]), kinds[-1]]))
        close = did_you_mean(name, self.known_names(kinds))
        return UnknownName(f"no {what} is named {name!r}", f"{close}`jod ls` lists what is stored.")


def split_kind(name: str, kinds: Sequence[str] = KINDS) -> tuple[str, Sequence[str]]:
    """A name without its `group:` or other prefix, and the kinds that it may then be."""
    prefix, colon, rest = name.partition(":")
    return (rest, [prefix]) if colon and prefix in kinds else (name, kinds)


def _ambiguous(name: str, matches: list[Found]) -> AmbiguousName:
    mixed = len({match.kind for match in matches}) > 1
    listed = "".join(f"\n  {match.kind}:{match.name}" if mixed else f"\n  {match.name}" for match in matches[:20])
    more = f"\n  and {len(matches) - 20} more" if len(matches) > 20 else ""
    return AmbiguousName(f"{name!r} could be any of:{listed}{more}", "Give one of those names.")
