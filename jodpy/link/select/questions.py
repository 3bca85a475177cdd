"""Asks about each statement of a script that is left out, unless nothing that it does can reach the kept code.

It could do so through a stored object, through the state of a library, or through a file or a server.
"""

from collections.abc import Iterable, Iterator
from functools import cache, cached_property

from jodpy.effects import Effects, SideEffect
from jodpy.effects.abstract import STORED, AbstractObject, Class, ModuleObject
from jodpy.effects.libraries import is_known, library_of
from jodpy.effects.table import table
from jodpy.errors import Refusal
from jodpy.link.select.bodies import Body, Selector
from jodpy.link.select.observers import Hooks
from jodpy.link.select.reliance import Reliance
from jodpy.program.graph import Statement, Symbol, conditional_closure
from jodpy.program.reflection import Kind, reflections_in
from jodpy.program.reflection.queries import frames_of
from jodpy.program.reflective import QUERIES_FRAMES


class Questions:
    def __init__(self, body: Body, selection: Selector) -> None:
        self._body, self._selection, self._analysis = body, selection, selection.analysis
        self._reliance, self._carries = Reliance(selection), selection.resolver.loader.carries_users_code
        self._hooks_after = cache(lambda count: Hooks(map(self._analysis.of, self._set_ups[:count])))

    def about(self, dropped: Iterable[Statement]) -> list[Refusal]:
        risks = {statement: risk for statement in dropped if (risk := next(self._risks(statement), ""))}
        name, lines = self._body.unit.name, ",".join(str(statement.part.line) for statement in risks)
        remedy = (
            "Put `# jod: keep` on each such line that must run on import, and `# jod: body` on the others. "
            f"Without an edit, `--declare '{name}:{lines} body'` leaves them all out, "
            f"and `--declare '{name}:{lines} keep'` runs them all. "
            f"To build the whole job, give `--main {name}`."
        )
        cause = "this statement {}, but may be part of the script's job: {}"
        return [statement.refusal(cause.format(risk, statement.headline), remedy) for statement, risk in risks.items()]

    def _risks(self, statement: Statement) -> Iterator[str]:
        effects = self._body.effects_at_stake(statement)
        if statement in self._analysis.gave_up:
            yield "runs too much code to tell what it changes"
        if statement in self._body.risks:
            yield self._body.risks[statement]
        yield from self._to_objects(effects)
        if self._uses_duckdb and {*statement.part.binds} & {*frames_of(self._selection.resolver, statement.unit)}:
            yield "may make a table that the kept code's SQL reads"
        if effects.outside & SideEffect.CONFIGURE:
            yield "sets up a library"
        yield from self._of_unseen_code(statement, effects)
        yield from self._to_libraries(statement, effects)
        yield from self._to_surroundings(statement, effects)

    def _to_objects(self, effects: Effects) -> Iterator[str]:
        changers = self._selection.changers
        changed: list[AbstractObject | Symbol] = [*effects.changes, *effects.rebinds]
        changed += (found for found in effects.exposes if found.is_data or isinstance(found, Class | ModuleObject))
        if changers.lists_subclasses:
            changed += effects.subclassed
        if holders := list(filter(None, map(changers.holder, changed))):
            names = (holder.name for holder in holders if isinstance(holder, Symbol))
            yield f"may change {min(names, default='something that is kept')}"

    def _of_unseen_code(self, statement: Statement, effects: Effects) -> Iterator[str]:
        for unit in conditional_closure(effects.imports):
            if any(found.part.active for found in unit.statements):
                yield f"imports {unit.name}, which does work as it loads"
        for code in {statement, *effects.ran} - self._analysis.roots:
            for found in reflections_in(self._selection.resolver, code):
                if found.kind is Kind.IMPORT and (found.units or found.modules.is_any):
                    yield "may import a module that does work as it loads"
                elif found.kind in (Kind.GLOBALS, Kind.EVAL) and not found.names.is_exact and code is not statement:
                    yield "may call a function by a computed name"
                elif found.kind is Kind.CALLER_NAMES and any(map(found.names.matches, self._functions)):
                    yield "may call a function that a string names"

    def _to_libraries(self, statement: Statement, effects: Effects) -> Iterator[str]:
        known, earlier = table(), sum(code.time < statement.time for code in self._set_ups)
        if hook := self._hooks_after(earlier).used_by(effects):
            yield f"may reach what the kept code gave to {hook}"
        if self._carries and effects.outside & (SideEffect.LOG | SideEffect.DRAW):
            yield "may reach what the carried code has set up"
        for unlisted in effects.unknown_calls:
            is_confined = unlisted == STORED or (known.is_confined(unlisted) and unlisted not in effects.commands)
            is_set_up = is_known(unlisted) and unlisted in effects.outside_names  # and no method of an earlier result
            if not is_confined and (is_set_up or any(self._reliance.on_libraries(statement))):
                yield f"may set something up, through {unlisted or 'code that is not known'}"
        states = effects.states - known.generators - known.stateless  # draws that are not seeded differ anyway
        states |= self._seeded if effects.outside & SideEffect.UNKNOWN else self._seeded & effects.states
        for state in sorted(states):
            if state in known.pervasive or any(self._reliance.on_state(statement, state)):
                yield f"may change the state of {state}, which the kept code uses"

    def _to_surroundings(self, statement: Statement, effects: Effects) -> Iterator[str]:
        if effects.outside & SideEffect.LOG:
            for user in self._reliance.on_log(statement):
                yield f"writes to a log that the kept code may read, with `{_shown(user)}`"
        users = self._reliance.on_surroundings if effects.outside & SideEffect.UNKNOWN else self._reliance.on_files
        if effects.outside & (SideEffect.WRITE | SideEffect.UNKNOWN):
            for user in users(statement):
                yield f"may write a file or the like that `{_shown(user)}` needs in the kept code"

    @cached_property
    def _uses_duckdb(self) -> bool:
        uses = (use for code, uses in self._selection.uses.items() if code.unit is self._body.unit for use in uses)
        return any(library_of(self._selection.resolver.outside_name(use)) in QUERIES_FRAMES for use in uses)

    @cached_property
    def _set_ups(self) -> list[Statement]:
        """The kept statements that may set up a library, in their order."""
        kept = (code for code in self._selection.uses if self._analysis.of(code).configures)
        return sorted(kept, key=lambda code: code.time)

    @cached_property
    def _seeded(self) -> set[str]:
        set_ups = map(self._analysis.of, self._set_ups)
        libraries = {library_of(name) for effects in set_ups for name in (*effects.configured, *effects.states)}
        return {state for state in table().generators if library_of(state) in libraries}

    @cached_property
    def _functions(self) -> list[str]:
        return [name for code in self._body.unit.statements if code.part.kind == "function" for name in code.part.binds]


def _shown(name: str) -> str:
    return name.removeprefix("builtins.")
