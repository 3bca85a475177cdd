"""Writes the script's code: imports first, then each kept statement in its turn."""

import builtins
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from jodpy.effects import SideEffect
from jodpy.link.emit.imports import ImportBlock, ImportWriter, outside_import, wrapped
from jodpy.link.emit.rewrite import Rewriter
from jodpy.link.name.naming import Names
from jodpy.program import stdlib
from jodpy.program.graph import Binding, Outside, Statement, Unit
from jodpy.program.splice import Edit, source_lines, splice
from jodpy.source import comments


class Chunk(NamedTuple):
    """Some lines of the script, with the blank lines before them."""

    text: str
    gap: int
    statement: Statement | None = None
    edits: Sequence[Edit] = ()

    @property
    def is_as_stored(self) -> bool:
        """Whether it is a definition that the linker has not touched."""
        statement = self.statement
        is_definition = statement is not None and statement.part.kind in ("function", "class")
        return is_definition and not self.edits and not self.text.startswith(" ")

    def source_lines(self) -> list[int]:
        """For each of its lines, that line's number in the stored module."""
        assert self.statement
        part, count = self.statement.part, self.text.count("\n") + 1
        lines = source_lines(self.statement.unit.text, part.start, part.end, self.edits)
        return lines if len(lines) == count else [part.line] * count


class Emitter:
    def __init__(self, names: Names) -> None:
        self.names, self.layout, self.selection, self.resolver = names, names.layout, names.selection, names.resolver
        self.helpers = self.selection.helpers
        self.lazy_annotations = self._all_annotations_are_lazy()
        self.imports = ImportWriter(names, self.helpers.get("_import_star"))
        self.rewriter = Rewriter(names, self.imports, quote_annotations=not self.lazy_annotations)
        self._top = ImportBlock()
        self._sure: set[str] = set()  # the globals that are surely bound by now
        self._maybe: set[str] = set()
        self._unsettled = False  # no later import may move to the top, not even a standard one
        self._configured = False  # something has run that may change what an import does

    def _all_annotations_are_lazy(self) -> bool:
        annotated = [statement.unit for statement in self.selection.uses if statement.detail.annotations]
        votes = {unit.module.outline.lazy_annotations for unit in annotated if unit.module and not unit.generated}
        return votes == {True}

    def chunks(self) -> list[Chunk]:
        support = {symbol.unit for symbol in self.helpers.values()}
        early = [step for step in self.layout.sequence if isinstance(step, Statement) and step.unit in support]
        self._maybe.update(map(self.names.of, self.selection.rebound))
        body = [*self._statements(early), *self._preamble()]
        body += self._statements([step for step in self.layout.sequence if step not in early])
        future = ["from __future__ import annotations"] if self.lazy_annotations else []
        return [*(Chunk(text, 1) for text in (*future, *self._top.paragraphs())), *body]

    # ---- the top of the script ----

    def _preamble(self) -> Iterator[Chunk]:
        """What the import system would have supplied: builtins, `__doc__` and the like."""
        names, merger, lines = self.names, self.names.merger, []
        for symbol, spelling in names.spellings.items():
            if symbol.constant:
                lines.append(f"{spelling} = {symbol.constant}")
                self._sure.add(spelling)
            elif spelling != symbol.name and hasattr(builtins, symbol.name) and merger.may_be_builtin(symbol):
                self._hoist(f"from builtins import {symbol.name} as {spelling}", spelling)
        if lines:
            yield Chunk("\n".join(lines), 2)

    # ---- statements ----

    def _statements(self, sequence: Sequence[Statement | Unit]) -> Iterator[Chunk]:
        previous: Statement | None = None
        exports: dict[Unit, list[str]] = {}
        for root, symbol in self.names.exports:
            exports.setdefault(root.unit, []).append(f"{root.name} = {self.names.of(symbol)}")
        for step in sequence:
            if isinstance(step, Unit):
                lines = exports.pop(step, [])
                self._sure.update(line.partition(" ")[0] for line in lines)
                if lines:
                    yield Chunk("\n".join(lines), 2)
                continue
            if not (chunk := self._statement(step, previous)):
                continue
            if (previous is None or previous.unit is not step.unit) and not step.unit.is_loose:
                yield Chunk(f"# ---- {step.unit.name} ----", 2)
                chunk = chunk._replace(gap=2 if step.part.kind in ("function", "class") else 1)
            previous = step
            yield chunk

    def _statement(self, statement: Statement, previous: Statement | None) -> Chunk | None:
        part, text = statement.part, statement.unit.text
        edits: list[Edit] = []
        if part.kind == "import":
            code = self._top_level_import(statement)
        elif part.kind == "delete":
            code = "del " + ", ".join(map(self.names.of, self.selection.deleted[statement]))
        else:
            edits = self.rewriter.edits(statement, self._is_bound)
            edits += _comment_edits(statement)
            code = splice(text, part.start, part.end, edits).rstrip("\n")
        self._note_effects(statement)
        return Chunk(code, _gap(previous, statement), statement, edits) if code else None

    def _is_bound(self, name: str) -> bool | None:
        if name in self._sure:
            return True
        holder = self.names.holders.get(name)
        if holder and self.names.merger.is_ambient(holder):
            return False
        if holder and self.names.merger.is_shared_import(holder):
            return None  # it may yet go to the top of the script
        return None if name in self._maybe else False

    def _note_effects(self, statement: Statement) -> None:
        for symbol in self.rewriter.stored_symbols(statement):
            spelling = self.names.of(symbol)
            self._maybe.add(spelling)
            own = symbol.unit is statement.unit and self.names.merger.is_fixed(symbol)
            if own and symbol.name in statement.part.sure:
                self._sure.add(spelling)
            else:
                self._sure.discard(spelling)
        effects = self.selection.analysis.of(statement)
        self._configured |= bool(effects.outside & SideEffect.ACTS or effects.raises)
        self._unsettled |= effects.configures
        is_carried = any(map(self.layout.is_carried, self.layout.content[statement]))
        if is_carried or self.layout.imports_unknown_library(statement):
            self._configured = self._unsettled = True

    def _top_level_import(self, statement: Statement) -> str:
        """The lines that stay in place. Imports that can go to the top of the script do so."""
        staying = []
        for found in statement.part.imports:
            bindings = self.imports.kept_bindings(statement, found)
            if not bindings or not all(map(self._can_hoist, bindings)):
                staying.append(found)
                continue
            for binding in bindings:
                target, spelling = self.resolver.target(binding), self.names.of(binding.symbol)
                assert isinstance(target, Outside)
                self._hoist("; ".join(outside_import(target, spelling)), spelling, _import_comments(statement))
        lines = [line for line in self.imports.lines(statement, staying) if line not in self._top]
        self._configured |= any(line.startswith(("import ", "from ", "_import")) for line in lines)
        return "\n".join(map(wrapped, lines))

    def _can_hoist(self, binding: Binding) -> bool:
        target = self.resolver.target(binding)
        if not isinstance(target, Outside) or not self.names.merger.is_shared_import(binding.symbol):
            return False
        if self.layout.is_carried(binding):
            return False
        if not self._configured:
            return True
        # `from sys import stdout` takes a value that configuration may have changed.
        takes_state = target.name and target.module in ("sys", "os", "time")
        return stdlib.always_imports(target.module) and not takes_state and not self._unsettled

    def _hoist(self, line: str, spelling: str, comments: tuple[str, str] = ("", "")) -> None:
        self._top.add(line, *comments)
        self._sure.add(spelling)


def _import_comments(statement: Statement) -> tuple[str, str]:
    """The comments above and beside an import of one name."""
    part, text = statement.part, statement.unit.text
    if len(part.imports) > 1:
        return "", ""
    return splice(text, part.start, part.code, _comment_edits(statement)), text[part.imports[0].end : part.end]


def _comment_edits(statement: Statement) -> list[Edit]:
    """Removes the comments above a statement that are about its file: cell marks and a PEP 723 block."""
    part = statement.part
    above = statement.unit.text[part.start : part.code]
    if "# %%" not in above and "# ///" not in above:
        return []
    lines = comments.without_script_block(above).splitlines(keepends=True)
    kept = "".join(line for line in lines if not line.startswith(comments.CELL_MARK))
    return [Edit(part.start, part.code, kept.lstrip("\n"))]


def _gap(previous: Statement | None, statement: Statement) -> int:
    """The blank lines between two statements: as in the source if they were neighbours there."""
    if previous is None or previous.unit is not statement.unit:
        return 2
    between = statement.unit.text[previous.part.end : statement.part.start]
    if previous.number + 1 == statement.number:
        return max(0, min(2, between.count("\n") - 1))
    return 2 if {previous.part.kind, statement.part.kind} & {"function", "class"} else int("\n\n" in between)
