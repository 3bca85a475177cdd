"""Doubts a move where the code depends on when, or in which module, it runs."""

import re
from collections.abc import Iterable

from jodpy.analyze.codebase import imports_in
from jodpy.effects import libraries
from jodpy.program.graph import Namespace, Outside, Statement, Symbol, Unit
from jodpy.refactor.draft import Draft
from jodpy.source.model import LATE, STORE

_OWN_FRAME = re.compile(r"\b(?:_getframe\(0?\)|currentframe\(\))(?!\.f_back)|\b__globals__\b")
_CALLERS_FRAME = re.compile(r"\b(?:_getframe|currentframe|inspect\.stack)\(")


def doubt_frames(draft: Draft, statement: Statement) -> None:
    """A frame tells its module, to the code itself and to a helper that asks who called it."""
    code = draft.code
    for each in (statement, *(maker for one in code.named_in(statement) for maker in code.makers(one))):
        pattern = _OWN_FRAME if each is statement else _CALLERS_FRAME
        if found := pattern.search(each.unit.text, each.part.code, each.part.end):
            draft.doubt(each.unit, found.start(), "this may read the module of the code that moves")


def doubt_reloads(draft: Draft, unit: Unit) -> None:
    code = draft.code
    for statement in code.mentions("reload"):
        uses = code.uses(statement)
        reloads = [use for use in uses if code.resolver.outside_name(use) == "importlib.reload"]
        if reloads and any(isinstance(use.symbol, Namespace) and use.symbol.unit is unit for use in uses):
            draft.doubt(statement.unit, reloads[0].span[0], f"reloading {unit.name} would no longer reload the word")


def doubt_patches(draft: Draft, need: Symbol) -> None:
    """An import takes what a library holds at that moment, so it must not pass a patch."""
    code, origin = draft.code, draft.code.resolver.origin(need)
    if not isinstance(origin, Outside):
        return
    replaced = rf"""\bmodules\[["']{re.escape(origin.module)}["']\]\s*=[^=]"""
    pattern = re.compile(rf"""{replaced}|\bsetattr\([\w.]+,\s*["']{origin.name}["']""" if origin.name else replaced)
    for statement in code.mentions(origin.name or origin.top, *(["modules"] * bool(origin.name))):
        stores = (use for use in code.uses(statement) if use.ref.flags & STORE and use.rest)
        is_patch = pattern.search(statement.code) or origin.dotted in map(code.resolver.outside_name, stores)
        if is_patch and statement.part.kind == "statement":
            reason = f"the moved code may take {origin.dotted} on the other side of this"
            draft.doubt(statement.unit, statement.part.code, reason)


def doubt_earlier_load(draft: Draft, importer: Unit, unit: Unit, statements: Iterable[Statement]) -> None:
    """An import that `importer` puts off may be slow or fail. These statements of `unit` would no longer wait."""
    code = draft.code
    if unit in (each for statement in importer.statements for each in statement.imported):
        return
    late = [
        (statement, found)
        for statement in code.mentioning(importer, unit.name.rpartition(".")[2])
        for found in imports_in(statement)
        if found.flags & LATE and code.resolver.imported_module(statement, found) is unit
    ]
    if late and (risky := next((each for each in statements if _may_fail(each)), None)):
        reason = f"this import is put off, and the code at {risky.place()} would run without it"
        draft.doubt(importer, late[0][1].start, reason)


def _may_fail(statement: Statement) -> bool:
    """Whether it computes something, or imports what may be missing or slow."""
    if statement.part.kind == "import":
        return not all(libraries.always_imports(each.module) for each in statement.part.imports)
    return statement.part.active and statement.part.kind == "statement"
