"""Notices numbers that share a column with padded codes, as when a spreadsheet has made 123 of 00123."""

import re
import shlex
from collections.abc import Iterable, Sequence
from math import inf
from typing import Any, NamedTuple

from utils.errors import UserError

from etl.cells import name_key
from etl.load_options import stated_kinds
from etl.planning import Column, Planner, StoredTable
from etl.sql import STANDARD_SQL, quote_name

# How many of a file's codes are looked for among a table's numbers.
SOUGHT_CODES = 1000


class Doubt(NamedTuple):
    """A sign that some codes have lost their zeros."""

    cause: str
    is_likely: bool  # if not, it is only mentioned


class StoredDigits(NamedTuple):
    """Searches a table's column for values that have only digits. Each search gives one such value, or else ""."""

    table: StoredTable
    column: Column

    @property
    def text(self) -> str:
        """The SQL for the column's value as text."""
        return f"CAST({quote_name(self.column.name)} AS TEXT)"

    def where(self, condition: str) -> str:
        condition += f" AND {self.text} <> '' AND ltrim({self.text}, '0123456789') = ''"
        found = self.table.select(self.text, condition) if self.column.old_type else []
        return str(found[0][0]) if found else ""

    def padded(self) -> str:
        return self.where(f"{self.text} LIKE '0_%'")

    def shorter_than(self, code: str) -> str:
        return self.where(f"length({self.text}) < {len(code)}")

    def among(self, numbers: Iterable[str]) -> str:
        return self.where(f"{self.text} IN ({', '.join(map(STANDARD_SQL.literal, numbers))})")


def zeros_question(plan: Planner, column: Column, first: Sequence[Any]) -> UserError | None:
    """Make the question to ask before a column gets both 00123 and 123. If --type has answered it, only say so."""
    if column.conversion.type.family != "string":
        return None
    stored = StoredDigits(plan.table, column)
    codes = sorted(filter(re.compile("0[0-9]{1,17}").fullmatch, {value for value in first if isinstance(value, str)}))
    if not (doubt := short_in_file(plan, column, codes, stored) or short_in_table(codes, stored)):
        return None
    place, as_text = f"{plan.spool.place}, column {column.source!r}", shlex.quote(f"{column.name}=text")
    if doubt.is_likely and not stated_kinds(plan.options).keys() & map(name_key, (column.name, column.source)):
        remedy = f"Put the zeros back, or get the file as it was first made. To load it so, give `--type {as_text}`."
        return UserError(doubt.cause, remedy, place)
    plan.spool.note(f"{place}: {doubt.cause}")
    return None


def short_in_file(plan: Planner, column: Column, codes: Sequence[str], stored: StoredDigits) -> Doubt | None:
    """Look for numbers that are shorter than the codes of earlier files, or than those beside them in a workbook."""
    whole = [form for form in column.forms if form.family == "number" and not (form.trait or form.sizes[0].places)]
    fewest_digits, own_code = min((form.sizes[0].whole for form in whole), default=inf), min(codes, key=len, default="")
    code = column.facts.code or (stored.padded() if whole else "")
    if plan.policy.evolves and fewest_digits >= len(own_code):  # a staging table is emptied, and so cannot be searched
        column.facts.code = min(filter(None, (column.facts.code, own_code)), key=len, default="")
    if any(form.native and form.sizes[0].whole < len(own_code) for form in whole):
        code = own_code
    if fewest_digits >= len(code):
        return None
    cause = f"it has numbers that are shorter than codes such as {code!r}, and may have lost leading zeros"
    return Doubt(cause, is_likely=not stored.shorter_than(code))


def short_in_table(codes: Sequence[str], stored: StoredDigits) -> Doubt | None:
    """Look for signs that a table's numbers were such codes. That is likely if one has the value of a code."""
    if not codes or stored.padded():
        return None
    by_value = {str(int(code)): code for code in codes[:SOUGHT_CODES]}
    if number := stored.among(by_value):
        cause = f"it has {by_value[number]!r}, and the table has {number}, which may have lost its leading zeros"
        return Doubt(cause, is_likely=True)
    if number := stored.shorter_than(min(codes, key=len)):
        return Doubt(f"it has {codes[0]!r}, so the table's {number} may have lost its leading zeros", is_likely=False)
    return None
