"""Remembers a partition column, and its empty partitions, where the engine itself would not."""

import json
import re
from abc import abstractmethod
from typing import Any, NamedTuple

from etl.engines.base import TableColumn, TableName

from sqlsteps.engines.base import Engine, TableWrite


class PartitionNote(NamedTuple):
    """The comment that marks a table's partition column and lists its empty partitions. It is dropped with it."""

    column: str
    remark: str  # the user's own part of the comment
    empty: list[str] | None  # the partitions that were written with no rows; None if there is no note

    @property
    def comment(self) -> str:
        return f"{self.remark} jod partition column; empty: {json.dumps(self.empty)}".lstrip()


def parse_partition_note(column: str, comment: str) -> PartitionNote:
    """Read a column's comment.

    >>> parse_partition_note("day", PartitionNote("day", "Local time.", ["1"]).comment)
    PartitionNote(column='day', remark='Local time.', empty=['1'])
    """
    found = re.fullmatch(r"(.*?) ?jod partition column; empty: (\[.*\])", comment, re.DOTALL)
    return PartitionNote(column, found[1], json.loads(found[2])) if found else PartitionNote(column, comment, None)


class NotedPartitions(Engine):
    """Gives partitions to an engine that has none: they are a column's values, and its comment marks that column."""

    @abstractmethod
    def comments(self, table: TableName) -> dict[str, str]:
        """Give the comments of a table's columns."""

    def set_comment(self, table: TableName, column: str, comment: str) -> None:
        target = f"{self.table_sql(table)}.{self.dialect.quote(column)}"
        self.send(f"comment on column {target} is {self.dialect.literal(comment)}")

    def partition_keys(self, table: TableName) -> list[str]:
        notes = (parse_partition_note(*pair) for pair in self.comments(table).items())
        return [note.column for note in notes if note.empty is not None]

    def partition_values(self, table: TableName, column: TableColumn) -> list[Any]:
        filled = self.first_column(f"select distinct {self.dialect.quote(column.name)} from {self.table_sql(table)}")
        return filled + self.typed_values(self._note(table, column).empty or [], column)

    def typed_values(self, texts: list[str], column: TableColumn) -> list[Any]:
        values = [self.converted(self.dialect.literal(text), column) for text in texts]
        batches = (", ".join(values[start : start + 500]) for start in range(0, len(values), 500))
        return [value for batch in batches for value in self.send(f"select {batch}").rows[0]]

    def note_partition(self, write: TableWrite) -> None:
        if write.partition is None:
            return
        note = self._note(write.table, write.partition)
        empty = set(note.empty or [])
        if write.static is not None:
            filled = self.send(f"select 1 from {write.source} limit 1").rows
            empty = empty - {write.static} if filled else empty | {write.static}
        if sorted(empty) != note.empty:
            self.set_comment(write.table, note.column, note._replace(empty=sorted(empty)).comment)

    def _note(self, table: TableName, column: TableColumn) -> PartitionNote:
        return parse_partition_note(column.name, self.comments(table).get(column.name, ""))

    def insertion(self, write: TableWrite, option: str = "") -> str:
        names = ", ".join(self.dialect.quote(column.name) for column in write.values)
        return f"insert into {self.table_sql(write.table)} ({names}) {option} {write.select}"
