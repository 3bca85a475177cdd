"""Puts a file's rows in the place of the table's rows that have the same day, or other value, in some columns.

The rows with one such value are a *partition*.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from utils.errors import UserError
from utils.records import shown_row
from utils.text import counted

from etl.load import key_columns
from etl.memory import LoadedFile, Memory
from etl.merging import Incoming, check_filled, merge_rows
from etl.sql import quote_name
from etl.versions import is_same_feed, newest_versions, versions_of

# The number of rows in each partition, by its values with a NUL between them.
Partitions = dict[str, int]
# How to have rows deleted though a check speaks against it.
INSIST = "If it does replace them, load it by itself with --again."


def count_partitions(incoming: Incoming, names: Sequence[str], rows: str) -> Partitions:
    """Count the rows of a FROM clause in each partition."""
    columns = ", ".join(map(quote_name, names))
    found = incoming.db.query(f"SELECT count(*), {columns} FROM {rows} GROUP BY {columns}")
    return {"\0".join(map(str, values)): count for count, *values in found}


def shown_partition(names: Sequence[str], partition: str) -> str:
    """Name a partition for a message."""
    return ",".join(names) + " " + shown_row(partition.split("\0"))


def in_partitions(names: Sequence[str]) -> str:
    """Write the condition that a row of the table is in one of the incoming rows' partitions."""
    values = ", ".join(f"{quote_name(name)} AS etl_{index}" for index, name in enumerate(names))
    same = " AND ".join(f"etl_{index} = {quote_name(name)}" for index, name in enumerate(names))
    return f"EXISTS (SELECT 1 FROM (SELECT DISTINCT {values} FROM etl_incoming) AS wanted WHERE {same})"


def check_times(incoming: Incoming, names: Sequence[str]) -> None:
    """Refuse a column that has each row's own time. It would not match the rows that a file has withdrawn."""
    for column in incoming.columns:
        is_timed = column.name in names and column.conversion.type.family.startswith("timestamp")
        if is_timed and incoming.count_distinct([column.name]) > 1:
            cause = f"{column.name} has times of day, so --replace cannot find whole days by it"
            raise UserError(cause, "Name a column of dates, or give --key instead.")


class Replacer(NamedTuple):
    """Loads one file's rows in the place of their partitions."""

    table: str
    columns: Sequence[str]  # as --replace lists them
    key: Sequence[str] | None
    file: LoadedFile
    loads: Sequence[LoadedFile]
    memory: Memory
    # Refuses the file unless it is newer than some others. None if the user insists, so that nothing is asked.
    check_age: Callable[[Sequence[LoadedFile]], None] | None
    on_delete: Callable[[int], None]

    def replace(self, incoming: Incoming) -> int:
        """Delete the table's rows in the file's partitions, add the file's, and count those."""
        db, names = incoming.db, key_columns(self.columns, incoming.columns, "--replace")
        check_filled(incoming, names, "--replace")
        check_times(incoming, names)
        new = count_partitions(incoming, names, "etl_incoming")
        if old := count_partitions(incoming, names, f"{incoming.target} WHERE {in_partitions(names)}"):
            self.check(names, old, new)
            db.delete_rows(db.table_named(self.table), in_partitions(names))
            self.on_delete(count := sum(old.values()))
            which = shown_partition(names, min(old)) + (f" and {len(old) - 1:,} more" if len(old) > 1 else "")
            incoming.spool.note(f"{self.file.file}: deleted {counted(count, 'earlier row')} with {which}")
        self.memory.partitions |= {partition: (self.file.file, count) for partition, count in new.items()}
        if key := key_columns(self.key, incoming.columns):
            return merge_rows(key, incoming)
        incoming.insert()
        return incoming.rows

    def check(self, names: Sequence[str], old: Partitions, new: Partitions) -> None:
        """Refuse to delete rows of which the file may not be a whole and newer version."""
        if not self.check_age:
            return
        origins = self.origins(old)
        for other in origins:
            if not is_same_feed(self.file, other, self.loads):
                cause = f"it would delete rows that may be from {other.file}, which it does not seem to correct"
                remedy = 'To keep both, add the column that tells them apart to --replace, or give `--replace ""`.'
                raise UserError(cause, f"{remedy} {INSIST}")
        self.check_age(origins)
        for partition, count in old.items():
            if 2 * (rows := new.get(partition, 0)) < count:
                which = shown_partition(names, partition)
                cause = f"it has only {counted(rows, 'row')} with {which}, and would delete {count:,}"
                raise UserError(cause, f'If its rows add to those, give `--replace ""`. {INSIST}')

    def origins(self, old: Partitions) -> list[LoadedFile]:
        """List the files that some partitions' rows may be from. That is known if they came with --replace."""
        loads = newest_versions([file for file in self.loads if file.row_count])
        names, unknown = set(), 0
        for partition, count in old.items():
            name, loaded = self.memory.partitions.get(partition, ("", 0))
            if loaded == count:
                names.add(name)
            else:
                unknown += count
        if unknown:
            versions = versions_of(self.file, loads)
            are_enough = any(file.row_count >= unknown for file in versions)
            names |= {file.file for file in (versions if are_enough else loads)}
        return [file for file in loads if file.file in names]
