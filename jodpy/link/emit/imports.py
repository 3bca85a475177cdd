"""Writes what is left of an import statement once stored code is part of the script."""

import json
from collections.abc import Iterator, Sequence
from itertools import chain, groupby

from jodpy.link.name.naming import Names
from jodpy.program import stdlib
from jodpy.program.graph import Binding, Missing, Outside, Statement, Symbol
from jodpy.source.model import NESTED, WEAK, Import

LINE_LENGTH = 100


class ImportWriter:
    def __init__(self, names: Names, star_helper: Symbol | None) -> None:
        self.names, self.layout, self.resolver = names, names.layout, names.resolver
        self.star_helper = star_helper  # None if stars of unknown content can stay as they are

    def is_untouched(self, statement: Statement, imports: Sequence[Import]) -> bool:
        """Whether an import inside a block can stay as it was written."""
        if any(self.resolver.imported_module(statement, found) is not None or found.name == "*" for found in imports):
            return False
        if imports[0].module.partition(".")[0] == statement.unit.name.partition(".")[0] and not imports[0].flags & WEAK:
            return False  # it may be relative
        globals_ = [found for found in imports if not found.scope and not found.flags & WEAK]
        return all(self.names.of(self.resolver.binding(statement, found).symbol) == found.alias for found in globals_)

    def lines(self, statement: Statement, imports: Sequence[Import]) -> list[str]:
        """Simple statements that do what the script needs of these names of one import."""
        lines: list[str] = []
        for found in imports:
            if found.flags & WEAK:
                continue
            bindings = self.kept_bindings(statement, found)
            if found.name == "*" and self.resolver.imported_module(statement, found) is None:
                lines += self._outside_star(found, bindings)
            else:
                lines += [line for binding in bindings for line in self._binding(binding)]
        return joined_imports(lines)

    def kept_bindings(self, statement: Statement, found: Import) -> list[Binding]:
        kept = [binding for binding in self.layout.content.get(statement, ()) if binding.found == found]
        return sorted(kept, key=lambda binding: binding.name)

    def binds(self, binding: Binding) -> bool:
        """Whether the script has a line that binds this name, as opposed to using its source directly."""
        if isinstance(self.resolver.target(binding), Outside):
            return True
        symbol = binding.symbol
        return not self.resolver.module_of(symbol) and self.names.merger.canonical(symbol) is symbol

    def _binding(self, binding: Binding) -> Iterator[str]:
        symbol, target, names = binding.symbol, self.resolver.target(binding), self.names
        if isinstance(target, Outside):
            yield from outside_import(target, names.of(symbol))
        elif isinstance(target, Missing):
            yield _failure(target)
        elif isinstance(target, Symbol) and self.binds(binding):
            new, old = names.of(symbol), names.of(target)
            is_sure = any(target.name in binder.part.sure for binder in target.binders) or target.constant
            if binding.found.name == "*" and not is_sure:
                yield f'"{old}" in globals() and globals().update({new}={old})'  # a star takes only what is there
            else:
                yield f"{new} = {old}"

    def _outside_star(self, found: Import, bindings: list[Binding]) -> list[str]:
        if not bindings:
            return [f"__import__({json.dumps(found.module)})"] if found.flags & NESTED else []
        if stdlib.star_names(found.module) is not None:
            return [line for binding in bindings for line in self._binding(binding)]
        if self.star_helper is None:
            return [f"from {found.module} import *"]
        spellings = {binding.name: self.names.of(binding.symbol) for binding in bindings}
        arguments = f"{json.dumps(found.module)}, {json.dumps(spellings, ensure_ascii=False)}"
        return [f"{self.names.of(self.star_helper)}({arguments})"]


class ImportBlock:
    """The imports at the top of a script."""

    def __init__(self) -> None:
        self._lines: dict[str, str] = {}  # each plain line, and the same with its comments

    def __contains__(self, line: str) -> bool:
        return line in self._lines

    def add(self, line: str, above: str, beside: str) -> None:
        if self._lines.get(line, line) == line:
            self._lines[line] = above + line + beside

    def paragraphs(self) -> Iterator[str]:
        """The standard library's, sorted; then the others in their order, which can matter to them."""
        standard = [line for line in self._lines if stdlib.is_standard(line.split()[1])]
        standard.sort(key=lambda line: (line.startswith("from "), line.split()[1], line))
        for lines in filter(None, (standard, [line for line in self._lines if line not in standard])):
            runs = groupby(lines, key=lambda line: self._lines[line] == line)
            written = (
                map(wrapped, joined_imports(list(run))) if plain else map(self._lines.get, run) for plain, run in runs
            )
            yield "\n".join(filter(None, chain.from_iterable(written)))


def _failure(target: Missing) -> str:
    if target.is_module:
        return f"raise ModuleNotFoundError({json.dumps(f'No module named {target.what!r}')}, name={target.what!r})"
    module, _, name = target.what.rpartition(".")
    return f"raise ImportError({json.dumps(f'cannot import name {name!r} from {module!r}')}, name={module!r})"


def wrapped(line: str) -> str:
    start, _, names = line.partition(" import ")
    if len(line) <= LINE_LENGTH or not line.startswith("from "):
        return line
    return f"{start} import (\n" + "".join(f"    {name},\n" for name in names.split(", ")) + ")"


def outside_import(target: Outside, name: str) -> list[str]:
    if target.name:
        return [f"from {target.module} import {target.name}" + ("" if name == target.name else f" as {name}")]
    if name == target.dotted:
        return [f"import {target.module}"]
    # `import a.b` cannot bind `a` under another name in one step.
    return [f"import {target.module} as {name}", *([] if target.whole else [f"import {target.top} as {name}"])]


def joined_imports(lines: Sequence[str]) -> list[str]:
    """Neighbouring imports from one module as one statement."""
    joined: list[str] = []
    for line in lines:
        start, _, name = line.partition(" import ")
        if (
            line.startswith("from ")
            and name != "*"
            and joined
            and joined[-1].startswith(f"{start} import ")
            and "*" not in joined[-1]
        ):
            joined[-1] += f", {name}"
        else:
            joined.append(line)
    return joined
