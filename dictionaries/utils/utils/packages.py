"""Says what to do when a script lacks a package, or was built without one of its parts."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TypeVar

from utils.errors import UserError

# An entry of a dict from which `--define` can choose.
Choice = TypeVar("Choice")


def built_in(parts: Mapping[str, Choice], key: str, name: str) -> Choice:
    """Look a part up in the dict `name`, from which `--define` may have left it out.

    >>> built_in({"csv": 1}, "csv", "READERS")
    1
    """
    if key not in parts:
        remedy = f"Build it again with `--define {name}={','.join([*parts, key])}`."
        raise UserError(f"this script was built without {key}", remedy)
    return parts[key]


def missing_package(error: ImportError, requirement: str, other_way: str = "") -> UserError:
    """Make the error to raise under `except ImportError`, which keeps a package out of a script's requirements."""
    return UserError(str(error), f"Install it with: pip install '{requirement}'\n{other_way}".rstrip())


@contextmanager
def needs_package(requirement: str) -> Iterator[None]:
    """Turn a failed import of one of a script's requirements into a UserError that gives the install command."""
    try:
        yield
    except ImportError as error:
        raise missing_package(error, requirement) from error
