"""Links again and again, with more carried each time, until no doubt is left."""

from collections.abc import Iterator

from jodpy.effects import SideEffect
from jodpy.errors import Refusal, UsageError
from jodpy.link.attempt import Attempt
from jodpy.link.carry.cargo import Cargo
from jodpy.link.carry.data import Data, names_module
from jodpy.link.carry.doubts import Doubt, is_shipped
from jodpy.link.name.naming import Names
from jodpy.link.name.visible import carry_visible_changes
from jodpy.link.plan import Plan
from jodpy.link.select.bodies import is_job_like
from jodpy.link.select.completeness import Completeness
from jodpy.program.graph import Binder, Binding, Statement, Symbol, Unit
from jodpy.program.loader import Package
from jodpy.program.reflection import Kind, reflections_in
from jodpy.program.splice import Edit
from jodpy.source.model import GUARDED, OPTIONAL
from jodpy.store.modules import Module


class Division:
    """The division of a build into what is linked and what is carried."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.attempt = self.first = Attempt(plan)
        self.cargo = Cargo(self.first.resolver)
        self.notes: list[str] = []
        self.excused: set[Symbol] = set()  # the names that may be unbound in the script, as in the sources
        self._weighed = 0  # how many of the attempt's doubts
        self._scripts = [root.unit for root, _ in self.first.roots if _has_job(root.unit)]
        self._jobs_are_known = False

    def settle(self) -> tuple[Names, Data]:
        self._carry_as_asked()
        while not (result := self._try()):
            self.attempt, self._weighed = self._attempt_with(list(self.cargo.packages)), 0
        return result

    def _attempt_with(self, carried: list[Package]) -> Attempt:
        names = {package: next(iter(names)) for package, names in self.cargo.import_names.items()}
        return Attempt(self.plan, self.first, carried, names)

    def _try(self) -> tuple[Names, Data] | None:
        """None as soon as something must be carried that this attempt links."""
        selection = self.attempt.selection
        if not selection.run(self._must_carry_more):
            return None
        self.excused = Completeness(selection, self.cargo.roots).check()
        if self._must_carry_more():
            return None
        names = self.attempt.names()
        for statement in names.layout.late_statements():
            reason = f"{statement.unit.name} does work as it loads, and is imported in a function or a branch"
            selection.carry(statement.unit, reason, statement)
        carry_visible_changes(names)
        self._follow_imports_of_cargo()
        if self._must_carry_more():
            return None
        data = self._data()
        return None if self._must_carry_more() else (names, data)

    def _must_carry_more(self) -> bool:
        cargo, selection = self.cargo, self.attempt.selection
        for doubt in selection.doubts[self._weighed :]:
            cargo.add(doubt, self.attempt.resolver)
        self._weighed = len(selection.doubts)
        self._leave_out_jobs()
        cargo.close()
        if seer := cargo.seer:
            units = dict.fromkeys(statement.unit for statement in selection.uses)
            seen = Doubt(f"{seer.reason}, which can look at any module", seer.place, list(filter(cargo.is_own, units)))
            cargo.add(seen, self.attempt.resolver)
            self._leave_out_jobs()
            cargo.close()
        return cargo.packages.keys() != self.attempt.loader.carried

    def _carry_as_asked(self) -> None:
        loader = self.first.loader
        for given in self.plan.recipe.carry:
            found = loader.named(Package(given, False)) or loader.named(Package(given, True))
            found = found or next((unit for unit in loader.loaded if names_module(given, unit)), None)
            if found is None or found.is_loose:
                remedy = "`jod ls --kind module` lists the stored modules."
                raise UsageError(f"--carry {given}: no module or package of that name is stored", remedy)
            self.cargo.carry_all(found, Doubt("`--carry` names it", "", []))

    def _follow_imports_of_cargo(self) -> None:
        """Tell the cargo which of its modules the linked code imports."""
        attempt, loader = self.attempt, self.attempt.loader
        for stand_in, unit in loader.stand_ins.items():
            entry = self.first.loader.entry if unit.module is self.plan.main else None
            if stand_in.began:
                self.cargo.carry(entry or self.cargo.twin(unit, attempt.resolver), Doubt("", "", []))
        for binding in [node for node in attempt.selection.kept if isinstance(node, Binding)] if loader.carried else ():
            unit, found = binding.statement.unit, binding.found
            if units := loader.find_carried(unit, found.module, found.name):
                self.cargo.note_import(units, attempt.resolver)
                is_needed = not found.flags & (OPTIONAL | GUARDED) and unit not in attempt.selection.importing.strict
                doubt = Doubt(f"{unit.label} imports it", binding.statement.place(), [])
                self.cargo.carry(self.cargo.twin(units[-1], attempt.resolver), doubt, is_needed)

    def _data(self) -> Data:
        selection, first = self.attempt.selection, self.first
        reflections = [found for found in selection.reflections if found.kind is Kind.FILE] + self.cargo.reflections
        is_asked = reflections or self.plan.recipe.include or self.plan.texts
        linked = list(self._in_first(list(selection.uses))) if is_asked else []
        data = Data(self.plan, self.cargo, linked, {first.resolver.origin(symbol) for _, symbol in first.roots})
        data.decide(reflections)
        return data

    def _in_first(self, statements: list[Statement]) -> Iterator[Statement]:
        numbers: dict[Unit, set[int]] = {}
        for statement in statements:
            numbers.setdefault(statement.unit, set()).add(statement.number)
        for unit in (unit for unit in numbers if not unit.generated):
            twin = self.cargo.twin(unit, self.attempt.resolver)
            self.first.loader.load_top(twin)
            yield from (statement for statement in twin.statements if statement.number in numbers[unit])

    # ---- scripts ----

    def _leave_out_jobs(self) -> None:
        """Taking a word from a script does not run its job, even if the script is carried.

        A script is carried with any of the user's code, since only while that is linked can its calls be judged.
        """
        if self._jobs_are_known or not self._scripts:
            return
        installed = [package for package in self.cargo.packages if self.cargo.is_library(package)]
        if not (own := [package for package in self.cargo.packages if package not in installed]):
            return
        self._jobs_are_known = True
        attempt = self._attempt_with(installed)
        attempt.selection.run()
        for unit in attempt.selection.importing.quiet:
            if job := _job_of(attempt, unit):
                self.cargo.left_out.update((unit.module, statement.number) for statement in job)
                lines = [f"  dropped {statement.place()}: {statement.headline}" for statement in job]
                heading = f"{unit.name} is a script; its job is left out of the carried file:"
                self.notes.append("\n".join([heading, *lines]))
        for unit in self._scripts:
            self.cargo.carry(unit, Doubt(f"it is a script, and may set up {own[0].name}, which is carried", "", []))

    # ---- what the options change in carried files ----

    def edits(self) -> tuple[dict[Module, list[Edit]], list[Refusal]]:
        """Those that leave out a script's job, and that replace the nouns of `--define` and of a group's header."""
        texts: dict[Statement, str] = {}
        refusals = []
        edits: dict[Module, list[Edit]] = {}
        for unit in filter(self.attempt.is_carried, self.first.loader.loaded if self.cargo.packages else ()):
            assert unit.module
            for statement in unit.statements:
                texts |= {statement: "pass"} if self.cargo.is_left_out(statement) else {}
                edits.setdefault(unit.module, []).extend(Edit(*span, "") for span in statement.omitted)
        for (unit, name), symbol in self.first.resolver.replacements.items():
            if self.attempt.is_carried(unit):
                refusals += _replace_noun(unit, name, symbol, texts)
        for statement, text in texts.items():
            assert statement.unit.module
            blank_lines = "\n" * (statement.code.count("\n") - text.count("\n"))
            edit = Edit(statement.part.code, statement.part.end, text + blank_lines)
            edits.setdefault(statement.unit.module, []).append(edit)
        return edits, refusals


def _has_job(unit: Unit) -> bool:
    return unit.is_script and not unit.is_entry and not is_shipped(unit) and any(map(is_job_like, unit.statements))


def _job_of(attempt: Attempt, unit: Unit) -> list[Statement]:
    """The statements of a script's job: what acts outside, the input that feeds it, and what needs their results."""
    selection, resolver = attempt.selection, attempt.resolver
    body = selection.importing.quiet[unit]
    dropped = [statement for statement in unit.statements if statement not in selection.kept]
    sources = {statement: _sources(attempt, statement) for statement in dropped}
    job = set(filter(selection.importing.is_declared_job, dropped))
    fed: set[Binder] = set()
    for statement in reversed(dropped):
        acts = selection.analysis.of(statement).outside & (SideEffect.OUTPUT | SideEffect.WRITE | SideEffect.ARGUMENTS)
        sets_up = is_job_like(statement) and any(found.may_write for found in reflections_in(resolver, statement))
        if body.is_job(statement) and (acts or statement in fed or not (statement.part.binds or sets_up)):
            job.add(statement)
        if statement in job or statement in fed:
            fed.update(binder for binders in sources[statement] for binder in binders)
    for statement in dropped:
        if any(job.issuperset(binders) for binders in sources[statement]):
            job.add(statement)
    return [statement for statement in dropped if statement in job]


def _sources(attempt: Attempt, statement: Statement) -> list[list[Binder]]:
    """For each global of its module that a statement reads as it loads, the statements that may have bound it."""
    uses = (use for use in attempt.resolver.uses(statement) if use.at_load_time and use.reads)
    symbols = (use.symbol for use in uses if use.symbol.unit is statement.unit and not use.symbol.home)
    return list(filter(None, (attempt.selection.binders.before(statement, symbol) for symbol in symbols)))


def _replace_noun(unit: Unit, name: str, symbol: Symbol, texts: dict[Statement, str]) -> list[Refusal]:
    """Put the new value in place of each statement that makes the noun."""
    sources = [binder for binder in symbol.binders if isinstance(binder, Statement)]
    names = {ref.chain[0] for source in sources for ref in source.detail.refs} - {name}
    if len(sources) != 1 or names & {*symbol.unit.sites, *symbol.unit.links, *unit.sites}:
        cause = f"the header replaces {unit.name}.{name} by more than a literal, and {unit.name} is carried"
        return [Refusal(cause, f"Assign a literal, or use `--define {name}=VALUE`.", unit.sites[name][0][0].place())]
    assignment = sources[0].code.strip()
    for statement in unit.changers.get(name, ()):
        texts |= {statement: "pass"} if set(statement.part.changes) == {name} and not statement.part.binds else {}
    for statement, _ in unit.sites[name]:
        is_alone = set(statement.part.binds) == {name} and not statement.part.imports
        texts[statement] = assignment if is_alone else f"{texts.get(statement, statement.code)}\n{assignment}"
    return []
