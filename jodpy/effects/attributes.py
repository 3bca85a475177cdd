"""Reads and assigns the attributes of abstract objects. An attribute that nothing accounts for is unknown code."""

from jodpy.effects.abstract import (
    ANY,
    CONSTANT,
    OWNER,
    SETTERS,
    SHARES,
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
    Super,
    Unknown,
    Values,
    Wrapper,
)
from jodpy.effects.heap import copies
from jodpy.effects.protocols import Protocols, is_special
from jodpy.effects.table import mutating_methods

# Assigning one of these changes how an object behaves.
_MACHINERY = frozenset("__class__ __bases__ __dict__ __code__ __defaults__ __kwdefaults__ default_factory".split())
_TEXT_ATTRIBUTES = frozenset({"__name__", "__qualname__", "__doc__", "__module__"})
_CONVERTERS = {f"builtins.{kind.__name__}": kind for kind in (int, float, str)}
_OF_OBJECT = ("__init__", "__init_subclass__", "__setattr__")  # intrinsics.py has these


def unmangled(name: str) -> str:
    """`__x` for `_Class__x`, so that both spellings of a private name meet."""
    return name[name.index("__") :] if name[:1] == "_" and "__" in name and not name.endswith("__") else name


def _is_method(name: str, declared: Values) -> bool:
    """Whether an attribute is surely made by `def`, and so is no field of a dataclass."""
    written = {getattr(found.node, "name", "") if isinstance(found, Function) else "" for found in declared}
    return written == {name}


class Attributes(Protocols):
    def module_attribute(self, module: ModuleObject, name: str) -> Values:
        raise NotImplementedError

    def set_module_attribute(self, module: ModuleObject, name: str, values: Values) -> None:
        raise NotImplementedError

    # ---- reading ----

    def attribute(self, owners: Values, name: str, at: Call) -> Values:
        self.step(len(owners))
        if CONSTANT in owners and name in mutating_methods():
            self.run.mutates = True
            self.run.is_blind |= any(map(copies, owners))  # it may be a list in a frame's cell
            if len(owners) == 1:  # no constant can change, so this is an object that the analysis lost
                return {UNKNOWN}
        values = set().union(*[self._attribute(owner, unmangled(name), at) for owner in list(owners)])
        if is_special(name) and any(isinstance(found, Wrapper) and self.is_opaque(found) for found in values):
            self.run.effects.unknown_calls[dotted := f"builtins.object.{name}"] = None  # as `__dict__` or `__enter__`
            self.run.effects.outside_names.add(dotted)
        return values

    def _attribute(self, owner: AbstractObject, name: str, at: Call) -> Values:
        match owner:
            case Unknown():
                return self.peek(owner)
            case Wrapper() if self.is_opaque(owner) and name not in _TEXT_ATTRIBUTES:
                return {owner}
            case Wrapper() if owner.field(SHARES) and name not in _TEXT_ATTRIBUTES:
                return self.attribute(owner.field(SHARES), name, at)
            case ModuleObject():
                return self.module_attribute(owner, name)
            case Named() if name not in _TEXT_ATTRIBUTES:
                if owner.is_foreign:  # it may be a property
                    self.note_unknown_use(owner)
                if name != ANY and owner.dotted in _CONVERTERS and not hasattr(_CONVERTERS[owner.dotted], name):
                    return {CONSTANT}  # the owner is some other value, which the analysis has merged with the type
                return {UNKNOWN if name == ANY else self.named(f"{owner.dotted}.{name}")}
            case Instance():
                return self._instance_attribute(owner, name, at)
            case Class():
                return self._class_attribute(owner, name, at)
            case Super():
                return set().union(
                    *[self._super_attribute(receiver, name, at) for receiver in list(owner.field(OWNER))]
                )
            case Lazy():
                self.resume(owner)  # a reader's `fieldnames` takes a row
            case Wrapper(role="property") if name in ("getter", "setter", "deleter"):
                return {self.method(self.named(f"builtins.property.{name}"), owner)}
        own = self.read(owner, name)
        if name in _TEXT_ATTRIBUTES:
            return own - {UNKNOWN} | {CONSTANT}
        if isinstance(owner, Known) or owner is CONSTANT:
            return self._known_attribute(owner, name, own)
        is_complete = isinstance(owner, Function) and name != ANY and (name in owner.fields or not is_special(name))
        return own if is_complete else own | {self.method(UNKNOWN, owner)}

    def _known_attribute(self, owner: AbstractObject, name: str, own: Values) -> Values:
        kind = owner.kind if isinstance(owner, Known) else self.table.kinds["value"]
        methods = self.listed_methods(owner, kind.name, name)
        if any(f"{cls}.{name}" in self.table.constants for cls in kind.classes):
            return {CONSTANT}
        if not methods and (
            name in (ANY, "default_factory") or is_special(name) or self.table.methods(kind, "__call__")
        ):
            return own | self.contents(owner) | {self.method(UNKNOWN, owner)}
        if kind.name == "record":
            return own | methods | self.contents(owner)
        if methods or kind.complete:
            return (methods or {CONSTANT}) | owner.field(name)
        return own | {owner} | self.contents(owner)  # a part of it; or an unlisted method, which it is unknown to call

    def _instance_attribute(self, owner: Instance, name: str, at: Call) -> Values:
        if name == "__class__":
            return {owner.cls}
        declared = self.lookup(owner.cls, name)
        values = self.read(owner, name) | self.bind_all(declared, owner, owner.cls, at)
        if self.is_opaque(owner):
            values |= self.unknown(at.given({owner}))
        return values if _is_method(name, declared) else values | self._builtin(owner, name, declared)

    def _builtin(self, receiver: Instance | Class, name: str, declared: Values) -> Values:
        """What the outside bases may supply, the fields of a dataclass or a named tuple included."""
        if name in _OF_OBJECT:
            supplied = self.named(f"builtins.object.{name}")
            return {self.method(supplied, receiver) if isinstance(receiver, Instance) else supplied}
        kinds = self.inherited_kinds(receiver.cls) if isinstance(receiver, Instance) else set()
        if methods := set().union(*(self.listed_methods(receiver, kind, name) for kind in kinds)):
            return methods | (self.contents(receiver) if kinds & {"record", "exception"} else set())
        if name in _TEXT_ATTRIBUTES:
            return {CONSTANT}
        if name == "args" and "exception" in kinds:
            return self.container((receiver, name), self.contents(receiver))
        may_lack = isinstance(receiver, Class) or is_special(name)
        is_unlisted = name == ANY or (may_lack and not declared)
        return self.contents(receiver) | ({self.method(UNKNOWN, receiver)} if is_unlisted else {CONSTANT})

    def _class_attribute(self, owner: Class, name: str, at: Call) -> Values:
        if name in _TEXT_ATTRIBUTES:
            return owner.field(name) | {CONSTANT}
        declared = self.lookup(owner, name)
        values = self.bind_all(declared, None, owner, at) | (self.peek(owner) if self.is_opaque(owner) else set())
        return (
            values
            if _is_method(name, declared) and name not in _OF_OBJECT
            else values | self._builtin(owner, name, declared)
        )

    def _super_attribute(self, receiver: AbstractObject, name: str, at: Call) -> Values:
        """Any definition of the name among the receiver's classes, whatever their order."""
        if not isinstance(receiver, Instance | Class):
            return self._attribute(receiver, name, at)
        cls, instance = (receiver.cls, receiver) if isinstance(receiver, Instance) else (receiver, None)
        declared = set().union(*(self.read(ancestor, name) for ancestor in cls.ancestors()))
        values = self.bind_all(declared, instance, cls, at)
        inherited = set() if self.inherited_kinds(cls) or hasattr(object, name) else declared
        return values | self._builtin(receiver, name, inherited) | (self.peek(cls) if self.is_opaque(cls) else set())

    # ---- writing ----

    def set_attribute(self, owners: Values, name: str, values: Values, at: Call) -> None:
        """Assign an attribute, or delete it if there are no values."""
        name = unmangled(name)
        self.change(owners, name, values, at)
        for owner in list(owners):
            if isinstance(owner, ModuleObject):
                self.set_module_attribute(owner, name, values)
            elif isinstance(owner, Named):
                self.run.effects.patches.add(dotted := f"{owner.dotted}.{name}".removesuffix(f".{ANY}"))
                self.patched.setdefault(dotted, set()).update(values)
            elif name in _MACHINERY or (name == ANY and isinstance(owner, Function)) or self._has_setters(owner):
                self.unknown(at.given({owner}, values))
            elif isinstance(owner, Instance):
                for found in self.lookup(owner.cls, name):
                    if self.may_be_descriptor(found):
                        self.unknown(at.given({found}, {owner}, values))
                    self.call(found.field(SETTERS), at.given({owner}, values))
            elif isinstance(owner, Class) and not values:
                owner.surely_defined.clear()

    def _has_setters(self, owner: AbstractObject) -> bool:
        """Whether assigning its attribute may run code, or make code run later. Of an Unknown, writing says so."""
        is_class = isinstance(owner, Known) and owner.kind.name in ("record_class", "enum")
        return is_class or (self.is_opaque(owner) and not isinstance(owner, Unknown))
