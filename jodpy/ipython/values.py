"""The source of a live value: the assignment as typed if that still gives it, else the value written out."""

import ast
import collections
import enum
import typing
from types import FunctionType
from typing import Any

from jodpy.effects import SideEffect, outside_call
from jodpy.ipython.cells import CellStatement, early_names
from jodpy.ipython.drafts import WordDraft, refuse_if_from_outside
from jodpy.ipython.drift import changed_input, changers, has_literals_of, refuse_if_input_changed, refuse_if_used
from jodpy.ipython.literals import is_data
from jodpy.ipython.objects import dispatches_of, keeps_state, layers
from jodpy.ipython.recompute import agrees, callee
from jodpy.ipython.registries import without_registered
from jodpy.ipython.scope import LiveScope, NoSource
from jodpy.source.analyse import analyse
from jodpy.source.words import Definition

# Calling one of these declares a type, as a `class` statement does.
_DECLARERS: tuple[object, ...] = (
    *(collections.namedtuple, typing.NamedTuple, typing.TypedDict, typing.NewType, typing.TypeVar, typing.ParamSpec),
    *(enum.Enum, enum.IntEnum, enum.StrEnum, enum.Flag),
)


def draft_as_typed(scope: LiveScope, name: str, since: int, may_bind_others: bool) -> WordDraft | None:
    """A word as all the statements of its cell that make it, for `%%jod` and for words that are open for editing.

    So `STARTED = time.time()` and both branches of an `if` are kept, where the live object would give one of each.
    None unless a cell after number `since` made the word, and nothing has changed it.
    """
    binders, live = scope.binders(name), scope.names[name]
    if not binders or binders[-1].cell.number <= since or dispatches_of(live):
        return None
    own = _statements_of(scope, name)
    tops = [statement for statement in own if statement.node is statement.top]
    bound = {bound for statement in own for bound in statement.binds}
    if not own or name in own[0].reads or (bound != {name} and not may_bind_others):
        return None
    if not all(top.surely_ran and not changed_input(scope, top, top.reads - bound) for top in tops):
        return None
    others = [other for other in scope.after(own[0]) if other not in own and not isinstance(other.node, Definition)]
    is_patched = any(name in dict(other.stores) or scope.history.rebinds(other, name) for other in others)
    # Trying a function out may fill its closure, which does not count as a change. Setting an attribute does.
    own_objects = scope.history.contents(name) if isinstance(live, type) else scope.history.values(name)
    is_changed = scope.history.changers(own_objects, others, False) if callable(live) else changers(scope, name, others)
    if is_patched or is_changed:
        return None
    draft = WordDraft(scope, name)
    without_registered(draft, "", live)
    draft.statement, draft.text = own[0], ("\n\n\n" if callable(live) else "\n").join(top.text() for top in tops)
    return draft


def _statements_of(scope: LiveScope, name: str) -> list[CellStatement]:
    cell = scope.binders(name)[-1].cell
    analysis = analyse(cell.text)
    parts = [analysis.outline.parts[number] for word in analysis.words if word.name == name for number in word.parts]
    starts = {statement: cell.locator.start(statement.top) for statement in scope.statements if statement.cell is cell}
    return [statement for statement, start in starts.items() if any(part.start <= start < part.end for part in parts)]


def draft_value(scope: LiveScope, name: str) -> WordDraft:
    draft = WordDraft(scope, name)
    live = without_registered(draft, "", scope.names[name])
    makers = [maker for maker in scope.makers(name) if not any(later.updates(name) for later in scope.after(maker))]
    for statement in reversed(makers):
        if (value := statement.value_for(name)) and _gives(scope, statement, value, live):
            if isinstance(value, ast.Lambda):
                refuse_if_used(scope, name, statement, has_state=False)
            return _assignment(draft, statement)
    makers = [maker for maker in makers if _may_have_made(scope, maker, name, live)]
    if any(_defines(scope, maker, name, live) for maker in makers):
        statement = scope.only_one(name, makers)
        refuse_if_input_changed(scope, name, statement, statement.reads)
        refuse_if_used(scope, name, statement, keeps_state(live))
        return _assignment(draft, statement)
    return _written_out(draft, live)


def _gives(scope: LiveScope, statement: CellStatement, value: ast.expr, live: object) -> bool:
    is_current = not any(scope.rebound_since(statement, read) for read in early_names(value))
    return is_current and bool(agrees(value, scope.names, live))


def _may_have_made(scope: LiveScope, statement: CellStatement, name: str, live: object) -> bool:
    """False if a live function's code is neither in the statement nor in what it calls, or holds other arguments."""
    if (value := statement.value_for(name)) and not has_literals_of(value, scope, live):
        return False
    if type(live) is not FunctionType or live.__globals__ is not scope.names:
        return True
    sources = (binder for read in scope.reach(statement.reads) for binder in scope.binders(read))
    return any(source.compiles_to(live.__code__) for source in (statement, *sources))


def _defines(scope: LiveScope, statement: CellStatement, name: str, live: Any) -> bool:
    """Whether it makes code rather than data, as `namedtuple("P", "x y")`, `adder(5)` and `cache(f)` do."""
    value = statement.value_for(name)
    if not isinstance(value, ast.Call) or is_data(live):
        return type(statement.node).__name__ == "TypeAlias"  # `type Rows = ...`, from Python 3.12
    if any(callee(value, scope.names) is declarer for declarer in _DECLARERS):
        return True
    if type(live) is FunctionType:
        return "<locals>" in live.__code__.co_qualname
    wrapped = {id(function) for function in layers(live)[1:]}
    return any(id(scope.names.get(given.id)) in wrapped for given in value.args if isinstance(given, ast.Name))


def _assignment(draft: WordDraft, statement: CellStatement) -> WordDraft:
    value = statement.value_for(draft.name)
    if value is None or (statement.binds == {draft.name} and not statement.stores):
        return draft.take(statement)
    text = statement.segment(value)  # one of several that the statement assigns
    return draft.take(statement, code=f"{draft.name} = " + (f"({text})" if "\n" in text else text))


def _written_out(draft: WordDraft, live: Any) -> WordDraft:
    scope, name, history = draft.scope, draft.name, draft.scope.history
    if (type(live) is FunctionType and (live.__name__ != "<lambda>" or live.__closure__)) or isinstance(live, type):
        raise NoSource(name, *_why_not_found(scope, name, live))
    last = next(reversed(scope.makers(name)), None)
    typed = last.value_for(name) if last else None
    refuse_if_from_outside(scope, name, last)
    if last and typed:
        for dotted in history.outside_names(last):
            if outside_call(dotted).does & SideEffect.ENVIRONMENT:
                remedy = "To store that call, put its cell under `%%jod`. To store this value, assign it as a literal."
                raise NoSource(name, f"came from {dotted}(), which would give a script another value each time", remedy)
    sources = [*scope.binders(name), *history.changers(history.contents(name), scope.statements, False)]
    shared = {read for source in sources for read in source.reads if not scope.rebound_since(source, read)}
    # A container that began empty may be a cache, which trying the words out has filled.
    began_empty = typed and any(agrees(typed, scope.names, kind()) for kind in (list, dict, set))
    advice = f" If it is a cache, run `{name} = {ast.unparse(typed)}` and put again." if typed and began_empty else ""
    try:
        text = draft.write(live, shared={other for other in shared if scope.names.get(other) is not live})
    except NoSource as error:
        error.remedy += advice
        raise
    annotation = getattr(last.node, "annotation", None) if last else None
    draft.text = f"{name}: {last.segment(annotation)} = {text}" if last and annotation else f"{name} = {text}"
    note = f"{name} is stored as its live value, and not as the code that made it (`%%jod` stores that)."
    draft.notes.append(note + advice)
    return draft.take(last, code=draft.text) if last and typed else draft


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
