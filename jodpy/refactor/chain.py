"""Finds every name by which a word is known, and decides which of them change with it.

A word has its own name, then one in each module that imports it. A name that is imported
without `as` changes with the one before it in this chain. An alias ends the chain.
"""

from collections.abc import Iterator

from jodpy.analyze.codebase import imports_in, is_star, whole_words
from jodpy.effects import libraries
from jodpy.program.graph import Binding, Symbol, Unit, Use, statement_of
from jodpy.refactor.draft import Draft, Shift
from jodpy.refactor.groups import Frame, replaces
from jodpy.refactor.loading import may_come_early
from jodpy.source.model import LOCAL


class Chain:
    def __init__(self, draft: Draft, shift: Shift, frames: dict[Unit, Frame], is_rename: bool = False) -> None:
        """In a rename, a name that is taken is refused. Otherwise the old name stays there, as an alias."""
        self.draft, self.shift, self.frames, self.is_rename = draft, shift, frames, is_rename
        self.code, self.resolver, self.old = draft.code, draft.code.resolver, shift.old
        self.uses: list[Use] = []  # of the word, under any name that may change
        self.bindings: list[Binding] = []  # the imports of it
        self._follows: dict[Symbol, bool] = {}
        self._gather()

    def _gather(self) -> None:
        code, name = self.code, self.old.name
        at_home = [each for statement in self.code.mentioning(self.shift.unit, name) for each in imports_in(statement)]
        names = {name, *(each.alias for each in at_home if each.name == name)}
        hosts = code.units(*names)
        for unit in [*hosts, *(each for host in hosts for each in code.embedded(host)), *self.frames]:
            for statement in self.code.mentioning(unit, *names):
                named = [use for use in code.uses(statement) if use.symbol.name in names]
                self.uses += [use for use in named if self._leads_here(use.symbol)]
                bindings = [each for each in code.bindings(statement) if names & {each.name, each.symbol.name}]
                self.bindings += [each for each in bindings if each.symbol is self.old or self._imports_it(each)]
        for unit in (each for host in hosts for each in code.embedded(host)):
            self._doubt_doctest(unit)
        for unit in code.star_importers():
            bindings = [each for each in self.resolver.own_symbol(unit, name).binders if isinstance(each, Binding)]
            self.bindings += [each for each in bindings if is_star(each) and self._imports_it(each)]

    def _doubt_doctest(self, unit: Unit) -> None:
        """An example may not parse, and in `>>> clean = clean(rows)` the name is the word only at first."""
        name, (host, embedded) = self.old.name, self.code.snippets[unit]
        for line in embedded.unread:
            if whole_words(name).search(line.code):
                self.draft.doubt(host, line.start, "this doctest cannot be read")
        if name in unit.sites and self._leads_here(self.resolver.symbol(host, name)):
            for use in (each for statement in unit.statements for each in self.code.uses(statement)):
                if use.symbol.unit is unit and use.symbol.name == name and may_come_early(use):
                    self.draft.doubt(unit, use.span[0], f"this doctest reads {name} and then rebinds it")

    def _imports_it(self, binding: Binding) -> bool:
        target = self.resolver.target(binding)
        return isinstance(target, Symbol) and self._leads_here(target)

    def _leads_here(self, symbol: Symbol) -> bool:
        return symbol is self.old or self.old in self.code.sources(symbol) or self._replaces_it(symbol)

    def _replaces_it(self, symbol: Symbol) -> bool:
        """Whether this is a header's assignment, which stands in for the noun of its name."""
        frame = self.frames.get(symbol.unit)
        is_assigned = symbol.name == self.old.name and bool(self.code.makers(symbol))
        return bool(frame and is_assigned and replaces(self.code, frame, self.old))

    # ---- which names change ----

    def follows(self, symbol: Symbol) -> bool:
        """Whether this name for the word becomes the new one."""
        if symbol not in self._follows:
            self._follows[symbol] = False  # also the answer in a cycle
            self._follows[symbol] = self._is_in_chain(symbol) and self._is_free(symbol)
        return self._follows[symbol]

    def name_of(self, symbol: Symbol) -> str:
        return self.shift.name if self.follows(symbol) else symbol.name

    @property
    def lost(self) -> list[Symbol]:
        """The word, and the other modules' globals that lose their name with it."""
        renamed = (each.symbol for each in self.bindings if self.name_of(each.symbol) != each.symbol.name)
        others = (
            each for each in renamed if not (each.home or each.unit in self.code.snippets or each.unit in self.frames)
        )
        return list(dict.fromkeys([self.old, *others]))

    def _is_in_chain(self, symbol: Symbol) -> bool:
        if symbol is self.old or self._replaces_it(symbol):
            return True
        binders = [each for each in self.code.own_binders(symbol) if each.part.kind != "delete"]
        imports = [
            each for each in binders if isinstance(each, Binding) and (each.found.flags & LOCAL or not symbol.home)
        ]
        only_imported = imports and len(imports) == len(binders) and not symbol.late_binders
        return bool(only_imported) and all(map(self._passes_name_on, imports))

    def _passes_name_on(self, binding: Binding) -> bool:
        target = self.resolver.target(binding)
        if not isinstance(target, Symbol) or not self._leads_here(target):
            return False
        repointed = target is self.old and not self.shift.in_place
        return self.comes_home(binding) or (binding.symbol.name == binding.name and (repointed or self.follows(target)))

    def comes_home(self, binding: Binding) -> bool:
        """Whether the word's new module imports it, which it need not do any more."""
        return binding.statement.unit is self.shift.unit and not self.shift.in_place

    def is_kept_word(self, symbol: Symbol) -> bool:
        """Whether a name already stands for the word that a merge keeps."""
        kept = self.resolver.own_symbol(self.shift.unit, self.shift.name)
        return not self.is_rename and self.resolver.origin(symbol) is kept

    def _is_free(self, symbol: Symbol) -> bool:
        obstacle = next(self._obstacles(symbol), None) if symbol.name != self.shift.name else None
        if obstacle and (self.is_rename or symbol.unit is self.shift.unit):
            raise self.draft.refusal(*obstacle, "Choose another name, or rename that one first.")
        return not obstacle

    def _obstacles(self, symbol: Symbol) -> Iterator[tuple[Unit, int, str]]:
        name = self.shift.name
        bare = [use for use in self.uses if use.symbol is symbol and use.links == 1]
        for unit in dict.fromkeys([] if symbol.home else [symbol.unit, *(use.statement.unit for use in bare)]):
            if not self.is_kept_word(rival := self.resolver.symbol(unit, name)):
                yield from self._rivalry(unit, rival)
        for use in bare:
            if is_local(use, name):
                yield use.statement.unit, use.span[0], f"{symbol.name} would be captured here by the local {name}"

    def _rivalry(self, unit: Unit, rival: Symbol) -> Iterator[tuple[Unit, int, str]]:
        name = rival.name
        for each in [*map(statement_of, self.code.own_binders(rival)), *rival.late_binders]:
            yield each.unit, each.part.code, f"{self.code.host(each.unit).label} already has a {name}"
        if self.code.loader.child(unit, name):
            yield unit, 0, f"{unit.name} already has a module {name}"
        for use in (each for statement in self.code.mentioning(unit, name) for each in self.code.uses(statement)):
            if use.symbol is rival:
                yield unit, use.span[0], f"this {name} would be captured, and mean {self.old.full_name}"

    def refuse_early_reads(self) -> None:
        """A name may stand for something else until the word is bound, as in `range = range`."""
        for use in self.uses:
            symbol = use.symbol
            has_fallback = symbol.name in libraries.BUILTINS or any(map(is_star, symbol.binders))
            changes = symbol is self.old or self.name_of(symbol) != symbol.name
            if (
                has_fallback
                and changes
                and use.links == 1
                and use.statement not in self.draft.cuts
                and may_come_early(use)
            ):
                cause = f"{symbol.name} may still be the builtin here, or come from a star import"
                raise self.draft.refusal(use.statement.unit, use.span[0], cause, "Spell out which is meant first.")

    # ---- what stays ----

    @property
    def staying_uses(self) -> list[Use]:
        """The bare uses that are left behind in the word's old module."""
        own = (use for use in self.uses if use.symbol is self.old and use.statement.unit is self.old.unit)
        return [use for use in own if use.links == 1 and use.statement not in self.draft.cuts]

    @property
    def stays_bound(self) -> bool:
        """Whether the old module must go on offering the word."""
        module, name = self.old.unit.module, self.old.name
        assert module
        is_public = module.source.is_package and not name.startswith("_")
        return bool(self.staying_uses) or is_public or name in (module.outline.exports or ())

    def is_wanted(self, star: Binding) -> bool:
        """Whether anything may read a name that a star import supplies."""
        module = star.statement.unit.module
        passed_on = any(self.resolver.target(each) is star.symbol for each in self.bindings)
        is_read = any(use.symbol is star.symbol for use in self.uses)
        return passed_on or is_read or bool(module and module.source.is_package)


def is_local(use: Use, name: str) -> bool:
    """Whether `name`, written where this occurrence stands, would be a local."""
    statement = use.statement
    return any(name in statement.detail.scopes[each].names for each in statement.scopes_around(use.ref.scope))
