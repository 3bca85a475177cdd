"""Selects what a script needs: reachability over statements, imports and symbols."""

import __future__

from collections import deque
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from jodpy.effects import Analysis
from jodpy.effects.libraries import is_known
from jodpy.errors import Refusal
from jodpy.link.bailouts import Bailout
from jodpy.link.bailouts.names import module_names_in
from jodpy.link.bailouts.reflection import LOOKUPS, bailout_for, reflections_to_weigh, symbols_reached
from jodpy.link.select.binders import Binders
from jodpy.link.select.bodies import is_compound
from jodpy.link.select.changers import SUBCLASSES, Changers
from jodpy.link.select.importing import Importing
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
from jodpy.program.reflection import Reflection
from jodpy.program.resolve import Resolver
from jodpy.program.stdlib import MODULE_PATHS
from jodpy.source.model import (
    CAUGHT,
    DELETE,
    DOTTED,
    LATE,
    LOCAL,
    OPTIONAL,
    PINNED,
    READ,
    STORE,
    SUPPLIED,
    WEAK,
    Import,
    Ref,
)


class Reason(NamedTuple):
    """Why a node is kept: the node that pulled it in, and the link between them in words."""

    parent: Node | None
    how: str


class Selection:
    def __init__(self, resolver: Resolver) -> None:
        self.resolver, self.loader = resolver, resolver.loader
        self.kept: dict[Node, Reason] = {}
        self.analysis = Analysis(resolver)
        self.binders = Binders(resolver)
        self.changers = Changers(self.analysis, self.kept)
        self.importing = Importing(self)
        self.uses: dict[Statement, list[Use]] = {}
        self.deleted: dict[Statement, dict[Symbol, None]] = {}  # the names that each kept `del a, b` must delete
        self.pinned: dict[Symbol, Statement] = {}  # these must keep their names, each for that statement
        self.rebound: set[Symbol] = set()  # globals that a function or another module assigns
        self.reflections: list[Reflection] = []  # in the kept statements
        self.bailouts: list[Bailout] = []  # what must be carried for this selection to be right
        self.refusals: list[Refusal] = []
        self.helpers: dict[str, Symbol] = {}
        self._pending: deque[Node] = deque()
        self._units_seen = 0  # how many live modules were searched for imports of carried code
        self._maybe_jobs: dict[tuple[Statement, Symbol], bool] = {}  # needed binders in scripts; True once decided

    def run(self, is_futile: Callable[[], bool] = lambda: False) -> bool:
        """Keep nodes until nothing more is needed, and return True. Give up with False once `is_futile()`.

        A step runs only when all the steps before it have nothing left to do.
        """
        self.importing.enter(self.loader.tops)
        steps = (self._keep_carried_imports, self.importing.catch_up, self._decide_jobs, self._follow_changes)
        while True:
            self._follow_names()
            self.analysis.roots = self.analysis.roots or set(filter(self.is_root, self.uses))
            if is_futile():
                return False
            if not any(step() for step in (*steps, self._settle)) and not self._pending:
                self.importing.ask()
                return True

    # ---- what callers ask for ----

    def keep(self, node: Node, parent: Node | None, how: str) -> None:
        if node not in self.kept:
            self.kept[node] = Reason(parent, how)
            self._pending.append(node)

    def need(self, symbol: Symbol, parent: Node | None, how: str, use: Use | None = None) -> None:
        """Keep the statements that give `symbol` its value: the value that `use` reads, or else its final one."""
        self.keep(symbol, parent, how)
        for binder in self.binders.needed(symbol, use):
            self.keep_binder(binder, symbol)

    def need_value(self, target: Symbol | Unit, parent: Node | None, how: str) -> None:
        """Keep a value that is handed to other code. A module must be carried, since a linked one is no object."""
        if isinstance(target, Symbol):
            self.need(target, parent, how)
        if unit := target if isinstance(target, Unit) else self.resolver.module_of(target):
            user = statement_of(parent) if isinstance(parent, Statement | Binding) else None
            self.carry(unit, f"{unit.name} is used as a value", user)

    def carry(self, unit: Unit, reason: str, statement: Statement | None, offset: int | None = None) -> None:
        """Say that the package of `unit` cannot be linked."""
        place = statement.place(offset) if statement and statement.unit not in self.loader.verbatim else ""
        self.bailouts.append(Bailout(reason, place, [unit]))

    def refuse(self, refusal: Refusal) -> None:
        """Record a fault and go on, so that one run reports them all."""
        self.refusals.append(refusal)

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
        self.loader.verbatim.add(unit)
        self.loader.load_first(unit)
        return unit

    # ---- needs by name ----

    def _follow_names(self) -> None:
        while self._pending:
            node = self._pending.popleft()
            if isinstance(node, Statement):
                self._statement(node)
            elif isinstance(node, Binding):
                self._binding(node)

    def _statement(self, statement: Statement) -> None:
        if statement.part.kind == "delete":
            return
        self.uses[statement] = uses = [new for use in self.resolver.uses(statement) for new in self._with_dot(use)]
        for use in uses:
            if not use.ref.flags & WEAK:
                self._use(use)
        for found in statement.imports:
            if not found.flags & WEAK:
                self._import(statement, found)
        self._obey_declarations(statement)
        for reflection in reflections_to_weigh(self.resolver, statement):
            self._reflection(reflection)

    def _with_dot(self, use: Use) -> list[Use]:
        """Rewrite `module.name` as `_script.name` where a bare name would mean something else.

        `case kinds.CSV` would become a capture pattern, and `state.count = 1` in a function would make a local.
        """
        ref, name = use.ref, "".join(use.rest)
        if not isinstance(use.symbol, Namespace) or len(use.rest) != 1 or not ref.flags & (DOTTED | STORE | DELETE):
            return [use]
        member = self.resolver.symbol(use.symbol.unit, name)
        if name.startswith("__") or name in member.unit.children or self.resolver.module_of(member):
            return [use]
        if ref.flags & (STORE | DELETE):
            self.rebound.add(member)
        attribute = Ref(("",), (ref.spans[-1] - len(name), ref.spans[-1]), ref.flags, ref.scope, 0)
        return [use.replaced_by(self.helper("_script"), use.span[1]), Use(use.statement, attribute, member, 1, use.via)]

    def _use(self, use: Use) -> None:
        statement, symbol, flags = use.statement, use.symbol, use.ref.flags
        for module_name in use.via:
            self.need(module_name, statement, "uses")
        if isinstance(symbol, Namespace):
            self.carry(symbol.unit, f"{symbol.unit.name} is used as a value", statement, use.span[0])
            return
        if flags & (STORE | DELETE) and not use.rest and use.links > 1 and self.resolver.module_of(symbol):
            self.carry(symbol.unit, f"the module {symbol.full_name} is replaced", statement, use.span[0])
        if flags & (OPTIONAL | CAUGHT) and use.at_load_time and _is_loading(symbol.unit, statement):
            self.carry(symbol.unit, f"{symbol.full_name} may not exist yet in an import cycle", statement, use.span[0])
        if flags & PINNED and (symbol.constant or symbol.name == "__file__"):
            self.carry(statement.unit, f"`{symbol.name}` cannot be rewritten there", statement, use.span[0])
        elif not symbol.is_defined and _is_future_feature(symbol):
            symbol.constant = f'__import__("__future__").{symbol.name}'
        if flags & PINNED or symbol.name == "super":  # Python's compiler treats the name `super` specially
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
            return
        is_caught = binding.found.flags & (OPTIONAL | CAUGHT) and not binding.found.flags & LATE
        if isinstance(target, Symbol) and is_caught and self._is_in_cycle(binding):
            self.carry(target.unit, f"{target.full_name} may not exist yet in an import cycle", statement)
        if self.resolver.module_of(binding.symbol):
            if isinstance(target, Symbol):
                self.need(target, binding, "is")
        elif isinstance(target, Symbol) and target.name in MODULE_PATHS:
            reason = f"{statement.unit.label} imports `{target.name}`"
            self.bailouts.append(Bailout(reason, statement.place(), [target.unit, statement.unit], reads_data=True))
        elif isinstance(target, Symbol) and not target.is_defined and "__getattr__" in target.unit.sites:
            self.carry(target.unit, f"its `__getattr__` supplies {target.name}", statement, binding.found.start)
        elif not isinstance(target, Missing):
            self.need_value(target, binding, "is")

    def keep_binder(self, binder: Binder, symbol: Symbol) -> None:
        if isinstance(binder, Statement) and binder.part.kind == "delete":
            if self.resolver.module_of(symbol):
                return
            self.deleted.setdefault(binder, {})[symbol] = None
        elif isinstance(binder, Statement) and _may_be_job(binder):
            self._maybe_jobs.setdefault((binder, symbol), False)
            return
        self.keep(binder, symbol, "is bound by")

    # ---- reflection, and carried code ----

    def _obey_declarations(self, statement: Statement) -> None:
        unit, part = statement.unit, statement.part
        self.bailouts += module_names_in(self.resolver, statement)
        for name in part.declared("uses") or ():
            if (symbol := self.resolver.symbol(unit, name)).is_defined:
                self._keep_as_named(symbol, statement, "declares that it uses")
            elif not self.loader.find_stored(unit, name):
                cause = f"`# jod: uses` names {name}, which is no name in {unit.label} and no stored module"
                self.refuse(statement.refusal(cause, "Correct the comment."))
        for name in part.declared("defines") or ():
            self.pin(self.resolver.symbol(unit, name), statement)
            self.rebound.add(self.resolver.symbol(unit, name))

    def _reflection(self, found: Reflection) -> None:
        statement, unit = found.statement, found.statement.unit
        self.reflections.append(found)
        if found.what == SUBCLASSES:
            return
        if (symbols := symbols_reached(self.resolver, found)) is not None:
            for symbol in symbols:
                self._keep_as_named(symbol, statement, "looks up")
            if found.may_write:
                self.rebound.update(symbols)
        elif not unit.has_file and unit in found.units and found.kind in LOOKUPS:
            cause = f"`{found.what.removeprefix('builtins.')}` may reach any word"
            remedy = "Name them with `# jod: uses NAME...` on this statement, or `# jod: defines NAME...`."
            self.refuse(Refusal(cause, remedy, found.place))
        elif bailout := bailout_for(self.resolver, found):
            self.bailouts.append(bailout)

    def _keep_as_named(self, symbol: Symbol, statement: Statement, how: str) -> None:
        self.need_value(symbol, statement, how)
        self.pin(symbol, statement)
        for binding in symbol.bindings:  # each of `import a.b` and `import a.c` adds to what `a` has
            if not binding.found.name:
                self.keep(binding, symbol, "is bound by")

    def _keep_carried_imports(self) -> bool:
        """Nothing is known of what carried code does as it loads, so each import of it that would run is kept."""
        units = list(self.importing.live)[self._units_seen :] if self.loader.carried else []
        self._units_seen += len(units)
        for statement in (statement for unit in units for statement in unit.statements):
            for found in statement.part.imports:
                if not self.loader.find_carried(statement.unit, found.module, found.name):
                    continue
                if found.name == "*":
                    self.carry(statement.unit, f"it imports `*` from {found.module}, which is carried", statement)
                elif statement.part.kind == "import" or not statement.unit.is_script:
                    self.keep(self.resolver.binding(statement, found), None, "imports carried code")
        return bool(self._pending)

    # ---- needs by effect, and the jobs of scripts ----

    def _decide_jobs(self) -> bool:
        """A script's job is left out even if it binds a needed name. The user is asked, unless they have said so."""
        waiting = [pair for pair, decided in self._maybe_jobs.items() if not decided]
        for statement, symbol in waiting:
            self._maybe_jobs[statement, symbol] = True
            body = self.importing.quiet.get(statement.unit)
            is_job = self.importing.is_declared_job(statement) or (body and body.uses_roots(statement))
            if statement in self.kept or not is_job:
                self.keep(statement, symbol, "is bound by")
                continue
            if (earlier := self.binders.before(statement, symbol)) and body:
                body.risks.setdefault(statement, f"may change {symbol.name}")
            elif not earlier:
                cause = f"{symbol.name} is needed, but only the script's job binds it"
                remedy = f"Bind {symbol.name} outside the job, or put `# jod: keep` on this statement to run it."
                self.refuse(statement.refusal(cause, remedy))
            for binder in earlier:
                self.keep_binder(binder, symbol)
        return bool(waiting)

    def _follow_changes(self) -> bool:
        for statement, changed, how in self.changers.take():
            body = self.importing.quiet.get(statement.unit)
            if statement not in self.kept and (body is None or body.builds(statement)):
                self.keep(statement, changed, how)
        return bool(self._pending)

    # ---- decisions that depend on all that is kept ----

    def _settle(self) -> bool:
        before = len(self.kept), len(self._maybe_jobs)
        running = [statement for statement in self.uses if statement.part.active] + list(self.deleted)
        imports = [node.statement for node in self.kept if isinstance(node, Binding) and self._may_read_globals(node)]
        for binder, symbol in self.binders.seen_meanwhile(running + imports):
            self.keep_binder(binder, symbol)
        occupied = {statement_of(node).unit for node in self.kept if not isinstance(node, Symbol)}
        self.importing.settle(occupied)
        for statement, uses in list(self.uses.items()):
            if any(map(_names_late_submodule, uses)):
                self.resolver.forget_uses(statement)
                self._statement(statement)
        return self._follow_changes() or before != (len(self.kept), len(self._maybe_jobs))

    def _may_read_globals(self, binding: Binding) -> bool:
        """Whether an import may read stored globals: in an import cycle, or through a library's callback."""
        target = self.resolver.target(binding)
        return self._is_in_cycle(binding) or (isinstance(target, Outside) and not is_known(target.module))

    def _is_in_cycle(self, binding: Binding) -> bool:
        """Whether it takes a name from a module that has not finished loading."""
        target = self.resolver.target(binding)
        return isinstance(target, Symbol) and _is_loading(target.unit, binding.statement)


def _may_be_job(statement: Statement) -> bool:
    unit = statement.unit
    in_script = unit.is_script and statement.part.kind == "statement" and is_compound(statement)
    return not unit.is_entry and (in_script or statement.part.declared("body") is not None)


def _is_loading(unit: Unit, statement: Statement) -> bool:
    """Whether a statement of another module runs before `unit` has finished."""
    return unit is not statement.unit and unit.began < statement.time < unit.finished


def _is_future_feature(symbol: Symbol) -> bool:
    is_feature = symbol.name in __future__.all_feature_names
    parts = symbol.unit.module.outline.parts if is_feature and symbol.unit.module else ()
    return any(part.kind == "future" and symbol.name in part.sure for part in parts)


def _names_late_submodule(use: Use) -> bool:
    """Whether it names a submodule that was missing when it was resolved, and that kept code has since imported."""
    return not use.symbol.is_defined and use.symbol.name in use.symbol.unit.children and not use.ref.flags & STORE
