"""Names the distributions that a script needs: those declared or installed, never a guess."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING

from jodpy.effects import libraries
from jodpy.errors import UsageError
from jodpy.link.select import Selection
from jodpy.program.graph import Binding, Outside, Unit
from jodpy.source.model import GUARDED, OPTIONAL, WEAK

if TYPE_CHECKING:
    from importlib.metadata import Distribution


def requirements(selection: Selection, declared: Sequence[str]) -> tuple[list[str], list[str]]:
    """The requirements, and the top-level imports that none of them is known to supply."""
    chosen = {_project(each): each for each in declared}
    entry = selection.loader.entry
    for each in entry.module.outline.requirements if entry and entry.module else ():
        chosen.setdefault(_project(each), each)
    unknown = set()
    for unit, dotted, guarded in sorted(set(_needed_imports(selection)), key=lambda each: (each[1], each[0].name)):
        assert unit.module
        top, dictionary = dotted.partition(".")[0], unit.module.dictionary
        own = {_project(each): each for each in unit.module.outline.requirements}
        listed = dictionary.about().get("requires", {}).get(top) if dictionary else None
        found = (
            [listed]
            if listed
            else _installed(dotted) or [each for each in [_project(top)] if each in own or each in chosen]
        )
        for each in found:
            chosen.setdefault(_project(each), own.get(_project(each), each))
        if not found and not guarded:  # under a test of the version or platform, it is for another one
            unknown.add(top)
    return [chosen[key] for key in sorted(chosen)], sorted(unknown)


def check_requirement(text: str) -> None:
    from packaging.requirements import InvalidRequirement, Requirement

    try:
        Requirement(text)
    except InvalidRequirement:
        raise UsageError(f"--require {text!r} is not a requirement", "Give one such as `pandas>=2`.") from None


def _needed_imports(selection: Selection) -> Iterator[tuple[Unit, str, bool]]:
    for node in selection.kept:
        if isinstance(node, Binding) and not node.found.flags & (OPTIONAL | WEAK):
            target, unit = selection.resolver.target(node), node.statement.unit
            if not isinstance(target, Outside) or unit in selection.importing.strict or target.module == "__main__":
                continue
            if not libraries.is_standard(target.module):
                yield unit, f"{target.module}.{target.name}".rstrip("."), bool(node.found.flags & GUARDED)


def _project(requirement: str) -> str:
    return re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", requirement.strip(), maxsplit=1)[0]).lower()


@cache
def _installed(dotted: str) -> list[str]:
    """The distributions from an index that hold this module."""
    import importlib.metadata

    pieces = dotted.split(".")
    likely = list(importlib.metadata.distributions(name=pieces[0]))
    for candidates in (likely, importlib.metadata.distributions()):
        depths = {each: _depth(each, pieces) for each in candidates}
        if deepest := max(depths.values(), default=0):
            # One installed from a folder or a URL may share its name with a stranger's package.
            return sorted(
                {each.name for each in depths if depths[each] == deepest and not each.read_text("direct_url.json")}
            )
    return []


def _depth(distribution: "Distribution", pieces: list[str]) -> int:
    """How many leading pieces of a dotted name are in the distribution. Namespace packages have several."""
    record = "\n" + (distribution.read_text("RECORD") or "")
    for depth in range(len(pieces), 0, -1):
        if re.search(rf"\n{re.escape('/'.join(pieces[:depth]))}(/|\.py,|\.[\w.-]*(so|pyd),)", record):
            return depth
    return int(pieces[0] in (distribution.read_text("top_level.txt") or "").split())
