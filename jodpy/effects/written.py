"""Lists the outside calls that are written in a statement, also in its functions, which the analysis does not run."""

import ast
import datetime
import decimal
import re
from collections.abc import Callable, Iterator
from functools import cache
from itertools import zip_longest
from typing import NamedTuple

from jodpy.effects.libraries import library_of
from jodpy.effects.table import UNLISTED, OutsideCall, SideEffect, table
from jodpy.program.graph import Statement, Use
from jodpy.program.resolve import Resolver
from jodpy.program.stdlib import is_standard
from jodpy.program.syntax import text_of
from jodpy.source.guards import holds, parameters
from jodpy.source.magics import MAGIC
from jodpy.source.model import LAZY, WEAK

_PLAIN_TYPES = (str, bytes, int, float, datetime.datetime, datetime.timedelta, decimal.Decimal, re.Match, re.Pattern)
_HARMLESS = OutsideCall()


class WrittenCall(NamedTuple):
    name: str  # dotted, or a method's alone
    entry: OutsideCall
    uses_files: bool  # or servers, that the code itself chooses
    lasts: bool  # it may run, or its result be used, at any time after the statement

    @property
    def writes(self) -> bool:
        if self.is_request and self.name.endswith((".get", ".head")):
            return False
        return bool(self.entry.does & SideEffect.WRITE) or (self.entry is UNLISTED and self.uses_files)

    @property
    def is_request(self) -> bool:
        return self.entry.gives == "response"


def calls_written_in(resolver: Resolver, statement: Statement, is_called_from_outside: bool) -> Iterator[WrittenCall]:
    """If only outside code calls the function that it defines, a path in a parameter is not the code's choice."""
    syntax = statement.syntax
    runs_later = holds([syntax.root], ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda | ast.GeneratorExp)
    given = _fixed_parameters(syntax.root) if is_called_from_outside else set()
    nodes = {syntax.locator.end(node.func): node for node in ast.walk(syntax.root) if isinstance(node, ast.Call)}
    for use in resolver.uses(statement):
        dotted = f"builtins.{MAGIC}" if use.symbol.name == MAGIC else resolver.outside_name(use)
        node = nodes.pop(use.ref.spans[-1], None) if dotted or not use.rest else None
        if dotted and not use.ref.flags & (WEAK | LAZY):
            entry = _entry_of_function(dotted, node, use)
            if node and entry is UNLISTED and library_of(dotted) in table().computing:
                uses_files = _may_name_a_file(_arguments(node), given)
            else:
                uses_files = _uses_files(entry, node, given)
            is_kept_open = node and entry.gives == "file" and isinstance(syntax.parents.get(node), ast.Assign)
            is_done_at_once = node and not (entry is UNLISTED or entry.lazy or entry.gives == "path" or is_kept_open)
            yield WrittenCall(dotted, entry, uses_files, runs_later or not is_done_at_once)
    for node in nodes.values():
        if isinstance(node.func, ast.Attribute):
            entry = _entry_of_method(node.func.attr, node)
            # A path, an open file or an unknown object counts where it is made. Only a further path counts here.
            if entry is UNLISTED or _is_of_a_handle(node.func.attr):
                is_reader = entry is UNLISTED or entry.does == SideEffect.INPUT
                uses_files = is_reader and _may_name_a_file(_arguments(node), given, _looks_like_a_path)
            else:
                uses_files = _uses_files(entry, node, given)
            yield WrittenCall(node.func.attr, entry, uses_files, runs_later)


def _arguments(call: ast.Call) -> list[ast.expr]:
    return [*call.args, *(keyword.value for keyword in call.keywords)]


def _uses_files(entry: OutsideCall, call: ast.Call | None, given: set[str]) -> bool:
    if isinstance(entry.files, str):
        return call is None or any(keyword.arg in (entry.files, None) for keyword in call.keywords)
    may_write = entry.does & (SideEffect.WRITE | SideEffect.UNKNOWN)
    if call and call.args and getattr(call.args[0], "id", "") in given:
        has_other_file = _may_name_a_file(_arguments(call)[1:], given)
        return bool(may_write) and has_other_file and entry.gives != "file"
    return bool(entry.files or may_write or entry.does & SideEffect.INPUT or entry.gives == "path")


def _may_name_a_file(arguments: list[ast.expr], given: set[str], is_path: Callable[[str], bool] = bool) -> bool:
    """Whether they hold any variable but those `given`, or a string that `is_path`."""
    nodes = [node for argument in arguments for node in ast.walk(argument)]
    has_variable = any(isinstance(node, ast.Name) and node.id not in given for node in nodes)
    return has_variable or any(map(is_path, filter(None, map(text_of, nodes))))


def _looks_like_a_path(text: str) -> bool:
    """Methods get many strings that are no paths, such as SQL and titles."""
    return "." in text or "/" in text


def _fixed_parameters(function: ast.stmt) -> set[str]:
    """The parameters whose default, if any, is no path, and that are never assigned or shadowed."""
    if not isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef):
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
        modes = [*call.args[1:2], *(item.value for item in call.keywords if item.arg in ("mode", None))] if call else []
        reads = call and all(text_of(mode) in ("r", "rt", "rb") for mode in modes)
        return OutsideCall(SideEffect.INPUT if reads else SideEffect.WRITE, gives="file")
    is_known = known.is_inert(dotted) or dotted in known.constants or library_of(dotted) in known.stateless
    is_an_object = not call and (use.in_annotation or dotted in known.owners or use.ref.after or is_standard(dotted))
    return known.calls.get(dotted, _HARMLESS if is_known or is_an_object else UNLISTED)


@cache
def _entries_of_method(name: str) -> dict[str, OutsideCall]:
    known = table()
    listed = ((kind.name, dotted) for kind in known.kinds.values() for dotted in known.methods(kind, name))
    return {kind: known.calls.get(dotted, _HARMLESS) for kind, dotted in listed}


def _is_of_a_handle(name: str) -> bool:
    return not _entries_of_method(name).keys().isdisjoint({"path", "file", "csv_writer"})


def _entry_of_method(name: str, call: ast.Call) -> OutsideCall:
    """The receiver's type is not known, so this is the listed method of that name that does most."""
    entries = _entries_of_method(name)
    is_of_plain_data = any(hasattr(plain, name) for plain in _PLAIN_TYPES)
    if is_of_plain_data or entries.keys() >= {"path", "pandas"}:  # `replace` and `rename` may be a path's
        return UNLISTED if "path" in entries and len(call.args) == 1 and not call.keywords else _HARMLESS
    entry = max(entries.values(), key=lambda entry: entry.does.value, default=UNLISTED)
    has_file = entry.positional and (call.args or any(item.arg in entry.unlisted_with for item in call.keywords))
    return UNLISTED if entry.unlisted_with and has_file else entry
