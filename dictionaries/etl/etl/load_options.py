"""The options that say how a file's rows go into a table."""

from collections.abc import Collection
from typing import Literal

from utils.errors import UserError
from utils.options import Spellings, named_values

from etl.cells import name_key
from etl.column_types import KINDS, type_of_kind
from etl.values import decimal_size


class Typing(Spellings, total=False):
    """How a file's values become a table's.

    Attributes:
        null: more texts that stand for a missing value, in any column
        type: COLUMN=TYPE, where TYPE is text, integer, decimal, decimal(9,2), float, boolean, date, time or timestamp
        total_row: what to do with rows of totals; force also drops those that may be data (default: refuse)
        headings: what to do with headings among the rows: drop, keep, or the name of a column to put them in
        last_year: the latest year that a year of two digits can mean
        negative: which of CR and DR marks a negative amount
    """

    null: list[str] | None
    type: list[str] | None
    total_row: Literal["refuse", "drop", "force", "keep"] | None
    headings: str | None
    last_year: int | None
    negative: Literal["CR", "DR"] | None


class Loading(Typing, total=False):
    """How a file's rows go into a table.

    Attributes:
        rename: OLD=NEW, for a column that has another name in the file than in the table
        optional: the table's columns that a file may lack
        key: the columns that identify a row; a row whose key is in the table replaces that one
        max_rejects: how many bad rows a file may have; they go to the table etl_rejects
    """

    rename: list[str] | None
    optional: list[str] | None
    key: list[str] | None
    max_rejects: int | None
    _shared: Collection[str]  # as in TextOptions


def stated_kinds(options: Typing) -> dict[str, str]:
    """Read the option `type`, by `name_key`. A decimal may lack its sizes.

    >>> stated_kinds({"type": ["Zip Code=TEXT", "price=decimal"]})
    {'zipcode': 'string', 'price': 'decimal'}
    """
    aliases = {"text": "string", "varchar": "string", "int": "integer", "bigint": "integer", "double": "float"}
    kinds = {}
    for name, given in named_values(options.get("type"), "--type").items():
        kinds[name_key(name)] = kind = aliases.get(given.lower(), given.lower().replace(" ", ""))
        if kind not in (*KINDS, "decimal") and not decimal_size(kind):
            names = ", ".join(KINDS).replace("string", "text")
            raise UserError(f"{given!r} is not a type", f"Use {names}, decimal or decimal(DIGITS,PLACES).")
        if kind != "decimal":
            type_of_kind(kind)
    return kinds
