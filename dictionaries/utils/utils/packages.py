"""Names the install command of a package that is missing."""

from collections.abc import Iterator
from contextlib import contextmanager

from utils.errors import UserError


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
