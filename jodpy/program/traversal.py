"""Walks over any graph that is given by a function from a node to its successors."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T", bound=Hashable)


def closure(starts: Iterable[T], successors: Callable[[T], Iterable[T]], depth: int = -1) -> list[T]:
    """The starts and all that they lead to, nearest first, up to `depth` steps away."""
    found = dict.fromkeys(starts)
    wave = list(found)
    while wave and depth:
        met = {other: None for node in wave for other in successors(node) if other not in found}
        found.update(met)
        wave, depth = list(met), depth - 1
    return list(found)


def components(starts: Iterable[T], successors: Callable[[T], Iterable[T]]) -> list[list[T]]:
    """The strongly connected components of two or more nodes, by Tarjan's method without recursion."""
    low: dict[T, int] = {}
    done: set[T] = set()
    path: list[T] = []
    found = []
    for start in starts:
        stack: list[tuple[T, int, Iterator[T]]] = []
        entering: T | None = None if start in low else start
        while stack or entering is not None:
            if entering is not None:
                low[entering] = len(path)
                stack.append((entering, len(path), iter(successors(entering))))
                path.append(entering)
            node, position, pending = stack[-1]
            entering = next((other for other in pending if other not in low), None)
            if entering is None:
                stack.pop()
                low[node] = min([low[node], *(low[other] for other in successors(node) if other not in done)])
                if low[node] == position:
                    found.append(path[position:])
                    done.update(path[position:])
                    del path[position:]
    return [component for component in found if len(component) > 1]
