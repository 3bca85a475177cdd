"""The edits that fit one statement into the script. All its other text stays as it was written."""

import ast
import re
import sys
from collections.abc import Callable, Iterator
from itertools import groupby

from jodpy.link.emit.imports import ImportWriter
from jodpy.link.name.exposure import Exposure
from jodpy.link.name.naming import Names
from jodpy.program.graph import Statement, Symbol
from jodpy.program.splice import Edit, splice
from jodpy.source.model import ALONE, DELETE, LATE, LAZY, STORE, WEAK
from jodpy.source.text import line_end, line_start

# Says whether a global is bound when a statement runs; None if that cannot be known.
IsBound = Callable[[str], bool | None]


class Rewriter:
    def __init__(self, names: Names, imports: ImportWriter, quote_annotations: bool) -> None:
        self.names, self.imports, self.selection = names, imports, names.selection
        self.quote_annotations = quote_annotations
        self.exposure = Exposure(names)
        self._saved = ""

    def edits(self, statement: Statement, is_bound: IsBound) -> list[Edit]:
        assert statement.unit.module
        definitions, borrowed = self._definitions(statement, is_bound)
        edits = list(self._references(statement, borrowed))
        edits += [Edit(start, end, "") for start, end in statement.omitted]
        edits += self._debug_labels(statement, edits)
        if self.quote_annotations and statement.unit.module.outline.lazy_annotations:
            edits = self._quoted_annotations(statement, edits)
        return [*self._else_branch(statement), *edits, *self._import_statements(statement), *definitions]

    def _references(self, statement: Statement, borrowed: set[int]) -> Iterator[Edit]:
        names = self.names
        for use in self.selection.uses[statement]:
            start, end = use.span
            if names.is_inlined(use):
                yield Edit(start, end, use.symbol.constant or "")
            elif start not in borrowed and (names.has(use.symbol) or not use.ref.flags & (WEAK | LAZY)):
                spelling = names.of(use.symbol)
                if use.links > 1 or spelling != use.ref.chain[0]:
                    apart = " " if statement.unit.text[start - 1 : start].isalnum() else ""  # as in `if(a.b).c`
                    yield Edit(start, end, apart + spelling)

    @staticmethod
    def _debug_labels(statement: Statement, edits: list[Edit]) -> Iterator[Edit]:
        """`{x=}` prints its own text, so a rewritten one gets its old label spelled out."""
        text = statement.unit.text
        for brace, equals, after in statement.detail.debug_fields:
            if any(brace < edit.start < equals for edit in edits):
                yield Edit(
                    brace, brace, _as_fstring_text(text[brace + 1 : after], text[line_start(text, brace) : brace])
                )
                yield Edit(equals, after, "!r" if text[after] == "}" else "")

    @staticmethod
    def _quoted_annotations(statement: Statement, edits: list[Edit]) -> list[Edit]:
        """Each annotation as the string that `from __future__ import annotations` made of it."""
        for start, end in statement.detail.annotations:
            inner = [edit for edit in edits if start <= edit.start and edit.end <= end]
            source = splice(statement.unit.text, start, end, inner)
            node = ast.parse(f"[{source}\n]" if source.startswith("*") else f"[({source}\n)]", mode="eval").body
            assert isinstance(node, ast.List)
            literal = repr(ast.unparse(node.elts[0]))
            literal = f'"{literal[1:-1]}"' if literal[0] == "'" and '"' not in literal else literal
            edits = [edit for edit in edits if edit not in inner] + [Edit(start, end, literal)]
        return edits

    @staticmethod
    def _else_branch(statement: Statement) -> Iterator[Edit]:
        if statement.part.kind == "else":
            code = statement.part.code
            yield Edit(code, code + 4, "if" if statement.code.startswith("elif") else "if True")

    def _import_statements(self, statement: Statement) -> Iterator[Edit]:
        text = statement.unit.text
        every = sorted(statement.imports, key=lambda found: found.start)
        for (start, end), group in groupby(every, key=lambda found: (found.start, found.end)):
            imports = list(group)
            if self.imports.is_untouched(statement, imports):
                continue
            lines, indent = self.imports.lines(statement, imports), text[line_start(text, start) : start]
            if not lines and imports[0].flags & ALONE:
                yield Edit(line_start(text, start), _past_blank_lines(text, start, end, statement.part.end), "")
            else:
                on_own_line = not indent.strip() and not text[end : line_end(text, end)].lstrip().startswith(";")
                yield Edit(start, end, (f"\n{indent}" if on_own_line else "; ").join(lines or ["pass"]))

    # ---- renamed functions and classes ----

    def _definitions(self, statement: Statement, is_bound: IsBound) -> tuple[list[Edit], set[int]]:
        """The lines around each renamed definition, and the places of the names that stay as written."""
        edits, borrowed, text = [], set(), statement.unit.text
        for definition in statement.detail.definitions:
            ref = statement.detail.refs[definition.ref]
            symbol = next(use.symbol for use in self.selection.uses[statement] if use.ref is ref)
            old, new = ref.chain[0], self.names.of(symbol)
            if old == new or ref.flags & WEAK:
                continue
            borrowed.add(ref.spans[0])
            bound = None if ref.flags & LATE and old in self.names.holders else is_bound(old)
            before, after = self._borrow(old, new, bound)
            if self.exposure.needs_new_qualname(statement):
                after.append(f'if getattr({new}, "__qualname__", None) == "{old}":')
                after.append(f'    {new}.__qualname__ = "{new}"  # for pickle')
            first = text[definition.start : line_end(text, definition.start)]
            indent = first[: len(first) - len(first.lstrip())]
            before = [f"global {old}", *before] if ref.flags & LATE else before
            start = definition.start if indent or "".join(before).startswith("@") else statement.part.start
            edits.append(Edit(start, start, "".join(f"{indent}{line}\n" for line in before)))
            end = min(definition.end, statement.part.end) if indent else statement.part.end
            edits.append(Edit(end, end, ("\n" if indent else "\n\n") + "".join(f"\n{indent}{line}" for line in after)))
        return edits, borrowed

    def _borrow(self, old: str, new: str, bound: bool | None) -> tuple[list[str], list[str]]:
        """Define it under its own name, which is then its `__name__` for good, and hand that global back."""
        if bound is False:
            return [], [f"{new} = {old}", f"del {old}"]
        saved = self._saved = self._saved or self.names.fresh("_shadowed")
        if bound:
            return [f"{saved} = {old}"], [f"{new}, {old} = {old}, {saved}"]
        # A decorator looks at the last moment, since the definition itself may run code that binds the name.
        before = [f'@(lambda {new}: ({new}, {{"{old}": {old}}} if "{old}" in globals() else {{}}))']
        return before, [f"{new}, {saved} = {old}", f"del {old}", f"globals().update({saved})"]

    def stored_symbols(self, statement: Statement) -> Iterator[Symbol]:
        """The globals that a statement may bind at load time."""
        for use in self.selection.uses.get(statement, ()):
            if use.ref.flags & (STORE | DELETE) and not use.rest and not use.ref.flags & LATE and not use.symbol.home:
                yield use.symbol
        yield from self.selection.deleted.get(statement, ())
        for binding in self.names.layout.content.get(statement, ()):
            symbol = binding.symbol
            if not symbol.home and not binding.found.flags & LATE and self.imports.binds(binding):
                yield symbol


def _as_fstring_text(label: str, before: str) -> str:
    """`label` as it can stand in the f-string that is open at the end of `before`."""
    quotes = re.findall(r"""[fF][rR]?(["'])""", before)
    # From 3.12 a field may hold what the text around it cannot, and so may hold a string of it.
    if sys.version_info >= (3, 12) and any(mark in label for mark in ("\n", "\\", *quotes)):
        return "{" + repr(re.sub(r"#[^\n\"']*(?=\n)", "", label)) + "}"
    return label.replace("{", "{{").replace("}", "}}")


def _past_blank_lines(text: str, start: int, end: int, limit: int) -> int:
    """The end of a removed import's line, with the blank line after it if it opened its block."""
    end = min(line_end(text, end) + 1, limit)
    opens_block = text.endswith((":\n", '"""\n'), 0, line_start(text, start))
    return end + 1 if opens_block and text[end : end + 1] == "\n" and end < limit else end
