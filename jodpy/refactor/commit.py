"""Checks a draft, and stores it as one revision."""

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from jodpy.errors import BadSource
from jodpy.program.codebase import Codebase, word_behind
from jodpy.program.graph import Unit
from jodpy.refactor import groups
from jodpy.refactor.draft import Draft, Refused, Risk
from jodpy.refactor.lookups import check_source_readers
from jodpy.refactor.order import OrderCheck
from jodpy.refactor.tree import Rewritten, rewrite
from jodpy.refactor.verify import Meanings
from jodpy.source.module import LOOSE, Source
from jodpy.source.text import deep_recursion, line_of
from jodpy.store import index
from jodpy.store.changes import Change
from jodpy.store.dictionary import StoredWord
from jodpy.store.entries import Entry, module_entry
from jodpy.store.modules import Module
from jodpy.store.path import DictionaryPath
from jodpy.store.syncing import refuse_if_edited
from jodpy.store.targets import follow_renames

_RISKS_SHOWN = 20


class Refactored(NamedTuple):
    summary: str
    dictionary: str
    revision: int | None  # None after a dry run
    modules: list[str]
    groups: list[str]
    diff: str
    notes: list[str]
    doubts: list[Risk]  # what `force` got past


class _DryRun(Exception):
    """Leaves the transaction, which undoes it."""


def refactor(command: str, plan: Callable[[DictionaryPath, Change], Draft], dry_run: bool, force: bool) -> Refactored:
    with DictionaryPath() as path, deep_recursion():
        try:
            with path.changing(command) as change:
                refuse_if_edited(path)
                result = _apply(path, change, plan(path, change), force)
                if dry_run:
                    raise _DryRun
        except _DryRun:
            return result._replace(revision=None)
    return result


def writable_word(path: DictionaryPath, name: str) -> StoredWord:
    found = path.search(name, ["word"])
    if other := None if found else path.search(name):
        remedy = f"To rename the module, say `module:{other.name}`." if other.kind == "module" else ""
        raise Refused(f"{other.name} is a {other.kind}, not a word", f"Name a function, a class or a value. {remedy}")
    word = found.word if found else word_behind(path, name)
    if (holder := word.dictionary) is not path.first:
        remedy = (
            f"`jod edit {word.full_name}` makes a copy." if holder.read_only else f"Put it first: `-d {holder.name}`."
        )
        raise Refused(f"{word.full_name} is in dictionary {holder.name}, and only {path.first.name} is written", remedy)
    return word


def codebase_for(path: DictionaryPath, *modules: str) -> Codebase:
    """The code that may use these modules. Shipped code can use only the copies that `edit` made of it."""
    is_copy = any(module.props.get("copy") for module in map(path.first.module, modules) if module)
    return Codebase(path, [dictionary for dictionary in path.dictionaries if is_copy or not dictionary.shipped])


def _apply(path: DictionaryPath, change: Change, draft: Draft, force: bool) -> Refactored:
    rewritten = _writable(path, draft, rewrite(draft))
    modules = {unit: new for unit, new in rewritten.items() if unit not in draft.group_code}
    # The old code is read from the index as it is needed, so all that is asked of it comes before the first write.
    if draft.cuts or draft.new_packages:
        OrderCheck(draft, modules).check()
    check_source_readers(draft, modules)
    meanings = Meanings(draft, modules)
    entries = {unit.module: _new_entry(draft, unit, new.text) for unit, new in modules.items() if unit.module}
    diffs = [_diff(draft.source_of(unit), unit, new.text) for unit, new in modules.items()]
    _store(change, entries)
    for old, new in draft.moved_files:
        change.move(old, new)
        diffs.append(f"rename from {old.file}\nrename to {new.file}\n")
    changed_groups = groups.follow_in_groups(change, draft, {unit: new.text for unit, new in rewritten.items()})
    groups.follow_in_documents(change, draft)
    files = {module.source.file: entry.file for module, entry in entries.items() if entry}
    follow_renames(change, lambda name: files.get(name) or groups.renamed_target(draft, name))
    _search_files(draft, meanings.names)
    stored = [entry.name for entry in entries.values() if entry]
    meanings.check(Codebase(path, draft.code.dictionaries), stored)
    if draft.risks and not force:
        raise _too_risky(list(draft.risks))
    diff = "".join([*diffs, *changed_groups.values()])
    labels = sorted(name.removeprefix(LOOSE) for name in stored)
    notes, risks = list(draft.notes), list(draft.risks)
    return Refactored(draft.summary, path.first.name, change.revision, labels, list(changed_groups), diff, notes, risks)


def _writable(path: DictionaryPath, draft: Draft, rewritten: Mapping[Unit, Rewritten]) -> dict[Unit, Rewritten]:
    """The new texts in the first dictionary. Those that any other would need become risks."""
    writable = {}
    for unit in sorted(rewritten, key=lambda unit: unit.name):
        holder = draft.group_code.get(unit) or unit.module
        assert holder
        assert holder.dictionary
        if holder.dictionary is path.first:
            writable[unit] = rewritten[unit]
        else:
            offsets = [*(edit.start for edit in draft.edits.get(unit, ())), *draft.import_changes.get(unit, ())]
            reason = f"is in dictionary {holder.dictionary.name}, which is not the one that is written"
            draft.risk(unit, min(offsets, default=0), reason)
    return writable


def _new_entry(draft: Draft, unit: Unit, text: str) -> Entry | None:
    """None for a loose word that is gone."""
    assert unit.module
    source = draft.source_of(unit)
    source = source if text == unit.text else source.with_text(text)
    if unit.is_loose:
        if draft.cuts and all(statement in draft.cuts for statement in unit.statements if statement.part.binds):
            return None
        name = draft.full_names.get(unit.label, unit.label)
        source = Source(LOOSE + name, f"{name}.py", source.data) if "." not in name else source
    props = {**unit.module.props, "links": draft.links.get(unit, unit.module.props.get("links"))}
    del props["file"]
    return module_entry(source, **props)


def _store(change: Change, entries: Mapping[Module, Entry | None]) -> None:
    for module in entries:
        if module.source.is_loose:
            change.delete("module", module.name)
    kept = {module: entry for module, entry in entries.items() if entry}
    analysed = index.analyse_all([(entry.source, "") for entry in kept.values()])
    for (module, entry), rows in zip(kept.items(), analysed, strict=True):
        if isinstance(rows, BadSource):
            raise Refused(
                f"the result would not be valid Python: {rows.cause}", "Make this change by hand.", rows.place
            )
        if entry.file != module.source.file and (old := change.dictionary.entry("module", module.name)):
            change.move(old, entry)
        else:
            change.put(entry, rows)


def _search_files(draft: Draft, names: set[str]) -> None:
    for pattern, reason, kinds in draft.searches:
        for entry in (entry for holder in draft.code.dictionaries for kind in kinds for entry in holder.entries(kind)):
            is_prose = entry.name.endswith((".md", ".rst")) or ".dist-info/" in entry.name
            if not is_prose and any(name.encode() in entry.data for name in names):
                text = entry.data.decode(errors="replace")
                for line in sorted({line_of(text, found.start()) for found in re.finditer(pattern, text)}):
                    draft.risk_at(f"{entry.file}:{line}", reason, text.split("\n")[line - 1].strip())


def _too_risky(risks: list[Risk]) -> Refused:
    listed = "".join(f"\n  {risk}" for risk in risks[:_RISKS_SHOWN])
    more = f"\n  and {len(risks) - _RISKS_SHOWN} more" if len(risks) > _RISKS_SHOWN else ""
    return Refused(
        f"this may break code that jodpy cannot follow:{listed}{more}",
        "Nothing was changed. Look at each place; `--force` goes ahead, and with `--dry-run` shows how.",
    )


def _diff(source: Source, unit: Unit, text: str) -> str:
    assert unit.module
    old = unit.module.source.file
    moved = f"rename from {old}\nrename to {source.file}\n" if old != source.file else ""
    return moved + groups.diff(unit.text, text, old, source.file)
