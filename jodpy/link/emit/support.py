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


def _run_module(name: str, as_script: bool = False) -> Any:
    """Run a carried module as `python -m` would, or as `python FILE`. Import it if this script is being imported."""
    if as_script:  # it lies in a plain folder, which any module of that name would hide
        folders = [os.path.join(entry, *name.split(".")[:-1]) for entry in sys.path]
        spec: Any = importlib.machinery.PathFinder.find_spec(name, folders)
        sys.path.insert(0, os.path.dirname(spec.origin))
    else:
        spec = importlib.util.find_spec(name)
    if globals()["__name__"] != "__main__":
        return importlib.import_module(name)
    module = sys.modules["__main__"] = importlib.util.module_from_spec(spec)
    module.__name__, module.__spec__ = "__main__", None if as_script else spec
    exec(spec.loader.get_code(name), vars(module))
    return module
