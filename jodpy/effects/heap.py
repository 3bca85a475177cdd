"""The state of a rehearsal: what each global and object may hold, and what the running statement did."""

from collections.abc import Callable, Hashable
from typing import NoReturn, TypeVar, cast

from jodpy.effects import libraries
from jodpy.effects.things import (
    Container,
    Effects,
    Foreign,
    Instance,
    Library,
    Lost,
    Member,
    StoredModule,
    Thing,
    Values,
    is_frame,
)
from jodpy.program.graph import Statement, Symbol, Unit

T = TypeVar("T", bound=Thing)

LOST_TRACK = "lost"  # the role of a statement that could not be followed

# Steps for one top-level statement. Of one that needs more, the worst is assumed.
_BUDGET = 40_000


class CannotFollow(Exception):
    pass


class Run:
    """One top-level statement being rehearsed."""

    def __init__(self, statement: Statement, out_of_turn: bool) -> None:
        self.statement, self.out_of_turn = statement, out_of_turn
        self.effects = Effects()
        self.stack: list[Statement] = []  # the definitions whose functions are running
        self.building: Values = set()  # classes whose metaclass is at work
        self.made: dict[Hashable, Thing] = {}
        self.catching = 0  # how many `try` blocks it is in
        self.raised: Values = set()  # within those
        self.passes = 0
        self.steps = statement.part.code - statement.part.end  # a long statement gets a step for each character too
        self.repeats = False  # this pass met a loop, or left out a call that it had made already


class Heap:
    """Everything only ever grows, so `version` standing still means that nothing more can be learnt."""

    run: Run

    def __init__(self) -> None:
        self.version = 0
        self.now: dict[Symbol, Values] = {}
        self.ever: dict[Symbol, Values] = {}
        self._libraries: dict[str, Library] = {}
        self._modules: dict[Unit, StoredModule] = {}
        self._members: dict[tuple[Thing, str], Member] = {}

    def step(self, count: int = 1) -> None:
        self.run.steps += count
        if self.run.steps > _BUDGET:
            raise CannotFollow

    def add(self, holder: Values, values: Values) -> None:
        self.step(len(values) // 16)
        before = len(holder)
        holder |= values
        self.version += len(holder) - before

    def made(self, key: Hashable, make: Callable[[Effects], T]) -> T:
        """The one thing that stands for all that this statement makes at `key`."""
        if key not in self.run.made:
            self.run.made[key] = make(self.run.effects)
        return cast(T, self.run.made[key])

    def container(self, key: Hashable, items: Values) -> Values:
        thing = self.made((key, Container), Container)
        self.add(thing.items, items)
        return {thing}

    def library(self, label: str) -> Library:
        label = ".".join(label.split(".")[:8])  # `x = x.parent` in a loop must end
        if label not in self._libraries:
            self._libraries[label] = Library(label)
        return self._libraries[label]

    def module(self, unit: Unit) -> StoredModule:
        if unit not in self._modules:
            self._modules[unit] = StoredModule(unit)
        return self._modules[unit]

    def member(self, owner: Thing, name: str) -> Member:
        while isinstance(owner, Member):
            owner = owner.owner
        if (owner, name) not in self._members:
            self._members[owner, name] = Member(owner, name)
        return self._members[owner, name]

    def event(self, role: str) -> None:
        self.run.effects.events.add((role, frozenset(self.run.stack)))

    def lose_track(self, lost: Lost) -> NoReturn:
        self.run.effects.absorb(lost.maker or self.run.effects)
        raise CannotFollow

    def touch(self, thing: Thing, plainly: bool = True) -> None:
        """Note that the running statement may change `thing`: plainly, or for all that is known of a library."""
        thing = thing.owner if isinstance(thing, Member) else thing
        effects = self.run.effects
        if isinstance(thing, Lost):
            self.lose_track(thing)
        if isinstance(thing, Library) or (isinstance(thing, Foreign) and thing.shared):
            self.event(libraries.CONFIG)
        if thing.maker is not None and thing.maker is not effects:
            effects.touched.add(thing)
            if plainly:
                effects.changed.add(thing)
                self.note_change(thing)

    def note_change(self, what: Thing | Symbol) -> None:
        self.run.effects.changed_in.update(self.run.stack)
        self.run.effects.changed_directly.update(() if self.run.stack else [what])

    def fill(self, thing: Thing, values: Values, plainly: bool = True) -> None:
        """Put `values` into `thing`."""
        self.touch(thing, plainly)
        thing = thing.owner if isinstance(thing, Member) else thing
        if thing.maker is not None and not is_frame(thing):  # a frame copies what it is given
            self.add(thing.items, values)

    def hand_over(self, values: Values, plainly: bool = False) -> None:
        """Note that outside code gets `values`, and may change them and the data in them."""
        seen, pending = set(values), list(values)
        while pending:
            thing = pending.pop()
            self.step()
            if isinstance(thing, Member) and thing.name not in libraries.READERS:
                thing = thing.owner
            if not isinstance(thing, Library | Member) and not (isinstance(thing, Foreign) and thing.shared):
                self.touch(thing, plainly and thing in values)
            if isinstance(thing, Container | Instance | Foreign):
                inside = thing.items.union(thing.keys, *thing.attrs.values())
                pending += [each for each in inside - seen if isinstance(each, Container | Instance | Foreign)]
                seen |= inside
