"""Tells a table's rows from the titles, comments and notes around them. What could be data is never left out."""

import re
from collections import Counter
from collections.abc import Callable
from itertools import takewhile, zip_longest
from typing import NamedTuple

from utils.dates import moment_readings
from utils.errors import UserError
from utils.numerals import number_readings
from utils.options import TextOptions, comma_list, is_shared, meant_for_others, names_row, row_pattern
from utils.records import MAX_COLUMNS, TOO_WIDE, Layout, is_blank, shown_row

# A row, after the line on which it starts.
NumberedRow = tuple[int, list[str]]
# Shows the user a remark on how a file was read.
Note = Callable[[str], object]

# A field that is a number.
NUMBER_FIELD = re.compile(r"[-+(]?[$€£]?\d[\d.,]*[%)]?")
# A number that may head a column.
YEAR_FIELD = re.compile(r"(?:19|20)\d\d")
# How a comment starts, and how a database shell counts the rows below them.
REMARK = re.compile(r"#[#\s]|\(\d+ rows?( affected)?\)|\d+ rows? (in set|selected)")
# How many of a file's first rows are searched for its header.
HEAD_ROWS = 500


class Header(NamedTuple):
    """A table's column names, and where they were found."""

    names: list[str]
    line: int  # 0 if the file has none
    rows_above_data: int


def find_header(numbered: list[NumberedRow], layout: Layout, options: TextOptions, note: Note) -> Header:
    """Find the header among a file's first rows, not all blank, and show the rows that are left out."""
    rows, line, given = [row for _, row in numbered], options.get("header_line"), comma_list(options.get("columns"))
    if line or given:
        index = next(index for index, row in enumerate(rows) if not is_blank(row) and (line or not is_remark(row)))
    elif doubts_header(rows, index := header_index(rows)) and not options.get("header_rows"):
        cause = "it is unclear whether this is the header, a title above it, or a row with too many fields"
        remedy = (
            "Say which line is the header with --header-line. If it has two rows, give `--header-rows 2`."
            " If there is none, name the columns with --columns."
        )
        raise layout.error(numbered[index][0], cause, remedy)
    show_left_out(numbered[:index], "above the table", layout, note)
    if len(rows[index]) > MAX_COLUMNS:
        raise layout.error(numbered[index][0], *TOO_WIDE)
    if given and not line:
        return Header(given, 0, index)
    end = min(index + (options.get("header_rows") or 1), len(rows))
    if given and is_shared(options, "header_line") and is_like(rows[index], rows[index + 1 :]):
        remedy = "--header-line. If it has no header, give only --columns"
        raise meant_for_others("their header", remedy, layout.at(numbered[index][0]))
    if is_shared(options, "header_rows") and end > index + 1 and is_like(rows[end - 1], rows[end:]):
        raise meant_for_others("a part of their header", "--header-rows", layout.at(numbered[end - 1][0]))
    rulers = list(takewhile(lambda below: is_ruler(below[1]), numbered[end : end + 1]))
    show_left_out(rulers, "under the header", layout, note)
    return Header(given or joined_names(rows[index:end]), numbered[index][0], end + len(rulers))


def joined_names(rows: list[list[str]]) -> list[str]:
    """Make one name of each column's cells in a header. An upper cell also names the unnamed ones to its right.

    >>> joined_names([["", "2023", "", "2024"], ["area", "men", "women", "men"]])
    ['area', '2023 men', '2023 women', '2024 men']
    """
    if len(rows) == 1:
        return rows[0]
    names, previous = [], list[str]()
    for column in zip_longest(*rows, fillvalue=""):
        cells = list(map(str.strip, column))
        gaps = next((index for index, cell in enumerate(cells) if cell), 0)
        previous = previous[:gaps] + cells[len(previous[:gaps]) :]
        names.append(" ".join(dict.fromkeys(filter(None, previous))))
    return names


def show_left_out(numbered: list[NumberedRow], where: str, layout: Layout, note: Note) -> None:
    """Show each of some rows that are not data, unless it is blank."""
    for line, row in numbered:
        if not is_blank(row):
            text = shown_row(row[: filled_width(row)], layout.delimiter)
            note(f"{layout.place}, line {line}: left out, {where}: {text}")


def filled_width(row: list[str]) -> int:
    """Count a row's fields up to the last that is not blank.

    >>> filled_width(["", "a", " ", ""])
    2
    """
    return max((index + 1 for index, field in enumerate(row) if field.strip()), default=0)


def has_number(row: list[str]) -> bool:
    """Tell whether a row holds a number other than a year, as a row of data may and a header would not."""
    return any(NUMBER_FIELD.fullmatch(field) and not YEAR_FIELD.fullmatch(field) for field in map(str.strip, row))


def is_prose(row: list[str]) -> bool:
    """Tell whether a blank follows each of a row's delimiters, as it does the commas of a sentence."""
    return all(field.startswith(" ") for field in row[1 : filled_width(row)])


def is_remark(row: list[str]) -> bool:
    """Tell whether a row is surely a comment: a sentence after a # and a blank, or a count of the rows."""
    return filled_width(row) == 1 and bool(REMARK.match(row[0]))


def is_ruler(row: list[str]) -> bool:
    """Tell whether a row only underlines the header, as database shells do."""
    return "---" in "".join(row).replace("=", "-") and all(re.fullmatch(r"[-=+: ]{2,}|\+?", field) for field in row)


def field_class(field: str) -> str:
    """Sort a field as a number, a date, an address, plain text, or by the pattern of its digits.

    >>> field_class("1,200.50"), field_class("Tea"), field_class("3 Apr 2021")
    ('number', '', 'date')
    """
    if kind := moment_readings(field := field.strip())[0]:
        return kind
    if NUMBER_FIELD.fullmatch(field) or number_readings(field)[0]:
        return "number"
    if re.fullmatch(r"\S+@\S+\.\w+|https?://\S+", field):
        return "address"
    return re.sub(r"\d+", "9", field) if re.search(r"\d", field) else ""


def is_like(row: list[str], others: list[list[str]]) -> bool:
    """Tell whether a row has numbers, dates or codes, and just where one of some others has them.

    >>> is_like(["Tea", "2"], [["Jam", "15"]]), is_like(["item", "qty"], [["Jam", "15"]])
    (True, False)
    """
    classes = list(map(field_class, row))
    return any(classes) and any(classes == list(map(field_class, other)) for other in others)


def header_index(rows: list[list[str]]) -> int:
    """Find the header below any comments, titles and preamble. A table of one column has no titles.

    It is the first row with several values, unless the rows before a later one are a preamble.

    >>> header_index([["Sales", " August"], [], ["id", "item", "price"], ["1", "Gum", "2"]])
    2
    """
    filled = [index for index, row in enumerate(rows) if not is_blank(row)]
    filled = [index for index in filled if len(rows[index]) > 1 or not is_ruler(rows[index])] or filled
    filled = filled[leading_comments([rows[index] for index in filled]) :]
    wide = [index for index in filled if filled_width(rows[index]) > 1]
    below_blank = len(wide) > 1 and wide[0] - 1 not in filled
    if not wide or (2 * sum(len(rows[index]) > 1 for index in filled) < len(filled) and not below_blank):
        return filled[0]
    for count, index in enumerate(wide[1:30], 1):
        above, table = [rows[earlier] for earlier in wide[:count]], [rows[later] for later in wide[count : count + 2]]
        set_off = any(map(is_blank, rows[wide[count - 1] : index]))
        if is_preamble(above, table, set_off, is_one_block=wide[count - 1] - wide[0] < count):
            return index
    return wide[0]


def leading_comments(rows: list[list[str]]) -> int:
    """Count the comments above a table. A row that starts with # may instead be its header, or data.

    >>> leading_comments([["# by the till", " at noon"], ["#", "item"], ["1", "Tea"]])
    1
    """
    marked = list(takewhile(lambda row: row[0].startswith("#"), rows))
    if not (table := rows[len(marked) :]):
        return min(len(list(takewhile(is_remark, rows))), len(rows) - 1)
    width = Counter(map(len, table)).most_common(1)[0][0]
    has_own_header = not has_number(table[0]) and any(map(has_number, table[1:]))
    for index, row in enumerate(marked):
        is_comment = is_remark(row) or (len(row) > 1 and is_prose(row) and not is_prose(table[0]))
        if len(row) == width and not is_comment and not (has_own_header and row[0].startswith("# ")):
            return index
    return len(marked)


def is_preamble(above: list[list[str]], table: list[list[str]], set_off: bool, is_one_block: bool = True) -> bool:
    """Tell whether some rows of several fields are titles, or keys with their values, above a table's first two rows.

    They are `set_off` if a blank line follows them, and `is_one_block` if none stands among them.

    >>> table = [["day", "text", "amount"], ["03.04.2021", "Rent", "500"]]
    >>> is_preamble([["Account", "4711"], ["Owner", "Ann"]], table, set_off=True)
    True
    >>> is_preamble([["name", "city"], ["Ann", "Oslo"]], table, set_off=True)
    False
    """
    header, widest = table[0], max(map(filled_width, above))
    is_header = not has_number(header) and not (is_prose(header) and not is_prose(table[-1]))
    if len(table) < 2 or not is_header or len(table[1]) < filled_width(header):
        return False
    narrower = widest < filled_width(header)
    if all(sum(map(bool, map(str.strip, row))) == 1 for row in above):  # titles that are indented
        return sum(map(bool, map(str.strip, header))) > 2
    if all(row[0].rstrip().endswith(":") for row in above):  # keys, such as `Account:`
        return set_off or narrower
    if all(map(is_prose, above)) and not is_prose(header):  # sentences, which their commas have cut
        return (len(above) == 1 and set_off) or (len(above) <= 2 and narrower)
    classes = [field_class(row[1]) for row in above]
    is_table = is_one_block and len(above) > 1 and not classes[0] and len(set(classes[1:])) == 1
    are_pairs = 3 * sum(filled_width(row) == 2 for row in above) >= 2 * len(above)
    return set_off and narrower and (len(above) == 1 or (are_pairs and not is_table and not is_prose(header)))


def doubts_header(rows: list[list[str]], index: int) -> bool:
    """Tell whether the supposed header may be data below a real one, or only name groups of columns.

    >>> doubts_header([["price"], ["3", "50"]], 1), doubts_header([["name"], ["Lee", " Kim"]], 1)
    (True, True)
    >>> doubts_header([["Goods", "", "Money"], ["id", "item", "price"], ["1", "Gum", "2"]], 0)
    True
    """
    header, *below = rows[index : index + 3]
    if len(below) == 2 and len(below[0]) == len(header) and not all(map(str.strip, header[1 : filled_width(below[0])])):
        names = below[0][: filled_width(below[0])]
        if all(map(str.strip, names)) and not has_number(names) and has_number(below[1]):
            return True  # it has gaps, and the next row is a full header
    if all(map(is_blank, rows[:index])):
        return False
    is_spaced = len(header) > 1 and is_prose(header) and not any(map(is_remark, rows[:index]))
    return (len(rows[index - 1]) == 1 and is_spaced and not any(map(has_number, below))) or has_number(header)


def bare_letters(row: list[str]) -> str:
    """Reduce a row to what stays the same when a header comes again, as it does in files that were joined.

    >>> bare_letters(["Unit Price", "qty"]) == bare_letters(["unit_price", " QTY"])
    True
    """
    return re.sub(r"[\s_\ufeff]+", "", "\0".join(row)).casefold()


def check_header(header: list[str], line: int, rows: list[list[str]], layout: Layout) -> None:
    """Refuse a header that looks like the rows below it, since the file may have none and lose its first row."""
    names, letters = list(map(str.strip, header)), bare_letters(header)
    rows = [row for row in rows if not is_blank(row) and (len(names) == 1 or bare_letters(row) != letters)]
    for index, name in enumerate(names):
        below = [row[index].strip() for row in rows if index < len(row)]
        if YEAR_FIELD.fullmatch(name):
            is_data = bool(below) and all(map(YEAR_FIELD.fullmatch, below))
        elif kind := field_class(name):
            is_data = kind in map(field_class, below) if rows else kind == "number" or not re.search(r"[^\W\d]", name)
        else:  # as a category would, it comes again
            is_data = bool(name) and name in below
        if is_data:
            remedy = "If the file has no header, name its columns with --columns."
            remedy += f" If this is the header, give `--header-line {line}`."
            raise layout.error(line, f"this looks like data, not like a header, because of {name!r}", remedy)


def find_footer(numbered: list[NumberedRow], layout: Layout, options: TextOptions) -> int:
    """Find where the notes begin among a file's last rows: `footer_lines` from the end, or else by their look."""
    rows = [row for _, row in numbered]
    if (count := options.get("footer_lines")) is None:
        start = footer_start(rows, layout.width)
        while start < len(rows) and len(rows[start]) == layout.width and is_blank(rows[start]):
            start += 1  # it may be a row of empty values
        return start
    filled = [index for index, row in enumerate(rows) if not is_blank(row)]
    start = [0, *filled, len(rows)][max(len(filled) + 1 - count, 0)]
    if count and start < len(rows):  # if the footer is missing or short, a row of data takes its first line's place
        line, row = numbered[start := next((index for index in filled if index >= start), start)]
        if may_be_data(row, rows[:start], layout) and not names_row(options.get("not_data"), row):
            cause = f"the footer would start here, but {shown_row(row, layout.delimiter)} could be data"
            remedy = (
                f"If it is a note, add `--not-data {row_pattern(row)}`."
                " If this file has no notes, load it by itself, with `--footer-lines 0`."
            )
            raise layout.error(line, cause, remedy)
    return start


def may_be_data(row: list[str], above: list[list[str]], layout: Layout) -> bool:
    """Tell whether a row could belong to the table above it. It need not be like those rows, as it may be a bad one."""
    table = [other for other in above if not is_blank(other)]
    is_set_off = bool(table) and above[: len(table)] == table != above
    if is_blank(row) or is_remark(row) or (is_set_off and not is_like(row, table)):
        return False
    if len(row) == 1 < layout.width and not layout.pads:
        return False
    is_note = is_sentence(row, layout.width) or (filled_width(row) > 1 and " " in row[0].strip() and is_prose(row))
    return not is_note or any(map(is_prose, table))


def footer_start(rows: list[list[str]], width: int) -> int:
    """Find where the notes below a table begin, given its last rows.

    >>> footer_start([["Tea", "2"], [], ["Source: ledger", " page 4"], []], 2)
    1
    >>> footer_start([["Tea", "2"], ["Whole Milk", ""]], 2)
    2
    """
    ending = list(takewhile(lambda row: is_blank(row) or is_sentence(row, width), reversed(rows)))[::-1]
    if not ending:
        return len(rows)
    table = [row for row in rows[: len(rows) - len(ending)] if not is_blank(row)]
    if any(filled_width(row) == 1 or is_prose(row) for row in table):  # then rows of data look like notes
        ending = list(takewhile(lambda row: is_blank(row) or (is_remark(row) and width > 1), reversed(rows)))[::-1]
    # No sentence can be a value in a column that has no letters.
    no_letters = bool(table) and not any(re.search(r"[^\W\d]", row[0]) for row in table)
    for index, row in enumerate(ending):
        if is_blank(row) or is_remark(row) or (len(row) == 1 and ": " in row[0]) or no_letters:
            return len(rows) - len(ending) + index
    return len(rows)


def is_sentence(row: list[str], width: int) -> bool:
    """Tell whether a row reads as a note: several words in its first field alone, or after a label and a colon."""
    if width > 1 and len(row) == 1 and re.fullmatch("_{5,}", row[0]):  # the line above a table's footnotes
        return True
    if width == 1 or not re.search(r"[^\W\d]", row[0]) or not re.search(r"\S\s+\S|:|^[*#]", row[0]):
        return False
    return filled_width(row) == 1 or (is_prose(row) and bool(re.search(r":\s|^[*#]", row[0])))


def empty_file(layout: Layout, options: TextOptions) -> UserError:
    """Make the error for a file in which no header is found."""
    if (line := options.get("header_line") or 1) > 1:
        return UserError(f"there is no row at or after line {line}", "Check --header-line.", layout.place)
    return UserError("the file is empty", "A table needs at least a header.", layout.place)
