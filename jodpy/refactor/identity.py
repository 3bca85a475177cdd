"""Judges what a new `__name__` or `__module__` may change for a function or a class."""

from jodpy.analyze.registries import Outsider, Registries
from jodpy.analyze.tests import HOOK, Tests, is_test_code, is_test_module
from jodpy.program.codebase import Codebase
from jodpy.program.definitions import class_factories, makes_class, name_readers, unpickling
from jodpy.program.graph import Symbol, Unit, statement_of
from jodpy.program.literals import readable_text
from jodpy.program.reflection import Kind
from jodpy.refactor.aliases import Aliases
from jodpy.refactor.draft import Draft, Relocation
from jodpy.refactor.flow import is_held, unknown_callees

_NAME_OF_A_FRAME = ("co_name", "co_qualname", "function")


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
    is_function = any(maker.part.kind == "function" for maker in code.makers(word))
    is_unread = is_function and not any(use.reads for use in code.uses_of(word))
    return makes_class(code, word) or is_unread or (is_function and is_held(code, word))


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
    if not new.in_place and (kind == "test" or (kind == "class" and draft.code.bases(word))):
        _check_moved_test(draft, word, new.unit, is_sure=kind == "test")


def _check_moved_test(draft: Draft, word: Symbol, home: Unit, is_sure: bool) -> None:
    tests, definition = Tests(draft.code), statement_of(word.binders[0])
    if is_sure and is_test_module(word.unit) and not is_test_module(home):
        draft.risk(definition, f"pytest would not look for a test in {home.source.file}")
    in_reach, moved = (home, *tests.conftests(home)), {(old.unit, old.name) for old, _, _ in draft.relocations}
    lost = [(unit, name) for unit, name in tests.fixtures_of(word.unit, word.name) if unit not in in_reach]
    for unit, name in [*lost, *((home, hook) for hook in home.sites if HOOK.fullmatch(hook))]:
        if (unit, name) not in moved and (is_sure or HOOK.fullmatch(name)):
            draft.risk(definition, f"{name} applies only to the tests that see {unit.label}")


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
    for statement, offset, callee in unknown_callees(code, word):
        if not is_test_code(statement.unit):
            draft.risk((statement.unit, offset), f"{callee} is given {name}, and may go by its name")
    if not is_class:
        _check_frames(draft, word)
    else:
        private, risk = f"_{name.lstrip('_')}__", f"this spells a private attribute of {name} with the class's name"
        for unit in code.units(private):
            draft.risk((unit, unit.text.find(private)), risk)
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


def _check_frames(draft: Draft, word: Symbol) -> None:
    """A function, or one that it calls, may read its name from the stack."""
    code = draft.code
    for maker in (maker for near in code.reached([word], depth=1) for maker in code.makers(near)):
        if maker in code.mentioning(maker.unit, *_NAME_OF_A_FRAME):
            for lookup in code.reflections(maker):
                if lookup.kind is Kind.FRAME and lookup.use:
                    draft.risk(lookup, f"this may read the name of {word.name} from the stack")


def _check_registries(draft: Draft, word: Symbol) -> bool:
    """A library may name a command or a table after the word. Returns whether stored code keeps it in a registry."""
    makers = draft.code.makers(word)
    registries = [registry for maker in makers for registry in Registries(draft.code).of(maker)]
    for label in [found.label for found in registries if isinstance(found, Outsider) and found.may_use_name][:1]:
        draft.risk(makers[0], f"{label} may know {word.name} by its name")
    return any(isinstance(registry, Symbol) for registry in registries)
