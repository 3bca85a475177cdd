"""Draws a dependency graph in columns, users to the left of what they use, no larger than a page.

Lengths are in ems of the label font, so that a template can scale the drawing as a whole.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, pairwise
from statistics import fmean
from typing import NamedTuple

# In the smallest type that is still legible, this fills a page.
MAX_WIDTH = 84.0
MAX_HEIGHT = 100.0
_MAX_NODES = 56
_MAX_TRIES = 400
_MAX_LABEL = 30
_BOX, _ROW, _LANE, _GAP, _LETTER, _ARROW = 1.6, 2.8, 0.9, 4.4, 0.6, 0.55

Graph = Mapping[str, Sequence[str]]
Slot = tuple[str, int]  # a node in its own column, or the lane of the edges to it in an earlier one


class Node(NamedTuple):
    label: str
    anchor: str
    kind: str
    is_root: bool
    x: float = 0
    y: float = 0
    width: float = 0


class Diagram(NamedTuple):
    of: str  # words or modules
    width: float
    height: float
    nodes: Sequence[Node]
    edges: str  # SVG path data
    arrows: str
    left_out: int  # nodes that have edges but did not fit
    implied: int  # edges that are not drawn, since a longer path leads the same way


def draw(of: str, nodes: Mapping[str, Node], uses: Graph) -> Diagram | None:
    """The graph, or as much of it as fits, nearest the roots first. None if there is no edge."""
    candidates = _nearest_first(nodes, uses)
    chosen: list[str] = []
    for name in candidates[:_MAX_TRIES]:
        if len(chosen) < _MAX_NODES and _Layout(nodes, uses, [*chosen, name]).fits():
            chosen.append(name)
    layout = _Layout(nodes, uses, chosen, reduce=True)
    return layout.diagram(of, len(candidates) - len(layout.column)) if layout.column else None


def _reduced(uses: Graph) -> Graph:
    """The graph without the edges that a longer path implies."""
    kept = {name: list(used) for name, used in uses.items()}
    for name, direct in kept.items():
        for used in list(direct):
            reached = [other for other in direct if other != used]
            seen = {name, *reached}
            for node in reached:
                reached += [other for other in kept[node] if other not in seen]
                seen.update(kept[node])
            if used in seen:
                direct.remove(used)
    return kept


def _nearest_first(nodes: Mapping[str, Node], uses: Graph) -> list[str]:
    """The nodes that have an edge, breadth first from the roots, then from the others."""
    order: dict[str, None] = {}
    for queue in ([name for name in nodes if nodes[name].is_root], list(nodes)):
        for name in queue:
            queue += [used for used in uses[name] if used not in order]
            order |= dict.fromkeys([name, *uses[name]] if uses[name] else [])
    return list(order)


class _Layout:
    def __init__(self, nodes: Mapping[str, Node], uses: Graph, chosen: Sequence[str], reduce: bool = False) -> None:
        known = set(chosen)
        among = {user: [used for used in uses[user] if used in known] for user in chosen}
        self.column = _columns(among)
        self.edges = _edges(_reduced(among) if reduce else among)
        self.implied = len(_edges(among)) - len(self.edges)
        self.nodes = {name: _labelled(nodes[name], not known.issuperset(uses[name])) for name in self.column}
        self.links = list(dict.fromkeys(link for edge in self.edges for link in pairwise(self._route(*edge))))
        self.slots: list[list[Slot]] = [[] for _ in range(max(self.column.values(), default=-1) + 1)]
        for slot in dict.fromkeys(slot for link in self.links for slot in link):
            self.slots[slot[1]].append(slot)
        self.widths = [
            max(self.nodes[name].width for name, at in column if self.column[name] == at) for column in self.slots
        ]
        self.width = sum(self.widths) + _GAP * (len(self.widths) - 1)
        self.height = max((sum(map(self._room, column)) for column in self.slots), default=0)

    def fits(self) -> bool:
        return self.width <= MAX_WIDTH and self.height <= MAX_HEIGHT

    def _route(self, *ends: str) -> list[Slot]:
        left, right = sorted(ends, key=self.column.__getitem__)
        return [(left, self.column[left]), *((right, at + 1) for at in range(self.column[left], self.column[right]))]

    def _room(self, slot: Slot) -> float:
        return _ROW if self.column[slot[0]] == slot[1] else _LANE

    def _heights(self) -> dict[Slot, float]:
        """Sweeps to and fro, moving each slot towards its neighbours, which also undoes most crossings."""
        before: dict[Slot, list[Slot]] = {slot: [] for column in self.slots for slot in column}
        after: dict[Slot, list[Slot]] = {slot: [] for slot in before}
        for left, right in self.links:
            after[left].append(right)
            before[right].append(left)
        both = {slot: before[slot] + after[slot] for slot in before}
        room = min(MAX_HEIGHT, self.height * 1.3)
        y = {slot: room * (at + 0.5) / len(column) for column in self.slots for at, slot in enumerate(column)}
        for neighbours in (before, after) * 6 + (before,) + (both,) * 4:
            for slots in reversed(self.slots) if neighbours is after else self.slots:
                wish = {slot: fmean(y[near] for near in neighbours[slot] or [slot]) for slot in slots}
                slots.sort(key=wish.__getitem__)
                placed = _spread([wish[slot] for slot in slots], [self._room(slot) for slot in slots], room)
                y |= zip(slots, placed, strict=True)
        top = min(y.values()) - _ROW / 2
        return {slot: height - top for slot, height in y.items()}

    def diagram(self, of: str, left_out: int) -> Diagram:
        y = self._heights()
        gap = _GAP + min(_GAP, max(0.0, MAX_WIDTH * 0.75 - self.width) / len(self.widths))  # a small graph gets air
        x = list(accumulate((width + gap for width in self.widths), initial=0.0))
        nodes = {name: self.nodes[name]._replace(x=x[at], y=y[name, at] - _BOX / 2) for name, at in self.column.items()}
        edges = []
        for left, right in self.links:
            start = x[left[1]] + (nodes[left[0]].width if self._room(left) == _ROW else 0)
            end = x[right[1]] - (_ARROW if self._room(right) == _ROW else 0)
            bend = x[right[1]] - gap
            middle = (bend + end) / 2
            curve = f"C{middle:.2f} {y[left]:.2f} {middle:.2f} {y[right]:.2f} {end:.2f} {y[right]:.2f}"
            edges.append(f"M{start:.2f} {y[left]:.2f}H{bend:.2f}{curve}H{x[right[1]]:.2f}")
        arrows = dict.fromkeys(_arrow(nodes[user], nodes[used]) for user, used in self.edges)
        height = max(y.values()) + _ROW / 2
        return Diagram(
            of, x[-1] - gap, height, list(nodes.values()), "".join(edges), "".join(arrows), left_out, self.implied
        )


def _labelled(node: Node, has_more: bool) -> Node:
    label = node.label if len(node.label) <= _MAX_LABEL else f"…{node.label[1 - _MAX_LABEL :]}"
    label += " +" * has_more
    return node._replace(label=label, width=len(label) * _LETTER + 1)


def _edges(uses: Graph) -> list[tuple[str, str]]:
    return [(user, used) for user in uses for used in uses[user]]


def _columns(uses: Graph) -> dict[str, int]:
    """A column for each node that has an edge. Only an edge that closes a cycle points left."""
    edges = _edges(uses)
    seen: set[str] = set()

    def finished(name: str) -> Iterator[str]:
        if name not in seen:
            seen.add(name)
            for used in uses[name]:
                yield from finished(used)
            yield name

    rank = {name: -at for at, name in enumerate(node for name in uses for node in finished(name))}
    forward = sorted((sorted(edge, key=rank.__getitem__) for edge in edges), key=lambda edge: rank[edge[0]])
    column = {name: 0 for edge in edges for name in edge}
    for left, right in forward:
        column[right] = max(column[right], column[left] + 1)
    return column


def _spread(wishes: Sequence[float], sizes: Sequence[float], room: float) -> list[float]:
    """The centres nearest to `wishes` at which things of these sizes keep their order and stay within `room`."""
    offsets = [end - size / 2 for end, size in zip(accumulate(sizes), sizes, strict=True)]
    pools: list[list[float]] = []  # neighbours that touch, and so move together
    for wish, offset in zip(wishes, offsets, strict=True):
        pools.append([wish - offset])
        while len(pools) > 1 and fmean(pools[-2]) > fmean(pools[-1]):
            pools[-2:] = [pools[-2] + pools[-1]]
    shifts = [max(0.0, min(fmean(pool), room - sum(sizes))) for pool in pools for _ in pool]
    return [shift + offset for shift, offset in zip(shifts, offsets, strict=True)]


def _arrow(user: Node, used: Node) -> str:
    tip, length = (used.x, -_ARROW) if user.x < used.x else (used.x + used.width, _ARROW)
    return f"M{tip:.2f} {used.y + _BOX / 2:.2f}l{length} -.24v.48z"
