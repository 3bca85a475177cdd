"""The files around a module, whether it is stored or was read from a job's folder."""

import os
from pathlib import Path
from typing import NamedTuple

from jodpy.errors import BadSource
from jodpy.link.freshness import Held
from jodpy.source.files import read_bytes
from jodpy.store.modules import Module
from jodpy.store.packages import Distribution, ImportRoot, PackageFile
from jodpy.store.walking import files_in


class File(NamedTuple):
    place: str  # below the import root, with forward slashes; it starts with `..` if it lies outside
    path: Path | None
    stored: PackageFile | None = None

    @property
    def is_code(self) -> bool:
        return self.place.endswith((".py", ".ipynb"))

    def read(self) -> bytes:
        if self.stored:
            return self.stored.read()
        if self.path is None:
            raise BadSource("is neither stored nor on disk", place=self.place)
        return read_bytes(self.path)

    def held(self, data: bytes) -> list[Held]:
        """What to compare with the file on disk, if it is stored."""
        stored = self.stored
        return [Held(stored.dictionary, stored.kind, stored.name, data)] if stored else []


class Root:
    """An import root. It has no `store` if its modules are in no dictionary, and no `folder` if that is gone."""

    def __init__(self, store: ImportRoot | None, folder: Path | None) -> None:
        self.store, self.folder = store, folder

    def files(self, below: str) -> list[File]:
        """The files that belong to a folder of the root, less hidden and git-ignored ones."""
        if self.store:
            found = self.store.files(below)
            return [_file(file) for file in found if file.kind or not _file(file).is_code]
        if self.folder is None or not (self.folder / below).is_dir():
            return []
        return [self.at(path) for path in files_in(self.folder / below) if path.suffix != ".pyc"]

    def file(self, place: str) -> File | None:
        """The file at a place, even if it is hidden or git-ignored."""
        if self.store and (found := self.store.file(place)):
            return _file(found)
        return File(place, self.folder / place) if self.folder and os.path.isfile(self.folder / place) else None

    def at(self, path: Path) -> File:
        assert self.folder
        place = Path(os.path.relpath(path, self.folder)).as_posix()
        return (self.file(place) if self.store else None) or File(place, path)

    def stored(self) -> list[File]:
        return [_file(file) for file in self.store.stored.values()] if self.store else []

    @property
    def distributions(self) -> list[Distribution]:
        return self.store.distributions if self.store else []


class Roots:
    """The import roots of one build, each of which lists its files once."""

    def __init__(self) -> None:
        self._roots: dict[object, Root] = {}

    def of(self, module: Module) -> Root:
        origin = module.props.get("origin") if module.dictionary is None else None
        folder = Path(origin).parents[module.source.file.count("/")] if origin else None
        store = ImportRoot.of(module)
        key = (store.dictionary, store.label) if store else folder
        if key not in self._roots:
            self._roots[key] = Root(store, store.folder if store else folder)
        return self._roots[key]

    def distribution_of(self, module: Module | None) -> Distribution | None:
        """The installed distribution that a module belongs to. None for the user's own."""
        store = self.of(module).store if module and module.dictionary and not module.dictionary.shipped else None
        return store.distribution_of(module.source.file) if store and module else None


def _file(file: PackageFile) -> File:
    return File(file.place, file.path, file if file.kind else None)
