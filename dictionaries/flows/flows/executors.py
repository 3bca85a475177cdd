"""Executors: where a flow's commands run and its files lie."""

import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from etl.commands import CommandError, Finished, run_command
from utils.errors import file_errors
from utils.files import atomic_path, write_atomically

from flows.console import Console
from flows.shell import ShellScript
from flows.values import to_bytes

# A script with the values of its tags, shell text, or a program with its arguments.
Command = ShellScript | str | Sequence[str]


class Launch(NamedTuple):
    """The options with which a command is run."""

    cwd: str | None = None
    env: Mapping[str, str] | None = None  # its whole environment
    stdin: str = ""  # all that a program can read; shell text gets nothing
    show: bool = True  # show and log its output
    capture: bool = True  # keep all its output, and not just the end
    timeout: float | None = None  # in seconds


class Executor:
    """This machine. `RemoteExecutor` does the same on another. `described` is its part of the settings."""

    is_remote = False

    def __init__(self, console: Console, described: Mapping[str, Any]) -> None:
        self.console, self.echo = console, console.echo and described.get("echo") is not False

    @property
    def os(self) -> str:
        """The system's name, such as "linux" or "darwin"."""
        return sys.platform

    def exec(self, command: Command, check: bool = True, **options: Any) -> Finished:
        """Run a command to its end, with the options that `Launch` lists. With `check`, its status must be 0."""
        command, launch = ShellScript(command, {}) if isinstance(command, str) else command, Launch(**options)
        done = self.run(command, launch._replace(capture=True) if self.console.keep else launch)
        if check and done.status:
            raise self.failure("the command" if isinstance(command, ShellScript) else command[0], done, launch.show)
        return done

    def failure(self, name: str, done: Finished, show: bool) -> CommandError:
        """The error for a command that failed, with the end of its output if that has not been shown."""
        ending = f"ended with status {done.status}" if done.status > 0 else f"was killed by signal {-done.status}"
        output_tail = "" if show and self.echo else self.console.secrets.hidden(done.stderr).strip()[-2000:]
        return CommandError(f"{name} {ending}", output_tail)

    def run(self, command: ShellScript | Sequence[str], launch: Launch) -> Finished:
        name, (cwd, env, stdin, show, capture, timeout) = "", launch
        if isinstance(command, ShellScript):  # standard input has no size limit, and other users cannot see it
            name, stdin, command = command.text, command.program(), ["/bin/sh"]
        return run_command(
            command,
            timeout=timeout,
            cwd=cwd,
            env=env,
            stdin=to_bytes(stdin),
            log=self.console.log if show else None,
            echo=show and self.echo,
            capture=capture,
            check=False,
            secrets=self.console.secrets,
            name=name,
        )

    def read_file(self, path: str) -> bytes:
        with file_errors(path):
            return Path(path).read_bytes()

    def write_file(self, path: str, content: str | bytes) -> None:
        """Write a whole file or leave it as it was. Its folders are made."""
        write_atomically(path, to_bytes(content) if isinstance(content, str) else content)

    def make_private(self, path: str) -> None:
        Path(path).chmod(0o600)

    def readable(self, path: str) -> str | None:
        """The full path of a file that can be read, or None. A path may start with ~/."""
        path = os.path.abspath(os.path.expanduser(path) if path.startswith("~/") else path)
        return path if os.access(path, os.R_OK) else None

    def has_line(self, path: str, pattern: str) -> bool:
        """Whether a line of a file matches a pattern, which must mean the same to Python and to `grep -E`."""
        with file_errors(path), open(path, encoding="latin-1") as file:
            return any(map(re.compile(pattern).search, file))

    @contextmanager
    def replacing(self, path: str) -> Iterator[str]:
        """Give an empty draft, which takes the place of `path` only if the block ends well."""
        with atomic_path(path) as draft:
            yield os.fspath(draft)

    @contextmanager
    def private_folder(self) -> Iterator[str]:
        """Give a folder that only this user can read, for the length of a block."""
        import tempfile

        with tempfile.TemporaryDirectory() as folder:
            yield folder

    def close(self) -> None:
        """Give up any connection."""
