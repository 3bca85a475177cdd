"""Judges what a new `__name__` may change for a function or a class."""

import ast

from jodpy.analyze.registries import Registries
from jodpy.analyze.tests import HOOK, is_test_code
from jodpy.effects.table import table
from jodpy.program import stdlib
from jodpy.program.codebase import Codebase
from jodpy.program.definitions import escapes, makes_class, name_readers, unpickling
from jodpy.program.graph import Symbol, Unit, Use
from jodpy.program.literals import readable_text
from jodpy.refactor.draft import Draft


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
    for statement, offset, is_data in name_readers(code, symbol, _check_registries(draft, symbol)):
        if is_test_code(statement.unit) and statement not in code.mentioning(statement.unit, name):
            continue  # a test would fail visibly
        if is_data:
            draft.risk(statement.unit, offset, f"the `__name__` of {name} may be used as a key or as data")
        elif not is_class:
            draft.note(f"messages that said {name} will say {new_name}")
    for use in code.uses_of(symbol):
        if escapes(use) and not is_test_code(use.statement.unit) and (callee := _unknown_callee(code, use)):
            draft.risk_at(use, f"{callee} is given {name}, and may go by its name")
    _check_expected_text(draft, symbol, is_class)
    if is_class:
        draft.note(f"reprs and messages that said {name} will say {new_name}")
        check_pickles(draft, symbol.full_name, [symbol.unit])


def check_own_module(draft: Draft, symbol: Symbol) -> None:
    """The same for a new `__module__`, in which pickle also looks up the name that a `__reduce__` gives."""
    code = draft.code
    for use in code.uses_of(symbol):
        if use.rest[:1] == ["__module__"]:
            draft.risk_at(use, "this reads the name of the word's module")
    if makes_class(code, symbol):
        check_module_readers(draft, symbol)
        for maker in code.makers(symbol):
            if any("__reduce__" in scope.names for scope in maker.detail.scopes):
                draft.risk_at(maker, f"pickle may look for an instance of {symbol.name} in the module of its class")


def check_module_readers(draft: Draft, cls: Symbol) -> None:
    for statement, _, is_data in name_readers(draft.code, cls, False, ["__module__"]):
        if is_data and not is_test_code(statement.unit):
            draft.risk_once(statement, f"the `__module__` of {cls.name} may be used as a key or as data")


def _check_registries(draft: Draft, symbol: Symbol) -> bool:
    """A library may name a command or a table after the word. Returns whether stored code keeps it in a registry."""
    code, outside_name = draft.code, draft.code.resolver.outside_name
    registries = [registry for maker in code.makers(symbol) for registry in Registries(code).of(maker)]
    for name in (registry for registry in registries if isinstance(registry, str)):
        if word := code.path.word(name):  # a stored decorator that hands the word on
            libraries = filter(None, map(outside_name, code.uses_within([code.symbol_of(word)])))
            is_known = all(map(stdlib.is_standard, libraries))
        else:
            is_base = name in map(outside_name, code.bases(symbol))
            is_known = (is_base and stdlib.is_standard(name)) or name.startswith("pytest.mark.")
        if not is_known:
            draft.risk_at(code.makers(symbol)[0], f"{name} may know {symbol.name} by its name")
    return any(isinstance(registry, Symbol) for registry in registries)


def _unknown_callee(code: Codebase, use: Use) -> str:
    """What is given the word here, unless that is stored, standard or in the table of outside calls."""
    syntax = use.statement.syntax
    given, *around = syntax.path_to(*use.span) or [syntax.root]
    while around and isinstance(around[0], ast.List | ast.Tuple | ast.Set | ast.Dict | ast.keyword):
        given = around.pop(0)
    if not (around and isinstance(call := around[0], ast.Call) and call.func is not given):
        return ""
    end = syntax.span(call.func)[1]
    called = next((other for other in code.uses(use.statement) if other.ref.spans[-1] == end), None)
    if called and (dotted := code.resolver.outside_name(called)):
        return "" if stdlib.is_standard(dotted) or table().is_inert(dotted) else dotted
    method = call.func.attr if isinstance(call.func, ast.Attribute) and (not called or called.rest) else ""
    if not method or any(table().methods(kind, method) for kind in table().kinds.values()):
        return ""
    is_stored = any(found.name.endswith(f".{method}") for module in code.modules(method) for found in module.methods)
    return "" if is_stored else f"the method {method}"


def check_pickles(draft: Draft, what: str, modules: list[Unit]) -> None:
    """A pickle names the class of each object in it, and the module of that."""
    draft.note(f"pickles that were saved with {what} in them will no longer load")
    for use in unpickling(draft.code, modules):
        if not is_test_code(use.statement.unit):
            draft.risk_at(use, f"this may load a pickle that was saved with {what} in it")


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
