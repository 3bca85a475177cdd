"""Partitions a build into linked and carried code: links, carries what bails out, and repeats to a fixed point."""

from collections.abc import Iterator

from jodpy.errors import Refusal, UsageError
from jodpy.link.attempt import Attempt
from jodpy.link.bailouts import Bailout
from jodpy.link.bailouts.reflection import reflections_to_weigh
from jodpy.link.carry.data import Data
from jodpy.link.carry.files import Files
from jodpy.link.carry.missed import isolated_children, passed_over, unstored_modules
from jodpy.link.carry.model import Shipment
from jodpy.link.carry.packages import CarriedSet, Reach, key_of
from jodpy.link.name.naming import Names
from jodpy.link.select.completeness import Completeness
from jodpy.link.select.jobs import has_job, job_of, modules_set_up_by, questions_about
from jodpy.program.graph import Binding, Statement, Symbol, Unit
from jodpy.program.loader import Package
from jodpy.program.reflection import Kind
from jodpy.source.model import GUARDED, OPTIONAL
from jodpy.store.modules import Module


class Partition:
    def __init__(self, first: Attempt) -> None:
        self.plan, self.attempt, self.first = first.plan, first, first
        self.carried = CarriedSet(first.resolver, first.import_roots)
        self._weighed = 0  # how many of the attempt's bailouts were added to `carried`
        self._scripts = [root.unit for root, _ in self.first.roots if has_job(root.unit)]
        self._set_ups: dict[Unit, set[Module | None]] | None = None  # the modules that each script's set-up names
        self._questions: dict[Unit, list[Refusal]] = {}  # about each script's job, asked if the script is carried

    def settle(self) -> tuple[Names, Data]:
        self._carry_as_asked()
        while not (result := self._try()):
            self.attempt, self._weighed = self._attempt_with(list(self.carried.packages)), 0
        return result

    def ship(self) -> tuple[Names, Shipment]:
        names, data = self.settle()
        files = Files(self.carried, data, {unit.module for unit in self.attempt.loader.stand_ins.values()})
        contents = files.contents()
        scripts = filter(self.attempt.is_carried, self._questions)
        questions = [question for script in scripts for question in self._questions[script]]
        reflections = [*self.attempt.selection.reflections, *self.carried.reflections]
        missed = [*isolated_children(self.carried), *unstored_modules(self.carried, reflections, files.data_paths)]
        notes = [*self.carried.notes, *passed_over(self.carried), *files.notes, *data.notes]
        return self._with_file_names(names, data, files), Shipment(
            contents,
            files.held,
            [*questions, *self.carried.refusals, *data.refusals, *files.refusals, *missed],
            [*self._notes(), *self._notes_on_names(), *notes],
            list(self.carried.outside_imports),
            files.data_paths,
            files.needs_script_variable,
            self.carried.is_shared,
            list(data.folders_beside),
        )

    def _with_file_names(self, names: Names, data: Data, files: Files) -> Names:
        """Put an expression in place of each `__file__` of linked code that does not mean the script."""
        sources = {(key_of(found.statement), found.span): files.linked_source(found) for found in data.file_uses}
        symbols: dict[str, Symbol] = {}
        for statement, uses in self.attempt.selection.uses.items():
            for position, use in enumerate(uses):
                if source := sources.get((key_of(statement), use.span)):
                    symbol = symbols.setdefault(source, Symbol(statement.unit, "source_file"))
                    symbol.constant, uses[position] = source, use.replaced_by(symbol, use.span[1])
        return self.attempt.names() if symbols else names

    def _attempt_with(self, packages: list[Package]) -> Attempt:
        return Attempt(self.plan, self.first, packages, self.carried.short_names())

    def _try(self) -> tuple[Names, Data] | None:
        """None if this attempt links something that has to be carried."""
        if not (names := self.attempt.link(self._must_carry_more)):
            return None
        self._follow_linked_imports()
        self._follow_names_of_plug_ins()
        if self._must_carry_more():
            return None
        while True:  # a path may lead to more modules, which have paths of their own
            known, data = len(self.carried.statements), self._data()
            if self._must_carry_more():
                return None
            if len(self.carried.statements) == known:
                return names, data

    def _must_carry_more(self) -> bool:
        carried, selection = self.carried, self.attempt.selection
        for bailout in selection.bailouts[self._weighed :]:
            carried.add(bailout, self.attempt.resolver)
        self._weighed = len(selection.bailouts)
        self._leave_out_jobs()
        carried.close()
        if seen := carried.inspection:
            units = list(filter(carried.is_own, selection.importing.live))
            reason = f"{seen.reason}, which can look at any module"
            carried.add(Bailout(reason, seen.place, units), self.attempt.resolver)
            self._leave_out_jobs()
            carried.close()
        loader = self.attempt.loader
        return carried.packages.keys() != loader.carried or carried.short_names() != loader.import_names

    def _carry_as_asked(self) -> None:
        loader = self.first.loader
        for given in self.plan.recipe.carry:
            found = loader.named(Package(given, False)) or loader.named(Package(given, True))
            found = found or next((unit for unit in loader.loaded if unit.answers_to(given)), None)
            if found is None or found.is_loose:
                remedy = "`jod ls --kind module` lists the stored modules."
                raise UsageError(f"--carry {given}: no module or package of that name is stored", remedy)
            self.carried.carry_all(found, Bailout("`--carry` names it", "", []))

    def _follow_linked_imports(self) -> None:
        """Note which of the carried modules the linked code imports."""
        attempt, loader = self.attempt, self.attempt.loader
        for stand_in, unit in loader.stand_ins.items():
            entry = self.first.loader.entry if unit.module is self.plan.main else None
            if stand_in.began:
                self.carried.carry(entry or self.carried.twin(unit, attempt.resolver), Bailout("", "", []))
        for binding in [node for node in attempt.selection.kept if isinstance(node, Binding)]:
            unit, found = binding.statement.unit, binding.found
            if units := loader.find_carried(unit, found.module, found.name):
                self.carried.note_import(unit, units, attempt.resolver)
                is_needed = not found.flags & (OPTIONAL | GUARDED) and unit not in attempt.selection.importing.strict
                bailout = Bailout(f"{unit.label} imports it", binding.statement.place(), [])
                twin = self.carried.twin(units[-1], attempt.resolver)
                self.carried.carry(twin, bailout, Reach.SURE if is_needed else Reach.NAMED)

    def _follow_names_of_plug_ins(self) -> None:
        """A carried library may import another by the name that the user's code gives it, as in `extensions=["x"]`."""
        carried = self.carried
        statements = [*self.attempt.selection.uses, *carried.statements] if carried.distributions else []
        for statement in (statement for statement in statements if carried.is_own(statement.unit)):
            for name in sorted({text for _, text in statement.syntax.strings()} - {*self.plan.recipe.external}):
                module = carried.loader.finder.own.module(name) if name.isidentifier() else None
                if module and carried.roots.distribution_of(module):
                    carried.carry_all(carried.loader.unit(module), Bailout("a string names it", statement.place(), []))

    def _data(self) -> Data:
        selection, first = self.attempt.selection, self.first
        may_find_files = self.carried.reflections or any(
            found.kind in (Kind.FILE, Kind.RESOURCES) or self.carried.own_units() for found in selection.reflections
        )
        linked = list(self._in_first(list(selection.uses))) if may_find_files or self.plan.recipe.include else []
        keys = {key_of(found.statement) for found in selection.reflections}
        statements = (statement for statement in linked if key_of(statement) in keys)
        found = [found for statement in statements for found in reflections_to_weigh(first.resolver, statement)]
        data = Data(self.plan, self.carried, linked, {first.resolver.origin(symbol) for _, symbol in first.roots})
        data.decide(found + self.carried.reflections)
        return data

    def _in_first(self, statements: list[Statement]) -> Iterator[Statement]:
        """The same statements in the first attempt, whose names lead into carried code too."""
        numbers: dict[Unit, set[int]] = {}
        for statement in statements:
            numbers.setdefault(statement.unit, set()).add(statement.number)
        for unit in (unit for unit in numbers if not unit.generated):
            twin = self.carried.twin(unit, self.attempt.resolver)
            if not twin.began:
                self.first.loader.load_top(twin)
            yield from (statement for statement in twin.statements if statement.number in numbers[unit])

    def _notes_on_names(self) -> Iterator[str]:
        """Linked code is refused for a name that nothing defines, but carried code may make it as it runs."""
        if not self.carried.own_units():
            return
        writers = [found for found in self.carried.reflections if found.may_write]
        undefined = dict(Completeness(self.first.selection, self.first.import_roots).undefined())
        for symbol, place in undefined.items():
            is_made = any(found.may_reach(symbol.unit, symbol.name) or found.kind is Kind.BUILTINS for found in writers)
            if self.carried.is_own(symbol.unit) and not (is_made or symbol.unit.is_notebook):
                yield f"{place}: {symbol.unit.name} has no {symbol.name}, so the job will probably fail there"

    # ---- scripts ----

    def _leave_out_jobs(self) -> None:
        """Taking a word from a script does not run its job, even if the script is carried."""
        carried, loader = self.carried, self.first.loader
        if not self._scripts or all(map(carried.is_library, carried.packages)):
            return
        if self._set_ups is None:
            self._set_ups = self._find_jobs()
        for script, modules in self._set_ups.items():
            units = (loader.unit(module) for module in modules if module)
            if names := sorted(unit.name for unit in units if loader.package_of(unit) in carried.packages):
                # Only while that code is linked can the script's calls to it be told from its job.
                carried.carry(script, Bailout(f"its top level sets up {names[0]}, which is carried", "", []))

    def _find_jobs(self) -> dict[Unit, set[Module | None]]:
        """Tell each script's job from its set-up, with all the user's code linked."""
        attempt = self._attempt_with(list(filter(self.carried.is_library, self.carried.packages)))
        attempt.selection.run()
        set_ups = {}
        for unit in attempt.selection.importing.quiet:
            script, job = self.carried.twin(unit, attempt.resolver), job_of(attempt.selection, unit)
            self.carried.left_out.update(map(key_of, job))
            self._questions[script] = questions_about(attempt.selection, unit, job)
            set_ups[script] = modules_set_up_by(attempt.selection, unit, job)
        return set_ups

    def _notes(self) -> Iterator[str]:
        for unit in filter(self.attempt.is_carried, self._set_ups or ()):
            job = filter(self.carried.is_left_out, unit.statements)
            if lines := [f"  dropped {statement.place()}: {statement.headline}" for statement in job]:
                yield "\n".join([f"{unit.name} is a script; its job is left out of the carried file:", *lines])
