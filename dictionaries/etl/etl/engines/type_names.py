"""Names of types that mean the same on every engine."""

import re

from etl.engines.base import Connection


def item_type(type_name: str) -> str | None:
    """Give the type of an array's items, or None for any other type.

    >>> item_type("array<int>"), item_type("text[]"), item_type("Array(String)"), item_type("int")
    ('int', 'text', 'String', None)
    """
    found = re.fullmatch(r"array\s*[<(](.+)[>)]|(.+)\[\]", type_name.strip(), re.IGNORECASE)
    return (found[1] or found[2]).strip() if found else None


def engine_type(db: Connection, type_name: str) -> str:
    """Spell a common type, such as `string` or `array<int>`, for an engine."""
    if item := item_type(type_name):
        return db.array_type.format(engine_type(db, item))
    spelt = db.type_spellings.get(type_name.lower(), type_name)
    plain = db.engine != "clickhouse" or re.match(r"Nullable|LowCardinality|Map|Tuple", spelt)
    return spelt if plain else f"Nullable({spelt})"
