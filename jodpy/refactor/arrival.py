"""Writes moved statements into their new module, with the imports that they need there."""

from collections.abc import Collection, Iterator, Sequence

from jodpy.analyze.codebase import Codebase, is_star
from jodpy.effects import libraries
from jodpy.program.graph import Binding, Outside, Statement, Symbol, Unit, Use, statement_of
from jodpy.refactor.draft import is_importable, own_start
from jodpy.refactor.imports import Imports, add_lines, from_line
from jodpy.source.loose import import_line
from jodpy.source.model import LOCAL, WEAK

CLASH_REMEDY = "Merge or rename one of them first."


def needs_of(code: Codebase, statements: Sequence[Statement], moving: Collection[Symbol]) -> dict[Symbol, list[Use]]:
    """Each global that these statements name and that does not move, by the first link of its chain."""
    needs: dict[Symbol, list[Use]] = {}
    for use in (each for statement in statements for each in code.uses(statement)):
        head = use.via[0] if use.via else use.symbol
        if not use.ref.flags & LOCAL and use.symbol not in moving and head not in moving:
            needs.setdefault(head, []).append(use)
    return needs


def is_made_in_place(symbol: Symbol) -> bool:
    """Whether a global is made by its module's code, and not just by a plain import that can be repeated."""
    imports = [each for each in symbol.binders if isinstance(each, Binding)]
    plain = [each for each in imports if each.part.kind == "import" or each.found.flags & WEAK]
    return len(plain) < len(symbol.binders) or bool(symbol.late_binders)


class Arrival:
    """Make it before the imports are flushed, and `insert` after."""

    def __init__(self, imports: Imports, home: Unit, statements: list[Statement], moving: Collection[Symbol]) -> None:
        self.imports, self.home, self.statements, self.moving = imports, home, statements, moving
        self.draft, self.code, self.resolver = imports.draft, imports.code, imports.code.resolver
        self.needs = needs_of(self.code, statements, moving)
        self.lines = self._module_imports()
        for statement in statements:
            self._mend_inside(statement)

    # ---- imports ----

    def _module_imports(self) -> list[str]:
        lines, for_checkers = list[str](), list[str]()
        for symbol, uses in sorted(self.needs.items(), key=lambda pair: _bound_at(pair[0])):
            is_weak = all(isinstance(each, Binding) and each.found.flags & WEAK for each in symbol.binders)
            (for_checkers if is_weak else lines).extend(self._supply(self.home, symbol, uses))
        if for_checkers:
            lines += [] if "TYPE_CHECKING" in self.home.sites else ["from typing import TYPE_CHECKING"]
            lines.append("\n    ".join(["\nif TYPE_CHECKING:", *for_checkers]))
        return list(dict.fromkeys(lines))

    def _mend_inside(self, statement: Statement) -> None:
        """Relative imports must name the same modules, and a doctest imports what only it needs."""
        if _package(statement.unit) != _package(self.home):
            for binding in self.code.bindings(statement):
                self.imports.make_absolute(binding)
        for doctest in self.code.doctests_in(statement):
            needs = needs_of(self.code, doctest.statements, self.moving)
            own = [each for each in needs if each.unit is not doctest and each not in self.needs]
            lines = [line for each in own for line in self._supply(doctest, each, needs[each])]
            self.draft.edit(doctest, 0, 0, "".join(f"{line}\n" for line in lines))

    def _supply(self, importer: Unit, symbol: Symbol, uses: list[Use]) -> list[str]:
        """The imports that give `importer` the same thing under this name."""
        if not symbol.binders or symbol.unit is self.home:
            return []
        chain = [symbol] if is_made_in_place(symbol) else self.code.chain(symbol)
        if at_home := next((each for each in chain if each.unit is self.home or each in self.moving), None):
            for use in uses:
                self.draft.edit(use.statement.unit, use.ref.spans[0], use.ref.spans[1], at_home.name)
            return []
        there = self.resolver.own_symbol(self.home, symbol.name)
        is_there = _same(self._maker(there), self._maker(symbol))
        if importer is self.home and not is_there and (rivals := self.code.own_binders(there)):
            cause = f"the moved code needs {symbol.name}, which is something else in {self.home.name}"
            raise self.draft.refusal(self.home, statement_of(rivals[0]).part.code, cause, CLASH_REMEDY)
        had = [each for each in there.binders if isinstance(each, Binding) and each.part.kind == "import"]
        lines = list(self._lines(importer, symbol))
        if had and is_there:  # but `import os.path` does more than `import os`
            lines = [each for each in lines if each.startswith("import ") and "." in each and " as " not in each]
        return [each for each in lines if each not in [import_line(one.found) for one in had]]

    def _maker(self, symbol: Symbol) -> Symbol | Unit | Outside:
        """Where a name comes from. One that an `if` or a `try` chooses is its own thing."""
        return next(filter(is_made_in_place, self.code.chain(symbol)), None) or self.resolver.origin(symbol)

    def _lines(self, importer: Unit, symbol: Symbol) -> Iterator[str]:
        if is_made_in_place(symbol):
            yield from_line(self.imports.address(importer, symbol.unit), symbol.name, symbol.name)
            return
        for binding in symbol.binders:
            if isinstance(binding, Binding) and (not is_star(binding) or binding is symbol.binders[-1]):
                yield self._repeated(importer, binding)

    def _repeated(self, importer: Unit, binding: Binding) -> str:
        """An import of the old module, as the new one would write it."""
        found, source = binding.found, self.resolver.imported_module(binding.statement, binding.found)
        if is_star(binding) and (source or libraries.star_names(found.module)):
            found = found._replace(name=binding.name, alias=binding.name)
        if found.name and isinstance(source, Unit) and is_importable(source):
            found = found._replace(module=self.imports.address(importer, source, binding))
        return import_line(found)

    # ---- the statements ----

    def insert(self, before: Statement | None) -> None:
        """Put them above this statement, or else at the end."""
        draft, home = self.draft, self.home
        lines = self._settle_annotations() + self.lines
        body, previous = "", ""
        for statement in self.statements:
            gap = "\n" if previous == statement.part.kind == "statement" else "\n\n\n"
            body, previous = (body and body + gap) + draft.take(statement), statement.part.kind
        at = own_start(before) if before else len(home.text)
        if lines:
            add_lines(draft, home, lines, at)
        newlines = len(home.text) - len(home.text.rstrip("\n")) if home.statements or not lines else 1
        gap = "\n" * (3 - newlines) if home.text or lines else ""
        draft.edit(home, at, at, f"{body}\n\n\n" if before else f"{gap}{body}\n")

    def _settle_annotations(self) -> list[str]:
        """Where the two modules disagree on `from __future__ import annotations`. Returns the import, if needed."""
        differing = [each for each in self.statements if _is_lazy(each.unit) != _is_lazy(self.home)]
        if differing and not _is_lazy(self.home) and not self.home.statements:
            return ["from __future__ import annotations" + "\n" * bool(self.lines)]
        for statement in differing:
            if _is_lazy(statement.unit):
                self._quote_annotations(statement)
            elif statement.detail.annotations and statement.part.active:
                reason = f"its annotations would become strings in {self.home.name}"
                self.draft.doubt(statement.unit, statement.part.code, reason)
        return []

    def _quote_annotations(self, statement: Statement) -> None:
        """The old module never evaluated its annotations, and some of them could not be."""
        unit = statement.unit
        named = [use.span[0] for use in self.code.uses(statement) if use.symbol.name not in libraries.BUILTINS]
        for start, end in statement.detail.annotations:
            text = unit.text[start:end]
            if text[0] not in "'\"" and any(start <= each < end for each in named):
                quote = "'''" if "\n" in text or {'"', "'"} <= set(text) else "'" if '"' in text else '"'
                self.draft.edit(unit, start, start, quote)
                self.draft.edit(unit, end, end, quote)


def _bound_at(symbol: Symbol) -> int:
    """Imports keep their order, since modules may do set-up as they load."""
    return min((statement_of(each).number for each in symbol.binders), default=0)


def _package(unit: Unit) -> str:
    return unit.module.source.package if unit.module else ""


def _is_lazy(unit: Unit) -> bool:
    return bool(unit.module and unit.module.outline.lazy_annotations)


def _same(one: object, other: object) -> bool:
    """`import os` and `import os.path` bind the same thing."""
    return one.dotted == other.dotted if isinstance(one, Outside) and isinstance(other, Outside) else one == other
