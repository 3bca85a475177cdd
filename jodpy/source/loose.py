"""Splits a piece of code into loose words, each with the imports that it uses."""

import builtins
from collections.abc import Sequence
from typing import NamedTuple

from jodpy.errors import BadSource
from jodpy.source.model import LOCAL, SUPPLIED, UNUSED, WEAK, Analysis, Detail, Import, Outline, Part
from jodpy.source.module import LOOSE, Source


class _Piece(NamedTuple):
    names: list[str]
    parts: list[int]


def split(source: Source, place: str) -> list[Source]:
    """One source for each word. Names that one statement binds together stay together."""
    text, analysis = source.text(place), source.analyse(place)
    parts = analysis.outline.parts
    pieces = _pieces(analysis)
    if not pieces:
        raise BadSource("defines no word", "Give it a function, a class or an assignment.", place)
    placed = {number for piece in pieces for number in piece.parts}
    for number, part in enumerate(parts):
        if part.kind in ("future", "docstring") or _only_imports(part) or number in placed:
            continue
        mentioned = [ref.chain[0] for ref in analysis.details[number].refs]
        home = next((piece for name in mentioned for piece in pieces if name in piece.names), None)
        if home is None or part.kind in ("main", "else"):
            raise BadSource(
                "this statement belongs to no word",
                "Leave it out, or store the whole text as a module with `--as NAME`.",
                f"{place}:{part.line}",
            )
        home.parts.append(number)
    if len(pieces) == 1:
        return [_loose(pieces[0].names[0], text)]
    headers = [number for number, part in enumerate(parts) if part.kind == "future" or _only_imports(part)]
    return [_loose(piece.names[0], _text(piece, text, analysis, headers)) for piece in pieces]


def free_names(outline: Outline, details: Sequence[Detail]) -> list[str]:
    """The names that a loose word reads but neither defines nor imports."""
    bound = {name for part in outline.parts for name in (*part.binds, *(imported.alias for imported in part.imports))}
    refs = (ref for detail in details for ref in detail.refs if not ref.flags & (LOCAL | WEAK))
    declared = (name for part in outline.parts for name in part.declared("uses") or () if name.isidentifier())
    return sorted({*(ref.chain[0] for ref in refs), *declared} - bound)


def is_builtin(name: str) -> bool:
    return hasattr(builtins, name)


def _loose(name: str, text: str) -> Source:
    return Source(LOOSE + name, f"{name}.py", text.encode())


def _only_imports(part: Part) -> bool:
    """An import statement, or a block such as `try` that binds nothing but imports."""
    return bool(part.imports) and not part.binds and part.kind in ("import", "statement")


def _pieces(analysis: Analysis) -> list[_Piece]:
    holder: dict[int, _Piece] = {}
    for word in analysis.words:
        shared = {id(holder[number]): holder[number] for number in word.parts if number in holder}.values()
        names = [name for piece in shared for name in piece.names] + [word.name]
        piece = _Piece(names, sorted({*word.parts, *(number for piece in shared for number in piece.parts)}))
        holder.update(dict.fromkeys(piece.parts, piece))
    return list({id(piece): piece for piece in holder.values()}.values())


def _text(piece: _Piece, text: str, analysis: Analysis, headers: list[int]) -> str:
    parts = analysis.outline.parts
    refs = [ref for number in piece.parts for ref in analysis.details[number].refs]
    used = {ref.chain[0] for ref in refs if not ref.flags & SUPPLIED}
    heading: list[str] = []
    for number in reversed(headers):  # backwards, because a guarded import may read an earlier one
        if lines := _imports(parts[number], used, text):
            heading[:0] = lines
            used.update(ref.chain[0] for ref in analysis.details[number].refs)
    body = [text[parts[number].start : parts[number].end] for number in sorted(piece.parts)]
    return "\n\n\n".join(["\n".join(heading), *body] if heading else body) + "\n"


def _imports(part: Part, used: set[str], text: str) -> list[str]:
    """The lines of an import part that bind `used`. An import that nothing reads is there for its effect."""
    wanted = [
        imported
        for imported in part.imports
        if imported.alias in used or imported.alias == "*" or imported.flags & UNUSED
    ]
    if part.kind == "future" or (wanted and (part.kind != "import" or len(wanted) == len(part.imports))):
        return [text[part.start : part.end]]
    return [import_line(imported) for imported in wanted]


def import_line(found: Import) -> str:
    plain = found.name or found.module.partition(".")[0]
    renamed = f" as {found.alias}" if found.alias != plain else ""
    return f"from {found.module} import {found.name}{renamed}" if found.name else f"import {found.module}{renamed}"
