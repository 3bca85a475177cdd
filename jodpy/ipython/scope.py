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
from jodpy.ipython.session import Session, as_cached, cached_text
from jodpy.program.traversal import closure
from jodpy.store.path import DictionaryPath


class NoSource(JodError):
    """A live object for which no faithful source can be written."""

    def __init__(self, name: str, cause: str, remedy: str = "") -> None:
        super().__init__(f"{name} {cause}", remedy)


class LiveScope:
    def __init__(self, names: dict[str, Any], path: DictionaryPath, session: Session, cell: Cell | None = None) -> None:
        """`names` are the session's, or those of a module that it has used. `cell` has just run in the session."""
        self.names, self.path, self.session = names, path, session
        self.module = str(names.get("__name__", "__main__"))  # %run takes the name away afterwards
        self.fetched = session.fetched if names is session.names else {}
        self.statements: list[CellStatement] = []
        self.afterwards: list[CellStatement] = []  # the session's, which may have used a module's objects at any time
        self._binders: dict[str, list[CellStatement]] = {}
        self._positions: dict[CellStatement, int] = {}
        self._texts: set[str] = set()
        if names is session.names:
            self._add(session.statements(cell))
        else:
            self.afterwards = [statement for statement in session.statements() if not statement.cell.is_file]
        self.read(str(names.get("__file__", "")))
        self._others = {id(names): self}

    def of(self, names: dict[str, Any]) -> "LiveScope":
        """The scope of another namespace, such as a module's."""
        if id(names) not in self._others:
            self._others[id(names)] = LiveScope(names, self.path, self.session)
        return self._others[id(names)]

    def _add(self, statements: list[CellStatement]) -> None:
        vars(self).pop("history", None)
        self._texts.update(map(as_cached, {statement.cell.text for statement in statements}))
        for statement in statements:
            self._positions[statement] = len(self.statements)
            self.statements.append(statement)
            for name in statement.binds:
                self._binders.setdefault(name, []).append(statement)

    def read(self, file: str) -> None:
        """Take in code that is in no history: a module, a file run with `%run`, a silent cell."""
        if (text := cached_text(file)) and as_cached(text) not in self._texts and not file.startswith("jod:"):
            is_file = os.path.isfile(file) and linecache.cache[file][1:2] != (None,)
            self._add(list(Cell(text, os.path.basename(file) if is_file else "a cell", is_file=is_file).statements()))

    @cached_property
    def history(self) -> History:
        return History(self)

    # ---- which statement made a name ----

    def binders(self, name: str) -> list[CellStatement]:
        """The statements that bind a name, oldest first."""
        return self._binders.get(name, [])

    def makers(self, name: str) -> list[CellStatement]:
        """The binders since the last that surely ran, without updates such as `n += 1` and `f = cache(f)`."""
        return _since_sure([binder for binder in self.binders(name) if not binder.updates(name)])

    def origins(self, candidates: list[CellStatement], code: CodeType) -> list[CellStatement]:
        """The candidates that are in the very cell from which `code` was compiled, if Python still knows it."""
        text = as_cached(cached_text(code.co_filename))
        return [candidate for candidate in candidates if as_cached(candidate.cell.text) == text]

    def only_one(self, name: str, candidates: list[CellStatement]) -> CellStatement:
        """Of statements that all fit a live object, the one that made it."""
        candidates = _since_sure(candidates)
        if len({candidate.meaning for candidate in candidates}) > 1:
            places = ", ".join(dict.fromkeys(f"{found.cell.place} line {found.first_line}" for found in candidates))
            remedy = "Run the one that you mean again, in a plain cell."
            raise NoSource(name, f"could have been defined by any of {places}", remedy)
        return candidates[-1]

    def first_run(self, statement: CellStatement) -> CellStatement:
        """The statement itself, or an earlier run of it if this one may not have happened."""
        earlier, _ = self.binders_around(statement, min(statement.binds, default=""))
        return _since_sure([binder for binder in (*earlier, statement) if binder.meaning == statement.meaning])[0]

    def may_register(self) -> dict[CellStatement, str]:
        """The definitions of classes and decorated functions, which may have registered them somewhere."""
        found = (one for one in self.statements if isinstance(one.node, ast.ClassDef) or one.decorators)
        return {statement: name for statement in found if (name := getattr(statement.node, "name", "")) in self.names}

    # ---- what came before and after a statement ----

    def after(self, statement: CellStatement) -> list[CellStatement]:
        return self.statements[self._positions[statement] + 1 :]

    def since(self, statement: CellStatement) -> list[CellStatement]:
        """All that may have run after it, in any namespace."""
        return [*self.after(statement), *self.afterwards]

    def binders_around(self, statement: CellStatement, name: str) -> tuple[list[CellStatement], list[CellStatement]]:
        """The binders of a name before the statement, and those after it."""
        distances = {binder: self._positions[binder] - self._positions[statement] for binder in self.binders(name)}
        return [key for key in distances if distances[key] < 0], [key for key in distances if distances[key] > 0]

    def rebound_since(self, statement: CellStatement, name: str) -> bool:
        """Whether `name` was deleted, fetched or bound by other text after `statement` ran."""
        if name not in self.names:
            return bool(self.binders(name))
        earlier, later = self.binders_around(statement, name)
        if name in self.fetched and earlier and self.fetched[name].since > statement.cell.number:
            return not self.fetched[name].is_open
        if self.is_imported(name):
            known = [binder.imports.get(name) for binder in _since_sure(earlier)]
            return any(binder.imports.get(name, "") not in known for binder in later)
        return any(not earlier or binder.meaning != earlier[-1].meaning or binder.updates(name) for binder in later)

    def is_lazy(self, statement: CellStatement) -> bool:
        """Whether `from __future__ import annotations` was in force. In a session it carries into later cells."""
        earlier, own = self.binders_around(statement, "annotations")[0], statement.cell
        cells = (binder.cell for binder in earlier if getattr(binder.node, "module", "") == "__future__")
        return any(cell is own or not (cell.is_file or own.is_file) for cell in cells)

    # ---- names ----

    def reach(self, names: Iterable[str]) -> set[str]:
        """The names, and all that the statements that bind them mention, to any depth."""
        return set(closure(names, lambda name: (other for binder in self.binders(name) for other in binder.mentions)))

    def is_mentioned(self, name: str, apart_from: CellStatement) -> bool:
        return any(name in statement.mentions for statement in self.statements if statement is not apart_from)

    def is_imported(self, name: str) -> bool:
        return any(binder.imports for binder in self.binders(name)[-1:])

    def is_predefined(self, name: str) -> bool:
        """A module's own attributes, and IPython's stand-ins for `open` and `exit`."""
        hidden = getattr(self.session.shell, "user_ns_hidden", {})
        is_replacement = name in ("open", "exit", "quit") and hidden.get(name) is self.names[name]
        return is_replacement or (name.startswith("__") and not self.binders(name))


def names_of(value: object, names: dict[str, Any]) -> list[str]:
    """The names that stand for this very object: only its own, if that does."""
    found = [name for name, bound in names.items() if bound is value and not is_output_name(name)]
    own = getattr(value, "__name__", "") if callable(value) else ""
    return [own] if own in found else found


def is_output_name(name: str) -> bool:
    """`_`, `__`, `_7` and the others under which IPython keeps results and inputs."""
    return name.startswith("_") and (name.strip("_0123456789") in ("", "i", "ii", "iii", "ih", "oh", "dh"))


def _since_sure(statements: list[CellStatement]) -> list[CellStatement]:
    return statements[max((at for at, statement in enumerate(statements) if statement.surely_ran), default=0) :]
