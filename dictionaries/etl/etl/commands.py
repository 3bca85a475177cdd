"""One way to run an outside program: with a time limit, a log and its exit status."""

import os
import selectors
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from threading import Thread
from typing import IO, NamedTuple, cast

from utils.errors import UserError, file_errors
from utils.secrets import hide_secrets, mask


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

    def __init__(self, copies: Sequence[IO[bytes]], secrets: Collection[str] = (), keep: bool = True) -> None:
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
            end = max(text.rfind(b"\n"), text.rfind(b"\r")) + 1 if data else len(text)
            shown, self.held = mask(text[:end].decode(errors="surrogateescape"), self.secrets), text[end:]
            data = shown.encode(errors="surrogateescape")
        for copy in self.copies if data else ():
            copy.write(data)
            copy.flush()

    def text(self) -> str:
        return self.kept.decode(errors="surrogateescape")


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
    secrets: Collection[str] = (),
    name: str = "",
) -> Finished:
    """Run a program to its end. A time limit, Ctrl-C or SIGTERM stops it and all that it started.

    Args:
        command: A program and its arguments, or one text for the system's shell.
        timeout: The most seconds that it may take.
        cwd: Its folder.
        env: Its whole environment.
        stdin: All that it can read.
        log: A file to which the command, its output and its status are added.
        echo: Show its output as it comes.
        capture: Keep all its output for the result, and not just the end.
        check: Raise CommandError unless its status is 0.
        secrets: Texts to mask in the log, the echo and errors.
        name: What the log and errors call it, if not its command line.

    >>> run_command([sys.executable, "-c", "print(input().upper(), end='')"], stdin=b"loud").stdout
    'LOUD'
    """
    started = time.monotonic()
    with exit_on_signals(), transcripts(name or command, log, echo, secrets, capture) as (out, err, note):
        with running_program(command, cwd, env, stdin) as process:
            status = follow_program(process, stdin, out, err, timeout)
        ending = f"took over {timeout:g} seconds and was stopped" if status is None else f"ended with status {status}"
        note(f"[{ending}]\n".encode())
    if status is None or (check and status):
        output_tail = "" if echo else hide_secrets(err.text() or out.text(), secrets).strip()[-2000:]
        raise CommandError(f"`{shown_command(name or command, secrets)[:300]}` {ending}", output_tail)
    return Finished(status, out.text(), err.text(), time.monotonic() - started)


def shown_command(command: str | Sequence[str], secrets: Collection[str]) -> str:
    """Write a command as one line of shell text, with its secrets masked.

    >>> shown_command(["login", "ann lee", "tiger"], ["tiger"])
    "login 'ann lee' '***'"
    """
    if isinstance(command, str):
        return hide_secrets(command, secrets)
    return hide_secrets(shlex.join(hide_secrets(os.fspath(word), secrets) for word in command))


@contextmanager
def transcripts(
    command: str | Sequence[str], log: Path | None, echo: bool, secrets: Collection[str], keep: bool
) -> Iterator[tuple[Transcript, Transcript, Callable[[bytes], None]]]:
    """Give what takes a command's output, what takes its errors, and a way to add a note to its log."""
    with ExitStack() as stack:
        logs = [stack.enter_context(open_log(log, shown_command(command, secrets)))] if log else []
        out = Transcript([*logs, echo_stream(sys.stdout)] if echo and sys.stdout else logs, secrets, keep)
        err = Transcript([*logs, echo_stream(sys.stderr)] if echo and sys.stderr else logs, secrets, keep)
        yield out, err, Transcript(logs).add


def echo_stream(stream: IO[str]) -> IO[bytes]:
    """Give the bytes side of standard output or error, or of the process's own where a notebook has replaced it."""
    stream.flush()
    return getattr(stream, "buffer", None) or open(1 if stream is sys.stdout else 2, "wb", closefd=False)


def open_log(log: Path, line: str) -> IO[bytes]:
    """Open a log at its end, and note there the time and a line. Only its owner can read a new log."""
    with file_errors(log):
        log.parent.mkdir(parents=True, exist_ok=True)
        if not log.exists():
            log.touch(0o600)
        file = log.open("ab")
        file.write(f"[{time.strftime('%Y-%m-%d %H:%M:%S')}] {line}\n".encode(errors="surrogateescape"))
    return file


@contextmanager
def exit_on_signals() -> Iterator[None]:
    """Make SIGTERM and SIGHUP unwind a block as Ctrl-C does, so that it can clean up."""
    numbers = [signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)]  # Windows has no SIGHUP
    unhandled = [number for number in numbers if signal.getsignal(number) is signal.SIG_DFL]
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


@contextmanager
def running_program(
    command: str | Sequence[str], cwd: Path | str | None, env: Mapping[str, str] | None, stdin: bytes
) -> Iterator["subprocess.Popen[bytes]"]:
    """Start a program with no terminal. If the block ends before it does, stop it."""
    if sys.platform != "win32":  # chdb blocks it, and a pipeline that inherited that would not end quietly
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGPIPE])
    try:
        process = subprocess.Popen(
            command,
            bufsize=0,
            shell=isinstance(command, str),
            cwd=cwd,
            env=env,
            stdin=subprocess.PIPE if stdin else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
    except (OSError, ValueError, IndexError) as error:
        cause = f"{error.strerror}: {error.filename}" if isinstance(error, OSError) else error
        name = "the command" if isinstance(command, str) or not command else command[0]
        raise CommandError(f"cannot start {name}: {cause}") from None
    try:
        yield process
    finally:
        if process.returncode is None:
            stop_program(process)


def stop_program(process: "subprocess.Popen[bytes]") -> None:
    """Ask a program and its children to stop, and after two seconds make them."""
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True)
    else:
        for number in (signal.SIGTERM, signal.SIGKILL):
            with suppress(OSError, subprocess.TimeoutExpired, KeyboardInterrupt):
                os.killpg(process.pid, number)
                process.wait(2)


def follow_program(
    process: "subprocess.Popen[bytes]", stdin: bytes, out: Transcript, err: Transcript, timeout: float | None
) -> int | None:
    """Give a program its input and pass on its output. Give its status, or None if its time runs out."""
    deadline = None if timeout is None else time.monotonic() + timeout
    try:
        exchange(process, memoryview(stdin), out, err, deadline)
        return process.wait(deadline and deadline - time.monotonic())
    except subprocess.TimeoutExpired:
        return None
    finally:
        out.add(b"")
        err.add(b"")


def exchange(
    process: "subprocess.Popen[bytes]", unsent: memoryview, out: Transcript, err: Transcript, deadline: float | None
) -> None:
    """Do what `Popen.communicate` does, but pass the output on as it comes, and wait for no background program."""
    if sys.platform == "win32":  # which cannot select on pipes, so there the output comes at the end
        output, errors = process.communicate(bytes(unsent) or None, deadline and deadline - time.monotonic())
        out.add(output)
        err.add(errors)
        return
    assert process.stdout
    assert process.stderr
    with selectors.PollSelector() as pipes:
        pipes.register(process.stdout, selectors.EVENT_READ, out)
        pipes.register(process.stderr, selectors.EVENT_READ, err)
        if process.stdin:
            os.set_blocking(process.stdin.fileno(), False)
            pipes.register(process.stdin, selectors.EVENT_WRITE)
        while pipes.get_map() and not (deadline and time.monotonic() > deadline):
            ready = pipes.select(0.5)
            if not ready and process.poll() is not None and not pipes.select(0):
                break  # only something that it left in the background holds the pipes
            for key, _ in ready:
                more: bytes | memoryview
                if key.data:
                    key.data.add(more := os.read(key.fd, 1 << 16))
                else:
                    more = unsent = after_writing(key.fd, unsent)
                if not more:
                    cast(IO[bytes], pipes.unregister(key.fd).fileobj).close()
    for pipe in (process.stdout, process.stderr):
        if not pipe.closed:  # a program that is left in the background would die of a closed pipe
            Thread(target=discard, args=[pipe], daemon=True).start()


def after_writing(pipe: int, unsent: memoryview) -> memoryview:
    """Write what a pipe will take, and give the rest. A program need not read its input."""
    try:
        return unsent[os.write(pipe, unsent) :]
    except BrokenPipeError:
        return memoryview(b"")


def discard(pipe: IO[bytes]) -> None:
    """Read a pipe to its end."""
    with pipe:
        while pipe.read(1 << 16):
            pass
