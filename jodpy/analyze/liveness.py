"""Which words are live: those that some job, group, export or test may lead to. The others are dead."""

import re
from collections.abc import Iterator

from jodpy.analyze.named import readable_groups, runner_words
from jodpy.analyze.other_files import FIRST_ARGUMENT, statements_naming_module, stored_files, unread_files, word_pattern
from jodpy.analyze.registries import Outsider
from jodpy.analyze.tests import Tests, is_conftest
from jodpy.effects.libraries import is_known
from jodpy.program.codebase import Codebase, free_names
from jodpy.program.graph import Statement, Symbol, Unit
from jodpy.program.literals import strings_naming
from jodpy.program.patterns import ANY
from jodpy.store.dictionary import Dictionary

_AFTER_A_MODULE = re.compile(r"[.:]\w+| import [\w, (]+")  # a quick first sieve for `word_pattern`
_NAME = re.compile(r"\w+")


def live_words(tests: Tests) -> set[Symbol]:
    code, reach = tests.code, tests.reach
    live, modules = reach.closure(_roots(tests)), code.units()
    strings = {text for unit in modules for text in FIRST_ARGUMENT.findall(unit.text)}  # a quick first sieve
    named = (unit for unit in modules if unit not in code.importers and strings & {unit.name, unit.source.file})
    loaded = [unit for unit in named if any(statements_naming_module(code, unit))]
    quoted = _named_in_strings(code, set(reach.matching(modules, ANY)) - live)
    live = reach.closure([*live, *reach.plug_in_words(loaded), *quoted])
    handled = 0
    while loaders := list(reach.loaders.values())[handled:]:  # what one leads to may hold another
        handled += len(loaders)
        units = list(dict.fromkeys(unit for loader in loaders for unit in reach.units_of(loader)))
        spelled = (word for word in set(reach.matching(units, ANY)) - live if _is_spelled_elsewhere(code, word))
        live = reach.closure([*live, *reach.plug_in_words(units), *spelled])
    return live


def _named_in_strings(code: Codebase, words: set[Symbol]) -> Iterator[Symbol]:
    """Those that a string names with their module, as a command line or an entry point in `setup.py` does."""
    by_name: dict[str, list[Symbol]] = {}
    for word in words:
        by_name.setdefault(word.name, []).append(word)
    for unit in code.units():
        spelled = set(_NAME.findall(" ".join(set(_AFTER_A_MODULE.findall(unit.text)))))
        for word in (word for name in spelled & by_name.keys() for word in by_name[name]):
            module = word.unit.label.rpartition(".")[2]
            near = (found for found in unit.statements if word.name in found.code and module in found.code)
            texts = (text for statement in near for _, text in strings_naming(statement, word.name))
            if any(re.search(word_pattern(module, word.name), text) for text in texts):
                yield word


def _is_spelled_elsewhere(code: Codebase, word: Symbol) -> bool:
    """Whether other code has the name as a string or as some object's attribute, which a loader may be after."""
    mentions = code.iter_mentions(word.name)
    others = (found for found in mentions if found not in word.binders and found.part.kind != "import")
    return any(all(use.ref.chain[use.links - 1] != word.name for use in code.uses(other)) for other in others)


def _roots(tests: Tests) -> Iterator[Symbol]:
    """Where running can start."""
    code, reach = tests.code, tests.reach
    yield from (start for test in tests.every for start in tests.starts(test))
    yield from (word for holder, words in reach.registered.items() if isinstance(holder, Outsider) for word in words)
    in_texts = _unresolved_names(code)
    for unit in code.units():
        yield from (source for symbol in _offered(tests, unit, in_texts) for source in code.sources(symbol))
        for statement in unit.statements:
            yield from reach.from_statement(statement) if _acts(code, statement) else _called_at_once(code, statement)
            if _is_made_by_framework(code, statement):
                yield from (code.resolver.own_symbol(unit, name) for name in statement.part.binds)
    listed = (code.path.word(name) for dictionary in code.dictionaries for name in _listed_words(dictionary))
    yield from (code.symbol_of(word) for word in listed if word)


def _offered(tests: Tests, unit: Unit, in_texts: set[str]) -> list[Symbol]:
    """The names that a module exports, or that code which is not stored may ask it for."""
    resolver = tests.code.resolver
    names = [*(resolver.listed_exports(unit) or ()), "main", "__getattr__", *in_texts.intersection(unit.sites)]
    if is_conftest(unit):
        names += tests.support(unit)
    symbols = [resolver.own_symbol(unit, name) for name in names]
    if unit.is_package:  # it imports names in order to offer them
        every = (resolver.own_symbol(unit, name) for name in resolver.names_of(unit))
        symbols += [symbol for symbol in every if symbol.bindings]
    return symbols


def _acts(code: Codebase, statement: Statement) -> bool:
    """Whether a statement does something with what it names, even if nothing reads what it binds."""
    part, unit = statement.part, statement.unit
    if part.kind != "statement":
        return part.kind == "main"
    if unit.is_notebook or not (part.binds or part.changes) or any(ref.after for ref in statement.detail.refs):
        return True
    # As in `sys.excepthook = report` and `STEPS += [clean]`, which hand a word to another module.
    written = (code.resolver.symbol(unit, name) for name in (*part.binds, *part.changes))
    return any(symbol.bindings or not symbol.is_defined for symbol in written)


def _is_made_by_framework(code: Codebase, statement: Statement) -> bool:
    """As in `dag = DAG(...)`: an unknown library may look for the value among the module's globals."""
    uses = code.uses(statement) if statement.part.kind == "statement" else ()
    return not all(map(is_known, filter(None, (code.resolver.outside_name(use) for use in uses if use.is_called))))


def _called_at_once(code: Codebase, statement: Statement) -> Iterator[Symbol]:
    """What a definition calls as it is made, with the arguments: in its decorators, defaults or class body."""
    uses = [use for use in code.uses(statement) if use.at_load_time] if statement.part.active else []
    calls = [(use.span[0], use.ref.after) for use in uses if use.is_called]
    in_calls = (use for use in uses if any(start <= use.span[0] < end for start, end in calls))
    return (source for use in in_calls for source in code.sources(use.symbol))


def _unresolved_names(code: Codebase) -> set[str]:
    """The names in job files, settings, shell scripts and groups' code, and those that a notebook may get by `%run`."""
    groups = (group for dictionary in code.dictionaries for group in readable_groups(dictionary))
    texts = [file.text for file in (*stored_files(code), *unread_files(code))]
    texts += (f"{group.header} {group.post}" for group in groups)
    free = (name for unit in code.units("%run") if unit.is_notebook for name in free_names(unit))
    return {*free, *re.findall(r"\w+", " ".join(texts))}


def _listed_words(dictionary: Dictionary) -> Iterator[str]:
    """Those in its groups and its manifest."""
    for group in readable_groups(dictionary):
        yield from (*group.words, group.main.removeprefix("word:"))
    yield from runner_words(dictionary)
