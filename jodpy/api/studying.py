"""`stats` and `uses`: what stored code is made of."""

from collections.abc import Sequence

from jodpy.analyze.codebase import Codebase
from jodpy.analyze.measures import Measures, measure
from jodpy.analyze.scope import scope_of
from jodpy.analyze.statistics import Statistics, statistics
from jodpy.analyze.usage import Usage, usage
from jodpy.api.building import build
from jodpy.link.recipe import Recipe
from jodpy.source.text import deep_recursion
from jodpy.store.path import DictionaryPath


def stats(
    *names: str,
    main: str = "",
    define: Sequence[str] = (),
    external: Sequence[str] = (),
    require: Sequence[str] = (),
    stored: bool = False,
) -> Statistics | Measures:
    """Statistics of the script that `mls` would build. Without names, the measures of the open dictionaries."""
    with DictionaryPath() as path, deep_recursion():
        if names or main:
            return statistics(build(path, Recipe(names, main, define, external, require), stored))
        return measure(Codebase(path), scope_of(path, ()).words)


def uses(name: str, *, depth: int = 0, callees: bool = True, callers: bool = True) -> Usage:
    """What a word, module or group uses, and what uses it, to `depth` steps or else all the way."""
    with DictionaryPath() as path:
        scope = scope_of(path, [name])
        return usage(Codebase(path, scope.holders(path)), name, scope, depth, callees, callers)
