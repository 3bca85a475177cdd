"""Finds what may tell two words apart although their code is equal: keywords, identity and state."""

import ast
from collections.abc import Iterator

from jodpy.analyze.fingerprints import Pair
from jodpy.program.codebase import Codebase
from jodpy.program.definitions import escapes, made_by, makes_class
from jodpy.program.graph import Statement, Symbol, Unit, Use
from jodpy.program.load_time import first_to_need, rebindings
from jodpy.program.syntax import text_of
from jodpy.program.traversal import closure
from jodpy.refactor import lookups
from jodpy.refactor.draft import Draft


def check_sameness(draft: Draft, pairs: list[Pair]) -> None:
    """The first pair is the kept word and its copy. The others are the words that they need in the same places."""
    code, (kept, copy), can_share_state = draft.code, pairs[0], _serve_separate_programs(draft, pairs)
    _check_keywords(draft, kept, copy)
    for symbol in (kept, copy):
        outside = [use for use in code.uses_of(symbol) if use.statement not in code.makers(symbol)]
        lookups.check_early_reads(draft, symbol, outside)
    for ours, theirs in pairs:
        draft.successors.update(zip(code.makers(theirs), code.makers(ours), strict=False))
        _check_identity(draft, ours, theirs)
        if theirs is not copy and makes_class(code, theirs):
            draft.risk(code.makers(theirs)[0], f"{ours.full_name} is another class, so merge these first")
        for symbol in (ours, theirs):
            lookups.check_writers(draft, symbol)
            for use in code.uses_in(code.makers(symbol)):
                lookups.check_imported_value(draft, use)
            if not can_share_state and (changer := _changer(draft, symbol)):
                draft.risk(changer, f"{symbol.name} holds state or an identity, and each copy has its own")


def _module_with_both(code: Codebase, ours: list[Use], theirs: list[Use]) -> Unit | None:
    """A module that loads users of both, at any remove."""
    if not (ours and theirs):
        return None
    with_theirs = set(code.dependents(use.statement.unit for use in theirs))
    return next((unit for unit in code.dependents(use.statement.unit for use in ours) if unit in with_theirs), None)


def _serve_separate_programs(draft: Draft, pairs: list[Pair]) -> bool:
    """Whether no program has both sides, and the copy's users reach its state only through the copy."""
    code, (kept, copy) = draft.code, pairs[0]
    inside = {maker for pair in pairs for symbol in pair for maker in code.makers(symbol)}
    ours = [use for symbol, _ in pairs for use in code.uses_of(symbol) if use.statement not in inside]
    theirs = [use for _, symbol in pairs for use in code.uses_of(symbol) if use.statement not in inside]
    if not theirs or any(copy not in code.sources(use.symbol) for use in theirs):
        return False
    will_load = closure([kept.unit], code.imports_of)
    acting = (statement for unit in will_load for statement in unit.statements if statement not in inside)
    is_used_on_load = first_to_need(code, filter(draft.acts, acting), [pair[0] for pair in pairs])
    return not is_used_on_load and not _module_with_both(code, ours, theirs)


def _check_keywords(draft: Draft, kept: Symbol, copy: Symbol) -> None:
    """Copies whose parameters have other names are alike only to callers that pass them by position."""
    code, reason = draft.code, f"{kept.full_name} has other names for its parameters"
    roots = [code.makers(symbol)[-1].syntax.root for symbol in (kept, copy)]
    ours, theirs = ([node.arg for node in ast.walk(root) if isinstance(node, ast.arg)] for root in roots)
    if not (changed := {name for name, other in zip(theirs, ours, strict=False) if name != other}):
        return
    for decorator in code.decorators(code.makers(copy)[-1]):
        draft.risk(decorator, f"{reason}, which a decorator may pass or read")
    for use in (use for use in code.uses_of(copy) if use.reads):
        match use.statement.syntax.path_to(*use.span)[:2]:
            case [node, ast.Call(func=called, keywords=keywords)] if called is node:
                given = {keyword.arg for keyword in keywords}  # None for `**`
            case _:  # it is handed on, so any keyword may be meant for it, and any string may become one
                nodes = (node for statement in code.mentions(*changed) for node in statement.syntax.parents)
                given = {(node.arg if isinstance(node, ast.keyword) else text_of(node)) or "" for node in nodes}
        if given & {None, *changed}:
            draft.risk(use, reason)


def _check_identity(draft: Draft, kept: Symbol, copy: Symbol) -> None:
    """A program that holds two classes or functions can compare them, or their instances, and set their attributes."""
    code, is_class = draft.code, makes_class(draft.code, copy)
    for use in code.uses_of(copy):
        if use.rest[:1] in (["__doc__"], ["__module__"]):
            draft.risk(use, f"this would read the {use.rest[0]} of {kept.full_name}")
    for statement in set(code.makers(copy)).intersection(code.mentioning(copy.unit, "__doc__")):
        draft.risk(statement, f"this may read its docstring, which would be that of {kept.full_name}")
    ours, theirs = ([use for use in code.uses_of(word) if use.reads] for word in (kept, copy))
    if not is_class:  # calling a function does not show which it is
        ours, theirs = list(filter(escapes, ours)), list(filter(escapes, theirs))
    is_definition = is_class or any(maker.detail.definitions for maker in code.makers(copy))
    if is_definition and (both := _module_with_both(code, ours, theirs)):
        draft.risk(theirs[0], f"{both.label} has both, and may tell {copy.full_name} from {kept.full_name}")


def _changer(draft: Draft, symbol: Symbol) -> Statement | None:
    """A statement which shows that the word is a cache, a counter, a setting or a sentinel."""
    code = draft.code

    def users(name: Symbol) -> Iterator[Statement]:
        return (use.statement for use in code.uses_of(name))

    def users_of_aliases(statement: Statement) -> Iterator[Statement]:
        bound = statement.part.binds if statement.part.kind == "statement" else ()
        return (user for name in bound for user in users(code.resolver.own_symbol(statement.unit, name)))

    signs = [statement for statement, _ in made_by(code, symbol, ["builtins.object"])]
    signs += [use.statement for use in rebindings(code, symbol)]
    return signs[0] if signs else draft.effects.holds_state(symbol, closure(users(symbol), users_of_aliases))
