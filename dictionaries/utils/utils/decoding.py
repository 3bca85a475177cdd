"""Turns a file's bytes into text, or refuses a file whose encoding is in doubt."""

import codecs
import gzip
import io
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO, cast

from utils.errors import UserError, file_errors

# The encodings among which a file's is guessed. A shorter list takes the others for Windows-1252, and garbles them.
KNOWN_ENCODINGS = """
    utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 cp1250 cp1251 cp1252 cp1253 cp1254 cp1255 cp1256 cp1257
    iso8859-2 iso8859-15 cp850 cp852 cp866 cp874 koi8-r mac-roman cp932 cp949 euc_jis_2004 gb18030 big5hkscs
""".split()
# Windows-1252 text that would be nonsense in another code page. A few such characters are too little for statistics.
SURELY_WESTERN = r"""(?x)
    (?<![A-Za-z\x80-\uffff]) [£€¥¢©§±×½¼¾°•–—\xa0] (?![A-Za-z\x80-\uffff])  # a sign that is in no word
  | (?<=[ -~]) (?: [®™²](?![A-Za-z\x80-\uffff]) | °(?=[CF]\b) | µ(?=[glm]\b) | (?<=[Nn])[º°] )  # a mark or a unit
  | (?<=[A-Za-z]) ’ (?=[st]\b|[A-Z])                          # Ann's, O'Neil
  | (?<=[a-z]) [äéóöü] | (?<=[A-Z]) [äéóöü] (?=[a-z])         # letters that all of Windows' Latin pages share
  | (?<=[aeiou])ñ(?=[aeiou]) | ç[ãõú] | Ç[ÃÕÚ]                # Spanish and Portuguese
  | (?<=[ao])ë | (?<=[ao])ï(?=v|s\b) | è(?=s\b)               # French and Dutch
  | (?<=[ ,;"int])à\b | (?<=[fu])è\b                          # French and Italian
  | (?i:(?<=[b-df-hj-np-t])) (?: ò\b | ø(?=[df-hj-np-v]) )    # Italian, Danish and Norwegian
"""  # noqa: RUF001
# What Turkish, and the accents of Mac and DOS files, look like in Windows-1252, for which statistics may take them.
HARDLY_WESTERN = r"[ÐÝÞðýþ]|[a-z][ŽŸÕ]|[A-Z][ŽŸ][a-z]|[a-z][cr]’[an]\b|\b[µç][lv][a-z]"  # noqa: RUF001
# What to do about a file whose encoding is in doubt.
ENCODING_REMEDY = "Name its encoding with --encoding, or save it as UTF-8."


@contextmanager
def open_bytes(path: Path | str) -> Iterator[BinaryIO]:
    """Open a file, gzipped or not, so that it can be read more than once. A pipe is copied first."""
    with ExitStack() as stack:
        with file_errors(path):
            file: BinaryIO = stack.enter_context(open(path, "rb"))
            if not file.seekable():
                pipe, file = file, stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(pipe, file)
                file.seek(0)
            gzipped = file.read(2) == b"\x1f\x8b"
            file.seek(0)
        yield cast(BinaryIO, stack.enter_context(gzip.open(file))) if gzipped else file


def telling_bytes(file: BinaryIO) -> bytes:
    """Collect the first lines that are not ASCII, so that a late accent is seen. Of UTF-16, take the start."""
    chunk, sample = file.read(1 << 16), b""
    if b"\0" in chunk:
        return chunk
    while chunk and len(sample) < 1 << 16:
        if not (chunk := chunk + file.readline(1 << 20)).isascii():
            sample += b"".join(line for line in chunk.splitlines(keepends=True) if not line.isascii())
        chunk = file.read(1 << 16)
    return sample


def is_utf8(content: bytes) -> bool:
    """Tell whether some bytes are valid UTF-8."""
    return content.decode(errors="ignore").encode() == content


def guess_encoding(file: BinaryIO, place: str) -> str:
    """Tell whether a file is Unicode or Windows-1252. If another code page is likelier, refuse with both readings."""
    sample = telling_bytes(file)
    file.seek(0)
    if not sample or (b"\0" not in sample and any(map(is_utf8, sample.splitlines()))):
        return "utf-8"  # chardet would take a mixture for one code page; the reader names the line that differs
    import chardet

    guess = chardet.detect(sample, include_encodings=KNOWN_ENCODINGS, no_match_encoding=None)
    if guess["encoding"] is None:
        raise UserError("this does not look like text", ENCODING_REMEDY, place)
    if (name := codecs.lookup(guess["encoding"]).name).startswith("utf"):
        return name
    for line in sample.splitlines():
        western = line.decode("cp1252", "replace")
        doubtful = re.sub(SURELY_WESTERN, " ", western)
        if doubtful.encode("cp1252", "replace").decode(name, "replace") != doubtful:
            readings = f"{line.decode(name, 'replace')[:80]!r} in {name}, and {western[:80]!r} in cp1252"
            raise UserError(f"its encoding is unclear: a line reads {readings}", ENCODING_REMEDY, place)
        if re.search(HARDLY_WESTERN, doubtful):
            cause = f"its encoding is unclear: a line reads {western[:80]!r} in cp1252, so it may be"
            raise UserError(f"{cause} cp1254, cp850 or mac-roman", ENCODING_REMEDY, place)
    return "cp1252"


def decoded(file: BinaryIO, encoding: str | None, place: str) -> io.TextIOWrapper:
    """Read a file as text, with its line ends as they are. Without an encoding, one is guessed."""
    try:
        return io.TextIOWrapper(file, encoding or guess_encoding(file, place), newline="")
    except LookupError:
        raise UserError(f"there is no encoding {encoding!r}", "Give --encoding a name such as cp1250.") from None
