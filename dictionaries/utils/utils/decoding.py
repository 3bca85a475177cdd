"""Opens a file as bytes or as text, and tells its kind from its first bytes."""

import codecs
import gzip
import io
import re
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, cast

from utils.errors import UserError, file_errors
from utils.options import TextOptions, is_shared

# The encoding that each byte order mark stands for. UTF-32's begins like UTF-16's, so it comes first.
BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
# What to do about a file that cannot be decoded.
ENCODING_REMEDY = "Name its encoding with --encoding (Excel on Windows writes cp1252), or save it as UTF-8."
# How files of other kinds than delimited text begin.
SIGNATURES = {
    "zip": r"PK(\x03\x04|\x05\x06)",
    "workbook": r"\xd0\xcf\x11\xe0",
    "Parquet": r"PAR1[\0-\x1f](?<![\t\r\n])",
    "PDF": r"%PDF-",
    "SQLite": r"SQLite format 3\0",
    "HTML": r"(?i)\s*(<\?xml[^>]*>\s*)?<(!doctype html|html|table)\b",
    "XML": r"\s*(<\?xml|<!--|<!DOCTYPE|<[\w:.-]+( [^<>]*)?>[ \r\n]*<)",
    "JSON": r"""\s*(\[\s*)?\{\s*("[^"]*"\s*:|\})""",
}


@contextmanager
def open_bytes(path: Path | str) -> Iterator[BinaryIO]:
    """Open a file, gzipped or not, so that it can be read more than once. A pipe is copied first."""
    with ExitStack() as stack:
        with file_errors(path):
            file: BinaryIO = stack.enter_context(open(path, "rb"))
            if not file.seekable():
                copy: Any = stack.enter_context(tempfile.TemporaryFile())
                pipe, file = file, copy
                shutil.copyfileobj(pipe, file)
                file.seek(0)
        gzipped = first_bytes(file, 2) == b"\x1f\x8b"
        yield cast(BinaryIO, stack.enter_context(gzip.open(file))) if gzipped else file


def first_bytes(file: BinaryIO, count: int = 1024) -> bytes:
    """Read the start of a file, and go back to it."""
    start = file.read(count)
    file.seek(0)
    return start


def marked_encoding(start: bytes) -> str | None:
    r"""Name the encoding that a file's byte order mark stands for, if it has one.

    >>> marked_encoding("a".encode("utf-16")), marked_encoding(b"a,b")
    ('utf-16', None)
    """
    return next((name for mark, name in BYTE_ORDER_MARKS.items() if start.startswith(mark)), None)


def kind_of_content(start: bytes) -> str | None:
    """Tell from a file's first bytes which of the SIGNATURES it has, if any.

    >>> kind_of_content(b'[{"id": 1}]'), kind_of_content(b"[id],[name]")
    ('JSON', None)
    """
    text = start.decode(marked_encoding(start) or "latin-1", "replace").lstrip("\ufeff")
    return next((kind for kind, pattern in SIGNATURES.items() if re.match(pattern, text)), None)


def is_utf8(file: BinaryIO) -> bool:
    """Tell whether all of a file is UTF-8 text, and not mere ASCII, and go back to its start."""
    try:
        texts = codecs.iterdecode(iter(lambda: file.read(1 << 20), b""), "utf-8")
        kinds = {"binary" if "\0" in text else "ascii" if text.isascii() else "utf-8" for text in texts}
        return kinds - {"ascii"} == {"utf-8"}
    except UnicodeError:
        return False
    finally:
        file.seek(0)


def decoded(file: BinaryIO, options: TextOptions) -> io.TextIOWrapper:
    """Read a file as text, with its line ends as they are. A byte order mark overrules the option `encoding`."""
    encoding = options.get("encoding")
    if encoding and is_shared(options, "encoding") and is_utf8(file):
        encoding = None  # it was meant for other files, and would garble this one
    try:
        return io.TextIOWrapper(file, marked_encoding(first_bytes(file, 4)) or encoding or "utf-8", newline="")
    except LookupError:
        raise UserError(f"there is no encoding {encoding!r}", "Give --encoding a name such as cp1252.") from None


@contextmanager
def reading_errors(place: str, file: io.TextIOWrapper | None = None) -> Iterator[None]:
    """Name the file whose bytes cannot be decoded or decompressed and, given the `file` itself, the line."""
    try:
        yield
    except UnicodeDecodeError as error:
        near = error.object[max(error.start - 30, 0) : error.end + 10]
        place += f", line {line}" if file and (line := undecodable_line(file)) else ""
        cause = f"this is not {file.encoding if file else error.encoding} text, near {near!r}"
        raise UserError(cause, ENCODING_REMEDY, place) from None
    except UnicodeError as error:
        raise UserError(str(error), ENCODING_REMEDY, place) from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise UserError(f"the file is cut short or damaged: {error}", place=place) from None


def undecodable_line(file: io.TextIOWrapper) -> int | None:
    """Read a file again to find the first line that is not in its encoding."""
    with suppress(UnicodeError, EOFError, OSError, zlib.error):
        file.seek(0)
        file.reconfigure(errors="surrogateescape")
        return next((number for number, line in enumerate(file, 1) if re.search("[\udc80-\udcff]", line)), None)
    return None
