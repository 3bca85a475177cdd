"""Ends a plug-in's worker as Python ends a program: its `atexit` handlers run, and its open files are saved."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from functools import partial
from os import PathLike
from types import CodeType, FunctionType, ModuleType
from typing import Any

from utils.errors import UserError
from utils.parallel import Setup

# By process id, the `atexit` handlers that a process had when it last started workers. Only a fork inherits this.
_handlers_of: dict[int, list[Any]] = {}


def saving_files(setup: Setup[Any, Any]) -> Setup[Any, Any]:
    """Make a setup for worker processes that are about to start, which saves their work when they end."""
    _flush_plain(_files_being_written())  # or each worker would write its own copy of what is waiting
    _handlers_of[os.getpid()] = _exit_handlers()
    return partial(_run_and_save, setup)


def _exit_handlers() -> list[Any]:
    """List the `atexit` handlers. Only `unregister` shows them, as it compares each with what it is given."""
    handlers = []

    class Onlooker:
        def __eq__(self, handler: object) -> bool:
            handlers.append(handler)
            return False

    atexit.unregister(Onlooker())  # type: ignore[arg-type]
    return handlers


def globals_named(function: Any) -> dict[str, Any]:
    """Give the global variables that a function names, and those of the functions beside it that it names."""
    namespace, found = getattr(function, "__globals__", {}), dict[str, Any]()
    codes = [function.__code__] if namespace else []
    for code in codes:
        codes += [inner for inner in code.co_consts if isinstance(inner, CodeType)]
        for name in set(code.co_names) & namespace.keys() - found.keys():
            found[name] = value = namespace[name]
            if isinstance(value, FunctionType) and value.__globals__ is namespace:
                codes.append(value.__code__)
    return {name: value for name, value in found.items() if not callable(value) and not isinstance(value, ModuleType)}


def _variables_of(function: Any) -> set[tuple[int, str]]:
    """Give a function's global variables that may gather results, each with the identity of its module."""
    variables = globals_named(function).items()
    return {(id(function.__globals__), name) for name, value in variables if not isinstance(value, PathLike | str)}


def check_exit_handlers(functions: Iterable[object]) -> None:
    """In a worker, refuse functions that share a variable with a handler of its parent, which sees no change."""
    used = {variable for function in functions for variable in _variables_of(function)}
    for handler in _handlers_of.get(os.getppid(), ()):
        for _, name in sorted(used & _variables_of(handler)):
            cause = f"the atexit handler `{handler.__name__}` would not see what the workers do to `{name}`"
            raise UserError(cause, "Give `--workers 1`. A plug-in can instead register it in `before_action`.")


@contextmanager
def _run_and_save(setup: Setup[Any, Any]) -> Iterator[Any]:
    """Enter a setup. Afterwards, run its exit handlers, close its files, and flush those that the parent still has."""
    inherited = _files_being_written()
    if sys.version_info < (3, 13) and os.getppid() in _handlers_of:  # later Pythons do this after a fork
        atexit._clear()
    try:
        with setup() as function:
            yield function
    finally:
        with redirect_stdout(sys.stderr):
            atexit._run_exitfuncs()
        own = sorted((file for file in _files_being_written() if file not in inherited), key=_wrapping_order)
        steps = [*(file.flush for file in own), *(file.close for file in own), partial(_flush_plain, inherited)]
        failures = []
        for step in steps:
            try:
                step()
            except (OSError, ValueError) as error:
                failures.append(error)
    if failures:
        raise UserError(f"a file that the plug-in left open could not be saved: {failures[0]}")


def _files_being_written() -> list[Any]:
    """All this process's files that are open for writing."""
    everything, files = gc.get_objects(), []
    classes = {cls for cls in set(map(type, everything)) if io.IOBase.__base__ in cls.__mro__}
    for file in (thing for thing in everything if type(thing) in classes):
        with suppress(AttributeError, OSError, ValueError):  # closed, detached or half made
            if file.writable() and not file.closed:
                files.append(file)
    return files


def _raw_file(file: Any) -> Any:
    """What lies below a file's text layer and buffer."""
    binary = getattr(file, "buffer", file)
    return getattr(binary, "raw", binary)


def _wrapping_order(file: Any) -> tuple[bool, bool, bool, bool]:
    """Sort a file before those that it writes to: compressed before plain, text before binary, and inner parts last."""
    is_part = isinstance(file, io.RawIOBase | io.BufferedWriter | io.BufferedRandom)
    return isinstance(_raw_file(file), io.FileIO), not hasattr(file, "buffer"), is_part, isinstance(file, io.RawIOBase)


def _flush_plain(files: list[Any]) -> None:
    """Flush the files that are not compressed, since only those can be shared among processes."""
    for file in files:
        if isinstance(_raw_file(file), io.FileIO) and not file.closed:
            file.flush()
