"""Helpers that a script gets only if it needs them. The linker takes them from this file as from any module."""

import functools
import importlib
import threading
import types
from collections.abc import Callable


class _Module(types.ModuleType):
    """A module whose names live among this script's globals."""

    def __init__(self, name: str, names: dict[str, str]) -> None:
        super().__init__(name)
        super().__setattr__("_spellings", names)

    def __getattribute__(self, name: str) -> object:
        names, values = super().__getattribute__("_spellings"), globals()
        if name == "__dict__":
            return types.MappingProxyType({each: values[names[each]] for each in names if names[each] in values})
        if names.get(name) in values:
            return values[names[name]]
        if "__getattr__" in names and not name.startswith("__"):
            return values[names["__getattr__"]](name)
        return super().__getattribute__(name)

    def __setattr__(self, name: str, value: object) -> None:
        names = super().__getattribute__("_spellings")
        globals()[names.setdefault(name, f"{self.__name__}.{name}")] = value

    def __delattr__(self, name: str) -> None:
        del globals()[super().__getattribute__("_spellings")[name]]

    def __dir__(self) -> list[str]:
        return list(self.__dict__)


def _run_once(load: Callable[[], None]) -> Callable[[], None]:
    """Make a module's statements run as an import would: once, unless they fail."""
    lock, started = threading.RLock(), False

    @functools.wraps(load)
    def run() -> None:
        nonlocal started
        with lock:
            if not started:
                started = True
                try:
                    load()
                except BaseException:
                    started = False
                    raise

    return run


def _import_star(source: str, names: dict[str, str]) -> None:
    """`from source import *`, for just these names, under this script's spellings."""
    module = importlib.import_module(source)
    public = getattr(module, "__all__", [name for name in vars(module) if not name.startswith("_")])
    globals().update({spelling: getattr(module, name) for name, spelling in names.items() if name in public})
