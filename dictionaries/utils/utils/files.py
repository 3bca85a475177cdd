"""Words that read, write, find and identify files."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path

from utils.errors import UserError, file_errors
from utils.file_names import name_order
from utils.packages import needs_package

# The most bytes that a file of settings or code may have.
MAX_TEXT_BYTES = 10_000_000


@contextmanager
def atomic_path(target: Path | str) -> Iterator[Path]:
    """Give an empty draft to write, which takes the target's place only if the block ends well.

    Missing folders are made. An existing file keeps its permissions and, if it is a link, its place.
    A device or a pipe is written directly.
    """
    target = Path(target)
    if target.is_dir():
        raise UserError("this is a folder", "Name the file to write.", str(target))
    if target.exists() and not target.is_file():
        yield target
        return
    final = target.resolve()
    draft = final.with_name(f".{final.name[:40]}.{os.urandom(6).hex()}.tmp")
    with file_errors(target):
        final.parent.mkdir(parents=True, exist_ok=True)
        mode = final.stat().st_mode & 0o777 if final.exists() else None
        draft.touch(0o666 if mode is None else 0o600, exist_ok=False)
    try:
        yield draft
        with file_errors(target), draft.open("ab") as written:
            os.fsync(written.fileno())
            if mode is not None:
                draft.chmod(mode)
            draft.replace(final)
    finally:
        draft.unlink(missing_ok=True)


def read_text(path: Path | str, max_bytes: int = MAX_TEXT_BYTES) -> str:
    """Read a UTF-8 file of settings or code, less any byte order mark, with each line end as LF."""
    with file_errors(path), open(path, "rb") as file:
        content = file.read(max_bytes + 1)
    if len(content) > max_bytes:
        raise UserError(f"the file is over the limit of {max_bytes:,} bytes", "Keep data in other files.", str(path))
    try:
        return content.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UserError("this is not UTF-8 text", "Save the file as UTF-8.", f"{path}:{line}") from None


def write_atomically(target: Path | str, content: str | bytes) -> None:
    """Write a file so that it is either whole or as it was. Text is written as UTF-8."""
    with atomic_path(target) as draft, file_errors(target):
        draft.write_bytes(content.encode() if isinstance(content, str) else content)


def name_matches(name: str, pattern: str) -> bool:
    """Tell whether a file's name fits a shell pattern, in any letter case. A hidden file fits none.

    >>> name_matches("SALES.ZIP", "*.zip"), name_matches("._sales.zip", "*.zip")
    (True, False)
    """
    return not name.startswith(".") and fnmatchcase(name.lower(), pattern.lower())


def member_matches(name: str, pattern: str) -> bool:
    """Tell whether a member's path, or its last part, fits a pattern.

    >>> member_matches("east/Sales.CSV", "sales*.csv"), member_matches("east/sales.csv", "west/*")
    (True, False)
    """
    return name_matches(name, pattern) or name_matches(name.rpartition("/")[2], pattern)


def matching_files(folder: Path, pattern: str = "*") -> list[Path]:
    """List the files of a folder whose names fit a pattern, from the least to the most recently changed."""
    with file_errors(folder):
        found = [path for path in folder.iterdir() if name_matches(path.name, pattern) and path.is_file()]
        return sorted(found, key=lambda path: (path.stat().st_mtime_ns, name_order(path.name)))


def newest_file(folder: Path, pattern: str = "*") -> Path:
    """Find the most recently changed file of a folder whose name fits a pattern."""
    if not (found := matching_files(folder, pattern)):
        raise UserError(f"no file matches {pattern}", place=str(folder))
    return found[-1]


def file_checksum(path: Path) -> str:
    """Compute the SHA-256 of a file's bytes, in hexadecimal."""
    with file_errors(path), open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def sole_run(lock: Path) -> Iterator[None]:
    """Hold a lock file for a block, or refuse if another process has it. A killed process leaves no stale lock."""
    with needs_package("filelock"):
        import filelock
    with file_errors(lock):
        lock.parent.mkdir(parents=True, exist_ok=True)
        try:
            held = filelock.FileLock(lock).acquire(blocking=False)
        except filelock.Timeout:
            raise UserError("another run is at work", "Try again when it has finished.", str(lock)) from None
    with held:
        yield
