"""A loader and a resolver that see what a reader sees, which is more than what an import would run."""

from collections.abc import Iterator

from jodpy.program.finder import Shelf
from jodpy.program.graph import Binding, Namespace, Statement, Symbol, Unit, Use
from jodpy.program.loader import Loader
from jodpy.program.resolve import Resolver, Target
from jodpy.source.model import Ref
from jodpy.store.modules import Module


class ReadingLoader(Loader):
    """Gives each module its `__main__` block, which a reader sees although an import would not run it."""

    def _unit(self, shelf: Shelf, name: str, module: Module | None) -> Unit:
        is_new = module not in self._units
        unit = super()._unit(shelf, name, module)
        if is_new and module and any(part.kind == "main" for part in module.outline.parts):
            as_entry = Unit(name, module, is_entry=True).statements
            unit.statements = [Statement(unit, kept.number, kept.part) for kept in as_entry]
        return unit

    def _run(self, unit: Unit, conditional: bool) -> Iterator[tuple[Unit, bool]]:
        if not unit.is_unreadable:
            return super()._run(unit, conditional)
        unit.began = unit.finished = self._tick()  # it has no statements, and its importers can still be read
        return iter(())


class ReadingResolver(Resolver):
    """Also resolves what a script can leave alone: imports for type checkers, and stores through a module."""

    def own_symbol(self, unit: Unit, name: str) -> Symbol:
        is_new = name not in unit.symbols
        symbol = super().own_symbol(unit, name)
        if is_new and (sites := unit.imports_for_checkers.get(name)):
            symbol.binders[:0] = [self._binding(statement, found, found.name, symbol) for statement, found in sites]
        return symbol

    def _local(self, statement: Statement, scope: int, name: str) -> Symbol:
        symbol = super()._local(statement, scope, name)
        if not symbol.binders:
            own = [found for found in statement.detail.imports if (found.scope, found.alias) == (scope, name)]
            symbol.binders = [self._binding(statement, found, found.name, symbol) for found in own]
        return symbol

    def target(self, binding: Binding) -> Target:
        self.loader.load_late(binding.statement, binding.found)
        return super().target(binding)

    def member(self, unit: Unit, name: str) -> Symbol | Unit:
        found = super().member(unit, name)
        if isinstance(found, Symbol) and not found.is_defined and (child := self.loader.child(unit, name)):
            self.loader.load_top(child)  # some other module may have imported it
            return child
        return found

    def _use(self, statement: Statement, ref: Ref) -> Use:
        use = super()._use(statement, ref)
        if isinstance(use.symbol, Namespace) and use.rest:
            member = self.member(use.symbol.unit, use.rest[0])
            if isinstance(member, Symbol) and member.is_defined:
                return use._replace(symbol=member, links=use.links + 1)
        return use
