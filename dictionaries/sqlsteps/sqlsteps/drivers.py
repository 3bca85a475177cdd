"""Names the install command of a package that only some jobs need."""

from utils.errors import UserError


def missing_package(error: ImportError, requirement: str, other_way: str = "") -> UserError:
    """Make the error to raise under `except ImportError`, which keeps the package out of a script's requirements."""
    return UserError(str(error), f"Install it with: pip install '{requirement}'\n{other_way}".rstrip())
