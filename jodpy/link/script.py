"""A built script, with what is known of where its lines came from."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from jodpy.link.carry.model import Shipment
from jodpy.link.plan import Plan
from jodpy.program.graph import Binding, Statement, Unit
from jodpy.store.dictionary import StoredWord
from jodpy.store.modules import Module

if TYPE_CHECKING:  # a program that is run from the cache needs none of the linker
    from jodpy.link.emit.emitter import Chunk
    from jodpy.link.name.naming import Names


class HeldWord(NamedTuple):
    """A stored word that is in a script."""

    full_name: str
    kind: str
    spelling: str
    module: Module
    statements: list[Statement]


_NONE = Shipment()


class Script:
    def __init__(
        self, plan: Plan, names: Names, chunks: list[Chunk], notes: list[str], shipment: Shipment = _NONE
    ) -> None:
        self.plan, self.names, self.chunks, self.notes = plan, names, chunks, notes
        self.selection = names.selection
        self.carried, self.data, self.outside_imports = shipment.carried, shipment.data, shipment.outside_imports
        self.is_shared = shipment.is_shared
        self.gone: list[str] = []  # notes on the files that were deleted after their put
        self.frames: list[Unit] = []  # the group's header and post-processor
        self.opening = 0  # how many chunks must start the file: the docstring and a `__future__` import

    @cached_property
    def code(self) -> str:
        """The script below its header."""
        return join_chunks(self.chunks)

    @property
    def roots(self) -> list[str]:
        """The names under which the script offers what was asked for."""
        return [wanted.name for wanted in self.plan.wanted.values()]

    @property
    def carried_modules(self) -> list[Module]:
        """Less those of installed distributions."""
        return [module for carried in self.carried if not carried.installed for module in carried.modules]

    @property
    def carried_words(self) -> list[StoredWord]:
        """Those of the `carried_modules`. Read this while the dictionaries are open."""
        homes = ((module.dictionary, module.name) for module in self.carried_modules)
        return [word for dictionary, name in homes if dictionary for word in dictionary.words_of(name)]

    def imports(self, *packages: str) -> bool:
        """Whether its linked code or its `carried_modules` import one of these top-level names."""
        linked = (node.found.module.partition(".")[0] for node in self.selection.kept if isinstance(node, Binding))
        carried = (top for module in self.carried_modules for top in module.outline.packages)
        return not {*linked, *carried}.isdisjoint(packages)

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
