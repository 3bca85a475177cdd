"""Finds every name by which a word is known, and decides which of them change with it.

A word has its own name, then one in each module that imports it. A name that is imported without `as` changes with
the one that it is imported from. An `as` ends that chain.
"""

from collections.abc import Iterator
from itertools import pairwise

from jodpy.program import stdlib
from jodpy.program.codebase import Codebase, whole_words
from jodpy.program.graph import Binding, Statement, Symbol, Unit, Use, statement_of
from jodpy.program.load_time import may_be_unbound
from jodpy.program.program import is_star
from jodpy.refactor.draft import Draft, Relocation
from jodpy.refactor.groups import replaces
from jodpy.source.model import LOCAL


class Aliases:
    def __init__(self, draft: Draft, relocation: Relocation) -> None:
        self.draft, self.code, self.resolver = draft, draft.code, draft.code.resolver
        self.relocation, self.old = relocation, relocation.old
        self.uses: list[Use] = []  # of the word, under any name that may change
        self.bindings: list[Binding] = []  # the imports of it
        self._follows: dict[Symbol, bool] = {}
        self._gather()
        self._uses_of: dict[Symbol, list[Use]] = {}
        for use in self.uses:
            self._uses_of.setdefault(use.symbol, []).append(use)

    @property
    def is_rename(self) -> bool:
        """A rename refuses a new name that is taken. A move or a merge keeps the old one there, with an `as`."""
        return not self.draft.cuts

    def _gather(self) -> None:
        code, name = self.code, self.old.name
        at_home = (found for statement in code.mentioning(self.relocation.unit, name) for found in statement.imports)
        names = {name, *(found.alias for found in at_home if found.name == name)}
        hosts = code.units(*names)
        doctests = [doctest for host in hosts for doctest in code.embedded(host)]
        for unit in [*hosts, *doctests, *self.draft.group_code]:
            for statement in code.mentioning(unit, *names):
                named = [use for use in code.uses(statement) if use.symbol.name in names]
                self.uses += [use for use in named if self._leads_here(use.symbol)]
                bindings = [bound for bound in code.bindings(statement) if names & {bound.name, bound.symbol.name}]
                self.bindings += [bound for bound in bindings if bound.symbol is self.old or self._imports_it(bound)]
        for doctest in doctests:
            self._check_doctest(doctest)
        for unit in code.star_importers():
            binders = self.resolver.own_symbol(unit, name).binders
            self.bindings += [
                star for star in binders if isinstance(star, Binding) and is_star(star) and self._imports_it(star)
            ]

    def _check_doctest(self, doctest: Unit) -> None:
        """An example may not parse, and in `>>> clean = clean(rows)` the name is the word only at first."""
        name, (host, embedded) = self.old.name, self.code.snippets[doctest]
        for line in embedded.unread:
            if whole_words(name).search(line.code):
                self.draft.risk(host, line.start, "this doctest cannot be read")
        if name in doctest.sites and self._leads_here(self.resolver.symbol(host, name)):
            for use in (use for statement in doctest.statements for use in self.code.uses(statement)):
                if use.symbol.unit is doctest and use.symbol.name == name and may_be_unbound(self.code, use):
                    self.draft.risk_at(use, f"this doctest reads {name} and then rebinds it")

    def _imports_it(self, binding: Binding) -> bool:
        target = self.resolver.target(binding)
        return isinstance(target, Symbol) and self._leads_here(target)

    def _leads_here(self, symbol: Symbol) -> bool:
        return symbol is self.old or self.old in self.code.sources(symbol) or self._replaces_it(symbol)

    def _replaces_it(self, symbol: Symbol) -> bool:
        """Whether this is an assignment in a group's header, which stands in for the noun of its name."""
        header = self.draft.group_code.get(symbol.unit)
        is_assigned = header and symbol.name == self.old.name and self.code.makers(symbol)
        return bool(header and is_assigned and replaces(self.code, header, self.old))

    # ---- which names change ----

    def follows(self, symbol: Symbol) -> bool:
        """Whether this name for the word becomes the new one."""
        if symbol not in self._follows:
            self._follows[symbol] = False  # also the answer in a cycle
            self._follows[symbol] = self._is_in_chain(symbol) and self._is_free(symbol)
        return self._follows[symbol]

    def name_of(self, symbol: Symbol) -> str:
        return self.relocation.name if self.follows(symbol) else symbol.name

    @property
    def lost(self) -> list[Symbol]:
        """The globals that will no longer exist: the word, and the imports of it that are renamed with it."""
        symbols = (binding.symbol for binding in self.bindings if not binding.symbol.home)
        stored = (
            alias
            for alias in symbols
            if alias.unit not in self.code.snippets and alias.unit not in self.draft.group_code
        )
        return list(dict.fromkeys([self.old, *(symbol for symbol in stored if self.name_of(symbol) != symbol.name)]))

    def _is_in_chain(self, symbol: Symbol) -> bool:
        if symbol is self.old or self._replaces_it(symbol):
            return True
        binders = [binder for binder in self.code.own_binders(symbol) if binder.part.kind != "delete"]
        imports = [
            bound for bound in binders if isinstance(bound, Binding) and (bound.found.flags & LOCAL or not symbol.home)
        ]
        only_imported = imports and len(imports) == len(binders) and not symbol.late_binders
        return bool(only_imported) and all(map(self._passes_name_on, imports))

    def _passes_name_on(self, binding: Binding) -> bool:
        target = self.resolver.target(binding)
        if not isinstance(target, Symbol) or not self._leads_here(target):
            return False
        repointed = target is self.old and not self.relocation.in_place
        return self.is_in_new_module(binding) or (
            binding.symbol.name == binding.name and (repointed or self.follows(target))
        )

    def is_in_new_module(self, binding: Binding) -> bool:
        """Whether the word's new module imports it, which it need not do any more."""
        return binding.statement.unit is self.relocation.unit and not self.relocation.in_place

    def is_kept_word(self, symbol: Symbol) -> bool:
        """Whether a name already stands for the word that a merge keeps."""
        kept = self.resolver.own_symbol(self.relocation.unit, self.relocation.name)
        return not self.is_rename and self.resolver.origin(symbol) is kept

    def _is_free(self, symbol: Symbol) -> bool:
        obstacle = next(self._obstacles(symbol), None) if symbol.name != self.relocation.name else None
        if obstacle and (self.is_rename or symbol.unit is self.relocation.unit):
            raise self.draft.refusal(*obstacle, "Choose another name, or rename that one first.")
        return not obstacle

    def _obstacles(self, symbol: Symbol) -> Iterator[tuple[Use | Statement, str]]:
        name = self.relocation.name
        bare = [use for use in self._uses_of.get(symbol, ()) if use.links == 1]
        for unit in dict.fromkeys([] if symbol.home else [symbol.unit, *(use.statement.unit for use in bare)]):
            if not self.is_kept_word(self.resolver.symbol(unit, name)):
                yield from clashes(self.code, unit, name)
        for use in bare:
            if is_local(use, name):
                yield use, f"{symbol.name} would be captured here by the local {name}"

    def refuse_early_reads(self) -> None:
        """A name may stand for something else until the word is bound, as in `range = range`, and after a star."""
        binders = self.code.own_binders(self.old)
        for star in (later for first, later in pairwise(binders) if is_star(later) and not is_star(first)):
            raise self.draft.refusal(statement_of(star), f"this may replace {self.old.name}", "Import by name first.")
        for use in self.uses:
            symbol = use.symbol
            has_fallback = symbol.name in stdlib.BUILTINS or any(map(is_star, symbol.binders))
            changes = has_fallback and (symbol is self.old or self.name_of(symbol) != symbol.name)
            if changes and use.links == 1 and may_be_unbound(self.code, use):
                cause = f"{symbol.name} may still be the builtin here, or come from a star import"
                raise self.draft.refusal(use, cause, "Spell out which is meant first.")

    # ---- what stays ----

    @property
    def staying_uses(self) -> list[Use]:
        """The bare uses that are left behind in the word's old module."""
        own = (use for use in self._uses_of.get(self.old, ()) if use.statement.unit is self.old.unit)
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
        passed_on = any(self.resolver.target(binding) is star.symbol for binding in self.bindings)
        return passed_on or star.symbol in self._uses_of or bool(module and module.source.is_package)


def clashes(code: Codebase, unit: Unit, name: str) -> Iterator[tuple[Use | Statement, str]]:
    """What stands in the way of a new global called `name`."""
    rival = code.resolver.symbol(unit, name)
    for statement in [*map(statement_of, code.own_binders(rival)), *rival.late_binders]:
        yield statement, f"{code.host(statement.unit).label} already has a {name}"
    if code.loader.child(unit, name):
        yield from ((statement, f"{unit.name} already has a module {name}") for statement in unit.statements)
    for use in (use for statement in code.mentioning(unit, name) for use in code.uses(statement)):
        if use.symbol is rival:
            yield use, f"this {name} would be captured, and mean something else"


def is_local(use: Use, name: str) -> bool:
    """Whether `name`, written where this occurrence stands, would be a local."""
    statement = use.statement
    return any(name in statement.detail.scopes[scope].names for scope in statement.scopes_around(use.ref.scope))
