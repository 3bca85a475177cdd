"""Cuts delimited text into blocks of whole rows, and refuses those that are too large or that hide rows."""

import csv
import io
import re
from collections.abc import Iterator
from typing import TextIO

from utils.records import MAX_COLUMNS, MAX_ROW_CHARS, QUOTED_FIELD, TOO_WIDE, Block, Layout, count_lines

# About how many characters a block has. Smaller ones cost more to hand to workers, and larger ones to parse.
BLOCK_CHARS = 1 << 18
# A quoted field that stays on one line.
SHORT_FIELD = r'"[^"\r\n]*+(?:""[^"\r\n]*+)*+"'
# A comma as people write it: before a blank, at the end of a line, or between thousands.
PROSE_COMMA = r",\s|(?<=\d),(?=\d{3}\b)"
# Where in a block something is wrong, the cause, and a remedy.
BlockFault = tuple[int, str, str]


def spanning_fields(text: str, layout: Layout, start: int = 0) -> list[tuple[int, int]]:
    r"""List the start and end of each quoted field that spans lines. One that is never closed has the end -1.

    A quote within a field opens nothing.

    >>> spanning_fields('12" Sub,"a",1\n2,"b\nc",3\n4,"Big Sub', Layout(""))
    [(16, 21), (26, -1)]
    """
    within = rf"[^{re.escape(layout.delimiter)}\r\n]"
    next_quote = rf'[^"]*+(?:(?<!{within}){SHORT_FIELD}|(?<={within})")'
    next_field = rf'(?: *+{SHORT_FIELD}| *+(?!")){within}*+(?s:.|\Z)'  # slower, but it can see past blanks
    following = re.compile(rf'(?>(?:{next_field if layout.spaced else next_quote})*)[^"]*+({QUOTED_FIELD}|")')
    spans: list[tuple[int, int]] = []
    while found := following.match(text, start):
        if found[1] == '"':
            return [*spans, (found.start(1), -1)]
        spans.append(found.span(1))
        start = found.end()
    return spans


def hides_rows(text: str, start: int, end: int, layout: Layout) -> bool:
    r"""Tell whether a quoted field's lines would each be as wide as its row, if its two quotes were strays.

    >>> [hides_rows(f'1,"{field}",2', 2, len(field) + 4, Layout("")) for field in ("Sub,6\n3,Pie", "Sub, 6\n3, Pie")]
    [True, False]
    """
    mark, field = layout.delimiter, text[start:end]
    if not layout.spaced and field.count(mark) == field.count(f"{mark} "):
        return False  # that is prose
    inside = [line.count(mark) for line in re.split("[\r\n]", field) if line.strip()]
    if inside[1:-1] != [inside[0] + inside[-1]] * (len(inside) - 2) or not any(inside):
        return False
    before = text[max(start - (1 << 16), 0) : start].rpartition("\n")[2].rpartition("\r")[2]
    after = text[end : end + (1 << 16)].partition("\n")[0].partition("\r")[0]
    sides = [re.sub(SHORT_FIELD, "", side) for side in (before, after)]
    if [side.count(mark) for side in sides] != [inside[-1], inside[0]]:
        return False
    quotes_all = '"' in before + after and not "".join(sides).strip(mark)  # so its writer knows how to quote
    is_prose = mark == "," and not layout.spaced and "," not in re.sub(PROSE_COMMA, "", field)
    return not (quotes_all or is_prose or re.search(r'\w""|""\w', field[1:-1]))


def cut_blocks(file: TextIO, layout: Layout, line: int = 1, size: int = BLOCK_CHARS) -> Iterator[Block]:
    """Read a file in blocks of about `size` characters that never end inside a quoted field."""
    while text := file.read(size) + file.readline(MAX_ROW_CHARS):
        spans = spanning_fields(text, layout) if layout.quoted else []
        last_row = max(text.rfind("\n", 0, -2), text.rfind("\r", 0, -2)) + 1
        if spans and not 0 < spans[-1][1] <= last_row:
            last_row = spans[-1][0]  # that line starts inside a field
        for _ in range(MAX_COLUMNS):  # read on while the text ends inside a quoted field
            if not spans or spans[-1][1] > 0 or not (more := rest_of_field(file, last_row + MAX_ROW_CHARS - len(text))):
                break
            text += more
            spans[-1:] = spanning_fields(text, layout, spans[-1][0])
        if fault := size_fault(text, last_row, layout) or content_fault(text, spans, layout):
            offset, cause, remedy = fault
            raise layout.error(line + count_lines(text[:offset]), cause, remedy)
        yield Block(text.removesuffix("\x1a"), line)  # DOS programs end a file with Ctrl-Z
        line += count_lines(text)


def requoted_blocks(file: TextIO, layout: Layout, line: int, quote: str, escape: str) -> Iterator[Block]:
    r"""Read a file that has another quote or an escape character, and give blocks in the usual quoting.

    >>> next(requoted_blocks(io.StringIO(r"'O\'Neil, A',C:\temp"), Layout(""), 1, "'", "\\")).text
    '"O\'Neil, A",C:\\temp\r\n'
    """
    lines = iter(lambda: file.readline(MAX_ROW_CHARS), "")
    if escape:  # the standard parser would drop one that escapes nothing, as in a Windows path
        mark, special = re.escape(escape), re.escape(f'{escape}{quote}{layout.delimiter}"\r\n')
        escaped = re.compile(f"({mark}[{special}])|{mark}")
        lines = (escaped.sub(lambda found: found[1] or escape * 2, text) for text in lines)
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARS))
    rows = csv.reader(lines, delimiter=layout.delimiter, quotechar=quote, escapechar=escape or None, strict=True)
    first_line, next_line = line, line
    while True:
        text = io.StringIO(newline="")
        try:
            for row in rows:
                csv.writer(text, delimiter=layout.delimiter).writerow(row)
                next_line = first_line + rows.line_num
                if text.tell() > BLOCK_CHARS:
                    break
        except csv.Error as error:
            raise layout.error(next_line, f"the quoting is broken: {error}", "Check --quote and --escape.") from None
        if not text.tell():
            return
        if fault := content_fault(text.getvalue(), [], layout):
            raise layout.error(line + count_lines(text.getvalue()[: fault[0]]), *fault[1:])
        yield Block(text.getvalue(), line)
        line = next_line


def rest_of_field(file: TextIO, room: int) -> str:
    """Read on from inside a quoted field, through the line that closes it, but at most `room` characters."""
    lines = io.StringIO(newline="")
    while room > 0 and (line := file.readline(room)):
        room -= lines.write(line)
        if '"' in line and '"' in line.replace('""', ""):
            break
    return lines.getvalue()


def size_fault(text: str, last_row: int, layout: Layout) -> BlockFault | None:
    """Find whether the last row of a block, the only one that can be huge, is too long or too wide to parse."""
    if len(text) - last_row >= MAX_ROW_CHARS:
        return last_row, f"a row has over {MAX_ROW_CHARS:,} characters", "Is a quote never closed?"
    mark, quoted = re.escape(layout.delimiter), f'(?: *+{QUOTED_FIELD}|(?! *"))' if layout.quoted else ""
    if re.compile(rf"(?:{quoted}[^{mark}\r\n]*+{mark}){{{MAX_COLUMNS}}}").match(text, last_row):
        return last_row, *TOO_WIDE
    return None


def content_fault(text: str, spans: list[tuple[int, int]], layout: Layout) -> BlockFault | None:
    """Find what the standard parser would take without a word, given a block's `spanning_fields`."""
    if "\0" in text:
        return text.index("\0"), "there is a NUL character", "The file is damaged or not text, or it needs --encoding."
    for start, end in spans:
        if layout.checks_strays and end > 0 and hides_rows(text, start, end, layout):
            cause = "a quoted field spans lines that look like whole rows, so its two quotes may be strays"
            return start, cause, "If it is one field, give --quoted. If no field is quoted, give --no-quoted."
    return None
