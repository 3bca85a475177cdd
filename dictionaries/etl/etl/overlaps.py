"""Finds the rows of a file that its table holds already, and that loading would double.

The database compares converted values, so no order, spelling or added column hides a repeat.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from utils.errors import UserError
from utils.text import counted

from etl.corrections import DATED, check_correction
from etl.memory import LoadedFile
from etl.merging import Incoming
from etl.planning import Column
from etl.sql import quote_name

# What to do with a row that the table holds already.
Repeats = Literal["refuse", "drop", "keep"]


class Overlap(NamedTuple):
    """The incoming rows that the table holds. The table `etl_repeated` has their lines."""

    rows: int = 0
    first_line: int = 0
    ignored: Sequence[str] = ()  # the columns in which they may differ


def comparable(column: Column) -> str:
    """Write the SQL for a column's value, less the blanks and leading zeros that a spreadsheet drops from text."""
    name, family = quote_name(column.name), column.conversion.type.family
    if family == "string":
        return f"ltrim(trim(coalesce({name}, '')), '0')"
    return f"CAST({name} AS TEXT)" if family in ("json", "array", "other") else name


def within_ranges(columns: Sequence[Column]) -> str:
    """Write the condition that a row's dates and integers are in the incoming rows' range, which few rows meet."""
    names = [quote_name(column.name) for column in columns if column.conversion.type.family in (*DATED, "integer")]
    tests = [
        f"(known.{name} BETWEEN (SELECT min({name}) FROM etl_incoming) AND (SELECT max({name}) FROM etl_incoming)"
        f" OR known.{name} IS NULL AND EXISTS (SELECT 1 FROM etl_incoming WHERE {name} IS NULL))"
        for name in names
    ]
    return " AND ".join(tests) or "TRUE"


def export_stamps(incoming: Incoming) -> list[Column]:
    """List the timestamps that are the same in all the rows, and so are the file's, if the rows have other dates."""

    def is_constant(column: Column) -> bool:
        name = quote_name(column.name)
        return bool(
            incoming.db.query(f"SELECT count(*) = count({name}) AND min({name}) = max({name}) FROM etl_incoming")[0][0]
        )

    dated = [column for column in incoming.columns if column.conversion.type.family in DATED]
    stamps = [
        column for column in dated if len(dated) > 1 and column.conversion.type.family != "date" and is_constant(column)
    ]
    return stamps if incoming.rows > 1 and len(stamps) < len(dated) else []


def find_overlap(incoming: Incoming, shared: Sequence[Column], stamps: Sequence[Column]) -> Overlap:
    """Look for the incoming rows among the table's, of which the older ones lack the columns that came later."""
    db, late = incoming.db, oldest_first(incoming, [column for column in shared if column.facts.is_late])
    db.execute("CREATE TEMP TABLE etl_repeated (line BIGINT, lacked INTEGER)")
    for present in range(len(late), -1, -1):
        match_rows(incoming, [column for column in shared if column not in late[present:]], late, present)
    [(count, first_line, lacked)] = db.query("SELECT count(*), min(line), max(lacked) FROM etl_repeated")
    return Overlap(count, first_line, [column.name for column in (*late[len(late) - (lacked or 0) :], *stamps)])


def oldest_first(incoming: Incoming, late: Sequence[Column]) -> list[Column]:
    """Sort the columns that a table got late by how many of its rows have them."""
    if len(late) < 2:
        return list(late)
    counts = ", ".join(f"count({quote_name(column.name)})" for column in late)
    [filled] = incoming.db.query(f"SELECT {counts} FROM {incoming.target}")
    return sorted(late, key=lambda column: -filled[late.index(column)])


def match_rows(incoming: Incoming, columns: Sequence[Column], late: Sequence[Column], present: int) -> None:
    """Match each row of the table whose last filled `late` column is the `present`-th with at most one incoming row."""
    db, names = incoming.db, [quote_name(column.name) for column in late]
    lacks_rest = " AND ".join(f"{name} IS NULL" for name in names[present:]) or "TRUE"
    has_last = f"{names[present - 1]} IS NOT NULL" if present else "TRUE"
    candidates = f"{incoming.target} AS known WHERE {within_ranges(columns)} AND {has_last} AND {lacks_rest}"
    if not columns or not db.query(f"SELECT 1 FROM {candidates} LIMIT 1"):
        return
    values = ", ".join(f"{comparable(column)} AS c{index}" for index, column in enumerate(columns))
    alike = ", ".join(f"c{index}" for index in range(len(columns)))
    # Among rows that are alike, the table's come first, and then the incoming ones that lack the same columns.
    db.execute(
        f"""INSERT INTO etl_repeated SELECT line, lacked FROM (
            SELECT line, lacked, row_number() OVER earlier AS place, count(nullif(line, 0)) OVER earlier AS incoming
            FROM (
                SELECT {values}, etl_line AS line,
                    CASE WHEN {lacks_rest} THEN 0 ELSE {len(late) - present} END AS lacked
                FROM etl_incoming LEFT JOIN (SELECT line AS etl_matched FROM etl_repeated) AS matched
                    ON etl_matched = etl_line WHERE etl_matched IS NULL
                UNION ALL SELECT {values}, 0, 0 FROM {candidates}
            ) AS both_sides WINDOW earlier AS (PARTITION BY {alike} ORDER BY lacked, line ROWS UNBOUNDED PRECEDING)
        ) AS ranked WHERE line > 0 AND incoming <= place - incoming"""
    )


class Appender(NamedTuple):
    """Adds one file's rows to a table that has some, and has no key."""

    file: LoadedFile
    earlier: Sequence[LoadedFile]
    repeats: Repeats

    def append(self, incoming: Incoming) -> int:
        """Add the rows, unless the table holds some and the user has not said what to do. Count those added."""
        stamps = export_stamps(incoming)
        shared = [column for column in incoming.columns if column.old_type is not None and column not in stamps]
        overlap = find_overlap(incoming, shared, stamps)
        if self.repeats != "keep" and overlap.rows < incoming.rows:
            check_correction(incoming, shared, self.file, self.earlier)
        dropped = self.settle(incoming, overlap) if overlap.rows else 0
        incoming.db.execute("DROP TABLE etl_repeated")
        incoming.insert()
        incoming.spool.skipped += dropped
        if (namesakes := self.namesakes()) and incoming.rows > dropped:
            day = namesakes[-1].loaded[:10]
            incoming.spool.note(f"{self.file.file}: another file of this name was loaded on {day}, and its rows stay")
        return incoming.rows - dropped

    def settle(self, incoming: Incoming, overlap: Overlap) -> int:
        """Refuse the rows that the table holds, keep them or leave them out. Count those left out."""
        more = f", and {counted(overlap.rows - 1, 'more row')} of the file" if overlap.rows > 1 else ""
        apart = f" (apart from {', '.join(overlap.ignored)})" if overlap.ignored else ""
        found, where = f"the table has this row already{apart}{more}", incoming.spool.at(overlap.first_line)
        if self.repeats == "drop" or self.is_copy(incoming, overlap):
            incoming.db.execute("DELETE FROM etl_incoming WHERE etl_line IN (SELECT line FROM etl_repeated)")
            incoming.spool.note(f"{where}: left out, as {found}")
            return overlap.rows
        if self.repeats == "keep":
            incoming.spool.note(f"{where}: loaded, though {found}")
            return 0
        remedy = (
            "If files overlap, give `--repeats drop`. If they correct earlier rows, give --key or --replace."
            " If all their rows are new, give `--repeats keep`, or --again for this file."
        )
        raise UserError(found, remedy, where)

    def namesakes(self) -> list[LoadedFile]:
        """List the earlier loads of rows from a file of this name."""
        name = (self.file.file, self.file.part)
        return [file for file in self.earlier if file.row_count and (file.file, file.part) == name]

    def is_copy(self, incoming: Incoming, overlap: Overlap) -> bool:
        """Tell whether these are just the rows of an earlier file, where one was too large to have a fingerprint."""
        is_exact = not overlap.ignored and all(column.old_type for column in incoming.columns)
        is_whole = is_exact and overlap.rows == incoming.rows
        same_size = [file for file in self.earlier if file.row_count == incoming.rows]
        return is_whole and any(not (file.fingerprint and self.file.fingerprint) for file in same_size)
