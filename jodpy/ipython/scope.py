"""A live namespace, with the statements that may have made it."""

import ast
import linecache
import os
from collections.abc import Iterable
from functools import cached_property
from types import CodeType
from typing import Any

from jodpy.errors import JodError
from jodpy.ipython.cells import Cell, CellStatement
from jodpy.ipython.history import History
from jodpy.ipython.session import Session
from jodpy.source.words import Definition
from jodpy.store.path import DictionaryPath


class NoSource(JodError):
    """A live object for which no faithful source can be written."""

    def __init__(self, name: str, cause: str, remedy: str = "") -> None:
        super().__init__(f"{name} {cause}", remedy)


class LiveScope:
    def __init__(self, names: dict[str, Any], path: DictionaryPath, session: Session, cell: Cell | None = None) -> None:
        """`names` are the session's, or those of a module that it has used. `cell` has just run in the session."""
        self.names, self.path, self.session = names, path, session
        self.statements: list[CellStatement] = []
        self.is_session = names is session.names
        self.fetched = session.fetched if self.is_session else {}
        self._binders: dict[str, list[CellStatement]] = {}
        self._positions: dict[CellStatement, int] = {}
        self._texts: set[str] = set()
        self._transform = session.shell.transform_cell if session.shell else None
        for ran in (*session.cells(), *filter(None, [cell])) if self.is_session else ():
            self._add(ran)
        self.read(str(names.get("__file__", "")))

    def _add(self, cell: Cell) -> None:
        vars(self).pop("may_register", None)
        vars(self).pop("history", None)
        self._texts.add(_as_cached(cell.text))
        for statement in cell.statements(None if cell.is_file else self._transform):
            self._positions[statement] = len(self.statements)
            self.statements.append(statement)
            for name in statement.binds:
                self._binders.setdefault(name, []).append(statement)

    def read(self, file: str) -> None:
        """Take in code that is in no history: a module, a file run with `%run`, a silent cell."""
        text = _text_of(file)
        if text and _as_cached(text) not in self._texts and not file.startswith("jod:"):
            is_file = os.path.isfile(file) and linecache.cache[file][1:2] != (None,)
            self._add(Cell(text, os.path.basename(file) if is_file else "a cell", is_file=is_file))

    def binders(self, name: str) -> list[CellStatement]:
        """The statements that bind a name, oldest first."""
        return self._binders.get(name, [])

    @cached_property
    def may_register(self) -> dict[str, CellStatement]:
        """The live classes and decorated functions. Defining them may have registered them somewhere."""
        last = {typed.node.name: typed for typed in self.statements if isinstance(typed.node, Definition)}
        return {
            name: statement
            for name, statement in last.items()
            if name in self.names and (isinstance(statement.node, ast.ClassDef) or statement.decorators)
        }

    @cached_property
    def history(self) -> History:
        cells = [] if self.is_session else self.session.cells()
        return History(self, self.path, [statement for cell in cells for statement in cell.statements(self._transform)])

    def is_predefined(self, name: str) -> bool:
        """A module's own attributes, and IPython's stand-ins for `open` and `exit`."""
        hidden = getattr(self.session.shell, "user_ns_hidden", {})
        is_replacement = name in ("open", "exit", "quit") and hidden.get(name) is self.names[name]
        return is_replacement or (name.startswith("__") and not self.binders(name))

    def is_imported(self, name: str) -> bool:
        return any(isinstance(binder.node, ast.Import | ast.ImportFrom) for binder in self.binders(name)[-1:])

    def after(self, statement: CellStatement) -> list[CellStatement]:
        return self.statements[self._positions[statement] + 1 :]

    def first_run(self, statement: CellStatement) -> CellStatement:
        """The statement itself, or an earlier run of it if a failed cell may have stopped before this one."""
        binders = self.binders(min(statement.binds, default=""))
        for binder in reversed(binders[: binders.index(statement)] if binders else []):
            if binder.meaning == statement.meaning and not statement.surely_ran:
                statement = binder
        return statement

    def origins(self, candidates: list[CellStatement], code: CodeType) -> list[CellStatement]:
        """The candidates that are in the very cell from which `code` was compiled, if Python still knows it."""
        text = _as_cached(_text_of(code.co_filename))
        return [candidate for candidate in candidates if _as_cached(candidate.cell.text) == text]

    def reach(self, names: Iterable[str]) -> set[str]:
        """The names, and all that the statements that bind them mention, to any depth."""
        found = list(names)
        for name in found:
            for binder in self.binders(name):
                found += binder.mentions.difference(found)
        return set(found)

    def rebound_since(self, statement: CellStatement, name: str) -> bool:
        """Whether `name` may mean something else than when `statement` ran. A cell run again is no change."""
        binders = self.binders(name)
        if name not in self.names or not binders:
            return bool(binders)
        if self.is_imported(name):
            return False
        position = self._positions[statement]
        earlier = [binder.meaning for binder in binders if self._positions[binder] < position]
        later = [binder for binder in binders if self._positions[binder] > position]
        return any([binder.meaning] != earlier[-1:] or name in binder.reads for binder in later)

    def is_lazy(self, statement: CellStatement) -> bool:
        """Whether `from __future__ import annotations` was in force. In a session it carries into later cells."""
        return any(
            isinstance(binder.node, ast.ImportFrom)
            and binder.node.module == "__future__"
            and self._positions[binder] < self._positions[statement]
            and (binder.cell is statement.cell or not (binder.cell.is_file or statement.cell.is_file))
            for binder in self.binders("annotations")
        )

    def name_of(self, value: object) -> str:
        """The name that stands for this very object: its own, if it can be."""
        found = [name for name, bound in self.names.items() if bound is value and not is_output_name(name)]
        own = getattr(value, "__name__", "") if callable(value) else ""
        return own if own in found else next(iter(found), "")


def is_output_name(name: str) -> bool:
    """`_`, `__`, `_7` and the others under which IPython keeps results and inputs."""
    return name.startswith("_") and (name.strip("_0123456789") in ("", "i", "ii", "iii", "ih", "oh", "dh"))


def newest(name: str, candidates: list[CellStatement]) -> CellStatement:
    """Of statements that all fit a live object, the one that made it."""
    last = candidates[-1]
    if last.surely_ran or all(candidate.meaning == last.meaning for candidate in candidates):
        return last
    places = ", ".join(dict.fromkeys(f"{candidate.cell.place} line {candidate.first_line}" for candidate in candidates))
    raise NoSource(
        name, f"could have been defined by any of {places}", "Run the one that you mean again, in a plain cell."
    )


def _as_cached(text: str) -> str:
    """IPython gives linecache a cell's text cut at every kind of line break."""
    return "\n".join(text.splitlines()).rstrip()


def _text_of(file: str) -> str:
    linecache.checkcache(file)
    return "".join(linecache.getlines(file)).rstrip() if file else ""
