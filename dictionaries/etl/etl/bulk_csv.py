"""Writes rows as strict CSV, and has DuckDB read that with nothing left for it to guess."""

import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple, Self

from utils.batches import RowBatch, batch_length, packed
from utils.errors import file_errors

# About how many bytes DuckDB is given in one file. It reads several files at once.
FILE_BYTES = 8_000_000
# What DuckDB takes for NULL, if it is not quoted, where an empty field may be empty text.
NULL_FIELD = "\2"


class CsvRows(NamedTuple):
    """Rows as strict CSV in UTF-8, all with the same line end."""

    content: bytes
    rows: int

    @property
    def newline(self) -> bytes:
        return b"\r\n" if self.content.endswith(b"\r\n") else b"\n"

    def numbered(self, first_line: int, delimiter: str) -> Self:
        r"""Add to each row a last field with the line on which it starts.

        >>> CsvRows(b'a,"b\nc"\r\nd,e\r\n', 2).numbered(7, ",").content
        b'a,"b\nc",7\nd,e,9\n'
        """
        rows = re.findall(rb'([^"\r\n]*+(?:"[^"]*+"[^"\r\n]*+)*+)\r?\n', self.content)
        heights = (len(row.splitlines()) for row in rows)
        numbered = zip(rows, accumulate(heights, initial=first_line), strict=False)
        return self._replace(content=b"".join(map(f"%b{delimiter}%d\n".encode().__mod__, numbered)))


class CsvQuery(NamedTuple):
    """A DuckDB query that gives some rows as text, in columns named c0, c1 and so on."""

    sql: str
    parameters: list[object]
    rows: int


def csv_bytes(rows: RowBatch, delimiter: str = ",", null: str = "") -> bytes:
    r"""Write rows as CSV in which only NULL is not quoted.

    >>> csv_bytes([["007", "", None, 1.5]])
    b'"007","",,"1.5"\n'
    """

    def field(value: object) -> str:
        return null if value is None else '"' + str(value).replace('"', '""') + '"'

    if text := rows if isinstance(rows, str) else packed(rows):
        content = text.encode().replace(b'"', b'""').replace(b"\0", f'"{delimiter}"'.encode())
        return b'"' + content.replace(b"\1", b'"\n"')[:-1]
    return "".join([delimiter.join(map(field, row)) + "\n" for row in rows]).encode()


def csv_files(batches: Iterable[CsvRows], folder: Path, header: bytes) -> tuple[list[Path], int]:
    """Gather batches into files that each have one kind of line end, and count the rows.

    The header shows DuckDB that line end, and keeps it from dropping a byte order mark in the first value.
    """
    files, count, room, newline = list[Path](), 0, 0, b""
    for batch in (batch for batch in batches if batch.rows):
        if is_new := room <= 0 or batch.newline != newline:
            files.append(folder / f"{len(files)}.csv")
            room, newline = FILE_BYTES, batch.newline
        with file_errors(files[-1]), files[-1].open("ab") as file:
            file.writelines([header + newline if is_new else b"", batch.content])
        count, room = count + batch.rows, room - len(batch.content)
    return files, count


class CsvStyle(NamedTuple):
    """How the rows of one load are written."""

    delimiter: str
    empty_is_null: Sequence[bool]  # for each column

    @property
    def null(self) -> str:
        """The field that stands for NULL. An empty one is read soonest, but alone in a row it is a blank line."""
        return "" if len(self.empty_is_null) > 1 and all(self.empty_is_null) else NULL_FIELD

    def written(self, rows: RowBatch) -> CsvRows:
        """Write rows in this style."""
        return CsvRows(csv_bytes(rows, self.delimiter, self.null), batch_length(rows))

    @contextmanager
    def query(self, batches: Iterable[CsvRows]) -> Iterator[CsvQuery]:
        """Put batches in files that last for a block, and give the query that reads them in order."""
        names = [f"c{index}" for index in range(len(self.empty_is_null))]
        values = [
            f"NULLIF({name}, '') AS {name}" if self.null and is_null else name
            for name, is_null in zip(names, self.empty_is_null, strict=True)
        ]
        with tempfile.TemporaryDirectory(prefix="etl-") as folder:
            files, count = csv_files(batches, Path(folder), self.delimiter.join(names).encode())
            largest = max((file.stat().st_size for file in files), default=0) + 1024
            # To share one file among threads, DuckDB guesses where rows start, and quoted line ends mislead it.
            columns = dict.fromkeys(names, "VARCHAR")
            sql = (
                f"SELECT {', '.join(values)} FROM read_csv(?, delim=?, nullstr=?, allow_quoted_nulls={not self.null},"
                f""" columns={columns}, auto_detect=false, header=true, quote='"', escape='"',"""
                f" parallel=false, hive_partitioning=false, max_line_size={largest}, buffer_size={largest + 1024})"
            )
            yield CsvQuery(sql, [[str(file) for file in files], self.delimiter, self.null], count)
