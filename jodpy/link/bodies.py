"""Rule 4: tells a script's job from its set-up, so that taking a word does not run the job."""

import re
from collections.abc import Container, Mapping

from jodpy.link.graph import Node, Statement, Symbol, Unit
from jodpy.link.heap import LOST_TRACK
from jodpy.link.libraries import CONFIG, INPUT, PRINT, UNKNOWN, WRITE, role
from jodpy.link.things import Effects, Foreign, Thing
from jodpy.source.model import LATE, READ, SUPPLIED

_SETS_UP = re.compile(r"_*(set_?up|config|init)", re.IGNORECASE)
_COMPOUND = re.compile(r"(for|while|with|if|try|match|async)\b")
_OUTPUT = {PRINT, WRITE}


class Body:
    """The top-level statements of a script that is not being run."""

    def __init__(self, unit: Unit, effects: Mapping[Statement, Effects], kept: Container[object]) -> None:
        self.unit, self._effects, self._kept = unit, effects, kept
        self.statements = [each for each in unit.statements if each in effects and is_job_like(each)]

    def configures(self, statement: Statement) -> bool:
        """Whether a statement that reaches outside the program is configuration."""
        effects = self._effects[statement]
        roles = effects.roles
        if CONFIG not in roles or WRITE in roles or LOST_TRACK in roles or self.is_job(statement):
            return False
        if PRINT not in roles:
            return True
        printers = [stack for kind, stack in effects.events if kind == PRINT]
        named_so = any(_SETS_UP.match(name) for each in effects.ran for name in each.part.binds)
        return named_so or (INPUT not in roles and not any(printers))

    def is_job(self, statement: Statement) -> bool:
        """Whether it puts the kept words to work, as opposed to building something for them."""
        if not is_job_like(statement):
            return False
        effects = self._effects[statement]
        if effects.closes and not effects.ran and not statement.part.binds:
            return True
        if any("main" in each.part.binds for each in effects.ran if each.unit is self.unit):
            return True
        words = {each for each in effects.ran if each in self._kept}
        if words and any(kind in _OUTPUT and not stack for kind, stack in effects.events):
            return True
        # A word's state is changed on behalf of input or output that is no part of that word.
        workers = words & effects.changed_in
        for kind, stack in effects.events:
            if (kind in _OUTPUT and workers - stack) or (kind == INPUT and workers and not stack):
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

    def builds(self, statement: Statement, changed: Node) -> bool:
        """Whether a statement that may change something needed is there to build it. Refuses if that is unclear."""
        if not is_job_like(statement):
            return True
        effects = self._effects[statement]
        # `rows = db.execute(...)` only uses a connection; it sets nothing up.
        only_uses = not effects.rebinds and all(map(_is_gateway, effects.touched))
        if self.is_job(statement) or (only_uses and statement.part.binds and not is_compound(statement)):
            return False
        if WRITE in effects.roles:
            name = changed.name if isinstance(changed, Symbol) else "something that is needed"
            raise statement.refusal(
                f"this statement may build {name}, but may also be part of the script's job: {statement.headline}",
                "Put `# jod: keep` on it to run it when the script loads, or `# jod: body` to leave it out.",
            )
        return True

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
        return not statement.part.binds or bool(effects.roles - {UNKNOWN} or effects.touched or effects.rebinds)


def is_job_like(statement: Statement) -> bool:
    return statement.part.kind == "statement" and statement.part.active


def _is_gateway(thing: Thing) -> bool:
    """A connection, a session or the like, as opposed to data in memory."""
    return isinstance(thing, Foreign) and role(thing.label) == UNKNOWN


def is_compound(statement: Statement) -> bool:
    return bool(_COMPOUND.match(statement.code))


def _reads(statement: Statement) -> set[str]:
    return {ref.chain[0] for ref in statement.detail.refs if ref.flags & READ and not ref.flags & (LATE | SUPPLIED)}
