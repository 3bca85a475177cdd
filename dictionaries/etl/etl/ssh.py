"""One way to connect by SSH, with the host's key checked as OpenSSH checks it."""

import io
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from utils.errors import UserError, file_errors
from utils.packages import needs_package

if TYPE_CHECKING:
    import paramiko

# Where OpenSSH looks for the keys of hosts.
KNOWN_HOSTS_FILES = ("~/.ssh/known_hosts", "~/.ssh/known_hosts2", "/etc/ssh/ssh_known_hosts")


class KnownKey(NamedTuple):
    """What a line of known_hosts says of a host."""

    marker: str  # @revoked, @cert-authority or nothing
    kind: str
    text: str  # in base 64


def host_matches(name: str, patterns: str) -> bool:
    """Tell whether the first field of a line of known_hosts covers a host.

    >>> host_matches("[db.test]:22", "web,[*.TEST]:22"), host_matches("db.test", "*.test,!db.*")
    (True, False)
    """
    if patterns.startswith("|1|"):
        import paramiko

        with suppress(ValueError, AssertionError):  # a damaged line
            return paramiko.HostKeys.hash_host(name, patterns) == patterns
    listed = patterns.lower().replace("[", "[[]").split(",")  # only * and ? are wildcards
    matching = [pattern for pattern in listed if fnmatchcase(name, pattern.removeprefix("!"))]
    return bool(matching) and not any(pattern.startswith("!") for pattern in matching)


def known_keys(name: str, known_hosts: Path | str | None) -> Iterator[KnownKey]:
    """Read what a file, or else the usual files, say of `HOST` or `[HOST]:PORT`. Paramiko reads only plain lines."""
    files = [Path(file).expanduser() for file in ([known_hosts] if known_hosts else KNOWN_HOSTS_FILES)]
    for file in files if known_hosts else filter(Path.is_file, files):
        with file_errors(file):
            lines = file.read_text("utf-8-sig", "replace").splitlines()
        for fields in map(str.split, lines):
            marker = fields.pop(0) if fields and fields[0].startswith("@") else ""
            if len(fields) >= 3 and not fields[0].startswith("#") and host_matches(name.lower(), fields[0]):
                yield KnownKey(marker, fields[1], fields[2])


class HostKeyCheck:
    """Paramiko's policy for host keys: it accepts only one that known_hosts has for the host."""

    def __init__(self, host: str, port: int, known_hosts: Path | str | None) -> None:
        self.host, self.port = host, port
        self.known = list(known_keys(host if port == 22 else f"[{host}]:{port}", known_hosts))
        self.kinds = {key.kind for key in self.known if not key.marker}

    def transport(self, *arguments: Any, **options: Any) -> "paramiko.Transport":
        """Make a connection that asks first for the kinds of key that are known."""
        import paramiko

        transport = paramiko.Transport(*arguments, **options)
        security = transport.get_security_options()
        kinds = {name: "ssh-rsa" if name.startswith("rsa-") else name for name in security.key_types}
        security.key_types = sorted(kinds, key=lambda name: kinds[name] not in self.kinds)
        return transport

    def missing_host_key(self, client: object, hostname: str, key: "paramiko.PKey") -> None:
        markers = {known.marker for known in self.known if known.text == key.get_base64()}
        place = f"{self.host}:{self.port}"
        if "@revoked" in markers:
            raise UserError("the host key has been revoked", "Ask its owner.", place)
        if "" in markers:
            return
        if self.kinds:
            raise UserError("the host key has changed", "Ask its owner before you edit known_hosts.", place)
        remedy = f"Check it with its owner, and add it to known_hosts: ssh-keyscan -p {self.port} {self.host}"
        raise UserError(f"the host key is not known: {key.fingerprint}", remedy, place)


def ssh_connect(
    host: str,
    port: int = 22,
    username: str | None = None,
    *,
    password: str | None = None,
    key: Path | str | None = None,
    known_hosts: Path | str | None = None,
    timeout: float = 60,
) -> "paramiko.SSHClient":
    """Log in to a host whose key is in `known_hosts`, by default ~/.ssh/known_hosts. The caller closes the client.

    `key` is a private key's file or text. With neither it nor a password, the agent and the usual keys are tried.
    """
    with needs_package("paramiko"):
        import paramiko
    import logging

    logging.getLogger("paramiko").addHandler(logging.NullHandler())  # or it prints tracebacks of its own
    check: Any = HostKeyCheck(host, port, known_hosts)
    pkey, search = private_key(key, password) if key else None, not (password or key)
    client = paramiko.SSHClient()
    client.set_missing_host_key_policy(check)
    options: dict[str, Any] = {"allow_agent": search, "look_for_keys": search, "transport_factory": check.transport}
    try:
        client.connect(host, port, username, password, pkey, timeout=timeout, **options)
    except BaseException as error:
        client.close()
        if isinstance(error, paramiko.SSHException | OSError | EOFError):
            raise UserError(f"cannot log in by SSH: {error}", place=f"{host}:{port}") from None
        raise
    return client


def private_key(key: Path | str, passphrase: str | None = None) -> "paramiko.PKey":
    """Read a private key, in OpenSSH's format, PEM or PKCS#8, from its file or its text."""
    import paramiko
    from cryptography.hazmat.primitives import serialization

    text, place = str(key), ""
    if "\n" not in text and "PRIVATE KEY" not in text:
        with file_errors(place := text):
            text = Path(key).expanduser().read_text("utf-8-sig", "replace")
    with suppress(ValueError, TypeError):  # Paramiko cannot read PKCS#8
        unlock = passphrase.encode() if passphrase and "ENCRYPTED" in text else None
        pem = serialization.load_pem_private_key(text.encode(), unlock)
        openssh = serialization.Encoding.PEM, serialization.PrivateFormat.OpenSSH, serialization.NoEncryption()
        text = pem.private_bytes(*openssh).decode()
    for kind in (paramiko.Ed25519Key, paramiko.ECDSAKey, paramiko.RSAKey):
        with suppress(paramiko.SSHException, ValueError, IndexError):
            return kind.from_private_key(io.StringIO(text), passphrase)
    raise UserError("the private key cannot be read", "It must be Ed25519, ECDSA or RSA, with its passphrase.", place)
