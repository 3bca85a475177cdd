"""Of the statements that bind a name, which ones a reader can see."""

from bisect import bisect_left, bisect_right
from collections import defaultdict

from jodpy.program import stdlib
from jodpy.program.graph import Binder, Binding, Outside, Statement, Symbol, Unit, Use, statement_of
from jodpy.program.resolve import Resolver
from jodpy.source.model import ALIASED, DELAYED, LATE, NESTED, Import


class Binders:
    def __init__(self, resolver: Resolver) -> None:
        self.resolver = resolver
        self._finished: set[Symbol] = set()
        self._superseded: list[tuple[Binder, Statement, Symbol]] = []  # each with the statement that replaces it
        self._dotted: dict[str, list[tuple[Statement, Import]]] = defaultdict(list)

    def needed(self, symbol: Symbol, use: Use | None) -> list[Binder]:
        """Those that a load-time `use` reads, or else those of the final value."""
        if submodules := self._submodule_imports(symbol, use):
            return submodules
        if use and not use.ref.flags & LATE and use.statement.unit is symbol.unit and not symbol.home:
            own = symbol.binders[_position(symbol, use.statement.number) : _position(symbol, use.statement.number + 1)]
            later = self.needed(symbol, None) if use.ref.flags & DELAYED else []
            return self.before(use.statement, symbol) + own + later
        if symbol in self._finished:
            return []
        self._finished.add(symbol)
        if symbol.home or not symbol.binders:
            return [*symbol.binders, *symbol.late_binders]
        lasting = self._from_last_sure(symbol.binders, symbol)
        earlier = symbol.binders[: len(symbol.binders) - len(lasting)]
        self._superseded += [(binder, statement_of(lasting[0]), symbol) for binder in earlier]
        overloads = [binder for binder in earlier if binder.part.kind == "function" and binder.part.active]
        return overloads + lasting

    def before(self, statement: Statement, symbol: Symbol) -> list[Binder]:
        """Those whose value `symbol` may have when `statement` starts."""
        return self._from_last_sure(symbol.binders[: _position(symbol, statement.number)], symbol)

    def seen_meanwhile(self, running: list[Statement]) -> list[tuple[Binder, Symbol]]:
        """The replaced ones whose value a function may read, because one of `running` runs while it holds."""
        times = sorted(statement.time for statement in running)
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
            return stdlib.star_names(target.module) is not None
        return not isinstance(target, Symbol) or any(target.name in source.part.sure for source in target.binders)

    def _from_last_sure(self, binders: list[Binder], symbol: Symbol) -> list[Binder]:
        sure = next((statement_of(binder) for binder in reversed(binders) if self.surely_binds(binder, symbol)), None)
        return binders[_position(symbol, sure.number) if sure else 0 :]

    # ---- `import a.b` and `import a.c` both bind `a` ----

    def note_submodule_imports(self, unit: Unit) -> None:
        for statement in unit.statements:
            for found in statement.part.imports if statement.part.kind == "import" else ():
                if "." in _module_of(found) and found.name != "*":
                    self._dotted[found.module.partition(".")[0]].append((statement, found))

    def _submodule_imports(self, symbol: Symbol, use: Use | None) -> list[Binder]:
        """If only such imports bind the name, those that this use goes through."""
        if symbol.late_binders or not all(map(self._is_plain_import, symbol.binders)):
            return []
        imports = [binder for binder in symbol.binders if isinstance(binder, Binding)]
        path = (symbol.name, *(use.rest[:1] if use else ()))
        matching: list[Binder] = [binding for binding in imports if len(path) > 1 and _first_two(binding.found) == path]
        return matching or [*imports, *(self._loading(*path) if imports and len(path) > 1 else ())]

    def borrowed(self, use: Use) -> list[Binding]:
        """The imports that load the submodule in `sp.stats`, where `sp` is another name for a package."""
        origin = self.resolver.origin(use.symbol)
        if not use.rest or not isinstance(origin, Outside) or all(map(self._is_plain_import, use.symbol.binders)):
            return []
        return self._loading(origin.dotted, use.rest[0])

    def _loading(self, package: str, name: str) -> list[Binding]:
        """With no import of its own, a use may be leaning on another one, or on what that one imports."""
        sites = self._dotted.get(package.partition(".")[0], [])
        exact = [site for site in sites if f"{_module_of(site[1])}.".startswith(f"{package}.{name}.")]
        is_module = sites and not exact and stdlib.is_submodule(package, name)
        return [self.resolver.binding(*site) for site in (sites if is_module else exact)]

    def _is_plain_import(self, binder: Binder) -> bool:
        if not isinstance(binder, Binding) or binder.found.name or binder.found.flags & ALIASED:
            return False
        return isinstance(self.resolver.target(binder), Outside)


def _position(symbol: Symbol, number: int) -> int:
    """How many of a global's binders come before the statement with this number."""
    return bisect_left(symbol.binders, number, key=lambda binder: statement_of(binder).number)


def _module_of(found: Import) -> str:
    """The deepest module that an import is known to load."""
    is_module = found.name and stdlib.is_standard(found.module) and stdlib.is_submodule(found.module, found.name)
    return f"{found.module}.{found.name}" if is_module else found.module


def _first_two(found: Import) -> tuple[str, ...]:
    return tuple(found.module.split(".")[:2])
