"""Writes Python rows as a query, with types that are spelt for any of the engines."""

import re
from collections.abc import Sequence
from decimal import Decimal

from sqlsteps.context import value_text
from sqlsteps.engines.base import Engine, TableColumn


def item_type(type_name: str) -> str | None:
    """Give the type of an array's items, or None for any other type.

    >>> item_type("array<int>"), item_type("text[]"), item_type("Array(String)"), item_type("int")
    ('int', 'text', 'String', None)
    """
    found = re.fullmatch(r"array\s*[<(](.+)[>)]|(.+)\[\]", type_name.strip(), re.IGNORECASE)
    return (found[1] or found[2]).strip() if found else None


def engine_type(engine: Engine, type_name: str) -> str:
    """Spell a type for an engine."""
    if item := item_type(type_name):
        return engine.array_type.format(engine_type(engine, item))
    spelt = engine.type_spellings.get(type_name.lower(), type_name)
    plain = engine.name != "clickhouse" or re.match(r"Nullable|LowCardinality|Map|Tuple", spelt)
    return spelt if plain else f"Nullable({spelt})"


def sql_literal(engine: Engine, value: object, type_name: str) -> str:
    """Write a value as SQL, cast to a type."""
    if value is None:
        text = "[]" if engine.name == "clickhouse" and item_type(type_name) else "null"  # its arrays cannot be NULL
    elif isinstance(value, list):
        items = ", ".join(sql_literal(engine, item, item_type(type_name) or "string") for item in value)
        text = {"spark": "array({})", "postgres": "array[{}]"}.get(engine.name, "[{}]").format(items)
    elif isinstance(value, bool) or (engine.name == "sqlite" and isinstance(value, int | float | Decimal)):
        text = value_text(value)
    else:
        text = engine.dialect.literal(value_text(value))
    return f"cast({text} as {engine_type(engine, type_name)})"


def rows_query(engine: Engine, columns: Sequence[TableColumn], values: Sequence[Sequence[object]]) -> str:
    """Write a query that gives these rows."""
    names = [engine.dialect.quote(engine.bare_name(column.name)) for column in columns]
    cells = [
        [sql_literal(engine, value, column.type) for value, column in zip(row, columns, strict=True)]
        for row in values or [[None] * len(columns)]
    ]
    selects = [f"select {', '.join(map('{} as {}'.format, row, names))}" for row in cells]
    while len(selects) > 1:  # in groups, as engines limit the length of a union
        groups = (selects[start : start + 100] for start in range(0, len(selects), 100))
        selects = [f"select * from ({' union all '.join(group)}) as jod_rows" for group in groups]
    return selects[0] if values else f"{selects[0]} limit 0"
