"""Sends the users of copied words to one of them, and deletes the copies."""

import difflib
from collections.abc import Sequence

from jodpy.analyze.codebase import Codebase
from jodpy.analyze.fingerprints import Fingerprints
from jodpy.errors import UsageError
from jodpy.program.graph import Symbol
from jodpy.refactor import loading, own_name
from jodpy.refactor.chain import Chain
from jodpy.refactor.commit import Proposal, codebase_for, writable_word
from jodpy.refactor.draft import Draft, Refused, Shift
from jodpy.refactor.follow import follow
from jodpy.refactor.groups import frames
from jodpy.refactor.imports import Imports
from jodpy.refactor.prune import prune
from jodpy.refactor.sameness import doubt_differences
from jodpy.refactor.strings import doubt_lost_names
from jodpy.source.secrets import masked
from jodpy.store.path import DictionaryPath

_DIFFERENCES_SHOWN = 5


def propose_merge(path: DictionaryPath, keep: str, others: Sequence[str], force: bool) -> Proposal:
    kept, words = path.find(keep, ["word"]).word, [writable_word(path, name) for name in others]
    if not words or kept in words:
        raise UsageError("a merge needs a word to keep, and others to delete", "Name them like `a.clean b.clean`.")
    draft = Draft(code := codebase_for(path, words))
    home, copies = code.symbol_of(kept), {code.symbol_of(word): word for word in words}
    prints = Fingerprints(code, [home, *copies])
    for copy in copies:
        _compare(draft, prints, home, copy, force)
        _cut(draft, home, copy)
    imports, framed = Imports(draft), frames(code, {each.name for each in copies})
    chains = [Chain(draft, Shift(copy, home.unit, home.name), framed) for copy in copies]
    prune(imports, [use for chain in chains for use in follow(chain, imports)])
    imports.flush()
    for statement in draft.cuts:
        draft.take(statement)
    for chain in chains:
        doubt_lost_names(chain)
        if chain.old.name != home.name:
            own_name.doubt_own_name(draft, chain.old, home.name, copies[chain.old].kind)
        elif not chain.stays_bound:
            own_name.doubt_pickles(draft, chain.old)
    loading.doubt_new_imports(draft)
    summary = f"merged {', '.join(each.full_name for each in copies)} into {home.full_name}"
    return Proposal(summary, draft, [each.shift for each in chains], framed, deletes=True)


def _compare(draft: Draft, prints: Fingerprints, home: Symbol, copy: Symbol, force: bool) -> None:
    code = draft.code
    if prints.same(home, copy):
        doubt_differences(draft, prints, home, copy)
    elif not force:
        pairs = prints.differences(home, copy)
        how = "" if pairs[0] == (home, copy) else " in what they depend on"
        diffs = "\n".join(_diff(code, *pair) for pair in pairs[:_DIFFERENCES_SHOWN])
        raise Refused(
            f"{home.full_name} and {copy.full_name} differ{how}:\n{masked(diffs)}",
            f"Make them agree, or give `--force` to let the users of {copy.full_name} have {home.full_name} as it is.",
        )


def _diff(code: Codebase, one: Symbol, other: Symbol) -> str:
    old, new = ["\n".join(each.code for each in code.makers(symbol)).split("\n") for symbol in (one, other)]
    lines = list(difflib.unified_diff(old, new, one.full_name, other.full_name, lineterm=""))
    if lines:
        return "\n".join(lines)
    return f"{one.full_name} and {other.full_name} read alike, but their imports, their globals or their order differ"


def _cut(draft: Draft, home: Symbol, copy: Symbol) -> None:
    code = draft.code
    makers = code.makers(copy)
    for statement in makers:
        if statement.part.kind == "main" or {*statement.part.binds, *statement.part.changes} - {copy.name}:
            cause = f"this statement makes more than {copy.name}, so it cannot be deleted"
            raise draft.refusal(copy.unit, statement.part.code, cause, "Split it first, with `jod edit`.")
        if draft.effects.acts(statement, makers):
            reason = "this may register the copy, or do something else that would be lost"
            draft.doubt(copy.unit, statement.part.code, reason)
    earlier = [
        each for each in copy.unit.statements if each.number < code.makers(home)[-1].number and each not in makers
    ]
    if copy.unit is home.unit and (early := loading.first_to_need(code, earlier, [copy])):
        cause = f"this needs {copy.name} before {home.name} is defined"
        raise draft.refusal(copy.unit, early.part.code, cause, f"Keep {copy.name} instead.")
    draft.cuts.update(makers)
