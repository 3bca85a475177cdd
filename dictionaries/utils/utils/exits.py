"""Keeps a user's code from ending the process, which could pass for the success of a job that is half done."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn


@contextmanager
def exits_fail() -> Iterator[None]:
    """In a block, `os._exit` raises SystemExit. In another thread, or from native code, an exit gives status 1.

    >>> with exits_fail():
    ...     os._exit(0)
    Traceback (most recent call last):
    SystemExit: 0
    """
    real_exit, process, thread = os._exit, os.getpid(), threading.current_thread()

    def fail(who: str) -> None:
        if os.getpid() == process:  # a forked child may end as it likes
            print(f"error: {who} ended the process before the job was done", file=sys.stderr, flush=True)
            real_exit(1)

    def failing_exit(status: int) -> NoReturn:
        if os.getpid() == process and threading.current_thread() is thread:
            raise SystemExit(status)
        fail(f"os._exit({status}) in a thread")
        real_exit(status)

    os._exit = failing_exit
    try:
        with _on_native_exit(lambda: fail("native code")):
            yield
    finally:
        os._exit = real_exit


@contextmanager
def _on_native_exit(action: Callable[[], None]) -> Iterator[None]:
    """Have C's `exit` call a function, in a block. That needs glibc or macOS, where the handler can be taken away."""
    libc = None
    with suppress(ImportError):
        import ctypes

        libc = None if sys.platform == "win32" else ctypes.CDLL(None)
    if libc is None or not (sys.platform == "darwin" or hasattr(libc, "gnu_get_libc_version")):
        yield
        return
    is_armed = True
    handler = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: action() if is_armed else None)
    libc["__cxa_atexit"](handler, None, handler)
    try:
        yield
    finally:
        is_armed = False
        libc["__cxa_finalize"](handler)  # which calls the handler as it takes it away
