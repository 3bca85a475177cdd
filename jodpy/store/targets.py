"""Changes `pyproject.toml`, and keeps its comments and layout."""

import codecs
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import tomlkit

from jodpy.atomic import write_atomically
from jodpy.errors import JodError
from jodpy.store.changes import Change
from jodpy.store.project.scanning import PYPROJECT_KEY
from jodpy.store.project.settings import TARGET_KEYS, Project, parsed


def add_table(file: Path) -> None:
    """Make the folder of `file` a project."""
    _set_table(file, ["tool", "jod"], {})


def save_target(file: Path, kind: str, name: str, options: Mapping[str, Any]) -> None:
    """Make a target have just these options."""
    _set_table(file, ["tool", "jod", kind, name], options)


def follow_renames(change: Change, rename: Callable[[str], str]) -> None:
    """Give a project's targets and entry points their new names, in the same revision.

    `rename` takes a dotted name as it is written there, or a file's place, and returns what it has become.
    """
    entry = change.dictionary.entry(*PYPROJECT_KEY) if change.dictionary.project else None
    if entry is None:
        return
    document: Any = tomlkit.parse(entry.data.decode("utf-8-sig"))
    for kind in TARGET_KEYS:
        for target in document["tool"]["jod"].get(kind, {}).values():
            for key in ("main", "names", "carry", "beside", "external", "define"):
                _replace(target, key, lambda value: _renamed_target(value, rename))
    project = document.get("project", {})
    for table in (
        project.get("scripts", {}),
        project.get("gui-scripts", {}),
        *project.get("entry-points", {}).values(),
    ):
        for key in table:
            _replace(table, key, lambda value: _renamed_entry_point(value, rename))
    change.put(entry._replace(data=_saved(document, entry.data)))


def _replace(table: Any, key: str, renamed: Callable[[str], str]) -> None:
    value = table.get(key)
    holder: Any = value if isinstance(value, list) else table
    slots = range(len(value)) if holder is value else [key] if value else []
    for slot in slots:
        if isinstance(holder[slot], str) and (new := renamed(str(holder[slot]))) != holder[slot]:
            holder[slot] = new


def _renamed_target(value: str, rename: Callable[[str], str]) -> str:
    label, equals, definition = value.partition("=")
    kind, colon, name = label.rpartition(":")
    return value if kind in ("group", "text") else f"{kind}{colon}{rename(name)}{equals}{definition}"


def _renamed_entry_point(value: str, rename: Callable[[str], str]) -> str:
    module, colon, attributes = value.partition(":")
    word, dot, rest = attributes.partition(".")
    if not colon:
        return rename(module)
    new_module, _, new_word = rename(f"{module}.{word}").rpartition(".")
    return f"{new_module}:{new_word}{dot}{rest}"


def _set_table(file: Path, keys: list[str], values: Mapping[str, Any]) -> None:
    old = file.read_bytes() if file.exists() else b""
    parsed(old, file)  # for its plain messages
    text = old.decode("utf-8-sig")
    # tomlkit would put a new table among its kin, perhaps between another table and the comment above that.
    header = f"[{tomlkit.key(keys).as_string()}]\n"
    longer = f"{text.rstrip()}\n\n{header}" if text.strip() else header
    with suppress(JodError):  # the table is there already, or belongs inside an inline one
        parsed(longer.encode(), file)
        text = longer
    table: Any = (document := tomlkit.parse(text))
    for key in keys:
        if key not in table:
            table[key] = tomlkit.inline_table()
        table = table[key]
    for key in [key for key in table if key not in values]:
        del table[key]
    table.update({key: value for key, value in values.items() if table.get(key) != value})
    new = _saved(document, old)
    Project(file.parent, parsed(new, file))  # which refuses what it could not read again
    if new != old:
        write_atomically(file, new)


def _saved(document: Any, old: bytes) -> bytes:
    text = tomlkit.dumps(document)
    if b"\r\n" in old and b"\n" not in old.replace(b"\r\n", b""):
        text = text.replace("\r\n", "\n").replace("\n", "\r\n")
    return (codecs.BOM_UTF8 if old.startswith(codecs.BOM_UTF8) else b"") + text.encode()
