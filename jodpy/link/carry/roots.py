"""The files around a module: those that are stored, and those that lie beside them on disk."""

import os
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from jodpy.errors import BadSource
from jodpy.link.freshness import Held
from jodpy.source.files import read_bytes
from jodpy.store.modules import Module
from jodpy.store.packages import Distribution, ImportRoot, PackageFile

ANY_TEXT = "**"  # in a glob, where `*` is any text within one name
_NEVER_DATA = re.compile(
    r"\.pyc$|/(\.DS_Store|\.git|\.gitkeep|\.keep|__pycache__|\.ipynb_checkpoints|\.(mypy|pytest|ruff)_cache)(/|$)"
)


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
        self._left_behind: dict[str, list[File]] = {}

    def files(self, below: str) -> list[File]:
        """The files that belong to a folder of the root, less hidden and git-ignored ones."""
        if below not in self._files:
            self._files[below] = [_file(file) for file in self.store.files(below)] if self.store else []
        return self._files[below]

    def file(self, place: str) -> File | None:
        """The file at a place, even if it is hidden or git-ignored."""
        return _file(found) if self.store and (found := self.store.file(place)) else None

    def on_disk(self, path: str) -> list[str]:
        """The places that match a glob, if each wildcard stays within one name."""
        import glob

        escaped = "*".join(map(glob.escape, path.split("*")))
        found = glob.glob(escaped, root_dir=self.folder, include_hidden=True) if self.folder else []
        return [Path(place).as_posix() for place in found]

    def exists(self, path: str) -> bool:
        return bool(self.on_disk(path) or matching(self.stored(), path) or (ANY_TEXT in path and self.below(path)))

    def below(self, path: str) -> list[File]:
        """The files that a glob matches, at any depth. The folders far above the root are not walked."""
        folder = path.partition("*")[0].rpartition("/")[0]
        return [] if folder.endswith("../../..") else matching(self.files(folder), path)

    def left_behind(self, package: str) -> list[File]:
        """What does not travel with a package: hidden and git-ignored files, and empty folders."""
        if package not in self._left_behind and self.folder:
            places = [Path(file.place) for file in self.files(package)]
            listed = {self.folder / path for place in places for path in (place, *place.parents)}
            others = (path for path in sorted((self.folder / package).rglob("*")) if path not in listed)
            files = (File(path.relative_to(self.folder).as_posix(), path) for path in others)
            self._left_behind[package] = [file for file in files if not _NEVER_DATA.search(file.place)]
        return self._left_behind.get(package, [])

    def is_packaged(self, top: str = "") -> bool:
        """Whether a folder, by default the root, is the top of a project that is built into a distribution."""
        settings = self.file(f"{top}pyproject.toml")
        return bool(self.file(f"{top}setup.py") or (settings and b"[build-system]" in settings.read()))

    @property
    def is_installable(self) -> bool:
        """Whether its packages must work without the data that lies outside them."""
        return self.is_packaged() or bool(self.folder and self.folder.name == "src" and self.is_packaged("../"))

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


def covers(path: str, place: str) -> bool:
    """Whether a glob matches a place, or a folder that it is in."""
    return not place.startswith("..") if path == "." else bool(_compiled(path).fullmatch(place))


def matching(files: Iterable[File], path: str) -> list[File]:
    return [file for file in files if covers(path, file.place)]


@cache
def _compiled(path: str) -> re.Pattern[str]:
    wildcards = re.sub(r"(\\\*){2,}", ".*", re.escape(path)).replace(r"\*", "[^/]*")
    return re.compile(f"{wildcards}(/.*)?")


def _file(file: PackageFile) -> File:
    return File(file.place, file.path, file if file.kind else None)
