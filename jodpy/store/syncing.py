"""Keeps entries and their files in step. A link's hash says which side has changed since the two agreed."""

import os
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import NamedTuple

from jodpy.atomic import write_atomically
from jodpy.errors import BadSource, JodError
from jodpy.source import files
from jodpy.store import index, notebook_files
from jodpy.store.changes import Change
from jodpy.store.dictionary import Dictionary, FileLink, digest, is_checkout_of
from jodpy.store.entries import Entry
from jodpy.store.putting import FilePut


class Step(NamedTuple):
    """What one entry needs.

    The actions: none; store (the file changed); write (the entry changed); overwrite (as the user
    chose); create (a new module in a folder that was put); conflict (both changed); missing (the
    file is gone); deleted (the entry is gone); bad (the file cannot be stored).
    """

    action: str
    kind: str
    name: str
    file: Path
    stored: Entry | None
    on_disk: Entry | None = None  # the entry that the file would be
    detail: str = ""
    rows: index.Rows | None = None
    spare: Path | None = None  # where the file goes before it is overwritten


def plan(dictionary: Dictionary) -> list[Step]:
    roots = {label: folder for label, folder in dictionary.root_folders().items() if folder.is_dir()}
    steps = [_step(dictionary.entry(*key), *key, link) for key, link in dictionary.file_links().items()]
    return steps + list(_new_modules(dictionary, steps, roots))


def linked_elsewhere(dictionary: Dictionary, steps: list[Step]) -> list[str]:
    """The entries whose files were put from another home, or before the dictionary's file moved."""
    here = {(step.kind, step.name) for step in steps}
    return [key[1] for key in dictionary.linked_anywhere() if key not in here and dictionary.has(*key)]


def _step(entry: Entry | None, kind: str, name: str, link: FileLink) -> Step:
    step = Step("none", kind, name, link.path, entry)
    if entry is None:
        return step._replace(action="deleted", detail="its file was left alone")
    if not link.path.is_file():
        return step._replace(action="missing")
    try:
        data = _content(kind, link.path)
    except BadSource as fault:
        return _bad(step, fault)
    step = step._replace(on_disk=entry._replace(data=data))
    if data == entry.data:
        return step
    if digest(entry.data) == link.sha:
        return _to_store(step)
    is_unedited = is_checkout_of(data, link.sha) if kind == "module" else digest(data) == link.sha
    return step._replace(action="write" if is_unedited else "conflict")


def _content(kind: str, file: Path) -> bytes:
    return files.read_source(file) if kind == "module" else files.read_bytes(file)


def _to_store(step: Step) -> Step:
    assert step.on_disk
    try:
        rows = index.rows_of(step.on_disk.source, files.shown(step.file)) if step.kind == "module" else None
    except BadSource as fault:
        return _bad(step, fault)
    return step._replace(action="store", rows=rows)


def _bad(step: Step, fault: JodError) -> Step:
    return step._replace(action="bad", detail=f"{fault.place}: {fault.cause}")


def _root(step: Step) -> Path | None:
    """The import root of a linked module, unless it was stored under another name."""
    pieces = tuple(step.stored.file.split("/")) if step.stored and step.kind == "module" else ()
    return step.file.parents[len(pieces) - 1] if pieces and step.file.parts[-len(pieces) :] == pieces else None


def _new_modules(dictionary: Dictionary, linked: list[Step], roots: dict[str, Path]) -> Iterator[Step]:
    """Modules that were made in the dictionary, as by a refactoring, in an import root whose folder is known."""
    names = {step.name for step in linked if step.kind == "module"}
    taken = {step.file for step in linked if step.stored}
    for name in dictionary.names("module"):
        entry = None if name in names else dictionary.entry("module", name)
        root = roots.get(entry.props.get("root", "")) if entry and not entry.source.is_loose else None
        if entry and root and (file := root / entry.file) not in taken and _may_create(file, root):
            if _was_loaded(dictionary, name):  # its root may only share a label with this folder
                continue
            step = _step(entry, "module", name, FileLink(file, ""))
            yield step._replace(action="create") if step.action == "missing" else step


def _was_loaded(dictionary: Dictionary, module: str) -> bool:
    sql = """
        SELECT command FROM entries JOIN revisions ON revisions.id = since
        WHERE kind = 'module' AND name = ? ORDER BY since LIMIT 1
    """
    return str(dictionary.query(sql, module)[0][0]).startswith("load")


def _may_create(file: Path, root: Path) -> bool:
    is_hidden = any(piece.startswith(".") for piece in file.relative_to(root).parts)
    return file.suffix in files.SUFFIXES and not is_hidden and Path(os.path.realpath(file)).is_relative_to(root)


def settled(step: Step, keep: str) -> Step:
    """The step, once the user has chosen a side: `file` or `stored`."""
    if keep == "file" and step.action in ("conflict", "write"):
        return _to_store(step)
    if keep == "stored" and step.action in ("conflict", "store", "bad"):
        spares = (step.file.with_name(f"{step.file.name}.orig{number or ''}") for number in count())
        spare = next(each for each in spares if not os.path.lexists(each))
        return step._replace(action="overwrite", detail=f"the file is kept as {spare.name}", spare=spare)
    return step._replace(action="create") if keep == "stored" and step.action == "missing" else step


def apply(change: Change, steps: list[Step]) -> tuple[list[Step], list[str]]:
    """Carry out the steps. Returns the neighbours that were stored because a changed file imports them, and notes.

    Files are written before the commit. If that never comes, the next sync finds them equal to
    their entries, and only renews the links.
    """
    for step in steps:
        if step.action == "deleted":
            change.unlink_file(step.kind, step.name)
        elif step.action == "store" and step.on_disk:
            change.put(step.on_disk, step.rows)
            change.link_file(step.on_disk, step.file)
        elif step.action in ("none", "write", "overwrite", "create") and step.stored:
            if step.action != "none":
                _write(step, step.stored)
            change.link_file(step.stored, step.file)
    return _new_neighbours(change, steps)


def _write(step: Step, entry: Entry) -> None:
    file, data, place = step.file, entry.data, files.shown(step.file)
    if step.spare:
        write_atomically(step.spare, file.read_bytes(), file.stat().st_mode & 0o777)
    elif (_content(step.kind, file) if file.exists() else None) != (step.on_disk and step.on_disk.data):
        raise JodError("changed while jod was syncing", "Run `jod sync` again.", place)
    if file.exists() and not os.access(file, os.W_OK):
        raise JodError("is read-only", "Make it writable, and run `jod sync` again.", place)
    if step.on_disk and entry.kind == "module" and entry.source.is_notebook:
        data = notebook_files.with_cells(file.read_bytes(), data, place)
    file.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(file, data)


def _new_neighbours(change: Change, steps: list[Step]) -> tuple[list[Step], list[str]]:
    changed = [
        (files.SourceFile(step.file, root), step.on_disk.source)
        for step in steps
        if step.action == "store" and step.on_disk and (root := _root(step))
    ]
    if not changed:
        return [], []
    putting = FilePut(change, replace=False, progress=None)
    putting.gather_neighbours(changed)
    notes = [f"skipped {fault.place}: {fault.cause}" for fault in putting.faults] + putting.notes
    added = [each.name for each in putting.store() if each.outcome == "added"]
    links = {name: change.dictionary.file_link("module", name) for name in added}
    return [Step("store", "module", name, link.path, None) for name, link in links.items() if link], notes
