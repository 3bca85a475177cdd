"""The paths that code makes from one `__file__`: what lies at them, and what to ask when their meaning is unclear."""

import os
import posixpath
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from jodpy.errors import Refusal, first_few
from jodpy.link.carry.paths import Mode, PathUse
from jodpy.link.carry.roots import File, Root
from jodpy.program.graph import Unit
from jodpy.program.patterns import WILDCARD, Pattern
from jodpy.program.reflection import Reflection
from jodpy.source.files import shown

OF_THE_PROGRAM = ("sys.argv[0]", "sys.path[0]")  # they can only mean the built file, and its folder
_MOST_GLOBS = 3  # in one answer


class Trail(NamedTuple):
    found: Reflection
    span: tuple[int, int]  # of the expression that gives the file
    unit: Unit  # whose file it is
    root: Root
    uses: Sequence[PathUse]
    form: str = "{}"  # makes the expression's value from the name of the file

    @property
    def file(self) -> str:
        assert self.unit.module
        return self.unit.module.source.file

    @property
    def paths(self) -> list[PathUse]:
        return [use for use in self.uses if use.mode is not Mode.NAME]

    @property
    def written(self) -> set[str]:
        return {use.path for use in self.uses if use.mode is Mode.WRITE}

    def package_around(self, use: PathUse) -> str:
        """The folder of the module's top-level package, if the path stays inside it."""
        top, slash, _ = self.file.partition("/")
        return top if slash and f"{use.path}/".startswith(f"{top}/") else ""

    def exists(self, use: PathUse) -> bool:
        root = self.root
        return bool(root.on_disk(use.path, hidden=True) if root.folder else matching(root.stored(), use.path))

    def inputs(self) -> list[PathUse]:
        """The paths that are read, and at which there are files now."""
        return [use for use in self.uses if use.mode in (Mode.READ, Mode.LIST) and self.exists(use)]

    def listed(self, uses: Iterable[PathUse]) -> str:
        return first_few(list(dict.fromkeys(self._shown(use.path) for use in uses)), 8)

    def question(self, doubtful: Sequence[PathUse], written: Collection[str]) -> Refusal:
        """One `__file__` means one folder, so a path that is written decides for all."""
        outputs = [use for use in doubtful if use.path in written]
        use = min(outputs or doubtful, key=lambda use: (use.mode is not Mode.WRITE, not self.exists(use)))
        where = "" if use.place == self.found.place else f" at {use.place}"
        what = "the folder of the code" if use.path == "." else self._shown(use.path)
        cause = f"{what} {use.mode.value}{where} through `{self.found.what}`, and the script will be somewhere else"
        beside = f"`--beside {self.unit.name}` to start that module's paths beside the built file"
        if outputs or self.found.what in OF_THE_PROGRAM:
            copies = f" Then put a copy of {self.listed(self.inputs())} there." if self.inputs() else ""
            remedy = f"Build with {beside}.{copies}"
        elif globs := self._globs(doubtful) or self._globs(self.paths):
            options = " ".join(f"--include {glob!r}" for glob in globs)
            remedy = f"Build with `{options}` to take {'them' if globs[1:] else 'it'} along, or with {beside}."
        elif any(map(self.exists, doubtful)):
            remedy = f"Build with `--include GLOB` to take along the files that it needs, or with {beside}."
        else:
            remedy = f"Nothing is there for `--include` to take along. Build with {beside}."
        return Refusal(cause, remedy, self.found.place)

    def _globs(self, uses: Iterable[PathUse]) -> list[str]:
        """A few that name the files at these paths, though not the code itself."""
        paths = {use.path for use in uses if self.exists(use) and not self.holds_code(use.path)}
        paths = {path for path in paths if not any(path.startswith(f"{other}/") for other in paths)}
        for shorter in (_any_of_its_kind, self._top_folder):
            paths = set(map(shorter, paths)) if len(paths) > _MOST_GLOBS else paths
        return [self._shown(path) for path in sorted(paths)]

    def _top_folder(self, path: str) -> str:
        """The outermost folder on a path that does not hold the code."""
        folder = posixpath.dirname(path)
        return self._top_folder(folder) if folder and not self.holds_code(folder) else path

    def holds_code(self, path: str) -> bool:
        return set(path.split("/")) <= {".", "..", WILDCARD} or f"{self.file}/".startswith(f"{path.rstrip('/*')}/")

    def _shown(self, path: str) -> str:
        return shown(Path(os.path.normpath(self.root.folder / path))) if self.root.folder else path


def matching(files: Iterable[File], path: str) -> list[File]:
    """The files at a path, or in the folder there."""
    pattern = Pattern((path, posixpath.normpath(f"{path}/{WILDCARD}")))
    return [file for file in files if pattern.matches(file.place)]


def _any_of_its_kind(path: str) -> str:
    """`sql/*.sql` for `sql/a.sql`."""
    stem, ending = posixpath.splitext(path)
    return posixpath.join(posixpath.dirname(stem), WILDCARD + ending) if ending else path
