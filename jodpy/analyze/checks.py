"""Runs the checks of `jod check` over some stored code."""

from collections.abc import Collection, Iterator
from functools import cached_property

from jodpy.analyze import cycles
from jodpy.analyze.duplicates import duplicates
from jodpy.analyze.findings import Finding
from jodpy.analyze.liveness import live_words
from jodpy.analyze.named import Named
from jodpy.analyze.tests import Tests, is_test_code
from jodpy.analyze.unresolved import Unresolved
from jodpy.errors import JodError, Refusal
from jodpy.program.codebase import Codebase, imported_symbol
from jodpy.program.graph import Statement, Unit
from jodpy.program.traversal import closure
from jodpy.source.secrets import find_secrets
from jodpy.store.dictionary import Dictionary, StoredWord
from jodpy.store.path import DictionaryPath

CHECKS = ("syntax", "unresolved", "group", "cycle", "secret", "duplicate", "dead", "summary", "untested")


class Checker:
    """Each of CHECKS is a method that yields findings."""

    def __init__(self, path: DictionaryPath, named: Named) -> None:
        self.path, self.named = path, named
        self.code = Codebase(path, named.holders(path))
        self.tests = Tests(self.code)
        self.unloadable: list[Finding] = []
        self.units: dict[tuple[Dictionary, str], Unit] = {}
        whole = [(found.dictionary, found.name) for found in named.modules]
        for dictionary, name in dict.fromkeys([*whole, *((word.dictionary, word.module) for word in named.words)]):
            module = dictionary.module(name)
            assert module
            try:
                self.units[dictionary, name] = self.code.unit(module)
            except Refusal as error:  # a loose word names something that several modules define
                self.unloadable.append(Finding("unresolved", True, [name], module.source.file, error.cause))
        self.whole = dict.fromkeys(self.units[key] for key in whole if key in self.units)
        self.words = [word for word in named.words if (word.dictionary, word.module) in self.units]

    def findings(self, checks: Collection[str]) -> list[Finding]:
        found = [finding for name in CHECKS if name in checks for finding in getattr(self, name)()]
        return sorted(found, key=lambda finding: not finding.is_fault)

    @cached_property
    def _statements(self) -> list[Statement]:
        of_words = (maker for word in self.words for maker in self.code.makers(self.code.symbol_of(word)))
        return list(dict.fromkeys([*(statement for unit in self.whole for statement in unit.statements), *of_words]))

    @cached_property
    def _words_for_use(self) -> list[StoredWord]:
        """The words that are meant to be used, unlike tests, fixtures and a script's variables."""
        return [word for word in self.words if _is_for_use(word, self.units[word.dictionary, word.module])]

    def _about(self, kind: str, word: StoredWord, message: str) -> Finding:
        return Finding(kind, False, [word.full_name], self.code.unit_of(word).place(word.line), message)

    # ---- faults ----

    def syntax(self) -> Iterator[Finding]:
        """The modules that this Python cannot read, among those named and those that they import."""
        for unit in closure(self.units.values(), lambda importer: importer.imported):
            if unit.module and unit.is_unreadable:
                place, _, cause = unit.module.outline.error.partition(": ")
                yield Finding("syntax", True, [unit.label], place, cause)

    def unresolved(self) -> Iterator[Finding]:
        yield from self.unloadable
        yield from Unresolved(self.code).findings(self._statements)

    def group(self) -> Iterator[Finding]:
        for found in self.named.groups:
            try:
                group = found.dictionary.group(found.name)
            except JodError as error:  # its file in a project does not parse
                yield Finding("group", True, [found.name], error.place, error.cause)
                continue
            assert group
            for name in dict.fromkeys([*group.words, *group.interface, *filter(None, [group.main])]):
                if not self._is_stored(name):
                    role = ", and is its entry point" if name == group.main else ""
                    message = f"{name.rpartition(':')[2]} is not stored{role}"
                    yield Finding("group", True, [group.name], f"group {group.name}", message)

    def _is_stored(self, member: str) -> bool:
        kind, _, name = member.rpartition(":")
        if kind in ("text", "module"):
            return any(dictionary.has(kind, name) for dictionary in self.path.dictionaries)
        try:
            return bool(self.path.word(name) or imported_symbol(self.code, name))
        except JodError:
            return False

    def cycle(self) -> Iterator[Finding]:
        """A cycle is a fault if importing one of its modules fails, and otherwise only fragile."""
        units = list(self.units.values())
        failures = {failure.first: failure for failure in reversed(cycles.failures(self.code, units))}
        for cycle in cycles.reported_cycles(units, failures):
            names = sorted(unit.name for unit in cycle)
            failure = next((failures[unit] for unit in sorted(cycle, key=repr) if unit in failures), None)
            message = f"{', '.join(names)} import each other" + (f"; {failure}" if failure else "")
            yield Finding("cycle", bool(failure), names, failure.statement.place() if failure else "", message)

    # ---- advice ----

    def secret(self) -> Iterator[Finding]:
        for unit in self.units.values():
            if unit.module:
                for secret in unit.module.secrets:
                    parts = (statement.part for statement in self._statements if statement.unit is unit)
                    if unit in self.whole or any(part.start <= secret.start < part.end for part in parts):
                        yield _secret(unit.label, unit.place(secret.line), secret.label)
        for found in (*self.named.texts, *self.named.groups):
            entry = found.dictionary.entry(found.kind, found.name)
            assert entry
            for secret in find_secrets(entry.data.decode(errors="replace")):
                yield _secret(found.name, f"{found.name}:{secret.line}", secret.label)
            for key in ("header", "post"):
                for secret in find_secrets(entry.props.get(key, ""), python=True):
                    yield _secret(found.name, f"the {key} of group {found.name}:{secret.line}", secret.label)

    def duplicate(self) -> Iterator[Finding]:
        for kind, names, differences in duplicates(self.code, self._words_for_use):
            cause = f" (they depend on {', '.join(differences)}, which differ)" if differences else ""
            yield Finding(kind, False, names, "", ", ".join(names) + cause)

    def dead(self) -> Iterator[Finding]:
        live = live_words(self.tests)
        for word in self._words_for_use:
            if self.code.symbol_of(word) not in live:
                yield self._about("dead", word, f"no job, group, export or test leads to {word.full_name}")

    def summary(self) -> Iterator[Finding]:
        for word in self._words_for_use:
            if not word.summary:
                yield self._about("summary", word, f"{word.full_name} has no summary")

    def untested(self) -> Iterator[Finding]:
        for word in self._words_for_use:
            if word.kind != "noun" and self.code.symbol_of(word) not in self.tests.exercised:
                yield self._about("untested", word, f"no test reaches {word.full_name}")


def _is_for_use(word: StoredWord, unit: Unit) -> bool:
    is_variable = word.kind == "noun" and unit.is_script and not word.name.isupper()
    return not (word.kind == "test" or is_test_code(unit) or is_variable or word.name.startswith("__"))


def _secret(name: str, place: str, label: str) -> Finding:
    return Finding("secret", False, [name], place, f"{label} looks like a credential")
