"""Which dictionaries a command opens, in what order, and how it takes turns with other commands."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from jodpy.errors import JodError, UnknownName, UsageError
from jodpy.store.database import Damaged
from jodpy.store.dictionary import Dictionary
from jodpy.store.home import DEFAULT, Home
from jodpy.store.project.dictionary import ProjectDictionary
from jodpy.store.project.settings import PROJECT, Project, find_project
from jodpy.store.shipped import shipped_dictionaries

if TYPE_CHECKING:
    from datetime import datetime

    from jodpy.store.changes import Change
    from jodpy.store.unstored import FileDictionary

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


class OpenDictionaries:
    """Use as a context manager: while it is open, writers wait."""

    def __init__(self, dictionaries: Sequence[Dictionary] | None = None) -> None:
        self.home = Home()
        self.shipped = shipped_dictionaries(self.home.cache)
        if dictionaries is None:
            dictionaries = [self.named(name) for name in dict.fromkeys(self._names())]
        self.first = dictionaries[0]
        self.chosen = list(dictionaries)
        self.revision: int | None = None
        self._own = [dictionary for dictionary in dictionaries if not dictionary.shipped]
        self._others: list[Dictionary] = []
        self._past: list[Dictionary] = []
        self._files: FileDictionary | None = None
        self._exits = ExitStack()
        self._has_read = self._is_changing = False

    @classmethod
    @contextmanager
    def at(cls, revision: str | int) -> Iterator[Self]:
        """The path with its first dictionary as it was: after a numbered revision or, in a project, at one of git's."""
        with cls() as path:
            given, present = str(revision).removeprefix("@"), path.first
            if not is_made(present) or present.shipped:
                raise UnknownName(f"dictionary {present.name} has no revisions")
            if given.isdecimal() and len(given) < 7:  # git shortens a commit's name to no less
                path._go_back_to(present, int(given))
            elif isinstance(present, ProjectDictionary):
                from tempfile import TemporaryDirectory

                from jodpy.store.project.past import dictionary_at, time_of

                scratch = Path(path._exits.enter_context(TemporaryDirectory(prefix="jod-")))
                past = dictionary_at(present, str(revision), scratch)
                path._take_back(present, past, time_of(present.project.folder, str(revision)))
            else:
                raise UsageError(f"{revision!r} is not a revision", "Give a number from `jod log`.")
            yield path

    @property
    def project(self) -> Project | None:
        """The project whose dictionary is first."""
        return self.first.project

    def from_top(self, name: str) -> str:
        """A file's name or a glob as on any machine: from the project's folder, which a past revision's stands for."""
        top = self._project_here.folder if self.project and self._project_here else Path.cwd()
        is_elsewhere = os.path.isabs(name) and not Path(name).is_relative_to(top)
        return name if is_elsewhere else Path(os.path.relpath(name or ".", top)).as_posix()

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
        return next((shipped for shipped in self.shipped if shipped.name == name), None) or self.home.dictionary(name)

    def off_path(self) -> list[Dictionary]:
        """The registered dictionaries that are not open, and whose files are there."""
        opened = {dictionary.name for dictionary in self.dictionaries}
        self._others = [
            dictionary
            for dictionary in self.home.dictionaries().values()
            if dictionary.name not in opened and dictionary.file.exists()
        ]
        return self._others

    @cached_property
    def dictionaries(self) -> list[Dictionary]:
        """Those that were chosen, then those that they need, then the shipped ones."""
        for dictionary in filter(is_made, self._own):  # which grows meanwhile
            for name in dictionary.about().get("needs", ()):
                if all(name != other.name for other in (*self._own, *self.shipped)):
                    self._own.append(self._needed(name, dictionary))
            if len(self._own) > 1:
                self._release(dictionary)
        # A reader that waits behind a commit holds its other locks meanwhile. One order for all rules out a circle.
        for dictionary in sorted(filter(is_made, self._own), key=lambda dictionary: dictionary.file):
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

    def __enter__(self) -> Self:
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
            raise past_is_fixed()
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

    def _go_back_to(self, present: Dictionary, revision: int) -> None:
        from jodpy.store.history import PastDictionary, revisions

        time = next((found.time for found in revisions(present) if found.number == revision), None)
        self._take_back(present, PastDictionary(present, revision), time)

    def _take_back(self, present: Dictionary, past: Dictionary, time: "datetime | None") -> None:
        """The other dictionaries go back to the same `time`. One that is younger goes back to its first revision."""
        from jodpy.store.history import PastDictionary, latest, revision_before

        earlier = {present: past}
        for other in (other for other in self.dictionaries if other in self._own and other is not present):
            if time and (revision := max(revision_before(other, time), 1)) < latest(other):
                earlier[other] = PastDictionary(other, revision)
        self.dictionaries[:] = [earlier.get(dictionary, dictionary) for dictionary in self.dictionaries]
        self.chosen = [earlier.get(dictionary, dictionary) for dictionary in self.chosen]
        self.first, self._past = earlier.get(self.first, self.first), [past]

    def _file_dictionary(self) -> "FileDictionary":
        if self._files is None:
            from jodpy.store.unstored import FileDictionary

            dictionaries, self._files = self.dictionaries, FileDictionary()
            dictionaries.insert(0, self._files)
        return self._files


def is_made(dictionary: Dictionary) -> bool:
    """The default dictionary is made by the first write, so that reading leaves no trace."""
    return dictionary.name != DEFAULT or dictionary.file.exists()


def past_is_fixed() -> UsageError:
    return UsageError("a past revision can be read, but not changed", "Leave out `@REVISION`, or use `jod undo`.")
