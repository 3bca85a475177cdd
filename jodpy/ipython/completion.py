"""Tab completion for `%jod`, from the commands' own definitions."""

import glob
import os
from typing import Any

from jodpy.cli.options import complete_name
from jodpy.ipython.commands import Commands, cli_command, command_names, split_command
from jodpy.ipython.session import session_for


def complete(shell: Any, event: Any) -> list[str]:
    before = event.text_until_cursor.split()[1:]
    typed = "" if event.text_until_cursor[-1:].isspace() else "".join(before[-1:])
    name, _ = split_command(before[:-1] if typed else before)
    found = [choice for choice in _choices(shell, name, typed) if choice.startswith(typed)]
    # IPython replaces only what follows its own delimiters, such as the colon of `group:etl`.
    return [choice[len(typed) - len(event.symbol) :] for choice in found]


def _choices(shell: Any, name: str, typed: str) -> list[str]:
    if not name:
        return command_names()
    if typed.startswith("-"):
        command = Commands(session_for(shell.user_global_ns)).find(name) or cli_command(name)
        return [flag for option in getattr(command, "params", ()) for flag in option.opts if flag.startswith("-")]
    if name == "put":
        own = (variable for variable in shell.user_global_ns if variable not in shell.user_ns_hidden)
        return [variable for variable in own if not variable.startswith("__")] + _files(typed)
    kind, colon, rest = typed.rpartition(":")
    return [kind + colon + completed for completed in complete_name(rest)] or _files(typed)


def _files(typed: str) -> list[str]:
    return [path + os.sep * os.path.isdir(path) for path in sorted(glob.glob(f"{glob.escape(typed)}*"))]
