"""Saves what a plug-in has written to files of its own, which a worker process would drop as it ends."""

import gc
import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from utils.errors import UserError
from utils.parallel import Setup


def saving_files(setup: Setup[Any, Any]) -> Setup[Any, Any]:
    """Make a setup for worker processes that are about to start, which saves their files when they end."""
    _flush_plain(_files_being_written())  # or each worker would write its own copy of what is waiting
    return partial(_run_and_save, setup)


@contextmanager
def _run_and_save(setup: Setup[Any, Any]) -> Iterator[Any]:
    """Enter a setup. Afterwards, close the files opened since, and flush those that the parent still has."""
    inherited = _files_being_written()
    try:
        with setup() as function:
            yield function
    finally:
        own = sorted((file for file in _files_being_written() if file not in inherited), key=_wrapping_order)
        steps = [*(file.flush for file in own), *(file.close for file in own), partial(_flush_plain, inherited)]
        failures = []
        for step in steps:
            try:
                step()
            except (OSError, ValueError) as error:
                failures.append(error)
    if failures:
        raise UserError(f"a file that the plug-in left open could not be saved: {failures[0]}")


def _files_being_written() -> list[Any]:
    """All this process's files that are open for writing."""
    everything, files = gc.get_objects(), []
    classes = {cls for cls in set(map(type, everything)) if io.IOBase.__base__ in cls.__mro__}
    for file in (thing for thing in everything if type(thing) in classes):
        with suppress(AttributeError, OSError, ValueError):  # closed, detached or half made
            if file.writable() and not file.closed:
                files.append(file)
    return files


def _raw_file(file: Any) -> Any:
    """What lies below a file's text layer and buffer."""
    binary = getattr(file, "buffer", file)
    return getattr(binary, "raw", binary)


def _wrapping_order(file: Any) -> tuple[bool, bool, bool, bool]:
    """Sort a file before those that it writes to: compressed before plain, text before binary, and inner parts last."""
    is_part = isinstance(file, io.RawIOBase | io.BufferedWriter | io.BufferedRandom)
    return isinstance(_raw_file(file), io.FileIO), not hasattr(file, "buffer"), is_part, isinstance(file, io.RawIOBase)


def _flush_plain(files: list[Any]) -> None:
    """Flush the files that are not compressed, since only those can be shared among processes."""
    for file in files:
        if isinstance(_raw_file(file), io.FileIO) and not file.closed:
            file.flush()
