"""The source of one live word, while it is being worked out."""

import ast
import builtins
import sys
from collections.abc import Collection
from enum import Enum
from types import FunctionType
from typing import Any

from jodpy.effects.libraries import is_within
from jodpy.ipython.cells import CellStatement, Replacements, defaults_of
from jodpy.ipython.imports import home_of
from jodpy.ipython.literals import LiteralWriter, Unwritable, is_changeable, is_data
from jodpy.ipython.recompute import agrees
from jodpy.ipython.scope import LiveScope, NoSource, names_of

_ENVIRONMENT = ("os.environ", "os.environb", "os.getenv")
_PASSWORD_PROMPTS = ("getpass.getpass", "keyring.get_password")


class WordDraft:
    def __init__(self, scope: LiveScope, name: str) -> None:
        self.scope, self.name = scope, name
        self.text = ""
        self.statement: CellStatement | None = None  # the one that the text came from
        self.imports: dict[str, str] = {}  # for the names that only written values use
        self.registered: list[str] = []  # the session's words that register themselves with this one
        self.registered_unnamed: list[WordDraft] = []  # the same, where the session has lost their names
        self.notes: list[str] = []
        self.written: list[Any] = []  # the live values in the text

    def take(self, statement: CellStatement, replacements: Replacements | None = None, code: str = "") -> "WordDraft":
        self.statement, self.text = statement, statement.text(replacements, code)
        return self

    def write(self, value: object, label: str = "", shared: Collection[str] = ()) -> str:
        """A live value as source. The containers among the names in `shared` are named, not copied."""
        self.written.append(value)
        try:
            return LiteralWriter(lambda part: self._name_for(part, shared)).write(value)
        except Unwritable as error:
            remedy = "Make it inside a function, or pass it as an argument. `%%jod` stores a cell as it is typed."
            raise NoSource(label or self.name, str(error), remedy) from None

    def write_in_place(self, value: object, label: str, statement: CellStatement | None) -> str:
        """A live value for a default or an attribute that `statement` set, and whose text no longer gives it."""
        refuse_if_from_outside(self.scope, label, statement)
        self.notes.append(f"{label} is stored as its live value, which its text no longer gives")
        return self.write(value, label, self.scope.reach(statement.mentions if statement else ()))

    def _name_for(self, value: Any, shared: Collection[str]) -> str:
        names = self.scope.names
        if is_data(value) and type(value) is not object:
            holders = [name for name in shared if name != self.name and names.get(name) is value]
            return min(holders) if holders and is_changeable(value) else ""
        own = getattr(value, "__name__", "") if callable(value) else ""
        if own and getattr(builtins, own, None) is value and own not in names:
            return str(own)
        name = next(iter(names_of(value, names)), "")
        if home := home_of(value, self.scope):
            return name if name == own else self._imported(home, own, isinstance(value, type))
        if name and names.get(self.name) is not value and not isinstance(value, Enum):
            return name
        if own and self.scope.binders(own) and not name:
            cause = f"holds an earlier {own} than the session has now"
            raise NoSource(self.name, cause, f"Run the cell that makes {self.name} again.")
        return self._lambda(value) if own == "<lambda>" else ""

    def _imported(self, module: str, member: str, is_class: bool) -> str:
        names, top = self.scope.names, module.partition(".")[0]
        if names.get(top) is sys.modules[top] or (top not in names and not is_class):
            self.imports[top] = f"import {module}"
            return f"{module}.{member}"
        alias = member
        while alias in names or hasattr(builtins, alias):
            alias += "_"
        self.imports[alias] = f"from {module} import {member}" + ("" if alias == member else f" as {alias}")
        return alias

    def _lambda(self, live: FunctionType) -> str:
        """Its own text, which is seldom the whole of its line."""
        code = live.__code__
        if live.__closure__ or live.__globals__ is not self.scope.names:
            return ""
        self.scope.read(code.co_filename)
        for statement in reversed(self.scope.statements):
            nodes = [node for node in ast.walk(statement.node) if isinstance(node, ast.Lambda)]
            nodes = [node for node in nodes if node.lineno == code.co_firstlineno and _surrounds(node, live)]
            if nodes and statement.compiles_to(code):
                node = nodes[-1]  # the innermost
                drifted = [pair for pair in defaults_of(node, live) if not agrees(pair[0], self.scope.names, pair[1])]
                text = statement.segment(node, {typed: self.write(value) for typed, value in drifted})
                return f"({text})" if "\n" in text else text
        return ""


def is_from_outside(scope: LiveScope, statement: CellStatement, is_password: bool = False) -> bool:
    """Whether it reads a prompt or the environment, or with `is_password` only a prompt for one."""
    sources = _PASSWORD_PROMPTS if is_password else (*_PASSWORD_PROMPTS, *_ENVIRONMENT, "builtins.input")
    return any(is_within(dotted, source) for dotted in scope.history.outside_names(statement) for source in sources)


def refuse_if_from_outside(scope: LiveScope, label: str, statement: CellStatement | None) -> None:
    """What came from the environment or a prompt may be a credential, so it is never written out."""
    if statement and is_from_outside(scope, statement):
        remedy = "Assign it again from `os.environ`, or store its assignment as typed with `%%jod`."
        raise NoSource(label, "came from the environment or a prompt, and its text no longer gives it", remedy)


def _surrounds(node: ast.Lambda, live: FunctionType) -> bool:
    spans = [span for span in live.__code__.co_positions() if span[0] and span[3]]
    first, last = (node.body.lineno, node.body.col_offset), (node.body.end_lineno, node.body.end_col_offset)
    return all(first <= (line, start) and (end_line, end) <= last for line, end_line, start, end in spans)
