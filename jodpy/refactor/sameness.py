"""Finds what may tell two words apart although their code is equal: keywords, identity and state."""

import ast
from collections.abc import Iterator

from jodpy.analyze.fingerprints import Fingerprints
from jodpy.program.codebase import Codebase
from jodpy.program.definitions import escapes, made_by, makes_class
from jodpy.program.graph import Statement, Symbol
from jodpy.program.load_time import rebindings
from jodpy.program.syntax import text_of
from jodpy.program.traversal import closure
from jodpy.refactor.draft import Draft
from jodpy.refactor.lookups import check_imported_value


def check_sameness(draft: Draft, fingerprints: Fingerprints, kept: Symbol, copy: Symbol) -> None:
    code = draft.code
    _check_keywords(draft, kept, copy)
    for symbol in (kept, copy):
        outside = [use for use in code.uses_of(symbol) if use.statement not in code.makers(symbol)]
        draft.risk_early_reads(symbol, outside)
    # The words that they need in the same places must be interchangeable too.
    pairs = fingerprints.counterparts(kept, copy)
    can_share = _are_never_together(code, pairs)
    for ours, theirs in pairs:
        draft.successors.update(zip(code.makers(theirs), code.makers(ours), strict=False))
        _check_identity(draft, ours, theirs)
        for symbol in (ours, theirs):
            _check_settings(draft, symbol)
            if not can_share:
                _check_state(draft, symbol)
        if theirs is not copy and makes_class(code, theirs):
            draft.risk_at(code.makers(theirs)[0], f"{ours.full_name} is another class, so merge these first")


def _are_never_together(code: Codebase, pairs: list[tuple[Symbol, Symbol]]) -> bool:
    """Whether the copies serve separate programs, each of which reaches their state only by calling its copy."""
    inside = {maker for pair in pairs for symbol in pair for maker in code.makers(symbol)}
    ours, theirs = (
        [use for symbol in side for use in code.uses_of(symbol) if use.statement not in inside]
        for side in zip(*pairs, strict=True)
    )
    if not theirs or any(pairs[0][1] not in code.sources(use.symbol) for use in theirs):
        return False
    holders = (code.dependents(use.statement.unit for use in uses) for uses in (ours, theirs))
    will_load = closure([pairs[0][0].unit], code.imports_of)
    runs = any(
        use.statement.unit in will_load and use.statement.part.active and use.statement.part.kind != "main"
        for use in ours
    )
    return not runs and set(next(holders)).isdisjoint(next(holders))


def _check_keywords(draft: Draft, kept: Symbol, copy: Symbol) -> None:
    """Copies whose parameters have other names are alike only to callers that pass them by position."""
    code, reason = draft.code, f"{kept.full_name} has other names for its parameters"
    definitions = [code.makers(symbol)[-1] for symbol in (kept, copy)]
    ours, theirs = (
        [arg.arg for arg in ast.walk(maker.syntax.root) if isinstance(arg, ast.arg)] for maker in definitions
    )
    if not (changed := {name for name, other in zip(theirs, ours, strict=False) if name != other}):
        return
    if code.decorators(definitions[1]):
        draft.risk_at(definitions[1], f"{reason}, which a decorator may pass or read")
    for use in (use for use in code.uses_of(copy) if use.reads):
        match use.statement.syntax.path_to(*use.span)[:2]:
            case [node, ast.Call(func=called, keywords=keywords)] if called is node:
                is_unsafe = any(keyword.arg is None or keyword.arg in changed for keyword in keywords)
            case _:  # it is handed on, so any call may be of it
                is_unsafe = _are_spelled(code, changed)
        if is_unsafe:
            draft.risk_at(use, reason)


def _are_spelled(code: Codebase, parameters: set[str]) -> bool:
    """Whether any stored code has one of them as a keyword, or as a string that may become one."""
    nodes = (node for statement in code.mentions(*parameters) for node in ast.walk(statement.syntax.root))
    return any((node.arg if isinstance(node, ast.keyword) else text_of(node)) in parameters for node in nodes)


def _check_identity(draft: Draft, kept: Symbol, copy: Symbol) -> None:
    """A program that holds two classes or functions can compare them, or their instances, and set their attributes."""
    code = draft.code
    ours, theirs = ([use for use in code.uses_of(symbol) if use.reads] for symbol in (kept, copy))
    for use in theirs:
        if use.rest[:1] in (["__doc__"], ["__module__"]):
            draft.risk_at(use, f"this would read the {use.rest[0]} of {kept.full_name}")
    if not (is_class := makes_class(code, copy)) and not any(maker.detail.definitions for maker in code.makers(copy)):
        return
    ours, theirs = ([use for use in uses if is_class or escapes(use)] for uses in (ours, theirs))
    holders = [code.dependents([use.statement.unit for use in uses]) for uses in (ours, theirs) if ours and theirs]
    if holders and (both := [unit for unit in holders[0] if unit in holders[1]]):
        draft.risk_at(theirs[0], f"{both[0].label} has both, and may tell {copy.full_name} from {kept.full_name}")


def _check_state(draft: Draft, symbol: Symbol) -> None:
    """Equal code is not enough where each copy has its own cache, counter or setting."""
    code = draft.code

    def users(name: Symbol) -> Iterator[Statement]:
        return (use.statement for use in code.uses_of(name))

    def other_names(statement: Statement) -> Iterator[Statement]:
        bound = statement.part.binds if statement.part.kind == "statement" else ()
        return (user for name in bound for user in users(code.resolver.own_symbol(statement.unit, name)))

    signs = [statement for statement, _ in made_by(code, symbol, ["builtins.object"])]
    signs += [use.statement for use in rebindings(code, symbol)]
    if holder := next(iter(signs), None) or draft.effects.holds_state(symbol, closure(users(symbol), other_names)):
        draft.risk_at(holder, f"{symbol.name} holds state or an identity, and each copy has its own")


def _check_settings(draft: Draft, symbol: Symbol) -> None:
    """What is set from outside may differ between the copies."""
    code = draft.code
    for found in code.reflections_into(symbol.unit):
        if found.may_write and found.names.matches(symbol.name):
            draft.risk_at(found, f"this may set {symbol.full_name}, and not its copy")
    for use in (use for maker in code.makers(symbol) for use in code.uses(maker)):
        check_imported_value(draft, use)
