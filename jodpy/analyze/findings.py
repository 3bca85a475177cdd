"""What `check` reports."""

from typing import NamedTuple


class Finding(NamedTuple):
    kind: str
    is_fault: bool  # otherwise it is advice
    names: list[str]  # of the words, modules or groups that it is about
    place: str
    message: str
