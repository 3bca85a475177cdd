"""Tells whether kept code may rely on a file, a server or a library that a dropped statement changes."""

from collections.abc import Callable
from functools import cache, cached_property

from jodpy.effects import SideEffect
from jodpy.effects.libraries import is_within, library_of
from jodpy.effects.table import UNLISTED, table
from jodpy.effects.written import WrittenCall, calls_written_in
from jodpy.link.select.bodies import Body, Selector
from jodpy.program.graph import COMMAND_LINE, Statement
from jodpy.program.program import Program
from jodpy.program.traversal import closure


class Reliance:
    def __init__(self, body: Body, selection: Selector) -> None:
        self._body, self._selection, self._of = body, selection, selection.analysis.of
        self._kept = {code: uses for code, uses in selection.uses.items() if code.unit.label != COMMAND_LINE}
        self._calls, self._program = cache(self._calls_in), Program(selection.resolver)

    def on_files(self, dropped: Statement) -> str:
        """The name of a kept call that may use a file or a server to which `dropped` writes, or ""."""
        if not self._of(dropped).outside & (SideEffect.WRITE | SideEffect.UNKNOWN):
            return ""
        return next((call.name for call in self._calls_after(dropped, _may_write) if call.uses_files), "")

    def on_state(self, dropped: Statement, state: str) -> bool:
        """Whether kept code may use the hidden state of a library after `dropped` has changed it."""

        def has_it(call: WrittenCall) -> bool:
            if call.entry is UNLISTED and state in table().generators:  # any library may draw
                return True
            return is_within(call.name, state) or call.name == library_of(state) or state in call.entry.state.split()

        return any(map(has_it, self._calls_after(dropped, has_it)))

    def on_surroundings(self, dropped: Statement) -> bool:
        """Whether kept code may later read the environment, which any unknown call may have set up."""
        return any(call.entry.does & SideEffect.ENVIRONMENT for call in self._calls_after(dropped, bool))

    @cached_property
    def on_libraries(self) -> bool:
        """Whether kept code makes any call that set-up could change."""
        calls = (call for code in self._kept for call in self._calls(code))
        stateless = table().stateless
        return any(call.entry.does or ("." in call.name and library_of(call.name) not in stateless) for call in calls)

    def on_log(self, dropped: Statement) -> bool:
        """Whether kept code may read a file into which its set-up sends what `dropped` logs."""
        set_ups = (call for code in self._kept for call in self._calls(code) if call.entry.does & SideEffect.CONFIGURE)
        logs_to_file = any(call.uses_files and library_of(call.name) == "logging" for call in set_ups)
        later = self._calls_after(dropped, lambda call: bool(call.entry.does & SideEffect.LOG)) if logs_to_file else ()
        return any(call.uses_files and library_of(call.name) != "logging" for call in later)

    def calls_in_kept_code(self, dropped: Statement) -> list[WrittenCall]:
        """The calls that it makes through kept functions."""
        return [call for code in self._of(dropped).ran if code in self._kept for call in self._calls(code)]

    def _calls_beside_roots(self, dropped: Statement) -> list[WrittenCall]:
        """The calls that it makes other than through a root."""
        ran, named_in = self._of(dropped).ran - self._body.roots, self._program.makers_named_in
        running = closure([dropped, *ran - self._kept.keys()], lambda code: ran.intersection(named_in(code)))
        return [call for code in running for call in self._calls(code)]

    def _calls_after(self, dropped: Statement, acts: Callable[[WrittenCall], bool]) -> list[WrittenCall]:
        """The kept calls that may miss what `dropped` does through the calls that `acts`.

        None can if it is the result of the job: the job has used the roots before, or this is their own doing.
        """
        body, later = self._body, [code for code in self._kept if code.time > dropped.time]
        is_own_doing = body.drives_roots(dropped) and not any(map(acts, self._calls_beside_roots(dropped)))
        is_result = body.comes_after_use(dropped) or is_own_doing
        if is_result and not any(self._of(code).outside or self._of(code).ran for code in later):
            return []
        return [call for code in self._kept for call in self._calls(code) if call.lasts or code.time > dropped.time]

    @cached_property
    def _used(self) -> set[Statement]:
        """The statements that bind what other kept code reads."""
        return {maker for code in self._kept for maker in self._program.makers_named_in(code) if maker is not code}

    def _calls_in(self, statement: Statement) -> list[WrittenCall]:
        is_called_from_outside = self._selection.is_root(statement) and statement not in self._used
        return list(calls_written_in(self._selection.resolver, statement, is_called_from_outside))


def _may_write(call: WrittenCall) -> bool:
    return bool(call.entry.does & SideEffect.WRITE) or (call.entry is UNLISTED and call.uses_files)
