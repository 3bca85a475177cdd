"""The options that say how a file is written. Every command that reads files takes the same ones."""

import glob
import json
import re
import shlex
from collections.abc import Collection, Iterable, Mapping
from fnmatch import fnmatchcase
from typing import Any, Literal, TypedDict, TypeVar, cast

from utils.errors import UserError


class TextOptions(TypedDict, total=False):
    """How delimited text is laid out. What is not given is found from the file.

    Attributes:
        encoding: the input's encoding, if it is not UTF-8 and has no byte order mark; Excel's is often cp1252
        delimiter: the character between fields, or `tab`
        quoted: whether quotes enclose fields, or are ordinary characters
        quote: the character that encloses fields, if it is not the double quote
        escape: the character that stands before a quote within a field, if quotes are not doubled
        header_line: the line of the header; all above it is left out
        header_rows: how many rows the header has; their names are joined
        footer_lines: how many of the last lines are notes, not counting blank ones
        not_data: a value, or a pattern, that marks a footer's first line or a heading though it looks like data
        columns: the columns' names, with commas between, for a file with no header
        short_rows: what to do with a row that has too few fields (default: refuse)
    """

    encoding: str | None
    delimiter: str | None
    quoted: bool | None
    quote: str | None
    escape: str | None
    header_line: int | None
    header_rows: int | None
    footer_lines: int | None
    not_data: list[str] | None
    columns: str | None
    short_rows: Literal["refuse", "pad"] | None
    _shared: Collection[str]  # the options that were not given for this file alone, and so may not suit it


class Reading(TextOptions, total=False):
    """How to find the rows in a file of any format.

    Attributes:
        sheet: the sheet to read from a workbook
        trust_formulas: take the zeros and empty cells of an .xls file as they are, though it has formulas
        records: the path to the records in JSON or XML, such as data/items
        widths: the widths of fixed columns, with commas between
        ignore: patterns of a zip's files that are not data, such as README*
        is_data: the value, or a pattern, of a row that has only one and yet is no heading
    """

    sheet: str | None
    trust_formulas: bool | None
    records: str | None
    widths: str | None
    ignore: list[str] | None
    is_data: list[str] | None


class Spellings(TypedDict, total=False):
    """How to read values that could mean two things.

    Attributes:
        dates: the order of day, month and year, where the values do not show it
        decimal: the decimal mark, where the values do not show it
    """

    dates: Literal["dmy", "mdy", "ymd"] | None
    decimal: Literal[".", ","] | None


# The options of any command that reads files.
AnyOptions = TypeVar("AnyOptions", bound=TextOptions)


def for_files(options: AnyOptions, count: int) -> AnyOptions:
    """Mark options as shared if they cover several files, since any of them may have been meant for only one.

    >>> for_files({"footer_lines": 1}, 2)["_shared"], for_files({"footer_lines": 1}, 1)
    (['footer_lines'], {'footer_lines': 1})
    """
    given = [name for name, value in options.items() if value is not None]
    return cast(AnyOptions, {**options, "_shared": given}) if count > 1 else options


def is_shared(options: Mapping[str, Any], name: str) -> bool:
    """Tell whether an option is *shared*: remembered from earlier files, or given for several at once.

    It may not suit this file, so it must not drop a row that looks like data.
    """
    return name in options.get("_shared", ())


def meant_for_others(what: str, option: str, place: str) -> UserError:
    """Make the error for a row of data that a shared option would take for something else."""
    cause = f"other files have {what} here, but this looks like data"
    return UserError(cause, f"Load this file by itself, with {option}.", place)


def names_row(patterns: Iterable[str] | None, values: Iterable[str]) -> bool:
    """Tell whether a pattern of `not_data` or `is_data` matches one of a row's values.

    >>> names_row(["TRL*"], ["TRL002", "7"]), names_row(["Total"], ["Total Wine", "7"])
    (True, False)
    """
    texts = [text for value in values if (text := value.strip(' \t"'))]
    return any(fnmatchcase(text, pattern) for pattern in patterns or () for text in texts)


def row_pattern(values: Iterable[str]) -> str:
    """Write, for a command line, a pattern that names a row: its first value with letters, if it has one.

    >>> row_pattern(["9", "All shops", "7"])
    "'All shops'"
    """
    texts = [text for value in values if (text := value.strip(' \t"'))]
    return shlex.quote(glob.escape(min(texts, key=lambda text: not re.search(r"[^\W\d]", text), default="")))


def comma_list(text: str | None) -> list[str]:
    """Split an option's value at its commas.

    >>> comma_list("day, what,amount"), comma_list(None)
    (['day', 'what', 'amount'], [])
    """
    return [item.strip() for item in text.split(",")] if text else []


def named_values(items: Iterable[str] | None, option: str) -> dict[str, str]:
    """Read the values of an option that takes NAME=VALUE.

    >>> named_values(["unit price = decimal(9,2)"], "--type")
    {'unit price': 'decimal(9,2)'}
    """
    pairs = [item.rpartition("=") for item in items or () if item]
    for name, _, value in pairs:
        if not name.strip() or not value.strip():
            raise UserError(f"{option} {name}{value} is not a pair", f"Write it as {option} NAME=VALUE.")
    return {name.strip(): value.strip() for name, _, value in pairs}


def as_settings(remedy: str, equals: str = " = ") -> str:
    """Reword a remedy for someone who gives its options as settings in a file.

    >>> as_settings("Give `--short-rows pad`, `--type a=text`, `--header-line 2`, --encoding or --no-quoted.")
    'Give `short_rows = "pad"`, `type = ["a=text"]`, `header_line = 2`, `encoding` or `quoted = false`.'
    """

    def setting(found: re.Match[str]) -> str:
        name, value = (found[1] or found[3]).replace("-", "_"), found[2]
        if name.endswith("quoted"):
            return f"`quoted{equals}{str(name == 'quoted').lower()}`"
        if not value:
            return f"`{name}`"
        text = json.dumps(value.strip("'"), ensure_ascii=False)
        is_list = name in ("null", "type", "rename", "optional", "key", "ignore", "not_data", "is_data")
        return f"`{name}{equals}{f'[{text}]' if is_list else value if value.isdigit() else text}`"

    return re.sub(r"`--([a-z-]+) ([^`]+)`|`?--([a-z][a-z-]+)`?", setting, remedy)


def check_keywords(given: Iterable[str], known: Collection[str]) -> None:
    """Refuse a misspelt keyword, as Python does for a function that lists its parameters."""
    for name in given:
        if name not in known:
            raise TypeError(f"unexpected keyword argument {name!r}")
