"""Keeps a user's code from ending the process, which could pass for the success of a job that is half done."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn


@contextmanager
def exits_fail() -> Iterator[None]:
    """In a block, `os._exit` raises SystemExit. In another thread, or from native code, an exit gives status 1.

    >>> with exits_fail():
    ...     os._exit(0)
    Traceback (most recent call last):
    SystemExit: 0
    """
    import ctypes

    real_exit, process, thread, is_armed = os._exit, os.getpid(), threading.current_thread(), True

    def fail(who: str) -> None:
        if is_armed and os.getpid() == process:  # a forked child may end as it likes
            print(f"error: {who} ended the process before the job was done", file=sys.stderr, flush=True)
            real_exit(1)

    def failing_exit(status: int) -> NoReturn:
        if os.getpid() == process and threading.current_thread() is thread:
            raise SystemExit(status)
        fail(f"os._exit({status}) in a thread")
        real_exit(status)

    # C's `exit` calls this handler. So does `__cxa_finalize`, which takes it away, but only glibc's and macOS's do.
    libc = None if sys.platform == "win32" else ctypes.CDLL(None)
    libc = libc if sys.platform == "darwin" or hasattr(libc, "gnu_get_libc_version") else None
    handler = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: fail("native code"))
    os._exit = failing_exit
    if libc:
        libc["__cxa_atexit"](handler, None, handler)
    try:
        yield
    finally:
        os._exit, is_armed = real_exit, False
        if libc:
            libc["__cxa_finalize"](handler)
