"""Adds rows to a table that has some already: by their key, or after looking for those that it holds."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from utils.errors import UserError
from utils.records import shown_row

from etl.bulk import bulk_load
from etl.converting import ConvertedRows
from etl.database import Database
from etl.planning import Column
from etl.spool import Spool
from etl.sql import quote_name


class Incoming(NamedTuple):
    """A source's converted rows in the table `etl_incoming`, each with its line in `etl_line`."""

    db: Database
    target: str  # the quoted table that they are for
    columns: Sequence[Column]
    spool: Spool
    rows: int

    def insert(self, rest: str = "") -> None:
        """Add the rows to their table, or those that the `rest` of a FROM clause leaves."""
        names = [quote_name(column.name) for column in self.columns]
        values = ", ".join(f"etl_incoming.{name}" for name in names)
        self.db.execute(f"INSERT INTO {self.target} ({', '.join(names)}) SELECT {values} FROM etl_incoming {rest}")

    def count_distinct(self, names: Sequence[str]) -> int:
        """Count the different values that the rows have in some columns, leaving out those with a NULL."""
        columns = ", ".join(map(quote_name, names))
        values = f"SELECT DISTINCT {columns} FROM etl_incoming WHERE NOT ({any_null(names)})"
        return int(self.db.query(f"SELECT count(*) FROM ({values}) AS found")[0][0])


def any_null(names: Sequence[str]) -> str:
    """Write the condition that one of some columns has no value."""
    return " OR ".join(f"{quote_name(name)} IS NULL" for name in names)


@contextmanager
def staged(db: Database, table: str, rows: ConvertedRows) -> Iterator[Incoming]:
    """Put rows, each with its line, where the database can compare them with a table's."""
    target, names = db.quoted(table), ", ".join(quote_name(column.name) for column in rows.columns)
    kind = "TABLE" if db.engine == "duckdb" else "TEMP TABLE"  # DuckDB would hold a temporary one in memory
    db.execute(f"CREATE {kind} etl_incoming AS SELECT {names}, CAST(0 AS BIGINT) AS etl_line FROM {target} LIMIT 0")
    count = bulk_load(db, "etl_incoming", rows._replace(with_lines=True))
    yield Incoming(db, target, rows.columns, rows.spool, count)
    db.execute("DROP TABLE etl_incoming")  # after a failure, the rollback does that


def merge_rows(key: Sequence[str], incoming: Incoming) -> int:
    """Update the rows whose key is in the table, add the others, and count both."""
    check_filled(incoming, key, "--key")
    check_unique(incoming, key)
    keys, others = list(map(quote_name, key)), [column.name for column in incoming.columns if column.name not in key]
    same = " AND ".join(f"known.{name} = etl_incoming.{name}" for name in keys)
    if changes := ", ".join(f"{name} = etl_incoming.{name}" for name in map(quote_name, others)):
        incoming.db.execute(f"UPDATE {incoming.target} AS known SET {changes} FROM etl_incoming WHERE {same}")
    incoming.insert(f"LEFT JOIN {incoming.target} AS known ON {same} WHERE known.{keys[0]} IS NULL ORDER BY etl_line")
    return incoming.rows


def check_filled(incoming: Incoming, names: Sequence[str], option: str) -> None:
    """Refuse incoming rows of which one has no value in a column that an option names."""
    if line := incoming.db.query(f"SELECT min(etl_line) FROM etl_incoming WHERE {any_null(names)}")[0][0]:
        cause = f"{' or '.join(names)} has no value, and {option} needs one"
        raise UserError(cause, f"Mend the row, or give another {option}.", incoming.spool.at(line))


def check_unique(incoming: Incoming, key: Sequence[str]) -> None:
    """Refuse a key that two of the incoming rows share, or two of the table's."""
    db, spool, keys, label = incoming.db, incoming.spool, ", ".join(map(quote_name, key)), ", ".join(key)
    repeated = f"SELECT min(etl_line), max(etl_line), {keys} FROM etl_incoming GROUP BY {keys} HAVING count(*) > 1"
    for first, last, *values in db.query(f"{repeated} ORDER BY 2 LIMIT 1"):
        cause = f"the key {label} is {shown_row(values)} here and on {spool.unit} {first}"
        raise UserError(
            cause, "Remove one of the rows, or give --key all the columns that tell them apart.", spool.at(last)
        )
    shared = f"FROM {incoming.target} WHERE NOT ({any_null(key)}) GROUP BY {keys} HAVING count(*) > 1"
    for count, *values in db.query(f"SELECT count(*), {keys} {shared} ORDER BY {keys} LIMIT 1"):
        remedy = (
            "If those rows differ rightly, give --key all the columns that tell them apart. If they are doubled,"
            " delete the extra ones, or drop the table and load all its files with --key."
        )
        raise UserError(f"the key {label} is not unique in the table: {count:,} rows have {shown_row(values)}", remedy)
