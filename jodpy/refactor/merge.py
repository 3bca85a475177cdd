"""Sends the users of copied words to one of them, and deletes the copies."""

import ast
from collections.abc import Sequence

from jodpy.analyze.fingerprints import Fingerprints
from jodpy.errors import UsageError
from jodpy.program.codebase import Codebase
from jodpy.program.graph import Symbol
from jodpy.program.load_time import first_to_need
from jodpy.refactor.aliases import Aliases
from jodpy.refactor.draft import Draft, Refused, Relocation
from jodpy.refactor.follow import follow
from jodpy.refactor.identity import check_identity
from jodpy.refactor.imports import drop_unused_imports
from jodpy.refactor.lookups import check_lost_names
from jodpy.refactor.sameness import check_sameness
from jodpy.refactor.targets import codebase_for, writable_word
from jodpy.source.secrets import masked
from jodpy.source.words import Definition
from jodpy.store.patches import unified
from jodpy.store.path import DictionaryPath

_DIFFERENCES_SHOWN = 5


def plan_merge(path: DictionaryPath, keep: str, others: Sequence[str], force: bool) -> Draft:
    kept_word, words = path.find(keep, ["word"]).word, [writable_word(path, name) for name in others]
    if not words or kept_word in words:
        raise UsageError("a merge needs a word to keep, and others to delete", "Name them like `a.clean b.clean`.")
    code = codebase_for(path, *(word.module for word in words))
    kept, copies = code.symbol_of(kept_word), {code.symbol_of(word): word for word in words}
    draft = Draft(code, f"merged {', '.join(copy.full_name for copy in copies)} into {kept.full_name}")
    fingerprints = Fingerprints(code, [kept, *copies])
    for copy, word in copies.items():
        if fingerprints.same(kept, copy):
            check_sameness(draft, fingerprints.counterparts(kept, copy))
        elif not force:
            raise _different(code, fingerprints, kept, copy)
        _cut(draft, kept, copy)
        if not _docstrings(word.source) <= _docstrings(kept_word.source):
            draft.note(f"{copy.full_name} had a docstring that {kept.full_name} lacks; see `jod diff`")
    merged = [Aliases(draft, Relocation(copy, kept.unit, kept.name)) for copy in copies]
    drop_unused_imports(draft, follow(draft, merged))
    for aliases in merged:
        check_lost_names(aliases)
        check_identity(aliases)
    needed = dict.fromkeys(name for cut in draft.cut_statements for name in code.named_in(cut) if name not in copies)
    unused = [name for name in needed if all(use.statement in draft.cuts for use in code.uses_of(name) if use.reads)]
    if names := ", ".join(name.full_name for name in unused):
        draft.note(f"nothing uses {names} any more; `jod merge` or `jod edit` can remove that too")
    return draft


def _docstrings(source: str) -> set[str]:
    definitions = (node for node in ast.walk(ast.parse(source)) if isinstance(node, Definition))
    return set(filter(None, map(ast.get_docstring, definitions)))


def _different(code: Codebase, fingerprints: Fingerprints, kept: Symbol, copy: Symbol) -> Refused:
    pairs = fingerprints.differences(kept, copy)
    how = "" if pairs[0] == (kept, copy) else " in what they depend on"
    diffs = "\n".join(_diff(code, *pair) for pair in pairs[:_DIFFERENCES_SHOWN])
    return Refused(
        f"{kept.full_name} and {copy.full_name} differ{how}:\n{masked(diffs, python=True)}",
        f"Make them agree, or give `--force` to let the users of {copy.full_name} have {kept.full_name} as it is.",
    )


def _diff(code: Codebase, one: Symbol, other: Symbol) -> str:
    old, new = ("".join(f"{maker.code}\n" for maker in code.makers(symbol)) for symbol in (one, other))
    if old != new:
        return unified(old, new, one.full_name, other.full_name).rstrip()
    return f"{one.full_name} and {other.full_name} read alike, but their imports, their globals or their order differ"


def _cut(draft: Draft, kept: Symbol, copy: Symbol) -> None:
    code, makers = draft.code, draft.code.makers(copy)
    for statement in makers:
        if statement.part.kind == "main" or {*statement.part.binds, *statement.part.changes} - {copy.name}:
            cause = f"this statement makes more than {copy.name}, so it cannot be deleted"
            raise draft.refusal(statement, cause, "Split it first, with `jod edit`.")
    last = code.makers(kept)[-1].number
    above = (other for other in kept.unit.statements if other.number < last and other not in makers)
    if copy.unit is kept.unit and (user := first_to_need(code, above, [copy])):
        raise draft.refusal(user, f"this needs {copy.name} before {kept.name} is defined", f"Keep {copy.name} instead.")
    draft.cuts.update(makers)
