"""The import statements behind a session's names, each checked against the live object."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator, Sequence
from importlib.util import resolve_name
from types import ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jodpy.ipython.scope import LiveScope


def imports_for(scope: LiveScope, name: str, chains: Iterable[Sequence[str]] = ()) -> list[str]:
    """The lines that bind `name` as it is bound now, or none. `chains` are its uses, such as `os.path.join`."""
    value = scope.names[name]
    for module, member in _typed_imports(scope, name):
        if member and _has(module, member, value):
            return [f"from {module} import {member}" + ("" if member == name else f" as {name}")]
        if not member and sys.modules.get(module) is value:
            return _module_imports(module, name, chains)
    if type(value) is ModuleType and value in [sys.modules.get(value.__name__)]:
        return _module_imports(value.__name__, name, chains)
    if not scope.binders(name) and (home := home_of(value, scope)):  # a start-up file's import, say
        return [f"from {home} import {value.__name__}" + ("" if value.__name__ == name else f" as {name}")]
    return []


def home_of(value: Any, scope: LiveScope) -> str:
    """The public module from which a library's function or class can be imported, if there is one."""
    module = getattr(value, "__module__", None) if callable(value) else None
    if not isinstance(module, str) or module in ("__main__", scope.names.get("__name__")):
        return ""
    pieces = module.split(".")
    homes = [module.lstrip("_"), *(".".join(pieces[:end]) for end in range(1, len(pieces) + 1))]
    homes = ["os.path"] * (module in ("posixpath", "ntpath")) + sorted(homes, key=len)
    name = getattr(value, "__name__", "")
    # Words that were fetched from a dictionary live in modules that no import can find.
    found = [home for home in homes if _has(home, name, value)]
    return next((home for home in found if getattr(sys.modules[home], "__spec__", None)), "")


def _typed_imports(scope: LiveScope, name: str) -> Iterator[tuple[str, str]]:
    """(module, member) for each import that may have bound `name`, newest first."""
    # A star would seem to supply any small number or short string that was assigned later.
    key, package = name if scope.binders(name) else "*", scope.names.get("__package__")
    for module, member in (binder.imports[key] for binder in reversed(scope.binders(key)) if binder.imports):
        yield resolve_name(module, package) if package else module, member.replace("*", name)


def _module_imports(module: str, name: str, chains: Iterable[Sequence[str]]) -> list[str]:
    if module != name:
        return [f"import {module} as {name}"]
    # `urllib.parse` works at the prompt after a bare `import urllib`, because something else has loaded it.
    return sorted({f"import {_deepest_module(chain)}" for chain in chains} or {f"import {name}"})


def _deepest_module(chain: Sequence[str]) -> str:
    dotted = (".".join(chain[:end]) for end in range(len(chain), 1, -1))
    return next((module for module in dotted if getattr(sys.modules.get(module), "__name__", "") == module), chain[0])


def _has(module: str, name: str, value: object) -> bool:
    return hasattr(loaded := sys.modules.get(module), name) and getattr(loaded, name) is value
