"""Words that clean and study delimited tables."""

from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, closing
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar, Unpack

from utils.batches import RowBatch, batch_values, block_batch, tidied
from utils.delimited import Table, open_table
from utils.errors import UserError, file_errors
from utils.files import atomic_path
from utils.options import TextOptions
from utils.parallel import parallel_map, workers_for
from utils.records import Block, Layout
from utils.text import one_line

# What is made from one block of a table.
Outcome = TypeVar("Outcome")


def map_blocks(function: Callable[[Block], Outcome], table: Table) -> Generator[Outcome, None, None]:
    """Yield a function's result for each block of a table, in order, using several cores if the table is large."""
    return parallel_map(function, table.blocks, workers_for(table.size))


def tab_lines(rows: RowBatch) -> str:
    r"""Write rows as TAB-separated lines, with each field made `one_line`.

    >>> tab_lines([[" Ice  Bag", "a\tb\r\nc "], ["", "007"]])
    'Ice Bag\ta b c\n\t007\n'
    """
    if isinstance(rows := tidied(rows), str):
        return rows.replace("\0", "\t").replace("\1", "\n")
    return "".join("\t".join("" if value is None else str(value) for value in row) + "\n" for row in rows)


def clean_block(layout: Layout, block: Block) -> bytes:
    """Turn a block of a table into lines of a clean TAB file."""
    return tab_lines(block_batch(layout, block)).encode()


def write_tsv(table: Table, target: Path) -> int:
    """Write an open table as a clean TAB file, whole or not at all, and give the number of rows below its header."""
    count, cleaned = 0, map_blocks(partial(clean_block, table.layout), table)
    with atomic_path(target) as draft, file_errors(target), draft.open("wb") as file, closing(cleaned):
        file.write(tab_lines([table.header]).encode())
        for lines in cleaned:
            file.write(lines)
            count += lines.count(b"\n")
    return count


def csv2tsv(source: Path, target: Path, **options: Unpack[TextOptions]) -> None:
    """Turn unruly delimited text into a clean TAB file: UTF-8, one line a row, never quoted.

    Each run of white space in a field becomes one blank, and its ends are trimmed; values are otherwise as typed.
    Titles, comments and notes are left out, and shown. A row that cannot be read is an error, and leaves no output.

    Args:
        source: The file to read, gzipped or not.
        target: The file to write.
    """
    if source.is_file() and target.is_file() and source.samefile(target):
        raise UserError("the output would replace the input", "Name another file.", str(target))
    with open_table(source, options) as table:
        write_tsv(table, target)


def open_tsv(path: Path) -> AbstractContextManager[Table]:
    """Open a clean TAB file, with nothing guessed. Quotes in it are ordinary characters."""
    return open_table(path, {"delimiter": "\t", "quoted": False, "header_line": 1, "footer_lines": 0})


def readtd2(path: Path) -> Iterator[list[str]]:
    """Yield the rows of a clean TAB file, header first."""
    with open_tsv(path) as table:
        yield table.header
        yield from table.rows()


class Cardinalities(NamedTuple):
    """A table's number of rows, and each column's name with its number of distinct values."""

    rows: int
    columns: list[tuple[str, int]]

    def __str__(self) -> str:
        lines = [f"{count}\t{one_line(name)}" for name, count in self.columns]
        return "\n".join([f"{self.rows} rows", *lines])


def fresh_values(sent: set[str], values: list[str]) -> str:
    r"""Join the values that this process has not sent before, each ended by \0, which no table holds.

    >>> fresh_values({"a"}, ["a", "b", "b"])
    'b\x00'
    """
    if len(sent) < 30_000:  # past that, looking values up here costs more than sending them all
        values = list(set(values) - sent)
        sent.update(values)
    return "\0".join([*values, ""])


def fresh_columns(layout: Layout, sent: list[set[str]], block: Block) -> tuple[int, list[str]]:
    """Count a block's rows, and give each column's `fresh_values`."""
    fields, width = batch_values(block_batch(layout, block)), layout.width
    return len(fields) // width, [fresh_values(sent[index], fields[index::width]) for index in range(width)]


def cardinality(file: Path, **options: Unpack[TextOptions]) -> Cardinalities:
    """Count a table's rows, and the distinct values in each column, exactly and as typed.

    Args:
        file: The delimited text to read, gzipped or not.
    """
    with open_table(file, options) as table:
        count, seen = 0, [set[str]() for _ in table.header]
        for rows, columns in map_blocks(partial(fresh_columns, table.layout, [set() for _ in seen]), table):
            count += rows
            for values, fresh in zip(seen, columns, strict=True):
                values.update(fresh.split("\0")[:-1])
    return Cardinalities(count, list(zip(table.header, map(len, seen), strict=True)))
