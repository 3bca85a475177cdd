"""Spares Typer from loading Pydantic, a tenth of a second, to convert values that need next to no converting."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import typer


class _Converter:
    def __init__(self, convert: Callable[[Any], object], many: bool) -> None:
        self.convert, self.many = convert, many

    def coerce(self, value: Any, **_: object) -> Any:
        if value is None:
            return None
        return [self.convert(item) for item in value] if self.many else self.convert(value)


def _count(value: object) -> int:
    if not str(value).isdecimal() or len(str(value)) > 18:
        raise typer.BadParameter(f"{value!r} is not a number such as 0 or 12")
    return int(str(value))


_CONVERTERS: dict[type, Callable[[Any], object]] = {str: str, bool: bool, Path: Path, int: _count}


def skip_conversion(command: Any, context: Any) -> None:
    """For text, paths, flags and counts. A Typer that has no such hook is left as it is, and only slower."""
    for parameter in command.get_params(context):
        described = getattr(parameter, "type_descriptor", None)
        if described and described.item_type in _CONVERTERS and not described.is_choice:
            converter = _Converter(_CONVERTERS[described.item_type], described.is_variadic)
            parameter.get_runtime_param = lambda converter=converter: converter
