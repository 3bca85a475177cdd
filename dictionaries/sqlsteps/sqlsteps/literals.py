"""Writes Python rows as a query, with types that are spelt for any of the engines."""

from collections.abc import Sequence
from decimal import Decimal

from etl.engines.base import Connection, TableColumn
from etl.engines.type_names import engine_type, item_type

from sqlsteps.context import value_text


def sql_literal(db: Connection, value: object, type_name: str) -> str:
    """Write a value as SQL, cast to a type."""
    if value is None:
        text = "[]" if db.engine == "clickhouse" and item_type(type_name) else "null"  # its arrays cannot be NULL
    elif isinstance(value, list):
        items = ", ".join(sql_literal(db, item, item_type(type_name) or "string") for item in value)
        text = {"spark": "array({})", "postgresql": "array[{}]"}.get(db.engine, "[{}]").format(items)
    elif isinstance(value, bool) or (db.engine == "sqlite" and isinstance(value, int | float | Decimal)):
        text = value_text(value)
    else:
        text = db.dialect.literal(value_text(value))
    return f"cast({text} as {engine_type(db, type_name)})"


def rows_query(db: Connection, columns: Sequence[TableColumn], values: Sequence[Sequence[object]]) -> str:
    """Write a query that gives these rows."""
    names = [db.dialect.quote(db.bare_name(column.name)) for column in columns]
    cells = [
        [sql_literal(db, value, column.type) for value, column in zip(row, columns, strict=True)]
        for row in values or [[None] * len(columns)]
    ]
    selects = [f"select {', '.join(map('{} as {}'.format, row, names))}" for row in cells]
    while len(selects) > 1:  # in groups, as engines limit the length of a union
        groups = (selects[start : start + 100] for start in range(0, len(selects), 100))
        selects = [f"select * from ({' union all '.join(group)}) as jod_rows" for group in groups]
    return selects[0] if values else f"{selects[0]} limit 0"
