"""The `words` mod, which calls a stored function."""

import inspect
import re
from collections.abc import Callable, Iterator
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

from utils.errors import UserError
from utils.exits import exits_fail

from flows.entries import Entry, mod
from flows.outline import no_such
from flows.tags import joined, lone_tag
from flows.values import Numeral, text_of

# How a text becomes what a parameter's annotation asks for.
ARGUMENT_TYPES: dict[str, Callable[[str], Any]] = {
    "str": str,
    "Path": Path,
    "float": float,
    "int": int,
    "Decimal": Decimal,
    "datetime": datetime.fromisoformat,
    "date": date.fromisoformat,
    "bool": lambda text: {"true": True, "false": False}[text.lower()],
}


def entry_value(entry: Entry, value: Any) -> Any:
    """A field's value with its tags filled. A lone tag gives its list or mapping whole, unless the key has a list."""
    if isinstance(value, dict):
        return {name: entry_value(entry, item) for name, item in value.items()}
    if isinstance(value, list):
        return [entry_value(entry, item) for item in value]
    if not isinstance(value, str):
        return value
    if tag := lone_tag(value):
        found = entry.context.find(tag, strict=True)
        if isinstance(found, list) and entry.context.count is not None:
            entry.pieces(value)  # refuses a list that is too short
            found = found[entry.index if len(found) > 1 else 0]
        return found.rstrip("\r\n") if isinstance(found, str) else found
    return joined(entry.pieces(value), trim=True)


def _bound_call(entry: Entry, arguments: Any) -> tuple[Callable[..., Any], inspect.BoundArguments]:
    """An entry's function, and the arguments matched to its parameters."""
    name = text_of(entry.fields.get("word")) or entry.key
    if name not in entry.context.flow.words:
        raise UserError(no_such("word", name, entry.context.flow.words))
    if not callable(function := entry.context.flow.words[name]):
        raise UserError(f"{name} is not a function")
    signature = inspect.signature(function)
    try:
        if isinstance(arguments, dict):
            return function, signature.bind(**arguments)
        return function, signature.bind(*(arguments if isinstance(arguments, list) else [arguments]))
    except TypeError as error:
        raise UserError(f"`args` do not fit {name}({', '.join(signature.parameters)}): {error}") from None


def _written_arguments(entry: Entry) -> Any:
    """`args` as a list or a mapping. Any other value is the only argument."""
    written = entry.fields.get("args")
    return written if isinstance(written, dict | list) else [] if written is None else [written]


def converted(value: Any, annotation: str) -> Any:
    """A template's value as the type that an annotation names, if it names a simple one.

    >>> converted("3", "int | None"), converted(["a"], "list[Path]")[0].name, converted(7, "str")
    (3, 'a', '7')
    """
    if isinstance(value, list):
        return [converted(item, annotation.partition("[")[2][:-1]) for item in value]
    kinds = re.findall(r"(\w+)(?![\w.])", re.sub(r"^(typing\.)?(Optional|Union)\[", "", annotation).partition("[")[0])
    kind = next((simple for simple in ARGUMENT_TYPES if simple in kinds), None)
    if kind is None or value is None or isinstance(value, dict) or type(value).__name__ in kinds:
        return float(value) if isinstance(value, Numeral) else value
    try:
        return ARGUMENT_TYPES[kind](text_of(value))
    except (ValueError, KeyError, ArithmeticError):
        raise UserError(f"{text_of(value)!r} is not a valid {kind}") from None


def plain_value(value: Any) -> Any:
    """A function's result in the forms that tags can reach into: records as mappings, and sequences as lists."""
    if hasattr(value, "_asdict"):
        value = value._asdict()
    elif hasattr(value, "__dataclass_fields__"):
        value = {name: getattr(value, name) for name in value.__dataclass_fields__}
    if isinstance(value, dict):
        return {str(key): plain_value(item) for key, item in value.items()}
    return list(map(plain_value, value)) if isinstance(value, list | tuple | Iterator) else value


@mod(check=lambda entry: _bound_call(entry, _written_arguments(entry)), fields=["word", "args", "var"], refuses="all")
def words_mod(entry: Entry) -> None:
    """Call the stored function `word` with `args`, and put its result in `var`."""
    function, bound = _bound_call(entry, entry_value(entry, _written_arguments(entry)))
    for name, value in bound.arguments.items():
        entry.console.secrets.notice(name, value)
        annotation = bound.signature.parameters[name].annotation
        written = annotation.__name__ if type(annotation) is type else str(annotation)
        is_rest = isinstance(value, tuple)
        bound.arguments[name] = [converted(item, written) for item in value] if is_rest else converted(value, written)
    try:
        with exits_fail():
            result = function(*bound.args, **bound.kwargs)
    except SystemExit as stop:
        if stop.code:
            raise UserError(f"the word exited with {stop.code!r}") from None
        result = None
    if inspect.iscoroutine(result):
        import asyncio

        result = asyncio.run(result)
    entry.result["result"] = result = plain_value(result)
    entry.store(result)
