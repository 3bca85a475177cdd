"""Runs the checks of `jod check` over some stored code."""

import ast
import re
from collections.abc import Collection, Iterator
from functools import cached_property

from jodpy.analyze import faults
from jodpy.analyze.codebase import Codebase
from jodpy.analyze.duplicates import duplicates
from jodpy.analyze.effects import at_load_time, heading, is_called
from jodpy.analyze.faults import Finding
from jodpy.analyze.scope import Scope
from jodpy.analyze.syntax import Syntax
from jodpy.analyze.tests import Tests, is_conftest, is_test_code
from jodpy.errors import Refusal
from jodpy.program.graph import Binding, Statement, Symbol, Unit
from jodpy.source.secrets import find_secrets
from jodpy.store.dictionary import Dictionary, StoredWord
from jodpy.store.path import DictionaryPath

CHECKS = ("unresolved", "group", "cycle", "secret", "duplicate", "dead", "summary", "untested")
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)


class Checker:
    """Each of CHECKS is a method that yields findings."""

    def __init__(self, path: DictionaryPath, scope: Scope) -> None:
        self.path, self.scope = path, scope
        self.code = Codebase(path, scope.holders(path))
        self.tests = Tests(self.code)
        self.unreadable: list[Finding] = []
        self.units: dict[tuple[object, str], Unit] = {}
        holders = [(each.dictionary, each.name) for each in scope.modules]
        for dictionary, name in dict.fromkeys([*holders, *((each.dictionary, each.module) for each in scope.words)]):
            module = dictionary.module(name)
            assert module
            try:
                self.units[dictionary, name] = self.code.unit(module)
            except Refusal as error:
                self.unreadable.append(Finding("unresolved", True, [name], module.source.file, error.cause))
        self.words = [each for each in scope.words if (each.dictionary, each.module) in self.units]

    def findings(self, checks: Collection[str]) -> list[Finding]:
        found = [each for name in CHECKS if name in checks for each in getattr(self, name)()]
        return sorted(found, key=lambda each: not each.is_fault)

    @cached_property
    def _statements(self) -> list[Statement]:
        whole = [self.units.get((each.dictionary, each.name)) for each in self.scope.modules]
        found = dict.fromkeys(each for unit in whole if unit for each in unit.statements)
        for word in self.words:
            found.update(dict.fromkeys(self.code.makers(self.code.symbol_of(word))))
        return list(found)

    def _about(self, kind: str, word: StoredWord, message: str) -> Finding:
        return Finding(kind, False, [word.full_name], self.code.unit_of(word).place(word.line), message)

    def _is_product(self, word: StoredWord) -> bool:
        """Whether a word is meant to be used, unlike a test, a fixture or a notebook's variable."""
        unit = self.code.unit_of(word)
        is_variable = word.kind == "noun" and unit.is_script and not word.name.isupper()
        return not (word.kind == "test" or is_test_code(unit) or is_variable or word.name.startswith("__"))

    def unresolved(self) -> Iterator[Finding]:
        yield from self.unreadable
        yield from faults.unresolved(self.code, self._statements)

    def group(self) -> Iterator[Finding]:
        for found in self.scope.groups:
            yield from faults.broken_group(self.path, found)

    def cycle(self) -> Iterator[Finding]:
        return faults.import_cycles(self.code, list(self.units.values()))

    def secret(self) -> Iterator[Finding]:
        whole = {self.units.get((each.dictionary, each.name)) for each in self.scope.modules}
        for unit in self.units.values():
            parts = [] if unit in whole else [each.part for each in self._statements if each.unit is unit]
            for each in find_secrets(unit.text):
                if unit in whole or any(part.start <= each.start < part.end for part in parts):
                    yield _secret(unit.label, unit.place(each.line), each.label)
        for found in (*self.scope.texts, *self.scope.groups):
            entry = found.dictionary.entry(found.kind, found.name)
            assert entry
            texts = {found.name: entry.data.decode(errors="replace")}
            texts |= {f"the {key} of group {found.name}": entry.props.get(key, "") for key in ("header", "post")}
            for label, text in texts.items():
                yield from (_secret(found.name, f"{label}:{each.line}", each.label) for each in find_secrets(text))

    def duplicate(self) -> Iterator[Finding]:
        words = [each for each in self.words if self._is_product(each)]
        for kind, names, differences in sorted(
            duplicates(self.code, words), key=lambda each: (each.kind == "drifted", each[:2])
        ):
            cause = f" (they depend on {', '.join(differences)}, which differ)" if differences else ""
            yield Finding(kind, False, names, "", ", ".join(names) + cause)

    def dead(self) -> Iterator[Finding]:
        live = self.tests.reach.closure(self._roots())
        for word in self.words:
            if self._is_product(word) and self.code.symbol_of(word) not in live:
                yield self._about("dead", word, f"no job, group, export or test leads to {word.full_name}")

    def _roots(self) -> Iterator[Symbol]:
        """Where running can start."""
        code, reach = self.code, self.tests.reach
        yield from (each for test in self.tests.every for each in self.tests.starts(test))
        yield from (each for registry, words in reach.registered.items() if isinstance(registry, str) for each in words)
        named = {name for each in code.dictionaries for name in _names_in_texts(each)}
        for unit in code.units():
            yield from (source for each in self._offered(unit, named) for source in code.sources(each))
            for statement in unit.statements:
                yield from reach.from_statement(statement) if _runs(code, statement) else _run_by(code, statement)
        listed = (self.path.word(name) for each in code.dictionaries for name in _listed_words(each))
        yield from (code.symbol_of(word) for word in listed if word)

    def _offered(self, unit: Unit, named: set[str]) -> list[Symbol]:
        """The names that a module holds out to code that is not stored."""
        resolver = self.code.resolver
        names = [*(resolver.listed_exports(unit) or ()), "main", "__getattr__", *named.intersection(unit.sites)]
        names += self.tests.support(unit) if is_conftest(unit) else []
        symbols = [resolver.own_symbol(unit, name) for name in names]
        if unit.module and unit.module.source.is_package:  # it imports names in order to offer them
            every = (resolver.own_symbol(unit, name) for name in resolver.names_of(unit))
            symbols += [each for each in every if any(isinstance(binder, Binding) for binder in each.binders)]
        return symbols

    def summary(self) -> Iterator[Finding]:
        for word in self.words:
            if not word.summary and self._is_product(word):
                yield self._about("summary", word, f"{word.full_name} has no summary")

    def untested(self) -> Iterator[Finding]:
        for word in self.words:
            if word.kind != "noun" and self._is_product(word) and self.code.symbol_of(word) not in self.tests.exercised:
                yield self._about("untested", word, f"no test reaches {word.full_name}")


def _names_in_texts(dictionary: Dictionary) -> list[str]:
    """The names that job files, macros and groups' headers may mean."""
    texts = [each.data.decode(errors="replace") for each in dictionary.entries("text") if not each.name.endswith(".md")]
    return re.findall(r"\w+", " ".join(texts + [f"{each.header} {each.post}" for each in dictionary.groups()]))


def _listed_words(dictionary: Dictionary) -> list[str]:
    """Those in its groups and its manifest."""
    members = [name for each in dictionary.groups() for name in (*each.words, each.main.removeprefix("word:"))]
    runners = dictionary.about().get("runners", {}).values()
    return members + [name for words in runners for name in words.values() if isinstance(name, str)]


def _secret(name: str, place: str, label: str) -> Finding:
    return Finding("secret", False, [name], place, f"{label} looks like a credential")


def _runs(code: Codebase, statement: Statement) -> bool:
    """Whether a statement does something with what it names, even if nothing reads what it binds."""
    part = statement.part
    if part.kind != "statement":
        return part.kind == "main"
    is_notebook = bool(statement.unit.module and statement.unit.module.source.is_notebook)
    if is_notebook or not (part.binds or part.changes) or any(ref.after for ref in statement.detail.refs):
        return True
    # As in `sys.excepthook = report`, which hands a word to a library.
    return not all(code.sources(code.resolver.symbol(statement.unit, name)) for name in part.changes)


def _run_by(code: Codebase, statement: Statement) -> Iterator[Symbol]:
    """What a definition runs as it is made: calls in its defaults or class body, and itself if a decorator calls it."""
    for use in code.uses(statement):
        if at_load_time(use) and is_called(use):
            yield from code.sources(use.symbol)
    decorators = (use.symbol for use, decorates in heading(code, statement) if decorates)
    if any(_calls_a_parameter(code.syntax(maker)) for each in decorators for maker in code.definitions(each)):
        yield from (code.resolver.own_symbol(statement.unit, name) for name in statement.part.binds)


def _calls_a_parameter(syntax: Syntax) -> bool:
    """Whether a function calls its own parameter, unlike a wrapper, which calls that of the function around it."""
    for node in syntax.parents:
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
            around = (each for each in syntax.ancestors(node) if isinstance(each, _FUNCTIONS))
            if (function := next(around, None)) and node.func.id in [each.arg for each in function.args.args]:
                return True
    return False
