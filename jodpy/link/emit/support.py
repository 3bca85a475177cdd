"""Helpers that a script gets only if it needs them. The linker takes them from this file as from any module."""

import functools
import importlib
import importlib.util
import sys
import threading
import types
from collections.abc import Callable, Iterator, MutableMapping
from typing import Any


class _Names(MutableMapping[str, Any]):
    """A module's globals, which live among this script's, some under other spellings."""

    def __init__(self, module: str, spellings: dict[str, str]) -> None:
        self.module, self.spellings = module, spellings

    def __getitem__(self, name: str) -> Any:
        if self.spellings.get(name) not in globals():
            raise KeyError(name)
        return globals()[self.spellings[name]]

    def __setitem__(self, name: str, value: Any) -> None:
        globals()[self.spellings.setdefault(name, f"{self.module}.{name}")] = value

    def __delitem__(self, name: str) -> None:
        del globals()[self.spellings[name]]

    def __iter__(self) -> Iterator[str]:
        return iter([name for name, spelling in self.spellings.items() if spelling in globals()])

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def copy(self) -> dict[str, Any]:
        return dict(self)


class _Module(types.ModuleType):
    """Stands for a module that is part of this script."""

    def __init__(self, name: str, spellings: dict[str, str]) -> None:
        super().__init__(name)
        super().__setattr__("_names", _Names(name, spellings))

    def __getattribute__(self, name: str) -> Any:
        names = super().__getattribute__("_names")
        if name == "__dict__":
            return names
        if name in names:
            return names[name]
        if "__getattr__" in names and name not in ("__name__", "__class__"):
            return names["__getattr__"](name)
        return super().__getattribute__(name)

    def __setattr__(self, name: str, value: Any) -> None:
        self.__dict__[name] = value

    def __delattr__(self, name: str) -> None:
        del self.__dict__[name]

    def __dir__(self) -> list[str]:
        return list(self.__dict__)


# The modules of this script that code imports by name: each one's object, then what loads it.
_IMPORTABLE: dict[str, list[Any]] = {}


def _import_module(name: str, package: str | None = None) -> Any:
    """`importlib.import_module`, which also finds the modules that are part of this script."""
    if (full_name := importlib.util.resolve_name(name, package)) not in _IMPORTABLE:
        try:
            return importlib.import_module(full_name)
        except ModuleNotFoundError as error:
            if any(each.startswith(f"{error.name}.") for each in _IMPORTABLE):  # its package is here, but it is not
                raise ModuleNotFoundError(f"No module named {full_name!r}", name=full_name) from None
            raise
    module, *loaders = _IMPORTABLE[full_name]
    for load in loaders:
        load()
    return module


def _keep_picklable(spelling: str) -> None:
    """Give a renamed class a module of its own, in which pickle finds it by its true name."""

    class Home(types.ModuleType):
        @property
        def __dict__(self) -> dict[str, Any]:  # type: ignore[override]
            return globals()  # where its annotations are looked up

    if isinstance(cls := globals().get(spelling), type):
        sys.modules[f"_{spelling}"] = home = Home(f"_{spelling}")
        setattr(home, cls.__name__, cls)
        for each in (cls, *(getattr(member, "__func__", member) for member in vars(cls).values())):
            if isinstance(each, type | types.FunctionType) and each.__qualname__.split(".")[0] == cls.__name__:
                each.__module__ = home.__name__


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
