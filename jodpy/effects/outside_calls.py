"""Rehearses calls of code that is not stored, by the role that `libraries` gives each."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from jodpy.effects import libraries
from jodpy.effects.heap import Heap
from jodpy.effects.known_calls import KnownCalls
from jodpy.effects.libraries import (
    ARGUMENTS,
    CHANGERS,
    CONFIG,
    COPY,
    DRAW,
    ENVIRONMENT,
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
from jodpy.effects.things import (
    ANY,
    CONSTANT,
    Call,
    Class,
    Container,
    Descriptor,
    Foreign,
    Function,
    Generator,
    Instance,
    Library,
    Member,
    Partial,
    StoredModule,
    Thing,
    Values,
    containers,
    definitions,
    is_frame,
)

if TYPE_CHECKING:
    from jodpy.effects.objects import Objects

# The special methods that functions call on their arguments, where that is all they do with them.
_ASKS = {
    "builtins.len": ("__len__",),
    "builtins.bool": ("__bool__", "__len__"),
    "builtins.hash": ("__hash__",),
    "builtins.int": ("__int__", "__index__"),
    "builtins.float": ("__float__",),
    "builtins.repr": ("__repr__",),
    **dict.fromkeys(("builtins.str", "builtins.format"), ("__str__", "__repr__", "__format__")),
    "builtins.print": ("__str__", "__repr__", "write"),
}
# The methods that other functions call on the items that they are given, and on what they take for a file.
_ASKS_ITEMS = {
    **dict.fromkeys(("builtins.sorted", "builtins.min", "builtins.max"), ("__lt__",)),
    **dict.fromkeys(("builtins.set", "builtins.frozenset"), ("__hash__",)),
}
_FILE_METHODS = ("read", "readline", "write", "flush", "close")
_ASKS_NOTHING = ("builtins.isinstance", "builtins.issubclass", "builtins.callable", "builtins.hasattr", "builtins.id")
_ITERATES = ("builtins.", "itertools.", "functools.reduce", "math.", "statistics.", "json.", "collections.")
# The position of the function among the arguments of those that call one.
_CALLS_BACK = {
    **dict.fromkeys(("builtins.map", "builtins.filter", "functools.reduce", "operator.call"), 0),
    **{f"itertools.{name}": 0 for name in ("starmap", "filterfalse", "takewhile", "dropwhile")},
    **dict.fromkeys(("itertools.accumulate", "itertools.groupby", "re.sub", "re.subn"), 1),
    **dict.fromkeys(("re.compile.sub", "re.compile.subn"), 0),
}
_CALLED_AT_ONCE = re.compile(r"key|func|function|repl|default|\w*_hook|parse_\w+|exec_body")
_LAZY = (
    "builtins.map",
    "builtins.filter",
    "builtins.iter",
    "builtins.zip",
    "builtins.enumerate",
    "builtins.reversed",
    "itertools.",
)
_CALLS_NO_OVERRIDES = ("typing.", "abc.", "enum.")
_ABSTRACT = ("collections.abc.", "numbers.", "typing.", "io.")
_WRITE_MODE = re.compile(r"[wax][bt+]*|r[bt]?\+[bt]?")
_MAKES_INSTANCE = re.compile(r"from_|parse|model_validate")  # the class methods of a library's base class
_WRAPS = "functools.wraps"


class OutsideCalls:
    def __init__(self, heap: Heap, objects: Objects) -> None:
        self.heap, self.objects = heap, objects
        self.known = KnownCalls(self)

    def call(self, callee: Thing, call: Call) -> Values:
        if isinstance(callee, Member):
            return self.method(callee.owner, callee.name, call)
        if isinstance(callee, Foreign):
            return self._call_result(callee, call)
        if not isinstance(callee, Library):
            return set()
        if handler := self.known.handlers.get(callee.label):
            return handler(callee.label, call)
        return self._function(callee, call)

    # ---- functions ----

    def _function(self, callee: Library, call: Call) -> Values:
        label, role = callee.label, _role_of_function(callee.label, call)
        harmless = role in (VALUE, PURE, SAME, MEMORY, DRAW) and not label.startswith("builtins.")
        in_place = label.startswith("numpy.") and role != WRITE and (call.bare or "out" in call.keywords)
        if (call.bare and harmless) or in_place:
            self._for_effect(label, call)
        if role == SAME:
            return call.argument(0) if call.decorates or definitions(call.argument(0)) else {callee}
        if call.decorates and libraries.may_register(label):
            self.heap.run.effects.libraries.add(label.partition(".")[0])
        results = self.by_role(role, label, call)
        return self._data_read(label, call) or results

    def _data_read(self, label: str, call: Call) -> Values:
        """What a function gives that reads its source whole. Unlike an open file, that is not changed by a look."""
        if libraries.reads_frame(label, call.keywords):
            return {self.foreign(libraries.frame_method(label, "frame"), call, set())}
        if label in libraries.LISTS_FILES:
            return self.heap.container((call.node, call.frame), {CONSTANT})
        if label in libraries.PARSERS and not call.keywords:  # a hook may give anything
            nested = self.heap.container((call.node, call.frame), {CONSTANT})
            return self.heap.container((call.node, call.frame), nested)  # it stands for its lists and dicts too
        return set()

    def _for_effect(self, label: str, call: Call) -> None:
        """A harmless call that is written as a statement changes its arguments, or else its library."""
        changeable = {each for each in _retained(label, call.everything()) if each.maker}
        self.heap.hand_over(changeable, plainly=True)
        if any(each.maker is not self.heap.run.effects for each in changeable) or libraries.only_reads_data(label):
            return
        if libraries.is_named_to_configure(label.rpartition(".")[2]):
            self.heap.event(CONFIG)
        elif call.frame.is_top and not changeable:
            self.heap.event(WRITE)

    def by_role(self, role: str, label: str, call: Call) -> Values:
        self._reach(role, label, call)
        if label in _ASKS or label in _ASKS_NOTHING:
            self.objects.ask(call.everything(), _ASKS.get(label, ()), call)
            return {CONSTANT}
        only_looks = role in (VALUE, PURE, LOG, SHARED) and (not label.startswith(_ITERATES) or label.endswith("Error"))
        inside = set() if only_looks else self._read(call.spread.union(*call.positional), call)
        self.objects.ask(inside, _ASKS_ITEMS.get(label, ()), call)
        results = self._call_back(role, label, call, inside)
        if role == COPY:
            paired = call.argument(1) if label.endswith(".fromkeys") else self.objects.items(containers(inside), call)
            return self.heap.container((call.node, call.frame), inside.union(paired, *call.keywords.values()))
        if label.startswith(_LAZY):
            lazy = self.heap.made((call.node, call.frame, Generator), Generator)
            self.heap.add(lazy.items, inside | results | self.heap.container((call.node, call.frame), inside))
            return {lazy}
        return self._result(role, label, call, _retained(label, call.everything() | inside) | results)

    def _result(self, role: str, label: str, call: Call, held: Values) -> Values:
        """The new object that a call gives, and any of `held` that it may give back instead."""
        heap, given = self.heap, _retained(label, call.everything())
        made = self.foreign(label, call, set() if role in (VALUE, FRAME) else held)
        is_class = label.rpartition(".")[2][:1].isupper()
        if role not in (VALUE, PURE, PRINT, LOG, FRAME, SHARED):
            self.objects.ask(call.everything(), _FILE_METHODS, call)
            heap.hand_over(set() if is_class and role == MEMORY else given, plainly=role == MEMORY)
            for each in [each for each in given - definitions(given) if each.maker]:
                heap.add(each.ties, {made})  # such as a writer, through which its file changes
        for each in containers(call.argument(0) & given) if role == MEMORY and not is_class else ():
            heap.add(each.items, given - {each})  # such as `heappush`
        if call.decorates:
            return held | {made}
        constructs = is_class or label == _WRAPS or (role in (VALUE, FRAME) and not libraries.may_give_view(label))
        return {made} if constructs else {made} | (held - definitions(given))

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
        elif role == INPUT and label.endswith(".open") and any(map(_WRITE_MODE.fullmatch, call.texts())):
            self.heap.event(WRITE)
        elif role == LOG and label == "warnings.warn" and self.heap.run.stack:
            pass  # about the word being made, which is of no interest if that is not needed
        elif role not in (VALUE, COPY, PURE, MEMORY, SHARED):
            self.heap.event(role)

    def _read(self, values: Values, call: Call) -> Values:
        return self.objects.items(values - definitions(values), call.given())

    def _call_back(self, role: str, label: str, call: Call, inside: Values) -> Values:
        """Call the stored functions that the outside code may call at once."""
        if call.decorates or label.rpartition(".")[2][:1].isupper() or role in (CONFIG, PRINT, LOG):
            return set()
        given = call.everything()
        if role in (VALUE, COPY, PURE, MEMORY):
            callbacks = set().union(
                *(values for key, values in call.keywords.items() if _CALLED_AT_ONCE.fullmatch(key))
            )
            if label in _CALLS_BACK or (label == "builtins.iter" and len(call.positional) == 2):
                callbacks |= call.argument(_CALLS_BACK.get(label, 0))
        else:
            callbacks = {each for each in given if isinstance(each, Function | Partial)}
        return self.objects.call(callbacks, call.given(spread=(given - callbacks) | inside | {CONSTANT}))

    def foreign(self, label: str, call: Call, holds: Values) -> Foreign:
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
            return self.known.new("", call._replace(positional=[{owner}, *call.positional]))
        if name in ("setter", "getter", "deleter") and isinstance(owner, Descriptor):
            self.heap.fill(owner, call.everything())
            return {owner}
        if name in ("__setattr__", "__delattr__"):
            self.heap.touch(owner)
            if owner.maker:
                self.heap.add(owner.attrs.setdefault(ANY, set()), call.everything())
            return {CONSTANT}
        if isinstance(owner, Class) and _MAKES_INSTANCE.match(name) and not libraries.is_standard(owner.outside_base()):
            return self.objects.call({owner}, call)
        label = owner.cls.outside_base() if isinstance(owner, Instance) else getattr(owner, "label", "builtins.object")
        if label.startswith("builtins.") and label != "builtins.open":
            return self._container_method(owner, name, call)
        return self._foreign_method(owner, label, name, call)

    def _container_method(self, owner: Thing, name: str, call: Call) -> Values:
        heap, given = self.heap, call.everything()
        iterates = name in ("extend", "extendleft", "update", "join", "union", "fromkeys", "__init__", "writelines")
        inside = self._read(given, call) if iterates or name.startswith(("inter", "diff", "symm")) else set()
        self._call_back(PURE, "", call, owner.items)
        # A container's methods are all known. A class or function may have any that a library gave it.
        unknown = not isinstance(owner, Container) and name not in READERS and name != "__init_subclass__"
        if name in CHANGERS or unknown:
            heap.fill(owner, given | inside | self.objects.items(containers(inside), call))
        if name == "send":
            heap.hand_over(given, plainly=True)
        if name == "format_map":
            self.objects.items(given, call, by_key=True)
        computed = isinstance(owner, StoredModule | Generator) or name == "__getitem__"
        held = self.objects.items({owner}, call, by_key=name == "__getitem__") if computed else set(owner.items)
        if name in ("get", "pop", "popleft", "setdefault", "__getitem__", "__next__", "send"):
            return held | call.argument(1) | {CONSTANT}
        held |= owner.keys if name != "values" else set()
        pairs = heap.container((call.node, call.frame, "pairs"), held) if name in ("items", "popitem") else held
        made = heap.container((call.node, call.frame), pairs | inside | {CONSTANT})
        if unknown and isinstance(owner, Function | Class):
            # Such as `@cli.group()`: what the result is given goes to the same owner.
            return call.argument(0) if call.decorates else made | held | {heap.member(owner, name)}
        if name in CHANGERS or unknown:
            return made | held
        return made if name in READERS else made | {owner}  # such as the `result` of a future that stands for it

    def _foreign_method(self, owner: Thing, label: str, name: str, call: Call) -> Values:
        heap, dotted = self.heap, f"{label}.{name}"
        given = call.everything() if name in CHANGERS else _retained(dotted, call.everything())
        role = self._method_role(owner, label, name, call)
        heap.run.effects.closes |= name in ("close", "stop", "dispose", "shutdown", "commit", "rollback")
        # A queue's `get` takes an item out, and a `join` that stands alone waits for a thread.
        acts = role == WRITE or "Queue" in label or (call.bare and name in ("get", "join"))
        reads = name in READERS and not acts
        if role in (VALUE, FRAME, SHARED, LOG, PRINT) or reads:
            called = libraries.frame_method(label, name) if role == FRAME else label if role == SHARED else dotted
            made = self.by_role(PURE if reads else role, called, call)
            if role == FRAME and name == "pipe":  # its function gets the frame itself
                made |= self.objects.call(call.argument(0), call._replace(positional=[{owner}, *call.positional[1:]]))
            # What passes for a frame may be a dict, such as a workbook's sheets.
            is_view = name in ("get", "items", "values") or (label.startswith("numpy.") and name != "copy")
            is_new = role == VALUE or (role == FRAME and not is_view)
            return made if is_new else made | owner.items | {owner}
        exports = role == WRITE and is_frame(owner) and name.startswith("to_")
        if (libraries.role(label) != VALUE or name in CHANGERS) and not exports:
            heap.fill(owner, given, plainly=name in CHANGERS or (call.discarded and role != INPUT))
        self._reach(role, dotted, call)
        if label == "builtins.open" and name in ("read", "readline", "readlines"):
            return heap.container((call.node, call.frame), {CONSTANT})
        inside = self._read(call.everything(), call)
        if not is_frame(owner):
            heap.add(owner.items, inside if name in CHANGERS else _retained(dotted, inside))
        results = self._call_back(role, dotted, call, inside | owner.items)
        if name not in CHANGERS:
            # Such as `shuffle`. Another library's `set_labels(LABELS)` or `rename(NAMES, inplace=True)` only reads.
            acts_on_them = role in (MEMORY, ARGUMENTS) and (libraries.is_standard(label) or label.startswith("numpy."))
            heap.hand_over(given - definitions(given), plainly=call.bare and acts_on_them)
        if name in libraries.RUNNERS:
            results |= self._call_held(owner, call)
        if isinstance(owner, Instance) and name != "__init__" and not label.startswith(_CALLS_NO_OVERRIDES):
            self._call_overrides(owner, call.given(spread=given | inside | {owner}))
        return {owner} | results | (call.argument(0) if call.decorates else owner.items - definitions(owner.items))

    def _call_overrides(self, instance: Instance, call: Call) -> None:
        """An outside base may call any method of the stored class, as a parser calls its handlers."""
        names = {name for each in instance.cls.ancestors() for name in each.attrs if isinstance(each, Class)}
        for name in sorted(names):
            if not name.startswith("__") or name in ("__setitem__", "__delitem__"):
                methods: Values = {each for each in instance.cls.lookup(name) if isinstance(each, Function)}
                self.objects.call(methods, call._replace(positional=[{instance}]))

    def _method_role(self, owner: Thing, label: str, name: str, call: Call) -> str:
        own = libraries.role(label)
        if name == "__init__" or (own in (PURE, COPY) and name not in READERS):
            return MEMORY
        role = libraries.role(f"{label}.{name}")
        if isinstance(owner, Foreign) and owner.shared:
            return role
        in_place = name in CHANGERS or "inplace" in call.keywords or (call.bare and label.startswith("numpy."))
        if label.startswith(libraries.FRAME_LIBRARIES) and own != DRAW:
            return MEMORY if in_place or role == CONFIG else role if role == WRITE else FRAME
        if (own == INPUT and role == INPUT and not name.startswith("read")) or (own == VALUE and name in CHANGERS):
            return MEMORY
        # What would configure a library only sets up an object of one's own.
        return MEMORY if own != VALUE and (role == CONFIG or (in_place and role == UNKNOWN)) else role

    def _call_result(self, callee: Foreign, call: Call) -> Values:
        """Call what an outside call gave: a decorator made from arguments, a wrapper or a new type."""
        if callee.label == _WRAPS:
            self.heap.hand_over(call.argument(0), plainly=True)
            return call.argument(0)
        if callee.label in ("operator.attrgetter", "operator.itemgetter"):
            given = call.argument(0)
            return self.objects.attribute(given, ANY, call) | self.objects.items(given, call, by_key=True)
        role = libraries.role(callee.label)
        if call.decorates:
            if libraries.may_register(callee.label):
                self.heap.run.effects.libraries.add(callee.label.partition(".")[0])
            if role != PURE:
                self.heap.fill(callee, call.argument(0))
            return call.argument(0) | {self.foreign(callee.label, call, call.argument(0))}
        results = self._call_held(callee, call)
        if role not in (VALUE, PURE) and (role != MEMORY or not results):
            self.heap.touch(callee)
        return results | self.by_role(role, callee.label, call)

    def _call_held(self, owner: Thing, call: Call) -> Values:
        held: Values = {each for each in owner.items if isinstance(each, Function | Partial)}
        held |= {each for each in owner.items if isinstance(each, Member) and each.name in CHANGERS}
        return self.objects.call(held, call.given(spread=call.everything() | (owner.items - held) | {CONSTANT}))


def _role_of_function(label: str, call: Call) -> str:
    owner, _, name = label.rpartition(".")
    role = libraries.role(label)
    if name == "register" and label.startswith(_ABSTRACT):
        return MEMORY if any(isinstance(each, Class) for each in call.everything()) else CONFIG
    if owner.startswith(("sys.stdout", "sys.stderr")) and name.startswith(("write", "flush")):
        return PRINT
    # A change to a library's own table, such as `sys.path.insert` or `os.environ.update`.
    is_table = "." in owner and not owner.startswith("builtins.") and not owner.rpartition(".")[2][:1].isupper()
    changes_table = (
        is_table and name in CHANGERS and name != "__init__" and role in (UNKNOWN, VALUE, MEMORY, ENVIRONMENT)
    )
    return CONFIG if changes_table else role


def _retained(label: str, values: Values) -> Values:
    """Those of `values` that a call may keep or change. A writer or a parser only reads the data that it is given."""
    if not libraries.only_reads_data(label):
        return values
    return {each for each in values if not isinstance(each, Container | Instance)}
