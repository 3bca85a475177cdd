"""Writes rows as strict CSV, and has DuckDB read that with nothing left for it to guess."""

import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import accumulate, chain
from pathlib import Path
from typing import NamedTuple, Self

from utils.batches import RowBatch, batch_length, packed
from utils.errors import file_errors

# The most rows in a file. DuckDB is quickest if each nearly fills one of its row groups, which have 122,880.
FILE_ROWS = 118_000
# The most bytes in a file. Each of DuckDB's threads holds one in memory.
FILE_BYTES = 24_000_000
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
        self.files, self.newline = list[Path](), b""
        self.room = 0.0  # the share of the last file that is free

    def write(self, content: bytes, rows: float) -> Span:
        """Add some whole rows, whose count may be an estimate, and tell where they are."""
        newline = b"\r\n" if content.endswith(b"\r\n") else b"\n"
        share = max(rows / FILE_ROWS, len(content) / FILE_BYTES)
        if is_new := share > self.room or newline != self.newline:
            self.files.append(self.folder / f"{len(self.files)}.csv")
            self.room, self.newline = 1, newline
        self.room -= share
        with file_errors(self.files[-1]), self.files[-1].open("ab") as file:
            file.writelines([self.header + newline if is_new else b"", content])
            return Span(self.files[-1], file.tell() - len(content), len(content))

    def gather(self, batches: Iterable[CsvRows]) -> int:
        """Add batches, and count their rows. A file of the spool that holds just such batches is reused."""
        count, run = 0, dict[Span, int]()  # the latest batches, if they lie in one file and are not yet added
        for content, rows in chain(batches, [CsvRows(b"", 0)]):
            if run and not (isinstance(content, Span) and content.file == next(iter(run)).file):
                self.take(next(iter(run)).file, run)
                run = {}
            if isinstance(content, Span):
                run[content] = rows
            elif rows:
                self.write(content, rows)
            count += rows
        return count

    def take(self, path: Path, spans: Mapping[Span, int]) -> None:
        """Add some spans of a file, each with its count of rows. If they are the whole file, it is used as it is."""
        with path.open("rb") as file:
            is_whole = len(file.readline()) + sum(span.size for span in spans) == path.stat().st_size
        if is_whole:
            self.files, self.room = [*self.files, path], 0
        else:
            for span, rows in spans.items():
                self.write(span.read(), rows)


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
