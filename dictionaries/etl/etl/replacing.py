"""Puts a file's rows in the place of the table's rows that have the same day, or other value, in some columns.

The rows with one such value are a *partition*.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from utils.errors import UserError
from utils.records import shown_row
from utils.text import counted

from etl.corrections import DATED, identifying_columns, names_of
from etl.load import key_columns
from etl.memory import LoadedFile, Memory
from etl.merging import Incoming, check_filled, merge_rows
from etl.overlaps import comparable, export_stamps
from etl.sql import quote_name
from etl.versions import is_same_feed, named_days, newest_versions, versions_of

# The number of rows in each partition, by its values with a NUL between them.
Partitions = dict[str, int]
# How to have rows deleted though a check speaks against it.
INSIST = "If it does replace them, load it by itself with --again."
# How to have the file's rows added to the table's.
KEEP_BOTH = 'To keep both, add the column that tells them apart to --replace, or give `--replace ""`.'


def count_partitions(incoming: Incoming, names: Sequence[str], rows: str, total: str = "count(*)") -> Partitions:
    """Count the rows of a FROM clause in each partition, or take another `total` of them."""
    columns = ", ".join(map(quote_name, names))
    found = incoming.db.query(f"SELECT {total}, {columns} FROM {rows} GROUP BY {columns}")
    return {"\0".join(map(str, values)): int(count) for count, *values in found}


def shown_partition(names: Sequence[str], partition: str) -> str:
    """Name a partition for a message."""
    return ",".join(names) + " " + shown_row(partition.split("\0"))


def in_partitions(names: Sequence[str]) -> str:
    """Write the condition that a row of the table is in one of the incoming rows' partitions."""
    values = ", ".join(f"{quote_name(name)} AS etl_{index}" for index, name in enumerate(names))
    same = " AND ".join(f"etl_{index} = {quote_name(name)}" for index, name in enumerate(names))
    return f"EXISTS (SELECT 1 FROM (SELECT DISTINCT {values} FROM etl_incoming) AS wanted WHERE {same})"


def compared_columns(incoming: Incoming, names: Sequence[str]) -> list[str]:
    """Pick the columns by which a corrected row is known: its id, and those with one value, such as the file's shop.

    Rows with no id are compared whole. If each partition is a single row, nothing more is needed to know it.
    """
    if incoming.count_distinct(names) == incoming.rows:
        columns = ", ".join(map(quote_name, names))
        if not incoming.db.query(f"SELECT 1 FROM {incoming.target} GROUP BY {columns} HAVING count(*) > 1 LIMIT 1"):
            return []
    stamps = export_stamps(incoming)
    shared = [column for column in incoming.columns if column.old_type and column.name not in names]
    shared = [column for column in shared if column not in stamps]
    if not (key := identifying_columns(incoming, shared, names)):
        return [column.name for column in shared]
    labels = names_of(shared, "string", "integer") if incoming.rows > 1 else []
    return key + [name for name in labels if name not in key and incoming.count_distinct([name]) == 1]


def count_kept(incoming: Incoming, names: Sequence[str], compared: Sequence[str]) -> Partitions:
    """Count the table's rows in each partition that can be paired with an incoming row that agrees in some columns."""
    columns = ", ".join(map(quote_name, names))
    values = [comparable(column) for column in incoming.columns if column.name in compared]
    selected = ", ".join([columns, *(f"{value} AS etl_value{index}" for index, value in enumerate(values))])
    alike = ", ".join([columns, *(f"etl_value{index}" for index in range(len(values)))])
    groups = f"""(SELECT {columns}, sum(etl_is_old) AS etl_old, sum(1 - etl_is_old) AS etl_new FROM (
        SELECT {selected}, 1 AS etl_is_old FROM {incoming.target} WHERE {in_partitions(names)}
        UNION ALL SELECT {selected}, 0 FROM etl_incoming
    ) AS both_sides GROUP BY {alike}) AS paired"""
    return count_partitions(incoming, names, groups, "sum(CASE WHEN etl_old < etl_new THEN etl_old ELSE etl_new END)")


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
        old = count_partitions(incoming, names, f"{incoming.target} WHERE {in_partitions(names)}")
        key = key_columns(self.key, incoming.columns)
        if old:
            self.check(incoming, names, key, old)
        self.check_leftovers(incoming, names, old, new)
        if old:
            db.delete_rows(db.table_named(self.table), in_partitions(names))
            self.on_delete(count := sum(old.values()))
            which = shown_partition(names, min(old)) + (f" and {len(old) - 1:,} more" if len(old) > 1 else "")
            incoming.spool.note(f"{self.file.file}: deleted {counted(count, 'earlier row')} with {which}")
        self.memory.partitions |= {partition: (self.file.file, count) for partition, count in new.items()}
        if key:
            return merge_rows(key, incoming)
        incoming.insert()
        return incoming.rows

    def check(self, incoming: Incoming, names: Sequence[str], key: Sequence[str], old: Partitions) -> None:
        """Refuse to delete rows of which the file may not be a whole and newer version."""
        if not self.check_age:
            return
        origins, untraced = self.origins(old)
        for other in origins:
            if not is_same_feed(self.file, other, self.loads):
                cause = f"it would delete rows that may be from {other.file}, which it does not seem to correct"
                raise UserError(cause, f"{KEEP_BOTH} {INSIST}")
        self.check_age(origins)
        compared = key or compared_columns(incoming, names)
        kept = count_kept(incoming, names, compared)
        for partition, count in old.items():
            # A file may withdraw some rows of its earlier version, but none that may have come from elsewhere.
            if (rows := kept.get(partition, 0)) < (count if partition in untraced else count / 2):
                which, by = shown_partition(names, partition), ", ".join(compared or names)
                cause = f"it would delete {counted(count, 'row')} with {which}, and has {rows:,} of them, going by {by}"
                raise UserError(cause, f"{KEEP_BOTH} {INSIST}")

    def check_leftovers(self, incoming: Incoming, names: Sequence[str], old: Partitions, new: Partitions) -> None:
        """Refuse a correction that lacks a partition of its original, as when it mends a row's date.

        Only a date in the name shows that the file is not just a later export, which rightly leaves earlier days.
        """
        is_other_sender = new and not old and not set(names) <= set(names_of(incoming.columns, *DATED))
        if not self.check_age or is_other_sender or not (days := named_days(self.file.file)):
            return
        versions = versions_of(self.file, self.current_loads())
        originals = [file for file in versions if file.part == self.file.part and named_days(file.file) == days]
        remedy = "If they are wrong, delete them from the table. To keep them, load this file by itself with --again."
        for original in originals:
            own = {partition for partition, (name, _) in self.memory.partitions.items() if name == original.file}
            if (lacked := own - new.keys()) and (
                left := lacked & count_partitions(incoming, names, incoming.target).keys()
            ):
                which = shown_partition(names, min(left))
                raise UserError(f"it seems to correct {original.file}, whose rows with {which} would stay", remedy)
        # Of a file that came without --replace, only the number of rows is known.
        if not self.memory.partitions and originals and (count := originals[-1].row_count - sum(old.values())) > 0:
            cause = f"it seems to correct {originals[-1].file}, {counted(count, 'row')} of which would stay"
            raise UserError(cause, "Delete those from the table if they are wrong. Then load this file with --again.")

    def current_loads(self) -> list[LoadedFile]:
        """List the last load of each name that had rows."""
        return newest_versions([file for file in self.loads if file.row_count])

    def origins(self, old: Partitions) -> tuple[list[LoadedFile], Partitions]:
        """List the files that some partitions' rows may be from, and the partitions that no one file accounts for.

        A partition's file is known if it came with --replace.
        """
        loads, names, unknown = self.current_loads(), set(), Partitions()
        for partition, count in old.items():
            name, loaded = self.memory.partitions.get(partition, ("", 0))
            if loaded == count:
                names.add(name)
            else:
                unknown[partition] = count
        versions = versions_of(self.file, loads)
        is_traced = any(file.row_count >= sum(unknown.values()) for file in versions)
        if unknown:
            names |= {file.file for file in (versions if is_traced else loads)}
        return [file for file in loads if file.file in names], {} if is_traced else unknown
