"""`status`: which built scripts are stale or were edited."""

import os
from pathlib import Path
from typing import NamedTuple

from jodpy.api.building import build
from jodpy.errors import FileEdited, JodError
from jodpy.link.forms.output import Output
from jodpy.link.forms.staleness import BuiltFile, compare
from jodpy.source.files import shown
from jodpy.store.home import Home
from jodpy.store.path import DictionaryPath, using


class ScriptStatus(NamedTuple):
    file: str
    state: str  # fresh, stale, edited or broken
    detail: str  # the words that changed, or why it cannot be built


def status(*files: str | os.PathLike[str], stored: bool = False, python: str = "") -> list[ScriptStatus]:
    """Compare built files with what their commands would build now. By default, all that were built here."""
    if files:
        return [_status(Path(file), stored, python) for file in files]
    statuses = []
    for file, dictionaries in Home().scripts().items():
        if file.is_file() and BuiltFile.read(file).recipe:
            with using(*dictionaries):
                statuses.append(_status(file, stored, python))
    return statuses


def _status(file: Path, stored: bool, python: str) -> ScriptStatus:
    old, name = BuiltFile.read(file), shown(file.absolute())
    if old.recipe is None:
        raise JodError("is not a script that jodpy built", place=str(file))
    if not old.is_unedited:
        return ScriptStatus(name, *compare(old, old))
    python = python or Home().python_of(file.resolve())
    try:
        with DictionaryPath() as path:
            new = BuiltFile(Output(build(path, old.recipe._replace(python=python), stored), file).files)
    except FileEdited as error:
        return ScriptStatus(name, "stale", f"{error.place} was edited, and waits for `jod sync`")
    except JodError as error:
        return ScriptStatus(name, "broken", str(error).replace(":\n  ", ": ").partition("\n")[0])
    return ScriptStatus(name, *compare(old, new))
