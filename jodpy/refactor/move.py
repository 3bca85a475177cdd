"""Moves words to another module, with the imports that they need there."""

from collections.abc import Iterator, Sequence

from jodpy.analyze.cycles import imported_by
from jodpy.analyze.effects import at_load_time, effect_of, first_effect
from jodpy.analyze.reflection import lookups_in
from jodpy.errors import UsageError
from jodpy.link import libraries
from jodpy.link.graph import Binding, Outside, Statement, Symbol, Unit, Use, statement_of
from jodpy.refactor import loading, strings
from jodpy.refactor.commit import Proposal, codebase_for, writable_word
from jodpy.refactor.draft import Draft, Refused, Shift, is_importable, own_start
from jodpy.refactor.follow import Follower
from jodpy.refactor.groups import frames
from jodpy.refactor.imports import Imports, add_lines, from_line
from jodpy.refactor.prune import prune
from jodpy.refactor.rename import doubt_names, is_name
from jodpy.source.loose import import_line
from jodpy.source.model import LOCAL, WEAK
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
        self.moving: dict[Symbol, Follower] = {}

    def propose(self, summary: str) -> Proposal:
        draft = self.draft
        self._gather()
        framed = frames(self.code, {each.name for each in self.moving})
        followers = (
            [Follower(self.imports, each.shift, framed) for each in self.moving.values()]
            if framed
            else list(self.moving.values())
        )
        self._check()
        position = self._position()
        for follower in followers:
            follower.follow()
        lines = self._imports_for_moved_code()
        prune(self.imports, [use for each in followers for use in each.retired])
        self.imports.flush()
        for follower in followers:
            doubt_names(follower)
        loading.doubt_new_imports(draft)
        self._insert(lines, position)
        if taken := [each.name for each in self.moving if each not in self.asked]:
            draft.notes[f"also moved {', '.join(taken)}, which {self.home.name} could not import from where it was"] = (
                None
            )
        return Proposal(summary, draft, [each.shift for each in followers], framed)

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
            pending = [each for each in self._needs() if self._is_left_behind(each) and not self._can_import(each.unit)]

    def _add(self, symbol: Symbol) -> None:
        if symbol in self.moving:
            return
        self.moving[symbol] = Follower(self.imports, Shift(symbol, self.home, symbol.name), {})
        for statement in dict.fromkeys([*self.code.makers(symbol), *map(statement_of, symbol.binders)]):
            if statement.part.kind in ("main", "import"):
                cause = f"{symbol.name} is also set here, by code that cannot move"
                raise self.draft.refusal(symbol.unit, statement.part.code, cause, "Make it a parameter first.")
            self.draft.cuts.add(statement)
            for name in (*statement.part.binds, *(each.alias for each in statement.part.imports if not each.scope)):
                self._add(self.resolver.own_symbol(symbol.unit, name))

    def _global_uses(self, statements: Sequence[Statement]) -> Iterator[tuple[Symbol, Use]]:
        """Each global that these statements name and that stays, by the first link of its chain."""
        for use in (each for statement in statements for each in self.code.uses(statement)):
            head = use.via[0] if use.via else use.symbol
            if not use.ref.flags & LOCAL and use.symbol not in self.moving and head not in self.moving:
                yield head, use

    def _needs(self) -> dict[Symbol, Use]:
        """Each such global of the moved code, with its first use, or its first at load time."""
        needs: dict[Symbol, Use] = {}
        for head, use in self._global_uses(self.statements):
            if head not in needs or (at_load_time(use) and not at_load_time(needs[head])):
                needs[head] = use
        return needs

    def _is_left_behind(self, symbol: Symbol) -> bool:
        """Whether a global is made by code in its module, and not just by a plain import that can be repeated."""
        plain = [each for each in symbol.binders if isinstance(each, Binding)]
        plain = [each for each in plain if each.part.kind == "import" or each.found.flags & WEAK]
        return symbol.unit is not self.home and (len(plain) < len(symbol.binders) or bool(symbol.late_binders))

    def _can_import(self, unit: Unit) -> bool:
        if not any(each.unit is unit for each in self.moving):
            return not unit.is_loose  # a word that a loose word names
        imports_back = any(each.stays_bound for symbol, each in self.moving.items() if symbol.unit is unit)
        is_job = any(each.part.kind == "main" for each in unit.statements) or (
            unit.is_script and first_effect(self.code, unit)
        )
        return is_importable(unit) and not (imports_back or is_job or self.home in loading.closure([unit], imported_by))

    # ---- what could go wrong ----

    def _check(self) -> None:
        draft, needs = self.draft, self._needs()
        for symbol, follower in self.moving.items():
            self._check_free(symbol)
            if (stores := loading.rebindings(self.code, symbol)) and follower.staying_uses:
                raise self._rebound(symbol, stores[0])
            first, last = (
                statement_of(symbol.binders[0]),
                [statement_of(symbol.binders[-1]), *self.code.makers(symbol)][-1],
            )
            for use in follower.uses:
                between = use.statement.unit is symbol.unit and first.number < use.statement.number < last.number
                if between and at_load_time(use) and use.statement not in draft.cuts:
                    draft.doubt(symbol.unit, use.span[0], f"this reads {symbol.name} before it has its last value")
                if use.rest[:1] == ["__module__"]:
                    draft.doubt(use.statement.unit, use.span[0], "this reads the name of the word's module")
        for symbol, use in needs.items():
            self._check_need(symbol, use)
        for unit in dict.fromkeys(each.unit for each in self.moving):
            if (guard := loading.guard_of(self.code, unit)) and unit in loading.newly_loaded(
                self.code, self.home, unit
            ):
                draft.doubt(
                    guard.unit, guard.part.code, f"code from {unit.name} may not load wherever {self.home.name} does"
                )
        for statement in self.statements:
            if effect := effect_of(self.code, statement):
                draft.doubt(
                    statement.unit,
                    effect.span[0],
                    f"this would run when {self.home.name} is loaded, in another order or not at all",
                )

    def _check_free(self, symbol: Symbol) -> None:
        rival = self.resolver.own_symbol(self.home, symbol.name)
        twin = next(each for each in self.moving if each.name == symbol.name)
        if twin is not symbol:
            raise Refused(
                f"{twin.full_name} and {symbol.full_name} cannot share a module", "Merge or rename them first."
            )
        if (
            rival.binders
            and symbol not in self.code.sources(rival)
            and self.resolver.origin(rival) != self.resolver.origin(symbol)
        ):
            at = statement_of(rival.binders[0]).part.code
            raise self.draft.refusal(
                self.home, at, f"{self.home.name} already has a {symbol.name}", "Merge or rename one of them first."
            )
        if self.code.loader.child(self.home, symbol.name):
            raise Refused(f"{self.home.name} already has a module {symbol.name}", "Rename the word first.")

    def _check_need(self, symbol: Symbol, use: Use) -> None:
        unit = use.statement.unit
        reflects = any(each.use is use for each in lookups_in(self.code, use.statement))
        if not symbol.binders and (reflects or symbol.name in libraries.MODULE_HOOKS):
            self.draft.doubt(unit, use.span[0], f"{symbol.name} would be that of {self.home.name}")
        if not symbol.binders and not symbol.late_binders:
            return
        if stores := loading.rebindings(self.code, symbol):
            raise self._rebound(symbol, stores[0])
        later = [each for each in self.code.makers(symbol) if each.unit is unit and each.number > use.statement.number]
        if later and at_load_time(use):
            self.draft.doubt(unit, use.span[0], f"this reads {symbol.name} before it has its last value")
        # A test that replaces the name in the old module would no longer reach the moved code.
        strings.doubt_reflection(self.draft, symbol, literals_only=True)
        if not self.resolver.module_of(symbol) and not _is_outside_module(self.resolver.origin(symbol)):
            strings.doubt_dotted_names(self.draft, symbol)

    def _rebound(self, symbol: Symbol, store: Use) -> Refused:
        return self.draft.refusal(
            store.statement.unit,
            store.span[0],
            f"{symbol.name} gets a new value here, which code in another module would not see",
            f"Move {symbol.name} and all the words that use it together.",
        )

    def _position(self) -> Statement | None:
        """The statement of the new module that the moved code goes above; None for the end."""
        own = [each for each in self.home.statements if each.part.kind != "import"]
        main = next((each for each in own if each.part.kind == "main"), None)
        before = loading.first_to_need(self.code, own, self.moving) or main
        needed = (each for statement in self.statements for each in loading.needed_to_run(self.code, statement))
        for symbol in (each for each in needed if each.unit is self.home and before):
            if before and any(each.number >= before.number for each in self.code.makers(symbol)):
                cause = f"this needs the moved code before {symbol.name}, which that needs, is defined"
                raise self.draft.refusal(self.home, before.part.code, cause, f"Put {symbol.name} above it first.")
        return before

    # ---- the new module ----

    def _imports_for_moved_code(self) -> list[str]:
        lines, for_checkers = list[str](), list[str]()
        needs = self._needs()
        for symbol, use in needs.items():
            is_weak = all(isinstance(each, Binding) and each.found.flags & WEAK for each in symbol.binders)
            (for_checkers if is_weak else lines).extend(self._import_lines(self.home, symbol, use))
        for statement in self.statements:
            self._mend_inner_imports(statement)
            for doctest in self.code.doctests_in(statement):
                heads = {head: use for head, use in self._global_uses(doctest.statements) if head.unit is not doctest}
                wanted = [
                    line
                    for head, use in heads.items()
                    if head not in needs
                    for line in self._import_lines(doctest, head, use)
                ]
                self.draft.edit(doctest, 0, 0, "".join(f"{line}\n" for line in wanted))
        if for_checkers:
            lines += [] if "TYPE_CHECKING" in self.home.sites else ["from typing import TYPE_CHECKING"]
            lines.append("\n    ".join(["\nif TYPE_CHECKING:", *for_checkers]))
        return list(dict.fromkeys(lines))

    def _import_lines(self, importer: Unit, symbol: Symbol, use: Use) -> list[str]:
        """What gives `importer` the same thing under this name."""
        origin, there = self.resolver.origin(symbol), self.resolver.own_symbol(self.home, symbol.name)
        if not symbol.binders or symbol.unit is self.home:
            return []
        if isinstance(origin, Symbol) and (origin.unit is self.home or origin in self.moving):
            for head, each in self._global_uses([use.statement] if importer in self.code.snippets else self.statements):
                if head is symbol:
                    self.draft.edit(each.statement.unit, each.ref.spans[0], each.ref.spans[1], origin.name)
            return []
        bindings = [each for each in symbol.binders if isinstance(each, Binding)]
        if (
            there.binders
            and importer is self.home
            and self.resolver.origin(there) != origin
            and not _same_package(self.resolver.origin(there), origin)
        ):
            cause = f"the moved code needs {symbol.name}, which is something else in {self.home.name}"
            raise self.draft.refusal(
                self.home, statement_of(there.binders[0]).part.code, cause, "Merge or rename one of them first."
            )
        if self._is_left_behind(symbol):
            lines = [from_line(self.imports.address(importer, symbol.unit), symbol.name, symbol.name)]
        else:
            lines = [
                self._repeated(importer, each) for each in bindings if each.found.name != "*" or each is bindings[-1]
            ]
        had = [each for each in there.binders if isinstance(each, Binding) and each.part.kind == "import"]
        if (
            had
            and self.resolver.origin(there) == origin
            and not any("." in each.found.module and not each.found.name for each in bindings)
        ):
            return []
        return [line for line in lines if line not in (self._repeated(importer, each) for each in had)]

    def _repeated(self, importer: Unit, binding: Binding) -> str:
        """An import of the old module, as the new one would write it."""
        found, source = binding.found, self.resolver.imported_module(binding.statement, binding.found)
        if found.name == "*" and (source or libraries.star_names(found.module)):
            found = found._replace(name=binding.name, alias=binding.name)
        if found.name and isinstance(source, Unit) and source.module and is_importable(source):
            found = found._replace(module=self.imports.address(importer, source, binding))
        return import_line(found)

    def _mend_inner_imports(self, statement: Statement) -> None:
        """A relative import inside moved code must still name the same module."""
        assert statement.unit.module
        assert self.home.module
        if statement.unit.module.source.package != self.home.module.source.package:
            for binding in self.code.bindings(statement):
                self.imports.make_absolute(binding)

    def _insert(self, lines: list[str], before: Statement | None) -> None:
        draft, home = self.draft, self.home
        assert home.module
        is_empty = not home.module.outline.parts or not home.statements
        lazy = [each for each in self.statements if each.unit.module and each.unit.module.outline.lazy_annotations]
        if lazy and is_empty and not home.module.outline.lazy_annotations:
            lines = ["from __future__ import annotations" + "\n" * bool(lines), *lines]
        elif not home.module.outline.lazy_annotations:
            for statement in lazy:
                self._quote_annotations(statement)
        for statement in self.statements if home.module.outline.lazy_annotations else ():
            if statement not in lazy and statement.detail.annotations and statement.part.active:
                draft.doubt(statement.unit, statement.part.code, f"its annotations would become strings in {home.name}")
        body, previous = "", ""
        for statement in self.statements:
            tight = previous == statement.part.kind == "statement"
            body += ("" if not body else "\n" if tight else "\n\n\n") + draft.take(statement)
            previous = statement.part.kind
        at = own_start(before) if before else len(home.text)
        if lines:
            add_lines(draft, home, lines, at)
        if before:
            draft.edit(home, at, at, f"{body}\n\n\n")
        else:
            written = len(home.text) - len(home.text.rstrip("\n")) if home.statements or not lines else 1
            draft.edit(home, at, at, "\n" * (max(0, 3 - written) if home.text or lines else 0) + f"{body}\n")

    def _quote_annotations(self, statement: Statement) -> None:
        """The old module never evaluated its annotations, and some of them could not be."""
        unit = statement.unit
        stored = [use.span[0] for use in self.code.uses(statement) if use.symbol.binders]
        for start, end in statement.detail.annotations:
            text = unit.text[start:end]
            if text[0] not in "'\"" and any(start <= each < end for each in stored):
                quote = "'''" if "\n" in text or {'"', "'"} <= set(text) else "'" if '"' in text else '"'
                self.draft.edit(unit, start, start, quote)
                self.draft.edit(unit, end, end, quote)


def _is_outside_module(origin: object) -> bool:
    return isinstance(origin, Outside) and not origin.name


def _same_package(one: object, other: object) -> bool:
    """`import os` and `import os.path` bind the same thing."""
    return isinstance(one, Outside) and isinstance(other, Outside) and one.dotted == other.dotted
