"""Lookups that could find another module's global, or fail in another way, once all globals are in one script."""

from collections.abc import Iterator

from jodpy.link.bailouts import Bailout
from jodpy.link.name.visible.kept import KeptCode, bailout_at
from jodpy.program import stdlib
from jodpy.program.graph import Binding, Symbol
from jodpy.program.reflection.queries import computes_a_query, may_be_a_frame, queries_frames, tables_in
from jodpy.source.model import DELETE, GUARDED, OPTIONAL, READ

_GIVES_THE_SCOPE = ("builtins.locals", "builtins.vars")
# Python itself catches an `AttributeError` from these, or from what they decorate.
_CATCHES_UNSEEN = {"builtins.getattr", "builtins.hasattr", "builtins.property", "functools.cached_property"}
_CATCHES_LOOKUPS = {"builtins.ImportError", "builtins.AttributeError", "builtins.NameError", "builtins.Exception"}


def hidden_builtins(kept: KeptCode) -> Iterator[Bailout]:
    """A root keeps its name even if that is a builtin's."""
    names = kept.names
    for name, symbol in [*names.holders.items(), *((root.name, symbol) for root, symbol in names.exports)]:
        if not names.merger.is_ambient(symbol):
            reason = f"{symbol.full_name} would hide a builtin from its class"
            yield from (Bailout(reason, code.place(), [code.unit]) for code in names.classes_misled_by(symbol, name))


def foreign_frames(kept: KeptCode) -> Iterator[Bailout]:
    """DuckDB takes a missing table from its caller's globals, which in a script are those of every module."""
    if not queries_frames(kept.resolver):
        return
    for statement in kept.uses:
        local = (kept.resolver.binding(statement, found) for found in statement.imports if found.scope and found.name)
        for symbol in (binding.symbol for binding in local if may_be_a_frame(kept.resolver, binding.symbol)):
            yield Bailout(f"its query could name {symbol.name}", statement.place(), [statement.unit])
        has_others = any(code.unit is not statement.unit for code in kept.uses)
        if has_others and computes_a_query(statement) and not statement.declares_names:
            yield Bailout("its query could name a global of another module", statement.place(), [statement.unit])
        for name in sorted(tables_in(statement) & kept.names.holders.keys()):
            holder, own = kept.names.holders[name], kept.resolver.symbol(statement.unit, name)
            if kept.names.merger.canonical(own) is not holder:
                yield Bailout(f"its query could find {holder.full_name}", statement.place(), [statement.unit])


def changing_scopes(kept: KeptCode) -> Iterator[Bailout]:
    """A new spelling is chosen for the names that are written in each scope, and that stay there."""
    for use in kept.all_uses:
        statement, is_deleted = use.statement, use.ref.flags & DELETE and not use.rest
        if is_deleted and use.symbol.name in stdlib.BUILTINS and use.symbol in kept.selection.rebound:
            yield bailout_at(use, f"`{use.symbol.name}` becomes the builtin again")._replace(units=[use.symbol.unit])
        elif statement.detail.scopes[use.ref.scope].is_class and kept.resolver.outside_name(use) in _GIVES_THE_SCOPE:
            yield bailout_at(use, "a class makes names as it runs")


def unbound_names(kept: KeptCode) -> Iterator[Bailout]:
    """To miss another module's global is an `AttributeError` or an `ImportError`, but in a script a `NameError`."""
    is_caught = kept.exposure.libraries or not kept.outside.keys().isdisjoint(_CATCHES_LOOKUPS)
    is_probed = is_caught or not kept.outside.keys().isdisjoint(_CATCHES_UNSEEN)
    uses = (use for use in kept.all_uses if use.links > 1 and use.ref.flags & READ)
    reads = [(use.statement, use.symbol) for use in uses if is_probed or use.ref.flags & OPTIONAL]
    for binding in (node for node in kept.selection.kept if isinstance(node, Binding) and node.found.name != "*"):
        target, may_fail = kept.resolver.target(binding), is_caught or binding.found.flags & OPTIONAL
        if isinstance(target, Symbol) and may_fail and not binding.statement.unit.is_shipped:
            reads.append((binding.statement, target))
    for statement, symbol in reads:
        if _may_be_unbound(kept, symbol):
            yield Bailout(f"{symbol.full_name} may not exist, which may be caught", statement.place(), [symbol.unit])


def name_errors(kept: KeptCode) -> Iterator[Bailout]:
    """The name of a linked module is never missed, and a renamed global is missed under its new name."""
    if "builtins.NameError" not in kept.outside:
        return
    for use in kept.all_uses:
        head = use.via[0] if use.via else use.symbol
        is_changed = use.via or (kept.exposure.is_renamed(head) and not use.ref.flags & GUARDED)
        is_missed = use.ref.flags & READ and not head.home and head.name not in stdlib.BUILTINS
        if is_changed and is_missed and _may_be_unbound(kept, head):
            yield bailout_at(use, f"{head.name} may not exist, and that is caught")


def _may_be_unbound(kept: KeptCode, symbol: Symbol) -> bool:
    if symbol.constant or not symbol.is_defined or kept.loader.is_built_in(symbol.unit):
        return False
    is_deleted = any(binder.part.kind == "delete" for binder in symbol.binders[-1:])
    return is_deleted or not any(kept.selection.binders.surely_binds(binder, symbol) for binder in symbol.binders)
