"""The process in which pytest runs linked tests. It runs from a copy, since jodpy need not be installed there.

The folder that is its first argument holds a bundle (see `suite.py`). For each test module this writes a
stub there, which takes its globals from the script, so pytest finds fixtures, marks and `conftest.py` as always.
"""

import ast
import doctest
import json
import os
import re
import shlex
import sys
import textwrap
import traceback
import types
import unittest
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NoReturn

import pytest

from . import guest

_FOLDER = Path(__file__).parents[1]
_SCRIPT = "jod_tests"
_STUB = "globals().update(__import__('__main__').plugin.globals_of({file!r}))\n"
# For a child process, which imports the script to unpickle its functions.
_IMPORTABLE = "__import__('_jod_runner.pytest_process').pytest_process.prepare(globals())()\n"
_OTHERS = "others.jod"  # a file to hang the doctests and cases on


class Plugin:
    def __init__(self) -> None:
        self.bundle = _read_bundle()
        self.folder, self.started_in = _FOLDER / "tests", Path.cwd()
        self.results: list[tuple[str, str, str]] = []
        script = sys.modules[_SCRIPT] = types.ModuleType(_SCRIPT)
        # Carried files are unpacked before pytest starts, since a filter of warnings may name a class in them.
        self._run_script = prepare(vars(script), self.bundle)

    @cached_property
    def _loaded(self) -> list[Any] | BaseException:
        try:
            return self._run_script()
        except (Exception, SystemExit, pytest.skip.Exception, pytest.fail.Exception) as error:
            if len(parts := self._parts(error)) > 1:
                self.end(parts=parts)
            return error

    def _parts(self, error: BaseException) -> list[list[str]]:
        """The test modules, sorted so that those which `error` stopped as they loaded take no others with them."""
        loads = self.bundle["loads"]
        files = (frame.f_code.co_filename for frame, _ in traceback.walk_tb(error.__traceback__))
        file = next((name for name in files if name.startswith("jod:")), "")
        stopped = [name for name in loads if file in loads[name]]
        if not stopped:
            return [[name] for name in loads]
        # A skip must be each module's own, or it could hide a failure.
        is_skip = isinstance(error, pytest.skip.Exception | unittest.SkipTest)
        parts = [[name] for name in stopped] if is_skip else [stopped]
        others = [name for name in loads if name not in stopped]
        return [others, *parts] if others else parts

    def end(self, **report: object) -> NoReturn:
        """Leave before pytest prints anything more."""
        self._report(**report)
        os._exit(0)

    def _report(self, **report: object) -> None:
        (_FOLDER / "report.json").write_text(json.dumps(report), encoding="utf-8")

    @property
    def values(self) -> list[Any]:
        """The script runs once. If it failed or skipped itself, so does each module that it holds."""
        if isinstance(self._loaded, SystemExit):
            raise RuntimeError("a module called exit() as it was imported") from self._loaded
        if isinstance(self._loaded, BaseException):
            raise self._loaded
        return self._loaded

    def named(self, positions: dict[str, int]) -> dict[str, Any]:
        return {name: self.values[position] for name, position in positions.items()}

    def globals_of(self, file: str) -> dict[str, Any]:
        if file.endswith("conftest.py") and isinstance(self._loaded, BaseException):
            return {}  # pytest would stop without a report
        named = self.named(self.bundle["files"][file])
        module = named.pop("", None)
        return {name: getattr(module, name) for name in dir(module) if name.startswith(("test", "Test"))} | named

    def run(self, arguments: list[str]) -> int:
        stubs = {file: _STUB.format(file=file) * file.endswith("conftest.py") for file in self.bundle["files"]}
        options = {**self.bundle["options"], "python_files": "*.py", "norecursedirs": ""}
        options["addopts"] = shlex.join(
            ["--import-mode=importlib", "-p", "no:cacheprovider", *self.bundle["arguments"]]
        )
        settings = "[pytest]\n" + "".join(f"{key} = {textwrap.indent(text, ' ')}\n" for key, text in options.items())
        for file, text in {**stubs, _OTHERS: "", "pytest.ini": settings}.items():
            (self.folder / file).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / file).write_text(text, encoding="utf-8")
        (_FOLDER / f"{_SCRIPT}.py").write_text(_IMPORTABLE, encoding="utf-8")
        os.chdir(self.folder)  # pytest names tests by their paths from where it starts
        status = pytest.main(["--no-header", "--assert=rewrite", *arguments, str(self.folder)], plugins=[self])
        self._report(results=self.results)
        return int(status)

    @pytest.hookimpl(tryfirst=True)
    def pytest_load_initial_conftests(self) -> None:
        os.chdir(self.started_in)

    def pytest_pycollect_makemodule(self, module_path: Path, parent: pytest.Collector) -> pytest.Module:
        return _Tests.from_parent(parent, path=module_path, plugin=self)

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
        return _Others.from_parent(parent, path=file_path, plugin=self) if file_path.name == _OTHERS else None

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        if isinstance(excinfo.value, pytest.exit.Exception):
            self.results.append(("pytest", "error", f"it was stopped early: {excinfo.value}"))

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            self.results.append((report.nodeid, "skipped" if report.skipped else "error", report.longreprtext))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call" or not report.passed:
            outcome = "error" if report.failed and report.when != "call" else report.outcome
            self.results.append((report.nodeid, outcome, report.longreprtext))


def _read_bundle() -> dict[str, Any]:
    return dict(json.loads((_FOLDER / "bundle.json").read_bytes()))


def prepare(names: dict[str, Any], bundle: dict[str, Any] | None = None) -> Callable[[], list[Any]]:
    """Unpack the carried files. Returns a function that runs the script in the globals `names`."""
    # pytest's public way to this is its import hook, which takes files and not a linked script.
    from _pytest.assertion.rewrite import rewrite_asserts

    bundle = bundle or _read_bundle()
    program, asserting = bundle["program"], bundle["asserting"]

    def show_values(tree: ast.Module, file: str) -> None:
        if file in asserting:
            rewrite_asserts(tree, program["texts"][file].encode(), file)

    guest.forget_carried(program)
    codes = guest.compiled(program, show_values)
    if program["preamble"]:
        exec(codes.pop(0), names)
    return partial(_run, codes, names, bundle)


def _run(codes: list[types.CodeType], names: dict[str, Any], bundle: dict[str, Any]) -> list[Any]:
    """Returns the values that the tests need."""
    carried = bundle["program"]["carried"]
    for name, module in list(sys.modules.items()):  # pytest may have imported a stub under a carried module's name
        if name.partition(".")[0] in carried and Path(getattr(module, "__file__", None) or _FOLDER).is_relative_to(
            _FOLDER
        ):
            del sys.modules[name]
    pytest.register_assert_rewrite(*(name for name in bundle["asserting"].values() if name.split(".")[0] in carried))
    for code in codes:
        exec(code, names)
    values: list[Any] = names[bundle["root"]]
    for name, offered in sorted(bundle["modules"].items()):
        if name.partition(".")[0] not in carried:
            _install(name, {key: values[position] for key, position in offered.items()})
    return values


def _install(name: str, offered: dict[str, Any]) -> None:
    """Make `import name` give the script's module, or a stand-in with some of its names."""
    module = sys.modules[name] = offered.pop("", None) or types.ModuleType(name)
    module.__path__ = []
    for key, value in offered.items():
        if not hasattr(module, key):
            setattr(module, key, value)
    package, _, last = name.rpartition(".")
    if package and getattr(sys.modules.get(package), "__path__", None) != []:
        _install(package, {})
    if package and not hasattr(sys.modules[package], last):
        setattr(sys.modules[package], last, module)


class _Tests(pytest.Module):
    """The chosen tests of one file. Importing its stub would find the whole module, if that is carried."""

    def __init__(self, *, plugin: Plugin, **options: Any) -> None:
        super().__init__(**options)
        self.plugin = plugin

    def _getobj(self) -> types.ModuleType:
        file = self.path.relative_to(self.plugin.folder).as_posix()
        module = types.ModuleType(file.removesuffix(".py").replace("/", "."))
        vars(module).update(self.plugin.globals_of(file), __file__=str(self.path))
        return module


class _Others(pytest.File):
    def __init__(self, *, plugin: Plugin, **options: Any) -> None:
        super().__init__(**options)
        self.plugin = plugin

    def collect(self) -> Iterator[pytest.Item]:
        plugin = self.plugin
        for found in plugin.bundle["doctests"]:
            yield self._item(
                found["path"], found["label"], _doctest(found, plugin.named(found["names"]), plugin.bundle["stored"])
            )
        for name, file, position in plugin.bundle["cases"]:
            yield self._item(name, "case", partial(plugin.values[position], file))

    def _item(self, file: str, name: str, action: Callable[[], object]) -> pytest.Item:
        return _Item.from_parent(self, name=name, nodeid=f"{file}::{name}", action=action)


class _Item(pytest.Item):
    def __init__(self, *, action: Callable[[], object], **options: Any) -> None:
        super().__init__(**options)
        self.action = action

    def runtest(self) -> None:
        self.action()

    def reportinfo(self) -> tuple[Path, None, str]:
        file = self.nodeid.partition("::")[0]
        return self.config.rootpath / file, None, file if self.name == "case" else self.name

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, AssertionError | pytest.fail.Exception) or hasattr(excinfo.value, "exit_code"):
            return str(excinfo.value) or super().repr_failure(excinfo, "short")
        excinfo.traceback = (
            excinfo.traceback.filter(lambda entry: str(entry.path).startswith("jod:")) or excinfo.traceback
        )
        return super().repr_failure(excinfo, "short")


class _Checker(doctest.OutputChecker):
    """In a script, a class's module is the script, so the modules in reprs and tracebacks do not count."""

    def __init__(self, modules: list[str]) -> None:
        names = sorted([_SCRIPT, *modules], key=len, reverse=True)
        self.prefix = re.compile(rf"(?<![\w.])(?:{'|'.join(map(re.escape, names))})\.(?=\w)")

    def check_output(self, want: str, got: str, optionflags: int) -> bool:
        if f"{_SCRIPT}." in got:
            want, got = self.prefix.sub("", want), self.prefix.sub("", got)
        return super().check_output(want, got, optionflags)


def _doctest(found: dict[str, Any], names: dict[str, Any], modules: list[str]) -> Callable[[], object]:
    def run() -> None:
        scope = {"__name__": found["module"], **names}
        test = doctest.DocTestParser().get_doctest(
            found["text"], scope, found["label"], found["file"], found["line"] - 1
        )
        report: list[str] = []
        if doctest.DocTestRunner(_Checker(modules), False, doctest.ELLIPSIS).run(test, out=report.append).failed:
            pytest.fail(re.sub(r"(?m)^\*{70}\n", "", "".join(report)), pytrace=False)

    return run


def main() -> None:
    plugin = vars(sys.modules["__main__"])["plugin"] = Plugin()
    try:
        status = plugin.run(sys.argv[2:])
        sys.stdout.flush()  # a buffer would hide a closed pipe until it is too late to say so
        sys.exit(status)
    except BrokenPipeError:
        plugin.end(unread=True)
