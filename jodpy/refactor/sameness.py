"""Finds what may tell two words apart although their code is equal: keywords, identity, state and timing."""

import ast

from jodpy.analyze.codebase import Codebase
from jodpy.analyze.effects import is_called
from jodpy.analyze.fingerprints import Fingerprints
from jodpy.analyze.reflection import lookups_into
from jodpy.analyze.syntax import text_of
from jodpy.program.graph import Statement, Symbol, Use
from jodpy.program.references import reads
from jodpy.refactor import loading
from jodpy.refactor.draft import Draft
from jodpy.refactor.own_name import makes_class
from jodpy.refactor.state import state_in


def doubt_differences(draft: Draft, prints: Fingerprints, home: Symbol, copy: Symbol) -> None:
    _doubt_keywords(draft, home, copy)
    _doubt_identity(draft, home, copy)
    _doubt_state(draft, prints, home, copy)


def _doubt_keywords(draft: Draft, home: Symbol, copy: Symbol) -> None:
    """Copies whose parameters have other names are alike only to callers that pass them by position."""
    code, reason = draft.code, f"{home.full_name} has other names for its parameters"
    roots = [code.syntax(code.makers(each)[-1]).root for each in (home, copy)]
    ours, theirs = ([each.arg for each in ast.walk(root) if isinstance(each, ast.arg)] for root in roots)
    changed = {name for name, other in zip(theirs, ours, strict=False) if name != other}
    if changed and getattr(roots[1], "decorator_list", None):
        draft.doubt(copy.unit, code.makers(copy)[-1].part.code, f"{reason}, which a decorator may pass or read")
    for use in filter(reads, code.uses_of(copy)) if changed else ():
        syntax = code.syntax(use.statement)
        node = syntax.node_of(use)
        call = syntax.parents.get(node) if node else None
        if isinstance(call, ast.Call) and call.func is node:
            unsafe = any(each.arg is None or each.arg in changed for each in call.keywords)
        else:  # it is handed on, so any call may be of it
            unsafe = _are_spelled(code, changed)
        if unsafe:
            draft.doubt(use.statement.unit, use.span[0], reason)


def _are_spelled(code: Codebase, parameters: set[str]) -> bool:
    """Whether any stored code has one of them as a keyword, or as a string that may become one."""
    statements = code.mentions(*parameters)
    nodes = (node for each in statements for node in code.syntax(each).parents)
    return any((node.arg if isinstance(node, ast.keyword) else text_of(node)) in parameters for node in nodes)


def _doubt_identity(draft: Draft, home: Symbol, copy: Symbol) -> None:
    """Two classes differ to `except` and `isinstance`, and two functions to `is` and as keys."""
    code = draft.code
    kind = "class" if makes_class(code, copy) else code.makers(copy)[-1].part.kind
    ours, theirs = ([use for use in code.uses_of(each) if reads(use)] for each in (home, copy))
    for use in theirs:
        if use.rest[:1] in (["__doc__"], ["__module__"]):
            draft.doubt(use.statement.unit, use.span[0], f"this would read the {use.rest[0]} of {home.full_name}")
    for one, other in ((ours, theirs), (theirs, ours)) if kind != "statement" else ():
        near = {each.statement.unit if kind == "class" else each.statement for each in other}
        for use in (each for each in one if near & {each.statement.unit, each.statement} and _is_compared(code, each)):
            draft.doubt(use.statement.unit, use.span[0], f"this may tell {copy.full_name} from {home.full_name}")


def _is_compared(code: Codebase, use: Use) -> bool:
    syntax = code.syntax(use.statement)
    node = syntax.node_of(use)
    parent = syntax.parents.get(node) if node else None
    if isinstance(parent, ast.Tuple):
        parent = syntax.parents[parent]
    if isinstance(parent, ast.Call):
        return not is_called(use) and ast.unparse(parent.func).endswith(("isinstance", "issubclass", "raises"))
    is_key = isinstance(parent, ast.Dict) and node in parent.keys
    return is_key or isinstance(parent, ast.Compare | ast.ExceptHandler | ast.MatchClass | ast.Set)


def _doubt_state(draft: Draft, prints: Fingerprints, home: Symbol, copy: Symbol) -> None:
    """Equal code is not enough where each copy has its own cache, counter, setting or class."""
    code = draft.code
    for ours, theirs in prints.counterparts(home, copy):
        for symbol in (ours, theirs):
            if place := next(state_in(draft, symbol), None):
                draft.doubt(*place, f"{symbol.name} holds state or an identity, and each copy has its own")
            if symbol not in (home, copy):
                _doubt_replaced(draft, symbol)
            for statement in code.makers(symbol):
                loading.doubt_set_up(draft, statement, imports=False)
        for statement in code.makers(theirs):
            _doubt_snapshots(draft, statement)
            if theirs is not copy and statement.part.kind == "class":
                draft.doubt(
                    theirs.unit, statement.part.code, f"{ours.full_name} is another class, so merge these first"
                )


def _doubt_snapshots(draft: Draft, statement: Statement) -> None:
    """`from settings import MODE` keeps the value of its moment, and each copy's module has its own moment."""
    code = draft.code
    for use in (each for each in code.uses(statement) if each.links == 1 and not each.symbol.home):
        if any(loading.rebindings(code, each) for each in code.sources(use.symbol) if each is not use.symbol):
            draft.doubt(statement.unit, use.span[0], f"{use.symbol.name} changes, and this is its value when imported")


def _doubt_replaced(draft: Draft, symbol: Symbol) -> None:
    for each in lookups_into(draft.code, symbol.unit):
        if each.may_write and each.may_mean(symbol.name):
            draft.doubt(each.use.statement.unit, each.use.span[0], f"this may set {symbol.full_name}, and not its copy")
