"""Results go to standard output and messages to standard error. Colour is for terminals only."""

import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Protocol, TextIO

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Screen(Protocol):
    """Something that shows results better than text can, such as a notebook."""

    def source(self, code: bytes, language: str) -> None: ...

    def table(self, rows: Iterable[Sequence[object]], headings: Sequence[str]) -> None: ...


screen: ContextVar[Screen | None] = ContextVar("screen", default=None)


def is_terminal(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def line(text: str = "", stream: TextIO | None = None) -> None:
    """Print stored text, which must neither steer the terminal nor fail to encode."""
    stream = stream or sys.stdout
    encoding = stream.encoding or "utf-8"
    print(_CONTROLS.sub("?", text).encode(encoding, "backslashreplace").decode(encoding), file=stream)


def note(message: str) -> None:
    line(message, sys.stderr)


def notes(messages: Iterable[str]) -> None:
    """Print the `notes` of a result."""
    for message in messages:
        note(f"note: {message}")


def error(message: str) -> None:
    print("\033[1;31merror:\033[0m " if is_terminal(sys.stderr) else "error: ", end="", file=sys.stderr)
    note(message)


def source(code: bytes, language: str = "python") -> None:
    """Print code: highlighted on a terminal, and byte for byte elsewhere."""
    if shown := screen.get():
        shown.source(code, language)
    elif is_terminal(sys.stdout):
        from rich.console import Console
        from rich.syntax import Syntax

        text = _CONTROLS.sub("", code.decode(errors="replace"))
        highlighted = Syntax("", language, theme="ansi_dark", background_color="default").highlight(text)
        Console(soft_wrap=True).print(highlighted, end="")
    elif hasattr(sys.stdout, "buffer"):
        sys.stdout.flush()
        sys.stdout.buffer.write(code)
    else:
        sys.stdout.write(code.decode(errors="replace"))


def table(rows: Iterable[Sequence[object]], headings: Sequence[str] = (), if_empty: str = "") -> None:
    """Aligned columns, one line a row. Headings and cutting to the width are for terminals."""
    if not (rows := list(rows)) and if_empty:
        return note(if_empty)
    if shown := screen.get():
        return shown.table(rows, headings)
    cells = [[str(cell) for cell in row] for row in rows]
    terminal = sys.stdout.isatty()
    if cells and headings and terminal:
        cells.insert(0, list(headings))
    widths = [min(60, max(map(len, column))) for column in zip(*cells, strict=True)]
    room = os.get_terminal_size().columns if terminal else 0
    for number, row in enumerate(cells):
        text = "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
        text = f"{text[: room - 1]}…" if 0 < room < len(text) and sum(widths[:-1]) < room - 20 else text
        if number == 0 and headings and is_terminal(sys.stdout):
            print(f"\033[1m{text}\033[0m")
        else:
            line(text)


def as_json(result: object) -> None:
    print(json.dumps(plain(result), indent=2))


def plain(value: Any) -> Any:
    """A result as JSON's types."""
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "es" if noun.endswith("s") else "s")


@contextmanager
def progress(label: str) -> Iterator[Callable[[int, int], None] | None]:
    """A callback that draws a bar on a terminal, from the first time that it is called."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress

    # Without auto_refresh there is no thread, so the work is free to fork.
    bar = Progress(console=Console(stderr=True), transient=True, auto_refresh=False, redirect_stdout=False)
    task = bar.add_task(label)

    def advance(done: int, total: int) -> None:
        if done * 100 // total != (done - 1) * 100 // total:
            bar.start()
            bar.update(task, completed=done, total=total, refresh=True)

    try:
        yield advance
    finally:
        if bar.live.is_started:
            bar.stop()
