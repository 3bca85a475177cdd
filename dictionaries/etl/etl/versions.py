"""Keeps an old file from undoing what a newer one has updated or replaced in a table."""

import os
import re
from collections.abc import Sequence
from typing import Literal

from utils.dates import date_readings
from utils.errors import UserError
from utils.file_names import extends_name, name_order

from etl.memory import LoadedFile

# What the user says puts files in order of age.
Order = Literal["name", "time", "listed"]

# Files whose times are this close may have been copied together, in any order.
COPY_SECONDS = 60
# A date in a file's name that starts with its year, and may have a time.
YEAR_FIRST = re.compile(
    r"(?<!\d)((?:19|20)\d\d)[-_.]?(0[1-9]|1[0-2])[-_.]?([0-2]\d|3[01])(?:[-_.T ]?(\d\d[-_.:]?\d\d[-_.:\d]*))?(?!\d)"
)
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


def named_days(name: str) -> dict[str, str]:
    """Read the date in a file's name, once with the day before the month and once with it after.

    >>> named_days("in/p_20210430.csv")["mdy"], named_days("31-01-2021.csv"), named_days("p_9.csv")
    ('2021-04-30', {'dmy': '2021-01-31'}, {})
    """
    name = re.split(r"[/\\]", name)[-1]
    if found := YEAR_FIRST.search(name):
        return dict.fromkeys(("dmy", "mdy"), "-".join(filter(None, found.groups())))
    found = YEAR_LAST.search(name)
    days = (found and date_readings(found[1], found[2], found[3], "-")) or {}
    return {order: day for order, day in days.items() if order in ("dmy", "mdy")}


def by_dates(one: str, other: str) -> set[bool]:
    """Tell whether a name has an earlier date than another, for each way to read both. Equal dates tell nothing."""
    ours, theirs = named_days(one), named_days(other)
    return {ours[order] < theirs[order] for order in ours.keys() & theirs.keys() if ours[order] != theirs[order]}


def versions_of(new: LoadedFile, loads: Sequence[LoadedFile]) -> list[LoadedFile]:
    """List the loads whose names extend a file's, or extend a loaded name that the file's does too."""
    bases = {new.file, *(old.file for old in loads if extends_name(new.file, old.file))}
    return [old for old in loads if any(extends_name(old.file, base) for base in bases)]


def is_same_feed(new: LoadedFile, old: LoadedFile, loads: Sequence[LoadedFile]) -> bool:
    """Tell whether two files are named as versions of one, or alike but for their dates."""
    ours, theirs = (YEAR_LAST.sub("0", YEAR_FIRST.sub("0", file.file)) for file in (new, old))
    is_series = by_dates(new.file, old.file) and (extends_name(ours, theirs) or extends_name(theirs, ours))
    return new.part == old.part and (bool(is_series) or old in versions_of(new, loads))


def modified_time(location: str) -> float:
    """Give the time at which a local file was last changed, or 0 for any other source."""
    return os.path.getmtime(location) if os.path.isfile(location) else 0


def oldest_first(locations: list[str], order: Order | None) -> list[str]:
    """Sort files by their times, or else by the dates or numbers in their names, unless the user has ordered them."""
    if order == "time":
        return sorted(locations, key=modified_time)
    if order == "listed" or (not order and locations not in (sorted(locations), sorted(locations, key=name_order))):
        return locations
    days = {location: named_days(location) for location in locations}
    shared = next((way for way in ("dmy", "mdy") if all(way in found for found in days.values())), "")
    return sorted(locations, key=lambda location: (days[location].get(shared, ""), name_order(location)))


def why_older(new: LoadedFile, old: LoadedFile, order: Order | None) -> str:
    """Say what suggests that a file is older than one that is loaded, if anything does."""
    if order != "time" and (answers := by_dates(new.file, old.file)):
        return "has a later date in its name" if True in answers else ""
    if order != "time" and name_order(new.file) < name_order(old.file):
        if re.split("[0-9]+", new.file) == re.split("[0-9]+", old.file):
            return "has a higher number in its name"
        if order != "listed" and extends_name(old.file, new.file):
            return "is named like a correction of it"
    slack = 0 if order else COPY_SECONDS
    return "was modified later" if order in (None, "time") and 0 < new.modified < old.modified - slack else ""


def check_age(new: LoadedFile, loaded: Sequence[LoadedFile], order: Order | None) -> None:
    """Refuse a file that updates rows, if one that is loaded may be newer."""
    for old in reversed(loaded):
        if why := why_older(new, old, order):
            remedy = (
                "If it is the newer one, load it by itself with --again."
                f" Otherwise do that, and then the same with {old.file}."
            )
            raise UserError(f"it would change rows, though {old.file} is loaded and {why}", remedy, new.file)


def check_order(new: LoadedFile, others: Sequence[LoadedFile], order: Order | None) -> None:
    """Refuse a file that updates rows, if nothing says whether it is newer than the others that came with it."""
    for other in others:
        is_told = (
            other.modified != new.modified if order == "time" else order or len(by_dates(other.file, new.file)) == 1
        )
        # A longer name alone may be that of a backup.
        is_correction = extends_name(new.file, other.file) and new.modified > other.modified + COPY_SECONDS
        if other.file != new.file and not is_told and not is_correction:
            last = oldest_first([other.file, new.file], "name")[-1]
            remedy = (
                f"Say how the files go from oldest to newest: `--order name` (then {last} wins), `--order time` (when"
                " they were modified) or `--order listed`. Add --again, so that the loaded ones take their turn too."
            )
            raise UserError(
                f"it would change rows, and it is unclear if it is newer than {other.file}", remedy, new.file
            )
