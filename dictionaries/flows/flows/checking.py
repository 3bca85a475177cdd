"""Checks an entry before anything runs."""

import re
from collections.abc import Iterator
from typing import Any

from flows.entries import Entry, Mod
from flows.outline import no_such
from flows.shell import shell_script
from flows.tags import Filled, Tag, split_tags
from flows.values import text_of


def texts_in(value: Any) -> Iterator[str]:
    """Each text in a value, however deep."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts_in(item)
    elif isinstance(value, str):
        yield value


def assigned_vars(value: Any) -> Iterator[str]:
    """What each `var:` in a template says."""
    for key, item in value.items() if isinstance(value, dict) else ():
        if key == "var" and not isinstance(item, dict):
            yield text_of(item)
        else:
            yield from assigned_vars(item)


def is_among(name: str, declared: set[str]) -> bool:
    """Whether a var is declared. In a declaration, a tag stands for any text.

    >>> is_among("rows_2024", {"rows_{{ vars.year }}"})
    True
    """
    if name in declared:
        return True
    patterns = (".*".join(map(re.escape, re.split(r"\{\{.*?\}\}", each))) for each in declared if "{{" in each)
    return any(re.fullmatch(pattern, name) for pattern in patterns)


def entry_tags(entry: Entry, mod: Mod) -> list[Tag]:
    """The tags in an entry's key, and in the fields in which its mod fills them."""
    fields = [value for name, value in entry.fields.items() if mod.knows(name) and name not in mod.verbatim]
    texts = [text for text in texts_in([entry.key, fields]) if "{{" in text]
    return [piece for text in texts for piece in split_tags(text) if isinstance(piece, Tag)]


def check_entry(entry: Entry, mod: Mod) -> None:
    """Refuse an entry that could not run, whatever its vars hold."""
    entry_tags(entry, mod)
    for name, value in entry.fields.items():
        if name in mod.shell and "{{" in (text := text_of(entry.shell_text(name))):
            shell_script([Filled(each, "0") if isinstance(each, Tag) else each for each in split_tags(text)])
        elif name in mod.switches and "{{" not in text_of(value):
            entry.switch(name)
    if mod.check:
        mod.check(entry)


def undeclared_vars(entry: Entry, mod: Mod, declared: set[str]) -> list[str]:
    """The vars that an entry needs and that nothing declares."""
    names = [tag.name_in("vars") for tag in entry_tags(entry, mod) if tag.default is None]
    return [name for name in names if name and not is_among(name, declared)]


def ignored_fields(entry: Entry, mod: Mod) -> list[str]:
    """A message for each field that the mod does not know."""
    return [f"ignored the {no_such('key', name, mod.fields or ())}" for name in entry.fields if not mod.knows(name)]
