"""Notices numbers that share a column with padded codes, as when a spreadsheet has made 123 of 00123."""

import re
import shlex
from collections.abc import Callable, Sequence
from typing import Any

from utils.errors import UserError

from etl.cells import name_key
from etl.load_options import stated_kinds
from etl.planning import Column, Planner
from etl.sql import quote_name

# How many of a file's codes are looked for among a table's numbers.
SOUGHT_CODES = 1000
# What shows that some codes may have lost their zeros, and whether that is likely.
Doubt = tuple[str, bool]
# Gives one of a table's values that has only digits and whose `text` meets a condition in SQL, or else "".
Search = Callable[[str], str]


def zeros_question(plan: Planner, column: Column, first: Sequence[Any]) -> UserError | None:
    """Make the question to ask before a column gets both 00123 and 123. If --type has answered it, only say so."""
    if column.conversion.type.family != "string":
        return None

    def search(condition: str) -> str:
        text = f"CAST({quote_name(column.name)} AS TEXT)"
        where = f"text <> '' AND {condition} AND ltrim(text, '0123456789') = ''".replace("text", text)
        return next((found for (found,) in plan.table.select(text, where)), "") if column.old_type else ""

    codes = sorted(filter(re.compile("0[0-9]{1,17}").fullmatch, {value for value in first if isinstance(value, str)}))
    if not (doubt := short_in_file(plan, column, codes, search) or short_in_table(codes, search)):
        return None
    place, as_text = f"{plan.spool.place}, column {column.source!r}", shlex.quote(f"{column.name}=text")
    if doubt[1] and not stated_kinds(plan.options).keys() & map(name_key, (column.name, column.source)):
        remedy = f"Put the zeros back, or get the file as it was first made. To load it so, give `--type {as_text}`."
        return UserError(doubt[0], remedy, place)
    plan.spool.note(f"{place}: {doubt[0]}")
    return None


def short_in_file(plan: Planner, column: Column, codes: Sequence[str], search: Search) -> Doubt | None:
    """Look for numbers that are shorter than the codes of earlier files, or than those beside them in a workbook."""
    whole = [form for form in column.forms if form.family == "number" and not (form.trait or form.sizes[0].places)]
    digits, own = min((form.sizes[0].whole for form in whole), default=99), min(codes, key=len, default="")
    code = column.fact.code or (search("text LIKE '0_%'") if whole else "")
    if plan.policy.evolves and digits >= len(own):  # a staging table is emptied, and then cannot be searched
        column.fact.code = min(filter(None, (column.fact.code, own)), key=len, default="")
    if any(form.native and form.sizes[0].whole < len(own) for form in whole):
        code = own
    if digits >= len(code):
        return None
    cause = f"it has numbers that are shorter than codes such as {code!r}, and may have lost leading zeros"
    return cause, not search(f"length(text) < {len(code)}")


def short_in_table(codes: Sequence[str], search: Search) -> Doubt | None:
    """Look for signs that a table's numbers were such codes. That is likely if one has the value of a code."""
    if not codes or search("text LIKE '0_%'"):
        return None
    by_value = {str(int(code)): code for code in codes[:SOUGHT_CODES]}
    if number := search(f"text IN ({', '.join(map(repr, by_value))})"):
        return f"it has {by_value[number]!r}, and the table has {number}, which may have lost its leading zeros", True
    number = search(f"length(text) < {min(map(len, codes))}")
    return (f"it has {codes[0]!r}, so the table's {number} may have lost its leading zeros", False) if number else None
