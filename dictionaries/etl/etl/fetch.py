"""One way to fetch a file: from a folder, or by HTTP, FTP or SFTP."""

import base64
import gzip
import os
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import SplitResult, quote, unquote, unquote_to_bytes, urlsplit

from utils.errors import UserError
from utils.files import atomic_path
from utils.packages import built_in
from utils.progress import progress
from utils.secrets import mask, redact_url, url_secrets

from etl.ssh import ssh_connect

# Each protocol's library is imported when it is used, since most runs only read local files.
if TYPE_CHECKING:
    from ftplib import FTP
    from urllib.request import OpenerDirector

    import paramiko

# Takes the next bytes of a file.
Sink = Callable[[bytes], object]


class Access(NamedTuple):
    """How to reach a server, beyond what its URL says."""

    timeout: float = 60  # the most seconds of silence
    key: Path | str | None = None  # for SFTP, a private key
    known_hosts: Path | str | None = None  # for SFTP, instead of ~/.ssh/known_hosts
    headers: Mapping[str, str] = {}  # for HTTP


# A minute's patience, and the user's own SSH keys and known hosts.
DEFAULT_ACCESS = Access()


def fetch(source: str, target: Path, access: Access = DEFAULT_ACCESS) -> Path:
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

            size = source_kind(url).get(url, sink, access)
        if size is not None and size != done:
            raise UserError(f"{done:,} of its {size:,} bytes came", "Fetch it again.", redact_url(source))
    return target


def list_source(folder: str, access: Access = DEFAULT_ACCESS) -> list[str]:
    """List the names in a folder, which is a path or a URL: file, ftp, ftps or sftp.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     Path(folder, "sales.csv").touch()
    ...     list_source(folder)
    ['sales.csv']
    """
    return sorted(source_versions(folder, access))


def source_versions(folder: str, access: Access = DEFAULT_ACCESS) -> dict[str, str]:
    """Give each name in a folder a text that changes with its file's size or time, or "" if the server will not say."""
    with transfer_errors(folder):
        url = split_source(folder)
        return source_kind(url).versions(url, access)


def split_source(source: str) -> SplitResult:
    """Split a URL, or a path as the URL of a file.

    >>> split_source("sftp://ann@host/in").hostname, split_source("in.csv").scheme
    ('host', 'file')
    """
    try:
        url = urlsplit(source if "://" in source else Path(source).absolute().as_uri())
        _ = url.port
    except ValueError:  # its text would quote the part of a password that was taken for the host or the port
        remedy = "If it has a password, percent-encode any / # ? @ [ or ] in that."
        raise UserError("the URL's host or port cannot be read", remedy, redact_url(source)) from None
    if url.scheme not in ("file", "http", "https", "ftp", "ftps", "sftp"):
        raise UserError("this cannot be fetched", "Give a path, or an http, ftp or sftp URL.", redact_url(source))
    if url.scheme != "file" and not url.hostname:
        raise UserError("the URL names no host", place=redact_url(source))
    return url


def source_kind(url: SplitResult) -> "SourceKind":
    """Give the words that serve a URL's scheme."""
    return built_in(SOURCES, url.scheme.removesuffix("s"), "SOURCES")


@contextmanager
def transfer_errors(source: str) -> Iterator[None]:
    """Name the source that could not be read, without its password."""
    try:
        yield
    except (OSError, EOFError, ValueError) as error:
        cause = mask(str(error) or "the connection was lost", url_secrets(source))
        raise UserError(f"cannot fetch: {cause}", place=redact_url(source)) from None


def copy_chunks(read: Callable[[int], bytes], sink: Sink) -> None:
    """Pass on all that can be read."""
    while data := read(1 << 18):
        sink(data)


def get_file(url: SplitResult, sink: Sink, access: Access) -> int | None:
    """Read a local file, and give the size that it should have."""
    with open(local_path(url), "rb") as file:
        copy_chunks(file.read, sink)
        return os.fstat(file.fileno()).st_size or None


def list_folder(url: SplitResult, access: Access) -> dict[str, str]:
    """List a local folder."""
    versions = dict.fromkeys(os.listdir(folder := local_path(url)), "")
    for name in versions:
        with suppress(OSError):  # a broken link, or a file that has just gone
            facts = os.stat(os.path.join(folder, name))
            versions[name] = f"{facts.st_size} {facts.st_mtime_ns}"
    return versions


def local_path(url: SplitResult) -> str:
    """Give the path of a file URL."""
    if os.name == "nt":
        from urllib.request import url2pathname

        return url2pathname(f"//{url.netloc}{url.path}" if url.netloc else url.path)
    return unquote(url.path, errors="surrogateescape")


def check_redirect(old: str, new: str) -> bool:
    """Refuse a redirect that gives up encryption, and tell whether the login may follow it.

    >>> check_redirect("http://a.test/x", "https://a.test/y"), check_redirect("http://a.test/x", "http://b.test/x")
    (True, False)
    """
    before, after = urlsplit(old), urlsplit(new)
    if after.scheme not in ("https", before.scheme):
        raise OSError(f"the server redirects from {before.scheme} to {after.scheme}, which is not encrypted")
    return (before.hostname, before.port) == (after.hostname, after.port)


def safe_opener() -> "OpenerDirector":
    """Make what opens a URL, and follows redirects with the login and headers only to the same server."""
    import urllib.request

    class SafeRedirects(urllib.request.HTTPRedirectHandler):
        def redirect_request(self, request: urllib.request.Request, *answer: Any) -> Any:
            same_server = check_redirect(request.full_url, answer[-1])
            following = super().redirect_request(request, *answer)
            for name, value in request.unredirected_hdrs.items() if same_server else ():
                if following and name != "Host":
                    following.add_unredirected_header(name, value)
            return following

    return urllib.request.build_opener(SafeRedirects)


def is_compressed_answer(url: SplitResult, status: int, encoding: str) -> bool:
    """Refuse an HTTP answer that is not the whole file, and tell whether it must be unpacked to give the file.

    >>> is_compressed_answer(urlsplit("/a.csv"), 200, "gzip"), is_compressed_answer(urlsplit("/a.csv.gz"), 200, "gzip")
    (True, False)
    """
    from http.client import responses

    if status not in (200, 203):
        raise OSError(f"HTTP status {status} ({responses.get(status, 'unknown')}) is not the whole file")
    if (encoding := encoding.strip().lower()) not in ("", "identity", "gzip", "x-gzip"):
        raise OSError(f"the server packed the file by {encoding}, which was not asked for")
    return "gzip" in encoding and not url.path.lower().endswith((".gz", ".tgz"))  # servers label these files so too


def get_http(url: SplitResult, sink: Sink, access: Access) -> int | None:
    """Read a file by HTTP, following redirects, and give the size that it should have."""
    import http.client
    import urllib.request

    path, query = (quote(part, safe="%/:=&?~+!$,;'@()*[]") for part in (url.path, url.query))
    plain = url._replace(netloc=url.netloc.rpartition("@")[2], path=path, query=query)
    request = urllib.request.Request(plain.geturl())
    if url.username:
        login = base64.b64encode(unquote_to_bytes(f"{url.username}:{url.password or ''}")).decode()
        request.add_unredirected_header("Authorization", f"Basic {login}")
    for name, value in access.headers.items():
        if not f"{name}{value}".isprintable():  # Python's own complaint would show the value
            raise ValueError(f"the header {name!r} holds a control character")
        request.add_unredirected_header(name, value)
    try:
        with safe_opener().open(request, timeout=access.timeout) as answer:
            size: int | None = answer.length
            if is_compressed_answer(urlsplit(answer.url), answer.status, answer.headers.get("Content-Encoding", "")):
                copy_chunks(gzip.open(answer).read, sink)  # noqa: SIM115
                return None  # gzip checks its own length
            copy_chunks(answer.read, sink)
            return size
    except (http.client.HTTPException, zlib.error) as error:
        raise OSError(str(error)) from None


def list_http(url: SplitResult, access: Access) -> dict[str, str]:
    """Refuse to list a folder, which HTTP cannot do."""
    raise UserError("HTTP cannot list a folder", "Give the URL of one file.", redact_url(url.geturl()))


def ftps_client() -> "FTP":
    """Make an FTPS client whose data connections resume the login's TLS session, as most servers require."""
    import ftplib
    import ssl

    class ResumingFtpTls(ftplib.FTP_TLS):
        def ntransfercmd(self, cmd: str, rest: int | str | None = None) -> tuple[Any, int | None]:
            connection, size = ftplib.FTP.ntransfercmd(self, cmd, rest)
            assert isinstance(self.sock, ssl.SSLSocket)
            return self.context.wrap_socket(connection, server_hostname=self.host, session=self.sock.session), size

    return ResumingFtpTls(context=ssl.create_default_context())


@contextmanager
def ftp_session(url: SplitResult, access: Access) -> Iterator["FTP"]:
    """Log in to an FTP server. With ftps, its certificate is checked and everything is encrypted."""
    import ftplib

    ftp = ftps_client() if url.scheme == "ftps" else ftplib.FTP()
    ftp.encoding = "latin-1"  # one character a byte, so that no name is unreadable
    try:
        with closing(ftp):
            ftp.connect(url.hostname or "", url.port or 21, access.timeout)
            ftp.login(ftp_text(url.username or ""), ftp_text(url.password or ""))
            if isinstance(ftp, ftplib.FTP_TLS):
                ftp.prot_p()
            yield ftp
    except ftplib.Error as error:
        raise OSError(str(error)) from None


def ftp_text(part: str) -> str:
    """Write a part of a URL for an FTP session, with one character for each of its bytes."""
    return unquote_to_bytes(part.encode(errors="surrogateescape")).decode("latin-1")


def get_ftp(url: SplitResult, sink: Sink, access: Access) -> int | None:
    """Read a file by FTP, and give the size that it should have. Its path starts at the login folder."""
    import ftplib

    with ftp_session(url, access) as ftp:
        ftp.retrbinary(f"RETR {ftp_text(url.path[1:])}", sink, 1 << 18)
        try:
            return ftp.size(ftp_text(url.path[1:]))
        except ftplib.error_perm:
            return None  # not every server tells


def list_ftp(url: SplitResult, access: Access) -> dict[str, str]:
    """List a folder by FTP. As in `os.listdir`, bytes that are not UTF-8 are escaped."""
    import ftplib

    with ftp_session(url, access) as ftp:
        ftp.cwd(ftp_text(url.path[1:]))
        names = [PurePosixPath(name).name for name in ftp.nlst()]
        try:
            known = {name: f"{facts.get('size')} {facts.get('modify')}" for name, facts in ftp.mlsd()}
        except ftplib.error_perm:  # vsftpd has no MLSD
            known = {name: ftp_modified(ftp, name) for name in names}
    return {name.encode("latin-1").decode(errors="surrogateescape"): known.get(name, "") for name in names}


def ftp_modified(ftp: "FTP", name: str) -> str:
    """Ask an FTP server when a file was changed. It may not say, as for a folder."""
    import ftplib

    try:
        return ftp.sendcmd(f"MDTM {name}")[4:]
    except ftplib.error_perm:
        return ""


@contextmanager
def sftp_session(url: SplitResult, access: Access) -> Iterator["paramiko.SFTPClient"]:
    """Log in to an SFTP server whose host key is known."""
    user, password = (unquote(part) if part else None for part in (url.username, url.password))
    login: dict[str, Any] = {"key": access.key, "known_hosts": access.known_hosts, "timeout": access.timeout}
    with ssh_connect(url.hostname or "", url.port or 22, user, password=password, **login) as client:
        import paramiko

        try:
            with client.open_sftp() as sftp:
                sftp.sock.settimeout(access.timeout)
                yield sftp
        except (paramiko.SSHException, paramiko.SFTPError) as error:
            raise OSError(str(error)) from None


def get_sftp(url: SplitResult, sink: Sink, access: Access) -> int | None:
    """Read a file by SFTP, and give the size that it should have. Its path is absolute."""
    with sftp_session(url, access) as sftp, sftp.open(unquote_to_bytes(url.path), "rb") as file:
        file.prefetch(max_concurrent_requests=64)
        copy_chunks(file.read, sink)
        return file.stat().st_size


def list_sftp(url: SplitResult, access: Access) -> dict[str, str]:
    """List a folder by SFTP."""
    with sftp_session(url, access) as sftp:
        try:
            files = sftp.listdir_attr(unquote(url.path) or ".")
            return {file.filename: f"{file.st_size} {file.st_mtime}" for file in files}
        except UnicodeDecodeError as error:
            raise OSError(f"the name {error.object[:100]!r} is not UTF-8; rename that file") from None


class SourceKind(NamedTuple):
    """How to read a file, and how to list a folder."""

    get: Callable[[SplitResult, Sink, Access], int | None]
    versions: Callable[[SplitResult, Access], dict[str, str]]


# The kinds of source. `jod mls --define SOURCES=file,http` leaves the others out of a script.
SOURCES = {
    "file": SourceKind(get_file, list_folder),
    "http": SourceKind(get_http, list_http),
    "ftp": SourceKind(get_ftp, list_ftp),
    "sftp": SourceKind(get_sftp, list_sftp),
}
