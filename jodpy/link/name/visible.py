"""Carries the code whose new spellings, or whose new module, the kept code could notice."""

from jodpy.link.carry.doubts import STORES_MODULE_NAMES, is_shipped
from jodpy.link.name.naming import Names
from jodpy.program.graph import Statement, Use
from jodpy.source.model import DEFERRED, LAZY

_READS_ANNOTATIONS = (
    "dataclasses.fields",
    "inspect.signature",
    "inspect.getfullargspec",
    "attr.fields",
    "attrs.fields",
)


def carry_visible_changes(names: Names) -> None:
    selection = names.selection
    readers = {found.what: found.statement for found in selection.reflections}
    for statement, uses in selection.uses.items():
        if not is_shipped(statement.unit) and not statement.declares_names:
            readers |= {names.resolver.outside_name(use): statement for use in uses if use.is_called}
    qualname = next((what for what in ("__qualname__", "co_qualname") if what in readers), "")
    annotations = next((what for what in ("__annotations__", *_READS_ANNOTATIONS) if what in readers), "")
    pickles = min(STORES_MODULE_NAMES & readers.keys(), default="")
    for statement, uses in selection.uses.items() if qualname or annotations or pickles else ():
        unit, definitions = statement.unit, statement.detail.definitions
        if qualname and _has_renamed_function(names, statement):
            selection.carry(unit, f"`{qualname}` would show that one of its functions is renamed", readers[qualname])
        elif annotations and any(_is_respelled_text(names, use) for use in uses):
            selection.carry(unit, f"`{annotations}` would show its annotations respelled", readers[annotations])
        elif pickles and not (unit.is_entry or is_shipped(unit)) and any(found.is_class for found in definitions):
            selection.carry(unit, f"`{pickles}` knows its classes by the name of their module", readers[pickles])


def _has_renamed_function(names: Names, statement: Statement) -> bool:
    refs = [statement.detail.refs[found.ref] for found in statement.detail.definitions if not found.is_class]
    return any(names.of(use.symbol) != use.ref.chain[0] for use in names.selection.uses[statement] if use.ref in refs)


def _is_respelled_text(names: Names, use: Use) -> bool:
    """Whether a name in an annotation that is kept as text is spelled otherwise in the script."""
    is_text = use.ref.flags & LAZY and not use.ref.flags & DEFERRED
    return bool(is_text) and names.has(use.symbol) and (use.links > 1 or names.of(use.symbol) != use.ref.chain[0])
