"""Finds where code may depend on the `__name__` of a function or a class.

Once a word is handed on as a value, any `x.__name__` in the same program may be its name, unless the syntax around
it shows that `x` is something else, or that the name only goes into a message.
"""

import ast
from collections.abc import Iterator

from jodpy.analyze.registries import Registries
from jodpy.analyze.tests import HOOK, is_test_code
from jodpy.effects import SideEffect, outside_call
from jodpy.program import stdlib
from jodpy.program.codebase import Codebase
from jodpy.program.graph import Statement, Symbol, Unit, Use
from jodpy.program.syntax import text_of
from jodpy.program.traversal import closure
from jodpy.refactor.draft import Draft
from jodpy.refactor.follow import replace_name
from jodpy.refactor.lookups import readable_text

_NAMES = ("__name__", "__qualname__")
# These are given their own name as a string.
_MAKE_A_CLASS = """collections.namedtuple typing.NamedTuple dataclasses.make_dataclass builtins.type types.new_class
    enum.Enum enum.IntEnum enum.StrEnum enum.Flag enum.IntFlag""".split()
_MAKE_A_TYPE = """typing.TypedDict typing.NewType typing.TypeVar typing.TypeVarTuple typing.ParamSpec
    typing_extensions.TypedDict typing_extensions.TypeVar typing_extensions.ParamSpec""".split()
_UNPICKLERS = """pickle.load pickle.loads pickle.Unpickler dill.load dill.loads cloudpickle.load cloudpickle.loads
    joblib.load shelve.open pandas.read_pickle torch.load""".split()
_NAME_COLUMNS = {"agg", "aggregate", "apply", "transform", "pivot_table"}  # in pandas, after each function in a list


def follow_own_name(draft: Draft, symbol: Symbol, new_name: str) -> None:
    """Change the string in `Row = namedtuple("Row", ...)` and its like."""
    for statement, call in made_by(draft.code, symbol, _MAKE_A_CLASS + _MAKE_A_TYPE):
        if call.args and text_of(call.args[0]) == symbol.name:
            replace_name(draft, symbol.unit, statement.syntax.span(call.args[0]), symbol.name, new_name)


def makes_class(code: Codebase, symbol: Symbol) -> bool:
    classes = (found for maker in code.makers(symbol) for found in maker.detail.definitions if found.is_class)
    return any(classes) or any(made_by(code, symbol, _MAKE_A_CLASS))


def made_by(code: Codebase, symbol: Symbol, functions: list[str]) -> Iterator[tuple[Statement, ast.Call]]:
    for maker in code.makers(symbol):
        for use in code.uses(maker) if maker.part.kind == "statement" else ():
            if use.is_called and use.at_load_time and code.resolver.outside_name(use) in functions:
                yield from ((maker, call) for call in _around(use)[:1] if isinstance(call, ast.Call))


def _around(use: Use) -> list[ast.AST]:
    """The nodes around an occurrence, from the inside out."""
    return use.statement.syntax.path_to(*use.ref.spans[-2:])[1:]


def escapes(use: Use) -> bool:
    """Whether an occurrence hands the word on as a value, and does not just call it or annotate with it."""
    in_annotation = any(start <= use.span[0] < end for start, end in use.statement.detail.annotations)
    return use.reads and not in_annotation and bool(use.rest or not use.is_called)


def check_own_name(draft: Draft, symbol: Symbol, new_name: str, kind: str) -> None:
    code, name, definition = draft.code, symbol.name, draft.code.makers(symbol)[0]
    for spelling in (name, new_name):
        if spelling[:2] == spelling[-2:] == "__" or spelling == "load_tests" or HOOK.fullmatch(spelling):
            draft.risk_at(definition, f"Python or pytest gives the name {spelling} a meaning")
    if kind == "test" and not new_name.startswith(("test", "Test")):
        draft.risk_at(definition, f"pytest would not find a test named {new_name}")
    is_class = makes_class(code, symbol)
    if kind == "noun" and not is_class:
        return
    is_kept = _check_registries(draft, symbol)
    for statement, offset, is_data in _readers(code, symbol, is_class, is_kept):
        if is_data:
            draft.risk(statement.unit, offset, f"the `__name__` of {name} may be used as a key or as data")
        elif not is_class:
            draft.note(f"messages that said {name} will say {new_name}")
    _check_expected_text(draft, symbol, is_class)
    if is_class:
        draft.note(f"reprs and messages that said {name} will say {new_name}")
        check_pickles(draft, symbol)


def _check_registries(draft: Draft, symbol: Symbol) -> bool:
    """A library may name a command or a table after the word. Returns whether stored code keeps it in a registry."""
    code, outside_name = draft.code, draft.code.resolver.outside_name
    registries = [registry for maker in code.makers(symbol) for registry in Registries(code).of(maker)]
    for name in (registry for registry in registries if isinstance(registry, str)):
        if word := code.path.word(name):  # a stored decorator that hands the word on
            is_known = all(
                stdlib.is_standard(outside_name(use) or "builtins") for use in code.uses_within([code.symbol_of(word)])
            )
        else:
            is_known = stdlib.is_standard(name) and name in map(outside_name, code.bases(symbol))
        if not is_known:
            draft.risk_at(code.makers(symbol)[0], f"{name} may know {symbol.name} by its name")
    return any(isinstance(registry, Symbol) for registry in registries)


def check_pickles(draft: Draft, symbol: Symbol) -> None:
    """A pickle names the class of each object in it, and the module of that."""
    code = draft.code
    if makes_class(code, symbol):
        draft.note(f"pickles that were saved with {symbol.full_name} in them will no longer load")
        for use in unpickling(code, [symbol.unit]):
            draft.risk_at(use, f"this may load a pickle that was saved with {symbol.full_name} in it")


def unpickling(code: Codebase, modules: list[Unit]) -> list[Use]:
    """Where a module that imports one of these, and is not a test, loads a pickle."""
    statements = code.mentions(*{dotted.partition(".")[0] for dotted in _UNPICKLERS})
    units = [unit for unit in dict.fromkeys(statement.unit for statement in statements) if not is_test_code(unit)]
    uses = (use for unit in units for statement in unit.statements for use in code.uses(statement))
    loading = [use for use in uses if code.resolver.outside_name(use) in _UNPICKLERS]
    users = set(code.dependents(modules)) if loading else set()
    return [use for use in loading if use.statement.unit in users]


def _check_expected_text(draft: Draft, symbol: Symbol, is_class: bool) -> None:
    """A class's name shows in reprs and errors, and a function's in Python's own messages."""
    code, name = draft.code, symbol.name
    shown = [name] if is_class else [f"{name}()", f"function {name} "]
    for unit in code.units(name):
        if name not in unit.sites or symbol in code.sources(code.resolver.symbol(unit, name)):
            for start, end in readable_text(code, unit, name):
                text = unit.text[start:end]
                is_expected = (is_test_code(unit) or text[-1] not in "'\"") and any(form in text for form in shown)
                is_named = is_class and text[1:-1].partition("(")[0] == name
                if (is_expected or is_named) and not draft.is_edited(unit, start, end):
                    draft.risk(unit, start, "a string or a doctest holds the name")


def _readers(code: Codebase, symbol: Symbol, is_class: bool, is_kept: bool) -> Iterator[tuple[Statement, int, bool]]:
    """The places that may read the word's `__name__`, and whether it may be data there and not just in a message."""
    makers = code.makers(symbol)
    passed = [use for use in code.uses_of(symbol) if escapes(use)]
    for use in passed:
        around = _around(use)[:3]
        methods = {getattr(node.func, "attr", "") for node in around if isinstance(node, ast.Call)}
        if methods & _NAME_COLUMNS and isinstance(around[0], ast.List | ast.Tuple):
            yield use.statement, use.span[0], True
    decorators = [source for maker in makers for use in code.decorators(maker) for source in code.sources(use.symbol)]
    suspects = [maker for helper in code.reached(decorators) for maker in code.makers(helper)]
    if is_class or passed or is_kept:
        # A test that goes wrong says so, so only those that name the word count.
        for unit in closure(code.dependents([symbol.unit]), code.imports_of):
            suspects += code.mentioning(unit, *([symbol.name] if is_test_code(unit) else _NAMES))
    for statement in suspects:
        for clue in (clue for clue in statement.detail.clues if clue.text in _NAMES):
            path = statement.syntax.path_to(clue.start, clue.end)
            if _may_name(code, statement, path, symbol, is_class):
                yield statement, clue.start, _is_data(path, symbol.name)


def _may_name(code: Codebase, statement: Statement, path: list[ast.AST], symbol: Symbol, is_class: bool) -> bool:
    """Whether the `x` in `x.__name__` or `getattr(x, "__name__")` may be the word."""
    match path:
        case [ast.Attribute(value=owner), *_] | [ast.Constant(), ast.Call(args=[owner, _, *_]), *_]:
            end = statement.syntax.locator.end(owner)
        case _:
            return True
    for use in (use for use in code.uses(statement) if use.span[1] == end):
        if all(maker.part.kind != "statement" for maker in code.definitions(use.symbol)):
            return symbol in code.sources(use.symbol)  # it names some definition or module outright
    match owner:
        case ast.Call(func=ast.Name(id="type"), args=[instance]) | ast.Attribute(value=instance, attr="__class__"):
            variable = getattr(instance, "id", "")
        case ast.Name(id="cls"):
            variable = "cls"
        case _:
            return True
    ancestors = code.ancestry(symbol) if is_class else []
    if variable in ("self", "cls") and statement.part.kind == "class":
        return any(statement in code.makers(ancestor) for ancestor in ancestors)
    is_caught = any(isinstance(node, ast.ExceptHandler) and node.name == variable for node in path)
    return is_class and (not is_caught or any(map(code.bases, ancestors)))


def _is_data(path: list[ast.AST], name: str) -> bool:
    """False if the name is only raised, shown, logged, put among words, copied or compared with other names."""
    for node in path[1:]:
        match node:
            case ast.Compare(left=left, comparators=[other]):
                literals = [text_of(side) for side in (left, *getattr(other, "elts", [other])) if side not in path]
                return any(text is None or text in name for text in literals)
            case ast.Subscript() | ast.Dict() | ast.DictComp():
                return True
            case ast.Raise() | ast.FunctionDef(name="__repr__" | "__str__") | ast.Call(func=ast.Name(id="print")):
                return False
            case ast.Assign(targets=[ast.Attribute(attr="__name__" | "__qualname__" | "__doc__")]):
                return False
            case ast.JoinedStr(values=pieces) if any(" " in (text_of(piece) or "") for piece in pieces):
                return False
            case ast.BinOp(left=form) | ast.Call(func=ast.Attribute(value=form)) if " " in (text_of(form) or ""):
                return False
            case ast.Call(func=ast.Attribute(attr=verb)) if (
                outside_call(f"logging.Logger.{verb}").does == SideEffect.LOG
            ):
                return False
    return True
