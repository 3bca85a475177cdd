"""Judges what a new `__name__` or `__module__` may change for a function or a class."""

import ast

from jodpy.analyze.registries import Registries
from jodpy.analyze.tests import HOOK, is_test_code
from jodpy.effects.table import table
from jodpy.program import stdlib
from jodpy.program.codebase import Codebase
from jodpy.program.definitions import class_factories, escapes, makes_class, name_readers, unpickling
from jodpy.program.graph import Symbol, Use, statement_of
from jodpy.program.literals import readable_text
from jodpy.refactor.aliases import Aliases
from jodpy.refactor.draft import Draft, Relocation


def check_identity(aliases: Aliases) -> None:
    draft, code, word, new = aliases.draft, aliases.code, aliases.old, aliases.relocation
    is_class, kind = makes_class(code, word), next((stored.kind for stored in code.words_behind(word)), "noun")
    _check_conventions(draft, word, new, kind)
    _check_generated_methods(draft, word, new)
    if is_class:
        old_name, new_name = (word.name, new.name) if new.in_place else (word.full_name, new.full_name)
        draft.note(f"reprs and messages that said {old_name} will say {new_name}")
    if new.name != word.name and (is_class or kind != "noun"):
        _check_name(draft, word, new.name, is_class)
    if not new.in_place:
        _check_module(draft, word, is_class)
    if (new.name != word.name or not aliases.stays_bound) and may_be_pickled(code, word):
        check_pickles(draft, word.full_name, [word])
    # `__reduce__` may give the name of a global, which pickle looks up in the module of the instance's class.
    classes = code.reached([word], depth=1) if kind == "noun" else [] if new.in_place else [word]
    for maker in (maker for cls in classes for maker in code.makers(cls) if maker.part.kind == "class"):
        if any({"__reduce__", "__reduce_ex__"}.intersection(scope.names) for scope in maker.detail.scopes):
            draft.risk(maker, "pickle may look for an instance by its name, in the module of this class")


def _check_module(draft: Draft, word: Symbol, is_class: bool) -> None:
    for use in draft.code.uses_of(word):
        if use.rest[:1] == ["__module__"]:
            draft.risk(use, "this reads the name of the word's module")
        if any(factory is word or not use.reads for factory in class_factories(draft.code, use.statement)):
            draft.risk(use.statement, "pickle looks for this class in the module of the function that makes it")
    if is_class:
        check_module_readers(draft, word)


def check_module_readers(draft: Draft, cls: Symbol) -> None:
    for statement, _, is_data in name_readers(draft.code, cls, False, ["__module__"]):
        if is_data and not is_test_code(statement.unit):
            draft.risk(statement, f"the `__module__` of a class in {cls.unit.label} may be used as a key or as data")


def may_be_pickled(code: Codebase, word: Symbol) -> bool:
    """A class, or a function that stored code never names, or may leave in an object."""

    def may_be_held(use: Use) -> bool:
        is_argument = any(
            isinstance(node, ast.Call | ast.keyword) for node in use.statement.syntax.path_to(*use.span)[1:2]
        )
        return not is_argument or bool(unknown_callee(code, use))

    is_function = any(maker.part.kind == "function" for maker in code.makers(word))
    uses = [use for use in code.uses_of(word) if use.reads] if is_function else []
    return makes_class(code, word) or (is_function and (not uses or any(map(may_be_held, filter(escapes, uses)))))


def check_pickles(draft: Draft, what: str, words: list[Symbol]) -> None:
    """A pickle holds the name and the module of each function in it, and of each object's class."""
    if has_class := any(makes_class(draft.code, word) for word in words):
        draft.note(f"pickles that were saved with {what} in them will no longer load")
    for use in unpickling(draft.code, [word.unit for word in words], has_class):
        if not is_test_code(use.statement.unit):
            draft.risk(use, f"this may load a pickle that was saved with {what} in it")


def _check_conventions(draft: Draft, word: Symbol, new: Relocation, kind: str) -> None:
    """Python and test runners look for some names in a module, and apply a module's hooks to the tests in it."""
    definition, is_renamed = statement_of(word.binders[0]), new.name != word.name
    for name in (word.name, new.name):
        if (is_renamed and name[:2] == name[-2:] == "__") or name == "load_tests" or HOOK.fullmatch(name):
            draft.risk(definition, f"Python or pytest gives the name {name} a meaning")
    if kind == "test" and not new.name.startswith(("test", "Test")):
        draft.risk(definition, f"pytest would not find a test named {new.name}")
    for hook in filter(HOOK.fullmatch, (*word.unit.sites, *new.unit.sites)) if not new.in_place else ():
        if kind != "noun" and (kind == "test" or draft.code.bases(word)):
            draft.risk(definition, f"{hook} applies only to the tests in its own module")


def _check_generated_methods(draft: Draft, word: Symbol, new: Relocation) -> None:
    """A decorator such as `dataclass` writes methods that look for some builtins among their module's globals."""
    for name in ("hash", "super", "type"):
        is_hidden_there = name in new.unit.sites and not new.in_place
        classes = new.unit.statements if new.name == name else draft.code.makers(word) if is_hidden_there else []
        for cls in (cls for cls in classes if cls.part.kind == "class" and draft.code.decorators(cls)):
            draft.risk(cls, f"its generated methods would find the {name} of {new.unit.label}, and not the builtin")


def _check_name(draft: Draft, word: Symbol, new_name: str, is_class: bool) -> None:
    code, name = draft.code, word.name
    for statement, offset, is_data in name_readers(code, word, _check_registries(draft, word)):
        if is_test_code(statement.unit) and statement not in code.mentioning(statement.unit, name):
            continue  # a test would fail visibly
        if is_data:
            draft.risk((statement.unit, offset), f"the `__name__` of {name} may be used as a key or as data")
        elif not is_class:
            draft.note(f"messages that said {name} will say {new_name}")
    for use in code.uses_of(word):
        if escapes(use) and not is_test_code(use.statement.unit) and (callee := unknown_callee(code, use)):
            draft.risk(use, f"{callee} is given {name}, and may go by its name")
    # A class's name shows in reprs and errors, and a function's in Python's own messages.
    shown = [name] if is_class else [f"{name}()", f"function {name} "]
    for unit in code.units(name):
        if name not in unit.sites or word in code.sources(code.resolver.symbol(unit, name)):
            for start, end in readable_text(code, unit, name):
                text = unit.text[start:end]
                is_expected = (is_test_code(unit) or text[-1] not in "'\"") and any(form in text for form in shown)
                is_named = is_class and text[1:-1].partition("(")[0] == name
                if (is_expected or is_named) and not draft.is_edited(unit, start, end):
                    draft.risk((unit, start), "a string or a doctest holds the name")


def _check_registries(draft: Draft, word: Symbol) -> bool:
    """A library may name a command or a table after the word. Returns whether stored code keeps it in a registry."""
    code, outside_name = draft.code, draft.code.resolver.outside_name
    registries = [registry for maker in code.makers(word) for registry in Registries(code).of(maker)]
    for name in (registry for registry in registries if isinstance(registry, str)):
        if decorator := code.path.word(name):  # it hands the word on
            libraries = filter(None, map(outside_name, code.uses_within([code.symbol_of(decorator)])))
            is_known = all(map(stdlib.is_standard, libraries))
        else:
            is_base = name in map(outside_name, code.bases(word))
            is_known = (is_base and stdlib.is_standard(name)) or name.startswith("pytest.mark.")
        if not is_known:
            draft.risk(code.makers(word)[0], f"{name} may know {word.name} by its name")
    return any(isinstance(registry, Symbol) for registry in registries)


def unknown_callee(code: Codebase, use: Use) -> str:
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
    name = call.func.attr if isinstance(call.func, ast.Attribute) and (not called or called.rest) else ""
    if not name or any(table().methods(kind, name) for kind in table().kinds.values()):
        return ""
    is_stored = any(method.name.endswith(f".{name}") for module in code.modules(name) for method in module.methods)
    return "" if is_stored else f"the method {name}"
