"""Reads and writes the file that lists an output's columns and types."""

import json
import tomllib
from functools import partial
from pathlib import Path

from utils.errors import UserError
from utils.files import read_text

from etl.batches import Columns
from etl.column_types import type_of_kind

# What a schema file says above its columns.
SCHEMA_HEADING = """\
# The output's columns, in order. Edit them, then run with --schema and this file.
# Types: string, integer, float, decimal(DIGITS,PLACES), boolean, date, timestamp, timestamptz, binary, json.
[columns]
"""


def schema_text(columns: Columns) -> str:
    """The TOML of a schema file."""
    quote = partial(json.dumps, ensure_ascii=False)
    lines = "".join(f"{quote(name)} = {quote(kind)}\n" for name, kind in columns.items())
    return SCHEMA_HEADING + lines.replace("\x7f", "\\u007f")  # the one character that JSON allows and TOML does not


def read_columns(path: str | Path) -> Columns:
    """Read and check a schema file."""
    try:
        document = tomllib.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise UserError(f"this is not TOML: {error}", place=str(path)) from None
    columns = document.get("columns")
    if list(document) != ["columns"] or not isinstance(columns, dict) or not columns:
        raise UserError("a schema is one [columns] table", 'Below it, put lines such as total = "float".', str(path))
    for name, kind in columns.items():
        try:
            type_of_kind(str(kind))
        except UserError as error:
            raise UserError(error.cause, error.remedy, f"{path}, column {name}") from None
    return columns
