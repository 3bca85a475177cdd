"""`test`: run stored tests, doctests and jobs' test cases under pytest."""
# ruff: noqa: PT028  (`test` is a command, not a test)

from collections.abc import Sequence
from contextlib import ExitStack
from typing import IO, NamedTuple

from jodpy.analyze.codebase import Codebase
from jodpy.analyze.scope import scope_of
from jodpy.analyze.tests import Tests
from jodpy.errors import JodError
from jodpy.link.recipe import Recipe
from jodpy.runner import testing
from jodpy.runner.suite import Suite
from jodpy.runner.testing import Result
from jodpy.store.path import DictionaryPath


class Tested(NamedTuple):
    ok: bool
    results: list[Result]
    unlinked: list[Result]  # the modules whose tests could not be run


def test(
    *names: str,
    affected: Sequence[str] = (),
    define: Sequence[str] = (),
    external: Sequence[str] = (),
    stored: bool = False,
    pytest: Sequence[str] = (),
    out: IO[str] | None = None,
) -> Tested:
    """Run the tests and doctests among these words, modules and groups, or else all in the open dictionaries.

    With `affected`, only those that reach one of these words run. `pytest` holds arguments for
    pytest, whose report goes to the file `out`, or else to standard output.
    """
    with ExitStack() as stack:
        # The dictionaries are closed again before any stored code runs, so that it keeps no writer waiting.
        with DictionaryPath() as path:
            scope, changed = scope_of(path, names), scope_of(path, affected) if affected else None
            holders = scope.holders(path) + (changed.holders(path) if changed else [])
            tests = Tests(Codebase(path, dict.fromkeys(holders)))
            chosen = testing.chosen_tests(tests, scope)
            if changed:
                reaching = tests.affected_by([tests.code.symbol_of(each) for each in changed.words])
                chosen = [each for each in reaching if not names or each in chosen]
            cases = testing.chosen_cases(path, (changed or scope).texts, names, stack)
            if not chosen and not cases:
                raise _nothing(names, affected)
            recipe = Recipe((), "", define, external)
            linked = list(
                testing.bundles(chosen, lambda some: Suite(tests).bundle(some, (), recipe, stored), tests.may_skip)
            )
            linked += [Suite(tests).bundle((), cases, Recipe(), stored)] if cases else []
        unlinked = [each for each in linked if isinstance(each, Result)]
        bundles = [each for each in linked if isinstance(each, dict)]
        results = [each for bundle in bundles for each in testing.run_bundle(bundle, pytest, out)]
    return Tested(bool(results) and all(each.is_fine for each in results + unlinked), results, unlinked)


test.__test__ = False  # type: ignore[attr-defined]  # so that pytest does not collect it where it is imported


def _nothing(names: Sequence[str], affected: Sequence[str]) -> JodError:
    if affected:
        return JodError(f"no stored test reaches {', '.join(affected)}", "Write one with `jod edit test_NAME`.")
    if names:
        return JodError(
            f"there is no test or doctest in {', '.join(names)}",
            f"`jod test --affected {names[0]}` runs the tests that reach it.",
        )
    return JodError("no tests are stored", "Store some with `jod put`, or write one with `jod edit test_NAME`.")
