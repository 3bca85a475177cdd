"""Annotations that are read as text or evaluated late, and so could show a changed name."""

from collections.abc import Iterator

from jodpy.effects import SideEffect
from jodpy.link.carry.doubts import Doubt
from jodpy.link.name.visible.kept import KeptCode, doubt_at
from jodpy.program import stdlib
from jodpy.program.graph import Symbol, Use, statement_of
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
    for use in (use for use in kept.all_uses if use.ref.flags & LAZY):
        name = use.ref.chain[use.links - 1]
        if not use.symbol.is_defined and name not in stdlib.BUILTINS:
            yield from _undefined_annotation(kept, use)
        elif kept.names.has(use.symbol) and not use.ref.flags & (DEFERRED | WEAK):
            is_renamed = kept.names.of(use.symbol) != name
            if reader := min(readers, default="") if is_renamed or use.links > 1 else "":
                yield doubt_at(use, f"`{reader}` would show that its annotations are respelled")
            elif (is_renamed or use.links > 1) and kept.resolver.outside_name(use) in DATACLASS_MARKS:
                yield doubt_at(use, f"`dataclass` goes by how {name} is spelled")
            elif (is_renamed or (use.links > 1 and _is_of_a_field(use))) and kept.exposure.libraries:
                yield doubt_at(use, f"a library may read its annotations, in which {name} would be respelled")


def _is_of_a_field(use: Use) -> bool:
    """Whether a decorator such as `attrs.define` may hand out the annotation as it is written."""
    return use.statement.part.kind == "class" and use.statement.code.startswith("@") and bool(use.ref.scope)


def _undefined_annotation(kept: KeptCode, use: Use) -> Iterator[Doubt]:
    statement, name = use.statement, use.symbol.name
    in_class = statement.part.kind == "class" and not use.ref.flags & WEAK and kept.exposure.libraries
    if in_class and kept.selection.analysis.of(statement).outside & SideEffect.UNKNOWN:
        # pydantic looks for it among the globals of whichever module completes the class.
        reason = f"a library may look for {name}, which {statement.unit.name} has only in an annotation"
        yield doubt_at(use, reason)._replace(source=statement.unit, sees_others=True)
    holder = kept.names.holders.get(name)
    if holder and not kept.names.merger.is_ambient(holder) and "typing.get_type_hints" in kept.outside:
        yield doubt_at(use, "`typing.get_type_hints` would find a name that it does not have")


def strings_in_aliases(kept: KeptCode) -> Iterator[Doubt]:
    """In `Boxed = Box["Item"]` the string is taken for a name only once an annotation with `Boxed` is evaluated."""
    is_evaluated = "typing.get_type_hints" in kept.outside or kept.exposure.libraries
    origins = (kept.resolver.origin(use.symbol) for use in kept.all_uses if is_evaluated and use.in_annotation)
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
