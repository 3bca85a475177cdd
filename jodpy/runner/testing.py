"""Chooses stored tests, links them, and has pytest run them in a process of its own."""

import json
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple

from jodpy.analyze.named import Named
from jodpy.analyze.tests import StoredTest, Tests, is_test_module
from jodpy.errors import FileEdited, Refusal, UsageError
from jodpy.link.forms.environment import Environment, own
from jodpy.link.forms.requirements import normalized
from jodpy.program.graph import Unit
from jodpy.runner.execute import run_python
from jodpy.runner.jobs import job_file
from jodpy.runner.pytest_settings import Settings
from jodpy.runner.suite import Case
from jodpy.store.path import DictionaryPath, Found

_BAD_USAGE, _NO_TESTS = 4, 5  # pytest's exit statuses
_START = """\
import sys
sys.path[:] = sys.argv[1], *sys.path, f"{sys.argv[1]}/lent"
from _jod_runner.pytest_process import main
main()
"""

Bundle = dict[str, Any]
Linker = Callable[[Sequence[StoredTest]], Bundle]


class Result(NamedTuple):
    name: str
    outcome: str  # passed, failed, skipped or error
    detail: str

    @property
    def is_fine(self) -> bool:
        return self.outcome in ("passed", "skipped")


def without_ignored(tests: Sequence[StoredTest], settings: Settings) -> list[StoredTest]:
    """Less those in the files that the settings leave out."""
    places = {unit: settings.place_of(unit.module) for unit in {test.unit for test in tests}}
    ignored = {unit for unit, place in places.items() if place and settings.leaves_out(place, is_test_module(unit))}
    return [test for test in tests if test.unit not in ignored]


def chosen_tests(tests: Tests, scope: Named) -> list[StoredTest]:
    """The tests among some words and modules, with the doctests of the others."""
    code = tests.code
    modules = (found.dictionary.module(found.name) for found in scope.modules)
    whole = [code.unit(module) for module in modules if module and not module.outline.error]
    words = {(code.unit_of(word), word.name) for word in scope.words}
    units = dict.fromkeys([*whole, *(code.unit_of(word) for word in scope.words)])
    return [test for unit in units for test in tests.in_unit(unit) if unit in whole or (unit, test.name) in words]


def chosen_cases(path: DictionaryPath, texts: Sequence[Found], names: Sequence[str], stack: ExitStack) -> list[Case]:
    """The cases of the jobs among `texts`, and the cases that are in `names`. Any other JSON may be just data."""
    runners: dict[str, dict[str, Any]] = {}
    for dictionary in reversed(path.dictionaries):
        runners |= dictionary.about().get("runners", {})
    testers = {suffix: words.get("test") for words in runners.values() for suffix in words.get("test_suffixes", ())}
    wanted = [text for text in texts if text.name in names or f"text:{text.name}" in names]
    for job in (text for text in texts if PurePosixPath(text.name).suffix.lower() in runners):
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


def bundles(tests: Sequence[StoredTest], link: Linker) -> list[Bundle | Result]:
    """As few scripts as will do, so that tests share state as under pytest, and an error for each refusal."""
    modules: dict[Unit, list[StoredTest]] = {}
    for test in tests:
        modules.setdefault(test.unit, []).append(test)

    def linked(units: Iterable[Unit]) -> Bundle | Refusal:
        try:
            return link([test for unit in units for test in modules[unit]])
        except FileEdited:
            raise
        except Refusal as refusal:
            return refusal

    if not isinstance(whole := linked(modules), Refusal):
        return [whole]
    good: dict[Unit, Bundle] = {}
    refused: dict[str, list[str]] = {}
    for unit in modules:
        if isinstance(alone := linked([unit]), Refusal):
            refused.setdefault(str(alone), []).append(unit.label)
        else:
            good[unit] = alone
    errors = [Result(", ".join(labels), "error", f"cannot be linked: {why}") for why, labels in refused.items()]
    if refused and len(good) > 1 and not isinstance(rest := linked(good), Refusal):
        return [*errors, rest]
    return [*errors, *good.values()]


class Run(NamedTuple):
    results: list[Result]
    parts: list[list[str]]  # if a module stopped the script as it loaded: the test modules to run apart instead


def run_bundle(bundle: Bundle, environment: Environment, arguments: Sequence[str], out: IO[str] | None) -> Run:
    with tempfile.TemporaryDirectory(prefix="jod-") as scratch:
        folder = Path(scratch).resolve()
        (folder / "bundle.json").write_text(json.dumps(bundle), encoding="utf-8")
        (folder / "_jod_runner").mkdir()
        for name in ("__init__.py", "guest.py", "pytest_process.py"):
            shutil.copy(Path(__file__).with_name(name), folder / "_jod_runner")
        if not environment.is_own and "pytest" not in environment.distributions:
            _lend_pytest(folder / "lent")
        status = run_python(environment, ["-B", "-c", _START, str(folder), *arguments], out)
        file = folder / "report.json"
        report = json.loads(file.read_bytes()) if file.exists() else {}
    if report.get("unread"):
        raise BrokenPipeError
    if status == _BAD_USAGE and arguments:
        raise UsageError("pytest could not start", "See its message above.")
    results = [Result(*fields) for fields in report.get("results", ())]
    if (status not in (0, _NO_TESTS) or not report) and all(result.is_fine for result in results):
        results.append(Result("pytest", "error", f"it ended early, with status {status}"))
    return Run(results, report.get("parts", []))


def _lend_pytest(folder: Path) -> None:
    """Make jodpy's pytest, which is pure Python, importable from a folder, and nothing else of its environment."""
    folder.mkdir()
    environment, keys = own(), ["pytest"]
    for key in keys:
        if installed := environment.distributions.get(key):
            keys += {normalized(line.name) for line in installed.requires("", environment.markers)} - {*keys}
            for top in {place.partition("/")[0] for place in installed.files} - {"bin"}:
                copy = shutil.copytree if (installed.site / top).is_dir() else shutil.copy2
                copy(installed.site / top, folder / top)
