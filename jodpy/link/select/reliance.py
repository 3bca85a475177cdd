"""Lists the outside calls in kept code, to tell whether that code could miss a statement of a script's job."""

import ast
import datetime
import decimal
import math
import re
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from typing import NamedTuple

from jodpy.effects import SideEffect
from jodpy.effects.libraries import is_known, is_within, library_of
from jodpy.effects.table import UNLISTED, OutsideCall, table
from jodpy.link.select.bodies import Selector
from jodpy.program.graph import Statement, Symbol
from jodpy.program.syntax import text_of
from jodpy.source.guards import parameters
from jodpy.source.model import LAZY, WEAK

_PLAIN_TYPES = (str, bytes, int, float, datetime.datetime, datetime.timedelta, decimal.Decimal, re.Match, re.Pattern)
_LEAVES_TRACES = SideEffect.WRITE | SideEffect.DRAW | SideEffect.CONFIGURE | SideEffect.UNKNOWN
_HARMLESS, _READS_A_FILE, _WRITES_A_FILE = OutsideCall(), OutsideCall(SideEffect.INPUT), OutsideCall(SideEffect.WRITE)
_ON_A_HANDLE = OutsideCall(SideEffect.WRITE)  # a method that writes to a path or an open file


class _Call(NamedTuple):
    name: str
    does: SideEffect
    uses_files: bool
    until: float  # on the import's clock


class Reliance:
    def __init__(self, selection: Selector) -> None:
        self._selection, self._resolver = selection, selection.resolver
        self._calls = cache(lambda statement: list(self._calls_in(statement)))

    def on_files(self, dropped: Statement) -> str:
        """A kept call after `dropped` that may use a file, a database or a server which the caller did not choose."""
        return next((call.name for call in self._calls_after(dropped) if call.uses_files), "")

    def on_library(self, dropped: Statement, dotted: str) -> bool:
        names = (call.name for call in self._calls_after(dropped))
        return any(is_within(name, dotted) or name == library_of(dotted) for name in names)

    def kept_code_sets_up(self, dropped: Statement) -> bool:
        """Whether a kept function that `dropped` calls sets up a library."""
        ran = self._selection.analysis.of(dropped).ran & self._selection.uses.keys()
        return any(call.does & SideEffect.CONFIGURE for code in ran for call in self._calls(code))

    def only_drives_roots(self, dropped: Statement) -> bool:
        """Whether it calls roots, and by itself does no more than read input and show results."""
        ran = self._selection.analysis.of(dropped).ran
        own = (call for code in {dropped, *ran} - self._selection.uses.keys() for call in self._calls(code))
        return any(map(self._selection.is_root, ran)) and not any(call.does & _LEAVES_TRACES for call in own)

    def _calls_after(self, dropped: Statement) -> Iterator[_Call]:
        """A root is not taken to rely on its own earlier calls, since those are the job."""
        kept = list(self._selection.uses)
        if self.only_drives_roots(dropped):
            ran, is_root = self._selection.analysis.of(dropped).ran, self._selection.is_root
            later = (code for code in kept if code.part.active and code.time > dropped.time)
            kept = self._needed_by(code for code in (*filter(is_root, kept), *later) if code not in ran)
        return (call for code in kept for call in self._calls(code) if call.until > dropped.time)

    def _needed_by(self, starts: Iterable[Statement]) -> list[Statement]:
        found = dict.fromkeys(starts)
        pending = list(found)
        for statement in pending:
            new = [maker for maker in self._makers(statement) if maker not in found]
            found |= dict.fromkeys(new)
            pending += new
        return list(found)

    def _makers(self, statement: Statement) -> list[Statement]:
        """The kept statements that bind what a kept statement reads."""
        kept = self._selection.uses
        origins = (self._resolver.origin(use.symbol) for use in kept[statement] if use.reads)
        binders = (binder for origin in origins if isinstance(origin, Symbol) for binder in origin.binders)
        return [binder for binder in binders if isinstance(binder, Statement) and binder in kept]

    def _calls_in(self, statement: Statement) -> Iterator[_Call]:
        syntax = statement.syntax
        written = {syntax.locator.end(node.func): node for node in ast.walk(syntax.root) if isinstance(node, ast.Call)}
        entries: list[tuple[str, OutsideCall, ast.Call | None]] = []
        for use in self._resolver.uses(statement):
            dotted = self._resolver.outside_name(use)
            node = written.pop(use.ref.spans[-1], None) if dotted or not use.rest else None
            if dotted and not use.ref.flags & (WEAK | LAZY):
                entries.append((dotted, _entry_of_function(dotted, node), node))
        for node in written.values():
            if isinstance(node.func, ast.Attribute) and node.func.attr not in self._stored_methods:
                entries.append((node.func.attr, _entry_of_method(node.func.attr), node))
        given = self._parameters_of_root(statement)
        for name, entry, node in entries:
            # A path or an unknown object that is made on import may be used at any later time.
            lasts = entry.gives == "path" or entry is UNLISTED
            yield _Call(name, entry.does, _uses_files(entry, node, given), math.inf if lasts else last_time(statement))

    @cached_property
    def _stored_methods(self) -> set[str]:
        scopes = (scope for statement in self._selection.uses for scope in statement.detail.scopes)
        return {name for scope in scopes if scope.is_class for name in scope.names}

    @cached_property
    def _named_by_kept_code(self) -> set[Statement]:
        return {maker for statement in self._selection.uses for maker in self._makers(statement)}

    def _parameters_of_root(self, statement: Statement) -> set[str]:
        """The variables of a function that only the script's user can fill."""
        function = statement.syntax.root
        is_only_root = self._selection.is_root(statement) and statement not in self._named_by_kept_code
        if not (is_only_root and isinstance(function, ast.FunctionDef)):
            return set()
        ordered = [*function.args.posonlyargs, *function.args.args]
        required = {parameter.arg for parameter in ordered[: len(ordered) - len(function.args.defaults)]}
        inner = [node for part in function.body for node in ast.walk(part)]
        required -= {node.id for node in inner if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load)}
        return required - {found.arg for node in inner if isinstance(node, ast.arguments) for found in parameters(node)}


def last_time(statement: Statement) -> float:
    """The last time on the import's clock at which its code may run."""
    return math.inf if any(scope.is_function for scope in statement.detail.scopes) else statement.time


def _uses_files(entry: OutsideCall, node: ast.Call | None, given: set[str]) -> bool:
    if entry is UNLISTED or entry is _ON_A_HANDLE:
        return entry is UNLISTED
    if isinstance(entry.files, str):
        return node is None or any(keyword.arg in (entry.files, None) for keyword in node.keywords)
    is_callers_choice = node and len(node.args) > 0 and getattr(node.args[0], "id", "") in given
    if entry.does & SideEffect.WRITE:
        return not (is_callers_choice and node and (len(node.args) == 1 or entry is _WRITES_A_FILE))
    return bool(entry.files or entry.does & SideEffect.INPUT or entry.gives == "path") and not is_callers_choice


def _entry_of_function(dotted: str, node: ast.Call | None) -> OutsideCall:
    known = table()
    if dotted in known.opens:
        return _READS_A_FILE if node and _opens_to_read(node) else _WRITES_A_FILE
    is_harmless = known.is_inert(dotted) or library_of(dotted) in known.stateless or (not node and is_known(dotted))
    return known.calls.get(dotted, _HARMLESS if is_harmless else UNLISTED)


def _opens_to_read(call: ast.Call) -> bool:
    modes = [*call.args[1:2], *(keyword.value for keyword in call.keywords if keyword.arg in ("mode", None))]
    return all(text_of(mode) in ("r", "rt", "rb") for mode in modes)


@cache
def _entry_of_method(name: str) -> OutsideCall:
    """The receiver's type is not known. A path or an open file counts where it is made, not where it is used."""
    known = table()
    entries = {
        kind.name: known.calls.get(dotted, _HARMLESS)
        for kind in known.kinds.values()
        for dotted in known.methods(kind, name)
    }
    if any(hasattr(plain, name) for plain in _PLAIN_TYPES) or ("path" in entries and "pandas" in entries):
        return _HARMLESS
    worst = max(entries.values(), key=lambda entry: entry.does.value, default=UNLISTED)
    if entries.keys() & {"path", "file", "csv_writer"}:
        return _ON_A_HANDLE if worst.does & SideEffect.WRITE else _HARMLESS
    return worst
