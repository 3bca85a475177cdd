"""Surveys a block of delimited text with one regular expression, without cutting it into rows and fields.

It matches only strict CSV, which every parser reads alike, and in which no row is blank, ragged or a header.
It passes over the values that have their column's usual shape, and captures the rest for the ordinary survey.
So the counts are those that parsing would give. A block that it does not match is parsed.
"""

import csv
import re
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from utils.records import split_rows

from etl.bulk_csv import NULL_FIELD
from etl.pieces import DelimitedPiece
from etl.spool import Matcher, name_pattern
from etl.survey import TEXT, Form, Forms, count_forms, is_plainly_text, sample_of, shape_pattern, text_form

# What stands between the quotes of a field.
IN_QUOTES = r'[^"]*+(?:""[^"]*+)*+'
# How many rows are looked at to find the usual shapes.
SHAPE_ROWS = 100
# With more columns, the expression would take longer to compile and match than it saves.
MAX_MATCHED_COLUMNS = 500


def usual_value(values: Sequence[str]) -> str | None:
    """Pick a value of the commonest shape, unless most values have no `shape_pattern`.

    >>> usual_value(["7", "12", "15"]), usual_value(["7", "Tea", "Gum"])
    ('15', None)
    """
    shapes = list(map(shape_pattern, values))
    [(commonest, _)] = Counter(shapes).most_common(1)
    return None if commonest is None else dict(zip(shapes, values, strict=True))[commonest]


def field_pattern(delimiter: str, end: str, is_surveyed: bool, usual: str | None) -> str:
    """Give the pattern of a field and its end. It captures a surveyed value, unless that has the usual shape."""
    field = rf'"{IN_QUOTES}"|[^{delimiter}"\r\n]*+'
    if not is_surveyed:
        return f"(?:{field}){end}"
    if usual is None:
        return f"({field}){end}"
    shape = shape_pattern(usual)
    return f'(?>{shape}{end}|"{shape}"{end}|({field}){end})'  # atomic, or a bad row would be tried in very many ways


class RowPattern(NamedTuple):
    """The pattern of one source's rows."""

    pattern: str  # of one row. Its last group takes the rest of a text that has anything else.
    usual: dict[str, Form | None]  # for each surveyed column, the form of the values that are not captured

    def survey(self, piece: DelimitedPiece) -> tuple[int, dict[str, Forms]] | None:
        """Count a piece's rows and the forms in each column, if all of it matches."""
        text = piece.block.text
        if not text or NULL_FIELD in text or ('"' in text and not piece.layout.quoted):
            return None
        found, step = re.split(self.pattern, text), len(self.usual) + 2
        if found[-2] is not None:
            return None
        forms = {name: Forms() for name in piece.names}
        for group, (name, usual) in enumerate(self.usual.items(), 1):
            forms[name] = captured_forms(found[group::step], usual)
        return len(found) // step, forms


def captured_forms(fields: list[str | None], usual: Form | None) -> Forms:
    """Count a column's fields by their forms, as `survey_column` does. None stands for a value of the `usual` form."""
    if usual and fields.count(None) == len(fields):
        return Counter({usual: len(fields)})
    if is_plainly_text([field and unquoted(field) for field in sample_of(fields)]):
        return Counter({TEXT: len(fields)})
    forms = count_forms(values := [unquoted(field) for field in fields if field is not None])
    return forms + Counter({usual: len(fields) - len(values)}) if usual else forms


def unquoted(field: str) -> str:
    """Give the value of a field of strict CSV."""
    return field[1:-1].replace('""', '"') if '"' in field else field


def row_matcher(piece: DelimitedPiece, surveyed: Collection[str]) -> Matcher | None:
    """Make a source's matcher from one of its pieces, unless its layout needs a parser."""
    names, layout, sample = piece.names, piece.layout, list[list[str]]()
    if layout.spaced or layout.delimiter not in ",;|\t" or not 1 < len(names) <= MAX_MATCHED_COLUMNS:
        return None
    with suppress(csv.Error):  # it is reported when the piece is parsed
        sample += (row for row in islice(split_rows(piece.block.text, layout), SHAPE_ROWS) if len(row) == len(names))
    usual = dict(zip(names, map(usual_value, zip(*sample, strict=True)), strict=False))
    delimiter, newline = re.escape(layout.delimiter), "\r\n" if piece.block.text.endswith("\r\n") else "\n"
    fields = [
        field_pattern(delimiter, newline if name == names[-1] else delimiter, name in surveyed, usual.get(name))
        for name in names
    ]
    is_data = rf'(?=[ "{delimiter}]*+\S)(?!{name_pattern(names[0])}{delimiter})'  # neither blank nor a header
    forms = {name: None if usual.get(name) is None else text_form(usual[name]) for name in names if name in surveyed}
    return RowPattern(f"{is_data}{''.join(fields)}|((?s:.+))", forms).survey
