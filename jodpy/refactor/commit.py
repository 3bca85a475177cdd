"""Checks a draft, and stores it as one revision."""

import tokenize
from collections.abc import Callable, Mapping
from typing import NamedTuple

from jodpy.analyze.other_files import stored_files, unread_files
from jodpy.errors import BadSource, first_lines
from jodpy.program.codebase import Codebase
from jodpy.program.graph import Unit
from jodpy.refactor import groups, texts
from jodpy.refactor.draft import Draft, Refused, Risk
from jodpy.refactor.order import OrderCheck
from jodpy.refactor.tree import Rewritten, rewrite
from jodpy.refactor.verify import ImportCheck, MeaningCheck
from jodpy.source.module import LOOSE, Source
from jodpy.source.text import deep_recursion, tokens_of
from jodpy.store import index
from jodpy.store.changes import Change
from jodpy.store.entries import Entry, module_entry
from jodpy.store.path import DictionaryPath
from jodpy.store.syncing import refuse_if_edited
from jodpy.store.targets import follow_renames

_REMEDY = "Nothing was changed. Look at each place; `--force` goes ahead, and with `--dry-run` shows how."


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
                result = _apply(change, plan(path, change))
                if result.doubts and not force:
                    places = first_lines([str(risk) for risk in result.doubts])
                    raise Refused(f"this may break code that jodpy cannot follow:{places}", _REMEDY)
                if dry_run:
                    raise _DryRun
        except _DryRun:
            return result._replace(revision=None)
    return result


def _apply(change: Change, draft: Draft) -> Refactored:
    rewritten = _writable(draft, rewrite(draft))
    modules = {unit: new for unit, new in rewritten.items() if unit not in draft.group_code}
    # The old code is read from the index as it is needed, so all that is asked of it comes before the first write.
    if draft.cuts or draft.new_packages:
        OrderCheck(draft, modules).check()
    texts.check_readers(draft, modules)
    texts.check_unresolved(draft)
    texts.check_files(draft, unread_files(draft.code, draft.old_names))
    meanings, imports = MeaningCheck(draft, modules), ImportCheck(draft, modules) if draft.changes_modules else None
    entries = {unit: _new_entry(draft, unit, new.text) for unit, new in modules.items()}
    diffs = [groups.diff(old.text, modules[old].text, old.source.file, draft.source_of(old).file) for old in modules]
    _note_lost_comments(draft, modules)
    _store(change, entries)
    for old, new in draft.moved_files:
        change.move(old, new)
        diffs.append(groups.diff("", "", old.file, new.file))
    changed_groups = groups.follow_in_groups(change, draft, {unit: new.text for unit, new in rewritten.items()})
    groups.follow_in_documents(change, draft)
    files = {unit.source.file: entry.file for unit, entry in entries.items() if entry}
    follow_renames(change, lambda name: files.get(name) or groups.renamed_target(draft, name))
    texts.check_files(draft, stored_files(draft.code, all_data=True))  # now that the build targets have followed
    stored = [entry.name for entry in entries.values() if entry]
    code = Codebase(draft.code.path, draft.code.dictionaries)
    changed = [code.unit(module) for module in map(change.dictionary.module, stored) if module]
    meanings.check(code, changed)
    if imports:
        imports.check(code, changed)
    labels, diff = sorted(name.removeprefix(LOOSE) for name in stored), "".join([*diffs, *changed_groups.values()])
    notes, risks, dictionary = list(draft.notes), list(draft.risks), change.dictionary.name
    return Refactored(draft.summary, dictionary, change.revision, labels, list(changed_groups), diff, notes, risks)


def _writable(draft: Draft, rewritten: Mapping[Unit, Rewritten]) -> dict[Unit, Rewritten]:
    """The new texts in the first dictionary. Those that any other would need become risks."""
    writable = {}
    for unit in sorted(rewritten, key=lambda unit: unit.name):
        holder = draft.group_code.get(unit) or unit.module
        if holder and holder.dictionary and holder.dictionary is not draft.code.path.first:
            offsets = [*(edit.start for edit in draft.edits.get(unit, ())), *draft.import_changes.get(unit, ())]
            draft.risk((unit, min(offsets, default=0)), groups.NOT_WRITTEN.format(holder.dictionary.name))
        else:
            writable[unit] = rewritten[unit]
    return writable


def _note_lost_comments(draft: Draft, modules: Mapping[Unit, Rewritten]) -> None:
    """Those on an import or a copy that is deleted go with it."""
    if not draft.changes_modules:
        return
    homes = {relocation.unit for relocation in draft.relocations}
    kept = "\n".join([*(new.text for new in modules.values()), *(home.text for home in homes - modules.keys())])
    for unit in modules:
        comments = (token for token in tokens_of(unit.text) if token.type == tokenize.COMMENT)
        for comment in (comment for comment in comments if comment.string.rstrip() not in kept):
            draft.note(f"the comment at {unit.place(comment.start[0])} was deleted with its code; see `jod diff`")


def _new_entry(draft: Draft, unit: Unit, text: str) -> Entry | None:
    """None for a loose word that is gone."""
    assert unit.module
    source = draft.source_of(unit) if text == unit.text else draft.source_of(unit).with_text(text)
    if unit.is_loose:
        if draft.cuts and all(statement in draft.cuts for statement in unit.statements if statement.part.binds):
            return None
        name = draft.full_names.get(unit.label, unit.label)
        source = Source(LOOSE + name, f"{name}.py", source.data) if "." not in name else source
    props = {**unit.module.props, "links": draft.links.get(unit, unit.module.props.get("links"))}
    del props["file"]
    return module_entry(source, **props)


def _store(change: Change, entries: Mapping[Unit, Entry | None]) -> None:
    for loose in (unit for unit in entries if unit.is_loose):
        change.delete("module", loose.name)
    kept = {unit: entry for unit, entry in entries.items() if entry}
    analysed = index.analyse_all([(entry.source, "") for entry in kept.values()])
    for (unit, entry), rows in zip(kept.items(), analysed, strict=True):
        if isinstance(rows, BadSource):
            cause = f"the result would not be valid Python: {rows.cause}"
            raise Refused(cause, "Make this change by hand.", rows.place)
        if entry.file != unit.source.file and (old := change.dictionary.entry("module", unit.name)):
            change.move(old, entry)
        else:
            change.put(entry, rows)
