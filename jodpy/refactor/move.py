"""Moves words to another module: decides what goes with them, and what could go wrong."""

from collections.abc import Sequence
from pathlib import Path

from jodpy.analyze.cycles import named_imports
from jodpy.effects.table import table
from jodpy.errors import UsageError
from jodpy.program import load_time, stdlib
from jodpy.program.graph import Outside, Statement, Symbol, Unit, Use, statement_of
from jodpy.program.load_order import imported_steps
from jodpy.program.traversal import closure
from jodpy.refactor import lookups
from jodpy.refactor.aliases import Aliases, clashes
from jodpy.refactor.destination import CLASH_REMEDY, Destination, is_made_in_place, needs_of
from jodpy.refactor.draft import Draft, Refused, Relocation
from jodpy.refactor.follow import follow
from jodpy.refactor.identity import check_identity
from jodpy.refactor.imports import drop_unused_imports, is_importable, is_imported_under_two_names
from jodpy.refactor.order import first_effect
from jodpy.refactor.targets import codebase_for, require_module_name, require_writable, writable_word
from jodpy.source.model import CAUGHT, LATE, LAZY, OPTIONAL, STORE, WEAK, Import
from jodpy.source.module import Source
from jodpy.store.changes import Change
from jodpy.store.dictionary import StoredWord
from jodpy.store.entries import module_entry
from jodpy.store.modules import Module
from jodpy.store.path import DictionaryPath


def plan_move(path: DictionaryPath, change: Change, names: Sequence[str], module: str) -> Draft:
    words = [writable_word(path, name) for name in names]
    target = _target(path, change, _module_name(path, module.removeprefix("module:"), words[0]), words[0])
    if same := next((word for word in words if word.module == target.name), None):
        raise UsageError(f"{same.name} is already in {target.name}")
    code = codebase_for(path, *(word.module for word in words))
    draft = Draft(code, f"moved {', '.join(word.full_name for word in words)} to {target.name}")
    _Move(draft, code.unit(target), [code.symbol_of(word) for word in words]).plan()
    return draft


def _module_name(path: DictionaryPath, given: str, word: StoredWord) -> str:
    """A module may be given by its file. A new one is named from the word's import root."""
    if not given.endswith(".py"):
        return given
    if found := path.stored_from(given, ["module"]):
        return found.name
    file, root = Path(given).resolve(), path.first.root_folders().get(path.first.root_of(word.module) or "")
    if not (root and file.is_relative_to(root)):
        raise UsageError(f"{given} is outside the import root of {word.full_name}", "Give a module's name instead.")
    return ".".join(file.relative_to(root).with_suffix("").parts)


def _target(path: DictionaryPath, change: Change, name: str, word: StoredWord) -> Module:
    """The module to move to. A new one starts empty, in the same import root as the word."""
    if (found := path.search(name, ["module"])) and not found.dictionary.shipped:
        require_writable(path, name := found.name, found.dictionary)
    else:
        require_module_name(path, name)
        beside = path.first.module(name.rpartition(".")[0]) or path.first.module(word.module)
        file = name.replace(".", "/") + ("/__init__.py" if path.first.modules_in(name) else ".py")
        change.put(module_entry(Source(name, file, b""), root=beside and beside.props.get("root")))
    module = path.first.module(name)
    assert module
    return module


class _Move:
    def __init__(self, draft: Draft, home: Unit, asked: list[Symbol]) -> None:
        self.draft, self.code, self.resolver = draft, draft.code, draft.code.resolver
        self.home, self.asked = home, asked
        self.moving: dict[Symbol, Aliases] = {}

    def plan(self) -> None:
        draft, home = self.draft, self.home
        self._gather()
        for aliases in self.moving.values():
            self._check_word(aliases)
        for symbol, uses in self._needs().items():
            self._check_need(symbol, uses)
        for statement in draft.cut_statements:
            self._check_loading(statement)
        lookups.check_moved_code(draft, home, self.moving)
        requalified = follow(draft, list(self.moving.values()))
        Destination(draft, home, self.moving).receive(self._position())
        drop_unused_imports(draft, requalified)
        for aliases in self.moving.values():
            lookups.check_lost_names(aliases)
            check_identity(aliases)
        if taken := [symbol.name for symbol in self.moving if symbol not in self.asked]:
            draft.note(f"also moved {', '.join(taken)}, which {home.name} could not import from where it was")

    # ---- what moves ----

    def _gather(self) -> None:
        """The words asked for, and those that they need and could not import without a cycle or running a script."""
        pending = self.asked
        while pending:
            for symbol in pending:
                self._add(symbol)
            left = [symbol for symbol in self._needs() if symbol.unit is not self.home and is_made_in_place(symbol)]
            pending = [symbol for symbol in left if not self._can_import(symbol.unit)]

    def _add(self, symbol: Symbol) -> None:
        if symbol in self.moving:
            return
        if symbol.late_binders and not symbol.binders:
            cause = f"{symbol.name} is set only inside this function"
            raise self.draft.refusal(symbol.late_binders[0], cause, "Move it by hand.")
        self.moving[symbol] = Aliases(self.draft, Relocation(symbol, self.home, symbol.name))
        for statement in dict.fromkeys([*self.code.makers(symbol), *map(statement_of, self.code.own_binders(symbol))]):
            if statement.part.kind in ("main", "import"):
                cause = f"{symbol.name} is also set here, by code that cannot move"
                raise self.draft.refusal(statement, cause, "Make it a parameter first.")
            self.draft.cuts.add(statement)
            self.draft.successors[statement] = statement
            imported = (imported.alias for imported in statement.part.imports if not imported.scope)
            for name in (*statement.part.binds, *imported):
                self._add(self.resolver.own_symbol(symbol.unit, name))

    def _needs(self) -> dict[Symbol, list[Use]]:
        return needs_of(self.code, self.draft.cut_statements, self.moving)

    def _can_import(self, unit: Unit) -> bool:
        leaving = [aliases for symbol, aliases in self.moving.items() if symbol.unit is unit]
        if not leaving:
            return not unit.is_loose  # it holds a word that a loose word names
        imports_back = any(aliases.stays_bound for aliases in leaving) or self.home in closure([unit], named_imports)
        if imports_back or unit.has_main or not is_importable(unit):
            return False
        return not (unit.is_script and first_effect(self.draft, [unit]))

    def _position(self) -> Statement | None:
        """The statement of the new module that the moved code goes above; None for the end."""
        code, own = self.code, [statement for statement in self.home.statements if statement.part.kind != "import"]
        main = next((statement for statement in own if statement.part.kind == "main"), None)
        if before := load_time.first_to_need(code, own, self.moving) or main:
            for symbol in (need for cut in self.draft.cut_statements for need in load_time.needed_to_run(code, cut)):
                if symbol.unit is self.home and any(maker.number >= before.number for maker in code.makers(symbol)):
                    cause = f"this needs the moved code, which needs {symbol.name}, which is defined later"
                    raise self.draft.refusal(before, cause, f"Put {symbol.name} above it first.")
        return before

    # ---- what could go wrong ----

    def _check_word(self, aliases: Aliases) -> None:
        code, word = self.code, aliases.old
        if (twin := next(moved for moved in self.moving if moved.name == word.name)) is not word:
            raise Refused(f"{twin.full_name} and {word.full_name} cannot share a module", CLASH_REMEDY)
        if self.resolver.origin(self.resolver.own_symbol(self.home, word.name)) != self.resolver.origin(word):
            for place, cause in clashes(code, self.home, word.name):
                if not isinstance(place, Use) or word.name in stdlib.BUILTINS:  # any other use is undefined as yet
                    raise self.draft.refusal(place, cause, CLASH_REMEDY)
        if aliases.staying_uses:
            self._refuse_if_rebound(word)
        lookups.check_early_reads(self.draft, word, aliases.uses.get(word, []), self.draft.cuts)
        self._check_single_value(aliases)

    def _check_single_value(self, aliases: Aliases) -> None:
        """In an import cycle, others see a module half loaded. One that has two names, as a script has, runs twice."""
        code, word, source = self.code, aliases.old, aliases.old.unit
        first, *others = code.makers(word) or [statement_of(word.binders[0])]
        is_tested = any(binding.found.flags & (OPTIONAL | CAUGHT) for binding in aliases.bindings)
        may_differ = others or is_tested or (source.has_main and first.part.kind == "statement")
        if may_differ and source in closure(code.imports_of(source), code.imports_of):
            self.draft.risk(first, f"{source.name} imports itself, and may then see another {word.name}")
        if first.part.kind != "function" and is_imported_under_two_names(code, source):
            self.draft.risk(first, f"{source.name} is imported under two names, and each has its own {word.name}")

    def _check_need(self, symbol: Symbol, uses: list[Use]) -> None:
        """What the moved code will import must be what it saw in its old module."""
        self._refuse_if_rebound(symbol)
        lookups.check_early_reads(self.draft, symbol, uses)
        lookups.check_writers(self.draft, symbol)
        lookups.check_imported_value(self.draft, uses[0])
        for use in uses:
            if reason := self._why_not_the_same(symbol, use):
                self.draft.risk(use, reason)
        # A function may set a library up, and only then import the word, which takes a variable from that library.
        origin = self.resolver.origin(symbol)
        if isinstance(origin, Outside) and origin.name and not table().is_inert(origin.dotted):
            for binding in (binding for aliases in self.moving.values() for binding in aliases.bindings):
                self._check_late_import(binding.statement, binding.found, origin.dotted)

    def _why_not_the_same(self, symbol: Symbol, use: Use) -> str:
        code, home, name = self.code, self.home, symbol.name
        if not symbol.binders and name in stdlib.MODULE_HOOKS:
            return self._what_the_new_module_changes(use)
        if not (symbol.is_defined or use.via or name in stdlib.BUILTINS or use.ref.flags & (LAZY | WEAK)):
            return f"no statement defines {name}, so {home.name} cannot import it"
        if name in stdlib.BUILTINS and code.own_binders(symbol) and load_time.may_be_unbound(code, use):
            return f"{name} may be the builtin here, which cannot be imported"
        if any(binder.part.kind == "delete" for binder in symbol.binders):
            return f"{name} is deleted, so it may not be there to import"
        is_of_script = home.has_main and any(source.unit is home for source in code.sources(use.symbol))
        if is_of_script and use.statement.unit in closure([home], code.imports_of):
            return f"run as a script, {home.name} is imported again, and has this twice"
        return ""

    def _refuse_if_rebound(self, symbol: Symbol) -> None:
        if not symbol.is_defined:
            return
        for store in load_time.rebindings(self.code, symbol):
            cause = f"{symbol.name} gets a new value here, which code in another module would not see"
            raise self.draft.refusal(store, cause, f"Move {symbol.name} and all the words that use it together.")

    def _what_the_new_module_changes(self, use: Use) -> str:
        """For `__name__`, `__file__` and the like."""
        statement, old, new = use.statement, use.statement.unit.label, self.home.name
        calls = (call for call in self.code.uses(statement) if call.ref.spans[-1] < use.span[0] < call.ref.after)
        if "logging.getLogger" in map(self.resolver.outside_name, calls):
            change = f"this logger would be named {new} and no longer {old}, in log lines and in logging's settings"
        else:
            change = f"this would read the {use.symbol.name} of {new}, and no longer that of {old}"
        taken = [word.name for word in self.moving if word not in self.asked and statement in word.binders]
        return f"{taken[0]} must move too, since {new} cannot import it from {old}; {change}" if taken else change

    def _check_loading(self, statement: Statement) -> None:
        """The modules that moved code imports inside a function would be loaded at another time."""
        if self.draft.acts(statement):
            for loaded in self.draft.effects.of(statement).imports:
                risk = f"this loads {loaded.name} through a call, which would happen at another time"
                self.draft.risk(statement, risk)
        for imported in statement.detail.imports:
            if self.home in imported_steps(self.code, statement.unit, imported):
                self._check_late_import(statement, imported, self.home.name)

    def _check_late_import(self, function: Statement, imported: Import, what: str) -> None:
        above = (use for use in self.code.uses(function) if use.ref.flags & LATE and use.span[0] < imported.start)
        if imported.flags & LATE and any(use.is_called or use.ref.flags & STORE for use in above):
            self.draft.risk((function.unit, imported.start), f"{what} may now be imported before the calls above this")
