"""Finds the values that a database would round, cut or misread, unasked, to fit a column."""

import re

from utils.errors import UserError

from sqlsteps.engines.base import Engine, TableColumn
from sqlsteps.literals import engine_type, item_type

# The kinds of type between which a value can change, with every engine's spellings of them.
TYPE_KINDS = {
    "integer": r"u?(tiny|small|big|huge)?int(eger|\d+)?",
    "decimal": r"(decimal|numeric)(\(.*\))?",
    "single": r"real|float|float32",
    "double": r"double( precision)?|float64",
    "text": r"text|string|(var)?char(acter)?( varying)?(\(\d+\))?",
    "moment": r"date.*|timestamp.*",
    "money": r"money",
    "boolean": r"bool(ean)?",
    "nested": r"(map|struct|tuple) ?[(<].*",
}
# Below these sizes floats are a thousandth apart or closer, so a float column loses only far decimal places.
EXACT_ENOUGH = {"single": 2**14, "double": 2**43}


def type_kind(type_name: str) -> str:
    """Give the kind of a type, or nothing if it is of none.

    >>> [type_kind(name) for name in ("Nullable(UInt8)", "numeric(9,2)", "timestamp(0) with time zone", "uuid")]
    ['integer', 'decimal', 'moment', '']
    """
    bare = re.sub(r"^(?:lowcardinality\()?nullable\((.*?)\)+$|^lowcardinality\((.*)\)$", r"\1\2", type_name.lower())
    bare += ")" * (bare.count("(") - bare.count(")"))
    return next((kind for kind, pattern in TYPE_KINDS.items() if re.fullmatch(pattern, bare)), "")


def refuse_changed_values(engine: Engine, value: str, type_name: str, column: TableColumn, source: str = "") -> None:
    """Fail if a column would not hold a value as it is. `value` is SQL of the given type, on the rows of `source`."""
    if not engine.converts_values or not (condition := change_condition(engine, value, type_name, column)):
        return
    texts = (cast(engine, sql, "string") for sql in (value, engine.converted(value, column, type_name)))
    for given, kept in engine.send(
        f"select {', '.join(texts)} {source and f'from {source}'} where {condition} limit 1"
    ).rows:
        remedy = (
            "Write dates as YYYY-MM-DD. "
            if (type_kind(type_name), type_kind(column.type)) == ("text", "moment")
            else ""
        )
        raise UserError(
            f"column {column.name} is {column.type}, so {given[:60]} would be stored as {kept[:60]}",
            f"{remedy}Round or cast the value in the query, or change the column's type.",
        )


def cast(engine: Engine, value: str, type_name: str) -> str:
    """Write a cast to one of the types that every engine has."""
    return f"cast({value} as {engine_type(engine, type_name)})"


def change_condition(engine: Engine, value: str, type_name: str, column: TableColumn) -> str:
    """Write the condition under which a value would change in a column, or nothing if none could."""
    if (item := item_type(type_name)) and (kept_item := item_type(column.type)):
        name = f"jod_item_{len(item)}"  # an inner array's item gets another name
        inner = change_condition(engine, name, item, TableColumn(column.name, kept_item))
        return inner and engine.any_item.format(array=value, item=name, condition=inner)
    kept = engine.converted(value, column, type_name)
    match type_kind(type_name), type_kind(column.type):
        case "decimal", "integer" | "decimal":
            return f"{kept} <> {value}"
        case "single" | "double" | "text" as kind, "integer" | "decimal":
            # A float is taken for the decimal that it is but for the noise of arithmetic.
            number = cast(engine, cast(engine, value, "string") if kind == "single" else value, "double")
            return f"abs({cast(engine, kept, 'double')} - {number}) > least(1e-9 + 1e-12 * abs({number}), 1e-4)"
        case "integer" | "decimal" | "double" | "text" as kind, "single" | "double" as kept_kind if kind != kept_kind:
            wide = {"integer": "decimal(38, 0)", "decimal": "decimal"}.get(kind, "double")
            changed = f"{cast(engine, cast(engine, kept, 'string'), wide)} <> {cast(engine, value, wide)}"
            is_large = f"abs({cast(engine, value, 'double')}) >= {EXACT_ENOUGH[kept_kind]}"
            return f"case when {is_large} then {changed} else false end"
        case "integer" | "decimal" | "single" | "double", "boolean":
            return f"{value} not in (0, 1)"
        case "decimal", "money":
            return f"cast({kept} as numeric) <> {value}"
        case "text", "moment":
            day = f"replace(substr(trim({value}), 1, 10), '/', '-')"
            read = cast(engine, cast(engine, day, "date"), "string")
            changed = f"{cast(engine, kept, 'instant')} <> {cast(engine, value, 'instant')}"
            return f"{day} not in ({read}, replace({read}, '-', '')) or {changed}"
        case "moment", "moment" if "with time zone" in type_name.lower() and "with " not in column.type.lower():
            return f"{cast(engine, kept, 'timestamp')} <> {cast(engine, value, 'timestamp')}"  # in the session's zone
        case "moment", "moment":
            return f"cast({kept} as {type_name}) <> {value}"
        case "nested", "nested":
            return f"{cast(engine, f'cast({kept} as {type_name})', 'string')} <> {cast(engine, value, 'string')}"
    return ""
