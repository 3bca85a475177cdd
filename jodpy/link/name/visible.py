"""Carries the code whose new spellings, or whose new module, the kept code could notice."""

import ast

from jodpy.link.carry.doubts import STORES_MODULE_NAMES, can_carry, is_shipped
from jodpy.link.name.naming import Names
from jodpy.program import stdlib
from jodpy.program.graph import Statement, Symbol, Use
from jodpy.source.guards import last_name
from jodpy.source.model import DEFERRED, LAZY, WEAK

_READS_ANNOTATIONS = (
    "dataclasses.fields",
    "inspect.signature",
    "inspect.getfullargspec",
    "attr.fields",
    "attrs.fields",
)


def carry_visible_changes(names: Names, runs_as_main: bool) -> None:
    selection, readers = names.selection, _readers(names)
    qualname = next((what for what in ("__qualname__", "co_qualname", "TypeError") if what in readers), "")
    annotations = next((what for what in ("__annotations__", *_READS_ANNOTATIONS) if what in readers), "")
    hints = readers.get("typing.get_type_hints")
    for statement, uses in selection.uses.items():
        unit = statement.unit
        if is_shipped(unit):
            continue
        if qualname and _has_renamed_function(names, statement):
            selection.carry(unit, f"`{qualname}` would show that one of its functions is renamed", readers[qualname])
        elif annotations and any(_is_respelled_text(names, use) for use in uses):
            selection.carry(unit, f"`{annotations}` would show its annotations respelled", readers[annotations])
        elif hints and any(_is_dangling(names, use) for use in uses):
            selection.carry(unit, "`typing.get_type_hints` would find a name that it does not have", hints)
        elif _is_pickled_by_name(statement) and (symbol := _renamed_global(names, statement)):
            selection.carry(unit, f"`__reduce__` may name {symbol.name}, which would be renamed", statement)
    _carry_visible_modules(names, readers, runs_as_main)


def _carry_visible_modules(names: Names, readers: dict[str, Statement], runs_as_main: bool) -> None:
    """Linked code is in the script's module, which pickles and Python's filter of warnings go by."""
    selection, pickles = names.selection, min(STORES_MODULE_NAMES & readers.keys(), default="")
    warner = readers.get("DeprecationWarning") if runs_as_main else None
    for unit in (unit for unit in selection.importing.live if not (unit.is_entry or is_shipped(unit))):
        if pickles and any(_defines_a_class(names, statement) for statement in unit.statements):
            selection.carry(unit, f"`{pickles}` knows its classes by the name of their module", readers[pickles])
        elif warner and warner.unit is unit:
            selection.carry(unit, "Python would show its `DeprecationWarning` if it were in the script", warner)


def _defines_a_class(names: Names, statement: Statement) -> bool:
    is_plain = statement.part.active and not statement.detail.imports  # so resolving its names loads no module
    return any(found.is_class for found in statement.detail.definitions) or (
        is_plain and names.makes_a_class(statement)
    )


def _readers(names: Names) -> dict[str, Statement]:
    """The attributes, outside names and exceptions by which kept code could notice, each with one user."""
    readers = {found.what: found.statement for found in names.selection.reflections}
    has_own_deprecation = any(
        use.symbol.name == "DeprecationWarning" and use.at_load_time and not is_shipped(statement.unit)
        for statement, uses in names.selection.uses.items()
        if statement.part.kind == "class"
        for use in uses
    )
    for statement, uses in names.selection.uses.items():
        if is_shipped(statement.unit) or statement.declares_names:
            continue
        readers |= {names.resolver.outside_name(use): statement for use in _without_round_trips(names, uses)}
        mentioned = {use.symbol.name for use in uses if not use.symbol.is_defined}
        warns = readers.get("warnings.warn") is statement and can_carry(statement.unit) and not statement.unit.is_entry
        if warns and ("DeprecationWarning" in mentioned or has_own_deprecation):
            readers["DeprecationWarning"] = statement
        if "TypeError" in mentioned and _reads_type_error(statement):
            readers["TypeError"] = statement
    return readers


def _reads_type_error(statement: Statement) -> bool:
    """Whether it looks at a `TypeError`, whose message has the `__qualname__` of a function that was called wrongly."""
    handlers = (node for node in ast.walk(statement.syntax.root) if isinstance(node, ast.ExceptHandler))
    caught = (node for handler in handlers if handler.name for node in getattr(handler.type, "elts", [handler.type]))
    return any(last_name(node) == "TypeError" for node in caught)


def _without_round_trips(names: Names, uses: list[Use]) -> list[Use]:
    """All but `pickle.loads(pickle.dumps(...))`, whose bytes nothing else sees."""
    calls = {use.ref.spans[-2]: use for use in uses if use.is_called}
    for outer in [call for call in calls.values() if call.ref.chain[-1] == "loads"]:
        inner = calls.get(outer.ref.spans[-1] + 1)
        if inner and [names.resolver.outside_name(call) for call in (outer, inner)] == ["pickle.loads", "pickle.dumps"]:
            del calls[outer.ref.spans[-2]], calls[inner.ref.spans[-2]]
    return [*calls.values(), *(use for use in uses if not use.is_called and not use.ref.flags & (LAZY | WEAK))]


def _is_dangling(names: Names, use: Use) -> bool:
    """Whether an annotation names what its module does not define, but the script does."""
    name = use.symbol.name
    is_undefined = use.ref.flags & LAZY and not use.symbol.is_defined and name not in stdlib.BUILTINS
    return bool(is_undefined) and name in names.holders and not names.merger.is_ambient(names.holders[name])


def _is_pickled_by_name(statement: Statement) -> bool:
    scopes = statement.detail.scopes
    return any(scope.is_class and ("__reduce__" in scope.names or "__reduce_ex__" in scope.names) for scope in scopes)


def _renamed_global(names: Names, statement: Statement) -> Symbol | None:
    own = (symbol for symbol in statement.unit.symbols.values() if symbol in names.spellings)
    made = (symbol for symbol in own if any(binder.part.kind == "statement" for binder in symbol.binders))
    return next((symbol for symbol in made if names.of(symbol) != symbol.name), None)


def _has_renamed_function(names: Names, statement: Statement) -> bool:
    refs = [statement.detail.refs[found.ref] for found in statement.detail.definitions if not found.is_class]
    return any(names.of(use.symbol) != use.ref.chain[0] for use in names.selection.uses[statement] if use.ref in refs)


def _is_respelled_text(names: Names, use: Use) -> bool:
    """Whether a name in an annotation that is kept as text is spelled otherwise in the script."""
    is_text = use.ref.flags & LAZY and not use.ref.flags & DEFERRED
    return bool(is_text) and names.has(use.symbol) and (use.links > 1 or names.of(use.symbol) != use.ref.chain[0])
