"""`stats` and `uses`: what stored code is made of."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from jodpy.analyze.named import named_by
from jodpy.analyze.usage import Usage, UsageGraph
from jodpy.program.codebase import Codebase
from jodpy.program.methods import search_method
from jodpy.source.text import deep_recursion
from jodpy.store.path import DictionaryPath

if TYPE_CHECKING:
    from jodpy.analyze.measures import Measures
    from jodpy.analyze.statistics import Statistics


def stats(
    *names: str,
    main: str = "",
    define: Sequence[str] = (),
    external: Sequence[str] = (),
    require: Sequence[str] = (),
    carry: Sequence[str] = (),
    include: Sequence[str] = (),
    beside: Sequence[str] = (),
    declare: Sequence[str] = (),
    python: str | os.PathLike[str] = "",
    stored: bool = False,
) -> "Statistics | Measures":
    """Statistics of the script that `mls` would build.

    Without names, the measures of the open dictionaries. For folders or for methods, their measures alone.
    """
    from jodpy.analyze.measures import measure  # these are late, so that `uses` does not pay for them

    with DictionaryPath() as path, deep_recursion():
        methods = [method for name in names if not path.search(name) and (method := search_method(path, name))]
        if methods and len(methods) == len(names):
            classes = {method.owner.full_name: method.owner for method in methods}
            measures, asked = measure(Codebase(path), list(classes.values())), {found.full_name for found in methods}
            return measures._replace(per_method=[row for row in measures.per_method if row.name in asked])
        if not main and (not names or path.with_folders(names) != list(names)):
            named = named_by(path, names)
            return measure(Codebase(path), named.words)
        from jodpy.analyze.statistics import statistics
        from jodpy.api.building import build
        from jodpy.link.recipe import Recipe

        recipe = Recipe(
            names, main, define, external, require, False, carry, include, beside, declare, os.fspath(python)
        )
        return statistics(build(path, recipe, stored))


def uses(name: str, *, depth: int = 0, callees: bool = True, callers: bool = True) -> Usage:
    """What a word, method, module or group uses, and what uses it, to `depth` steps or else all the way."""
    with DictionaryPath() as path, deep_recursion():
        method = None if path.search(name) else search_method(path, name)
        named = named_by(path, [name])
        graph = UsageGraph(Codebase(path, named.holders(path)), depth, callees, callers)
        return graph.of_method(method) if method else graph.of_words(name, named)
