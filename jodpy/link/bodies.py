"""Rule 4: tells a script's job from its set-up, so that taking a word does not run the job."""

import re
from collections.abc import Container, Mapping

from jodpy.link.graph import Statement, Unit
from jodpy.link.heap import LOST_TRACK
from jodpy.link.libraries import CONFIG, INPUT, PRINT, WRITE
from jodpy.link.things import Effects
from jodpy.source.model import LATE, READ, SUPPLIED

_SETS_UP = re.compile(r"_*(set_?up|config|init)", re.IGNORECASE)
_COMPOUND = re.compile(r"(for|while|with|if|try|match|async)\b")
_OUTPUT = {PRINT, WRITE}


class Body:
    """The top-level statements of a script that is not being run."""

    def __init__(self, unit: Unit, effects: Mapping[Statement, Effects], kept: Container[object]) -> None:
        self.unit, self._effects, self._kept = unit, effects, kept
        self.statements = [
            each for each in unit.statements if each in effects and each.part.active and is_job_like(each)
        ]

    def configures(self, statement: Statement) -> bool:
        """Whether a statement that reaches outside the program is configuration."""
        effects = self._effects[statement]
        roles = effects.roles
        if CONFIG not in roles or WRITE in roles or LOST_TRACK in roles or self.is_job(statement):
            return False
        if PRINT not in roles:
            return True
        printers = [stack for role, stack in effects.events if role == PRINT]
        named_so = any(_SETS_UP.match(name) for each in effects.ran for name in each.part.binds)
        return named_so or (INPUT not in roles and not any(printers))

    def is_job(self, statement: Statement) -> bool:
        """Whether it puts the kept words to work, as opposed to building something for them."""
        if statement.part.declared("body") is not None:
            return True
        if statement not in self.statements:
            return False
        effects = self._effects[statement]
        if effects.closes and not effects.ran and not statement.part.binds:
            return True
        if any("main" in each.part.binds for each in effects.ran if each.unit is self.unit):
            return True
        words = {each for each in effects.ran if each in self._kept}
        if words and any(role in _OUTPUT and not stack for role, stack in effects.events):
            return True
        # A word's state is changed on behalf of input or output that is no part of that word.
        workers = words & effects.changed_in
        for role, stack in effects.events:
            if (role in _OUTPUT and workers - stack) or (role == INPUT and workers and not stack):
                return True
        return bool(workers) and self._shares_data_with_io(statement)

    def _shares_data_with_io(self, statement: Statement) -> bool:
        for other in self.statements:
            roles = self._effects[other].roles
            if other.number < statement.number and INPUT in roles and _reads(statement) & set(other.part.binds):
                return True
            if other.number > statement.number and roles & _OUTPUT and _reads(other) & set(statement.part.binds):
                return True
        return False

    def is_doubtful(self, statement: Statement) -> bool:
        """Whether it changes a needed noun and may also change the world, so that only its author can say."""
        return statement in self.statements and WRITE in self._effects[statement].roles

    def report(self) -> str:
        """The calls that were kept and dropped."""
        calls = [each for each in self.statements if "(" in each.code and self._is_worth_listing(each)]
        lines = [
            f"  {'kept   ' if each in self._kept else 'dropped'} {each.place()}: {each.headline}" for each in calls
        ]
        heading = (
            f"{self.unit.name} is a script; its job is left out (`# jod: keep` or `# jod: body` on a line overrules):"
        )
        return "\n".join([heading, *lines]) if lines else ""

    def _is_worth_listing(self, statement: Statement) -> bool:
        effects = self._effects[statement]
        return not statement.part.binds or bool(effects.roles - {"unknown"} or effects.touched or effects.rebinds)


def is_job_like(statement: Statement) -> bool:
    return statement.part.kind == "statement"


def is_compound(statement: Statement) -> bool:
    return bool(_COMPOUND.match(statement.code))


def _reads(statement: Statement) -> set[str]:
    return {ref.chain[0] for ref in statement.detail.refs if ref.flags & READ and not ref.flags & (LATE | SUPPLIED)}
