"""The one way in which the store changes users' source files: all of them or none, and never for good.

Bytes that the dictionary's history does not hold are first saved beside their file, as `FILE.orig`.
"""

import base64
import json
import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

from jodpy.atomic import write_atomically
from jodpy.errors import BadSource, JodError
from jodpy.source.files import shown
from jodpy.store.dictionary import Dictionary, digest
from jodpy.store.entries import Entry


class Rewrite(NamedTuple):
    file: Path
    old: bytes | None  # None if there is no such file
    new: bytes | None
    mode: int = 0o666  # for a file that is made


def bytes_of(file: Path) -> bytes | None:
    return file.read_bytes() if file.is_file() else None


def rewrites_for(
    dictionary: Dictionary, source: Path | None, target: Path | None, entry: Entry, data: bytes, save: bool = False
) -> list[Rewrite]:
    """What turns the file `source` into the file `target`, which holds `data`. None stands for no file.

    With `save`, the source is saved as `FILE.orig` even if the history holds it.
    """
    old = bytes_of(source) if source else None
    if source is None or old is None:
        return [Rewrite(target, None, data)] if target else []
    mode, new = source.stat().st_mode & 0o777, data if target else None
    is_kept = dictionary.remembers(old)
    if entry.kind == "module" and entry.source.is_notebook:
        from jodpy.source import notebook
        from jodpy.store import notebook_files

        with suppress(BadSource):  # what is no notebook any more is replaced whole
            new = new and notebook_files.with_cells(old, new, shown(source))
            has_code = any(dictionary.remembers(stored(old, "")) for stored in (notebook.strip, notebook.code_only))
            is_kept = is_kept or bool(has_code and new and notebook_files.keeps_outputs(old, new))
    saved = [Rewrite(spare_for(source), None, old, mode)] if save or not (is_kept or old == new) else []
    if target is None or target == source:
        return [*saved, Rewrite(source, old, new, mode)]
    return [*saved, Rewrite(target, None, new, mode), Rewrite(source, old, None, mode)]


def spare_for(file: Path) -> Path:
    names = (file.with_name(f"{file.name}.orig{number or ''}") for number in count())
    return next(name for name in names if not os.path.lexists(name))


def is_spare(file: Path | str) -> bool:
    return os.fspath(file).rstrip("0123456789").endswith(".orig")


def notes_on(rewrites: Sequence[Rewrite], but: Collection[Path] = ()) -> list[str]:
    """A note for each file that was saved, except those that the user knows of."""
    spares = [rewrite.file for rewrite in rewrites if rewrite.old is None and is_spare(rewrite.file)]
    return [
        f"{shown(spare.with_suffix(''))} held what the dictionary does not store, so it is kept as {spare.name}"
        for spare in spares
        if spare.with_suffix("") not in but
    ]


@contextmanager
def rewriting(rewrites: Sequence[Rewrite], journal: Path | None = None) -> Iterator[None]:
    """Change the files, and change them back if that or the block fails. After a kill, `recover` reads `journal`."""
    rewrites = _merged(rewrites)
    for rewrite in rewrites:
        _check(rewrite)
    if journal and rewrites:
        rows = [
            [
                os.path.relpath(file, journal.parent),
                None if old is None else base64.b64encode(old).decode(),
                None if new is None else digest(new),
                mode,
            ]
            for file, old, new, mode in rewrites
        ]
        write_atomically(journal, json.dumps(rows).encode(), 0o600)
    try:
        for rewrite in rewrites:
            _set(rewrite.file, rewrite.new, rewrite.mode)
        yield
    except BaseException:
        for file, old, new, mode in reversed(rewrites):
            if bytes_of(file) == new:
                _set(file, old, mode)
        _discard(journal)
        raise
    _discard(journal)


def recover(journal: Path) -> None:
    """Change back the files of a command that was killed, unless they were edited since."""
    if journal.exists():
        for place, old, sha, mode in reversed(json.loads(journal.read_bytes())):
            now = bytes_of(file := Path(os.path.normpath(journal.parent / place)))
            if sha == (None if now is None else digest(now)):
                _set(file, None if old is None else base64.b64decode(old), mode)
        journal.unlink()


def _discard(journal: Path | None) -> None:
    if journal:
        journal.unlink(missing_ok=True)


def _merged(rewrites: Sequence[Rewrite]) -> list[Rewrite]:
    """One for each file that changes, removals last. A file may be made in the place of one that goes."""
    removed = {rewrite.file: rewrite for rewrite in rewrites if rewrite.new is None}
    written = []
    for rewrite in rewrites:
        if rewrite.new is not None:
            gone = removed.pop(rewrite.file, None)
            written.append(rewrite._replace(old=gone.old) if gone else rewrite)
    return [rewrite for rewrite in (*written, *removed.values()) if rewrite.old != rewrite.new]


def _check(rewrite: Rewrite) -> None:
    file, place = rewrite.file, shown(rewrite.file)
    if rewrite.old is None and os.path.lexists(file):
        raise JodError("exists already", "No file was changed. Move that one away, or choose another name.", place)
    if bytes_of(file) != rewrite.old:
        raise JodError("changed while jod was working", "No file was changed. Run the command again.", place)
    if rewrite.old is not None and not os.access(file, os.W_OK):
        raise JodError("is read-only", "No file was changed. Make it writable, and run the command again.", place)


def _set(file: Path, data: bytes | None, mode: int) -> None:
    if data is not None:
        file.parent.mkdir(parents=True, exist_ok=True)
        return write_atomically(file, data, mode)
    file.unlink(missing_ok=True)
    # An empty folder could still be imported, as a namespace package.
    cache = file.parent / "__pycache__"
    for compiled in () if cache.is_symlink() else cache.glob("*.pyc"):
        if compiled.name.startswith(f"{file.stem}."):
            compiled.unlink()
    with suppress(OSError):
        cache.rmdir()
    with suppress(OSError):
        for folder in file.parents:
            if folder == Path.cwd():
                break
            folder.rmdir()
