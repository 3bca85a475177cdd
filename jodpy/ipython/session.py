"""What is known of one live namespace: the cells that ran in it, and the words that were fetched into it."""

import sys
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from jodpy.ipython.cells import Cell
from jodpy.ipython.literals import fingerprint

if TYPE_CHECKING:
    from jodpy.ipython.loading import Loaded


class Fetched(NamedTuple):
    """A name that `get` defined."""

    value: object
    fingerprint: str
    since: int  # the number of the cell that fetched it
    module: str  # in which the name has this meaning
    word: str = ""  # its full name, unless it is only imported there
    imports: Sequence[str] = ()  # the lines that import it
    source: str = ""  # of the word, when it was last fetched or put
    needs: Sequence[str] = ()  # the names that it looks up in the session
    is_open: bool = False  # for editing

    @property
    def has_changed(self) -> bool:
        """Whether its value was changed in place."""
        return bool(self.fingerprint) and fingerprint(self.value) != self.fingerprint


_sessions: dict[int, "Session"] = {}


def running_shell() -> Any:
    """The IPython shell, if there is one. This never imports IPython."""
    module = sys.modules.get("IPython")
    return module.get_ipython() if module else None


def session_for(names: dict[str, Any]) -> "Session":
    if id(names) not in _sessions:
        shell = running_shell()
        _sessions[id(names)] = Session(names, shell if shell and shell.user_global_ns is names else None)
    return _sessions[id(names)]


class Session:
    def __init__(self, names: dict[str, Any], shell: Any = None) -> None:
        self.names, self.shell = names, shell
        self.fetched: dict[str, Fetched] = {}
        self.loaded: Loaded | None = None  # where `get` last ran words
        self.stored: dict[str, object] = {}  # by full name: each word as this session last put it
        self._finished: dict[tuple[int, str], bool] = {}
        if shell:
            shell.events.register("post_run_cell", self._after_cell)

    @property
    def cell_number(self) -> int:
        return len(self._inputs) - 1

    @property
    def _inputs(self) -> list[str]:
        """The cells as they ran, magics and prompts transformed."""
        manager = self.shell and self.shell.history_manager
        return list(manager.input_hist_parsed) if manager else [""]

    def _after_cell(self, result: Any) -> None:
        for name in self.fetched.keys() - self.names.keys():
            del self.fetched[name]  # after `del` or `%reset`, a new word of that name is another word
        if result and result.info.store_history:
            self._finished[self.cell_number, self._inputs[-1]] = bool(result.success)

    def cells(self) -> Iterator[Cell]:
        inputs = self._inputs
        saved = self._saved_inputs() if not all(inputs[1:]) else {}
        for number, text in enumerate(inputs):
            if text := text or saved.get(number, ""):
                yield Cell(text, f"In [{number}]", number, self._has_finished(number, text, len(inputs) - 1))

    def _saved_inputs(self) -> dict[int, str]:
        """`%reset in` blanks the list, but not the history file."""
        from IPython.core.history import HistoryAccessor

        manager = self.shell.history_manager
        manager.writeout_cache()
        rows = HistoryAccessor.get_range(manager, manager.session_number, raw=False)
        return {number: str(text) for _, number, text in rows}

    def _has_finished(self, number: int, text: str, current: int) -> bool:
        if (number, text) in self._finished:
            return self._finished[number, text]
        if number == current:  # still running: all that stands above a closing `%jod` has run
            call = "get_ipython().run_line_magic('jod'"
            return text.count(call) == 1 and text.rstrip().rpartition("\n")[2].startswith(call)
        failures = getattr(self.shell.history_manager, "exceptions", None)  # new in IPython 9
        return failures is not None and number not in failures
