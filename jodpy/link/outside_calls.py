"""Rehearses calls of code that is not stored, by the role that `libraries` gives each."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import TYPE_CHECKING

from jodpy.link import libraries
from jodpy.link.heap import CannotFollow, Heap
from jodpy.link.libraries import (
    CHANGERS,
    CONFIG,
    COPY,
    DRAW,
    FRAME,
    INPUT,
    LOG,
    MEMORY,
    PRINT,
    PURE,
    READERS,
    SAME,
    SHARED,
    UNKNOWN,
    VALUE,
    WRITE,
)
from jodpy.link.things import (
    ANY,
    CONSTANT,
    Call,
    Class,
    Container,
    Descriptor,
    Foreign,
    Frame,
    Function,
    Generator,
    Instance,
    Library,
    Member,
    Partial,
    StoredModule,
    Super,
    Thing,
    Values,
)

if TYPE_CHECKING:
    from jodpy.link.objects import Objects

# The special methods that functions call on their arguments, where that is all they do with them.
_ASKS = {
    "builtins.len": ("__len__",),
    "builtins.bool": ("__bool__", "__len__"),
    "builtins.hash": ("__hash__",),
    "builtins.int": ("__int__", "__index__"),
    "builtins.float": ("__float__",),
    "builtins.repr": ("__repr__",),
    **dict.fromkeys(("builtins.str", "builtins.format", "builtins.print"), ("__str__", "__repr__", "__format__")),
}
_ASKS_NOTHING = ("builtins.isinstance", "builtins.issubclass", "builtins.callable", "builtins.hasattr", "builtins.id")
_ITERATES = ("builtins.", "itertools.", "functools.reduce", "math.", "statistics.", "json.", "collections.")
# The position of the function among the arguments of those that call one.
_CALLS_BACK = {
    **dict.fromkeys(("builtins.map", "builtins.filter", "functools.reduce", "operator.call"), 0),
    **{f"itertools.{name}": 0 for name in ("starmap", "filterfalse", "takewhile", "dropwhile")},
    **dict.fromkeys(("itertools.accumulate", "itertools.groupby", "re.sub", "re.subn"), 1),
    **dict.fromkeys(("re.compile.sub", "re.compile.subn"), 0),
}
_LAZY = (
    "builtins.map",
    "builtins.filter",
    "builtins.iter",
    "builtins.zip",
    "builtins.enumerate",
    "builtins.reversed",
    "itertools.",
)
_ABSTRACT = ("collections.abc.", "numbers.", "typing.", "io.")
_WRAPS = "functools.wraps"


class OutsideCalls:
    def __init__(self, heap: Heap, objects: Objects) -> None:
        self.heap, self.objects = heap, objects
        self._special: dict[str, Callable[[str, Call], Values]] = {
            f"{module}.{name}": handler
            for module, names, handler in (
                ("builtins", "getattr", self._getattr),
                ("builtins", "setattr delattr object.__setattr__ type.__setattr__", self._setattr),
                ("builtins", "super", self._super),
                ("builtins", "type", self._type),
                ("builtins", "object.__new__ type.__new__ tuple.__new__ str.__new__ int.__new__", self._new),
                ("builtins", "globals locals vars", self._namespace),
                ("builtins", "exec eval", self._evaluate),
                ("builtins", "property classmethod staticmethod", self._descriptor),
                ("builtins", "open", self._open),
                ("functools", "cached_property", self._descriptor),
                ("functools", "partial partialmethod", self._partial),
                ("functools", "cache lru_cache", self._cache),
                ("importlib", "import_module", self._import),
                ("builtins", "__import__", self._import),
                ("sqlite3", "connect", self._connect),
                ("duckdb", "connect", self._connect),
            )
            for name in names.split()
        }

    def call(self, callee: Thing, call: Call) -> Values:
        if isinstance(callee, Member):
            return self.method(callee.owner, callee.name, call)
        if isinstance(callee, Foreign):
            return self._call_result(callee, call)
        if not isinstance(callee, Library):
            return set()
        if handler := self._special.get(callee.label):
            return handler(callee.label, call)
        return self._function(callee, call)

    # ---- functions ----

    def _function(self, callee: Library, call: Call) -> Values:
        label, given = callee.label, call.everything()
        owner, _, name = label.rpartition(".")
        role = libraries.role(label)
        if name == "register" and label.startswith(_ABSTRACT):
            role = MEMORY if any(isinstance(each, Class) for each in given) else CONFIG
        elif role == UNKNOWN and name in CHANGERS and owner.startswith(("os.environ", "sys.")):
            role = CONFIG
        elif owner.startswith(("sys.stdout", "sys.stderr")) and name.startswith(("write", "flush")):
            role = PRINT
        elif role == UNKNOWN and name in CHANGERS and owner.count(".") >= 1:
            role = CONFIG  # a library's own table, such as `cv2.settings.update`
        if role == SAME:
            return call.argument(0) if call.decorates or _definitions(call.argument(0)) else {callee}
        if call.decorates and libraries.may_register(label):
            self.heap.run.effects.libraries.add(label.partition(".")[0])
        return self._by_role(role, label, call)

    def _by_role(self, role: str, label: str, call: Call) -> Values:
        heap, given = self.heap, call.everything()
        self._reach(role, label, call)
        if label in _ASKS or label in _ASKS_NOTHING:
            for name in _ASKS.get(label, ()):
                self.objects.special(given, name, call.given())
            return {CONSTANT}
        iterates = role not in (VALUE, PURE, LOG, SHARED) or (
            label.startswith(_ITERATES) and not label.endswith("Error")
        )
        inside = self._read(set().union(*call.positional, call.spread), call) if iterates else set()
        results = self._call_back(role, label, call, inside)
        if role not in (VALUE, COPY, PURE, PRINT, LOG, FRAME, SHARED):
            heap.hand_over(given)
        if role == COPY:
            return heap.container(
                (call.node, call.frame),
                inside | self.objects.items(_containers(inside), call) | set().union(*call.keywords.values()),
            )
        if label.startswith(_LAZY):
            lazy = heap.made((call.node, call.frame, Generator), Generator)
            heap.add(lazy.items, inside | results | heap.container((call.node, call.frame), inside))
            return {lazy}
        made = self._foreign(label, call, set() if role in (VALUE, FRAME) else given | inside | results)
        if label == "collections.defaultdict":
            heap.add(made.attrs.setdefault("default_factory", set()), _definitions(call.argument(0)))
        if role == MEMORY:
            for each in _containers(call.argument(0)):
                heap.add(each.items, given - {each})
        if role not in (VALUE, PURE, FRAME):
            for each in given:
                if each.maker and not isinstance(each, Function | Class):
                    heap.add(each.ties, {made})
        constructs = label.rpartition(".")[2][:1].isupper() or role in (VALUE, FRAME) or label == _WRAPS
        gives_back = set() if constructs and not call.decorates else given | inside | results
        return {made} | (
            gives_back if call.decorates or label.startswith("typing.cast") else gives_back - _definitions(given)
        )

    def _reach(self, role: str, label: str, call: Call) -> None:
        """Note how far beyond the program's own objects the call reaches."""
        if role == DRAW:
            self.heap.run.effects.libraries.add(label.partition(".")[0])
            self.heap.event(DRAW)
        elif role == UNKNOWN:
            # A call whose result is thrown away is there for its effect.
            self.heap.event(WRITE if call.discarded else UNKNOWN)
        elif role == FRAME:
            self.heap.event(UNKNOWN)
        elif role == LOG and label == "warnings.warn" and self.heap.run.stack:
            pass  # about the word being made, which is of no interest if that is not needed
        elif role not in (VALUE, COPY, PURE, MEMORY, SHARED):
            self.heap.event(role)

    def _read(self, values: Values, call: Call) -> Values:
        return self.objects.items(values - _definitions(values), call.given())

    def _call_back(self, role: str, label: str, call: Call, inside: Values) -> Values:
        """Call the stored functions that the outside code may call at once."""
        if call.decorates or label.rpartition(".")[2][:1].isupper() or role in (CONFIG, MEMORY, PRINT, LOG):
            return set()
        given = call.everything()
        if role in (VALUE, COPY, PURE):
            callbacks = call.keywords.get("key", set()) | call.keywords.get("func", set())
            if label in _CALLS_BACK or (label == "builtins.iter" and len(call.positional) == 2):
                callbacks |= call.argument(_CALLS_BACK.get(label, 0))
        else:
            callbacks = {each for each in given if isinstance(each, Function | Partial)}
        return self.objects.call(callbacks, call.given(spread=(given - callbacks) | inside | {CONSTANT}))

    def _foreign(self, label: str, call: Call, holds: Values) -> Foreign:
        shared = libraries.gives_shared_state(label)
        made = self.heap.made((call.node, call.frame, label), lambda effects: Foreign(effects, label, shared))
        self.heap.add(made.items, holds)
        return made

    # ---- methods ----

    def method(self, owner: Thing, name: str, call: Call) -> Values:
        """Call a method that no stored class defines."""
        if name == "__subclasses__" and isinstance(owner, Class):
            return self.heap.container((call.node, call.frame), owner.subclasses)
        if name in ("__new__", "__call__") and isinstance(owner, Class):
            return self._new("", call._replace(positional=[{owner}, *call.positional]))
        if name in ("setter", "getter", "deleter") and isinstance(owner, Descriptor):
            self.heap.fill(owner, call.everything())
            return {owner}
        if name in ("__setattr__", "__delattr__"):
            self.heap.touch(owner)
            if owner.maker:
                self.heap.add(owner.attrs.setdefault(ANY, set()), call.everything())
            return {CONSTANT}
        label = (
            owner.label
            if isinstance(owner, Foreign)
            else owner.cls.outside_base()
            if isinstance(owner, Instance)
            else ""
        )
        if not label or (label.startswith("builtins.") and label != "builtins.open"):
            return self._container_method(owner, name, call)
        return self._foreign_method(owner, label, name, call)

    def _container_method(self, owner: Thing, name: str, call: Call) -> Values:
        heap, given = self.heap, call.everything()
        iterates = name in ("extend", "extendleft", "update", "join", "union", "fromkeys", "__init__", "writelines")
        inside = self._read(given, call) if iterates or name.startswith(("inter", "diff", "symm")) else set()
        self._call_back(PURE, "", call, owner.items)
        if name not in READERS and owner is not CONSTANT and name != "__init_subclass__":
            heap.fill(owner, given | inside | self.objects.items(_containers(inside), call))
        held = self.objects.items({owner}, call) if isinstance(owner, StoredModule | Generator) else set(owner.items)
        if name in ("get", "pop", "popleft", "setdefault", "__getitem__", "__next__", "send"):
            return held | call.argument(1) | {CONSTANT}
        held |= owner.keys if name != "values" else set()
        pairs = heap.container((call.node, call.frame, "pairs"), held) if name in ("items", "popitem") else held
        return heap.container((call.node, call.frame), pairs | inside | {CONSTANT}) | (
            held if name not in READERS else set()
        )

    def _foreign_method(self, owner: Thing, label: str, name: str, call: Call) -> Values:
        heap, given = self.heap, call.everything()
        dotted = f"{label}.{name}"
        role = self._method_role(owner, label, name, call)
        heap.run.effects.closes |= name in ("close", "stop", "dispose", "shutdown")
        if role in (VALUE, FRAME, SHARED, LOG, PRINT) or name in READERS:
            made = self._by_role(role if name not in READERS else PURE, label if role == SHARED else dotted, call)
            return made | (owner.items | {owner} if role not in (VALUE, FRAME) else set())
        if libraries.role(label) != VALUE:
            heap.fill(owner, given)
        self._reach(role, dotted, call)
        inside = self._read(given, call)
        heap.add(owner.items, inside)
        results = self._call_back(role, dotted, call, inside | owner.items)
        if name not in CHANGERS:
            heap.hand_over(given - _definitions(given))
        if name in libraries.RUNNERS:
            results |= self._call_held(owner, call)
        if isinstance(owner, Instance):
            for hook in ("__setitem__", "__delitem__") if name in CHANGERS else ("run",) if name == "start" else ():
                self.objects.special({owner}, hook, call.given(spread=given | inside))
        return {owner} | results | (call.argument(0) if call.decorates else owner.items - _definitions(owner.items))

    def _method_role(self, owner: Thing, label: str, name: str, call: Call) -> str:
        own = libraries.role(label)
        if name == "__init__" or (own in (PURE, COPY) and name not in READERS):
            return MEMORY
        role = libraries.role(f"{label}.{name}")
        if isinstance(owner, Foreign) and owner.shared:
            return role
        in_place = name in CHANGERS or "inplace" in call.keywords
        if label.partition(".")[0] in ("pandas", "polars", "numpy", "scipy", "pyarrow") and own != DRAW:
            return MEMORY if in_place or role == CONFIG else role if role == WRITE else FRAME
        if own == INPUT and role == INPUT and not name.startswith("read"):
            return MEMORY
        # What would configure a library only sets up an object of one's own.
        return MEMORY if own != VALUE and (role == CONFIG or (in_place and role == UNKNOWN)) else role

    def _call_result(self, callee: Foreign, call: Call) -> Values:
        """Call what an outside call gave: a decorator made from arguments, a wrapper or a new type."""
        if callee.label == _WRAPS:
            return call.argument(0)
        role = libraries.role(callee.label)
        if call.decorates:
            if libraries.may_register(callee.label):
                self.heap.run.effects.libraries.add(callee.label.partition(".")[0])
            if role != PURE:
                self.heap.fill(callee, call.argument(0))
            return call.argument(0) | {self._foreign(callee.label, call, call.argument(0))}
        results = self._call_held(callee, call)
        if role not in (VALUE, PURE) and (role != MEMORY or not results):
            self.heap.touch(callee)
        return results | self._by_role(role, callee.label, call)

    def _call_held(self, owner: Thing, call: Call) -> Values:
        held: Values = {each for each in owner.items if isinstance(each, Function | Partial)}
        return self.objects.call(held, call.given(spread=call.everything() | (owner.items - held) | {CONSTANT}))

    # ---- the few that are followed exactly ----

    def _getattr(self, _: str, call: Call) -> Values:
        return self.objects.attribute(call.argument(0), call.text(1) or ANY, call) | call.argument(2)

    def _setattr(self, label: str, call: Call) -> Values:
        owners, name, values = call.argument(0), call.text(1) or ANY, call.argument(2)
        self.objects.set_attribute(owners, name, values, call)
        return {CONSTANT}

    def _super(self, _: str, call: Call) -> Values:
        frame: Frame | None = call.frame
        while frame and not frame.receivers:
            frame = frame.parent
        return {self.heap.made((frame, Super), lambda _: Super(frame))} if frame else set()

    def _type(self, _: str, call: Call) -> Values:
        if len(call.positional) < 3:
            return {each.cls if isinstance(each, Instance) else CONSTANT for each in call.argument(0)}
        body = self.heap.made(
            (call.node, call.frame, Frame), lambda effects: Frame(effects, call.frame.statement, None)
        )
        self.heap.add(body.attrs.setdefault(ANY, set()), self.objects.items(call.argument(2), call))
        return self.objects.build_class(body, self.objects.items(call.argument(1), call), call.given())

    def _new(self, _: str, call: Call) -> Values:
        made: Values = {self.objects.instance(each) for each in call.argument(0) if isinstance(each, Class)}
        for each in made:
            self.heap.add(each.items, call.everything() - call.argument(0))
        return made | self.heap.run.building

    def _namespace(self, label: str, call: Call) -> Values:
        if given := call.everything():
            return self.objects.attribute(given, "__dict__", call)
        if label == "builtins.globals" or call.frame.is_top:
            return {self.heap.module(call.frame.statement.unit)}
        return {self.heap.member(call.frame, "__dict__")}

    def _evaluate(self, label: str, call: Call) -> Values:
        """Code in a string may do anything to the namespace that it is given."""
        spaces = set().union(*call.positional[1:]) - {CONSTANT}
        if not spaces and (call.frame.is_top or label == "builtins.eval"):
            spaces = {self.heap.module(call.frame.statement.unit)}
        if label == "builtins.exec":
            self.heap.hand_over(spaces)
        made = self._foreign(label, call, self.objects.items(_containers(spaces), call))
        for each in _containers(spaces):
            self.heap.add(each.items, {made})
        if not spaces:
            raise CannotFollow
        return {made}

    def _descriptor(self, label: str, call: Call) -> Values:
        kind = label.rpartition(".")[2].removeprefix("cached_")
        made = self.heap.made((call.node, call.frame, kind), lambda effects: Descriptor(effects, kind))
        self.heap.add(made.items, call.everything() - {CONSTANT})
        return {made}

    def _partial(self, _: str, call: Call) -> Values:
        made = self.heap.made((call.node, call.frame, Partial), Partial)
        self.heap.add(made.items, {each for each in call.argument(0) if each is not made})
        made.first = made.first or [set() for _ in call.positional[1:]]
        for holder, values in zip(made.first, call.positional[1:], strict=False):
            self.heap.add(holder, values)
        self.heap.add(made.spread, call.spread.union(*call.keywords.values()))
        return {made}

    def _cache(self, label: str, call: Call) -> Values:
        for each in call.argument(0):
            if isinstance(each, Function):
                each.cached = True
        return _definitions(call.argument(0)) or (call.argument(0) if call.decorates else {self.heap.library(label)})

    def _open(self, label: str, call: Call) -> Values:
        keyword = next((each.value for each in getattr(call.node, "keywords", ()) if each.arg == "mode"), None)
        mode = (
            call.text(1)
            or getattr(keyword, "value", None)
            or ("r" if len(call.positional) < 2 and not keyword else "w")
        )
        reads = not set(str(mode)) & set("wax+")
        self.heap.event(INPUT if reads else WRITE)
        return {self._foreign(label if reads else "io.FileIO", call, set())}

    def _import(self, label: str, call: Call) -> Values:
        if not isinstance(call.node, ast.Call):
            raise CannotFollow
        known = self.objects.rehearsal.import_by_name(call.frame.statement, call.node)
        if known and (label != "builtins.__import__" or "." not in (call.text(0) or ".")):
            return known
        self.heap.event(CONFIG if call.discarded else UNKNOWN)
        return {self.heap.made((call.node, call.frame), lambda effects: Foreign(effects, label, shared=True))}

    def _connect(self, label: str, call: Call) -> Values:
        if call.text(0) == ":memory:" or not call.everything():
            return {self._foreign("io.BytesIO", call, set())}  # nothing outside the process can change
        return self._by_role(UNKNOWN, label, call)


def _definitions(values: Values) -> Values:
    return {each for each in values if isinstance(each, Function | Class | Partial | Descriptor)}


def _containers(values: Values) -> Values:
    return {each for each in values if isinstance(each, Container)}
