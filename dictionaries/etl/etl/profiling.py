"""Describes a file's columns as `ingest` would read them, and loads nothing."""

import heapq
import math
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal
from functools import partial
from itertools import islice
from typing import Any, NamedTuple, cast

from utils.options import Reading
from utils.parallel import parallel_map

from etl.altering import create_statement
from etl.conversion import Unclear
from etl.converting import converted, is_ready
from etl.file_loading import spelling_in_words, spooled, typing_policy
from etl.load_options import Loading, Typing
from etl.memory import Memory
from etl.pieces import Source
from etl.planning import Column, Planner, StoredTable
from etl.spool import Intake, Part, Spool
from etl.sql import quote_table
from etl.values import BadRow, as_text

# How many of a column's commonest values are listed.
COMMONEST = 5
# How many misfits are listed for a column, and for the rows as a whole.
MISFITS_SHOWN = 20
# How many bars a column's plot has.
PLOT_BARS = 16
# The families of types whose values are numbers.
NUMBERS = ("integer", "decimal", "float")


class Profiling(Typing, Reading, total=False):
    """The options of `ingest` that bear on how a file is read."""


class Misfit(NamedTuple):
    """A value that does not fit its column, or a row that cannot be read."""

    line: int
    value: str
    reason: str


class ColumnProfile(NamedTuple):
    """What one column holds. Values are in the spelling that the table would get."""

    name: str
    type: str
    spelling: str
    nulls: int
    distinct: int
    least: str | None
    greatest: str | None
    commonest: list[tuple[str, int]]
    misfit_count: int
    misfits: list[Misfit]
    question: str  # what `ingest` would ask about it
    plot: list[int]  # how many values lie in each equal step from the least to the greatest


class Profile(NamedTuple):
    """What one source holds."""

    file: str
    rows: int
    notes: list[str]
    columns: list[ColumnProfile]
    bad_row_count: int
    bad_rows: list[Misfit]
    create_table: str


def profile_source(source: Source, engine: str, table: str, options: Profiling) -> Profile:
    """Read a source and describe it, with the types of a database engine."""
    notes = list[str]()
    typing = cast(Loading, {**options, "total_row": options.get("total_row") or "drop"})
    with spooled(source._replace(note=notes.append, for_typing=True), typing, Intake()) as spool:
        plan = Planner(StoredTable(engine, {}), spool, typing_policy(source), typing, Memory()).columns()
        first = spool.parts[0].cells().columns()
        # Columns of many distinct values take longest, so each worker gets its share of those.
        by_work = sorted(plan, key=lambda column: -len(set(map(str, first.get(column.source, ())))))
        shares = [by_work[start :: spool.workers] for start in range(spool.workers)]
        described = parallel_map(partial(profile_columns, spool.parts), shares, spool.workers)
        by_name = {column.name: column for share in described for column in share}
        columns = [by_name[column.name] for column in plan]
        unread = sum(part.rejects for part in spool.parts)
        create = f"{create_statement(quote_table(table), plan)};" if plan else ""
        return Profile(source.place, spool.rows, notes, columns, unread, unreadable_rows(spool), create)


def unreadable_rows(spool: Spool) -> list[Misfit]:
    """List the first rows that could not be parsed."""
    parts = [part for part in spool.parts if part.rejects][:MISFITS_SHOWN]
    return [Misfit(reject.line, "", reject.reason) for part in parts for reject in part.cells().rejects][:MISFITS_SHOWN]


def profile_columns(parts: Sequence[Part], columns: Sequence[Column]) -> list[ColumnProfile]:
    """Describe some columns, which any process can do."""
    counts, errors = [Counter[Any]() for _ in columns], [list[tuple[int, Any, BadRow]]() for _ in columns]
    for part in parts if columns else ():
        given = (cells := part.cells()).columns({column.source for column in columns})
        for column, counted, failed in zip(columns, counts, errors, strict=True):
            values = results = given.get(column.source, [None] * part.rows)
            if not (isinstance(cells.rows, str) and is_ready(column, part)):
                results = converted(column.conversion, values)
                if not {BadRow, Unclear}.isdisjoint(map(type, results)):
                    found = zip(cells.lines(), values, results, strict=True)
                    failed += [failure for failure in found if isinstance(failure[2], BadRow)]
                    del failed[MISFITS_SHOWN:]
                    results = [BadRow if isinstance(result, BadRow) else result for result in results]
            counted.update(results)
    return list(map(column_profile, columns, counts, errors))


def column_profile(column: Column, counts: Counter[Any], errors: list[tuple[int, Any, BadRow]]) -> ColumnProfile:
    """Sum up a column from the count of each value, in which the class BadRow stands for the misfits."""
    nulls, misfit_count = counts.pop("", 0) + counts.pop(None, 0), counts.pop(BadRow, 0)
    family = column.conversion.type.family
    order: Any = {"integer": int, "decimal": Decimal, "float": float, "timestamp": in_iso_order}.get(family)
    least, greatest = (as_text(pick(counts, key=order)) if counts else None for pick in (min, max))
    candidates = list(islice(counts, COMMONEST)) if counts.total() == len(counts) else counts
    commonest = heapq.nlargest(COMMONEST, candidates, key=counts.__getitem__)
    return ColumnProfile(
        column.name,
        column.sql_type,
        spelling_in_words(column.conversion),
        nulls,
        len(counts),
        least,
        greatest,
        [(as_text(value), counts[value]) for value in commonest],
        misfit_count,
        [Misfit(line, as_text(value), str(error)) for line, value, error in errors],
        next((error.remedy for _, _, error in errors if isinstance(error, Unclear)), ""),
        plot_of(counts, family),
    )


def in_iso_order(timestamp: str) -> str:
    """Give a timestamp as text that sorts, whether a T or a blank follows its date."""
    return timestamp.replace("T", " ")


def plot_of(counts: Counter[Any], family: str) -> list[int]:
    """Count the numbers or dates in each equal step of their range. Of very many, an even sample is taken.

    >>> plot_of(Counter({"0": 2, "16": 1}), "integer")
    [2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1]
    """
    if len(counts) < 2 or family not in (*NUMBERS, "date", "timestamp", "timestamptz"):
        return []
    step = len(counts) // 50_000 + 1
    places = [(position(value, family), count * step) for value, count in islice(counts.items(), 0, None, step)]
    if not (places := [pair for pair in places if math.isfinite(pair[0])]):
        return []
    low, high, bars = min(places)[0], max(places)[0], [0] * PLOT_BARS
    for place, count in places:
        bars[min(int((place / 2 - low / 2) / ((high / 2 - low / 2) or 1) * PLOT_BARS), PLOT_BARS - 1)] += count
    return bars


def position(value: Any, family: str) -> float:
    """Place a number or a date on a line."""
    if family in NUMBERS or value.endswith("infinity"):
        return float(value)
    return (datetime.fromisoformat(value[:19]) - datetime.min).total_seconds()
