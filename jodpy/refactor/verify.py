"""Resolves the changed code again, and refuses it if a name would mean something else or an import would fail.

Each class is made before the change is written, and its `check` is given the code and the changed modules afterwards.
"""

from collections import Counter
from collections.abc import Collection, Iterator

from jodpy.analyze import cycles
from jodpy.analyze.tests import is_test_code
from jodpy.program.codebase import Codebase
from jodpy.program.graph import Namespace, Outside, Statement, Unit, Use
from jodpy.program.traversal import closure
from jodpy.refactor.draft import Draft, Refused
from jodpy.refactor.imports import folder_searched, with_star_sources


class MeaningCheck:
    """Counts what the names stand for before the change, and expects the same after it."""

    def __init__(self, draft: Draft, changed: Collection[Unit]) -> None:
        self.draft = draft
        self.names = {name for old, _, new in draft.relocations for name in (old.name, new)}
        self.names.update(name.rpartition(".")[2] for pair in draft.module_names.items() for name in pair)
        self.together = {unit.name for old, home, _ in draft.relocations for unit in (home, old.unit)}
        examples = (example for doctest in draft.cut_doctests for example in doctest.statements)
        deleted = set() if draft.destination else {*draft.cuts, *examples}
        self.uses = [use for use in self._uses(draft.code, changed) if use.statement not in deleted]
        self.meanings = [self._meaning(draft.code, use, is_old=True) for use in self.uses]

    def check(self, code: Codebase, changed: Collection[Unit]) -> None:
        now = Counter(self._meaning(code, use, is_old=False) for use in self._uses(code, changed))
        lost = Counter(self.meanings) - now
        for use in (use for use, meaning in zip(self.uses, self.meanings, strict=True) if meaning in lost):
            cause = f"{'.'.join(use.ref.chain[: use.links])} would no longer stand for the same thing"
            raise self.draft.refusal(use, cause, "Choose another name or module, or change that code first.")

    def _uses(self, code: Codebase, changed: Collection[Unit]) -> Iterator[Use]:
        """Where statements or imports go from one module to another, all the names in those modules are compared."""
        whole = dict.fromkeys([*changed, *code.star_importers()] if self.draft.changes_modules else [])
        for host in dict.fromkeys([*changed, *whole, *code.units(*self.names)]):
            is_written = host.module and host.module.dictionary is code.path.first
            if is_written:
                for unit in (host, *code.embedded(host)):
                    uses = code.uses_in(unit.statements if host in whole else code.mentioning(unit, *self.names))
                    yield from (use for use in uses if host in whole or self.names.intersection(use.ref.chain))

    def _meaning(self, code: Codebase, use: Use, is_old: bool) -> tuple[str, str]:
        """The module that holds an occurrence, and what it stands for, both under their new names."""
        origin, host = code.resolver.origin(use.symbol), code.host(use.statement.unit)
        renamed = self.draft.renamed if is_old else str
        if isinstance(origin, Outside):
            meaning = origin.dotted
        elif isinstance(origin, Unit | Namespace):
            meaning = renamed(origin.unit.name if isinstance(origin, Namespace) else origin.name)
        elif origin.unit not in code.snippets and (origin.binders or origin.late_binders):
            meaning = renamed(origin.full_name)
        else:
            meaning = f"<{origin.name}>"  # a builtin, a doctest's own variable, or nothing
        return "" if host.is_loose or host.name in self.together else renamed(host.name), ".".join([meaning, *use.rest])


class ImportCheck:
    """Expects no new import cycle, and each import to find its module: from each script's own folder too."""

    def __init__(self, draft: Draft, changed: Collection[Unit]) -> None:
        self.draft, code = draft, draft.code
        self.in_cycles = {draft.renamed(unit.name) for cycle in cycles.import_cycles(changed) for unit in cycle}
        libraries = (name for _, name in _unresolved(code, with_star_sources(code, changed)))
        self.outside = {"typing", "__future__", *map(draft.renamed_module, libraries)}
        self.failing = _failures(code, changed)
        users = code.dependents(changed)
        programs = (unit for unit in users if unit.has_main or not (unit.in_package or unit in code.importers))
        scripts = (unit for unit in programs if unit.statements and not (unit.is_loose or is_test_code(unit)))
        self.search_paths = {draft.renamed_module(script.name): self._search_path(script) for script in scripts}

    def _search_path(self, script: Unit) -> set[str]:
        """The folders in which a script is known to find modules: its own, wherever that will be, and those in use."""
        renamed = self.draft.renamed_module
        used = {folder for folder, _ in _folders_searched(self.draft.code, script)} - {script.name.rpartition(".")[0]}
        return {renamed(script.name).rpartition(".")[0], *map(renamed, used), *([""] if script.in_package else [])}

    def check(self, code: Codebase, changed: Collection[Unit]) -> None:
        for statement, name in _unresolved(code, changed):
            if name not in self.outside:
                raise Refused(f"{name} could not be imported here", "Change that import first.", statement.place())
        for (is_guess, name), failure in _failures(code, changed).items():
            if (is_guess, name) not in self.failing and not is_guess:
                remedy = "Choose a module that the others do not import, such as a new one."
                raise Refused(f"this would make an import cycle: {failure}", remedy, failure.statement.place())
            if (is_guess, name) not in self.failing:
                reason = f"in an import cycle, this may need {failure.missing} before it is defined"
                self.draft.risk(failure.statement.place(), reason)
        for cycle in cycles.import_cycles(changed):
            if self.in_cycles.isdisjoint(names := sorted(unit.name for unit in cycle)):
                self.draft.risk(", ".join(names), "these would import each other")
        for script in filter(None, map(code.path.first.module, self.search_paths)):
            for folder, user in _folders_searched(code, code.unit(script)):
                if folder not in self.search_paths[script.name]:
                    self.draft.risk(user.place(), f"run as a file, {script.name} would not find this", user.headline)


def _folders_searched(code: Codebase, script: Unit) -> Iterator[tuple[str, Statement]]:
    """Where each absolute import in a program finds its stored module."""
    for statement in (statement for unit in closure([script], code.imports_of) for statement in unit.statements):
        for imported in statement.imports:
            folder = folder_searched(code, statement.unit, *imported[:2])
            if folder is not None and not statement.is_relative(imported):
                yield folder.removesuffix("."), statement


def _unresolved(code: Codebase, units: Collection[Unit]) -> Iterator[tuple[Statement, str]]:
    """The imports that lead to no stored module."""
    for statement in (statement for unit in units for statement in unit.statements):
        for imported in statement.imports:
            if not isinstance(code.resolver.imported_module(statement, imported), Unit):
                yield statement, imported.module


def _failures(code: Codebase, units: Collection[Unit]) -> dict[tuple[bool, str], cycles.Failure]:
    """By whether it is only a guess and by the name that is missing, which a move does not change."""
    failures = ((is_guess, failure) for is_guess in (False, True) for failure in cycles.failures(code, units, is_guess))
    return {(is_guess, failure.missing.rpartition(".")[2]): failure for is_guess, failure in failures}
