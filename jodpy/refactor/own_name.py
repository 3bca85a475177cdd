"""Finds where code may depend on a function's or a class's own `__name__`."""

import ast
import re

from jodpy.analyze.codebase import Codebase, whole_words
from jodpy.analyze.effects import heading, registries
from jodpy.analyze.tests import HOOK, is_test_code
from jodpy.program.graph import Symbol
from jodpy.refactor.draft import Draft
from jodpy.refactor.name_readers import name_readers, users_of
from jodpy.refactor.strings import strings_naming
from jodpy.source.guards import last_name

_MAKES_CLASS = re.compile(r"namedtuple|NamedTuple|(Int|Str)?(Enum|Flag)|make_dataclass|type")
_SELF_NAMING = re.compile(rf"{_MAKES_CLASS.pattern}|TypedDict|NewType|TypeVar(Tuple)?|ParamSpec")
_FOUND_BY_NAME = re.compile(rf"__\w+__|load_tests|{HOOK.pattern}")
_TEST = re.compile(r"test|Test")
_MODELS = ("django", "sqlalchemy", "sqlmodel", "peewee", "luigi", "airflow")  # name tables or tasks after subclasses
_UNPICKLERS = re.compile(r"(_?pickle|dill|cloudpickle|joblib)\.(load|Unpickler)|shelve\.open|pandas\.read_pickle")


def follow_own_name(draft: Draft, symbol: Symbol, new_name: str) -> None:
    """Change the string in `Row = namedtuple("Row", ...)` and its like."""
    for statement in draft.code.makers(symbol):
        if statement.part.kind == "statement":
            syntax = draft.code.syntax(statement)
            for node, text in syntax.strings():
                if text == symbol.name and _SELF_NAMING.fullmatch(syntax.called_with(node)):
                    end = syntax.span(node)[1] - 1
                    draft.edit(symbol.unit, end - len(text), end, new_name)


def doubt_own_name(draft: Draft, symbol: Symbol, new_name: str, kind: str) -> None:
    code, makers = draft.code, draft.code.makers(symbol)
    at = makers[0].part.code
    if _FOUND_BY_NAME.fullmatch(symbol.name):
        draft.doubt(symbol.unit, at, "Python or pytest finds this by its name")
    if _FOUND_BY_NAME.fullmatch(new_name):
        draft.doubt(symbol.unit, at, f"Python or pytest gives the name {new_name} a meaning")
    if kind == "test" and not _TEST.match(new_name):
        draft.doubt(symbol.unit, at, f"pytest would not find a test named {new_name}")
    is_class = makes_class(code, symbol)
    if kind == "noun" and not is_class:
        return
    for statement in makers:
        for use, is_decorator in heading(code, statement):
            dotted = code.resolver.outside_name(use) or ".".join(use.ref.chain)
            if dotted in registries(code, statement) and (is_decorator or dotted.partition(".")[0] in _MODELS):
                draft.doubt(symbol.unit, use.span[0], f"{dotted} may know {symbol.name} by its name")
    readers = list(name_readers(code, symbol, is_class))
    for reader in (each for each in readers if each.is_data):
        draft.doubt(reader.unit, reader.offset, f"the `__name__` of {symbol.name} may be used as a key or as data")
    _doubt_expected_text(draft, symbol, is_class)
    if is_class:
        draft.note(f"reprs and messages that said {symbol.name} will say {new_name}")
    elif shown := [code.place(each.unit, each.offset)[0] for each in readers if not each.is_data]:
        draft.note(f"messages that said {symbol.name} will say {new_name}, as may the one at {shown[0]}")
    doubt_pickles(draft, symbol)


def doubt_pickles(draft: Draft, symbol: Symbol) -> None:
    """A pickle names the class of each object in it, and the module of that."""
    code = draft.code
    if not makes_class(code, symbol):
        return
    draft.note(f"pickles that were saved with {symbol.full_name} in them will no longer load")
    for unit in (each for each in users_of(code, symbol.unit) if not is_test_code(each)):
        loading = code.mentioning(unit, "load", "loads", "Unpickler", "shelve", "read_pickle")
        for use in (each for statement in loading for each in code.uses(statement)):
            if _UNPICKLERS.match(code.resolver.outside_name(use)):
                draft.doubt(unit, use.span[0], f"this may load a pickle that was saved with {symbol.full_name} in it")


def makes_class(code: Codebase, symbol: Symbol) -> bool:
    values = [each.assigned_value() for each in code.makers(symbol)]
    is_made = any(isinstance(each, ast.Call) and _MAKES_CLASS.fullmatch(last_name(each.func)) for each in values)
    return is_made or any(each.part.kind == "class" for each in code.makers(symbol))


def _doubt_expected_text(draft: Draft, symbol: Symbol, is_class: bool) -> None:
    """A class's name shows in reprs and errors, and a function's in Python's own messages."""
    code, name = draft.code, symbol.name
    shown = whole_words(name) if is_class else re.compile(rf"\b{name}\(\)|function {name}\b")
    for unit in code.units(name):
        for line in (each for doctest in code.embedded(unit) for each in code.snippets[doctest].embedded.outputs):
            if shown.search(line.code):
                draft.doubt(unit, line.start, "a doctest expects the name in its output")
    for statement in code.mentions(name):
        unit = statement.unit
        is_namesake = unit is not symbol.unit and name in statement.part.binds
        for node, text in [] if is_namesake else strings_naming(code, statement, name):
            syntax = code.syntax(statement)
            if is_class:
                is_named = text == name or text.startswith(f"{name}(")
            else:
                is_named = text == name and "__name__" in ast.unparse(syntax.statement_around(node))
            is_expected = is_test_code(unit) and "assert" in statement.code and shown.search(text)
            if (is_named or is_expected) and not draft.edits_in(unit, *syntax.span(node)):
                draft.doubt(unit, syntax.span(node)[0], "a string holds the name")
