"""Decides which linked statements run under the name of their own module.

A class or function takes its `__module__` from the `__name__` under which it is made, and `repr`, pickles and many
libraries go by that. So the script sets `__name__` around the modules in which it could show.
"""

from collections.abc import Iterable
from functools import cached_property

from jodpy.effects import SideEffect, is_plain_definer
from jodpy.link.carry.doubts import can_carry
from jodpy.link.name.naming import Names
from jodpy.program import stdlib
from jodpy.program.graph import Binding, Outside, Statement, Symbol, Unit, Use
from jodpy.program.reflective import MAKES_A_TYPE
from jodpy.source.model import LATE, LAZY, WEAK


class ModuleNames:
    def __init__(self, names: Names, shares_process: bool) -> None:
        """A script that `shares_process` with other work takes the name of no real module."""
        self.names, self.selection, self.resolver = names, names.selection, names.resolver
        self._shares_process = shares_process
        self.units = {statement.unit for statement in self.selection.uses if self._shows_module(statement)}

    def is_named(self, unit: Unit) -> bool:
        """Whether a module's definitions are to have its name. The entry module is the script itself."""
        is_shipped = self.resolver.loader.is_shipped(unit)  # those are written to be linked
        return can_carry(unit) and not (unit.is_entry or is_shipped or self._shares_process)

    def of(self, statement: Statement) -> tuple[str, dict[str, str]] | None:
        """The module to run a statement under, with the new spellings of its names. None for the script itself."""
        unit = statement.unit
        if unit in self.units and self.top_of(unit) not in self._outside_tops:
            return self.resolver.loader.true_name(unit), self._renamed(unit.symbols.values())
        # By its own name in the script, pickle would find something else.
        symbols = [symbol for symbol in self._defined_by(statement) if self._is_renamed(symbol)]
        if symbols and (self._makes_a_class(statement) or self._hands_on(statement, symbols)):
            return f"_{self.names.of(symbols[0])}", self._renamed(symbols)
        return None

    def top_of(self, unit: Unit) -> str:
        return self.resolver.loader.true_name(unit).partition(".")[0]

    @cached_property
    def uses_library(self) -> bool:
        """Whether the script imports code that jodpy knows little of, which may look at what it is given."""
        return not all(map(stdlib.is_standard, self._imported_tops))

    def makes_a_class_later(self, statement: Statement) -> bool:
        """Whether one of its functions makes one, under whatever `__name__` the script has by then."""
        scopes = statement.detail.scopes
        outer = (statement.scopes_around(scope.parent) for scope in scopes[1:] if scope.is_class)
        if any(scopes[around].is_function for chain in outer for around in chain):
            return True
        return any(use.ref.flags & LATE and self._makes_a_type(use) for use in self.selection.uses[statement])

    def _shows_module(self, statement: Statement) -> bool:
        if not (statement.part.active or statement.detail.definitions) or not self.is_named(statement.unit):
            return False
        if self._makes_a_class(statement):
            return True
        symbols = self._defined_by(statement)
        if not (self.uses_library or any(map(self._is_renamed, symbols))):
            return False  # in the standard library only pickle asks where a function is, and it finds this one
        calls_unknown_code = self.selection.analysis.of(statement).outside & SideEffect.UNKNOWN
        return bool(calls_unknown_code) or self._hands_on(statement, symbols)

    def _makes_a_class(self, statement: Statement) -> bool:
        if any(scope.is_class for scope in statement.detail.scopes):
            return True
        uses = self.selection.uses.get(statement, ()) if statement.part.active else ()
        return any(use.at_load_time and self._makes_a_type(use) for use in uses)

    def _makes_a_type(self, use: Use) -> bool:
        if MAKES_A_TYPE.isdisjoint(".".join([name, *use.rest]) for name in self.resolver.outside_names(use.symbol)):
            return False
        is_type = self.resolver.outside_name(use) == "builtins.type"
        return use.is_called and (not is_type or len(use.arguments()) == 3)

    def _hands_on(self, statement: Statement, symbols: list[Symbol]) -> bool:
        """Whether other code gets hold of a function that a statement defines, and does not just call it."""
        text, uses = statement.unit.text, self.selection.uses[statement]
        decorators = [use for use in uses if not use.ref.scope and text.endswith("@", 0, use.ref.spans[0])]
        is_renamed = any(map(self._is_renamed, symbols))
        if any(is_renamed or not is_plain_definer(self.resolver.outside_name(use)) for use in decorators):
            return True
        return not self._values.isdisjoint(symbols) or (is_renamed and not self.names.roots.isdisjoint(symbols))

    @cached_property
    def _values(self) -> set[Symbol]:
        uses = (use for uses in self.selection.uses.values() for use in uses if not use.ref.flags & (LAZY | WEAK))
        values = {use.symbol for use in uses if use.reads and (use.rest or not use.is_called)}
        bindings = (node for node in self.selection.kept if isinstance(node, Binding))
        copies = (binding for binding in bindings if self.names.merger.canonical(binding.symbol) is binding.symbol)
        values.update(target for target in map(self.resolver.target, copies) if isinstance(target, Symbol))
        return set(map(self.names.merger.canonical, values))

    def _defined_by(self, statement: Statement) -> list[Symbol]:
        """The globals that may hold a function or class that it makes."""
        if statement not in self.selection.uses or not (statement.part.active or statement.detail.definitions):
            return []
        return [self.resolver.own_symbol(statement.unit, name) for name in statement.part.binds]

    def _is_renamed(self, symbol: Symbol) -> bool:
        return self.names.spellings.get(symbol, symbol.name) != symbol.name

    def _renamed(self, symbols: Iterable[Symbol]) -> dict[str, str]:
        made = (symbol for symbol in symbols if any(isinstance(binder, Statement) for binder in symbol.binders))
        return dict(sorted((symbol.name, self.names.of(symbol)) for symbol in made if self._is_renamed(symbol)))

    @cached_property
    def _imported_tops(self) -> set[str]:
        targets = (self.resolver.target(node) for node in self.selection.kept if isinstance(node, Binding))
        return {target.top for target in targets if isinstance(target, Outside)}

    @cached_property
    def _outside_tops(self) -> set[str]:
        """The names that real modules need, such as that of a package which is partly `--external`."""
        tops = set(map(self.top_of, self.units))
        return {top for top in tops if top in self._imported_tops or stdlib.is_standard(top)}
