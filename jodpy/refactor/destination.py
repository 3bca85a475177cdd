"""Gives moved statements the imports that they need in their new module."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from jodpy.program import stdlib
from jodpy.program.codebase import Codebase
from jodpy.program.graph import Outside, Statement, Symbol, Unit, Use, statement_of
from jodpy.program.program import is_star
from jodpy.program.traversal import closure
from jodpy.refactor.annotations import move_annotations
from jodpy.refactor.draft import Draft, NewImport, Refused, comment_on
from jodpy.refactor.follow import respell, unqualify
from jodpy.refactor.imports import address, borrowed_uses, imports_in, is_importable, submodules_loaded_by
from jodpy.refactor.order import first_effect
from jodpy.source.model import LOCAL, STORE, WEAK

CLASH_REMEDY = "Merge or rename one of them first."


def needs_of(code: Codebase, statements: Sequence[Statement], moving: Collection[Symbol]) -> dict[Symbol, list[Use]]:
    """Each global that these statements name and that does not move, by the first link of its chain."""
    needs: dict[Symbol, list[Use]] = {}
    for use in code.uses_in(statements):
        if not use.ref.flags & LOCAL and use.symbol not in moving and use.head not in moving:
            needs.setdefault(use.head, []).append(use)
    return needs


def is_made_in_place(symbol: Symbol) -> bool:
    """Whether a global is made by its module's code, and not just by a plain import that can be repeated."""
    plain = [binding for binding in symbol.bindings if binding.part.kind == "import" or binding.found.flags & WEAK]
    return len(plain) < len(symbol.binders) or bool(symbol.late_binders)


class Destination:
    def __init__(self, draft: Draft, home: Unit, moving: Collection[Symbol]) -> None:
        self.draft, self.code, self.resolver = draft, draft.code, draft.code.resolver
        self.home, self.moving = home, moving
        self.needs = needs_of(self.code, draft.cut_statements, moving)

    def receive(self, before: Statement | None) -> None:
        """The statements that were cut go above this one, or else at the end."""
        draft, home, imports = self.draft, self.home, []
        draft.destination = home, before
        for statement in draft.cut_statements:
            self._mend_inside(statement)
        move_annotations(draft, home, self.moving)
        for symbol, uses in sorted(self.needs.items(), key=lambda need: _bound_at(need[0])):
            is_weak = sum(bool(binding.found.flags & WEAK) for binding in symbol.bindings) == len(symbol.binders)
            imports += [replace(new, for_type_checkers=is_weak) for new in self._supply(home, symbol, uses)]
        imports += self._borrowed_imports()
        if any(new.for_type_checkers for new in imports) and "TYPE_CHECKING" not in home.sites:
            imports.append(NewImport("typing", "TYPE_CHECKING"))
        for new in imports:
            draft.add_import(home, new, before.part.code if before else len(home.text))

    def _borrowed_imports(self) -> Iterator[NewImport]:
        """A program may use `urllib.request` only because the old module imports it, and may now load just the new."""
        code = self.code
        had = {NewImport.like(imported) for imported in imports_in([self.home])}
        for source in dict.fromkeys(word.unit for word in self.moving):
            loaded = imports_in([source])
            if borrowed := list(borrowed_uses(code, loaded)):
                others = set(closure(code.dependents([source]), code.imports_of)) - {source}
                uses = [use for use in borrowed if use.statement.unit in others]
                yield from (new for new in map(NewImport, submodules_loaded_by(code, loaded, uses)) if new not in had)

    def _mend_inside(self, statement: Statement) -> None:
        """Relative imports must name the same modules, and a doctest imports what only it needs."""
        if statement.unit.source.package != self.home.source.package:
            for imported in filter(statement.is_relative, statement.imports):
                self.draft.import_change(statement.unit, imported).module = imported.module
        for doctest in self.code.doctests_in(statement):
            for symbol, uses in needs_of(self.code, doctest.statements, self.moving).items():
                if symbol.unit is not doctest and symbol not in self.needs:
                    for new in self._supply(doctest, symbol, uses):
                        self.draft.add_import(doctest, new)

    def _supply(self, importer: Unit, symbol: Symbol, uses: list[Use]) -> list[NewImport]:
        """The imports that give `importer` the same thing under this name."""
        # A module cannot be reached through its package while it loads.
        qualified = (use for use in uses if use.links > 1)
        own = [use for use in qualified if importer is use.symbol.unit and use.symbol is not importer.namespace]
        for use in own:
            if use.ref.flags & STORE and not use.rest:
                raise self.draft.refusal(use, f"this sets a global of {self.home.name}", "Move it by hand.")
            unqualify(self.draft, use, use.symbol.name)
        uses = [use for use in uses if use not in own]
        if not uses or not symbol.binders or symbol.unit is self.home:
            return []
        chain = [symbol] if is_made_in_place(symbol) else self.code.chain(symbol)
        if at_home := next((link for link in chain if link.unit is self.home or link in self.moving), None):
            if at_home.name != symbol.name:
                for use in uses:
                    respell(self.draft, use, use.ref.spans[0], use.ref.spans[1], at_home.name)
            return []
        there = self.resolver.own_symbol(self.home, symbol.name)
        is_there = self._origin(there) == self._origin(symbol)
        if importer is self.home and not is_there:
            self._refuse_rivals(symbol, there)
        had = [NewImport.like(binding.found) for binding in there.bindings if binding.part.kind == "import"]
        implied = map(NewImport, submodules_loaded_by(self.code, imports_in(link.unit for link in chain), uses))
        imports = [new for new in dict.fromkeys([*self._imports(importer, symbol), *implied]) if new not in had]
        if had and is_there:  # but `import os.path` does more than `import os`
            return [new for new in imports if "." in new.module and not new.name and not new.alias]
        return imports

    def _refuse_rivals(self, needed: Symbol, there: Symbol) -> None:
        for rival in self.code.own_binders(there):
            cause = f"the moved code needs {needed.name}, which is something else in {self.home.name}"
            raise self.draft.refusal(statement_of(rival), cause, CLASH_REMEDY)
        if self.code.loader.child(self.home, needed.name) not in (None, self._origin(needed)):
            raise Refused(f"the moved code needs {needed.name}, which is a module in {self.home.name}", CLASH_REMEDY)

    def _origin(self, symbol: Symbol) -> Symbol | Unit | str:
        """Where a name comes from. One that an `if` or a `try` chooses is its own thing."""
        origin = next(filter(is_made_in_place, self.code.chain(symbol)), None) or self.resolver.origin(symbol)
        return origin.dotted if isinstance(origin, Outside) else origin

    def _imports(self, importer: Unit, symbol: Symbol) -> Iterator[NewImport]:
        """The imports of the old module, as the new one would write them."""
        if is_made_in_place(symbol):
            yield NewImport(address(self.code, importer, symbol.unit), symbol.name)
            return
        for binding in (bound for bound in symbol.bindings if not is_star(bound) or bound is symbol.binders[-1]):
            new, source = NewImport.like(binding.found), self.resolver.imported_module(binding.statement, binding.found)
            if is_star(binding) and isinstance(source, Unit) and self._only_passes_on(source, symbol.name):
                yield from self._imports(importer, self.resolver.own_symbol(source, symbol.name))
                continue
            if is_star(binding) and (source or stdlib.star_names(new.module)):
                new = NewImport(new.module, binding.name)
            if new.name and isinstance(source, Unit) and is_importable(source):
                new = replace(new, module=address(self.code, importer, source, binding))
            yield replace(new, comment=comment_on(binding))

    def _only_passes_on(self, source: Unit, name: str) -> bool:
        """Whether a module takes this name from a library by a plain import, and sets nothing up as it loads."""
        code, symbol = self.code, self.resolver.own_symbol(source, name)
        is_library = isinstance(self._origin(symbol), str)
        return is_library and not first_effect(self.draft, closure([source], code.imports_of))


def _bound_at(symbol: Symbol) -> int:
    """Imports keep their order, since modules may do set-up as they load."""
    return min((statement_of(binder).number for binder in symbol.binders), default=0)
