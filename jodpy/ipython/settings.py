"""Finds the session's set-up calls that captured words depend on. They belong to no word, so a put would lose them."""

import ast
import decimal
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from jodpy.errors import JodError
from jodpy.ipython.capture import Capture
from jodpy.ipython.cells import Statement, names_in, root_name
from jodpy.ipython.changes import CHANGING_METHODS
from jodpy.ipython.layers import maker_of
from jodpy.ipython.scope import Scope

_SETS_UP = re.compile(r"(un)?register\w*|set\w+|add_\w+|\w*[cC]onfig(ure)?|install\w*|seed|\w+_limit")
# How a session shows things, and where it runs. A script has its own.
_SURROUNDINGS = re.compile(
    r"\b(os|sys|logging|warnings|seed|matplotlib|seaborn|plotly|plotting|display|chained_assignment"
    r"|(max|min)_(rows|col\w+)|float_format|expand_frame_repr|set_(printoptions|tbl_\w+|fmt_\w+))\b"
)
_FRESH_TRAPS = [decimal.InvalidOperation, decimal.DivisionByZero, decimal.Overflow]
_FRESH_CONTEXT = decimal.Context(28, decimal.ROUND_HALF_EVEN, -999999, 999999, 1, 0, [], _FRESH_TRAPS)


class Setting(NamedTuple):
    what: str  # never with its arguments, which may be credentials
    subject: str  # the library or the word that it concerns
    sign: str  # code that holds this text makes the setting itself
    is_vital: bool = True  # it may change results


def check_settings(capture: Capture, modules: Sequence[str]) -> Iterator[str]:
    """Refuse words whose results may hang on a setting that neither they nor the stored `modules` make.

    Yields a note for each that is harmless, or that the user passed over by typing the words under `%%jod`.
    """
    texts = [*(word.draft.text for word in capture.words.values()), *modules]
    for setting in _settings(capture):
        if not any(_makes(each, setting) for each in texts):
            cause = f"the session's setting of {setting.what} belongs to no word"
            if setting.is_vital and (capture.cell is None or _makes(capture.cell.text, setting)):
                raise JodError(
                    f"{cause}, and {setting.subject} may give other results without it",
                    "Make it inside the function, or store both with `%%jod --as MODULE`. "
                    "If it does not matter, put the definition alone under `%%jod`.",
                )
            yield f"{cause}, and is left out"


def _makes(text: str, setting: Setting) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(setting.sign)}(?!\w)", ast.unparse(ast.parse(text))))


def _settings(capture: Capture) -> Iterator[Setting]:
    scope, packages = capture.scope, _packages(capture)
    if "decimal" in packages:  # its context can be read, whatever has changed it
        for key in ("prec", "rounding", "Emin", "Emax", "clamp", "traps"):
            if getattr(decimal.getcontext(), key) != getattr(_FRESH_CONTEXT, key):
                yield Setting(f"the decimal context's {key}", "decimal", key)
    classes = {name for name, word in capture.words.items() if isinstance(word.draft.scope.names.get(name), type)}
    for statement in scope.statements:
        for target, code in _set_up_by(scope, statement):
            root, package = root_name(target), _package(scope, root_name(target))
            is_abc = ast.unparse(target) == f"{root}.register" and hasattr(scope.names.get(root), "_abc_impl")
            # `Sequence.register(Rows)` concerns Rows, though Rows imports nothing.
            given = (names_in(code) | statement.binds) & classes if package or is_abc else set()
            if subjects := given | ({package} & packages - {"decimal"}):
                what = re.sub(r"\(.*\)|\[.*\]", "", ast.unparse(target))
                texts = [str(each.value) for each in ast.walk(code) if isinstance(each, ast.Constant)]
                is_vital = not _SURROUNDINGS.search(" ".join([package, what, *texts[:1]]))
                yield Setting(f"{what} ({statement.cell.place})", min(subjects), ast.unparse(code), is_vital)


def _packages(capture: Capture) -> set[str]:
    """Those that the words import, inside or outside their text."""
    lines = capture.imports
    for word in capture.words.values():
        nodes = ast.walk(ast.parse(word.draft.text))
        lines |= {ast.unparse(each) for each in nodes if isinstance(each, ast.Import | ast.ImportFrom)}
    return {line.split()[1].partition(".")[0] for line in lines}


def _set_up_by(scope: Scope, statement: Statement) -> Iterator[tuple[ast.expr, ast.AST]]:
    """What a statement calls or assigns to set something up, with the code that does so."""
    nodes: list[ast.AST] = [statement.node]
    match statement.node:
        case ast.Expr(ast.Call(ast.Name(name))) if binders := scope.binders(name):  # as in `set_up()`
            nodes += [each for each in ast.walk(binders[-1].node) if isinstance(each, ast.Expr | ast.Assign)]
    for node in nodes:
        match node:
            case ast.Expr(ast.Call(ast.Name(name) | ast.Attribute(_, name) as function)):
                owner = maker_of(getattr(function, "value", function), scope.names)
                if _SETS_UP.fullmatch(name) or (name in CHANGING_METHODS and isinstance(owner, list | dict | set)):
                    yield function, node
            case ast.Assign([ast.Attribute() | ast.Subscript() as target]) | ast.AugAssign(ast.Attribute() as target):
                yield target, node
            case ast.ClassDef(decorator_list=decorators):
                yield from ((each, each) for each in decorators if getattr(each, "attr", "") == "register")


def _package(scope: Scope, name: str) -> str:
    """The package from which a name was imported."""
    match scope.binders(name)[-1].node if scope.binders(name) else None:
        case ast.ImportFrom(str(module)):
            return module.partition(".")[0]
        case ast.Import():
            return str(getattr(scope.names.get(name), "__name__", "")).partition(".")[0]
    return ""
