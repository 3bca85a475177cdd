"""Asks about each statement of a script that is left out, if the kept code may miss it."""

from collections.abc import Iterable, Iterator

from jodpy.effects import Effects, SideEffect
from jodpy.effects.abstract import Class, Module
from jodpy.effects.libraries import library_of
from jodpy.effects.table import UNLISTED, table
from jodpy.errors import Refusal
from jodpy.link.select.bodies import Body, Selector, is_job_like
from jodpy.link.select.reliance import Reliance
from jodpy.program.graph import Node, Statement, Symbol

_IS_WORK = SideEffect.OUTPUT | SideEffect.WRITE | SideEffect.ARGUMENTS | SideEffect.INPUT
_SET_UP_BY_EACH_JOB = {"logging", "warnings"}


class Questions:
    def __init__(self, body: Body, selection: Selector) -> None:
        self._body, self._selection, self._reliance = body, selection, Reliance(body, selection)

    def about(self, dropped: Iterable[Statement]) -> list[Refusal]:
        statements = filter(is_job_like, dropped)
        risks = {statement: risk for statement in statements if (risk := next(self._risks(statement), ""))}
        name, lines = self._body.unit.name, ",".join(str(statement.part.line) for statement in risks)
        remedy = (
            "Put `# jod: keep` on each such line that must run on import, and `# jod: body` on the others. "
            f"To leave them all out without an edit, add `--declare '{name}:{lines} body'`. "
            f"To build the whole job, give `--main {name}`."
        )
        cause = "this statement {}, but may be part of the script's job: {}"
        return [statement.refusal(cause.format(risk, statement.headline), remedy) for statement, risk in risks.items()]

    def _risks(self, statement: Statement) -> Iterator[str]:
        effects = self._selection.analysis.of(statement)
        if statement in self._selection.analysis.gave_up:
            yield "runs too much code to tell what it changes"
        if statement in self._body.risks:
            yield self._body.risks[statement]
        if holders := self._changed(statement, effects):
            names = (holder.name for holder in holders if isinstance(holder, Symbol))
            yield f"may change {min(names, default='something that is kept')}"
        if effects.outside & SideEffect.CONFIGURE and not self._sets_up_only_the_job(statement, effects):
            yield "sets up a library"
        for unit in reversed(effects.imports):
            if any(found.part.active for found in unit.statements):
                yield f"imports {unit.name}, which does work as it loads"
        yield from self._risks_to_libraries(statement, effects)
        if user := self._reliance.on_files(statement):
            yield f"may write a file or the like that `{user.removeprefix('builtins.')}` needs in the kept code"

    # ---- stored values ----

    def _changed(self, statement: Statement, effects: Effects) -> list[Node]:
        """The kept holders of what it may change, less what the roots remember of the job's calls, such as a cache."""
        changed = list(filter(None, map(self._selection.changers.holder, effects.changed_within)))
        if not (roots := self._roots_put_to_work(statement)):
            return changed + self._exposed(effects)
        is_incidental = all(roots <= callers for callers in self._body.live_changes(statement))
        calls_unknown = any(call.entry is UNLISTED for call in self._reliance.calls_of(statement, kept=False))
        return ([] if is_incidental else changed) + (self._exposed(effects) if calls_unknown or len(roots) > 1 else [])

    def _roots_put_to_work(self, statement: Statement) -> set[Statement]:
        """The roots, if it calls them all for the job's results, and no other kept code could see what they change."""
        selection, body = self._selection, self._body
        roots = set(filter(selection.is_root, selection.uses))
        are_called = roots <= selection.analysis.of(statement).ran and {root.part.kind for root in roots} == {
            "function"
        }
        is_last = not any(
            code.part.active and code.part.kind == "statement" and code.time > statement.time for code in selection.uses
        )
        gives_results = body.uses_roots(statement) or body.feeds_results(statement)
        return roots if are_called and is_last and gives_results else set()

    def _exposed(self, effects: Effects) -> list[Node]:
        """The holders of what unknown code is given. A class counts only if that code gets the class itself."""
        classes = (found for found in effects.escapes & effects.exposes if isinstance(found, Class))
        data = (found for found in effects.exposes if found.is_data or isinstance(found, Module))
        return list(filter(None, map(self._selection.changers.holder, (*classes, *data))))

    # ---- libraries ----

    def _sets_up_only_the_job(self, statement: Statement, effects: Effects) -> bool:
        """Whether it is a `main()` that chooses what the job logs, and then puts the roots to work."""
        is_job = effects.configured <= _SET_UP_BY_EACH_JOB and self._body.uses_roots(statement)
        return is_job and not any(
            call.entry.does & SideEffect.CONFIGURE for call in self._reliance.calls_of(statement, kept=True)
        )

    def _risks_to_libraries(self, statement: Statement, effects: Effects) -> Iterator[str]:
        """An unknown call that turns the job's data into a result is taken to leave its library as it was."""
        body, known = self._body, table()
        has_result, takes_data = body.has_result(statement), body.takes_data(statement)
        exempt = known.computing | known.stateless if takes_data and has_result else {"builtins"}
        states = sorted(effects.states - exempt)
        for state in states:
            if self._reliance.on_state(statement, state) and not self._is_unseeded(state, effects):
                yield f"may change the state of {state}, which the kept code uses"
        is_work = takes_data or has_result or effects.outside & _IS_WORK or body.calls_root(statement)
        functions = effects.commands if is_work else effects.unknown_calls
        in_kept_code = {call.name for call in self._reliance.calls_of(statement, kept=True)}
        for name in functions:
            if library_of(name) in states and name not in in_kept_code:
                yield f"may set something up, through {name}"

    def _is_unseeded(self, state: str, effects: Effects) -> bool:
        """Whether it only draws random numbers, and these differ from run to run anyway."""
        configured = (self._selection.analysis.of(statement).configured for statement in self._selection.uses)
        only_draws = effects.outside & SideEffect.DRAW and not effects.outside & SideEffect.UNKNOWN
        return bool(only_draws) and not any(library_of(state) in libraries for libraries in configured)
