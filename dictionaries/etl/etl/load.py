"""The one way into a table: spool the rows, plan the columns, convert the values, and load them all or none."""

import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import partial
from itertools import islice
from typing import Literal, NamedTuple

from utils.batches import RowBatch, batch_length
from utils.errors import UserError
from utils.options import is_shared

from etl.altering import check_names, prepare_table
from etl.bulk import bulk_load
from etl.cells import Cells, Reject, compact, name_key
from etl.column_names import listed_names
from etl.column_types import type_of_column
from etl.conversion import SPELLINGS
from etl.converting import ConvertedRows
from etl.database import Database
from etl.load_options import Loading
from etl.memory import LOADS_TABLE, Memory, forget, recall, remember
from etl.merging import Incoming, merge_rows, staged
from etl.planning import Column, Planner, Policy, stored_table
from etl.shapes import cell_class
from etl.spool import Intake, Spool, filled
from etl.values import shown

# What to do with the rows that a table has already.
OldRows = Literal["refuse", "append", "replace"]
# Takes the columns' names and the converted rows instead of the table, as for an outside loader, and counts the rows.
Divert = Callable[[list[str], Iterable[RowBatch]], int]
# Moves staged rows to their table, and counts them.
Move = Callable[[Incoming], int]


class Loaded(NamedTuple):
    """What came of loading one source."""

    rows: int
    rejects: list[Reject]
    columns: list[Column]


def load_rows(
    db: Database,
    table: str,
    columns: Sequence[str],
    rows: Iterable[Sequence[object]],
    *,
    types: Mapping[str, str] | None = None,
    replace: bool = False,
) -> int:
    """Add rows to a table in one transaction, and give their number. With `replace`, its old rows go.

    A missing table is made, with the SQL `types` given and text otherwise, so that 007 stays 007. Columns match by
    name. None is NULL, and so is empty text in a column that is not text.
    """
    with at_place(place := f"table {table}"):
        check_names(db, table, columns)
    intake = Intake(typed_columns(db, table, types or {}))
    with filled(Spool(place, intake), row_cells(columns, rows)) as spool:
        return load_spool(db, table, spool, Policy(sql_types=types or {}), {}, replace=replace).rows


def row_cells(names: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[Cells]:
    """Group rows into cells, refusing a row of the wrong width. The last is empty, so that the columns are known."""
    source = map(tuple, rows)
    while batch := list(islice(source, 20_000 // len(names) + 1)):
        if wrong := set(map(len, batch)) - {len(names)}:
            raise UserError(f"a row has {wrong.pop()} values for {len(names)} columns")
        yield Cells(names, compact(batch), range(1, len(batch) + 1))
    yield Cells(names, [], [])


def typed_columns(db: Database, table: str, types: Mapping[str, str]) -> set[str] | None:
    """Pick the columns that need a survey, by their `name_key`: those that are not text. None stands for all."""
    if any(facts.kind for facts in recall(db, table).columns.values()):
        return None
    columns = [*db.columns(table).items(), *types.items()]
    return {name_key(name) for name, sql in columns if type_of_column(sql, db.engine).family != "string"}


@contextmanager
def at_place(place: str) -> Iterator[None]:
    """Give a place to any failure that has none."""
    try:
        yield
    except UserError as error:
        error.place = error.place or place
        raise


def load_spool(
    db: Database,
    table: str,
    spool: Spool,
    policy: Policy,
    options: Loading,
    memory: Memory | None = None,
    *,
    replace: bool = False,
    divert: Divert | None = None,
    append: Move | None = None,
) -> Loaded:
    """Load a source's rows into a table in one transaction, and remember what they have shown of its columns.

    With `divert`, the table is only prepared, and that function is given the columns' names and the converted rows.
    With `append`, the rows are staged, and that function moves them to the table.
    """
    with db.transaction(), at_place(spool.place), db.errors():
        memory, rejects = memory or recall(db, table), list[Reject]()
        if replace and db.columns(table):
            db.delete_rows(db.table_named(table))
            forget(db, LOADS_TABLE, table)
        columns = Planner(stored_table(db, table), spool, policy, options, memory).columns()
        ask_about(column for column in columns if column.conversion.type.family != "string")

        def on_reject(reject: Reject) -> None:
            rejects.append(reject)
            if reject.is_unclear or len(rejects) > (options.get("max_rejects") or 0):
                raise reject_error(spool, reject, columns, policy, options)

        rows = ConvertedRows(spool, columns, on_reject)
        if columns:
            prepare_table(db, table, columns, spool.note)
            key = key_columns(options.get("key", memory.options.get("key")), columns)
            count = insert_rows(db, table, rows, divert, append or (partial(merge_rows, key) if key else None))
        else:  # an empty JSON file names none, though it may have bad rows
            with closing(rows.batches()) as batches:
                count = sum(map(batch_length, batches))
        if count:  # a question about text waits until now, since it is needless if the rows are a copy
            ask_about(columns)
        remember_columns(db, table, columns, memory)
    return Loaded(count, rejects, columns)


def ask_about(columns: Iterable[Column]) -> None:
    """Raise the first question about any of some columns."""
    for column in columns:
        if column.question:
            raise column.question


def key_columns(given: Sequence[str] | None, columns: Sequence[Column], option: str = "--key") -> list[str]:
    """Find the columns that an option names."""
    names = dict.fromkeys((column.name for column in columns), "")
    key = listed_names(given, names)
    if unknown := [name for name in key if name not in names]:
        raise UserError(f"{option} names {unknown[0]!r}, which is no column", f"There are: {', '.join(names)}.")
    return key


def insert_rows(db: Database, table: str, rows: ConvertedRows, divert: Divert | None, move: Move | None) -> int:
    """Give rows to `divert`, or stage them for `move`, or else add them to the table. Give their number."""
    if divert:
        with closing(rows.batches()) as batches:
            return divert([column.name for column in rows.columns], batches)
    if move:
        with staged(db, table, rows) as incoming:
            return move(incoming)
    return bulk_load(db, db.quoted(table), rows)


def remember_columns(db: Database, table: str, columns: Sequence[Column], memory: Memory) -> None:
    """Keep what a load has shown of its columns, with the types that they now have."""
    types = db.columns(table)
    for column in columns:
        column.facts.sql_type = types[column.name] if column.facts.kind else ""
        memory.columns[column.name] = column.facts
    remember(db, table, memory)


def reject_error(
    spool: Spool, reject: Reject, columns: Sequence[Column], policy: Policy, options: Loading
) -> UserError:
    """Make the error for the bad row that stops a load, with the ways past it."""
    remedies = [re.sub(r"COLUMN(=\w+)", lambda kind: shlex.quote(reject.column + kind[1]), reject.remedy)]
    if policy.from_file and not reject.is_unclear:
        is_first = reject.column and reject.line in spool.parts[0].cells().lines()[:1]
        if is_first and "digits" not in map(cell_class, reject.row.values()):
            remedies.append("If this row is part of the header, give `--header-rows 2`.")
        if column := next((column for column in columns if column.source == reject.column), None):
            remedies.append(f"If it means no value, give `--null {shown(reject.row[column.source])}`.")
            if column.facts.kind and "COLUMN=text" not in reject.remedy:
                remedies.append(f"If the column is text, give `--type {shlex.quote(f'{column.name}=text')}`.")
        remedies.append("To load the other rows, give or raise --max-rejects.")
    elif not reject.remedy:
        remedies.append("Convert the value first, or change the column's type.")
    if any(is_shared(options, name) and name in options and f"--{name}" in reject.remedy for name in SPELLINGS):
        remedies.append("Give that with this file alone.")
    return UserError(reject.reason, " ".join(filter(None, remedies)), spool.at(reject.line, reject.column))


def check_old_rows(db: Database, table: str, old_rows: OldRows) -> None:
    """Refuse a table that has rows, unless the user has said what to do with them."""
    if old_rows == "refuse" and db.has_rows(table):
        raise UserError(f"table {table} has rows already", "Give `--old-rows append` or `--old-rows replace`.")
