"""The path: the open dictionaries in order, and how a name finds its thing among them."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from jodpy.errors import AmbiguousName, JodError, UnknownName, UsageError, did_you_mean, first_lines
from jodpy.source.module import LOOSE
from jodpy.store.dictionary import Dictionary, StoredWord
from jodpy.store.entries import Document
from jodpy.store.modules import Module
from jodpy.store.opening import OpenDictionaries, past_is_fixed
from jodpy.store.opening import is_made as is_made
from jodpy.store.opening import using as using

KINDS = ("group", "module", "word", "text")
HOW_TO_START = "To work on the code in this folder, run `jod init`."


class Found(NamedTuple):
    kind: str  # one of KINDS
    name: str  # in full
    dictionary: Dictionary

    @property
    def label(self) -> str:
        """The name that can mean nothing else, and under which its document is stored."""
        return f"{self.kind}:{self.name}"

    @property
    def word(self) -> StoredWord:
        word = self.dictionary.word(self.name)
        assert word, f"{self.name} is a {self.kind}"
        return word


class DictionaryPath(OpenDictionaries):
    """The open dictionaries, and the names in them.

    The first name with `@REVISION` takes the whole path back to that revision, so that all which is
    read after it belongs together.
    """

    def _go_back(self, revision: int, name: str, kinds: Sequence[str]) -> None:
        """Revisions are counted in the dictionary that holds the name, or else in the first."""
        if self._has_read or self._past:
            raise UsageError(
                f"{name}@{revision} cannot be read together with names at another revision",
                "Give the revision with the first name; it then holds for them all.",
            )
        # A caller may be asking only whether the name is a text, or may look next among a module's imports.
        tries = ((name, kinds), (name, KINDS), (name.rpartition(".")[0], ["module"]))
        present = next(filter(None, (self.own_holder(*attempt) for attempt in tries)), self.first)
        if present.shipped or not is_made(present):
            raise UnknownName(f"dictionary {present.name} has no revisions")
        self._go_back_to(present, revision)
        self.revision = revision

    # ---- modules and words, with shadowing ----

    def holder(self, module: str) -> Dictionary | None:
        """The first dictionary with a module of this name."""
        self._has_read = True
        return next(
            (
                dictionary
                for dictionary in self.dictionaries
                if dictionary.may_hold(module) and dictionary.has("module", module)
            ),
            None,
        )

    def module(self, name: str) -> Module | None:
        holder = self.holder(name)
        return holder.module(name) if holder else None

    def is_shadowed(self, word: StoredWord) -> bool:
        return self.hides(word.dictionary, "module", word.module)

    def hides(self, dictionary: Dictionary, kind: str, name: str) -> bool:
        """Whether a dictionary above this one has an entry that takes this one's place."""
        above = [other for other in self._above(dictionary) if not other.shipped]
        if dictionary.shipped and kind == "module":
            return any(entry.props.get("copy") for other in above if (entry := other.entry(kind, name)))
        return any(other.has(kind, name) for other in above)

    def _above(self, dictionary: Dictionary) -> list[Dictionary]:
        return self.dictionaries[: self.dictionaries.index(dictionary)] if dictionary in self.dictionaries else []

    def word(self, full_name: str) -> StoredWord | None:
        words = (dictionary.word(full_name) for dictionary in self.dictionaries if dictionary.may_hold(full_name))
        return next((word for word in words if word and not self.is_shadowed(word)), None)

    def document(self, found: Found) -> Document:
        """What was written about a thing. A dictionary above its own may say it differently."""
        above = [other for other in self._above(found.dictionary) if not other.shipped]
        documents = (dictionary.document(found.kind, found.name) for dictionary in (*above, found.dictionary))
        return next((document for document in documents if any(document)), Document())

    # ---- names ----

    def find(self, name: str, kinds: Sequence[str] = KINDS, to_change: bool = False) -> Found:
        found = self.search(name, kinds, to_change)
        if found is None:
            raise self.unknown(name, kinds)
        return found

    def search(self, name: str, kinds: Sequence[str] = KINDS, to_change: bool = False) -> Found | None:
        """What `name` stands for. A command that changes things gets no help from the order of KINDS."""
        may_be_file = len(kinds) > 1 and ("." in name or os.sep in name) and os.path.isfile(name)
        if may_be_file and self.project and (found := self.stored_from(name, kinds)):
            return found
        found = self._search(name, kinds, to_change)
        return self._from_file(name, kinds, to_change) if may_be_file and not found else found

    def stored_from(self, name: str, kinds: Sequence[str] = KINDS) -> Found | None:
        """What the first dictionary has stored from the file of this name."""
        file = _located(name)
        if self._past and self.project and self._project_here and self.project.folder != self._project_here.folder:
            file = self.project.folder / os.path.relpath(file, self._project_here.folder)
        keys = self.first.entries_from(file) if is_made(self.first) and not self.first.shipped else []
        return next((Found(kind, stored, self.first) for kind, stored in sorted(keys) if kind in kinds), None)

    def _from_file(self, name: str, kinds: Sequence[str], to_change: bool) -> Found | None:
        """A command that only reads takes a file as it is now. One that changes things needs it to be stored."""
        from jodpy.source.files import is_python

        file = _located(name)
        kind = "module" if is_python(file) else "text"
        is_project_text = kind == "text" and self.project and file.is_relative_to(self.project.folder)
        if self._past or ((to_change or self._is_changing) and not is_project_text):
            return self.stored_from(name, kinds)
        if kind not in kinds:
            return None
        if kind == "module" and (stored := self._stored_as_it_is(file)):
            return stored
        files = self._file_dictionary()
        if kind == "module":
            return Found(kind, files.add_module(file), files)
        base = self.project.folder if self.project and is_project_text else Path.cwd()
        text = file.relative_to(base).as_posix() if file.is_relative_to(base) else file.name
        return Found(kind, files.add_text(file, text), files)

    def _stored_as_it_is(self, file: Path) -> Found | None:
        """The module that was put from a file, which sees the rest of its repository, unless a neighbour is newer."""
        if not self._is_stored(file):
            return None
        from jodpy.store.unstored import FileDictionary

        now = FileDictionary()
        with suppress(JodError):  # as when it has a neighbour's name, which the put has told apart
            now.add_module(file)
        links = filter(None, (now.file_link("module", name) for name in now.names("module")))
        return self.stored_from(str(file), ["module"]) if all(self._is_stored(link.path) for link in links) else None

    def _is_stored(self, file: Path) -> bool:
        from jodpy.source.files import read_source

        found = self.stored_from(str(file), ["module"])
        entry = found and found.dictionary.entry("module", found.name)
        return bool(entry and entry.data == read_source(file))

    def with_folders(self, names: Sequence[str]) -> list[str]:
        """The names, with each folder that is no stored name replaced by `module:NAME` for each module in it."""
        expanded = []
        for name in names:
            if not os.path.isdir(name) or (name.isidentifier() and self._search(name, KINDS, False)):
                expanded.append(name)
                continue
            folder = Path(name).resolve()
            if self.project and folder.is_relative_to(self.project.folder):
                links = {module: self.first.file_link("module", module) for module, _, _ in self.first.module_files()}
                modules = [module for module, link in links.items() if link and link.path.is_relative_to(folder)]
            else:
                modules = self._file_dictionary().add_folder(folder)
            if not modules:
                raise UnknownName("holds no Python files or notebooks", place=name)
            expanded += [f"module:{module}" for module in sorted(modules)]
        return expanded

    def _search(self, name: str, kinds: Sequence[str], to_change: bool) -> Found | None:
        revision = split_revision(name)[1]
        name, kinds = split_kind(name, kinds)
        if revision is not None and (to_change or self._is_changing):
            raise past_is_fixed()
        if revision is not None and revision != self.revision:
            self._go_back(revision, name, kinds)
        dictionaries = self.dictionaries if revision is None else self._past
        tries = [(dictionary, exact) for exact in (True, False) for dictionary in dictionaries]
        if "." not in name:  # the shipped group `rows` must not take the place of the user's `daily.rows`
            tries.sort(key=lambda pair: pair[0].shipped and pair[0] not in self.chosen)
        for dictionary, exact in tries:
            by_kind = (self._matches(dictionary, kind, name, exact) for kind in kinds)
            matches = (
                [match for of_kind in by_kind for match in of_kind] if to_change else next(filter(None, by_kind), [])
            )
            if len(matches) > 1:
                raise ambiguous(name, matches)
            if matches:
                self._has_read = True
                return matches[0]
        return None

    def own_holder(self, name: str, kinds: Sequence[str]) -> Dictionary | None:
        """The dictionary in which a name is found, if the shipped ones are left out."""
        own = [dictionary for dictionary in self.dictionaries if not dictionary.shipped]
        tries = ((dictionary, kind, exact) for exact in (True, False) for dictionary in own for kind in kinds)
        return next(
            (dictionary for dictionary, kind, exact in tries if self._matches(dictionary, kind, name, exact)), None
        )

    def _matches(self, dictionary: Dictionary, kind: str, name: str, exact: bool) -> list[Found]:
        if exact and not dictionary.may_hold(name):
            return []
        if kind == "word":
            words = filter(None, [dictionary.word(name)]) if exact else dictionary.words_ending(name)
            names = [word.full_name for word in words if not self.is_shadowed(word)]
        elif exact:
            names = [name] if not name.startswith(LOOSE) and dictionary.has(kind, name) else []
        elif kind == "text":
            names = [] if dictionary.shipped else dictionary.texts_ending(name)
        else:
            names = dictionary.modules_ending(name) if kind == "module" else []
        return [Found(kind, match, dictionary) for match in names]

    def known_names(self, kinds: Sequence[str] = KINDS) -> list[str]:
        names: list[str] = []
        for dictionary in self.dictionaries:
            for kind in kinds:
                names += dictionary.word_names() if kind == "word" else dictionary.names(kind)
        return [name for name in dict.fromkeys(names) if not name.startswith(LOOSE)]

    def unknown(self, name: str, kinds: Sequence[str] = KINDS) -> UnknownName:
        name, kinds = split_kind(name, kinds)
        what = " or ".join(filter(None, [", ".join(kinds[:-1]), kinds[-1]]))
        close = self._meant_instead(name) or did_you_mean(name, self.known_names(kinds))
        if self.revision is not None:
            return UnknownName(
                f"no {what} was named {name!r} at revision {self.revision}", f"{close}See `jod log {name}`."
            )
        if not is_made(self.first) or self.is_beside_unstored_code():
            return UnknownName(f"no {what} is named {name!r}", f"{close}{HOW_TO_START}")
        listing = f"jod ls --kind {kinds[0]}" if len(kinds) == 1 and kinds[0] != "word" else "jod ls"
        return UnknownName(f"no {what} is named {name!r}", f"{close}`{listing}` lists what is stored.")

    def is_beside_unstored_code(self) -> bool:
        """Whether the current folder has Python files, and no open dictionary has any of them."""
        files = [] if self.project else list(Path.cwd().glob("*.py"))
        return bool(files) and not any(one.entries_from(file) for one in filter(is_made, self._own) for file in files)

    def _meant_instead(self, name: str) -> str:
        """A sentence for those who gave the name of a file or of a dictionary."""
        from jodpy.source.files import SUFFIXES, module_name

        if name.lower().endswith(SUFFIXES):
            pieces = module_name(name).split(".")
            endings = (".".join(pieces[start:]) for start in range(len(pieces)))
            if module := next(filter(self.holder, endings), None):
                return f"A file goes by the name of its module: give `{module}`. "
        if targets := [target for target in self.project.targets if target.name == name] if self.project else []:
            names, main = targets[0].options.get("names", ()), targets[0].options.get("main")
            given = " ".join([*names, *(["--main", main] if main else [])])
            return f"That is a target: see `jod build {name}`. " + (f"It is built from `{given}`. " if given else "")
        if os.path.isfile(name) and self.project:
            return "The project leaves that file out: see `.gitignore`, and `exclude` in [tool.jod]. "
        if os.path.isfile(name):
            return f"Store that file with `jod put {name}`. "
        if any(name == dictionary.name for dictionary in self.dictionaries):
            return f"That is a dictionary: see `jod did {name}` and `jod dpset --help`. "
        return ""


def _located(name: str) -> Path:
    """A file as its link has it: in its real folder, under its own name."""
    path = Path(name).absolute()
    return path.parent.resolve() / path.name


def is_ending(kind: str, name: str, ending: str) -> bool:
    return kind != "group" and name.endswith(f"/{ending}" if kind == "text" else f".{ending}")


def split_kind(name: str, kinds: Sequence[str] = KINDS) -> tuple[str, Sequence[str]]:
    """A name without its `group:` or other prefix and its revision, and the kinds that it may then be."""
    name = split_revision(name)[0]
    prefix, colon, rest = name.partition(":")
    return (rest, [prefix]) if colon and prefix in kinds else (name, kinds)


def split_revision(name: str) -> tuple[str, int | None]:
    bare, at, number = name.rpartition("@")
    return (bare, int(number)) if at and number.isdecimal() and len(number) < 19 else (name, None)


def ambiguous(name: str, matches: list[Found]) -> AmbiguousName:
    mixed = len({match.kind for match in matches}) > 1
    listed = first_lines([match.label if mixed else match.name for match in matches])
    return AmbiguousName(f"{name!r} could be any of:{listed}", "Give one of those names.")
