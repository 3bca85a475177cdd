"""What running some code may lead to: by names, and also by registries, reflection and dotted strings."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property

from jodpy.analyze.codebase import Codebase
from jodpy.analyze.effects import changed_by, registries
from jodpy.analyze.graphs import closure
from jodpy.analyze.reflection import loads_any_module, lookups_in, named_in_strings, possible_members
from jodpy.program.graph import Statement, Symbol, Unit

_DOTTED_STRING = re.compile(r"""["'](\w+(?:[.:]\w+)+)["']""")


class Reach:
    def __init__(self, code: Codebase, guesses: bool = True) -> None:
        """With `guesses`, an import by a wholly computed name leads to every word."""
        self.code, self.guesses = code, guesses
        self._next: dict[Symbol, list[Symbol]] = {}

    @cached_property
    def registered(self) -> dict[Symbol | str, list[Symbol]]:
        """By each stored global or library's decorator, the definitions that may have been put into it."""
        code, found = self.code, dict[Symbol | str, list[Symbol]]()
        for statement in (each for unit in code.units() for each in unit.statements if each.part.active):
            if statement.detail.definitions:
                own = [code.resolver.own_symbol(statement.unit, name) for name in statement.part.binds]
                for registry in registries(code, statement):
                    found.setdefault(registry, []).extend(own)
            elif statement.part.kind == "statement" and not statement.part.binds:  # such as `register(step)`
                named = code.named_in(statement)
                changed = (code.resolver.symbol(statement.unit, name) for name in statement.part.changes)
                stores = [source for each in changed for source in code.sources(each)]
                for store in [*stores, *changed_by(code, named)] if len(named) > 1 else ():
                    found.setdefault(store, []).extend(named)
        return found

    def from_statement(self, statement: Statement) -> Iterator[Symbol]:
        yield from self.code.named_in(statement)
        yield from (source for each in self._named_indirectly(statement) for source in self.code.sources(each))

    def _named_indirectly(self, statement: Statement) -> Iterator[Symbol]:
        code, resolver = self.code, self.code.resolver
        for lookup in lookups_in(code, statement):
            yield from (each for each in self._globals(lookup.module) if lookup.may_mean(each.name))
        if self.guesses and loads_any_module(code, statement):
            yield from (each for unit in code.units() for each in self._globals(unit))
        yield from (each for use in code.uses(statement) for each in possible_members(code, use))
        yield from named_in_strings(code, statement)
        for dotted in _DOTTED_STRING.findall(statement.code):
            if (found := code.stored_name(dotted)) and found[1]:
                yield resolver.symbol(found[0], found[1][0])

    def _globals(self, module: Unit) -> list[Symbol]:
        return [self.code.resolver.symbol(module, name) for name in self.code.resolver.names_of(module)]

    def from_symbol(self, symbol: Symbol) -> list[Symbol]:
        if symbol not in self._next:
            named = [each for maker in self.code.makers(symbol) for each in self.from_statement(maker)]
            self._next[symbol] = list(dict.fromkeys([*named, *self.registered.get(symbol, ())]))
        return self._next[symbol]

    def closure(self, symbols: Iterable[Symbol]) -> set[Symbol]:
        return set(closure(symbols, self.from_symbol))

    def leading_to(self, targets: Iterable[Symbol], starts: Iterable[Symbol]) -> set[Symbol]:
        """Those of the definitions that `starts` reach which in turn reach one of `targets`."""
        users: dict[Symbol, list[Symbol]] = {}
        for symbol in self.closure(starts):
            for each in self.from_symbol(symbol):
                users.setdefault(each, []).append(symbol)
        return set(closure(targets, lambda each: users.get(each, ())))
