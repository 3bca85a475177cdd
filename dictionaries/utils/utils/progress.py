"""Tells the user what is happening."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager


def say(message: str) -> None:
    """Print a remark on standard error, so that it stays out of the results."""
    print(message, file=sys.stderr, flush=True)


def bar(share: float) -> str:
    """Draw a progress bar.

    >>> bar(0.25)
    '[#####---------------] 25%'
    """
    return f"[{'#' * int(20 * share):-<20}] {share:.0%}"


@contextmanager
def progress(label: str, total: float | None = None, unit: str = "rows") -> Iterator[Callable[[float], None]]:
    """Give a function to call with the amount done so far, which keeps one line of a terminal up to date.

    It shows a bar if there is a total. Quick work shows nothing, nor does a standard error that is no terminal.
    """
    on_terminal, shown, due = sys.stderr.isatty(), False, time.monotonic() + 0.5

    def show(done: float) -> None:
        nonlocal shown, due
        if on_terminal and time.monotonic() >= due:
            amount = bar(min(done / total, 1)) if total else f"{done:,.0f} {unit}"
            print(f"\x1b[K{label[-48:]}: {amount}", end="\r", file=sys.stderr, flush=True)
            shown, due = True, time.monotonic() + 0.2

    try:
        yield show
    finally:
        if shown:
            print("\x1b[K", end="", file=sys.stderr, flush=True)
