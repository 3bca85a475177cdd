"""Finds the delimiter and the quoting of delimited text from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Callable

from utils.records import QUOTED_FIELD, Layout, split_rows

# The delimiters that are found if they cut most lines.
DELIMITERS = ",;\t|"
# Those that are found only if they cut every line evenly.
RARE_DELIMITERS = "~^:¦\x01\x1f"


def likely_delimiters(sample: str) -> list[str]:
    """List the delimiters that cut most lines evenly, or else those that are in most lines, or else in the first."""
    quoted = rf'(?<![^{DELIMITERS}\r\n ])"(?:[^"]++|"")*+"?'  # the sample may end within one
    text = re.sub(quoted, "_", sample).replace("\r\n", "\n").replace("\r", "\n").strip()
    lines = [line for line in text.split("\n") if line.strip()]
    lines = [line for line in lines if not re.match(r"#(\s|$)", line)] or lines
    below_titles = re.split(r"\n *\n", text)[-1].split("\n")  # which may outnumber the rows of a small table

    def fitting(lines: list[str], measure: Callable[[list[int]], int]) -> list[str]:
        shapes = {mark: Counter(line.count(mark) for line in lines if mark in line) for mark in DELIMITERS}
        return [mark for mark, shape in shapes.items() if 2 * measure([0, *shape.values()]) > len(lines)]

    found = fitting(lines, max) or fitting(lines, sum) or even_delimiters(lines)
    found = [mark for mark in found if any(mark in line.rstrip().rstrip(mark) for line in lines)] or found
    return found or (len(below_titles) > 1 and fitting(below_titles, max)) or fitting(lines[:1], sum)


def even_delimiters(lines: list[str]) -> list[str]:
    """List the rare delimiters that each of several lines has equally often, and not as prose, a time or a URL has.

    >>> even_delimiters(["id~item", "1~Tea"]), even_delimiters(["Note: a", "Note: b"])
    (['~'], [])
    """
    lines = [re.sub(r":[ /]|\b\d\d?:\d\d\b", "", line) for line in lines]
    counts = {mark: {line.count(mark) for line in lines} for mark in RARE_DELIMITERS}
    return [mark for mark, found in counts.items() if len(lines) > 1 and len(found) == 1 and 0 not in found]


def has_commas_in_values(sample: str, likely: list[str]) -> bool:
    r"""Tell whether commas only stand in prose or numbers, and each line that has one also has another delimiter.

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
    has_spaced_names = re.match(r"""(["'])[^"'\r\n]*\1 \1""", sample)  # as R's write.table has
    likely = likely_delimiters(sample) or [" " if has_spaced_names else ","]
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


def sniff_quoting(sample: str, delimiter: str) -> tuple[str, str]:
    r"""Find the quote and the escape character, which is "" if quotes are doubled.

    >>> sniff_quoting("'id','name'\n'1','Lee'\n", ","), sniff_quoting('id,folder\n1,"C:\\"\n', ",")
    (("'", ''), ('"', ''))
    """
    within = rf"[^{re.escape(delimiter)}\r\n]"
    singles = re.search(rf"(?<!{within})'[^\r\n]*'(?!{within})", sample) and not re.search(rf'(?<!{within})"', sample)
    if not singles and not (re.search(rf'\\["{re.escape(delimiter)}]', sample) and is_irregular(sample, delimiter)):
        return '"', ""
    import clevercsv

    dialect = clevercsv.Sniffer().sniff(sample[: 1 << 15].replace("\0", ""), delimiters=[delimiter])
    quote = "'" if singles and dialect and dialect.quotechar == "'" else '"'
    return quote, "\\" if dialect and dialect.escapechar == "\\" else ""


def is_irregular(sample: str, delimiter: str) -> bool:
    """Tell whether the usual quoting fails on some lines, or cuts them into rows of several widths."""
    try:
        return len({len(row) for row in split_rows(sample, Layout("", delimiter)) if len(row) > 1}) > 1
    except csv.Error as error:
        return "end of data" not in str(error) or len(sample) < 1 << 14  # a sample may end within a field
