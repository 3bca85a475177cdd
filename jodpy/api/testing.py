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
        recipe = Recipe((), "", define, external, carry=carry, declare=declare)
        return (
            testing.bundles(chosen, lambda some: Suite(tests, settings).bundle(some, (), recipe, stored))
            if chosen
            else []
        )

    with ExitStack() as stack:
        # The dictionaries are closed again before any stored code runs, so that it keeps no writer waiting.
        with DictionaryPath() as path, deep_recursion():
            tests, chosen, texts = _choose(path, names, affected, settings)
            cases = testing.chosen_cases(path, texts, names, stack)
            pending = link(chosen, tests) + (
                [Suite(tests, Settings()).bundle((), cases, Recipe(), stored)] if cases else []
            )
            environment = environment_of(path, os.fspath(python))
        if not pending:
            raise _nothing(names, affected)
        while pending:
            if isinstance(bundle := pending.pop(0), Result):
                unlinked.append(bundle)
                continue
            run = testing.run_bundle(bundle, own() if bundle["cases"] and not python else environment, pytest, out)
            results += run.results
            if run.parts:
                with DictionaryPath() as path, deep_recursion():
                    tests, chosen, _ = _choose(path, names, affected, settings)
                    parts = ([test for test in chosen if test.unit.name in part] for part in run.parts)
                    pending[:0] = [linked for part in parts for linked in link(part, tests)]
    return Tested(bool(results) and all(result.is_fine for result in results + unlinked), results, unlinked)


test.__test__ = False  # type: ignore[attr-defined]  # so that pytest does not collect it where it is imported


def _choose(
    path: DictionaryPath, names: Sequence[str], affected: Sequence[str], settings: Settings
) -> tuple[Tests, list[StoredTest], list[Found]]:
    """All the tests, those to run, and the texts whose cases run."""
    scope, changed = named_by(path, names), named_by(path, affected) if affected else None
    holders = scope.holders(path) + (changed.holders(path) if changed else [])
    names_of_tests = [*settings.listed("python_functions"), *settings.listed("python_classes")]
    tests = Tests(Codebase(path, dict.fromkeys(holders)), settings.listed("python_files"), names_of_tests)
    chosen = testing.chosen_tests(tests, scope)
    # As under pytest, a name whose tests the settings would all leave out is meant as it is given.
    named = (testing.chosen_tests(tests, named_by(path, [name])) for name in names)
    insisted = [test for some in named if not testing.without_ignored(some, settings) for test in some]
    if changed:
        reaching = tests.affected_by([tests.code.symbol_of(word) for word in changed.words])
        chosen = [test for test in reaching if not names or test in chosen]
    return (
        tests,
        [*testing.without_ignored(chosen, settings), *filter(chosen.__contains__, insisted)],
        (changed or scope).texts,
    )


def _nothing(names: Sequence[str], affected: Sequence[str]) -> JodError:
    if affected:
        return JodError(f"no stored test reaches {', '.join(affected)}", "Write one with `jod edit test_NAME`.")
    if names:
        return JodError(
            f"there is no test or doctest in {', '.join(names)}",
            f"`jod test --affected {names[0]}` runs the tests that reach it.",
        )
    return JodError("no tests are stored", "Store some with `jod put`, or write one with `jod edit test_NAME`.")
