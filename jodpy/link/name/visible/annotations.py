"""Annotations that are read as text or evaluated late, and so could show a changed name."""

import ast
from collections.abc import Iterator

from jodpy.link.bailouts import Bailout
from jodpy.link.name.visible.kept import KeptCode, bailout_at
from jodpy.program import stdlib
from jodpy.program.graph import Symbol, statement_of
from jodpy.program.reflection.queries import identifiers
from jodpy.program.reflective import DATACLASS_MARKS
from jodpy.program.syntax import text_of
from jodpy.source.model import DEFERRED, LAZY, WEAK

_EVALUATES = "typing.get_type_hints"


def respelled(kept: KeptCode) -> Iterator[Bailout]:
    """An annotation that is kept as text is respelled like code, and is evaluated among the script's globals."""
    readers = set(kept.annotation_readers)
    if any(len(use.arguments()) > 1 for use in kept.outside.get(_EVALUATES, ())):  # with a namespace of its own
        readers.add(_EVALUATES)
    evaluators = readers | {_EVALUATES} & kept.outside.keys()
    for use in (use for use in kept.all_uses if use.ref.flags & LAZY):
        name = use.ref.chain[use.links - 1]
        if not use.symbol.is_defined and name not in stdlib.BUILTINS:
            holder = kept.names.holders.get(name)
            finders = {"dataclass"} if any(name in mark.split(".") for mark in DATACLASS_MARKS) else evaluators
            if finders and holder and not kept.names.merger.is_ambient(holder):
                yield bailout_at(use, f"`{min(finders)}` would find a name that it does not have")
        elif kept.names.has(use.symbol) and not use.ref.flags & (DEFERRED | WEAK):
            is_respelled = kept.names.of(use.symbol) != name or use.links > 1
            if is_respelled and readers:
                yield bailout_at(use, f"`{min(readers)}` would show that its annotations are respelled")
            elif is_respelled and kept.resolver.outside_name(use) in DATACLASS_MARKS:
                yield bailout_at(use, f"`dataclass` goes by how {name} is spelled")


def strings_in_aliases(kept: KeptCode) -> Iterator[Bailout]:
    """In `Boxed = Box["Item"]` the string is taken for a name only once an annotation with `Boxed` is evaluated."""
    origins = {kept.resolver.origin(use.symbol): use for use in kept.all_uses if use.in_annotation}
    for alias, use in ((origin, use) for origin, use in origins.items() if isinstance(origin, Symbol)):
        makers = (statement_of(binder) for binder in alias.binders if binder.part.kind == "statement")
        for maker in (maker for maker in makers if maker in kept.uses):
            resolved = {named.symbol.name for named in kept.uses[maker] if named.symbol.is_defined}
            names = {*identifiers([text for _, text in maker.syntax.strings()]).globs} - resolved
            if not names.isdisjoint([*alias.unit.sites, *alias.unit.imports_for_checkers]):
                units = [alias.unit, use.statement.unit]
                yield Bailout(f"a string in {alias.name} may name a type", maker.place(), units)


def strings_for_classes(kept: KeptCode) -> Iterator[Bailout]:
    """A stored class may take the string in `Repo["User"]` for data or for a name."""
    if _EVALUATES not in kept.outside:
        return
    for use in kept.all_uses:
        origin = kept.resolver.origin(use.symbol) if use.ref.after and not use.is_called else None
        is_class = isinstance(origin, Symbol) and any(binder.part.kind == "class" for binder in origin.binders)
        texts = (text_of(node) for key in use.arguments() for node in ast.walk(key)) if is_class else ()
        if any(text in use.statement.unit.sites for text in texts):
            yield bailout_at(use, f"a string for {use.symbol.name} may name a type")


def inherited_by_typed_dicts(kept: KeptCode) -> Iterator[Bailout]:
    """A `TypedDict` copies its bases' annotations, and those that are text are then evaluated in its own module."""
    if not {"typing.TypedDict", "typing_extensions.TypedDict"} & kept.outside.keys():
        return
    for statement in kept.uses:
        bases = (base.maker for base in kept.selection.analysis.of(statement).subclassed)
        for base in (base for base in bases if base in kept.uses and base.unit is not statement.unit):
            uses = kept.uses[base]
            is_typed_dict = any(kept.resolver.outside_name(use).endswith(".TypedDict") for use in uses)
            names = {use.ref.chain[0] for use in uses if use.ref.flags & LAZY and is_typed_dict}
            for name in sorted(names.intersection(statement.unit.sites)):
                own, other = (kept.resolver.origin(kept.resolver.symbol(code.unit, name)) for code in (statement, base))
                if own != other:
                    yield Bailout(f"it inherits an annotation that names {name}", statement.place(), [statement.unit])
