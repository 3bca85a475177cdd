"""Writes a file so that it is either whole or as it was."""

import os
from pathlib import Path


def write_atomically(file: Path, data: bytes, mode: int = 0o666) -> None:
    """An existing file keeps its permissions and, if it is a link, its place. A new one gets `mode`."""
    if file.exists() and not file.is_file():
        file.write_bytes(data)  # a device or a pipe, which must not be replaced
        return
    target = file.resolve()
    draft = target.with_name(f".jod-{os.urandom(6).hex()}.tmp")
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0), mode), "wb") as out:
            if target.exists():
                draft.chmod(target.stat().st_mode & 0o7777)
            out.write(data)
            out.flush()
            os.fsync(out.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(file)) from None
    finally:
        draft.unlink(missing_ok=True)
