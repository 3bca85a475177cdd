"""Lists the outside calls that are written in a statement, also in its functions, which the analysis does not run."""

import ast
import datetime
import decimal
import re
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import zip_longest
from typing import NamedTuple

from jodpy.effects.table import UNLISTED, OutsideCall, SideEffect, table
from jodpy.program.graph import Statement, Use
from jodpy.program.resolve import Resolver
from jodpy.program.syntax import Def, FunctionNode, text_of
from jodpy.source.guards import arguments_of, holds, parameters
from jodpy.source.magics import MAGIC
from jodpy.source.model import LAZY, WEAK

_VALUES = (str, bytes, int, float, datetime.datetime, datetime.timedelta, decimal.Decimal, re.Match, re.Pattern)
PLAIN_TYPES = (*_VALUES, list, dict, set)
_HARMLESS = OutsideCall()


class WrittenCall(NamedTuple):
    name: str  # dotted, or a method's alone
    entry: OutsideCall
    uses_files: bool  # or servers, that the code itself chooses
    lasts: bool  # it may run, or its result be used, at any time after the statement
    target: ast.expr | None  # the argument that would name the file or folder which it writes

    @property
    def may_write(self) -> bool:
        is_set_up_for_a_file = self.entry.does & SideEffect.CONFIGURE and self.uses_files  # as a log is
        return bool(self.entry.does & (SideEffect.WRITE | SideEffect.UNKNOWN) or is_set_up_for_a_file)


def class_members(statements: Iterable[Statement]) -> set[str]:
    """The methods and attributes that classes define. The call of such a method need not be an outside call."""
    scopes = (scope for statement in statements for scope in statement.detail.scopes)
    return {name for scope in scopes if scope.is_class for name in scope.names}


def calls_written_in(resolver: Resolver, statement: Statement, is_entry_point: bool = False) -> Iterator[WrittenCall]:
    """Only outside code calls an entry point, so a path in one of its parameters is not the code's choice."""
    syntax = statement.syntax
    runs_later = holds([syntax.root], FunctionNode | ast.GeneratorExp)
    given = _fixed_parameters(syntax.root) if is_entry_point else set()
    nodes = {syntax.locator.end(node.func): node for node in ast.walk(syntax.root) if isinstance(node, ast.Call)}
    readers: set[ast.AST | None] = set()  # the calls that keep no file that they are given
    for use in resolver.uses(statement):
        names = [f"builtins.{MAGIC}"] if use.symbol.name == MAGIC else resolver.full_outside_names(use)
        node = nodes.pop(use.ref.spans[-1], None) if names or not use.rest else None
        if use.ref.flags & (WEAK | LAZY):
            continue
        for dotted in names:
            entry = _entry_of_function(dotted, node, use)
            if entry.gives in ("value", "data", "pandas") and not _may_hold(entry):
                readers.add(node)
            is_over = node and _ends_with_its_statement(entry, syntax.parents.get(node), readers)
            yield WrittenCall(dotted, entry, _uses_files(entry, node, given), runs_later or not is_over, _target(node))
    for node in nodes.values():
        if isinstance(node.func, ast.Attribute | ast.Call):
            method = getattr(node.func, "attr", "getattr")
            entry = _entry_of_method(method, node)
            # A receiver counts where it is made, unless it is a path, which `/` may make.
            named = [*arguments_of(node), *([node.func] if "path" in _entries_of_method(method) else [])]
            uses_files = _may_use_files(entry) and _may_name_a_file(named, given)
            yield WrittenCall(method, entry, uses_files, runs_later, _target(node))


def _target(call: ast.Call | None) -> ast.expr | None:
    """The first argument, or the receiver if that may be a path. A stream's `write` is given only data."""
    match call:
        case ast.Call(ast.Attribute(receiver, method)) if _entries_of_method(method).keys() == {"path"}:
            return ast.Tuple([receiver, *call.args[:1]]) if isinstance(receiver, ast.Name) else receiver
        case ast.Call(ast.Attribute(attr=method)) if _entries_of_method(method).keys() & {"file", "csv_writer"}:
            return None
        case ast.Call(args=[first, *_]):
            return first
    return None


def _ends_with_its_statement(entry: OutsideCall, parent: ast.AST | None, readers: set[ast.AST | None]) -> bool:
    """Whether a call leaves nothing behind through which files could be read later."""
    if entry.gives == "file":
        return parent in readers or isinstance(parent, ast.withitem | ast.For | ast.comprehension | ast.Attribute)
    return not _may_hold(entry)


def _may_hold(entry: OutsideCall) -> bool:
    return entry is UNLISTED or entry.lazy or entry.gives in ("path", "logger", "log_handler")


def _may_use_files(entry: OutsideCall) -> bool:
    reaches_out = entry.does & (SideEffect.INPUT | SideEffect.WRITE | SideEffect.UNKNOWN)
    return bool(entry.files or reaches_out or entry.gives == "path")


def _uses_files(entry: OutsideCall, call: ast.Call | None, given: set[str]) -> bool:
    if call is None or not _may_use_files(entry):
        return _may_use_files(entry)
    if isinstance(entry.files, str):
        return any(keyword.arg in (entry.files, None) for keyword in call.keywords)
    if entry is UNLISTED:
        return True
    if call.args and getattr(call.args[0], "id", "") in given:
        takes_one_file = entry.gives == "file" or entry.does & SideEffect.READS
        return not takes_one_file and _may_name_a_file(arguments_of(call)[1:], given)
    return True


def _may_name_a_file(arguments: list[ast.expr], given: set[str]) -> bool:
    """Whether they hold a string, or any variable but those `given`."""
    nodes = (node for argument in arguments for node in ast.walk(argument))
    return any(
        node.id not in given if isinstance(node, ast.Name) else isinstance(getattr(node, "value", None), str | bytes)
        for node in nodes
    )


def _fixed_parameters(function: ast.stmt) -> set[str]:
    """The parameters whose default, if any, is no path, and that are never assigned or shadowed."""
    if not isinstance(function, Def) or function.decorator_list:
        return set()
    ordered = reversed([*function.args.posonlyargs, *function.args.args])
    pairs = zip_longest(ordered, reversed(function.args.defaults))
    required = {
        name.arg
        for name, default in pairs
        if not default or (isinstance(default, ast.Constant) and not text_of(default))
    }
    inner = [node for part in function.body for node in ast.walk(part)]
    required -= {node.id for node in inner if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load)}
    return required - {found.arg for node in inner if isinstance(node, ast.arguments) for found in parameters(node)}


def _entry_of_function(dotted: str, call: ast.Call | None, use: Use) -> OutsideCall:
    known = table()
    if dotted in known.opens:
        return _entry_of_open(call, 1)
    if not call and (of_object := known.calls.get(f"{dotted}.__iter__")):  # such as `os.environ`
        return of_object
    is_known = known.is_inert(dotted) or dotted in known.constants or known.only_computes(dotted)
    is_a_type = not call and use.is_a_type and (use.ref.scope or use.in_annotation)  # but a base lends its methods
    return known.calls.get(dotted, _HARMLESS if is_known or is_a_type else UNLISTED)


def _entry_of_open(call: ast.Call | None, position: int) -> OutsideCall:
    """`position` is that of the mode."""
    named = [item.value for item in call.keywords if item.arg in ("mode", None)] if call else []
    reads = call and all(text_of(mode) in ("r", "rt", "rb") for mode in (*call.args[position:][:1], *named))
    return OutsideCall(SideEffect.INPUT if reads else SideEffect.WRITE, gives="file")


@cache
def _entries_of_method(name: str) -> dict[str, OutsideCall]:
    known = table()
    listed = ((kind.name, dotted) for kind in known.kinds.values() for dotted in known.methods(kind, name))
    return {kind: known.calls.get(dotted, _HARMLESS) for kind, dotted in listed}


def _entry_of_method(name: str, call: ast.Call) -> OutsideCall:
    """The receiver's type is not known, so this is the listed method of that name that does most."""
    entries = _entries_of_method(name)
    if f"pathlib.Path.{name}" in table().opens:
        return _entry_of_open(call, 0)
    is_of_plain_data = any(hasattr(plain, name) for plain in _VALUES)
    if is_of_plain_data or entries.keys() >= {"path", "pandas"}:  # `replace` and `rename` may be a path's
        has_one_target = len(arguments_of(call)) == 1 and all(keyword.arg == "target" for keyword in call.keywords)
        return UNLISTED if "path" in entries and has_one_target else _HARMLESS
    entry = max(entries.values(), key=lambda entry: entry.does.value, default=UNLISTED)
    has_file = entry.positional and (call.args or any(item.arg in entry.unlisted_with for item in call.keywords))
    return UNLISTED if entry.unlisted_with and has_file else entry
