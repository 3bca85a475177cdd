"""The mark of a script that jodpy built, and the fingerprint that shows whether it was edited since."""

import hashlib
import re
from contextlib import suppress
from pathlib import Path

MARK = "# Built by jodpy."
BUILT = f"{MARK} Change the stored words and build again, rather than editing this file."

_FINGERPRINT = re.compile(r"^(# Fingerprint: )(\w*)$", re.MULTILINE)


def sealed(script: str) -> str:
    """The script with its fingerprint filled in."""
    return _FINGERPRINT.sub(lambda found: found[1] + _digest(script), script, count=1)


def unsealed(script: str) -> str:
    return _FINGERPRINT.sub(r"\1", script, count=1)


def is_unedited(script: str) -> bool:
    found = _FINGERPRINT.search(script)
    return bool(found and found[2] == _digest(script))


def is_built(file: Path) -> bool:
    """Whether a file is a script just as jodpy built it. One that was edited holds someone's work."""
    return has_mark(file) and is_unedited(file.read_text(encoding="utf-8", errors="replace"))


def has_mark(file: Path) -> bool:
    with suppress(OSError), file.open("rb") as stream:
        return MARK.encode() in stream.read(100)
    return False


def is_built_archive(file: Path) -> bool:
    """Whether it is a `.pyz` or `.zip` whose first file has the mark."""
    import zipfile
    import zlib

    with suppress(OSError, zipfile.BadZipFile, zlib.error, RuntimeError, EOFError), zipfile.ZipFile(file) as archive:
        for name in archive.namelist()[:1]:
            with archive.open(name) as stream:
                return MARK.encode() in stream.read(100)
    return False


def _digest(script: str) -> str:
    return hashlib.sha256(unsealed(script).encode(errors="surrogateescape")).hexdigest()[:32]
