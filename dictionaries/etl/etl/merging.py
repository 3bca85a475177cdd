"""Merges rows into a table by their key."""

from collections.abc import Iterable, Sequence

from utils.batches import RowBatch
from utils.errors import UserError

from etl.bulk import Targets, bulk_load
from etl.database import Database
from etl.spool import Spool, shown_row
from etl.sql import quote_name


def merge_rows(
    db: Database, table: str, columns: Targets, key: Sequence[str], batches: Iterable[RowBatch], spool: Spool
) -> int:
    """Update the rows whose key is in a table, add the others, and count both. Each row has its line last."""
    target, names, keys = db.quoted(table), list(map(quote_name, columns)), list(map(quote_name, key))
    selected = f"{', '.join(names)}, CAST(0 AS BIGINT) AS etl_line"
    db.execute(f"CREATE TEMP TABLE etl_incoming AS SELECT {selected} FROM {target} LIMIT 0")
    count = bulk_load(db, "etl_incoming", {**columns, "etl_line": True}, batches)
    check_keys(db, key, spool)
    same = " AND ".join(f"known.{name} = etl_incoming.{name}" for name in keys)
    if changes := ", ".join(f"{name} = etl_incoming.{name}" for name in names if name not in keys):
        db.execute(f"UPDATE {target} AS known SET {changes} FROM etl_incoming WHERE {same}")
    db.execute(
        f"INSERT INTO {target} ({', '.join(names)}) SELECT {', '.join(f'etl_incoming.{name}' for name in names)}"
        f" FROM etl_incoming LEFT JOIN {target} AS known ON {same} WHERE known.{keys[0]} IS NULL ORDER BY etl_line"
    )
    db.execute("DROP TABLE etl_incoming")
    return count


def check_keys(db: Database, key: Sequence[str], spool: Spool) -> None:
    """Refuse incoming rows of which one has no key, or two have the same."""
    keys, label = ", ".join(map(quote_name, key)), ", ".join(key)
    missing = " OR ".join(f"{quote_name(name)} IS NULL" for name in key)
    if line := db.query(f"SELECT min(etl_line) FROM etl_incoming WHERE {missing}")[0][0]:
        raise UserError(f"the key {label} has no value", "Mend the row, or give another --key.", spool.at(line))
    repeated = f"SELECT min(etl_line), max(etl_line), {keys} FROM etl_incoming GROUP BY {keys} HAVING count(*) > 1"
    for first, last, *values in db.query(f"{repeated} ORDER BY 2 LIMIT 1"):
        cause = f"the key {label} is {shown_row(values)} here and on {spool.unit} {first}"
        raise UserError(
            cause, "Remove one of the rows, or give --key all the columns that tell them apart.", spool.at(last)
        )
