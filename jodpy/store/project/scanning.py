"""Works out which entries a project's files make, after files came or went or the settings changed."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from jodpy.errors import JodError
from jodpy.source import files
from jodpy.store import layout, walking
from jodpy.store.changes import Change
from jodpy.store.entries import ABOUT, Entry, about_entry
from jodpy.store.folders import affordable
from jodpy.store.layout import EXTRAS, INDEX, MANIFEST
from jodpy.store.project import naming, updating
from jodpy.store.project.dictionary import ProjectDictionary, label_of_root, stamp_of
from jodpy.store.project.naming import Folder
from jodpy.store.project.settings import PYPROJECT, project_at
from jodpy.store.project.updating import Seen
from jodpy.store.rewriting import is_spare

Key = tuple[str, str]

SETTINGS = f"{EXTRAS}/{MANIFEST}"  # what `jod dpset` sets
PYPROJECT_KEY = ("data", f"./{PYPROJECT}")  # it is stored so that a rename, and its undo, can change the targets


class Wanted(NamedTuple):
    place: str
    props: dict[str, Any]


class Scan:
    def __init__(self, change: Change, dictionary: ProjectDictionary) -> None:
        self.change, self.dictionary, self.project = change, dictionary, dictionary.project
        self.base = os.path.join(self.project.folder, "")
        rows = dictionary.query("SELECT place, stamp, facts FROM index_files")
        self.known = {os.fsdecode(place): Seen(stamp, json.loads(facts)) for place, stamp, facts in rows}
        self.seen: dict[str, Seen] = {}
        self.faults: list[JodError] = []

    def run(self) -> None:
        places = self._places()
        extras = self._extras([place for place in places if place.startswith(f"{EXTRAS}/")])
        others = [place for place in places if not place.startswith(f"{EXTRAS}/")]
        modules, roots = self._modules(others)
        wanted = modules | self._data(others, roots) | self._texts(others, [entry for entry, _ in extras.values()])
        wanted = {key: one for key, one in wanted.items() if key not in extras}
        read = self._read(wanted) + [(entry, self.project.folder / place) for entry, place in extras.values()]
        homes = {key: one.place for key, one in wanted.items()} | {key: place for key, (_, place) in extras.items()}
        for key in self.dictionary.query("SELECT kind, name FROM entries WHERE until IS NULL"):
            if key not in homes:
                self.change.delete(*key)
        updating.store(self.change, read)
        updating.report(self.faults, "it is left out")
        self.change.connection.execute("DELETE FROM index_files")
        self.change.connection.execute("DELETE FROM index_places")
        rows = [(*key, place) for key, place in homes.items()]
        self.change.connection.executemany("INSERT INTO index_places VALUES (?, ?, ?)", rows)
        updating.remember(self.change, self.seen)

    # ---- the files ----

    def _places(self) -> list[str]:
        """The project's files, without its outputs and the dumps and other projects inside it."""
        folder = self.project.folder
        self._look(PYPROJECT)
        exclude = walking.rules_of([*self.project.exclude, f"!/{EXTRAS}/**"], folder)
        found = walking.files_in(folder, exclude, self._visit, self._is_apart)
        outputs = set(self.project.outputs())
        places = [str(file)[len(self.base) :].replace(os.sep, "/") for file in found if file not in outputs]
        return sorted(place for place in places if self._is_text(place) and not is_spare(place))

    def _visit(self, path: Path) -> None:
        self._look(os.path.relpath(path, self.base).replace(os.sep, "/"))

    def _is_apart(self, folder: Path) -> bool:
        if folder.is_relative_to(self.project.folder / EXTRAS):
            return False
        if os.path.exists(folder / PYPROJECT):
            self._visit(folder / PYPROJECT)
        try:
            return os.path.exists(folder / MANIFEST) or project_at(folder) is not None
        except JodError:
            return True

    def _is_text(self, place: str) -> bool:
        try:
            files.require_text_name(place, place)
        except JodError as fault:
            self.faults += [fault] if place.lower().endswith(files.SUFFIXES) else []
            return False
        return True

    def _look(self, place: str) -> Seen:
        if place not in self.seen:
            known = self.known.get(place)
            with suppress(OSError):
                if known and known.stamp == stamp_of(os.stat(self.base + place)):
                    return self.seen.setdefault(place, known)
            self.seen[place] = updating.look_at(self.project.folder / place)
        return self.seen[place]

    def _is_unchanged(self, place: str) -> bool:
        return self._look(place) is self.known.get(place)

    def _read(self, wanted: dict[Key, Wanted]) -> list[tuple[Entry, Path]]:
        """The entries that may have changed. Those whose files cannot be read are dropped from `wanted`."""
        sql = "SELECT kind, name, place, props FROM index_places JOIN entries USING (kind, name) WHERE until IS NULL"
        stored = {
            (kind, name): Wanted(place, json.loads(props)) for kind, name, place, props in self.dictionary.query(sql)
        }
        read = []
        for key, one in list(wanted.items()):
            if not self._is_unchanged(one.place) or stored.get(key) != one:
                file = self.project.folder / one.place
                try:
                    read.append((Entry(*key, updating.contents(key[0], file), one.props), file))
                except JodError as fault:
                    self.faults += [] if self._is_unchanged(one.place) else [fault]
                    del wanted[key]
        return read

    # ---- the entries ----

    def _modules(self, places: list[str]) -> tuple[dict[Key, Wanted], dict[str, Folder]]:
        facts = {place: self._look(place).facts for place in places if place.lower().endswith(files.SUFFIXES)}
        imports = {
            place: found if isinstance(found, list) else [] for place, found in facts.items() if found != "built"
        }
        roots = naming.roots_of(self.project, imports)
        wanted: dict[Key, Wanted] = {}
        for place in sorted(roots, key=_precedence):
            file = "/".join(place.split("/")[len(roots[place]) :])
            name, suffix = files.module_name(file), place.rpartition(".")[2].lower()
            while ("module", name) in wanted:
                name += f"_{suffix}"
            wanted["module", name] = Wanted(place, {"file": file, "root": label_of_root("/".join(roots[place]) or ".")})
        return wanted, roots

    def _data(self, places: list[str], roots: dict[str, Folder]) -> dict[Key, Wanted]:
        """The other files of each package, which is a folder of modules that is not their import root."""
        folders = ((tuple(place.split("/")[:-1]), root) for place, root in roots.items() if place.endswith(".py"))
        packages = {folder: root for folder, root in folders if folder != root}
        homes = {}
        for place in places:
            path = tuple(place.split("/"))
            root = next((packages[folder] for folder in _folders_above(path) if folder in packages), None)
            if root is None and path[-2:-1] and path[-2].endswith(".dist-info"):
                root = path[:-2]
            if root is not None and not place.lower().endswith((*files.SUFFIXES, ".pyc", ".jod", ".jod-journal")):
                homes[place] = "/".join([label_of_root("/".join(root) or "."), *path[len(root) :]])
        kept = (place for place in affordable(homes, self.base) if self._look(place).facts == "file")
        return {PYPROJECT_KEY: Wanted(PYPROJECT, {})} | {("data", homes[place]): Wanted(place, {}) for place in kept}

    def _texts(self, places: list[str], extras: list[Entry]) -> dict[Key, Wanted]:
        """SQL files, and the files that a group or a document names."""
        labels = {entry.name for entry in extras if entry.kind == "doc"}
        labels.update(member for entry in extras if entry.kind == "group" for member in entry.props.get("words", ()))
        return {
            ("text", place): Wanted(place, {})
            for place in places
            if f"text:{place}" in labels or (place.lower().endswith(".sql") and self._look(place).facts == "file")
        }

    def _extras(self, places: list[str]) -> dict[Key, tuple[Entry, str]]:
        """What `jod.d` holds. It is small, so it is read whole."""
        rows = layout.index_rows(*self._bytes(INDEX)) if INDEX in places else {}
        settings = (
            layout.entry_of(MANIFEST, *self._bytes(SETTINGS)[:1], {}, SETTINGS).props if SETTINGS in places else {}
        )
        about = about_entry({**settings, "needs": self.project.needs})
        extras = {ABOUT: (about, SETTINGS)} if about.props else {}
        for place in places:
            if (place in rows or layout.implied(place)) and (entry := self._extra(place, rows.get(place, {}))):
                extras.setdefault(entry[:2], (entry, place))
        return extras

    def _extra(self, place: str, row: dict[str, Any]) -> Entry | None:
        try:
            data, shown = self._bytes(place)
            return layout.entry_of(place, data, row, shown)
        except JodError as fault:
            kind, name = layout.implied(place) or ("", "")
            if kind == "group":  # without it, its name could be taken for a module's
                return Entry(kind, name, b"", {"fault": [fault.cause, fault.remedy, place]})
            self.faults.append(fault)
            return None

    def _bytes(self, place: str) -> tuple[bytes, str]:
        self._look(place)
        return files.read_bytes(file := self.project.folder / place), files.shown(file)


def _precedence(place: str) -> tuple[bool, bool, bool, str]:
    """Of files that would share a name, the one that an import finds comes first."""
    is_importable = all(piece.isidentifier() for piece in place.rpartition(".")[0].split("/"))
    return not place.endswith(".py"), not is_importable, not place.endswith("/__init__.py"), place


def _folders_above(path: Folder) -> Iterator[Folder]:
    return (path[:end] for end in range(len(path) - 1, 0, -1))
