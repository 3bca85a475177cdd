"""Refuses a delivery that repeats rows of earlier ones, which would count them twice."""

from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from itertools import chain, islice

from utils.errors import UserError

from swiftprep.contents import EDGE_ROWS, Contents, FileRows, pack_hashes, unpack_hashes
from swiftprep.settings import Settings

# The contents of the loaded deliveries by their names, in the order in which they were loaded.
History = Mapping[str, Contents]

# How many rows two files must share, in the same order, for that not to be chance.
SHARED_RUN = 5
# How many of the latest rows are remembered one by one.
RECENT_ROWS = 1_000_000
# How many rows of each older file are remembered.
SAMPLE_ROWS = 2000


def check_repeats(settings: Settings, name: str, contents: Contents, history: History) -> None:
    """Refuse a delivery that has rows of an earlier one, unless the setting `may_repeat` allows that."""
    if settings.allows_repeats(name):
        return
    for new in contents.files:
        could_be_chance = new.size == 1 and len(contents.files) > 1  # such as a file with a count of the rows
        if could_be_chance or settings.allows_repeats(new.table):
            continue
        if other := repeated_delivery(new, history):
            remedy = (
                "If it is a copy, take it out of the inbox and the source.\n"
                f"If it is a correction, take {other} out instead, and give --mode full --forget.\n"
                f'If its rows are all new, add "{name}" to `may_repeat`. '
                f'If `update` never counts a row of {new.table} twice, add "{new.table}".'
            )
            raise UserError(f"it repeats rows of {other}", remedy, new.file)
    # What is left is a delivery that `original_of` could not call a copy.
    if twins := [other for other, old in history.items() if old.digest == contents.digest]:
        remedy = f'If they hold again, add "{name}" to `may_repeat`. If it is an old copy, take it out of the inbox.'
        raise UserError(f"it has the rows of {twins[-1]}, which later deliveries may have replaced", remedy, name)


def repeated_delivery(new: FileRows, history: History) -> str:
    """Name the latest delivery that put rows of this file in the same staging table, if any did."""
    earlier = [(name, old) for name, contents in history.items() for old in contents.files if old.table == new.table]
    if not (earlier and new.size):
        return ""
    new_rows = unpack_hashes(new.hashes)
    shared = set(chain.from_iterable(unpack_hashes(old.hashes) for _, old in earlier)).intersection(new_rows)
    new_runs = set() if new.is_dated else set(runs_within(new_rows, shared))
    for name, old in reversed(earlier):
        old_rows = unpack_hashes(old.hashes) if shared else []
        # A row with a date is not expected twice. One like `Tea,2` is, so more is needed.
        overlaps = not shared.isdisjoint(old_rows) if new.is_dated else is_beyond_chance(old_rows, shared, new_runs)
        if overlaps or old.digest == new.digest or share_edges(old.edges, new.edges):
            return name
    return ""


def is_beyond_chance(old_rows: Sequence[int], shared: set[int], new_runs: set[tuple[int, ...]]) -> bool:
    """Tell whether a new file has half of an old one's rows, or a run of them.

    >>> is_beyond_chance([1, 2, 3, 4], {1, 2, 4}, set()), is_beyond_chance([1, 2, 3, 4], {1}, set())
    (True, False)
    """
    if not are_varied(old_rows):
        return False
    has_half = len(shared.intersection(old_rows)) >= max(3, len(old_rows) / 2)
    return has_half or not new_runs.isdisjoint(runs_within(old_rows, shared))


def are_varied(rows: Collection[Hashable]) -> bool:
    """Tell whether rows seldom repeat in their own file. If they often do, it means nothing that another has them."""
    return len(set(rows)) >= 0.9 * len(rows)


def runs_within(rows: Sequence[int], shared: set[int]) -> Iterator[tuple[int, ...]]:
    """Yield each run of SHARED_RUN different rows that are all among the shared ones.

    >>> list(runs_within([1, 2, 3, 4, 5, 6], {2, 3, 4, 5, 6}))
    [(2, 3, 4, 5, 6)]
    """
    runs = zip(*(islice(rows, start, None) for start in range(SHARED_RUN)), strict=False) if shared else ()
    return (run for run in runs if shared.issuperset(run) and len(set(run)) == SHARED_RUN)


def share_edges(old: dict[str, list[int]], new: dict[str, list[int]]) -> bool:
    """Tell whether two files have the same rows at their ends, in any spelling, in the columns that both have.

    >>> share_edges({"a": [1, 2, 3, 4]}, {"a": [1, 2, 3], "b": [7, 7, 7]}), share_edges({"a": [1, 1]}, {"a": [1]})
    (True, False)
    """
    names = [name for name in new if name in old]
    old_rows, new_rows = (list(zip(*(edges[name] for name in names), strict=True)) for edges in (old, new))
    is_whole_file = 0 < len(new_rows) < 2 * EDGE_ROWS
    if is_whole_file and old.keys() == new.keys() and sorted(old_rows) == sorted(new_rows):
        return True
    shared = len(set(old_rows) & set(new_rows))
    if shared < 2 or not (are_varied(old_rows) and are_varied(new_rows)):
        return False
    fewer, more = sorted([len(old_rows), len(new_rows)])
    if shared == fewer or shared >= max(3, more / 2):
        return True
    return SequenceMatcher(None, old_rows, new_rows).find_longest_match().size >= SHARED_RUN


def thinned(history: History) -> dict[str, Contents]:
    """Cut the rows that are no longer recent down to a sample. Give the contents that this changes."""
    changed, room = {}, RECENT_ROWS
    for name, contents in reversed(list(history.items())):
        files = []
        for file in contents.files:
            rows = evenly_sampled(unpack_hashes(file.hashes), max(room, SAMPLE_ROWS))
            files.append(file._replace(hashes=pack_hashes(rows)))
            room -= file.size
        if files != contents.files:
            changed[name] = contents._replace(files=files)
    return changed


def evenly_sampled(rows: Sequence[int], most: int) -> Sequence[int]:
    """Keep at most so many rows, in runs that are spread from the first row to the last.

    >>> evenly_sampled(range(100), 15)
    [0, 1, 2, 3, 4, 45, 46, 47, 48, 49, 95, 96, 97, 98, 99]
    """
    if len(rows) <= most:
        return rows
    runs, kept = len(rows) // SHARED_RUN, most // SHARED_RUN
    # Runs start at multiples of their length, so that a sample of a sample has whole runs too.
    starts = [index * (runs - 1) // (kept - 1) * SHARED_RUN for index in range(kept - 1)] + [len(rows) - SHARED_RUN]
    return [row for start in starts for row in rows[start : start + SHARED_RUN]]
