"""The files of stored packages and installed distributions, as a build asks for them.

A place is a path below an import root, with forward slashes: `pkg/templates/mail.txt`.
"""

import os
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from jodpy.errors import JodError
from jodpy.source.files import shown
from jodpy.store.dictionary import Dictionary
from jodpy.store.modules import Module
from jodpy.store.walking import files_in, rules_of


class PackageFile(NamedTuple):
    place: str
    kind: str  # `module` or `data`; empty if the file is only on disk
    name: str  # of its entry
    dictionary: Dictionary
    path: Path | None  # where it is, or was, on this machine

    def read(self) -> bytes:
        if self.kind and (entry := self.dictionary.entry(self.kind, self.name)):
            return entry.data
        assert self.path
        try:
            return self.path.read_bytes()
        except OSError as error:
            raise JodError(f"cannot be read: {error.strerror}", place=shown(self.path)) from None


class Distribution(NamedTuple):
    info: str  # its folder: `PyYAML-6.0.2.dist-info`
    name: str
    version: str
    requires: list[str]  # its `Requires-Dist` lines
    places: list[str]  # all that its RECORD lists, the files of `info` included


class ImportRoot:
    """One import root of a dictionary. It lists its files once, so keep it for the length of a build."""

    def __init__(self, dictionary: Dictionary, label: str) -> None:
        self.dictionary, self.label = dictionary, label

    @classmethod
    def of(cls, module: Module) -> "ImportRoot | None":
        """None for a loose word, and for a module that is in no dictionary."""
        if module.dictionary is None or module.source.is_loose:
            return None
        return cls(module.dictionary, module.props.get("root", ""))

    @cached_property
    def folder(self) -> Path | None:
        """Where the root is on this machine, if it is still there."""
        folder = self.dictionary.root_folders().get(self.label)
        return folder if folder and folder.is_dir() else None

    @cached_property
    def stored(self) -> dict[str, PackageFile]:
        """Its stored modules and data, by place."""
        rows = sorted(self.dictionary.files_of_root(self.label))
        return {place: self._file(place, kind, name) for place, kind, name in rows}

    def files(self, folder: str = "", on_disk: bool = True) -> list[PackageFile]:
        """The files below `folder`, such as `pkg` or `pkg/sql`; by default, below the root.

        With `on_disk`, also those that are there now but not stored, less hidden and git-ignored ones. Such are
        the rest of a package whose modules were put one by one, data beside a lone module, and very large files.
        """
        prefix = f"{folder}/" if folder else ""
        found = {place: file for place, file in self.stored.items() if place.startswith(prefix)}
        if on_disk and self.folder and (self.folder / folder).is_dir():
            places = (file.relative_to(self.folder).as_posix() for file in self._on_disk(self.folder / folder))
            found |= {place: self._file(place) for place in places if place not in found and place[-4:] != ".pyc"}
        return [found[place] for place in sorted(found)]

    def _on_disk(self, folder: Path) -> Iterable[Path]:
        """In a project, the rules for what is left out start at the project's folder."""
        project, start = self.dictionary.project, Path(os.path.normpath(folder))
        if not (project and start.is_relative_to(project.folder)):
            return files_in(folder)
        exclude = rules_of(project.exclude, project.folder)
        found = files_in(project.folder, exclude, is_apart=lambda other: not _overlap(other, start))
        return (folder / file.relative_to(start) for file in found if file.is_relative_to(start))

    def file(self, place: str) -> PackageFile | None:
        """The stored file at `place`, or else the one on disk, even if it is hidden or git-ignored."""
        if place in self.stored:
            return self.stored[place]
        return self._file(place) if self.folder and os.path.isfile(self.folder / place) else None

    @cached_property
    def distributions(self) -> list[Distribution]:
        """Those whose `*.dist-info` is stored."""
        infos = (place.removesuffix("/METADATA") for place in self.stored if place.endswith(".dist-info/METADATA"))
        return [self._distribution(info) for info in infos if "/" not in info]

    def distribution_of(self, place: str) -> Distribution | None:
        """The installed distribution that a file belongs to; None for the user's own."""
        return self._owners.get(place) if self._has_distributions else None

    @cached_property
    def _has_distributions(self) -> bool:
        sql = "SELECT 1 FROM entries WHERE kind = 'data' AND until IS NULL AND name LIKE '%.dist-info/METADATA' LIMIT 1"
        return bool(self.dictionary.query(sql))

    @cached_property
    def _owners(self) -> dict[str, Distribution]:
        return {place: distribution for distribution in self.distributions for place in distribution.places}

    def _distribution(self, info: str) -> Distribution:
        from email.parser import HeaderParser

        from jodpy.store.folders import recorded_places

        headers = HeaderParser().parsestr(self.stored[f"{info}/METADATA"].read().decode(errors="replace"))
        record = self.stored.get(f"{info}/RECORD")
        places = recorded_places(record.read().decode(errors="replace")) if record else []
        places += [place for place in self.stored if place.startswith(f"{info}/")]
        name, version = headers.get("Name", ""), headers.get("Version", "")
        return Distribution(info, name, version, headers.get_all("Requires-Dist", []), sorted(set(places)))

    def _file(self, place: str, kind: str = "", name: str = "") -> PackageFile:
        return PackageFile(place, kind, name, self.dictionary, self.folder / place if self.folder else None)


def _overlap(one: Path, other: Path) -> bool:
    return one.is_relative_to(other) or other.is_relative_to(one)
