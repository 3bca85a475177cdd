"""The executor that works on another host, over SSH."""

import os
import posixpath
import re
import select
import shlex
import stat
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from etl.commands import CommandError, Finished, Transcript, transcripts
from etl.ssh import ssh_connect
from utils.errors import UserError

from flows.console import Console
from flows.executors import Executor, Launch
from flows.shell import ShellScript
from flows.tags import required_text
from flows.values import text_of, to_bytes

# All that the host sees on a command line. It says its process id, and takes the script from standard input.
REMOTE_SHELL = """/bin/sh -c 'echo "jod-pid $$"; eval "$(cat)"'"""
# The keys of a remote executor, with the arguments of `ssh_connect` that they give.
LOGIN_KEYS = {key: key for key in ("host", "port", "username", "password")}
LOGIN_KEYS |= {"privateKey": "key", "knownHosts": "known_hosts"}


def _login_text(value: object) -> str | None:
    """Tags read the environment, so that the file need hold no password. A password may hold a stray `{{`."""
    return (required_text(text, {}) if "}}" in (text := text_of(value)) else text) or None


def remote_script(
    command: ShellScript | Sequence[str], cwd: str | None, env: Mapping[str, str] | None, stdin: str
) -> str:
    """Shell text that runs a command in a folder and with an environment.

    >>> remote_script(["ls", "a b"], None, {"N": "1"}, "")
    "export N=1\\nexec ls 'a b'"
    """
    lines = [f"CDPATH= cd -- {shlex.quote(cwd)} || exit\n"] if cwd else []
    for name, value in (env or {}).items():
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
            raise UserError(f"{name!r} cannot be the name of an environment variable on a remote host")
        lines.append(f"export {name}={shlex.quote(value)}\n")
    if isinstance(command, ShellScript):
        return "".join([*lines, command.program()])
    return "".join([*lines, f"printf %s {shlex.quote(stdin)} | " if stdin else "", "exec ", shlex.join(command)])


class RemoteExecutor(Executor):
    """A host with a POSIX shell, which is connected to on first use."""

    is_remote = True

    def __init__(self, console: Console, described: Mapping[str, Any]) -> None:
        super().__init__(console, described)
        self.login: dict[str, Any] = {name: _login_text(described.get(key)) for key, name in LOGIN_KEYS.items()}
        port = self.login["port"] or "22"
        if not self.login["host"] or not port.isdecimal() or int(port) > 65535:
            raise UserError("a remote executor needs a `host`, and its `port` must be a number up to 65535")
        self.login["port"] = int(port)
        console.secrets.notice("", self.login)
        self.client: Any = None

    @property
    def os(self) -> str:
        return self.exec(["uname"], show=False).stdout.strip().lower()

    @contextmanager
    def connection(self, place: str = "") -> Iterator[Any]:
        if not (self.client and self.client.get_transport().is_active()):
            self.client = ssh_connect(**self.login)
            self.client.get_transport().set_keepalive(30)
        import paramiko

        try:
            yield self.client
        except BrokenPipeError:
            raise
        except (paramiko.SSHException, paramiko.SFTPError, OSError, EOFError) as error:
            cause = getattr(error, "strerror", "") or str(error) or "the connection was lost"
            raise UserError(cause, place=f"{self.login['host']}:{place}".rstrip(":")) from None

    def run(self, command: ShellScript | Sequence[str], launch: Launch) -> Finished:
        cwd, env, stdin, show, capture, timeout = launch
        script, started = remote_script(command, cwd, env, stdin), time.monotonic()
        if "\0" in script:
            raise UserError("a command cannot carry a NUL character")
        log, secrets = self.console.log if show else None, self.console.secrets
        shown = command.text if isinstance(command, ShellScript) else command
        with (
            transcripts(shown, log, show and self.echo, secrets, capture) as (out, err, _),
            self.connection() as client,
            client.get_transport().open_session() as channel,
        ):
            channel.exec_command(f"exec {'' if env is None else 'env -i '}{REMOTE_SHELL}")
            with self.stoppable(channel):
                channel.sendall(to_bytes(script))
                channel.shutdown_write()
                status = follow_channel(channel, out, err, timeout)
        return Finished(status, out.text(), err.text(), time.monotonic() - started)

    @contextmanager
    def stoppable(self, channel: Any) -> Iterator[None]:
        """Closing a channel leaves its command running, so Ctrl-C has to send a signal."""
        greeting = b""  # a login script may print things first
        while not (found := re.search(rb"jod-pid (\d+)\n", greeting)):
            if not (data := channel.recv(4096)):
                raise OSError("the login cannot run /bin/sh")
            greeting += data
        try:
            yield
        except BaseException:
            group = f"-{int(found[1])}"
            with suppress(Exception):
                stop = f"kill -TERM {group} && sleep 1 && kill -KILL {group}"
                self.client.exec_command(f"/bin/sh -c '{stop}'", timeout=10)[1].read()
            raise

    def read_file(self, path: str) -> bytes:
        with self.connection(path) as client, client.open_sftp() as sftp, sftp.open(path, "rb") as file:
            return bytes(file.read())

    def write_file(self, path: str, content: str | bytes) -> None:
        with (
            self.replacing(path) as draft,
            self.connection(path) as client,
            client.open_sftp() as sftp,
            sftp.open(draft, "wb") as file,
        ):
            file.write(to_bytes(content) if isinstance(content, str) else content)

    def make_private(self, path: str) -> None:
        self.exec(["chmod", "600", "--", path], show=False)

    def readable(self, path: str) -> str | None:
        probe = 'case $0 in /*) f=$0;; "~/"*) f=$HOME/${0#??};; *) f=$PWD/$0;; esac; [ -r "$f" ] && printf %s "$f"'
        return self.exec(["sh", "-c", probe, path], show=False, check=False).stdout or None

    def has_line(self, path: str, pattern: str) -> bool:
        return not self.exec(["env", "LC_ALL=C", "grep", "-Eqe", pattern, "--", path], show=False, check=False).status

    @contextmanager
    def replacing(self, path: str) -> Iterator[str]:
        self.exec(["mkdir", "-p", "--", posixpath.dirname(path) or "."], show=False)
        with self.connection(path) as client, client.open_sftp() as sftp:
            final, old = sftp.normalize(path), None
            with suppress(FileNotFoundError):
                old = sftp.stat(final).st_mode
            if old and not stat.S_ISREG(old):
                raise OSError("this is not a plain file")
            draft = posixpath.join(posixpath.dirname(final), f".jod-{os.urandom(6).hex()}.tmp")
            sftp.open(draft, "wx").close()
            try:
                if old:
                    sftp.chmod(draft, 0o600)
                yield draft
                if old:
                    sftp.chmod(draft, stat.S_IMODE(old))
                sftp.posix_rename(draft, final)
            finally:
                with suppress(OSError):
                    sftp.remove(draft)

    @contextmanager
    def private_folder(self) -> Iterator[str]:
        folder = self.exec(["mktemp", "-d"], show=False).stdout.rstrip("\n")
        try:
            yield folder
        finally:
            self.exec(["rm", "-rf", "--", folder], show=False, check=False)

    def close(self) -> None:
        if self.client:
            self.client.close()


def follow_channel(channel: Any, out: Transcript, err: Transcript, timeout: float | None) -> int:
    """Pass on a remote command's output until it ends, and give its status."""
    deadline = time.monotonic() + (timeout or float("inf"))
    try:
        while True:
            if time.monotonic() > deadline:
                raise CommandError(f"the command took over {timeout:g} seconds and was stopped")
            ended = channel.eof_received or channel.closed  # read first, or the last output could slip in between
            if channel.recv_stderr_ready():
                err.add(channel.recv_stderr(1 << 16))
            elif channel.recv_ready():
                out.add(channel.recv(1 << 16))
            elif ended:
                break
            elif channel.exit_status_ready() and not select.select([channel], [], [], 2)[0]:
                break  # what it left running in the background holds the output open
            else:
                select.select([channel], [], [], 0.1)
    finally:
        out.add(b"")
        err.add(b"")
    status: int = channel.recv_exit_status()
    if status < 0:
        raise OSError("the command was killed, or the connection was lost")
    return status
