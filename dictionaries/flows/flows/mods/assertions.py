"""The `tests` mod."""

from utils.errors import UserError

from flows.entries import Entry, mod
from flows.expressions import expression_holds, parse_expression
from flows.outline import mapping_of
from flows.tags import joined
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
    entry.require("assertions")
    for text in _assertions(entry):
        parse_expression(text, mapping_of(entry.fields.get("vars"), "`vars`"))


@mod(check=_check_assertions, fields=["vars", "assertions"], verbatim=["assertions"])
def tests_mod(entry: Entry) -> None:
    """Fail the run at the first of `assertions` that is false of `vars`."""
    values = {
        name: value if isinstance(value, int | float) else joined(entry.pieces(value, strict=False))
        for name, value in mapping_of(entry.fields.get("vars"), "`vars`").items()
    }
    entry.scene.console.notice("", values)
    for text in _assertions(entry):
        if not expression_holds(text, values):
            seen = entry.scene.console.masked(values)
            used = ", ".join(f"{name} = {value!r:.200}" for name, value in seen.items() if name in text)
            raise UserError(f"assertion failed: {text}", f"Here {used}." if used else "")
