"""Where code may see the name of a function or a class: through `__name__`, or in a pickle.

Once a definition is handed on as a value, any `x.__name__` in the same program may be its name, unless the syntax
around it shows that `x` is something else.
"""

import ast
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from jodpy.program.codebase import Codebase
from jodpy.program.graph import Statement, Symbol, Unit, Use
from jodpy.program.reflection import Kind
from jodpy.program.syntax import text_of
from jodpy.program.traversal import closure
from jodpy.source.model import LOGGING_METHODS

_NAMES = ("__name__", "__qualname__")
# These are given their own name as a string.
_MAKE_A_CLASS = """collections.namedtuple typing.NamedTuple dataclasses.make_dataclass builtins.type types.new_class
    enum.Enum enum.IntEnum enum.StrEnum enum.Flag enum.IntFlag""".split()
_MAKE_A_TYPE = """typing.TypedDict typing.NewType typing.TypeVar typing.TypeVarTuple typing.ParamSpec
    typing_extensions.TypedDict typing_extensions.TypeVar typing_extensions.ParamSpec""".split()
_UNPICKLERS = """pickle.load pickle.loads pickle.Unpickler _pickle.load _pickle.loads _pickle.Unpickler dill.load
    dill.loads cloudpickle.load cloudpickle.loads joblib.load shelve.open pandas.read_pickle torch.load""".split()
_AGGREGATES = ("agg", "aggregate", "pivot_table")
_NAME_COLUMNS = {*_AGGREGATES, "apply", "transform"}  # in pandas, after each function in a list


class NameReader(NamedTuple):
    statement: Statement
    offset: int
    is_data: bool  # otherwise the name only goes into a message


def own_name_strings(code: Codebase, symbol: Symbol) -> Iterator[tuple[int, int]]:
    """The span of the string in `Row = namedtuple("Row", ...)` and its like."""
    for statement, call in made_by(code, symbol, _MAKE_A_CLASS + _MAKE_A_TYPE):
        if call.args and text_of(call.args[0]) == symbol.name:
            yield statement.syntax.span(call.args[0])


def makes_class(code: Codebase, symbol: Symbol) -> bool:
    classes = (made for maker in code.makers(symbol) for made in maker.detail.definitions if made.is_class)
    factories = (factory for maker in code.makers(symbol) for factory in class_factories(code, maker))
    return any(classes) or any(made_by(code, symbol, _MAKE_A_CLASS)) or any(factories)


def class_factories(code: Codebase, statement: Statement) -> Iterator[Symbol]:
    """The stored functions by which a statement makes a class, as in `Row = record("Row", "x y")`."""
    called = code.named_in(statement) if statement.part.kind == "statement" else []
    if not (called and any(text in statement.part.binds for _, text in statement.syntax.strings())):
        return
    for function in called:
        if any(
            use.is_called and code.resolver.outside_name(use) in _MAKE_A_CLASS for use in code.uses_within([function])
        ):
            yield function


def made_by(code: Codebase, symbol: Symbol, functions: list[str]) -> Iterator[tuple[Statement, ast.Call]]:
    for maker in code.makers(symbol):
        if maker.part.kind == "statement":
            for use in code.uses(maker):
                if use.is_called and use.at_load_time and code.resolver.outside_name(use) in functions:
                    yield from ((maker, call) for call in _around(use)[:1] if isinstance(call, ast.Call))


def _around(use: Use) -> list[ast.AST]:
    """The nodes around an occurrence, from the inside out."""
    return use.statement.syntax.path_to(*use.ref.spans[-2:])[1:]


def escapes(use: Use) -> bool:
    """Whether an occurrence hands the word on as a value, and does not just call it or annotate with it."""
    return use.reads and not use.in_annotation and bool(use.rest or not use.is_called)


def unpickling(code: Codebase, modules: list[Unit], has_class: bool) -> list[Use]:
    """Where a module that imports one of these loads a pickle. Any may, for a class that nothing imports."""
    statements = code.mentions(*{dotted.partition(".")[0] for dotted in _UNPICKLERS})
    units = dict.fromkeys(statement.unit for statement in statements)
    uses = (use for unit in units for statement in unit.statements for use in code.uses(statement))
    loading = [use for use in uses if code.resolver.outside_name(use) in _UNPICKLERS]
    users = set(code.dependents(modules)) if loading else set()
    is_only_for_pickles = has_class and users.issubset(modules)
    return [use for use in loading if is_only_for_pickles or use.statement.unit in users]


def name_readers(
    code: Codebase, symbol: Symbol, is_registered: bool, attributes: Sequence[str] = _NAMES
) -> Iterator[NameReader]:
    """The places that may read a definition's `__name__`. `is_registered` says that a decorator keeps it."""
    makers, is_class = code.makers(symbol), makes_class(code, symbol)
    passed = [use for use in code.uses_of(symbol) if escapes(use)]
    if "__name__" in attributes:
        for use in passed:
            reads_source = any(lookup.kind is Kind.SOURCE_TEXT for lookup in code.reflections(use.statement))
            if reads_source or _may_name_a_column(code, use):
                yield NameReader(use.statement, use.span[0], True)
    decorators = [source for maker in makers for use in code.decorators(maker) for source in code.sources(use.symbol)]
    suspects = [maker for helper in code.reached(decorators) for maker in code.makers(helper)]
    if is_class or passed or is_registered:
        for unit in closure(code.dependents([symbol.unit]), code.imports_of):
            suspects += code.mentioning(unit, *attributes)
    for statement in suspects:
        for clue in (clue for clue in statement.detail.clues if clue.text in attributes):
            path = statement.syntax.path_to(clue.start, clue.end)
            if _may_name(code, statement, path, symbol, is_class):
                yield NameReader(statement, clue.start, is_used_as_data(path, symbol.name))


def _may_name_a_column(code: Codebase, use: Use) -> bool:
    """Whether a function stands in a list that pandas may get, there or through a variable."""
    around = _around(use)[:3]
    if not (around and isinstance(around[0], ast.List | ast.Tuple)):
        return False
    if calls := [node for node in around if isinstance(node, ast.Call)]:
        return any(getattr(call.func, "attr", "") in _NAME_COLUMNS for call in calls)
    statements = (
        found for unit in code.dependents([use.statement.unit]) for found in code.mentioning(unit, *_AGGREGATES)
    )
    return any(node.attr in _AGGREGATES for found in statements for node in found.syntax.nodes(ast.Attribute))


def _may_name(code: Codebase, statement: Statement, path: list[ast.AST], symbol: Symbol, is_class: bool) -> bool:
    """Whether the `x` in `x.__name__` or `getattr(x, "__name__")` may be the word."""
    match path:
        case [ast.Attribute(value=owner), *_] | [ast.Constant(), ast.Call(args=[owner, _, *_]), *_]:
            end = statement.syntax.locator.end(owner)
        case [ast.Constant(), ast.Subscript() | ast.Call(func=ast.Attribute(attr="get")), *_]:
            return False  # a key of some module's globals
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


def is_used_as_data(path: list[ast.AST], name: str) -> bool:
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
            case ast.Call(func=ast.Attribute(attr=verb)) if verb in LOGGING_METHODS:
                return False
    return True
