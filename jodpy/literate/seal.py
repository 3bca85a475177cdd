"""A fingerprint inside each document, by which jodpy knows its own unedited files."""

import hashlib
import re

_PDF_END = b"startxref"
_SEAL = re.compile(rb"(?:%|<!--) jodpy fingerprint: (\w{32})(?:, content (\w{32}))?(?:, code (\w+))?(?: -->)?\n")


def sealed(data: bytes, content: bytes, sha256: str) -> bytes:
    """What the document says and its title page's digest tell if it is fresh, and why not, without setting it again."""
    line = f" jodpy fingerprint: {_digest(data)}, content {_digest(content)}, code {sha256}".encode()
    if data.startswith(b"%PDF"):
        # Nothing in the file points beyond this, so no offset changes.
        body, _, end = data.rpartition(_PDF_END)
        return b"%s%%%s\n%s%s" % (body, line, _PDF_END, end)
    return b"%s<!--%s -->\n" % (data, line)


def objection(data: bytes) -> str:
    """Why a file with this content may not be replaced; nothing if it may."""
    data = _canonical(data)
    seals = list(_SEAL.finditer(data))
    if not seals:
        return "exists, and jodpy did not write it" if data else ""
    rest = data[: seals[-1].start()] + data[seals[-1].end() :]
    return "" if seals[-1][1].decode() == _digest(rest) else "was edited after jodpy wrote it"


def freshness(data: bytes, content: bytes, sha256: str) -> tuple[str, str]:
    """`fresh`, `edited` or `stale`, with the cause."""
    if not data or objection(data):
        return "edited", "it does not match its fingerprint"
    _, said, code = map(bytes.decode, _SEAL.findall(_canonical(data))[-1])
    if said == _digest(content):
        return "fresh", ""
    if code not in ("", sha256):
        return "stale", "the code or data that it describes changed"
    return "stale", "its source files, prose, tests, options or templates changed"


def _canonical(data: bytes) -> bytes:
    """A checkout of an HTML file with CRLF is no edit."""
    return data if data.startswith(b"%PDF") else data.replace(b"\r\n", b"\n")


def _digest(data: bytes) -> str:
    return hashlib.sha256(_canonical(data)).hexdigest()[:32]
