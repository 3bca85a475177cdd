"""A built script, with what is known of where its lines came from."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from jodpy.effects import libraries
from jodpy.link.carry.model import Carried, OutsideImport
from jodpy.link.emit.emitter import Chunk
from jodpy.link.header import Header, sealed
from jodpy.link.naming import Names
from jodpy.link.plan import Plan
from jodpy.program.graph import Binding, Outside, Statement, Unit
from jodpy.source.model import GUARDED, OPTIONAL, WEAK
from jodpy.store.dictionary import StoredWord
from jodpy.store.modules import Module


class HeldWord(NamedTuple):
    """A stored word that is in a script."""

    full_name: str
    kind: str
    spelling: str
    module: Module
    statements: list[Statement]


class Script:
    def __init__(self, plan: Plan, names: Names, header: Header, chunks: list[Chunk], notes: list[str]) -> None:
        self.plan, self.names, self.header, self.chunks, self.notes = plan, names, header, chunks, notes
        self.selection = names.selection
        self.carried: list[Carried] = []
        self.frames: list[Unit] = []  # the group's header and post-processor
        self.opening = 0  # how many chunks must start the file: the docstring and a `__future__` import

    @cached_property
    def outside_imports(self) -> list[OutsideImport]:
        found = []
        for node in self.selection.kept:
            if not isinstance(node, Binding) or node.found.flags & WEAK:
                continue
            target, unit = self.selection.resolver.target(node), node.statement.unit
            if isinstance(target, Outside) and target.module != "__main__" and not libraries.is_standard(target.module):
                assert unit.module
                optional = bool(node.found.flags & OPTIONAL) or unit in self.selection.importing.strict
                dotted = f"{target.module}.{target.name}".rstrip(".")
                found.append(OutsideImport(dotted, unit.module, optional, bool(node.found.flags & GUARDED)))
        return list(dict.fromkeys(found))

    @cached_property
    def code(self) -> str:
        """The script below its header."""
        return join_chunks(self.chunks)

    @cached_property
    def text(self) -> str:
        """The whole file, minimized if the recipe says so."""
        if self.header.recipe.minimized:
            from jodpy.link.minimize import minimize

            return sealed(f"{self.header.text()}\n{minimize(self.code)}")
        return sealed(f"{self.header.text()}\n\n{self.code}")

    def __str__(self) -> str:
        return self.text

    @property
    def roots(self) -> list[str]:
        """The names under which the script offers what was asked for."""
        return [wanted.name for wanted in self.plan.wanted.values()]

    @cached_property
    def words(self) -> list[HeldWord]:
        """In the script's order. Read this while the dictionaries are open."""
        by_part: dict[Module, dict[int, list[StoredWord]]] = {}
        held: dict[tuple[Module, str], HeldWord] = {}
        for statement in (chunk.statement for chunk in self.chunks if chunk.statement):
            module = statement.unit.module
            if module is None or module.dictionary is None:
                continue
            if module not in by_part:
                by_part[module] = {}
                for word in module.dictionary.words_of(module.name):
                    for number in word.parts:
                        by_part[module].setdefault(number, []).append(word)
            for word in by_part[module].get(statement.number, ()):
                spelling = self.names.of(self.names.resolver.own_symbol(statement.unit, word.name))
                held.setdefault(
                    (module, word.name), HeldWord(word.full_name, word.kind, spelling, module, [])
                ).statements.append(statement)
        return list(held.values())

    def placed(self) -> Iterator[tuple[int, Chunk]]:
        """Each chunk with the number of its first line in `code`."""
        return placed_chunks(self.chunks)


def join_chunks(chunks: Sequence[Chunk]) -> str:
    return "".join("\n" * (chunk.gap if position else 0) + chunk.text + "\n" for position, chunk in enumerate(chunks))


def placed_chunks(chunks: Sequence[Chunk]) -> Iterator[tuple[int, Chunk]]:
    line = 1
    for position, chunk in enumerate(chunks):
        line += chunk.gap if position else 0
        yield line, chunk
        line += chunk.text.count("\n") + 1
