"""The base class that row plug-ins import."""

from typing import Any, ClassVar


class EtlBase:
    """A transform of one row at a time. A plug-in file defines a subclass named `Etl`.

    It keeps no state of its own, so a subclass's `__init__` need not call `super()`.
    """

    _descendants: ClassVar[list[type["EtlBase"]]] = []  # so that one in a built script can be found by its name

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        EtlBase._descendants.append(cls)

    def before_action(self) -> None:
        """Run once in each worker, before any row. It may set attributes."""

    def transform_row(self, row: dict[str, Any]) -> dict[str, Any] | None:
        """Return the row with values changed and keys added or deleted, or None to skip it."""
        return row
