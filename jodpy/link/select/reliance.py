"""Tells whether kept code may rely on a file, a server or a library that a dropped statement changes."""

import ast
from collections.abc import Callable, Iterable
from functools import cache, cached_property

from jodpy.effects import SideEffect
from jodpy.effects.libraries import is_within, library_of
from jodpy.effects.table import UNLISTED
from jodpy.effects.written import WrittenCall, calls_written_in
from jodpy.link.select.bodies import Body, Selector
from jodpy.program.graph import COMMAND_LINE, Statement, Symbol


class Reliance:
    def __init__(self, body: Body, selection: Selector) -> None:
        self._body, self._selection = body, selection
        self._kept = {code: uses for code, uses in selection.uses.items() if code.unit.label != COMMAND_LINE}
        self._calls = cache(self._calls_in)

    def on_files(self, dropped: Statement) -> str:
        """The name of a kept call that may use a file or a server to which `dropped` writes, or ""."""
        if not self._selection.analysis.of(dropped).outside & (SideEffect.WRITE | SideEffect.UNKNOWN):
            return ""
        return next((call.name for call in self._calls_after(dropped, _may_write) if call.uses_files), "")

    def on_state(self, dropped: Statement, state: str) -> bool:
        """Whether kept code may use the hidden state of a library after `dropped` has changed it."""

        def has_it(call: WrittenCall) -> bool:
            return is_within(call.name, state) or call.name == library_of(state) or state in call.entry.state.split()

        return any(map(has_it, self._calls_after(dropped, has_it)))

    def on_surroundings(self, dropped: Statement) -> bool:
        """Whether kept code may later read the environment, which any unknown call may have set up."""
        return any(call.entry.does & SideEffect.ENVIRONMENT for call in self._calls_after(dropped, bool))

    def on_log(self, dropped: Statement) -> bool:
        """Whether kept code may read a file into which its set-up sends what `dropped` logs."""
        set_ups = (call for code in self._kept for call in self._calls(code) if call.entry.does & SideEffect.CONFIGURE)
        logs_to_file = any(call.uses_files and library_of(call.name) == "logging" for call in set_ups)
        later = self._calls_after(dropped, lambda call: bool(call.entry.does & SideEffect.LOG)) if logs_to_file else ()
        return any(call.uses_files and library_of(call.name) != "logging" for call in later)

    def calls_of(self, dropped: Statement, kept: bool) -> list[WrittenCall]:
        """The calls that it makes in kept functions, or else those in itself and in dropped functions."""
        running = (code for code in {dropped, *self._ran(dropped)} if (code in self._kept) == kept)
        return [call for code in running for call in self._calls(code)]

    def _ran(self, statement: Statement) -> set[Statement]:
        return self._selection.analysis.of(statement).ran

    def _calls_after(self, dropped: Statement, acts: Callable[[WrittenCall], bool]) -> list[WrittenCall]:
        """The kept calls that may miss what `dropped` does through the calls that `acts`.

        A root cannot rely on it if the job has called that root before, or if it is that root's own doing.
        """
        earlier = (other for other in self._body.unit.statements if other.number < dropped.number)
        certain = (other for other in earlier if other not in self._kept and not isinstance(other.syntax.root, ast.If))
        tried = {code for other in certain for code in self._ran(other)}
        tried |= set() if any(map(acts, self.calls_of(dropped, kept=False))) else self._ran(dropped)
        roots = (code for code in self._kept if self._selection.is_root(code))
        untried = (root for root in roots if root not in tried or root.part.kind != "function")
        on_import = (code for code in self._kept if code.part.active and code.time > dropped.time)
        needed = self._needed_by((*untried, *on_import))
        return [call for code in needed for call in self._calls(code) if call.lasts or code.time > dropped.time]

    def _needed_by(self, starts: Iterable[Statement]) -> list[Statement]:
        found = dict.fromkeys(starts)
        pending = list(found)
        for statement in pending:
            new = [source for source in self._sources[statement] if source not in found]
            found |= dict.fromkeys(new)
            pending += new
        return list(found)

    @cached_property
    def _sources(self) -> dict[Statement, list[Statement]]:
        """For each kept statement, those that bind or change what it reads."""
        sources: dict[object, list[Statement]] = {}
        for node, (parent, _) in self._selection.kept.items():
            if isinstance(node, Statement) and node in self._kept:
                sources.setdefault(parent, []).append(node)
        return {
            statement: [
                source
                for origin in self._origins(statement)
                for source in (*origin.binders, *sources.get(origin, ()))
                if isinstance(source, Statement) and source in self._kept
            ]
            + sources.get(statement, [])
            for statement in self._kept
        }

    def _origins(self, statement: Statement) -> list[Symbol]:
        origins = (self._selection.resolver.origin(use.symbol) for use in self._kept[statement] if use.reads)
        return [origin for origin in origins if isinstance(origin, Symbol)]

    def _calls_in(self, statement: Statement) -> list[WrittenCall]:
        callers = (other for other, sources in self._sources.items() if other is not statement and statement in sources)
        is_called_from_outside = self._selection.is_root(statement) and not any(callers)
        return list(calls_written_in(self._selection.resolver, statement, is_called_from_outside))


def _may_write(call: WrittenCall) -> bool:
    return bool(call.entry.does & SideEffect.WRITE) or (call.entry is UNLISTED and call.uses_files)
