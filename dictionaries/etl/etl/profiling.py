"""Describes a file's columns as `ingest` would read them, and loads nothing."""

import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from typing import NamedTuple, cast

from utils.options import Reading

from etl.altering import create_statement
from etl.bulk_csv import CsvQuery, CsvRows, CsvStyle
from etl.bulk_survey import row_matcher
from etl.cells import Reject
from etl.column_types import sql_type
from etl.converting import ConvertedRows, converted_columns, is_all_ready
from etl.database import Database
from etl.engines.on_duckdb import DuckDb
from etl.file_loading import spelling_in_words, spooled, typing_policy
from etl.load_options import Loading, Typing
from etl.memory import Memory
from etl.pieces import Source
from etl.planning import Column, Planner, StoredTable
from etl.spool import Intake, Part
from etl.sql import quote_table
from etl.values import as_text

# How many of a column's commonest values are listed.
COMMONEST = 5
# How many misfits are listed for a column, and for the rows as a whole.
MISFITS_SHOWN = 20
# How many bars a column's plot has.
PLOT_BARS = 16
# How many columns are counted in one pass over the rows. Each needs a hash table.
COLUMNS_AT_ONCE = 32
# The SQL that places a value on a plot's axis, for each family of types that has one.
POSITIONS = {
    **dict.fromkeys(("integer", "decimal", "float"), "CAST(value AS DOUBLE)"),
    **dict.fromkeys(("date", "timestamp"), "epoch(value)"),
    "timestamptz": "epoch(CAST(left(value, 19) AS TIMESTAMP))",
}
# The families of types that have several texts for one value, or whose texts do not sort as their values do.
CAST_FAMILIES = ("integer", "decimal", "float", "date", "time", "timestamp")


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


class Misfits:
    """The count and the first few of each column's misfits. The rows that cannot be read are under an empty name."""

    def __init__(self) -> None:
        self.counts = Counter[str]()
        self.shown = defaultdict[str, list[Misfit]](list)
        self.questions = dict[str, str]()

    def add(self, reject: Reject) -> None:
        name = reject.column
        self.counts[name] += 1
        if len(self.shown[name]) < MISFITS_SHOWN:
            self.shown[name].append(Misfit(reject.line, as_text(reject.row[name]) if name else "", reject.reason))
        if reject.is_unclear:
            self.questions.setdefault(name, reject.remedy)


def profile_source(source: Source, engine: str, table: str, options: Profiling) -> Profile:
    """Read a source and describe it, with the types of a database engine."""
    notes, misfits = list[str](), Misfits()
    typing = cast(Loading, {**options, "total_row": options.get("total_row") or "force"})
    source = source._replace(note=notes.append, for_typing=True)
    with spooled(source, typing, Intake(make_matcher=row_matcher)) as spool:
        plan = Planner(StoredTable("duckdb", {}), spool, typing_policy(source), typing, Memory()).columns()
        style = CsvStyle(spool.csv_delimiter, [True] * len(plan))
        batches = ConvertedRows(spool, plan, misfits.add).by_part(partial(fitting_values, plan, style))
        with closing(batches), style.query(batches) as query:
            columns = list(column_profiles(query, plan, misfits, engine))
    shown = [column._replace(sql_type=described.type) for column, described in zip(plan, columns, strict=True)]
    create = f"{create_statement(quote_table(table), shown)};" if plan else ""
    return Profile(source.place, spool.rows, notes, columns, misfits.counts[""], misfits.shown[""], create)


def fitting_values(columns: Sequence[Column], style: CsvStyle, part: Part) -> tuple[CsvRows, list[Reject]]:
    """Give all of a part's converted rows, with NULL for each value that does not fit, and a Reject for each such."""
    if part.unparsed and is_all_ready(columns, part):
        return CsvRows(part.unparsed.text, part.rows), []
    table, misfits = converted_columns(columns, part, cells := part.cells())
    return style.written(list(zip(*table, strict=True))), [*cells.rejects, *misfits]


def column_profiles(
    query: CsvQuery, columns: Sequence[Column], misfits: Misfits, engine: str
) -> Iterator[ColumnProfile]:
    """Have DuckDB count each column's values, and describe the columns."""
    with tempfile.TemporaryDirectory(prefix="etl-") as folder, DuckDb.open("duckdb://") as db:
        db.execute("SET temp_directory = ?", [folder])  # or it would spill into the user's folder
        for index, column in enumerate(columns):
            if index % COLUMNS_AT_ONCE == 0:
                count_values(db, query, dict(enumerate(columns[index : index + COLUMNS_AT_ONCE], index)))
            db.execute(
                f"CREATE OR REPLACE VIEW counts AS SELECT {typed('text', column)} AS value, count FROM all_counts"
                f" WHERE place = {index}"
            )
            yield column_profile(db, column, query.rows, misfits, engine)


def typed(text: str, column: Column) -> str:
    """Write the SQL that turns a text into a value that compares as those of its column do."""
    if (family := column.conversion.type.family) == "timestamptz":  # in UTC, whatever this machine's zone
        return f"CAST(make_timestamp(epoch_us(CAST({text} AS TIMESTAMPTZ))) AS TEXT) || '+00:00'"
    return f"CAST({text} AS {column.sql_type})" if family in CAST_FAMILIES else text


def count_values(db: Database, query: CsvQuery, columns: Mapping[int, Column]) -> None:
    """Fill the table `all_counts` with each value of some columns, as text, with the column's place and its count."""
    db.execute("CREATE OR REPLACE TABLE all_counts (place INTEGER, text TEXT, count BIGINT)")
    values = ", ".join(f"{typed(f'c{index}', column)} AS c{index}" for index, column in columns.items())
    places = " ".join(f"WHEN c{index} IS NOT NULL THEN {index}" for index in columns)
    texts = ", ".join(f"CAST(c{index} AS TEXT)" for index in columns)
    if query.rows:
        db.query(
            f"INSERT INTO all_counts SELECT CASE {places} END, coalesce({texts}), count(*)"
            f" FROM (SELECT {values} FROM ({query.sql}))"
            f" GROUP BY GROUPING SETS ({', '.join(f'c{index}' for index in columns)})",
            query.parameters,
        )


def column_profile(db: Database, column: Column, rows: int, misfits: Misfits, engine: str) -> ColumnProfile:
    """Sum up a column from the view `counts`, which has each of its values."""
    [(distinct, filled, least, greatest)] = db.query(
        "SELECT count(*), coalesce(sum(count), 0), CAST(min(value) AS TEXT), CAST(max(value) AS TEXT) FROM counts"
    )
    position = POSITIONS.get(column.conversion.type.family)
    return ColumnProfile(
        column.name,
        sql_type(column.facts.kind, engine),
        spelling_in_words(column.conversion),
        rows - filled - misfits.counts[column.source],
        distinct,
        least,
        greatest,
        db.query(f"SELECT CAST(value AS TEXT), count FROM counts ORDER BY count DESC, value LIMIT {COMMONEST}"),
        misfits.counts[column.source],
        misfits.shown[column.source],
        str(column.question) if column.question else misfits.questions.get(column.source, ""),
        plot_of(db, position) if position and distinct > 1 else [],
    )


def plot_of(db: Database, position: str) -> list[int]:
    """Count the numbers or dates of the view `counts` in each equal step of their range."""
    bars = dict(
        db.query(
            # Halves are taken so that no difference overflows.
            f"WITH halves AS (SELECT {position} / 2 AS half, count FROM counts WHERE isfinite({position})),"
            " ends AS (SELECT min(half) AS low, max(half) AS high FROM halves)"
            f" SELECT least(floor((half - low) / (high - low) * {PLOT_BARS}), {PLOT_BARS - 1}), sum(count)"
            " FROM halves, ends WHERE high > low GROUP BY ALL"
        )
    )
    return [bars.get(bar, 0) for bar in range(PLOT_BARS)] if bars else []
