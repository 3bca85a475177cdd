"""Decides which symbols can share one global in the script. Symbols merge, never spellings."""

from collections.abc import Sequence

from jodpy.link.order import Layout
from jodpy.program import stdlib
from jodpy.program.graph import Binding, Outside, Statement, Symbol, statement_of
from jodpy.source.model import DELETE, GUARDED, LATE, LOCAL, NESTED, OPTIONAL, READ, STORE, SUPPLIED


class Merger:
    def __init__(self, layout: Layout) -> None:
        self.layout, self.selection, self.resolver = layout, layout.selection, layout.resolver
        self._canonical: dict[Symbol, Symbol] = {}
        self._shared: dict[object, Symbol] = {}
        self._outside: set[Symbol] = set()
        every_use = [use for uses in self.selection.uses.values() for use in uses]
        # Names whose absence the code may test for. Merging one would bind it even if its import did not run.
        self._probed = {use.symbol for use in every_use if use.ref.flags & GUARDED and not use.ref.flags & SUPPLIED}
        optional = [node for node in self.selection.kept if isinstance(node, Binding) and node.found.flags & OPTIONAL]
        self._probed.update(target for target in map(self.resolver.target, optional) if isinstance(target, Symbol))
        self._stored = {use.symbol for use in every_use if not use.rest and use.ref.flags & (STORE | DELETE)}

    def canonical(self, symbol: Symbol) -> Symbol:
        chain: dict[Symbol, None] = {}
        while symbol not in self._canonical and symbol not in chain:
            chain[symbol] = None
            symbol = self._same_as(symbol)
        found = self._canonical.get(symbol, symbol)
        self._canonical.update(dict.fromkeys(chain, found))
        return found

    def binders(self, symbol: Symbol) -> Sequence[Statement | Binding]:
        """The binders of a symbol that are in the script."""
        kept, deleted = self.selection.kept, self.selection.deleted
        return [
            binder
            for binder in symbol.binders
            if binder in kept and (binder.part.kind != "delete" or symbol in deleted[statement_of(binder)])
        ]

    def is_ambient(self, symbol: Symbol) -> bool:
        """Whether nothing in the script binds it, so that it is a builtin or undefined."""
        return not symbol.is_defined and symbol not in self.selection.rebound and symbol not in self._stored

    def is_shared_import(self, symbol: Symbol) -> bool:
        """Whether it stands for one outside thing from first to last, so that it may be imported early."""
        return self.canonical(symbol) in self._outside

    def is_fixed(self, symbol: Symbol) -> bool:
        """Whether only its own module's top level binds it."""
        return symbol not in self.selection.rebound

    def may_be_builtin(self, symbol: Symbol) -> bool:
        """Whether a global named like a builtin may be read while it is still the builtin."""
        if symbol.name not in stdlib.BUILTINS or symbol.home:
            return False
        binders = self.binders(symbol)
        if (
            not binders
            or any(binder.part.kind == "delete" for binder in binders)
            or not self.selection.binders.surely_binds(binders[0], symbol)
        ):
            return True
        for statement in symbol.unit.statements:
            uses = self.selection.uses.get(statement, ())
            effects = self.selection.analysis.of(statement)
            if any(use.symbol is symbol and use.ref.flags & READ and not use.ref.flags & LATE for use in uses):
                return True
            if uses and (effects.ran or effects.configures or statement.loads):
                return True
            if statement is statement_of(binders[0]):
                break
        return False

    def _same_as(self, symbol: Symbol) -> Symbol:
        if self.is_ambient(symbol):
            return self._shared.setdefault(symbol.name, symbol)
        binders = self.binders(symbol)
        bindings = [binder for binder in binders if isinstance(binder, Binding)]
        if not bindings or len(bindings) < len(binders) or not self.is_fixed(symbol) or symbol.constant:
            return symbol
        targets = [self.resolver.target(binding) for binding in bindings]
        identities = {
            target.dotted
            if isinstance(target, Outside)
            else self.canonical(target)
            if len(targets) > 1 and isinstance(target, Symbol)
            else target
            for target in targets
        }
        if len(identities) > 1 or self.may_be_builtin(symbol):
            return symbol
        target = targets[0]
        if isinstance(target, Outside):
            if symbol.home or not self._can_share(target, bindings):
                return symbol
            moments = frozenset(self.layout.set_ups_before(binding, target) for binding in bindings)
            self._outside.add(shared := self._shared.setdefault((target.dotted, symbol.name, moments), symbol))
            return shared
        if isinstance(target, Symbol) and all(self._is_alias(binding, target) for binding in bindings):
            return target
        return symbol

    def _can_share(self, target: Outside, bindings: list[Binding]) -> bool:
        if self.layout.is_patched(target) or (target.name and self.layout.is_carried(bindings[0])):
            return False
        certain = not any(binding.found.flags & NESTED for binding in bindings)
        guessed = any(map(self.resolver.is_guessed, bindings))
        return not guessed and (certain or stdlib.always_imports(target.module))

    def _is_alias(self, binding: Binding, target: Symbol) -> bool:
        """Whether the copy that `from m import x` takes can never differ from `m.x`."""
        symbol, found = binding.symbol, binding.found
        if symbol.home and not found.flags & LOCAL:
            return False
        if not symbol.home and found.flags & NESTED and symbol in self._probed:
            return False
        if not target.is_defined or not self.is_fixed(target) or self.resolver.module_of(target):
            return False
        if symbol in self.selection.pinned and symbol.name != target.name:
            return False
        statements = {statement_of(binder) for binder in self.binders(target)}
        if len(statements) + bool(target.constant) <= 1:
            return True
        on_the_clock = not (symbol.home or symbol.unit.conditional or target.unit.conditional)
        return on_the_clock and all(statement.time < binding.statement.time for statement in statements)
