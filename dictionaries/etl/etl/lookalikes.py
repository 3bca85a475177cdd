"""Notices a column whose values fit a type, and yet may mean something else."""

import re
import shlex
from collections.abc import Callable, Iterable, Sequence
from datetime import date
from typing import Any

from utils.errors import UserError

from etl.inference import GROUP_OF_TYPE
from etl.padding import zeros_question
from etl.planning import Column, Planner
from etl.spool import Spool
from etl.survey import Forms
from etl.values import as_text
from etl.word_headers import name_words

# A version or a section, in which 1.10 follows 1.9.
VERSION = re.compile(r"\d+(?:\.(?:0|[1-9]\d?))?")
# A month with its year, as in 01.2024 and 2024.01.
MONTH_OF_YEAR = re.compile(r"(?:0?[1-9]|1[0-2])\.(?:19|20)\d\d|(?:19|20)\d\d\.(?:0[1-9]|1[0-2])")
# A long number that a spreadsheet has cut to six digits.
CUT_NUMBER = re.compile(r"\d(?:[.,]\d{1,5})?E\+[1-3]\d")
# A spreadsheet's number for a day from 1954 to 2064, perhaps with a time.
RECENT_SERIAL = re.compile(r"[2-5]\d{4}(?:[.,]\d+)?")
# Words in a column's name that speak of dates. They only raise a question, as no value could.
DATE_WORDS = {"date", "day", "datum", "tag", "fecha", "time", "timestamp", "datetime", "dob", "at", "on"}
# Those that speak of versions.
VERSION_WORDS = {"version", "release"}
# Writes the option that gives a column a kind of type.
Option = Callable[[str], str]


def distinct_texts(values: Iterable[Any]) -> set[str]:
    """Give the distinct values that have digits, as text."""
    return {text.strip() for text in set(map(as_text, values)) if re.search(r"\d", text)}


def code_with_point(texts: set[str]) -> str | None:
    """Find a value that shows a column's points to be no decimal points.

    >>> code_with_point({"3.9", "3.10"}), code_with_point({"3.9", "3.10", "3.05"}), code_with_point({"001.0", "38.91"})
    ('3.10', None, '001.0')
    """
    if len(texts) > 1 and all(map(MONTH_OF_YEAR.fullmatch, texts)):
        return min(texts)
    parts = [text.split(".") for text in sorted(texts) if re.fullmatch(r"\d+\.\d+", text)]
    if len({len(fraction) for _, fraction in parts}) < 2:
        return None  # a program that pads its amounts gives them all the same places
    padded = [f"{whole}.{fraction}" for whole, fraction in parts if re.match(r"0\d", whole)]
    short = {whole for whole, fraction in parts if len(fraction) == 1} if all(map(VERSION.fullmatch, texts)) else ()
    tenths = [f"{whole}.{fraction}" for whole, fraction in parts if whole in short and fraction in ("10", "20")]
    return next(iter(padded + tenths), None)


def telling_texts(spool: Spool, name: str, forms: Forms, first: Sequence[Any]) -> set[str]:
    """Give a column's first values or, where later ones may tell more, all of them."""
    texts = distinct_texts(first)
    places = {form.sizes[0].places for form in forms if form.sizes}
    may_be_cut = places == {0} and any(form.trait == "power" for form in forms)
    for part in spool.parts[1:]:
        if may_be_cut and any(form.trait == "power" for form in part.forms.get(name, ())):
            texts = distinct_texts(part.cells().columns({name})[name])
            break
        if not may_be_cut and {1, 2} <= places <= {0, 1, 2} and all(map(VERSION.fullmatch, texts)):
            texts |= distinct_texts(part.cells().columns({name}).get(name, ()))
    return texts


def lookalike_question(plan: Planner, column: Column, first: Sequence[Any]) -> UserError | None:
    """Make the question to ask about a column whose type was found from its values, if there is one."""
    if not (group := GROUP_OF_TYPE.get(column.conversion.type.family)):
        return zeros_question(plan, column, first)
    if not first or not column.facts.kind or column.conversion.is_stated:
        return None

    def option(kind: str) -> str:
        return f"`--type {shlex.quote(f'{column.source}={kind}')}`"

    place = f"{plan.spool.place}, column {column.source!r}"
    doubt = number_doubt(plan.spool, column, first, option) if group == "number" else date_doubt(column, first, option)
    return UserError(*doubt, place) if doubt else None


def number_doubt(spool: Spool, column: Column, first: Sequence[Any], option: Option) -> tuple[str, str] | None:
    """Give the cause and the remedy if a column's numbers may be dates, codes or versions."""
    forms, words = column.forms, name_words(column.name)
    texts = telling_texts(spool, column.source, forms, first)
    is_whole = not any(form.sizes[0].places for form in forms if form.sizes)
    day, number = map(option, ("date", "integer") if is_whole else ("timestamp", "decimal"))
    if texts and words & DATE_WORDS and all(map(RECENT_SERIAL.fullmatch, texts)):
        cause = f"{min(texts)!r} may be a date, as a spreadsheet counts them"
        return cause, f"If it is, give {day}. If it is a number, give {number}."
    if is_whole and (cut := min(filter(CUT_NUMBER.fullmatch, texts), default=None)):
        cause = f"{cut!r} looks like a long number whose last digits a spreadsheet has dropped"
        return cause, f"Ask for the file as it was first made. To load it as it is, give {number}."
    code = code_with_point(texts) if any(not form.native for form in forms if form.sizes) else None
    if words & VERSION_WORDS and not is_whole and all(map(VERSION.fullmatch, texts)):
        code = max(texts, key=len, default=None)
    if code:
        cause = f"{code!r} may be a version, a month or a code, whose zeros a number would lose"
        return cause, f"If it is, give {option('text')}. If it is a number, give {number}."
    return None


def date_doubt(column: Column, first: Sequence[Any], option: Option) -> tuple[str, str] | None:
    """Give the cause and the remedy if only some of a sheet's dates are text, and the others may be wrong.

    A spreadsheet that expects the month first turns 04/03 into April 3, and leaves 15/03 as it is.
    """
    days = [value for value in first if isinstance(value, date)]
    texts = [form for form in column.forms if not form.native and form.sizes and form.sizes[0].spelling]
    if not texts or any(len(form.sizes) > 1 for form in texts) or any(day.day > 12 for day in days):
        return None
    if not (swappable := [as_text(day) for day in days if day.day != day.month]):
        return None
    cause = f"{swappable[0]} may have day and month swapped, since a spreadsheet has left the other dates as text"
    kind = column.conversion.type.family
    return cause, f"Ask for the file as it was first made. If it is right, give {option(kind)}."
