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
from jodpy.refactor import groups
from jodpy.refactor.draft import Draft, Place, Relocation
from jodpy.source.model import LOCAL


class Aliases:
    def __init__(self, draft: Draft, relocation: Relocation) -> None:
        self.draft, self.code, self.resolver = draft, draft.code, draft.code.resolver
        self.relocation, self.old = relocation, relocation.old
        self.uses: dict[Symbol, list[Use]] = {}  # of the word, by each name that may change
        self.bindings: list[Binding] = []  # the imports of it
        self._follows: dict[Symbol, bool] = {}
        self._gather()
        self.all_uses = [use for uses in self.uses.values() for use in uses]

    @property
    def is_rename(self) -> bool:
        """A rename refuses a new name that is taken. A move or a merge keeps the old one there, with an `as`."""
        return not self.draft.changes_modules

    def _gather(self) -> None:
        code, name = self.code, self.old.name
        in_new_module = code.mentioning(self.relocation.unit, name)
        imports = (imported for statement in in_new_module for imported in statement.imports)
        names = {name, *(imported.alias for imported in imports if imported.name == name)}
        for unit in groups.units_naming(self.draft, *names):
            for statement in code.mentioning(unit, *names):
                for use in code.uses(statement):
                    if use.symbol.name in names and self._is_word(use.symbol):
                        self.uses.setdefault(use.symbol, []).append(use)
                bindings = [bound for bound in code.bindings(statement) if names & {bound.name, bound.symbol.name}]
                self.bindings += [bound for bound in bindings if bound.symbol is self.old or self._imports_it(bound)]
            if unit in code.snippets:
                self._check_doctest(unit)
        for unit in code.star_importers():
            stars = filter(is_star, self.resolver.own_symbol(unit, name).bindings)
            self.bindings += filter(self._imports_it, stars)

    def _check_doctest(self, doctest: Unit) -> None:
        """An example may not parse, and in `>>> clean = clean(rows)` the name is the word only at first."""
        name, (host, embedded) = self.old.name, self.code.snippets[doctest]
        for line in embedded.unread:
            if whole_words(name).search(line.code):
                self.draft.risk((host, line.start), "this doctest cannot be read")
        if name in doctest.sites and self._is_word(self.resolver.symbol(host, name)):
            for use in self.code.uses_in(doctest.statements):
                if use.symbol.unit is doctest and use.symbol.name == name and may_be_unbound(self.code, use):
                    self.draft.risk(use, f"this doctest reads {name} and then rebinds it")

    def _imports_it(self, binding: Binding) -> bool:
        target = self.resolver.target(binding)
        return isinstance(target, Symbol) and self._is_word(target)

    def _is_word(self, symbol: Symbol) -> bool:
        return self.old in self.code.chain(symbol) or groups.overrides(self.draft, symbol, self.old)

    # ---- which names change ----

    def follows(self, symbol: Symbol) -> bool:
        """Whether this name for the word becomes the new one."""
        if symbol not in self._follows:
            self._follows[symbol] = False  # also the answer in a cycle
            self._follows[symbol] = self._is_in_chain(symbol) and self._is_free(symbol)
        return self._follows[symbol]

    def name_of(self, symbol: Symbol) -> str:
        return self.relocation.name if self.follows(symbol) else symbol.name

    def is_renamed(self, symbol: Symbol) -> bool:
        return self.name_of(symbol) != symbol.name

    @property
    def lost(self) -> list[Symbol]:
        """The globals that will no longer exist: the word, and the imports of it that are renamed with it."""
        symbols = (binding.symbol for binding in self.bindings if not binding.symbol.home)
        stored = (alias for alias in symbols if alias.unit not in self.code.snippets and not alias.unit.generated)
        return list(dict.fromkeys([self.old, *filter(self.is_renamed, stored)]))

    def _is_in_chain(self, symbol: Symbol) -> bool:
        """Whether it is the word itself, or nothing but imports bind it and each passes the new name on."""
        if symbol is self.old or groups.overrides(self.draft, symbol, self.old):
            return True
        binders = [binder for binder in self.code.own_binders(symbol) if binder.part.kind != "delete"]
        return bool(binders) and not symbol.late_binders and all(map(self._passes_name_on, binders))

    def _passes_name_on(self, binder: Statement | Binding) -> bool:
        if not isinstance(binder, Binding) or (binder.symbol.home and not binder.found.flags & LOCAL):
            return False
        target = self.resolver.target(binder)
        if not isinstance(target, Symbol) or not self._is_word(target):
            return False
        is_repointed, has_no_as = target is self.old and not self.relocation.in_place, binder.symbol.name == binder.name
        return self.is_in_new_module(binder) or (has_no_as and (is_repointed or self.follows(target)))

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

    def _obstacles(self, symbol: Symbol) -> Iterator[tuple[Place, str]]:
        name, bare = self.relocation.name, [use for use in self.uses.get(symbol, ()) if use.links == 1]
        for unit in dict.fromkeys([] if symbol.home else [symbol.unit, *(use.statement.unit for use in bare)]):
            if not self.is_kept_word(self.resolver.symbol(unit, name)):
                yield from clashes(self.code, unit, name)
        for use in bare:
            if is_local(use, name):
                yield use, f"{symbol.name} would be captured here by the local {name}"

    def refuse_other_meanings(self) -> None:
        """A name may stand for something else until the word is bound, as in `range = range`, and after a star."""
        binders = self.code.own_binders(self.old)
        for star in (later for first, later in pairwise(binders) if is_star(later) and not is_star(first)):
            raise self.draft.refusal(statement_of(star), f"this may replace {self.old.name}", "Import by name first.")
        for symbol, uses in self.uses.items():
            has_fallback = symbol.name in stdlib.BUILTINS or any(map(is_star, symbol.binders))
            if has_fallback and (symbol is self.old or self.is_renamed(symbol)):
                for use in uses:
                    if use.links == 1 and may_be_unbound(self.code, use):
                        cause = f"{symbol.name} may still be the builtin here, or come from a star import"
                        raise self.draft.refusal(use, cause, "Spell out which is meant first.")

    # ---- what stays ----

    @property
    def staying_uses(self) -> list[Use]:
        """The bare uses that are left behind in the word's old module."""
        own = (use for use in self.uses.get(self.old, ()) if use.statement.unit is self.old.unit)
        return [use for use in own if use.links == 1 and use.statement not in self.draft.cuts]

    @property
    def stays_bound(self) -> bool:
        """Whether the old module must go on offering the word."""
        unit, name = self.old.unit, self.old.name
        is_exported = name in (self.resolver.listed_exports(unit) or ())
        return bool(self.staying_uses) or is_exported or (unit.is_package and not name.startswith("_"))

    def is_wanted(self, star: Binding) -> bool:
        """Whether anything may read a name that a star import supplies."""
        is_passed_on = any(self.resolver.target(binding) is star.symbol for binding in self.bindings)
        return is_passed_on or star.symbol in self.uses or star.statement.unit.is_package


def clashes(code: Codebase, unit: Unit, name: str) -> Iterator[tuple[Place, str]]:
    """What stands in the way of a new global called `name`."""
    rival = code.resolver.symbol(unit, name)
    for statement in [*map(statement_of, code.own_binders(rival)), *rival.late_binders]:
        yield statement, f"{code.host(statement.unit).label} already has a {name}"
    if code.loader.child(unit, name):
        yield unit.place(1), f"{unit.name} already has a module {name}"
    for use in code.uses_in(code.mentioning(unit, name)):
        if use.symbol is rival:
            yield use, f"this {name} would be captured, and mean something else"


def is_local(use: Use, name: str) -> bool:
    """Whether `name`, written where this occurrence stands, would be a local."""
    statement = use.statement
    return any(name in statement.detail.scopes[scope].names for scope in statement.scopes_around(use.ref.scope))
