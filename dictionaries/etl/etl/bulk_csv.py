"""Writes rows as strict CSV, and has DuckDB read that with nothing left for it to guess."""

import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate, chain
from pathlib import Path
from typing import NamedTuple, Self

from utils.batches import RowBatch, batch_length, packed
from utils.errors import file_errors

# About how many bytes DuckDB is given in one file. It reads several files at once.
FILE_BYTES = 8_000_000
# What DuckDB takes for NULL, if it is not quoted, where an empty field may be empty text.
NULL_FIELD = "\2"


class Span(NamedTuple):
    """Some bytes of a file."""

    file: Path
    start: int
    size: int

    def read(self) -> bytes:
        with self.file.open("rb") as file:
            file.seek(self.start)
            return file.read(self.size)


class CsvRows(NamedTuple):
    """Rows as strict CSV in UTF-8, all with the same line end."""

    content: bytes | Span
    rows: int

    def numbered(self, first_line: int, delimiter: str) -> Self:
        r"""Add to each row a last field with the line on which it starts.

        >>> CsvRows(b'a,"b\nc"\r\nd,e\r\n', 2).numbered(7, ",").content
        b'a,"b\nc",7\nd,e,9\n'
        """
        content = self.content.read() if isinstance(self.content, Span) else self.content
        rows = re.findall(rb'([^"\r\n]*+(?:"[^"]*+"[^"\r\n]*+)*+)\r?\n', content)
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


class CsvFiles:
    """Gathers rows into files that each have one kind of line end.

    An empty header shows DuckDB that line end, and keeps it from dropping a byte order mark in the first value.
    """

    def __init__(self, folder: Path, delimiter: str, width: int) -> None:
        self.folder, self.header = folder, delimiter.join(['""'] * width).encode()
        self.files, self.room, self.newline = list[Path](), 0, b""

    def write(self, content: bytes) -> Span:
        """Add some whole rows, and tell where they are."""
        newline = b"\r\n" if content.endswith(b"\r\n") else b"\n"
        if is_new := self.room <= 0 or newline != self.newline:
            self.files.append(self.folder / f"{len(self.files)}.csv")
            self.room, self.newline = FILE_BYTES, newline
        self.room -= len(content)
        with file_errors(self.files[-1]), self.files[-1].open("ab") as file:
            file.writelines([self.header + newline if is_new else b"", content])
            return Span(self.files[-1], file.tell() - len(content), len(content))

    def gather(self, batches: Iterable[CsvRows]) -> int:
        """Add batches, and count their rows. A file that consists of them already is taken as it is."""
        count, run = 0, list[Span]()  # the latest batches, if they lie in one file and are not yet added
        for content, rows in chain(batches, [CsvRows(b"", 0)]):
            if run and not (isinstance(content, Span) and content.file == run[0].file):
                self.take(run)
                run = []
            if isinstance(content, Span):
                run.append(content)
            elif rows:
                self.write(content)
            count += rows
        return count

    def take(self, spans: Sequence[Span]) -> None:
        """Add some spans of one file, by copying them unless it has no other rows."""
        with spans[0].file.open("rb") as file:
            is_whole = len(file.readline()) + sum(span.size for span in spans) == file.seek(0, os.SEEK_END)
        if is_whole:
            self.files, self.room = [*self.files, spans[0].file], 0
        for span in () if is_whole else spans:
            self.write(span.read())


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
            count = (written := CsvFiles(Path(folder), self.delimiter, len(names))).gather(batches)
            largest = max((file.stat().st_size for file in written.files), default=0) + 1024
            # To share one file among threads, DuckDB guesses where rows start, and quoted line ends mislead it.
            columns = dict.fromkeys(names, "VARCHAR")
            sql = (
                f"SELECT {', '.join(values)} FROM read_csv(?, delim=?, nullstr=?, allow_quoted_nulls={not self.null},"
                f""" columns={columns}, auto_detect=false, header=true, quote='"', escape='"',"""
                f" parallel=false, hive_partitioning=false, max_line_size={largest}, buffer_size={largest + 1024})"
            )
            yield CsvQuery(sql, [list(map(str, written.files)), self.delimiter, self.null], count)
