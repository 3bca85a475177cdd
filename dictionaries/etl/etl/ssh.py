"""One way to connect by SSH, with the host's key checked."""

import io
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from utils.errors import UserError, file_errors
from utils.packages import needs_package

if TYPE_CHECKING:
    import paramiko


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
    client, place, search = paramiko.SSHClient(), f"{host}:{port}", not (password or key)
    with file_errors(known_hosts):
        client.load_system_host_keys(str(Path(known_hosts).expanduser()) if known_hosts else None)
    pkey = private_key(key, password) if key else None
    try:
        client.connect(host, port, username, password, pkey, timeout=timeout, allow_agent=search, look_for_keys=search)
    except (paramiko.SSHException, OSError, EOFError) as error:
        client.close()
        if isinstance(error, paramiko.BadHostKeyException):
            raise UserError("the host key has changed", "Ask its owner before you edit known_hosts.", place) from None
        if "known_hosts" in str(error):
            remedy = f"Check its fingerprint and add it to known_hosts, as `ssh -p {port} {host}` does."
            raise UserError("the host key is not known", remedy, place) from None
        raise UserError(f"cannot log in by SSH: {error}", place=place) from None
    return client


def private_key(key: Path | str, passphrase: str | None = None) -> "paramiko.PKey":
    """Read a private key from its file or its text."""
    import paramiko

    text, place = str(key), ""
    if "\n" not in text and "PRIVATE KEY" not in text:
        with file_errors(place := text):
            text = Path(key).expanduser().read_text("ascii", "replace")
    for kind in (paramiko.Ed25519Key, paramiko.ECDSAKey, paramiko.RSAKey):
        with suppress(paramiko.SSHException, ValueError, IndexError):
            return kind.from_private_key(io.StringIO(text), passphrase)
    raise UserError("the private key cannot be read", "It must be Ed25519, ECDSA or RSA, with its passphrase.", place)
