"""How the store tells the user of work that no command asked for, such as reading a project's changed files."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar

Progress = Callable[[int, int], None]  # done, total

# Takes a label. The command line sets it.
progress_bar: ContextVar[Callable[[str], AbstractContextManager[Progress | None]]] = ContextVar(
    "progress_bar", default=lambda _: nullcontext()
)


def notify(text: str) -> None:
    """Log a note. Unless the program has set up logging, it goes to standard error."""
    import logging

    logging.getLogger("jodpy").warning("note: %s", "".join(letter if letter.isprintable() else "?" for letter in text))
