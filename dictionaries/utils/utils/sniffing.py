"""Finds a table's delimiter, quoting and header from its first lines."""

import re
from collections import Counter
from collections.abc import Callable
from itertools import islice, pairwise

from utils.errors import UserError
from utils.records import QUOTED_FIELD, Block, Layout, is_blank, raw_rows

# The delimiters that are found without being named.
DELIMITERS = ",;\t|"
# A field that is a number, and not a year, which might head a column.
NUMBER_FIELD = re.compile(r"(?!(?:19|20)\d\d$)[-+$€£]?\d[\d.,]*%?")


def first_rows(block: Block, layout: Layout) -> list[tuple[int, list[str]]]:
    """List a block's first rows with their lines, as far as they can be read."""
    rows = []
    try:
        for row in islice(raw_rows(block, layout), 200):
            rows.append(row)
    except UserError:
        pass  # it is met again, and reported, when the table is read
    return rows


def likely_delimiters(sample: str) -> list[str]:
    """List the delimiters that cut most lines evenly, or else those that are in most lines, or else in the first."""
    quoted = rf'(?<![^{DELIMITERS}\r\n ])"(?:[^"]++|"")*+"?'  # the sample may end within one
    text = re.sub(quoted, "_", sample).replace("\r\n", "\n").replace("\r", "\n").strip()
    lines = [line for line in text.split("\n") if line.strip()]
    below_titles = re.split(r"\n *\n", text)[-1].split("\n")  # which may outnumber the rows of a small table

    def fitting(lines: list[str], measure: Callable[[list[int]], int]) -> list[str]:
        shapes = {each: Counter(line.count(each) for line in lines if each in line) for each in DELIMITERS}
        return [each for each, shape in shapes.items() if 2 * measure([0, *shape.values()]) > len(lines)]

    found = fitting(lines, max) or fitting(lines, sum)
    return found or (len(below_titles) > 1 and fitting(below_titles, max)) or fitting(lines[:1], sum)


def has_commas_in_values(sample: str, likely: list[str]) -> bool:
    r"""Tell whether commas are all those of prose or numbers, and another likely delimiter is in each line with one.

    >>> has_commas_in_values("name;price, EUR\nGum;0,99\n", [",", ";"])
    True
    """
    lines = [line for line in sample.splitlines() if "," in line]
    shared = any(all(other in line for line in lines) for other in likely if other != ",")
    return shared and not re.search(r",(?! |(?<=\d,)\d)", sample)


def sniff_delimiter(sample: str) -> str:
    r"""Find the delimiter of a table from its first lines. With none, it is a comma.

    >>> sniff_delimiter("item;price\nCola;1,25\nGum;0,99\n")
    ';'
    """
    likely = likely_delimiters(sample) or [","]
    if "," in likely and has_commas_in_values(sample, likely):
        likely.remove(",")
    if len(likely) == 1:
        return likely[0]
    import clevercsv  # only now, as it takes longer to import than most files take to read

    # It fails on a NUL, which the reader will name with its line.
    dialect = clevercsv.Sniffer().sniff(sample[: 1 << 15].replace("\0", ""), delimiters=likely)
    return (dialect and dialect.delimiter) or likely[0]


def has_plain_quotes(sample: str) -> bool:
    r"""Tell whether a TAB file's quotes are ordinary characters: a field starts with one, yet goes on after its pair.

    >>> has_plain_quotes('1\t"Big" Sub\n'), has_plain_quotes('1\t"a ""Big"" Sub"\n')
    (True, False)
    """
    return any(found[1] for found in re.finditer(rf"(?<![^\t\r\n]){QUOTED_FIELD}([^\t\r\n]?)", sample))


def has_spaced_quotes(sample: str, delimiter: str) -> bool:
    """Tell whether blanks stand between a delimiter and a quoted field, as in a file that was typed.

    >>> has_spaced_quotes('1, "Nuts, Salted"', ","), has_spaced_quotes('1,"Nuts, ""Salted"" too"', ",")
    (True, False)
    """
    within = rf"[^{re.escape(delimiter)}\r\n]"
    return any(found[1] for found in re.finditer(rf"(?<!{within})( *){QUOTED_FIELD}(?!{within})", sample))


def filled_width(row: list[str]) -> int:
    """Count a row's fields up to the last that is not blank."""
    return max((index + 1 for index, field in enumerate(row) if field.strip()), default=0)


def has_number(row: list[str]) -> bool:
    """Tell whether a row holds a number, as a row of data may and a header would not."""
    return any(NUMBER_FIELD.fullmatch(field.strip()) for field in row)


def is_prose(row: list[str]) -> bool:
    """Tell whether a blank follows each of a row's delimiters, as it does the commas of a sentence."""
    return all(field.startswith(" ") for field in row[1:])


def header_index(rows: list[list[str]]) -> int:
    """Find the header among a file's first rows, not all blank, below any titles.

    A title has only its first field filled, or is set off by a blank row and is prose or narrower than the table.
    If most rows have no delimiter, the table has one column and no titles.

    >>> header_index([["Sales", " August"], [], ["id", "item", "price"], ["1", "Gum", "2"]])
    2
    """
    widths = [filled_width(row) for row in rows]
    filled = [index for index, width in enumerate(widths) if width]
    wide = [index for index in filled if widths[index] > 1]
    below_blank = len(wide) > 1 and wide[0] - 1 not in filled
    if not wide or (2 * sum(len(rows[index]) > 1 for index in filled) < len(filled) and not below_blank):
        return filled[0]
    return below_wide_titles(rows, widths, wide)


def below_wide_titles(rows: list[list[str]], widths: list[int], wide: list[int]) -> int:
    """Choose the header from the rows that have several fields: the first, unless a later one is set off from it."""
    for above, index in pairwise(wide):
        if has_number(rows[above]) and not rows[above][0].rstrip().endswith(":"):
            break  # that is data, and no title
        after_prose = is_prose(rows[above]) and not is_prose(rows[index])
        if 0 in widths[above:index] and (widths[index] > max(widths[:index]) or after_prose):
            return index
    return wide[0]


def heads_groups(rows: list[list[str]]) -> bool:
    """Tell whether the first row only names groups of columns, with gaps that a full row of names below it fills.

    >>> heads_groups([["Goods", "", "Money"], ["id", "item", "price"], ["1", "Gum", "2"]])
    True
    """
    if len(rows) < 3 or len(rows[0]) != len(rows[1]):
        return False
    gaps = not all(map(str.strip, rows[0][1:]))
    return gaps and all(map(str.strip, rows[1])) and not has_number(rows[1]) and has_number(rows[2])


def doubts_header(rows: list[list[str]], index: int) -> bool:
    r"""Tell whether the row below the supposed titles may be data, so that the first "title" is the header.

    >>> doubts_header([["price"], ["3", "50"]], 1), doubts_header([["name"], ["Lee", " Kim"]], 1)
    (True, True)
    """
    if all(map(is_blank, rows[:index])):
        return False
    return (len(rows[index - 1]) == 1 and is_prose(rows[index])) or has_number(rows[index])
