"""Annotations that Python keeps as text. Their spelling can be read, and they are evaluated in their module."""

import ast
from collections.abc import Collection, Iterable, Iterator
from functools import cache, partial

from jodpy.analyze.tests import is_test_code
from jodpy.program import stdlib
from jodpy.program.codebase import Codebase
from jodpy.program.graph import Statement, Symbol, Unit
from jodpy.program.reflective import DATACLASS_MARKS, READS_ANNOTATIONS
from jodpy.program.syntax import text_of
from jodpy.refactor.draft import Draft, NewImport, Place
from jodpy.source.model import DEFERRED, LAZY, WEAK

_EVALUATES = "typing.get_type_hints"
# A field or a signature gives its annotation only through one of these attributes.
_GIVES_ANNOTATION = {"__annotations__", "__forward_arg__", "annotation", "return_annotation", "type", _EVALUATES}


def check_respelled(draft: Draft, edited: Iterable[Statement]) -> None:
    lazy = (use for use in draft.code.uses_in(edited) if use.ref.flags & (LAZY | DEFERRED | WEAK) == LAZY)
    respelled = [use for use in lazy if draft.is_edited(use.statement.unit, use.ref.spans[0], use.ref.spans[-1])]
    reader = _reader(draft.code, READS_ANNOTATIONS) if respelled else None
    for use in respelled:
        if reader or draft.code.resolver.outside_name(use) in DATACLASS_MARKS:
            who = reader.place() if reader else "`dataclass`"
            draft.risk(use, f"this annotation is kept as text, which {who} may read")


def move_annotations(draft: Draft, home: Unit, moving: Collection[Symbol]) -> None:
    """The two modules may disagree on `from __future__ import annotations`."""
    reader = cache(partial(_reader, draft.code, {*READS_ANNOTATIONS, _EVALUATES}))
    for statement in draft.cut_statements:
        was_lazy, is_lazy = _is_lazy(statement.unit), _is_lazy(home)
        if was_lazy and not is_lazy and not home.statements:
            draft.add_import(home, NewImport("__future__", "annotations"))
        elif was_lazy != is_lazy and statement.detail.annotations:
            if was_lazy:
                _quote(draft, statement)
            if (is_lazy and statement.part.active) or reader():
                draft.risk(statement, f"its annotations would be evaluated otherwise in {home.name}")
    for place in _quoted_aliases(draft, moving):
        draft.risk(place, "this quoted name is looked up in whichever module uses the type")


def _is_lazy(unit: Unit) -> bool:
    return bool(unit.module and unit.module.outline.lazy_annotations)


def _quoted_aliases(draft: Draft, moving: Collection[Symbol]) -> Iterator[Place]:
    """Aliases such as `Tree = List["Node"]` and `Ref = "Item"` that would end up apart from the quoted word."""
    code = draft.code
    values = (cut for cut in draft.cut_statements if cut.part.kind == "statement" and not cut.detail.annotations)
    yield from (use for use in code.uses_in(values) if use.symbol in moving and use.ref.flags & LAZY)
    if not _reader(code, [_EVALUATES]):
        return
    for source in dict.fromkeys(word.unit for word in moving):
        for alias in (other for other in source.statements if other.part.binds and not other.part.active):
            if definitions := source.sites.get(text_of(alias.assigned_value()) or ""):
                related = [*(statement for statement, _ in definitions), *code.mentioning(source, *alias.part.binds)]
                if not draft.cuts.isdisjoint(related):
                    yield alias


def _quote(draft: Draft, statement: Statement) -> None:
    """The old module never evaluated its annotations, and some of them could not be."""
    unit = statement.unit
    named = [use.span[0] for use in draft.code.uses(statement) if use.symbol.name not in stdlib.BUILTINS]
    for start, end in statement.detail.annotations:
        text = unit.text[start:end]
        if text[0] not in "'\"" and any(start <= offset < end for offset in named):
            quote = "'''" if "\n" in text or {'"', "'"} <= set(text) else "'" if '"' in text else '"'
            draft.edit(unit, start, start, quote)
            draft.edit(unit, end, end, quote)


def _reader(code: Codebase, listed: Collection[str]) -> Statement | None:
    """A statement that uses one of these outside names or attributes, in a module that goes on to the annotation."""
    for statement in code.mentions(*code.spellings(*(dotted.rpartition(".")[2] for dotted in listed))):
        names = {clue.text for clue in statement.detail.clues}
        names.update(map(code.resolver.outside_name, code.uses(statement)))
        if not names.isdisjoint(listed) and not is_test_code(statement.unit):
            near = code.mentioning(statement.unit, *_GIVES_ANNOTATION)
            nodes = (node for other in near for node in other.syntax.parents)
            if _GIVES_ANNOTATION & {*names, *(node.attr for node in nodes if isinstance(node, ast.Attribute))}:
                return statement
    return None
