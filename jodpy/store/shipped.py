"""The dictionaries that come with jodpy: dumps that are indexed into a cache on first use."""

import os
import sqlite3
import time
import zlib
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from jodpy.resources import shipped_folder
from jodpy.source.module import LOOSE
from jodpy.store import database
from jodpy.store.dictionary import Dictionary


class ShippedDictionary(Dictionary):
    shipped = True
    has_links = can_be_stale = False

    def __init__(self, folder: Path, cache: Path) -> None:
        super().__init__(folder.name, folder, read_only=True)
        self.folder, self.cache = folder, cache

    def may_hold(self, name: str) -> bool:
        return not self._top_names.isdisjoint([name, name.partition(".")[0], name.partition("/")[0]])

    @cached_property
    def _top_names(self) -> set[str]:
        folders = (self.folder, *(self.folder / "jod.d" / kind for kind in ("groups", "texts", "words")))
        files = [file for folder in folders if folder.is_dir() for file in os.listdir(folder)]
        stems = [file.rpartition(".")[0] for file in files]
        return {*files, *stems, *(LOOSE + stem for stem in stems)}

    def _open(self) -> sqlite3.Connection:
        from jodpy.store.index import INDEX_VERSION

        self.file = self.cache / f"{self.name}-{fingerprint([self.folder], INDEX_VERSION)}.jod"
        if not self.file.exists():
            try:
                self.cache.mkdir(mode=0o700, parents=True, exist_ok=True)
                self._index_into(self.file)
            except OSError:
                return self._index_in_memory()  # a home that cannot be written only costs time
        return super()._open()

    def _index_into(self, file: Path) -> None:
        import tempfile

        from jodpy.store.changes import changing
        from jodpy.store.dump import read_dump

        with tempfile.TemporaryDirectory(dir=file.parent) as scratch:
            draft = Dictionary(self.name, Path(scratch, file.name))
            with changing(draft, "built-in") as change:
                change.put_all(read_dump(self.folder).entries)
            draft.file.replace(file)
        remove_old(file, f"{self.name}-*.jod")

    def _index_in_memory(self) -> sqlite3.Connection:
        import tempfile

        with tempfile.TemporaryDirectory() as scratch:
            self._index_into(file := Path(scratch, self.file.name))
            with database.opened(file) as connection:
                return database.in_memory(connection)


def shipped_dictionaries(cache: Path) -> list[ShippedDictionary]:
    folders = sorted(shipped_folder("dictionaries").iterdir())
    return [ShippedDictionary(folder, cache) for folder in folders if (folder / "jod.toml").is_file()]


def fingerprint(folders: Iterable[Path], *others: object) -> str:
    """A name for a cache of what these folders hold."""
    facts = list(others)
    for folder, below, files in (step for top in folders for step in os.walk(top)):
        below[:] = sorted(set(below) - {"__pycache__"})
        stats = [(name, os.stat(os.path.join(folder, name))) for name in sorted(files)]
        facts += [(folder, name, stat.st_size, stat.st_mtime_ns) for name, stat in stats]
    data = repr(facts).encode(errors="replace")
    return f"{zlib.crc32(data):08x}{zlib.adler32(data):08x}"


def remove_old(file: Path, pattern: str) -> None:
    """Remove the caches beside a new one. Another installation may share this home, so recent ones stay."""
    for old in file.parent.glob(pattern):
        with suppress(FileNotFoundError):
            if old != file and old.stat().st_mtime < time.time() - 24 * 3600:
                old.unlink()
