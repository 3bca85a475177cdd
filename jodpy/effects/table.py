"""Reads outside.toml, which lists by exact name all that jodpy knows of code that is not stored."""

import tomllib
from enum import Flag, auto
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from jodpy.program.stdlib import is_standard


class SideEffect(Flag):
    """How code reaches beyond the program's own objects."""

    NONE = 0
    ENVIRONMENT = auto()  # reads the clock, the environment or facts about the machine
    INPUT = auto()  # reads files
    ARGUMENTS = auto()  # takes the command line, or what the user types
    DRAW = auto()  # advances a library's random numbers
    LOG = auto()
    OUTPUT = auto()  # prints or shows something
    WRITE = auto()  # changes files, uses the network or runs a program
    CONFIGURE = auto()  # changes how a library behaves from then on
    UNKNOWN = auto()  # anything at all

    READS = ENVIRONMENT | INPUT | ARGUMENTS
    ACTS = ARGUMENTS | DRAW | LOG | OUTPUT | WRITE | CONFIGURE | UNKNOWN


class OutsideCall(NamedTuple):
    """What a call does. The top of outside.toml explains the fields."""

    does: SideEffect = SideEffect.NONE
    uses: str = "inspects"
    calls: str = ""
    gives: str = "value"
    lazy: bool = False
    changes: bool = False
    shares: str = ""
    unless: tuple[str, ...] = ()
    positional: int | None = None
    unlisted_with: tuple[str, ...] = ()
    state: str = ""
    assigns: str = ""
    evaluates: bool = False
    files: bool | str = False

    @property
    def is_harmless(self) -> bool:
        return not self.does & SideEffect.ACTS and not self.changes


UNLISTED = OutsideCall(SideEffect.UNKNOWN)


class ObjectKind(NamedTuple):
    """Outside classes whose instances the analysis treats alike."""

    name: str
    classes: tuple[str, ...] = ()
    plain: bool = False
    complete: bool = False
    frozen: bool = False
    shared: bool = False
    consumed: bool = False
    copies: bool = False
    state: str = ""
    does: SideEffect = SideEffect.NONE


class Table:
    def __init__(self, data: dict[str, Any]) -> None:
        self.calls: dict[str, OutsideCall] = {}
        for group in data["calls"]:
            names = _names(group.pop("names"))
            self.calls |= dict.fromkeys(names, OutsideCall(**_fields(group)))
        self.kinds = {name: ObjectKind(name, **_fields(fields)) for name, fields in data["kinds"].items()}
        self.bases = {name: kind for kind, names in data["bases"].items() for name in _names(names)}
        errors = _names(data["bases"]["exception"])
        self.calls |= dict.fromkeys(errors, OutsideCall(uses="holds", gives="exception"))
        self.constants = frozenset(_names(data["constants"]))
        self.inert = frozenset(_names(data["inert"]))
        self.modelled = frozenset(_names(data["modelled"]))
        self.opens = frozenset(name for name in self.modelled if name.endswith(".open"))
        self.owners = frozenset(name.rpartition(".")[0] for name in self.calls)
        self.generators = frozenset(call.state for call in self.calls.values() if call.does & SideEffect.DRAW)
        self._computing = frozenset(data["computing"].split())
        self._confined = frozenset(data["confined"].split())
        self.steers_imports = frozenset(data["steers_imports"].split())
        self.pervasive = frozenset(data["pervasive"].split())
        self.stateless = frozenset(data["stateless"].split())
        self.surroundings = frozenset(data["surroundings"].split())
        self.hooks = frozenset(data["hooks"].split())
        self._methods: dict[tuple[str, str], list[str]] = {}

    def methods(self, kind: ObjectKind, name: str) -> list[str]:
        """The listed methods that `name` may be on an object of this kind. Of those that do the same, one."""
        if (kind.name, name) not in self._methods:
            found = [f"{owner}.{name}" for owner in kind.classes]
            distinct = {self.calls.get(dotted): dotted for dotted in found if self.is_inert(dotted)}
            self._methods[kind.name, name] = list(distinct.values())
        return self._methods[kind.name, name]

    def only_computes(self, dotted: str) -> bool:
        top, owner = dotted.partition(".")[0], dotted.rpartition(".")[0]
        return top in self.stateless or (top if is_standard(top) else owner) in self._computing

    def is_confined(self, dotted: str) -> bool:
        """Whether an unlisted call can change only files, servers, the environment and its own library."""
        return not {dotted, dotted.partition(".")[0]}.isdisjoint(self._confined | self._computing)

    def is_inert(self, dotted: str) -> bool:
        """Whether it names a function, a type or the like, on which an operator or a listed call has no effect."""
        return dotted in self.inert or dotted in self.calls or dotted in self.bases or dotted in self.modelled


def _names(text: str) -> list[str]:
    """`a.b: c d` stands for `a.b.c` and `a.b.d`, and `a, b: c` for `a.c` and `b.c`."""
    names: list[str] = []
    owners: list[str] = []
    previous = ""
    for word in text.split():
        if word[-1] in ",:":
            owners = [*owners, word[:-1]] if previous.endswith(",") else [word[:-1]]
        else:
            names += [f"{owner}.{word}" for owner in owners]
        previous = word
    return names


def _fields(fields: dict[str, Any]) -> dict[str, Any]:
    converted = {key: tuple(value) if isinstance(value, list) else value for key, value in fields.items()}
    return converted | {"does": SideEffect[fields.get("does", "none").upper()]}


@cache
def table() -> Table:
    return Table(tomllib.loads(Path(__file__).with_name("outside.toml").read_text("utf-8")))


def outside_call(dotted: str) -> OutsideCall:
    """What calling the outside function or method of this name does. A method is named by its class."""
    return table().calls.get(dotted, UNLISTED)


@cache
def mutating_methods() -> frozenset[str]:
    """The methods that change a built-in container."""
    owners = table().kinds["container"].classes
    changing = (dotted.rpartition(".") for dotted, call in table().calls.items() if call.changes)
    return frozenset(name for owner, _, name in changing if owner in owners)


def is_plain_definer(dotted: str) -> bool:
    """Whether a decorator, base or metaclass is known not to register the definition that it is given."""
    return table().is_inert(dotted) and not table().calls.get(dotted, OutsideCall()).does
