"""One way to run an outside program: with a time limit, a log and its exit status."""

import os
import posix
import select
import shlex
import signal
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

from utils.errors import UserError, file_errors
from utils.secrets import mask


class Finished(NamedTuple):
    """How a program ended. A negative status is the signal that killed it."""

    status: int
    stdout: str
    stderr: str
    seconds: float


class CommandError(UserError):
    """A program could not start, ran out of time or failed."""


class Transcript:
    """Keeps one output stream of a program, and copies it to other files with secrets masked."""

    def __init__(self, copies: Sequence[IO[bytes]], secrets: Sequence[str] = (), keep: bool = True) -> None:
        self.copies, self.keep = copies, keep
        self.secrets = [line for secret in secrets for line in secret.splitlines()]
        self.kept, self.held = bytearray(), b""

    def add(self, data: bytes) -> None:
        """Take the next bytes. No bytes mean the end."""
        self.kept += data
        if not self.keep:
            del self.kept[:-4096]
        if self.secrets:  # wait for whole lines, as a secret may come in two pieces
            text = self.held + data
            end = text.rfind(b"\n") + 1 if data else len(text)
            data, self.held = os.fsencode(mask(os.fsdecode(text[:end]), self.secrets)), text[end:]
        for copy in self.copies if data else ():
            copy.write(data)
            copy.flush()

    def text(self) -> str:
        return os.fsdecode(bytes(self.kept))


def run_command(
    command: str | Sequence[str],
    *,
    timeout: float | None = None,
    cwd: Path | str | None = None,
    env: Mapping[str, str] | None = None,
    stdin: bytes = b"",
    log: Path | None = None,
    echo: bool = False,
    capture: bool = True,
    check: bool = True,
    secrets: Sequence[str] = (),
) -> Finished:
    """Run a program to its end. A time limit, Ctrl-C or SIGTERM stops it and all that it started.

    Args:
        command: A program and its arguments, or one text for /bin/sh.
        timeout: The most seconds that it may take.
        cwd: Its folder.
        env: Its whole environment.
        stdin: All that it can read.
        log: A file to which the command, its output and its status are added.
        echo: Show its output as it comes.
        capture: Keep all its output for the result, and not just the end.
        check: Raise CommandError unless its status is 0.
        secrets: Texts to mask in the log, the echo and errors.
    """
    arguments = ["/bin/sh", "-c", command] if isinstance(command, str) else list(command)
    started, logged = time.monotonic(), shown_command(command, secrets) if log else ""
    with exit_on_signals(), transcripts(logged, log, echo, secrets, capture) as (out, err, logs):
        with Child(arguments, cwd, env, stdin) as child:
            status = child.follow(out, err, started + (float("inf") if timeout is None else timeout))
        ending = f"took over {timeout:g} seconds and was stopped" if status is None else f"ended with status {status}"
        for file in logs:
            file.write(f"[{ending}]\n".encode())
    if status is None or (check and status):
        last_words = "" if echo else mask(err.text() or out.text(), secrets).strip()[-2000:]
        raise CommandError(f"`{shown_command(command, secrets)[:300]}` {ending}", last_words)
    return Finished(status, out.text(), err.text(), time.monotonic() - started)


def shown_command(command: str | Sequence[str], secrets: Sequence[str]) -> str:
    """Write a command as one line of shell text, with its secrets masked.

    >>> shown_command(["login", "ann lee", "tiger"], ["tiger"])
    "login 'ann lee' '***'"
    """
    return mask(command, secrets) if isinstance(command, str) else shlex.join(mask(each, secrets) for each in command)


@contextmanager
def transcripts(
    command: str, log: Path | None, echo: bool, secrets: Sequence[str], keep: bool
) -> Iterator[tuple[Transcript, Transcript, list[IO[bytes]]]]:
    """Give what takes a command's output and its errors, and a list of its open log, if it has one."""
    logs = [open_log(log, command)] if log else []
    try:
        out = Transcript([*logs, echo_stream(sys.stdout)] if echo and sys.stdout else logs, secrets, keep)
        err = Transcript([*logs, echo_stream(sys.stderr)] if echo and sys.stderr else logs, secrets, keep)
        yield out, err, logs
    finally:
        for file in logs:
            file.close()


def echo_stream(stream: IO[str]) -> IO[bytes]:
    """Give the bytes side of standard output or error, or of the process's own where a notebook has replaced it."""
    stream.flush()
    return getattr(stream, "buffer", None) or open(1 if stream is sys.stdout else 2, "wb", closefd=False)


def open_log(log: Path, command: str) -> IO[bytes]:
    """Open a log at its end, and note there the time and the command."""
    with file_errors(log):
        log.parent.mkdir(parents=True, exist_ok=True)
        file = log.open("ab")
        file.write(os.fsencode(f"[{time.strftime('%Y-%m-%d %H:%M:%S')}] {command}\n"))
    return file


@contextmanager
def exit_on_signals() -> Iterator[None]:
    """Make SIGTERM and SIGHUP unwind a block as Ctrl-C does, so that it can clean up."""
    unhandled = [number for number in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(number) is signal.SIG_DFL]
    try:
        for number in unhandled:
            signal.signal(number, lambda received, _: sys.exit(128 + received))
    except ValueError:  # only the main thread hears signals
        unhandled = []
    try:
        yield
    finally:
        for number in unhandled:
            signal.signal(number, signal.SIG_DFL)


def input_descriptor(data: bytes) -> int:
    """Open a file from which a program can read some bytes. As few as fit in a pipe never touch the disk."""
    if len(data) <= 4096:
        reading, writing = os.pipe()
        os.write(writing, data)
        os.close(writing)
        return reading
    import tempfile

    with tempfile.TemporaryFile() as file:
        file.write(data)
        file.seek(0)
        return os.dup(file.fileno())


def spawn_session(
    arguments: Sequence[str], cwd: Path | str | None, env: Mapping[str, str] | None, streams: Sequence[int]
) -> int:
    """Start a program in a session of its own, on three standard streams, and give its process id."""
    if cwd is None and env is None and min(streams) > 2:
        # This takes half the time of Popen. posix.environ is the plain dict behind os.environ.
        actions = [(os.POSIX_SPAWN_DUP2, stream, number) for number, stream in enumerate(streams)]
        ignored = (signal.SIGPIPE, signal.SIGXFSZ)  # by Python, and the program must not inherit that
        with suppress(NotImplementedError):  # a Python that was built for an old C library has no `setsid` here
            return os.posix_spawnp(
                arguments[0], list(arguments), posix.environ, file_actions=actions, setsid=True, setsigdef=ignored
            )
    import subprocess

    stdin, out, err = streams
    process = subprocess.Popen(arguments, stdin=stdin, stdout=out, stderr=err, cwd=cwd, env=env, start_new_session=True)
    process.returncode = 0  # the caller waits for it, so Popen must not
    return process.pid


class Child:
    """A running program. If a `with` block ends before it does, it is stopped with all that it started."""

    def __init__(
        self, arguments: Sequence[str], cwd: Path | str | None, env: Mapping[str, str] | None, stdin: bytes
    ) -> None:
        source, (self.out, out), (self.err, err) = input_descriptor(stdin), os.pipe(), os.pipe()
        self.status: int | None = None
        try:
            self.pid = spawn_session(arguments, cwd, env, (source, out, err))
        except (OSError, ValueError, IndexError) as error:
            self.close()
            cause = f"{error.strerror}: {error.filename}" if isinstance(error, OSError) else error
            raise CommandError(f"cannot start {''.join(arguments[:1]) or 'the command'}: {cause}") from None
        finally:
            for descriptor in (source, out, err):
                os.close(descriptor)

    def __enter__(self) -> "Child":
        return self

    def __exit__(self, *_: object) -> None:
        try:
            if self.status is None:
                self.stop()
        finally:
            self.close()

    def close(self) -> None:
        os.close(self.out)
        os.close(self.err)

    def wait(self, deadline: float) -> int | None:
        """Give its status once it has ended, or None at the deadline."""
        pause = 0.0005
        while self.status is None:
            pid, status = os.waitpid(self.pid, 0 if deadline == float("inf") else os.WNOHANG)
            if pid:
                self.status = os.waitstatus_to_exitcode(status)
            elif time.monotonic() > deadline:
                break
            else:
                time.sleep(pause := min(pause * 2, 0.05))
        return self.status

    def stop(self) -> None:
        """Ask it and its children to stop, and after two seconds make them."""
        gone = (ProcessLookupError, PermissionError, ChildProcessError)
        try:
            with suppress(*gone):
                os.killpg(self.pid, signal.SIGTERM)
                self.wait(time.monotonic() + 2)
        finally:
            with suppress(*gone):
                os.killpg(self.pid, signal.SIGKILL)
                self.wait(time.monotonic() + 2)

    def follow(self, out: Transcript, err: Transcript, deadline: float) -> int | None:
        """Pass on its output until it ends, and give its status, or None at the deadline."""
        streams, poller, ended = {self.out: out, self.err: err}, select.poll(), False
        for descriptor in streams:
            poller.register(descriptor, select.POLLIN)
        try:
            while streams:
                if time.monotonic() > deadline:
                    self.stop()
                    return None
                if not (ready := poller.poll(100)):
                    if ended:
                        break  # what it left running in the background may hold the pipes open for ever
                    ended = self.wait(0) is not None
                for descriptor, _ in ready:
                    if data := os.read(descriptor, 1 << 16):
                        streams[descriptor].add(data)
                    else:
                        poller.unregister(descriptor)
                        del streams[descriptor]
            return self.wait(deadline)
        finally:
            out.add(b"")
            err.add(b"")
