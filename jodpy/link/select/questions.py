"""Asks about each statement of a script that is left out, if the kept code may miss it."""

from collections.abc import Iterable, Iterator
from functools import cache, cached_property, partial

from jodpy.effects import Effects, SideEffect
from jodpy.effects.abstract import AbstractObject, Class, Module
from jodpy.effects.libraries import library_of
from jodpy.effects.table import table
from jodpy.errors import Refusal
from jodpy.link.select.bodies import Body, Selector, is_job_like
from jodpy.link.select.reliance import Reliance
from jodpy.link.select.traces import Hooks
from jodpy.program.graph import Node, Statement, Symbol, conditional_closure
from jodpy.program.reflection import Kind, reflections_in


class Questions:
    def __init__(self, body: Body, selection: Selector) -> None:
        self._body, self._selection, self._reliance = body, selection, Reliance(body, selection)
        self._hooks_after = cache(lambda count: Hooks(effects for _, effects in self._set_ups[:count]))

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
        if effects.outside & SideEffect.CONFIGURE:
            yield "sets up a library"
        yield from self._risks_of_unseen_code(statement, effects)
        yield from self._risks_to_libraries(statement, effects)
        if hook := self._hooks_after(sum(time < statement.time for time, _ in self._set_ups)).used_by(effects):
            yield f"may reach what the kept code gave to {hook}"
        if effects.outside & SideEffect.LOG and self._reliance.on_log(statement):
            yield "writes to a log that the kept code may read"
        set_ups = list(filter(partial(self._may_be_set_up, statement), effects.unknown_calls))
        if not any(map(effects.commands.get, set_ups)) and (user := self._reliance.on_files(statement)):
            yield f"may write a file or the like that `{user.removeprefix('builtins.')}` needs in the kept code"
        for name in set_ups:
            yield f"may set something up, through {name or 'code that is not known'}"

    # ---- stored values ----

    def _changed(self, statement: Statement, effects: Effects) -> list[Node]:
        """The kept holders of what it may change, less what the roots remember of the job's calls, such as a cache."""
        exposed = [found for found in effects.exposes if found.is_data or isinstance(found, Class | Module)]
        exposed += effects.subclassed if self._selection.changers.lists_subclasses else ()
        occasions = [*effects.changed_within.items(), *((found, self._exposures(found, effects)) for found in exposed)]
        is_last = not any(is_job_like(code) and code.time > statement.time for code in self._selection.uses)
        roots = self._body.roots if is_last and self._body.drives_roots(statement) else set()
        changed = (found for found, callers in occasions if not (roots and all(map(roots.issubset, callers))))
        return list(filter(None, map(self._selection.changers.holder, changed)))

    @staticmethod
    def _exposures(found: AbstractObject, effects: Effects) -> set[frozenset[Statement]]:
        """A module is exposed by `eval` or the like, for which no caller is recorded."""
        return set() if isinstance(found, Module) else effects.exposed_within.get(found, set())

    # ---- libraries ----

    @cached_property
    def _set_ups(self) -> list[tuple[int, Effects]]:
        """The kept statements that may set up a library, each with its time."""
        in_order = sorted(self._selection.uses, key=lambda code: code.time)
        kept = ((code.time, self._selection.analysis.of(code)) for code in in_order)
        return [(time, effects) for time, effects in kept if effects.configures]

    @cached_property
    def _libraries_set_up(self) -> set[str]:
        return {library_of(name) for _, effects in self._set_ups for name in (*effects.configured, *effects.states)}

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
                elif found.kind is Kind.CALLER_NAMES and any(map(found.names.matches, self._functions)):
                    yield "may call a function that a string names"

    @cached_property
    def _functions(self) -> list[str]:
        return [name for code in self._body.unit.statements if code.part.kind == "function" for name in code.part.binds]

    def _risks_to_libraries(self, statement: Statement, effects: Effects) -> Iterator[str]:
        """An unknown call that turns the job's data into a result is taken to leave its library as it was."""
        body, known = self._body, table()
        only_computes = body.has_result(statement) and body.takes_data(statement)
        states = effects.states - (known.computing | known.stateless if only_computes else {"builtins"})
        seeded = {state for state in known.generators if library_of(state) in self._libraries_set_up}
        if effects.outside & SideEffect.UNKNOWN:
            states |= seeded
        for state in sorted(states - (known.generators - seeded)):  # draws that are not seeded differ anyway
            if self._reliance.on_state(statement, state):
                yield f"may change the state of {state}, which the kept code uses"

    def _may_be_set_up(self, statement: Statement, unknown_call: str) -> bool:
        """Whether a call is made for its effect, and may come before the job or have nothing to do with its data."""
        body, effects, known = self._body, self._selection.analysis.of(statement), table()
        is_early = not (body.comes_after_use(statement, or_callback=True) or body.drives_roots(statement))
        is_in_root = any(call.name == unknown_call for call in self._reliance.calls_in_kept_code(statement))
        if is_in_root and not is_early:
            return False
        if effects.commands.get(unknown_call):
            return True
        if library_of(unknown_call) in known.computing:
            is_on_data = body.takes_data(statement) or unknown_call in known.kinds["plot"].classes
            return is_early and not is_on_data and self._is_for_effect(statement, unknown_call)
        is_set_up = is_early and self._is_for_effect(statement, unknown_call)
        return is_set_up or (bool(unknown_call) and self._reliance.on_surroundings(statement))

    def _is_for_effect(self, statement: Statement, unknown_call: str) -> bool:
        """A method of the job's connection, say, is no set-up for code that uses no library."""
        body, effects = self._body, self._selection.analysis.of(statement)
        is_unused = not (body.has_result(statement) or body.gives_results(statement) or body.calls_root(statement))
        is_function = unknown_call in effects.sites.values()
        return (unknown_call in effects.commands or is_unused) and (is_function or self._reliance.on_libraries)
