"""Lists what runs, and in which order, when a module is the first to be loaded."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from jodpy.program.codebase import Codebase
from jodpy.program.graph import Statement, Unit
from jodpy.source.model import LATE, WEAK, Import


class Call(NamedTuple):
    """A function or a block runs up to an import inside it, and may have changed anything by then."""

    statement: Statement


# A statement runs, a module starts to load, a library is first imported, or a call is made.
Step = Statement | Unit | str | Call
Run = dict[Step, int]  # each step with its position


class Line(NamedTuple):
    """A top-level statement, as far as it matters to the order."""

    origin: Statement | None  # None for one that is new
    kind: str
    imports: Sequence[Import]


class LoadOrder:
    """To ask what a change would do, set a module's `lines` or `packages`, or the `homes` of words, beforehand."""

    def __init__(self, code: Codebase) -> None:
        self.code = code
        self.lines: dict[Unit, list[Line]] = {}
        self.packages: dict[Unit, list[Unit]] = {}
        self.homes: dict[tuple[Unit, str], Unit] = {}  # by what the links of loose words name

    def run(self, entry: Unit, guarded: bool = True, also: Statement | None = None) -> Run:
        """`guarded` takes the imports under an `if` or a `try` too. Those inside `also` are taken at the end."""
        steps: Run = {}
        waiting: list[Import] = []

        def load(unit: Unit) -> None:
            if unit not in steps:
                for package in self.packages.get(unit, self.code.loader.packages_of(unit)):
                    load(package)
            if unit in steps:
                return
            steps[unit] = len(steps)
            for link in unit.links.values():
                load(self.homes.get(link, link[0]))
            for line in self._lines(unit):
                if line.kind != "main" or unit is entry:
                    is_taken = guarded or line.kind == "import"
                    take(unit, (imported for imported in line.imports if is_taken and not imported.flags & LATE))
                    if also and line.origin is also:
                        waiting.extend(line.imports)
                    steps.setdefault(line.origin or unit, len(steps))

        def take(unit: Unit, imports: Iterable[Import]) -> None:
            for step in (step for imported in imports for step in imported_steps(self.code, unit, imported)):
                load(step) if isinstance(step, Unit) else steps.setdefault(step, len(steps))

        load(entry)
        if also:
            steps[Call(also)] = len(steps)
            take(entry, waiting)
        return steps

    def _lines(self, unit: Unit) -> list[Line]:
        if unit not in self.lines:
            unit = self.code.unit(unit.module) if unit.module else unit
            self.lines[unit] = [
                Line(statement, statement.part.kind, statement.imports) for statement in unit.statements
            ]
        return self.lines[unit]


def imported_steps(code: Codebase, unit: Unit, imported: Import) -> list[Unit | str]:
    units = [] if imported.flags & WEAK else code.loader.find(unit, imported.module, imported.name)
    if units is None:
        return [imported.module.partition(".")[0]]
    if not units:
        return []
    last, module = units[-1], units[-1].module
    names = (module.outline.exports if module else None) or () if imported.name == "*" else [imported.name]
    children = [child for name in names if name and (child := code.loader.child(last, name))]
    # One that is found under another name relies on `sys.path`, as a library does.
    return [*[imported.module] * (last.name != imported.module), last, *children]
