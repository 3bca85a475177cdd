"""Stores modules and texts, without ever losing what is already stored."""

import os
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from jodpy.errors import BadSource, JodError, first_lines
from jodpy.source import files
from jodpy.source.files import SourceFile, shown
from jodpy.source.module import LOOSE, Source
from jodpy.store import index, walking
from jodpy.store.changes import Change
from jodpy.store.dictionary import digest
from jodpy.store.entries import Entry, data_entry, module_entry, stays_below
from jodpy.store.notices import Progress as Progress
from jodpy.store.path import split_revision
from jodpy.store.search_path import added_folders


class Stored(NamedTuple):
    kind: str  # module, word, text or data file
    name: str
    outcome: str  # added, changed or unchanged; for a load, also deleted or kept
    words: int


class _Ready(NamedTuple):
    file: SourceFile
    source: Source
    rows: index.Rows | None  # None if it is stored already


class FilePut:
    """One put of files. Those that cannot be stored are gathered in `faults`."""

    def __init__(self, change: Change, replace: bool, progress: Progress | None, with_ignored: bool = False) -> None:
        self.with_ignored = with_ignored  # whether to follow imports into files that git ignores
        self.change, self.dictionary, self.replace, self.progress = change, change.dictionary, replace, progress
        self.faults: list[JodError] = []
        self.notes: list[str] = []
        self._ready: dict[str, _Ready] = {}
        self._texts: dict[str, tuple[Path, Entry]] = {}
        self._seen: set[Path] = set()
        self.installed: set[Path] = set()  # files that are kept as they are, even if this Python cannot parse them

    def gather_neighbours(self, stored: Sequence[tuple[SourceFile, Source]]) -> None:
        """Read what these stored modules import, as far as it is not linked to a module yet."""
        self._seen.update(link.path for link in self.dictionary.file_links().values())
        found = [neighbour for file, source in stored for neighbour in self._neighbours(_Ready(file, source, None))]
        self.gather(found, found)

    def gather_text(self, path: Path, name: str, as_name: str = "") -> None:
        """Read a text. A file that was put before keeps its name, whichever folder it is put from."""
        if path.samefile(self.dictionary.file):  # even to read it would release SQLite's lock
            self.notes.append(f"passed over {shown(path)}, which is the dictionary itself")
            return
        try:
            entry = text_entry(
                as_name or dict(self.dictionary.entries_from(path)).get("text", name), files.read_bytes(path)
            )
            twin = self._texts.get(entry.name)
            self._check_replacement(path, entry, twin[0] if twin and twin[0] != path else None)
        except JodError as fault:
            self.faults.append(fault)
        else:
            self._texts[entry.name] = path, entry

    def gather(self, given: Sequence[SourceFile], follow: Iterable[SourceFile], as_name: str = "") -> None:
        """Read and analyse `given`, and the neighbours that those in `follow` import."""
        following = {file.path for file in follow}
        wave = list(given)
        while wave := [file for file in dict.fromkeys(wave) if file.path not in self._seen]:
            self._seen.update(file.path for file in wave)
            ready = self._analyse([pair for file in wave for pair in self._read(file, as_name)])
            wave = [neighbour for one in ready if one.file.path in following for neighbour in self._neighbours(one)]
            following.update(file.path for file in wave)
            as_name = ""

    def store(self) -> list[Stored]:
        stored = []
        self._note_new_files()
        for name, (file, source, rows) in sorted(self._ready.items()):
            old = self.dictionary.entry("module", name)
            entry = _successor(old, source, root=self.change.root_label(file.root))
            changed = self.change.put(entry, rows)
            self.change.link_file(entry, file.path)
            stored.append(Stored("module", name, outcome(old, changed), self.dictionary.count_words(name)))
        for name, (path, entry) in sorted(self._texts.items()):
            old = self.dictionary.entry("text", name)
            stored.append(Stored("text", name, outcome(old, self.change.put(entry)), 0))
            self.change.link_file(entry, path)
        return stored

    def forget_former_names(self) -> list[Stored]:
        """Delete the modules that these same files were stored as from another import root, unless they changed."""
        former = [
            entry
            for name, ready in self._ready.items()
            for key in self.dictionary.entries_from(ready.file.path)
            if key[0] == "module" and key[1] != name and (entry := self.dictionary.entry(*key))
            if (link := self.dictionary.file_link(*key)) and link.sha == digest(entry.data)
        ]
        for entry in former:
            self.change.delete(*entry[:2])
            self.change.unlink_file(*entry[:2])
        return [Stored("module", entry.name, "deleted", 0) for entry in former]

    def store_data(self, found: Sequence[SourceFile], folder: Path) -> list[Stored]:
        """Make the stored data of `folder` these files. Data only mirrors its files, so it is never refused."""
        stored, kept = [], set()
        for file in found:
            if entry := self._data_of(file):
                is_new = not self.dictionary.has(*entry[:2])
                changed = self.change.put(entry)
                self.change.link_file(entry, file.path)
                stored.append(Stored("data file", entry.file, "added" if is_new else outcome(entry, changed), 0))
                kept.add(entry.name)
        for name in set(self.dictionary.names("data")) - kept:
            if (link := self.dictionary.file_link("data", name)) and link.path.is_relative_to(folder):
                self.change.delete("data", name)
                self.change.unlink_file("data", name)
                stored.append(Stored("data file", name.partition("/")[2], "deleted", 0))
        return stored

    def _data_of(self, file: SourceFile) -> Entry | None:
        if self.dictionary.is_own_file(file.path):
            return None
        try:
            files.require_text_name(file.relative, shown(file.path))
            return data_entry(self.change.root_label(file.root), file.relative, files.read_bytes(file.path))
        except BadSource as fault:
            self.notes.append(f"passed over {fault.place}, which {fault.cause}")
            return None

    def _note_new_files(self) -> None:
        """A copy of a project takes its original's place without a refusal, since nothing stored changes."""
        paths = {("module", name): ready.file.path for name, ready in self._ready.items()}
        paths |= {("text", name): path for name, (path, _) in self._texts.items()}
        links = ((self.dictionary.file_link(*key), path) for key, path in sorted(paths.items()))
        if left := [(link.path, path) for link, path in links if link and link.path != path and link.path.exists()]:
            more = f", and likewise {len(left) - 1:,} more" if left[1:] else ""
            self.notes.append(f"sync now follows {shown(left[0][1])} in place of {shown(left[0][0])}{more}")

    def _read(self, file: SourceFile, as_name: str) -> Iterator[tuple[SourceFile, Source]]:
        try:
            source = file.read()
            if as_name:
                source = Source(as_name, file_for(as_name, file.path.name), source.data)
            twin = self._ready.get(source.name)
            self._check_replacement(file.path, module_entry(source), twin.file.path if twin else None)
        except JodError as fault:
            self.faults.append(fault)
        else:
            self._ready[source.name] = _Ready(file, source, None)
            yield file, source

    def _check_replacement(self, path: Path, new: Entry, twin: Path | None) -> None:
        kind, name, place = new.kind, new.name, shown(path)
        if twin:
            raise JodError(
                f"would be {kind} {name}, and so would {shown(twin)}", "Put it apart, with `--as NAME`.", place
            )
        old = self.dictionary.entry(kind, name)
        if old is None or old.data == new.data or self.replace:
            return
        link = self.dictionary.file_link(kind, name)
        if link is None or link.path != path:
            origin = f"came from {shown(link.path)}" if link else "has no file here"
            may_have_moved = link and link.sha == digest(old.data) and not link.path.exists()
            raise JodError(
                f"would replace a different {kind} {name}, which {origin}",
                "The earlier file is gone. If it has only moved, give `--replace`; if not, `--as NAME`."
                if may_have_moved
                else "Store it under another name with `--as NAME`, or replace that one with `--replace`.",
                place,
            )
        if link.sha != digest(old.data) and self.dictionary.has_content(link.sha):
            raise JodError(
                f"would revert a change that was made to {name} in the dictionary",
                "Bring the two together with `jod sync`, or let the file win with `--replace`.",
                place,
            )

    def _analyse(self, wave: list[tuple[SourceFile, Source]]) -> list[_Ready]:
        fresh = [
            (file, source)
            for file, source in wave
            if not _is_stored(self.dictionary.entry("module", source.name), source)
        ]
        fresh.sort(key=lambda pair: -len(pair[1].data))  # the longest first, so that the workers end together
        results = index.analyse_all([(source, shown(file.path)) for file, source in fresh])
        for done, ((file, source), rows) in enumerate(zip(fresh, results, strict=True), 1):
            if isinstance(rows, BadSource) and file.path in self.installed:
                self._ready[source.name] = _Ready(file, source, index.unreadable(source, rows))
            elif isinstance(rows, BadSource):
                self.faults.append(rows)
                del self._ready[source.name]
            else:
                self._ready[source.name] = _Ready(file, source, rows)
            if self.progress:
                self.progress(done, len(fresh))
        return [self._ready[source.name] for _, source in wave if source.name in self._ready]

    def _neighbours(self, ready: _Ready) -> Iterator[SourceFile]:
        imports = ready.rows.imports if ready.rows else self.dictionary.imports_of(ready.source.name)
        added = added_folders(ready.source, ready.file.path.as_posix())
        folders = [Path(os.path.normpath(ready.file.path.parent / found.folder)) for found in added]
        found = [file for module in imports if (file := files.neighbour(ready.file, module, folders))]
        for file in (*found, *(above for near in (ready.file, *found) for above in files.packages_above(near))):
            if file.path in self._seen:
                continue
            if not self.with_ignored and walking.is_ignored(file.path) and not walking.is_ignored(ready.file.path):
                self.notes.append(
                    f"{shown(file.path)} is imported but git ignores it, so it was not stored; name it to store it"
                )
                self._seen.add(file.path)
            elif not self._is_behind(file):
                yield file

    def _is_behind(self, file: SourceFile) -> bool:
        """Whether only the stored module has changed, so that the file has nothing to add."""
        entry = self.dictionary.entry("module", files.module_name(file.relative))
        link = entry and self.dictionary.file_link("module", entry.name)
        if not entry or not link or link.path != file.path or link.sha == digest(entry.data):
            return False
        return link.sha == digest(file.path.read_bytes())


def refusal(faults: Sequence[JodError], advice: str, verb: str = "stored") -> JodError:
    """One error for all the files at fault."""
    if len(faults) == 1:
        return type(faults[0])(faults[0].cause, f"{faults[0].remedy}\n{advice}".strip(), faults[0].place)
    lines = first_lines([f"{fault.place}: {fault.cause}" for fault in faults], 10)
    remedies = dict.fromkeys(fault.remedy for fault in faults if fault.remedy)
    return type(faults[0])(f"{len(faults)} files cannot be {verb}:{lines}", "\n".join([*remedies, advice]))


def _successor(old: Entry | None, source: Source, **props: str) -> Entry:
    """The entry for `source`, with what was known of the module that it replaces."""
    kept = {key: value for key, value in old.props.items() if key != "file"} if old else {}
    return module_entry(source, **kept | props)


def outcome(old: Entry | None, changed: bool) -> str:
    return "added" if old is None else "changed" if changed else "unchanged"


def _is_stored(entry: Entry | None, source: Source) -> bool:
    return entry is not None and entry.source == source


def file_for(name: str, original: str = "") -> str:
    """Where a module that was named by hand goes in a dump. It stays the sort of file that it was."""
    if not all(piece.isidentifier() for piece in name.split(".")):
        raise JodError(f"{name!r} is not a module name", "Give one such as `daily` or `jobs.daily`.")
    ending = "/__init__.py" if original == "__init__.py" else ".ipynb" if original.lower().endswith(".ipynb") else ".py"
    return name.replace(".", "/") + ending


def put_module_text(change: Change, name: str, data: bytes, replace: bool, place: str) -> Stored:
    """Store text that has no file as the module `name`."""
    old = change.dictionary.entry("module", name)
    source = Source(name, old.source.file if old and not old.source.is_notebook else file_for(name), data)
    if old and old.data != data and not replace:
        raise JodError(f"there is already a different module {name}", "Choose another name, or give `--replace`.")
    rows = index.rows_of(source, place)
    changed = change.put(_successor(old, source), rows)
    if old and old.source.is_notebook:
        change.unlink_file("module", name)  # plain text must never be written over a notebook
    return Stored("module", name, outcome(old, changed), len(rows.words))


def text_entry(name: str, data: bytes) -> Entry:
    name = unicodedata.normalize("NFC", name)
    is_plain = name.isprintable() and "\\" not in name and not {"", "."} & set(name.split("/"))
    if not (is_plain and stays_below(name)) or split_revision(name)[1] is not None or name.startswith(LOOSE):
        raise JodError("cannot name a text", "Give a name such as `sql/daily.sql` with `--as NAME`.", repr(name))
    return Entry("text", name, data, {})


def put_text(change: Change, name: str, data: bytes, replace: bool) -> Stored:
    """Store a text that has no file."""
    entry = text_entry(name, data)
    old = change.dictionary.entry("text", entry.name)
    if old and old != entry and not replace:
        raise JodError(f"there is already a different text {name}", "Choose another name, or give `--replace`.")
    return Stored("text", entry.name, outcome(old, change.put(entry)), 0)
