"""A project's dictionary: a cache of its files, with local history.

The table `index_files` has a stamp for each file and folder that the cache was made from, so that
one `stat` each shows whether it is up to date. `index_places` says which file holds each entry.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from jodpy.store.dictionary import Dictionary, FileLink
from jodpy.store.home import Home
from jodpy.store.project.settings import PROJECT, Project

if TYPE_CHECKING:
    from jodpy.store.changes import Change

UPDATE = "(files changed)"  # the command of a revision that only follows the files


class ProjectDictionary(Dictionary):
    has_links = can_be_stale = False
    project: Project

    def __init__(self, project: Project, home: Home) -> None:
        # A clone may bring a `.jod` whose index lies about its files. It cannot guess the name that this home uses.
        token = home.token()
        super().__init__(PROJECT, project.folder / ".jod" / f"{token or 'memory'}.jod", home=home)
        self.project = project
        self.journal = self.file.with_suffix(".undo")
        self.read_only = not (token and _make_cache_folder(self.file.parent))

    def bring_up_to_date(self) -> None:
        if self.read_only:
            return self.fill_in_memory(None)
        if self.file.exists() and not self.file.stat().st_size:
            self.file.unlink()
        if not self.file.exists() or next(self.stale_places(), None) is not None:
            from jodpy.store.changes import changing
            from jodpy.store.project.updating import update

            with changing(self, UPDATE) as change:
                update(change, self)
        self.close()

    def fill_in_memory(self, start: sqlite3.Connection | None) -> None:
        """Read the files into a database that lasts only as long as this object."""
        from jodpy.store.changes import Change, empty_database
        from jodpy.store.project.updating import update

        self.read_only = True
        self.keep_in_memory(start or empty_database())
        update(Change(self, UPDATE), self)

    @contextmanager
    def changing(self, command: str) -> Iterator["Change"]:
        """What the block writes goes to the project's files too, to all of them or to none."""
        from jodpy.store.changes import Change, changing
        from jodpy.store.project.updating import update
        from jodpy.store.project.writing import write

        with changing(self, UPDATE) as earlier:
            update(earlier, self)
            yield (change := Change(self, command))
            if change.revision:
                write(change, self)

    def stale_places(self) -> Iterator[str]:
        """The files and folders that have changed. An empty place stands for them all."""
        if not self.query("SELECT 1 FROM sqlite_master WHERE name = 'index_files'"):
            yield ""
            return
        base = os.path.join(os.fsencode(self.project.folder), b"")
        for place, stamp in self.query("SELECT place, stamp FROM index_files"):
            try:
                if stamp == stamp_of(os.stat(base + place)):
                    continue
            except OSError:
                pass
            yield os.fsdecode(place)

    def place_of(self, kind: str, name: str) -> str | None:
        rows = self.query("SELECT place FROM index_places WHERE kind = ? AND name = ?", kind, name)
        return str(rows[0][0]) if rows else None

    def entries_from(self, file: Path) -> list[tuple[str, str]]:
        place = os.path.relpath(file, self.project.folder).replace(os.sep, "/")
        return self.query("SELECT kind, name FROM index_places WHERE place = ?", place)

    def file_link(self, kind: str, name: str) -> FileLink | None:
        sql = """
            SELECT place, sha FROM index_places JOIN entries USING (kind, name)
            WHERE kind = ? AND name = ? AND until IS NULL
        """
        rows = self.query(sql, kind, name)
        return FileLink(self.project.folder / rows[0][0], rows[0][1]) if rows else None

    def root_folders(self) -> dict[str, Path]:
        labels = {".", *(root for _, root, _ in self.module_files())} - {""}
        return {label: self.project.folder / root_of_label(label) for label in labels}


def stamp_of(stat: os.stat_result) -> int:
    return hash((stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))


def label_of_root(place: str) -> str:
    """A label holds no slash."""
    return place.replace("%", "%25").replace("/", "%2F")


def root_of_label(label: str) -> str:
    return label.replace("%2F", "/").replace("%25", "%")


def _make_cache_folder(folder: Path) -> bool:
    """Whether the cache can be kept there."""
    if folder.is_symlink():
        return False
    if not os.path.lexists(ignore := folder / ".gitignore"):
        with suppress(OSError):
            folder.mkdir(mode=0o700, exist_ok=True)
            ignore.write_text("# Made by jodpy: a cache of the project's files, with local history.\n*\n")
    return folder.is_dir() and os.access(folder, os.W_OK)
