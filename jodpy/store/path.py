"""The path: the open dictionaries in order, and how a name finds its thing among them."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from jodpy.errors import AmbiguousName, JodError, UnknownName, UsageError, did_you_mean, first_lines
from jodpy.source.module import LOOSE
from jodpy.store.database import Damaged
from jodpy.store.dictionary import Dictionary, StoredWord
from jodpy.store.entries import Document
from jodpy.store.home import DEFAULT, Home
from jodpy.store.modules import Module
from jodpy.store.project.dictionary import ProjectDictionary
from jodpy.store.project.settings import PROJECT, Project, find_project
from jodpy.store.shipped import shipped_dictionaries

if TYPE_CHECKING:
    from jodpy.store.changes import Change
    from jodpy.store.unstored import FileDictionary

KINDS = ("group", "module", "word", "text")

_chosen: ContextVar[str] = ContextVar("dictionaries", default="")
_held_projects: ContextVar[frozenset[Path]] = ContextVar("projects", default=frozenset())  # by paths that are open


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
    def label(self) -> str:
        """The name that can mean nothing else, and under which its document is stored."""
        return f"{self.kind}:{self.name}"

    @property
    def word(self) -> StoredWord:
        word = self.dictionary.word(self.name)
        assert word, f"{self.name} is a {self.kind}"
        return word


class DictionaryPath:
    """Use as a context manager: while it is open, writers wait.

    The first name with `@REVISION` takes the whole path back to that revision, so that all which is
    read after it belongs together.
    """

    def __init__(self, dictionaries: Sequence[Dictionary] | None = None) -> None:
        self.home = Home()
        self.shipped = shipped_dictionaries(self.home.cache)
        if dictionaries is None:
            dictionaries = [self.named(name) for name in dict.fromkeys(self._names())]
        self.first = dictionaries[0]
        self.chosen = list(dictionaries)
        self.revision: int | None = None
        self._own = [each for each in dictionaries if not each.shipped]
        self._others: list[Dictionary] = []
        self._past: list[Dictionary] = []
        self._files: FileDictionary | None = None
        self._exits = ExitStack()
        self._has_read = self._is_changing = False

    @classmethod
    @contextmanager
    def at(cls, revision: str | int) -> Iterator["DictionaryPath"]:
        """The path with its first dictionary as it was: after a numbered revision or, in a project, at one of git's."""
        from jodpy.store.history import PastDictionary

        with cls() as path:
            given, present = str(revision).removeprefix("@"), path.first
            if not is_made(present) or present.shipped:
                raise UnknownName(f"dictionary {present.name} has no revisions")
            if given.isdecimal() and len(given) < 7:  # git shortens a commit's name to no less
                path._take_back(present, PastDictionary(present, int(given)))
            elif isinstance(present, ProjectDictionary):
                from tempfile import TemporaryDirectory

                from jodpy.store.project.past import dictionary_at

                scratch = Path(path._exits.enter_context(TemporaryDirectory(prefix="jod-")))
                path._take_back(present, dictionary_at(present, str(revision), scratch))
            else:
                raise UsageError(f"{revision!r} is not a revision", "Give a number from `jod log`.")
            yield path

    @property
    def project(self) -> Project | None:
        """The project whose dictionary is first."""
        return self.first.project

    def _names(self) -> list[str]:
        """`-d` comes before the project, and the project before the settings that apply elsewhere."""
        listed = _chosen.get() or (PROJECT if self._project_here else os.environ.get("JOD_PATH", ""))
        return [name.strip() for name in listed.split(",") if name.strip()] or self.home.path_names(Path.cwd())

    @cached_property
    def _project_here(self) -> Project | None:
        return find_project(Path.cwd())

    def named(self, name: str) -> Dictionary:
        """A shipped or registered dictionary, or the current project's, whether or not it is on the path."""
        if name == PROJECT and self._project_here:
            return ProjectDictionary(self._project_here, self.home)
        return next((each for each in self.shipped if each.name == name), None) or self.home.dictionary(name)

    def off_path(self) -> list[Dictionary]:
        """The registered dictionaries that are not open, and whose files are there."""
        opened = {each.name for each in self.dictionaries}
        self._others = [
            each for each in self.home.dictionaries().values() if each.name not in opened and each.file.exists()
        ]
        return self._others

    @cached_property
    def dictionaries(self) -> list[Dictionary]:
        """Those that were chosen, then those that they need, then the shipped ones."""
        for dictionary in filter(is_made, self._own):  # which grows meanwhile
            for name in dictionary.about().get("needs", ()):
                if all(name != each.name for each in (*self._own, *self.shipped)):
                    self._own.append(self._needed(name, dictionary))
            if len(self._own) > 1:
                self._release(dictionary)
        # A reader that waits behind a commit holds its other locks meanwhile. One order for all rules out a circle.
        for dictionary in sorted(filter(is_made, self._own), key=lambda each: each.file):
            dictionary.open()
        return [*filter(None, [self._files]), *filter(is_made, self._own), *self.shipped]

    def _release(self, dictionary: Dictionary) -> None:
        if not (self._is_changing and dictionary is self.first):
            dictionary.close()

    def _needed(self, name: str, by: Dictionary) -> Dictionary:
        if found := self.home.dictionaries().get(name):
            return found
        how = "`needs` in [tool.jod]" if by.project else f"the needs with `jod dpset {by.name} --needs A,B`"
        raise UnknownName(
            f"dictionary {by.name} needs {name}, which is not registered",
            f"Register it with `jod regd {name} FILE`, or change {how}.",
        )

    def __enter__(self) -> "DictionaryPath":
        for dictionary in self._own:
            if isinstance(dictionary, ProjectDictionary):
                held = _held_projects.get()
                # To write while an outer path reads would wait for ever.
                if dictionary.file not in held or dictionary.read_only:
                    dictionary.bring_up_to_date()
                _held_projects.set(held | {dictionary.file})
                self._exits.callback(_held_projects.set, held)
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        try:
            if isinstance(error, Exception):
                self._blame_damage(error)
        finally:
            for dictionary in (*self._own, *self._others, *self.shipped):
                dictionary.close()
            self._exits.close()

    def _blame_damage(self, error: Exception) -> None:
        """Damage that the quick checks miss shows as some error of Python's, far from its cause."""
        if isinstance(error, Damaged) and Path(error.place).parent == self.home.cache:
            Path(error.place).unlink(missing_ok=True)
            raise JodError("was a damaged cache, and is now removed", "Run the command again.", error.place) from None
        if not isinstance(error, JodError | OSError | MemoryError):
            from jodpy.store.soundness import diagnose

            for dictionary in (*self._own, *self._others):
                if dictionary.file.is_file():
                    diagnose(dictionary)

    @contextmanager
    def changing(self, command: str) -> Iterator["Change"]:
        """Write to the first dictionary. Reads through this path see the changes."""
        if self._past:
            raise _past_is_fixed()
        if self.first.name != DEFAULT and not self.project and not self.first.file.exists():
            self.first.open()  # says that it is gone, where a write would quietly start an empty one
        # To wait for one dictionary while holding another could deadlock with a path in another order.
        self._release_all()
        with self.first.changing(command) as change:
            self._is_changing = True
            try:
                yield change
            finally:
                self._release_all()
                self._is_changing = False

    def _release_all(self) -> None:
        vars(self).pop("dictionaries", None)
        for dictionary in self._own:
            self._release(dictionary)

    def _go_back(self, revision: int, name: str, kinds: Sequence[str]) -> None:
        """Revisions are counted in the dictionary that holds the name, or else in the first."""
        from jodpy.store.history import PastDictionary

        if self._has_read or self._past:
            raise UsageError(
                f"{name}@{revision} cannot be read together with names at another revision",
                "Give the revision with the first name; it then holds for them all.",
            )
        # A caller may be asking only whether the name is a text, or may look next among a module's imports.
        tries = ((name, kinds), (name, KINDS), (name.rpartition(".")[0], ["module"]))
        present = next(filter(None, (self.own_holder(*each) for each in tries)), self.first)
        if present.shipped or not is_made(present):
            raise UnknownName(f"dictionary {present.name} has no revisions")
        self._take_back(present, PastDictionary(present, revision))
        self.revision = revision

    def _take_back(self, present: Dictionary, past: Dictionary) -> None:
        self.dictionaries[self.dictionaries.index(present)] = past
        self.first = past if present is self.first else self.first
        self.chosen = [past if dictionary is present else dictionary for dictionary in self.chosen]
        self._past = [past]

    # ---- modules and words, with shadowing ----

    def holder(self, module: str) -> Dictionary | None:
        """The first dictionary with a module of this name."""
        self._has_read = True
        return next((each for each in self.dictionaries if each.may_hold(module) and each.has("module", module)), None)

    def module(self, name: str) -> Module | None:
        holder = self.holder(name)
        return holder.module(name) if holder else None

    def is_shadowed(self, word: StoredWord) -> bool:
        return self.hides(word.dictionary, "module", word.module)

    def hides(self, dictionary: Dictionary, kind: str, name: str) -> bool:
        """Whether a dictionary above this one has an entry that takes this one's place."""
        above = [each for each in self._above(dictionary) if not each.shipped]
        if dictionary.shipped and kind == "module":
            return any(entry.props.get("copy") for each in above if (entry := each.entry(kind, name)))
        return any(each.has(kind, name) for each in above)

    def _above(self, dictionary: Dictionary) -> list[Dictionary]:
        return self.dictionaries[: self.dictionaries.index(dictionary)] if dictionary in self.dictionaries else []

    def word(self, full_name: str) -> StoredWord | None:
        words = (each.word(full_name) for each in self.dictionaries if each.may_hold(full_name))
        return next((word for word in words if word and not self.is_shadowed(word)), None)

    def document(self, found: Found) -> Document:
        """What was written about a thing. A dictionary above its own may say it differently."""
        above = [each for each in self._above(found.dictionary) if not each.shipped]
        documents = (each.document(found.kind, found.name) for each in (*above, found.dictionary))
        return next((each for each in documents if any(each)), Document())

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
        if self._past or (to_change and not is_project_text) or (self._is_changing and not is_project_text):
            return self.stored_from(name, kinds)
        if kind not in kinds:
            return None
        files = self._file_dictionary()
        if kind == "module":
            return Found(kind, files.add_module(file), files)
        base = self.project.folder if self.project and is_project_text else Path.cwd()
        text = file.relative_to(base).as_posix() if file.is_relative_to(base) else file.name
        return Found(kind, files.add_text(file, text), files)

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

    def _file_dictionary(self) -> "FileDictionary":
        if self._files is None:
            from jodpy.store.unstored import FileDictionary

            dictionaries, self._files = self.dictionaries, FileDictionary()
            dictionaries.insert(0, self._files)
        return self._files

    def _search(self, name: str, kinds: Sequence[str], to_change: bool) -> Found | None:
        revision = split_revision(name)[1]
        name, kinds = split_kind(name, kinds)
        if revision is not None and (to_change or self._is_changing):
            raise _past_is_fixed()
        if revision is not None and revision != self.revision:
            self._go_back(revision, name, kinds)
        dictionaries = self.dictionaries if revision is None else self._past
        tries = [(each, exact) for exact in (True, False) for each in dictionaries]
        if "." not in name:  # the shipped group `rows` must not take the place of the user's `daily.rows`
            tries.sort(key=lambda pair: pair[0].shipped and pair[0] not in self.chosen)
        for dictionary, exact in tries:
            by_kind = (self._matches(dictionary, kind, name, exact) for kind in kinds)
            matches = [match for each in by_kind for match in each] if to_change else next(filter(None, by_kind), [])
            if len(matches) > 1:
                raise ambiguous(name, matches)
            if matches:
                self._has_read = True
                return matches[0]
        return None

    def own_holder(self, name: str, kinds: Sequence[str]) -> Dictionary | None:
        """The dictionary in which a name is found, if the shipped ones are left out."""
        own = [each for each in self.dictionaries if not each.shipped]
        tries = ((each, kind, exact) for exact in (True, False) for each in own for kind in kinds)
        return next((each for each, kind, exact in tries if self._matches(each, kind, name, exact)), None)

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
        return [Found(kind, each, dictionary) for each in names]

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
        listing = f"jod ls --kind {kinds[0]}" if len(kinds) == 1 and kinds[0] != "word" else "jod ls"
        return UnknownName(f"no {what} is named {name!r}", f"{close}`{listing}` lists what is stored.")

    def _meant_instead(self, name: str) -> str:
        """A sentence for those who gave the name of a file or of a dictionary."""
        from jodpy.source.files import SUFFIXES, module_name

        if name.lower().endswith(SUFFIXES):
            pieces = module_name(name).split(".")
            endings = (".".join(pieces[start:]) for start in range(len(pieces)))
            if module := next(filter(self.holder, endings), None):
                return f"A file goes by the name of its module: give `{module}`. "
        if os.path.isfile(name) and self.project:
            return "The project leaves that file out: see `.gitignore`, and `exclude` in [tool.jod]. "
        if os.path.isfile(name):
            return f"Store that file with `jod put {name}`. "
        if any(name == each.name for each in self.dictionaries):
            return f"That is a dictionary: see `jod did {name}` and `jod dpset --help`. "
        return ""


def _located(name: str) -> Path:
    """A file as its link has it: in its real folder, under its own name."""
    path = Path(name).absolute()
    return path.parent.resolve() / path.name


def is_made(dictionary: Dictionary) -> bool:
    """The default dictionary is made by the first write, so that reading leaves no trace."""
    return dictionary.name != DEFAULT or dictionary.file.exists()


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


def _past_is_fixed() -> UsageError:
    return UsageError("a past revision can be read, but not changed", "Leave out `@REVISION`, or use `jod undo`.")


def ambiguous(name: str, matches: list[Found]) -> AmbiguousName:
    mixed = len({match.kind for match in matches}) > 1
    listed = first_lines([match.label if mixed else match.name for match in matches])
    return AmbiguousName(f"{name!r} could be any of:{listed}", "Give one of those names.")
