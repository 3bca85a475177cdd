"""Writes what a command changed in a project's dictionary to the project's files."""

import re
from collections.abc import Iterator
from pathlib import Path

from jodpy.errors import JodError
from jodpy.source.files import read_bytes, shown, stored_form
from jodpy.store import history, layout, rewriting, toml
from jodpy.store.changes import Change
from jodpy.store.entries import ABOUT, FILE_KINDS, Entry, about_entry, as_shown
from jodpy.store.layout import EXTRAS, INDEX
from jodpy.store.notices import notify
from jodpy.store.project import updating
from jodpy.store.project.dictionary import ProjectDictionary, root_of_label
from jodpy.store.project.scanning import SETTINGS, Key
from jodpy.store.rewriting import Rewrite, bytes_of


def write(change: Change, dictionary: ProjectDictionary) -> None:
    """Write the files, and read them back into the same revision, so that the dictionary holds what a clone would."""
    writer = _Writer(change, dictionary)
    rewrites = list(writer.rewrites())
    for rewrite in rewrites:
        if not dictionary.project.holds(rewrite.file) or not dictionary.project.holds(rewrite.file.parent):
            raise JodError("leads outside the project", "No file was changed.", shown(rewrite.file))
    with rewriting.rewriting(rewrites, dictionary.journal):
        change.connection.executemany("DELETE FROM index_places WHERE kind = ? AND name = ?", writer.changed)
        updating.update(change, dictionary, rescan=True)
        for key, place in writer.written.items():
            if key != ABOUT and not dictionary.entries_from(file := dictionary.project.folder / place):
                raise JodError(
                    f"would hold {' '.join(as_shown(*key))}, but the project leaves that file out",
                    "No file was changed. Choose another name, or change `.gitignore`, or `exclude` in [tool.jod].",
                    shown(file),
                )
    for note in rewriting.notes_on(rewrites):
        notify(note)


class _Writer:
    def __init__(self, change: Change, dictionary: ProjectDictionary) -> None:
        assert change.revision
        self.dictionary, self.folder, self.before = dictionary, dictionary.project.folder, change.revision - 1
        self.changed = [(kind, name) for kind, name, _ in history.differences(dictionary, self.before, change.revision)]
        self.moves = history.moves_in(dictionary, change.revision)
        rows = dictionary.query("SELECT kind, name, place FROM index_places")
        self.places: dict[Key, str] = {(kind, name): place for kind, name, place in rows}
        self.written: dict[Key, str] = {}

    def rewrites(self) -> Iterator[Rewrite]:
        moved = {(kind, former) for (kind, _), former in self.moves.items()}
        for key in self.changed:
            if key not in moved or self.dictionary.has(*key):
                yield from self._rewrites_of(key, (key[0], self.moves.get(key, key[1])))
        yield from self._index()

    def _rewrites_of(self, key: Key, former: Key) -> list[Rewrite]:
        old, new = history.entry_at(self.dictionary, *former, self.before), self.dictionary.entry(*key)
        source = self.folder / self.places[former] if old and former in self.places else None
        if old and source and not self._is_as_stored(old, source):
            raise JodError(
                "changed while jod was working", "No file was changed. Run the command again.", shown(source)
            )
        if new:
            stays = source and old and key == former and _location(old) == _location(new)
            self.written[key] = self.places[key] if stays else self._place_for(new)
        target = self.folder / self.written[key] if new else None
        entry = new or old
        assert entry
        if key == ABOUT:
            return self._settings(new or about_entry({}))
        if entry.kind in FILE_KINDS:
            return rewriting.rewrites_for(self.dictionary, source, target, entry, entry.data) + self._attributes(key)
        return _generated(source or target, old, new)

    def _is_as_stored(self, entry: Entry, file: Path) -> bool:
        if entry.kind in FILE_KINDS:
            return stored_form(entry.kind, file) == entry.data
        if entry.kind == "about" or entry.props.get("fault"):
            return True
        row = {"kind": entry.kind, "name": entry.name}
        return layout.entry_of(self.places[entry[:2]], read_bytes(file), row, shown(file)) == entry

    def _place_for(self, entry: Entry) -> str:
        if entry.kind == "data":
            return _joined(root_of_label(entry.name.partition("/")[0]), entry.file)
        if entry.kind == "module" and entry.props.get("copy"):
            return f"{EXTRAS}/copies/{entry.file}"
        if entry.kind == "module" and not entry.source.is_loose:
            return _joined(root_of_label(self._root_for(entry)), entry.file)
        if entry.kind == "text" and self._is_own_file(entry):
            return entry.name
        taken = [place for key, place in (self.places | self.written).items() if key != entry[:2]]
        return SETTINGS if entry[:2] == ABOUT else layout.place_beside(entry, taken)

    def _root_for(self, module: Entry) -> str:
        """Its own root if the project has that, or had it before an undo; else the root of its package."""
        label = module.props.get("root", "")
        is_back = len(history.touching(self.dictionary, *module[:2])) > 1
        if label and (is_back or (self.folder / root_of_label(label)).is_dir()):
            return str(label)
        top = module.name.partition(".")[0]
        roots = (root for name, root, _ in self.dictionary.module_files() if name.partition(".")[0] == top)
        return next((root for root in roots if root and root != label), ".")

    def _is_own_file(self, text: Entry) -> bool:
        """Whether the project would find a text at its own name, and not only in `jod.d/texts`."""
        is_member = any(f"text:{text.name}" in group.words for group in self.dictionary.groups())
        return is_member or text.name.lower().endswith(".sql")

    def _attributes(self, key: Key) -> list[Rewrite]:
        file = self.folder / layout.ATTRIBUTES
        is_needed = key[0] == "text" and self.written.get(key, "").startswith(f"{EXTRAS}/") and not file.exists()
        return [Rewrite(file, None, layout.KEEP_LINE_ENDINGS)] if is_needed else []

    def _settings(self, about: Entry) -> list[Rewrite]:
        if list(about.props.get("needs", ())) != self.dictionary.project.needs:
            raise JodError("a project's needs are in its pyproject.toml", "Change `needs` in [tool.jod].")
        old = history.entry_at(self.dictionary, *ABOUT, self.before)
        before, after = (about_entry({**entry.props, "needs": []}) if entry else None for entry in (old, about))
        return _generated(self.folder / SETTINGS, before, after if after and after.props else None)

    def _index(self) -> list[Rewrite]:
        """`jod.d/index.toml` says what a file's place does not: a loose word's links, or an odd name."""
        extras = {key: place for key, place in (self.places | self.written).items() if place.startswith(f"{EXTRAS}/")}
        entries = {
            place: entry for key, place in extras.items() if key != ABOUT and (entry := self.dictionary.entry(*key))
        }
        rows, old = layout.index_of(entries), bytes_of(file := self.folder / INDEX)
        if rows == (layout.index_rows(old, shown(file)) if old else {}):
            return []
        return _with_spare(Rewrite(file, old, layout.toml_of(rows) if rows else None))


def _generated(file: Path | None, old: Entry | None, new: Entry | None) -> list[Rewrite]:
    """For a group, a document or the settings, whose file is made from its entry, and may since have been edited."""
    assert file
    before, after = bytes_of(file) if old else None, layout.content_of(new) if new else None
    if file.suffix != ".toml":
        return [Rewrite(file, before, after)]
    if before and after and b"#" in before:
        after = _edited_toml(before, toml.parse(after, shown(file)))
    is_ours = old is not None and before == layout.content_of(old)
    return [Rewrite(file, before, after)] if is_ours else _with_spare(Rewrite(file, before, after), old)


def _edited_toml(data: bytes, values: dict[str, object]) -> bytes:
    import tomlkit

    document = tomlkit.parse(data.decode("utf-8-sig"))
    for key in [key for key in document if key not in values]:
        del document[key]
    document.update({key: value for key, value in values.items() if document.get(key) != value})
    return tomlkit.dumps(document).encode()


def _with_spare(rewrite: Rewrite, entry: Entry | None = None) -> list[Rewrite]:
    """Comments are in no entry, so a file that would lose one is saved first."""
    kept = (rewrite.new or b"") + (layout.content_of(entry) if entry else b"")
    is_whole = all(comment.strip() in kept for comment in re.findall(rb"#.*", rewrite.old or b""))
    if is_whole and not (entry and entry.props.get("fault")):
        return [rewrite]
    return [Rewrite(rewriting.spare_for(rewrite.file), None, rewrite.old), rewrite]


def _location(entry: Entry) -> tuple[object, ...]:
    return entry.props.get("file"), entry.props.get("copy")


def _joined(root: str, place: str) -> str:
    return place if root == "." else f"{root}/{place}"
