"""Moves words to another module: decides what goes with them, and what could go wrong."""

import ast
from collections.abc import Sequence

from jodpy.analyze.cycles import imported_by
from jodpy.effects.table import table
from jodpy.errors import UsageError
from jodpy.program import load_time, stdlib
from jodpy.program.definitions import makes_class
from jodpy.program.graph import Outside, Statement, Symbol, Unit, Use, statement_of
from jodpy.program.load_order import imported_steps
from jodpy.program.reflection import Kind, Reflection
from jodpy.program.traversal import closure
from jodpy.refactor import groups, lookups, own_name
from jodpy.refactor.aliases import Aliases
from jodpy.refactor.commit import codebase_for, writable_word
from jodpy.refactor.destination import CLASH_REMEDY, Destination, is_made_in_place, needs_of
from jodpy.refactor.draft import Draft, Refused, Relocation, is_name
from jodpy.refactor.follow import follow
from jodpy.refactor.imports import drop_unused_imports, is_importable
from jodpy.refactor.order import first_effect
from jodpy.source.model import CAUGHT, LATE, LAZY, OPTIONAL, Import
from jodpy.source.module import Source
from jodpy.store.changes import Change
from jodpy.store.dictionary import StoredWord
from jodpy.store.entries import module_entry
from jodpy.store.modules import Module
from jodpy.store.path import DictionaryPath


def plan_move(path: DictionaryPath, change: Change, names: Sequence[str], module: str) -> Draft:
    words = [writable_word(path, name) for name in names]
    target = _target(path, change, module.removeprefix("module:"), words[0])
    if same := next((word for word in words if word.module == target.name), None):
        raise UsageError(f"{same.name} is already in {target.name}")
    code = codebase_for(path, *(word.module for word in words))
    draft = Draft(code, f"moved {', '.join(word.full_name for word in words)} to {target.name}")
    _Move(draft, code.unit(target)).plan([code.symbol_of(word) for word in words])
    return draft


def _target(path: DictionaryPath, change: Change, name: str, word: StoredWord) -> Module:
    """The module to move to. A new one starts empty, in the same import root as the word."""
    found = path.search(name, ["module"])
    if found and found.dictionary is not path.first and not found.dictionary.shipped:
        raise Refused(f"{found.name} is in dictionary {found.dictionary.name}, and only {path.first.name} is written")
    if found and found.dictionary is path.first:
        name = found.name
    else:
        check_module_name(path, name)
        beside = path.first.module(name.rpartition(".")[0]) or path.first.module(word.module)
        assert beside
        file = name.replace(".", "/") + ("/__init__.py" if path.first.modules_in(name) else ".py")
        change.put(module_entry(Source(name, file, b""), root=beside.props.get("root")))
    module = path.first.module(name)
    assert module
    return module


def check_module_name(path: DictionaryPath, name: str) -> None:
    """Whether a new module can have this name."""
    pieces = name.split(".")
    if not all(map(is_name, pieces)):
        raise UsageError(f"{name!r} is not a module's name", "Give one like `helpers` or `pkg.helpers`.")
    for package in filter(None, (path.first.module(".".join(pieces[:end])) for end in range(1, len(pieces)))):
        if not package.source.is_package:
            raise UsageError(f"{package.name} is not a package, so it cannot hold {name}", "Choose another name.")
    if stdlib.is_standard(name) and not path.first.module(pieces[0]):
        raise UsageError(f"{name} would hide a module of the standard library", "Choose another name.")
    users = path.first.modules_mentioning(pieces[0]) if path.first.root_of(pieces[0]) is None else []
    if user := next(
        (module for module in map(path.first.module, users) if module and pieces[0] in module.outline.packages), None
    ):
        raise UsageError(f"{name} would hide the {pieces[0]} that {user.name} imports", "Choose another name.")


class _Move:
    def __init__(self, draft: Draft, home: Unit) -> None:
        self.draft, self.code, self.resolver, self.home = draft, draft.code, draft.code.resolver, home
        self.moving: dict[Symbol, Aliases] = {}
        self.taken: list[Symbol] = []  # those that move although they were not asked for

    def plan(self, asked: list[Symbol]) -> None:
        draft, home = self.draft, self.home
        self._gather(asked)
        self.taken = [symbol for symbol in self.moving if symbol not in asked]
        groups.load_group_code(draft, *(symbol.name for symbol in self.moving))
        words = [Aliases(draft, Relocation(symbol, home, symbol.name)) for symbol in self.moving]
        draft.successors.update({statement: statement for statement in draft.cut_statements})
        for aliases in words:
            self._check_free(aliases.old)
            self._check_users(aliases)
            self._check_late_users(aliases)
        for symbol, uses in self._needs().items():
            self._check_need(symbol, uses)
        self._check_reflection()
        self._check_new_module()
        lookups.check_listings(draft, *(unit.name for unit in (home, *(symbol.unit for symbol in asked))))
        requalified = follow(draft, words)
        Destination(draft, home, self.moving).receive(self._position())
        drop_unused_imports(draft, requalified)
        for aliases in words:
            lookups.check_lost_names(aliases)
        if taken := [symbol.name for symbol in self.taken]:
            draft.note(f"also moved {', '.join(taken)}, which {home.name} could not import from where it was")

    # ---- what moves ----

    def _gather(self, pending: list[Symbol]) -> None:
        """The words asked for, and those that they need and could not import without a cycle or running a script."""
        while pending:
            for symbol in pending:
                self._add(symbol)
            left = [symbol for symbol in self._needs() if symbol.unit is not self.home and is_made_in_place(symbol)]
            pending = [symbol for symbol in left if not self._can_import(symbol.unit)]

    def _add(self, symbol: Symbol) -> None:
        if symbol in self.moving:
            return
        for statement in symbol.late_binders if not symbol.binders else ():
            raise self.draft.refusal(statement, f"{symbol.name} is set only inside this function", "Move it by hand.")
        self.moving[symbol] = Aliases(self.draft, Relocation(symbol, self.home, symbol.name))
        for statement in dict.fromkeys([*self.code.makers(symbol), *map(statement_of, self.code.own_binders(symbol))]):
            if statement.part.kind in ("main", "import"):
                cause = f"{symbol.name} is also set here, by code that cannot move"
                raise self.draft.refusal(statement, cause, "Make it a parameter first.")
            self.draft.cuts.add(statement)
            for name in (*statement.part.binds, *(found.alias for found in statement.part.imports if not found.scope)):
                self._add(self.resolver.own_symbol(symbol.unit, name))

    def _needs(self) -> dict[Symbol, list[Use]]:
        return needs_of(self.code, self.draft.cut_statements, self.moving)

    def _can_import(self, unit: Unit) -> bool:
        leaving = [aliases for symbol, aliases in self.moving.items() if symbol.unit is unit]
        if not leaving:
            return not unit.is_loose  # it holds a word that a loose word names
        imports_back = any(aliases.stays_bound for aliases in leaving) or self.home in closure([unit], imported_by)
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

    def _check_free(self, symbol: Symbol) -> None:
        home, name = self.home, symbol.name
        if (twin := next(moved for moved in self.moving if moved.name == name)) is not symbol:
            raise Refused(f"{twin.full_name} and {symbol.full_name} cannot share a module", CLASH_REMEDY)
        if self.code.loader.child(home, name):
            raise Refused(f"{home.name} already has a module {name}", "Rename the word first.")
        rival = self.resolver.own_symbol(home, name)
        if self.resolver.origin(rival) != self.resolver.origin(symbol) and (binders := self.code.own_binders(rival)):
            raise self.draft.refusal(statement_of(binders[0]), f"{home.name} already has a {name}", CLASH_REMEDY)

    def _check_users(self, aliases: Aliases) -> None:
        if makes_class(self.code, aliases.old) and not aliases.stays_bound:
            own_name.check_pickles(self.draft, aliases.old.full_name, [aliases.old.unit])
        own_name.check_own_module(self.draft, aliases.old)
        if aliases.staying_uses:
            self._refuse_if_rebound(aliases.old)
        self.draft.risk_early_reads(aliases.old, aliases.staying_uses)
        for use in aliases.uses:
            if use.statement in self.draft.cuts and _is_forward_reference(use):
                self.draft.risk_at(use, "this quoted name is looked up in whichever module uses the type")
        # In an import cycle, others see a module half loaded; and a script that is also imported runs twice.
        source, makers = aliases.old.unit, self.code.makers(aliases.old)
        may_differ = makers[1:] or (source.has_main and any(maker.part.kind == "statement" for maker in makers))
        may_differ = may_differ or any(binding.found.flags & (OPTIONAL | CAUGHT) for binding in aliases.bindings)
        if may_differ and source in closure(self.code.imports_of(source), self.code.imports_of):
            self.draft.risk_at(makers[0], f"{source.name} imports itself, and may then see another {aliases.old.name}")

    def _check_need(self, symbol: Symbol, uses: list[Use]) -> None:
        """What the moved code will import must be what it saw in its old module."""
        code, draft = self.code, self.draft
        if code.own_binders(symbol) or symbol.late_binders:
            self._refuse_if_rebound(symbol)
            lookups.check_imported_value(draft, uses[0])
            draft.risk_early_reads(symbol, uses)
            lookups.check_patches(draft, symbol)
        else:
            lookups.check_made_by_lookup(draft, symbol)
        for use in uses:
            if symbol.name in stdlib.MODULE_HOOKS and not symbol.binders:
                draft.risk_at(use, self._what_the_new_module_changes(use))
            elif symbol.name in stdlib.BUILTINS and code.own_binders(symbol) and load_time.may_be_unbound(code, use):
                draft.risk_at(use, f"{symbol.name} may be the builtin here, which cannot be imported")

    def _what_the_new_module_changes(self, use: Use) -> str:
        """For `__name__`, `__file__` and the like."""
        statement, old, new = use.statement, use.statement.unit.label, self.home.name
        calls = (call for call in self.code.uses(statement) if call.ref.spans[-1] < use.span[0] < call.ref.after)
        if "logging.getLogger" in map(self.resolver.outside_name, calls):
            change = f"this logger would be named {new} and no longer {old}, in log lines and in logging's settings"
        else:
            change = f"this would read the {use.symbol.name} of {new}, and no longer that of {old}"
        taken = [name for name in statement.part.binds if self.resolver.own_symbol(statement.unit, name) in self.taken]
        return f"{taken[0]} must move too, since {new} cannot import it from {old}; {change}" if taken else change

    def _refuse_if_rebound(self, symbol: Symbol) -> None:
        for store in load_time.rebindings(self.code, symbol):
            cause = f"{symbol.name} gets a new value here, which code in another module would not see"
            raise self.draft.refusal(store, cause, f"Move {symbol.name} and all the words that use it together.")

    def _check_new_module(self) -> None:
        """What the new module would show of the moved code, or do to it."""
        code, draft, home = self.code, self.draft, self.home
        for found in code.reflections_into(home):
            if found.kind in (Kind.GLOBALS, Kind.EVAL) and any(found.names.matches(word.name) for word in self.moving):
                draft.risk_at(found, f"this would now find the moved code among the names of {home.name}")
        for statement in draft.cut_statements:
            for use in (use for use in code.uses(statement) if self.resolver.outside_name(use) == "warnings.warn"):
                reflections = (found for unit in (statement.unit, home) for found in code.reflections_into(unit))
                if (
                    home.has_main
                    or statement.unit.has_main
                    or any(found.kind is Kind.MODULE_NAME for found in reflections)
                ):
                    draft.risk_at(use, "whether this warning shows may depend on its module")
            for late in statement.detail.imports:
                if home in imported_steps(code, statement.unit, late) and self._follows_calls(statement, late):
                    draft.risk(statement.unit, late.start, f"{home.name} would be loaded before the calls above this")

    def _check_late_users(self, aliases: Aliases) -> None:
        """A function may set a library up, and only then import the word, which takes a value from that library."""
        origins = map(self.resolver.origin, self._needs())
        values = [
            found.dotted
            for found in origins
            if isinstance(found, Outside) and found.name and not table().is_inert(found.dotted)
        ]
        for binding in aliases.bindings if values else ():
            if binding.found.flags & LATE and self._follows_calls(binding.statement, binding.found):
                reason = f"{values[0]} may now be imported before the calls above this"
                self.draft.risk(binding.statement.unit, binding.found.start, reason)

    def _follows_calls(self, statement: Statement, late: Import) -> bool:
        return any(
            use.is_called and use.ref.flags & LATE and use.span[0] < late.start for use in self.code.uses(statement)
        )

    def _check_reflection(self) -> None:
        """Reflection by which the moved code sees its module, or other code sees which module has it."""
        code, draft, moved = self.code, self.draft, {symbol.name for symbol in self.moving}
        for statement in draft.cut_statements:
            bound = {*statement.unit.sites, *self.home.sites}
            for found in code.reflections(statement):
                if found.kind in (Kind.GLOBALS, Kind.EVAL, Kind.CALLER_NAMES) and found.units:
                    needed = [name for name in found.names.globs if name not in moved and name in bound]
                    if needed or not found.names.is_exact or found.may_write:
                        draft.risk_at(
                            found, f"a string here may need {', '.join(needed) or 'globals that stay behind'}"
                        )
                elif _may_see_own_module(found):
                    draft.risk_at(found, "this may read the module of the code that moves")
            called = code.named_in(statement)
            for callee in code.reached(called):
                makers = (maker for maker in code.makers(callee) if maker is not statement)
                for found in (found for maker in makers for found in code.reflections(maker)):
                    if found.what == "f_globals" or (found.kind is Kind.FRAME and found.use and callee in called):
                        draft.risk_at(found, "this may read the module of the code that moves")
        for unit in dict.fromkeys(symbol.unit for symbol in self.moving):
            into = code.reflections_into(unit)
            for found in (found for found in into if found.what == "importlib.reload"):
                draft.risk_at(found, f"reloading {unit.name} would no longer reload the word")
            sweeping = {found.statement for found in into if found.names.is_any}
            for statement in code.mentions("__module__"):
                if statement in sweeping or any(text == unit.name for _, text in statement.syntax.strings()):
                    draft.risk_at(statement, f"this may pick words by their module, {unit.name}")


def _is_forward_reference(use: Use) -> bool:
    """As in `Tree = List["Node"]`."""
    return (
        use.statement.part.kind == "statement" and bool(use.ref.flags & LAZY) and not use.statement.detail.annotations
    )


def _may_see_own_module(found: Reflection) -> bool:
    """`sys._getframe(1)` and the attributes of frames are about a caller."""
    if found.kind is not Kind.FRAME:
        return found.what.startswith("inspect.") and found.kind in (Kind.LOCATION, Kind.MODULE_TABLE)
    match found.use.arguments() if found.use else found.what:
        case [ast.Constant(value=int(depth))]:
            return depth == 0
        case str(attribute):
            return attribute == "__globals__"
    return True
