"""`backup`, `restore`, `dump` and `load`: copies of the first dictionary on the path."""

import os
from pathlib import Path
from typing import NamedTuple

from jodpy.api.putting import PutReport
from jodpy.errors import NO_SUCH_FILE, JodError
from jodpy.store import backups
from jodpy.store import dump as dumps
from jodpy.store.dictionary import Dictionary
from jodpy.store.path import DictionaryPath, is_made
from jodpy.store.putting import Progress


class Backup(NamedTuple):
    dictionary: str
    file: Path
    size: int


class Restored(NamedTuple):
    dictionary: str
    backup: Path
    kept: Path | None  # a backup of what was replaced


class Dumped(NamedTuple):
    dictionary: str
    folder: Path
    files: int
    written: list[str]
    removed: list[str]
    notes: list[str]


def backup(to: str | os.PathLike[str] | None = None) -> Backup:
    """Copy the dictionary, with its history, to a new file or into a folder; by default, into the home."""
    with DictionaryPath() as path:
        dictionary = _made(path.first)
        target = path.home.backups if to is None else Path(to)
        if to is None or target.is_dir() or os.fspath(to).endswith(("/", os.sep)):
            target = backups.new_name(target, dictionary.name)
        elif os.path.lexists(target):
            raise JodError("exists already", "A backup never replaces a file: choose another name.", str(target))
        backups.back_up(dictionary, target)
        return Backup(dictionary.name, target, target.stat().st_size)


def list_backups(folder: str | os.PathLike[str] | None = None) -> list[Backup]:
    """The dictionary's backups in a folder, by default in the home. The newest is first."""
    if folder and not os.path.isdir(folder):
        raise JodError("is not a folder" if os.path.exists(folder) else NO_SUCH_FILE, place=os.fspath(folder))
    with DictionaryPath() as path:
        files = backups.backups_in(Path(folder or path.home.backups), path.first.name)
        return [Backup(path.first.name, file, file.stat().st_size) for file in files]


def restore(file: str | os.PathLike[str] | None = None, *, force: bool = False) -> Restored:
    """Verify a backup, keep a copy of the dictionary, and replace it. `force` does without the SHA-256.

    Given a folder, or nothing, it takes the newest backup there, or in the home.
    """
    with DictionaryPath() as path:
        if path.project:
            raise JodError("a project's dictionary follows its files", "Bring those back with git, or give `-d NAME`.")
        name, source = path.first.name, Path(file or path.home.backups)
        if file is None or source.is_dir():
            made = [backup for backup in backups.backups_in(source, name) if not backup.stem.endswith(backups.REPLACED)]
            if not made:
                raise JodError(f"holds no backup of dictionary {name}", "Name the backup's file.", str(source))
            source = made[0]
        keep = backups.new_name(path.home.backups, name, backups.REPLACED)
        return Restored(name, source, backups.restore(path.first, source, keep, force))


def dump(folder: str | os.PathLike[str], *, force: bool = False, progress: Progress | None = None) -> Dumped:
    """Write all but the history as ordinary files. `force` replaces files that were edited or are not jodpy's."""
    folder = Path(folder)
    if folder.exists() and not folder.is_dir():
        raise JodError("is not a folder", place=str(folder))
    with DictionaryPath() as path:
        name, entries = path.first.name, _made(path.first).all_entries()
        last, record = path.home.dump_record(name, folder), dumps.record_of(path.first, entries)
        done = dumps.write_dump(path.first, folder, last, force, progress)
    path.home.remember_dump(name, folder, record._replace(files=done.hashes))
    return Dumped(name, folder, len(done.hashes), done.written, done.removed, done.notes)


def load(folder: str | os.PathLike[str], *, replace: bool = False, keep_bad: bool = False) -> PutReport:
    """Read a dump into the dictionary, as one revision.

    `replace` lets the dump win over changes made in the dictionary. `keep_bad` stores modules that
    this Python cannot parse.
    """
    folder = Path(folder)
    read = dumps.read_dump(folder)
    with DictionaryPath() as path, path.changing(f"load {folder.resolve().name}") as change:
        name = path.first.name
        stored = dumps.load(change, read, path.home.dump_record(name, folder), replace, keep_bad)
        record = dumps.record_of(path.first, read.entries)._replace(files=read.files)
    path.home.remember_dump(name, folder, record)
    return PutReport(name, change.revision, stored, read.notes)


def _made(dictionary: Dictionary) -> Dictionary:
    if not is_made(dictionary):
        raise JodError(f"nothing is stored in dictionary {dictionary.name} yet", "Store something with `jod put`.")
    return dictionary
