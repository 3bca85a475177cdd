"""What a run shows and logs, with passwords masked."""

import sys
from pathlib import Path
from typing import Any

from etl.commands import open_log
from utils.errors import file_errors
from utils.secrets import mask, named_secrets

from flows.values import text_of


class Console:
    """Messages go to standard error, and to the `log` file if there is one.

    Args:
        echo: Show the output of commands.
        keep: Keep all of each command's output for the result, and not just its end.
    """

    def __init__(self, echo: bool = True, keep: bool = True, log: Path | None = None) -> None:
        self.echo, self.keep, self.log = echo, keep, log
        self.secrets: set[str] = set()
        self.warned: set[str] = set()

    def notice(self, name: str, value: Any) -> None:
        """Remember the secrets in a named value: itself, by its name, or the passwords of its URLs."""
        if isinstance(value, dict):
            for key, item in value.items():
                self.notice(str(key), item)
        elif isinstance(value, list):
            for item in value:
                self.notice(name, item)
        elif not isinstance(value, bool):
            found = named_secrets(name, text_of(value)[:10_000].rstrip("\r\n"))
            self.secrets.update(each for each in found if "{{" not in each)

    def masked(self, value: Any) -> Any:
        """A text, list or mapping with stars for its secrets."""
        if isinstance(value, dict):
            return {key: self.masked(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.masked(item) for item in value]
        return mask(value, self.secrets) if isinstance(value, str) else value

    def warn(self, message: str) -> None:
        if message not in self.warned:
            self.warned.add(message)
            self.say(f"warning: {message}")

    def say(self, message: str, show: bool = True) -> None:
        message = self.masked(message)
        if show:
            print(message, file=sys.stderr, flush=True)
        if log := self.log:
            self.log = None  # if it cannot be written, the report of that must not try again
            with file_errors(log), open_log(log, message):
                self.log = log
