"""`del`: delete words, modules, texts and groups."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from jodpy.errors import JodError, UnknownName, UsageError, first_few, first_lines
from jodpy.program.codebase import Codebase
from jodpy.program.finder import Finder
from jodpy.source.cutting import without_words
from jodpy.source.module import LOOSE
from jodpy.store import history, lineage
from jodpy.store import purge as purging
from jodpy.store.changes import Change
from jodpy.store.dictionary import StoredWord
from jodpy.store.modules import Module
from jodpy.store.path import DictionaryPath, Found
from jodpy.store.syncing import refuse_if_edited


class Deleted(NamedTuple):
    dictionary: str
    revision: int | None
    names: list[str]  # each with its kind, as in `word:pkg.io.clean`
    notes: list[str]


def delete(*names: str, force: bool = False, purge: bool = False, keep_current: bool = False) -> Deleted:
    """Delete things, with their documents, from the first dictionary. What is in use stays, unless `force`.

    `purge` also erases them from the history, even if they were deleted before. It cannot be undone.
    With `keep_current`, it erases only their earlier versions, and deletes nothing.
    """
    if not names:
        raise UsageError("there is nothing to delete", "Name words, modules, texts or groups.")
    if keep_current and not purge:
        raise UsageError("--keep-current goes with --purge", "For example: `jod del --purge --keep-current connect`.")
    with DictionaryPath() as path:
        with path.changing("del --purge" if purge else " ".join(["del", *names])) as change:
            things = list(dict.fromkeys(found for name in names for found in _named(path, name, purge)))
            present = [found for found in things if _exists(found)]
            if keep_current:
                notes = _purge_past(path, change, things, present)
            elif purge and present and path.project:
                raise JodError(
                    f"{first_few([found.name for found in present])} is still in the project's files",
                    "Delete it first, and then purge it. `--keep-current` purges only its earlier versions.",
                )
            else:
                _delete(path, change, present, force)
                notes = purging.erase(change, things) if purge else []
        if purge:
            purging.compact(path.first.file)
    return Deleted(path.first.name, change.revision, [found.label for found in things], notes)


def _delete(path: DictionaryPath, change: Change, things: list[Found], force: bool) -> None:
    if any(found.kind in ("word", "module") for found in things):
        refuse_if_edited(path, but=[found[:2] for found in things])
    words = list({word.full_name: word for found in things for word in _words_in(found)}.values())
    if not force:
        restored = {word.full_name for original in _originals(path, things) for word in _words_in(original)}
        _refuse_if_used(path, things, [word for word in words if word.full_name not in restored])
    _remove(change, things, words)


def _originals(path: DictionaryPath, things: Sequence[Found]) -> list[Found]:
    """The shipped modules that take the place of the copies among these."""
    copies = [found for found in things if (entry := path.first.entry(*found[:2])) and entry.props.get("copy")]
    return [copy._replace(dictionary=shipped) for copy in copies for shipped in path.shipped if shipped.has(*copy[:2])]


def _purge_past(path: DictionaryPath, change: Change, things: list[Found], present: list[Found]) -> list[str]:
    if gone := [found.name for found in things if found not in present]:
        raise JodError(f"{first_few(gone)} has no current version to keep", "Leave out `--keep-current`.")
    refuse_if_edited(path)  # or what the user takes for an old version would be the one that is kept
    return purging.erase_past(change, things)


def _named(path: DictionaryPath, name: str, past_too: bool) -> list[Found]:
    """A package's data goes by the path of its file. In a project, one file can be both a text and data."""
    dictionary, file = path.first, Path(os.path.abspath(name))
    roots = dictionary.root_folders()
    data = [
        Found("data", stored, dictionary)
        for stored in (history.names_ever(dictionary, "data") if past_too else dictionary.names("data"))
        for root, _, place in [stored.partition("/")]
        if name == place or (root in roots and roots[root] / place == file)
    ]
    try:
        return [_own(path, name, past_too), *data]
    except UnknownName:
        if not data:
            raise
        return data


def _own(path: DictionaryPath, name: str, past_too: bool) -> Found:
    found = lineage.find_ever(path, name, to_change=True) if past_too else path.find(name, to_change=True)
    if not found.dictionary.can_be_stale and not found.dictionary.shipped and not found.dictionary.project:
        raise path.unknown(name)  # a file that was only read
    if (holder := found.dictionary) is not path.first:
        remedy = "It is built into jodpy." if holder.shipped else f"Delete it there with `-d {holder.name}`."
        raise JodError(f"{found.name} is in dictionary {holder.name}, which is not first on the path", remedy)
    return found


def _exists(found: Found) -> bool:
    dictionary = found.dictionary
    return bool(dictionary.word(found.name)) if found.kind == "word" else dictionary.has(found.kind, found.name)


def _words_in(found: Found) -> list[StoredWord]:
    if found.kind == "word":
        return [found.word]
    return found.dictionary.words_of(found.name) if found.kind == "module" else []


def _labels(things: Sequence[Found], words: Sequence[StoredWord]) -> set[str]:
    """All the ways in which a group may name these."""
    return {found.label for found in things} | {f"{kind}{word.full_name}" for word in words for kind in ("", "word:")}


def _refuse_if_used(path: DictionaryPath, things: Sequence[Found], words: Sequence[StoredWord]) -> None:
    if users := list(
        dict.fromkeys(
            [
                *_code_users(path, things, words),
                *_users_by_string(path, things, words),
                *_possible_users(path, things, words),
                *_group_users(path, things, words),
            ]
        )
    ):
        used = f"{first_few([found.name for found in things])} {'is' if len(things) == 1 else 'are'} used"
        raise JodError(
            f"{used} by:{first_lines(users)}",
            "Change or delete those first, or delete anyway with `--force`.",
        )


def _group_users(path: DictionaryPath, things: Sequence[Found], words: Sequence[StoredWord]) -> Iterator[str]:
    labels = _labels(things, words)
    for dictionary in (dictionary for dictionary in path.dictionaries if not dictionary.shipped):
        for group in dictionary.groups():
            if Found("group", group.name, dictionary) not in things and labels & {*group.words, group.main}:
                yield f"group {group.name}"


def _code_users(path: DictionaryPath, things: Sequence[Found], words: Sequence[StoredWord]) -> Iterator[str]:
    """The words that would break, and the other statements: imports, jobs and `__all__`."""
    code, doomed = Codebase(path, path.dictionaries), {word.full_name for word in words}
    modules = [found.name for found in things if found.kind == "module"]
    gone = set(modules) - {original.name for original in _originals(path, things)}
    mentions = (statement for word in words for statement in code.mentions(*code.spellings(word.name)))
    suspects = [statement.unit.module for statement in mentions if statement.unit.module]
    for dictionary in (dictionary for dictionary in path.dictionaries if not dictionary.shipped):
        names = [importer for name in modules for importer in dictionary.modules_mentioning(name.rpartition(".")[2])]
        suspects += filter(None, map(dictionary.module, names))
    for module in dict.fromkeys(suspects):
        assert module.dictionary
        if module.name in modules or path.hides(module.dictionary, "module", module.name):
            continue
        own = module.dictionary.words_of(module.name)
        for number in sorted(_parts_using(code, module, doomed, gone)):
            owners = [word.full_name for word in own if number in word.parts]
            place = module.source.place(module.text, module.outline.parts[number].line)
            yield from (name for name in owners or [place] if name not in doomed)
        if any(f"{module.name}.{name}" in doomed for name in module.outline.exports or ()):
            yield f"{module.name}.__all__"


def _users_by_string(path: DictionaryPath, things: Sequence[Found], words: Sequence[StoredWord]) -> Iterator[str]:
    """As in `getattr(module, "word")` and `import_module("module")`."""
    code, modules = Codebase(path), {found.name for found in things if found.kind == "module"}
    doomed = {statement for word in words for statement in code.statements(word)}
    for module in filter(None, map(path.first.module, sorted({*modules, *(word.module for word in words)}))):
        names = {word.name for word in words if word.module == module.name}
        for lookup in code.reflections_into(code.unit(module)):
            is_named = (module.name in modules and lookup.modules.is_exact) or names.intersection(lookup.names.globs)
            if is_named and lookup.statement not in doomed and lookup.statement.unit.name not in modules:
                yield lookup.place


def _possible_users(path: DictionaryPath, things: Sequence[Found], words: Sequence[StoredWord]) -> Iterator[str]:
    """The imports that lead nowhere, and that could mean one of the modules which change."""
    finder = Finder(path, (), (), lambda _: None)
    changed = {word.module for word in words} | {found.name for found in things if found.kind == "module"}
    pieces = {piece for module in changed for piece in module.split(".")}
    for importer in path.first.modules_importing(pieces):
        module = path.first.module(importer)
        assert module
        for imported in path.first.imports_of(importer):
            suspects = finder.suspects(module, imported) if imported.partition(".")[0] in pieces else []
            for suspect in sorted(changed.intersection(suspects)):
                yield f"perhaps {module.source.file}, whose import of {imported} could be {suspect}"


def _parts_using(code: Codebase, module: Module, words: set[str], modules: set[str]) -> Iterator[int]:
    for statement in code.unit(module).statements:
        imports = (*module.outline.parts[statement.number].imports, *module.detail(statement.number).imports)
        imported = {name for found in imports for name in (found.module, f"{found.module}.{found.name}")}
        if imported & (words | modules) or any(
            reference.word.full_name in words for reference in code.in_statement(statement)
        ):
            yield statement.number


def _remove_orphan_data(change: Change) -> None:
    """Delete the data of the packages that have no module left."""
    modules = change.dictionary.module_files()
    kept = {(root, file.partition("/")[0]) for _, root, file in modules}
    installed = {name.partition("/")[0] for name in change.dictionary.names("data") if ".dist-info/" in name}
    installed &= {root for root, _ in kept}
    for name in change.dictionary.names("data"):
        root, top, *_ = name.split("/")
        if (root, top) not in kept and root not in installed:
            change.delete("data", name)


def _remove(change: Change, things: Sequence[Found], words: Sequence[StoredWord]) -> None:
    dictionary, labels = change.dictionary, _labels(things, words)
    for found in things:
        if found.kind != "word":
            change.delete(found.kind, found.name)
    for module in dict.fromkeys(word.module for word in words):
        if entry := dictionary.entry("module", module):
            left = without_words(entry.source, {word.name for word in words if word.module == module})
            if module.startswith(LOOSE):  # its words share one statement, or the cut would have been refused
                change.delete("module", module)
            else:
                change.put(entry._replace(data=left.data))
    methods = tuple(f"method:{word.full_name}." for word in words)
    for label in dictionary.names("doc"):
        if label in labels or label.startswith(methods):
            change.delete("doc", label)
    if not dictionary.project:  # whose data files are the user's to delete
        _remove_orphan_data(change)
    for group in dictionary.groups():
        change.put(group.without(labels).entry())
