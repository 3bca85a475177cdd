"""Keeps an old file from undoing what a newer one has merged into a table by its key."""

import re
from collections.abc import Sequence

from utils.dates import date_readings
from utils.errors import UserError

from etl.memory import LoadedFile
from etl.sources import name_order

# A date in a file's name that ends with its year, and so does not sort.
YEAR_LAST = re.compile(r"(?<!\d)(\d\d?)[-_.]?(\d\d?)[-_.]?((?:19|20)\d\d)(?!\d)")


def newest_versions(files: Sequence[LoadedFile]) -> list[LoadedFile]:
    """Leave out the loads of each name but its last. A key may have changed their rows since."""
    newest = {(file.file, file.part): file.loaded for file in files}
    return [file for file in files if file.loaded == newest[file.file, file.part]]


def check_return(new: LoadedFile, twins: Sequence[LoadedFile], earlier: Sequence[LoadedFile]) -> None:
    """Refuse a merge of rows that came before, under another name, if later files may have changed them."""
    is_known = any(twin.file == new.file for twin in twins)
    if not is_known and (later := [file for file in earlier if file.row_count and file.loaded > twins[-1].loaded]):
        cause = f"it has the rows of {twins[-1].file}, which {later[-1].file} may have changed since"
        raise UserError(cause, "If they hold again, load it with --again. If it is an old copy, remove it.", new.file)


def time_orders(name: str) -> dict[str, list[str | int]]:
    """Give the key that sorts a name by age, if a date in it has the day first and if it has the month first."""
    found = YEAR_LAST.search(name)
    days = found and date_readings(found[1], found[2], found[3], "-")
    if not (found and days):
        return dict.fromkeys(("dmy", "mdy"), name_order(name))
    return {order: name_order(name.replace(found[0], day)) for order, day in days.items()}


def newer_names(name: str, others: Sequence[str]) -> list[str]:
    """List the names that differ from one only in their numbers, and may be those of later files.

    >>> newer_names("p_9.csv", ["p_10.csv", "start.csv"]), newer_names("01-02-2021.csv", ["31-01-2021.csv"])
    (['p_10.csv'], [])
    """
    keys = {other: time_orders(other) for other in [name, *others] if name_order(other)[::2] == name_order(name)[::2]}
    orders = [order for order in ("dmy", "mdy") if all(order in found for found in keys.values())]
    return [other for other in keys if any(keys[other][order] > keys[name][order] for order in orders)]


def check_order(name: str, loaded: Sequence[str]) -> None:
    """Refuse a file that updates rows, if one that is loaded may be newer to judge by its name."""
    if newer := newer_names(name, loaded):
        remedy = f"If it is the newer one, load it with --again. Otherwise do that, and then the same with {newer[-1]}."
        raise UserError(f"it would update rows, though {newer[-1]} is loaded and comes after it by name", remedy, name)
