"""Holds many rows as one text, which is much quicker than their fields to edit and to pass between processes.

In such a *packed* batch, the character 0 stands between fields, and the character 1 after each row.
"""

import re
from collections.abc import Sequence
from itertools import chain
from typing import Any

from utils.records import Block, Layout, parse_block
from utils.text import one_line

# Some rows, as they are or `packed`.
RowBatch = Sequence[Sequence[Any]] | str
# Every byte but the two that end a packed field and a packed row.
VALUE_BYTES = bytes(range(2, 256))


def packed(rows: Sequence[Sequence[Any]]) -> str | None:
    r"""Join rows into one text, with \0 between fields and \1 after each row.

    Give None if a value is not text, or holds either character.
    """
    try:
        text = "\1".join(map("\0".join, rows)) + "\1"
    except TypeError:
        return None
    return text if text.count("\1") == len(rows) and text.count("\0") == sum(map(len, rows)) - len(rows) else None


def packed_if_regular(text: str, layout: Layout) -> str | None:
    r"""Pack rows without parsing them one by one, if all are filled and of full width, and quotes enclose whole fields.

    >>> packed_if_regular('1,"a, ""b"" c"\n', Layout("", width=2)) == packed([["1", 'a, "b" c']])
    True
    """
    if layout.spaced or not text.endswith(("\r", "\n")) or any(mark in text for mark in "\0\1\2"):
        return None
    pieces = f"\1{text}".split('"') if layout.quoted else [f"\1{text}"]  # outside quotes and inside, by turns
    # Delimiters and line ends count only outside quotes. The character 2 marks where each quoted text was.
    outside = "\2".join(pieces[::2]).replace(layout.delimiter, "\0")
    outside = outside.replace("\r\n", "\1").replace("\r", "\1").replace("\n", "\1")
    if len(pieces) % 2 == 0 or re.search(r"\x02(?:[^\0-\2]|(?<=[^\0-\2].))", outside):
        return None  # a quote is open, or within a field
    ends = outside.encode().translate(None, VALUE_BYTES)[1:]
    if ends != (b"\0" * (layout.width - 1) + b"\1") * ends.count(1):
        return None
    pieces[::2] = [piece or '"' for piece in outside.split("\2")]  # nothing stands between doubled quotes
    joined = "".join(pieces)
    return None if re.search(r"\x01[\s\0]*+\x01", joined) else joined[1:]


def tidied(batch: RowBatch) -> RowBatch:
    r"""Make each text of a batch `one_line`.

    >>> tidied([[" Ice  Bag", 2]]), tidied(" a \0 b\tc \1")
    ([['Ice Bag', 2]], 'a\x00b c\x01')
    """
    if isinstance(batch, str):
        return re.sub(r" (?:(?=[\0\1])|(?<=[\0\1] ))", "", one_line(batch))
    return [[one_line(value) if isinstance(value, str) else value for value in row] for row in batch]


def block_batch(layout: Layout, block: Block) -> RowBatch:
    """Give the rows that `parse_block` does, packed if they can be."""
    return packed_if_regular(block.text, layout) or packed(rows := parse_block(block, layout)) or rows


def batch_length(batch: RowBatch) -> int:
    """Count the rows of a batch."""
    return batch.count("\1") if isinstance(batch, str) else len(batch)


def batch_values(batch: RowBatch) -> list[Any]:
    """List a batch's values, row after row."""
    return batch[:-1].replace("\1", "\0").split("\0") if isinstance(batch, str) else list(chain.from_iterable(batch))
