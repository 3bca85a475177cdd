"""Gives a pipeline's own `load` a place to write, so that its failure changes nothing."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from utils.errors import UserError, file_errors

# How the names of database files end.
DATABASE_ENDINGS = (".db", ".duckdb", ".sqlite", ".sqlite3")


@contextmanager
def draft_of(target: str) -> Iterator[str]:
    """Give a copy of a file in a hidden folder, whose changes take effect only if the block ends well.

    Its `companions` are copied with it. A URL, a folder, a device and a database are given as they are.
    """
    final = Path(target).resolve()
    is_file = not ("://" in target or target.endswith("/")) and (final.is_file() or not final.exists())
    if not is_file or final.suffix.lower() in DATABASE_ENDINGS:
        yield target
        return
    with file_errors(target):
        final.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".draft-", dir=final.parent) as folder:
            copied = {file.name: state_of(Path(shutil.copy2(file, folder))) for file in companions(final)}
            yield os.path.join(folder, final.name)
            publish(Path(folder), final, copied)


def companions(file: Path) -> list[Path]:
    """List the file itself and those beside it that have its name up to the first dot, but for databases."""
    stem = file.name.partition(".")[0]
    named = [path for path in file.parent.iterdir() if path == file or (stem and path.name.partition(".")[0] == stem)]
    return [path for path in named if path.is_file() and path.suffix.lower() not in DATABASE_ENDINGS]


def state_of(file: Path) -> tuple[int, int, int]:
    """Give what any write to a file changes."""
    facts = file.stat()
    return facts.st_ino, facts.st_size, facts.st_mtime_ns


def publish(folder: Path, final: Path, copied: dict[str, tuple[int, int, int]]) -> None:
    """Carry a draft folder's changes over to the folder of `final`, unless one would replace a file that it lacked."""
    drafts = {path.name: path for path in folder.iterdir()}
    if clashes := sorted(name for name in drafts.keys() - copied if os.path.lexists(final.with_name(name))):
        stem = final.name.partition(".")[0]
        remedy = f"Nothing was changed. Name it like the output ({stem}.*), or write it in `after`."
        raise UserError(f"load wrote {clashes[0]}, which would replace the one beside the output", remedy, str(final))
    for name in sorted(drafts, key=lambda name: name == final.name):  # the output last, as it says that all is done
        if name not in copied or state_of(drafts[name]) != copied[name]:
            shutil.move(drafts[name], final.with_name(name).resolve())
    for name in copied.keys() - drafts:
        final.with_name(name).unlink(missing_ok=True)
