"""What a run shows and logs, with passwords masked."""

import os
import sys
from pathlib import Path

from etl.commands import open_log
from utils.errors import file_errors
from utils.secrets import Secrets


class Console:
    """Messages go to standard error, and to the `log` file if there is one.

    Args:
        echo: Show the output of commands.
        keep: Keep all of each command's output for the result, and not just its end.
    """

    def __init__(self, echo: bool = True, keep: bool = True, log: Path | None = None) -> None:
        self.echo, self.keep, self.log = echo, keep, log
        self.secrets = Secrets()
        self.secrets.notice("", os.environ)  # commands can read it all
        self.warned: set[str] = set()

    def warn(self, message: str) -> None:
        if message not in self.warned:
            self.warned.add(message)
            self.say(f"warning: {message}")

    def say(self, message: str, show: bool = True) -> None:
        message = self.secrets.hidden(message)
        if show:
            print(message, file=sys.stderr, flush=True)
        if log := self.log:
            self.log = None  # if it cannot be written, the report of that must not try again
            with file_errors(log), open_log(log, message):
                self.log = log
