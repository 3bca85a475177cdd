"""Finds the statements that are harmless in themselves, but that leave a trace which other code may notice."""

from collections.abc import Iterator

from jodpy.effects import Analysis, Effects
from jodpy.effects.abstract import Instance, Unknown, within
from jodpy.effects.libraries import SEES_OBJECTS, is_within, library_of
from jodpy.link.select.libraries import Libraries
from jodpy.program.graph import Statement


class Traces:
    """Statements must be added in the order in which they run."""

    def __init__(self, analysis: Analysis, libraries: Libraries) -> None:
        self._analysis, self._libraries = analysis, libraries
        self._harmless: dict[Statement, str] = {}  # each with the name of a hook that it may run, if any
        self._general_hook = ""  # a hook that any statement may run, such as an audit hook
        self._patch = ""  # an outside name that now stands for stored code, which any library may call
        self._hooked: set[str] = set()  # the libraries that hold stored code

    def add_harmless(self, statement: Statement) -> None:
        hook = self._general_hook
        if self._hooked and not hook:
            table = self._analysis.table
            called = set(map(library_of, self._analysis.of(statement).outside_names & table.calls.keys()))
            hook = min(called & self._hooked, default=self._patch if called - table.stateless else "")
        self._harmless[statement] = hook

    def add_set_up(self, effects: Effects) -> None:
        """A library that holds stored code may run it in any later call, whatever the table says of that call."""
        table, names = self._analysis.table, {*effects.outside_names, *effects.patches}
        hooks = (hook for hook in table.hooks for name in names if is_within(name, hook))
        self._general_hook = min(hooks, default=self._general_hook)
        given = (found for found in within(effects.escapes) if found.maker and not isinstance(found, Unknown))
        if any(isinstance(found, Instance) or not found.is_data for found in given):
            self._patch = min(effects.patches, default=self._patch)
            self._hooked |= set(map(library_of, names)) - table.stateless | set(map(library_of, effects.patches))

    def noticed(self) -> Iterator[tuple[Statement, str]]:
        """The harmless statements that leave a trace, each with the outside name that may notice it."""
        observer = self._libraries.user_names(SEES_OBJECTS)
        for statement, hook in self._harmless.items():
            states = filter(self._libraries.is_in_use, sorted(self._analysis.of(statement).states))
            if name := hook or next(states, observer if statement.part.kind == "statement" else ""):
                yield statement, name
