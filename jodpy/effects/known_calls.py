"""The few outside functions that a rehearsal follows exactly, because Python's own machinery is made of them."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import TYPE_CHECKING

from jodpy.effects.heap import CannotFollow
from jodpy.effects.libraries import CONFIG, COPY, INPUT, UNKNOWN, WRITE
from jodpy.effects.things import (
    ANY,
    CONSTANT,
    Call,
    Class,
    DefaultDict,
    Descriptor,
    Foreign,
    Frame,
    Function,
    Instance,
    Partial,
    Super,
    Values,
    containers,
    definitions,
    reachable,
)

if TYPE_CHECKING:
    from jodpy.effects.outside_calls import OutsideCalls


class KnownCalls:
    def __init__(self, outside: OutsideCalls) -> None:
        self.outside, self.heap, self.objects = outside, outside.heap, outside.objects
        self.handlers: dict[str, Callable[[str, Call], Values]] = {
            f"{module}.{name}": handler
            for module, names, handler in (
                ("builtins", "getattr", self._getattr),
                ("builtins", "setattr delattr object.__setattr__ type.__setattr__", self._setattr),
                ("builtins", "super", self._super),
                ("builtins", "type", self._type),
                ("builtins", "object.__new__ type.__new__ tuple.__new__ str.__new__ int.__new__", self.new),
                ("builtins", "globals locals vars", self._namespace),
                ("builtins", "exec eval", self._evaluate),
                ("builtins", "property classmethod staticmethod", self._descriptor),
                ("builtins", "open", self._open),
                ("typing", "cast", lambda _, call: call.argument(1)),
                ("collections", "defaultdict", self._default_dict),
                ("functools", "cached_property", self._descriptor),
                ("functools", "partial partialmethod", self._partial),
                ("functools", "cache lru_cache", self._cache),
                ("types", "new_class", self._new_class),
                ("dataclasses", "make_dataclass", self._new_class),
                ("copy", "copy deepcopy", self._copy),
                ("dataclasses", "replace", self._copy),
                ("importlib", "import_module", self._import),
                ("builtins", "__import__", self._import),
                ("sqlite3", "connect", self._connect),
                ("duckdb", "connect", self._connect),
            )
            for name in names.split()
        }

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
        return self._new_class("", call)

    def _new_class(self, _: str, call: Call) -> Values:
        body = self.heap.made((call.node, call.frame, Frame), lambda made: Frame(made, call.frame.statement, None))
        members = call.argument(2) | call.keywords.get("namespace", set())
        self.heap.add(body.attrs.setdefault(ANY, set()), self.objects.items(members, call))
        bases = self.objects.items(call.keywords.get("bases") or call.argument(1), call)
        return self.objects.build_class(body, bases - containers(bases) - {CONSTANT}, call.given())

    def new(self, _: str, call: Call) -> Values:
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
        made = self.outside.foreign("?.made_by_code", call, self.objects.items(containers(spaces), call))
        for each in containers(spaces):
            self.heap.add(each.items, {made})
        if not spaces:
            raise CannotFollow
        return {made}

    def _descriptor(self, label: str, call: Call) -> Values:
        kind = label.rpartition(".")[2]
        made = self.heap.made((call.node, call.frame, kind), lambda effects: Descriptor(effects, kind))
        self.heap.add(made.items, call.everything() - {CONSTANT})
        return {made}

    def _default_dict(self, _: str, call: Call) -> Values:
        made = self.heap.made((call.node, call.frame, DefaultDict), DefaultDict)
        self.heap.add(made.factories, call.argument(0))
        given = self.objects.items(call.argument(1), call)
        self.heap.add(made.items, given.union(self.objects.items(containers(given), call), *call.keywords.values()))
        return {made}

    def _partial(self, label: str, call: Call) -> Values:
        made = self.heap.made((call.node, call.frame, Partial), Partial)
        made.is_method = label == "functools.partialmethod"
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
        return definitions(call.argument(0)) or (call.argument(0) if call.decorates else {self.heap.library(label)})

    def _copy(self, label: str, call: Call) -> Values:
        originals = [each for each in call.argument(0) if isinstance(each, Instance)]
        for original in originals:
            twin = self.objects.instance(original.cls)
            self.heap.add(twin.items, original.items.union(*call.keywords.values()))
            for name, values in list(original.attrs.items()):
                self.heap.add(twin.attrs.setdefault(name, set()), values)
            if label == "dataclasses.replace":
                self.objects.call({original.cls}, call.given(spread=set(twin.items)))
        self.objects.ask({*originals}, ["__copy__", "__deepcopy__"], call)
        others = self.outside.by_role(COPY, label, call.given(call.argument(0) - {*originals}))
        if label == "copy.deepcopy":
            inside = {each for each in reachable(others, set()) if isinstance(each, Function | Class | Instance)}
            others = self.heap.container((call.node, call.frame, "deep"), inside | {CONSTANT})
            self.heap.container((call.node, call.frame, "deep"), others)  # it stands for what is nested in it too
        return others | {self.objects.instance(each.cls) for each in originals}

    def _open(self, label: str, call: Call) -> Values:
        keyword = next((each.value for each in getattr(call.node, "keywords", ()) if each.arg == "mode"), None)
        mode = (
            call.text(1)
            or getattr(keyword, "value", None)
            or ("r" if len(call.positional) < 2 and not keyword else "w")
        )
        reads = not set(str(mode)) & set("wax+")
        self.heap.event(INPUT if reads else WRITE)
        return {self.outside.foreign(label if reads else "io.FileIO", call, set())}

    def _import(self, label: str, call: Call) -> Values:
        if not isinstance(call.node, ast.Call):
            raise CannotFollow
        self.heap.run.effects.raises.add("ImportError")
        known = self.objects.rehearsal.import_by_name(call.frame.statement, call.node)
        if known and (label != "builtins.__import__" or "." not in (call.text(0) or ".")):
            return known
        self.heap.event(CONFIG if call.discarded else UNKNOWN)
        return {self.heap.made((call.node, call.frame), lambda effects: Foreign(effects, label, shared=True))}

    def _connect(self, label: str, call: Call) -> Values:
        if call.text(0) == ":memory:" or not call.everything():
            return {self.outside.foreign("io.BytesIO", call, set())}  # nothing outside the process can change
        return self.outside.by_role(UNKNOWN, label, call)
