"""Finds the members of a delivery, which are its data files, and reads their rows."""

import json
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, cast

from etl.cells import Cells
from etl.file_loading import FileOptions, spooled
from etl.pieces import Source
from etl.sources import file_format
from etl.spool import Intake, Spool
from utils.batches import RowBatch, batch_length, tidied
from utils.errors import UserError, file_errors
from utils.files import atomic_path, member_matches, name_matches
from utils.framing import Note
from utils.options import as_settings
from utils.progress import say
from utils.tables import tab_lines
from utils.zips import unzip

from swiftprep.settings import Settings


class Member(NamedTuple):
    """A data file of a delivery, and the staging table that it fills."""

    label: str  # the delivery's name and its own, for messages
    delivery: str
    path: Path
    table: str
    clean: Path  # where its TAB file goes, if one is wanted


def name_as_sent(settings: Settings, name: str) -> str:
    """Take off a file's name the mark by which `reused_names` tells its versions apart.

    >>> name_as_sent(Settings({}, reused_names=True), "sales-0123456789ab.csv")
    'sales.csv'
    """
    return re.sub(r"-[0-9a-f]{12}(?=\.\w+$)", "", name) if settings.reused_names else name


def is_zip(delivery: Path) -> bool:
    """Tell whether a delivery is a zip of files. A workbook is not."""
    return delivery.suffix.lower() == ".zip" or file_format(str(delivery), delivery.name, {}) == "zip"


def is_data(settings: Settings, name: str) -> bool:
    """Tell whether a member's path names a file that is neither ignored nor hidden, as those that a Mac adds are."""
    file_name = name.rpartition("/")[2]
    is_visible = name_matches(file_name, "?*")  # as in a shell, a pattern passes over hidden names
    return is_visible and not any(member_matches(name, pattern) for pattern in settings.ignore)


def work_folder(settings: Settings, delivery: Path) -> Path:
    """Name the folder that holds what is made from a delivery."""
    return settings.work / f"{delivery.name}.files"


def clear_work(settings: Settings, delivery: Path) -> None:
    """Remove what was made from a delivery."""
    shutil.rmtree(work_folder(settings, delivery), ignore_errors=True)


def unpack(settings: Settings, delivery: Path) -> dict[str, Path]:
    """Unpack a zip into a fresh folder of its own, and give its files by name. A plain file stays where it is."""
    clear_work(settings, delivery)
    if not is_zip(delivery):
        return {name_as_sent(settings, delivery.name): delivery}
    folder = work_folder(settings, delivery) / "unpacked"
    return {path.relative_to(folder).as_posix(): path for path in unzip(delivery, folder, settings.max_unpacked_mb)}


def unpack_members(settings: Settings, delivery: Path) -> list[Member]:
    """Unpack a delivery, and give each file its staging table. One that has none, and is not ignored, is an error."""
    members = list[Member]()
    for name, path in unpack(settings, delivery).items():
        if not is_data(settings, name):
            continue
        label = delivery.name if path == delivery else f"{delivery.name}: {name}"
        if len(tables := settings.tables_for(name)) != 1:
            cause = f"it fits both {tables[0]} and {tables[1]}" if tables else "no staging table takes it"
            raise UserError(cause, "Make it fit one pattern under [staging], or one in `ignore`.", label)
        # An outside loader gets this name, so the sender's own characters stay out of it.
        plain = re.sub(r"\W+", "_", path.stem, flags=re.ASCII)[:100]
        clean = work_folder(settings, delivery) / "clean" / f"{len(members) + 1}-{plain}.tsv"
        members.append(Member(label, delivery.name, path, tables[0], clean))
    if not members:
        raise UserError("it holds no data file", "Get it again, or take it out of the inbox.", str(delivery))
    return members


def options_for(settings: Settings, member: Member) -> FileOptions:
    """Give the options for one member: the feed's, then its table's, its delivery's and its own under `only`.

    An option that is meant for other files too is marked as *shared*. The reader then lets it drop no row that may be
    data, as `footer_lines` would on a day when the footer is missing.
    """
    for_table, for_delivery, own = (
        settings.only.get(name, {}) for name in (member.table, member.delivery, member.label)
    )
    options: dict[str, Any] = {**settings.options, "optional": settings.optional, **for_table, **for_delivery, **own}
    options["_shared"] = options.keys() - {*for_delivery, *own, "dates", "decimal"}
    for name in {"optional", "type", "rename", "key"} & options.keys():
        options[name] = columns_of(member.table, options[name], settings.staging)
    return cast(FileOptions, options)


def columns_of(table: str, columns: Iterable[str], tables: Iterable[str]) -> list[str]:
    """Pick the columns that are meant for one table. One that is named as TABLE.COLUMN is only that table's.

    >>> columns_of("a", ["a.x", "b.y", "z"], tables=["a", "b"])
    ['x', 'z']
    """
    prefixes = tuple(f"{name}.".lower() for name in tables)
    bare = (re.sub(rf"(?i)^{re.escape(table)}\.", "", column) for column in columns)
    return [column for column in bare if not column.lower().startswith(prefixes)]


@contextmanager
def settings_as_remedies(settings: Settings, member: Member) -> Iterator[None]:
    """Make a failure name the settings that get past it, where it named options of `ingest`."""
    try:
        yield
    except UserError as error:
        error.remedy = as_settings(error.remedy)
        if any(f"`{name}" in error.remedy for name in {*settings.options, *settings.only.get(member.table, {})}):
            error.remedy += f"\nSettings for this file alone go under [only.{json.dumps(member.label)}]."
        raise


def tidy_cells(cells: Cells) -> Cells:
    """Make each run of white space in a value one blank, and trim its ends."""
    return cells._replace(rows=tidied(cells.rows), places=cells.lines())


@contextmanager
def read_member(
    settings: Settings, member: Member, note: Note = lambda text: None, makes_table: bool = False
) -> Iterator[Spool]:
    """Read a member's rows as `ingest` does, with their white space tidied.

    Args:
        note: Is told of each line that is left out.
        makes_table: True if the staging table does not exist yet, so that nothing else confirms the header.
    """
    options, path = options_for(settings, member), str(member.path)
    with settings_as_remedies(settings, member):
        if (kind := file_format(path, member.label, options)) == "zip":
            raise UserError("this is a zip within a zip", "Name it in `ignore`, or ask for plain files.", member.label)
        source = Source(path, member.label, kind, options, note)
        with spooled(source, options, Intake(digests=True, prepare=tidy_cells), makes_table) as spool:
            yield spool


def convert_member(settings: Settings, member: Member) -> int:
    """Write a member's rows, as they are typed, as its clean TAB file."""
    with read_member(settings, member, say) as spool:
        names = list(spool.forms())

        def batches() -> Iterator[RowBatch]:
            for cells in (part.cells() for part in spool.parts):
                for reject in cells.rejects:
                    raise UserError(reject.reason, reject.remedy, spool.at(reject.line))
                yield cells.in_columns(names)

        return write_clean(member, names, batches())


def write_clean(member: Member, header: list[str], batches: Iterable[RowBatch]) -> int:
    """Write rows as a member's clean TAB file, and count them."""
    count = 0
    with atomic_path(member.clean) as draft, file_errors(member.clean), draft.open("wb") as file:
        file.write(tab_lines([header]).encode())
        for batch in batches:
            file.write(tab_lines(batch).encode())
            count += batch_length(batch)
    return count
