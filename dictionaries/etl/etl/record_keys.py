"""Joins the keys of records that differ only in case, spaces or underscores, as a table's columns do not."""

from collections import defaultdict
from collections.abc import Mapping

from etl.cells import Cells, compact, name_key
from etl.pieces import distinct_names
from etl.spool import Spool


def renamed(cells: Cells, names: Mapping[str, str]) -> Cells:
    """Rename columns. Of those that get one name, a row has a value in at most one.

    >>> renamed(Cells(["id", "ID"], [[1, None], [None, 2]], [1, 2]), {"id": "id", "ID": "id"})[:2]
    (['id'], [[1], [2]])
    """
    wanted, rows = list(dict.fromkeys(map(names.__getitem__, cells.names))), []
    for row in cells.lists():
        filled = {names[name]: value for name, value in zip(cells.names, row, strict=True) if value is not None}
        rows.append(list(map(filled.get, wanted)))
    return Cells(wanted, compact(rows), cells.lines(), cells.rejects)


def occur_together(spool: Spool, keys: list[str]) -> bool:
    """Tell whether any record has a value under two of these keys."""
    rows = (row for part in spool.parts for row in zip(*part.cells().columns(keys).values(), strict=True))
    return any(len(row) - row.count(None) > 1 for row in rows)


def settle_keys(spool: Spool) -> None:
    """Make one column of keys that are alike, unless a record has both. Then the second is numbered."""
    keys, alike = list(spool.forms()), defaultdict(list)
    for key in keys:
        alike[name_key(key)].append(key)
    joined = {key: key for key in keys}
    for spellings in alike.values():
        if len(spellings) > 1 and not occur_together(spool, spellings):
            joined |= dict.fromkeys(spellings, spellings[0])
    kept = list(dict.fromkeys(joined.values()))
    numbered = dict(zip(kept, distinct_names(kept), strict=True))
    names = {key: numbered[joined[key]] for key in keys}
    changed = [key for key in keys if names[key] != key]
    for key in changed:
        spool.note(f"{spool.place}: the key {key!r} is read as {names[key]!r}")
    if changed:
        for number, part in enumerate(spool.parts):
            spool.rewrite(number, renamed(part.cells(), names))
