"""The files around a module: those that are stored, and those that lie beside them on disk."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache, cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from jodpy.errors import BadSource
from jodpy.link.carry.model import with_mode
from jodpy.link.freshness import Held
from jodpy.source.files import is_environment, is_python_environment, read_bytes, shown
from jodpy.store.built import has_mark, is_built_archive
from jodpy.store.home import Home
from jodpy.store.modules import Module
from jodpy.store.packages import Distribution, ImportRoot, PackageFile

ANY_TEXT = "**"  # in a glob, where `*` is any text within one name
_NEVER_DATA = re.compile(
    r"\.pyc$|^(\.DS_Store|\.git|\.jod|__pycache__|\.ipynb_checkpoints|\.(mypy|pytest|ruff)_cache)$"
)
# Files and folders that are about a project. An installed package could not reach them.
_PAPERWORK = re.compile(
    r"\.(?!env)\w.*|tests?|docs|dist|jod\.d|.*-info|(README|LICEN[CS]E|CHANGE(S|LOG)|AUTHORS).*|[A-Z_]+\.(md|rst|in)|PKG-INFO"
    r"|pyproject\.toml|setup\.cfg|(tox|pytest|mypy)\.ini|requirements.*\.txt|.*\.(lock|pyi)|py\.typed|Dockerfile|Makefile"
)
_MOST_WALKED = 100_000  # a path may climb to the top of the disk


class File(NamedTuple):
    place: str  # below the import root, with forward slashes; one outside starts with `..`, and a folder ends in `/`
    path: Path | None
    stored: PackageFile | None = None

    @property
    def is_code(self) -> bool:
        return self.place.endswith((".py", ".ipynb"))

    @property
    def is_folder(self) -> bool:
        return self.place.endswith("/")

    @property
    def is_compiled(self) -> bool:
        return self.place.endswith((".so", ".pyd"))

    @property
    def is_hidden(self) -> bool:
        return any(name.startswith(".") and name != ".." for name in self.place.split("/"))

    @property
    def is_empty(self) -> bool:
        return self.is_folder or bool(self.path and not self.stored and not self.path.stat().st_size)

    @property
    def is_built(self) -> bool:
        """Whether jodpy built it. Were it to travel, each build would hold the one before."""
        if self.place.endswith((".pyz", ".zip")):
            return bool(self.path and is_built_archive(self.path))
        return not self.stored and self.place.endswith(".py") and bool(self.path and has_mark(self.path))

    def is_about_project(self, named: Collection[str] = ()) -> bool:
        """Whether it is paperwork or a source file, and not one that these names spell."""
        names = self.place.split("/")
        telling = [*filter(_PAPERWORK.fullmatch, names)] or (names[-1:] if self.is_code else [])
        return any(name not in named for name in telling)

    def read(self) -> bytes:
        if self.is_folder:
            return b""
        if self.stored:
            return with_mode(self.stored.read(), self.path)
        if self.path is None:
            raise BadSource("is neither stored nor on disk", place=self.place)
        return with_mode(read_bytes(self.path), self.path)

    def as_committed(self, data: bytes) -> bytes:
        """Its contents with LF if git gave it CRLF on this machine alone, so that each clone builds the same."""
        if b"\r\n" not in data or not self.path:
            return data
        from jodpy.store.git import git

        endings = git(self.path.parent, "--literal-pathspecs", "ls-files", "--eol", "--", self.path.name) or b""
        is_converted = endings.split()[:2] == [b"i/lf", b"w/crlf"] and b"eol=crlf" not in endings
        return with_mode(data.replace(b"\r\n", b"\n"), self.path) if is_converted else data

    def held(self, data: bytes) -> list[Held]:
        """What to compare with the file on disk, if it is stored."""
        stored = self.stored
        return [Held(stored.dictionary, stored.kind, stored.name, data)] if stored else []


class SourceRoot:
    """An import root. A packed job's modules have none in the store, and a `folder` may be gone."""

    def __init__(self, store: ImportRoot | None, folder: Path | None = None) -> None:
        self.store, self.folder = store, store.folder if store else folder
        self._files: dict[str, list[File]] = {}
        self._found: dict[str, list[File]] = {}

    def files(self, below: str) -> list[File]:
        """The files that belong to a folder of the root, less hidden and git-ignored ones."""
        if below not in self._files:
            files = map(_file, self.store.files(below) if self.store else ())
            self._files[below] = [file for file in files if not file.is_built]
        return self._files[below]

    def file(self, place: str) -> File | None:
        """The file at a place, even if it is hidden or git-ignored."""
        return _file(found) if self.store and (found := self.store.file(place)) else None

    def contents(self, folder: str) -> list[File]:
        """What travels with a folder. A hidden or git-ignored file does only if it is empty."""
        return [*self.files(folder), *(file for file in self.found_at(folder) if file.is_empty)]

    def data(self, folder: str) -> list[File]:
        return [file for file in self.contents(folder) if not file.is_code]

    def found_at(self, path: str) -> list[File]:
        """The files and empty folders that a glob covers, be they stored, hidden or git-ignored."""
        if path not in self._found:
            self._found[path] = self._search(path, is_python_environment)
        return self._found[path]

    def _search(self, path: str, is_skipped: Callable[[Path], bool]) -> list[File]:
        start = path.partition("*")[0].rpartition("/")[0] if "*" in path else path
        on_disk = matching(islice(self._walk(start, is_skipped), _MOST_WALKED), path)
        found = {file.place: file for file in (*map(self._as_known, on_disk), *matching(self.stored(), path))}
        return [found[place] for place in sorted(found) if place == path or not found[place].is_built]

    def _walk(self, start: str, is_skipped: Callable[[Path], bool]) -> Iterator[File]:
        if not self.folder:
            return
        if os.path.isfile(top := self.folder / start):
            yield File(start, top)
        for parent, folders, names in os.walk(top, followlinks=True):
            here, place = Path(parent), Path(start) / Path(parent).relative_to(top)
            folders[:] = sorted(name for name in folders if not (_NEVER_DATA.search(name) or is_skipped(here / name)))
            names = [name for name in names if not _NEVER_DATA.search(name) and os.path.isfile(here / name)]
            yield from (File((place / name).as_posix(), here / name) for name in names)
            if not (folders or names):
                yield File(f"{place.as_posix()}/", here)

    def _as_known(self, file: File) -> File:
        """A path may leave the root and come back into it."""
        return self.at(file.path) if file.path and file.place.startswith("..") and not file.is_folder else file

    def folders(self, path: str) -> list[File]:
        """The folders on disk that a glob matches, if each wildcard stays within one name, and the one above them."""
        import glob

        patterns = (path.partition("*")[0].rpartition("/")[0], path) if "*" in path else [path]
        escaped = ("*".join(map(glob.escape, re.split(r"\*+", pattern))) for pattern in patterns if pattern)
        found = (
            place for pattern in escaped if self.folder for place in glob.glob(f"{pattern}/", root_dir=self.folder)
        )
        return [File(f"{Path(place).as_posix()}/", None) for place in sorted(found)]

    @cached_property
    def project_files(self) -> list[File]:
        """All that a job could depend on, less installed software and what jodpy itself has made."""
        home = Home().folder
        files = (file for file in self._search(self._project, is_environment) if not file.place.endswith(("/", ".pyz")))
        return [file for file in files if not Path(os.path.normpath(file.path or "")).is_relative_to(home)]

    def unignored(self, files: Iterable[File]) -> list[File]:
        """Those of some files of its project that are neither hidden nor git-ignored."""
        listed = {os.path.normpath(file.path) for file in self.files(self._project) if file.path}
        return [file for file in files if file.stored or (file.path and os.path.normpath(file.path) in listed)]

    @cached_property
    def _project(self) -> str:
        from jodpy.link.forms.requirements import folders_above

        return "/".join(".." for _ in [*folders_above(self.folder, None)][1:]) or "." if self.folder else "."

    def at(self, path: Path) -> File:
        assert self.folder
        place = Path(os.path.relpath(path, self.folder)).as_posix()
        return self.file(place) or File(place, path)

    def shown(self, place: str) -> str:
        return shown(Path(os.path.normpath(self.folder / place))) if self.folder else place

    def stored(self) -> list[File]:
        return [_file(file) for file in self.store.stored.values()] if self.store else []

    @property
    def distributions(self) -> list[Distribution]:
        return self.store.distributions if self.store else []


class SourceRoots:
    """The import roots of one build, each of which lists its files once."""

    def __init__(self) -> None:
        self._roots: dict[object, SourceRoot] = {}

    def of(self, module: Module) -> SourceRoot:
        store = ImportRoot.of(module)
        key = store and (store.dictionary, store.label)
        if key not in self._roots:
            self._roots[key] = SourceRoot(store)
        return self._roots[key]

    def distribution_of(self, module: Module | None) -> Distribution | None:
        """The installed distribution that a module belongs to. None for the user's own."""
        store = self.of(module).store if module and module.dictionary and not module.dictionary.shipped else None
        return store.distribution_of(module.source.file) if store and module else None


def covers(path: str, place: str) -> bool:
    """Whether a glob matches a place, or a folder that it is in."""
    return not place.startswith("../") if path == "." else bool(_compiled(path).fullmatch(place))


def paperwork_around(place: str) -> str:
    """The folder such as `docs` that a file is in, or else the file."""
    names = place.split("/")
    return "/".join(names[: next((at + 1 for at, name in enumerate(names) if _PAPERWORK.fullmatch(name)), None)])


def may_overlap(one: str, other: str) -> bool:
    """Whether two globs may cover the same place."""
    if "*" not in one or "*" not in other:
        return covers(one, other) or covers(other, one)
    starts, ends = (
        sorted(glob.partition("*")[0] for glob in (one, other)),
        [glob.rpartition("*")[2] for glob in (one, other)],
    )
    return starts[1].startswith(starts[0]) and max(ends, key=len).endswith(min(reversed(ends), key=len))


def matching(files: Iterable[File], path: str) -> list[File]:
    return [file for file in files if covers(path, file.place)]


@cache
def _compiled(path: str) -> re.Pattern[str]:
    wildcards = re.sub(r"(\\\*){2,}", ".*", re.escape(path)).replace(r"\*", "[^/]*")
    return re.compile(("" if path.startswith("..") else r"(?!\.\./)") + f"{wildcards}(/.*)?", re.DOTALL)


def _file(file: PackageFile) -> File:
    return File(file.place, file.path, file if file.kind else None)
