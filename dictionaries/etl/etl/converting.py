"""Converts a spool's rows as a plan says, and sets the bad ones aside."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from functools import partial
from typing import Any

from utils.batches import RowBatch
from utils.parallel import parallel_map
from utils.progress import progress

from etl.cells import Reject, compact
from etl.conversion import Conversion, Unclear
from etl.inference import needs_no_conversion
from etl.planning import Column
from etl.spool import Part, Spool
from etl.values import BadRow


def is_ready(column: Column, part: Part) -> bool:
    """Tell whether a column of a part, if it is all text, can be loaded as it is."""
    conversion, forms = column.conversion, part.forms.get(column.source)
    if forms is None:
        return False
    if conversion.type.family in ("string", "other"):
        return not conversion.type.size and not any(conversion.nulls)
    return bool(forms) and needs_no_conversion(forms, conversion)


def converted(conversion: Conversion, values: Sequence[Any]) -> list[Any]:
    """Convert a column's values, each distinct text once. A BadRow stands in for one that does not fit."""
    null = "" if "" in conversion.nulls else None  # as text, it keeps the rows quick to send

    def attempt(value: Any) -> Any:
        try:
            return null if (result := conversion(value)) is None else result
        except BadRow as error:
            return error

    if set(map(type, values)) <= {str, int, type(None)}:
        return list(map({value: attempt(value) for value in set(values)}.__getitem__, values))
    return list(map(attempt, values))


def convert_part(columns: Sequence[Column], with_lines: bool, part: Part) -> tuple[RowBatch, list[Reject]]:
    """Give a part's good rows, perhaps each with its line last, and its bad ones."""
    cells = part.cells()
    rejects = list(cells.rejects)
    ready = [isinstance(cells.rows, str) and is_ready(column, part) for column in columns]
    if all(ready) and not with_lines and list(cells.names) == [column.source for column in columns]:
        return cells.rows, rejects
    given = cells.columns()
    table, bad = list[Sequence[Any]](), dict[int, tuple[str, BadRow]]()
    for column, as_it_is in zip(columns, ready, strict=True):
        values = given.get(column.source, [None] * part.rows)
        table.append(values if as_it_is else converted(column.conversion, values))
        if not as_it_is and not {BadRow, Unclear}.isdisjoint(map(type, table[-1])):
            for index, error in enumerate(table[-1]):
                is_graver = isinstance(error, Unclear) and index in bad and not isinstance(bad[index][1], Unclear)
                if is_graver or (isinstance(error, BadRow) and index not in bad):
                    bad[index] = column.source, error
    lines = cells.lines() if bad or with_lines else []
    for index, (name, error) in bad.items():
        row = {source: values[index] for source, values in given.items()}
        rejects.append(Reject(lines[index], name, str(error), error.remedy, row, isinstance(error, Unclear)))
    rows = list(zip(*table, *([list(map(str, lines))] if with_lines else []), strict=True))
    good = [row for index, row in enumerate(rows) if index not in bad] if bad else rows
    return compact(good), sorted(rejects, key=lambda reject: reject.line)


def converted_batches(
    spool: Spool, columns: Sequence[Column], on_reject: Callable[[Reject], object], with_lines: bool = False
) -> Generator[RowBatch, None, None]:
    """Yield a spool's good rows, and give each bad one to `on_reject`."""
    is_light = all(is_ready(column, part) for part in spool.parts for column in columns)
    results = parallel_map(partial(convert_part, columns, with_lines), spool.parts, 1 if is_light else spool.workers)
    with closing(results), progress(f"loading {spool.place}", len(spool.parts)) as show:
        for done, (rows, bad) in enumerate(results):
            show(done)
            for reject in bad:
                on_reject(reject)
            yield rows
