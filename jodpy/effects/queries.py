"""Questions about the effects of any statements in the dictionaries, as the refactorings ask them."""

import ast
from collections.abc import Iterable

from jodpy.effects.abstract import (
    TARGETS,
    UNKNOWN,
    AbstractObject,
    Call,
    Class,
    Effects,
    Function,
    Lazy,
    Values,
    Wrapper,
    reachable,
)
from jodpy.effects.analysis import STEPS_PER_PROGRAM, Analysis
from jodpy.effects.table import SideEffect
from jodpy.program.graph import Statement, Symbol, Unit
from jodpy.program.loader import Loader
from jodpy.program.resolve import Resolver
from jodpy.program.syntax import Def
from jodpy.store.path import DictionaryPath

_SHOWS = SideEffect.LOG | SideEffect.OUTPUT | SideEffect.WRITE | SideEffect.ARGUMENTS


class Queries:
    """It loads modules afresh, as an import would, so its callers' statements and symbols may be of any loader."""

    def __init__(self, path: DictionaryPath) -> None:
        self._analysis = Analysis(Resolver(Loader(path)), steps=4 * STEPS_PER_PROGRAM)
        self._twins: dict[Unit, tuple[Unit, dict[int, Statement]]] = {}
        self._when_called: dict[Statement, Effects] = {}

    def _load(self, unit: Unit) -> tuple[Unit, dict[int, Statement]]:
        if unit not in self._twins:
            assert unit.module
            twin = self._analysis.loader.unit(unit.module)
            self._analysis.loader.load_top(twin)
            self._analysis.catch_up()
            self._twins[unit] = twin, {statement.number: statement for statement in twin.statements}
        return self._twins[unit]

    def _twin(self, statement: Statement) -> Statement | None:
        """None for a `__main__` block or a docstring, which an import does not run."""
        return self._load(statement.unit)[1].get(statement.number)

    def of(self, statement: Statement) -> Effects:
        twin = self._twin(statement)
        if twin is None and statement.part.kind == "main":
            effects = Effects()
            effects.outside = SideEffect.UNKNOWN
            return effects
        return self._analysis.of(twin) if twin else Effects()

    def has_side_effect(self, statement: Statement) -> bool:
        """Whether it shows outside the stored objects that it runs at all."""
        return bool(self.of(statement).outside & SideEffect.ACTS) or self._is_check(statement)

    def _is_check(self, statement: Statement) -> bool:
        return statement.part.active and is_check(statement, self.of(statement))

    def written_makers(self, statement: Statement) -> list[tuple[str, int]]:
        """The modules and numbers of the other statements whose objects or globals it may change."""
        effects = self.of(statement)
        makers = {found.maker for found in _written(effects) if isinstance(found, AbstractObject)}
        makers |= {binder for symbol in effects.rebinds for binder in symbol.binders if isinstance(binder, Statement)}
        return sorted(
            (maker.unit.name, maker.number) for maker in makers if maker and maker is not self._twin(statement)
        )

    def may_affect(self, first: Statement, second: Statement) -> bool:
        """Whether the order of two statements may matter, apart from the names that they bind themselves."""
        return self._disturbs(first, second) or self._disturbs(second, first)

    def _disturbs(self, writer: Statement, reader: Statement) -> bool:
        acting, other = self.of(writer), self.of(reader)
        held = (value for symbol in other.reads for value in self._analysis.ever.get(symbol, ()))
        used = {*reachable(held, set()), *other.changes}
        if not _written(acting).isdisjoint({*used, *other.reads, *other.rebinds}):
            return True
        if acting.outside & SideEffect.UNKNOWN:  # it may change all that has escaped
            is_rebound = (twin := self._twin(writer)) and any(
                self._analysis.may_rebind(twin, name) for name in other.reads
            )
            if is_rebound or any(found.escaped and found.is_data for found in used):
                return True
        if self._is_check(writer) and self.has_side_effect(reader):
            return True
        if acting.configures:
            return bool(other.outside) or any(self._may_configure(acting, name) for name in other.outside_names)
        if acting.outside & SideEffect.WRITE and other.outside & SideEffect.READS:
            return True
        return bool(
            (acting.outside & _SHOWS and other.outside & _SHOWS) or acting.outside & other.outside & SideEffect.DRAW
        )

    def _may_configure(self, acting: Effects, dotted: str) -> bool:
        """Whether this set-up may change what an outside name gives."""
        table, library = self._analysis.table, dotted.partition(".")[0]
        libraries = {name.partition(".")[0] for name in (*acting.outside_names, *acting.patches)}
        reaches = library in libraries or acting.outside & SideEffect.UNKNOWN or libraries & table.pervasive
        return bool(reaches and library not in table.stateless) or self._analysis.is_patched(dotted)

    def may_affect_import(self, statement: Statement, library: str) -> bool:
        """Whether it may change what a later first import of an outside package does."""
        effects = self.of(statement)
        if self._is_check(statement) or "sys.exit" in effects.outside_names:
            return True
        steering = {*self._analysis.table.steers_imports, library}
        names = [*effects.patches, *(name for name in effects.outside_names if not name.startswith("builtins."))]
        return effects.configures and any(f"{name}.".startswith(f"{owner}.") for name in names for owner in steering)

    # ---- state ----

    def holds_state(self, symbol: Symbol, users: Iterable[Statement]) -> Statement | None:
        """One of `users` that may change what a global's value holds, or let it go where it might be changed."""
        users, analysis = list(users), self._analysis
        twins = [(user, self._twin(user)) for user in users]
        own = analysis.resolver.own_symbol(self._load(symbol.unit)[0], symbol.name)
        if not (makers := [binder for binder in own.binders if isinstance(binder, Statement)]):
            return None
        held = {found for found in reachable(analysis.held_by(own), set()) if found.maker in makers or found is UNKNOWN}
        data = {found for found in held if found.is_data}
        for user, twin in twins:
            if twin is None:
                if data:
                    return user
                continue
            for effects in (analysis.of(twin), self._called(twin)):
                handed = data & (effects.exposes | effects.escapes)
                if own in effects.rebinds or held & effects.changes or handed or twin in analysis.gave_up:
                    return user
        return None

    def _called(self, statement: Statement) -> Effects:
        """What the functions and methods that a statement defines may do, whatever they are given."""
        if statement not in self._when_called:
            analysis, effects = self._analysis, self._when_called.setdefault(statement, Effects())
            symbols = [analysis.resolver.own_symbol(statement.unit, name) for name in statement.part.binds]
            # A stand-in runs the calls, so that what the statement itself made counts as made earlier.
            caller = Statement(statement.unit, statement.number, statement.part)

            def call_all() -> None:
                values = set().union(*map(analysis.values_of, symbols))
                for found in list(reachable(values, set())):
                    if found.maker is statement:
                        analysis.expose(_try_out(analysis, found) - values)

            analysis.solve(caller, effects, call_all)
            if caller in analysis.gave_up:
                analysis.gave_up[statement] = None
        return self._when_called[statement]


def is_check(statement: Statement, effects: Effects) -> bool:
    """Whether it is there to stop the import: it raises by itself or on what it finds, or has no other purpose."""
    part = statement.part
    if not (part.binds or part.imports or statement.detail.imports or effects.changes or effects.rebinds):
        return bool(effects.raises) or not effects.outside & SideEffect.ACTS
    if not effects.raises:
        return False
    if effects.outside & SideEffect.READS:  # so it may fail on another day
        return True
    pending: list[ast.AST] = [statement.syntax.root]
    for node in pending:
        if not isinstance(node, Def):
            pending += ast.iter_child_nodes(node)
    return any(isinstance(node, ast.Raise | ast.Assert) for node in pending)


def _written(effects: Effects) -> set[AbstractObject | Symbol]:
    return {*effects.changes, *effects.rebinds, *(found for found in effects.exposes if found.is_data)}


def _try_out(analysis: Analysis, value: AbstractObject) -> Values:
    """Call a function, or the methods of a class, with unknown arguments. Returns what they give away."""
    call = Call(value, spread={UNKNOWN})
    if isinstance(value, Class):
        instance = analysis.instance(value, call)
        names = {name for cls in value.ancestors() for name in cls.fields if name.isidentifier()}
        members = set().union(*(analysis.attribute({instance}, name, call) for name in names))
        results = analysis.call({found for found in members if isinstance(found, Function | Wrapper)}, call) - {
            instance
        }
    elif isinstance(value, Function | Wrapper) and not _is_method(value):
        results = analysis.call({value}, call)
    else:
        return set()
    return results | analysis.iterate({found for found in results if isinstance(found, Lazy)}, call)


def _is_method(value: AbstractObject) -> bool:
    if isinstance(value, Function):
        return isinstance(value.closure.node, ast.ClassDef)
    return any(map(_is_method, value.field(TARGETS) - {value}))
