"""Takes a zip as far as clean TAB files."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from etl.load import column_names
from utils.delimited import Table, open_table
from utils.errors import UserError
from utils.files import name_matches
from utils.tables import write_tsv
from utils.totals import without_total
from utils.zips import unzip

from swiftprep.settings import Settings


class Member(NamedTuple):
    """An unpacked file of a zip, and the staging table that it fills."""

    label: str  # the zip's name and its own, for messages and the audit table
    path: Path
    table: str
    clean: Path  # where its TAB file goes


def work_folder(settings: Settings, archive: Path) -> Path:
    """Name the folder that holds what is made from a zip."""
    return settings.work / f"{archive.name}.files"


def clear_work(settings: Settings, archive: Path) -> None:
    """Remove what was made from a zip."""
    shutil.rmtree(work_folder(settings, archive), ignore_errors=True)


def unpack(settings: Settings, archive: Path) -> list[Path]:
    """Unpack a zip into a fresh folder of its own."""
    clear_work(settings, archive)
    return unzip(archive, work_folder(settings, archive) / "unpacked", settings.max_unpacked_mb)


def unpack_members(settings: Settings, archive: Path) -> list[Member]:
    """Unpack a zip, and give each file its staging table. One that has none, and is not ignored, is an error."""
    folder, members = work_folder(settings, archive), list[Member]()
    for path in unpack(settings, archive):
        name = path.relative_to(folder / "unpacked").as_posix()
        if not is_data(settings, name):
            continue
        label = f"{archive.name}: {name}"
        tables = [table for table, pattern in settings.staging.items() if member_matches(name, pattern)]
        if len(tables) != 1:
            cause = f"it fits both {tables[0]} and {tables[1]}" if tables else "no staging table takes it"
            raise UserError(cause, "Make it fit one pattern under [staging], or one in `ignore`.", label)
        # An outside loader gets this name, so the sender's own characters stay out of it.
        plain = re.sub(r"\W+", "_", path.stem, flags=re.ASCII)[:100]
        members.append(Member(label, path, tables[0], folder / "clean" / f"{len(members) + 1}-{plain}.tsv"))
    if not members:
        raise UserError("it holds no data file", "Get it again, or take it out of the inbox.", str(archive))
    return members


def is_data(settings: Settings, name: str) -> bool:
    """Tell whether a member's path names a file that is neither ignored nor hidden, as those that a Mac adds are."""
    is_visible = name_matches(name.rpartition("/")[2], "?*")
    return is_visible and not any(member_matches(name, pattern) for pattern in settings.ignore)


def member_matches(name: str, pattern: str) -> bool:
    """Tell whether a member's path, or its last part, fits a pattern.

    >>> member_matches("east/Sales.CSV", "sales*.csv"), member_matches("east/sales.csv", "west/*")
    (True, False)
    """
    return name_matches(name, pattern) or name_matches(name.rpartition("/")[2], pattern)


@contextmanager
def open_member(settings: Settings, member: Member) -> Iterator[Table]:
    """Open a member as a table, whose header is made of column names. Errors name its zip, and settings as remedies."""
    try:
        options = settings.encoding or None, settings.delimiter or None, settings.quoted, settings.header_line or None
        with open_table(member.path, *options) as table:
            yield table._replace(header=column_names(table.header))
    except UserError as error:
        error.place = error.place.replace(str(member.path), member.label)
        error.remedy = error.remedy.replace("--no-quoted", "`quoted = false`").replace("--quoted", "`quoted = true`")
        error.remedy = re.sub(r"--([\w-]+)", lambda found: f"the setting `{found[1].replace('-', '_')}`", error.remedy)
        raise


class Converted(NamedTuple):
    """What came of cleaning a member."""

    written: int
    skipped: int  # 1 if a row of totals was dropped
    header_line: int


def convert(settings: Settings, member: Member) -> Converted:
    """Write a member as a clean TAB file."""
    dropped: list[bool] = []
    with open_member(settings, member) as table:
        count = write_tsv(without_total(table, settings.total_row, lambda: dropped.append(True)), member.clean)
    return Converted(count, len(dropped), table.header_line)
