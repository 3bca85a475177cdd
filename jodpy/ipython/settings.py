"""Finds the session's set-up that captured words may depend on. It belongs to no word, so a put would lose it."""

import ast
import decimal
import os
import sys
from abc import ABCMeta
from collections.abc import Iterator, Sequence
from inspect import getattr_static
from typing import NamedTuple

from jodpy.effects import SideEffect, outside_call
from jodpy.errors import JodError
from jodpy.ipython.capture import Capture
from jodpy.ipython.cells import CellStatement, Function, early_nodes, names_in, root_name
from jodpy.ipython.imports import imported_as
from jodpy.ipython.layers import maker_of
from jodpy.ipython.outside import outside_name
from jodpy.ipython.scope import LiveScope

# These say where a session runs and how it shows things. A script has its own.
_SURROUNDINGS = (
    *("os", "sys", "site", "logging", "warnings", "random", "numpy.random", "numpy.set_printoptions"),
    *("IPython", "matplotlib", "plotly", "seaborn", "pandas.options.display", "pandas.options.plotting"),
    "pandas.options.mode.chained_assignment",
)
_PANDAS_SETTERS = ("pandas.set_option", "pandas.reset_option")
_FRESH_TRAPS = [decimal.InvalidOperation, decimal.DivisionByZero, decimal.Overflow]
_FRESH_CONTEXT = decimal.Context(28, decimal.ROUND_HALF_EVEN, -999999, 999999, 1, 0, [], _FRESH_TRAPS)


class Setting(NamedTuple):
    what: str  # never with its arguments, which may be credentials
    subject: str  # the library or the word that it concerns
    sign: str  # code that has this statement, decorator or attribute makes the setting itself
    is_vital: bool = True  # it may change results


def check_settings(capture: Capture, modules: Sequence[str]) -> Iterator[str]:
    """Refuse words whose results may hang on a setting that neither they nor the stored `modules` make.

    Yields a note for each that is harmless, or that the user passed over by typing the words under `%%jod`.
    """
    settings = list(dict.fromkeys(_settings(capture)))
    texts = [*(word.draft.text for word in capture.words.values()), *modules] if settings else []
    made = {sign for text in texts for sign in _signs(text)}
    for setting in (setting for setting in settings if setting.sign not in made):
        cause = f"the session's {setting.what} belongs to no word"
        if setting.is_vital and (capture.cell is None or setting.sign in _signs(capture.cell.text)):
            raise JodError(
                f"{cause}, and {setting.subject} may give other results without it",
                "Move it into the function, or store both with `%%jod --as MODULE`. "
                "If it does not matter, put the definition alone under `%%jod`.",
            )
        yield f"{cause}, and is left out"


def _signs(text: str) -> Iterator[str]:
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Call | ast.Assign | ast.AugAssign | ast.Attribute):
            yield ast.unparse(node)
        if isinstance(node, ast.keyword) or (isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)):
            yield node.attr if isinstance(node, ast.Attribute) else node.arg or ""
        if isinstance(node, ast.Subscript) and isinstance(node.value, ast.Attribute):
            yield node.value.attr


def _settings(capture: Capture) -> Iterator[Setting]:
    scope, nodes = (
        capture.scope,
        [node for word in capture.words.values() for node in ast.walk(ast.parse(word.draft.text))],
    )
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
    for statement in scope.statements:
        for target, dotted, code in _set_up_by(scope, statement):
            is_vital = not any(f"{dotted}.".startswith(f"{name}.") for name in _SURROUNDINGS)
            # `Sequence.register(Rows)` concerns Rows, though Rows imports nothing.
            subjects = (names_in(code) | statement.binds) & classes | {dotted.partition(".")[0]} & packages - {
                "decimal"
            }
            if subjects := subjects or (variables if is_vital and isinstance(code, ast.Call) else set()):
                what = f"{'call' if isinstance(code, ast.Call) else 'setting'} of {_without_arguments(target)}"
                yield Setting(f"{what} ({statement.cell.place})", min(subjects), ast.unparse(code), is_vital)


def _without_arguments(node: ast.expr) -> str:
    match node:
        case ast.Attribute(owner, name):
            return f"{_without_arguments(owner)}.{name}"
        case ast.Call(inner) | ast.Subscript(inner):
            return _without_arguments(inner)
    return root_name(node)


def _nodes_run_by(scope: LiveScope, statement: CellStatement) -> list[ast.AST]:
    """Its own, and those of the session's functions that it calls, as in `set_up()`."""
    nodes, followed = list(early_nodes(statement.node)), set[str]()
    for node in nodes:
        match node:
            case ast.Call(ast.Name(name)) if name not in followed and scope.binders(name):
                followed.add(name)
                if isinstance(function := scope.binders(name)[-1].node, Function):
                    nodes += [inner for line in function.body for inner in early_nodes(line)]
    return nodes


def _set_up_by(scope: LiveScope, statement: CellStatement) -> Iterator[tuple[ast.expr, str, ast.AST]]:
    """What a statement calls or assigns that may set a library up: as typed, by its exact name, and the code."""
    nodes = _nodes_run_by(scope, statement) if statement.node is statement.top else []
    unused = {node.value for node in nodes if isinstance(node, ast.Expr) and not _was_shown(scope, statement, node)}
    for node in nodes:
        match node:
            case ast.Call(function) if dotted := outside_name(scope, function, scope.names):
                does = outside_call(dotted).does
                may_configure = does & SideEffect.UNKNOWN and node in unused and _is_shared(scope, function)
                if does & SideEffect.CONFIGURE or may_configure:
                    yield function, _option_set_by(node, dotted), node
            case ast.Assign([ast.Attribute() | ast.Subscript() as target]) | ast.AugAssign(ast.Attribute() as target):
                if dotted := imported_as(scope, root := root_name(target)):
                    yield target, dotted + _without_arguments(target).removeprefix(root), node
            case ast.ClassDef(decorator_list=decorators):
                yield from ((code, "abc.ABCMeta.register", code) for code in decorators if _registers(scope, code))


def _registers(scope: LiveScope, decorator: ast.expr) -> bool:
    """Whether it is an abstract class's `register`, as in `@Shape.register`."""
    if not isinstance(decorator, ast.Attribute):
        return False
    return getattr_static(maker_of(decorator.value, scope.names), decorator.attr, None) is ABCMeta.register


def _is_shared(scope: LiveScope, function: ast.expr) -> bool:
    """Whether it belongs to a library or a class. A method of the session's own object changes only that."""
    root = root_name(function)
    return bool(imported_as(scope, root)) or isinstance(scope.names.get(root), type)


def _was_shown(scope: LiveScope, statement: CellStatement, node: ast.Expr) -> bool:
    """The last expression of a cell is there for its answer, unless it only handed back a definition."""
    answer = scope.names.get("_oh", {}).get(statement.cell.number)
    return statement.cell.body[-1:] == [node] and answer is not None and not callable(answer)


def _option_set_by(call: ast.Call, dotted: str) -> str:
    """`pandas.options.display.width` for `pd.set_option("width", 80)`. Any other call stands for itself."""
    match call.args:
        case [ast.Constant(str(option)), _] | [ast.Constant(str(option))] if dotted in _PANDAS_SETTERS:
            is_display = option in dir(sys.modules["pandas"].options.display)
            return f"pandas.options.{'display.' * is_display}{option}"
    return dotted
