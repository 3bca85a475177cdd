"""Matches a source's columns with a table's."""

import shlex
from collections.abc import Mapping, Sequence

from utils.errors import UserError
from utils.options import comma_list

from etl.cells import name_key


def listed_names(items: Sequence[str] | None, known: Mapping[str, str]) -> list[str]:
    """Read an option that lists columns, perhaps with commas, giving those that are known their own spelling.

    >>> listed_names(["Store ID,day", "other"], {"store_id": "TEXT", "day": "DATE"})
    ['store_id', 'day', 'other']
    """
    spelling = {name_key(name): name for name in known}
    names = [name for item in items or () for name in ([item] if name_key(item) in spelling else comma_list(item))]
    return [name if name in known else spelling.get(name_key(name), name) for name in names]


def table_names(names: list[str], existing: Mapping[str, str], renames: Mapping[str, str]) -> dict[str, str]:
    """Give each of a source's columns its name in the table. A rename works in whichever direction fits.

    >>> table_names(["Unit Price", "pieces", "promo"], {"unit_price": "", "qty": ""}, {"qty": "pieces"})
    {'Unit Price': 'unit_price', 'pieces': 'qty', 'promo': 'promo'}
    """
    known, wanted = set(map(name_key, existing)), dict[str, str]()
    for old, new in renames.items():
        is_reversed = name_key(old) in known and name_key(new) not in known  # the table has the old name
        wanted |= {name_key(new): old} if is_reversed else {name_key(old): new}
    renamed = {name: wanted.get(name_key(name), name) for name in names}
    free = {name_key(name): name for name in existing if name not in renamed.values()}
    return {name: new if new in existing else free.pop(name_key(new), new) for name, new in renamed.items()}


def check_columns(names: Mapping[str, str], existing: Mapping[str, str], optional: list[str], evolves: bool) -> None:
    """Refuse a new column or, if the table `evolves` and so takes those, the lack of one that is not optional."""
    new = [name for name in names.values() if name not in existing]
    if existing and new and not evolves:
        cause = f"the table has no column {', '.join(map(repr, new))}"
        raise UserError(cause, "Add what is missing with ALTER TABLE, then load again.")
    missing = [name for name in existing if name not in names.values() and name not in optional]
    if missing and evolves:
        cause = f"it has no column {', '.join(map(repr, missing))}"
        remedy = f"To leave it empty, give `--optional {shlex.quote(missing[0])}`."
        if new:
            cause += f", and the table has no {', '.join(map(repr, new))}"
            pair = shlex.quote(f"{new[0]}={missing[0]}")
            remedy = f"If it has a new name, give `--rename {pair}`. {remedy}"
        if len(missing) == len(existing) == len(new):
            columns = shlex.quote(",".join(existing))
            remedy = (
                f"If the header has moved, give --header-line. If there is none, give `--columns {columns}`. {remedy}"
            )
        raise UserError(cause, remedy)
