"""What each top-level statement does as its module loads, as the linker's rehearsal finds it."""

from collections.abc import Collection

from jodpy.analyze.codebase import Codebase
from jodpy.analyze.effects import registries
from jodpy.effects import libraries
from jodpy.effects.heap import LOST_TRACK
from jodpy.effects.rehearsal import Rehearsal
from jodpy.effects.things import Effects, reachable
from jodpy.program.graph import Statement, Symbol, Unit
from jodpy.program.loader import Loader
from jodpy.program.resolve import Resolver

_SHOWS = {libraries.CONFIG, libraries.DRAW, libraries.PRINT, libraries.PREPARE, libraries.WRITE, libraries.RAISES}
_SHOWS_IF_DIRECT = {libraries.LOG, libraries.UNKNOWN, LOST_TRACK}  # inside stored functions these are everywhere


class LoadEffects:
    """It loads modules a second time, as an import would: without their `__main__` blocks and doctests."""

    def __init__(self, code: Codebase) -> None:
        self.code, self.rehearsal = code, Rehearsal(Resolver(Loader(code.path)))
        self._twins: dict[Unit, dict[int, Statement]] = {}

    def _twin(self, unit: Unit) -> Unit:
        assert unit.module
        twin = self.rehearsal.loader.unit(unit.module)
        self.rehearsal.loader.load_top(twin)
        self.rehearsal.catch_up()
        return twin

    def _of(self, statement: Statement) -> Effects:
        if statement.unit not in self._twins:
            self._twins[statement.unit] = {each.number: each for each in self._twin(statement.unit).statements}
        twin = self._twins[statement.unit].get(statement.number)
        return (twin and self.rehearsal.effects.get(twin)) or Effects()

    def reaches_out(self, statement: Statement) -> bool:
        """Whether it prints, writes, raises, configures a library or hands a definition to one."""
        if not statement.part.active:
            return False
        effects = self._of(statement)
        direct = {role for role, running in effects.events if not running and statement.part.kind == "statement"}
        is_registered = any(isinstance(each, str) for each in registries(self.code, statement))
        return bool(effects.roles & _SHOWS or direct & _SHOWS_IF_DIRECT or effects.imports) or is_registered

    def reads_input(self, statement: Statement) -> bool:
        return statement.part.active and not self._of(statement).roles.isdisjoint(
            {libraries.INPUT, libraries.ARGUMENTS}
        )

    def changes_more_than(self, statement: Statement, own: Collection[Statement]) -> bool:
        """Whether it may change an object or a global that is not made by one of `own`."""
        if not statement.part.active:
            return False
        effects = self._of(statement)
        changed = effects.touched | (effects.subclassed if self.code.modules("__subclasses__") else set())
        if not changed and not effects.rebinds:
            return False
        makers = {self._of(each) for each in own}
        names = {(each.unit.name, name) for each in own for name in each.part.binds}
        return any(each.maker and each.maker not in makers for each in changed) or any(
            (each.unit.name, each.name) not in names for each in effects.rebinds
        )

    def acts(self, statement: Statement, own: Collection[Statement]) -> bool:
        """Whether it does anything but make or change what `own` make, so that it matters if and when it runs."""
        return self.reaches_out(statement) or self.reads_input(statement) or self.changes_more_than(statement, own)

    def changes(self, statement: Statement, symbol: Symbol) -> bool:
        """Whether it may change anything that can be reached from a global."""
        if not (touched := self._of(statement).touched):
            return False
        twin = self.rehearsal.resolver.own_symbol(self._twin(symbol.unit), symbol.name)
        return not touched.isdisjoint(reachable(self.rehearsal.heap.ever.get(twin, ()), set()))

    def first_effect(self, unit: Unit, without: Collection[Statement] = ()) -> Statement | None:
        """The first statement by which importing a module may show outside it. Filling its own registry does not."""
        own = [each for each in unit.statements if each.part.kind != "main" and each not in without]
        return next((each for each in own if self.reaches_out(each) or self.changes_more_than(each, own)), None)
