"""Resolves the changed code again, and refuses it if a name would mean something else or an import would fail."""

from collections import Counter
from collections.abc import Collection, Iterator
from functools import partial

from jodpy.analyze import cycles
from jodpy.analyze.tests import is_test_code
from jodpy.program.codebase import Codebase
from jodpy.program.graph import Namespace, Outside, Statement, Symbol, Unit, Use
from jodpy.program.traversal import closure
from jodpy.refactor.draft import Draft, Refused
from jodpy.refactor.imports import folder_searched


class Meanings:
    """Counts what the names stand for before the change, and expects the same after it."""

    def __init__(self, draft: Draft, changed: Collection[Unit]) -> None:
        self.draft, code = draft, draft.code
        self.names = {name for old, _, new in draft.relocations for name in (old.name, new)}
        self.names.update(name.rpartition(".")[2] for pair in draft.module_names.items() for name in pair)
        self.moved = {relocation.old.full_name: relocation.full_name for relocation in draft.relocations}
        # Where statements or imports go from one module to another, every name in them is at stake.
        self.thorough = bool(draft.cuts or draft.module_names)
        self.together = {unit.name for old, home, _ in draft.relocations for unit in (home, old.unit)}
        examples = (example for doctest in draft.cut_doctests for example in doctest.statements)
        deleted = set() if draft.destination else {*draft.cuts, *examples}
        self.uses = [use for use in self._uses(code, changed) if use.statement not in deleted]
        self.keys = [self._key(code, use, is_old=True) for use in self.uses]
        in_cycles = (unit for cycle in cycles.import_cycles(changed if self.thorough else ()) for unit in cycle)
        self.in_cycles = {draft.renamed(unit.name) for unit in in_cycles}
        self.outside = {draft.renamed_module(name) for _, name in _unresolved(code, changed)}
        self.failing = _failures(code, changed if self.thorough else ())
        scripts = filter(partial(_is_run_as_file, code), code.dependents(changed)) if self.thorough else ()
        self.search_paths = {draft.renamed_module(script.name): self._search_path(script) for script in scripts}

    def _search_path(self, script: Unit) -> set[str]:
        """The folders in which a script is known to find modules: its own, wherever that will be, and those in use."""
        old, new = (
            name.removesuffix(name.rpartition(".")[2]) for name in (script.name, self.draft.renamed(script.name))
        )
        used = {folder for folder, _ in _folders_searched(self.draft.code, script)} - {old}
        return {new, *map(self._renamed_folder, used), *([""] if script.in_package else [])}

    def _renamed_folder(self, folder: str) -> str:
        return folder and self.draft.renamed_module(folder.removesuffix(".")) + "."

    def _uses(self, code: Codebase, changed: Collection[Unit]) -> Iterator[Use]:
        whole = dict.fromkeys([*changed, *code.star_importers()] if self.thorough else [])
        for host in dict.fromkeys([*changed, *whole, *code.units(*self.names)]):
            if host.module and host.module.dictionary is code.path.first:
                for unit in (host, *code.embedded(host)):
                    statements = unit.statements if host in whole else code.mentioning(unit, *self.names)
                    uses = code.uses_in(statements)
                    yield from (use for use in uses if host in whole or self.names.intersection(use.ref.chain))

    def _key(self, code: Codebase, use: Use, is_old: bool) -> tuple[str, str]:
        """The module that holds an occurrence, and what it stands for, both under their new names."""
        origin, host = code.resolver.origin(use.symbol), code.host(use.statement.unit)
        renamed = self.draft.renamed if is_old else str
        if isinstance(origin, Outside):
            meaning = origin.dotted
        elif isinstance(origin, Unit | Namespace):
            meaning = renamed(origin.unit.name if isinstance(origin, Namespace) else origin.name)
        elif _is_stored(code, origin):
            meaning = self.moved.get(origin.full_name, renamed(origin.full_name)) if is_old else origin.full_name
        else:
            meaning = f"<{origin.name}>"  # a builtin, a doctest's own variable, or nothing
        return "" if host.is_loose or host.name in self.together else renamed(host.name), ".".join([meaning, *use.rest])

    def check(self, code: Codebase, stored: list[str]) -> None:
        changed = [code.unit(module) for module in map(code.path.first.module, stored) if module]
        lost = Counter(self.keys) - Counter(self._key(code, use, is_old=False) for use in self._uses(code, changed))
        for use, key in zip(self.uses, self.keys, strict=True):
            if key in lost:
                cause = f"{'.'.join(use.ref.chain[: use.links])} would no longer stand for the same thing"
                raise self.draft.refusal(use, cause, "Choose another name or module, or change that code first.")
        if self.thorough:
            self._check_imports(code, changed)

    def _check_imports(self, code: Codebase, units: list[Unit]) -> None:
        for statement, name in _unresolved(code, units):
            if name not in self.outside and name not in ("typing", "__future__"):
                raise Refused(f"{name} could not be imported here", "Change that import first.", statement.place())
        for (is_guess, name), failure in _failures(code, units).items():
            place = failure.statement.place()
            if (is_guess, name) in self.failing:
                continue
            if not is_guess:
                remedy = "Choose a module that the others do not import, such as a new one."
                raise Refused(f"this would make an import cycle: {failure}", remedy, place)
            self.draft.risk(place, f"in an import cycle, this may need {failure.missing} before it is defined")
        for cycle in cycles.import_cycles(units):
            if self.in_cycles.isdisjoint(names := sorted(unit.name for unit in cycle)):
                self.draft.risk(", ".join(names), "these would import each other")
        for name, known in self.search_paths.items():
            script = code.path.first.module(name)
            for folder, statement in _folders_searched(code, code.unit(script)) if script else ():
                if folder not in known:
                    self.draft.risk(statement.place(), f"run as a file, {name} would not find this", statement.headline)


def _is_run_as_file(code: Codebase, unit: Unit) -> bool:
    is_program = unit.has_main or not (unit.in_package or unit in code.importers)
    return is_program and bool(unit.statements) and not (unit.is_loose or is_test_code(unit))


def _folders_searched(code: Codebase, script: Unit) -> Iterator[tuple[str, Statement]]:
    """Where each absolute import in a program finds its stored module."""
    for statement in (statement for unit in closure([script], code.imports_of) for statement in unit.statements):
        for imported in statement.imports:
            folder = folder_searched(code, statement.unit, *imported[:2])
            if folder is not None and not statement.is_relative(imported):
                yield folder, statement


def _unresolved(code: Codebase, units: Collection[Unit]) -> Iterator[tuple[Statement, str]]:
    """The imports that lead to no stored module."""
    for statement in (statement for unit in units for statement in unit.statements):
        for imported in statement.imports:
            if not isinstance(code.resolver.imported_module(statement, imported), Unit):
                yield statement, imported.module


def _failures(code: Codebase, units: Collection[Unit]) -> dict[tuple[bool, str], cycles.Failure]:
    """By whether it is only a guess and by the name that is missing, which a move does not change."""
    return {
        (is_guess, failure.missing.rpartition(".")[2]): failure
        for is_guess in (False, True)
        for failure in cycles.failures(code, units, is_guess)
    }


def _is_stored(code: Codebase, symbol: Symbol) -> bool:
    return symbol.unit not in code.snippets and bool(symbol.binders or symbol.late_binders)
