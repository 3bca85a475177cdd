"""One way to fetch a file: from a folder, or by HTTP, FTP or SFTP."""

import base64
import ftplib
import http.client
import os
import ssl
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import SplitResult, quote, unquote, urlsplit

from utils.errors import UserError
from utils.files import atomic_path
from utils.progress import progress
from utils.secrets import mask, redact_url, url_secrets

from etl.ssh import ssh_connect

if TYPE_CHECKING:
    import paramiko

# Takes the next bytes of a file.
Sink = Callable[[bytes], object]


class Access(NamedTuple):
    """How to reach a server, beyond what its URL says."""

    timeout: float = 60  # the most seconds of silence
    key: Path | str | None = None  # for SFTP, a private key
    known_hosts: Path | str | None = None  # for SFTP, instead of ~/.ssh/known_hosts


# A minute's patience, and the user's own SSH keys and known hosts.
USUAL_ACCESS = Access()


def fetch(source: str, target: Path, access: Access = USUAL_ACCESS) -> Path:
    """Copy a file to `target`, which is replaced only by the whole of it.

    Args:
        source: A path, or a URL: file, http, https, ftp, ftps or sftp, perhaps with USER:PASSWORD@.
        target: The file to write. Its folders are made.
    """
    with transfer_errors(source), atomic_path(target) as draft, draft.open("wb") as file:
        url, done = split_source(source), 0
        with progress(Path(target).name, unit="bytes") as show:

            def sink(data: bytes) -> None:
                nonlocal done
                show(done := done + file.write(data))

            download = {"file": get_file, "http": get_http, "ftp": get_ftp, "sftp": get_sftp}
            size = download[url.scheme.removesuffix("s")](url, sink, access)
        if size is not None and size != done:
            raise UserError(f"{done:,} of its {size:,} bytes came", "Fetch it again.", redact_url(source))
    return target


def list_source(folder: str, access: Access = USUAL_ACCESS) -> list[str]:
    """List the names in a folder, which is a path or a URL: file, ftp, ftps or sftp."""
    with transfer_errors(folder):
        url = split_source(folder)
        if url.scheme == "file":
            return sorted(os.listdir(unquote(url.path)))
        if url.scheme == "sftp":
            with sftp_session(url, access) as sftp:
                return sorted(sftp.listdir(unquote(url.path) or "."))
        if url.scheme.startswith("http"):
            raise UserError("HTTP cannot list a folder", "Give the URL of one file.", redact_url(folder))
        with ftp_session(url, access) as ftp:
            ftp.cwd(unquote(url.path[1:]))
            return sorted(PurePosixPath(name).name for name in ftp.nlst())


def split_source(source: str) -> SplitResult:
    """Split a URL, or a path as the URL of a file."""
    url = urlsplit(source if "://" in source else Path(source).absolute().as_uri())
    if url.scheme not in ("file", "http", "https", "ftp", "ftps", "sftp"):
        raise UserError("this cannot be fetched", "Give a path, or an http, ftp or sftp URL.", redact_url(source))
    if url.scheme != "file" and not url.hostname:
        raise UserError("the URL names no host", place=redact_url(source))
    return url


@contextmanager
def transfer_errors(source: str) -> Iterator[None]:
    """Name the source that could not be read, without its password."""
    try:
        yield
    except (OSError, EOFError, ValueError, ftplib.Error, http.client.HTTPException) as error:
        cause = mask(str(error) or "the connection was lost", url_secrets(source))
        raise UserError(f"cannot fetch: {cause}", place=redact_url(source)) from None


def pour(read: Callable[[int], bytes], sink: Sink) -> None:
    """Pass on all that can be read."""
    while data := read(1 << 18):
        sink(data)


def get_file(url: SplitResult, sink: Sink, access: Access) -> int | None:
    """Read a local file, and give the size that it should have."""
    with open(unquote(url.path, errors="surrogateescape"), "rb") as file:
        pour(file.read, sink)
        return os.fstat(file.fileno()).st_size or None


def get_http(url: SplitResult, sink: Sink, access: Access) -> int | None:
    """Read a file by HTTP, following redirects, and give the size that it should have."""
    path, query = (quote(part, safe="%/:=&?~+!$,;'@()*[]") for part in (url.path, url.query))
    request = urllib.request.Request(
        url._replace(netloc=url.netloc.rpartition("@")[2], path=path, query=query).geturl()
    )
    if url.username:
        login = base64.b64encode(unquote(f"{url.username}:{url.password or ''}").encode()).decode()
        request.add_unredirected_header("Authorization", f"Basic {login}")
    with urllib.request.urlopen(request, timeout=access.timeout) as response:
        size: int | None = getattr(response, "length", None)
        pour(response.read, sink)
    return size


@contextmanager
def ftp_session(url: SplitResult, access: Access) -> Iterator[ftplib.FTP]:
    """Log in to an FTP server. With ftps, its certificate is checked and everything is encrypted."""
    with closing(ftplib.FTP_TLS(context=ssl.create_default_context()) if url.scheme == "ftps" else ftplib.FTP()) as ftp:
        ftp.connect(url.hostname or "", url.port or 21, access.timeout)
        ftp.login(unquote(url.username or ""), unquote(url.password or ""))
        if isinstance(ftp, ftplib.FTP_TLS):
            ftp.prot_p()
        yield ftp


def get_ftp(url: SplitResult, sink: Sink, access: Access) -> int | None:
    """Read a file by FTP, and give the size that it should have. Its path starts at the login folder."""
    with ftp_session(url, access) as ftp:
        ftp.retrbinary(f"RETR {unquote(url.path[1:])}", sink, 1 << 18)
        try:
            return ftp.size(unquote(url.path[1:]))
        except ftplib.error_perm:
            return None  # not every server tells


@contextmanager
def sftp_session(url: SplitResult, access: Access) -> Iterator["paramiko.SFTPClient"]:
    """Log in to an SFTP server whose host key is known."""
    user, password = (unquote(part) if part else None for part in (url.username, url.password))
    with ssh_connect(url.hostname or "", url.port or 22, user, password=password, **access._asdict()) as client:
        import paramiko

        try:
            with client.open_sftp() as sftp:
                sftp.sock.settimeout(access.timeout)
                yield sftp
        except (paramiko.SSHException, paramiko.SFTPError) as error:
            raise OSError(str(error)) from None


def get_sftp(url: SplitResult, sink: Sink, access: Access) -> int | None:
    """Read a file by SFTP, and give the size that it should have. Its path is absolute."""
    with sftp_session(url, access) as sftp, sftp.open(unquote(url.path), "rb") as file:
        file.prefetch(max_concurrent_requests=64)
        pour(file.read, sink)
        return file.stat().st_size
