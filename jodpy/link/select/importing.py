"""Keeps what importing the roots would do by itself: side effects, checks, and imports made for their effect."""

from collections.abc import Iterable, Iterator

from jodpy.effects import SideEffect
from jodpy.effects.queries import is_check
from jodpy.link.select.bodies import Body, Selector, is_job_like
from jodpy.program import stdlib
from jodpy.program.graph import Binding, Missing, Node, Outside, Statement, Unit, statement_of
from jodpy.source.model import ALIASED, CAUGHT, NESTED, OPTIONAL, UNUSED, Import


class Importing:
    def __init__(self, selection: Selector) -> None:
        self.selection, self.resolver, self.analysis = selection, selection.resolver, selection.analysis
        self.live: dict[Unit, None] = {}  # the modules whose effects count
        self.quiet: dict[Unit, Body] = {}  # the scripts among them whose job is not run
        self.strict: set[Unit] = set()  # those that must fail to load if they did before
        self._waiting: list[Unit] = []
        self._woken: set[Unit] = set()
        self._guarded: dict[tuple[Unit, bool], Statement] = {}  # with whether any error is caught: what catches it
        self._sites: list[Statement] = []  # statements that import only on some condition
        self._stateful: list[Statement] = []  # harmless, unless kept code uses a library that can tell that they ran
        self._seen = 0  # how many of the kept nodes were searched for outside names and for objects that are let go
        self._used_names: set[str] = set()
        self._doubtful: dict[Node, str] = {}  # to be kept because nothing is known of this
        self._kept_in_doubt: set[Node] = set()
        self._unused: list[Binding] = []  # a script's outside imports that it never reads

    def enter(self, units: Iterable[Unit]) -> None:
        """From now on, the effects of these modules and of all that they import count."""
        pending = list(units)
        for unit in pending:
            if unit not in self.live:
                self.live[unit] = None
                self._waiting.append(unit)
                self.selection.binders.note_submodule_imports(unit)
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
            for statement in unit.statements:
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
        elif unit.is_entry and (part.kind == "main" or (is_job_like(statement) and self._is_entrys_work(statement))):
            keep(statement, None, "is the entry point's body")

    def _is_entrys_work(self, statement: Statement) -> bool:
        """Beside a main block, all but what can only make or change a noun."""
        effects = self.analysis.of(statement)
        makes_noun = statement.part.binds or effects.changes or effects.rebinds
        reaches_out = effects.raises or effects.outside & ~SideEffect.ENVIRONMENT
        return not statement.unit.has_main or not makes_noun or bool(reaches_out)

    # ---- side effects ----

    def _consider_effects(self, statement: Statement) -> None:
        effects, body = self.analysis.of(statement), self.quiet.get(statement.unit)
        body = body if is_job_like(statement) else None
        conditional = any(found.flags & NESTED and statement.loads[found] for found in statement.part.imports)
        if conditional or (effects.imports and not body):
            self._sites.append(statement)
        if not statement.part.active or self.is_left_out(statement):
            return
        self.selection.changers.add(statement)
        if effects.states and not effects.outside:
            self._stateful.append(statement)
        if body:
            if body.configures(statement):
                self.selection.keep(statement, None, "is configuration")
            return
        self.enter(effects.imports)
        if (acts := effects.outside & SideEffect.ACTS) == SideEffect.UNKNOWN:
            self._doubtful[statement] = next(filter(None, effects.unknown_calls), "code that is not known")
        elif acts:
            self.selection.keep(statement, None, "has a side effect")
        elif is_check(statement, effects):
            self.selection.keep(statement, None, "may stop the import")

    def _keep_releases(self, maker: Statement) -> None:
        """A finalizer or a weak reference can tell when an object is let go, so keep all that holds or drops it."""
        symbols = [self.resolver.own_symbol(maker.unit, name) for name in maker.part.binds if maker.part.active]
        body = self.quiet.get(maker.unit)
        for symbol in symbols:
            later = [binder for binder in symbol.binders if statement_of(binder).number > maker.number]
            later = [binder for binder in later if not (body and binder.part.active)]
            if not later or not self.analysis.may_be_finalized(symbol):
                continue
            for binder in later:
                self.selection.keep_binder(binder, symbol)
            for other in maker.unit.statements:
                is_between = maker.number < other.number < statement_of(later[-1]).number
                effects = self.analysis.of(other)
                may_hold = is_between and symbol in effects.reads and (other.part.binds or not effects.is_inert)
                if may_hold and not self.is_left_out(other) and not (body and body.is_job(other)):
                    self.selection.keep(other, maker, "is also held by")
                    named = (self.resolver.own_symbol(maker.unit, name) for name in other.part.binds)
                    symbols += [holder for holder in named if holder not in symbols]

    # ---- imports whose names nothing reads ----

    def _consider_imports(self, statement: Statement) -> None:
        """Such an import is there for what it does, or was forgotten."""
        marked = statement.part.kind == "import" and statement.part.declared("keep") is not None
        for found in statement.part.imports:
            if found.scope or not (marked or found.flags & UNUSED):
                continue
            if self.resolver.imported_module(statement, found) is not None:
                self.run_in_full(statement.loads[found] if statement.part.kind == "import" else [])
            elif found.name != "*" and marked:
                self.selection.keep(self.resolver.binding(statement, found), None, "is marked `# jod: keep`")
            elif found.name != "*" and not self.analysis.imports_quietly(found.module):
                binding = self.resolver.binding(statement, found)
                # In a script, one that picks a name for itself and has no comment is taken to be forgotten.
                is_named = found.name or found.flags & ALIASED
                if statement.unit in self.quiet and is_named and "#" not in statement.code:
                    self._unused.append(binding)
                else:
                    self._doubtful[binding] = f"the import of {found.module}"

    def _outside_libraries(self) -> dict[str, list[Binding]]:
        libraries: dict[str, list[Binding]] = {}
        for node in self.selection.kept:
            if isinstance(node, Binding) and isinstance(target := self.resolver.target(node), Outside):
                libraries.setdefault(target.top, []).append(node)
        return libraries

    # ---- what can be decided only when all else is ----

    def settle(self, occupied: set[Unit]) -> None:
        """`occupied` has the modules with kept statements."""
        before = len(self.selection.kept)
        self._keep_failures()
        for node in list(self.selection.kept)[self._seen :]:
            self._seen += 1
            if isinstance(node, Statement) and node.part.kind != "delete":
                self._used_names.update(map(self.resolver.outside_name, self.resolver.uses(node)))
                self._keep_releases(node)
        for statement in self._stateful:
            if state := next(filter(self._is_in_use, self.analysis.of(statement).states), ""):
                self.selection.keep(statement, None, f"may change what {state} does")
        libraries = self._outside_libraries() if self._unused else {}
        for binding in self._unused:
            if binding.found.module.partition(".")[0] in libraries:  # it may extend a library that is in use
                self._doubtful[binding] = f"the import of {binding.found.module}"
        for site in [site for site in self._sites if site not in self.selection.kept]:
            loads = _conditional_closure([*site.imported, *self.analysis.of(site).imports])
            if deciding := next((unit for unit in loads if unit in occupied), None):
                self.selection.keep(site, None, f"decides whether {deciding.name} is imported")
        if len(self.selection.kept) == before:  # these come last, so that it can be told what only they need
            for doubtful in [node for node in self._doubtful if node not in self.selection.kept]:
                self._kept_in_doubt.add(doubtful)
                self.selection.keep(doubtful, None, f"may have a side effect, through {self._doubtful[doubtful]}")

    def _is_in_use(self, module: str) -> bool:
        """Whether kept code names an outside module or something in it."""
        package = module.partition(".")[0]
        return package in self._used_names or any(f"{name}.".startswith(f"{module}.") for name in self._used_names)

    def fail_as_before(self, guard: Statement, found: Import) -> None:
        """Under an `except`, whether a module loads at all is part of the result."""
        for unit in _conditional_closure(guard.loads[found]):
            self._guarded.setdefault((unit, bool(found.flags & CAUGHT)), guard)
            if found.flags & OPTIONAL:
                self.strict.add(unit)

    def _keep_failures(self) -> None:
        """Keep the statements of those modules that may raise what is caught."""
        keep = self.selection.keep
        for (unit, anything), guard in self._guarded.items():
            for statement in unit.statements:
                risky = [found for found in statement.part.imports if self._may_fail(statement, found)]
                if statement.part.kind == "import":
                    for found in [found for found in risky if found.name != "*" and unit in self.strict]:
                        keep(self.resolver.binding(statement, found), guard, "tests whether it can")
                elif any(not found.flags & OPTIONAL for found in risky) or self._may_raise(statement, anything):
                    keep(statement, guard, "tests whether it can run")

    def _may_raise(self, statement: Statement, anything: bool) -> bool:
        if not statement.part.active or statement.part.imports:
            return False
        effects = self.analysis.of(statement)
        takes_attribute = any("." in name and not name.startswith("builtins.") for name in effects.outside_names)
        return anything or takes_attribute or bool(effects.raises)

    def _may_fail(self, statement: Statement, found: Import) -> bool:
        source = self.resolver.imported_module(statement, found)
        return isinstance(source, Missing) or (source is None and not stdlib.always_imports(found.module))

    # ---- what the user is told ----

    def ask(self) -> None:
        """Refuse each dropped statement of a script that may change what is kept."""
        for unit, body in self.quiet.items():
            for statement in unit.statements:
                is_dropped = statement not in self.selection.kept and not self.is_left_out(statement)
                if is_dropped and (question := body.question(statement, self._is_in_use)):
                    self.selection.refuse(question)

    def notes(self) -> Iterator[str]:
        yield from filter(None, (body.report() for body in self.quiet.values()))
        for binding in self._unused:
            if binding not in self.selection.kept:
                advice = "add `# jod: keep` if it is imported for its effect"
                yield f"{binding.statement.place()}: left out {binding.found.alias}, which is never used; {advice}"
        for library, bindings in sorted(self._outside_libraries().items()):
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


def _conditional_closure(units: Iterable[Unit]) -> Iterator[Unit]:
    """The modules that importing `units` may be the first to run."""
    pending, seen = list(units), set()
    for unit in pending:
        if unit.conditional and unit not in seen:
            seen.add(unit)
            yield unit
            pending += unit.imported
