"""Python's object model, rehearsed: attributes, items, calls and classes."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from jodpy.effects import libraries
from jodpy.effects.heap import Heap
from jodpy.effects.outside_calls import OutsideCalls
from jodpy.effects.things import (
    ANY,
    CONSTANT,
    Call,
    Class,
    Container,
    DefaultDict,
    Descriptor,
    Foreign,
    Frame,
    Function,
    Generator,
    Instance,
    Library,
    Lost,
    Member,
    Partial,
    StoredModule,
    Super,
    Thing,
    Values,
    definitions,
)

if TYPE_CHECKING:
    from jodpy.effects.rehearsal import Rehearsal

_TEXT_ATTRIBUTES = frozenset({"__name__", "__qualname__", "__doc__", "__module__"})
_FIELD_HOOK = re.compile(r"\.[Ff]ield$|validator")
_IMPLICIT_CLASS_METHODS = ("__init_subclass__", "__class_getitem__")


class Objects:
    def __init__(self, heap: Heap, rehearsal: Rehearsal) -> None:
        self.heap, self.rehearsal = heap, rehearsal
        self.outside = OutsideCalls(heap, self)

    # ---- attributes ----

    def attribute(self, owners: Values, name: str, at: Call) -> Values:
        self.heap.step(len(owners))
        return set().union(*[self._attribute(owner, name, at) for owner in list(owners)])

    def methods(self, owners: Values, name: str, at: Call) -> Values:
        """As `attribute`, for one that is called at once. A library's object has methods, not callable contents."""
        roots = {owner: self._root(owner) for owner in owners}
        opaque = {owner for owner, root in roots.items() if isinstance(root, Foreign) and not _is_record(root)}
        values = self.attribute(owners - opaque, name, at)
        return values.union(*(self._own(roots[owner], name) | {self.heap.member(owner, name)} for owner in opaque))

    def _attribute(self, owner: Thing, name: str, at: Call) -> Values:
        heap = self.heap
        if isinstance(owner, Lost):
            return {owner}
        if isinstance(owner, StoredModule):
            return {owner} if name == "__dict__" else self.rehearsal.module_attribute(owner.unit, name)
        if name in _TEXT_ATTRIBUTES:
            return {CONSTANT}
        if isinstance(owner, Library):
            return {heap.library(f"{owner.label}.{name}")} | self._own(owner, name)
        if isinstance(owner, Super):
            return self._inherited(owner.frame, name, at)
        if isinstance(owner, Instance):
            return {owner.cls} if name == "__class__" else self._instance_attribute(owner, name, at)
        if isinstance(owner, Class):
            return self._class_attribute(owner, name, at)
        root = self._root(owner)
        own, inside = self._own(root, name), set() if isinstance(root, Container) else root.items
        return own | inside | (set() if own and isinstance(owner, Function) else {heap.member(owner, name)})

    @staticmethod
    def _root(thing: Thing) -> Thing:
        return thing.owner if isinstance(thing, Member) else thing

    @staticmethod
    def _own(owner: Thing, name: str) -> Values:
        if name == ANY:
            return set().union(*owner.attrs.values())
        return owner.attrs.get(name, set()) | owner.attrs.get(ANY, set())

    def _instance_attribute(self, owner: Instance, name: str, at: Call) -> Values:
        declared = self._declared(owner.cls, name)
        values = self._own(owner, name) | self._bound(declared, owner, owner.cls, at)
        values |= self.special({owner}, "__getattribute__", at.given({CONSTANT}))
        if name != ANY and declared and all(isinstance(each, Function | Descriptor | Class) for each in declared):
            return values
        # A dataclass or an outside base may have set it from the constructor's arguments.
        values |= owner.items
        if name == ANY or not (declared or name in owner.attrs):
            values |= {self.heap.member(owner, name)} | self.special({owner}, "__getattr__", at.given({CONSTANT}))
        return values

    def _class_attribute(self, owner: Class, name: str, at: Call) -> Values:
        if name in ("__bases__", "__mro__"):
            return self.heap.container((at.node, name), set(owner.ancestors()))
        values = self._bound(self._declared(owner, name), None, owner, at)
        for metaclass in list(owner.metaclasses):
            values |= self._bound(metaclass.lookup(name), owner, metaclass, at)
        if any(isinstance(each, Instance) and each.cls is owner for each in owner.items) and name.isupper():
            return values | owner.items  # an enum's members
        return values if values and name != ANY else values | owner.items | {self.heap.member(owner, name)}

    def _declared(self, cls: Class, name: str) -> Values:
        if name == ANY:
            return set().union(*(self._own(each, ANY) for each in cls.ancestors()))
        return cls.lookup(name)

    def _inherited(self, frame: Frame, name: str, at: Call) -> Values:
        """`super().name`: any other definition among the receiver's classes, or an outside base's."""
        values: Values = set()
        for receiver in list(frame.receivers):
            own = (
                [receiver.cls] if isinstance(receiver, Instance) else [receiver] if isinstance(receiver, Class) else []
            )
            for cls in own + list(getattr(receiver, "metaclasses", ())):
                holders = [each for each in cls.ancestors() if name in each.attrs]
                mine = [each for each in holders if _defines(each.attrs[name], frame.function)]
                below = [each for each in holders if isinstance(each, Class) and set(mine) & set(each.ancestors())]
                found = set().union(*(each.attrs[name] for each in holders if each not in below))
                values |= self._bound(found, None if cls is receiver else receiver, cls, at, name)
            values.add(self.heap.member(receiver, name))
        return values

    def _bound(self, found: Values, instance: Thing | None, cls: Class, at: Call, name: str = "") -> Values:
        """What class attributes give when they are read through `instance`, or through the class."""
        values: Values = set()
        for each in list(found):
            if isinstance(each, Function) and each.name in _IMPLICIT_CLASS_METHODS:
                values.add(self._method(each, cls))
            elif (isinstance(each, Function) or getattr(each, "is_method", False)) and instance and name != "__new__":
                values.add(self._method(each, instance))
            elif isinstance(each, Descriptor) and each.kind == "classmethod":
                values.update(self._method(function, cls) for function in list(each.items))
            elif isinstance(each, Descriptor) and each.kind == "staticmethod":
                values |= each.items
            elif isinstance(each, Descriptor) and instance:
                values |= (results := self.call(each.items, at.given({instance})))
                if each.kind == "cached_property":
                    self.heap.fill(instance, results)
            else:
                values |= {each} | self.special({each}, "__get__", at.given({instance or CONSTANT}, {cls}))
        return values

    def _method(self, function: Thing, receiver: Thing) -> Partial:
        method = self.heap.made((function, receiver), lambda _: Partial(None))
        method.items, method.first = {function}, [{receiver}]
        return method

    def set_attribute(self, owners: Values, name: str, values: Values, at: Call) -> None:
        for owner in list(owners):
            if isinstance(owner, StoredModule) and name != ANY:
                self.rehearsal.rebind(owner.unit, name, values)
                continue
            self.heap.touch(owner)
            if (root := self._root(owner)).maker is not None or isinstance(root, Library):
                self.heap.add(root.attrs.setdefault(name, set()), values)
            self.special({owner}, "__setattr__", at.given({CONSTANT}, values))
            for each in self._declared(owner.cls, name) if isinstance(owner, Instance) and name != ANY else ():
                self.special({each}, "__set__", at.given({owner}, values))
                if isinstance(each, Descriptor) and each.kind == "property":
                    self.call(each.items, at.given({owner}, values))

    # ---- items and operators ----

    def special(self, owners: Values, name: str, call: Call) -> Values:
        """Call a special method on those owners whose stored class has it."""
        results: Values = set()
        for owner in list(owners):
            classes = [owner.cls] if isinstance(owner, Instance) else list(getattr(owner, "metaclasses", ()))
            for cls in classes:
                if found := cls.lookup(name):
                    results |= self.call(self._bound(found, owner, cls, call), call)
        return results

    def ask(self, values: Values, names: Iterable[str], at: Call) -> None:
        """Call those of these methods that the instances among `values` have, as Python or a library would."""
        instances: Values = {each for each in values if isinstance(each, Instance)}
        for name in names if instances else ():
            self.special(instances, name, at.given(spread=instances if name == "__lt__" else {CONSTANT}))

    def items(self, owners: Values, at: Call, by_key: bool = False) -> Values:
        """What iterating may give, or indexing if `by_key`. Iterators and the like are changed by it."""
        heap, values = self.heap, set()
        heap.step(len(owners))
        for owner in list(owners):
            root = self._root(owner)
            if not by_key:
                values |= root.keys
            if isinstance(owner, StoredModule):
                values |= self.rehearsal.module_attribute(owner.unit, ANY)
            elif isinstance(root, Library):
                if root.label.startswith(("os.environ", "sys.")):
                    heap.event(
                        libraries.ARGUMENTS if root.label in ("sys.argv", "sys.stdin") else libraries.ENVIRONMENT
                    )
                values.add(owner)
            elif isinstance(owner, Container):
                if by_key and isinstance(owner, DefaultDict):
                    heap.fill(owner, self.call(owner.factories, at.given()))
                values |= owner.items
            elif isinstance(owner, Generator):
                heap.touch(owner)
                heap.run.effects.absorb(owner.maker or heap.run.effects)
                values |= owner.items
            elif isinstance(root, Foreign):
                if _reading_changes(root):
                    heap.touch(root, plainly=not by_key and libraries.role(root.label) != libraries.UNKNOWN)
                # What an unknown object is given as a callback is not among its items.
                keeps_all = libraries.role(root.label) in (libraries.MEMORY, libraries.PURE)
                values |= {root} | (root.items if keeps_all else root.items - definitions(root.items))
            else:
                values |= root.items | (self._own(root, ANY) if root is not owner else set())
                values |= (
                    set() if isinstance(owner, Instance) and owner.cls.outside_base() == "builtins.object" else {owner}
                )
                values |= self._stored_items(owner, at, by_key)
        return values

    def _stored_items(self, owner: Thing, at: Call, by_key: bool) -> Values:
        if not isinstance(owner, Instance | Class):
            return set()
        if not by_key and (waiting := self.special({owner}, "__aiter__", at.given())):
            return self.items(waiting - {owner}, at) | self.special(waiting, "__anext__", at.given())
        if not by_key and not (isinstance(owner, Instance) and not owner.cls.lookup("__iter__")):
            iterators = self.special({owner}, "__iter__", at.given())
            plain = self.items({each for each in iterators if not isinstance(each, Instance | Class)}, at)
            return plain | self.special(iterators | {owner}, "__next__", at.given())
        keyed = at.given(at.argument(0) or {CONSTANT})
        values = self.special({owner}, "__getitem__", keyed) | self.special({owner}, "__missing__", keyed)
        if isinstance(owner, Class):
            values |= self.call(self._bound(owner.lookup("__class_getitem__"), None, owner, at), keyed)
        return values

    def set_item(self, owners: Values, keys: Values, values: Values, at: Call) -> None:
        for owner in list(owners):
            self.heap.fill(owner, values)
            if owner.maker:
                self.heap.add(owner.keys, keys)
        self.special(owners, "__setitem__", at.given(keys, values))
        if not values:
            self.special(owners, "__delitem__", at.given(keys))

    # ---- calls ----

    def call(self, callees: Values, call: Call) -> Values:
        self.heap.step(len(callees))
        return set().union(*[self._call(callee, call) for callee in list(callees)])

    def _call(self, callee: Thing, call: Call) -> Values:
        if isinstance(callee, Lost):
            self.heap.lose_track(callee)
        if isinstance(callee, Function):
            return self.rehearsal.call_function(callee, call)
        if isinstance(callee, Partial | Descriptor):
            first, spread = (callee.first, callee.spread) if isinstance(callee, Partial) else ([], set())
            wrapped = {each for each in callee.items if each is not callee}
            ahead = int(isinstance(callee, Partial) and callee.is_method)
            positional = [*call.positional[:ahead], *first, *call.positional[ahead:]]
            return self.call(wrapped, call._replace(positional=positional, spread=spread | call.spread))
        if isinstance(callee, Class):
            return self._construct(callee, call)
        if isinstance(callee, Instance):
            return self.special({callee}, "__call__", call) or self.outside.method(callee, "__call__", call)
        return self.outside.call(callee, call)

    def instance(self, cls: Class) -> Instance:
        return self.heap.made((cls, Instance), lambda effects: Instance(effects, cls))

    def _construct(self, cls: Class, call: Call) -> Values:
        instance = self.instance(cls)
        results = {instance} | self.special({cls}, "__call__", call)
        results |= self.call(cls.lookup("__new__"), call._replace(positional=[{cls}, *call.positional]))
        if not cls.lookup("__init__"):
            base = cls.outside_base()
            given = call.everything()
            self.heap.add(instance.items, given | (self.items(given, call) if base != "builtins.object" else set()))
        self.special(results, "__init__", call)
        self._call_field_hooks(instance, call)
        self.special({instance}, "__del__", call.given())  # sooner or later
        return results | cls.items  # an enum gives back a member

    def _call_field_hooks(self, instance: Instance, call: Call) -> None:
        """A dataclass, or a library's like of one, calls its fields' factories and validators, then a last hook."""
        declared = self._declared(instance.cls, ANY)
        fields = [each for each in declared if isinstance(each, Foreign) and _FIELD_HOOK.search(each.label)]
        hooks = definitions({each for field in fields for each in field.items})
        self.heap.add(instance.items, self.call(hooks, call.given(spread=call.everything() | {instance})))
        last: Values = {each for each in declared if isinstance(each, Function) and "post_init" in each.name}
        self.call(last, call.given({instance}, spread=call.everything()))

    # ---- classes ----

    def build_class(self, body: Frame, bases: Values, call: Call) -> Values:
        heap = self.heap
        cls = heap.made((call.node, call.frame, Class), Class)
        cls.attrs = body.attrs
        heap.add(cls.bases, bases - {cls})
        named = call.keywords.get("metaclass", set())
        cls.metaclasses |= {each for each in named if isinstance(each, Class)}
        for base in cls.ancestors()[1:]:
            cls.metaclasses |= base.metaclasses if isinstance(base, Class) else set()
            self._note_base(cls, base)
        for metaclass in named:
            self._note_base(cls, metaclass)
        members = set().union(*cls.attrs.values())
        self.special(members, "__set_name__", call.given({cls}, {CONSTANT}))
        hooks = self._bound(cls.lookup("__init_subclass__", skip_own=True), None, cls, call)
        self.call(hooks, call._replace(positional=[]))
        if cls.outside_base().startswith("enum."):
            heap.add(cls.items, self._construct(cls, call.given(spread=members | self.items(members - {cls}, call))))
        return {cls} | self._run_metaclasses(cls, members, call)

    def _note_base(self, cls: Class, base: Thing) -> None:
        effects = self.heap.run.effects
        if isinstance(base, Class):
            base.subclasses.add(cls)
            effects.subclassed.add(base)
        elif isinstance(base, Library | Foreign) and libraries.may_register(base.label):
            effects.libraries.add(base.label.partition(".")[0])
        elif isinstance(base, Lost):
            self.heap.lose_track(base)

    def _run_metaclasses(self, cls: Class, members: Values, call: Call) -> Values:
        heap, results = self.heap, set()
        for metaclass in list(cls.metaclasses):
            parts = [{CONSTANT}, heap.container((cls, "bases"), cls.bases), heap.container((cls, "members"), members)]
            prepare = self._bound(metaclass.lookup("__prepare__"), None, metaclass, call)
            spaces = self.call(prepare, call.given(*parts[:2]))
            self.set_item(spaces, {CONSTANT}, members, call)
            parts[2] = parts[2] | spaces
            heap.run.building.add(cls)
            results |= self.call(metaclass.lookup("__new__"), call._replace(positional=[{metaclass}, *parts]))
            self.call(metaclass.lookup("__init__"), call._replace(positional=[{cls}, *parts]))
            heap.run.building.discard(cls)
        return {each for each in results if not isinstance(each, Instance)}


def _defines(values: Values, function: Function | None) -> bool:
    return any(each is function or (isinstance(each, Descriptor) and function in each.items) for each in values)


def _is_record(thing: Foreign) -> bool:
    """Such as a named tuple or a SimpleNamespace, whose attributes are what it was given."""
    return libraries.role(thing.label) == libraries.PURE


def _reading_changes(thing: Foreign) -> bool:
    """Iterators and files are changed by reading; values, types and frames are not."""
    if thing.shared or thing.label.startswith(("typing", "collections.namedtuple", "types.", "enum.")):
        return False
    return libraries.role(thing.label) not in (libraries.VALUE, libraries.FRAME) or "iter" in thing.label
