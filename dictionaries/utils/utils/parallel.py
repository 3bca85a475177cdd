"""A lazy, ordered and bounded map over worker processes."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor, wait
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import partial
from itertools import chain, islice
from typing import Any, TypeVar

from utils.errors import UserError

# What a map reads.
Item = TypeVar("Item")
# What a map yields.
Result = TypeVar("Result")
# What each worker enters once, to get the function that it applies.
Setup = Callable[[], AbstractContextManager[Callable[[Item], Result]]]

# The most worker processes that one map starts.
MAX_WORKERS = 256
# In a worker process: its function, the stack that ends its setup, and the barrier at which the workers part.
_worker: dict[str, Any] = {}


def parallel_map(
    function: Callable[[Item], Result], items: Iterable[Item], workers: int = 1
) -> Generator[Result, None, None]:
    """Yield `function(item)` for each item, in order, reading only a few items for each worker ahead.

    >>> list(parallel_map(abs, [-1, 2, -3], workers=2))
    [1, 2, 3]
    """
    setup: Callable[[], Any] = partial(nullcontext, function)
    return map_with_setup(setup, items, workers)


def workers_for(size: int) -> int:
    """Choose how many processes should share the work on so many bytes.

    >>> workers_for(1000)
    1
    """
    return min(os.cpu_count() or 1, 4) if size > 4_000_000 else 1


def map_with_setup(
    setup: Setup[Item, Result], items: Iterable[Item], workers: int = 1, seconds: float | None = None
) -> Generator[Result, None, None]:
    """Like `parallel_map`, but each worker enters `setup()` once to get its function.

    One worker runs in this process, unless there is a time limit of `seconds` to enforce.
    """
    if not 1 <= workers <= MAX_WORKERS:
        raise UserError(f"cannot use {workers} workers", f"Give a number from 1 to {MAX_WORKERS}.")
    if workers == 1 and seconds is None:
        first = list(islice(rest := iter(items), 1))  # before the setup, which may change the working folder
        with setup() as function:
            for item in chain(first, rest):
                yield function(item)  # `map` would take the function's StopIteration for the end of the items
        return
    deadline = None if seconds is None else time.monotonic() + seconds
    pending: deque[Future[Result]] = deque()
    with _worker_pool(setup, workers, pending) as pool:
        for future in _read_ahead(_submitted(pool, items), pending, 3 * workers):
            if not wait([future], deadline and deadline - time.monotonic()).done:
                raise UserError(f"the run was stopped at its time limit of {seconds:g} seconds")
            yield future.result()


def _submitted(pool: ProcessPoolExecutor, items: Iterable[Any]) -> Iterator[Future[Any]]:
    """Hand items to a pool. A failure to read one waits its turn, just as it would with one worker."""
    try:
        for item in items:
            yield pool.submit(_apply, item)
    except Exception as error:
        failed: Future[Any] = Future()
        failed.set_exception(error)
        yield failed


def _read_ahead(items: Iterator[Item], waiting: deque[Item], count: int) -> Iterator[Item]:
    """Yield items, with up to `count` more taken already and kept in `waiting`.

    >>> list(_read_ahead(iter("abc"), deque(), 2))
    ['a', 'b', 'c']
    """
    for item in items:
        waiting.append(item)
        if len(waiting) > count:
            yield waiting.popleft()
    while waiting:
        yield waiting.popleft()


@contextmanager
def _worker_pool(setup: Setup[Any, Any], workers: int, pending: deque[Future[Any]]) -> Iterator[ProcessPoolExecutor]:
    """Start workers for a block. Afterwards each leaves its setup or, if the block fails, is stopped."""
    # A fork starts soonest, and can run any function. A program that has chosen another way is given that.
    method = multiprocessing.get_start_method(allow_none=True) or ("fork" if sys.platform == "linux" else "spawn")
    context, others = multiprocessing.get_context(method), set(multiprocessing.active_children())
    barrier = context.Barrier(workers)
    with ProcessPoolExecutor(workers, context, _start_worker, (setup, barrier)) as pool:
        try:
            pool.submit(int)  # forks now, so that the workers inherit no reader's threads or connections
            yield pool
            for leaving in [pool.submit(_leave) for _ in range(workers)]:
                leaving.result()
        except BaseException as error:
            barrier.abort()
            wait(pending, 1)  # a worker that is stopped halfway through an answer would hang the pool
            _stop(set(multiprocessing.active_children()) - others)
            if isinstance(error, BrokenExecutor):
                raise UserError(
                    "a worker died", "It ended itself, or was killed, perhaps for lack of memory."
                ) from None
            raise


def _stop(processes: Iterable[multiprocessing.process.BaseProcess]) -> None:
    """Ask processes to end, and kill those that do not."""
    for process in processes:
        process.terminate()
    for process in processes:
        process.join(2)
        process.kill()


def _start_worker(setup: Setup[Any, Any], barrier: threading.Barrier) -> None:
    """Enter the setup in a new worker. Its failure is kept, to be the answer to the first item."""
    _worker.update(stack=ExitStack(), barrier=barrier)
    if sys.platform != "win32":
        os.nice(5)  # the parent feeds all the workers, so it must not wait for a core behind one of them
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent hears Ctrl-C too, and decides
    signal.signal(signal.SIGTERM, _abandon)
    threading.Thread(target=_follow_parent, daemon=True).start()
    try:
        _worker["function"] = _worker["stack"].enter_context(setup())
    except Exception as error:
        _worker["failure"] = error


def _follow_parent() -> None:
    """End this worker when its parent is gone, which the pool does not do for a parent that was killed."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)


def _abandon(*_: object) -> None:
    """Leave the setup as after Ctrl-C, which stops the programs that it has started, and end the worker."""
    try:
        _worker["stack"].__exit__(KeyboardInterrupt, KeyboardInterrupt(), None)
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTERM)


def _apply(item: object) -> Any:
    """Apply this worker's function, unless the map has been given up."""
    if "failure" in _worker:
        raise _worker["failure"]
    return None if _worker["barrier"].broken else _worker["function"](item)


def _leave() -> None:
    """End this worker's setup. It waits for the others first, so that each of them takes one such call."""
    _worker["barrier"].wait()
    _worker["stack"].close()
