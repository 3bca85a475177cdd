"""`%load_ext jodpy`: the magics `%jod` and `%%jod`."""

import os
import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import TracebackType
from typing import Any

import typer

from jodpy.cli import main
from jodpy.cli.commands import usage_error
from jodpy.errors import UsageError
from jodpy.ipython import completion, display
from jodpy.ipython.commands import Commands, as_command, cli_command, split_command
from jodpy.ipython.functions import is_live_name, without_traceback
from jodpy.ipython.session import session_for

_COMMENT = re.compile(r"""('[^']*'|"[^"]*")|\s#\s.*""")


class CommandFailed(Exception):
    """Fails the cell, so that "Run All" stops. The command has said why already."""

    def _render_traceback_(self) -> list[str]:
        return [str(self)]


def load_ipython_extension(shell: Any) -> None:
    """Called by `%load_ext jodpy`."""
    commands = Commands(session_for(shell.user_global_ns))

    def jod(line: str, cell: str | None = None) -> None:
        """Run a jod command: `%jod put clean`, `%jod get etl`, `%jod mls etl -o etl.py`. `%jod` alone lists them.

        `%%jod` runs its cell and stores the words that the cell defines.
        """
        try:
            with display.screen_of(shell), without_traceback():
                status = _run(commands, _split(line), cell)
        except Exception as error:
            error.__traceback__ = _from_stored_code(error.__traceback__)
            raise
        if status:
            raise CommandFailed(f"jod ended with status {status}")

    shell.register_magic_function(jod, "line_cell")
    shell.set_hook("complete_command", completion.complete, str_key="%jod")
    display.show_results(shell)


def _from_stored_code(whole: TracebackType | None) -> TracebackType | None:
    """If a word fails as it loads, its traceback starts at the stored code and not at jodpy's."""
    frames = whole
    while frames and not frames.tb_frame.f_code.co_filename.startswith("jod:"):
        frames = frames.tb_next
    return frames or whole


def _split(line: str) -> list[str]:
    words = shlex.shlex(_COMMENT.sub(r"\1", f" {line}"), posix=True)
    words.whitespace_split, words.commenters = True, ""
    words.escape = words.escape.replace(os.sep, "")  # on Windows, a backslash belongs to a path
    try:
        return [os.path.expanduser(word) for word in words]
    except ValueError as error:
        raise UsageError(f"the command line cannot be read: {str(error).lower()}") from None


def _run(commands: Commands, arguments: list[str], cell: str | None) -> int:
    if cell is not None:
        return _status(as_command(commands.cell(cell)), "%%jod", arguments)
    name, rest = split_command(arguments)
    if "-" in rest and name != "run":
        raise UsageError("a session has no standard input to read", "Name a file, or store a cell with `%%jod`.")
    if (command := commands.find(name)) and not (name == "put" and _names_files(rest, commands.session.names)):
        return _status(command, f"%jod {name}", rest)
    with _session_kept():
        return main.execute(arguments or ["--help"])


def _names_files(arguments: list[str], names: dict[str, Any]) -> bool:
    with cli_command("put").make_context("put", list(arguments), resilient_parsing=True) as context:
        paths = context.params.get("paths") or ()
    return not any(is_live_name(path, names) for path in paths) and any(map(os.path.exists, paths))


def _status(command: Any, name: str, arguments: list[str]) -> int:
    try:
        return int(command.main(arguments, prog_name=name, standalone_mode=False) or 0)
    except typer.TyperException as error:
        raise usage_error(error, name) from None


@contextmanager
def _session_kept() -> Iterator[None]:
    """Restore what `jod run` changes in the process."""
    before = sys.modules["__main__"], sys.argv, sys.path[:], sys.excepthook
    try:
        yield
    finally:
        sys.modules["__main__"], sys.argv, sys.path[:], sys.excepthook = before
