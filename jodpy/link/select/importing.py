"""Keeps what importing the roots would do by itself: side effects, checks, and imports made for their effect."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TypeVar

from jodpy.effects import Effects, SideEffect
from jodpy.effects.abstract import AbstractObject, Instance, reachable, within
from jodpy.effects.queries import is_check
from jodpy.errors import Refusal
from jodpy.link.select.bodies import Body, Selector
from jodpy.link.select.changers import SUBCLASSES
from jodpy.link.select.libraries import Libraries, is_for_effect
from jodpy.link.select.observers import Observers
from jodpy.program import stdlib
from jodpy.program.graph import Binding, Missing, Node, Statement, Symbol, Unit, conditional_closure, statement_of
from jodpy.source.model import NESTED, OPTIONAL, UNUSED, Import

N = TypeVar("N", bound=Node)


class Importing:
    def __init__(self, selection: Selector) -> None:
        self.selection, self.resolver, self.analysis = selection, selection.resolver, selection.analysis
        self.libraries = Libraries(selection)
        self._observers = Observers(self.analysis, self.libraries)
        self.live: dict[Unit, None] = {}  # the modules whose effects count
        self.quiet: dict[Unit, Body] = {}  # the scripts among them whose job is left out
        self.strict: set[Unit] = set()  # optional modules, which must fail to load where the sources would
        self._waiting: list[Unit] = []
        self._woken: set[Unit] = set()
        self._guarded: dict[Unit, Statement] = {}  # modules imported in a `try`, with that statement
        self._sites: list[Statement] = []  # statements that import only on some condition
        self._seen = 0  # how many of the kept nodes were searched for outside names and for objects that are let go
        self._doubtful: dict[Statement, str] = {}  # statements to keep, with the unknown code that each runs
        self._kept_in_doubt: set[Node] = set()

    def enter(self, units: Iterable[Unit]) -> None:
        """From now on, the effects of these modules and of all that they import count."""
        pending = list(units)
        for unit in pending:
            if unit not in self.live:
                self.live[unit] = None
                self._waiting.append(unit)
                pending += unit.imported

    def run_in_full(self, units: list[Unit]) -> None:
        """Kept code imports these, so a script among them runs its body."""
        self.enter(units)
        self._woken.update(units)
        self._waiting += [unit for unit in units if self.quiet.pop(unit, None)]

    def catch_up(self) -> bool:
        """Analyse the modules that were entered, and keep or note what each statement does."""
        waiting, self._waiting = self._waiting, []
        if waiting:
            self.analysis.catch_up()
        for unit in waiting:
            if unit.is_script and not unit.is_entry and unit not in self._woken:
                self.quiet[unit] = Body(unit, self.selection)
        for statement in sorted((found for unit in waiting for found in unit.statements), key=lambda found: found.time):
            self._keep_if_asked(statement)
            if not self.is_declared_job(statement):
                self._consider_imports(statement)
                self._consider_effects(statement)
        return bool(waiting)

    def is_declared_job(self, statement: Statement) -> bool:
        unit = statement.unit
        runs_body = unit.is_entry or (unit.is_script and unit not in self.quiet)
        return statement.part.declared("body") is not None and not runs_body

    def is_left_out(self, statement: Statement) -> bool:
        """Whether the user has said so: it is declared to be the job, or builds a noun that the build replaces."""
        names = {*statement.part.changes, *statement.part.binds}
        replaced = {name for name in names if (statement.unit, name) in self.resolver.replacements}
        return self.is_declared_job(statement) or (bool(replaced) and replaced >= set(statement.part.changes))

    def _keep_if_asked(self, statement: Statement) -> None:
        unit, part, keep = statement.unit, statement.part, self.selection.keep
        marked = part.declared("keep") is not None
        if part.kind == "import":
            return
        if unit.whole or marked:
            keep(statement, None, "is marked `# jod: keep`" if marked else "is part of the script")
        elif unit.is_entry and (part.kind == "main" or (statement.is_job_like and self._is_entrys_work(statement))):
            keep(statement, None, "is the entry point's body")

    def _is_entrys_work(self, statement: Statement) -> bool:
        """Whether the entry module must run a statement. If it has a main block, an unneeded noun can still go."""
        effects = self.analysis.of(statement)
        makes_noun = statement.part.binds or effects.changes or effects.rebinds
        reaches_out = effects.raises or effects.outside & ~SideEffect.ENVIRONMENT
        return not statement.unit.has_main or not makes_noun or bool(reaches_out)

    # ---- side effects ----

    def _consider_effects(self, statement: Statement) -> None:
        effects, body = self.analysis.of(statement), self.quiet.get(statement.unit)
        body = body if statement.is_job_like else None
        conditional = any(found.flags & NESTED and statement.loads[found] for found in statement.part.imports)
        if conditional or (effects.imports and not body):
            self._sites.append(statement)
        if (not statement.part.active and effects.is_inert) or self.is_left_out(statement):
            return
        touched = body.held_by(statement) if body else effects.touches
        self.selection.changers.add(statement, set() if statement.unit.is_shipped else touched)
        if effects.configures:
            self._observers.hooks.add(effects)
        elif not (effects.outside & SideEffect.ACTS or (body and body.may_be_job(statement))):
            self._observers.add_harmless(statement)
        if body is None:
            self.enter(effects.imports)
            self._keep_if_active(statement, effects)
        elif body.configures(statement):
            self.selection.keep(statement, None, "is configuration")

    def _keep_if_active(self, statement: Statement, effects: Effects) -> None:
        if (acts := effects.outside & SideEffect.ACTS) == SideEffect.UNKNOWN:
            self._doubtful[statement] = next(filter(None, effects.unknown_calls), "code that is not known")
        elif acts:
            self.selection.keep(statement, None, "has a side effect")
        elif is_check(statement, effects):
            self.selection.keep(statement, None, "may stop the import")
        elif effects.makes_behaviour and not statement.unit.is_shipped:
            self._doubtful[statement] = "the methods of an instance"
        elif statement.unit.conditional and _depends_on_its_time(statement, effects):
            self.selection.keep(statement, None, "may run at any time")

    def _keep_releases(self, maker: Statement) -> None:
        """A finalizer or a weak reference can tell when an object is let go, so keep what unbinds it."""
        if not maker.part.active:
            return
        body = self.quiet.get(maker.unit)
        for name in maker.part.binds:
            symbol = self.resolver.own_symbol(maker.unit, name)
            later = [binder for binder in symbol.binders if statement_of(binder).number > maker.number]
            if later and not all(map(self.analysis.is_plain, reachable(self.analysis.ever.get(symbol, ()), set()))):
                for binder in later:
                    if not (body and isinstance(binder, Statement) and body.may_be_job(binder)):
                        self.selection.keep_binder(binder, symbol)

    # ---- imports, whether or not their names are needed ----

    def _consider_imports(self, statement: Statement) -> None:
        body, keep = self.quiet.get(statement.unit), self.selection.keep
        marked = statement.part.kind == "import" and statement.part.declared("keep") is not None
        for found in statement.part.imports:
            if found.scope:
                continue
            source, in_job = self.resolver.imported_module(statement, found), bool(body and body.has_job)
            if source is None and marked:
                keep(self.libraries.binding(statement, found), None, "is marked `# jod: keep`")
            elif source is None and statement.unit.conditional and not stdlib.has(found.module, found.name):
                keep(self.libraries.binding(statement, found), None, "may stop the import")
            elif source is None:
                self.libraries.add(statement, found, in_job and not is_for_effect(statement, found))
            elif statement.part.kind == "import" and (marked or found.flags & UNUSED or not in_job):
                self.run_in_full(statement.loads[found])
            if isinstance(source, Unit) and found.name and "__getattr__" in source.sites:
                names = [found.name] if found.name != "*" else self.resolver.listed_exports(source) or []
                members = (self.resolver.member(source, name) for name in names)
                if lazy := [member.name for member in members if isinstance(member, Symbol) and not member.is_defined]:
                    self.selection.carry(source, f"its `__getattr__` supplies {lazy[0]}", statement)

    # ---- decisions that depend on all that is kept ----

    def settle(self, occupied: set[Unit]) -> None:
        """Keep what the kept code turns out to notice. `occupied` has the modules with kept statements."""
        selection, libraries = self.selection, self.libraries
        before = len(selection.kept)
        self._keep_failures()
        for node in list(selection.kept)[self._seen :]:
            self._seen += 1
            if isinstance(node, Statement) and node.part.kind != "delete":
                libraries.note_uses(node)
                self._keep_releases(node)
                if SUBCLASSES in node.code:
                    selection.changers.note_listing(node)
        self._carry_finalizers()
        self._keep_subclasses()
        for statement, observer in self._observers.noticed():
            selection.keep(statement, None, f"may be noticed by {observer}")
        for site in [site for site in self._sites if site not in selection.kept]:
            loads = conditional_closure([*site.imported, *self.analysis.of(site).imports])
            if deciding := next((unit for unit in loads if unit in occupied), None):
                selection.keep(site, None, f"decides whether {deciding.name} is imported")
        if len(selection.kept) == before:  # last, so that `notes` can name the libraries that only these need
            self._keep_in_doubt(self._doubtful)
        if len(selection.kept) == before:
            self._keep_in_doubt({found: f"the import of {found.found.module}" for found in libraries.doubtful()})

    def _keep_subclasses(self) -> None:
        selection, uses_unknown = self.selection, self.libraries.uses_unknown()
        selection.changers.watch_subclasses(
            lambda base: not base.unit.is_shipped and (uses_unknown or selection.is_root(base))
        )
        if not selection.changers.lists_outside_subclasses:
            return
        for unit in self.live:
            for statement in unit.statements:
                if statement.part.kind == "class" and not self.is_left_out(statement):
                    selection.keep(statement, None, "may be listed as a subclass")

    def _carry_finalizers(self) -> None:
        """When a finalizer runs depends on every global that holds its object, and at exit on the order of modules."""
        scopes = (scope for statement in self.selection.uses for scope in statement.detail.scopes)
        held = self.analysis.ever.items() if any("__del__" in scope.names for scope in scopes) else ()
        holders = [symbol for symbol, values in held if any(map(_has_finalizer, within(values)))]
        is_spread = len({symbol.unit for symbol in holders}) > 1
        for symbol in (symbol for symbol in holders if is_spread or symbol in self.selection.rebound):
            self.selection.carry(symbol.unit, f"the finalizer of {symbol.name} could run at another time", None)

    def _keep_in_doubt(self, doubtful: Mapping[N, str]) -> None:
        for node in [node for node in doubtful if node not in self.selection.kept]:
            self._kept_in_doubt.add(node)
            self.selection.keep(node, None, f"may have a side effect, through {doubtful[node]}")

    def fail_as_before(self, guard: Statement, found: Import) -> None:
        """Note an import inside a `try`. The program can tell whether it fails, so its failures must be kept."""
        for unit in conditional_closure(guard.loads[found]):
            self._guarded.setdefault(unit, guard)
            if found.flags & OPTIONAL:
                self.strict.add(unit)

    def _keep_failures(self) -> None:
        """Keep the statements of those modules that may raise what is caught."""
        for unit, guard in self._guarded.items():
            for statement in unit.statements:
                if statement.part.active and not self.is_left_out(statement):
                    self.selection.keep(statement, guard, "tests whether it can run")
                if unit in self.strict:
                    self._keep_failing_imports(statement, guard)

    def _keep_failing_imports(self, statement: Statement, guard: Statement) -> None:
        for found in statement.part.imports:
            source = self.resolver.imported_module(statement, found)
            if found.name != "*" and (isinstance(source, Missing) or (source is None and found.name)):
                self.selection.keep(self.resolver.binding(statement, found), guard, "tests whether it can")

    # ---- what the user is told ----

    def ask(self) -> None:
        for unit, body in self.quiet.items():
            dropped = [statement for statement in unit.statements if statement not in self.selection.kept]
            for question in self.questions(body, dropped):
                self.selection.refuse(question)

    def questions(self, body: Body, dropped: list[Statement]) -> list[Refusal]:
        """A refusal for each of these statements that the kept code may miss, unless the user has left it out."""
        if not (undecided := [found for found in dropped if found.is_job_like and not self.is_left_out(found)]):
            return []
        from jodpy.link.select.questions import Questions  # most builds take nothing from a script

        return Questions(body, self.selection).about(undecided)

    def notes(self) -> Iterator[str]:
        yield from filter(None, (body.report() for body in self.quiet.values()))
        yield from dict.fromkeys(self.libraries.notes())
        for library, bindings in sorted(self.libraries.kept().items()):
            causes = [self._first_cause(binding) for binding in bindings]
            first = bindings[0]
            is_carried = self.resolver.loader.find_carried(first.statement.unit, first.found.module, first.found.name)
            if not (stdlib.is_standard(library) or is_carried) and self._kept_in_doubt.issuperset(causes):
                statement = causes[0].statement if isinstance(causes[0], Binding) else causes[0]
                assert isinstance(statement, Statement)
                yield (
                    f"{statement.place()}: {library} is required only because this may have a side effect: "
                    f"{statement.headline}\n  If it has none that the script needs, put `# jod: body` on it."
                )

    def _first_cause(self, node: Node) -> Node:
        while (parent := self.selection.kept[node][0]) in self.selection.kept:
            assert parent
            node = parent
        return node


def _has_finalizer(found: AbstractObject) -> bool:
    return isinstance(found, Instance) and "__del__" in found.cls.methods()


def _depends_on_its_time(statement: Statement, effects: Effects) -> bool:
    """Whether it matters when a statement runs. Its module loads late, so any function may have run before it."""
    foreign = (symbol for symbol in effects.reads if symbol.unit is not statement.unit)
    reads_noun = any(binder.part.kind == "statement" for symbol in foreign for binder in symbol.binders)
    return reads_noun or not effects.is_inert
