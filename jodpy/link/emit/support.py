"""Helpers that a script gets only if it needs them. The linker takes them from this file as from any module."""

import importlib
import importlib.machinery
import importlib.util
import os
import sys
from typing import Any


class _Globals:
    """This script's globals as attributes, for the places where a name must keep its dot."""

    def __init__(self) -> None:
        self.__dict__ = globals()


_script = _Globals()


def _import_star(source: str, names: dict[str, str]) -> None:
    """`from source import *`, for just these names, under this script's spellings."""
    module = importlib.import_module(source)
    public = getattr(module, "__all__", [name for name in vars(module) if not name.startswith("_")])
    globals().update({spelling: getattr(module, name) for name, spelling in names.items() if name in public})


def _run_script(name: str) -> Any:
    """Run a carried script that is in a plain folder, which any other module of that name would hide."""
    folders = [os.path.join(entry, *name.split(".")[:-1]) for entry in sys.path]
    spec: Any = importlib.machinery.PathFinder.find_spec(name, folders)
    sys.path.append(os.path.dirname(spec.origin))  # it may import its neighbours by their own names
    return _run_module(name, spec)


def _run_module(name: str, spec: Any = None) -> Any:
    """Run a carried module as `python -m` would, or import it if this script is being imported."""
    spec = spec or importlib.util.find_spec(name)
    if globals()["__name__"] != "__main__":
        return importlib.import_module(name)
    module = sys.modules["__main__"] = importlib.util.module_from_spec(spec)
    module.__name__ = "__main__"
    exec(spec.loader.get_code(name), vars(module))
    return module
