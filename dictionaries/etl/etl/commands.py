"""One way to run an outside program: with a time limit, a log and its exit status."""

import os
import selectors
import shlex
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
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
        for copy in self.copies:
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
    shown = mask(command, secrets) if isinstance(command, str) else shlex.join(mask(a, secrets) for a in arguments)
    started = time.monotonic()
    with ExitStack() as stack:
        logs = [stack.enter_context(open_log(log, shown))] if log else []
        streams = [[*logs, echo_stream(stream)] if echo else logs for stream in (sys.stdout, sys.stderr)]
        out, err = (Transcript(copies, secrets, capture) for copies in streams)
        process = stack.enter_context(started_process(arguments, cwd, env, stdin))
        status = follow(process, out, err, None if timeout is None else started + timeout)
        ending = f"took over {timeout:g} seconds and was stopped" if status is None else f"ended with status {status}"
        for file in logs:
            file.write(f"[{ending}]\n".encode())
    if status is None or (check and status):
        last_words = "" if echo else mask(err.text() or out.text(), secrets).strip()[-2000:]
        raise CommandError(f"`{shown[:300]}` {ending}", last_words)
    return Finished(status, out.text(), err.text(), time.monotonic() - started)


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
def input_file(data: bytes) -> Iterator[IO[bytes]]:
    """Give a file from which a program can read some bytes. As few as fit in a pipe never touch the disk."""
    if len(data) <= 4096:
        reading, writing = os.pipe()
        os.write(writing, data)
        os.close(writing)
        with open(reading, "rb") as pipe:
            yield pipe
        return
    import tempfile

    with tempfile.TemporaryFile() as file:
        file.write(data)
        file.seek(0)
        yield file


@contextmanager
def started_process(
    arguments: Sequence[str], cwd: Path | str | None, env: Mapping[str, str] | None, stdin: bytes
) -> Iterator[subprocess.Popen[bytes]]:
    """Start a program in a session of its own, which is stopped if the block ends before the program does."""
    with exit_on_signals(), input_file(stdin) as source:
        try:
            pipe = subprocess.PIPE
            process = subprocess.Popen(
                arguments, stdin=source, stdout=pipe, stderr=pipe, cwd=cwd, env=env, start_new_session=True
            )
        except OSError as error:
            raise CommandError(f"cannot start {arguments[0]}: {error.strerror}: {error.filename}") from None
        except (ValueError, IndexError) as error:
            raise CommandError(f"cannot start the command: {error}") from None
        with process:
            try:
                yield process
            finally:
                if process.returncode is None:
                    stop_session(process)


@contextmanager
def exit_on_signals() -> Iterator[None]:
    """Make SIGTERM and SIGHUP unwind a block as Ctrl-C does, so that it can clean up."""
    numbers = [signal.SIGTERM, signal.SIGHUP] if threading.current_thread() is threading.main_thread() else []
    unhandled = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]
    for number in unhandled:
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        yield
    finally:
        for number in unhandled:
            signal.signal(number, signal.SIG_DFL)


def stop_session(process: subprocess.Popen[bytes]) -> None:
    """Ask a program and its children to stop, and after two seconds make them."""
    try:
        with suppress(ProcessLookupError, PermissionError, subprocess.TimeoutExpired):
            os.killpg(process.pid, signal.SIGTERM)
            process.wait(2)
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)


def follow(process: subprocess.Popen[bytes], out: Transcript, err: Transcript, deadline: float | None) -> int | None:
    """Pass on a program's output until it ends, and give its status, or None at the deadline."""
    assert process.stdout
    assert process.stderr
    try:
        with selectors.PollSelector() as selector:
            selector.register(process.stdout, selectors.EVENT_READ, out)
            selector.register(process.stderr, selectors.EVENT_READ, err)
            while selector.get_map():
                if deadline is not None and time.monotonic() > deadline:
                    return None
                # What it left running in the background may hold the pipes open for ever.
                ended = process.poll() is not None
                if not (ready := selector.select(0.1)) and ended:
                    break
                for key, _ in ready:
                    if data := os.read(key.fd, 1 << 16):
                        key.data.add(data)
                    else:
                        selector.unregister(key.fileobj)
        return process.wait(None if deadline is None else deadline - time.monotonic())
    except subprocess.TimeoutExpired:
        return None
    finally:
        out.add(b"")
        err.add(b"")
