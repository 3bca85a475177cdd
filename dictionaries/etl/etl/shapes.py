"""Tells a report's rows apart by their look: their gaps, their words and digits, and their labels.

A row's *shape* is the set of columns in which it is unlike the usual row. Most rows of data have the empty shape.
"""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from etl.values import as_text

# The columns in which a row is unlike the usual ones.
Shape = frozenset[int]

# What a shape has, as if it were a column, if one of the row's values says "total".
LABELLED = -1
# Labels that give a total away where arithmetic cannot, as when figures are withheld. None is needed otherwise.
TOTAL_LABEL = re.compile(
    r"(?i)\W*(?:grand |sub[ -]?|zwischen|end)?(?:total[estn]?|totaal|sum(?:m?[ae])?|so(?:mm?[ae])"
    r"|gesamt(?:summe|ergebnis)?|insgesamt|razem|celkem|toplam|yhteensä|összesen|i alt"
    r"|итого|всего"
    r"|[\u5408\u603b\u7dcf\u5c0f][\u8ba1\u8a08]|[\ud569\ucd1d]\uacc4)\W*"  # Chinese, Japanese and Korean
)
# Labels of a last row that cannot always be worked out from the others, as a weighted average cannot.
SUMMARY_LABEL = re.compile(
    r"(?i)\W*(?:average|avg|mean|median|(?:records? |rows? )?count|trailer|eof|end of \w+"
    r"|durchschnitt|mittelwert|moyenne|promedio)[\W\d]*"
)
# Labels of a statement's first or last row, whose amount is no payment.
BALANCE_LABEL = re.compile(
    r"(?i)\W*(?:(?:opening|closing|beginning|starting|ending|previous) balance|balance (?:brought|carried) forward"
    r"|(?:anfangs|end|schluss|alter |neuer )(?:saldo|kontostand)|(?:ancien|nouveau) solde|saldo (?:inicial|final))\b"
)


def cell_class(value: Any) -> str:
    """Sort a value as "", `digits` or `words`.

    >>> [cell_class(value) for value in (None, "2021-04-03", "($2.50)", "Sum of 2021")]
    ['', 'digits', 'digits', 'words']
    """
    text = "" if value in ("NULL", "\\N") else as_text(value).strip()  # as SQL's ROLLUP leaves its gaps
    return text and ("digits" if re.match(r"\W{0,3}\d", text) else "words")


def has_label(row: Sequence[Any]) -> bool:
    """Tell whether one of a row's values says that it is a total."""
    return any(TOTAL_LABEL.fullmatch(value) for value in row if isinstance(value, str))


def total_word(value: Any) -> str:
    """Give the part of a value that says "total", with a star for a name after or before it.

    >>> [total_word(value) for value in ("Sub total", "Total north", "East Total", "Tea", 2)]
    ['Sub total', 'Total *', '* Total', '', '']
    """
    if not isinstance(value, str) or not (words := value.split()):
        return ""
    parts = {value: value, words[0]: f"{words[0]} *", words[-1]: f"* {words[-1]}"} if len(words) > 1 else {value: value}
    return next((label for part, label in parts.items() if TOTAL_LABEL.fullmatch(part)), "")


def first_value(row: Sequence[Any]) -> str:
    """Give a row's first value that is not blank, as text."""
    return next(filter(None, (as_text(value).strip() for value in row)), "")


def starts_with_label(row: Sequence[Any]) -> bool:
    """Tell whether a row's first value says that it is a total."""
    return bool(TOTAL_LABEL.fullmatch(first_value(row)))


def starts_with_summary(row: Sequence[Any]) -> bool:
    """Tell whether a row's first value says that it is an average, a count or the like."""
    return bool(SUMMARY_LABEL.fullmatch(first_value(row)))


def has_balance_label(row: Sequence[Any]) -> bool:
    """Tell whether one of a row's values says that it is a statement's opening or closing balance."""
    return any(BALANCE_LABEL.match(as_text(value)) for value in row)


def have_labels(rows: Sequence[Sequence[Any]]) -> bool:
    """Tell whether each of some rows speaks of a total, an average, a balance or the like."""
    return all(any(map(total_word, row)) or starts_with_summary(row) or has_balance_label(row) for row in rows)


def look_of(row: Sequence[Any]) -> str:
    """Describe a row by what the same total would have in another day's file: its gaps and its label.

    >>> look_of(["East Total", None, "12.50"]), look_of(["East", "Tea", "12.50"])
    ('* total,,digits', 'words,words,digits')
    """
    return ",".join(total_word(value).strip().casefold() or cell_class(value) for value in row)


def is_same_look(one: str, other: str) -> bool:
    """Tell whether two looks are the same, but for columns that one of their files has gained.

    >>> is_same_look("total,,digits", "total,,digits,"), is_same_look("total,,digits", "total,words,digits")
    (True, False)
    """
    shorter, longer = sorted((one.split(","), other.split(",")), key=len)
    for cell in longer:
        if shorter[:1] == [cell]:
            del shorter[0]
    return not shorter


def usual_classes(rows: Sequence[Sequence[Any]]) -> list[str]:
    """Find the class of each column's values. A column that is mostly empty has none.

    >>> usual_classes([["A", "x", 1, ""], ["Total", "", 1, ""]])
    ['words', 'words', 'digits', '']
    """
    counted = [Counter(filter(None, map(cell_class, column))).most_common(1) for column in zip(*rows, strict=True)]
    return [counts[0][0] if counts and 3 * counts[0][1] >= len(rows) else "" for counts in counted]


def shape_of(row: Sequence[Any], usual: list[str]) -> Shape:
    """Find where a row has a gap that others fill, or words where they have digits."""
    classes = enumerate(zip(usual, map(cell_class, row), strict=True))
    odd = [index for index, (wanted, found) in classes if wanted and found != wanted and found != "digits"]
    return frozenset([*odd, LABELLED] if has_label(row) else odd)


def marks_of(row: Sequence[Any]) -> set[tuple[int, object]]:
    """List by column what a row may share with others of its kind: a gap, an indent, capitals, or a word."""
    texts = [(at, text) for at, text in enumerate(map(as_text, row)) if cell_class(text) != "digits"]
    looks = {(at, (bool(text), len(text) - len(text.lstrip()), text.isupper())) for at, text in texts}
    return {*looks, *((at, word) for at, text in texts for word in text.split())}


def are_marked_apart(some: Sequence[Sequence[Any]], others: Sequence[Sequence[Any]]) -> bool:
    """Tell whether several rows have a mark in common that none of the others has.

    >>> are_marked_apart([["N kokku"], ["S kokku"]], [["Tea"]]), are_marked_apart([["Gum"], ["Jam"]], [["Tea"]])
    (True, False)
    """
    return len(some) > 1 and bool(set.intersection(*map(marks_of, some)).difference(*map(marks_of, others)))
