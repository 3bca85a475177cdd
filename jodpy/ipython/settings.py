"""Finds the session's set-up that captured words may depend on. It belongs to no word, so a put would lose it."""

import ast
import decimal
import os
from abc import ABCMeta
from collections.abc import Iterator, Sequence
from functools import partial
from inspect import getattr_static
from typing import NamedTuple

from jodpy.effects import SideEffect
from jodpy.effects.table import outside_call, table
from jodpy.errors import JodError
from jodpy.ipython.capture import Capture
from jodpy.ipython.cells import CellStatement, call_chain, names_in, root_name
from jodpy.ipython.scope import LiveScope, is_output_name
from jodpy.ipython.wrappers import maker_of

_FRESH_TRAPS = [decimal.InvalidOperation, decimal.DivisionByZero, decimal.Overflow]
_FRESH_CONTEXT = decimal.Context(28, decimal.ROUND_HALF_EVEN, -999999, 999999, 1, 0, [], _FRESH_TRAPS)


class Setting(NamedTuple):
    what: str  # never with its arguments, which may be credentials
    subject: str  # the library or the word that it concerns
    code: str  # words that have this call, assignment or attribute make the setting themselves
    affects_results: bool = True  # it may change results


def check_settings(capture: Capture, modules: Sequence[str]) -> Iterator[str]:
    """Refuse words whose results may depend on a setting that neither they nor the stored `modules` make.

    Yields a note for each that is harmless, or that the user passed over by typing the words under `%%jod`.
    """
    settings = list(dict.fromkeys(_settings(capture)))
    texts = [*(word.draft.text for word in capture.words.values()), *modules] if settings else []
    made = {code for text in texts for code in _possible_set_up(text)}
    for setting in (setting for setting in settings if setting.code not in made):
        cause = f"the session's {setting.what} belongs to no word"
        if setting.affects_results and (capture.cell is None or setting.code in _possible_set_up(capture.cell.text)):
            raise JodError(
                f"{cause}, and {setting.subject} may give other results without it",
                "Move it into the function, or store both with `%%jod --as MODULE`. "
                "If it does not matter, put the definition alone under `%%jod`.",
            )
        yield f"{cause}, and is left out"


def _possible_set_up(text: str) -> Iterator[str]:
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Call | ast.Assign | ast.AugAssign | ast.Attribute):
            yield ast.unparse(node)
        match node:
            case ast.keyword(str(key)) | ast.Attribute(_, key, ast.Store()) | ast.Subscript(ast.Attribute(_, key)):
                yield key


def _settings(capture: Capture) -> Iterator[Setting]:
    scope = capture.scope
    nodes = [node for word in capture.words.values() for node in ast.walk(ast.parse(word.draft.text))]
    lines = capture.imports | {ast.unparse(node) for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)}
    packages = {line.split()[1].partition(".")[0] for line in lines}
    if "decimal" in packages:  # its context can be read, whatever has changed it
        for key in ("prec", "rounding", "Emin", "Emax", "clamp", "traps"):
            if getattr(decimal.getcontext(), key) != getattr(_FRESH_CONTEXT, key):
                yield Setting(f"setting of the decimal context's {key}", "decimal", key)
    classes = {name for name, word in capture.words.items() if isinstance(word.draft.scope.names.get(name), type)}
    # Any set-up may have made an environment variable that the words read, as `load_dotenv` does.
    strings = {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}
    variables = {f"a word that reads ${name}" for name in strings & os.environ.keys() if "os" in packages}
    for statement in (statement for statement in scope.statements if statement.node is statement.top):
        for dotted, site, code in _set_up_by(scope, statement):
            affects_results = not any(f"{dotted}.".startswith(f"{name}.") for name in table().surroundings)
            is_call = not isinstance(code, ast.Assign | ast.AugAssign)
            # `Sequence.register(Rows)` concerns Rows, though Rows imports nothing.
            subjects = (names_in(code) | statement.binds) & classes
            subjects |= {dotted.partition(".")[0]} & (packages - {"decimal"})
            if subjects := subjects or (variables if affects_results and is_call else set()):
                what = f"{'call' if is_call else 'setting'} of {_without_arguments(site)} ({statement.cell.place})"
                yield Setting(what, min(subjects), ast.unparse(code), affects_results)


def _set_up_by(scope: LiveScope, statement: CellStatement) -> Iterator[tuple[str, ast.expr, ast.AST]]:
    """Each call or target by which a statement may set a library up: its exact name, itself and the whole code."""
    sites, trees = scope.history.effects(statement).sites, scope.history.trees(statement)
    nodes = [node for tree in trees for node in ast.walk(tree)]
    shown = {*ast.walk(trees[0])} if _was_shown(scope, statement) else set()
    unused = {call for node in nodes if node not in shown for call in call_chain(_unused_value(node))}
    for node in nodes:
        match node:
            case ast.Call(function) if _is_abc_register(scope, function):
                yield "abc.ABCMeta.register", node, node
            case ast.ClassDef(decorator_list=decorators):
                for decorator in filter(partial(_is_abc_register, scope), decorators):
                    yield "abc.ABCMeta.register", decorator, decorator
            case ast.Call() if dotted := sites.get(node):
                is_unknown = not table().is_inert(dotted) and not dotted.startswith("builtins.")
                if outside_call(dotted).does & SideEffect.CONFIGURE or (is_unknown and node in unused):
                    yield dotted, node, node
            case ast.Assign([target]) | ast.AugAssign(target) if target in sites:
                yield sites[target], target, node


def _unused_value(node: ast.AST) -> ast.expr | None:
    match node:
        case ast.Expr(value):
            return value
        case ast.Assign([ast.Name(name)], value) if is_output_name(name):
            return value
    return None


def _was_shown(scope: LiveScope, statement: CellStatement) -> bool:
    """The last expression of a cell is there for its answer, unless it only handed back a definition."""
    answer = scope.names.get("_oh", {}).get(statement.cell.number)
    return statement.cell.body[-1:] == [statement.node] and answer is not None and not callable(answer)


def _is_abc_register(scope: LiveScope, function: ast.expr) -> bool:
    if not isinstance(function, ast.Attribute) or function.attr != ABCMeta.register.__name__:
        return False
    return getattr_static(maker_of(function.value, scope.names), function.attr, None) is ABCMeta.register


def _without_arguments(node: ast.expr) -> str:
    match node:
        case ast.Attribute(owner, name):
            return f"{_without_arguments(owner)}.{name}"
        case ast.Call(inner) | ast.Subscript(inner):
            return _without_arguments(inner)
    return root_name(node)
