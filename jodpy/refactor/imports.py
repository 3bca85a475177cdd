"""Changes, adds and removes import statements."""

import ast
import re
from dataclasses import dataclass, field

from jodpy.analyze.codebase import imports_in
from jodpy.program.graph import Binding, Symbol, Unit
from jodpy.program.splice import Edit, splice
from jodpy.refactor.draft import Draft, Refused, is_importable, own_start
from jodpy.source.model import ALIASED, ALONE, NESTED, Import
from jodpy.source.text import Locator, line_end, line_start

_RELATIVE = re.compile(r"from\s*\.")
_Key = tuple[str, str | None]  # a name in an import statement, and what follows its `as`


@dataclass
class _Statement:
    """What is to happen to one import statement."""

    found: Import
    module: str = ""  # the new spelling of the module in `from module import ...`
    swaps: dict[_Key, str] = field(default_factory=dict)
    drops: set[_Key] = field(default_factory=set)
    after: dict[str, None] = field(default_factory=dict)


class Imports:
    """Gathers changes by statement, until `flush` turns them into edits."""

    def __init__(self, draft: Draft) -> None:
        self.draft, self.code = draft, draft.code
        self._statements: dict[tuple[Unit, int], _Statement] = {}
        self._unlisted: dict[tuple[Unit, tuple[int, int]], list[str]] = {}
        self._added: dict[Unit, tuple[int, dict[str, None]]] = {}

    def _at(self, binding: Binding) -> _Statement:
        return self._statements.setdefault((binding.statement.unit, binding.found.start), _Statement(binding.found))

    def swap(self, binding: Binding, name: str, alias: str) -> None:
        """Import `name` as `alias`, where the statement has this binding."""
        found = binding.found
        exported = found.flags & ALIASED and found.alias == found.name  # `import x as x` marks a re-export
        self._at(binding).swaps[_key(found)] = f"{name} as {alias}" if alias != name or exported else name

    def make_absolute(self, binding: Binding) -> None:
        if _RELATIVE.match(binding.statement.unit.text, binding.found.start):
            self._at(binding).module = binding.found.module

    def drop(self, binding: Binding) -> None:
        self._at(binding).drops.add(_key(binding.found))

    def is_dropped(self, unit: Unit, found: Import) -> bool:
        changed = self._statements.get((unit, found.start))
        return bool(changed and _key(found) in changed.drops)

    def add_after(self, binding: Binding, line: str) -> None:
        """Add an import in the same block as this one."""
        self._at(binding).after[line] = None

    def add(self, unit: Unit, line: str, before: int) -> None:
        """Add an import to a module's others, ahead of the offset `before`."""
        limit, lines = self._added.get(unit, (before, {}))
        self._added[unit] = min(limit, before), {**lines, line: None}

    def unlist(self, symbol: Symbol, display: tuple[int, int]) -> None:
        """Take a name out of the `__all__` list that has this span."""
        self._unlisted.setdefault((symbol.unit, display), []).append(symbol.name)

    def address(self, importer: Unit, target: Unit, like: Binding | None = None) -> str:
        """How `importer` spells `target`: relative if the import `like` is, or else if its others are."""
        if not is_importable(target):
            assert target.module
            raise Refused(
                f"{self.code.host(importer).label} would have to import {target.module.source.file}, which it cannot",
                "Move the word to an ordinary module first, with `jod move`.",
            )
        assert importer.module
        self.draft.imported[self.code.host(importer), target] = None
        imports = [each for statement in importer.statements for each in statement.part.imports]
        models = [(like.statement.unit, like.found)] if like else [(importer, each) for each in imports]
        relative = any(_RELATIVE.match(unit.text, found.start) for unit, found in models)
        if relative and (spelled := _relative(importer.module.source.package, target.name)):
            return spelled
        # A script finds its neighbours by their short names, unless it shows that it runs from higher up.
        pieces = target.name.split(".")
        endings = [".".join(pieces[start:]) for start in range(len(pieces))]
        if not any(each.module.partition(".")[0] == pieces[0] for each in imports):
            endings.reverse()
        return next(
            (each for each in endings if (self.code.loader.find(importer, each) or [])[-1:] == [target]), target.name
        )

    def flush(self) -> None:
        for (unit, _), changed in self._statements.items():
            self._rewrite(unit, changed)
        for unit, (before, lines) in self._added.items():
            add_lines(self.draft, unit, list(lines), before)
        for (unit, (start, end)), names in self._unlisted.items():
            from jodpy.refactor.lists import display_without

            self.draft.edit(unit, start, end, display_without(unit.text[start:end], names))

    def _rewrite(self, unit: Unit, changed: _Statement) -> None:
        found, text = changed.found, unit.text
        statement = text[found.start : found.end]
        if changed.drops:
            from jodpy.refactor.lists import import_without  # libcst takes longer to load than a rename to run

            statement = import_without(statement, changed.drops)
        statement = _swapped(statement, changed.swaps) if statement and changed.swaps else statement
        if changed.module:
            statement = re.sub(r"^from\s*[\w.]+\s*(?=import\b)", f"from {changed.module} ", statement)
        added = _joined(list(changed.after))
        indent, end = text[line_start(text, found.start) : found.start], line_end(text, found.end)
        if not statement and not added:
            if found.flags & NESTED and not found.flags & ALONE:
                return self.draft.edit(unit, found.start, found.end, "pass")
            return self.draft.remove(unit, found.start, found.end)
        first, *rest = [statement, *added] if statement else added
        beside = text[found.end : end]
        if indent.strip() or beside.strip()[:1] not in ("", "#"):
            return self.draft.edit(unit, found.start, found.end, "; ".join([first, *rest]))
        return self.draft.edit(unit, found.start, end, f"\n{indent}".join([first + beside, *rest]))


def add_lines(draft: Draft, unit: Unit, lines: list[str], before: int) -> None:
    """Put import statements after the last that a module has ahead of the offset `before`."""
    parts = unit.module.outline.parts if unit.module else ()
    above = [each for each in parts if each.kind in ("import", "future") and each.end <= before]
    block = "\n".join(_joined(lines))
    if above:
        at = line_end(unit.text, above[-1].end)
        draft.edit(unit, at, at, f"\n\n{block}" if above[-1].kind == "future" else f"\n{block}")
    elif unit.statements:
        first = unit.statements[0]
        at = min(own_start(first), before)
        draft.edit(unit, at, at, block + ("\n\n\n" if first.part.kind in ("function", "class") else "\n\n"))
    else:
        at = len(unit.text)
        draft.edit(unit, at, at, ("\n" if unit.text else "") + block + "\n")


def from_line(module: str, name: str, alias: str) -> str:
    return f"from {module} import {name}" + (f" as {alias}" if alias != name else "")


def still_imports(imports: Imports, unit: Unit, module: Unit) -> bool:
    """Whether an import that stays in `unit` loads `module`."""
    return any(
        module in statement.loads.get(found, ()) and not imports.is_dropped(unit, found)
        for statement in unit.statements
        for found in imports_in(statement)
    )


def _key(found: Import) -> _Key:
    return found.name or found.module, found.alias if found.flags & ALIASED else None


def _swapped(statement: str, swaps: dict[_Key, str]) -> str:
    node, locator = ast.parse(statement).body[0], Locator(statement)
    assert isinstance(node, ast.Import | ast.ImportFrom)
    named = ((each, swaps.get((each.name, each.asname))) for each in node.names)
    edits = [Edit(locator.start(each), locator.end(each), text) for each, text in named if text]
    return splice(statement, 0, len(statement), edits)


def _relative(package: str, module: str) -> str:
    here, there = package.split("."), module.split(".")
    shared = next((at for at, pair in enumerate(zip(here, there, strict=False)) if pair[0] != pair[1]), None)
    shared = min(len(here), len(there)) if shared is None else shared
    return "." * (len(here) - shared + 1) + ".".join(there[shared:]) if shared else ""


def _joined(lines: list[str]) -> list[str]:
    """The lines, with the names from one module in one statement."""
    names: dict[str, list[str]] = {}
    for line in lines:
        head, _, name = line.partition(" import ")
        joins = line.startswith("from ") and name != "*"
        names.setdefault(head if joins else line, []).extend([name] if joins else [])
    return [f"{head} import {', '.join(listed)}" if listed else head for head, listed in names.items()]
