"""Tells whether a new table's columns would be named by a header, or by a row of data."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from utils.errors import UserError
from utils.framing import YEAR_FIELD, is_like

from etl.lookalikes import name_words
from etl.spool import Spool, shown_row
from etl.survey import NULL_MARKERS
from etl.values import as_text

# Words that name a column far more often than they fill one.
HEADER_WORDS = frozenset(
    """account address answer area author brand category city class code color colour column comment company contact
    country currency customer date department description email employee field file firstname gender group id item key
    kind label language lastname level location manager name note notes number owner path place product question region
    role source state status subject supplier surname tag term text title town type unit user
    username value vendor abteilung artikel beschreibung bezeichnung firma kategorie kunde nachname ort stadt
    vorname wert adresse client nom pays prénom produit ville apellido ciudad cliente nombre país producto città cognome
    nome cidade naam plaats""".split()
)


def case_of(text: str) -> tuple[bool, ...]:
    """Tell whether a text starts with a small letter or a capital, and whether it has only capitals."""
    return text[:1].islower(), text[:1].isupper(), text.isupper()


def names_column(name: str, texts: Sequence[str], usual_case: tuple[bool, ...] | None) -> bool:
    """Tell whether a text is unlike the values below it, in a way that a row of data would hardly be.

    >>> names_column("fruit", ["Fig"], case_of("fruit")), names_column("City", ["Oslo"], case_of("City"))
    (True, False)
    """
    if name in NULL_MARKERS or not texts:
        return False
    if case_of(name) == usual_case and usual_case not in map(case_of, texts):
        return True
    if "_" in name and "_" not in "".join(texts):
        return True
    for mark in (r"\d", "@|://", r"(?:\S+\s+){4}"):
        if 2 * len(list(filter(re.compile(mark).search, texts))) > len(texts) and not re.search(mark, name):
            return True
    if 2 * sum(text[-1].isdigit() for text in texts) > len(texts):  # `check_header` has judged such columns
        return True
    is_category = 10 * len(set(texts)) <= len(texts) and min(Counter(texts).values()) > 1  # a value would come again
    lengths = set(map(len, texts))
    return is_category or (len(texts) > 4 and len(lengths) == 1 and len(name) not in lengths)


def has_usual_names(texts: Mapping[str, Sequence[str]]) -> bool:
    """Tell whether the first name, or most, have a usual word for a column that the values below them lack.

    >>> has_usual_names({"Name": ["Ann"], "Pet": ["Cat"]}), has_usual_names({"Mexico City": ["Kansas City"]})
    (True, False)
    """
    usual = [name for name, below in texts.items() if name_words(name) & HEADER_WORDS - name_words(" ".join(below))]
    return 2 * len(usual) > len(texts) or next(iter(texts)) in usual


def check_word_header(spool: Spool) -> None:
    """Refuse a source whose header is in no way unlike its rows, since a new table would lose its first row to it."""
    if not spool.parts or not spool.parts[0].rows:
        return
    columns = (cells := spool.parts[0].cells()).columns()
    names = [name for name in columns if not re.fullmatch(r"column_\d+", name)]
    cases = Counter(map(case_of, names))
    usual_case = next((case for case, count in cases.items() if 2 * count > len(names)), None)
    texts = {name: [text for value in columns[name][:500] if (text := as_text(value).strip())] for name in names}
    are_letters = all(len(name) == 1 for name in names)
    if not (
        are_letters or has_usual_names(texts) or any(names_column(name, texts[name], usual_case) for name in names)
    ):
        line = max(cells.lines()[0] - 1, 1)
        remedy = f"If it is the header, give `--header-line {line}`. If there is none, name the columns with --columns."
        raise UserError(f"{shown_row(columns)} may be the header, or the first row", remedy, spool.at(line))


def check_shared_header(spool: Spool, line: int) -> None:
    """Refuse a row of data on the line where other files have their header, since the rows above it would be lost."""
    cells = spool.parts[0].cells()
    names = ["" if YEAR_FIELD.fullmatch(name) else re.sub(r"^column_\d+$|_\d+$", "", name) for name in cells.names]
    if line > 1 and is_like(names, [list(map(as_text, row)) for row in cells.lists()[:500]]):
        cause = "other files have their header here, but this looks like data"
        raise UserError(cause, "Load this file by itself, with its own --header-line.", spool.at(line))
