"""Python's data model on abstract objects: special methods, items, calls and classes.

Each operation handles the objects whose behaviour is known, and leaves all others to `unknown`. Stored special methods
are not followed, apart from constructors and `__call__`: an operation that may run one is unknown code.
"""

import ast
from collections.abc import Iterable
from typing import TypeGuard

from jodpy.effects.abstract import (
    ANY,
    BASES,
    CONSTANT,
    ITEMS,
    METACLASS,
    OUTSIDE_CLASS,
    SETTERS,
    SHARES,
    SPREAD,
    STORED,
    TARGETS,
    UNKNOWN,
    AbstractObject,
    Call,
    Class,
    Function,
    Instance,
    Known,
    Lazy,
    ModuleObject,
    Named,
    Unknown,
    Values,
    Wrapper,
    within,
)
from jodpy.effects.heap import Heap, copies
from jodpy.effects.libraries import library_of
from jodpy.effects.table import SideEffect

# The special methods that any container or builtin may call on what it is given.
_COMPARISONS = frozenset("__hash__ __eq__ __ne__ __lt__ __le__ __gt__ __ge__ __index__ __bool__ __len__".split())
# Those that run when an instance is made, let go or put in a class, or when any of its attributes is used.
_ATTRIBUTE_HOOKS = frozenset(
    """__new__ __del__ __getattr__ __getattribute__ __setattr__ __delattr__ __get__ __set__ __delete__ __set_name__
    __class__ __dict__""".split()
) | {ANY}
_IMPLICIT_CLASS_METHODS = ("__init_subclass__", "__class_getitem__")


def is_special(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")


def _is_plain_metaclass(metaclass: AbstractObject) -> bool:
    """Whether its classes behave as those of `type` do, apart from `isinstance` and `issubclass`."""
    if not isinstance(metaclass, Class):
        return isinstance(metaclass, Named) and metaclass.dotted in ("builtins.type", "abc.ABCMeta")
    bases = {getattr(base, "dotted", "") for base in metaclass.field(BASES)}
    members = {name for name in metaclass.fields if name[0] != "<"} - {"__instancecheck__", "__subclasscheck__"}
    return bases == {"builtins.type"} and not (members or metaclass.is_open)


def _origin_of(receivers: Values) -> str:
    """Whose code an operation on these runs, or "" if that is not known."""
    origins = {STORED if isinstance(found, Instance | Class) else getattr(found, "origin", "") for found in receivers}
    return origins.pop() if len(origins) == 1 else ""


def _is_frozen(value: AbstractObject) -> bool:
    return value is CONSTANT or (isinstance(value, Known) and value.kind.frozen)


class Protocols(Heap):
    # ---- what the layers above supply ----

    def call_function(self, function: Function, call: Call) -> Values:
        raise NotImplementedError

    def call_outside(self, dotted: str, call: Call) -> Values:
        raise NotImplementedError

    def call_constant(self, call: Call) -> Values:
        raise NotImplementedError

    # ---- the safe default ----

    def unknown(self, call: Call, origin: str = "") -> Values:
        """Code that is neither stored nor listed gets these arguments. It may do anything."""
        effects = self.run.effects
        self.note(SideEffect.UNKNOWN)
        origin = origin or _origin_of(call.argument(0))
        self.run.is_blind |= not origin and not any(isinstance(found, Instance | Class) for found in call.everything())
        effects.unknown_calls[origin] = None
        self.has_active_objects = True
        exposed = self.expose(call.everything())
        result = self.make((call.site, Unknown), lambda maker: Unknown(maker, "" if origin == STORED else origin))
        effects.escapes.add(result)
        effects.states.update(library_of(found.dotted) for found in exposed if self._is_library_object(found))
        if self.run.in_body and (call.site, Unknown) not in self.run.active:
            self.run.active.add((call.site, Unknown))
            self._try_callbacks(exposed, call)
            self.run.active.remove((call.site, Unknown))
        return {result}

    def _is_library_object(self, value: AbstractObject) -> TypeGuard[Named]:
        return isinstance(value, Named) and self.is_opaque(value)

    def _try_callbacks(self, exposed: Values, at: Call) -> None:
        """Call what unknown code was given. A script's job may be dropped, so what its callbacks change matters."""
        results, anything = set(exposed), at.given(spread=exposed | {UNKNOWN})
        for found in exposed:
            if isinstance(found, Function | Wrapper) and UNKNOWN not in found.field(TARGETS):
                results |= self._invoke(found, anything)
            elif isinstance(found, Instance | Class):
                cls = found.cls if isinstance(found, Instance) else found
                members = within(set().union(*(owner.references() for owner in (*cls.ancestors(), *cls.metaclasses()))))
                methods: Values = {member for member in members if isinstance(member, Function)}
                results |= self.call(methods, anything.after({found, cls}))
        results |= self.iterate({found for found in results if isinstance(found, Lazy)}, at)
        self.expose({found for found in results if found.is_data})

    def note_unknown_use(self, value: AbstractObject) -> None:
        self.note(SideEffect.UNKNOWN)
        if isinstance(value, Named) and value.is_foreign:
            self.run.effects.states.add(library_of(value.dotted))

    def peek(self, value: AbstractObject) -> Values:
        """Look into an object whose behaviour is not known."""
        self.note_unknown_use(value)
        self.hand_over({value})
        return {value if isinstance(value, Unknown | Wrapper) else UNKNOWN}

    def is_opaque(self, value: AbstractObject) -> bool:
        """Whether an operation on it may run code that the analysis cannot see."""
        if isinstance(value, Instance):
            return value.is_open or self._has_opaque_instances(value.cls)
        if isinstance(value, Class):
            is_unlisted = any(self.base_kind(ancestor) in (None, "abstract") for ancestor in value.ancestors())
            return is_unlisted or not all(map(_is_plain_metaclass, value.metaclasses()))
        if isinstance(value, Named):
            return not self.table.is_inert(value.dotted)
        if isinstance(value, Wrapper):
            return UNKNOWN in value.field(TARGETS)
        return isinstance(value, Unknown | ModuleObject)

    def _has_opaque_instances(self, cls: Class) -> bool:
        if self.is_opaque(cls) or any(ancestor.escaped and ancestor.maker for ancestor in cls.ancestors()):
            return True
        methods = cls.methods()  # a container may call any of its own, as Counter's constructor calls `update`
        overrides = "container" in self.inherited_kinds(cls) and (methods or self.lookup(cls, "__init__"))
        return bool(methods & _ATTRIBUTE_HOOKS or overrides)

    def has_hooks(self, value: AbstractObject) -> bool:
        """Whether it is an instance on which an operator or a statement may run stored code."""
        if not isinstance(value, Instance):
            return False
        # An enum's hooks have one underscore on each side.
        return self.is_opaque(value) or any(name[0] == name[-1] == "_" for name in value.cls.methods())

    def may_be_descriptor(self, value: AbstractObject) -> bool:
        return value.is_foreign or (isinstance(value, Instance) and self.is_opaque(value))

    def base_kind(self, base: AbstractObject) -> str | None:
        """What a class inherits from this base, as the table names it; None if that is not known."""
        if isinstance(base, Class):
            return None if base.is_open else "plain"
        if isinstance(base, Known):
            return "record" if base.kind.name == "record_class" else None
        return self.table.bases.get(base.dotted) if isinstance(base, Named) else None

    def inherited_kinds(self, cls: Class) -> set[str]:
        return {kind for ancestor in cls.ancestors() if (kind := self.base_kind(ancestor))} - {"plain", "abstract"}

    # ---- methods ----

    def listed_methods(self, receiver: AbstractObject, kind: str, name: str) -> Values:
        listed = self.table.methods(self.table.kinds[kind], name)
        return {self.method(self.named(dotted), receiver) for dotted in listed}

    def lookup(self, cls: Class, name: str) -> Values:
        """The stored definitions that a class's attribute may have."""
        values: Values = set()
        found = [cls]
        for ancestor in found:
            values |= self.read(ancestor, name)
            if name not in ancestor.surely_defined:
                found += [base for base in ancestor.field(BASES) if isinstance(base, Class) and base not in found]
        return values

    def bind_all(self, declared: Values, instance: AbstractObject | None, cls: Class, at: Call) -> Values:
        return set().union(*[self._bind(found, instance, cls, at) for found in declared])

    def _bind(self, found: AbstractObject, instance: AbstractObject | None, cls: Class, at: Call) -> Values:
        """The descriptor protocol: what a class's attribute gives when it is read."""
        match found:
            case Function(node=ast.FunctionDef(name=name)) if name in _IMPLICIT_CLASS_METHODS:
                return {self.method(found, cls)}
            case Function() | Wrapper(role="cache") if instance:
                return {self.method(found, instance)}
            case Wrapper(role="classmethod") if not all(isinstance(inner, Function) for inner in found.field(TARGETS)):
                return self.unknown(at.given({found}, {cls}))  # before Python 3.13, it runs a property
            case Wrapper(role="classmethod"):
                return {self.method(target, cls) for target in found.field(TARGETS)}
            case Wrapper(role="staticmethod"):
                return set(found.field(TARGETS))
            case Wrapper(role="property" | "cached_property") if instance:
                results = self.call(found.field(TARGETS), at.given({instance}))
                if found.role == "cached_property":
                    self.write(instance, ITEMS, results)
                return results
            case _ if self.may_be_descriptor(found) and (instance or found is not UNKNOWN):
                return {found} | self.unknown(at.given({found}, {instance or cls}), getattr(found, "origin", ""))
        return {found}

    def call_method(self, instance: Instance, name: str, call: Call) -> Values:
        return self.call(self.bind_all(self.lookup(instance.cls, name), instance, instance.cls, call), call)

    def method(self, target: AbstractObject, receiver: AbstractObject) -> Wrapper:
        made = self.make((target, receiver), lambda _: Wrapper(None, "method"))
        # What is taken for a listed method may be a part of the object, such as a frame's column of that name.
        is_part = target is UNKNOWN or (isinstance(receiver, Known) and not receiver.kind.complete)
        made.fields |= {TARGETS: {target}, "<0>": {receiver}, SHARES: {receiver} if is_part else set()}
        return made

    # ---- special methods and items ----

    def special(self, owners: Values, name: str, call: Call) -> Values:
        """What an operation's special method gives, for those of `owners` that are not plain data."""
        results: Values = set()
        for owner in list(owners):
            if isinstance(owner, Named) and f"{owner.dotted}.{name}" in self.table.calls:
                results |= self.call_outside(f"{owner.dotted}.{name}", call)
            elif self.has_hooks(owner) or (isinstance(owner, Class) and owner.metaclasses() and self.is_opaque(owner)):
                results |= self.unknown(call.after({owner}))
            elif self.is_opaque(owner):
                self.hand_over(call.everything())
                results |= self.peek(owner)
        return results

    def compare(self, values: Values, at: Call) -> None:
        """Hash, compare or test objects, and what is in them."""
        met = within(values) if self.has_active_objects else values
        self.step(len(met) // 8)
        for found in met:
            if isinstance(found, Instance | Class):
                if self.is_opaque(found) or (isinstance(found, Instance) and found.cls.methods() & _COMPARISONS):
                    self.unknown(at.given({found}, values))
            elif found.is_foreign:
                self.note_unknown_use(found)

    def iterate(self, owners: Values, at: Call) -> Values:
        """What iterating may give. An iterator is changed by it."""
        self.step(len(owners))
        iterators = self.special(owners, "__iter__", at.given())
        values: Values = set()
        for owner in owners | iterators:
            if isinstance(owner, Lazy):
                values |= self.resume(owner)
            elif isinstance(owner, Unknown):
                self.run.effects.exposes.add(owner)
                values.add(owner)
            else:
                values |= self._items(owner)
            if isinstance(owner, Known) and owner.kind.consumed:
                self.note(owner.kind.does)
                self.write(owner, ITEMS, ())
        return values

    def _items(self, owner: AbstractObject) -> Values:
        if isinstance(owner, Known | Instance | Class):
            is_part = isinstance(owner, Known) and not (owner.kind.complete or owner.kind.consumed)
            return self.contents(owner) | ({owner, CONSTANT} if is_part else {CONSTANT})
        return owner.field(SHARES) | {CONSTANT}

    def resume(self, lazy: Lazy) -> Values:
        self.write(lazy, ITEMS, ())
        if lazy not in self.run.active:
            self.run.active.add(lazy)
            self.add(lazy, ITEMS, lazy.resume(lazy))
            self.run.active.remove(lazy)
        return self.read(lazy, ITEMS)

    def item(self, owners: Values, keys: Values, at: Call) -> Values:
        self.step(len(owners))
        values = self.special(owners, "__getitem__", at.given(keys))
        for owner in list(owners):
            if isinstance(owner, Known) and owner.kind.copies:
                self.call({key for key in keys if not isinstance(key, Known | Named)}, at.given({owner}))
            if isinstance(owner, Known):
                for part in self.sharing(owner):
                    if factories := part.field(TARGETS):
                        self.write(part, ITEMS, keys | self.call(factories, at.given()))
            if isinstance(owner, Class):
                hooks = self.bind_all(self.lookup(owner, "__class_getitem__"), None, owner, at)
                values |= self.call(hooks, at.given(keys))
            if isinstance(owner, Class | Named) and not self.is_opaque(owner):
                values.add(owner)  # a generic
            values |= self._items(owner)
        return values

    def set_item(self, owners: Values, keys: Values, values: Values, at: Call) -> None:
        """Assign an item, or delete it if there are no values."""
        self.special({owner for owner in owners if not isinstance(owner, Named)}, "__setitem__", at.given(keys, values))
        self.change(owners, ITEMS, keys | values, at)

    def change(self, owners: Values, field: str, values: Values, at: Call) -> None:
        self.run.mutates |= CONSTANT in owners
        self.run.may_change_cell |= CONSTANT in owners and any(map(copies, owners))
        if all(map(_is_frozen, owners)):  # then this is an object that the analysis lost
            self.unknown(at.given(values))
        for owner in list(owners):
            self.write(owner, field, values)

    # ---- calls ----

    def call(self, callees: Values, call: Call) -> Values:
        self.step(len(callees))
        if callees == {CONSTANT}:
            return self.call_constant(call)
        results: Values = set()
        for callee in list(callees):
            results |= self._invoke(callee, call)
            if (callee.is_open and not isinstance(callee, Known)) or (
                isinstance(callee, Instance | Class) and self.is_opaque(callee)
            ):
                results |= self.unknown(call.after({callee}), callee.origin if isinstance(callee, Unknown) else "")
        return results

    def _invoke(self, callee: AbstractObject, call: Call) -> Values:
        match callee:
            case Function():
                return self.call_function(callee, call)
            case Named():
                return self.call_outside(callee.dotted, call)
            case Wrapper():
                return self._call_wrapper(callee, call)
            case Class():
                return self._construct(callee, call)
            case Instance():
                return self.call_method(callee, "__call__", call)
            case Known() if methods := self.listed_methods(callee, callee.kind.name, "__call__"):
                return self.call(methods, call)
            case Known(kind=kind) if not kind.complete:
                if kind.shared:
                    self.configure(kind.classes[0])
                return self.unknown(call.after({callee}), kind.classes[0])
            case Lazy():
                return self.unknown(call.after({callee}))
        return self.data(call.site) if callee is CONSTANT else set()

    def _call_wrapper(self, wrapper: Wrapper, call: Call) -> Values:
        if (wrapper, call.site) in self.run.active:  # it wraps itself, as far as the analysis can tell
            self.add(wrapper, SPREAD, call.everything())
            return set(wrapper.field(ITEMS))
        first: list[Values] = []
        while f"<{len(first)}>" in wrapper.fields:
            first.append(set(wrapper.fields[f"<{len(first)}>"]))
        named = tuple((name[2:], set(held)) for name, held in wrapper.fields.items() if name.startswith("<="))
        if spread := wrapper.field(SPREAD):  # then no later argument's position is known
            call = call.given(spread=spread | call.everything())
        call = call.after(*first)._replace(keywords=named + call.keywords)
        self.run.active.add((wrapper, call.site))
        results = self.call(wrapper.field(TARGETS), call)
        self.run.active.remove((wrapper, call.site))
        if wrapper.role == "cache":
            self.compare(call.everything(), call)
            cached = [target.closure.code for target in wrapper.field(TARGETS) if isinstance(target, Function)]
            outer, self.run.answering = self.run.answering, self.run.answering + cached
            self.write(wrapper, ITEMS, results)
            self.run.answering = outer
            return self.read(wrapper, ITEMS)
        if wrapper.field(SPREAD):
            self.add(wrapper, ITEMS, results)
        return results

    def instance(self, cls: Class, at: Call) -> Instance:
        made = self.make((cls, Instance), lambda maker: Instance(maker, cls))
        self.has_active_objects = True
        if self._has_opaque_instances(cls):
            self.unknown(at.after({made}))
        self.run.effects.makes_behaviour |= bool(cls.methods())
        return made

    def _construct(self, cls: Class, call: Call) -> Values:
        if call.rest() and "enum" in self.inherited_kinds(cls):  # it makes a subclass
            return self.unknown(call.after({cls}))
        if (members := cls.field(ITEMS)) and "enum" in self.inherited_kinds(cls):
            self.compare(call.everything(), call)
            missing = self.bind_all(self.lookup(cls, "_missing_"), None, cls, call)
            return members | self.call(missing, call)
        return self._initialise(cls, call)

    def _initialise(self, cls: Class, call: Call) -> Values:
        instance = self.instance(cls, call)
        self.call_method(instance, "__init__", call)
        if cls.is_dataclass or self.inherited_kinds(cls) or not self.lookup(cls, "__init__"):
            self.fill_fields(instance, call)
        return {instance}

    def fill_fields(self, instance: Instance, call: Call) -> None:
        """What a constructor that is not stored does: a dataclass's, a named tuple's or a container's."""
        values, cls = call.everything(), instance.cls
        if "container" in self.inherited_kinds(cls):
            values |= self.contents(next(iter(self.call_outside("builtins.dict", call))))
        if any(isinstance(ancestor, Class) and ancestor.is_dataclass for ancestor in cls.ancestors()):
            for found in self.lookup(cls, ANY):
                if isinstance(found, Function) and (isinstance(found.node, ast.Lambda) or found.closure.node is None):
                    values.add(found)  # a default, which is not bound to the instance
                elif isinstance(found, Wrapper) and found.role == "default_factory":
                    values |= self.call(found.field(TARGETS), call.given())
                elif found.field(SETTERS):  # a property for a field, which comparing the instance reads
                    self.unknown(call.after({instance}))
            self.call_method(instance, "__post_init__", call.given(spread=values))
        self.write(instance, ITEMS, values)

    def build_class(self, cls: Class, metaclasses: Iterable[AbstractObject], call: Call) -> Values:
        """Run what a `class` statement runs after its body. `call` has the bases and keywords."""
        self.add(cls, BASES, set(call.spread).union(*call.positional) - {cls, CONSTANT})
        self.add(cls, METACLASS, metaclasses)
        ancestors, members = cls.ancestors()[1:], self.read(cls, ANY)
        if ancestors:
            self.derived.add(cls)
        self.run.effects.subclassed.update(base if isinstance(base, Class) else OUTSIDE_CLASS for base in ancestors)
        for member in members:
            if isinstance(member, Wrapper) and member.role != "cache":  # a field or a cached property is told its name
                self.write(member, ITEMS, ())
        hooks = set().union(*(self.lookup(base, "__init_subclass__") for base in ancestors if isinstance(base, Class)))
        self.call(self.bind_all(hooks, None, cls, call), call._replace(positional=(), node=None))
        unlisted = [base for base in ancestors if self.base_kind(base) is None]
        unlisted += [found for found in cls.metaclasses() if not _is_plain_metaclass(found)]
        # A member may have a `__set_name__`, and an abstract base asks all its subclasses for their hooks.
        unlisted += [found for found in members if self.may_be_descriptor(found)]
        if unlisted or "__subclasshook__" in cls.fields:
            origin = min((base.dotted for base in unlisted if isinstance(base, Named)), default="")
            self.unknown(call.after({cls}), origin)
        if "enum" in self.inherited_kinds(cls):
            values = {found for found in members if not isinstance(found, Function | Wrapper)}
            values |= self.call(self.lookup(cls, "_generate_next_value_"), call.given(spread={CONSTANT}))
            arguments = values.union(*(self.contents(value) for value in values if isinstance(value, Known)))
            self.add(cls, ITEMS, self._initialise(cls, call.given(spread=arguments)))
            self.compare(cls.field(ITEMS), call)
        return {cls}
