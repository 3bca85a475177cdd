"""A lazy, ordered and bounded map over worker processes."""

import multiprocessing
import os
import pickle
import select
import signal
import sys
import time
import traceback
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from itertools import chain, islice
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from utils.errors import UserError

# What a map reads.
Item = TypeVar("Item")
# What a map yields.
Result = TypeVar("Result")

# The most worker processes that one map starts.
MAX_WORKERS = 256


def parallel_map(
    function: Callable[[Item], Result], items: Iterable[Item], workers: int = 1
) -> Generator[Result, None, None]:
    """Yield `function(item)` for each item, in order, reading only a few items for each worker ahead.

    >>> list(parallel_map(abs, [-1, 2, -3], workers=2))
    [1, 2, 3]
    """
    setup: Callable[[], Any] = partial(nullcontext, function)
    return map_with_setup(setup, items, workers)


def map_with_setup(
    setup: Callable[[], AbstractContextManager[Callable[[Item], Result]]],
    items: Iterable[Item],
    workers: int = 1,
    seconds: float | None = None,
) -> Generator[Result, None, None]:
    """Like `parallel_map`, but each worker enters `setup()` once to get its function.

    One worker runs in this process, unless there is a time limit of `seconds` to enforce.
    """
    if not 1 <= workers <= MAX_WORKERS:
        raise UserError(f"cannot use {workers} workers", f"Give a number from 1 to {MAX_WORKERS}.")
    if workers == 1 and seconds is None:
        yield from _results(setup, iter(items))
        return
    # They start before any item is read, so that they inherit no reader's threads or connections.
    pool: list[_Worker] = []
    try:
        for _ in range(workers):
            pool.append(_Worker(setup, pool))
        yield from _in_order(pool, iter(items), seconds)
    finally:
        for worker in pool:
            worker.dismiss()
        for worker in pool:
            worker.reap()


def _results(setup: Callable[[], Any], items: Iterator[Any]) -> Iterator[Any]:
    """One worker's results. It takes its first item before it sets up, so that a slow setup keeps no sender waiting."""
    for first in islice(items, 1):
        with setup() as function:
            for item in chain([first], items):
                yield function(item)  # `map` would take the function's StopIteration for the end of the items


class _Worker:
    """A process with a pipe to itself. A shared queue, as the standard pools have, hangs if a writer is killed."""

    def __init__(self, setup: Callable[[], Any], others: list["_Worker"]) -> None:
        context: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
        self.pipe, far_end = context.Pipe()
        near_ends = [each.pipe for each in (*others, self)]
        self.process = context.Process(target=_serve, args=(setup, far_end, near_ends), daemon=True)
        self.process.start()
        far_end.close()
        self.position: int | None = None  # of the item in hand

    def give(self, position: int, item: object) -> None:
        self.position = position
        with suppress(ConnectionError):  # `take` says why it has gone
            self.pipe.send(item)

    def take(self) -> tuple[Any, BaseException | None]:
        with suppress(EOFError, OSError):
            if self.process.is_alive() or self.pipe.poll():
                answer: tuple[Any, BaseException | None] = self.pipe.recv()
                self.position = None
                return answer
        self.process.join(5)
        raise UserError(f"a worker died: it {how_it_ended(self.process.exitcode)}")

    def dismiss(self) -> None:
        self.pipe.close()
        if self.position is not None:
            self.process.terminate()

    def reap(self) -> None:
        self.process.join(2)
        self.process.kill()
        self.process.join()


def how_it_ended(status: int | None) -> str:
    """A process's exit status in words.

    >>> how_it_ended(3), how_it_ended(-11)
    ('exited with status 3', 'was killed by signal 11')
    """
    if status is None or status >= 0:
        return f"exited with status {status}"
    return f"was killed by signal {-status}" + (", perhaps for lack of memory" if status == -9 else "")


def _in_order(pool: list[_Worker], items: Iterator[Any], seconds: float | None) -> Iterator[Any]:
    """Keep the workers busy, and yield their answers in the items' order."""
    deadline = time.monotonic() + (float("inf") if seconds is None else seconds)
    answers: dict[int, tuple[Any, BaseException | None]] = {}
    numbered = _numbered(items, answers)
    upcoming, due = next(numbered, None), 0
    while True:
        for worker in pool:
            if upcoming and worker.position is None and upcoming[0] < due + 4 * len(pool):
                worker.give(*upcoming)
                upcoming = next(numbered, None)
        busy = {each.position: each for each in pool if each.position is not None}
        if due in answers:
            result, error = answers.pop(due)
            if error:
                raise error
            due += 1
            yield result
        elif not busy:
            return
        elif time.monotonic() > deadline:
            raise UserError(f"the run was stopped at its time limit of {seconds:g} seconds")
        else:
            for position, worker in _heard_from(busy):
                answers[position] = worker.take()
                upcoming = None if answers[position][1] else upcoming  # a failure ends its worker, and the map


def _heard_from(busy: dict[int, _Worker]) -> list[tuple[int, _Worker]]:
    """Wait a moment for workers that have answered or died. A dead one's pipe may be held open by its own child."""
    pipes = select.poll()
    for worker in busy.values():
        pipes.register(worker.pipe, select.POLLIN)
    if ready := dict(pipes.poll(200)):
        return [(position, worker) for position, worker in busy.items() if worker.pipe.fileno() in ready]
    return [(position, worker) for position, worker in busy.items() if not worker.process.is_alive()]


def _numbered(items: Iterator[Any], answers: dict[int, tuple[Any, BaseException | None]]) -> Iterator[tuple[int, Any]]:
    """Number the items. A failure to read one waits its turn as an answer, just as it would with one worker."""
    position = 0
    try:
        for item in items:
            yield position, item
            position += 1
    except Exception as error:
        answers[position] = None, error


def _serve(setup: Callable[[], Any], pipe: Connection, near_ends: list[Connection]) -> None:
    """A worker's life: answer each item until the pipe closes."""
    for end in near_ends:
        end.close()  # or the parent's death would go unseen
    os.nice(5)  # the parent feeds all the workers, so it must not wait for a core behind one of them
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent hears Ctrl-C too, and decides
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # unwind, so that our own children are stopped
    with suppress(KeyboardInterrupt, ConnectionError):
        try:
            for result in _results(setup, _received(pipe)):
                pipe.send((result, None))
        except Exception as error:
            pipe.send((None, _portable(error)))


def _received(pipe: Connection) -> Iterator[Any]:
    """Yield what comes down a pipe until it closes."""
    with suppress(EOFError):
        while True:
            yield pipe.recv()


def _portable(error: Exception) -> Exception:
    """The error in a form that survives pickling, with the worker's traceback as a note."""
    try:
        copy: Exception = pickle.loads(pickle.dumps(error))
    except Exception:
        copy = RuntimeError(f"{type(error).__name__}: {error}")
    if not isinstance(copy, UserError):
        copy.add_note(f"In the worker:\n{''.join(traceback.format_exception(error))}")
    return copy
