"""Calls of outside code, by their entries in the table."""

from jodpy.effects.abstract import (
    ANY,
    CONSTANT,
    ITEMS,
    SHARES,
    SPREAD,
    AbstractObject,
    Call,
    Class,
    Function,
    Instance,
    Known,
    Lazy,
    Named,
    Unknown,
    Values,
    Wrapper,
)
from jodpy.effects.attributes import Attributes
from jodpy.effects.table import UNLISTED, OutsideCall, SideEffect

# An unlisted method of a number, a string or a date, or a constant's type.
_OF_A_CONSTANT = OutsideCall(gives="anything")


class Calls(Attributes):
    def call_outside(self, dotted: str, call: Call) -> Values:
        entry = self.table.calls.get(dotted, UNLISTED)
        has_more = entry.unlisted_with and entry.positional is not None and call.positional[entry.positional :]
        if entry.does & SideEffect.UNKNOWN or self.is_patched(dotted) or call.may_have(entry.unlisted_with) or has_more:
            owner = dotted.rpartition(".")[0]
            self.run.effects.states.add(owner if owner in self.table.generators else dotted.partition(".")[0])
            if "." in owner and call.node in self.run.discarded:
                self.run.effects.commands.add(dotted)
            return self.unknown(call, dotted)
        if entry.does & SideEffect.CONFIGURE:
            self.configure(dotted)
            self.hand_over(call.everything())
        return self.apply(entry, call)

    def call_constant(self, call: Call) -> Values:
        return self.apply(_OF_A_CONSTANT, call)

    def apply(self, entry: OutsideCall, call: Call) -> Values:
        effects = self.run.effects
        self.note(entry.does | (SideEffect.UNKNOWN if entry.evaluates and not self.run.in_body else SideEffect.NONE))
        effects.states.update(entry.state.split())
        if not entry.lazy:
            return self._work(entry, call)

        def resume(lazy: Lazy) -> Values:
            made = self._work(entry, call.given(self.read(lazy, "<0>"), spread=self.read(lazy, SPREAD)))
            return made if entry.gives in self.table.kinds else set().union(*map(self.contents, made))

        lazy = self.make((call.site, entry), lambda maker: Lazy(maker, resume))
        self.add(lazy, "<0>", call.argument(0))
        self.add(lazy, SPREAD, call.rest())
        return {lazy}

    def _work(self, entry: OutsideCall, call: Call) -> Values:
        """Use the arguments as the entry says, and make its result."""
        arguments, first = call.everything(), call.argument(0)
        met = self.inspect(arguments, call, entry.uses == "formats") if entry.uses in ("inspects", "formats") else set()
        if not met:
            self.compare(call.rest() if entry.changes and entry.uses == "holds" else arguments, call)
        elif not entry.does & SideEffect.ACTS:  # one of them may be an iterator
            self.run.effects.exposes.update(found for found in arguments if isinstance(found, Unknown))
        items = self._items_taken(entry, call)
        items |= (results := self._call_back(entry, call, met | items, items))
        outputs = self._outputs(entry, call)
        if changed := outputs | (first if entry.changes else set()):
            self._set_contents(changed, call.rest() if entry.uses in ("holds", "inspects") else items, call)
        match entry.gives:
            case "value":
                # It may hold what unknown code made, as a date holds its zone.
                return {CONSTANT, *(found for found in met if isinstance(found, Unknown) and not self.run.in_body)}
            case "data":
                return self.data(call.site, results) | results
            case "argument":
                return set(first)
            case "item":
                return items | call.rest() | {CONSTANT}
            case "items":
                return self.container(call.site, items | {CONSTANT})
            case "tuples":
                return self.container(call.site, self.container((call.site, "tuple"), items | {CONSTANT}))
            case "anything":
                return met | items | arguments | self.data(call.site, met | items)
            case "copy":
                return {self.copy(original, call) for original in first}
        return {self._object(entry, call, items, outputs)} | (results if entry.shares else set())

    def _object(self, entry: OutsideCall, call: Call, items: Values, outputs: Values) -> Known:
        made = self.new(call.site, entry.gives)
        if made.maker and not made.kind.copies:
            self.add(made, ITEMS, call.everything() if entry.uses == "holds" else items)
        shared = {"first": call.argument(0), "all": call.everything() | items, "items": items}.get(entry.shares, set())
        self.share(made, shared | outputs)
        return made

    def _set_contents(self, owners: Values, values: Values, at: Call) -> None:
        for owner in owners:
            if self.is_opaque(owner) and not isinstance(owner, Named | Class):
                self.unknown(at.given({owner}, values))
            self.write(owner, ITEMS, values)

    def _items_taken(self, entry: OutsideCall, call: Call) -> Values:
        if entry.uses == "holds":
            holders = call.argument(0) if entry.gives == "item" else ()
            return set().union(
                *(self.peek(found) if self.is_opaque(found) else self.contents(found) for found in holders)
            )
        if entry.uses != "maps":
            needed = entry.uses == "iterates" or entry.changes or entry.calls or entry.gives not in ("value", "data")
            return self.iterate(call.everything(), call) if needed else set()
        sources = set(call.spread).union(*call.positional)
        items = self.iterate(sources, call) | call.spread
        pairs = {item for item in items if not isinstance(item, Class | Named)}
        return items.union(self.iterate(pairs, call), *(values for _, values in call.keywords))

    def _call_back(self, entry: OutsideCall, call: Call, met: Values, items: Values) -> Values:
        if not entry.calls:
            return set()
        candidates = met if entry.calls == "nested" else call.everything()
        callbacks = {found for found in candidates if self._is_callback(found)}
        earlier = self.new((call.site, "results"), "container")  # as `reduce` passes them on
        given = met | call.everything() | self.contents(earlier) | self.data((call.site, "argument"))
        if (kind := self.table.kinds.get(entry.gives)) and kind.copies and any(map(self.is_opaque, callbacks)):
            # An unknown argument of a data library is hardly a callback, so it is not said to change the others.
            self.hand_over(given)
            callbacks = {found for found in callbacks if not isinstance(found, Unknown)}
        if kind and kind.copies:  # the cells are not followed
            named = (found.dotted for found in callbacks if isinstance(found, Named))
            self.run.is_blind |= any(self.table.calls.get(dotted, UNLISTED).changes for dotted in named)
        results = set().union(
            *[self.call({found}, call.given(spread=given - ({found} - items))) for found in callbacks]
        )
        self.add(earlier, ITEMS, results)
        self.compare(results, call)
        return results

    def _is_callback(self, value: AbstractObject) -> bool:
        if isinstance(value, Named):
            return value.dotted not in self.table.inert
        if isinstance(value, Known):
            return bool(self.table.methods(value.kind, "__call__"))
        if isinstance(value, Instance):
            return self.is_opaque(value) or bool(self.lookup(value.cls, "__call__"))
        return value.is_open or isinstance(value, Function | Class | Wrapper)

    @staticmethod
    def _outputs(entry: OutsideCall, call: Call) -> Values:
        """The arguments that change because of how it is called, as with `inplace=True` or `out=array`."""
        outputs: Values = set()
        if entry.positional is not None:
            outputs = outputs.union(call.spread, *call.positional[entry.positional :])
        if call.may_have(entry.unless):
            outputs = outputs.union(call.spread, *(values for name, values in call.keywords if name in entry.unless))
        if CONSTANT in outputs and not entry.does:
            outputs |= call.argument(0)
        return {output for output in outputs if output.maker or not isinstance(output, Named)}

    def copy(self, original: AbstractObject, at: Call) -> AbstractObject:
        """A shallow copy of a listed object. Any other stands for its own copy."""
        if not isinstance(original, Known) or original.kind.shared:
            return original
        made = self.new(at.site, original.kind.name, self.contents(original))
        for name, values in list(original.fields.items()):
            if not (name == SHARES and made.kind.copies):
                self.add(made, name, values)
        return made

    # ---- what reading an object may run ----

    def inspect(self, values: Values, at: Call, formats: bool = False) -> Values:
        """Read objects to any depth, as printing or serializing them does. Returns all that was met."""
        seen: Values = set()
        pending = list(values)
        while pending:
            if (found := pending.pop()) not in seen:
                seen.add(found)
                pending += self._look_into(found, at, formats) - seen
        return seen

    def _look_into(self, value: AbstractObject, at: Call, formats: bool) -> Values:
        self.step()
        if isinstance(value, Instance | Class):
            cls = value.cls if isinstance(value, Instance) else value
            inside = self.contents(value).union(*(self.read(owner, ANY) for owner in (value, *cls.ancestors())))
            is_rebuilt = self.inherited_kinds(cls) and self.lookup(cls, "__init__")  # as a copy of an exception is
            has_methods = self.is_opaque(value) or bool(cls.methods() or is_rebuilt)
        elif self.is_opaque(value):
            return self.special({value}, "__iter__", at.given()) | value.field(ITEMS)
        else:
            inside, has_methods = self.iterate({value}, at) | self.read(value, ANY), False
            if formats and isinstance(value, Known):
                inside |= self.item({value}, {CONSTANT}, at)
        # A library may call any method of what it is given, as `json.load` calls `read`.
        has_fields = isinstance(value, Instance) or (isinstance(value, Known) and value.kind.name == "record")
        attributes = self.read(value, ANY) | (self.contents(value) if has_fields else set())
        if has_methods or any(isinstance(found, Function | Wrapper) for found in attributes):
            return self.unknown(at.after({value}))
        return inside
