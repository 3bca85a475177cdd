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
from jodpy.errors import NO_SUCH_FILE, BadSource, JodError
from jodpy.source import files, notebook
from jodpy.store import history, index, layout
from jodpy.store.changes import Change
from jodpy.store.dictionary import Dictionary, digest, is_checkout_of
from jodpy.store.entries import ABOUT, Entry, as_shown
from jodpy.store.home import DumpRecord
from jodpy.store.layout import EXTRAS, INDEX, MANIFEST
from jodpy.store.putting import Stored, refusal

_GENERATED = (f"{EXTRAS}/groups/", f"{EXTRAS}/docs/", f"{EXTRAS}/odd/")  # files that need not be stored bytes


class Dump(NamedTuple):
    entries: list[Entry]
    places: dict[tuple[str, str], str]  # of each entry's file, as messages name it
    files: dict[str, str]  # the hashes of the files that hold nothing but what was read from them
    notes: list[str]


def _is_recorded(entry: Entry, record: DumpRecord) -> bool:
    return record.entries.get(f"{entry.kind}:{entry.name}") == _fingerprint(entry)


def is_in_history(record: DumpRecord, dictionary: Dictionary) -> bool:
    """False after the dictionary was lost, or restored from before: the folder may then hold the only copy."""
    return not record.revision or history.time_of(dictionary, record.revision) == record.time


def record_of(dictionary: Dictionary, entries: Sequence[Entry]) -> DumpRecord:
    """The record, as yet without files, of a folder that holds these entries now."""
    revision = history.latest(dictionary)
    fingerprints = {f"{entry.kind}:{entry.name}": _fingerprint(entry) for entry in entries}
    return DumpRecord({}, fingerprints, revision, history.time_of(dictionary, revision))


def _fingerprint(entry: Entry) -> str:
    return digest(entry.data + json.dumps(entry.props, sort_keys=True).encode())


# ---- reading ----


def read_dump(folder: Path) -> Dump:
    if not folder.exists():
        raise JodError(NO_SUCH_FILE, place=str(folder))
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
        visible = (name for name in sorted(below) if name[0] != "." and name != "__pycache__")
        below[:] = [name for name in visible if is_extra or not _is_apart(Path(top, name))]
        yield from ((here / name).as_posix() for name in sorted(names) if name[0] != ".")


def _is_apart(folder: Path) -> bool:
    return files.is_environment(folder) or (folder / MANIFEST).is_file()


def _raise(error: OSError) -> None:
    raise error


def _inside(folder: Path, place: str) -> Path:
    file = folder / place
    if not Path(os.path.realpath(file)).is_relative_to(os.path.realpath(folder)):
        raise JodError("is a link to a place outside the dump", "Remove the link.", str(file))
    return file


# ---- loading ----


def load(change: Change, dump: Dump, record: DumpRecord, replace: bool, keep_bad: bool) -> list[Stored]:
    """Bring the dump's entries into the dictionary, and delete those that left the folder since `record`."""
    stored = {entry[:2]: entry for entry in change.dictionary.all_entries()}
    new = [entry for entry in dump.entries if stored.get(entry[:2]) != entry]
    absent = stored.keys() - {entry[:2] for entry in dump.entries}
    gone = sorted(key for key in absent if _is_recorded(stored[key], record))
    # What changed only in the dictionary must not stand in the way of what changed only in the folder, as by a pull.
    has_news = gone or not all(_is_recorded(entry, record) for entry in new)
    may_keep = has_news and not replace and is_in_history(record, change.dictionary)
    ahead = {entry[:2] for entry in new if may_keep and _is_recorded(entry, record)}
    new = [entry for entry in new if entry[:2] not in ahead]
    faults = [
        JodError(
            f"would replace {' '.join(as_shown(*entry[:2]))}, which is different in the dictionary",
            "Load into a new dictionary to compare them, or let the dump win with `--replace`.",
            dump.places[entry[:2]],
        )
        for entry in new
        if not replace and _would_lose(stored.get(entry[:2]), entry, record)
    ]
    if faults := faults + _store(change, new, dump, keep_bad):
        raise refusal(faults, "Nothing was stored.")
    for key in gone:
        change.delete(*key)
    outcomes = {entry[:2]: "unchanged" for entry in dump.entries}
    outcomes |= {entry[:2]: "changed" if entry[:2] in stored else "added" for entry in new}
    outcomes |= dict.fromkeys(gone, "deleted") | dict.fromkeys(ahead, "kept")
    if ahead:
        dump.notes.append("what changed only in the dictionary was kept; `jod dump` writes it to the folder")
    return [
        Stored(*as_shown(kind, name), outcome, change.dictionary.count_words(name) if kind == "module" else 0)
        for (kind, name), outcome in outcomes.items()
    ]


def _store(change: Change, entries: Sequence[Entry], dump: Dump, keep_bad: bool) -> list[JodError]:
    """Returns the faults of the modules that do not parse."""
    faults: list[JodError] = []
    modules = [entry for entry in entries if entry.kind == "module"]
    analysed = index.analyse_all([(entry.source, dump.places[entry[:2]]) for entry in modules])
    for entry, rows in zip(modules, analysed, strict=True):
        if isinstance(rows, BadSource) and not keep_bad:
            faults.append(BadSource(rows.cause, f"{rows.remedy} `--keep-bad` stores it as it is.", rows.place))
        change.put(entry, index.unreadable(entry.source, rows) if isinstance(rows, BadSource) else rows)
    change.put_all([entry for entry in entries if entry.kind != "module"])
    return faults


def _would_lose(old: Entry | None, new: Entry, record: DumpRecord) -> bool:
    """Whether `old` holds anything that a person wrote, and that the folder never had."""
    return old is not None and not _is_recorded(old, record) and layout.content_of(old) != layout.content_of(new)


# ---- writing ----


class Written(NamedTuple):
    hashes: dict[str, str]  # of every file in the dump
    written: list[str]
    removed: list[str]
    notes: list[str]


def write_dump(
    dictionary: Dictionary,
    folder: Path,
    last: DumpRecord,
    force: bool,
    progress: Callable[[int, int], None] | None = None,
) -> Written:
    """Make `folder`, which jodpy left as `last` says, a dump. Every refusal comes before the first write."""
    entries = layout.places_of(dictionary.all_entries())
    contents, ours, is_behind = layout.files_of(entries), last.files, not is_in_history(last, dictionary)
    hashes = {place: digest(data) for place, data in contents.items()}
    present = {place: _hash_of(_inside(folder, place)) for place in {*hashes, *ours}}
    stale = sorted(place for place in ours.keys() - hashes if present[place])
    twins = _twins(folder, [place for place in hashes if present[place]], stale)
    changed = sorted(place for place in hashes if present[place] != hashes[place] or place in twins)
    changed.sort(key=lambda place: place == MANIFEST)  # last, so that half a first dump cannot be loaded
    doomed = [place for place in (*changed, *stale) if present[place] and place not in twins]
    faults = [
        JodError(cause, "Store what it holds with `jod load`, or replace it with `--force`.", str(folder / place))
        for place in doomed
        if not force and (cause := _why_precious(dictionary, folder, place, ours.get(place), is_behind))
    ]
    if faults:
        raise refusal(faults, "Nothing was written.", "written")
    private = {place for place, entry in entries.items() if _is_private(dictionary, entry, place in changed)}
    dictionary.close()
    for place in stale:
        _remove(folder, place)
    for place in private:
        if (folder / place).exists():
            (folder / place).chmod((folder / place).stat().st_mode & 0o700)
    for done, place in enumerate(changed, 1):
        (folder / place).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(folder / place, contents[place], 0o600 if place in private else 0o666)
        if progress:
            progress(done, len(changed))
    strays = [place for place in _places(folder) if place not in hashes and (layout.implied(place) or place == INDEX)]
    notes = [f"{folder / place} is not in the dictionary; it was left, and `load` would read it" for place in strays]
    return Written(hashes, changed, stale, notes)


def _is_private(dictionary: Dictionary, entry: Entry, is_new: bool) -> bool:
    """Whether only its owner could read the entry's own file, or it seems to hold a password."""
    from jodpy.source.secrets import find_secrets

    link = dictionary.file_link(*entry[:2])
    if link and os.name == "posix" and link.path.exists() and not link.path.stat().st_mode & 0o044:
        return True
    text = layout.content_of(entry).decode(errors="replace") if is_new and b"\0" not in entry.data else ""
    return any(find_secrets(text, python=entry.kind == "module"))


def _why_precious(dictionary: Dictionary, folder: Path, place: str, sha: str | None, is_behind: bool) -> str:
    """Why a file must not be replaced; empty if it may be."""
    if sha is None:
        return "exists, and jodpy did not write it"
    data = (folder / place).read_bytes()
    may_be_data = place.startswith((f"{EXTRAS}/texts/", f"{EXTRAS}/odd/"))
    if not (digest(data) == sha if may_be_data else is_checkout_of(data, sha)):
        return "was edited after jodpy wrote it"
    if is_behind:
        return "may be the only copy: the dictionary was restored or made anew since it held this"
    is_generated = place in (MANIFEST, INDEX, layout.ATTRIBUTES) or place.startswith(_GENERATED)
    return "" if is_generated or dictionary.remembers(data) else "may be the only copy of text that was purged"


def _hash_of(file: Path) -> str | None:
    return digest(file.read_bytes()) if file.is_file() else None


def _twins(folder: Path, places: Sequence[str], stale: Sequence[str]) -> set[str]:
    """The new files that the file system takes for one that is about to go, as after renaming `Io` to `io`."""
    going = {place.casefold(): folder / place for place in stale}
    return {place for place in places if (old := going.get(place.casefold())) and old.samefile(folder / place)}


def _remove(folder: Path, place: str) -> None:
    (folder / place).unlink()
    with suppress(OSError):
        for above in Path(place).parents[:-1]:
            (folder / above).rmdir()
