"""Tells whether a new table's columns would be named by a header, or by a row of data."""

import re
from collections.abc import Sequence
from typing import Any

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
    role source state status store subject supplier surname tag target team term text title town type unit user
    username value vendor word abteilung artikel beschreibung bezeichnung firma kategorie kunde land nachname ort stadt
    vorname wert adresse client nom pays prénom produit ville apellido ciudad cliente nombre país producto città cognome
    nome cidade naam plaats""".split()
)


def style_of(text: str) -> tuple[bool, ...]:
    """Describe how a text is written, whatever it says.

    >>> style_of("Ann Lee") == style_of("Oslo"), style_of("first_name") == style_of("ann")
    (True, False)
    """
    marks = (re.search(pattern, text) for pattern in (r"^\W?\d", "_", "@|://", r"(?:\S+\s+){4}"))
    return text[:1].isupper(), text.isupper(), *map(bool, marks)


def names_column(name: str, values: Sequence[Any]) -> bool:
    """Tell whether a text is unlike the values below it, or is a usual name for a column.

    >>> names_column("fruit", ["Fig"]), names_column("City", ["Oslo"]), names_column("Rome", ["Oslo"])
    (True, True, False)
    """
    texts = [text for value in values if (text := as_text(value).strip())]
    if name in NULL_MARKERS:
        return False
    words = name_words(name)
    # Mexico City is no header above Kansas City.
    is_usual = words & HEADER_WORDS - (name_words(" ".join(texts)) if len(words) > 1 else set())
    if len(name) == 1 or is_usual or style_of(name) not in set(map(style_of, texts)):
        return True
    if 2 * sum(map(str.isdigit, (text[-1] for text in texts))) > len(texts):  # `check_header` has judged such columns
        return True
    is_category = 10 * len(set(texts)) <= len(texts)  # then a first row's value would come again
    lengths = set(map(len, texts))
    return is_category or (len(texts) > 4 and len(lengths) == 1 and len(name) not in lengths)


def check_word_header(spool: Spool) -> None:
    """Refuse a source whose header is in no way unlike its rows, since a new table would lose its first row to it."""
    columns = spool.parts[0].cells().columns() if spool.parts else {}
    named = {name: values[:500] for name, values in columns.items() if not re.fullmatch(r"column_\d+", name)}
    if named and not any(map(names_column, named, named.values())):
        line = max(spool.parts[0].cells().lines()[0] - 1, 1)
        remedy = f"If it is the header, give `--header-line {line}`. If there is none, name the columns with --columns."
        raise UserError(f"{shown_row(columns)} may be the header, or the first row", remedy, spool.at(line))


def check_shared_header(spool: Spool, line: int) -> None:
    """Refuse a row of data on the line where other files have their header, since the rows above it would be lost."""
    cells = spool.parts[0].cells()
    names = ["" if YEAR_FIELD.fullmatch(name) else re.sub(r"^column_\d+$|_\d+$", "", name) for name in cells.names]
    if line > 1 and is_like(names, [list(map(as_text, row)) for row in cells.lists()[:500]]):
        cause = "other files have their header here, but this looks like data"
        raise UserError(cause, "Load this file by itself, with its own --header-line.", spool.at(line))
