"""Tells whether a new table's columns would be named by a header, or by a row of data."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from utils.errors import UserError
from utils.framing import YEAR_FIELD, is_like
from utils.options import meant_for_others
from utils.records import shown_row

from etl.spool import Spool
from etl.survey import NULL_MARKERS
from etl.values import as_text

# Words that name a column far more often than they fill one.
HEADER_WORDS = frozenset(
    """account address answer area brand category city class code color colour column comment company country
    currency date department description email field file firstname gender group id item key kind label
    language lastname level location name note notes number path place product question region role source
    state status subject surname tag term text title town type unit username value abteilung artikel
    beschreibung bezeichnung firma kategorie nachname ort stadt vorname wert adresse nom pays prénom produit
    ville apellido ciudad nombre país producto città cognome nome cidade naam plaats""".split()
)
# These may also be what someone is, though seldom in the first column.
ROLE_WORDS = frozenset(
    "author client cliente contact customer employee kunde manager owner supplier user vendor".split()
)


def name_words(name: str) -> set[str]:
    """Split a column's name into its words.

    >>> sorted(name_words("orderDate_2"))
    ['date', 'order']
    """
    return set(re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))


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
    for mark in (r"\d", "@|://", r"(?:\S+\s+){4}"):  # digits, addresses, sentences
        if 2 * len(list(filter(re.compile(mark).search, texts))) > len(texts) and not re.search(mark, name):
            return True
    if 2 * sum(text[-1].isdigit() for text in texts) > len(texts):  # `check_header` has judged such columns
        return True
    is_category = 10 * len(set(texts)) <= len(texts) and min(Counter(texts).values()) > 1  # a value would come again
    lengths = set(map(len, texts))
    return is_category or (len(texts) > 4 and len(lengths) == 1 and len(name) not in lengths)


def has_usual_names(texts: Mapping[str, Sequence[str]]) -> bool:
    """Tell whether a name has a usual word for a column, which the values below it lack.

    >>> [has_usual_names({"Ann": ["Bob"], name: ["Kansas Town"]}) for name in ("City", "Manager", "Cape Town")]
    [True, False, False]
    """
    own_words = [name_words(name) - name_words(" ".join(below)) for name, below in texts.items()]
    return bool(own_words[0] & ROLE_WORDS) or any(words & HEADER_WORDS for words in own_words)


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
        raise UserError(
            f"{shown_row(columns, spool.delimiter)} may be the header, or the first row", remedy, spool.at(line)
        )


def check_shared_header(spool: Spool, line: int) -> None:
    """Refuse a row of data on the line where other files have their header, since the rows above it would be lost."""
    cells = spool.parts[0].cells()
    names = ["" if YEAR_FIELD.fullmatch(name) else re.sub(r"^column_\d+$|_\d+$", "", name) for name in cells.names]
    if line > 1 and is_like(names, [list(map(as_text, row)) for row in cells.lists()[:500]]):
        raise meant_for_others("their header", "its own --header-line", spool.at(line))
