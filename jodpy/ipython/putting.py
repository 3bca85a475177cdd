"""Puts what a user points at in a live namespace: names, objects or a whole cell."""

import os
from collections.abc import Sequence
from typing import Any

from jodpy.api import putting
from jodpy.api.putting import PutReport
from jodpy.errors import JodError, UnknownName, UsageError, did_you_mean
from jodpy.ipython import fetching
from jodpy.ipython.capture import Capture, module_globals
from jodpy.ipython.cells import FINISHED, Cell
from jodpy.ipython.literals import described
from jodpy.ipython.scope import NoSource, is_output_name, names_of
from jodpy.ipython.secrets import refuse_secrets_in
from jodpy.ipython.session import Session, session_for
from jodpy.ipython.storing import store
from jodpy.source.text import deep_recursion
from jodpy.source.words import Definition
from jodpy.store.path import DictionaryPath


def put_live(session: Session, things: Sequence[object], replace: bool = False) -> PutReport:
    located = [_locate(session, thing) for thing in things]
    # A function of the prompt may be put from inside a module, and only the prompt has its history.
    session = next((found for _, names in located if (found := session_for(names)).shell), session)
    with DictionaryPath() as path, deep_recursion():
        capture = Capture(session, path, cell=None, as_typed=())
        for name, names in located:
            capture.add(name, names)
        return store(capture, [name for name, _ in located], replace)


def put_cell(session: Session, text: str, as_name: str = "", replace: bool = False) -> PutReport:
    """Store what a cell that has just run defines: as words, or whole as the module `as_name`."""
    cell = Cell(session.shell.transform_cell(text), "this cell", session.cell_number, FINISHED)
    statements = list(cell.statements(session.shell.transform_cell))
    if as_name:
        if any("get_ipython" in statement.mentions for statement in cell.statements()):
            raise JodError("the cell uses a magic or a shell command, which a script would not have", "Take it out.")
        refuse_secrets_in("the cell", cell.text, session.names)
        report = putting.put(text=cell.text, as_name=as_name, replace=replace)
        fetching.adopt(session, [f"module:{as_name}"])
        return report
    # What a loop or a `with` binds on the way is not meant as a word, unless one needs it.
    defined = {statement.node.name for statement in statements if isinstance(statement.node, Definition)}
    simple = (found for found in statements if found.node is found.top and not hasattr(found.node, "body"))
    meant = defined.union(*(statement.binds for statement in simple if not statement.imports))
    bound = [name for statement in statements for name in sorted(statement.binds & meant)]
    names = [name for name in dict.fromkeys(bound) if name in session.names and not is_output_name(name)]
    if not names:
        raise JodError("the cell defines no word", "Give it a function, a class or an assignment.")
    with DictionaryPath() as path, deep_recursion():
        capture = Capture(session, path, cell, names)
        for name in names:
            capture.add(name)
        report = store(capture, names, replace)
    # A later put must refer to these values as they are stored, not freeze or refuse them.
    values = [name for name in names if name not in defined and name not in session.fetched]
    fetching.adopt(session, [f"word:{name}" for name in values], is_open=True)
    return report


def _locate(session: Session, thing: Any) -> tuple[str, dict[str, Any]]:
    """The name of a thing, and the namespace that has it."""
    names = session.names
    if isinstance(thing, str | os.PathLike):
        name = os.fspath(thing).removeprefix("word:")
        if name in names:
            return name, names
        if os.path.exists(name):
            raise UsageError("put takes either files or the session's words", "Put them one after the other.")
        remedy = did_you_mean(name, [known for known in names if not known.startswith("_")])
        raise UnknownName(f"{name!r} is neither a name in the session nor a file", remedy.strip())
    found = names_of(thing, names)
    own = getattr(thing, "__name__", "") if callable(thing) else ""
    if len(found) == 1:
        return found[0], names
    if not found and (home := module_globals(thing)):
        return own, home
    if found:
        raise UsageError(f"this value has several names: {', '.join(found)}", f'Name one, as in `put("{found[0]}")`.')
    raise NoSource(own or described(thing), "has no global name", "Define it at the top level, and put that name.")
