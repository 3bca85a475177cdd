"""Chooses stored tests, links them, and has pytest run them in a process of its own."""

import json
import marshal
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple

from jodpy.analyze.scope import Scope
from jodpy.analyze.tests import StoredTest, Tests
from jodpy.errors import Refusal, UsageError
from jodpy.link.graph import Unit
from jodpy.runner.jobs import job_file
from jodpy.runner.suite import Case
from jodpy.store.path import DictionaryPath, Found

Bundle = dict[str, Any]
Linker = Callable[[Sequence[StoredTest]], Bundle]


class Result(NamedTuple):
    name: str
    outcome: str  # passed, failed, skipped or error
    detail: str

    @property
    def is_fine(self) -> bool:
        return self.outcome in ("passed", "skipped")


def chosen_tests(tests: Tests, scope: Scope) -> list[StoredTest]:
    """The tests among some words and modules, with the doctests of the others."""
    code = tests.code
    modules = (each.dictionary.module(each.name) for each in scope.modules)
    whole = [code.unit(each) for each in modules if each and not each.outline.error]
    words = {(code.unit_of(each), each.name) for each in scope.words}
    units = dict.fromkeys([*whole, *(code.unit_of(each) for each in scope.words)])
    return [test for unit in units for test in tests.in_unit(unit) if unit in whole or (unit, test.name) in words]


def chosen_cases(path: DictionaryPath, texts: Sequence[Found], names: Sequence[str], stack: ExitStack) -> list[Case]:
    """The cases of the jobs among `texts`, and the cases that are in `names`. Any other JSON may be just data."""
    runners: dict[str, dict[str, Any]] = {}
    for dictionary in reversed(path.dictionaries):
        runners |= dictionary.about().get("runners", {})
    testers = {suffix: words.get("test") for words in runners.values() for suffix in words.get("test_suffixes", ())}
    wanted = [each for each in texts if each.name in names or f"text:{each.name}" in names]
    for job in (each for each in texts if PurePosixPath(each.name).suffix.lower() in runners):
        start = re.compile(rf"{re.escape(job.name.rpartition('.')[0])}[._-]")
        wanted += [job._replace(name=name) for name in job.dictionary.names("text") if start.match(name)]
    cases, folders = [], {}
    for found in dict.fromkeys(wanted):
        if word := testers.get(PurePosixPath(found.name).suffix.lower()):
            if found.dictionary not in folders:  # all its texts are laid out together
                file = stack.enter_context(job_file(path, f"text:{found.name}"))
                folders[found.dictionary] = file.parents[found.name.count("/")]
            cases.append(Case(found.name, str(folders[found.dictionary] / found.name), word))
    return cases


def bundles(tests: Sequence[StoredTest], link: Linker, may_skip: Callable[[Unit], bool]) -> Iterator[Bundle | Result]:
    """As few scripts as will do, so that tests share state as under pytest, and an error for each refused module."""
    by_unit: dict[object, list[StoredTest]] = {}
    for test in tests:
        by_unit.setdefault(test.unit, []).append(test)
    # A module that skips itself as it loads would take a shared script's other tests with it.
    alone = [each for each in by_unit.values() if may_skip(each[0].unit)]
    together = [each for each in by_unit.values() if each not in alone]
    for modules in filter(None, [together, *([each] for each in alone)]):
        yield from _linked(modules, link)


def _linked(modules: list[list[StoredTest]], link: Linker) -> list[Bundle | Result]:
    try:
        return [link([test for each in modules for test in each])]
    except Refusal as refusal:
        if "jod sync" in refusal.remedy:
            raise
        if len(modules) == 1:
            return [Result(modules[0][0].unit.label, "error", f"cannot be linked: {refusal}")]
    singly = [_linked([each], link)[0] for each in modules]
    good = [each for each, linked in zip(modules, singly, strict=True) if not isinstance(linked, Result)]
    if not 1 < len(good) < len(modules):
        return singly
    return [*(each for each in singly if isinstance(each, Result)), *_linked(good, link)]


def run_bundle(bundle: Bundle, arguments: Sequence[str], out: IO[str] | None) -> list[Result]:
    with tempfile.TemporaryDirectory(prefix="jod-") as scratch:
        folder = Path(scratch).resolve()
        (folder / "bundle").write_bytes(marshal.dumps(bundle))
        # -P keeps the files in the working folder from standing in for what is stored.
        command = [sys.executable, "-P", "-B", "-m", "jodpy.runner.pytest_process", str(folder), *arguments]
        status = subprocess.run(command, stdout=out).returncode
        report = folder / "results.json"
        finished = report.exists()
        results = [Result(*each) for each in json.loads(report.read_bytes())] if finished else []
    if status == 4 and arguments:
        raise UsageError("pytest could not start", "See its message above.")
    if (status not in (0, 5) or not finished) and all(each.is_fine for each in results):
        results.append(Result("pytest", "error", f"it ended early, with status {status}"))
    return results
