"""The few outside functions that are followed exactly, because Python's own machinery is made of them.

outside.toml lists their names under `modelled`.
"""

import ast
from collections.abc import Callable

from jodpy.effects.abstract import (
    ANY,
    BASES,
    CONSTANT,
    OWNER,
    SETTERS,
    SPREAD,
    TARGETS,
    UNKNOWN,
    Call,
    Class,
    Instance,
    Named,
    Super,
    Values,
    Wrapper,
    within,
)
from jodpy.effects.calls import Calls
from jodpy.effects.table import UNLISTED, OutsideCall, SideEffect
from jodpy.program.syntax import FunctionNode
from jodpy.source.guards import parameters

_PROTOCOLS = ("typing.Protocol", "typing_extensions.Protocol")


class Intrinsics(Calls):
    def __init__(self) -> None:
        super().__init__()
        handlers: dict[str, Callable[[str, Call], Values]] = {
            "builtins.getattr builtins.hasattr": self._getattr,
            "builtins.setattr builtins.delattr builtins.object.__setattr__": self._setattr,
            "builtins.isinstance builtins.issubclass": self._isinstance,
            "builtins.super": self._super,
            "builtins.type": self._type,
            "builtins.locals builtins.vars": self._locals,
            "builtins.object.__init__": self._init,
            "builtins.property builtins.classmethod builtins.staticmethod functools.cached_property": self._descriptor,
            "builtins.property.getter builtins.property.setter builtins.property.deleter": self._accessor,
            "builtins.open io.open gzip.open bz2.open lzma.open pathlib.Path.open": self._open,
            "typing.cast": lambda _, call: call.argument(1),
            "collections.defaultdict": self._defaultdict,
            "functools.partial": self._partial,
            "functools.cache functools.lru_cache": self._cache,
            "functools.wraps": self._wraps,
            "functools.update_wrapper": self._update_wrapper,
            "dataclasses.dataclass": self._dataclass,
            "dataclasses.field": self._field,
        }
        self.intrinsics = {name: handler for names, handler in handlers.items() for name in names.split()}

    def call_outside(self, dotted: str, call: Call) -> Values:
        if call.node:
            # `pandas.set_option("a.b", value)` is an assignment to `pandas.options.a.b`.
            owner, key = self.table.calls.get(dotted, UNLISTED).assigns, call.literal(0)
            is_assignment = owner and key and len(call.positional) < 3
            self.run.effects.sites[call.node] = f"{owner}.{key}" if is_assignment else dotted
        if dotted in self.intrinsics and not self.is_patched(dotted):
            return self.intrinsics[dotted](dotted, call)
        return super().call_outside(dotted, call)

    # ---- attributes, classes and iterators ----

    def _getattr(self, dotted: str, call: Call) -> Values:
        values = self.attribute(call.argument(0), call.literal(1) or ANY, call)
        return {CONSTANT} if dotted == "builtins.hasattr" else values | call.argument(2)

    def _setattr(self, _: str, call: Call) -> Values:
        self.set_attribute(call.argument(0), call.literal(1) or ANY, call.argument(2), call)
        return {CONSTANT}

    def _isinstance(self, _: str, call: Call) -> Values:
        """A metaclass may answer, and a protocol looks at the attributes of the instance."""
        classes = within(call.argument(1))
        self.compare({found for found in classes if found.is_foreign}, call)
        instances: Values = {found for found in call.argument(0) if isinstance(found, Instance)}
        metaclasses = set().union(*(found.metaclasses() for found in classes if isinstance(found, Class)))
        if any(self.is_opaque(found) and found.maker for found in classes | metaclasses | instances):
            self.unknown(call)
        elif any(isinstance(found, Class) and self._is_protocol(found) for found in classes):
            self.inspect(instances, call)
        return {CONSTANT}

    @staticmethod
    def _is_protocol(cls: Class) -> bool:
        return any(isinstance(base, Named) and base.dotted in _PROTOCOLS for base in cls.field(BASES))

    def _super(self, dotted: str, call: Call) -> Values:
        made = self.make((call.site, Super), lambda _: Super())
        frames = call.frame.enclosing() if call.frame and not call.positional else ()
        for frame in frames:
            if isinstance(frame.node, FunctionNode) and (declared := parameters(frame.node.args)):
                self.add(made, OWNER, frame.field(declared[0].arg))
                break
        self.add(made, OWNER, call.argument(1))
        return {made}

    def _type(self, dotted: str, call: Call) -> Values:
        if len(call.positional) != 1 or call.spread:
            return self.unknown(call, dotted)
        others = {found for found in call.argument(0) if not isinstance(found, Instance)}
        classes: Values = {found.cls for found in call.argument(0) if isinstance(found, Instance)}
        return classes | {found if found is CONSTANT else self.method(UNKNOWN, found) for found in others}

    def _locals(self, dotted: str, call: Call) -> Values:
        variables = self.read(call.frame, ANY) if call.frame and not call.positional else set()
        return self.unknown(call.after(variables), dotted)

    def _init(self, _: str, call: Call) -> Values:
        for instance in call.argument(0):
            if isinstance(instance, Instance):
                self.fill_fields(instance, call._replace(positional=call.positional[1:]))
        return {CONSTANT}

    # ---- wrappers ----

    def _wrapper(self, role: str, call: Call, targets: Values) -> Wrapper:
        made = self.make((call.site, role), lambda maker: Wrapper(maker, role))
        self.add(made, TARGETS, targets - {CONSTANT})
        return made

    def _descriptor(self, dotted: str, call: Call) -> Values:
        made = self._wrapper(dotted.rpartition(".")[2], call, call.argument(0))
        self.add(made, SETTERS, call.rest() - {CONSTANT})
        return {made}

    def _accessor(self, dotted: str, call: Call) -> Values:
        made = self._wrapper("property", call, set())
        for original in call.argument(0):
            self.add(made, TARGETS, original.field(TARGETS))
            self.add(made, SETTERS, original.field(SETTERS))
        self.add(made, TARGETS if dotted == "builtins.property.getter" else SETTERS, call.rest())
        return {made}

    def _partial(self, _: str, call: Call) -> Values:
        made = self._wrapper("partial", call, call.argument(0))
        if call.node is None or len(call.node.args) != len(call.positional):
            self.add(made, SPREAD, call.rest())  # calls from this place may differ in their number of arguments
            return {made}
        for position in range(1, len(call.positional)):
            self.add(made, f"<{position - 1}>", call.positional[position])
        for name, values in call.keywords:
            self.add(made, f"<={name}", values)
        self.add(made, SPREAD, call.spread)
        return {made}

    def _decorated(self, dotted: str, call: Call) -> tuple[Values, Values]:
        """What a decorator is applied to, and the decorator itself if this call may only have given it options."""
        first = set(call.positional[0] if call.positional else call.spread)
        return first - {CONSTANT}, {self.named(dotted)} if CONSTANT in first or not call.positional else set()

    def _cache(self, dotted: str, call: Call) -> Values:
        functions, decorator = self._decorated(dotted, call)
        return decorator | ({self._wrapper("cache", call, functions)} if functions else set())

    def _wraps(self, _: str, call: Call) -> Values:
        made = self._wrapper("partial", call, {self.named("functools.update_wrapper")})
        self.add(made, "<=wrapped", call.argument(0))
        return {made}

    def _update_wrapper(self, _: str, call: Call) -> Values:
        self.special({found for found in call.everything() if isinstance(found, Instance)}, "__getattr__", call)
        for wrapper in call.argument(0):
            self.write(wrapper, "__wrapped__", call.rest())
            if wrapper.maker:
                for wrapped in call.rest():
                    for name, values in list(wrapped.fields.items()):
                        self.add(wrapper, name, () if name[0] == "<" else values)
        return set(call.argument(0))

    # ---- data ----

    def _dataclass(self, dotted: str, call: Call) -> Values:
        classes, decorator = self._decorated(dotted, call)
        for cls in classes:
            self.write(cls, "__dataclass_fields__", ())
            if isinstance(cls, Class) and not cls.is_dataclass:
                cls.is_dataclass = True
                self.version += 1
        return classes | decorator

    def _field(self, _: str, call: Call) -> Values:
        factories = set(call.spread).union(*(values for name, values in call.keywords if name == "default_factory"))
        defaults = set(call.spread).union(*(values for name, values in call.keywords if name != "default_factory"))
        return defaults | {self._wrapper("default_factory", call, factories)}

    def _defaultdict(self, _: str, call: Call) -> Values:
        (initial,) = self.call_outside("builtins.dict", call._replace(positional=call.positional[1:]))
        self.has_active_objects = True
        made = self.new(call.site, "defaultdict", self.contents(initial))
        self.add(made, TARGETS, call.argument(0) | {CONSTANT})
        return {made}

    def _open(self, dotted: str, call: Call) -> Values:
        mode = call.literal(1, "mode")
        has_mode = len(call.positional) > 1 or call.spread or "mode" in dict(call.keywords)
        reads = mode in ("r", "rt", "rb") if has_mode else True
        does = SideEffect.INPUT if reads else SideEffect.WRITE
        match call.node:
            case ast.Call(args=[ast.Constant(int() | "/dev/stdin"), *_]) if reads:
                does = SideEffect.ARGUMENTS
        return self.apply(OutsideCall(does, calls="arguments", gives="file", shares="first"), call)
