"""What importing the roots would do by itself: set-up calls, imports for effect, and the bodies of scripts."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from jodpy.effects import libraries
from jodpy.effects.things import Effects
from jodpy.link.bodies import Body, is_job_like
from jodpy.program.graph import Missing, Statement, Unit
from jodpy.source.model import ALIASED, CAUGHT, NESTED, OPTIONAL, UNUSED, Import

if TYPE_CHECKING:
    from jodpy.link.select import Selection


class Importing:
    def __init__(self, selection: Selection) -> None:
        self.selection, self.resolver, self.rehearsal = selection, selection.resolver, selection.rehearsal
        self.live: dict[Unit, None] = {}  # the modules whose effects count
        self.quiet: dict[Unit, Body] = {}  # the scripts among them whose job is not run
        self.strict: set[Unit] = set()  # those that must fail to load if they did before
        self.forgotten: dict[tuple[Statement, Import], None] = {}  # outside imports that their modules never use
        self.deletions: list[Statement] = []  # the live modules' `del` statements
        self._waiting: list[Unit] = []
        self._woken: set[Unit] = set()
        self._guarded: dict[tuple[Unit, bool], Statement] = {}  # with whether any error is caught: what catches it
        self._sites: list[Statement] = []  # statements that import only on some condition

    def enter(self, units: Iterable[Unit]) -> None:
        """From now on, the effects of these modules and of all that they import count."""
        pending = list(units)
        for unit in pending:
            if unit not in self.live:
                self.live[unit] = None
                self._waiting.append(unit)
                self.selection.binders.note_submodule_imports(unit)
                self.deletions += [each for each in unit.statements if each.part.kind == "delete"]
                pending += unit.imported

    def run_in_full(self, units: list[Unit]) -> None:
        """Kept code imports these, so a script among them runs its body."""
        self.enter(units)
        self._woken.update(units)
        self._waiting += [unit for unit in units if self.quiet.pop(unit, None)]

    def catch_up(self) -> bool:
        """Rehearse the modules that were entered, and keep or note what each statement does."""
        waiting, self._waiting = self._waiting, []
        if waiting:
            self.rehearsal.catch_up()
        for unit in waiting:
            if unit.is_script and not unit.is_entry and unit not in self._woken:
                self.quiet[unit] = Body(unit, self.selection)
            for statement in unit.statements:
                self._keep_if_asked(statement)
                if not self.is_declared_job(statement):
                    self._consider_effects(statement)
        return bool(waiting)

    def is_declared_job(self, statement: Statement) -> bool:
        unit = statement.unit
        runs_body = unit.is_entry or (unit.is_script and unit not in self.quiet)
        return statement.part.declared("body") is not None and not runs_body

    def _keep_if_asked(self, statement: Statement) -> None:
        unit, part, keep = statement.unit, statement.part, self.selection.keep
        marked = part.declared("keep") is not None
        if part.kind == "import":
            for found in part.imports:
                self._consider_import(statement, found, marked)
        elif unit.whole or marked:
            keep(statement, None, "is marked `# jod: keep`" if marked else "is part of the script")
        elif unit.is_entry and (part.kind == "main" or (is_job_like(statement) and self._is_entrys_work(statement))):
            keep(statement, None, "is the entry point's body")

    def _is_entrys_work(self, statement: Statement) -> bool:
        """Beside a main block, all but what can only make or change a noun."""
        effects = self.rehearsal.effects[statement]
        makes_noun = statement.part.binds or effects.touched or effects.rebinds
        reaches_out = effects.raises or effects.roles - {libraries.ENVIRONMENT}
        return not statement.unit.has_main or not makes_noun or bool(reaches_out)

    def _consider_import(self, statement: Statement, found: Import, marked: bool) -> None:
        """An import whose name nothing reads is there for what it does, or was forgotten."""
        if not (marked or found.flags & UNUSED):
            return
        if self.resolver.imported_module(statement, found) is not None:
            self.run_in_full(statement.loads[found])
        elif found.name != "*" and (marked or _is_for_effect(statement, found)):
            self.selection.keep(self.resolver.binding(statement, found), None, "is imported for its effect")
        elif not found.name and not libraries.is_standard(found.module):
            self.forgotten[statement, found] = None

    def _consider_effects(self, statement: Statement) -> None:
        effects, body = self.rehearsal.effects.get(statement), self.quiet.get(statement.unit)
        in_body = body is not None and is_job_like(statement)
        conditional = any(found.flags & NESTED and statement.loads[found] for found in statement.part.imports)
        if conditional or (effects and effects.imports and not in_body):
            self._sites.append(statement)
        if effects is None or not statement.part.active or self._builds_replaced_noun(statement):
            return
        if not in_body:
            self.enter(effects.imports)
        if body.configures(statement) if body and in_body else effects.roles & libraries.SET_UP:
            self._keep_set_up(statement, "is configuration" if in_body else "is set-up that runs on import")
        elif not in_body and _checks_the_machine(statement, effects):
            self.selection.keep(statement, None, "may stop the import")
        self.selection.changers.add(statement, effects, () if in_body else effects.libraries)

    def _builds_replaced_noun(self, statement: Statement) -> bool:
        names = {*statement.part.changes, *statement.part.binds}
        replaced = {name for name in names if (statement.unit, name) in self.resolver.replacements}
        return bool(replaced) and replaced >= set(statement.part.changes)

    def _keep_set_up(self, statement: Statement, how: str) -> None:
        self.selection.keep(statement, None, how)
        # A library may now hold what this statement made, so later changes to that matter too.
        for name in statement.part.binds:
            self.selection.changers.watch_value(self.resolver.own_symbol(statement.unit, name), statement)

    # ---- imports that may not run, or may fail ----

    def keep_deciding_imports(self, occupied: set[Unit]) -> None:
        """Keep each statement that decides whether a module with kept statements runs."""
        for site in [each for each in self._sites if each not in self.selection.kept]:
            effects = self.rehearsal.effects.get(site)
            loads = _conditional_closure([*site.imported, *(effects.imports if effects else ())])
            if unit := next((each for each in loads if each in occupied), None):
                self.selection.keep(site, None, f"decides whether {unit.name} is imported")

    def fail_as_before(self, guard: Statement, found: Import) -> None:
        """Under an `except`, whether a module loads at all is part of the result."""
        for unit in _conditional_closure(guard.loads[found]):
            self._guarded.setdefault((unit, bool(found.flags & CAUGHT)), guard)
            if found.flags & OPTIONAL:
                self.strict.add(unit)

    def keep_failures(self) -> None:
        """Keep the statements of those modules that may raise what is caught."""
        keep = self.selection.keep
        for (unit, anything), guard in self._guarded.items():
            for statement in unit.statements:
                risky = [each for each in statement.part.imports if self._may_fail(statement, each)]
                if statement.part.kind == "import":
                    for found in [each for each in risky if each.name != "*" and unit in self.strict]:
                        keep(self.resolver.binding(statement, found), guard, "tests whether it can")
                elif any(not each.flags & OPTIONAL for each in risky) or self._may_raise(statement, anything):
                    keep(statement, guard, "tests whether it can run")

    def _may_raise(self, statement: Statement, anything: bool) -> bool:
        effects = self.rehearsal.effects.get(statement)
        if effects is None or statement.part.imports:
            return False
        if anything:
            return bool(effects.raises or effects.events)
        return bool(effects.raises - (libraries.BUILTINS - {"ImportError", "ModuleNotFoundError"}))

    def _may_fail(self, statement: Statement, found: Import) -> bool:
        source = self.resolver.imported_module(statement, found)
        return isinstance(source, Missing) or (source is None and not libraries.always_imports(found.module))


def _checks_the_machine(statement: Statement, effects: Effects) -> bool:
    """Whether it is there only to raise, as `require_variable("TOKEN")` is, for a cause outside the program."""
    makes_something = statement.part.binds or statement.part.imports or effects.changed or effects.rebinds
    return bool(effects.raises and not makes_something and effects.roles & {libraries.ENVIRONMENT, libraries.INPUT})


def _is_for_effect(statement: Statement, found: Import) -> bool:
    if libraries.always_imports(found.module):
        return False
    is_package = statement.unit.module is not None and statement.unit.module.source.is_package
    if "#" in statement.code and not (is_package and found.name):
        return "noqa" in statement.code or not found.name  # in a package, that mark on an import re-exports
    plain = not found.name and not found.flags & ALIASED
    return plain and (is_package or found.module in libraries.IMPORTED_FOR_EFFECT)


def _conditional_closure(units: Iterable[Unit]) -> Iterator[Unit]:
    """The modules that importing `units` may be the first to run."""
    pending, seen = list(units), set()
    for unit in pending:
        if unit.conditional and unit not in seen:
            seen.add(unit)
            yield unit
            pending += unit.imported
