"""Finds the values that a database would round, cut or misread to fit a column.

`etl.conversion` checks values that pass through Python. This checks, in SQL, those that stay in the database.
"""

import re

from utils.errors import UserError
from utils.floats import EXACT_ENOUGH

from etl.column_types import type_of_column
from etl.engines.base import Connection, TableColumn
from etl.engines.type_names import engine_type, item_type


def type_kind(db: Connection, type_name: str) -> str:
    """Give a type's family, made finer or coarser where the checks below need that."""
    column = type_of_column(name := db.standard_type(type_name), db.engine)
    if column.family == "float":
        return "single" if column.size == 4 else "double"
    if column.family in ("date", "timestamp", "timestamptz"):
        return "moment"
    if re.match(r"(?i)(map|struct|tuple) ?[(<]", name):
        return "nested"
    return "money" if name == "money" else column.family


def refuse_changed_values(db: Connection, value: str, type_name: str, column: TableColumn, source: str = "") -> None:
    """Fail if a column would not hold a value as it is. `value` is SQL of the given type, on the rows of `source`."""
    # SQLite's types convert only what they can keep.
    if db.engine == "sqlite" or not (condition := change_condition(db, value, type_name, column)):
        return
    texts = ", ".join(sql_cast(db, sql, "string") for sql in (value, db.converted(value, column, type_name)))
    for given, kept in db.send(f"select {texts} {source and f'from {source}'} where {condition} limit 1").rows:
        is_date_text = (type_kind(db, type_name), type_kind(db, column.type)) == ("string", "moment")
        remedy = "Round or cast the value in the query, or change the column's type."
        raise UserError(
            f"column {column.name} is {column.type}, so {given[:60]} would be stored as {kept[:60]}",
            f"Write dates as YYYY-MM-DD. {remedy}" if is_date_text else remedy,
        )


def sql_cast(db: Connection, value: str, type_name: str) -> str:
    """Write a cast to one of the types that every engine has."""
    return f"cast({value} as {engine_type(db, type_name)})"


def change_condition(db: Connection, value: str, type_name: str, column: TableColumn) -> str:
    """Write the condition under which a value would change in a column, or nothing if none could."""
    if (item := item_type(type_name)) and (kept_item := item_type(column.type)):
        name = f"jod_item_{len(item)}"  # an inner array's item gets another name
        inner = change_condition(db, name, item, TableColumn(column.name, kept_item))
        return inner and db.any_item.format(array=value, item=name, condition=inner)
    kept = db.converted(value, column, type_name)
    match type_kind(db, type_name), type_kind(db, column.type):
        case "decimal", "integer" | "decimal":
            return f"{kept} <> {value}"
        case "single" | "double" | "string" as kind, "integer" | "decimal":
            # A float is taken for the decimal that it is but for the noise of arithmetic.
            number = sql_cast(db, sql_cast(db, value, "string") if kind == "single" else value, "double")
            return f"abs({sql_cast(db, kept, 'double')} - {number}) > least(1e-9 + 1e-12 * abs({number}), 1e-4)"
        case "integer" | "decimal" | "double" | "string" as kind, "single" | "double" as kept_kind if kind != kept_kind:
            wide = {"integer": "decimal(38, 0)", "decimal": "decimal"}.get(kind, "double")
            changed = f"{sql_cast(db, sql_cast(db, kept, 'string'), wide)} <> {sql_cast(db, value, wide)}"
            is_large = f"abs({sql_cast(db, value, 'double')}) >= {EXACT_ENOUGH[kept_kind]}"
            return f"case when {is_large} then {changed} else false end"
        case "integer" | "decimal" | "single" | "double", "boolean":
            return f"{value} not in (0, 1)"
        case "decimal", "money":
            return f"cast({kept} as numeric) <> {value}"
        case "string", "moment":
            day = f"replace(substr(trim({value}), 1, 10), '/', '-')"
            read = sql_cast(db, sql_cast(db, day, "date"), "string")
            changed = f"{sql_cast(db, kept, 'instant')} <> {sql_cast(db, value, 'instant')}"
            return f"{day} not in ({read}, replace({read}, '-', '')) or {changed}"
        case "moment", "moment" if "with time zone" in type_name.lower() and "with " not in column.type.lower():
            return f"{sql_cast(db, kept, 'timestamp')} <> {sql_cast(db, value, 'timestamp')}"  # in the session's zone
        case "moment", "moment":
            return f"cast({kept} as {type_name}) <> {value}"
        case "nested", "nested":
            return f"{sql_cast(db, f'cast({kept} as {type_name})', 'string')} <> {sql_cast(db, value, 'string')}"
    return ""
