"""Worker processes. In the sources one imports just the module of the function that it runs, and does so afresh."""

import ast
from collections.abc import Iterator

from jodpy.effects import SideEffect
from jodpy.effects.abstract import ITEMS, Class, within
from jodpy.effects.libraries import SET_UP_FOR_DISPLAY, is_within, library_of
from jodpy.effects.table import mutating_methods, table
from jodpy.link.bailouts import Bailout
from jodpy.link.name.visible.kept import KeptCode, bailout_at
from jodpy.program import stdlib
from jodpy.program.graph import Outside, Statement, Symbol, Use
from jodpy.program.program import Program
from jodpy.program.reflective import SENDS_CODE, STARTS_WORKERS
from jodpy.program.traversal import closure
from jodpy.source.model import LATE

_ONLY_READS = ast.Compare | ast.For | ast.comprehension | ast.FormattedValue | ast.BinOp


def spawned(kept: KeptCode) -> Iterator[Bailout]:
    """A spawned worker runs the whole script again, and not just the entry module and that of its function."""
    if not _may_have_pool(kept):
        return
    if entry := kept.loader.entry:
        if entry.name.endswith(".__main__"):  # which a worker never runs
            yield Bailout("a process pool would run it again as a script", entry.place(1), [entry])
        return
    acting = {statement.unit for statement in kept.uses if _acts(kept, statement)}.union(kept.own_carried)
    for unit, statement in {code.unit: code for code in _sendable(kept) if kept.is_moved(code.unit)}.items():
        if others := acting.difference(closure([unit], lambda found: found.imported)):
            reason = f"its workers would run the set-up of {min(other.name for other in others)} too"
            yield Bailout(reason, statement.place(), [unit])


def _may_have_pool(kept: KeptCode) -> bool:
    """Whether linked or carried code may start a pool, or use one that a root's caller gives it."""
    if any(is_within(name, starter) for name in kept.outside for starter in STARTS_WORKERS):
        return True
    if kept.own_carried and any(map(kept.resolver.is_imported, map(library_of, STARTS_WORKERS))):
        return True
    acts = any(kept.selection.analysis.of(code).outside & SideEffect.ACTS for code in kept.uses)
    return acts and kept.exposure.may_use_callers_pool


def _acts(kept: KeptCode, statement: Statement) -> bool:
    return not kept.selection.analysis.of(statement).is_inert


def sent_by_value(kept: KeptCode) -> Iterator[Bailout]:
    """Spark and the like send a function of the main module with the values of its globals.

    That is the same as a fresh import only if they are constants.
    """
    if not (library := min(filter(kept.resolver.is_imported, SENDS_CODE), default="")):
        return
    program, analysis = Program(kept.resolver), kept.selection.analysis
    sent = set(closure(_sendable(kept), lambda code: filter(kept.uses.__contains__, program.makers_named_in(code))))
    needed = {symbol for code in sent for symbol in program.named_in(code) if kept.is_moved(symbol.unit)}
    for use in kept.all_uses:
        is_late = use.ref.flags & LATE
        for symbol in needed.intersection(program.sources(use.symbol)):
            if (is_late or use.statement.unit is not symbol.unit) and _has_state(kept, symbol, use):
                reason = f"{library} would send the state of {symbol.name} to its workers"
                yield Bailout(reason, use.statement.place(use.span[0]), [symbol.unit])
        if is_late and use.statement in sent and kept.is_moved(use.statement.unit) and _is_outside_state(kept, use):
            yield bailout_at(use, f"{library} would send the state of {use.symbol.name} to its workers")
    for statement in (statement for statement in kept.uses if sent and kept.is_moved(statement.unit)):
        effects = analysis.of(statement)
        is_local = effects.outside & (SideEffect.READS | SideEffect.DRAW) and statement in sent
        if is_local or effects.configured - SET_UP_FOR_DISPLAY:
            yield Bailout(f"each worker of {library} must run this itself", statement.place(), [statement.unit])


def _sendable(kept: KeptCode) -> list[Statement]:
    """The statements that make a class, or a function that a library may get hold of."""
    undeclared = (code for code in kept.uses if not code.declares_names)
    return [code for code in undeclared if kept.exposure.makes_a_class(code) or kept.exposure.hands_on(code)]


def _is_outside_state(kept: KeptCode, use: Use) -> bool:
    """Whether it names something of the user's carried code, or is a variable that was taken from a standard module."""
    origin = kept.resolver.origin(use.symbol)
    if not isinstance(origin, Outside) or use.symbol.home:
        return False
    is_variable = stdlib.is_standard(origin.module) and not stdlib.is_fixed(origin.module, origin.name)
    is_carried = any(unit.answers_to(origin.top) for unit in kept.own_carried)
    return is_carried or (is_variable and origin.dotted not in table().constants)


def _has_state(kept: KeptCode, symbol: Symbol, use: Use) -> bool:
    """Whether a global holds more than plain data and code, or this use may change it."""
    analysis = kept.selection.analysis
    values = analysis.held_by(symbol)
    held = within(values.union(*(found.references() for found in values if isinstance(found, Class))))
    if symbol in kept.selection.rebound or any(getattr(found, "role", "") == "cache" for found in held):
        return True
    if any(_stores_on_its_class(binder) for binder in symbol.binders if isinstance(binder, Statement)):
        return True
    # A session of the library itself could never be sent, so only the driver's functions use it.
    data = [found for found in held if found.is_data and getattr(found, "origin", "").split(".")[0] not in SENDS_CODE]
    is_nested = any(item.is_data for found in data for item in found.field(ITEMS))
    return not all(map(analysis.is_plain, data)) or _may_change(use, bool(data), is_nested)


def _stores_on_its_class(statement: Statement) -> bool:
    """Whether a method assigns an attribute of anything but its instance."""
    nodes = statement.syntax.parents if statement.part.kind == "class" else ()
    stores = (node.value for node in nodes if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store))
    return not all(map(statement.syntax.is_instance, stores))


def _may_change(use: Use, is_data: bool, is_nested: bool) -> bool:
    """Whether it assigns a part, calls a method such as `append`, or gives changeable data another name."""
    path = use.statement.syntax.path_to(*use.span)[1:]
    for depth, node in enumerate(path):
        if not isinstance(node, ast.Attribute | ast.Subscript):
            is_method_call = depth and isinstance(node, ast.Call) and node.func is path[depth - 1]
            return (is_nested if depth else is_data) and not (is_method_call or isinstance(node, _ONLY_READS))
        if getattr(node, "attr", "") in mutating_methods() or not isinstance(node.ctx, ast.Load):
            return True
    return is_data
