"""An expression that gives a module's file, with the paths that are made from it and the files at those."""

import posixpath
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from jodpy.errors import first_few
from jodpy.link.carry.code import Code, Site
from jodpy.link.carry.operations import OPEN_ENDED, READING, Mode
from jodpy.link.carry.paths import PathUse, follow
from jodpy.link.carry.roots import ANY_TEXT, File, SourceRoot, covers
from jodpy.program.graph import Unit
from jodpy.program.reflection import Kind, Reflection

OF_THE_PROGRAM = ("sys.argv[0]", "sys.path[0]")  # they can only mean the built file, and its folder
_DEEP = "/_" * 16 + "/"  # a folder from which any path can climb


class Trace(NamedTuple):
    found: Reflection
    span: tuple[int, int]  # of the expression that gives the file
    unit: Unit  # whose file it is
    root: SourceRoot
    code: Code
    uses: Sequence[PathUse]
    form: str = "{}"  # makes the expression's value from the name of the file; empty if it cannot be replaced
    starts: Sequence[Site] = ()  # those of `__file__` itself

    @property
    def file(self) -> str:
        assert self.unit.module
        return self.unit.module.source.file

    @property
    def package(self) -> str:
        """The folder of its top-level package. Empty for a lone module."""
        return self.file.partition("/")[0] if "/" in self.file else ""

    @property
    def can_move(self) -> bool:
        """Whether the expression can be replaced by a place in another folder."""
        return bool(self.form) and self.found.kind is not Kind.FRAME

    @property
    def inputs(self) -> list[str]:
        """The paths that are read, and at which there are files now."""
        return [use.path for use in self.uses if use.mode in (*READING, Mode.EITHER) and self.files_at(use.path)]

    def files_at(self, path: str) -> list[File]:
        return [file for file in self.root.found_at(path) if not file.is_folder]

    def may_read(self, use: PathUse) -> list[File]:
        """The files at a path, and all the others to which it may lead from there."""
        if use.mode not in OPEN_ENDED:
            return self.files_at(use.path) if use.mode in (*READING, Mode.EITHER) else []
        around = dict.fromkeys([*(self.files_at(self.package) if self.package else ()), *self.root.project_files])
        files = [file for file in around if file.place != self.file]
        if use.mode is not Mode.CLIMB:
            return list(dict.fromkeys([*([] if self.is_around_code(use.path) else self.files_at(use.path)), *files]))
        ending = ANY_TEXT + use.path.rpartition("*")[2]
        return [file for file in files if covers(ending, file.place.replace("../", ""))]

    def is_unlikely(self, use: PathUse, file: File) -> bool:
        """Whether a file is a README, a test or the like outside the package, named by no code."""
        is_on_path = not self.is_around_code(use.path) and covers(use.path, file.place)
        if use.mode not in OPEN_ENDED or is_on_path or self.package_around(file.place):
            return False
        # Most code that looks at frames makes no path at all.
        is_far = self.found.kind is Kind.FRAME and use.mode is Mode.SEARCH and bool(self.package)
        names = self.code.file_names
        return file.is_about_project(names) or (is_far and names.isdisjoint(file.place.split("/")))

    def folders_for(self, use: PathUse) -> list[File]:
        """The folders that a use needs, though it may need no file in them."""
        if use.mode is Mode.ENTER:
            return [] if self.is_around_code(use.path) else self.root.folders(use.path)
        return [file for file in self.root.found_at(use.path) if file.is_folder] if use.mode in READING else []

    def output_folders(self, use: PathUse) -> set[str]:
        """The folders that exist at a path, above it, or where its wildcards may lead."""
        start = use.path.partition("*")[0].rpartition("/")[0] if "*" in use.path else use.path
        if use.mode in READING:
            found = self.folders_for(use)
        else:
            found = [folder for path in (start, posixpath.dirname(start)) if path for folder in self.root.folders(path)]
            if "*" in use.path and not self.holds_code(start or "."):
                found += self.root.found_at(start)
        return {folder for file in found if not self.holds_code(folder := posixpath.dirname(file.place))}

    def answered_by(self, use: PathUse) -> str:
        """Where `--include` must name a file to say that a use only reads. Empty if the place must be for output."""
        is_lost = use.mode in (Mode.ESCAPE, Mode.EITHER)
        if use.mode in (Mode.SEARCH, Mode.CLIMB) or (is_lost and self.holds_code(use.path)):
            return "."
        if self.files_at(use.path) or not is_lost:
            return use.path if self.files_at(use.path) else "."
        folder = posixpath.dirname(use.path.partition("*")[0]) or "."
        return folder if self.package_around(folder) or not self.holds_code(folder) else ""

    def package_around(self, path: str) -> bool:
        return bool(self.package) and covers(self.package, path)

    def destinations(self) -> dict[str, str]:
        """Where each of its paths leads from the built file's folder, if the expression means the built file."""
        home = posixpath.dirname(self.file) or "."
        plain = {use.path: posixpath.relpath(f"{_DEEP}{use.path}", f"{_DEEP}{home}") for use in self.uses}
        # A path that climbs out of the package and comes back by name does not come back to the built file.
        here, there = (follow(self.code, self.starts, file) for file in (self.file, posixpath.basename(self.file)))
        pairs = zip(here, there, strict=True) if len(here) == len(there) else ()
        return plain | {use.path: moved.path for use, moved in pairs}

    def holds_code(self, path: str) -> bool:
        """Whether a path is the module's file, or a folder above it."""
        return not path.strip("./") or f"{self.file}/".startswith(f"{path}/")

    def is_around_code(self, path: str) -> bool:
        """Whether a glob covers all that lies in a folder above the module's file."""
        return self.holds_code(path.rstrip("/*") or ".")

    def listed(self, paths: Iterable[str]) -> str:
        return first_few([self.root.shown(path.replace(ANY_TEXT, "*")) for path in dict.fromkeys(paths)], 8)
