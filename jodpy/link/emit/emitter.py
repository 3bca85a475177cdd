"""Writes the script's code: imports first, then each kept statement in its turn."""

import builtins
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from jodpy.effects import libraries
from jodpy.link.emit.imports import LINE_LENGTH, ImportBlock, ImportWriter, outside_import, wrapped
from jodpy.link.emit.rewrite import Rewriter
from jodpy.link.naming import Names
from jodpy.program.graph import Binding, Outside, Statement, Symbol, Unit
from jodpy.program.splice import Edit, indented, source_lines, splice
from jodpy.source import comments
from jodpy.source.model import WEAK

# Set-up that may change even what an import of the standard library gives.
_UNSETTLES_IMPORTS = re.compile(r"environ|putenv|dotenv|patch|sys\.modules")


class Chunk(NamedTuple):
    """Some lines of the script, with the blank lines before them."""

    text: str
    gap: int
    statement: Statement | None = None
    edits: Sequence[Edit] = ()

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
        self._pickled: dict[object, list[Symbol]] = {}
        for symbol in names.renamed_classes():
            for binder in names.merger.binders(symbol):
                self._pickled.setdefault(binder, []).append(symbol)
        self._top = ImportBlock()
        self._sure: set[str] = set()  # the globals that are bound by now, whatever happened
        self._maybe: set[str] = set()
        self._unsettled = False  # no later import may go to the top
        self._configured = False  # something has run that may change what an import does

    def _all_annotations_are_lazy(self) -> bool:
        annotated = [each.unit for each in self.selection.uses if each.detail.annotations]
        votes = {unit.module.outline.lazy_annotations for unit in annotated if unit.module and not unit.generated}
        return votes == {True}

    def chunks(self) -> list[Chunk]:
        support = {symbol.unit for symbol in self.helpers.values()}
        early = [each for each in self.layout.sequence if isinstance(each, Statement) and each.unit in support]
        self._maybe.update(self._bound_at_any_time())
        body = [*self._statements(early), *self._preamble(), *self._deferred(), *self._importable()]
        body += self._statements([each for each in self.layout.sequence if each not in early])
        future = ["from __future__ import annotations"] if self.lazy_annotations else []
        return [*(Chunk(text, 1) for text in (*future, *self._top.paragraphs())), *body]

    def _bound_at_any_time(self) -> Iterator[str]:
        statements = (each for body in self.layout.deferred.values() for each in body)
        deferred = (symbol for each in statements for symbol in self.rewriter.stored_symbols(each))
        writable = (symbol for symbol in self.names.spellings if symbol.unit in self.selection.writable)
        return map(self.names.of, (*self.selection.rebound, *deferred, *writable))

    # ---- the top of the script ----

    def _preamble(self) -> Iterator[Chunk]:
        """What the import system would have supplied: builtins, `__doc__` and module objects."""
        names, merger, lines = self.names, self.names.merger, []
        for symbol, spelling in names.spellings.items():
            if symbol.constant:
                lines.append(f"{spelling} = {symbol.constant}")
                self._sure.add(spelling)
            elif spelling != symbol.name and hasattr(builtins, symbol.name) and merger.may_be_builtin(symbol):
                self._hoist(f"from builtins import {symbol.name} as {spelling}", spelling)
        for namespace, members in self.selection.members.items():
            spellings = {name: names.of(each) for name, each in members.items() if not merger.is_ambient(each)}
            arguments = f"{json.dumps(namespace.unit.name)}, {_dictionary(spellings)}"
            lines.append(f"{names.of(namespace)} = {names.of(self.helpers['_Module'])}({arguments})")
            self._sure.add(names.of(namespace))
        for name, unit in self.selection.dynamics.imports.published.items():
            lines.append(f'__import__("sys").modules.setdefault({json.dumps(name)}, {names.of(unit.namespace)})')
        if lines:
            yield Chunk("\n".join(lines), 2)

    def _deferred(self) -> Iterator[Chunk]:
        for unit, statements in self.layout.deferred.items():
            body = [chunk for each in statements for chunk in self._statement(each, None)]
            stored = [self.names.of(symbol) for each in statements for symbol in self.rewriter.stored_symbols(each)]
            stored += [name for each in statements for name in _other_bound_names(each)]
            declared = _packed(list(dict.fromkeys(stored)), "    global ")
            heading = [f"@{self.names.of(self.helpers['_run_once'])}", f"def {self.imports.loaders[unit]}():"]
            yield Chunk("\n".join([*heading, f'    """Runs {unit.label} when it is first imported."""', *declared]), 2)
            yield from (chunk._replace(text=indented(chunk.text), gap=1) for chunk in body)

    def _importable(self) -> Iterator[Chunk]:
        lines = []
        for name, units in self.selection.dynamics.imports.importable.items():
            values = [self.names.of(units[-1].namespace), *filter(None, map(self.imports.loaders.get, units))]
            lines.append(f"{self.names.of(self.helpers['_IMPORTABLE'])}[{json.dumps(name)}] = [{', '.join(values)}]")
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
                lines[:0] = [f"{self.imports.loaders[step]}()"] if step in self.imports.loaders else []
                yield from [Chunk("\n".join(lines), 2)] if lines else ()
                continue
            for chunk in self._statement(step, previous):
                if (previous is None or previous.unit is not step.unit) and not step.unit.is_loose:
                    yield Chunk(f"# ---- {step.unit.name} ----", 2)
                    chunk = chunk._replace(gap=2 if step.part.kind in ("function", "class") else 1)
                previous = step
                yield chunk

    def _statement(self, statement: Statement, previous: Statement | None) -> Iterator[Chunk]:
        part, text = statement.part, statement.unit.text
        edits: list[Edit] = []
        if part.kind == "import":
            code = self._top_level_import(statement)
        elif part.kind == "delete":
            code = "del " + ", ".join(map(self.names.of, self.selection.deleted[statement]))
        else:
            edits = self.rewriter.edits(statement, lambda name: self._is_bound(name, statement))
            edits += _comment_edits(statement)
            code = splice(text, part.start, part.end, edits).rstrip("\n")
        if statement.unit not in self.layout.deferred:
            self._note_effects(statement)
        if code:
            yield Chunk(code, _gap(previous, statement), statement, edits)
        for symbol in self._pickled.get(statement, ()):
            yield Chunk(f'{self.names.of(self.helpers["_keep_picklable"])}("{self.names.of(symbol)}")', 0)

    def _is_bound(self, name: str, statement: Statement) -> bool | None:
        if name in self._sure:
            return True
        holder = self.names.holders.get(name)
        deferred = statement.unit in self.layout.deferred
        if holder and self.names.merger.is_ambient(holder):
            return False
        if holder and self.names.merger.is_shared_import(holder):
            return None  # it may yet go to the top of the script
        exported = any(root.name == name for root, _ in self.names.exports)
        return None if name in self._maybe or (deferred and (holder or exported)) else False

    def _note_effects(self, statement: Statement) -> None:
        for symbol in self.rewriter.stored_symbols(statement):
            spelling = self.names.of(symbol)
            self._maybe.add(spelling)
            own = symbol.unit is statement.unit and self.names.merger.is_fixed(symbol)
            if own and symbol.name in statement.part.sure:
                self._sure.add(spelling)
            else:
                self._sure.discard(spelling)
        if effects := self.selection.rehearsal.effects.get(statement):
            self._configured |= bool(effects.roles - {libraries.UNKNOWN, libraries.INPUT, libraries.ENVIRONMENT})
            if libraries.CONFIG in effects.roles:
                self._unsettled |= any(_UNSETTLES_IMPORTS.search(each.code) for each in (statement, *effects.ran))

    def _top_level_import(self, statement: Statement) -> str:
        """The lines that stay in place. Imports that can go to the top of the script do so."""
        deferred = statement.unit in self.layout.deferred
        staying = []
        for found in statement.part.imports:
            bindings = self.imports.kept_bindings(statement, found)
            if not bindings or not all(self._can_hoist(each, deferred) for each in bindings):
                staying.append(found)
                continue
            for binding in bindings:
                target, spelling = self.resolver.target(binding), self.names.of(binding.symbol)
                assert isinstance(target, Outside)
                self._hoist("; ".join(outside_import(target, spelling)), spelling, _import_comments(statement))
        lines = [line for line in self.imports.lines(statement, staying) if line not in self._top]
        self._configured |= not deferred and any(line.startswith(("import ", "from ", "_import")) for line in lines)
        return "\n".join(map(wrapped, lines))

    def _can_hoist(self, binding: Binding, deferred: bool) -> bool:
        target = self.resolver.target(binding)
        if not isinstance(target, Outside) or not self.names.merger.is_shared_import(binding.symbol):
            return False
        if not (deferred or self._configured):
            return True
        # `from sys import stdout` takes a value that configuration may have changed.
        takes_state = target.name and target.module in ("sys", "os", "time")
        return libraries.always_imports(target.module) and not takes_state and not self._unsettled

    def _hoist(self, line: str, spelling: str, comments: tuple[str, str] = ("", "")) -> None:
        self._top.add(line, *comments)
        self._sure.add(spelling)


def _other_bound_names(statement: Statement) -> list[str]:
    """Names that would become locals of a deferred module: those of renamed definitions, and in dead code."""
    detail = statement.detail
    dead = [each.alias for each in detail.imports if each.flags & WEAK and not each.scope and each.alias != "*"]
    return [detail.refs[each.ref].chain[0] for each in detail.definitions] + dead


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


def _dictionary(spellings: Mapping[str, str]) -> str:
    one_line = json.dumps(spellings, ensure_ascii=False)
    return one_line if len(one_line) < LINE_LENGTH // 2 else json.dumps(spellings, ensure_ascii=False, indent=4)


def _packed(names: list[str], start: str) -> list[str]:
    lines: list[str] = []
    for name in names:
        if lines and len(lines[-1]) + len(name) < LINE_LENGTH:
            lines[-1] += f", {name}"
        else:
            lines.append(start + name)
    return lines
