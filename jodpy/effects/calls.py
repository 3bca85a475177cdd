"""Calls of outside code, by their entries in the table."""

from collections.abc import Collection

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
from jodpy.effects.protocols import IMPLICIT, is_special
from jodpy.effects.table import OutsideCall, SideEffect

# The special methods that make or change an object, which a call that only reads it has no cause to use.
_NOT_FOR_READING = frozenset(
    """__new__ __init__ __post_init__ __del__ __call__ __enter__ __exit__ __aenter__ __aexit__ __setattr__ __delattr__
    __setitem__ __delitem__ __get__ __set__ __delete__ __set_name__ __init_subclass__ __class_getitem__ __iadd__
    __isub__ __imul__ __ior__ __iand__ __lshift__ __rshift__ __rlshift__ __rrshift__""".split()
)


class Calls(Attributes):
    def call_outside(self, dotted: str, call: Call) -> Values:
        entry = self.table.calls.get(dotted)
        if entry is None or self.is_patched(dotted) or call.may_have(entry.unlisted_with):
            self.run.effects.states.add(dotted.partition(".")[0])
            return self.unknown(call, dotted)
        return self.apply(entry, call)

    def apply(self, entry: OutsideCall, call: Call) -> Values:
        effects = self.run.effects
        self.note(entry.does)
        effects.states.update(entry.state.split())
        effects.written += (
            [call.node] if call.node and entry.does & SideEffect.WRITE and entry.gives != "response" else []
        )
        if entry.does & SideEffect.CONFIGURE:
            self.hand_over(call.everything())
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
        answers = set().union(*(self.special(arguments, name, call.given()) for name in entry.asks))
        within = (
            self.inspect(arguments, call, entry.uses == "formats") if entry.uses in ("inspects", "formats") else set()
        )
        if not within:
            self.compare(arguments, call)
        elif not entry.does & SideEffect.ACTS:  # one of them may be an iterator
            self.run.effects.exposes.update(found for found in arguments if isinstance(found, Unknown))
        items = self._items_taken(entry, call)
        items |= (results := self._call_back(entry, call, within | items, items))
        outputs = self._outputs(entry, call)
        stored = call.rest() if entry.uses in ("holds", "inspects") else items
        for changed in outputs | (first if entry.changes else set()):
            self.set_contents(changed, stored, call)
        match entry.gives:
            case "value":
                return {CONSTANT}
            case "data":
                return self.data(call.site, results) | results
            case "argument":
                return set(first)
            case "item":
                return items | call.rest() | answers | {CONSTANT}
            case "items":
                return self.container(call.site, items | {CONSTANT})
            case "tuples":
                return self.container(call.site, self.container((call.site, "tuple"), items | {CONSTANT}))
            case "anything":
                return within | items | arguments | self.data(call.site, within | items)
            case "copy":
                return {self.copy(original, call) for original in first}
            case "deep copy":  # an object other than a container stands for its own copy
                kept = {found for found in within if not (isinstance(found, Known) and found.kind.name == "container")}
                kept = within if any(isinstance(found, Instance) for found in kept) else kept  # its hooks decide
                return self.data(call.site, kept) | (kept & arguments)
        return {self._object(entry, call, items, outputs)} | (results if entry.shares else set())

    def _object(self, entry: OutsideCall, call: Call, items: Values, outputs: Values) -> Known:
        made = self.new(call.site, entry.gives)
        if made.maker and not made.kind.copies:
            self.add(made, ITEMS, call.everything() if entry.uses == "holds" else items)
        shared = {"first": call.argument(0), "all": call.everything() | items, "items": items}.get(entry.shares, set())
        self.share(made, shared | outputs)
        return made

    def set_contents(self, owner: AbstractObject, values: Values, at: Call) -> None:
        if self.is_opaque(owner) and not isinstance(owner, Named | Class):
            self.unknown(at.given({owner}, values))
        self.special({owner}, "__setitem__", at.given({CONSTANT}, values), instances_only=True)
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
        self.call(self._methods(sources, ["keys"], call), call.given())
        items = self.iterate(sources, call) | call.spread
        pairs = {item for item in items if not isinstance(item, Class | Named)}
        return items.union(self.iterate(pairs, call), *(values for _, values in call.keywords))

    def _call_back(self, entry: OutsideCall, call: Call, within: Values, items: Values) -> Values:
        if not entry.calls:
            return set()
        candidates = within if entry.calls == "nested" else call.everything()
        callbacks = {found for found in candidates if self._is_callback(found)}
        earlier = self.new((call.site, "results"), "container")  # as `reduce` passes them on
        given = within | call.everything() | self.contents(earlier) | self.data((call.site, "argument"))
        if (kind := self.table.kinds.get(entry.gives)) and kind.copies and any(map(self.is_opaque, callbacks)):
            # An unknown argument of a data library is hardly a callback, so it is not said to change the others.
            self.hand_over(given)
            callbacks = {found for found in callbacks if not isinstance(found, Unknown)}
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
        return value.is_open or isinstance(value, Function | Class | Wrapper | Instance)

    @staticmethod
    def _outputs(entry: OutsideCall, call: Call) -> Values:
        """The arguments that change because of how it is called, as with `inplace=True` or `out=array`."""
        outputs: Values = set()
        if entry.positional is not None:
            outputs = outputs.union(call.spread, *call.positional[entry.positional :])
        if call.may_have(entry.unless):
            outputs = outputs.union(call.spread, *(values for name, values in call.keywords if name in entry.unless))
        outputs |= call.argument(0) if CONSTANT in outputs and not entry.does else set()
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
        if self.is_opaque(value) and not isinstance(value, Class):
            return self.special({value}, "__iter__", at.given()) | value.field(ITEMS)
        if isinstance(value, Instance):
            names = {name for cls in value.cls.ancestors() for name in cls.fields}
            asked = [name for name in names if is_special(name) or name in self.table.protocol_methods]
            methods = self._methods({value}, set(asked) - _NOT_FOR_READING, at)
            inside = self.attribute({value}, ANY, at) if formats else self.read(value, ANY)
            return inside | self.contents(value) | self.call(methods, at.given(spread={value, CONSTANT}))
        if isinstance(value, Known | Lazy):
            indexed = self.item({value}, {CONSTANT}, at) if formats else set()
            return self.iterate({value}, at) | self.read(value, ANY) | indexed
        owners = value.ancestors() if isinstance(value, Class) else [value]
        return self.contents(value).union(*(self.read(owner, ANY) for owner in owners if formats))

    def _methods(self, owners: Values, names: Collection[str], at: Call) -> Values:
        """Those of these methods that the stored classes of `owners` define."""
        instances = [owner for owner in owners if isinstance(owner, Instance)]
        defined = ((owner, self.lookup(owner.cls, name)) for owner in instances for name in names)
        return {
            self.method(method, owner) for owner, methods in defined for method in methods if self._is_callback(method)
        }

    def compare(self, values: Values, at: Call) -> None:
        """Hash, compare or test objects, and what is in them. Outside objects are trusted to do that harmlessly."""
        seen = set(values)
        pending = list(values) if self.has_implicit_methods else []
        while pending:
            if isinstance(found := pending.pop(), Known | Instance):
                inside = self.contents(found) - seen
                seen |= inside
                pending += inside
        if self.has_implicit_methods and (methods := self._methods(seen, IMPLICIT, at)):
            self.call(methods, at.given(spread=seen))
