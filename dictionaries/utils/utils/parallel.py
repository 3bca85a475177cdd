"""A lazy, ordered and bounded map over worker processes."""

import multiprocessing
import os
import pickle
import shutil
import signal
import sys
import tempfile
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor, wait
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeVar

from utils.errors import UserError, file_errors

# What a map reads.
Item = TypeVar("Item")
# What a map yields.
Mapped = TypeVar("Mapped")
# What each worker enters once, to get the function that it applies.
Setup = Callable[[], AbstractContextManager[Callable[[Item], Mapped]]]

# The most worker processes that one map starts.
MAX_WORKERS = 256
# In a worker process: its function, the stack that ends its setup, and the barrier that all workers reach at the end.
_worker: dict[str, Any] = {}


def parallel_map(
    function: Callable[[Item], Mapped], items: Iterable[Item], workers: int = 1
) -> Generator[Mapped, None, None]:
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
    setup: Setup[Item, Mapped], items: Iterable[Item], workers: int = 1, seconds: float | None = None
) -> Generator[Mapped, None, None]:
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
    with tempfile.TemporaryDirectory(prefix="workers-") as folder, _worker_pool(setup, workers, Path(folder)) as pool:
        for future in _read_ahead(_submitted(pool, items, Path(folder)), 3 * workers):
            if not wait([future], deadline and deadline - time.monotonic()).done:
                raise UserError(f"the run was stopped at its time limit of {seconds:g} seconds")
            result, failure, remote_traceback = _take(future.result())
            if failure is not None:
                raise failure from RuntimeError(f"in a worker:\n{remote_traceback}")
            yield result


def _put(file: Path, value: object) -> Path:
    """Leave a value in a file for another process.

    Items and results travel so because the pool waits for ever for the rest of a long message in its pipes,
    if the worker at the other end is killed.
    """
    with file_errors(file), file.open("wb") as stream:
        pickle.dump(value, stream, pickle.HIGHEST_PROTOCOL)
    return file


def _take(file: Path) -> Any:
    """Read the value that `_put` left in a file, and delete the file."""
    with file_errors(file):
        data = file.read_bytes()
        file.unlink()
    return pickle.loads(data)


def _submitted(pool: ProcessPoolExecutor, items: Iterable[Any], folder: Path) -> Iterator[Future[Path]]:
    """Hand items to a pool. A failure to read one waits its turn, just as it would with one worker."""
    try:
        for number, item in enumerate(items):
            yield pool.submit(_apply, _put(folder / str(number), item))
    except Exception as error:
        failed: Future[Path] = Future()
        failed.set_exception(error)
        yield failed


def _read_ahead(items: Iterator[Item], count: int) -> Iterator[Item]:
    """Yield items, with up to `count` more taken already.

    >>> list(_read_ahead(iter("abc"), 2))
    ['a', 'b', 'c']
    """
    waiting = deque(islice(items, count))
    for item in items:
        waiting.append(item)
        yield waiting.popleft()
    yield from waiting


def start_method() -> str:
    """Say how workers are started. A fork is quickest and runs any function, but a program may choose otherwise."""
    return multiprocessing.get_start_method(allow_none=True) or ("fork" if sys.platform == "linux" else "spawn")


@contextmanager
def _worker_pool(setup: Setup[Any, Any], workers: int, folder: Path) -> Iterator[ProcessPoolExecutor]:
    """Start workers for a block. Afterwards each leaves its setup or, if the block fails, is stopped."""
    context, others = multiprocessing.get_context(start_method()), set(multiprocessing.active_children())
    with ProcessPoolExecutor(workers, context, _start_worker, (setup, context.Barrier(workers), folder)) as pool:
        try:
            pool.submit(int)  # forks now, so that the workers inherit no reader's threads or connections
            yield pool
            for leaving in [pool.submit(_leave) for _ in range(workers)]:
                leaving.result()
        except BaseException as error:
            _stop(set(multiprocessing.active_children()) - others)
            if isinstance(error, BrokenExecutor):
                remedy = "It ended itself, or was killed, perhaps for lack of memory."
                raise UserError("a worker died", remedy) from None
            raise


def _stop(processes: Iterable[multiprocessing.process.BaseProcess]) -> None:
    """Ask processes to end, and kill those that do not."""
    for process in processes:
        process.terminate()
    for process in processes:
        process.join(2)
        process.kill()


def _start_worker(setup: Setup[Any, Any], barrier: threading.Barrier, folder: Path) -> None:
    """Enter the setup in a new worker. Its failure is kept, to be the answer to the first item."""
    _worker.update(stack=ExitStack(), barrier=barrier)
    if sys.platform != "win32":
        os.nice(5)  # the parent feeds all the workers, so it must not wait for a core behind one of them
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent hears Ctrl-C too, and decides
    signal.signal(signal.SIGTERM, _abandon)
    threading.Thread(target=_follow_parent, args=[folder], daemon=True).start()
    try:
        _worker["function"] = _worker["stack"].enter_context(setup())
    except Exception as error:
        _worker["failure"] = error


def _follow_parent(folder: Path) -> None:
    """Clear up and end this worker when its parent is gone, which the pool does not do for one that was killed."""
    if parent := multiprocessing.parent_process():
        parent.join()
        shutil.rmtree(folder, ignore_errors=True)
        os.kill(os.getpid(), signal.SIGTERM)


def _abandon(*_: object) -> None:
    """Leave the setup as after Ctrl-C, which stops the programs that it has started, and end the worker."""
    try:
        _worker["stack"].__exit__(KeyboardInterrupt, KeyboardInterrupt(), None)
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTERM)


def _apply(file: Path) -> Path:
    """Replace the item in a file by this worker's result for it, or by the failure and its traceback."""
    try:
        if "failure" in _worker:
            raise _worker["failure"]
        return _put(file, (_worker["function"](_take(file)), None, ""))
    except BaseException as error:
        return _put(file, (None, error, traceback.format_exc()))


def _leave() -> None:
    """End this worker's setup. It waits for the others first, so that each of them takes one such call."""
    _worker["barrier"].wait()
    _worker["stack"].close()
