"""Checks an entry before anything runs."""

import re
from collections.abc import Collection, Iterator
from typing import Any

from utils.errors import UserError

from flows.entries import Entry, Mod
from flows.outline import nearest, no_such
from flows.shell import shell_script
from flows.tags import Filled, Tag, split_tags
from flows.values import text_of, texts_in


def assigned_vars(value: Any) -> Iterator[str]:
    """The vars that a `var:` or a `for_each` in a template sets."""
    for key, item in value.items() if isinstance(value, dict) else ():
        if key == "var" and not isinstance(item, dict):
            yield text_of(item)
        elif key == "for_each" and isinstance(item, dict):
            yield from item
        else:
            yield from assigned_vars(item)


def is_among(name: str, declared: set[str]) -> bool:
    """Whether a var is declared. In a declaration, a tag stands for any text.

    >>> is_among("rows_2024", {"rows_{{ vars.year }}"})
    True
    """
    tagged = (re.split(r"\{\{.*?\}\}", declaration) for declaration in declared if "{{" in declaration)
    return name in declared or any(re.fullmatch(".*".join(map(re.escape, parts)), name) for parts in tagged)


def tags_in(value: Any) -> list[Tag]:
    """The tags in a value, however deep."""
    return [piece for text in texts_in(value) if "{{" in text for piece in split_tags(text) if isinstance(piece, Tag)]


def entry_tags(entry: Entry) -> list[Tag]:
    """The tags in an entry's key, and in the fields in which its mod fills them."""
    mod = entry.context.mod
    fields = [value for name, value in entry.fields.items() if mod.knows(name) and name not in mod.verbatim]
    return tags_in([entry.key, fields])


def check_entry(entry: Entry) -> None:
    """Refuse an entry that could not run, whatever its vars hold."""
    mod = entry.context.mod
    entry_tags(entry)
    for name, value in entry.fields.items():
        if not mod.knows(name):
            if value is not None and name != "comment":  # a remark, and no slip for a switch `comments`
                _check_unknown_key(name, mod)
        elif name in mod.shell:
            pieces = split_tags(text_of(entry.shell_text(name)))
            shell_script([Filled(piece, "0") if isinstance(piece, Tag) else piece for piece in pieces]).program()
        elif name in mod.switches and "{{" not in text_of(value):
            entry.switch(name)
        elif name in mod.numbers and "{{" not in text_of(value):
            entry.number(name)
    for name in mod.mappings:
        entry.mapping(name)
    for name in mod.required:
        entry.require(name)
    if mod.check:
        mod.check(entry)


def undeclared_vars(tags: list[Tag], declared: set[str]) -> list[str]:
    """The vars that tags need and that nothing declares."""
    names = [tag.name_in("vars") for tag in tags if tag.default is None]
    return [name for name in names if name and not is_among(name, declared)]


def warn_of_ignored_keys(entry: Entry) -> None:
    """ETL-JS passes over a key that it does not know, and templates count on that."""
    for name in (name for name in entry.fields if not entry.context.mod.knows(name)):
        entry.context.warn(f"ignored the unknown key {name!r}")


def _check_unknown_key(name: str, mod: Mod) -> None:
    """Refuse a key that the mod does not know, unless it may be passed over."""
    if mod.refuses != "none" and (meant := _misspelt_key(name, mod.fields or ())):
        raise UserError(f"unknown key {name!r}. Did you mean {meant!r}?")
    if mod.refuses == "all":
        raise UserError(no_such("key", name, mod.fields or ()))


def _misspelt_key(name: str, known: Collection[str]) -> str:
    """The known key that an unknown one is a slip for, if any. A command must not run without its `cwd` or `test`.

    >>> [_misspelt_key(key, ["test", "cwd", "command"]) for key in ("tset", "CWD", "commands", "comment")]
    ['test', 'cwd', 'command', '']
    """
    shuffled = [key for key in known if sorted(key) == sorted(name.lower())]
    return shuffled[0] if shuffled else nearest(name.lower(), known, 0.82)
