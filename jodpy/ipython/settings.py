"""Finds the session's set-up that captured words may depend on. It belongs to no word, so a put would lose it."""

import ast
import decimal
import os
import sys
from abc import ABCMeta
from collections.abc import Iterator, Sequence
from inspect import getattr_static
from typing import NamedTuple

from jodpy.effects import SideEffect
from jodpy.effects.libraries import imports_quietly, is_known, is_within, library_of
from jodpy.effects.table import outside_call, table
from jodpy.errors import JodError, first_few
from jodpy.ipython.capture import Capture
from jodpy.ipython.cells import CellStatement, magic_call, names_in, root_name
from jodpy.ipython.objects import is_library
from jodpy.ipython.recompute import agrees, callee
from jodpy.ipython.scope import LiveScope, is_output_name
from jodpy.program.patterns import WILDCARD, Pattern
from jodpy.source.strings import UNKNOWN, templates

_SET_UP_MAGICS = {"dotenv": "dotenv.load_dotenv", "env": "os.putenv", "set_env": "os.putenv"}
_Store = ast.Assign | ast.AugAssign | ast.AnnAssign | ast.Delete
_FRESH_TRAPS = [decimal.InvalidOperation, decimal.DivisionByZero, decimal.Overflow]
_FRESH_CONTEXT = decimal.Context(28, decimal.ROUND_HALF_EVEN, -999999, 999999, 1, 0, [], _FRESH_TRAPS)


class Setting(NamedTuple):
    what: str  # never with its arguments, which may be credentials
    subject: str  # the library or the word that it concerns; empty if it is not known to concern these words
    code: str  # words that have this call, assignment or attribute make the setting themselves
    affects_results: bool = True


def check_settings(capture: Capture, modules: Sequence[str]) -> Iterator[str]:
    """Refuse words whose results may depend on a setting that neither they nor the stored `modules` make.

    Yields a note for each that is harmless or was passed over with `%%jod`, and one for all that only may be set-up.
    """
    settings, doubtful = list(dict.fromkeys(_settings(capture))), dict[str, None]()
    texts = [*(word.draft.text for word in capture.words.values()), *modules] if settings else []
    made = {code for text in texts for code in _possible_set_up(text)}
    for setting in (setting for setting in settings if setting.code not in made):
        cause = f"the session's {setting.what} belongs to no word"
        if not setting.subject:
            doubtful[setting.what] = None
        elif setting.affects_results and (capture.cell is None or setting.code in _possible_set_up(capture.cell.text)):
            raise JodError(
                f"{cause}, and {setting.subject} may give other results without it",
                "Move it into the function, or store both with `%%jod --as MODULE`. "
                "If it does not matter, put the definition alone under `%%jod`.",
            )
        else:
            yield f"{cause}, and is left out"
    if doubtful:
        yield f"the session's {first_few(list(doubtful))} may be set-up, and is left out; `%%jod --as MODULE` keeps it"


def _possible_set_up(text: str) -> Iterator[str]:
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Call | ast.Attribute | ast.Import | _Store):
            yield ast.unparse(node)
        match node:
            case ast.Call(ast.Name(key) | ast.Attribute(_, key)):
                yield f"{key}()"
            case ast.keyword(str(key)) | ast.Attribute(_, key, ast.Store()) | ast.Subscript(ast.Attribute(_, key)):
                yield key


def _settings(capture: Capture) -> Iterator[Setting]:
    nodes = [node for word in capture.words.values() for node in ast.walk(ast.parse(word.draft.text))]
    lines = capture.imports | {ast.unparse(node) for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)}
    packages = {library_of(line.split()[1]) for line in lines}
    for key in ("prec", "rounding", "Emin", "Emax", "clamp", "traps"):  # these can be read, whatever has changed them
        if getattr(decimal.getcontext(), key) != getattr(_FRESH_CONTEXT, key):
            yield Setting(f"setting of the decimal context's {key}", "decimal" if "decimal" in packages else "", key)
    classes = {name for name, word in capture.words.items() if isinstance(word.draft.scope.names.get(name), type)}
    # Any set-up may have made an environment variable that the words read, as `load_dotenv` does.
    strings = [text for node in nodes if "os" in packages for text in templates(node) if text[:1].isidentifier()]
    keys = Pattern.of(text.replace(UNKNOWN, WILDCARD) for text in strings)
    variables = {f"a word that reads ${name}" for name in os.environ if keys.matches(name)}
    for scope in dict.fromkeys([capture.scope, *(word.draft.scope for word in capture.words.values())]):
        for statement in (statement for statement in scope.statements if statement.node is statement.top):
            set_up = list(_set_up_by(scope, statement))
            for dotted, site, code in set_up:
                is_call, affects_results = not isinstance(code, _Store), _affects_results(dotted)
                # `Sequence.register(Rows)` concerns Rows, though Rows imports nothing.
                subjects = (names_in(code) | statement.binds) & classes | {library_of(dotted)} & packages - {"decimal"}
                subject = min(subjects or (variables if affects_results and is_call else ()), default="")
                if subject or (affects_results and library_of(dotted) != "decimal"):
                    what = f"{'call' if is_call else 'setting'} of {_without_arguments(site)} ({statement.cell.place})"
                    yield Setting(what, subject, ast.unparse(code), affects_results)
            if not set_up:
                yield from _possible_settings(scope, statement, packages)


def _affects_results(dotted: str) -> bool:
    return not any(is_within(dotted, name) for name in table().surroundings)


def _possible_settings(scope: LiveScope, statement: CellStatement, packages: set[str]) -> Iterator[Setting]:
    """Any unknown call of a library that the words import may have set it up. So may an import that nothing reads."""
    for dotted in scope.history.effects(statement).unknown_calls:
        if library_of(dotted) in packages and _affects_results(dotted) and not table().only_computes(dotted):
            yield Setting(f"call of {dotted}", "", f"{dotted.rpartition('.')[2]}()")
    for name, (module, member) in statement.imports.items():
        if not (member or imports_quietly(module) or scope.is_mentioned(name, statement)) and _affects_results(module):
            yield Setting(f"import of {module}", "", ast.unparse(statement.node))


def _set_up_by(scope: LiveScope, statement: CellStatement) -> Iterator[tuple[str, ast.expr, ast.AST]]:
    """Each call or target by which a statement sets a library up: its exact name, itself and the whole code."""
    if (magic := magic_call(statement.node)[0]) in _SET_UP_MAGICS:
        yield _SET_UP_MAGICS[magic], ast.Name(f"%{magic}"), statement.node
    effects, trees = scope.history.effects(statement), scope.history.trees(statement)
    nodes, own = [node for tree in trees for node in ast.walk(tree)], set(ast.walk(trees[0]))
    shown = own if _was_shown(scope, statement) else set()
    unused = {call for node in nodes if node not in shown for call in _unused_calls(node)}
    is_read = hasattr(statement.node, "body") or any(scope.is_mentioned(name, statement) for name in statement.binds)
    unread = {node.value for node in own if isinstance(node, ast.Assign | ast.AnnAssign) and not is_read}
    for node in nodes:
        match node:
            case ast.Call(function) if _is_abc_register(scope, function):
                yield "abc.ABCMeta.register", node, node
            case ast.ClassDef(decorator_list=decorators):
                yield from (("abc.ABCMeta.register", one, one) for one in decorators if _is_abc_register(scope, one))
            case ast.Call() if dotted := effects.sites.get(node):
                is_unknown = not table().is_inert(dotted) and not is_within(dotted, "builtins")
                is_for_effect = node in unused or (node in unread and not is_known(dotted))
                is_set_up = is_unknown and (is_for_effect or _has_changed_its_module(scope, dotted))
                if is_set_up or outside_call(dotted).does & SideEffect.CONFIGURE:
                    yield dotted, node, node
                elif dotted in ("builtins.setattr", "builtins.delattr"):
                    yield from ((patched, node, node) for patched in sorted(effects.patches))
            case _ if isinstance(node, _Store):
                targets = (inner for inner in ast.walk(node) if isinstance(inner, ast.Attribute | ast.Subscript))
                yield from ((effects.sites[target], target, node) for target in targets if target in effects.sites)


def _unused_calls(statement: ast.AST) -> Iterator[ast.Call]:
    """Both calls in `a.b(c).d(e)`, if the result is thrown away."""
    is_unused = isinstance(statement, ast.Assign) and all(map(is_output_name, map(ast.unparse, statement.targets)))
    node = getattr(statement, "value", None) if is_unused or isinstance(statement, ast.Expr) else None
    while isinstance(node, ast.Attribute | ast.Call):
        if isinstance(node, ast.Call):
            yield node
        node = node.func if isinstance(node, ast.Call) else node.value


def _was_shown(scope: LiveScope, statement: CellStatement) -> bool:
    """The last expression of a cell is there for its answer, unless it only handed back a definition."""
    answer = scope.names.get("_oh", {}).get(statement.cell.number)
    return statement.cell.body[-1] is statement.node and answer is not None and not callable(answer)


def _has_changed_its_module(scope: LiveScope, dotted: str) -> bool:
    """Whether a function of the user's own module may have left a global there that importing it would not give."""
    module = dotted.rpartition(".")[0]
    if module not in sys.modules or is_library(module):
        return False
    own = scope.of(vars(sys.modules[module]))
    for name, live in own.names.items():
        match own.binders(name):
            case [binder] if (value := binder.value_for(name)) and agrees(value, own.names, live) is False:
                if not own.history.changers(own.history.contents(name), own.statements, by_unknown_code=False):
                    return True
    return False


def _is_abc_register(scope: LiveScope, function: ast.expr) -> bool:
    if not isinstance(function, ast.Attribute) or function.attr != ABCMeta.register.__name__:
        return False
    return getattr_static(callee(function.value, scope.names), function.attr, None) is ABCMeta.register


def _without_arguments(node: ast.expr) -> str:
    match node:
        case ast.Attribute(owner, name):
            return f"{_without_arguments(owner)}.{name}"
        case ast.Call(inner) | ast.Subscript(inner):
            return _without_arguments(inner)
    return root_name(node)
