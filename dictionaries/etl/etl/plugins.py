"""Finds a row plug-in and starts it in a worker."""

import copy
import gc
import inspect
import linecache
import os
import re
import shlex
import shutil
import sys
import traceback
import types
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, redirect_stdout
from functools import cached_property, partial
from itertools import count
from pathlib import Path
from typing import Any

from etl_base import EtlBase
from utils.errors import UserError, file_errors
from utils.exits import exits_fail
from utils.packages import built_in
from utils.secrets import redact_url

from etl import rules
from etl.foreign import start_command, start_ruby
from etl.values import PLAIN_TYPES, BadRow
from etl.worker_files import check_exit_handlers

# Answers each of some rows, in order: with its new form, None to skip it, or a BadRow.
Transform = Callable[[list[Any]], Iterable[Any]]

# Starts a plug-in in one worker. It pickles, so that it can be sent there.
Starter = Callable[[], AbstractContextManager[Transform]]

# What a user's file can import even from a linked script, which has no such modules.
OFFERED_MODULES: dict[str, dict[str, object]] = {
    "etl_base": {"EtlBase": EtlBase},
    "etl.rules": {
        "Rule": rules.Rule,
        "all_of": rules.all_of,
        "among": rules.among,
        "any_of": rules.any_of,
        "as_rule": rules.as_rule,
        "between": rules.between,
        "column": rules.column,
        "matches": rules.matches,
        "none_of": rules.none_of,
        "of_type": rules.of_type,
        "one_of": rules.one_of,
        "present": rules.present,
        "reads_as": rules.reads_as,
        "satisfies": rules.satisfies,
    },
}

# What the user's code calls of ours. In a linked script it shares their file, but is not where they went wrong.
RUNNERS_OWN = ("Rule.check", "exits_fail.<locals>.failing_exit")

# Numbers the plug-in modules, since two files may have one name.
_module_numbers = count(1)


def find_plugin(plugin: str | Path | type[EtlBase]) -> Starter:
    """The starter for a `.py` or `.rb` file, a plug-in class or its name, or a command that filters JSON Lines."""
    if isinstance(plugin, type):
        return partial(_start_class, plugin)
    name = str(plugin)
    if os.path.isfile(name):
        kind = {".py": "python", ".rb": "ruby"}.get(Path(name).suffix.lower(), "command")
    else:
        kind = "class" if _built_in_classes(name) or "command" not in PLUGINS else "command"
    with file_errors(name):
        return built_in(PLUGINS, kind, "PLUGINS")(name)


def _built_in_classes(name: str) -> list[type[EtlBase]]:
    """The plug-in classes of this name that are built into this script, and not in a plug-in's file."""
    named = [cls for cls in EtlBase._descendants if cls.__name__ == name]
    return [cls for cls in named if not cls.__module__.startswith("row_plugin_")]  # jod: uses


def _class_plugin(name: str) -> Starter:
    """The starter for a class that is built into this script."""
    if not (classes := _built_in_classes(name)):
        raise UserError(f"there is no plug-in {name}", "Give the name of a class that is built into this script.")
    return partial(_start_class, classes[0])


def _python_plugin(file: str) -> Starter:
    """The starter for a Python file."""
    return partial(_start_file, PythonFile(file))


def _ruby_plugin(file: str) -> Starter:
    """The starter for a Ruby file."""
    return partial(start_ruby, file, Path(file).read_bytes())


def _command_plugin(command: str) -> Starter:
    """The starter for an executable file or a command line."""
    remedy = "Give a .py or .rb file, or a command or executable file that filters JSON Lines."
    if os.path.isfile(command):
        if not os.access(command, os.X_OK):
            raise UserError(f"{command} is not a plug-in", remedy)
        return partial(start_command, [str(Path(command).absolute())])
    try:
        words = shlex.split(command)
    except ValueError:
        words = []
    if not words or not shutil.which(words[0]):
        raise UserError(f"there is no plug-in {command}", remedy)
    return partial(start_command, words)


# How each kind of plug-in is found. `--define PLUGINS=class` builds a script that runs only its own classes.
PLUGINS: dict[str, Callable[[str], Starter]] = {
    "class": _class_plugin,
    "python": _python_plugin,
    "ruby": _ruby_plugin,
    "command": _command_plugin,
}


class PythonFile:
    """A user's Python file. It is read once, and travels as text, so that every worker runs the same code."""

    def __init__(self, path: str) -> None:
        self.path, self.folder, self.source = path, str(Path(path).resolve().parent), Path(path).read_bytes()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "module"}

    @cached_property
    def module(self) -> types.ModuleType:
        """The file, run as a module that can import `etl_base`, `etl.rules` and its own neighbours."""
        for name, words in OFFERED_MODULES.items():
            if name not in sys.modules:  # jod: uses
                vars(sys.modules.setdefault(name, types.ModuleType(name))).update(words)
        module = types.ModuleType(f"row_plugin_{next(_module_numbers)}")
        module.__file__ = str(Path(self.folder, Path(self.path).name))
        sys.modules[module.__name__] = module  # where pickle and dataclasses look
        if self.folder not in sys.path:
            sys.path.append(self.folder)  # last, or a neighbour named csv.py would break the run
        with users_code(f"{self.path} could not be loaded", self.path):
            exec(compile(self.source, self.path, "exec", dont_inherit=True), vars(module))
        return module


@contextmanager
def users_turn() -> Iterator[None]:
    """Keep the user's code from passing for the runner: it prints to standard error, and its exit is a failure."""
    with exits_fail(), redirect_stdout(sys.stderr):
        yield


@contextmanager
def users_code(what: str, file: str) -> Iterator[None]:
    """Run code of the user's: what it prints goes to standard error, and a failure names its line in `file`."""
    try:
        with users_turn():
            yield
    except (UserError, KeyboardInterrupt):
        raise
    except BaseException as error:
        raise UserError(f"{what}: {describe_failure(error, file)}") from error


def refuse_unrun(result: object) -> None:
    """Refuse what a call gives in place of running, if its function is `async` or has a `yield`."""
    if inspect.iscoroutine(result) or inspect.isgenerator(result) or inspect.isasyncgen(result):
        name = result.__name__
        if not inspect.isasyncgen(result):
            result.close()
        raise UserError(f"`{name}` did not run", "Make it a plain function, with no `async` or `yield`.")


def describe_failure(error: BaseException, file: str) -> str:
    """An exception in words, with the last line of `file` that it passed through, and no URL's password."""
    if isinstance(error, SyntaxError) and error.filename == file:
        return f"{error.msg} at {file}:{error.lineno}"
    cause = str(error) if isinstance(error, BadRow) else f"{type(error).__name__}: {error}".removesuffix(": ")
    steps = [(frame.f_code, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    lines = [line for code, line in steps if code.co_filename == file and code.co_qualname not in RUNNERS_OWN]
    if lines:
        linecache.checkcache(file)  # it may have been edited since an earlier run in this process
        cause += f", at {file}:{lines[-1]}: {linecache.getline(file, lines[-1]).strip()}".removesuffix(": ")
    return re.sub(r"://\S+", lambda found: redact_url(found[0]), cause)


def file_of(function: object) -> str:
    """The name of the file that defines a function, or "" if it is not written in Python."""
    return str(getattr(getattr(function, "__code__", None), "co_filename", ""))


@contextmanager
def _start_file(file: PythonFile) -> Iterator[Transform]:
    """Start the class `Etl` of a Python file."""
    cls = getattr(file.module, "Etl", None)
    if not isinstance(cls, type):
        raise UserError(f"{file.path} has no class Etl", "Define `class Etl(EtlBase)` with a `transform_row` method.")
    with _start_class(cls, file.path) as transform:
        yield transform


@contextmanager
def _start_class(cls: type[EtlBase], file: str = "") -> Iterator[Transform]:
    """Make an instance of a plug-in class, and run its `before_action`."""
    method = getattr(cls, "transform_row", EtlBase.transform_row)
    if method is EtlBase.transform_row:  # a misspelt name would otherwise copy the rows unchanged
        raise UserError(f"class {cls.__name__} has no `transform_row` method", "Define `transform_row(self, row)`.")
    file = file or file_of(method)
    check_exit_handlers([method, *vars(cls).values()])
    with users_code("the plug-in failed before the first row", file):
        plugin: Any = cls()
        refuse_unrun(plugin.before_action())
    yield partial(answer_each, plugin.transform_row, file)


def answer_each(
    function: Callable[[Any], Any], file: str, records: list[Any], any_values: bool = False
) -> Iterator[Any]:
    """Make a Transform of a function of one row, which is defined in `file`.

    Answers are encoded later, so each is copied in case the function changes it again. Python's collector does not
    track a dict of plain values, which tells a flat row at no cost. It overlooks a bytearray or an array too: no output
    takes those, but `any_values` says that a user's `load` may.
    """
    is_tracked = gc.is_tracked
    for record in records:
        try:
            answer = function(record)
            if answer is not None and (answer is not record or any_values or is_tracked(answer)):
                is_flat = type(answer) is dict and not (any_values or is_tracked(answer))
                answer = answer.copy() if is_flat else snapshot(answer)
        except KeyboardInterrupt:
            raise
        except (MemoryError, SystemExit) as error:  # no fault of the row's, so no allowance covers it
            raise UserError(describe_failure(error, file)) from None
        except BaseException as error:
            answer = BadRow(describe_failure(error, file))
        yield answer


def snapshot(value: Any) -> Any:
    """A copy that no later change to a value can reach. What cannot be copied is left for the output to refuse."""
    try:
        return _copied(value)
    except RecursionError:  # it holds itself
        return _deep_copy(value)


def _copied(value: Any) -> Any:
    """A deep copy, made quickly of lists and dicts."""
    if type(value) is dict:
        if PLAIN_TYPES.issuperset(map(type, value.values())):
            return value.copy()
        return {key: item if type(item) in PLAIN_TYPES else _copied(item) for key, item in value.items()}
    if type(value) is list:
        return [item if type(item) in PLAIN_TYPES else _copied(item) for item in value]
    return value if type(value) in PLAIN_TYPES else _deep_copy(value)


def _deep_copy(value: Any) -> Any:
    """A deep copy of any object, or the object if there can be none."""
    try:
        return copy.deepcopy(value)
    except RecursionError:
        return value
    except (TypeError, copy.Error):
        return _copied(dict(value)) if isinstance(value, Mapping) and type(value) is not dict else value
