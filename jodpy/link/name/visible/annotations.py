"""Annotations that are read as text or evaluated late, and so could show a changed name."""

from collections.abc import Iterator

from jodpy.link.carry.doubts import Doubt
from jodpy.link.name.visible.kept import KeptCode, doubt_at
from jodpy.program import stdlib
from jodpy.program.graph import Symbol, statement_of
from jodpy.program.reflection.queries import identifiers
from jodpy.program.reflective import (
    DATACLASS_MARKS,
    READS_ANNOTATIONS,
)
from jodpy.source.model import DEFERRED, LAZY, WEAK


def respelled(kept: KeptCode) -> Iterator[Doubt]:
    """An annotation that is kept as text is respelled like code, and is evaluated among the script's globals."""
    readers = READS_ANNOTATIONS & {*kept.outside, *kept.attributes}
    if any("__doc__" in use.ref.chain[1:] for use in kept.all_uses):  # a dataclass's is its signature
        readers |= {"__doc__"}
    evaluators = readers | {"typing.get_type_hints"} & kept.outside.keys()
    for use in (use for use in kept.all_uses if use.ref.flags & LAZY):
        name = use.ref.chain[use.links - 1]
        if not use.symbol.is_defined and name not in stdlib.BUILTINS:
            holder = kept.names.holders.get(name)
            if evaluators and holder and not kept.names.merger.is_ambient(holder):
                yield doubt_at(use, f"`{min(evaluators)}` would find a name that it does not have")
        elif kept.names.has(use.symbol) and not use.ref.flags & (DEFERRED | WEAK):
            is_respelled = kept.names.of(use.symbol) != name or use.links > 1
            if is_respelled and readers:
                yield doubt_at(use, f"`{min(readers)}` would show that its annotations are respelled")
            elif is_respelled and kept.resolver.outside_name(use) in DATACLASS_MARKS:
                yield doubt_at(use, f"`dataclass` goes by how {name} is spelled")


def strings_in_aliases(kept: KeptCode) -> Iterator[Doubt]:
    """In `Boxed = Box["Item"]` the string is taken for a name only once an annotation with `Boxed` is evaluated."""
    origins = (kept.resolver.origin(use.symbol) for use in kept.all_uses if use.in_annotation)
    for alias in dict.fromkeys(origin for origin in origins if isinstance(origin, Symbol)):
        makers = (statement_of(binder) for binder in alias.binders if binder.part.kind == "statement")
        for maker in (maker for maker in makers if maker in kept.uses):
            resolved = {use.symbol.name for use in kept.uses[maker]}
            names = identifiers([text for _, text in maker.syntax.strings()]).globs
            if any(name in alias.unit.sites and name not in resolved for name in names):
                yield Doubt(f"a string in {alias.name} may name a type", maker.place(), [alias.unit])


def inherited_by_typed_dicts(kept: KeptCode) -> Iterator[Doubt]:
    """A `TypedDict` copies its bases' annotations, and those that are text are then evaluated in its own module."""
    for statement in kept.uses if {"typing.TypedDict", "typing_extensions.TypedDict"} & kept.outside.keys() else ():
        bases = (base.maker for base in kept.selection.analysis.of(statement).subclassed)
        for base in (base for base in bases if base in kept.uses and base.unit is not statement.unit):
            uses = kept.uses[base]
            is_typed_dict = any(kept.resolver.outside_name(use).endswith(".TypedDict") for use in uses)
            names = {use.ref.chain[0] for use in uses if use.ref.flags & LAZY and is_typed_dict}
            for name in sorted(names.intersection(statement.unit.sites)):
                own, other = (kept.resolver.origin(kept.resolver.symbol(code.unit, name)) for code in (statement, base))
                if own != other:
                    yield Doubt(f"it inherits an annotation that names {name}", statement.place(), [statement.unit])
