"""Words that tidy text."""

import re
from collections.abc import Iterable, Sequence

from utils.errors import UserError
from utils.records import Block, Layout, raw_rows

# Control characters, but for TAB and the line ends.
CONTROL_CHARS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")
# Invisible leftovers of editors and web pages: soft hyphens, zero-width spaces, direction and byte order marks.
JUNK_CHARS = re.compile("[\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]")


def reb(text: str) -> str:
    """Collapse each run of blanks into one, and drop those at either end.

    >>> reb("  ada   lovelace ")
    'ada lovelace'
    """
    return re.sub(" +", " ", text).strip(" ")


def allwhitetrim(text: str) -> str:
    r"""Drop white space of every kind from both ends.

    >>> allwhitetrim("\t ada lovelace\u00a0\r\n")
    'ada lovelace'
    """
    return text.strip()


def one_line(text: str) -> str:
    r"""Collapse each run of white space of any kind into one blank, and drop those at either end.

    >>> one_line(" a\tnovel\r\n  in a field ")
    'a novel in a field'
    """
    return " ".join(text.split())


def counted(count: int, thing: str) -> str:
    """Put a number before a noun.

    >>> counted(1, "row"), counted(1200, "row")
    ('1 row', '1,200 rows')
    """
    return f"{count:,} {thing}{'s' * (count != 1)}"


def aligned(lines: Sequence[Iterable[str]], longest: int = 32, whole: int = 0) -> str:
    r"""Lay rows of texts out in columns, each text on one line. After the first `whole`, they are cut to the `longest`.

    >>> print(aligned([["id", "item"], ["007", "Ice\nBag, large"]], 9))
    id   item
    007  Ice\nB...
    """
    visible = [[text if text.isprintable() else repr(text)[1:-1] for text in line] for line in lines]
    cells = [
        [text if at < whole or len(text) <= longest else f"{text[: longest - 3]}..." for at, text in enumerate(line)]
        for line in visible
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in cells)


def remove_controls(text: str) -> str:
    r"""Drop control characters, keeping TABs and line ends.

    >>> remove_controls("ring\a\tthe\0 bell\x1a")
    'ring\tthe bell'
    """
    return CONTROL_CHARS.sub("", text)


def remove_junk(text: str) -> str:
    r"""Drop control characters and invisible marks, keeping accents and the joiners that some scripts need.

    >>> remove_junk("\ufeffcaf\u00e9\u200b\0")
    'café'
    """
    return JUNK_CHARS.sub("", remove_controls(text))


def parsecsv(line: str, delimiter: str = ",") -> list[str]:
    """Split one row of CSV into its fields.

    >>> parsecsv('007,"Nuts, Salted",12" Sub')
    ['007', 'Nuts, Salted', '12" Sub']
    """
    rows = [row for _, row in raw_rows(Block(line, 1), Layout("the text", delimiter))]
    if len(rows) > 1:
        raise UserError(f"the text holds {len(rows)} rows, not one", "Read a whole table with open_table.")
    return rows[0] if rows else []


def repdqchars(text: str, old: str, new: str) -> str:
    """Replace a character only where it stands inside double quotes, which must be balanced.

    >>> repdqchars('1,"Nuts, Salted",2.50', ",", ";")
    '1,"Nuts; Salted",2.50'
    """
    if len(old) != 1 or old == '"':
        raise UserError(f"{old!r} cannot be replaced", "Give one character other than a double quote.")
    pieces = text.split('"')
    if len(pieces) % 2 == 0:
        raise UserError(f"the double quotes are unbalanced: the last is character {len(text) - len(pieces[-1])}")
    pieces[1::2] = [piece.replace(old, new) for piece in pieces[1::2]]
    return '"'.join(pieces)
