"""The objects of a rehearsal. One Thing stands for every object that one place in the code makes."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from jodpy.effects import libraries
from jodpy.program.graph import Statement, Symbol, Unit

ANY = "*"  # the attribute whose name is not known


class Effects:
    """What running one top-level statement may do."""

    def __init__(self) -> None:
        self.touched: set[Thing] = set()  # objects made earlier that it may change
        self.changed: set[Thing] = set()  # those of them that it plainly does, not just hands to a library
        self.rebinds: set[Symbol] = set()
        self.subclassed: set[Thing] = set()
        self.libraries: set[str] = set()  # those whose hidden state it may change
        self.imports: dict[Unit, None] = {}  # what the functions that it calls import
        self.ran: set[Statement] = set()  # the definitions whose code it runs
        self.changed_in: set[Statement] = set()  # those that were running at a change
        self.changed_directly: set[object] = set()  # the things and symbols that it changes with none running
        self.answering: set[Statement] = set()  # those that return a value and were given no function or class
        self.raises: set[str] = set()  # the last names of what it may raise
        self.events: set[tuple[str, frozenset[Statement]]] = set()  # a call's role, and what was running
        self.imports_by_name = False
        self.closes = False

    @property
    def roles(self) -> set[str]:
        return {role for role, _ in self.events}

    def absorb(self, other: Effects) -> None:
        self.touched |= other.touched
        self.changed |= other.changed
        self.rebinds |= other.rebinds
        self.ran |= other.ran
        self.changed_in |= other.changed_in
        self.events |= other.events
        self.imports |= other.imports
        self.raises |= other.raises


class Thing:
    def __init__(self, maker: Effects | None = None) -> None:
        self.maker = maker  # of the statement that made it; None if it cannot be changed
        self.attrs: dict[str, Values] = {}
        self.items: Values = set()
        self.keys: Values = set()  # which iterating gives too, but indexing does not
        self.ties: Values = set()  # other things through which this one can be changed

    def neighbours(self) -> Iterator[Thing]:
        """All that code which has this thing can get at."""
        yield from self.items
        yield from self.keys
        yield from self.ties
        for values in self.attrs.values():
            yield from values


Values = set[Thing]

CONSTANT = Thing()  # any number, string or other immutable value


class Lost(Thing):
    """Anything that a statement which could not be followed may have made."""


class Container(Thing):
    """A list, dict, set or tuple."""


class DefaultDict(Container):
    def __init__(self, maker: Effects) -> None:
        super().__init__(maker)
        self.factories: Values = set()

    def neighbours(self) -> Iterator[Thing]:
        yield from super().neighbours()
        yield from self.factories


class Foreign(Thing):
    """The result of an outside call, together with whatever is inside it."""

    def __init__(self, maker: Effects | None, label: str, shared: bool = False) -> None:
        super().__init__(maker)
        self.label, self.shared = label, shared  # the call's dotted name; whether its library keeps it too


class Generator(Thing):
    """Lazy results. Reading them changes it, and does what its maker was said to do."""


class Library(Thing):
    """An outside module, or something reached from one by attributes alone."""

    def __init__(self, label: str) -> None:
        super().__init__()
        self.label = label

    def neighbours(self) -> Iterator[Thing]:
        return iter(())  # whatever was stored in it was stored by configuration, which is kept anyway


class StoredModule(Thing):
    def __init__(self, unit: Unit) -> None:
        super().__init__(Effects())
        self.unit = unit


class Member(Thing):
    """An attribute that no stored code defines, such as a list's `append`."""

    def __init__(self, owner: Thing, name: str) -> None:
        super().__init__()
        self.owner, self.name = owner, name
        self.ties = {owner}


class Frame(Thing):
    """The locals of a call or a class body, as attributes; or a module's top level, which has none."""

    def __init__(self, maker: Effects | None, statement: Statement, parent: Frame | None, is_top: bool = False) -> None:
        super().__init__(maker)
        self.statement, self.parent, self.is_top = statement, parent, is_top
        self.globals: set[str] = set()
        self.nonlocals: set[str] = set()
        self.unset: set[str] = set()  # parameters that were left to a default of None, and not bound since
        self.returns: Values = set()
        self.answers = False  # it has a `return` with a value
        self.generator: Generator | None = None
        self.is_class = False
        self.function: Function | None = None
        self.receivers: Values = set()  # its first argument, for `super()`
        self.running = False
        self.ran_in = 0  # the pass in which it last ran
        self.ties = {parent} if parent else set()


class Function(Thing):
    def __init__(self, maker: Effects, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda, frame: Frame) -> None:
        super().__init__(maker)
        self.node, self.statement, self.name = node, frame.statement, getattr(node, "name", "")
        self.closure = frame.parent if frame.is_class else None if frame.is_top else frame
        self.defaults: dict[str, Values] = {}
        self.cached = False  # by lru_cache, so that callers share its results

    def neighbours(self) -> Iterator[Thing]:
        yield from super().neighbours()
        yield from filter(None, [self.closure])
        for values in self.defaults.values():
            yield from values


class Class(Thing):
    def __init__(self, maker: Effects) -> None:
        super().__init__(maker)
        self.bases: Values = set()
        self.metaclasses: set[Class] = set()
        self.subclasses: Values = set()

    def neighbours(self) -> Iterator[Thing]:
        yield from super().neighbours()
        yield from self.bases
        yield from self.metaclasses

    def ancestors(self) -> list[Thing]:
        """Itself, then its bases and theirs."""
        found: list[Thing] = [self]
        seen: Values = {self}
        for each in found:
            if isinstance(each, Class):
                found += each.bases - seen
                seen |= each.bases
        return found

    def lookup(self, name: str, skip_own: bool = False) -> Values:
        """The nearest definitions of `name` along each line of bases."""
        values: Values = set()
        pending: list[Thing] = list(self.bases) if skip_own else [self]
        seen = set()
        while pending:
            each = pending.pop()
            if isinstance(each, Class) and each not in seen:
                seen.add(each)
                values |= each.attrs.get(ANY, set()) | each.attrs.get(name, set())
                pending.extend(() if name in each.attrs else each.bases)
        return values

    def outside_base(self) -> str:
        labels = sorted(each.label for each in self.ancestors() if isinstance(each, Library | Foreign))
        return labels[-1] if labels else "builtins.object"


class Instance(Thing):
    def __init__(self, maker: Effects, cls: Class) -> None:
        super().__init__(maker)
        self.cls = cls
        self.ties = {cls}


class Partial(Thing):
    """A callable with its first arguments given: a bound method, or functools.partial."""

    def __init__(self, maker: Effects | None) -> None:
        super().__init__(maker)
        self.is_method = False  # a partialmethod, which takes its instance ahead of them
        self.first: list[Values] = []
        self.spread: Values = set()

    def neighbours(self) -> Iterator[Thing]:
        yield from super().neighbours()
        for values in (*self.first, self.spread):
            yield from values


class Descriptor(Thing):
    """A property, cached_property, classmethod or staticmethod. Its functions are its items."""

    def __init__(self, maker: Effects, kind: str) -> None:
        super().__init__(maker)
        self.kind = kind


class Super(Thing):
    def __init__(self, frame: Frame) -> None:
        super().__init__()
        self.frame = frame


class Call(NamedTuple):
    """The arguments of a call, and how its result is used."""

    node: ast.AST
    frame: Frame
    positional: list[Values]
    keywords: dict[str, Values]
    spread: Values  # from `*` and `**`: these may be any parameter
    discarded: bool = False
    decorates: bool = False
    bare: bool = False  # it is written as a statement, so its author expects an effect

    def everything(self) -> Values:
        return set().union(*self.positional, *self.keywords.values(), self.spread)

    def argument(self, position: int) -> Values:
        return self.positional[position] if position < len(self.positional) else self.spread

    def text(self, position: int) -> str | None:
        """An argument's value, if it is written as a string."""
        given = getattr(self.node, "args", ()) if isinstance(self.node, ast.Call) else ()
        node = given[position] if position < len(given) else None
        return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None

    def texts(self) -> list[str]:
        """The arguments that are written as strings."""
        nodes = (
            [*self.node.args, *(each.value for each in self.node.keywords)] if isinstance(self.node, ast.Call) else []
        )
        return [each.value for each in nodes if isinstance(each, ast.Constant) and isinstance(each.value, str)]

    def given(self, *positional: Values, spread: Values | None = None) -> Call:
        """A call from the same place with other arguments."""
        return Call(self.node, self.frame, list(positional), {}, spread or set())


def definitions(values: Values) -> Values:
    return {each for each in values if isinstance(each, Function | Class | Partial | Descriptor)}


def containers(values: Values) -> Values:
    return {each for each in values if isinstance(each, Container)}


def is_frame(thing: Thing) -> bool:
    """Whether it is a data frame or an array, or something else from a library of those."""
    return isinstance(thing, Foreign) and thing.label.startswith(libraries.FRAME_LIBRARIES)


def reachable(starts: Iterable[Thing], seen: set[Thing]) -> Iterator[Thing]:
    """The things that `starts` lead to and that are not yet in `seen`, which is updated."""
    pending = list(starts)
    while pending:
        thing = pending.pop()
        if thing not in seen:
            seen.add(thing)
            yield thing
            pending.extend(thing.neighbours())
