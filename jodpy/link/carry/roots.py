"""The files around a module: those that are stored, and those that lie beside them on disk."""

import glob
import os
from pathlib import Path
from typing import NamedTuple

from jodpy.errors import BadSource
from jodpy.link.freshness import Held
from jodpy.source.files import read_bytes
from jodpy.store.modules import Module
from jodpy.store.packages import Distribution, ImportRoot, PackageFile

_NEVER_DATA = (".py", ".pyc", "/.DS_Store", "/.gitkeep")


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
    """An import root. A packed job's modules have none in the store, and a `folder` may be gone."""

    def __init__(self, store: ImportRoot | None, folder: Path | None = None) -> None:
        self.store, self.folder = store, store.folder if store else folder
        self._files: dict[str, list[File]] = {}

    def files(self, below: str) -> list[File]:
        """The files that belong to a folder of the root, less hidden and git-ignored ones."""
        if below not in self._files:
            self._files[below] = [_file(file) for file in self.store.files(below)] if self.store else []
        return self._files[below]

    def file(self, place: str) -> File | None:
        """The file at a place, even if it is hidden or git-ignored."""
        return _file(found) if self.store and (found := self.store.file(place)) else None

    def on_disk(self, path: str, hidden: bool = False) -> list[str]:
        """The places that match a path, in which `*` is any text within a name, and `**` any folders."""
        escaped = "*".join(map(glob.escape, path.split("*")))
        found = glob.glob(escaped, root_dir=self.folder, recursive=True, include_hidden=hidden) if self.folder else []
        return [Path(place).as_posix() for place in found]

    def left_behind(self, package: str, path: str) -> tuple[list[str], list[str]]:
        """The data of a package, at a path or in the folder there, that git ignores, and that which is hidden."""
        listed = {file.place for file in self.files(package)}
        places = {*self.on_disk(path, hidden=True), *self.on_disk(f"{path}/**", hidden=True)} - listed
        data = [place for place in sorted(places) if self.file(place) and not place.endswith(_NEVER_DATA)]
        return [place for place in data if "/." not in place], [place for place in data if "/." in place]

    @property
    def is_packaged(self) -> bool:
        """Whether it is also the top of a project that is built into a distribution."""
        settings = self.file("pyproject.toml")
        return bool(self.file("setup.py") or (settings and b"[build-system]" in settings.read()))

    def at(self, path: Path) -> File:
        assert self.folder
        place = Path(os.path.relpath(path, self.folder)).as_posix()
        return self.file(place) or File(place, path)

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
        store = ImportRoot.of(module)
        key = store and (store.dictionary, store.label)
        if key not in self._roots:
            self._roots[key] = Root(store)
        return self._roots[key]

    def distribution_of(self, module: Module | None) -> Distribution | None:
        """The installed distribution that a module belongs to. None for the user's own."""
        store = self.of(module).store if module and module.dictionary and not module.dictionary.shipped else None
        return store.distribution_of(module.source.file) if store and module else None


def _file(file: PackageFile) -> File:
    return File(file.place, file.path, file if file.kind else None)
