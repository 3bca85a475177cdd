"""`status`: which built scripts are stale or were edited."""

import os
from pathlib import Path
from typing import NamedTuple

from jodpy.api.building import build, read_script
from jodpy.errors import FileEdited, JodError
from jodpy.link import header
from jodpy.link.staleness import compare
from jodpy.source.files import shown
from jodpy.store.home import Home
from jodpy.store.path import DictionaryPath, using


class ScriptStatus(NamedTuple):
    file: str
    state: str  # fresh, stale, edited or broken
    detail: str  # the words that changed, or why it cannot be built


def status(*files: str | os.PathLike[str], stored: bool = False) -> list[ScriptStatus]:
    """Compare scripts with what their commands would build now. By default, all that were built here."""
    if files:
        return [_status(Path(file), stored) for file in files]
    statuses = []
    for file, dictionaries in Home().scripts().items():
        if file.is_file() and header.recipe_of(read_script(file)):
            with using(*dictionaries):
                statuses.append(_status(file, stored))
    return statuses


def _status(file: Path, stored: bool) -> ScriptStatus:
    old, name = read_script(file), shown(file.absolute())
    recipe = header.recipe_of(old)
    if recipe is None:
        raise JodError("is not a script that jodpy built", place=str(file))
    if not header.is_unedited(old):
        return ScriptStatus(name, *compare(old, old))
    try:
        with DictionaryPath() as path:
            return ScriptStatus(name, *compare(old, build(path, recipe, stored).text))
    except FileEdited as error:
        return ScriptStatus(name, "stale", f"{error.place} was edited, and waits for `jod sync`")
    except JodError as error:
        return ScriptStatus(name, "broken", str(error).partition("\n")[0])
