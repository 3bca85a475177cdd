"""The dictionaries that come with jodpy: dumps that are indexed into a cache on first use."""

import os
import sqlite3
import zlib
from functools import cached_property
from pathlib import Path

from jodpy.resources import shipped_folder
from jodpy.store.dictionary import Dictionary


class ShippedDictionary(Dictionary):
    shipped = True

    def __init__(self, folder: Path, cache: Path) -> None:
        super().__init__(folder.name, folder, read_only=True)
        self.folder, self.cache = folder, cache

    def may_hold(self, name: str) -> bool:
        return name in self._top_names or name.partition(".")[0] in self._top_names

    @cached_property
    def _top_names(self) -> set[str]:
        folders = (self.folder, self.folder / "jod.d" / "groups", self.folder / "jod.d" / "texts")
        files = [file for folder in folders if folder.is_dir() for file in os.listdir(folder)]
        return {*files, *(file.rpartition(".")[0] for file in files)}

    def _open(self) -> sqlite3.Connection:
        self.file = self.cache / f"{self.name}-{self._fingerprint()}.jod"
        if not self.file.exists():
            try:
                self.cache.mkdir(mode=0o700, parents=True, exist_ok=True)
                self._index_into(self.file)
            except OSError:
                return self._index_in_memory()  # a home that cannot be written only costs time
        return super()._open()

    def _fingerprint(self) -> str:
        from jodpy.store.index import INDEX_VERSION

        facts: list[object] = [INDEX_VERSION]
        for folder, below, files in os.walk(self.folder):
            below[:] = sorted(set(below) - {"__pycache__"})
            stats = [(name, os.stat(os.path.join(folder, name))) for name in sorted(files)]
            facts += [(folder, name, stat.st_size, stat.st_mtime_ns) for name, stat in stats]
        data = repr(facts).encode(errors="replace")
        return f"{zlib.crc32(data):08x}{zlib.adler32(data):08x}"

    def _index_into(self, file: Path) -> None:
        import tempfile
        import time

        from jodpy.errors import BadSource
        from jodpy.store import index
        from jodpy.store.changes import changing
        from jodpy.store.dump import read_dump

        entries = list(read_dump(self.folder))
        modules = [entry for entry in entries if entry.kind == "module"]
        results = index.analyse_all([(entry.source, "") for entry in modules])
        analysed = {
            entry.name: index.unreadable(entry.source, rows) if isinstance(rows, BadSource) else rows
            for entry, rows in zip(modules, results, strict=True)
        }
        with tempfile.TemporaryDirectory(dir=file.parent) as scratch:
            draft = Dictionary(self.name, Path(scratch, file.name))
            with changing(draft, "shipped") as change:
                for entry in entries:
                    change.put(entry, analysed[entry.name] if entry.kind == "module" else None)
            draft.file.replace(file)
        for old in file.parent.glob(f"{self.name}-*.jod"):
            # Another installation may share this home, so leave what is recent.
            if old != file and old.stat().st_mtime < time.time() - 24 * 3600:
                old.unlink(missing_ok=True)

    def _index_in_memory(self) -> sqlite3.Connection:
        import tempfile
        from contextlib import closing

        copy = sqlite3.connect(":memory:", isolation_level=None)
        with tempfile.TemporaryDirectory() as scratch:
            self._index_into(file := Path(scratch, self.file.name))
            with closing(sqlite3.connect(file)) as connection:
                connection.backup(copy)
        return copy


def shipped_dictionaries(cache: Path) -> list[Dictionary]:
    folders = sorted(shipped_folder("dictionaries").iterdir())
    return [ShippedDictionary(folder, cache) for folder in folders if (folder / "jod.toml").is_file()]
