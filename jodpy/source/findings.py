"""What a walk of one statement finds, and which of its names turn out to be globals."""

import ast
from typing import Any, NamedTuple

from jodpy.source.model import GUARDED, LOCAL, PINNED, READ, STORE, SUPPLIED, Clue, Definition, Detail, Import, Ref
from jodpy.source.scopes import CLASS, FUNCTION, MODULE, Block
from jodpy.source.text import Locator


class Seen(NamedTuple):
    """A name whose scope is not known until the walk ends."""

    block: Block
    name: str
    where: list[Any] | tuple[int, int]  # the chain's nodes, or the span of a bare name
    flags: int
    locator: Locator
    head_of: ast.AST | None
    was_bound: bool


class SeenMethod(NamedTuple):
    name: str  # with its class
    node: ast.FunctionDef | ast.AsyncFunctionDef
    branches: int


class Findings:
    def __init__(self) -> None:
        self.module = Block(MODULE, None, 0)
        self.blocks = [self.module]
        self.seen: list[Seen] = []
        self.imports: list[Import] = []
        self.definitions: dict[int, Definition] = {}  # by position in `seen`
        self.methods: list[SeenMethod] = []
        self.branches = 0
        self.clues: list[Clue] = []
        self.annotations: list[tuple[int, int]] = []
        self.debug_fields: list[tuple[int, int, int]] = []

    def detail(self) -> Detail:
        refs: list[Ref] = []
        definitions = []
        for position, seen in enumerate(self.seen):
            flags = self._global_flags(seen)
            if flags is None:
                continue
            if position in self.definitions:
                definitions.append(self.definitions[position]._replace(ref=len(refs)))
            refs.append(self._ref(seen, flags))
        return Detail(
            refs,
            [block.frozen() for block in self.blocks],
            [self._settled(imported) for imported in self.imports],
            definitions,
            self.clues,
            self.annotations,
            self.debug_fields,
            self.branches,
        )

    def _global_flags(self, seen: Seen) -> int | None:
        """The flags of this occurrence if the linker must know of it."""
        owner = seen.block.owner(seen.name)
        if owner is None:
            return seen.flags
        if owner.kind == CLASS:
            # A class body falls back on the global until it has bound the name itself.
            if not seen.flags & READ or seen.flags & SUPPLIED or seen.name == "__class__":
                return None
            if seen.was_bound or seen.flags & STORE or owner is not seen.block:
                return seen.flags & ~STORE | PINNED | GUARDED
            return seen.flags
        return seen.flags | LOCAL if self._only_imported(owner, seen.name) else None

    def _only_imported(self, block: Block, name: str) -> bool:
        if block.kind != FUNCTION or name in block.bound or name in block.queried or block.reflective:
            return False
        return not any(name in block.nonlocals for block in self.blocks)

    def _settled(self, found: Import) -> Import:
        local = found.scope and self._only_imported(self.blocks[found.scope], found.alias)
        return found._replace(flags=found.flags | LOCAL) if local else found

    def _ref(self, seen: Seen, flags: int) -> Ref:
        block, locator = seen.block, seen.locator
        if block is not self.module:
            flags &= ~SUPPLIED
        if isinstance(seen.where, tuple):
            return Ref((seen.name,), seen.where, flags, block.number, 0)
        chain = [seen.name, *(block.mangle(node.attr) for node in seen.where[1:])]
        spans = [edge for node in seen.where for edge in (locator.start(node), locator.end(node))]
        return Ref(chain, spans, flags, block.number, locator.end(seen.head_of) if seen.head_of else 0)
