"""The comments that open a script, and the fingerprint that shows whether it was edited."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from jodpy.link.recipe import Recipe

_BUILT = "# Built by jodpy. Change the stored words and build again, rather than editing this file."
_COMMAND = re.compile(r"^# Command: (jod .*)$", re.MULTILINE)
_FINGERPRINT = re.compile(r"^(# Fingerprint: )(\w*)$", re.MULTILINE)
_NAME_WIDTH = 28


class Header(NamedTuple):
    recipe: Recipe
    title: str
    interface: Mapping[str, str]  # name: summary
    notices: Sequence[str]
    python: str
    requirements: Sequence[str]
    undeclared: Sequence[str]  # imports whose distribution is not known
    runnable: bool

    def text(self) -> str:
        # The first two lines are fixed, because Python would obey a `coding:` in a summary there.
        blocks = [[*(["#!/usr/bin/env python3"] if self.runnable else []), _BUILT]]
        if not self.recipe.minimized:
            blocks += [[f"# {_one_line(self.title)}"] if self.title else [], self._interface()]
        unknown = [f"# Also imports: {', '.join(self.undeclared)}"] if self.undeclared else []
        blocks.append([f"# Command: {self.recipe.command()}", "# Fingerprint: ", *unknown])
        metadata = [f'# requires-python = ">={self.python}"', f"# dependencies = {json.dumps(list(self.requirements))}"]
        opening = "\n#\n".join("\n".join(block) for block in blocks if block)
        return "\n\n".join([opening, "\n".join(["# /// script", *metadata, "# ///"]), *self.notices])

    def _interface(self) -> list[str]:
        width = min(_NAME_WIDTH, max(map(len, self.interface), default=0))
        rows = [f"#   {name:{width}}  {_one_line(summary)}".rstrip() for name, summary in self.interface.items()]
        return ["# Interface:", *rows] if rows else []


def sealed(script: str) -> str:
    """The script with its fingerprint filled in."""
    return _FINGERPRINT.sub(lambda found: found[1] + _digest(script), script, count=1)


def is_unedited(script: str) -> bool:
    found = _FINGERPRINT.search(script)
    return bool(found and found[2] == _digest(script))


def recipe_of(script: str) -> Recipe | None:
    """How a script was built; None if jodpy did not build it."""
    found = _COMMAND.search(script) if _BUILT in script[:2000] else None
    try:
        return Recipe.from_command(found[1]) if found else None
    except ValueError:
        return None


def _digest(script: str) -> str:
    return hashlib.sha256(_FINGERPRINT.sub(r"\1", script, count=1).encode(errors="surrogateescape")).hexdigest()[:32]


def _one_line(text: str) -> str:
    printable = text if text.isprintable() else "".join(each if each.isprintable() else " " for each in text)
    return " ".join(printable.split())
