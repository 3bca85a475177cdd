"""Parses a block of whole rows of delimited text, which any process can do on its own."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from operator import itemgetter
from typing import TYPE_CHECKING, Any, NamedTuple

from utils.errors import UserError

if TYPE_CHECKING:
    from _csv import Reader

# The most characters that one row may have.
MAX_ROW_CHARS = 32_000_000
# The most columns that a table may have.
MAX_COLUMNS = 20_000
# What to say of a row that has more.
TOO_WIDE = f"a row has over {MAX_COLUMNS:,} fields", "Are the delimiter and the line ends right?"
# A field in double quotes, in which a quote is doubled.
QUOTED_FIELD = r'"[^"]*+(?:""[^"]*+)*+"'


class Block(NamedTuple):
    """The text of some whole rows, and the line of its file on which it starts."""

    text: str
    line: int

    def __reduce__(self) -> tuple[Any, ...]:
        """Send Western text to a worker as the bytes that hold it, which spares turning it to UTF-8 and back."""
        with suppress(UnicodeEncodeError):
            return latin1_block, (self.text.encode("latin-1"), self.line)
        return Block, tuple(self)


def latin1_block(content: bytes, line: int) -> Block:
    """Make a block again from what `Block` pickled."""
    return Block(content.decode("latin-1"), line)


class Layout(NamedTuple):
    """How the rows of one file are written."""

    place: str  # the file's name, for messages
    delimiter: str = ","
    quoted: bool = True  # False if a double quote is an ordinary character
    width: int = 0
    spaced: bool = False  # True if blanks after a delimiter belong to it
    keeps_quoted_blank: bool = False  # True if a blank row that starts with a quote is a row
    checks_strays: bool = False  # True if two quotes that seem to enclose whole rows are refused
    pads: bool = False  # True if a short row is filled up with empty fields
    keeps_blank: bool = False  # True if a blank line is a row, as it is in a table of one column
    is_strict: bool = False  # True if even an empty field past the last one makes a bad row

    def at(self, line: int) -> str:
        """Name a line of the file, for a message."""
        return f"{self.place}, line {line}"

    def error(self, line: int, cause: str, remedy: str = "") -> UserError:
        return UserError(cause, remedy, self.at(line))


def count_lines(text: str) -> int:
    r"""Count line ends as an editor does.

    >>> count_lines("a\r\nb\rc\n")
    3
    """
    return text.count("\n") + (len(re.findall("\r(?!\n)", text)) if "\r" in text else 0)


def split_rows(text: str, layout: Layout) -> "Reader":
    """Start the standard parser on some text, with nothing forgiven."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARS))
    lines = io.StringIO(text, newline="")
    if layout.quoted:
        return csv.reader(lines, delimiter=layout.delimiter, strict=True, skipinitialspace=layout.spaced)
    return csv.reader(lines, delimiter=layout.delimiter, quoting=csv.QUOTE_NONE)


def trim_after_quotes(text: str, layout: Layout) -> str:
    """Drop the blanks that follow a quoted field, which the standard parser refuses.

    >>> trim_after_quotes('"a" ,12" Sub', Layout(""))
    '"a",12" Sub'
    """
    field = rf"(?<![^{re.escape(layout.delimiter)}\r\n])({' *' * layout.spaced}{QUOTED_FIELD})"
    return re.sub(rf'{field}(?: ++(?!"))?', r"\1", text) if layout.quoted and layout.delimiter != " " else text


def raw_rows(block: Block, layout: Layout) -> Iterator[tuple[int, list[str]]]:
    """Yield each row of a block, of any width, with the line on which it starts."""
    reader, line = split_rows(trim_after_quotes(block.text, layout), layout), block.line
    try:
        for row in reader:
            yield line, row
            line = block.line + reader.line_num
    except csv.Error as error:
        cause = "a quote is never closed" if "end of data" in str(error) else "text follows a closing quote"
        remedy = "If no field is quoted, give --no-quoted. If a backslash stands before inner quotes, give --escape."
        raise layout.error(line, cause, remedy) from None


def is_blank(row: list[str]) -> bool:
    """Tell whether a row holds nothing but white space."""
    return not "".join(row).strip()


def shown_row(row: Iterable[object], delimiter: str = "") -> str:
    r"""Quote a row for a message as its file has it, on one line and with no escapes. A bar stands for a TAB.

    >>> print(shown_row(["l'été", None, "1\xa0079,5"], ";"), shown_row(["Total", "60,75"]), shown_row("ab", "\t"))
    'l'été;;1 079,5' 'Total,"60,75"' 'a|b'
    """
    mark = (delimiter or ",") if delimiter.isprintable() else "|"
    fields = ["" if value is None else str(value) for value in row]
    text = mark.join(f'"{field}"' if mark in field and len(fields) > 1 else field for field in fields)[:200]
    return "'" + "".join(char if char.isprintable() else " " if char.isspace() else "\ufffd" for char in text) + "'"


def fitted(line: int, row: list[str], layout: Layout) -> list[str] | UserError:
    """Give a row at the header's width, or the error if that would lose a value or invent one unasked.

    >>> fitted(2, ["1", "Gum", ""], Layout("", width=2)), fitted(2, ["1"], Layout("", width=2, pads=True))
    (['1', 'Gum'], ['1', ''])
    """
    is_long = len(row) > layout.width if layout.is_strict and not is_blank(row) else not is_blank(row[layout.width :])
    if not is_long and (len(row) >= layout.width or layout.pads or not row):
        return row[: layout.width] + [""] * (layout.width - len(row))
    cause = f"the header has {layout.width} fields, but this row has {len(row)}: {shown_row(row, layout.delimiter)}"
    if len(row) < layout.width:
        remedy = "If its last fields are empty, give `--short-rows pad`."
    else:
        remedy = f"If this is the header, give `--header-line {line}`. If the header lacks names, add --columns."
        remedy += " If a value holds the delimiter, it needs quotes."
    return layout.error(line, cause, f"{remedy} If this is a note below the table, give --footer-lines.")


def numbered_rows(block: Block, layout: Layout) -> Iterator[tuple[int, list[str] | UserError]]:
    """Yield each row of a block that is not blank, `fitted`, with its line.

    Bad quoting is raised, since no row after it can be trusted.
    """
    lines = io.StringIO(block.text, newline="").readlines() if layout.keeps_quoted_blank else []
    for line, row in raw_rows(block, layout):
        is_quoted = lines and len(row) >= layout.width and lines[line - block.line].startswith('"')
        if not is_blank(row) or is_quoted or layout.keeps_blank:
            yield line, fitted(line, row, layout)


def parse_block(block: Block, layout: Layout) -> list[list[str]]:
    r"""Parse a block into rows as wide as the header, with values as typed, or name the line that is at fault.

    >>> parse_block(Block('1,"Nuts, Salted"\n\n2,Gum,\n', 2), Layout("in.csv", width=2))
    [['1', 'Nuts, Salted'], ['2', 'Gum']]
    """
    try:
        rows = list(split_rows(block.text, layout))
    except csv.Error:
        rows = []
    if set(map(len, rows)) == {layout.width} and all(map(str.strip, map(itemgetter(0), rows))):
        return rows  # the usual block, checked with no loop in Python
    rows = []
    for _, row in numbered_rows(block, layout):
        if isinstance(row, UserError):
            raise row
        rows.append(row)
    return rows
