"""Abstract objects. Each stands for all the objects that one statement makes at one place in the code."""

from __future__ import annotations

import ast
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import NamedTuple

from jodpy.effects.libraries import is_known
from jodpy.effects.table import ObjectKind, SideEffect
from jodpy.program.graph import Statement, Symbol, Unit
from jodpy.program.syntax import FunctionNode

# Fields other than attributes. No identifier starts with `<`.
ITEMS = "<items>"  # a container's keys and values, what an iterator yields, a record's fields
CELLS = "<cells>"  # what was put in a frame or an array, which mostly copies it but may hold it
SHARES = "<shares>"  # the objects whose memory it may share, which change when it does
TARGETS = "<targets>"  # the callables behind a wrapper, or a defaultdict's factory
SETTERS = "<setters>"  # a property's setter and deleter
RETURNS = "<returns>"
SPREAD = "<spread>"  # arguments whose position is not known
BASES = "<bases>"
METACLASS = "<metaclass>"
OWNER = "<owner>"  # an instance's class, or the frame around a function or a frame
ANY = "*"  # an attribute whose name is computed

STORED = "a stored method"  # the origin of an unknown call that may run one

# The special methods whose calls are followed.
_FOLLOWED = frozenset({"__init__", "__post_init__", "__call__", "__init_subclass__", "__class_getitem__"})


class AbstractObject:
    def __init__(self, maker: Statement | None = None) -> None:
        self.maker = maker  # None if it cannot change
        self.fields: dict[str, Values] = {}  # what each may point to
        self.escaped = False  # code that is not followed can reach it, and may have put anything in it
        self.is_open = False  # unknown code was given it, and may have changed how it behaves

    def field(self, name: str) -> Values:
        return self.fields.get(name, set())

    @property
    def is_data(self) -> bool:
        """Whether it is a changeable object that holds state, as opposed to a function or a class."""
        return self.maker is not None and isinstance(self, Known | Instance | Lazy | Unknown)

    @property
    def is_foreign(self) -> bool:
        """Whether it comes from a library of which nothing is known."""
        return isinstance(self, Unknown) or (isinstance(self, Named) and not is_known(self.dotted))

    def references(self) -> Values:
        return set().union(*self.fields.values())

    def parts(self) -> Values:
        """The objects in it. A function has only its attributes, and an instance's class is no part of it."""
        if isinstance(self, Class | Frame):
            return set()
        if isinstance(self, Function):
            return set().union(*(held for name, held in self.fields.items() if name[0] != "<"))
        return set().union(*(held for name, held in self.fields.items() if name != OWNER))


Values = set[AbstractObject]


class Known(AbstractObject):
    """An instance of an outside class that the table lists, such as a list or a data frame."""

    def __init__(self, maker: Statement | None, kind: ObjectKind) -> None:
        super().__init__(None if kind.frozen or kind.shared else maker)
        self.kind = kind


class Unknown(AbstractObject):
    """What unknown code gave, with all that is inside it. It may be any object that has escaped."""

    def __init__(self, maker: Statement | None, origin: str = "") -> None:
        super().__init__(maker)
        self.origin, self.is_open = origin, True


class Named(AbstractObject):
    """An outside module, or what is reached from one by attributes alone."""

    def __init__(self, dotted: str) -> None:
        super().__init__()
        self.dotted = dotted


class ModuleObject(AbstractObject):
    def __init__(self, unit: Unit) -> None:
        super().__init__()
        self.unit = unit


class Frame(AbstractObject):
    """The variables of a call, a comprehension or a class body. A module's top level has none."""

    def __init__(self, maker: Statement | None, code: Statement, node: ast.AST | None, parent: Frame | None) -> None:
        super().__init__(maker)
        self.code, self.node, self.parent = code, node, parent if parent and parent.node else None
        self.fields[OWNER] = {self.parent} if self.parent else set()
        self.globals: set[str] = set()
        self.nonlocals: set[str] = set()
        self.last_run: object = None

    def enclosing(self) -> Iterator[Frame]:
        """Itself, then the frames whose variables it can see."""
        frame: Frame | None = self
        while frame:
            if frame is self or not isinstance(frame.node, ast.ClassDef):
                yield frame
            frame = frame.parent


class Function(AbstractObject):
    def __init__(self, maker: Statement, node: FunctionNode, closure: Frame) -> None:
        super().__init__(maker)
        self.node, self.closure = node, closure
        self.fields[OWNER] = {closure}


class Class(AbstractObject):
    def __init__(self, maker: Statement) -> None:
        super().__init__(maker)
        self.surely_defined: set[str] = set()  # attributes that hide those of its bases
        self.is_dataclass = False

    def ancestors(self) -> list[AbstractObject]:
        found: list[AbstractObject] = [self]
        for ancestor in found:
            found += ancestor.field(BASES).difference(found)
        return found

    def methods(self) -> set[str]:
        """The attributes that may be code, apart from the special methods that are followed."""
        attributes = (pair for owner in self.ancestors() if isinstance(owner, Class) for pair in owner.fields.items())
        return {name for name, values in attributes if name[0] != "<" and any(map(_may_be_code, values))} - _FOLLOWED

    def metaclasses(self) -> Values:
        return set().union(*(ancestor.field(METACLASS) for ancestor in self.ancestors()))


class Instance(AbstractObject):
    """An instance of a stored class."""

    def __init__(self, maker: Statement, cls: Class) -> None:
        super().__init__(maker)
        self.cls = cls
        self.fields[OWNER] = {cls}


class Wrapper(AbstractObject):
    """A callable or a descriptor around its TARGETS, with any arguments that it adds.

    Its role is method, partial, cache, property, cached_property, classmethod, staticmethod or default_factory.
    """

    def __init__(self, maker: Statement | None, role: str) -> None:
        super().__init__(maker)
        self.role = role


class Lazy(AbstractObject):
    """A generator, a coroutine, an iterator or a dict's view. Its work is done whenever it is read."""

    def __init__(self, maker: Statement, resume: Callable[[Lazy], Values]) -> None:
        super().__init__(maker)
        self.resume = resume


class Super(AbstractObject):
    """`super()`, for the receivers in its OWNER."""


CONSTANT = AbstractObject()  # any number, string, date or other value that holds nothing changeable
UNKNOWN = Unknown(None)
OUTSIDE_CLASS = AbstractObject()  # any base class that is not stored


def _may_be_code(value: AbstractObject) -> bool:
    return value is not CONSTANT and not (isinstance(value, Known) and value.kind.complete)


class Call(NamedTuple):
    """The arguments of a call. An operation without any is a Call too, for its place."""

    site: Hashable  # stands for the place in the code, and the frame that runs it
    positional: tuple[Values, ...] = ()
    keywords: tuple[tuple[str, Values], ...] = ()
    spread: Values | frozenset[AbstractObject] = frozenset()  # from `*` and `**`: these may be any parameter
    node: ast.Call | None = None  # as written, if the arguments are those in the text
    frame: Frame | None = None

    def everything(self) -> Values:
        return set(self.spread).union(*self.positional, *(values for _, values in self.keywords))

    def rest(self) -> Values:
        """All but the first argument."""
        return self._replace(positional=self.positional[1:]).everything()

    def argument(self, position: int) -> Values:
        """All that the argument at this position may be, though it may be given by name."""
        if position < len(self.positional):
            return self.positional[position]
        return self._replace(positional=()).everything()

    def may_have(self, keywords: tuple[str, ...]) -> bool:
        """Whether one of these keywords may be given."""
        may_be_spread = self.spread and (self.node is None or any(item.arg is None for item in self.node.keywords))
        return bool(keywords and may_be_spread) or any(name in keywords for name, _ in self.keywords)

    def literal(self, position: int, keyword: str = "") -> str | None:
        """An argument's value, if it is written as a string."""
        if self.node is None or self.spread:
            return None
        unwritten = len(self.positional) - len(self.node.args)  # such as a method's receiver
        written = [node for index, node in enumerate(self.node.args, unwritten) if index == position]
        written += [item.value for item in self.node.keywords if item.arg == keyword]
        value = written[0].value if written and isinstance(written[0], ast.Constant) else None
        return value if isinstance(value, str) else None

    def given(self, *positional: Values, spread: Iterable[AbstractObject] = ()) -> Call:
        """A call from the same place with other arguments."""
        return Call(self.site, positional, (), set(spread), None, self.frame)

    def after(self, *first: Values) -> Call:
        """The same call with these arguments put in front."""
        return self._replace(positional=(*first, *self.positional))


class Effects:
    """All that running one top-level statement may do."""

    def __init__(self) -> None:
        self.outside = SideEffect.NONE
        self.changes: Values = set()  # objects that other statements made
        self.rebinds: set[Symbol] = set()  # globals that it binds from a function, or from another module
        self.reads: set[Symbol] = set()
        self.touches: Values = set()  # objects that it reads, and so might change or keep alive unseen
        self.makes_behaviour = False  # it makes an instance with methods, which a library may call
        self.escapes: Values = set()  # what outside code may hold on to
        self.exposes: Values = set()  # what unknown code is given, and may change
        self.subclassed: Values = set()
        self.imports: dict[Unit, None] = {}  # what the functions that it calls import
        self.ran: set[Statement] = set()  # the definitions whose code it runs
        self.raises: set[str] = set()  # the last names of what its `raise` and `assert` statements raise
        self.outside_names: set[str] = set()  # the outside names that it calls or reads
        self.patches: set[str] = set()  # outside names that it assigns
        self.unknown_calls: dict[str, None] = {}  # by name, or by the call that gave the callee
        self.commands: set[str] = set()  # those that may be methods of a library's own objects, and give no result
        self.configured: set[str] = set()  # the libraries that it surely sets up
        self.states: set[str] = set()  # the libraries whose hidden state it may change, short of configuring them
        self.sites: dict[ast.AST, str] = {}  # each written call of outside code, or assignment to it, with its name
        # Each changed object or global, with the running functions that return a value.
        self.changed_within: set[tuple[AbstractObject | Symbol, frozenset[Statement]]] = set()

    def __or__(self, other: Effects) -> Effects:
        both = Effects()
        vars(both).update({name: value | getattr(other, name) for name, value in vars(self).items()})
        return both

    @property
    def is_inert(self) -> bool:
        """Whether it only computes values from what it names."""
        return not (self.outside or self.changes or self.rebinds or self.raises or self.ran)

    @property
    def configures(self) -> bool:
        """Whether it may change what a library does, or what a later import gives."""
        return bool(self.outside & (SideEffect.CONFIGURE | SideEffect.UNKNOWN))


def reachable(
    starts: Iterable[AbstractObject],
    seen: Values,
    through: Callable[[AbstractObject], Values] = AbstractObject.references,
) -> Iterator[AbstractObject]:
    """The objects that `starts` lead to and that are not yet in `seen`, which is updated."""
    pending = list(starts)
    while pending:
        if (found := pending.pop()) not in seen:
            seen.add(found)
            yield found
            pending += through(found)


def within(values: Iterable[AbstractObject]) -> Values:
    """These objects, and their parts to any depth."""
    return set(reachable(values, set(), AbstractObject.parts))
