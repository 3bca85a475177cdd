"""Looks through wrappers at the functions inside, without calling anything."""

import ast
import dis
import gc
import inspect
from collections.abc import Iterator, Mapping, Sequence
from types import FunctionType, MethodType, ModuleType
from typing import Any

from jodpy.ipython.cells import codes_within
from jodpy.ipython.recompute import Unknown, agrees, recompute

_MAX_LAYERS = 500


def layers(value: object) -> Iterator[list[Any]]:
    """For each callable in `value`, the wrappers that lead to it, from `value` to itself. Shortest first."""
    chains, seen = [[value]], {id(value)}
    for chain in chains:
        yield chain
        for inner in _held(chain[-1]) if len(chains) < _MAX_LAYERS else ():
            if id(inner) not in seen:
                seen.add(id(inner))
                chains.append([*chain, inner])


def functions_in(value: object) -> list[FunctionType]:
    return [chain[-1] for chain in layers(value) if type(chain[-1]) is FunctionType]


def dispatches_of(value: object) -> dict[type, Any]:
    """The implementations that were registered with a `singledispatch` function."""
    attributes = vars(value) if type(value) is FunctionType else {}
    registry = attributes.get("registry", {}) if "dispatch" in attributes else {}
    return {kind: each for kind, each in registry.items() if kind is not object}


def is_wrapper(value: object) -> bool:
    return callable(value) or hasattr(type(value), "__get__")


def cells_of(function: FunctionType) -> dict[str, Any]:
    """What a closure has captured, by name."""
    pairs = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    return {name: held[0] for name, cell in pairs if (held := gc.get_referents(cell))}


def _held(value: Any) -> list[Any]:
    if issubclass(type(value), type | ModuleType) or not is_wrapper(value):
        return []
    if type(value) is FunctionType:
        inner = [vars(value).get("__wrapped__"), *cells_of(value).values(), *(value.__defaults__ or ())]
    else:
        parts = gc.get_referents(value)
        inner = [each for part in parts if part is not type(value) for each in _opened(part)]
    return [each for each in inner if is_wrapper(each)]


def _opened(part: Any) -> list[Any]:
    return list(part.values()) if type(part) is dict else list(part) if type(part) is tuple else [part]


def calls_in(expression: ast.expr) -> list[ast.Call]:
    """`retry(3)(f)` is two calls. The one nearest to the name comes first."""
    return [*calls_in(expression.func), expression] if isinstance(expression, ast.Call) else []


def maker_of(expression: ast.expr, names: Mapping[str, Any]) -> Any:
    """`retry` for `retry` and for `retry(3)(f)`, or None."""
    calls = calls_in(expression)
    try:
        return recompute(calls[0].func if calls else expression, names)
    except Unknown:
        return None


def made_by(layer: Any, maker: Any) -> bool:
    """Whether `layer` is what a call of `maker`, or of something that it names, returns."""
    makers = [maker]
    for each in makers:
        if each is type(layer):
            return True
        for function in functions_in(each) if len(makers) < _MAX_LAYERS else ():
            codes = [function.__code__, *codes_within(function.__code__)]
            if type(layer) is FunctionType and any(layer.__code__ is code for code in codes[1:]):
                return True
            named = (function.__globals__.get(name) for code in codes for name in code.co_names)
            makers += [one for one in named if callable(one) and not any(one is other for other in makers)]
    return False


def arguments_agree(expression: ast.expr, names: Mapping[str, Any], wrappers: Sequence[Any]) -> bool:
    """False if the wrappers that `retry(3)` made have captured something else than 3."""
    maker, calls = maker_of(expression, names), calls_in(expression)
    if type(maker) not in (FunctionType, MethodType) or not calls:
        return True
    try:
        given = inspect.signature(maker).bind(
            *calls[0].args, **{each.arg or "": each.value for each in calls[0].keywords}
        )
    except TypeError:
        return True  # it has a * or a **
    own = list(codes_within(maker.__code__))
    made = [each for each in wrappers if type(each) is FunctionType and each.__code__ in own]
    verdicts = [
        [
            agrees(node, names, cells[key])
            for key, node in given.arguments.items()
            if key in cells and _is_kept(maker, key, node)
        ]
        for cells in map(cells_of, made)
    ]
    return not verdicts or any(False not in each for each in verdicts)


def _is_kept(maker: FunctionType, parameter: str, node: object) -> bool:
    """Whether the closure holds the argument as it was given."""
    codes = [maker.__code__, *codes_within(maker.__code__)]
    stores = {each.argval for code in codes for each in dis.get_instructions(code) if each.opname == "STORE_DEREF"}
    return isinstance(node, ast.expr) and parameter not in stores
