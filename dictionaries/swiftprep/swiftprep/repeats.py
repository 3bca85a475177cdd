"""Refuses a delivery that repeats rows, which would count them twice.

A row with a date is not expected twice. One like `Tea,2` is, so rows with no date must be alike beyond chance.
"""

from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from utils.errors import UserError

from swiftprep.contents import Contents, FileRows
from swiftprep.job import Job
from swiftprep.ledger import read_files

# How many different rows two files must share, in the same order, for that not to be chance.
SHARED_RUN = 5
# Among so few rows, a column may look like an identifier by chance.
FEW_ROWS = 20


def check_repeats(job: Job, name: str, contents: Contents, history: Mapping[str, Contents]) -> None:
    """Refuse a delivery that has rows of one in the `history`, unless the setting `may_repeat` allows that."""
    if job.settings.allows_repeats(name):
        return
    for new in contents.files:
        # One row with no date, in a file of its own beside the data, may be a count or the like.
        is_label = len(contents.files) > 1 and new.size == 1 and not new.dates
        if not new.size or is_label or job.settings.allows_repeats(new.table):
            continue
        if other := repeated_delivery(new, files_to_compare(job, new, history)):
            remedy = (
                "If it is a copy, take it out of the inbox and the source.\n"
                f"If it is a correction, take {other} out instead, and give --mode full --forget.\n"
                f'If its rows are all new, add "{name}" to `may_repeat`. '
                f'If `update` never counts a row of {new.table} twice, add "{new.table}".'
            )
            raise UserError(f"it repeats rows of {other}", remedy, new.file)
    # Where every table may repeat, a snapshot that comes back may be meant or may be an old copy.
    if twins := [other for other, old in history.items() if old.digest == contents.digest]:
        remedy = f'If they hold again, add "{name}" to `may_repeat`. If it is an old copy, take it out of the inbox.'
        raise UserError(f"it has the rows of {twins[-1]}, which later deliveries may have replaced", remedy, name)


def files_to_compare(job: Job, new: FileRows, history: Mapping[str, Contents]) -> Iterator[tuple[str, FileRows]]:
    """Yield the earlier files whose dates overlap a new one's, or that have none, with their deliveries' names."""

    def could_overlap(old: FileRows) -> bool:
        spans = [(old.dates[column], span) for column, span in new.dates.items() if column in old.dates]
        is_same_table = old.table == new.table or old.table not in job.settings.staging  # it may have been renamed
        return is_same_table and all(one[0] <= other[1] and other[0] <= one[1] for one, other in spans)

    for name, contents in reversed(list(history.items())):
        if any(map(could_overlap, contents.files)):
            yield from ((name, old) for old in read_files(job.db, contents.fingerprint) if could_overlap(old))


def repeated_delivery(new: FileRows, earlier: Iterable[tuple[str, FileRows]]) -> str:
    """Name the delivery whose rows a file repeats, if there is one. Rows are compared in the columns that both have.

    One repeated row is enough if it has a date. It is also enough if some column is an *identifier*: one that has no
    value twice in all these files, except in the repeated rows.
    """
    identifiers, suspect, rows_seen = set(new.hashes), "", 0
    for name, old in earlier:
        columns = new.hashes.keys() & old.hashes.keys()
        old_rows, new_rows = old.rows(columns), new.rows(columns)
        if shared := len(set(old_rows).intersection(new_rows)):
            if columns & new.dates.keys() or is_beyond_chance(old_rows, new_rows, shared):
                return name
            suspect = suspect or name
        rows = len(old_rows) + len(new_rows) - shared
        identifiers = {one for one in identifiers & columns if len({*old.values(one), *new.values(one)}) == rows}
        rows_seen += rows
    return suspect if identifiers and rows_seen > FEW_ROWS else ""


def is_beyond_chance(old: Sequence[int], new: Sequence[int], shared: int) -> bool:
    """Tell whether a new file has the rows of an old one, or half of them, or whether one starts or ends in the other.

    >>> is_beyond_chance([1, 2, 3, 4], [4, 2, 1], shared=3), is_beyond_chance([1, 2, 3, 4], [1, 9], shared=1)
    (True, False)
    """
    # Where rows often repeat within a file, it means less that another has them too.
    are_varied = len(set(old)) >= 0.9 * len(old)
    if (are_varied and shared >= max(3, len(old) / 2)) or (len(old) == len(new) and sorted(old) == sorted(new)):
        return True
    length = SHARED_RUN if are_varied else 10 * SHARED_RUN
    return starts_or_ends_in(old, new, length) or starts_or_ends_in(new, old, length)


def starts_or_ends_in(rows: Sequence[int], other: Sequence[int], length: int) -> bool:
    """Tell whether the first or the last rows of a file, so many of them, stand together in another.

    >>> starts_or_ends_in([1, 2, 3, 4], [3, 4, 5], 2), starts_or_ends_in([1, 2, 3, 4], [4, 3, 2], 2)
    (True, False)
    """
    runs = [run for run in (rows[:length], rows[-length:]) if len(set(run)) >= min(SHARED_RUN, len(run)) > 1]
    return any(array("q", run).tobytes() in array("q", other).tobytes() for run in runs)


def check_no_copies(job: Job, name: str, contents: Contents) -> None:
    """Refuse a delivery that has a file twice for one staging table, or nearly so unless `may_repeat` allows that."""
    for table in dict.fromkeys(file.table for file in contents.files):
        may_be_alike = job.settings.allows_repeats(name) or job.settings.allows_repeats(table)
        files = [file for file in contents.files if file.table == table and file.size]
        owners, originals = dict[int, str](), dict[str, str]()  # the file that has each row, and each digest
        if len(files) < 2:
            continue
        for file in files:
            rows = () if may_be_alike else file.rows(file.hashes)
            shared = Counter(owners[row] for row in owners.keys() & rows)
            alike = [other for other, count in shared.items() if count >= max(3, len(rows) / 2)]
            if original := originals.get(file.digest) or next(iter(alike), ""):
                remedy = "Name one in `ignore`. If both count, give each a staging table of its own."
                if file.digest not in originals:
                    remedy += f'\nIf they are only alike, add "{name}" to `may_repeat`.'
                raise UserError(f"it is a copy of {original}, or nearly so", remedy, file.file)
            owners |= dict.fromkeys(rows, file.file)
            originals[file.digest] = file.file
