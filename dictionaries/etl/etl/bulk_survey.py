"""Surveys a block of delimited text with one regular expression, without cutting it into rows and fields.

It matches only strict CSV, which every parser reads alike, and in which no row is blank, ragged or a header.
It passes over the values that have their column's usual shape, and captures the rest for the ordinary survey.
A block that it does not match is parsed.
"""

import csv
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import NamedTuple

from utils.records import QUOTED_FIELD, split_rows

from etl.bulk_csv import NULL_FIELD
from etl.pieces import DelimitedPiece
from etl.spool import Matcher, Surveyed
from etl.survey import BLANK, TEXT, Form, Forms, count_forms, is_plainly_text, shape_pattern, survey_column, text_form

# How many rows are looked at to find the usual shapes.
SHAPE_ROWS = 200
# With more columns, the expression would take longer to compile and match than it saves.
MAX_MATCHED_COLUMNS = 500
# The first byte of a word in UTF-8, perhaps after blanks.
LETTER = r" *+[A-Za-z\xc3-\xe1\xe3-\xed]"


class Usual(NamedTuple):
    """What most of a column's fields are like."""

    pattern: str
    form: Form
    is_all: bool  # True if the sample has no other


def usual_fields(values: Sequence[str], unquoted: str) -> Usual | None:
    """Describe the commonest shape of some values, if it has a pattern. In a column of text, that is any word.

    >>> usual_fields(["7", "12", "15"], "").pattern, usual_fields(["7", "Tea", "Gum"], "")
    ('-?[1-9][0-9]{1}+|"-?[1-9][0-9]{1}+"', None)
    """
    if is_plainly_text(values):
        is_all = all(re.match(LETTER.encode(), value.encode()) for value in values)
        return Usual(f'{LETTER}{unquoted}|"{LETTER}{QUOTED_FIELD[1:]}', TEXT, is_all)
    shapes = list(map(shape_pattern, values))
    [(shape, count)] = Counter(shapes).most_common(1)
    form = text_form(values[shapes.index(shape)])
    return None if shape is None else Usual(f'{shape}|"{shape}"', form, count == len(values))


class RowPattern(NamedTuple):
    """A pattern of one source's rows."""

    pattern: bytes  # of one row. Its last group takes the rest of a text that has anything else.
    usual: Mapping[str, Usual | None]  # for each surveyed column
    captured: Sequence[str]  # the columns that have a group, which takes any other field with its end

    def survey(self, content: bytes) -> Surveyed | None:
        """Count a block's rows and the forms in each surveyed column, if all of it matches."""
        found, step = re.split(self.pattern, content), len(self.captured) + 2
        if found[-2] is not None:
            return None
        others = {name: field_values(list(filter(None, found[at::step]))) for at, name in enumerate(self.captured, 1)}
        rows, forms = len(found) // step, dict[str, Forms]()
        for name, usual in self.usual.items():
            values = others.get(name, [])
            forms[name] = (count_forms if usual else survey_column)(values) if values else Forms()
            if usual and len(values) < rows:
                forms[name][usual.form] += rows - len(values)
        return rows, forms


def field_values(fields: Sequence[bytes]) -> list[str]:
    r"""Give the values of some fields of strict CSV, which all have the same end.

    >>> field_values([b'1;', b'"a""b";']), field_values([b'\r\n']), field_values([])
    (['1', 'a"b'], [''], [])
    """
    text = b"\0".join([*fields, b""]).decode()
    values = text.split(text[-3:] if text.endswith("\r\n\0") else text[-2:])[:-1] if text else []
    return [value[1:-1].replace('""', '"') if '"' in value else value for value in values] if '"' in text else values


def data_ahead(names: Sequence[str], delimiter: str) -> str:
    """Give a pattern that fails at a row which may be blank or the header, to judge by its ASCII characters."""
    gap = rf'[\s\x1c-\x1f\x80-\xff_"{delimiter}]'
    letters = re.sub(gap, "", "".join(names).encode().decode("latin-1"))[:20]
    header = "".join(f"{gap}*+{re.escape(letter)}" for letter in letters)
    return rf"(?!{gap}*?[\r\n]|(?i:{header or '(?!)'}))"


def first_match(patterns: Sequence[RowPattern], barred: Sequence[bytes], content: bytes) -> Surveyed | None:
    """Survey a block by the first pattern that matches all of it, unless it has a `barred` character."""
    if not content or any(mark in content for mark in barred):
        return None
    return next(filter(None, (pattern.survey(content) for pattern in patterns)), None)


def row_matcher(piece: DelimitedPiece, surveyed: Collection[str]) -> Matcher | None:
    """Make a source's matcher from one of its pieces, unless its layout needs a parser.

    Groups take time, so its first pattern has none for the columns in which the sample has only one shape.
    """
    names, layout, sample = piece.names, piece.layout, list[list[str]]()
    if layout.spaced or layout.delimiter not in ",;|\t" or not 1 < len(names) <= MAX_MATCHED_COLUMNS:
        return None
    with suppress(csv.Error):  # it is reported when the piece is parsed
        sample += (row for row in islice(split_rows(piece.block.text, layout), SHAPE_ROWS) if len(row) == len(names))
    delimiter, newline = re.escape(layout.delimiter), "\r\n" if piece.block.text.endswith("\r\n") else "\n"
    plain = re.sub(f'[{delimiter}"\r\n]', "", "".join(map(chr, range(128))))  # a negated set is slower to match
    unquoted, columns = rf"[{re.escape(plain)}\x80-\xff]*+", dict(zip(names, zip(*sample, strict=True), strict=False))
    usual = {name: usual_fields(columns[name], unquoted) if sample else None for name in names if name in surveyed}

    def field(name: str, is_captured: bool) -> str:
        end, known = newline if name == names[-1] else delimiter, usual.get(name)
        common, other = f"(?:{known.pattern}){end}" if known else "", f"(?:{QUOTED_FIELD}|{unquoted}){end}"
        if not is_captured:
            return common or other
        return f"(?>{common}|({other}))" if known else f"({other})"  # atomic, or a bad row would be tried in many ways

    def shows_data(name: str) -> bool:
        known = usual.get(name)
        return bool(known and known.form not in (TEXT, BLANK) and text_form(name) == TEXT)

    def row_pattern(captured: Sequence[str]) -> RowPattern:
        guard = "" if any(map(shows_data, set(names) - set(captured))) else data_ahead(names, delimiter)
        row = "".join(field(name, name in captured) for name in names)
        return RowPattern(f"{guard}{row}|((?s:.+))".encode(), usual, captured)

    varied = [name for name, known in usual.items() if not (known and known.is_all)]
    barred = [NULL_FIELD.encode()] if layout.quoted else [NULL_FIELD.encode(), b'"']
    return partial(first_match, [row_pattern(varied), row_pattern(list(usual))], barred)
