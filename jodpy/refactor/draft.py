"""The changes of one refactoring, gathered as edits at stored positions before any is written."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from jodpy.analyze.codebase import Codebase
from jodpy.errors import JodError
from jodpy.program.graph import Statement, Symbol, Unit
from jodpy.program.splice import Edit, splice
from jodpy.source.comments import CELL_MARK
from jodpy.source.module import LOOSE, full_name
from jodpy.source.text import line_end, line_start

if TYPE_CHECKING:
    from jodpy.refactor.load_effects import LoadEffects

# Stands for lines that were cut, until the blank lines around them are settled. No Python source can hold it.
_CUT = "\0"
_CUTS = re.compile(rf"\n*(?:{_CUT}\n*)+")
_NOT_ITS_OWN = re.compile(rf"(?:.*\n(?:[ \t]*\n)|(?:.*\n)?{CELL_MARK}\d+\n)?", re.DOTALL)


class Refused(JodError):
    """A refactoring that would, or might, change what the code does."""


class Doubt(NamedTuple):
    """A place that may break, and that only `--force` gets past."""

    place: str
    line: str
    reason: str

    def __str__(self) -> str:
        return f"{self.place}: {self.reason}" + (f"\n      {self.line[:110]}" if self.line else "")


class Shift(NamedTuple):
    """A definition, and the module and name under which its users will find it."""

    old: Symbol
    unit: Unit
    name: str

    @property
    def in_place(self) -> bool:
        return self.unit is self.old.unit

    @property
    def full_name(self) -> str:
        return full_name(self.unit.name, self.name)


class Draft:
    def __init__(self, code: Codebase) -> None:
        self.code = code
        self.edits: dict[Unit, dict[Edit, None]] = {}  # ordered sets
        self.cuts: set[Statement] = set()
        self.links: dict[Unit, dict[str, str]] = {}  # the new links of loose words
        self.full_names: dict[str, str] = {}  # old to new, for groups and documents
        self.imported: dict[tuple[Unit, Unit], None] = {}  # each module that gets an import, and what it imports
        self.doubts: dict[Doubt, None] = {}
        self.notes: dict[str, None] = {}

    @cached_property
    def effects(self) -> "LoadEffects":
        from jodpy.refactor.load_effects import LoadEffects  # a rename has no use for the rehearsal

        return LoadEffects(self.code)

    def edit(self, unit: Unit, start: int, end: int, text: str) -> None:
        if unit.text[start:end] == text:
            return
        if snippet := self.code.snippets.get(unit):
            prompt = snippet.embedded.line_at(start).prompt
            text = re.sub(r"\n(?=(.?))", lambda found: f"\n{_prompt(prompt, found[1])}", text)
            start, end = map(snippet.embedded.host_offset, (start, end))
        self.edits.setdefault(self.code.host(unit), {})[Edit(start, end, text)] = None

    def edits_in(self, unit: Unit, start: int, end: int) -> list[Edit]:
        return [each for each in self.edits.get(unit, ()) if start <= each.start and start < each.end <= end]

    def remove(self, unit: Unit, start: int, end: int) -> None:
        """Take out a statement. One that shares its line leaves `pass`."""
        text = unit.text
        first, last = line_start(text, start), line_end(text, end)
        alone = not text[first:start].strip() and text[end:last].strip()[:1] in ("", "#")
        if alone and unit not in self.code.snippets:
            self.edit(unit, first, last, _CUT)
        else:
            self.edit(unit, start, end, "pass")

    def take(self, statement: Statement) -> str:
        """Cut a statement with its own comments, and return it with the edits that were made in it."""
        unit, start, end = statement.unit, own_start(statement), statement.part.end
        inside = self.edits_in(unit, start, end)
        for each in inside:
            del self.edits[unit][each]
        self.remove(unit, start, end)
        return _settled(splice(unit.text, start, end, inside) + "\n").rstrip("\n")

    def doubt(self, unit: Unit, offset: int, reason: str) -> None:
        place, line = self.code.place(unit, offset)
        self.doubt_at(place, reason, line)

    def doubt_at(self, place: str, reason: str, line: str = "") -> None:
        self.doubts[Doubt(place, line, reason)] = None

    def note(self, text: str) -> None:
        self.notes[text] = None

    def refusal(self, unit: Unit, offset: int, cause: str, remedy: str) -> Refused:
        return Refused(cause, remedy, self.code.place(unit, offset)[0])

    def relink(self, unit: Unit, old: str, new: str, target: str) -> None:
        """Make a loose word's free name `old` into `new`, which stands for the word `target`."""
        assert unit.module
        links = self.links.setdefault(unit, dict(unit.module.props.get("links", {})))
        links.pop(old, None)
        links[new] = target

    def texts(self) -> Iterator[tuple[Unit, str]]:
        """Each module that changes, with its new text."""
        for unit in {**self.edits, **self.links}:
            yield unit, _settled(splice(unit.text, 0, len(unit.text), self.edits.get(unit, ())))


def own_start(statement: Statement) -> int:
    """Where the comments that touch a statement start. Those above a blank line are about more than it."""
    found = _NOT_ITS_OWN.match(statement.unit.text, statement.part.start, statement.part.code)
    assert found
    return found.end()


def is_importable(unit: Unit) -> bool:
    """Whether an import statement can name this module's file."""
    file = unit.module.source.file if unit.module else ""
    names_it = file.removesuffix(".py").removesuffix("/__init__").replace("/", ".") == unit.name
    return names_it and not unit.name.startswith(LOOSE) and not unit.name.endswith("__main__")


def _prompt(prompt: str, first: str) -> str:
    return re.sub(r">>>|\.\.\.", "..." if first in (" ", "\t", ")") else ">>>", prompt)


def _settled(text: str) -> str:
    """Where lines were cut, the wider of the gaps around them stays."""

    def gap(found: re.Match[str]) -> str:
        if found.start() == 0:
            return ""
        return "\n" if found.end() == len(text) else max(found[0].split(_CUT))

    return _CUTS.sub(gap, text) if _CUT in text else text
