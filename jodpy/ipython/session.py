"""What is known of one live namespace: the cells that ran in it, and the words that were fetched into it."""

import builtins
import linecache
import re
import sys
import traceback
from collections.abc import Iterable, Sequence
from types import FrameType
from typing import TYPE_CHECKING, Any, NamedTuple

from jodpy.ipython.cells import FINISHED, Cell, CellStatement, compiled
from jodpy.ipython.functions import shell_of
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


def session_for(names: dict[str, Any]) -> "Session":
    if id(names) not in _sessions:
        _sessions[id(names)] = Session(names, shell_of(names))
    return _sessions[id(names)]


class Session:
    def __init__(self, names: dict[str, Any], shell: Any = None) -> None:
        self.names, self.shell = names, shell
        self.fetched: dict[str, Fetched] = {}
        self.loaded: Loaded | None = None  # where `get` last ran words
        self.stored: dict[str, object] = {}  # by full name: each word as this session last put it
        self._stopped_at: dict[tuple[int, str], int] = {}  # by a cell's number and text
        if shell:
            shell.events.register("post_run_cell", self._after_cell)

    @property
    def cell_number(self) -> int:
        return len(self._inputs) - 1

    @property
    def _inputs(self) -> list[str]:
        """The cells as they ran, magics and prompts transformed."""
        manager = self.shell and self.shell.history_manager
        return manager.input_hist_parsed if manager else [""]

    def hides_builtin(self, name: str) -> bool:
        """IPython's own replacements, as for `open` and `exit`, do not count."""
        own = [vars(builtins).get(name), getattr(self.shell, "user_ns_hidden", {}).get(name)]
        is_hidden = name in self.names and all(self.names[name] is not value for value in own)
        return is_hidden and hasattr(builtins, name) and not name.startswith("__")

    def _after_cell(self, result: Any) -> None:
        for name in self.fetched.keys() - self.names.keys():
            del self.fetched[name]  # after `del` or `%reset`, a new word of that name is another word
        if result and result.info.store_history:
            frames = traceback.walk_tb(getattr(result.error_in_exec, "__traceback__", None))
            stopped_at = FINISHED if result.success else _line_in(self._inputs[-1], frames)
            self._stopped_at[self.cell_number, self._inputs[-1]] = stopped_at

    def statements(self, last: Cell | None = None) -> list[CellStatement]:
        """All that may have run, oldest first. `last` is the body of the `%%jod` cell that is running."""
        inputs = self._inputs
        saved = self._saved_inputs() if not all(inputs[1:]) else {}
        texts = {number: text or saved.get(number, "") for number, text in enumerate(inputs)}
        cells = [Cell(text, f"In [{at}]", at, self._where_stopped(at, text)) for at, text in texts.items() if text]
        transform = self.shell.transform_cell if self.shell else None
        return [statement for cell in filter(None, [*cells, last]) for statement in cell.statements(transform)]

    def _saved_inputs(self) -> dict[int, str]:
        """`%reset in` blanks the list, but not the history file."""
        from IPython.core.history import HistoryAccessor

        manager = self.shell.history_manager
        manager.writeout_cache()
        rows = HistoryAccessor.get_range(manager, manager.session_number, raw=False)
        return {number: str(text) for _, number, text in rows}

    def _where_stopped(self, number: int, text: str) -> int:
        if (number, text) in self._stopped_at:
            return self._stopped_at[number, text]
        if number == self.cell_number:
            return _line_in(text, reversed(list(traceback.walk_stack(sys._getframe()))))
        # It ran before jodpy was loaded. From version 9, IPython keeps the tracebacks that it showed.
        failures = getattr(self.shell.history_manager, "exceptions", None)
        if failures is None or not compiled(text):
            return 0
        if number not in failures:
            return FINISHED
        shown = re.sub(r"\x1b\[[\d;]*m", "", "\n".join(failures[number]["traceback"]))
        return max(map(int, re.findall(rf"(?m)^ *Cell In\[{number}\], line (\d+)$", shown)), default=0)


def _line_in(cell: str, frames: Iterable[tuple[FrameType, int]]) -> int:
    """The line that a cell's own frame was at, or 0."""
    tops = ((frame.f_code.co_filename, line) for frame, line in frames if frame.f_code.co_name == "<module>")
    return next((line or 0 for file, line in tops if as_cached(cached_text(file)) == as_cached(cell)), 0)


def cached_text(file: str) -> str:
    """The text of a file, or of the cell that IPython gave this file name."""
    linecache.checkcache(file)
    return "".join(linecache.getlines(file)).rstrip() if file else ""


def as_cached(text: str) -> str:
    """IPython gives linecache a cell's text cut at every kind of line break."""
    return "\n".join(text.splitlines()).rstrip()
