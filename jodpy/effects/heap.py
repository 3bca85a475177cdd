"""The abstract heap: what each object and global may point to, and what has escaped to code that is not followed."""

from collections.abc import Callable, Hashable, Iterable
from functools import cached_property
from typing import TypeVar, cast

from jodpy.effects.abstract import (
    ANY,
    CELLS,
    CONSTANT,
    ITEMS,
    SHARES,
    UNKNOWN,
    AbstractObject,
    Class,
    Effects,
    Frame,
    Function,
    Known,
    ModuleObject,
    Named,
    Unknown,
    Values,
    reachable,
    within,
)
from jodpy.effects.libraries import library_of
from jodpy.effects.table import SideEffect, Table, table
from jodpy.program.graph import Statement, Symbol

T = TypeVar("T", bound=AbstractObject)


def copies(value: AbstractObject) -> bool:
    return isinstance(value, Known) and value.kind.copies


class TooMuchWork(Exception):
    """The statement has used up its steps."""


class Run:
    """The analysis of one top-level statement."""

    def __init__(self, statement: Statement, effects: Effects, steps: int) -> None:
        self.statement, self.steps = statement, steps
        self.in_body = statement.unit.is_script and statement.part.kind == "statement"
        self.effects, self.in_roots = effects, Effects()  # in a script's body, what the roots do is recorded apart
        self.in_roots.escapes = effects.escapes
        self.made: dict[Hashable, AbstractObject] = {}
        self.active: set[object] = set()  # the frames and iterators that are running
        self.answering: list[Statement] = []  # the running definitions that return a value
        self.raised: Values = set()
        self.is_blind = False  # it calls or changes an object whose origin is not known
        self.may_change_cell = False  # it assigns a part of something that was taken from a frame or an array
        self.discarded: set[object] = set()  # the expressions that stand as statements
        self.mutates = False  # an outside object, such as a list, even one of its own
        self.current_pass = object()


class Heap:
    """Points-to sets only grow, so a pass that leaves `version` as it was has reached the fixed point."""

    run: Run

    def __init__(self) -> None:
        self.version = 0
        self.roots: set[Statement] = set()  # the functions that a build asks for
        self.patched: dict[str, Values] = {}  # what stored code has assigned to outside names
        self.derived: Values = set()  # the classes that have a base
        self.has_active_objects = False  # whether there may be one that runs code when it is only subscripted
        self._named: dict[str, Named] = {}

    @cached_property
    def table(self) -> Table:
        return table()

    def step(self, count: int = 1) -> None:
        self.run.steps -= count
        if self.run.steps < 0:
            raise TooMuchWork

    def note(self, effect: SideEffect) -> None:
        self.run.effects.outside |= effect

    def configure(self, dotted: str) -> None:
        self.note(SideEffect.CONFIGURE)
        self.run.effects.outside_names.add(dotted)
        self.run.effects.configured.add(library_of(dotted))

    def may_raise(self, values: Values) -> None:
        """A handler may get these, as an exception or in one."""
        self.version += len(values - self.run.raised)
        self.run.raised |= values

    # ---- making objects ----

    def make(self, key: Hashable, create: Callable[[Statement], T]) -> T:
        """The one abstract object for all that the running statement makes at `key`."""
        if key not in self.run.made:
            self.run.made[key] = create(self.run.statement)
        return cast(T, self.run.made[key])

    def new(self, site: Hashable, kind: str, items: Iterable[AbstractObject] = ()) -> Known:
        made = self.make((site, kind), lambda maker: Known(maker, self.table.kinds[kind]))
        self.add(made, ITEMS, items)
        return made

    def container(self, site: Hashable, items: Iterable[AbstractObject]) -> Values:
        return {self.new(site, "container", items)}

    def data(self, site: Hashable, items: Iterable[AbstractObject] = ()) -> Values:
        """New lists and dicts of constants, nested to any depth, or just a constant."""
        made = self.new((site, "data"), "container", items)
        self.add(made, ITEMS, {made, CONSTANT})
        return {made, CONSTANT}

    def named(self, dotted: str) -> AbstractObject:
        self.run.effects.outside_names.add(dotted)
        if dotted.count(".") > 8 or self.is_patched(dotted):  # `x = x.parent` in a loop must end
            self.run.effects.exposes.update(reachable(self.patched.get(dotted, ()), set()))
            return UNKNOWN
        if dotted in self.table.constants:
            return CONSTANT
        if dotted not in self._named:
            self._named[dotted] = Named(dotted)
        return self._named[dotted]

    def is_patched(self, dotted: str) -> bool:
        while self.patched and dotted and dotted not in self.patched:
            dotted = dotted.rpartition(".")[0]
        return dotted in self.patched

    # ---- reading and writing ----

    def add(self, owner: AbstractObject, field: str, values: Iterable[AbstractObject]) -> None:
        held = owner.fields.setdefault(field, set())
        if added := set(values) - held:
            held |= added
            self.version += 1
            if owner.escaped:
                self.escape(added)

    def read(self, owner: AbstractObject, field: str) -> Values:
        """What a field or an attribute may hold."""
        if field == ANY:
            values = set().union(*(held for name, held in owner.fields.items() if name[0] != "<"))
        else:
            values = owner.field(field) | (owner.field(ANY) if field[0] != "<" else set())
        self.step(1 + len(values) // 16)
        if owner.maker is None or copies(owner):
            return values
        if owner.escaped:
            values.add(UNKNOWN)
        return values

    def sharing(self, owner: AbstractObject) -> list[AbstractObject]:
        found = [owner]
        for view in found:
            found += view.field(SHARES).difference(found)
        return found

    def share(self, view: AbstractObject, bases: Values) -> None:
        stored = {base for base in bases if base.maker and not isinstance(base, Function | Class)}
        outside = {base for base in bases if isinstance(base, Named) and not self.table.is_inert(base.dotted)}
        self.add(view, SHARES, stored | outside)

    def contents(self, owner: AbstractObject) -> Values:
        if copies(owner):
            return set()
        return set().union(*(self.read(part, ITEMS) for part in self.sharing(owner)))

    def write(self, owner: AbstractObject, field: str, values: Iterable[AbstractObject]) -> None:
        """Change an object, and put `values` in it."""
        self.run.mutates |= isinstance(owner, Known) or (owner.is_data and owner.maker is not self.run.statement)
        for part in self.sharing(owner):
            self.step()
            if isinstance(part, Named) or (isinstance(part, Known) and part.kind.shared):
                self.configure(part.dotted if isinstance(part, Named) else part.kind.classes[0])
                self.hand_over(values)
                continue
            if isinstance(part, Unknown):
                self.note(SideEffect.UNKNOWN)
                self.hand_over(values)
            elif copies(part) and field == ITEMS:
                self.add(part, CELLS, {value for value in values if value.is_data and not copies(value)})
            elif part.maker:
                self.add(part, field, values)
            if part.maker not in (None, self.run.statement):
                self.run.effects.changes.add(part)
                self.note_change(part)

    def note_change(self, changed: AbstractObject | Symbol) -> None:
        self.run.effects.changed_within.add((changed, frozenset(self.run.answering)))

    # ---- escape ----

    def hand_over(self, values: Iterable[AbstractObject]) -> None:
        """Outside code gets `values`, and may keep them."""
        self.run.effects.escapes.update(values)
        self.escape(values)

    def expose(self, values: Values) -> Values:
        """Unknown code gets `values`, and may change them and the data in them. Returns all of that."""
        self.hand_over(values)
        exposed = within(values)
        self.step(len(exposed))
        for found in exposed:
            if found.maker and not found.is_open:
                found.is_open = True
                self.version += 1
        self.run.effects.exposes |= exposed
        return exposed

    def escape(self, values: Iterable[AbstractObject]) -> None:
        """Mark all that can be reached from `values`, through fields and through the globals that their code names."""
        pending = list(values)
        while pending:
            found = pending.pop()
            if found.escaped or found in (CONSTANT, UNKNOWN):
                continue
            found.escaped = True
            self.version += 1
            pending += found.references()
            if isinstance(found, Frame | ModuleObject):
                pending += self.escape_globals(found)

    def escape_globals(self, code: Frame | ModuleObject) -> Values:
        """Mark the globals that this code can name as escaped, and return their values."""
        raise NotImplementedError
