"""Python's scoping rules: which scope each name of a part belongs to."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from jodpy.source.model import Scope

MODULE, CLASS, FUNCTION, COMPREHENSION, TYPE_PARAMETERS = range(5)


class Block:
    """A scope while it is being walked."""

    def __init__(self, kind: int, parent: Block | None, number: int, class_name: str = "") -> None:
        self.kind, self.parent, self.number = kind, parent, number
        self.private: str = class_name.lstrip("_") if kind == CLASS else parent.private if parent else ""
        self.class_name = class_name
        self.bound: set[str] = set()
        self.imported: set[str] = set()
        self.globals: set[str] = set()
        self.nonlocals: set[str] = set()
        self.sure: set[str] = set()  # bound on every path to the node being walked
        self.loops = 0
        self.queried: set[str] = set()  # the words in its queries, which a library may look up among its locals
        self.reflective = False  # it calls `locals()` or the like, so every local must stay

    @property
    def class_path(self) -> str:
        """`Outer.Inner` for the body of that class, if no function is around it. Empty for any other scope."""
        names, block = [], self
        while block.parent is not None and block.kind in (CLASS, TYPE_PARAMETERS):
            names += [block.class_name] if block.kind == CLASS else []
            block = block.parent
        return ".".join(reversed(names)) if block.parent is None else ""

    def mangle(self, name: str) -> str:
        if self.private and name.startswith("__") and not name.endswith("__"):
            return f"_{self.private}{name}"
        return name

    def holds(self, name: str) -> bool:
        return name in self.bound or name in self.imported

    def owner(self, name: str) -> Block | None:
        """The function or class that binds `name` as seen from here; None for a global."""
        block, sees_class = self, True
        while block.parent is not None:
            if block.kind != CLASS or sees_class:
                if name in block.globals:
                    return None
                if block.holds(name) and name not in block.nonlocals:
                    return block
            elif name == "__class__":
                return block
            sees_class = sees_class and block.kind == TYPE_PARAMETERS
            block = block.parent
        return None

    def statement_scope(self) -> Block:
        """Where `:=` binds."""
        block = self
        while block.kind == COMPREHENSION and block.parent:
            block = block.parent
        return block

    @contextmanager
    def branch(self) -> Iterator[set[str]]:
        """Walk code that may not run. The yielded set ends as what is sure if it does."""
        before = self.sure
        self.sure = set(before)
        inside: set[str] = set()
        yield inside
        inside |= self.sure
        self.sure = before & self.sure

    def frozen(self) -> Scope:
        names = (self.bound | self.imported) - self.globals if self.parent else set()
        return Scope(self.parent.number if self.parent else 0, self.kind == CLASS, self.kind == FUNCTION, sorted(names))
