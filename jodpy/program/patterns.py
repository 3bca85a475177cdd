"""Sets of names that are known only in part, such as those that `f"readers.{kind}"` may give."""

import ast
import re
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from jodpy.program.graph import Unit
from jodpy.source.strings import OWN_NAME, OWN_PACKAGE, UNKNOWN, templates

WILDCARD = "*"


class Pattern(NamedTuple):
    """A name matches if it fits one of the globs, in which `*` is any text."""

    globs: tuple[str, ...]

    @classmethod
    def of(cls, globs: Iterable[str]) -> "Pattern":
        distinct = tuple(dict.fromkeys(globs))
        return ANY if any(not glob.strip("*.") and WILDCARD in glob for glob in distinct) else cls(distinct)

    @classmethod
    def given_by(cls, node: ast.AST | None, unit: Unit) -> "Pattern":
        """The strings that an expression in `unit` may give."""
        return cls.of(filled_in(template, unit) for template in templates(node))

    @property
    def is_any(self) -> bool:
        return self == ANY

    @property
    def is_exact(self) -> bool:
        """Whether `globs` are the names themselves."""
        return not any(WILDCARD in glob for glob in self.globs)

    def matches(self, name: str) -> bool:
        return any(_compiled(glob).fullmatch(name) if WILDCARD in glob else glob == name for glob in self.globs)


ANY, NONE = Pattern((WILDCARD,)), Pattern(())


def filled_in(template: str, unit: Unit) -> str:
    """The glob for a template that stands in `unit`."""
    package = unit.module.source.package if unit.module else unit.name
    name = "__main__" if unit.is_entry or unit.is_loose else unit.name
    return template.replace(OWN_NAME, name).replace(OWN_PACKAGE, package).replace(UNKNOWN, WILDCARD)


@cache
def _compiled(glob: str) -> re.Pattern[str]:
    return re.compile(".*".join(map(re.escape, glob.split(WILDCARD))))


def known_modules(glob: str) -> str:
    """The whole names that a dotted glob starts with: `pkg.formats` for `pkg.formats.csv_*`."""
    return glob.partition(WILDCARD)[0].rpartition(".")[0] if WILDCARD in glob else glob
