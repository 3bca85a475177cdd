"""Selects what a script needs: plain reachability over statements, imports and symbols."""

from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from jodpy.link import bodies, libraries
from jodpy.link.bodies import Body
from jodpy.link.dynamic import Dynamics
from jodpy.link.graph import Binding, Missing, Namespace, Outside, Statement, Symbol, Unit, Use, statement_of
from jodpy.link.rehearsal import Rehearsal
from jodpy.link.resolve import Resolver
from jodpy.link.things import Thing, reachable
from jodpy.source.model import (
    ALIASED,
    DELETE,
    LATE,
    LOCAL,
    NESTED,
    OPTIONAL,
    PINNED,
    READ,
    STORE,
    SUPPLIED,
    UNUSED,
    WEAK,
    Import,
)

Node = Statement | Binding | Symbol


class Reason(NamedTuple):
    """Why a node is kept: the node that pulled it in, and the link between them in words."""

    parent: Node | None
    how: str


class Selection:
    def __init__(self, resolver: Resolver) -> None:
        self.resolver, self.loader = resolver, resolver.loader
        self.rehearsal = Rehearsal(resolver)
        self.dynamics = Dynamics(self)
        self.kept: dict[Node, Reason] = {}
        self.uses: dict[Statement, list[Use]] = {}
        self.deleted: dict[Statement, dict[Symbol, None]] = {}  # of each `del a, b`, the names that matter
        self.members: dict[Namespace, dict[str, Symbol]] = {}
        self.pinned: dict[Symbol, Statement] = {}  # those that must keep their names, and for whom
        self.rebound: set[Symbol] = set()  # by a function, or from another module
        self.writable: set[Unit] = set()  # code may rebind any of their globals
        self.quiet: dict[Unit, Body] = {}  # scripts whose job is not run
        self.helpers: dict[str, Symbol] = {}
        self._pending: deque[Node] = deque()
        self.live: dict[Unit, None] = {}
        self._entering: list[Unit] = []
        self._woken: set[Unit] = set()
        self._strict: set[Unit] = set()
        self._changers: dict[object, list[Statement]] = defaultdict(list)  # by thing, symbol or library
        self._matter: dict[object, Node] = {}  # the things, symbols and libraries whose changers are wanted
        self._reached: set[Thing] = set()
        self._unreached: list[tuple[Symbol, Node]] = []
        self._holders: list[tuple[Symbol, Node]] = []
        self._heap_version = 0
        self._superseded: list[tuple[Statement | Binding, Statement, Symbol]] = []
        self._sites: list[Statement] = []
        self._dotted: dict[tuple[str, ...], list[tuple[Statement, Import]]] = defaultdict(list)
        self._needed_whole: set[Symbol] = set()
        self._offered: list[tuple[Statement, Node]] = []

    # ---- what callers ask for ----

    def keep(self, node: Node, parent: Node | None, how: str) -> None:
        if node not in self.kept:
            self.kept[node] = Reason(parent, how)
            self._pending.append(node)

    def need(self, symbol: Symbol, parent: Node | None, how: str, use: Use | None = None) -> None:
        """Keep what gives `symbol` its value: for one load-time read, or for good."""
        self.keep(symbol, parent, how)
        at_load = use and not use.ref.flags & LATE and use.statement.unit is symbol.unit and not symbol.home
        if submodules := self._submodule_imports(symbol, use):
            binders: Iterable[Statement | Binding] = submodules
        elif at_load and use:
            binders = self._latest(
                [each for each in symbol.binders if statement_of(each).number <= use.statement.number],
                symbol,
                use.statement,
            )
        elif symbol not in self._needed_whole:
            self._needed_whole.add(symbol)
            binders = self._lasting(symbol)
        else:
            return
        for binder in binders:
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

    def need_namespace(
        self, unit: Unit, parent: Node | None, names: Iterable[str] | None, whole_submodules: bool = True
    ) -> None:
        """Keep a module's namespace object, with these members or with all."""
        namespace = unit.namespace
        self.keep(namespace, parent, "uses as an object the module")
        self.helper("_Module")
        members = self.members.setdefault(namespace, {})
        if names is None and namespace not in self._needed_whole:
            self._needed_whole.add(namespace)
            self.dynamics.check_listable(unit)
            names = self.resolver.names_of(unit)
        for name in (*(names or ()), *({"__getattr__"} & unit.sites.keys())):
            if not whole_submodules and isinstance(child := self.resolver.member(unit, name), Unit):
                members[name] = child.namespace
            elif name not in members:
                members[name] = namespace  # until it is known, which ends a cycle
                members[name] = self.need_value(self.resolver.member(unit, name), namespace, "offers")

    def helper(self, name: str) -> Symbol:
        """Keep one of the linker's own helpers, from support.py."""
        if name not in self.helpers:
            self.helpers[name] = self.resolver.symbol(self._support, name)
            self._enter([self._support])
            self.need(self.helpers[name], None, "is needed by the script")
        return self.helpers[name]

    @cached_property
    def _support(self) -> Unit:
        unit = self.loader.generated("support", Path(__file__).with_name("support.py").read_text("utf-8"))
        unit.whole = False
        self.loader.load_first(unit)
        return unit

    def pin(self, symbol: Symbol, statement: Statement) -> None:
        self.pinned.setdefault(symbol, statement)

    def run(self) -> None:
        """Go on until nothing more is needed."""
        self._enter(self.loader.tops)
        while self._drain() or self._register() or self._follow_changes() or self._settle():
            pass

    # ---- needs by name ----

    def _drain(self) -> bool:
        busy = bool(self._pending)
        while self._pending:
            node = self._pending.popleft()
            if isinstance(node, Statement):
                self._statement(node)
            elif isinstance(node, Binding):
                self._binding(node)
            else:
                self._unreached.append((node, node))
                self._wanted(node, node)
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
        if "__subclasses__" in statement.detail.traits:
            self._wanted("__subclasses__", statement)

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
        if flags & SUPPLIED and use.links == 1:
            for binder in symbol.binders if flags & (READ | DELETE) or use.rest else ():
                if isinstance(binder, Binding) and binder.statement is statement:
                    self.keep(binder, statement, "imports")
        elif flags & (READ | DELETE) or use.rest:
            self.need(symbol, statement, "uses", use)

    def _import(self, statement: Statement, found: Import) -> None:
        """An import inside a kept statement stays, unless all that it did was to name stored code."""
        loads = statement.loads[found]
        self.run_modules(loads)
        if found.flags & OPTIONAL:
            self._fail_as_before(loads, statement)
        if found.name == "*":
            return
        binding = self.resolver.binding(statement, found)
        shared_local = found.scope and not found.flags & LOCAL
        if found.flags & LATE and not found.scope:
            self.rebound.add(binding.symbol)
        if shared_local or isinstance(self.resolver.target(binding), Outside | Missing):
            self.keep(binding, statement, "imports")

    def _binding(self, binding: Binding) -> None:
        statement, target = binding.statement, self.resolver.target(binding)
        if statement.part.kind != "import":
            self.keep(statement, binding, "is imported in")
        self.run_modules(statement.loads[binding.found])
        if isinstance(target, Outside):
            self._wanted(target.top, binding)
        elif isinstance(target, Symbol) and not target.is_defined and "__getattr__" in target.unit.sites:
            self.need_namespace(target.unit, binding, [target.name])
        elif self.resolver.module_of(binding.symbol):
            if isinstance(target, Symbol):
                self.need(target, binding, "is")
        elif not isinstance(target, Missing):
            self.need_value(target, binding, "is")

    def _keep_binder(self, binder: Statement | Binding, symbol: Symbol) -> None:
        if isinstance(binder, Statement) and binder not in self.kept and self._is_job_binder(binder, symbol):
            return
        if binder.part.kind == "delete" and isinstance(binder, Statement):
            if self.resolver.module_of(symbol):
                return
            self.deleted.setdefault(binder, {})[symbol] = None
        self.keep(binder, symbol, "is bound by")

    def _latest(
        self, binders: list[Statement | Binding], symbol: Symbol, reader: Statement | None = None
    ) -> list[Statement | Binding]:
        """The binders from the last one that surely runs."""
        for position in reversed(range(len(binders))):
            binder = binders[position]
            if statement_of(binder) is not reader and self.surely_binds(binder, symbol):
                same = statement_of(binder)
                return [each for each in binders[:position] if statement_of(each) is same] + binders[position:]
        return binders

    def surely_binds(self, binder: Statement | Binding, symbol: Symbol) -> bool:
        if isinstance(binder, Binding) and binder.found.name == "*":
            target = self.resolver.target(binder)
            certain = binder not in self.resolver.doubtful and not binder.found.flags & NESTED
            if isinstance(target, Outside):
                return certain and libraries.star_names(target.module) is not None
            return certain and (
                not isinstance(target, Symbol) or any(target.name in each.part.sure for each in target.binders)
            )
        return symbol.name in binder.part.sure

    def _lasting(self, symbol: Symbol) -> list[Statement | Binding]:
        """The binders of the final value. Earlier ones wait to see if kept code runs while they hold."""
        if symbol.home or not symbol.binders:
            return [*symbol.binders, *symbol.late_binders]
        lasting = self._latest(symbol.binders, symbol)
        earlier = symbol.binders[: len(symbol.binders) - len(lasting)]
        overloads = [each for each in earlier if each.part.kind == "function" and each.part.active]
        self._superseded += [(each, statement_of(lasting[0]), symbol) for each in earlier]
        return overloads + lasting

    def _submodule_imports(self, symbol: Symbol, use: Use | None) -> list[Binding]:
        """Of `import a.b` and `import a.c`, which both bind `a`, those that this use goes through."""
        imports = [each for each in symbol.binders if isinstance(each, Binding) and not each.found.name]
        plain = [
            each
            for each in imports
            if not each.found.flags & ALIASED and isinstance(self.resolver.target(each), Outside)
        ]
        if not plain or len(plain) < len(symbol.binders):
            return []
        path = (symbol.name, *(use.rest[:1] if use else ()))
        if matching := [each for each in plain if tuple(each.found.module.split(".")[:2]) == path and len(path) > 1]:
            return matching
        # It may be leaning on another module's import of the submodule.
        return plain + [self.resolver.binding(*site) for site in self._dotted.get(path, ())]

    # ---- modules ----

    def _enter(self, units: Iterable[Unit]) -> None:
        """From now on, the effects of these modules and of all that they import count."""
        pending = list(units)
        for unit in pending:
            if unit in self.live:
                continue
            self.live[unit] = None
            self._entering.append(unit)
            for statement in unit.statements:
                for found in statement.part.imports:
                    pending += statement.loads[found]
                    if "." in found.module and not found.name and statement.part.kind == "import":
                        self._dotted[tuple(found.module.split(".")[:2])].append((statement, found))

    def run_modules(self, units: list[Unit]) -> None:
        """Kept code imports these, so a script among them runs in full."""
        self._enter(units)
        self._woken.update(units)
        for unit in units:
            if self.quiet.pop(unit, None):
                self._entering.append(unit)

    def _fail_as_before(self, units: list[Unit], guard: Statement) -> None:
        """Under `except ImportError`, whether a module loads at all is part of the result."""
        for unit in self.conditional_closure(units):
            if unit in self._strict:
                continue
            self._strict.add(unit)
            for statement in unit.statements:
                risky = [each for each in statement.part.imports if self._may_fail(statement, each)]
                if statement.part.kind == "import":
                    for binding in [self.resolver.binding(statement, each) for each in risky if each.name != "*"]:
                        self.keep(binding, guard, "tests whether it can")
                elif any(not each.flags & OPTIONAL for each in risky) or statement.code.startswith("assert"):
                    self.keep(statement, guard, "tests whether it can run")

    def is_strict(self, unit: Unit) -> bool:
        return unit in self._strict

    def _may_fail(self, statement: Statement, found: Import) -> bool:
        source = self.resolver.imported_module(statement, found)
        return isinstance(source, Missing) or (source is None and not libraries.always_imports(found.module))

    @staticmethod
    def conditional_closure(units: Iterable[Unit]) -> Iterator[Unit]:
        """The modules that importing `units` may be the first to run."""
        pending, seen = list(units), set()
        for unit in pending:
            if unit.conditional and unit not in seen:
                seen.add(unit)
                yield unit
                pending += [
                    each for inner in unit.statements for found in inner.part.imports for each in inner.loads[found]
                ]

    # ---- needs by effect ----

    def _register(self) -> bool:
        """Rehearse the modules that were entered, and keep or index what each statement does."""
        entering, self._entering = self._entering, []
        if entering:
            self.rehearsal.catch_up()
        for unit in entering:
            if unit.is_script and not unit.is_entry and unit not in self._woken:
                self.quiet[unit] = Body(unit, self.rehearsal.effects, self.kept)
            for statement in unit.statements:
                self._consider(statement)
        return bool(entering)

    def _consider(self, statement: Statement) -> None:
        unit, part = statement.unit, statement.part
        body = self.quiet.get(unit)
        if unit.whole or part.declared("keep") is not None:
            self._keep_outright(statement, "is part of the script" if unit.whole else "is marked `# jod: keep`")
        elif part.kind == "import":
            self._consider_imports(statement)
        elif unit.is_entry and (
            part.kind == "main" or (unit.is_script and part.active and bodies.is_job_like(statement))
        ):
            self.keep(statement, None, "is the entry point's body")
        if part.declared("body") is not None and not unit.is_entry and (body or not unit.is_script):
            return
        if any(found.flags & NESTED and statement.loads[found] for found in part.imports):
            self._sites.append(statement)
        if part.active and statement in self.rehearsal.effects and not self._builds_replaced_noun(statement):
            self._consider_effects(statement, body)

    def _keep_outright(self, statement: Statement, how: str) -> None:
        if statement.part.kind != "import":
            self.keep(statement, None, how)
        elif not statement.unit.whole:
            for found in statement.part.imports:
                if found.name != "*":
                    self.keep(self.resolver.binding(statement, found), None, how)

    def _consider_imports(self, statement: Statement) -> None:
        """An import whose name nothing reads is there for what it does, or was forgotten."""
        unit = statement.unit
        for found in statement.part.imports:
            if loads := statement.loads[found]:
                if found.flags & UNUSED:
                    self.run_modules(loads)
            elif found.flags & UNUSED and found.name != "*" and self.resolver.imported_module(statement, found) is None:
                reexports = unit.module and unit.module.source.is_package and found.name
                marked = "noqa" in statement.code and not reexports and not libraries.always_imports(found.module)
                plain = not found.name and not found.flags & ALIASED and unit not in self.quiet
                has_effect = not libraries.is_standard(found.module) or found.module in libraries.IMPORTED_FOR_EFFECT
                if marked or (plain and has_effect):
                    self.keep(self.resolver.binding(statement, found), None, "is imported for its effect")

    def _builds_replaced_noun(self, statement: Statement) -> bool:
        names = {*statement.part.changes, *statement.part.binds}
        replaced = {name for name in names if (statement.unit, name) in self.resolver.replacements}
        return bool(replaced) and replaced >= set(statement.part.changes)

    def _consider_effects(self, statement: Statement, body: Body | None) -> None:
        effects = self.rehearsal.effects[statement]
        in_body = body is not None and statement in body.statements
        if body and in_body:
            if body.configures(statement):
                self._keep_set_up(statement, "is configuration")
        elif effects.roles & libraries.SET_UP:
            self._keep_set_up(statement, "is set-up that runs on import")
        if effects.imports and not in_body:
            self._enter(effects.imports)
            self._sites.append(statement)
        subclasses = [(each, "__subclasses__") for each in effects.subclassed]
        for key in (*effects.touched, *effects.rebinds, *(() if in_body else sorted(effects.libraries)), *subclasses):
            self._changers[key].append(statement)
            if key in self._matter:
                self._offered.append((statement, self._matter[key]))

    def _keep_set_up(self, statement: Statement, how: str) -> None:
        self.keep(statement, None, how)
        # A library may now hold what this statement made, so later changes to that matter too.
        self._unreached += [
            (self.resolver.own_symbol(statement.unit, name), statement) for name in statement.part.binds
        ]

    def _wanted(self, key: object, by: Node) -> None:
        if key not in self._matter:
            self._matter[key] = by
            self._offered += [(each, by) for each in self._changers.get(key, ())]
            if key == "__subclasses__":
                self._heap_version = -1  # go over the classes again

    def _follow_changes(self) -> bool:
        """Keep the statements that may change an object which kept code can reach."""
        heap = self.rehearsal.heap
        if heap.version != self._heap_version:
            self._heap_version, self._reached = heap.version, set()
            self._unreached, self._holders = self._holders + self._unreached, []
        for symbol, by in self._unreached:
            for thing in reachable([*heap.ever.get(symbol, ()), heap.module(symbol.unit)], self._reached):
                self._wanted(thing, by)
                if "__subclasses__" in self._matter:
                    self._wanted((thing, "__subclasses__"), by)
        self._holders += self._unreached
        offered, self._offered, self._unreached = self._offered, [], []
        for statement, by in sorted(offered, key=lambda pair: pair[0].time):
            if statement not in self.kept and not self._is_job(statement, by):
                self.keep(statement, by, "may be changed by")
        return bool(self._pending)

    # ---- scripts ----

    def _is_job(self, statement: Statement, changed: Node) -> bool:
        body = self.quiet.get(statement.unit)
        if body is None or body.is_job(statement):
            return body is not None
        if body.is_doubtful(statement):
            name = changed.name if isinstance(changed, Symbol) else "something that is needed"
            raise statement.refusal(
                f"this statement may build {name}, but may also be part of the script's job: {statement.headline}",
                "Put `# jod: keep` on it to run it when the script loads, or `# jod: body` to leave it out.",
            )
        return False

    def _is_job_binder(self, statement: Statement, symbol: Symbol) -> bool:
        if statement.part.declared("body") is not None and (
            statement.unit in self.quiet or not statement.unit.is_script
        ):
            return not statement.unit.is_entry and self._bound_earlier(statement, symbol)
        if statement.unit not in self.live or statement.unit in self._entering:
            self._enter([statement.unit])
            self._register()
        body = self.quiet.get(statement.unit)
        if body is None or statement in self.kept or not bodies.is_compound(statement) or not body.is_job(statement):
            return False
        return self._bound_earlier(statement, symbol)

    def _bound_earlier(self, statement: Statement, symbol: Symbol) -> bool:
        earlier = [each for each in symbol.binders if statement_of(each).number < statement.number]
        if not earlier:
            raise statement.refusal(
                f"{symbol.name} is needed, but only the script's job binds it",
                f"Bind {symbol.name} outside the job, or put `# jod: keep` on this statement to run it on load.",
            )
        self._superseded = [each for each in self._superseded if each[0] is not statement]
        for binder in self._latest(earlier, symbol):
            self._keep_binder(binder, symbol)
        return True

    # ---- what can be decided only when all else is ----

    def _settle(self) -> bool:
        statements = [each for each in self.kept if isinstance(each, Statement)]
        self.dynamics.allow_generated_names()
        self.dynamics.publish_named_modules()
        self._keep_superseded([each for each in statements if each.part.active])
        occupied = {statement_of(each).unit for each in self.kept if not isinstance(each, Symbol)}
        for site in self._sites:
            loads = [each for found in site.part.imports for each in site.loads[found]]
            loads += self.rehearsal.effects[site].imports if site in self.rehearsal.effects else ()
            if site not in self.kept and (
                unit := next((each for each in self.conditional_closure(loads) if each in occupied), None)
            ):
                self.keep(site, None, f"decides whether {unit.name} is imported")
        for statement in statements:
            # A submodule that was missing may since have been imported by other kept code.
            if any(
                not use.symbol.is_defined and use.symbol.name in use.symbol.unit.children
                for use in self.uses.get(statement, ())
                if use.links > 1
            ):
                self.resolver.forget_uses(statement)
                self._statement(statement)
        return bool(self._pending or self._entering)

    def _keep_superseded(self, active: list[Statement]) -> None:
        times = sorted(each.time for each in active)
        for binder, successor, symbol in list(self._superseded):
            if bisect_right(times, successor.time) > bisect_right(times, statement_of(binder).time):
                self._keep_binder(binder, symbol)
