"""Of the statements that bind a name, which ones a reader can see."""

from bisect import bisect_right
from collections import defaultdict

from jodpy.link import libraries
from jodpy.link.graph import Binder, Binding, Outside, Statement, Symbol, Unit, Use, statement_of
from jodpy.link.resolve import Resolver
from jodpy.source.model import ALIASED, DELAYED, LATE, NESTED, Import


class Binders:
    def __init__(self, resolver: Resolver) -> None:
        self.resolver = resolver
        self._finished: set[Symbol] = set()
        self._superseded: list[tuple[Binder, Statement, Symbol]] = []  # each with the statement that replaces it
        self._dotted: dict[tuple[str, ...], list[tuple[Statement, Import]]] = defaultdict(list)

    def needed(self, symbol: Symbol, use: Use | None) -> list[Binder]:
        """Those that a load-time `use` reads, or else those of the final value."""
        if submodules := self._submodule_imports(symbol, use):
            return submodules
        if use and not use.ref.flags & LATE and use.statement.unit is symbol.unit and not symbol.home:
            own = [each for each in symbol.binders if statement_of(each) is use.statement]
            later = self.needed(symbol, None) if use.ref.flags & DELAYED else []
            return self.before(use.statement, symbol) + own + later
        if symbol in self._finished:
            return []
        self._finished.add(symbol)
        if symbol.home or not symbol.binders:
            return [*symbol.binders, *symbol.late_binders]
        lasting = self._from_last_sure(symbol.binders, symbol)
        earlier = symbol.binders[: len(symbol.binders) - len(lasting)]
        self._superseded += [(each, statement_of(lasting[0]), symbol) for each in earlier]
        overloads = [each for each in earlier if each.part.kind == "function" and each.part.active]
        return overloads + lasting

    def before(self, statement: Statement, symbol: Symbol) -> list[Binder]:
        """Those whose value `symbol` may have when `statement` starts."""
        earlier = [each for each in symbol.binders if statement_of(each).number < statement.number]
        return self._from_last_sure(earlier, symbol)

    def seen_meanwhile(self, running: list[Statement]) -> list[tuple[Binder, Symbol]]:
        """The replaced ones whose value a function may read, because one of `running` runs while it holds."""
        times = sorted(each.time for each in running)
        return [
            (binder, symbol)
            for binder, successor, symbol in self._superseded
            if bisect_right(times, successor.time) > bisect_right(times, statement_of(binder).time)
        ]

    def surely_binds(self, binder: Binder, symbol: Symbol) -> bool:
        if not isinstance(binder, Binding) or binder.found.name != "*":
            return symbol.name in binder.part.sure
        if binder in self.resolver.doubtful or binder.found.flags & NESTED:
            return False
        target = self.resolver.target(binder)
        if isinstance(target, Outside):
            return libraries.star_names(target.module) is not None
        return not isinstance(target, Symbol) or any(target.name in each.part.sure for each in target.binders)

    def _from_last_sure(self, binders: list[Binder], symbol: Symbol) -> list[Binder]:
        sure = next((statement_of(each) for each in reversed(binders) if self.surely_binds(each, symbol)), None)
        return [each for each in binders if sure is None or statement_of(each).number >= sure.number]

    # ---- `import a.b` and `import a.c` both bind `a` ----

    def note_submodule_imports(self, unit: Unit) -> None:
        for statement in unit.statements:
            for found in statement.part.imports if statement.part.kind == "import" else ():
                if "." in found.module and not found.name:
                    self._dotted[_first_two(found)].append((statement, found))

    def _submodule_imports(self, symbol: Symbol, use: Use | None) -> list[Binder]:
        """If only such imports bind the name, those that this use goes through."""
        imports = [each for each in symbol.binders if isinstance(each, Binding) and self._is_plain_import(each)]
        if len(imports) < len(symbol.binders) or symbol.late_binders:
            return []
        path = (symbol.name, *(use.rest[:1] if use else ()))
        matching: list[Binder] = [each for each in imports if len(path) > 1 and _first_two(each.found) == path]
        # With no import of its own, it may be leaning on another module's.
        borrowed = [self.resolver.binding(*site) for site in self._dotted.get(path, ()) if imports]
        return matching or [*imports, *borrowed]

    def _is_plain_import(self, binding: Binding) -> bool:
        plain = not binding.found.name and not binding.found.flags & ALIASED
        return plain and isinstance(self.resolver.target(binding), Outside)


def _first_two(found: Import) -> tuple[str, ...]:
    return tuple(found.module.split(".")[:2])
