"""Checks an entry before anything runs."""

import re
from collections.abc import Iterator
from typing import Any

from utils.errors import UserError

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


def check_entry(entry: Entry, mod: Mod, declared: set[str] | None) -> None:
    """Refuse an entry that could not run. Its vars are checked only if `declared` is given."""
    known = {name: value for name, value in entry.fields.items() if mod.fields is None or name in mod.fields}
    if mod.check:
        mod.check(entry)
    tagged = [value for name, value in known.items() if name not in mod.verbatim]
    for text in texts_in([entry.key, tagged]):
        for tag in split_tags(text) if "{{" in text else ():
            name = tag.name_in("vars") if isinstance(tag, Tag) and tag.default is None else None
            if name and declared is not None and not is_among(name, declared):
                raise UserError(no_such("var", name, declared), "Declare it in `variables`, a `var:` or --var.")
    for name, value in known.items():
        if name in mod.shell and "{{" in (text := text_of(entry.shell_text(name))):
            shell_script([Filled(each, "0") if isinstance(each, Tag) else each for each in split_tags(text)])
        elif name in mod.switches and "{{" not in text_of(value):
            entry.switch(name)


def ignored_fields(entry: Entry, mod: Mod) -> list[str]:
    """A message for each field that the mod does not know."""
    known = mod.fields
    return [] if known is None else [no_such("key", name, known) for name in entry.fields if name not in known]
