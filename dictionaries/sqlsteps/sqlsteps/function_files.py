"""Loads the Python files that give a job more functions."""

import inspect
import os
import re
import sys
import sysconfig
import tokenize
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from utils.errors import file_errors

from sqlsteps.context import raised_by
from sqlsteps.easy_names import EASY_SQL_NAMES, with_supplied_imports


def module_functions(module: object, own_only: bool = False) -> dict[str, Callable[..., Any]]:
    """Give a module's callables, or those in its `__all__`. With `own_only`, leave out classes and libraries' own."""
    listed = getattr(module, "__all__", None)
    names = [name for name in dir(module) if not name.startswith("__")] if listed is None else listed
    found = {name: value for name in names if callable(value := getattr(module, name))}
    if own_only and listed is None:
        return {name: value for name, value in found.items() if not name.startswith("_") and is_users_function(value)}
    return found


def is_users_function(value: object) -> bool:
    """Tell a function that a user wrote from a class, or from a function that was imported from a library.

    >>> is_users_function(lambda: 1), is_users_function(len), is_users_function(re.sub), is_users_function(Path)
    (True, False, False, False)
    """
    function = getattr(value, "func", None) or inspect.unwrap(value)  # type: ignore[arg-type]
    if not (code := getattr(function, "__code__", None)) or isinstance(value, type):
        return False
    return (
        not code.co_filename.startswith((sysconfig.get_path("stdlib"), "<frozen"))
        and "site-packages" not in code.co_filename
    )


def load_python_file(path: Path) -> object:
    """Run a Python file as a module. It can import its neighbours."""
    # jod: uses
    # The module is not in sys.modules afterwards, so Spark sends its functions by value.
    name = f"jod_functions_{path.stem}"
    module = sys.modules[name] = ModuleType(name)
    vars(module).update(__file__=str(path.absolute()), __easy_sql__=EASY_SQL_NAMES)
    sys.path += [folder for folder in (str(path.absolute().parent), os.getcwd()) if folder not in sys.path]
    try:
        with raised_by(str(path), str(path)):
            exec(compile(with_supplied_imports(python_text(path), str(path), False), path, "exec"), vars(module))
    finally:
        del sys.modules[name]
    return module


def python_text(path: Path | str) -> str:
    """Read a Python file in the encoding that it declares, without the declaration."""
    with file_errors(path), tokenize.open(path) as file:
        return re.sub(r"\A((?:#.*\n)?)#.*coding[:=].*", r"\1#", file.read())
