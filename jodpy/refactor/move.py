"""Moves words to another module: decides what goes with them, and what could go wrong."""

from collections.abc import Sequence

from jodpy.analyze.cycles import imported_by
from jodpy.analyze.effects import at_load_time
from jodpy.analyze.graphs import closure
from jodpy.analyze.reflection import lookups_in, named_in_strings
from jodpy.effects import libraries
from jodpy.errors import UsageError
from jodpy.program.graph import Binding, Statement, Symbol, Unit, Use, statement_of
from jodpy.refactor import loading, own_name, strings, surroundings
from jodpy.refactor.arrival import CLASH_REMEDY, Arrival, is_made_in_place, needs_of
from jodpy.refactor.chain import Chain
from jodpy.refactor.commit import Proposal, codebase_for, writable_word
from jodpy.refactor.draft import Draft, Refused, Shift, is_importable
from jodpy.refactor.follow import follow
from jodpy.refactor.groups import frames
from jodpy.refactor.imports import Imports
from jodpy.refactor.prune import prune
from jodpy.refactor.rename import is_name
from jodpy.source.module import Source
from jodpy.store.changes import Change
from jodpy.store.dictionary import StoredWord
from jodpy.store.entries import module_entry
from jodpy.store.modules import Module
from jodpy.store.path import DictionaryPath


def propose_move(path: DictionaryPath, change: Change, names: Sequence[str], module: str) -> Proposal:
    words = [writable_word(path, name) for name in names]
    target = _target(path, change, module.removeprefix("module:"), words[0])
    if same := next((each for each in words if each.module == target.name), None):
        raise UsageError(f"{same.name} is already in {target.name}")
    code = codebase_for(path, words)
    move = _Move(Draft(code), code.unit(target), [code.symbol_of(each) for each in words])
    return move.propose(f"moved {', '.join(each.full_name for each in words)} to {target.name}")


def _target(path: DictionaryPath, change: Change, name: str, word: StoredWord) -> Module:
    """The module to move to. A new one starts empty, in the same import root as the word."""
    found = path.search(name, ["module"])
    if found and found.dictionary is not path.first and not found.dictionary.shipped:
        raise Refused(f"{found.name} is in dictionary {found.dictionary.name}, and only {path.first.name} is written")
    if not found or found.dictionary is not path.first:
        if not all(map(is_name, name.split("."))):
            raise UsageError(f"{name!r} is not a module name", "Give one such as `text` or `helpers.text`.")
        package, source = path.first.module(name.rpartition(".")[0]), word.dictionary.module(word.module)
        if package and not package.source.is_package:
            raise UsageError(f"{package.name} is not a package, so it cannot hold {name}")
        if libraries.is_standard(name) and not path.first.module(name.partition(".")[0]):
            raise UsageError(f"{name} would hide a module of the standard library", "Choose another name.")
        assert source
        file = name.replace(".", "/") + ("/__init__.py" if path.first.modules_in(name) else ".py")
        change.put(module_entry(Source(name, file, b""), root=(package or source).props.get("root")))
    module = path.first.module(found.name if found and found.dictionary is path.first else name)
    assert module
    return module


class _Move:
    def __init__(self, draft: Draft, home: Unit, symbols: list[Symbol]) -> None:
        self.draft, self.code, self.resolver, self.home = draft, draft.code, draft.code.resolver, home
        self.imports = Imports(draft)
        self.asked = symbols
        self.moving: dict[Symbol, Chain] = {}

    def propose(self, summary: str) -> Proposal:
        draft = self.draft
        self._gather()
        framed = frames(self.code, {each.name for each in self.moving})
        chains = [Chain(draft, each.shift, framed) if framed else each for each in self.moving.values()]
        self._check()
        position = self._position()
        retired = [use for chain in chains for use in follow(chain, self.imports)]
        arrival = Arrival(self.imports, self.home, self.statements, self.moving)
        prune(self.imports, retired)
        self.imports.flush()
        for chain in chains:
            strings.doubt_lost_names(chain)
        loading.doubt_new_imports(draft)
        arrival.insert(position)
        if taken := [each.name for each in self.moving if each not in self.asked]:
            draft.note(f"also moved {', '.join(taken)}, which {self.home.name} could not import from where it was")
        return Proposal(summary, draft, [each.shift for each in chains], framed)

    @property
    def statements(self) -> list[Statement]:
        return sorted(self.draft.cuts, key=lambda each: each.time)

    # ---- what moves ----

    def _gather(self) -> None:
        """The words asked for, and those that they need and could not import without a cycle or running a script."""
        pending = self.asked
        while pending:
            for symbol in pending:
                self._add(symbol)
            left = [each for each in self._needs() if each.unit is not self.home and is_made_in_place(each)]
            pending = [each for each in left if not self._can_import(each.unit)]

    def _add(self, symbol: Symbol) -> None:
        if symbol in self.moving:
            return
        self.moving[symbol] = Chain(self.draft, Shift(symbol, self.home, symbol.name), {})
        for statement in dict.fromkeys([*self.code.makers(symbol), *map(statement_of, self.code.own_binders(symbol))]):
            if statement.part.kind in ("main", "import"):
                cause = f"{symbol.name} is also set here, by code that cannot move"
                raise self.draft.refusal(symbol.unit, statement.part.code, cause, "Make it a parameter first.")
            self.draft.cuts.add(statement)
            for name in (*statement.part.binds, *(each.alias for each in statement.part.imports if not each.scope)):
                self._add(self.resolver.own_symbol(symbol.unit, name))

    def _needs(self) -> dict[Symbol, list[Use]]:
        return needs_of(self.code, self.statements, self.moving)

    def _can_import(self, unit: Unit) -> bool:
        chains = [chain for symbol, chain in self.moving.items() if symbol.unit is unit]
        if not chains:
            return not unit.is_loose  # it holds a word that a loose word names
        is_job = unit.has_main or (unit.is_script and self.draft.effects.first_effect(unit))
        imports_back = any(each.stays_bound for each in chains) or self.home in closure([unit], imported_by)
        return is_importable(unit) and not is_job and not imports_back

    # ---- what could go wrong ----

    def _check(self) -> None:
        code, draft, home = self.code, self.draft, self.home
        for chain in self.moving.values():
            self._check_free(chain.old)
            self._check_users(chain)
        needs = self._needs()
        for symbol, uses in needs.items():
            self._check_need(symbol, uses)
        binders = (statement_of(each) for need in needs for each in need.binders)
        loaded = [*self.statements, *(each for each in binders if each.part.kind == "import")]
        for unit in dict.fromkeys(each.unit for each in self.moving):
            surroundings.doubt_reloads(draft, unit)
            surroundings.doubt_earlier_load(draft, home, unit, loaded)
            surroundings.doubt_earlier_load(draft, unit, home, home.statements)
            if unit in loading.newly_loaded(code, home, unit) and (guard := loading.guard_of(code, unit)):
                reason = f"code from {unit.name} may not load wherever {home.name} does"
                draft.doubt(guard.unit, guard.part.code, reason)
        for statement in self.statements:
            self._check_statement(statement)

    def _check_statement(self, statement: Statement) -> None:
        draft, at = self.draft, statement.part.code
        if draft.effects.acts(statement, draft.cuts):
            draft.doubt(
                statement.unit, at, f"this would run when {self.home.name} is loaded, in another order or not at all"
            )
        loading.doubt_timing(draft, statement)
        surroundings.doubt_frames(draft, statement)
        for symbol in named_in_strings(self.code, statement):
            if symbol not in self.moving:
                draft.doubt(statement.unit, at, f"a string here may need {symbol.name}: move it too")

    def _doubt(self, use: Use, reason: str) -> None:
        self.draft.doubt(use.statement.unit, use.span[0], reason)

    def _check_free(self, symbol: Symbol) -> None:
        home, name = self.home, symbol.name
        if (twin := next(each for each in self.moving if each.name == name)) is not symbol:
            raise Refused(f"{twin.full_name} and {symbol.full_name} cannot share a module", CLASH_REMEDY)
        if self.code.loader.child(home, name):
            raise Refused(f"{home.name} already has a module {name}", "Rename the word first.")
        rival = self.resolver.own_symbol(home, name)
        is_same = self.resolver.origin(rival) == self.resolver.origin(symbol)
        if not is_same and (binders := self.code.own_binders(rival)):
            at = statement_of(binders[0]).part.code
            raise self.draft.refusal(home, at, f"{home.name} already has a {name}", CLASH_REMEDY)

    def _check_users(self, chain: Chain) -> None:
        if not chain.stays_bound:
            own_name.doubt_pickles(self.draft, chain.old)
        if chain.staying_uses:
            self._refuse_if_rebound(chain.old)
        self._doubt_early_reads(chain.old, chain.staying_uses)
        for use in chain.uses:
            if use.rest[:1] == ["__module__"]:
                self._doubt(use, "this reads the name of the word's module")
        module = chain.old.unit.name
        for statement in self.code.mentions("__module__"):
            syntax = self.code.syntax(statement)
            for node in (node for node, text in syntax.strings() if text == module):
                self.draft.doubt(statement.unit, syntax.span(node)[0], f"this may pick words by their module, {module}")

    def _check_need(self, symbol: Symbol, uses: list[Use]) -> None:
        if self.code.own_binders(symbol) or symbol.late_binders:
            self._refuse_if_rebound(symbol)
            surroundings.doubt_patches(self.draft, symbol)
            self._doubt_early_reads(symbol, uses)
            for use in uses if symbol.name in libraries.BUILTINS else ():
                if loading.may_come_early(use):
                    self._doubt(use, f"{symbol.name} may be the builtin here, which cannot be imported")
            # A test that replaces the name in the old module would no longer reach the moved code.
            strings.doubt_literal_lookups(self.draft, symbol)
            strings.doubt_dotted_names(self.draft, symbol, as_target=True)
            return
        for use in uses:
            reflects = any(each.use is use for each in lookups_in(self.code, use.statement))
            if reflects or symbol.name in libraries.MODULE_HOOKS:
                self._doubt(use, f"{symbol.name} would be that of {self.home.name}")

    def _doubt_early_reads(self, symbol: Symbol, uses: list[Use]) -> None:
        """An import gives a global's last value, which a statement above its last assignment did not see."""
        imports = (each for each in self.code.own_binders(symbol) if isinstance(each, Binding) and each.found.name)
        last = max((each.number for each in (*self.code.makers(symbol), *map(statement_of, imports))), default=0)
        for use in filter(at_load_time, uses):
            if use.statement.unit is symbol.unit and use.statement.number < last:
                self._doubt(use, f"this reads {symbol.name} before it has its last value")

    def _refuse_if_rebound(self, symbol: Symbol) -> None:
        for store in loading.rebindings(self.code, symbol):
            cause = f"{symbol.name} gets a new value here, which code in another module would not see"
            remedy = f"Move {symbol.name} and all the words that use it together."
            raise self.draft.refusal(store.statement.unit, store.span[0], cause, remedy)

    def _position(self) -> Statement | None:
        """The statement of the new module that the moved code goes above; None for the end."""
        own = [each for each in self.home.statements if each.part.kind != "import"]
        main = next((each for each in own if each.part.kind == "main"), None)
        if before := loading.first_to_need(self.code, own, self.moving) or main:
            for symbol in (each for one in self.statements for each in loading.needed_to_run(self.code, one)):
                if symbol.unit is self.home and any(each.number >= before.number for each in self.code.makers(symbol)):
                    cause = f"this needs the moved code, which needs {symbol.name}, which is defined later"
                    raise self.draft.refusal(self.home, before.part.code, cause, f"Put {symbol.name} above it first.")
        return before
