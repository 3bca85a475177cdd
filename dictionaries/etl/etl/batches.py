"""Turns transformed rows into batches that are ready to write. Workers do this, so their parent only copies bytes."""

import csv
import io
import pickle
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import reduce
from itertools import chain, repeat
from operator import iadd, itemgetter
from typing import Any, NamedTuple

from utils.errors import UserError

from etl.conversion import converter
from etl.values import PLAIN_TYPES, BadRow, Row, as_json, as_text, column_kind, exact_json, kind_of_value, shown

# Columns in order, each with its type.
Columns = dict[str, str]

# The separator of each delimited form.
SEPARATORS = {"csv": ",", "tsv": "\t"}
# The most cells in a batch. Only rows that keep bringing new columns come near it.
MAX_CELLS = 20_000_000


class Batch(NamedTuple):
    """Some rows in their output form."""

    size: int
    columns: Columns  # their types are known only in the form `values`
    data: bytes


def make_batch(
    form: str, declared: Columns | None, records: list[Any], spellings: tuple[str, ...] = ("plain",)
) -> Batch:
    """Encode rows, held to any `declared` columns, whose texts may have these spellings. It raises if a row is bad.

    The forms are `csv`, `tsv`, `jsonl`, `values` (lists by column) and `records` (any objects, as they are).

    >>> make_batch("csv", None, [{"a": 1}, {"b": "x,y"}]).data
    b'1,\\n,"x,y"\\n'
    """
    if form == "records":
        return Batch(len(records), {}, pickle.dumps(records))
    records = _as_dicts(records)
    if form == "jsonl" and not declared:
        _check_names(set(chain.from_iterable(records)), None)
        return Batch(len(records), {}, _json_lines(records))
    table = _columns_of(records)
    _check_names(table, declared)
    if declared:
        complete = _filled(table, declared, len(records))
        table = by_column(complete, lambda name, values: _held(declared[name], values, spellings))
    if form == "jsonl":
        return Batch(len(records), {}, _json_lines(rows_of(table)))
    if form == "values":
        table = by_column(table, lambda name, values: _storable(values))
        kinds = declared or by_column(table, lambda name, values: column_kind(values))
        return Batch(len(records), kinds, pickle.dumps(table))
    texts = by_column(table, lambda name, values: _fields(values, SEPARATORS[form]))
    return Batch(len(records), dict.fromkeys(table, "string"), _lines(list(texts.values()), SEPARATORS[form]))


def _columns_of(records: list[Row]) -> dict[str, Sequence[Any]]:
    """Rows as a table by column, in the order in which the columns first appear."""
    names = list(records[0]) if records else []
    if len(names) > 1 and set(map(len, records)) == {len(names)}:
        with suppress(KeyError):  # the usual case, all rows alike, needs no loop in Python
            flat: list[Any] = reduce(iadd, map(itemgetter(*names), records), [])
            return {name: flat[index :: len(names)] for index, name in enumerate(names)}
    names = list(dict.fromkeys(chain.from_iterable(records)))
    if len(names) * len(records) > MAX_CELLS:
        raise UserError(f"{len(records):,} rows have {len(names):,} different columns", "Write them as JSON Lines.")
    return {name: list(map(dict.get, records, repeat(name))) for name in names}


def _filled(table: Mapping[str, Sequence[Any]], columns: Columns, size: int) -> dict[str, Sequence[Any]]:
    """A table with just these columns, in their order. One that it lacks is all None."""
    return {name: table.get(name, [None] * size) for name in columns}


def rows_of(table: Mapping[str, Sequence[Any]]) -> list[Row]:
    """The rows of a table that is held by column."""
    return [dict(zip(table, values, strict=True)) for values in zip(*table.values(), strict=True)]


def _as_dicts(records: list[Any]) -> list[Row]:
    """The answers as plain dicts, refusing what is not a row."""
    for cls in set(map(type, records)) - {dict}:
        if not issubclass(cls, Mapping):
            raise BadRow(f"the transform gave a {cls.__name__}. It must give a dict, or None to skip the row")
        records = [record if type(record) is not cls else dict(record) for record in records]
    if not all(records):
        raise BadRow("the transform gave a row with no columns. To skip a row, give None")
    return records


def _check_names(names: Iterable[Any], declared: Columns | None) -> None:
    """Refuse a column name that is not text, or that the schema does not list."""
    for name in names:
        if not isinstance(name, str):
            raise BadRow(f"the column name {shown(name)} is not text")
        if declared and name not in declared:
            raise BadRow(f"column {name!r} is not in the schema")


def by_column(table: Mapping[str, Sequence[Any]], function: Callable[[str, Sequence[Any]], Any]) -> dict[str, Any]:
    """Apply a function to each column, and name the column in any failure."""
    results = {}
    for name, values in table.items():
        try:
            results[name] = function(name, values)
        except (TypeError, ValueError) as error:
            raise BadRow(f"{name}: {error}", getattr(error, "remedy", "")) from None
    return results


def _storable(values: Sequence[Any]) -> Sequence[Any]:
    """The values in standard types, since the process that writes them does not know a plug-in's classes."""
    if not set(map(type, values)) <= PLAIN_TYPES:
        values = [value if type(value) in PLAIN_TYPES else _standard(value) for value in values]
    if not set(map(type, values)).isdisjoint({str, list, dict}):
        _texts(values)[1].encode()  # refuse half a character now, while its row is known
    return values


def _standard(value: Any) -> Any:
    """A value of any class in the standard type of its kind."""
    return None if (kind := kind_of_value(value)) == "null" else converter(kind)(value)


def _json_lines(records: list[Row]) -> bytes:
    """Rows as JSON Lines."""
    return "\n".join([*map(as_json, records), ""]).encode()


def _texts(values: Sequence[Any]) -> tuple[Sequence[str], str]:
    """A column's values as text, and all of that text joined."""
    try:
        return values, "".join(values)
    except TypeError:
        texts = list(map(repr if set(map(type, values)) <= {int, float} else as_text, values))
        return texts, "".join(texts)


def _fields(values: Sequence[Any], separator: str) -> Sequence[str]:
    """A column as delimited fields. One search clears most columns, which makes this much faster than csv.writer."""
    texts, whole = _texts(values)
    if not ('"' in whole or "\n" in whole or "\r" in whole):
        return [f'"{text}"' if separator in text else text for text in texts] if separator in whole else texts
    return [
        '"' + text.replace('"', '""') + '"'
        if text and (separator in text or '"' in text or "\n" in text or "\r" in text)
        else text
        for text in texts
    ]


def _lines(fields: list[Sequence[str]], separator: str) -> bytes:
    """Join columns of fields into delimited lines."""
    lines = list(map(separator.join, zip(*fields, strict=True)))
    if fields and not all(map(str.strip, fields[0])):
        for index, first in enumerate(fields[0]):
            if not first.strip() and not lines[index].replace(separator, "").replace('"', "").strip():
                lines[index] = f'"{first}"{lines[index][len(first) :]}'  # quotes tell an empty row from padding
    return "\n".join([*lines, ""]).encode()


def header_line(form: str, columns: Columns) -> bytes:
    """The line that names the columns, in the forms that have one."""
    if form not in SEPARATORS:
        return b""
    return _lines([_fields([name], SEPARATORS[form]) for name in columns], SEPARATORS[form])


def batch_text(form: str, columns: Columns, batch: Batch) -> bytes:
    """A batch's lines with all the output's columns, some of which may have appeared only later."""
    if form not in SEPARATORS or list(batch.columns) == list(columns) or not batch.size:
        return batch.data
    csv.field_size_limit(max(csv.field_size_limit(), len(batch.data)))
    lines = csv.reader(io.StringIO(batch.data.decode(), newline=""), delimiter=SEPARATORS[form], strict=True)
    table = _filled(dict(zip(batch.columns, zip(*lines, strict=True), strict=True)), columns, batch.size)
    return _lines([_fields(values, SEPARATORS[form]) for values in table.values()], SEPARATORS[form])


def stored_columns(columns: Columns, batch: Batch) -> dict[str, Sequence[Any]]:
    """A batch's values by column, in the output's types. A `json` column holds JSON text."""
    table = _filled(pickle.loads(batch.data), columns, batch.size)
    return by_column(table, lambda name, values: _stored(columns[name], values))


def _stored(kind: str, values: Sequence[Any]) -> Sequence[Any]:
    """A column's values as Parquet and the databases take them."""
    if kind == "json":
        return [None if value is None else exact_json(value) for value in values]
    return _held(kind, values)


def _held(kind: str, values: Sequence[Any], spellings: tuple[str, ...] = ("plain",)) -> Sequence[Any]:
    """A column's values in the type `kind`."""
    plain = {"null": type(None), "string": str, "float": float, "boolean": bool}.get(kind)
    return values if set(map(type, values)) <= {plain, type(None)} else list(map(converter(kind, spellings), values))
