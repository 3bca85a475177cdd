"""`test`: run stored tests, doctests and jobs' test cases under pytest."""
# ruff: noqa: PT028  (`test` is a command, not a test)

import os
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import IO, NamedTuple

from jodpy.analyze.named import named_by
from jodpy.analyze.tests import StoredTest, Tests
from jodpy.errors import JodError
from jodpy.link.forms.environment import own
from jodpy.link.forms.requirements import environment_of
from jodpy.link.recipe import Recipe
from jodpy.program.codebase import Codebase
from jodpy.runner import testing
from jodpy.runner.pytest_settings import Settings, settings_in
from jodpy.runner.suite import Suite
from jodpy.runner.testing import Bundle, Result
from jodpy.source.text import deep_recursion
from jodpy.store.path import DictionaryPath, Found


class Tested(NamedTuple):
    ok: bool
    results: list[Result]
    unlinked: list[Result]  # the modules whose tests could not be run


def test(
    *names: str,
    affected: Sequence[str] = (),
    define: Sequence[str] = (),
    external: Sequence[str] = (),
    carry: Sequence[str] = (),
    declare: Sequence[str] = (),
    python: str | os.PathLike[str] = "",
    stored: bool = False,
    pytest: Sequence[str] = (),
    out: IO[str] | None = None,
) -> Tested:
    """Run the tests and doctests among these words, modules and groups, or else all in the open dictionaries.

    With `affected`, only those that reach one of these words run. `pytest` holds arguments for
    pytest, whose report goes to the file `out`, or else to standard output.
    """
    results, unlinked, settings = list[Result](), list[Result](), settings_in(Path.cwd())

    def link(chosen: list[StoredTest], tests: Tests) -> list[Bundle | Result]:
        # A filter of warnings finds a module or its class only under the module's own name.
        filtered = [name for name in settings.filtered_modules if tests.code.loader.finder.own.holds(name)]
        recipe = Recipe((), "", define, external, carry=[*carry, *filtered], declare=declare)
        return testing.bundles(chosen, lambda some: Suite(tests).bundle(some, (), recipe, stored)) if chosen else []

    with ExitStack() as stack:
        # The dictionaries are closed again before any stored code runs, so that it keeps no writer waiting.
        with DictionaryPath() as path, deep_recursion():
            tests, chosen, texts = _choose(path, names, affected)
            cases = testing.chosen_cases(path, texts, names, stack)
            pending = link(chosen, tests) + ([Suite(tests).bundle((), cases, Recipe(), stored)] if cases else [])
            environment = environment_of(path, os.fspath(python))
        if not pending:
            raise _nothing(names, affected)
        while pending:
            if isinstance(bundle := pending.pop(0), Result):
                unlinked.append(bundle)
                continue
            where, how = (environment if python else own(), Settings()) if bundle["cases"] else (environment, settings)
            run = testing.run_bundle(bundle, where, how, pytest, out)
            results += run.results
            if run.parts:
                with DictionaryPath() as path, deep_recursion():
                    tests, chosen, _ = _choose(path, names, affected)
                    parts = ([test for test in chosen if test.unit.name in part] for part in run.parts)
                    pending[:0] = [linked for part in parts for linked in link(part, tests)]
    return Tested(bool(results) and all(result.is_fine for result in results + unlinked), results, unlinked)


test.__test__ = False  # type: ignore[attr-defined]  # so that pytest does not collect it where it is imported


def _choose(
    path: DictionaryPath, names: Sequence[str], affected: Sequence[str]
) -> tuple[Tests, list[StoredTest], list[Found]]:
    """All the tests, those to run, and the texts whose cases run."""
    scope, changed = named_by(path, names), named_by(path, affected) if affected else None
    holders = scope.holders(path) + (changed.holders(path) if changed else [])
    tests = Tests(Codebase(path, dict.fromkeys(holders)))
    chosen = testing.chosen_tests(tests, scope)
    if changed:
        reaching = tests.affected_by([tests.code.symbol_of(word) for word in changed.words])
        chosen = [test for test in reaching if not names or test in chosen]
    return tests, chosen, (changed or scope).texts


def _nothing(names: Sequence[str], affected: Sequence[str]) -> JodError:
    if affected:
        return JodError(f"no stored test reaches {', '.join(affected)}", "Write one with `jod edit test_NAME`.")
    if names:
        return JodError(
            f"there is no test or doctest in {', '.join(names)}",
            f"`jod test --affected {names[0]}` runs the tests that reach it.",
        )
    return JodError("no tests are stored", "Store some with `jod put`, or write one with `jod edit test_NAME`.")
