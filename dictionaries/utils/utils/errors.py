"""Errors that are meant for the person who runs a job."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager


class UserError(Exception):
    """A failure that is shown as a message, with no traceback: its place, its cause and a remedy.

    >>> print(UserError("the file is empty", "Export it again.", "in.csv"))
    in.csv: the file is empty
    Export it again.
    """

    exit_code = 1

    def __init__(self, cause: str, remedy: str = "", place: str = "") -> None:
        super().__init__(cause, remedy, place)
        self.cause, self.remedy, self.place = cause, remedy, place

    def __str__(self) -> str:
        first = f"{self.place}: {self.cause}" if self.place else self.cause
        return f"{first}\n{self.remedy}" if self.remedy else first


def raise_all(failures: Sequence[UserError]) -> None:
    """Raise the failures of some files, if there are any, as one.

    >>> raise_all([])
    """
    if len(failures) > 1:
        raise UserError(f"{len(failures)} files were not loaded", "\n".join(map(str, failures)))
    if failures:
        raise failures[0]


@contextmanager
def file_errors(path: object) -> Iterator[None]:
    """Turn the system's complaint about a file into a UserError that names it."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        remedy = "Check the name, and the folder that you are in." if isinstance(error, FileNotFoundError) else ""
        raise UserError(error.strerror or str(error), remedy, str(path)) from error
