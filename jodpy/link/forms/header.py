"""The comments that open a script."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from jodpy.link.forms import versions
from jodpy.link.forms.requirements import Requirements
from jodpy.link.plan import Wanted
from jodpy.link.recipe import Recipe
from jodpy.link.script import Script
from jodpy.program.graph import Symbol, Unit
from jodpy.store.built import BUILT

_COMMAND = re.compile(r"^# Command: (jod .*)$", re.MULTILINE)
_CONTENTS = re.compile(r"^# Contents: (\w+)$", re.MULTILINE)
_NAME_WIDTH = 28
# The user and password of a URL, unless they hold a variable. SSH needs its user, and has no password there.
_LOGIN = re.compile(r"""(?<=://)(?<!ssh://)(?![^/\s"]*\$\{)[^/\s"]+@""")


class Header(NamedTuple):
    recipe: Recipe  # without passwords
    title: str
    interface: Mapping[str, str]  # name: summary
    notices: Sequence[str]
    python: str  # a range, such as `>=3.11`
    requirements: Sequence[str]
    uv: Mapping[str, Any]  # the `[tool.uv]` table
    undeclared: Sequence[str]  # imports whose distribution is not known
    runnable: bool
    contents: str = ""  # of an archive: the digest of its other files

    def text(self) -> str:
        # The first two lines are fixed, because Python would obey a `coding:` in a summary there.
        blocks = [[*(["#!/usr/bin/env python3"] if self.runnable else []), BUILT]]
        if not self.recipe.minimized:
            blocks += [[f"# {_one_line(self.title)}"] if self.title else [], self._interface()]
        facts = {"Contents": self.contents, "Also imports": ", ".join(self.undeclared)}
        stated = [f"# {label}: {fact}" for label, fact in facts.items() if fact]
        blocks.append([f"# Command: {self.recipe.command()}", "# Fingerprint: ", *stated])
        opening = "\n#\n".join("\n".join(block) for block in blocks if block)
        return "\n\n".join([opening, _without_logins(self._metadata()), *self.notices])

    @property
    def drops_a_login(self) -> bool:
        return _without_logins(self._metadata()) != self._metadata()

    def _interface(self) -> list[str]:
        width = min(_NAME_WIDTH, max(map(len, self.interface), default=0))
        rows = [f"#   {name:{width}}  {_one_line(summary)}".rstrip() for name, summary in self.interface.items()]
        return ["# Interface:", *rows] if rows else []

    def _metadata(self) -> str:
        lines = [
            f"requires-python = {json.dumps(self.python)}",
            f"dependencies = {json.dumps(list(self.requirements))}",
        ]
        if self.uv:
            import tomli_w

            lines += ["", *tomli_w.dumps({"tool": {"uv": self.uv}}).splitlines()]
        return "\n".join(f"# {line}".rstrip() for line in ["/// script", *lines, "///"])


def header_of(script: Script, needs: Requirements, folder: Path) -> Header:
    """For a script that is written into `folder`."""
    plan = script.plan
    units = dict.fromkeys(statement.unit for statement in sorted(script.selection.uses, key=lambda kept: kept.time))
    notices = [*(unit.module.outline.notice for unit in units if unit.module), *map(_remarks, script.frames)]
    interface = [plan.wanted[name] for name in dict.fromkeys(plan.interface) if name in plan.wanted]
    if isinstance(plan.main, Wanted):
        interface.append(plan.main)
    require = list(map(_without_logins, plan.recipe.require))
    return Header(
        plan.recipe._replace(define=list(map(without_password, plan.recipe.define)), require=require),
        plan.title,
        {wanted.name: _summary(script, wanted) for wanted in interface},
        list(dict.fromkeys(filter(None, notices))),
        versions.python_range(versions.oldest_minor(script), needs.python_ranges()),
        needs.lines,
        needs.uv_settings(folder),
        sorted(needs.unknown),
        runnable=plan.main is not None,
    )


def _without_logins(text: str) -> str:
    """A URL may have one before its host, or as a token in its query."""
    if "?" in text:
        from jodpy.source.secrets import masked

        text = re.sub(r"://\S+\?\S+", lambda url: masked(_LOGIN.sub("", url[0])), text)
    return _LOGIN.sub("", text)


def without_password(define: str) -> str:
    """NOUN=VALUE, with any password in the value starred out."""
    from jodpy.source.secrets import MASK, looks_secret, masked

    noun, equals, value = define.partition("=")
    if masked(value) == value and looks_secret(noun.rpartition(".")[2], value):
        return noun + equals + MASK
    return noun + equals + masked(value)


def recipe_of(script: str) -> Recipe | None:
    """How a script was built; None if jodpy did not build it."""
    found = _COMMAND.search(script) if BUILT in script[:2000] else None
    try:
        return Recipe.from_command(found[1]) if found else None
    except ValueError:
        return None


def contents_of(script: str) -> str:
    found = _CONTENTS.search(script)
    return found[1] if found else ""


def _summary(script: Script, wanted: Wanted) -> str:
    resolver = script.selection.resolver
    origin = resolver.origin(resolver.own_symbol(resolver.loader.unit(wanted.module), wanted.name))
    if not isinstance(origin, Symbol) or not origin.unit.module or not origin.unit.module.dictionary:
        return ""
    word = origin.unit.module.dictionary.word(origin.full_name)
    return word.summary if word else ""


def _remarks(unit: Unit) -> str:
    """The comments of a header or post-processor that belong to none of its kept statements."""
    text, at, gaps = unit.text, 0, []
    if unit.module:
        for part in unit.module.outline.parts:
            gaps.append(text[at : part.code if part.kind == "import" else part.start])
            at = part.end
    lines = "".join([*gaps, text[at:]]).splitlines()
    return "\n".join(line for line in lines if line.startswith("#") and not line.startswith("#!"))


def _one_line(text: str) -> str:
    printable = text if text.isprintable() else "".join(letter if letter.isprintable() else " " for letter in text)
    return " ".join(printable.split())
