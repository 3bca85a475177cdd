"""Writes a draft as one revision, after proving that every name still means what it did."""

import difflib
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

from jodpy.analyze import cycles
from jodpy.analyze.codebase import Codebase
from jodpy.errors import BadSource
from jodpy.program.graph import Namespace, Outside, Symbol, Unit, Use
from jodpy.program.references import word_behind
from jodpy.refactor import groups
from jodpy.refactor.bytes import with_text
from jodpy.refactor.draft import Doubt, Draft, Refused, Shift
from jodpy.source.module import LOOSE, Source
from jodpy.source.text import deep_recursion
from jodpy.store import index
from jodpy.store.changes import Change
from jodpy.store.dictionary import StoredWord
from jodpy.store.entries import Entry, Group, module_entry
from jodpy.store.path import DictionaryPath

_DOUBTS_SHOWN = 20


class Refactored(NamedTuple):
    summary: str
    dictionary: str
    revision: int | None  # None after a dry run
    modules: list[str]
    groups: list[str]
    diff: str
    notes: list[str]
    doubts: list[Doubt]  # what `force` got past


class Proposal(NamedTuple):
    """A refactoring that is worked out, and not yet written."""

    summary: str
    draft: Draft
    shifts: Sequence[Shift]
    frames: dict[Unit, groups.Frame]
    deletes: bool = False  # whether the statements that are cut go for good


class _DryRun(Exception):
    """Leaves the transaction, which undoes it."""


def refactor(
    command: str, propose: Callable[[DictionaryPath, Change], Proposal], dry_run: bool, force: bool
) -> Refactored:
    with DictionaryPath() as path, deep_recursion():
        try:
            with path.changing(command) as change:
                result = _write(path, change, propose(path, change), force)
                if dry_run:
                    raise _DryRun
        except _DryRun:
            return result._replace(revision=None)
    return result


def writable_word(path: DictionaryPath, name: str) -> StoredWord:
    found = path.search(name, ["word"])
    other = None if found else path.search(name)
    if other:
        raise Refused(f"{other.name} is a {other.kind}, not a word", "Name a function, a class or a noun.")
    word = found.word if found else word_behind(path, name)
    if word.dictionary is not path.first:
        remedy = (
            f"`jod edit {word.full_name}` makes a copy"
            if word.dictionary.read_only
            else f"Put it first: `-d {word.dictionary.name}`"
        )
        raise Refused(
            f"{word.full_name} is in dictionary {word.dictionary.name}, and only {path.first.name} is written",
            f"{remedy}.",
        )
    return word


def codebase_for(path: DictionaryPath, words: Sequence[StoredWord]) -> Codebase:
    """The code that may use these words. Shipped code can use only the copies that `edit` made of it."""
    copied = any((module := each.dictionary.module(each.module)) and module.props.get("copy") for each in words)
    return Codebase(path, [each for each in path.dictionaries if copied or not each.shipped])


def _write(path: DictionaryPath, change: Change, proposal: Proposal, force: bool) -> Refactored:
    draft, frames = proposal.draft, proposal.frames
    texts = _writable_texts(path, proposal)
    modules = {unit: text for unit, text in texts.items() if unit not in frames}
    groups.doubt_other_groups(draft, path.first)
    proof = _Proof(path, proposal, modules)
    diffs = [_diff(unit.module.source.file, unit.text, text) for unit, text in modules.items() if unit.module]
    names = _store_modules(change, proposal, modules)
    framed = {(frames[unit].group.name, frames[unit].field): text for unit, text in texts.items() if unit in frames}
    changed = groups.follow_in_groups(change, draft.full_names, framed)
    groups.follow_in_documents(change, draft)
    proof.check(Codebase(path, draft.code.dictionaries), names)
    if draft.doubts and not force:
        raise _doubtful(list(draft.doubts))
    diffs += [_diff(f"group:{old.name}", _shown(old), _shown(new)) for old, new in changed]
    labels = sorted(name.removeprefix(LOOSE) for name in names)
    return Refactored(
        proposal.summary,
        path.first.name,
        change.revision,
        labels,
        [new.name for _, new in changed],
        "".join(diffs),
        list(draft.notes),
        list(draft.doubts),
    )


def _writable_texts(path: DictionaryPath, proposal: Proposal) -> dict[Unit, str]:
    """The new texts in the first dictionary. Those that any other would need become doubts."""
    draft, texts = proposal.draft, {}
    for unit, text in draft.texts():
        assert unit.module
        dictionary = proposal.frames[unit].dictionary if unit in proposal.frames else unit.module.dictionary
        assert dictionary
        if dictionary is path.first:
            texts[unit] = text
        else:
            offset = min((each.start for each in draft.edits.get(unit, ())), default=0)
            draft.doubt(unit, offset, f"is in dictionary {dictionary.name}, which is not the one that is written")
    return dict(sorted(texts.items(), key=lambda pair: pair[0].name))


def _store_modules(change: Change, proposal: Proposal, texts: dict[Unit, str]) -> list[str]:
    entries: list[Entry] = []
    for unit, text in texts.items():
        assert unit.module
        source = with_text(unit.module.source, text)
        if unit.is_loose:
            change.delete("module", unit.name)
            if all(each in proposal.draft.cuts for each in unit.statements if each.part.binds) and proposal.draft.cuts:
                continue
            name = proposal.draft.full_names.get(unit.label, unit.label)
            source = Source(LOOSE + name, f"{name}.py", source.data) if "." not in name else source
        props = {**unit.module.props, "links": proposal.draft.links.get(unit, unit.module.props.get("links"))}
        del props["file"]
        entries.append(module_entry(source, **props))
    for entry, rows in zip(entries, index.analyse_all([(each.source, "") for each in entries]), strict=True):
        if isinstance(rows, BadSource):
            raise Refused(
                f"the result would not be valid Python: {rows.cause}", "Make this change by hand.", rows.place
            )
        change.put(entry, rows)
    return [each.name for each in entries]


class _Proof:
    """Counts what the names stand for before the change, and expects the same after it."""

    def __init__(self, path: DictionaryPath, proposal: Proposal, changed: Collection[Unit]) -> None:
        self.path, self.draft = path, proposal.draft
        shifts, code = proposal.shifts, proposal.draft.code
        self.names = {name for each in shifts for name in (each.old.name, each.name)}
        self.moved = {each.old.full_name: each.full_name for each in shifts}
        # Statements and imports go from one module to another in a move, so every name in them is at stake.
        self.thorough = bool(self.draft.cuts)
        self.together = {unit.name for each in shifts for unit in (each.unit, each.old.unit)}
        self.changed = {unit.name for unit in changed}
        gone = self.draft.cuts if proposal.deletes else set()
        gone = gone | {each for cut in gone for unit in code.doctests_in(cut) for each in unit.statements}
        self.uses = [use for use in self._uses(code) if use.statement not in gone]
        self.keys = [self._key(code, use, self.moved) for use in self.uses]
        self.in_cycles = {unit.name for each in cycles.import_cycles(changed if self.thorough else ()) for unit in each}
        self.failing = _failures(code, changed if self.thorough else ())

    def _uses(self, code: Codebase) -> Iterator[Use]:
        stars = code.star_importers() if self.thorough else []
        changed = [code.unit(module) for module in map(self.path.first.module, sorted(self.changed)) if module]
        for host in dict.fromkeys([*changed, *stars, *code.units(*self.names)]):
            if host.module and host.module.dictionary is self.path.first:
                whole = self.thorough and (host in changed or host in stars)
                for unit in (host, *code.embedded(host)):
                    statements = unit.statements if whole else code.mentioning(unit, *self.names)
                    uses = (use for statement in statements for use in code.uses(statement))
                    yield from (use for use in uses if whole or self.names.intersection(use.ref.chain))

    def _key(self, code: Codebase, use: Use, moved: dict[str, str]) -> tuple[str, str]:
        origin, host = code.resolver.origin(use.symbol), code.host(use.statement.unit)
        if isinstance(origin, Outside):
            meaning = origin.dotted
        elif isinstance(origin, Unit | Namespace):
            meaning = origin.name
        else:
            meaning = _meaning(code, origin, moved)
        return "" if host.is_loose or host.name in self.together else host.name, ".".join([meaning, *use.rest])

    def check(self, code: Codebase, stored: list[str]) -> None:
        self.changed.update(stored)
        lost = Counter(self.keys) - Counter(self._key(code, use, {}) for use in self._uses(code))
        for use, key in zip(self.uses, self.keys, strict=True):
            if key in lost:
                cause = f"{'.'.join(use.ref.chain[: use.links])} would no longer stand for the same thing"
                raise self.draft.refusal(
                    use.statement.unit, use.span[0], cause, "Choose another name or module, or change that code first."
                )
        if self.thorough:
            self._check_imports(code, [code.unit(module) for module in map(self.path.first.module, stored) if module])

    def _check_imports(self, code: Codebase, units: list[Unit]) -> None:
        remedy = "Choose a module that the others do not import, such as a new one."
        for (is_guess, name), failure in _failures(code, units).items():
            if (is_guess, name) in self.failing:
                continue
            if not is_guess:
                raise Refused(f"this would make an import cycle: {failure}", remedy, failure.statement.place())
            reason = f"in an import cycle, this may need {failure.missing} before it is defined"
            self.draft.doubt_at(failure.statement.place(), reason)
        for cycle in cycles.import_cycles(units):
            names = sorted(each.name for each in cycle)
            if not self.in_cycles.intersection(names):
                self.draft.doubt_at(", ".join(names), "these would import each other")


def _failures(code: Codebase, units: Collection[Unit]) -> dict[tuple[bool, str], cycles.Failure]:
    """By whether it is only a guess and by the name that is missing, which a move does not change."""
    return {
        (is_guess, each.missing.rpartition(".")[2]): each
        for is_guess in (False, True)
        for each in cycles.failures(code, units, is_guess)
    }


def _meaning(code: Codebase, symbol: Symbol, moved: dict[str, str]) -> str:
    if symbol.unit in code.snippets or not (symbol.binders or symbol.late_binders):
        return f"<{symbol.name}>"  # a builtin, a doctest's own variable, or nothing
    return moved.get(symbol.full_name, symbol.full_name)


def _doubtful(doubts: list[Doubt]) -> Refused:
    listed = "".join(f"\n  {each}" for each in doubts[:_DOUBTS_SHOWN])
    more = f"\n  and {len(doubts) - _DOUBTS_SHOWN} more" if len(doubts) > _DOUBTS_SHOWN else ""
    return Refused(
        f"this may break code that jodpy cannot follow:{listed}{more}",
        "Nothing was changed. Look at each place; `--force` goes ahead, and with `--dry-run` shows how.",
    )


def _diff(label: str, old: str, new: str) -> str:
    before, after = (each.removesuffix("\n").split("\n") if each else [] for each in (old, new))
    return "".join(f"{line}\n" for line in difflib.unified_diff(before, after, f"a/{label}", f"b/{label}", lineterm=""))


def _shown(group: Group) -> str:
    members = (f"{name} (interface)" if name in group.interface else name for name in group.words)
    return "\n".join(filter(None, [*members, group.main and f"main = {group.main}", group.header, group.post]))
