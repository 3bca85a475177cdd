"""Reads a database's table or query as pieces."""

import os
from collections.abc import Iterator
from itertools import starmap

from utils.errors import UserError
from utils.secrets import redact_url

from etl.database import connect, database_file
from etl.locations import is_query, split_table
from etl.pieces import Piece, Source, distinct_names, record_pieces, row_maker
from etl.queries import read_query, read_table
from etl.sql import only_reads


def table_pieces(source: Source) -> Iterator[Piece]:
    """Stream `URL#TABLE` or `URL#QUERY` as pieces."""
    url, wanted = split_table(source.location)
    if (file := database_file(url)) and not os.path.exists(os.path.expanduser(file)):  # connecting would make it
        raise UserError(f"there is no table {wanted}: the database does not exist", place=url)
    if is_query(wanted) and not only_reads(wanted := wanted.rstrip("; \n")):
        raise UserError("an input's SQL must be one query that only reads", place=redact_url(url))
    with connect(url) as db:
        if not is_query(wanted) and not db.columns(wanted):
            raise UserError(f"there is no table {wanted}", place=redact_url(url))
        with read_query(db, wanted) if is_query(wanted) else read_table(db, wanted) as (names, values):
            names = names if len(set(names)) == len(names) else distinct_names(names)
            yield from record_pieces(starmap(row_maker(*names), values), names)
