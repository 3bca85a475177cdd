"""The analysis of single statements in a large body of code, for advice that must be quick."""

from collections.abc import Iterable

from jodpy.effects.abstract import Effects, Values
from jodpy.effects.analysis import Analysis
from jodpy.program.graph import Statement, Symbol
from jodpy.source.model import Import

STEPS_PER_QUESTION = 600


class OnDemand(Analysis):
    """Follows a statement and the definitions that it reads. What any other statement does to those is not seen."""

    def of(self, statement: Statement) -> Effects:
        self._steps = STEPS_PER_QUESTION
        self._analyse(statement)
        return super().of(statement)

    def _waits(self, statement: Statement) -> bool:
        return True

    def _escape_names(self, starts: Iterable[Statement | Symbol]) -> Values:
        return set()

    def _import_late(self, code: Statement, found: Import) -> None:
        self.loader.load_late(code, found)
