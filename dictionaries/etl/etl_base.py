"""The base class that row plug-ins import."""

from typing import Any


class EtlBase:
    """A transform of one row at a time. A plug-in file defines a subclass named `Etl`.

    It keeps no state of its own, so a subclass's `__init__` need not call `super()`.
    """

    def before_action(self) -> None:
        """Run once in each worker, before any row. It may set attributes."""

    def transform_row(self, row: dict[str, Any]) -> dict[str, Any] | None:
        """Return the row with values changed and keys added or deleted, or None to skip it."""
        return row
