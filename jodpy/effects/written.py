"""Lists the outside calls that are written in a statement, also in its functions, which the analysis does not run."""

import ast
import datetime
import decimal
import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from jodpy.effects.libraries import library_of
from jodpy.effects.table import UNLISTED, OutsideCall, SideEffect, table
from jodpy.program.graph import Statement, Use
from jodpy.program.resolve import Resolver
from jodpy.program.syntax import text_of
from jodpy.source.guards import parameters
from jodpy.source.magics import MAGIC
from jodpy.source.model import LAZY, WEAK
from jodpy.source.strings import templates

_PLAIN_TYPES = (str, bytes, int, float, datetime.datetime, datetime.timedelta, decimal.Decimal, re.Match, re.Pattern)
_NO_PATH = (ast.List, ast.Dict, ast.Tuple, ast.ListComp, ast.DictComp, ast.Lambda, ast.Compare)
_HARMLESS = OutsideCall()


class WrittenCall(NamedTuple):
    name: str  # dotted, or a method's alone
    entry: OutsideCall
    uses_files: bool  # or servers, that the code itself chooses
    lasts: bool  # it may run, or its result be used, at any time after the statement

    @property
    def writes(self) -> bool:
        return bool(self.entry.does & SideEffect.WRITE) or (self.entry is UNLISTED and self.uses_files)

    @property
    def is_request(self) -> bool:
        return self.entry.gives == "response"


def calls_written_in(resolver: Resolver, statement: Statement, is_called_from_outside: bool) -> Iterator[WrittenCall]:
    """If only outside code calls the function that it defines, a path in a parameter is not the code's choice."""
    syntax, scopes = statement.syntax, statement.detail.scopes
    given = _fixed_parameters(syntax.root) if is_called_from_outside else set()
    variables = {name for scope in scopes for name in scope.names}
    in_function = any(scope.is_function for scope in scopes)
    nodes = {syntax.locator.end(node.func): node for node in ast.walk(syntax.root) if isinstance(node, ast.Call)}
    for use in resolver.uses(statement):
        dotted = f"builtins.{MAGIC}" if use.symbol.name == MAGIC else resolver.outside_name(use)
        node = nodes.pop(use.ref.spans[-1], None) if dotted or not use.rest else None
        if dotted and not use.ref.flags & (WEAK | LAZY):
            entry = _entry_of_function(dotted, node, use)
            only_computes = entry is UNLISTED and node and library_of(dotted) in table().computing
            uses_files = _names_a_path(node, variables) if only_computes else _function_uses_files(entry, node, given)
            yield WrittenCall(dotted, entry, uses_files, in_function or entry is UNLISTED or entry.gives == "path")
    for node in nodes.values():
        if isinstance(node.func, ast.Attribute):
            entry = _entry_of_method(node.func.attr)
            entry = UNLISTED if entry.unlisted_with and entry.positional and node.args else entry
            if entry.does & (SideEffect.INPUT | SideEffect.WRITE) and not _is_of_a_handle(node.func.attr):
                uses_files = _function_uses_files(entry, node, given)
            else:  # the object's own files count where it is made
                uses_files = (entry is UNLISTED or entry.does == SideEffect.INPUT) and _names_a_path(node, variables)
            yield WrittenCall(node.func.attr, entry, uses_files, in_function)


def _first_argument(call: ast.Call | None) -> ast.expr | None:
    return next(iter([*call.args, *(keyword.value for keyword in call.keywords)] if call else []), None)


def _function_uses_files(entry: OutsideCall, call: ast.Call | None, given: set[str]) -> bool:
    if isinstance(entry.files, str):
        return call is None or any(keyword.arg in (entry.files, None) for keyword in call.keywords)
    first = _first_argument(call)
    others = call.args[1:] if call and entry.gives != "file" else []
    if getattr(first, "id", "") in given and not any(map(_looks_like_a_path, others)):
        return False
    if entry is UNLISTED:
        return not isinstance(first, _NO_PATH)
    return bool(entry.files or entry.does & (SideEffect.INPUT | SideEffect.WRITE) or entry.gives == "path")


def _names_a_path(call: ast.Call | None, variables: set[str]) -> bool:
    """Whether its first argument holds a global, or a string that may be a path."""
    first = _first_argument(call)
    nodes = list(ast.walk(first)) if first and not isinstance(first, _NO_PATH) else []
    in_function = bool(variables)
    has_global = in_function and any(isinstance(node, ast.Name) and node.id not in variables for node in nodes)
    return has_global or any(map(_looks_like_a_path, nodes))


def _looks_like_a_path(node: ast.AST) -> bool:
    return any("." in text or "/" in text for text in templates(node))


def _fixed_parameters(function: ast.stmt) -> set[str]:
    """The parameters that have no default, and that are never assigned or shadowed."""
    if not isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef):
        return set()
    ordered = [*function.args.posonlyargs, *function.args.args]
    required = {parameter.arg for parameter in ordered[: len(ordered) - len(function.args.defaults)]}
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
    is_an_object = not call and (use.in_annotation or dotted in known.owners or use.ref.after)  # as `os.environ` is
    return known.calls.get(dotted, _HARMLESS if is_known or is_an_object else UNLISTED)


@cache
def _entries_of_method(name: str) -> dict[str, OutsideCall]:
    known = table()
    listed = ((kind.name, dotted) for kind in known.kinds.values() for dotted in known.methods(kind, name))
    return {kind: known.calls.get(dotted, _HARMLESS) for kind, dotted in listed}


def _is_of_a_handle(name: str) -> bool:
    return not _entries_of_method(name).keys().isdisjoint({"path", "file", "csv_writer"})


def _entry_of_method(name: str) -> OutsideCall:
    """The receiver's type is not known, so this is the listed method of that name that does most."""
    entries = _entries_of_method(name)
    if any(hasattr(plain, name) for plain in _PLAIN_TYPES) or entries.keys() >= {"path", "pandas"}:
        return _HARMLESS  # `replace` and `rename` are seldom a path's
    return max(entries.values(), key=lambda entry: entry.does.value, default=UNLISTED)
