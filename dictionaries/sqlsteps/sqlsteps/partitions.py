"""The functions with which a job asks about a table's partitions."""

from datetime import datetime, timedelta
from typing import Any

from etl.engines.base import TableColumn
from utils.errors import UserError

from sqlsteps.context import value_text
from sqlsteps.engines.base import Engine, find_column
from sqlsteps.reports import StepReport


def day_before(day: str) -> str:
    """Give the day before, in the same one of two forms.

    >>> day_before("2024-03-01"), day_before("20240101")
    ('2024-02-29', '20231231')
    """
    form = "%Y-%m-%d" if "-" in day else "%Y%m%d"
    try:
        return (datetime.strptime(day, form) - timedelta(days=1)).strftime(form)
    except ValueError:
        raise UserError(f"`{day}` is not a day such as 2024-01-02 or 20240102") from None


def is_below(value: str, first: Any) -> bool:
    """Tell whether a value comes before a partition's, as a number if that is one.

    >>> is_below("9", 10), is_below("9", "10")
    (True, False)
    """
    return int(value) < first if isinstance(first, int) else value < value_text(first)


class PartitionFunctions:
    """Functions on partitions. A missing table has none."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def _column(self, table: str) -> TableColumn | None:
        name = self._engine.parse_table_name(table)
        keys = self._engine.partition_keys(name)
        column = find_column(keys[0], self._engine.table_columns(name)) if keys else None
        if keys and column is None:
            raise UserError(f"{table} is partitioned by {keys[0]}, which is not one column")
        return column

    def _values(self, table: str) -> list[Any]:
        column = self._column(table)
        values = self._engine.partition_values(self._engine.parse_table_name(table), column) if column else []
        return sorted(set(values) - {None}, key=lambda value: (isinstance(value, str), value))

    def _texts(self, table: str) -> list[str]:
        return [value_text(value) for value in self._values(table)]

    def _required(self, table: str) -> list[str]:
        if texts := self._texts(table):
            return texts
        raise UserError(f"{table} has no partition")

    def partition_exists(self, table: str, value: str) -> bool:
        return value_text(value) in self._texts(table)

    def partition_not_exists(self, table: str, value: str) -> bool:
        return not self.partition_exists(table, value)

    def is_first_partition(self, table: str, value: str) -> bool:
        return [value_text(value)] == self._texts(table)[:1]

    def is_not_first_partition(self, table: str, value: str) -> bool:
        return not self.is_first_partition(table, value)

    def previous_partition_exists(self, table: str, day: str) -> bool:
        return self.partition_exists(table, day_before(str(day)))

    def has_partition_col(self, table: str) -> bool:
        return bool(self.get_partition_cols(table))

    def get_partition_cols(self, table: str) -> list[str]:
        return self._engine.partition_keys(self._engine.parse_table_name(table))

    def get_partition_col(self, table: str) -> str:
        if column := self._column(table):
            return column.name
        raise UserError(f"{table} has no partition column")

    def get_first_partition(self, table: str) -> str:
        return self._required(table)[0]

    def get_first_partition_optional(self, table: str) -> str | None:
        return next(iter(self._texts(table)), None)

    def get_last_partition(self, table: str) -> str:
        return self._required(table)[-1]

    def get_partition_values_as_joined_str(self, table: str) -> str:
        return ", ".join(map(self._engine.dialect.literal, self._texts(table)))

    def get_partition_or_first_partition(self, table: str, value: str) -> str:
        values = self._values(table)
        return value_text(values[0]) if values and is_below(value_text(value), values[0]) else value

    def _ensure(self, step: StepReport, value: str, tables: tuple[str, ...], or_first: bool) -> bool:
        if not tables:
            raise UserError("this function needs at least one table and a partition's value")
        wanted = {table: self.get_partition_or_first_partition(table, value) if or_first else value for table in tables}
        lacking = [table for table in tables if not self.partition_exists(table, wanted[table])]
        if lacking:
            step.collect_report(message=f"there is no partition {value} in {', '.join(lacking)}")
        return not lacking

    def ensure_table_partition_exists(self, step: StepReport, value: str, *tables: str) -> bool:
        return self._ensure(step, value, tables, or_first=False)

    def ensure_partition_exists(self, step: StepReport, first: str, *others: str) -> bool:
        *tables, value = first, *others
        return self._ensure(step, value, tuple(tables), or_first=False)

    def ensure_table_partition_or_first_partition_exists(self, step: StepReport, value: str, *tables: str) -> bool:
        return self._ensure(step, value, tables, or_first=True)

    def ensure_partition_or_first_partition_exists(self, step: StepReport, first: str, *others: str) -> bool:
        *tables, value = first, *others
        return self._ensure(step, value, tuple(tables), or_first=True)

    def ensure_dwd_partition_exists(self, step: StepReport, table: str, value: str, *keys: str) -> bool:
        if not self._ensure(step, value, (table,), or_first=True):
            return False
        engine, column = self._engine, self._column(table)
        if not keys or column is None:
            return True
        value = value_text(self.get_partition_or_first_partition(table, value))
        where = f"{engine.dialect.quote(column.name)} = {engine.converted(engine.dialect.literal(value), column)}"
        counts = ", ".join(f"count({key})" for key in keys)
        total, *filled = engine.run(f"select count(*), {counts} from {table} where {where}").rows[0]
        if total and not any(filled):
            step.collect_report(message=f"partition {value} of {table} has only NULL in {', '.join(keys)}")
        return not total or any(filled)
