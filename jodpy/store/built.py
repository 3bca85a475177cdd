"""The mark of a script that jodpy built, and the fingerprint that shows whether it was edited since."""

import hashlib
import re

BUILT = "# Built by jodpy. Change the stored words and build again, rather than editing this file."

_FINGERPRINT = re.compile(r"^(# Fingerprint: )(\w*)$", re.MULTILINE)


def sealed(script: str) -> str:
    """The script with its fingerprint filled in."""
    return _FINGERPRINT.sub(lambda found: found[1] + _digest(script), script, count=1)


def unsealed(script: str) -> str:
    return _FINGERPRINT.sub(r"\1", script, count=1)


def is_unedited(script: str) -> bool:
    found = _FINGERPRINT.search(script)
    return bool(found and found[2] == _digest(script))


def _digest(script: str) -> str:
    return hashlib.sha256(unsealed(script).encode(errors="surrogateescape")).hexdigest()[:32]
