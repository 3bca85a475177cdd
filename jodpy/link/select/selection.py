"""Selects what a script needs: reachability over statements, imports and symbols."""

from collections import deque
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from jodpy.effects.rehearsal import Rehearsal
from jodpy.effects.things import Foreign, Instance
from jodpy.link.bodies import is_compound
from jodpy.link.changers import Changers
from jodpy.link.dynamic import Dynamics
from jodpy.link.importing import Importing
from jodpy.link.select.binders import Binders
from jodpy.program.graph import (
    Binder,
    Binding,
    Missing,
    Namespace,
    Node,
    Outside,
    Statement,
    Symbol,
    Unit,
    Use,
    statement_of,
)
from jodpy.program.resolve import Resolver
from jodpy.source.model import CAUGHT, DELETE, LATE, LOCAL, OPTIONAL, PINNED, READ, STORE, SUPPLIED, WEAK, Import


class Reason(NamedTuple):
    """Why a node is kept: the node that pulled it in, and the link between them in words."""

    parent: Node | None
    how: str


class Selection:
    def __init__(self, resolver: Resolver) -> None:
        self.resolver, self.loader = resolver, resolver.loader
        self.rehearsal = Rehearsal(resolver)
        self.binders = Binders(resolver)
        self.changers = Changers(self.rehearsal.heap)
        self.importing = Importing(self)
        self.dynamics = Dynamics(self)
        self.kept: dict[Node, Reason] = {}
        self.uses: dict[Statement, list[Use]] = {}
        self.deleted: dict[Statement, dict[Symbol, None]] = {}  # of each `del a, b`, the names that matter
        self.members: dict[Namespace, dict[str, Symbol]] = {}
        self.pinned: dict[Symbol, Statement] = {}  # those that must keep their names, and for whom
        self.rebound: set[Symbol] = set()  # by a function, or from another module
        self.writable: set[Unit] = set()  # code may rebind any of their globals
        self.helpers: dict[str, Symbol] = {}
        self._pending: deque[Node] = deque()
        self._whole: set[Unit] = set()  # those whose namespace has all its names
        self._maybe_jobs: dict[tuple[Statement, Symbol], bool] = {}  # binders in scripts; whether decided

    def run(self) -> None:
        """Go on until nothing more is needed. Each step waits until the ones before it have nothing left to do."""
        self.importing.enter(self.loader.tops)
        steps = (self._follow_names, self.importing.catch_up, self._decide_jobs, self._follow_changes, self._settle)
        while any(step() for step in steps):
            pass

    # ---- what callers ask for ----

    def keep(self, node: Node, parent: Node | None, how: str) -> None:
        if node not in self.kept:
            self.kept[node] = Reason(parent, how)
            self._pending.append(node)

    def need(self, symbol: Symbol, parent: Node | None, how: str, use: Use | None = None) -> None:
        """Keep what gives `symbol` its value: for one load-time read, or for good."""
        self.keep(symbol, parent, how)
        for binder in self.binders.needed(symbol, use):
            self._keep_binder(binder, symbol)

    def need_value(self, target: Symbol | Unit, parent: Node | None, how: str) -> Symbol:
        """Keep what is needed to hand `target` to other code, and return its symbol."""
        unit = target if isinstance(target, Unit) else self.resolver.module_of(target)
        if isinstance(target, Symbol):
            self.need(target, parent, how)
            if unit is None:
                return target
        assert unit
        self.need_namespace(unit, parent, None)
        self.writable.add(unit)
        return unit.namespace

    def need_namespace(self, unit: Unit, parent: Node | None, names: Iterable[str] | None) -> None:
        """Keep a module's namespace object, with these members or with all."""
        namespace = unit.namespace
        self.keep(namespace, parent, "uses as an object the module")
        self.helper("_Module")
        members = self.members.setdefault(namespace, {})
        if names is None and unit not in self._whole:
            self._whole.add(unit)
            names = self.dynamics.lookups.all_names(unit)
        for name in (*(names or ()), *({"__getattr__"} & unit.sites.keys())):
            if name not in members:
                members[name] = namespace  # until it is known, which ends a cycle
                members[name] = self.need_value(self.resolver.member(unit, name), namespace, "offers")

    def is_root(self, statement: Statement) -> bool:
        """Whether it defines something that was asked for, or that a root is another name for."""
        reason = self.kept.get(statement)
        while reason and reason.parent and reason.how in ("is bound by", "is"):
            reason = self.kept[reason.parent]
        return reason is not None and reason.how == "is a root"

    def pin(self, symbol: Symbol, statement: Statement) -> None:
        self.pinned.setdefault(symbol, statement)

    def helper(self, name: str) -> Symbol:
        """Keep one of the linker's own helpers, from support.py."""
        if name not in self.helpers:
            self.helpers[name] = self.resolver.symbol(self._support, name)
            self.need(self.helpers[name], None, "is needed by the script")
        return self.helpers[name]

    @cached_property
    def _support(self) -> Unit:
        unit = self.loader.generated("support", (Path(__file__).parent.parent / "emit/support.py").read_text("utf-8"))
        unit.whole = False
        self.loader.load_first(unit)
        self.importing.enter([unit])
        return unit

    # ---- needs by name ----

    def _follow_names(self) -> bool:
        busy = bool(self._pending)
        while self._pending:
            node = self._pending.popleft()
            if isinstance(node, Statement):
                self._statement(node)
            elif isinstance(node, Binding):
                self._binding(node)
            else:
                self.changers.watch(node, node)
                self.changers.watch_value(node, node)
        return busy

    def _statement(self, statement: Statement) -> None:
        if statement.part.kind == "delete":
            return
        self.uses[statement] = uses = self.dynamics.examine(statement, self.resolver.uses(statement))
        for use in uses:
            if not use.ref.flags & WEAK:
                self._use(use)
        for found in (*statement.part.imports, *statement.detail.imports):
            if not found.flags & WEAK:
                self._import(statement, found)
        if "__subclasses__" in statement.code:
            self.changers.watch_subclasses(statement)

    def _use(self, use: Use) -> None:
        statement, symbol, flags = use.statement, use.symbol, use.ref.flags
        for module_name in use.via:
            self.need(module_name, statement, "uses")
        if isinstance(symbol, Namespace):
            if not use.suffix:
                self.dynamics.module_as_value(use)
            return
        if flags & PINNED:
            self.pin(symbol, statement)
        if flags & (STORE | DELETE) and not use.rest and (flags & LATE or statement.unit is not symbol.unit):
            self.rebound.add(symbol)
        if not (flags & (READ | DELETE) or use.rest):
            return
        if not flags & SUPPLIED or use.links > 1:
            self.need(symbol, statement, "uses", use)
            return
        for binder in symbol.binders:
            if isinstance(binder, Binding) and binder.statement is statement:
                self.keep(binder, statement, "imports")

    def _import(self, statement: Statement, found: Import) -> None:
        """An import inside a kept statement stays, unless all that it did was to name stored code."""
        self.importing.run_in_full(statement.loads[found])
        if found.flags & (OPTIONAL | CAUGHT):
            self.importing.fail_as_before(statement, found)
        if found.name == "*":
            return
        binding = self.resolver.binding(statement, found)
        if found.flags & LATE and not found.scope:
            self.rebound.add(binding.symbol)
        has_other_binders = (found.scope or found.flags & LATE) and not found.flags & LOCAL
        if has_other_binders or isinstance(self.resolver.target(binding), Outside | Missing):
            self.keep(binding, statement, "imports")

    def _binding(self, binding: Binding) -> None:
        statement, target = binding.statement, self.resolver.target(binding)
        if statement.part.kind != "import":
            self.keep(statement, binding, "is imported in")
        self.importing.run_in_full(statement.loads[binding.found])
        if isinstance(target, Outside):
            self.changers.watch(target.top, binding)
        elif self.resolver.module_of(binding.symbol):
            if isinstance(target, Symbol):
                self.need(target, binding, "is")
        elif isinstance(target, Symbol) and not target.is_defined and "__getattr__" in target.unit.sites:
            self.need_namespace(target.unit, binding, [target.name])
        elif not isinstance(target, Missing):
            self.need_value(target, binding, "is")

    def _keep_binder(self, binder: Binder, symbol: Symbol) -> None:
        if isinstance(binder, Statement) and binder.part.kind == "delete":
            if self.resolver.module_of(symbol):
                return
            self.deleted.setdefault(binder, {})[symbol] = None
        elif isinstance(binder, Statement) and _may_be_job(binder):
            self._maybe_jobs.setdefault((binder, symbol), False)
            return
        self.keep(binder, symbol, "is bound by")

    # ---- needs by effect, and the jobs of scripts ----

    def _decide_jobs(self) -> bool:
        """A block that binds a needed name is left out if it is a script's job, and the name is bound before it."""
        waiting = [pair for pair, decided in self._maybe_jobs.items() if not decided]
        for statement, symbol in waiting:
            self._maybe_jobs[statement, symbol] = True
            body = self.importing.quiet.get(statement.unit)
            is_job = self.importing.is_declared_job(statement) or (body and body.is_job(statement))
            if statement in self.kept or not is_job:
                self.keep(statement, symbol, "is bound by")
                continue
            if not (earlier := self.binders.before(statement, symbol)):
                raise statement.refusal(
                    f"{symbol.name} is needed, but only the script's job binds it",
                    f"Bind {symbol.name} outside the job, or put `# jod: keep` on this statement to run it on load.",
                )
            for binder in earlier:
                self._keep_binder(binder, symbol)
        return bool(waiting)

    def _follow_changes(self) -> bool:
        for statement, changed in self.changers.take():
            body = self.importing.quiet.get(statement.unit)
            if statement not in self.kept and (body is None or body.builds(statement, changed)):
                self.keep(statement, changed, "may be changed by")
        return bool(self._pending)

    # ---- what can be decided only when all else is ----

    def _settle(self) -> bool:
        before = len(self.kept), len(self._maybe_jobs)
        self.dynamics.settle()
        self.importing.keep_failures()
        self._keep_releases()
        running = [each for each in self.uses if each.part.active]
        copying = [each.statement for each in self.kept if isinstance(each, Binding) and self._is_in_cycle(each)]
        for binder, symbol in self.binders.seen_meanwhile(running + copying):
            self._keep_binder(binder, symbol)
        occupied = {statement_of(each).unit for each in self.kept if not isinstance(each, Symbol)}
        self.importing.keep_deciding_imports(occupied)
        for statement, uses in list(self.uses.items()):
            if any(map(_names_late_submodule, uses)):
                self.resolver.forget_uses(statement)
                self._statement(statement)
        return before != (len(self.kept), len(self._maybe_jobs))

    def _is_in_cycle(self, binding: Binding) -> bool:
        """Whether it takes a name from a module that has not finished loading."""
        target = self.resolver.target(binding)
        return isinstance(target, Symbol) and target.unit.began < binding.statement.time < target.unit.finished

    def _keep_releases(self) -> None:
        """Keep the `del` of an object that the script makes: a finalizer or a weak reference can tell."""
        for statement in self.importing.deletions:
            for symbol in (self.resolver.own_symbol(statement.unit, name) for name in statement.part.binds):
                values = self.rehearsal.heap.ever.get(symbol, ())
                is_object = any(isinstance(each, Instance | Foreign) for each in values)
                makers = self.binders.before(statement, symbol) if is_object else []
                if makers and all(each in self.kept for each in makers):
                    self._keep_binder(statement, symbol)


def _may_be_job(statement: Statement) -> bool:
    unit = statement.unit
    in_script = unit.is_script and statement.part.kind == "statement" and is_compound(statement)
    return not unit.is_entry and (in_script or statement.part.declared("body") is not None)


def _names_late_submodule(use: Use) -> bool:
    """Whether it names a submodule that was missing when it was resolved, and that kept code has since imported."""
    return not use.symbol.is_defined and use.symbol.name in use.symbol.unit.children and not use.ref.flags & STORE
