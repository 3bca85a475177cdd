"""`stats` and `uses`: what stored code is made of."""

from typing import NamedTuple

from jodpy.analyze.statistics import Statistics, statistics
from jodpy.api.building import build
from jodpy.api.reading import find_or_follow
from jodpy.link.recipe import Recipe
from jodpy.link.references import References
from jodpy.store.path import DictionaryPath


class Usage(NamedTuple):
    name: str
    uses: list[str]
    used_by: list[str]
    outside: list[str]  # the names from outside libraries that it uses


def stats(*names: str, main: str = "", stored: bool = False) -> Statistics:
    """Statistics of the script that `mls` would build."""
    with DictionaryPath() as path:
        return statistics(build(path, Recipe(names, main), stored))


def uses(name: str) -> Usage:
    """The words that a word names, and those that name it."""
    with DictionaryPath() as path:
        word, references = find_or_follow(path, name if ":" in name else f"word:{name}").word, References(path)
        return Usage(
            word.full_name,
            [each.full_name for each in references.used_by(word)],
            [each.full_name for each in references.users_of(word)],
            references.outside_names(word),
        )
