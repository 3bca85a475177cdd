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


def has_single_rows(incoming: Incoming, names: Sequence[str]) -> bool:
    """Tell whether each partition is one row, in the file and in the table, and so needs no id."""
    shared = f"SELECT 1 FROM {incoming.target} GROUP BY {', '.join(map(quote_name, names))} HAVING count(*) > 1 LIMIT 1"
    return incoming.count_distinct(names) == incoming.rows and not incoming.db.query(shared)


def compared_columns(incoming: Incoming, names: Sequence[str]) -> list[str]:
    """Pick the columns by which a corrected row is known: its id, and those with one value, such as the file's shop.

    Rows with no id are compared whole.
    """
    stamps = export_stamps(incoming)
    shared = [column for column in incoming.columns if column.old_type and column.name not in names]
    shared = [column for column in shared if column not in stamps]
    labels = names_of(shared, "string", "integer") if incoming.rows > 1 else names_of(shared, "string")
    labels = [name for name in labels if incoming.count_distinct([name]) == 1]
    if has_single_rows(incoming, names):
        return labels
    key = identifying_columns(incoming, shared, names)
    return list(dict.fromkeys(key + labels)) if key else [column.name for column in shared]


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


def cut_partitions(incoming: Incoming, names: Sequence[str], old: Partitions, new: Partitions) -> set[str]:
    """Find the partitions of the first day, if the file goes on to a new day. Its export may have begun at any hour."""
    places = [names.index(name) for name in names_of(incoming.columns, *DATED) if name in names]
    days = {partition: [partition.split("\0")[place] for place in places] for partition in new}
    first, last = min(days.values()), max(days.values())
    has_moved_on = all(days.get(partition) != last for partition in old)
    return {partition for partition in old if has_moved_on and days.get(partition) == first}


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
        if old:
            self.check(incoming, names, old, new)
            db.delete_rows(db.table_named(self.table), in_partitions(names))
            self.on_delete(count := sum(old.values()))
            which = shown_partition(names, min(old)) + (f" and {len(old) - 1:,} more" if len(old) > 1 else "")
            incoming.spool.note(f"{self.file.file}: deleted {counted(count, 'earlier row')} with {which}")
        if key := key_columns(self.key, incoming.columns):
            merge_rows(key, incoming)
        else:
            incoming.insert()
        self.check_leftovers(incoming, names, old, new)  # only now, as a key may have moved their rows
        self.memory.partitions |= {partition: (self.file.file, count) for partition, count in new.items()}
        return incoming.rows

    def check(self, incoming: Incoming, names: Sequence[str], old: Partitions, new: Partitions) -> None:
        """Refuse to delete rows of which the file may not be a whole and newer version."""
        if not self.check_age:
            return
        origins, untraced = self.origins(old)
        for other in origins:
            if not is_same_feed(self.file, other, self.loads):
                cause = f"it would delete rows that may be from {other.file}, which it does not seem to correct"
                raise UserError(cause, f"{KEEP_BOTH} {INSIST}")
        self.check_age(origins)
        compared = key_columns(self.key, incoming.columns) or compared_columns(incoming, names)
        kept = count_kept(incoming, names, compared)
        # A file may withdraw some rows of its earlier version, but not those that it may never have covered.
        guarded = untraced.keys() | cut_partitions(incoming, names, old, new)
        for partition, count in old.items():
            if (rows := kept.get(partition, 0)) < (count if partition in guarded else count / 2):
                which, by = shown_partition(names, partition), ", ".join(compared or names)
                cause = f"it would delete {counted(count, 'row')} with {which}, and has {rows:,} of them, going by {by}"
                raise UserError(cause, f"{KEEP_BOTH} {INSIST}")

    def check_leftovers(self, incoming: Incoming, names: Sequence[str], old: Partitions, new: Partitions) -> None:
        """Refuse a correction that lacks a partition of its original, as when it mends a row's date."""
        if not self.check_age:
            return
        remedy = "If they are wrong, delete them from the table. To keep them, load this file by itself with --again."
        originals = self.originals(incoming, names, old, new)
        for original in originals:
            own = {partition for partition, (name, _) in self.memory.partitions.items() if name == original.file}
            lacked = own - new.keys()
            if lacked and (left := lacked & count_partitions(incoming, names, incoming.target).keys()):
                which = shown_partition(names, min(left))
                raise UserError(f"it seems to correct {original.file}, whose rows with {which} would stay", remedy)
        # Of a file that came without --replace, only the number of rows is known.
        if not self.memory.partitions and originals and (count := originals[-1].row_count - sum(old.values())) > 0:
            cause = f"it seems to correct {originals[-1].file}, {counted(count, 'row')} of which would stay"
            raise UserError(cause, "Delete those from the table if they are wrong. Then load this file with --again.")

    def originals(self, incoming: Incoming, names: Sequence[str], old: Partitions, new: Partitions) -> list[LoadedFile]:
        """List the loads that the file corrects. A later export corrects none, and rightly lacks the earlier days."""
        if new and not old and not set(names) <= set(names_of(incoming.columns, *DATED)):
            return []  # it may be another shop's
        versions = versions_of(self.file, self.current_loads())
        versions = [file for file in versions if file.part == self.file.part]
        if old:
            versions = [file for file in self.origins(old)[0] if file in versions]
        if days := named_days(self.file.file):
            return [file for file in versions if named_days(file.file) == days]
        return [file for file in versions if file.file != self.file.file and old and old.keys() == new.keys()]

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
