"""The `tests` mod."""

from typing import Any

from utils.errors import UserError

from flows.entries import Entry, mod
from flows.expressions import expression_holds, parse_expression
from flows.tags import joined, lone_tag
from flows.values import text_of


def _assertions(entry: Entry) -> list[str]:
    """An entry's assertions, as texts."""
    written = entry.fields["assertions"]
    items = written if isinstance(written, list) else [written]
    if any(isinstance(item, dict | list) for item in items):
        raise UserError("an assertion must be text", "Put quotes round one that holds `: `.")
    return list(map(text_of, items))


def _check_assertions(entry: Entry) -> None:
    """Refuse assertions that cannot be read."""
    for text in _assertions(entry):
        parse_expression(text, entry.mapping("vars"))


def _asserted(entry: Entry, value: Any) -> Any:
    """A value as assertions see it. Tags give text, but a lone one that finds a mapping gives it whole, for `of`."""
    if isinstance(value, dict):
        return {name: _asserted(entry, item) for name, item in value.items()}
    if isinstance(value, list):
        return [_asserted(entry, item) for item in value]
    if isinstance(value, int | float):
        return value
    if (tag := lone_tag(text_of(value))) and isinstance(found := entry.context.find(tag, strict=False), dict):
        return found
    return joined(entry.pieces(value, strict=False))


@mod(check=_check_assertions, required=["assertions"], fields=["vars", "assertions"], verbatim=["assertions"])
def tests_mod(entry: Entry) -> None:
    """Fail the run at the first of `assertions` that is false of `vars`."""
    values = {name: _asserted(entry, value) for name, value in entry.mapping("vars").items()}
    entry.console.secrets.notice("", values)
    for text in _assertions(entry):
        if not expression_holds(text, values):
            seen = entry.console.secrets.hidden(values)
            used = ", ".join(f"{name} = {value!r:.200}" for name, value in seen.items() if name in text)
            raise UserError(f"assertion failed: {text}", f"Here {used}." if used else "")
