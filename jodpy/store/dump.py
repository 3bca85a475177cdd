"""A dictionary as a folder of ordinary files, laid out as `layout` says. The shipped dictionaries are kept so.

The home records what a folder and a dictionary held when the two last agreed. That is how `dump`
knows a file that was edited, and `load` an entry that was changed, so that neither overwrites one.
"""

import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from jodpy.atomic import write_atomically
from jodpy.errors import BadSource, JodError
from jodpy.source import files, notebook
from jodpy.store import index, layout
from jodpy.store.changes import Change
from jodpy.store.dictionary import digest
from jodpy.store.entries import ABOUT, Entry, as_shown
from jodpy.store.layout import EXTRAS, INDEX, MANIFEST
from jodpy.store.putting import Stored, refusal


class Dump(NamedTuple):
    entries: list[Entry]
    places: dict[tuple[str, str], str]  # of each entry's file, as messages name it
    files: dict[str, str]  # the hashes of the files that hold nothing but what was read from them
    notes: list[str]


def record_of(entries: Sequence[Entry], hashes: Mapping[str, str]) -> dict[str, Any]:
    return {"files": hashes, "entries": {f"{entry.kind}:{entry.name}": _fingerprint(entry) for entry in entries}}


def _fingerprint(entry: Entry) -> str:
    return digest(entry.data + json.dumps(entry.props, sort_keys=True).encode())


# ---- reading ----


def read_dump(folder: Path) -> Dump:
    if not (folder / MANIFEST).is_file():
        raise JodError(f"is not a dump: it has no {MANIFEST}", "Store other folders with `jod put`.", str(folder))
    dump = Dump([], {}, {}, [])
    _read_entry(dump, folder, MANIFEST, {})  # first, since it says whether the rest can be understood
    rows = {}
    if (folder / INDEX).exists():
        rows = layout.index_rows(data := _read(folder, INDEX), str(folder / INDEX))
        dump.files[INDEX] = digest(data)
    places = list(_places(folder))
    for place in places:
        if place != MANIFEST and (place in rows or layout.implied(place)):
            _read_entry(dump, folder, place, rows.get(place, {}))
        elif place.startswith(f"{EXTRAS}/") and place != INDEX:
            dump.notes.append(f"{folder / place} is not part of a dump, and was passed over")
    dump.notes.extend(f"{folder / place} is in {INDEX}, but is not there" for place in sorted(rows.keys() - places))
    return dump


def _read_entry(dump: Dump, folder: Path, place: str, row: Mapping[str, Any]) -> None:
    data, shown = _read(folder, place), str(folder / place)
    files.require_text_name(place, shown)
    entry = layout.entry_of(place, data, row, shown)
    has_more = entry.kind in ("about", "group") and b"#" in data and data != layout.content_of(entry)  # comments
    if entry.kind == "module" and entry.source.is_notebook:
        entry = entry._replace(data=notebook.strip(data, shown))
        has_more = entry.data != data  # outputs and other cells
    if twin := dump.places.get(entry[:2]):
        raise JodError(f"is {entry.kind} {entry.name}, and so is {twin}", "Rename or remove one of them.", shown)
    dump.places[entry[:2]] = shown
    dump.entries.extend([entry] if entry[:2] != ABOUT or entry.props else [])
    dump.files.update({} if has_more else {place: digest(data)})


def _read(folder: Path, place: str) -> bytes:
    return files.read_bytes(_inside(folder, place))


def _places(folder: Path) -> Iterator[str]:
    """The files in a dump's folder, without what git, Python and editors keep there."""
    for top, below, names in os.walk(folder, onerror=_raise):
        here = Path(top).relative_to(folder)
        is_extra = here.parts[:1] == (EXTRAS,)
        below[:] = sorted(
            name
            for name in below
            if name[0] != "." and name != "__pycache__" and (is_extra or not files.is_environment(Path(top, name)))
        )
        yield from ((here / name).as_posix() for name in sorted(names) if name[0] != ".")


def _raise(error: OSError) -> None:
    raise error


def _inside(folder: Path, place: str) -> Path:
    file = folder / place
    if not Path(os.path.realpath(file)).is_relative_to(os.path.realpath(folder)):
        raise JodError("is a link to a place outside the dump", "Remove the link.", str(file))
    return file


# ---- loading ----


def load(change: Change, dump: Dump, record: Mapping[str, Any], replace: bool, keep_bad: bool) -> list[Stored]:
    """Bring the dump's entries into the dictionary, and delete those that left the folder since `record`."""
    stored = {entry[:2]: entry for entry in change.dictionary.all_entries()}
    agreed = record.get("entries", {})
    as_agreed = {key for key, entry in stored.items() if agreed.get(":".join(key)) == _fingerprint(entry)}
    new = [entry for entry in dump.entries if stored.get(entry[:2]) != entry]
    faults = [
        JodError(
            f"would replace {entry.kind} {entry.name}, which is different in the dictionary",
            "Load into a new dictionary to compare them, or let the dump win with `--replace`.",
            dump.places[entry[:2]],
        )
        for entry in new
        if not replace and (old := stored.get(entry[:2])) and old[:2] not in as_agreed and _differs(old, entry)
    ]
    modules = [entry for entry in new if entry.kind == "module"]
    analysed = index.analyse_all([(entry.source, dump.places[entry[:2]]) for entry in modules])
    for entry, rows in zip(modules, analysed, strict=True):
        if isinstance(rows, BadSource) and not keep_bad:
            faults.append(BadSource(rows.cause, f"{rows.remedy} `--keep-bad` stores it as it is.", rows.place))
        change.put(entry, index.unreadable(entry.source, rows) if isinstance(rows, BadSource) else rows)
    if faults:
        raise refusal(faults, "Nothing was stored.")
    change.put_all([entry for entry in new if entry.kind != "module"])
    gone = sorted(as_agreed - {entry[:2] for entry in dump.entries})
    for key in gone:
        change.delete(*key)
    outcomes = {entry[:2]: "changed" if entry[:2] in stored else "added" for entry in new}
    outcomes = {entry[:2]: "unchanged" for entry in dump.entries} | outcomes | dict.fromkeys(gone, "deleted")
    return [
        Stored(*as_shown(kind, name), outcome, change.dictionary.count_words(name) if kind == "module" else 0)
        for (kind, name), outcome in outcomes.items()
    ]


def _differs(old: Entry, new: Entry) -> bool:
    """Whether replacing would lose anything that a person wrote."""
    return layout.content_of(old) != layout.content_of(new)


# ---- writing ----


class Written(NamedTuple):
    hashes: dict[str, str]  # of every file in the dump
    written: list[str]
    removed: list[str]
    notes: list[str]


def write_dump(
    entries: Sequence[Entry],
    folder: Path,
    record: Mapping[str, Any],
    force: bool,
    progress: Callable[[int, int], None] | None = None,
) -> Written:
    """Make `folder` the dump of `entries`. Every refusal comes before the first write."""
    contents, ours = layout.files_of(entries), record.get("files", {})
    hashes = {place: digest(data) for place, data in contents.items()}
    present = {place: _hash_of(_inside(folder, place)) for place in {*hashes, *ours}}
    stale = sorted(place for place in ours.keys() - hashes if present[place])
    changed = sorted(place for place in hashes if present[place] != hashes[place] or _is_twin(folder, place, stale))
    changed.sort(key=lambda place: place == MANIFEST)  # last, so that half a first dump cannot be loaded
    faults = [
        JodError(
            "was edited after jodpy wrote it" if place in ours else "exists, and jodpy did not write it",
            "Store what it holds with `jod load`, or replace it with `--force`.",
            str(folder / place),
        )
        for place in (*changed, *stale)
        if present[place] not in (None, ours.get(place)) and not force and not _is_twin(folder, place, stale)
    ]
    if faults:
        raise refusal(faults, "Nothing was written.", "written")
    for place in stale:
        _remove(folder, place)
    for done, place in enumerate(changed, 1):
        (folder / place).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(folder / place, contents[place])
        if progress:
            progress(done, len(changed))
    strays = [place for place in _places(folder) if place not in hashes and (layout.implied(place) or place == INDEX)]
    notes = [f"{folder / place} is not in the dictionary; it was left, and `load` would read it" for place in strays]
    return Written(hashes, changed, stale, notes)


def _hash_of(file: Path) -> str | None:
    return digest(file.read_bytes()) if file.is_file() else None


def _is_twin(folder: Path, place: str, stale: Sequence[str]) -> bool:
    """Whether the file system takes a new file for one that is about to go, as after renaming `Io` to `io`."""
    twins = (each for each in stale if each != place and each.casefold() == place.casefold())
    return any((folder / place).exists() and (folder / place).samefile(folder / each) for each in twins)


def _remove(folder: Path, place: str) -> None:
    (folder / place).unlink()
    with suppress(OSError):
        for above in Path(place).parents[:-1]:
            (folder / above).rmdir()
