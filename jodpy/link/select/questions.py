"""Asks about each statement of a script that is left out, if the kept code may miss it."""

from collections.abc import Iterable, Iterator

from jodpy.effects import Effects, SideEffect
from jodpy.effects.abstract import AbstractObject, Class, Module
from jodpy.effects.libraries import SET_UP_FOR_DISPLAY, library_of
from jodpy.effects.table import table
from jodpy.errors import Refusal
from jodpy.link.select.bodies import Body, Selector, is_job_like
from jodpy.link.select.reliance import Reliance
from jodpy.link.select.traces import Hooks
from jodpy.program.graph import Node, Statement, Symbol, conditional_closure
from jodpy.program.reflection import Kind, reflections_in

_IS_WORK = SideEffect.OUTPUT | SideEffect.WRITE | SideEffect.ARGUMENTS | SideEffect.INPUT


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
        yield from self._risks_of_unseen_code(statement, effects)
        yield from self._risks_to_libraries(statement, effects)
        if hook := self._hooks_before(statement).used_by(effects):
            yield f"may reach what the kept code gave to {hook}"
        if effects.outside & SideEffect.LOG and self._reliance.on_log(statement):
            yield "writes to a log that the kept code may read"
        if user := self._reliance.on_files(statement):
            yield f"may write a file or the like that `{user.removeprefix('builtins.')}` needs in the kept code"

    # ---- stored values ----

    def _changed(self, statement: Statement, effects: Effects) -> list[Node]:
        """The kept holders of what it may change, less what the roots remember of the job's calls, such as a cache."""
        # Unknown code may change the data that it gets. It can change a class only if it gets the class itself.
        classes = (found for found in effects.escapes & effects.exposes if isinstance(found, Class))
        exposed = (*classes, *(found for found in effects.exposes if found.is_data or isinstance(found, Module)))
        occasions = [*effects.changed_within.items(), *((found, self._exposures(found, effects)) for found in exposed)]
        roots = self._roots_put_to_work(statement)
        changed = (found for found, callers in occasions if not (roots and all(map(roots.issubset, callers))))
        return list(filter(None, map(self._selection.changers.holder, changed)))

    @staticmethod
    def _exposures(found: AbstractObject, effects: Effects) -> set[frozenset[Statement]]:
        """A module is exposed by `eval` or the like, for which no caller is recorded."""
        return set() if isinstance(found, Module) else effects.exposed_within.get(found, set())

    def _roots_put_to_work(self, statement: Statement) -> set[Statement]:
        """The roots, if it calls them all for the job's results, and no other kept code could see what they change."""
        selection, body = self._selection, self._body
        roots, ran = set(filter(selection.is_root, selection.uses)), selection.analysis.of(statement).ran
        if not roots or not all(root in ran and root.part.kind == "function" for root in roots):
            return set()
        if any(is_job_like(code) and code.time > statement.time for code in selection.uses):
            return set()
        return roots if body.uses_roots(statement) or body.feeds_results(statement) else set()

    # ---- libraries ----

    def _hooks_before(self, statement: Statement) -> Hooks:
        hooks = Hooks()
        for effects in (
            self._selection.analysis.of(code) for code in self._selection.uses if code.time < statement.time
        ):
            if effects.configures:
                hooks.add(effects)
        return hooks

    def _risks_of_unseen_code(self, statement: Statement, effects: Effects) -> Iterator[str]:
        for unit in conditional_closure(effects.imports):
            if any(found.part.active for found in unit.statements):
                yield f"imports {unit.name}, which does work as it loads"
        for code in {statement, *effects.ran} - self._selection.uses.keys():
            for found in reflections_in(self._selection.resolver, code):
                if found.kind is Kind.IMPORT and (found.units or found.modules.is_any):
                    yield "may import a module that does work as it loads"
                elif found.kind in (Kind.GLOBALS, Kind.EVAL) and not found.names.is_exact and code is not statement:
                    yield "may call a function by a computed name"

    def _sets_up_only_the_job(self, statement: Statement, effects: Effects) -> bool:
        """Whether it is a `main()` that chooses what the job logs, and then puts the roots to work."""
        kept_calls = self._reliance.calls_of(statement, kept=True)
        if any(call.entry.does & SideEffect.CONFIGURE for call in kept_calls):
            return False
        return effects.configured <= SET_UP_FOR_DISPLAY and self._body.uses_roots(statement)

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
        in_kept_code = {call.name for call in self._reliance.calls_of(statement, kept=True)}
        for name in (name for name in effects.unknown_calls if name and name not in in_kept_code):
            is_command = library_of(name) in states and (name in effects.commands or not is_work)
            if is_command or (library_of(name) not in known.computing and self._reliance.on_surroundings(statement)):
                yield f"may set something up, through {name}"

    def _is_unseeded(self, state: str, effects: Effects) -> bool:
        """Whether it only draws random numbers, and these differ from run to run anyway."""
        configured = (self._selection.analysis.of(statement).configured for statement in self._selection.uses)
        only_draws = effects.outside & SideEffect.DRAW and not effects.outside & SideEffect.UNKNOWN
        return bool(only_draws) and not any(library_of(state) in libraries for libraries in configured)
