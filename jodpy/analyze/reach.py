"""The call graph in a wide sense: what running some code may lead to, by names, registries and reflection."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from jodpy.analyze.registries import Registry
from jodpy.program.codebase import Codebase
from jodpy.program.graph import Statement, Symbol, Unit
from jodpy.program.patterns import ANY, Pattern
from jodpy.program.reflection import Kind, Reflection
from jodpy.program.traversal import closure


class Reach:
    """A *loader* is an import by a computed name, after which the code may take any name from the module.

    With `cautious`, it leads to every word of every module that it may load. Otherwise it leads only to the words of
    plug-ins, which are the modules that nothing else imports, and only if some of the name is written out.
    """

    def __init__(self, code: Codebase, registered: dict[Registry, list[Symbol]], cautious: bool = False) -> None:
        self.code, self.registered, self.cautious = code, registered, cautious
        self.loaders: dict[Pattern, Reflection] = {}  # those that were met, one for each set of modules
        self.from_symbol, self._matching = cache(self._from_symbol), cache(self._find_matching)
        self._all_units = cache(code.units)

    def closure(self, symbols: Iterable[Symbol]) -> set[Symbol]:
        return set(closure(symbols, self.from_symbol))

    def leading_to(self, targets: Iterable[Symbol], starts: Iterable[Symbol]) -> set[Symbol]:
        """Those of the definitions that `starts` reach which in turn reach one of `targets`."""
        users: dict[Symbol, list[Symbol]] = {}
        for user in self.closure(starts):
            for used in self.from_symbol(user):
                users.setdefault(used, []).append(user)
        return set(closure(targets, lambda used: users.get(used, ())))

    def _from_symbol(self, symbol: Symbol) -> list[Symbol]:
        named = [word for maker in self.code.makers(symbol) for word in self.from_statement(maker)]
        return [*named, *self.registered.get(symbol, ())]

    def from_statement(self, statement: Statement) -> Iterator[Symbol]:
        code = self.code
        yield from code.named_in(statement)
        members = (member for use in code.uses(statement) for member in code.possible_members(use))
        yield from (source for member in members for source in code.sources(member))
        for reflection in code.reflections(statement):
            yield from self._by_reflection(reflection)

    def _by_reflection(self, reflection: Reflection) -> list[Symbol]:
        modules, names = reflection.modules, reflection.names
        if not (modules.globs and names.globs):
            return []
        if modules.is_exact or not names.is_any or self.cautious:
            return self.matching(self.units_of(reflection), names)
        if reflection.kind in (Kind.IMPORT, Kind.DOTTED_NAME, Kind.MODULE_OBJECT):
            self.loaders.setdefault(modules, reflection)
        return self.plug_in_words(reflection.units)

    def units_of(self, reflection: Reflection) -> Sequence[Unit]:
        return self._all_units() if reflection.modules.is_any else reflection.units

    def matching(self, units: Sequence[Unit], names: Pattern) -> list[Symbol]:
        """The definitions behind the globals of these modules whose names match."""
        return self._matching(tuple(units), names)

    def _find_matching(self, units: tuple[Unit, ...], names: Pattern) -> list[Symbol]:
        code, resolver = self.code, self.code.resolver
        loaded = [code.unit(unit.module) for unit in units if unit.module]
        spelled = {unit: names.globs if names.is_exact else resolver.names_of(unit) for unit in loaded}
        symbols = (resolver.symbol(unit, name) for unit in loaded for name in filter(names.matches, spelled[unit]))
        return [source for symbol in symbols for source in code.sources(symbol)]

    def plug_in_words(self, units: Sequence[Unit]) -> list[Symbol]:
        """The public words of those of these modules that only a loader can load."""
        plug_ins = [unit for unit in units if not self.code.importers.get(unit) and not unit.has_main]
        return [symbol for symbol in self.matching(plug_ins, ANY) if not symbol.name.startswith("_")]
