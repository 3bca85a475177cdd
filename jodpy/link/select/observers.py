"""Finds the statements that are harmless in themselves, but that a hook or a library's hidden state may observe."""

from collections.abc import Iterable, Iterator

from jodpy.effects import Analysis, Effects, SideEffect
from jodpy.effects.abstract import AbstractObject, Instance, Known, Unknown, within
from jodpy.effects.libraries import SEES_OBJECTS, is_within, library_of
from jodpy.effects.table import table
from jodpy.link.select.libraries import Libraries
from jodpy.program.graph import Statement
from jodpy.program.stdlib import is_standard


class Hooks:
    """The stored code and streams that set-up has given to libraries, which may use them in any later call."""

    def __init__(self, set_ups: Iterable[Effects] = ()) -> None:
        self._general = ""  # a hook that any statement may run, such as an audit hook
        self._patch = ""  # an outside name that now stands for a stored object, which any library may use
        self._holders: set[str] = set()  # the libraries that hold one
        for set_up in set_ups:
            self.add(set_up)

    def add(self, set_up: Effects) -> None:
        known, names = table(), {*set_up.outside_names, *set_up.patches}
        hooks = (hook for hook in known.hooks for name in names if is_within(name, hook))
        self._general = min(hooks, default=self._general)
        given = within(set_up.escapes)
        has_handler = set_up.configured and any(isinstance(found, Unknown) and found.maker for found in given)
        if has_handler or any(map(_is_hook, given)):
            self._patch = min(set_up.patches, default=self._patch)
            self._holders |= set(map(library_of, names)) - known.stateless | set(map(library_of, set_up.patches))

    def used_by(self, effects: Effects) -> str:
        """The name of a library or a hook through which a later statement may reach one, or ""."""
        if self._general or not self._holders:
            return self._general
        called = set(map(library_of, effects.outside_names & table().calls.keys()))
        if effects.outside & SideEffect.UNKNOWN:  # any library may log, say
            called |= {*filter(is_standard, self._holders), *effects.states}
        is_any_library = effects.outside or called - table().stateless
        return min(called & self._holders, default=self._patch if is_any_library else "")


def _is_hook(given: AbstractObject) -> bool:
    if isinstance(given, Known):
        return given.kind.consumed or given.kind.name == "holder"
    return bool(given.maker) and not isinstance(given, Unknown) and (isinstance(given, Instance) or not given.is_data)


class Observers:
    """Statements must be added in the order in which they run."""

    def __init__(self, analysis: Analysis, libraries: Libraries) -> None:
        self._analysis, self._libraries = analysis, libraries
        self.hooks = Hooks()
        self._harmless: dict[Statement, str] = {}  # each with the name of a hook that it may run, if any

    def add_harmless(self, statement: Statement) -> None:
        self._harmless[statement] = self.hooks.used_by(self._analysis.of(statement))

    def noticed(self) -> Iterator[tuple[Statement, str]]:
        """The harmless statements that may be observed, each with the outside name that may do so."""
        observer = self._libraries.user_names(SEES_OBJECTS)
        for statement, hook in self._harmless.items():
            states = filter(self._libraries.is_in_use, sorted(self._analysis.of(statement).states))
            if name := hook or next(states, observer if statement.part.kind == "statement" else ""):
                yield statement, name
