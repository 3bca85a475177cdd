"""The source of a live value: the assignment as typed if that still gives it, else the value written out."""

import ast
import collections
import enum
import typing
from contextlib import suppress
from types import FunctionType
from typing import Any

from jodpy.effects import SideEffect, outside_call
from jodpy.ipython.cells import CellStatement, early_names
from jodpy.ipython.drafts import WordDraft, refuse_if_from_outside
from jodpy.ipython.drift import refuse_if_drifted, refuse_if_used, state_of
from jodpy.ipython.literals import is_changeable, is_data
from jodpy.ipython.recompute import Unknown, agrees, recompute
from jodpy.ipython.registries import without_registered
from jodpy.ipython.scope import LiveScope, NoSource, newest
from jodpy.ipython.wrappers import arguments_agree, calls_in, layers, made_by, maker_of

# They make a new thing at each call, which is known by the name in their first argument.
_DECLARERS: tuple[object, ...] = (
    *(collections.namedtuple, typing.NamedTuple, typing.TypedDict, typing.NewType, typing.TypeVar, typing.ParamSpec),
    *(enum.Enum, enum.IntEnum, enum.StrEnum, enum.Flag),
)


def draft_value(scope: LiveScope, name: str) -> WordDraft:
    draft = WordDraft(scope, name)
    live = without_registered(draft, "", scope.names[name])
    binders = [binder for binder in scope.binders(name) if name not in binder.reads]
    recent = _possible_binders(scope, name)
    typed = [
        (binder, value)
        for binder in recent
        if (value := binder.value_for(name)) and not _is_stale(scope, binder, value)
    ]
    for statement, value in reversed(typed):
        if _gives(value, scope, live):
            if isinstance(value, ast.Lambda):
                refuse_if_used(scope, name, statement, [])
            return _as_typed(draft, statement, value)
    if makers := [binder for binder in recent if _may_have_made(scope, binder, name, live)]:
        statement = newest(name, makers)
        refuse_if_drifted(scope, name, statement, statement.reads, live)
        refuse_if_used(scope, name, statement, state_of(live))
        return _as_typed(draft, statement, statement.value_for(name))
    return _written_out(draft, live, binders)


def _possible_binders(scope: LiveScope, name: str) -> list[CellStatement]:
    """The statements that may have given the live value: those since the last sure one, or since an `n += 1`."""
    found: list[CellStatement] = []
    for binder in scope.binders(name):
        if binder.surely_ran or name in binder.reads:
            found.clear()
        found += [] if name in binder.reads else [binder]
    return found


def _may_have_made(scope: LiveScope, statement: CellStatement, name: str, live: object) -> bool:
    if (value := statement.value_for(name)) is None:  # `type Rows = ...`, from Python 3.12
        return type(statement.node).__name__ == "TypeAlias" and type(live).__name__ == "TypeAliasType"
    if _is_stale(scope, statement, value):  # its arguments have changed, so any call may have made it
        return bool(callable(live) and not is_data(live) and calls_in(value))
    return _makes(value, scope, live)


def _is_stale(scope: LiveScope, statement: CellStatement, value: ast.expr) -> bool:
    return any(scope.rebound_since(statement, read) for read in early_names(value))


def _gives(value: ast.expr, scope: LiveScope, live: object) -> bool:
    if isinstance(value, ast.Name | ast.Attribute | ast.Subscript) and is_changeable(live):
        try:
            if (found := recompute(value, scope.names)) is live or is_data(found):
                return found is live  # an equal copy is not an alias
        except Unknown:
            return False
    return bool(agrees(value, scope.names, live))


def _makes(value: ast.expr, scope: LiveScope, live: Any) -> bool:
    """Whether `live` is what a call such as `namedtuple("P", "x y")`, `cache(f)` or `adder(5)` returned."""
    calls, names = calls_in(value), scope.names
    maker = maker_of(value, names)
    if not calls or maker is None or is_data(live):
        return False
    if any(maker is declarer for declarer in _DECLARERS):
        return bool(calls[0].args and agrees(calls[0].args[0], names, getattr(live, "__name__", None)))
    inside = [chain[-1] for chain in layers(live)]
    given = [maker_of(argument, names) for call in calls for argument in call.args if isinstance(argument, ast.Name)]
    functions = [argument for argument in given if callable(argument)]
    return (
        callable(live)
        and (type(live) is FunctionType or bool(functions))
        and made_by(live, maker)
        and arguments_agree(value, names, [live])
        and all(any(function is layer for layer in inside) for function in functions)
    )


def _as_typed(draft: WordDraft, statement: CellStatement, value: ast.expr | None) -> WordDraft:
    if value is None or (statement.binds == {draft.name} and not statement.stores):
        return draft.take(statement)
    text = statement.segment(value)  # one of several that the statement assigns
    return draft.take(statement, code=f"{draft.name} = " + (f"({text})" if "\n" in text else text))


def _written_out(draft: WordDraft, live: Any, binders: list[CellStatement]) -> WordDraft:
    scope, name = draft.scope, draft.name
    if (type(live) is FunctionType and (live.__name__ != "<lambda>" or live.__closure__)) or isinstance(live, type):
        raise NoSource(name, *_why_not_found(scope, name, live))
    last = binders[-1] if binders else None
    refuse_if_from_outside(scope, name, last)
    called = scope.history.outside_names(last) if last and last.value_for(name) else []
    for clock in (dotted for dotted in called if outside_call(dotted).does & SideEffect.ENVIRONMENT):
        raise NoSource(
            name,
            f"came from {clock}(), which would give a script another value each time",
            "To store that call, put its cell under `%%jod`. To store the present value, assign it as a literal.",
        )
    makers = [*scope.binders(name), *scope.history.changers(scope.history.contents(name), scope.statements, False)]
    shared = {read for statement in makers for read in statement.reads if not scope.rebound_since(statement, read)}
    reset = _how_to_empty(scope, last, name)
    try:
        text = draft.write(live, shared={other for other in shared if scope.names.get(other) is not live})
    except NoSource as error:
        error.remedy = f"{reset} {error.remedy}".strip()
        raise
    annotation = getattr(last.node, "annotation", None) if last else None
    code = f"{name}: {last.segment(annotation)} = {text}" if last and annotation else f"{name} = {text}"
    note = f"{name} is stored as its live value, and not as the code that made it (`%%jod` stores that)"
    draft.notes.append(f"{note}. {reset}" if reset else note)
    draft.text = code
    return draft.take(last, code=code) if last and last.value_for(name) else draft


def _how_to_empty(scope: LiveScope, binder: CellStatement | None, name: str) -> str:
    """Advice for a container that began empty: what trying the words out left in it is seldom wanted."""
    value = binder.value_for(name) if binder and binder in _possible_binders(scope, name) else None
    with suppress(Unknown):
        if value and isinstance(first := recompute(value, scope.names), list | dict | set) and not first:
            return f"If it is a cache, run `{name} = {ast.unparse(value)}` and put again."
    return ""


def _why_not_found(scope: LiveScope, name: str, live: Any) -> tuple[str, str]:
    code = getattr(live, "__code__", None)
    own = code.co_qualname if code else live.__qualname__
    if "<locals>" in own:
        maker = own.partition(".")[0]
        return f"was made inside {maker}, by a call that cannot be traced", f"Put {maker}, or use `%%jod`."
    if (binders := scope.binders(name)) and isinstance(binders[-1].value_for(name), ast.Call):
        return f"was made by a call ({binders[-1].cell.place}) that cannot be traced", "Store that cell with `%%jod`."
    if own != name:
        return f"is another name for {own}, which has since been replaced or deleted", f"Define {name} itself."
    if files := [statement.cell.place for statement in scope.statements if statement.cell.is_file]:
        return f"is not what {files[-1]} defines now", "The file was edited since it ran. Run it again."
    return "was not typed into this session, so its source is unknown", "It may come from `exec`. Type it into a cell."
