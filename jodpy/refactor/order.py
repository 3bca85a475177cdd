"""Compares what runs as modules load, before and after a refactoring.

A changed import can make a top-level statement run earlier, later, in another program or not at all. So each program's
statements are listed in the order that Python runs them, for the old text and for the new. The effects model is asked
only about those on which the two lists differ.
"""

import ast
from collections.abc import Collection, Container, Iterator, Mapping
from functools import cache, cached_property

from jodpy.analyze.cycles import import_cycles
from jodpy.effects.libraries import imports_quietly, is_known
from jodpy.effects.table import SideEffect
from jodpy.program import stdlib
from jodpy.program.graph import Binding, Statement, Unit
from jodpy.program.load_order import Call, Line, LoadOrder, Run, Step, imported_steps
from jodpy.program.load_time import runs_getattr
from jodpy.program.reflection import Kind
from jodpy.refactor.draft import Draft
from jodpy.refactor.flow import unknown_callees
from jodpy.refactor.tree import Rewritten
from jodpy.source.analyse import analyse
from jodpy.source.model import CAUGHT, LATE, OPTIONAL, STORE, UNUSED, Import


def _new_lines(unit: Unit, new: Rewritten) -> Iterator[Line]:
    analysis, origins = analyse(new.text, unit.source.package, unit.source.file), iter(new.origins)
    for part, detail in zip(analysis.outline.parts, analysis.details, strict=True):
        if part.kind not in ("future", "else"):
            origin = None if part.kind == "import" else next(origins)
            yield Line(origin if part.kind != "docstring" else None, part.kind, [*part.imports, *detail.imports])


def effect_lost_without(draft: Draft, binding: Binding, source: Unit) -> Statement | None:
    """The first side effect of `source`, or of a module that only it loads, if this import no longer loaded it."""
    importer, programs = binding.statement.unit, LoadOrder(draft.code)
    above = (other for other in importer.statements if other.number <= binding.statement.number)
    imports = (imported for statement in above if statement.part.kind == "import" for imported in statement.imports)
    others = (imported for imported in imports if imported != binding.found)
    programs.lines[importer] = [Line(None, "import", [kept for kept in others if not draft.is_dropped(importer, kept)])]
    packages = (package for _, home, _ in draft.relocations for package in draft.code.loader.packages_of(home))
    anyway = {step for unit in (importer, *packages) for step in programs.run(unit, guarded=False)}
    return first_effect(draft, [step for step in programs.run(source) if isinstance(step, Unit) and step not in anyway])


def first_effect(draft: Draft, units: Collection[Unit]) -> Statement | None:
    """The first statement in these modules with an effect outside them, unlike filling their own registries."""
    own = [step for unit in units for step in unit.statements if step.part.kind != "main" and step not in draft.cuts]
    keys = {_key(statement) for statement in own}
    for step in own:
        imports_act = any(_import_acts(draft, step, imported) for imported in step.part.imports)
        if imports_act or _has_side_effect(draft, step) or _written(draft, step) - keys:
            return step
    return None


def _import_acts(draft: Draft, statement: Statement, imported: Import) -> bool:
    """Whether it runs a module's `__getattr__`, or is of an unknown library that is there only for its effect."""
    is_unread = imported.flags & UNUSED and not (imported.name or statement.loads.get(imported))
    return bool(is_unread and not imports_quietly(imported.module)) or runs_getattr(draft.code, statement, imported)


def _key(statement: Statement) -> tuple[str, int]:
    return statement.unit.name, statement.number


def _runs_code(draft: Draft, statement: Statement) -> bool:
    """On import, or as a main block."""
    return statement.part.active or draft.acts(statement)


def _has_side_effect(draft: Draft, statement: Statement) -> bool:
    return draft.acts(statement) and (draft.effects.has_side_effect(statement) or _adds_subclass(draft, statement))


def _adds_subclass(draft: Draft, statement: Statement) -> bool:
    """Whether it adds a subclass that stored code, or a library that is given the base, may list."""
    code = draft.code
    if not draft.effects.of(statement).subclassed:
        return False
    bases = (base for use in code.bases_in(statement) for base in code.ancestry(use.symbol))
    return bool(code.modules("__subclasses__")) or any(any(unknown_callees(code, base)) for base in bases)


def _written(draft: Draft, statement: Statement) -> set[tuple[str, int]]:
    """The other statements whose objects or globals it may change."""
    return set(draft.effects.written_makers(statement)) if _runs_code(draft, statement) else set()


def _needs_input(draft: Draft, statement: Statement) -> bool:
    """Whether it reads a file, or takes an environment variable with no default."""
    code, reads = draft.code, draft.effects.of(statement).outside if _runs_code(draft, statement) else SideEffect.NONE
    uses = (*code.uses(statement), *code.uses_within(code.named_in(statement))) if reads else ()
    subscripted = (code.resolver.outside_name(use) for use in uses if use.ref.after)
    return bool(reads & SideEffect.INPUT) or "os.environ" in subscripted


class OrderCheck:
    """Adds a risk for each difference between the old order and the new that could change a result."""

    def __init__(self, draft: Draft, changed: Mapping[Unit, Rewritten]) -> None:
        self.draft, self.code, self.changed = draft, draft.code, [unit for unit in changed if unit.statements]
        self.before, self.after = LoadOrder(draft.code), LoadOrder(draft.code)
        self.after.lines = {unit: list(_new_lines(unit, new)) for unit, new in changed.items() if draft.cuts}
        self.after.packages = draft.new_packages
        self.after.homes = {(old.unit, old.name): home for old, home, _ in draft.relocations}
        self._cycles = import_cycles(self.changed)
        self._runs = cache(self.before.run)
        self._compared: set[tuple[tuple[Step, ...], ...]] = set()
        self._reported: set[Statement] = set()

    def _risk(self, statement: Statement, reason: str) -> None:
        """Only a statement's first reason is given, since it is met again in each program that runs it."""
        if statement not in self._reported:
            self._reported.add(statement)
            self.draft.risk(statement, reason)

    def check(self) -> None:
        for entry in self.changed:
            blocks = (block for block in entry.statements if block.imports and block.part.kind != "import")
            for also in (None, *(block for block in blocks if block not in self.draft.cuts)):
                self._compare(entry, self.before.run(entry, False, also), self.after.run(entry, False, also))
        users = self.code.dependents(self.changed)
        programs = [unit for unit in users if unit.has_main or self.code.importers.get(unit, [unit]) == [unit]]
        for entry in dict.fromkeys([*self.changed, *programs]):
            self._compare(entry, before := self.before.run(entry), after := self.after.run(entry))
            if entry in programs:
                for library in _unknown_libraries(after, before):
                    self.draft.risk(entry.source.file, f"would now import {library}, which may be missing or do work")
                for library in _unknown_libraries(before, after):
                    self.draft.note(f"{entry.label} no longer imports {library}; add that if it set something up")
        for source, home in dict.fromkeys((old.unit, unit) for old, unit, _ in self.draft.relocations):
            self._compare_homes(source, home)

    def _compare_homes(self, source: Unit, home: Unit) -> None:
        """Code that is not stored takes a word from its new module, where it took it from the old one."""
        before, after = self.before.run(source), self.after.run(home)
        self._compare_inputs(before, after)
        for library in (step for step in after if isinstance(step, str) and step in before):
            set_up = (step for step in source.statements if before.get(step, len(before)) < before[library])
            for step in (step for step in set_up if after.get(step, len(after)) > after[library]):
                if self._conflict(step, library):
                    self._risk(step, f"{home.source.file} would import {library}, which may need this to run first")
        self._check_optional(source, before, after)

    def _compare(self, entry: Unit, before: Run, after: Run) -> None:
        self._compare_inputs(before, after)
        self._check_missing(before, after, f"would no longer run when {entry.label} is loaded", self.draft.cuts)
        self._check_missing(after, before, f"would now run when {entry.label} is loaded", after)
        self._check_optional(entry, before, after)
        for cycle in (cycle for cycle in self._cycles if all(unit in before and unit in after for unit in cycle)):
            if (start := min(cycle, key=after.__getitem__)) is not min(cycle, key=before.__getitem__):
                self.draft.risk(start.place(1), "its import cycle would be entered here, and no longer elsewhere")
        for first, second in self._swapped(before, after):
            if self._conflict(first, second) or self._conflict(second, first):
                statement, other = (first, second) if isinstance(first, Statement) else (second, first)
                assert isinstance(statement, Statement)
                self._risk(statement, f"this and {_label(other)} would run in another order")

    def _check_missing(self, run: Run, other_run: Run, change: str, fallible: Container[Step]) -> None:
        """The statements that only `run` has. Of the `fallible` ones, it also matters whether they can fail."""
        shared, successors = {_key(step) for step in other_run if isinstance(step, Statement)}, self.draft.successors
        for step in (step for step in run if isinstance(step, Statement) and step not in other_run):
            has_copy = any(copy in other_run for pair in successors.items() if step in pair for copy in pair)
            if _has_side_effect(self.draft, step) or _written(self.draft, step) & shared:
                self._risk(step, f"this {change}")
            elif step in fallible and not has_copy and _needs_input(self.draft, step):
                self._risk(step, f"this fails without its input, and {change}")

    def _swapped(self, before: Run, after: Run) -> Iterator[tuple[Step, Step]]:
        """The pairs of steps that change places, where at least one can have an effect."""
        old, new = [step for step in before if step in after], [step for step in after if step in before]
        differing = [at for at, pair in enumerate(zip(old, new, strict=True)) if pair[0] != pair[1]]
        window = slice(differing[0], differing[-1] + 1) if differing else slice(0)
        if (key := (tuple(old[window]), tuple(new[window]))) in self._compared:
            return
        self._compared.add(key)
        for step in old[window]:
            acts = isinstance(step, Statement) and (_has_side_effect(self.draft, step) or _written(self.draft, step))
            if acts or isinstance(step, Call):
                for other in old[window]:
                    if (before[other] < before[step]) != (after[other] < after[step]):
                        yield step, other

    def _compare_inputs(self, before: Run, after: Run) -> None:
        """A statement that moves, or the copy that replaces it, must run after the same changes as before."""
        own = {*self.draft.successors, *self.draft.successors.values()}
        for old, new in self.draft.successors.items():
            if old in before and new in after:
                earlier, now = list(before)[: before[old]], list(after)[: after[new]]
                for step in sorted(({*earlier} ^ {*now}) - own, key=str):
                    if isinstance(step, Statement) and (self._conflict(step, old) or self._conflict(step, new)):
                        self._risk(step, f"this may affect {_label(old)}, and they would not run in the same order")

    def _conflict(self, writer: Step, other: Step) -> bool:
        """Whether it may matter to `other` that `writer` has run."""
        effects = self.draft.effects
        if isinstance(writer, Call) and isinstance(other, Statement) and _runs_code(self.draft, other):
            stores = (use for use in self.code.uses(writer.statement) if use.ref.flags & STORE or use.rest)
            changed = {source for use in stores for source in self.code.sources(use.symbol)}
            return bool(effects.of(other).outside or changed.intersection(self.code.named_in(other)))
        if not isinstance(writer, Statement) or not self.draft.acts(writer):
            return False
        if isinstance(other, str):
            sets_modules = any(lookup.kind is Kind.MODULE_TABLE for lookup in self.code.reflections(writer))
            return (sets_modules or not stdlib.always_imports(other)) and effects.may_affect_import(writer, other)
        if isinstance(other, Unit):  # its imports copy the values that globals have at that moment
            names = [symbol.name for symbol in effects.of(writer).rebinds]
            names += [dotted.rpartition(".")[2] for dotted in effects.of(writer).patches]
            return bool(names and other is not writer.unit and (other.stars or self.code.mentioning(other, *names)))
        return isinstance(other, Statement) and _runs_code(self.draft, other) and effects.may_affect(writer, other)

    def _check_optional(self, entry: Unit, before: Run, after: Run) -> None:
        """What code imports only when needed, or only if it can, may be missing, slow or meant to fail."""
        gained = [step for step in after if step not in before]
        fallible = [step for step in (*gained, *(step for step in before if step not in after)) if _may_fail(step)]
        for statement, imported, is_in_with in self._optional_imports:
            if not (fallible or is_in_with):
                continue
            steps = imported_steps(self.code, statement.unit, imported)
            if fallible and entry in steps and entry in after and imported.flags & (OPTIONAL | CAUGHT):
                reason = f"this tests whether {entry.label} loads, which {_label(fallible[0])} may decide"
                self.draft.risk((statement.unit, imported.start), reason)
            elif statement.unit in before or not imported.flags & LATE:
                reached = {*steps, *(step for unit in steps if isinstance(unit, Unit) for step in self._runs(unit))}
                for step in [step for step in gained if step in reached and (is_in_with or _may_fail(step))][:1]:
                    reason = f"this import is optional, and {_label(step)} would now always run with {entry.label}"
                    self.draft.risk((statement.unit, imported.start), reason)

    @cached_property
    def _optional_imports(self) -> list[tuple[Statement, Import, bool]]:
        """Each with whether a `with`, such as `mock.patch`, may have changed what it finds."""
        nested = (block for block in self.code.mentions("import") if block.part.kind not in ("import", "main"))
        return [(block, imported, _is_in_with(block, imported)) for block in nested for imported in block.imports]


def _unknown_libraries(run: Run, other_run: Run) -> list[str]:
    """Those that only `run` imports."""
    return [step for step in run if isinstance(step, str) and step not in other_run and not is_known(step)]


def _is_in_with(statement: Statement, imported: Import) -> bool:
    nodes = ast.walk(statement.syntax.root) if "with " in statement.code else ()
    spans = (statement.syntax.span(node) for node in nodes if isinstance(node, ast.With))
    return any(start < imported.start < end for start, end in spans)


def _may_fail(step: Step) -> bool:
    if isinstance(step, str):
        return not stdlib.always_imports(step)
    return isinstance(step, Statement) and step.part.active and step.part.kind == "statement"


def _label(step: Step) -> str:
    if isinstance(step, Statement | Call):
        return f"the code at {(step if isinstance(step, Statement) else step.statement).place()}"
    return f"the import of {step if isinstance(step, str) else step.label}"
