"""Spares Typer from loading Pydantic, a tenth of a second, to convert values that need no converting."""

from pathlib import Path
from typing import Any


class _AsTyped:
    def __init__(self, kind: type, many: bool) -> None:
        self.kind, self.many = kind, many

    def coerce(self, value: Any, **_: object) -> Any:
        if value is None:
            return None
        return [self.kind(each) for each in value] if self.many else self.kind(value)


def skip_conversion(command: Any, context: Any) -> None:
    """For text, paths and flags. A Typer that has no such hook is left as it is, and only slower."""
    for parameter in command.get_params(context):
        described = getattr(parameter, "type_descriptor", None)
        if described and described.item_type in (str, bool, Path) and not described.is_choice:
            converter = _AsTyped(described.item_type, described.is_variadic)
            parameter.get_runtime_param = lambda converter=converter: converter
