"""Keeps entries and their files in step. A link's hash says which side has changed since the two agreed."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from jodpy.errors import BadSource, FileEdited, JodError
from jodpy.source import files
from jodpy.store import history, index, rewriting
from jodpy.store.changes import Change
from jodpy.store.dictionary import Dictionary, FileLink, digest
from jodpy.store.entries import Entry
from jodpy.store.path import DictionaryPath
from jodpy.store.putting import FilePut

Key = tuple[str, str]  # an entry's kind and name

WRITES = ("write", "move", "overwrite", "create")


class Step(NamedTuple):
    """What one entry needs.

    | action    | when                                                 |
    |-----------|------------------------------------------------------|
    | none      | the two agree                                        |
    | store     | the file changed                                     |
    | write     | the entry changed                                    |
    | move      | the entry was renamed                                |
    | create    | a module was made in a folder that was put           |
    | overwrite | the user chose the entry over an edited file         |
    | conflict  | both changed                                         |
    | held      | it changed together with one that cannot be written  |
    | bad       | the file cannot be stored                            |
    | missing   | the file is gone                                     |
    | prune     | the file is gone, and the entry is to go too         |
    | deleted   | the entry is gone                                    |
    """

    action: str
    kind: str
    name: str
    file: Path
    stored: Entry | None
    on_disk: Entry | None = None  # the entry that the file would be
    detail: str = ""
    rows: index.Rows | None = None
    target: Path | None = None  # where the file belongs, if its entry was renamed
    revisions: frozenset[int] = frozenset()  # those that changed the entry, and that the file has yet to get

    @property
    def key(self) -> Key:
        return self.kind, self.name


def refuse_if_edited(path: DictionaryPath, but: Collection[Key] = ()) -> None:
    """Stop a command that would change code without knowing what a linked file holds now."""
    edited = [
        files.shown(link.path)
        for dictionary in path.dictionaries
        if dictionary.can_be_stale
        for key, link in dictionary.file_links().items()
        if key[0] != "data" and key not in but and _is_edited(dictionary, key, link)
    ]
    if edited:
        more = f" (and {len(edited) - 1} more)" if edited[1:] else ""
        remedy = "Store the change with `jod sync`, and run the command again."
        raise FileEdited(f"was edited after it was put{more}", remedy, edited[0])


def _is_edited(dictionary: Dictionary, key: Key, link: FileLink) -> bool:
    try:
        if not link.path.is_file() or link.agrees_with(key[0], data := files.stored_form(key[0], link.path)):
            return False
    except BadSource:
        return dictionary.has(*key)
    entry = dictionary.entry(*key)
    return entry is not None and entry.data != data


# ---- planning ----


def plan(dictionary: Dictionary) -> list[Step]:
    roots = {label: folder for label, folder in dictionary.root_folders().items() if folder.is_dir()}
    steps = [_step(dictionary, key, link) for key, link in dictionary.file_links().items()]
    return steps + list(_new_modules(dictionary, steps, roots))


def linked_elsewhere(dictionary: Dictionary, steps: list[Step]) -> list[str]:
    """The entries whose files were put from another home, or before the dictionary's file moved."""
    here = {step.key for step in steps}
    return [key[1] for key in dictionary.linked_anywhere() if key not in here and dictionary.has(*key)]


def _step(dictionary: Dictionary, key: Key, link: FileLink) -> Step:
    entry = dictionary.entry(*key)
    step = Step("none", *key, link.path, entry)
    if entry is None:
        return step._replace(action="deleted", detail="its file was left alone")
    target = dictionary.target_of(*key)
    if target or digest(entry.data) != link.sha:
        step = step._replace(target=target, revisions=history.revisions_since(dictionary, *key, link.sha, bool(target)))
    if not link.path.is_file():
        is_moved = target and rewriting.bytes_of(target) is not None  # by a sync that was killed
        return _step_after_move(step) if is_moved else step._replace(action="missing")
    try:
        data = files.stored_form(step.kind, link.path)
    except BadSource as fault:
        return _bad(step, fault)
    step = step._replace(on_disk=entry._replace(data=data))
    if data == entry.data and not target:
        return step
    if not step.revisions and digest(entry.data) == link.sha:
        return _to_store(step)
    if data != entry.data and not link.agrees_with(step.kind, data):
        return step._replace(action="conflict")
    if data != entry.data and not dictionary.has_content(link.sha):
        return step._replace(action="conflict", detail="the file holds text that was purged from the dictionary")
    return step._replace(action="move", detail=f"to {files.shown(target)}") if target else step._replace(action="write")


def _step_after_move(step: Step) -> Step:
    assert step.target
    assert step.stored
    on_disk = step.stored._replace(data=files.stored_form(step.kind, step.target))
    action = "none" if on_disk == step.stored else "conflict"
    return step._replace(action=action, file=step.target, target=None, on_disk=on_disk)


def _to_store(step: Step) -> Step:
    assert step.on_disk
    try:
        rows = index.rows_of(step.on_disk.source, files.shown(step.file)) if step.kind == "module" else None
    except BadSource as fault:
        return _bad(step, fault)
    return step._replace(action="store", rows=rows, detail="")


def _bad(step: Step, fault: JodError) -> Step:
    return step._replace(action="bad", detail=f"{fault.place}: {fault.cause}")


def _new_modules(dictionary: Dictionary, linked: list[Step], roots: dict[str, Path]) -> Iterator[Step]:
    """Modules that were made in the dictionary, as by a refactoring, in an import root whose folder is known."""
    names = {step.name for step in linked if step.kind == "module"}
    taken = {step.target or step.file for step in linked if step.stored}
    for name in dictionary.names("module"):
        entry = None if name in names else dictionary.entry("module", name)
        root = roots.get(entry.props.get("root", "")) if entry and not entry.source.is_loose else None
        if entry and root and (file := root / entry.file) not in taken and _may_create(file, root):
            if _was_loaded(dictionary, name):  # its root may only share a label with this folder
                continue
            step = _step(dictionary, ("module", name), FileLink(file, ""))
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


def settled(step: Step, keep: str, prune: bool) -> Step:
    """The step, once the user has chosen a side: `file` or `stored`."""
    if keep == "file" and step.action in ("conflict", "write"):
        return _to_store(step)
    if keep == "stored" and step.action in ("conflict", "store", "bad"):
        return step._replace(action="overwrite", detail=f"the file is kept as {rewriting.spare_for(step.file).name}")
    if step.action == "missing" and keep == "stored":
        return step._replace(action="create")
    is_mirror = step.kind == "data" and step.file.parent.is_dir() and not step.revisions
    return step._replace(action="prune") if step.action == "missing" and (prune or is_mirror) else step


def whole_changes(steps: list[Step], chosen: set[Key]) -> list[Step]:
    """The steps to take for the chosen entries, so that what one command changed reaches all its files or none."""
    joined = _revisions_joined(steps, [step for step in steps if step.key in chosen and step.action in WRITES])
    steps = [step for step in steps if step.key in chosen or (step.revisions & joined and step.action != "none")]
    for blocker in [step for step in steps if step.action in ("conflict", "bad", "missing")]:
        blocked = _revisions_joined(steps, [blocker])
        detail = f"it changed together with {files.shown(blocker.file)}"
        steps = [
            step._replace(action="held", detail=detail) if step.action in WRITES and step.revisions & blocked else step
            for step in steps
        ]
    return steps


def _revisions_joined(steps: list[Step], first: list[Step]) -> set[int]:
    """The revisions of the `first` steps, and of all the steps that share one with those."""
    joined = {revision for step in first for revision in step.revisions}
    while more := [step for step in steps if step.revisions & joined and not step.revisions <= joined]:
        joined.update(*(step.revisions for step in more))
    return joined


# ---- doing ----


def apply(change: Change, steps: list[Step]) -> tuple[list[Step], list[str]]:
    """Carry out the steps. Returns the neighbours that were stored because a changed file imports them, and notes.

    Files are written before the commit. If that never comes, the next sync finds them equal to
    their entries, and only renews the links.
    """
    rewrites = [rewrite for step in steps if step.action in WRITES for rewrite in _rewrites(change.dictionary, step)]
    for step in steps:
        if step.action == "prune":
            change.delete(*step.key)
        if step.action in ("deleted", "prune"):
            change.unlink_file(*step.key)
        elif step.action == "store" and step.on_disk:
            change.put(step.on_disk, step.rows)
            change.link_file(step.on_disk, step.file)
        elif step.action in ("none", *WRITES) and step.stored:
            change.link_file(step.stored, step.target or step.file)
    with rewriting.rewriting(rewrites):
        added, notes = _new_neighbours(change, steps)
    chosen = {step.file for step in steps if step.action == "overwrite"}
    return added, notes + rewriting.notes_on(rewrites, but=chosen)


def _rewrites(dictionary: Dictionary, step: Step) -> list[rewriting.Rewrite]:
    assert step.stored
    if step.on_disk and files.stored_form(step.kind, step.file) != step.on_disk.data:
        raise JodError("changed while jod was syncing", "Run `jod sync` again.", files.shown(step.file))
    source, target = None if step.action == "create" else step.file, step.target or step.file
    return rewriting.rewrites_for(dictionary, source, target, step.stored, step.stored.data, step.action == "overwrite")


def _new_neighbours(change: Change, steps: list[Step]) -> tuple[list[Step], list[str]]:
    changed = [
        (files.SourceFile(step.file, root), step.on_disk.source)
        for step in steps
        if step.action == "store" and step.on_disk and step.kind == "module"
        if (root := step.on_disk.root_above(step.file))
    ]
    if not changed:
        return [], []
    putting = FilePut(change, replace=False, progress=None)
    putting.gather_neighbours(changed)
    notes = [f"skipped {fault.place}: {fault.cause}" for fault in putting.faults] + putting.notes
    added = [stored.name for stored in putting.store() if stored.outcome == "added"]
    links = {name: change.dictionary.file_link("module", name) for name in added}
    return [Step("store", "module", name, link.path, None) for name, link in links.items() if link], notes
