"""Which words are live: those that some job, group, export or test may lead to. The others are dead."""

import re
from collections.abc import Iterator

from jodpy.analyze.named import readable_groups
from jodpy.analyze.tests import Tests, is_conftest
from jodpy.program.codebase import Codebase
from jodpy.program.graph import Binding, Statement, Symbol, Unit
from jodpy.program.patterns import ANY
from jodpy.store.dictionary import Dictionary

_CONFIGURATION = (".toml", ".yaml", ".yml", ".json", ".ini", ".cfg", "entry_points.txt")


def live_words(tests: Tests) -> set[Symbol]:
    code, reach = tests.code, tests.reach
    live = reach.closure(_roots(tests))
    handled = 0
    while loaders := list(reach.loaders.values())[handled:]:  # what one leads to may hold another
        handled += len(loaders)
        units = list(dict.fromkeys(unit for loader in loaders for unit in reach.units_of(loader)))
        spelled = (word for word in set(reach.matching(units, ANY)) - live if _is_spelled_elsewhere(code, word))
        live = reach.closure([*live, *reach.plug_in_words(units), *spelled])
    return live


def _is_spelled_elsewhere(code: Codebase, word: Symbol) -> bool:
    """Whether other code has the name as a string or as some object's attribute, which a loader may be after."""
    return any(
        all(use.ref.chain[use.links - 1] != word.name for use in code.uses(statement))
        for statement in code.mentions(word.name)
        if statement not in word.binders and statement.part.kind != "import"
    )


def _roots(tests: Tests) -> Iterator[Symbol]:
    """Where running can start."""
    code, reach = tests.code, tests.reach
    yield from (start for test in tests.every for start in tests.starts(test))
    yield from (word for registry, words in reach.registered.items() if isinstance(registry, str) for word in words)
    in_texts = {name for dictionary in code.dictionaries for name in _names_in_texts(dictionary)}
    for unit in code.units():
        yield from (source for symbol in _offered(tests, unit, in_texts) for source in code.sources(symbol))
        for statement in unit.statements:
            yield from reach.from_statement(statement) if _acts(code, statement) else _called_at_once(code, statement)
    listed = (code.path.word(name) for dictionary in code.dictionaries for name in _listed_words(dictionary))
    yield from (code.symbol_of(word) for word in listed if word)


def _offered(tests: Tests, unit: Unit, in_texts: set[str]) -> list[Symbol]:
    """The names that a module holds out to code that is not stored."""
    resolver = tests.code.resolver
    names = [*(resolver.listed_exports(unit) or ()), "main", "__getattr__", *in_texts.intersection(unit.sites)]
    names += tests.support(unit) if is_conftest(unit) else []
    symbols = [resolver.own_symbol(unit, name) for name in names]
    if unit.module and unit.module.source.is_package:  # it imports names in order to offer them
        every = (resolver.own_symbol(unit, name) for name in resolver.names_of(unit))
        symbols += [symbol for symbol in every if any(isinstance(binder, Binding) for binder in symbol.binders)]
    return symbols


def _acts(code: Codebase, statement: Statement) -> bool:
    """Whether a statement does something with what it names, even if nothing reads what it binds."""
    part, unit = statement.part, statement.unit
    if part.kind != "statement":
        return part.kind == "main"
    if unit.is_notebook or not (part.binds or part.changes) or any(ref.after for ref in statement.detail.refs):
        return True
    # As in `sys.excepthook = report`, which hands a word to a library.
    return not all(code.sources(code.resolver.symbol(unit, name)) for name in part.changes)


def _called_at_once(code: Codebase, statement: Statement) -> Iterator[Symbol]:
    """What a definition runs as it is made: the calls in its decorators, its defaults or its class body."""
    calls = (use for use in code.uses(statement) if use.at_load_time and use.is_called) if statement.part.active else ()
    return (source for use in calls for source in code.sources(use.symbol))


def _names_in_texts(dictionary: Dictionary) -> list[str]:
    """The names that job files, macros, settings and groups' headers may mean, or a module that cannot be read."""
    entries = [entry for entry in dictionary.entries("text") if not entry.name.endswith(".md")]
    settings = (name for name in dictionary.names("data") if name.endswith(_CONFIGURATION))
    entries += filter(None, (dictionary.entry("data", name) for name in settings))
    modules = filter(None, map(dictionary.module, dictionary.names("module")))
    contents = [*(entry.data for entry in entries), *(module.source.data for module in modules if module.outline.error)]
    texts = [data.decode(errors="replace") for data in contents]
    return re.findall(
        r"\w+", " ".join(texts + [f"{group.header} {group.post}" for group in readable_groups(dictionary)])
    )


def _listed_words(dictionary: Dictionary) -> list[str]:
    """Those in its groups and its manifest."""
    members = [
        name for group in readable_groups(dictionary) for name in (*group.words, group.main.removeprefix("word:"))
    ]
    runners = dictionary.about().get("runners", {}).values()
    return members + [name for words in runners for name in words.values() if isinstance(name, str)]
