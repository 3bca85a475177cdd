"""Tells a script's job from its set-up, so that taking a word does not run the job."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from jodpy.effects.heap import LOST_TRACK
from jodpy.effects.libraries import ARGUMENTS, CONFIG, INPUT, PRINT, UNKNOWN, WRITE
from jodpy.program.graph import Node, Statement, Symbol, Unit
from jodpy.source.model import LATE, READ, SUPPLIED

if TYPE_CHECKING:
    from jodpy.link.select import Selection

_SETS_UP = re.compile(r"_*(set_?up|config|init|load|register|add|define|build)", re.IGNORECASE)
_COMPOUND = re.compile(r"(for|while|with|if|try|match|async)\b")
_FOR_A_WHILE = re.compile(r"with\b.*\b(catch_warnings|localcontext|patch|option_context|rc_context|chdir)\b")
_INPUT, _OUTPUT = {INPUT, ARGUMENTS}, {PRINT, WRITE}


class Body:
    """The top-level statements of a script that is not being run."""

    def __init__(self, unit: Unit, selection: Selection) -> None:
        self.unit, self._selection, self._effects = unit, selection, selection.rehearsal.effects
        self._statements = [each for each in unit.statements if each in self._effects and is_job_like(each)]

    def configures(self, statement: Statement) -> bool:
        """Whether a statement sets up a library, and does nothing that is the job's."""
        effects = self._effects[statement]
        roles = effects.roles
        if CONFIG not in roles or roles & {WRITE, LOST_TRACK, ARGUMENTS} or _FOR_A_WHILE.match(statement.code):
            return False
        if self.is_job(statement) or self._is_fed_by(statement, {ARGUMENTS}):
            return False
        # What runs in a function that neither configures nor is named for it is that function's own work.
        setting_up = {each for role, stack in effects.events if role == CONFIG for each in stack}
        named = {each for each in effects.ran if _is_named_for_set_up(each)}
        for role, stack in effects.events:
            if role == PRINT and not stack & named and (stack or INPUT in roles):
                return False
            if role in (INPUT, UNKNOWN) and stack and is_compound(statement) and not stack & (setting_up | named):
                return False
        return True

    def builds(self, statement: Statement, needed: Node) -> bool:
        """Whether a statement that may change something needed is there to build it. Refuses if that is unclear."""
        if not is_job_like(statement):
            return True
        effects = self._effects[statement]
        # A job hands nouns to libraries and asks connections for rows all the time, and builds nothing by it.
        if not any(map(self._selection.changers.matters, (*effects.changed, *effects.rebinds))) or self.is_job(
            statement
        ):
            return False
        if WRITE in effects.roles or (PRINT, frozenset()) in effects.events:
            name = needed.name if isinstance(needed, Symbol) else "something that is needed"
            raise statement.refusal(
                f"this statement may build {name}, but may also be part of the script's job: {statement.headline}",
                "Put `# jod: keep` on it to run it when the script loads, or `# jod: body` to leave it out. "
                f"For the whole job, build with `--main {self.unit.name}`.",
            )
        return True

    def is_job(self, statement: Statement) -> bool:
        """Whether it puts the kept words to work, as opposed to building something for them."""
        if not is_job_like(statement):
            return False
        effects = self._effects[statement]
        if effects.closes and not effects.ran and not statement.part.binds:
            return True
        if any("main" in each.part.binds for each in effects.ran if each.unit is self.unit):
            return True
        if any(map(self._selection.is_root, effects.ran)) and any(
            (role, frozenset()) in effects.events for role in _OUTPUT
        ):
            return True
        workers = {each for each in effects.changed_in if each in self._selection.kept}
        return bool(workers) and (self._serves_io(statement, workers) or self._tries_out(statement, workers))

    def _serves_io(self, statement: Statement, workers: set[Statement]) -> bool:
        """Whether a word's state is changed on behalf of input or output that is no part of that word."""
        for role, stack in self._effects[statement].events:
            if (role in _OUTPUT and workers - stack) or (role in _INPUT and not stack):
                return True
        later = [each for each in self._statements if each.number > statement.number]
        shown = any(self._effects[each].roles & _OUTPUT and _reads(each) & set(statement.part.binds) for each in later)
        return shown or self._is_fed_by(statement, _INPUT)

    def _tries_out(self, statement: Statement, workers: set[Statement]) -> bool:
        """Whether it only calls kept functions for their answers, which changes their state in passing."""
        effects = self._effects[statement]
        makes_constant = any(name.isupper() for name in statement.part.binds)
        if makes_constant or any(map(self._selection.changers.matters, effects.changed_directly)):
            return False
        answering = [each for each in workers & effects.answering if each.part.kind == "function"]
        return not all(map(_is_named_for_set_up, answering))

    def _is_fed_by(self, statement: Statement, roles: set[str]) -> bool:
        """Whether it reads a noun that comes, directly or not, from a call with one of these roles."""
        wanted = _reads(statement)
        for other in reversed(self._statements):
            if other.number < statement.number and wanted & set(other.part.binds):
                if self._effects[other].roles & roles:
                    return True
                wanted |= _reads(other)
        return False

    def report(self) -> str:
        """The calls that were kept and dropped."""
        calls = [each for each in self._statements if "(" in each.code and self._is_worth_listing(each)]
        verdicts = {each: "kept   " if each in self._selection.kept else "dropped" for each in calls}
        lines = [f"  {verdict} {each.place()}: {each.headline}" for each, verdict in verdicts.items()]
        advice = "`# jod: keep` or `# jod: body` on a line overrules"
        return "\n".join([f"{self.unit.name} is a script; its job is left out ({advice}):", *lines]) if lines else ""

    def _is_worth_listing(self, statement: Statement) -> bool:
        effects = self._effects[statement]
        return not statement.part.binds or bool(effects.events or effects.touched or effects.rebinds)


def is_job_like(statement: Statement) -> bool:
    return statement.part.kind == "statement" and statement.part.active


def is_compound(statement: Statement) -> bool:
    return bool(_COMPOUND.match(statement.code))


def _is_named_for_set_up(definition: Statement) -> bool:
    return any(_SETS_UP.match(name) for name in definition.part.binds)


def _reads(statement: Statement) -> set[str]:
    return {ref.chain[0] for ref in statement.detail.refs if ref.flags & READ and not ref.flags & (LATE | SUPPLIED)}
