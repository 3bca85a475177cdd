"""What a database remembers of a table's feed: how its files are spelled, and which of them are loaded."""

import json
import re
from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple

from etl.audit import storable
from etl.database import Database

# The table that holds one Memory, as JSON, for each table that is fed.
MEMORY_TABLE = "etl_tables"
# The table that has a row for each file that `ingest` has loaded.
LOADS_TABLE = "etl_loads"


@dataclass
class ColumnFacts:
    """What earlier files have shown of one column's type and spelling."""

    kind: str = ""  # set if we chose its type, which we may then widen; `null` until it has had a value
    sql_type: str = ""  # the type that we gave it. If it has another now, the user has made it again.
    spelling: str = ""  # `mixed` if files have differed
    unit: str = ""
    has_numbers: bool = False  # True once a file has had a number in it
    optional: bool = False
    is_late: bool = False  # True if earlier files lacked it, or left it empty
    code: str = ""  # an example such as 00123, from a file that had no shorter number
    delimiter: str = ""  # of the last file that showed its decimal mark


@dataclass
class Memory:
    """What is known of one table."""

    options: dict[str, Any] = field(default_factory=dict)
    columns: dict[str, ColumnFacts] = field(default_factory=dict)
    total_looks: dict[str, list[str]] = field(default_factory=dict)  # of the rows that --total-row has dropped or kept
    partitions: dict[str, tuple[str, int]] = field(default_factory=dict)  # each one's file and rows, for --replace


class LoadedFile(NamedTuple):
    """A row of the table of loads."""

    file: str
    checksum: str  # of its bytes
    part: str  # the sheet or the records that were read
    fingerprint: str  # of its rows, unless it is large
    row_count: int
    run_id: str
    loaded: str
    modified: float = 0  # the file's own time, if it is local


def table_key(table: str) -> str:
    """Give the one name under which a table is remembered.

    >>> table_key("main.Sales"), table_key("staging.sales")
    ('sales', 'staging.sales')
    """
    return re.sub(r"^(main|public)\.", "", table.lower())


def rows_about(db: Database, own_table: str, columns: str, table: str) -> list[tuple[Any, ...]]:
    """Read what one of our own tables, if it exists, says of a table."""
    if not db.columns(own_table):
        return []
    return db.query(f"SELECT {columns} FROM {own_table} WHERE table_name = {db.mark}", [table_key(table)])


def forget(db: Database, own_table: str, table: str) -> None:
    """Delete what one of our own tables, if it exists, says of a table."""
    if db.columns(own_table):
        db.execute(f"DELETE FROM {own_table} WHERE table_name = {db.mark}", [table_key(table)])


def recall(db: Database, table: str) -> Memory:
    """Read what is known of a table. If it has been dropped, that is nothing."""
    if not (existing := db.columns(table)) or not (found := rows_about(db, MEMORY_TABLE, "memory", table)):
        return Memory()
    stored = json.loads(found[0][0])
    facts = {name: ColumnFacts(**fact) for name, fact in stored["columns"].items() if name in existing}
    # A table that has lost all its rows may have been made again, with the same types.
    is_emptied = not db.has_rows(table) and any(rows for (rows,) in rows_about(db, LOADS_TABLE, "row_count", table))
    for name, fact in facts.items():
        if is_emptied or fact.sql_type != existing[name]:
            fact.kind = ""
    return Memory(stored["options"], facts, stored.get("total_looks", {}), stored.get("partitions", {}))


def remember(db: Database, table: str, memory: Memory) -> None:
    """Replace what is known of a table. With nothing to keep, no table of our own is made."""
    forget(db, MEMORY_TABLE, table)
    memory = replace(memory, columns={name: fact for name, fact in memory.columns.items() if fact != ColumnFacts()})
    if memory != Memory():
        db.execute(f"CREATE TABLE IF NOT EXISTS {MEMORY_TABLE} (table_name TEXT, memory TEXT)")
        values = [table_key(table), json.dumps(asdict(memory))]
        db.execute(f"INSERT INTO {MEMORY_TABLE} VALUES ({db.mark}, {db.mark})", values)


def loaded_files(db: Database, table: str) -> list[LoadedFile]:
    """List the files that were loaded into a table, oldest first. If it has been dropped or emptied, there are none."""
    found = [LoadedFile(*row) for row in rows_about(db, LOADS_TABLE, ", ".join(LoadedFile._fields), table)]
    is_current = found and (db.has_rows(table) if any(file.row_count for file in found) else db.columns(table))
    return sorted(found, key=lambda file: file.loaded) if is_current else []


def record_load(db: Database, table: str, file: LoadedFile) -> None:
    """Enter a file in the table of loads."""
    types = {"row_count": "BIGINT", "modified": "DOUBLE PRECISION"}
    columns = ", ".join(f"{name} {types.get(name, 'TEXT')}" for name in file._fields)
    db.execute(f"CREATE TABLE IF NOT EXISTS {LOADS_TABLE} (table_name TEXT, {columns})")
    values = [table_key(table), *map(storable, file)]
    db.execute(f"INSERT INTO {LOADS_TABLE} VALUES ({', '.join([db.mark] * len(values))})", values)
