"""Writes a file so that it is either whole or as it was."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


def write_atomically(file: Path, data: bytes, mode: int = 0o666) -> None:
    """An existing file keeps its permissions and, if it is a link, its place. A new one gets `mode`."""
    with replacing(file, mode) as out:
        out.write(data)


def create_atomically(file: Path, data: bytes, mode: int = 0o666) -> None:
    """Make `file`, unless it exists or another process makes it meanwhile."""
    draft = file.with_name(f".jod-{os.urandom(6).hex()}.tmp")
    try:
        write_atomically(draft, data, mode)
        try:
            os.link(draft, file.resolve())
        except OSError:
            if not file.exists():  # a file system without hard links
                draft.rename(file.resolve())
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(file)) from None
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def replacing(file: Path, mode: int = 0o666) -> Iterator[BinaryIO]:
    """A stream whose bytes become `file` when the block ends well."""
    if file.exists() and not file.is_file():
        with file.open("wb") as out:  # a device or a pipe, which must not be replaced
            yield out
        return
    target = file.resolve()
    draft = target.with_name(f".jod-{os.urandom(6).hex()}.tmp")
    try:
        nameless = _open_nameless(target.parent, mode)
        with open(nameless or draft, "xb", opener=lambda path, flags: os.open(path, flags, mode)) as out:
            if target.exists():
                os.chmod(nameless or draft, target.stat().st_mode & 0o7777)
            yield out
            out.flush()
            os.fsync(out.fileno())
            if nameless:
                # Only with a folder descriptor, which an absolute path ignores, does Python follow the link.
                os.link(f"/proc/self/fd/{nameless}", draft, src_dir_fd=nameless)
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(file)) from None
    finally:
        with suppress(OSError):
            draft.unlink()


def _open_nameless(folder: Path, mode: int) -> int | None:
    """On Linux a draft needs no name until it is whole, so that a killed process leaves no half of it."""
    if sys.platform == "linux" and os.path.isdir("/proc/self/fd"):
        with suppress(OSError):
            return os.open(folder, os.O_TMPFILE | os.O_WRONLY, mode)
    return None
